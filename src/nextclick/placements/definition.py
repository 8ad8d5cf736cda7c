"""What a placement's definition may say, and the arms that follow from it."""

import math
import re
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
from msgspec import Meta
from xxhash import xxh3_64_hexdigest

from nextclick.errors import InputError
from nextclick.models.spec import parse_spec
from nextclick.placements.options import OPTION_NAMES, ServedOptions, Text, joined
from nextclick.retrieval.options import ListOptions

Metric: TypeAlias = Literal["conversion", "revenue", "click_through"]

MAX_PLACEMENTS, MAX_ARMS = 100, 10
MAX_PAGE_ATTRIBUTES = 4
NO_LIST = "none"  # as a model: the shop shows its own widget, or nothing
ONLY_ARM = "default"
_NOT_OF_ARMS = ("arms", "baseline", "metric", "page")
_OF_EXPERIMENTS = ("arms", "baseline", "metric", "share")
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}")


class ArmDefinition(ServedOptions, kw_only=True):
    """The options in which an arm differs from its placement."""

    share: Annotated[float, Meta(ge=0.001, le=1)] | None = None


class Definition(ServedOptions, kw_only=True):
    """A placement: list options, and for an experiment its arms."""

    model: Annotated[
        str | None, Meta(description='A model that needs no training, or "none" for no list.')
    ] = None
    metric: Annotated[Metric, Meta(description="What the verdict rests on.")] = "conversion"
    page: Annotated[
        list[Text],
        Meta(max_length=MAX_PAGE_ATTRIBUTES, description="Attributes that a page may supply."),
    ] = msgspec.field(default_factory=list)
    arms: dict[str, ArmDefinition] | None = None
    baseline: Annotated[
        str | None, Meta(description="The arm that others are compared with; by default the first.")
    ] = None


class Arm(msgspec.Struct):
    name: str
    share: float
    options: ListOptions
    has_list: bool
    page: list[str]  # the attributes that a page may supply


def check_name(name: str, kind: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"the name of {kind} has 1 to 64 letters, digits, _, - or ., "
            f"and starts with neither - nor ., unlike {name[:70]!r}"
        )


def _converted(values: dict[str, Any], kind: type[Any], place: str = "") -> Any:
    try:
        return msgspec.convert(values, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{place}{error}") from None


def _shares(given: list[float | None]) -> list[float]:
    """Arms without a share divide what the others leave."""
    left, unset = 1 - math.fsum(share or 0 for share in given), given.count(None)
    if left / unset < 0.001 if unset else not math.isclose(left, 0, abs_tol=0.011):
        raise InputError(f"the arms' shares must add up to 1, and those given make {1 - left:g}")
    shares = [share or left / unset for share in given]
    return [share / math.fsum(shares) for share in shares]


def with_baseline(definition: dict[str, Any]) -> dict[str, Any]:
    """A valid definition as it is kept: it names its baseline, as JSON's keys have no order."""
    if not definition.get("arms"):
        return {name: value for name, value in definition.items() if name != "baseline"}
    return definition | {"baseline": definition.get("baseline") or next(iter(definition["arms"]))}


def etag_of(definition: dict[str, Any]) -> str:
    content = msgspec.json.encode(with_baseline(definition), order="sorted")
    return f'"{xxh3_64_hexdigest(content)}"'


def _with_changes(own: dict[str, Any], change: dict[str, Any]) -> dict[str, Any]:
    return own | {name: joined(name, own.get(name), value) for name, value in change.items()}


def keeping(definition: dict[str, Any], arm: str) -> dict[str, Any]:
    """The definition that gives every visitor this arm."""
    change = (definition.get("arms") or {}).get(arm, {})
    merged = _with_changes(definition, change)
    return {name: merged[name] for name in merged if name not in _OF_EXPERIMENTS}


def arms_of(definition: dict[str, Any]) -> list[Arm]:
    """Each arm with all of its options, the baseline first. Without an experiment there is one."""
    own = {name: value for name, value in definition.items() if name not in _NOT_OF_ARMS}
    whole = _converted(definition | {"arms": None}, Definition)
    page, baseline = whole.page, whole.baseline
    changes = definition.get("arms")
    if changes is None:
        changes = {ONLY_ARM: {}}
    elif not isinstance(changes, dict) or not 2 <= len(changes) <= MAX_ARMS:
        raise InputError(f'"arms" names 2 to {MAX_ARMS} arms, as in {{"a": {{}}, "b": {{"n": 4}}}}')
    elif baseline is not None:
        if baseline not in changes:
            raise InputError(f"the baseline {baseline[:70]!r} is not one of the arms")
        changes = {baseline: changes[baseline]} | changes
    parsed: dict[str, ArmDefinition] = {}
    for name, change in changes.items():
        check_name(name, "an arm")
        _converted(change, ArmDefinition, f"the arm {name!r}: ")
        parsed[name] = _converted(_with_changes(own, change), ArmDefinition)
    shares, arms = _shares([arm.share for arm in parsed.values()]), []
    for (name, arm), share in zip(parsed.items(), shares, strict=True):
        options = ListOptions(**{key: getattr(arm, key) for key in OPTION_NAMES})
        has_list = arm.model != NO_LIST
        # In one spelling, so that another spelling starts no new experiment.
        options.model = str(parse_spec(arm.model)) if arm.model and has_list else None
        arms.append(Arm(name, share, options, has_list, page))
    return arms
