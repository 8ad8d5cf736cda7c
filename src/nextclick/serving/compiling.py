"""Filling the kernel cache, by doing once on a small shop all that a service does."""

import tempfile
from pathlib import Path

from nextclick.data.events import Event
from nextclick.data.timestamps import wall_clock
from nextclick.errors import InputError
from nextclick.folder.opening import open_state
from nextclick.jit.cache import cache_folder
from nextclick.models.base import Model
from nextclick.models.spec import MODELS, parse_spec
from nextclick.progress import notes
from nextclick.recommender.recommender import Recommender, fit
from nextclick.runtime.compiling import compiling_ahead
from nextclick.simulation.simulate import SimulatedShop, simulate_shop
from nextclick.storage.records import Erasure
from nextclick.storage.sqlite import SqliteLog


def _rehearse(model: Model, shop: SimulatedShop) -> None:
    item = shop.clicks.item_ids.to_list()[0]
    with tempfile.TemporaryDirectory() as name, SqliteLog(Path(name), write=True) as log:
        log.append([Erasure(1, wall_clock()), Event("s", item, wall_clock())])
        fit(shop.clicks.to_frame(), model, items=shop.items).save(name)  # through the reader
        writer = open_state(Path(name), log).writer
        writer.warm_up()
        served = Recommender(writer)
        served.set_item("new", title=str(served.item(item)["title"]), price=1)
        served.set_items(shop.items)
        served.recommend([item], where={"price": {"min": 1}}, explain=True)
        served.recommend_many([[item]])
        served.retrain()


def compile_models(specs: list[str] | None) -> None:
    models = list(map(parse_spec, specs or MODELS))
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache_folder()).close()
    except OSError:
        raise InputError(
            f"{cache_folder()} cannot be written to; set NEXTCLICK_CACHE to a folder that can"
        ) from None
    with compiling_ahead(models):
        shop = simulate_shop(20_000, 400, days=10)
        for model in models:
            notes.info("Compiling %s.", model)
            _rehearse(model, shop)
