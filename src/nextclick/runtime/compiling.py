"""Compiling models' kernels on a second core, while the first reads a log and indexes it."""

import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext

from nextclick.jit.side_process import if_compiling_run
from nextclick.models.base import Model
from nextclick.retrieval.scoring import scorer_address
from nextclick.retrieval.scratch import new_scratch
from nextclick.runtime.writer import Writer
from nextclick.threads import thread_count


def compiling_ahead(
    models: Iterable[Model | str], threads: int | None = None
) -> AbstractContextManager[None]:
    """If the block has to compile, another process takes on the models, in this order."""
    specs = list(map(str, models))
    if thread_count(threads) == 1 or not specs:
        return nullcontext()
    return if_compiling_run(__name__, *specs)


def _compile(specs: list[str]) -> None:
    """Only the scorers, which take as long as all else that the first process needs."""
    for spec in specs:
        writer = Writer.empty(spec)
        index, searcher = writer.index, writer.searcher
        parameters = searcher.model.parameters(index, searcher.prepared)
        scorer_address(parameters, index, new_scratch(index, 0))


if __name__ == "__main__":
    _compile(sys.argv[1:])
