"""A session-based recommender that learns from every click."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nextclick.data.clicks import Clicks as Clicks
    from nextclick.data.inspection import inspect as inspect
    from nextclick.data.items import read_items as read_items
    from nextclick.data.read import read_clicks as read_clicks
    from nextclick.data.shop import simulate_shop as simulate_shop
    from nextclick.errors import InputError as InputError
    from nextclick.evaluation.evaluate import evaluate as evaluate
    from nextclick.evaluation.tuning import tune as tune
    from nextclick.models.bcsp import BCSP as BCSP
    from nextclick.models.blend.model import Blend as Blend
    from nextclick.models.capacity import Capacity as Capacity
    from nextclick.models.cknn import CKNN as CKNN
    from nextclick.models.pairs import IKNN as IKNN
    from nextclick.models.pairs import Cooccurrence as Cooccurrence
    from nextclick.models.pairs import Cosine as Cosine
    from nextclick.models.pairs import DoubleRank as DoubleRank
    from nextclick.models.popular import Popular as Popular
    from nextclick.models.popular import Trending as Trending
    from nextclick.models.rules import Rules as Rules
    from nextclick.models.vmis import VMIS as VMIS
    from nextclick.models.vstan import VSTAN as VSTAN
    from nextclick.recommender.recommender import Recommender as Recommender
    from nextclick.recommender.recommender import fit as fit
    from nextclick.recommender.recommender import load as load
    from nextclick.recommender.results import Recommendations as Recommendations

# Names are imported on first use: Numba and polars would slow `nextclick --help` tenfold.
_HOMES = {
    "Clicks": "data.clicks",
    "read_clicks": "data.read",
    "read_items": "data.items",
    "inspect": "data.inspection",
    "simulate_shop": "data.shop",
    "InputError": "errors",
    "evaluate": "evaluation.evaluate",
    "tune": "evaluation.tuning",
    "CKNN": "models.cknn",
    "Blend": "models.blend.model",
    "BCSP": "models.bcsp",
    "Capacity": "models.capacity",
    "IKNN": "models.pairs",
    "Cooccurrence": "models.pairs",
    "Cosine": "models.pairs",
    "DoubleRank": "models.pairs",
    "Rules": "models.rules",
    "VSTAN": "models.vstan",
    "Popular": "models.popular",
    "Trending": "models.popular",
    "VMIS": "models.vmis",
    "Recommender": "recommender.recommender",
    "fit": "recommender.recommender",
    "load": "recommender.recommender",
    "Recommendations": "recommender.results",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nextclick' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"nextclick.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
