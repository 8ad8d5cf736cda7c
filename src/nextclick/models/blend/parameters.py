"""All that the blend's kernel reads, and the settings that give it."""

from typing import NamedTuple, Protocol

from nextclick.index.index import Index
from nextclick.models.base import Trained
from nextclick.models.blend.attributes import Attributes
from nextclick.models.blend.cold_start import ContentNeighbours
from nextclick.models.blend.history import VisitorHistory
from nextclick.models.blend.limits import Limits
from nextclick.models.blend.memory import Memory
from nextclick.models.blend.rankers import Rankers
from nextclick.models.blend.sequence.table import SequenceModel
from nextclick.models.blend.signals import Factors
from nextclick.retrieval.engine import Needs


class BlendParameters(NamedTuple):
    k_recent: int
    k_second: int
    shortlist: int
    limits: Limits
    trends: tuple[int, ...]  # rankings, by HALF_LIVES
    factors: Factors
    rankers: Rankers
    memory: Memory
    history: VisitorHistory
    attributes: Attributes
    sequence: SequenceModel
    content: ContentNeighbours


class BlendSettings(Protocol):
    """What training reads of a `Blend`."""

    @property
    def examples(self) -> int: ...

    @property
    def seed(self) -> int: ...

    def parameters(self, index: Index, trained: Trained, rows: int) -> BlendParameters: ...

    def needs(self, window: int) -> Needs: ...
