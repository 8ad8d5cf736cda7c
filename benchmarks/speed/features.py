"""Timing every feature on a small and a large shop, whose service has had some traffic."""

import json
import secrets
from time import perf_counter

import nextclick
from speed.bench import SHOPS, Bench
from speed.feature_list import ORIGIN, Call, Shop, features_of
from speed.figures import Table, duration
from speed.installs import Client

PAGES = {"small": 500, "large": 5000}  # that ask for lists, and as many that report a view
_BUDGET, _MOST_CALLS = 0.25, 1000  # seconds and calls for one figure
_ROBOT_VISITORS = 500


def _mean(call: Call) -> float:
    """A first call may prepare a model, so it does not count."""
    call(0)
    calls, started = 0, perf_counter()
    while calls < _MOST_CALLS and perf_counter() - started < _BUDGET:
        calls += 1
        call(calls)
    return (perf_counter() - started) / calls


def _open_for_business(shop: Shop, pages: int) -> None:
    """Save the recipes, one of them as an experiment. Then pages come, and a robot."""
    for recipe in json.loads(shop.send("GET /v1/recipes"))["recipes"]:
        arms = {"arms": {"a": {}, "b": {"model": "cknn"}}} if recipe["name"] == "product" else {}
        if not recipe["needs"]:
            shop.send(f"PUT /v1/placements/{recipe['name']}", recipe["definition"] | arms)
    for page in range(pages):
        shop.report_view(page)
        shop.show_lists(page)
    for browser in range(-_ROBOT_VISITORS, 0):
        view = {"item": 1, "id": "view"}
        shop.from_page("POST /v1/public/events", browser, address=-1, events=[view])
    shop.robot = json.loads(shop.send("GET /v1/robots"))["robots"][0]["id"]


def _time_shop(bench: Bench, name: str) -> dict[str, list[float | None]]:
    """By feature, the seconds in the library, over HTTP and on the command line."""
    folder, key = bench.shop(name), secrets.token_hex(16)
    own = bench.own.with_variables(NEXTCLICK_API_KEY=secrets.token_hex(16), NEXTCLICK_ADMIN_KEY=key)

    def command(line: str) -> float:
        return own.time("-m", "nextclick", *line.split(), folder=folder)

    found = {"Fitting": [None, None, command("fit log.parquet --items feed.csv -o model")]}
    model = nextclick.load(folder / "model")
    with own.service(folder / "model", "--allow-origin", ORIGIN) as server:
        client = Client(server, key)
        shop = Shop(folder, model, client)
        _open_for_business(shop, bench.choose(PAGES[name], 100))
        for feature in features_of(shop):
            found[feature.name] = [
                feature.library and _mean(feature.library),
                feature.http and _mean(feature.http),
                feature.command and command(feature.command),
            ]
            client.hang_up()
    return found


def measure(bench: Bench) -> list[Table]:
    small, large = (_time_shop(bench, name) for name in SHOPS)
    rows = [["Small shop / large shop", "Library", "HTTP", "Command line"]]
    for name in small:
        pairs = zip(small[name], large[name], strict=True)
        cells = [" / ".join(map(duration, pair)) if all(pair) else "" for pair in pairs]
        rows.append([name, *cells])
    return [rows]
