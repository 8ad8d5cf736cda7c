"""The words in a log's event column, and the type of event that each one stands for."""

import re
import unicodedata
from functools import lru_cache

import numpy as np
import polars as pl

from nextclick.data.event_types import EVENT_TYPES, PURCHASE, VIEW
from nextclick.data.reading import Reading, WordCount
from nextclick.errors import InputError
from nextclick.jit import Array
from nextclick.readers.numbering import Numbering
from nextclick.readers.options import IGNORE, ReadOptions
from nextclick.readers.parts import listed, shown

IGNORED = len(EVENT_TYPES)
_MEANINGS = (*EVENT_TYPES, IGNORE)
_MOST_LISTED = 50
INCOMPLETE = "without an item or a visitor"
_RETURNED, _VOID = "with a negative amount", "of orders that came to nothing"

# Patterns over a word's lower-case letters and digits. The first that matches counts.
_THING = "(product|item|content|article|video|track|song)?"
_CART = "(shopping)?(cart|basket|bag|trolley)"
_DONE = "(complete|completed|placed|paid|confirmed|success|created)"
_OF_ITEMS = {
    "cart": f"{_THING}(add|added)?{_THING}(to|2)?{_CART}(s|ed|add|added|addition)?"
    f"|{_THING}added{_THING}|add|atc",
    "purchase": f"{_THING}(purchase[sd]?|buys?|bought|order(s|ed)?|transactions?|sales?|sold|paid"
    f"|conversions?){_THING}{_DONE}?|checkout{_DONE}|(place|placed|complete|completed)"
    "(order|purchase|payment|checkout)|revenueamount",
    "view": f"{_THING}(detail|page)?(view(s|ed)?|click(s|ed)?|open(s|ed)?|watch(ed)?|play(s|ed)?"
    f"|listen(ed)?|read|visit(s|ed)?|details?|stream(ed)?|tap){_THING}(details?|page)?|i?pv|pdp",
}
_OF_PAGES = "(page|screen)(views?|viewed)?|viewedpage"
_NO_EVENT = (
    ".*(remov(e|al)|delete|refund|cancel|impression|heartbeat|scroll|checkout|promotion|shipping"
    f"|payment|listview|engagement).*|(page)?pings?|return(s|ed)?|view(ed)?{_CART}|update{_CART}"
    f"|{_CART}(view|viewed|update|updated)|view(item|product)list"
    "|session(start|end)|first(visit|open)|(log|sign)(in|out|up)|identify|page(leave|exit)"
    "|(view|products?)?search(ed|results)?"
    f"|{_THING}(dislike[sd]?|un(like|follow|subscribe|favou?rite|save)(s|d|ed)?|thumbs?down"
    "|downvote[sd]?|votedown|notinterested|hide|hidden|(dismiss|skip|block|report)(s|p?ed)?)"
    f"{_THING}"
)


@lru_cache(1024)
def meaning_of(word: str) -> str | None:
    """The type of event that a usual word stands for, or IGNORE. None for any other word."""
    plain = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", word).lower())
    for meaning, pattern in (*_OF_ITEMS.items(), ("view", _OF_PAGES), (IGNORE, _NO_EVENT)):
        if re.fullmatch(pattern, plain):
            return meaning
    return None


def _plain(words: pl.Series) -> pl.Series:
    """Words that are only signs, such as a heart, stay as they are."""
    plain = words.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\W_]", "")
    return plain.zip_with(plain != "", words)


def _is(pattern: str) -> pl.Expr:
    return pl.col("plain").str.contains(f"^(?:{pattern})$")


