"""All that a model holds, to and from its folder."""

from pathlib import Path
from typing import Any

import numpy as np

from nextclick.index.catalogue import Catalogue
from nextclick.index.folder import DamagedError, Manifest, open_folder, write_folder
from nextclick.index.layout import NONE
from nextclick.index.saved import arrays_of, index_from
from nextclick.models.blend.network import SIZE
from nextclick.models.likeness import LOAN
from nextclick.models.spec import parse_spec
from nextclick.recommender.keeper import Keeper
from nextclick.recommender.runner import Runner


def save(keeper: Keeper, folder: Path, **serving: Any) -> None:
    if keeper.runner.index.changed:  # only a fresh index has no gaps, and no trace of the forgotten
        keeper.rebuild()
    runner = keeper.runner
    write_folder(
        folder,
        arrays_of(runner.index) | runner.catalogue.to_arrays() | runner.learned,
        model=runner.model.full_spec(),
        timed=runner.index.timed,
        max_session_clicks=runner.index.total("max_session_clicks"),
        **serving,
    )


def load(folder: Path) -> tuple[Keeper, Manifest]:
    with open_folder(folder) as (manifest, arrays):
        catalogue = Catalogue.from_arrays(arrays)
        learned: dict[str, Any] = {
            name: np.array(arrays[name])
            for name in ("ranker", "loans", "stand_ins")
            if name in arrays
        }
        ranker, loans = learned.get("ranker"), learned.get("loans")
        if ranker is not None and not (
            ranker.dtype == np.float32 and ranker.shape == (SIZE,) and abs(ranker).max() < 1e6
        ):
            raise DamagedError("its ranker has the wrong shape or values")
        if loans is not None and not (
            (loans.dtype, loans.ndim) == (LOAN, 1)
            and all((loans[end] < len(catalogue)).all() for end in ("heir", "lender"))
            and (rows := learned.get("stand_ins")) is not None
            and (rows.dtype, rows.ndim) == (np.uint32, 1)
            and max(len(rows) - 1, rows[rows != NONE].max(initial=0)) < len(catalogue)
            and ((loans["share"] > 0) & (loans["share"] <= 1)).all()
        ):
            raise DamagedError("its loans do not fit its item table")
        index = index_from(folder, manifest, arrays, len(catalogue))
        return Keeper(Runner(index, parse_spec(manifest.model), learned, catalogue)), manifest
