"""The terms of items, and how what two of them share is put in words."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextclick.catalogue import words
from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.change import CatalogueChange
from nextclick.catalogue.words import PARTIAL, TITLE, item_words
from nextclick.models.content.likeness import Likeness


def catalogue_of(*items):
    rows = [{"title": item} if isinstance(item, str) else item for item in items]
    catalogue = Catalogue()
    catalogue.apply(CatalogueChange.of(list(range(len(rows))), rows))
    return catalogue


def terms(catalogue, row, field):
    found = item_words(catalogue, np.array([row]))
    return found.terms[found.fields == field].tolist()


def shared(*items):
    """What the first item shares with the second, in words."""
    likeness = Likeness(catalogue_of(*items))
    match = likeness.best_match(0, [1])
    return match and likeness.in_words(match)


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("Crème BRÛLÉE™", "creme brulee"),
        ("Straße, Łódź, Smørrebrød", "strasse lodz smorrebrod"),
        ("ΚΑΦΈΣ Ёлка", "καφες елка"),
        ("\uff34\uff25\uff21 ﾏｸﾞ", "tea マグ"),
        ("قَهْوَة", "قهوة"),
        ("Tee\u00adtasse", "teetasse"),
        ('<p class="big">Salt&nbsp;&amp;amp; <b>pepper</b></p>', "salt pepper"),
        ("&lt;br/&gt;Caf&eacute; &#84;ea", "cafe tea"),
        ("<style>p {color: red}</style><!-- note -->mug<img src=", "mug"),
        ("fits < 5 kg, > 2 kg", "fits 5 kg 2"),
    ],
)
def test_spelling_and_markup_make_no_difference(written, plain):
    catalogue = catalogue_of(written, plain)
    assert terms(catalogue, 0, TITLE) == terms(catalogue, 1, TITLE)
    assert len(terms(catalogue, 0, TITLE)) == len(plain.split())


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("Steel Kettle", "kettle, glass", 'the word "Kettle"'),
        ("Café crème", "CAFE CREME 2", 'the words "Café", "crème"'),
        ("Kaffeetasse", "Teetasse", 'part of the word "Kaffeetasse"'),
        ("Tasse", "Teetasse", 'part of the word "Tasse"'),
        ("陶瓷咖啡杯", "咖啡豆", 'the word "咖啡"'),
        ("茶杯", "酒杯", 'part of the word "茶杯"'),
        ("赤いマグカップ", "マグカップ大", 'the word "マグカップ"'),
        ("แก้วกาแฟ", "เมล็ดกาแฟ", 'the word "กาแฟ"'),
        ("커피잔", "커피 원두", 'the word "커피"'),
        ("हिन्दी किताब", "किताब", 'the word "किताब"'),
        ("<b>Tent</b> &amp;", "<b>Mug</b> &amp;", None),
        ({"category": "Home > Cups/Mugs"}, {"category": "home/cups"}, "the category Cups"),
        ({"Vendor": "L'Oréal Paris"}, {"Vendor": "LOREAL PARIS"}, "the brand L'Oréal Paris"),
        ({"brand": "Acme North"}, {"brand": "Acme South"}, None),
        ({"tags": ["Vegan", "new"]}, {"tags": ["vegan"]}, "the tag Vegan"),
        ({"shade": 4, "fit": 2}, {"shade": 4, "fit": 4}, "the shade 4"),
        ({"shade": 4, "fit": 2}, {"shade": 2, "fit": 4}, None),
        ({"title": "Tent", "tax": "low"}, {"title": "Mug", "tax": "low"}, None),
        (
            {"title": "Mug", "description": "<p>For Espresso</p>", "colour": "Red"},
            {"title": "Espresso", "colour": "red"},
            'the word "Espresso" and the colour Red',
        ),
    ],
)
def test_what_two_items_share(one, other, expected):
    assert shared(one, other) == expected


def test_bare_numbers_and_what_most_items_have_are_not_named():
    titles = ["25 pegs for tents", "Rope for tents, 25 m", *(f"Thing{n} for us" for n in range(50))]
    items = [{"title": title, "category": "Home"} for title in titles]
    assert shared(*items) == 'the word "tents"'


def test_a_long_description_gives_a_bounded_number_of_terms():
    catalogue = catalogue_of({"description": " ".join(f"w{at}" for at in range(100_000))})
    assert 20 < len(terms(catalogue, 0, words.DESCRIPTION)) <= 48


@given(st.lists(st.text("abAB1 -\0\x1f", max_size=25), min_size=2, max_size=6))
def test_titles_share_as_many_terms_as_words_and_their_ends(titles):
    catalogue = catalogue_of(*titles)
    whole = [set(re.findall("[a-z1]+", title.lower())) for title in titles]
    ends = [{end for w in each if len(w) >= 4 for end in (w[:4], w[-4:])} for each in whole]
    for field, expected in ((TITLE, whole), (PARTIAL, ends)):
        found = [terms(catalogue, row, field) for row in range(len(titles))]
        assert list(map(len, found)) == list(map(len, expected))
        assert len(set(found[0]) & set(found[1])) == len(expected[0] & expected[1])


def test_many_rows_at_once_get_the_terms_of_each_alone():
    catalogue = catalogue_of(*({"title": f"mug {n}", "brand": f"b{n % 3}"} for n in range(2500)))
    rows = np.arange(2500)[::-1]
    found = item_words(catalogue, rows)
    for at in (0, 1023, 1024, 2499):
        alone = item_words(catalogue, rows[at : at + 1]).terms.tolist()
        assert found.terms[found.starts[at] : found.starts[at + 1]].tolist() == alone
