import math
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import frame

import nextclick
from nextclick.catalogue.words import item_words
from nextclick.models.content.index import FIELD_WEIGHTS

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
