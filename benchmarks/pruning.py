"""What Spark's pruning costs the models that it changes: pruning.py DATA"""

import sys
from pathlib import Path
from time import perf_counter

import nextclick
import nextclick.spark

SPECS = ["blend", "capacity", "trending", "cknn"]

if __name__ == "__main__":
    train, test = (
        Path(sys.argv[1], "yoochoose1_64", f"{side}.parquet") for side in ("train", "test")
    )
    with nextclick.spark.session_for("local[2]") as spark:
        for _ in range(2):  # the first warms the JVM
            started = perf_counter()
            kept = nextclick.spark.fit(spark, train, "cknn", keep=500).stats.clicks
        print(f"keep=500 holds {kept:,} clicks, and took {perf_counter() - started:.0f} s")
        pruned = nextclick.spark.evaluate(spark, train, SPECS, test=test, keep=500).results
    for remote, local in zip(
        pruned, nextclick.evaluate(train, SPECS, test=test).results, strict=True
    ):
        print(local.model, *(f"{r.hr:.4f} / {r.mrr:.4f}" for r in (local, remote)), sep="\t")
