import pytest

from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.change import CatalogueChange
from nextclick.catalogue.value_search import search_values

VALUES = ["Camping/Tents", "Camping > TENTS", ["Straße", " Été "], "Big\xa0tent", 17, True, None]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("TENT", [("Tents", 2), ("Big\xa0tent", 1)]),
        ("big t", [("Big\xa0tent", 1)]),
        ("strass", [("Straße", 1)]),
        ("ÉT", [("Été", 1)]),
        ("7", [("17", 1)]),
        ("ru", [("true", 1)]),
        ("g/t", []),
        ("", [("Camping", 2), ("Tents", 2), ("Straße", 1)]),
    ],
)
def test_values_are_found_by_any_part_of_a_member_or_a_level(text, found):
    catalogue = Catalogue()
    rows = [{"category": value} for value in VALUES]
    catalogue.apply(CatalogueChange.of(list(range(len(rows))), rows))
    assert search_values(catalogue, "category", text, 3) == found
