import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import log

import nextclick
from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.change import CatalogueChange
from nextclick.catalogue.difference import changes_for, restated
from nextclick.catalogue.stored import catalogue_arrays, catalogue_from
from nextclick.errors import DamagedError
from nextclick.readers.feeds.read import read_table
from nextclick.storage.migration import present_arrays

L = log("a b", "a c", "a b")

IDS = "abcdef"
values = st.sampled_from([None, "red", "Red", "", 7, 2.5, True, ("x", "y"), "é\0"])
tables = st.dictionaries(
    st.sampled_from(IDS), st.dictionaries(st.sampled_from(["p", "q"]), values), min_size=1
)
steps = st.lists(st.tuples(st.sampled_from(["merge", "replace", "remove"]), tables), max_size=5)


def change_for(catalogue, action, items):
    if action == "remove":
        return catalogue.removal_of(items)
    table = CatalogueChange.of(list(items), list(items.values()))
    return changes_for(catalogue, table, action == "replace", confirm=True)


def contents(catalogue):
    return {item: catalogue.get(item) for item in IDS if item in catalogue}


def after(twin, action, items):
    if action == "remove":
        return {item: held for item, held in twin.items() if item not in items}
    twin = {} if action == "replace" else twin
    merged = twin | {item: twin.get(item, {}) | row for item, row in items.items()}
    return {item: {k: v for k, v in row.items() if v is not None} for item, row in merged.items()}


@given(steps)
def test_changes_do_what_a_dict_would(actions):
    catalogue, twin = Catalogue(), {}
    for action, items in actions:
        change = CatalogueChange.from_bytes(change_for(catalogue, action, items).to_bytes())
        earlier, before, catalogue = catalogue, twin, catalogue.copy()
        catalogue.apply(change)
        twin = after(twin, action, items)
        assert contents(catalogue) == twin and contents(earlier) == before
        if action != "remove":
            differing = {i for i in IDS if before.get(i) != twin.get(i)}
            assert differing <= {text.decode() for text in change.ids} <= differing | before.keys()
            assert len(change_for(catalogue, action, items)) == 0
    stored = catalogue_from(catalogue_arrays(catalogue, np.zeros(len(catalogue), np.uint32)))
    for same in (stored, catalogue.compacted()):
        assert (contents(same), same.closed) == (twin, catalogue.closed)


@given(tables, tables, tables, st.sampled_from(["merge", "replace"]))
def test_a_sync_beats_an_older_table_even_where_it_changed_nothing(held, older, sync, action):
    served, refitted = Catalogue(), Catalogue()
    served.apply(change_for(served, "replace", held))
    refitted.apply(change_for(refitted, "replace", older))
    sync = {item: {"p": row.get("p")} for item, row in sync.items()}
    served.apply(change := change_for(served, action, sync))
    expected = after(contents(refitted), action, sync)
    refitted.apply(restated(CatalogueChange.from_bytes(change.to_bytes()), served))
    assert contents(refitted) == expected


def test_only_what_changed_is_logged():
    rows = [{"id": n, "title": f"Item {n * 7919 % 10007}", "price": 5} for n in range(5000)]
    catalogue = Catalogue()
    catalogue.apply(changes_for(catalogue, read_table(rows), replace=True))
    rows[7]["price"] = 6
    for replace in (False, True):
        change = changes_for(catalogue, read_table(rows), replace)
        assert change.counts == (0, 1, 0, 4999)
        assert len(change.to_bytes()) < 300
    with pytest.raises(DamagedError):
        CatalogueChange.from_bytes(change.to_bytes()[:-6])


def table(items):
    return [{"id": item, "price": 1} for item in items]


def listed(model):
    return sorted(model.recommend(["a"]).items)


def test_a_table_is_the_catalogue(tmp_path):
    model = nextclick.fit(L, "cknn", items=table("ab"))
    model.learn_click("s9", "typo-404")
    model.save(tmp_path)
    assert listed(model) == listed(nextclick.load(tmp_path)) == ["b"]
    assert model.recommend(["c"], fill=False).items == ["a"]  # it is still learned from
    model.set_item("c", price=2)
    assert listed(model) == ["b", "c"]


def test_a_merge_leaves_a_catalogue_open_and_a_replacement_closes_it():
    model = nextclick.fit(L, "cknn")
    model.set_items(table("ab"))
    assert listed(model) == ["b", "c"]
    model.set_items(table("ab"), replace=True)
    assert listed(model) == ["b"]


def test_the_setting_keeps_it_open_over_saves_and_replacements(tmp_path):
    nextclick.fit(L, "cknn", items=table("a"), open_catalogue=True).save(tmp_path)
    model = nextclick.load(tmp_path)
    model.set_items(table("ab"), replace=True)
    assert listed(model) == ["b", "c"]
    assert model.remove_item("b") and not model.remove_item("b")
    assert (listed(model), model.item("b")) == (["c"], {})
    model.set_items(table("ab"), replace=True, open_catalogue=False)
    assert listed(model) == ["b"]