class EventWords:
    """Gives each row its type, part by part, and counts the rows of each word."""

    def __init__(self, options: ReadOptions) -> None:
        mapping = options.mapped_events
        own = _plain(pl.Series(list(mapping), dtype=pl.String))
        self._own = dict(zip(own, mapping.values(), strict=True))
        self._kept = _plain(pl.Series(options.kept_events, dtype=pl.String)).to_list()
        self.tallies: list[pl.DataFrame] = []

    def _meanings(self, words: pl.Series, only: dict[str, str]) -> pl.DataFrame:
        """For each word its `meaning`, which is `guessed` if nothing says what it is."""
        plain = pl.col("plain")
        usual = [pl.when(_is(pattern)).then(pl.lit(name)) for name, pattern in _OF_ITEMS.items()]
        own = plain.replace_strict(self._own, default=None, return_dtype=pl.String)
        if only:
            known = plain.replace_strict(only, default=IGNORE)
        else:
            known = pl.coalesce(
                *usual,
                pl.when(_is(_OF_PAGES) | (plain == "")).then(pl.lit("view")),
                pl.when(_is(_NO_EVENT)).then(pl.lit(IGNORE)),
            )
        known = pl.coalesce(own, known)
        meaning = known.fill_null("view")
        if self._kept:
            meaning = (
                pl.when(plain.is_in(self._kept))
                .then(meaning.replace(IGNORE, "view"))
                .when(known.is_in(self._kept))
                .then(meaning)
                .otherwise(pl.lit(IGNORE))
            )
        return pl.DataFrame({"word": words, "plain": _plain(words)}).with_columns(
            meaning=meaning,
            guessed=known.is_null() & ~plain.is_in(self._kept),
            # A site logs pages and events of its own that concern no item, and so does a tool.
            needs_item=known.is_not_null() & ~_is(_OF_PAGES),
        )

    def read(
        self,
        column: pl.Series,
        only: dict[str, str],
        has_gaps: bool,
        no_item: Array,
        returned: Array,
        void: Array,
    ) -> Array:
        """Each row's type, or IGNORED.

        If `only` has words, no others count. With `has_gaps`, any row may lack an item.
        `returned` marks negative quantities and amounts, and `void` the lines of failed orders.
        """
        numbering = Numbering()
        numbers = numbering.add(column.cast(pl.String).fill_null(""))
        words = self._meanings(numbering.ids(), only)
        by_word = words["meaning"].cast(pl.Enum(_MEANINGS)).to_physical().to_numpy()
        types: Array = by_word.astype(np.uint8)[numbers]
        self._count(words, numbers)
        incomplete = no_item if has_gaps else no_item & ~words["needs_item"].to_numpy()[numbers]
        for cause, faulty in (
            (_VOID, void & (types == PURCHASE)),
            (INCOMPLETE, incomplete),
            (_RETURNED, returned & (types != VIEW)),
        ):
            if len(rows := np.flatnonzero(faulty & (types != IGNORED))):
                types[rows] = IGNORED
                self._count(words, numbers[rows], -1)
                self._count(words.with_columns(meaning=pl.lit(IGNORE)), numbers[rows], cause=cause)
        return types

    def _count(self, words: pl.DataFrame, numbers: Array, sign: int = 1, cause: str = "") -> None:
        rows = sign * np.bincount(numbers, minlength=len(words))
        self.tallies.append(words.with_columns(rows=rows, cause=pl.lit(cause)))

    def finish(self, reading: Reading) -> None:
        """Once all parts are read: report the mapping, and check the words that the user gave."""
        if not self.tallies:
            return
        tally = (
            pl.concat(self.tallies)
            .group_by("word", "plain", "meaning", "guessed", "cause")
            .agg(pl.col("rows").sum())
            .filter(pl.col("rows") > 0)
            .sort(-pl.col("rows"), "word", "meaning", "cause")
        )
        counts = tally.select("word", "meaning", "rows", "cause").head(_MOST_LISTED)
        reading.events = [WordCount(*row) for row in counts.iter_rows()]
        found = tally["word"].filter(tally["word"] != "").unique().sort().to_list()
        for word in self._kept:
            if len(tally) and word not in tally["plain"] and word not in tally["meaning"]:
                raise InputError(
                    f"no row has the event type {shown(word)}; choose from {listed(found)} "
                    "with --events"
                )
        for word in self._own:
            if word not in tally["plain"]:
                reading.remark(f"No row has the event {shown(word)} that --event-types maps.")
        if guessed := tally.filter("guessed", meaning="view")["word"].to_list():
            reading.remark(
                f"Read the event(s) {listed(guessed, 5)} as views. To change that, give "
                "--event-types WORD=cart, =purchase or =ignore."
            )
        ignored = tally.filter(pl.col("meaning") == IGNORE)
        reading.other_events = int(ignored["rows"].sum())
        for (cause,), rows in ignored.group_by("cause", maintain_order=True):
            reading.remark(
                f"Left out {rows['rows'].sum():,} row(s) {cause or 'of other event types'}: "
                f"{listed(rows['word'].to_list(), 5).removesuffix(', ...')}"
                f"{' and more' * (len(rows) > 5)}."
            )


def known_words(column: pl.Series) -> tuple[int, float]:
    """How many of the three types a column names, and the share of its rows with a usual word."""
    counts = column.cast(pl.String).drop_nulls().alias("word").value_counts()
    counts = counts.with_columns(plain=_plain(counts["word"]))
    types = sum(counts.select(_is(pattern).any()).item() for pattern in _OF_ITEMS.values())
    usual = counts.filter(_is("|".join([*_OF_ITEMS.values(), _OF_PAGES, _NO_EVENT])))
    return types, float(usual["count"].sum()) / max(float(counts["count"].sum()), 1)
