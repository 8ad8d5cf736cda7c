"""The registry of models, and specs: `name` or `name:key=value,key=value`."""

from typing import Any, Literal, get_args, get_origin

import msgspec

from nextclick.errors import InputError
from nextclick.models.base import Model
from nextclick.models.bcsp import BCSP
from nextclick.models.blend.model import Blend
from nextclick.models.capacity import Capacity
from nextclick.models.cknn import CKNN
from nextclick.models.content.model import Content
from nextclick.models.history import History
from nextclick.models.newest import Newest
from nextclick.models.pairs import IKNN, Cooccurrence, Cosine, DoubleRank
from nextclick.models.popular import Popular, Trending
from nextclick.models.recent import Recent
from nextclick.models.rules import Rules
from nextclick.models.together import Together
from nextclick.models.vmis import VMIS
from nextclick.models.vstan import VSTAN

MODELS: dict[str, type[Model]] = {
    model.name: model
    for model in (
        Blend,
        CKNN,
        IKNN,
        VMIS,
        VSTAN,
        Rules,
        Capacity,
        Cooccurrence,
        Cosine,
        DoubleRank,
        BCSP,
        Popular,
        Trending,
        History,
        Content,
        Together,
        Recent,
        Newest,
    )
}
DEFAULT = "blend"


def _expected(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return f"one of {', '.join(get_args(kind))}"
    if kind is bool:
        return "true or false"
    number, limits = get_args(kind)
    noun = "a whole number" if number is int else "a number"
    return f"{noun} from {limits.ge:,.10g} to {limits.le:,.10g}"


def _convert(value: Any, kind: Any) -> Any:
    if isinstance(value, str) and float in get_args(kind):
        value = float(value)  # JSON's grammar, which msgspec follows, has no ".5"
    plain = value.item() if hasattr(value, "item") else value  # a NumPy scalar
    return msgspec.convert(plain, kind, strict=False)


def _checked(model: type[Model], settings: dict[str, Any]) -> Model:
    kinds = {field.name: field.type for field in msgspec.structs.fields(model)}
    values = {}
    for key, value in settings.items():
        if key not in kinds:
            keys = f"its keys are {', '.join(kinds)}" if kinds else "it takes none"
            raise InputError(f"{model.name} has no key {key!r}; {keys}")
        try:
            values[key] = _convert(value, kinds[key])
        except ValueError:
            raise InputError(
                f"{model.name}: {key} must be {_expected(kinds[key])}, not {value!r}"
            ) from None
    return model(**values)


def settings_in(spec: str) -> dict[str, str]:
    settings: dict[str, str] = {}
    for pair in filter(str.strip, spec.lower().partition(":")[2].split(",")):
        key, equals, value = map(str.strip, pair.partition("="))
        if not equals:
            raise InputError(f"{pair!r} in the spec {spec!r} is not written as key=value")
        if key in settings:
            raise InputError(f"the spec {spec!r} sets {key} twice")
        settings[key] = value
    return settings


def parse_spec(spec: str | Model | None) -> Model:
    """A checked config from a spec, from a config, or for the default model."""
    if isinstance(spec, Model):  # msgspec checks nothing in a constructor
        return _checked(type(spec), msgspec.structs.asdict(spec))
    if not isinstance(spec, str | None):
        raise InputError(f"a model is a spec such as 'cknn:beta=1' or a config, not {spec!r}")
    name = (DEFAULT if spec is None else spec).lower().partition(":")[0]
    if name.strip() not in MODELS:
        raise InputError(f"there is no model {name!r}; choose from {', '.join(MODELS)}")
    return _checked(MODELS[name.strip()], settings_in(spec or ""))
