"""Items with few clicks borrow from well-known items that have the same attributes."""

import re
from typing import NamedTuple

import numpy as np

from nextclick.compiled import Array, i64, inline, kernel
from nextclick.data.order import time_order
from nextclick.index.catalogue import Catalogue, Column, as_text, members
from nextclick.index.index import Index
from nextclick.index.layout import NONE, Store, record

THIN = 10  # an item in this many sessions borrows nothing
LENDERS = 8
DISCOUNT = 0.7  # a new item against the average of its lenders
MOST_LENT = 0.5  # of a lender's own score, so that dead stock cannot crowd a list
_BINS, _MOST_HEIRS, _WORK = 8, 16, 300_000_000

LOAN = record(heir=np.uint32, lender=np.uint32, share=np.float32)


class Kin(NamedTuple):
    """By item number. All arrays are empty where nothing borrows."""

    stand_ins: Array  # uint32: the item's closest lender, or NONE
    starts: Array  # int64: where the item's loans start
    loans: Array  # LOAN, by lender


NO_KIN = Kin(np.empty(0, np.uint32), np.empty(0, np.int64), np.empty(0, LOAN))


@inline
def stand_in(store: Store, kin: Kin, item: int) -> int:
    """A known item to ask about beside one with hardly any clicks, or NONE."""
    if item >= len(kin.stand_ins) or store.items[item].degree >= THIN // 2:
        return NONE
    other = i64(kin.stand_ins[item])
    return other if other != NONE and store.items[other].degree > 0 else NONE


def _traits(name: str, column: Column) -> list[list[str]]:
    """For each code, what another item could share with it."""
    if name == "title":
        return [re.findall(r"\w+", str(value or "").lower())[:20] for value in column.values]
    if len(column.values) > 3 * _BINS and not re.search(r"(^|_)id$|Id$", name):
        numbers = column.numbers()
        if np.isfinite(numbers[1:]).all():
            bins = np.searchsorted(
                np.quantile(numbers[1:], np.arange(1, _BINS) / _BINS), numbers[1:]
            )
            return [[], *([str(number)] for number in bins.tolist())]
    return [list(map(as_text, members(value)[:20])) for value in column.values]


def _trait_table(catalogue: Catalogue) -> tuple[Array, Array]:
    """Pairs of a row and a trait's number."""
    numbers: dict[tuple[str, str], int] = {}
    rows, traits = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for name, column in catalogue.columns.items():
        if name != "available":
            lists = [dict.fromkeys(words) for words in _traits(name, column)]
            flat = [
                numbers.setdefault((name, word), len(numbers)) for words in lists for word in words
            ]
            sizes, codes = np.fromiter(map(len, lists), np.int64), column.codes[: len(catalogue)]
            counts = sizes[codes]
            rows.append(np.repeat(np.arange(len(codes)), counts))
            shift = np.repeat(np.cumsum(sizes)[codes] - np.cumsum(counts), counts)
            traits.append(np.array(flat, np.int64)[np.arange(len(shift)) + shift])
    return np.concatenate(rows), np.concatenate(traits)


@kernel
def _match(
    heirs: Array,
    by_row: tuple[Array, Array],
    by_trait: tuple[Array, Array, Array, Array],
    degrees: Array,
    work: tuple[Array, Array],
    loans: Array,
) -> None:
    """For each heir, the lenders that share the rarest traits with it, best first."""
    (row_starts, traits), (starts, ends, holders, rarities), (scores, met) = by_row, by_trait, work
    for number in range(len(heirs)):
        heir, count, best = heirs[number], 0, loans[number]
        for trait in traits[row_starts[heir] : row_starts[heir + 1]]:
            for lender in holders[starts[trait] : ends[trait]]:
                met[count] = lender
                count += scores[lender] == 0
                scores[lender] += rarities[trait]
        for lender in met[:count]:
            place = LENDERS if degrees[lender] > 2 * degrees[heir] else 0
            if place and scores[lender] > best[LENDERS - 1].share:
                place -= 1
                while place and scores[lender] > best[place - 1].share:
                    best[place], place = best[place - 1], place - 1
                best[place].heir, best[place].lender = heir, lender
                best[place].share = scores[lender]
            scores[lender] = 0


def find_loans(catalogue: Catalogue, degrees: Array) -> dict[str, Array]:
    """Loans and stand-ins by catalogue row, as `degrees` are."""
    rows, traits = _trait_table(catalogue)
    heirs, holding = np.flatnonzero(degrees < THIN), np.bincount(traits)
    by_row = np.argsort(rows, kind="stable")
    row_starts = np.searchsorted(rows[by_row], np.arange(len(degrees) + 1))
    lending = np.flatnonzero(degrees[rows] >= 2)
    lending = lending[
        np.argsort(traits[lending] << 32 | NONE - degrees[rows[lending]], kind="stable")
    ]
    starts = np.searchsorted(traits[lending], np.arange(len(holding) + 1))
    # In a large catalogue, only the most popular holders of each trait are compared.
    ends = np.minimum(starts[1:], starts[:-1] + max(_WORK // (len(traits) + 1), 2 * LENDERS))
    rarities = np.log((len(degrees) + 1) / holding.clip(1))
    loans = np.zeros((len(heirs), LENDERS), LOAN)
    work = np.zeros(len(degrees)), np.zeros(len(degrees) + 1, np.int64)
    _match(
        heirs,
        (row_starts, traits[by_row]),
        (starts, ends, rows[lending], rarities),
        degrees,
        work,
        loans,
    )
    shares = loans["share"] ** 2
    loans["share"] = DISCOUNT * shares / shares.sum(axis=1, keepdims=True).clip(1e-9)
    stand_ins = np.full(len(degrees), NONE, np.uint32)
    stand_ins[heirs] = np.where(loans["share"][:, 0] > 0, loans["lender"][:, 0], NONE)
    loans = loans[loans["share"] > 0]
    lenders = loans["lender"].astype(np.int64)
    loans["share"] *= np.minimum(1, MOST_LENT / np.bincount(lenders, loans["share"])[lenders])
    order = time_order(lenders << 16 | (65_535 * (1 - loans["share"])).astype(np.int64))
    place = np.arange(len(order)) - np.append(0, np.cumsum(np.bincount(lenders)))[lenders[order]]
    return {"loans": loans[order[place < _MOST_HEIRS]], "stand_ins": stand_ins}


def kin_of(learned: dict[str, Array], numbers: Array, index: Index) -> Kin:
    """From catalogue rows to item numbers. `numbers` gives each row's item."""
    if len(learned.get("loans", ())) == 0:
        return NO_KIN
    items, by_row = index.total("items"), learned["stand_ins"]
    stand_ins, helped = np.full(items, NONE, np.uint32), np.flatnonzero(by_row != NONE)
    stand_ins[numbers[helped]] = numbers[by_row[helped]]
    lenders = numbers[learned["loans"]["lender"]].astype(np.int64)
    loans = learned["loans"][time_order(lenders)].view(LOAN)
    loans["heir"] = numbers[loans["heir"]]
    return Kin(stand_ins, np.append(0, np.cumsum(np.bincount(lenders, minlength=items))), loans)
