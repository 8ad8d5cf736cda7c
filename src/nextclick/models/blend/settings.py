"""What the blend's training needs of its settings."""

from typing import Protocol

from nextclick.index.index import Index
from nextclick.models.base import Trained
from nextclick.models.blend.scorer import BlendParameters
from nextclick.retrieval.engine import Needs


class BlendSettings(Protocol):
    """What training reads of a `Blend`."""

    @property
    def examples(self) -> int: ...

    @property
    def seed(self) -> int: ...

    def parameters(self, index: Index, trained: Trained, rows: int) -> BlendParameters: ...

    def needs(self, window: int) -> Needs: ...
