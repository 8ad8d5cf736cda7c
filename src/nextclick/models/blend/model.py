"""The blend's settings, and the arrays that its kernel gets."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import msgspec
import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.data.events import Events
from nextclick.data.units import DAY, HOUR, MINUTE
from nextclick.index.index import Index
from nextclick.jit import Array
from nextclick.models.base import Model, Seed, Trained
from nextclick.models.blend import attributes, history, limits, rankers
from nextclick.models.blend.content_features import READS
from nextclick.models.blend.memory import MOST_LEADS, new_memory
from nextclick.models.blend.scorer import BlendParameters
from nextclick.models.blend.sequence import table
from nextclick.models.blend.signals import factors
from nextclick.models.blend.taste import new_taste
from nextclick.models.blend.training import train
from nextclick.models.content.index import prepare_content
from nextclick.models.content.search import has_content, new_search
from nextclick.retrieval.engine import Needs
from nextclick.retrieval.scratch import longest_query

HALF_LIVES = 10 * MINUTE, 6 * HOUR, 4 * DAY


class Blend(Model, frozen=True):
    """The default model: neighbours, words and a sequence model, ranked by a network.

    Attributes:
        k_recent: How many recent sessions that share an item are neighbours.
        k_second: The most sessions that the second hop reads.
        shortlist: How many of the neighbours' best items the ranker scores, at most.
        examples: The most queries that the ranker trains on. With 0 it keeps fixed weights.
        seed: For training.
    """

    name: ClassVar[str] = "blend"
    needs_training: ClassVar[bool] = True
    space: ClassVar[dict[str, Any]] = {
        "k_recent": (200, 2000),
        "k_second": (50, 1500),
        "shortlist": (40, 160),
    }

    k_recent: Annotated[int, msgspec.Meta(ge=1, le=20_000)] = 500
    k_second: Annotated[int, msgspec.Meta(ge=0, le=20_000)] = 400
    shortlist: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 72
    examples: Annotated[int, msgspec.Meta(ge=0, le=5_000_000)] = 300_000
    seed: Seed = 0

    @property
    def list_cost(self) -> float:
        return self.k_recent

    def parameters(self, index: Index, trained: Trained, rows: int = 1) -> BlendParameters:
        items, window = len(index.arrays.items), longest_query(index)
        past = history.new_history(items, trained.get("return_rates", np.empty(0, np.float32)))
        return BlendParameters(
            self.k_recent,
            self.k_second,
            self.shortlist,
            limits.from_arrays(trained),
            tuple(index.popularity_for(*HALF_LIVES)),
            factors(),
            rankers.for_kernels(rankers.from_arrays(trained), has_content(trained)),
            new_memory(items, window, self.k_recent, self.shortlist, rows),
            past,
            new_taste(items, past),
            attributes.new_attributes(trained),
            table.sequence_model(trained),
            new_search(trained, READS),
        )

    def needs(self, window: int) -> Needs:
        return Needs(window, max(self.k_recent + 2 * MOST_LEADS, self.k_second), always=True)

    def train(
        self, events: Events, index: Index, catalogue: Catalogue, threads: int | None
    ) -> Trained:
        return train(self, events, index, catalogue, threads)

    def trained_from(self, saved: Mapping[str, Array], catalogue: Catalogue) -> Trained:
        trained = rankers.to_arrays(rankers.from_arrays(saved)) | table.from_arrays(saved)
        if "ranker_limits" in saved:
            trained |= limits.to_arrays(limits.from_arrays(saved))
        if "ranker_attributes" in saved:
            trained["ranker_attributes"] = np.array(saved["ranker_attributes"])
        return trained

    def retained(self, trained: Trained, index: Index) -> Trained:
        return table.retained(trained, index)

    def measure_log(self, index: Index) -> Trained:
        return {"return_rates": history.return_rates(index)}

    def prepare(
        self, index: Index, catalogue: Catalogue, numbers: Array, trained: Trained
    ) -> Trained:
        return (
            trained
            | prepare_content(catalogue, numbers)
            | attributes.prepare_attributes(trained, catalogue, numbers, index.total("items"))
            | table.prepare_table(trained, index)
        )
