"""The three structures for any hashable items. One lock makes each safe from many threads."""

import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Self, TypeVar

import numpy as np

from nextclick.capacity import buckets, distances, forest, graph
from nextclick.capacity.frontier import new_frontier
from nextclick.errors import InputError, whole_number
from nextclick.jit import Array

MAX_CELLS = 200_000_000  # of 12 bytes each

Edge = tuple[Any, Any, float]
Arrays = TypeVar("Arrays", forest.Trees, buckets.Levels)

_UNKNOWN = 2**32 - 1
_NO_PAIRS, _NO_VALUES = np.empty((0, 2), np.uint32), np.empty(0)


def _moved(old: Arrays, new: Arrays) -> Arrays:
    for source, target in zip(old, new, strict=True):
        target[: len(source)] = source
    return new


def _rows_of(pairs: Array) -> Array:
    return np.require(pairs, np.uint32, ["C", "W"]).reshape(-1, 2)


class _Structure:
    _whole_weights = False

    def __init__(self, edges: Iterable[Edge] = ()) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._items: list[Any] = []
        self._room, self._lock = 0, threading.RLock()
        self._arrays: Any = None
        self._grow(16)
        if rows := list(edges):
            if any(len(row) != 3 for row in rows):
                raise InputError("each edge is (item, item, weight)")
            self.update_many(*zip(*rows, strict=True))

    @classmethod
    def from_arrays(cls, ones: Any, others: Any, weights: Any) -> Self:
        """Build from three columns. NumPy arrays of integers are quickest."""
        built = cls()
        built.update_many(ones, others, weights)
        return built

    def __len__(self) -> int:
        return len(self._items)

    @property
    def nbytes(self) -> int:
        """The size of the arrays, without the table of items."""
        return sum(array.nbytes for array in self._arrays)

    def _grow(self, room: int) -> None:
        raise NotImplementedError

    def _stream(self, pairs: Array, weights: Array, asked: Array, answers: Array) -> None:
        raise NotImplementedError

    def _number(self, item: Hashable) -> int:
        number = self._numbers.setdefault(item, len(self._items))
        if number == len(self._items):
            self._items.append(item)
            if number == self._room:
                self._grow(2 * self._room)
        return number

    def _known(self, ones: Any, others: Any) -> Array:
        return self._pairs(ones, others, lambda item: self._numbers.get(item, _UNKNOWN))

    def _pairs(self, ones: Any, others: Any, number: Callable[[Hashable], int]) -> Array:
        if len(ones) != len(others):
            raise InputError(f"the columns of items have {len(ones)} and {len(others)} rows")
        if len(ones) > 1000 and all(
            getattr(c, "dtype", None) in (np.int32, np.int64, np.uint32) for c in (ones, others)
        ):
            import polars as pl

            from nextclick.readers.numbering import Numbering

            numbering, both = Numbering(), pl.Series(np.column_stack([ones, others]).ravel())
            local = [numbering.add(both[at : at + 32_768]) for at in range(0, len(both), 32_768)]
            numbers = np.array(list(map(number, numbering.ids().to_list())), np.uint32)
            return np.take(numbers, np.concatenate(local)).reshape(-1, 2)
        columns = (c.tolist() if isinstance(c, np.ndarray) else c for c in (ones, others))
        flat = [number(item) for pair in zip(*columns, strict=True) for item in pair]
        return np.array(flat, np.uint32).reshape(-1, 2)

    def _checked(self, weights: Any) -> Array:
        values = np.asarray(weights)
        if values.dtype.kind not in "iuf" or values.ndim != 1:
            raise InputError("weights must be numbers")
        values = np.require(values, np.float64, ["C", "W"])
        if not (good := values >= 0).all():
            raise InputError(f"a weight must be 0 or more, not {values[~good][0]:g}")
        if (
            self._whole_weights
            and not (good := np.isfinite(values) & (values == values.round())).all()
        ):
            raise InputError(f"buckets take whole weights, not {values[~good][0]:g}; use a Forest")
        return values

    def update(self, one: Hashable, other: Hashable, weight: float) -> None:
        """Add an edge, or raise its weight. A lower weight changes nothing."""
        self.update_many((one,), (other,), (weight,))

    def update_many(
        self, ones: Any, others: Any, weights: Any, ask: tuple[Any, Any] | None = None
    ) -> Array:
        """`update` for each row. With `ask`, returns each row's pair's value after its update."""
        values = self._checked(weights)
        if any(len(column) != len(values) for column in (ones, others, *(ask or ()))):
            raise InputError("the columns differ in length")
        with self._lock:
            pairs = self.add_items(ones, others)
            same = ask is not None and ask[0] is ones and ask[1] is others
            asked = pairs if same else self._known(*(ask or ((), ())))
            return self._answers(pairs, values, asked)

    def ask_many(self, ones: Any, others: Any) -> Array:
        """The capacity of each pair; for a Graph, its direct weight. An unknown item gives 0."""
        with self._lock:
            return self.ask_numbered(self._known(ones, others))

    def add_items(self, ones: Any, others: Any) -> Array:
        """Add these pairs' items without edges, and return a row of their numbers for each pair.

        Looking items up takes longer than an update, so numbers are quicker where they are reused.
        """
        with self._lock:
            return self._pairs(ones, others, self._number)

    def update_numbered(self, pairs: Array, weights: Any) -> None:
        """`update_many` for rows from `add_items`."""
        pairs, values = _rows_of(pairs), self._checked(weights)
        with self._lock:
            if len(pairs) != len(values) or (len(pairs) and pairs.max() >= len(self)):
                raise InputError("each weight needs a row of numbers from add_items")
            self._answers(pairs, values, _NO_PAIRS)

    def ask_numbered(self, pairs: Array) -> Array:
        """`ask_many` for rows from `add_items`."""
        with self._lock:
            return self._answers(_NO_PAIRS, _NO_VALUES, _rows_of(pairs))

    def _answers(self, pairs: Array, weights: Array, asked: Array) -> Array:
        answers, unknown = np.empty(len(asked)), None
        if len(asked) and asked.max() >= len(self):
            unknown = asked.max(axis=1) >= len(self)
            asked = asked * ~unknown[:, None]
        self._stream(pairs, weights, asked, answers)
        return answers if unknown is None else np.where(unknown, 0, answers)

    def _between(self, one: Hashable, other: Hashable) -> float:
        return float(self.ask_many((one,), (other,))[0])

    def _length(self, n: int | None) -> int:
        return len(self) if n is None else min(whole_number("n", n, 1, 2**62), len(self))

    def _named(self, numbers: Array) -> list[Any]:
        return [self._items[number] for number in numbers.tolist()]


