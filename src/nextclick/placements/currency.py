"""The currency in which results are given. Prices are held as bare numbers, so they show none."""

from nextclick.catalogue.catalogue import Catalogue

_COLUMNS = "currency", "currency_code", "price_currency"


def currency_of(catalogue: Catalogue) -> str | None:
    """The one that a column of the catalogue names. None if it names several."""
    name = next(filter(None, map(catalogue.find_name, _COLUMNS)), None)
    if name is None:
        return None
    values = catalogue.columns[name].values  # code 0 is a missing value
    return str(values[1]) if len(values) == 2 else None