def test_refusals_change_nothing():
    model = nextclick.fit(L, "cknn", items=table("abc"))
    with pytest.raises(nextclick.UnconfirmedError, match="would drop 2 of the 3"):
        model.set_items(table("b"), replace=True)
    with pytest.raises(nextclick.InputError, match="item 2: in the column 'price'"):
        model.set_items([{"id": "b", "available": False}, {"id": "c", "price": "ask"}])
    with pytest.raises(nextclick.InputError, match="for the attribute 'price', 'ask'"):
        model.set_item("b", available=False, price="ask")
    with pytest.raises(nextclick.UnconfirmedError, match="only 0%"):
        nextclick.fit(L, "cknn").set_items(table("xyz"), replace=True)
    assert listed(model) == ["b", "c"]
    assert model.set_items(table("b"), replace=True, confirm=True) == (0, 0, 2, 1)
    assert listed(model) == ["b"]


def test_more_items_than_the_index_has_room_for(monkeypatch):
    monkeypatch.setattr("nextclick.index.build.LEAST_ROOM", 64)
    model = nextclick.fit(L, "cknn", items=table("abc"))
    model.set_items(table(map(str, range(100))))
    for number in range(100, 300):
        model.set_item(str(number), price=2)
    model.learn_click("s1", "299")
    assert model.recommend(["a"], 3, where={"price": 2}).items == ["299", "100", "101"]


def test_history_knows_no_stock_and_no_closed_catalogue(shop):
    log, sold_out = shop.clicks, shop.items.head(3).with_columns(available=False)
    plain, described = (nextclick.evaluate(log, "popular", items=i) for i in (None, sold_out))
    assert described.results[0].hr == plain.results[0].hr > 0


def test_format_1_opens_whole_and_open_with_usable_prices():
    values = {"price": [None, "9.50 USD", "ask", "9.50 USD"], "tags": [None, ["x", "y"], 7]}
    text = msgspec.json.encode((["b", 5, "c"], values))
    codes = np.array([1, 2, 3, 1, 2, 0], np.uint32)
    saved = {"catalogue": np.frombuffer(text, np.uint8), "attributes": codes, "clock": None}
    catalogue = catalogue_from(present_arrays(saved, 100, True))
    assert catalogue.get("b") == {"price": "9.50 USD", "tags": ("x", "y")}
    assert catalogue.get("5") == {"price": "ask", "tags": 7}
    model = nextclick.fit(L, "cknn")
    model._writer.rebuild(catalogue=catalogue)
    assert model.recommend(["b"], where={"price": {"max": 10}}).items == ["c"]
    assert model.recommend(["b"], where={"price": 9.5}).items == ["c"]
    assert "a" in model.recommend(["b"]).items


@pytest.mark.parametrize("in_bulk", [False, True])
def test_setting_a_role_changes_the_feeds_column_for_that_item_alone(in_bulk):
    feed = {"Regular price": 2, "product_type": "Tents", "image_link": "old.jpg", "url": "/old"}
    model = nextclick.fit(L, "cknn", items=[{"id": item} | feed for item in "abc"])
    new = {"price": 5, "category": "Stoves", "image": "new.jpg", "link": "/new"}
    if in_bulk:
        model.set_items([{"id": "b"} | new])
    else:
        model.set_item("b", **new)
    old = dict(zip(new, feed.values(), strict=True))
    assert model.recommend(["a"], fields=list(new)).fields == [new, old]
    assert model.recommend(["a"], where={"category": "Tents"}).items == ["c"]


def test_a_new_attribute_does_not_overwrite_one_that_only_stood_in_for_it():
    model = nextclick.fit(L, "cknn", items=[{"id": "a", "type": "video", "item_group_id": "g"}])
    model.set_item("a", category="News", variant="Short")
    expected = {"type": "video", "item_group_id": "g", "category": "News", "variant": "Short"}
    assert model.item("a") == expected


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("joined_by", ["item_group_id", "link"])
def test_a_sync_joins_a_feed_by_the_column_that_the_fit_did(joined_by, replace):
    feed = [{"id": f"{item}1", joined_by: item, "availability": "in stock"} for item in "abc"]
    model = nextclick.fit(L, "cknn", items=feed)
    feed[1]["availability"] = "out of stock"
    assert model.set_items(feed, replace=replace) == nextclick.ItemCounts(changed=1, unchanged=2)
    assert model.recommend(["a"]).items == ["c"]


def test_a_new_product_is_joined_by_its_group_like_the_others():
    model = nextclick.fit(L, "cknn", items=b"id,item_group_id\na1,a\nb1,b\nc1,c\n")
    model.set_items(b"id,item_group_id,title\nd1,d,Kettle\n")
    assert (model.item("d")["title"], model.item("d1")) == ("Kettle", {})


def test_a_sync_by_an_attribute_does_not_pass_for_new_items():
    model = nextclick.fit(L, "cknn", items=b"id,sku\na,x\nb,y\nc,z\n")
    with pytest.raises(nextclick.InputError, match="by 'sku', which is an attribute"):
        model.set_items(b"sku,stock\ny,0\n")
