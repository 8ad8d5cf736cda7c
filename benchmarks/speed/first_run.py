"""What a newcomer waits for, with nothing compiled."""

from speed.bench import Bench
from speed.figures import Table, duration

FIT_AND_LIST = """
import nextclick
nextclick.fit("log.parquet", items="feed.csv").recommend([1, 2])
"""


def measure(bench: Bench) -> list[Table]:
    works = {"`fit` and a list, for the small shop with its feed": ["-c", FIT_AND_LIST]}
    own_works = bench.choose({"`nextclick demo`": ["-m", "nextclick", "demo"]}, {})
    shop, tables = bench.shop("small"), []
    for install in bench.installs:
        rows = [["", "The first time", "Later"]]
        for label, arguments in (works | own_works if install is bench.own else works).items():
            cache = bench.scratch / f"cache-{install.name}-{len(rows)}"
            fresh = install.with_variables(NEXTCLICK_CACHE=cache)
            rows.append([label, *(duration(fresh.time(*arguments, folder=shop)) for _ in range(2))])
        tables.append(rows)
    return tables
