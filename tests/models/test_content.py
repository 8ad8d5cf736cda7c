import copy
import math
import tempfile
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import frame, log

import nextclick
from nextclick.catalogue import words
from nextclick.catalogue.words import item_words
from nextclick.errors import DamagedError
from nextclick.models.content import index
from nextclick.models.content.index import FIELD_WEIGHTS
from nextclick.runtime import storing

WORDS = st.sampled_from(["red", "blue", "tent", "tents", "stove", "mug", "alpine"])
TITLE = st.lists(WORDS, min_size=1, max_size=3).map(" ".join)
TITLES = st.lists(TITLE, min_size=8, max_size=12)


def fitted(titles, spec="content"):
    table = pl.DataFrame({"item_id": [f"i{n}" for n in range(len(titles))], "title": titles})
    return nextclick.fit(frame([]), spec, items=table)


def scores_of(model, visit):
    found = model.recommend(visit, 100, fill=False)
    return dict(zip(found.items, found.scores, strict=True))


def slow_vectors(catalogue):
    words, vectors = item_words(catalogue, np.arange(len(catalogue))), []
    for row in range(len(catalogue)):
        vectors.append(Counter())
        for at in range(words.starts[row], words.starts[row + 1]):
            vectors[-1][words.terms[at]] += FIELD_WEIGHTS[words.fields[at]]
    holders = Counter(term for vector in vectors for term in vector)
    for vector in vectors:
        for term in vector:
            vector[term] *= math.log((len(vectors) + 1) / holders[term])
        norm = math.hypot(*vector.values())
        for term in vector:
            vector[term] /= norm
    return vectors


@given(TITLES, st.lists(st.integers(0, 7), min_size=1, max_size=6))
def test_scores_match_a_slow_twin(titles, visit):
    model = fitted(titles)
    vectors, expected = slow_vectors(model._writer.catalogue), Counter()
    for rank, lead in enumerate(dict.fromkeys(reversed(visit)), 1):
        for row in set(range(len(titles))) - set(visit):
            cosine = sum(weight * vectors[row][term] for term, weight in vectors[lead].items())
            expected[f"i{row}"] += cosine**2 / rank
    found = scores_of(model, [f"i{row}" for row in visit])
    assert found == pytest.approx(dict(+expected), rel=1e-4)


@given(TITLES, st.integers(0, 7), TITLE, TITLE)
def test_changed_items_give_the_lists_of_a_fresh_fit(titles, row, retitled, added):
    model = fitted(titles)
    model.set_item(f"i{row}", title=retitled)
    model.set_item(f"i{len(titles)}", title=added)
    model._writer.item_training.finish()
    fresh = fitted([*titles[:row], retitled, *titles[row + 1 :], added])
    for item in range(len(titles) + 1):
        assert scores_of(model, [f"i{item}"]) == pytest.approx(scores_of(fresh, [f"i{item}"]))


def test_bounded_reads_go_to_the_rarest_words_and_then_the_newest_items():
    model = fitted(["alpine tent", "alpine stove", *["tent"] * 200], "content:reads=30")
    found = scores_of(model, ["i0"])
    assert len(found) <= 30
    assert {"i1", "i201"} <= found.keys()


def test_it_shares_the_blends_index(blend):
    writer = blend._writer
    other = writer.searcher.with_model(nextclick.Content(), {})
    assert other.prepared["content_postings"] is writer.searcher.prepared["content_postings"]


def all_scores(model):
    return [scores_of(model, [f"i{row}"]) for row in range(len(model._writer.catalogue))]


def refuse_to_index(*_):
    raise AssertionError("the content index was built")


@given(TITLES, st.integers(0, 7), TITLE, TITLE)
def test_a_saved_index_gives_the_same_lists_and_follows_changes(titles, row, retitled, added):
    model = fitted(titles)
    model.set_item(f"i{row}", title=retitled)
    model.remove_item("i1")
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        model.save(folder)
        patch.setattr(index, "item_words", refuse_to_index)
        patch.setattr(index, "_vectors_of", refuse_to_index)
        copies = [nextclick.load(folder), copy.deepcopy(model)]
    assert [all_scores(each) for each in copies] == [all_scores(model)] * 2
    for each in (model, *copies):
        each.set_item(f"i{len(titles)}", title=added)
        each._writer.item_training.finish()
    assert [all_scores(each) for each in copies] == [all_scores(model)] * 2


def test_a_column_that_a_new_table_lacks_stops_counting_before_and_after_a_save():
    table = pl.DataFrame({"item_id": ["i0", "i1", "i2"], "title": ["tent", "mug", "red tent"]})
    model = nextclick.fit(frame([]), "content", items=table.with_columns(brand=pl.lit("Acme")))
    model.set_items(table, replace=True)
    fresh = all_scores(fitted(table["title"]))
    assert all_scores(model) == all_scores(copy.deepcopy(model)) == fresh


def test_a_folder_without_the_index_builds_it():
    model = fitted(["alpine tent", "alpine stove", "tent"])
    arrays, settings = storing.to_arrays(model._writer)
    others = {name: array for name, array in arrays.items() if not name.startswith("content_")}
    assert len(others) < len(arrays)
    rebuilt = nextclick.Recommender(storing.from_arrays(others, **settings))
    assert all_scores(rebuilt) == all_scores(model)


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("content_text_starts", ..., 1000),
        ("content_text_fields", ..., 6),
        ("content_starts", ..., -1),
        ("content_starts", ..., 25),  # more words in a row than a profile has room for
        ("content_words", "term", 1000),
        ("content_words", "weight", math.nan),
        ("content_posting_starts", ..., 1000),
        ("content_postings", "row", 3),
        ("content_postings", "weight", 0),
    ],
)
def test_a_saved_index_that_is_out_of_bounds_is_refused(name, field, value):
    model = fitted([" ".join(f"w{n}" for n in range(20)), "w1 alpine stove and mug", "tent"])
    arrays, settings = storing.to_arrays(model._writer)
    whole = arrays.pop(name)
    wrong = whole.copy()
    wrong[field][1] = value
    for damage in ({name: wrong}, {name: whole[:-1]}, {name: whole.view(np.int8)}, {}):
        with pytest.raises(DamagedError, match="content"):
            storing.from_arrays(arrays | damage, **settings)


def test_a_model_without_an_item_table_indexes_no_words(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "item_words", refuse_to_index)
    monkeypatch.setattr(index, "_vectors_of", refuse_to_index)
    monkeypatch.setattr(words, "_hash_terms", refuse_to_index)
    nextclick.fit(log("a b", "c d")).save(tmp_path)
    model = nextclick.load(tmp_path)
    assert len(model.recommend(["a"], explain=True).reasons) == 3
    assert not list(tmp_path.glob("*content*"))
