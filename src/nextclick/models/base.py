"""What a model is: a config for people, what it trains, and parameters for its scoring kernel."""

import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, TypeAlias

import msgspec

from nextclick.data.events import Events
from nextclick.index.index import Index
from nextclick.jit import Array
from nextclick.retrieval.engine import Needs

if TYPE_CHECKING:  # kernels are cached by the sources that their modules import
    from nextclick.catalogue.catalogue import Catalogue

Count = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Seed = Annotated[int, msgspec.Meta(ge=0, le=2**32 - 1)]
Trained: TypeAlias = dict[str, Array]  # what training adds to an index, saved with it


class Model(msgspec.Struct, frozen=True, kw_only=True):
    """The settings of a model. `str` gives its spec."""

    name: ClassVar[str]
    # What `tune` tries for each key: a list of choices, or a range, which is logarithmic if wide.
    space: ClassVar[dict[str, Any]] = {}
    needs_training: ClassVar[bool] = False
    takes_fill: ClassVar[bool] = True
    reads_dates: ClassVar[bool] = False  # it is prepared again for a new item, or a new date

    @property
    def list_cost(self) -> float:
        """About how many sessions one list reads at most. Infinite if that grows with the log."""
        return math.inf

    def parameters(self, index: Index, trained: Trained) -> Any:
        """The named tuple that this model's scorer takes. Each thread asks for its own."""
        raise NotImplementedError

    def needs(self, window: int) -> Needs:
        """What its queries need, if a session can have `window` clicks."""
        return Needs(window)

    def train(
        self, events: Events, index: Index, catalogue: "Catalogue", threads: int | None
    ) -> Trained:
        """What it learns from a log beyond the index, which holds much the same events."""
        return {}

    def trained_from(self, saved: Mapping[str, Array], catalogue: "Catalogue") -> Trained:
        """Its own arrays among those of a folder, checked. Raises DamagedError."""
        return {}

    def retained(self, trained: Trained, index: Index) -> Trained:
        """The trained arrays, less any trace of items that this index has forgotten."""
        return trained

    def measure_log(self, index: Index) -> Trained:
        """Arrays for `parameters` that take a pass over the log. It is made once for each index."""
        return {}

    def prepare(
        self, index: Index, catalogue: "Catalogue", numbers: Array, trained: Trained
    ) -> Trained:
        """What `parameters` gets: the trained arrays, fitted once to this index's item numbers.

        `numbers` gives the item of each row of the catalogue.
        """
        return trained

    def fixed_keys(self) -> Iterable[str]:
        """Keys that the others leave no choice for."""
        return ()

    def full_spec(self) -> str:
        """The spec with every key, which keeps its meaning if a default changes."""
        return self._spec(msgspec.structs.fields(self))

    def __str__(self) -> str:
        fields = msgspec.structs.fields(self)
        return self._spec(field for field in fields if getattr(self, field.name) != field.default)

    def _spec(self, fields: Iterable[msgspec.structs.FieldInfo]) -> str:
        pairs = ",".join(f"{field.name}={getattr(self, field.name)}" for field in fields)
        return f"{self.name}:{pairs}".lower().removesuffix(":")


class ItemToItem(Model, frozen=True):
    """A model that scores from single items of the session, and from each item of a cart."""

    space: ClassVar[dict[str, Any]] = {"over": ["last", "max", "sum"]}

    over: Literal["last", "max", "sum"] = "last"
    last: Annotated[int, msgspec.Meta(ge=1, le=3000)] = 10

    def needs(self, window: int) -> Needs:
        return Needs(1 if self.over == "last" else self.last)
