"""Erasures and item changes stay with a model, and the later one wins."""

import copy
import os
import pickle

import polars as pl
import pytest
from folders import click, refit, write
from hypothesis import given
from hypothesis import strategies as st
from samples import START, L

import nextclick
from nextclick.catalogue import difference
from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.change import CatalogueChange
from nextclick.index.clock import NEVER
from nextclick.runtime.statements import Statements
from nextclick.storage.records import BulkChange, ItemChange

ids = st.lists(st.sampled_from("abcd"), min_size=1, unique=True)
steps = st.lists(
    st.tuples(
        st.sampled_from(["set", "merge", "replace", "remove"]),
        ids,
        st.lists(st.sampled_from("xy"), min_size=1, unique=True),
        st.integers(1, 2),
    ),
    max_size=6,
)


def statement_for(step, time, catalogue):
    kind, items, names, value = step
    row = dict.fromkeys(names, value)
    if kind == "set":
        return ItemChange(items[0], row, time)
    if kind == "remove":
        return BulkChange(catalogue.removal_of(items).to_bytes(), time)
    table = CatalogueChange.of(items, [row] * len(items))
    change = difference.changes_for(catalogue, table, kind == "replace", True)
    return BulkChange(change.to_bytes(), time)


def take_in(statements, catalogue, new):
    for change in statements.fold(new, catalogue):
        catalogue.apply(change)


def in_order_of_time(steps):
    items = {}
    for kind, named, names, value in steps:
        if kind == "replace":
            items = {}
        for item in named[:1] if kind == "set" else named:
            items[item] = (
                {} if kind == "remove" else items.get(item, {}) | dict.fromkeys(names, value)
            )
    return {item: items.get(item, {}) for item in "abcd"}


@given(steps, st.lists(st.booleans(), min_size=6, max_size=6), st.booleans())
def test_two_models_statements_fold_as_if_in_order_of_time(steps, sides, prunes):
    models = [(Statements(), Catalogue()) for _ in range(2)]
    for time, (step, side) in enumerate(zip(steps, sides, strict=False), 1):
        statements, catalogue = models[side]
        take_in(statements, catalogue, [statement_for(step, time, catalogue)])
    if prunes:
        models = [(held.pruned(catalogue, NEVER), catalogue) for held, catalogue in models]
    (ours, catalogue), (theirs, their_catalogue) = models
    take_in(ours, catalogue, theirs.restated(their_catalogue))
    assert {item: catalogue.get(item) for item in "abcd"} == in_order_of_time(steps)


@pytest.fixture
def folder(tmp_path):
    refit(tmp_path / "model")
    write(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def old_table(tmp_path):
    pl.DataFrame({"item_id": list("abcde"), "price": 5}).write_csv(path := tmp_path / "items.csv")
    os.utime(path, (START, START))
    return path


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_behaves_as_its_original(folder, old_table, copied):
    write(folder, click("u", "x", 100, visitor_id="ann"), ItemChange("a", {"price": 7}, 1))
    refit(folder, items=old_table)
    model = nextclick.load(folder)
    model.forget_visitor("ann")
    copied(model).save(folder)
    model = nextclick.load(folder)
    assert ("x" in model, model.item("a")) == (False, {"price": 5})
    assert b"ann" not in (folder / "clicks.sqlite").read_bytes()


def test_what_was_forgotten_before_serving_stays_gone(tmp_path):
    model = nextclick.fit(L, "cknn")
    model.forget("s1")
    model.save(tmp_path)
    write(tmp_path)
    refit(tmp_path)
    assert nextclick.load(tmp_path).session("s1") == []


def test_the_librarys_changes_beat_earlier_ones_and_an_older_table(folder, old_table):
    write(folder, ItemChange("a", {"price": 7}, (START + 1) * 10**6))
    model = nextclick.fit(L, "cknn", items=old_table)
    model.set_item("a", price=9)
    model.remove_item("b")
    model.save(folder)
    for _ in range(2):
        model = nextclick.load(folder)
        assert (model.item("a"), model.item("b")) == ({"price": 9}, {})
        assert "b" not in model.recommend(["a"]).items
        refit(folder, items=old_table)


def test_retention_is_saved(tmp_path):
    model = nextclick.fit(L, "cknn")
    model.retain(days=90)
    model.save(tmp_path)
    model = nextclick.load(tmp_path)
    model.learn_click("later", "z", START + 100 * 86_400)
    model.retrain()
    assert model.stats.clicks == 1


def test_an_order_counts_once_in_a_week(tmp_path):
    model = nextclick.fit(L, "cknn")
    for session, order, day in (("page", "#7", 0), ("server", 7, 1), ("other", 7, 9)):
        model.learn_click(session, "a", START + day * 86_400, event="purchase", order_id=order)
        model.save(tmp_path)
        model = nextclick.load(tmp_path)
    assert [len(model.session(name)) for name in ("page", "server", "other")] == [1, 0, 1]