class Forest(_Structure):
    """A maximum spanning forest. Of equal edges it keeps the one whose items appeared first."""

    def _grow(self, room: int) -> None:
        trees = forest.new_trees(room)
        self._arrays = _moved(self._arrays, trees) if self._room else trees
        self._room, self._frontier = room, new_frontier(room)
        self._rooted: Array | None = None  # made when a distance is asked for

    def _stream(self, pairs: Array, weights: Array, asked: Array, answers: Array) -> None:
        if len(weights) > 8 * len(self) and not len(asked):
            sample = weights[:: len(weights) // 4096 + 1]
            heavy = max(float(np.quantile(sample, 1 - 2.5 * len(self) / len(weights))), 5e-324)
            forest.insert_all(self._arrays, pairs, weights, heavy, np.empty(len(self), np.uint32))
            self._rooted = None
            return
        lone = (
            self._rooted is not None
            and len(pairs) == 1
            and (self._arrays.heads[pairs[0]] == 0).tolist()
        )
        outcome = forest.stream(self._arrays, pairs, weights, asked, answers)
        if outcome == forest.JOINED and self._rooted is not None and lone and any(lone):
            one, other = pairs[0].tolist()
            distances.hang(self._rooted, *((one, other) if lone[0] else (other, one)))
        elif outcome >= forest.JOINED:
            self._rooted = None

    def capacity(self, one: Hashable, other: Hashable) -> float:
        """The capacity of the best path, or 0 if there is none."""
        return self._between(one, other)

    def distance(self, one: Hashable, other: Hashable) -> int | None:
        """The hops between two items in the forest, or None if no path joins them."""
        with self._lock:
            if not self._between(one, other):
                return None
            if self._rooted is None:
                self._rooted = np.zeros(self._room, distances.ROOTED)
                distances.root_all(self._arrays, self._rooted, np.empty(self._room, np.int32))
            return distances.hops_between(self._rooted, self._numbers[one], self._numbers[other])

    def rank(self, item: Hashable, n: int | None = None) -> list[Any]:
        """The best `n` items that this one reaches: by capacity, then by fewer hops."""
        with self._lock:
            if item not in self._numbers:
                return []
            found = np.empty(self._length(n), np.int64)
            return self._named(
                found[: forest.nearest(self._arrays, self._frontier, self._numbers[item], found)]
            )

    def edges(self) -> list[Edge]:
        """The forest's edges, heaviest first."""
        with self._lock:
            links = self._arrays.links[self._arrays.links["weight"] > 0]
            links = links[np.lexsort([links["order"], -links["weight"]])]
            ends = map(self._named, np.divmod(links["order"], 1 << 32))
            return list(zip(*ends, links["weight"].tolist(), strict=True))


class Buckets(_Structure):
    """For whole weights. Memory grows with the sum of each item's heaviest edge."""

    _whole_weights = True

    def _grow(self, room: int, cells: int = 0) -> None:
        levels = buckets.new_levels(room, cells or (len(self._arrays.cells) if self._room else 64))
        self._arrays, self._room = _moved(self._arrays, levels) if self._room else levels, room

    def _stream(self, pairs: Array, weights: Array, asked: Array, answers: Array) -> None:
        done = 0
        while True:
            rest = (column[done:] for column in (pairs, weights, asked, answers))
            done += buckets.stream(self._arrays, *rest)
            if done >= len(weights):
                return
            needed = int(self._arrays.used[0] + 4 * weights[done])
            if needed > MAX_CELLS:
                raise InputError(
                    f"with the weight {weights[done]:g}, buckets could pass {MAX_CELLS:,} cells, "
                    "one for each item and level; use a Forest"
                )
            self._grow(self._room, min(2 * needed, MAX_CELLS))

    def capacity(self, one: Hashable, other: Hashable) -> float:
        """The first level at which the two are not connected."""
        return self._between(one, other)

    def rank(self, item: Hashable, n: int | None = None) -> list[Any]:
        """The best `n` items that this one reaches, by capacity alone."""
        with self._lock:
            if item not in self._numbers:
                return []
            found, widths = np.empty(len(self), np.int64), np.empty(len(self))
            count = buckets.widest(
                self._arrays, self._numbers[item], self._length(n), found, widths
            )
            return self._named(found[np.lexsort([found[:count], -widths[:count]])][:n])


class Graph(_Structure):
    """Every edge, for Dijkstra's search."""

    def _grow(self, room: int, edges: int = 0) -> None:
        old, self._room = self._arrays, room
        self._arrays = graph.new_edges(room, edges or (len(old.weights) - 1 if old else 16))
        if old:
            end = int(old.used[0]) + 1
            pairs = old.halves["to"][2 : 2 * end].reshape(-1, 2).copy()
            graph.stream(self._arrays, pairs, old.weights[1:end], _NO_PAIRS, _NO_VALUES)

    def _stream(self, pairs: Array, weights: Array, asked: Array, answers: Array) -> None:
        if (needed := self.edge_count + len(weights)) >= len(self._arrays.weights):
            self._grow(self._room, max(needed, 2 * self.edge_count))
        graph.stream(self._arrays, pairs, weights, asked, answers)

    @property
    def edge_count(self) -> int:
        return int(self._arrays.used[0])

    def weight(self, one: Hashable, other: Hashable) -> float:
        """The weight of the direct edge, or 0."""
        return self._between(one, other)

    def capacities(self, source: Hashable) -> dict[Any, float]:
        """The capacity of each item that `source` reaches, widest first."""
        with self._lock:
            if source not in self._numbers:
                return {}
            widths, order = np.zeros(len(self)), np.empty(len(self), np.int64)
            heap = new_frontier(self.edge_count + 1)
            found = order[
                1 : graph.dijkstra(self._arrays, heap, self._numbers[source], widths, order)
            ]
            return dict(zip(self._named(found), widths[found].tolist(), strict=True))


def dijkstra(edges: Sequence[Edge], source: Hashable) -> dict[Any, float]:
    """The capacity of each item that `source` reaches, widest first."""
    return Graph(edges).capacities(source)
