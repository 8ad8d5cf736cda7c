"""What a model is: a config for people, parameters for kernels, and a kernel that scores."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any, ClassVar, TypeAlias

import msgspec
from numba.extending import overload

from nextclick.compiled import OPTIONS, Array, Function
from nextclick.index.index import Index
from nextclick.index.layout import Store
from nextclick.models.fill import Ask
from nextclick.models.scratch import Scratch

Count = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Seed = Annotated[int, msgspec.Meta(ge=0, le=2**32 - 1)]
Learned: TypeAlias = dict[str, Array]  # what training adds to an index, saved with it

NO_BOARD = -1

_scorers: dict[type, Callable[..., int]] = {}


class Model(msgspec.Struct, frozen=True, kw_only=True):
    """The settings of a model. `str` gives its spec."""

    name: ClassVar[str]
    # What `tune` tries for each key: a list of choices, or a range, which is logarithmic if wide.
    space: ClassVar[dict[str, Any]] = {}

    def parameters(self, index: Index, learned: Learned) -> Any:
        """The named tuple that this model's scorer takes. Each thread asks for its own."""
        raise NotImplementedError

    def clicks_read(self, longest: int) -> int:
        """How many of the session's latest known clicks the model reads."""
        return longest

    def reach(self, window: int) -> int:
        """The most sessions that one query can meet."""
        return 0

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


def scorer(parameters: type) -> Callable[[Function], Function]:
    """Make a function the body of `score` for one class of parameters.

    Numba tells named tuples apart by name, so each model's needs a name of its own.
    """

    def register(function: Function) -> Function:
        _scorers[parameters] = function
        return function

    return register


def score(model: Any, store: Store, scratch: Scratch, ask: Ask) -> int:
    """Add the query's scores to the tally. Only kernels can call this.

    Returns NO_BOARD, or the leaderboard that is the model's ranking. The body is chosen while
    compiling, so a model costs nothing until it is used.
    """
    raise NotImplementedError


@overload(score, jit_options=OPTIONS, strict=False)  # type: ignore[untyped-decorator]
def _score(model: Any, store: Any, scratch: Any, ask: Any) -> Callable[..., int]:
    return _scorers[model.instance_class]
