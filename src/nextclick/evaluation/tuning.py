"""Searching a model's settings on a validation cut."""

import os
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, Unpack

import msgspec
import optuna
import polars as pl
import xxhash
from optuna.storages.journal import JournalFileBackend

from nextclick.errors import InputError, whole_number
from nextclick.evaluation.fold import BaseFold, Fold
from nextclick.evaluation.metrics import gains
from nextclick.evaluation.protocol import EvaluateKeywords
from nextclick.evaluation.splits import set_up, validation_split
from nextclick.models.base import Model
from nextclick.models.spec import parse_spec, settings_in
from nextclick.progress import notes
from nextclick.readers.options import Source
from nextclick.tables import text_table

Metric = Literal["ndcg", "hr", "mrr"]
TRIALS = 40


@dataclass(frozen=True, repr=False)
class Tuning:
    """What `tune` returns.

    Attributes:
        spec: The best settings, to pass as a model.
        metric: The figure that was raised.
        validation: What the trials were tested on.
        trials: Each one's spec, hr, mrr and ndcg. The first has the starting settings.
    """

    spec: str
    metric: str
    validation: str
    trials: list[dict[str, Any]]

    def to_dict(self) -> dict[str, Any]:
        """What `nextclick tune --json` prints."""
        return asdict(self)

    def to_frame(self) -> pl.DataFrame:
        """A row for each trial."""
        return pl.DataFrame(self.trials)

    def __repr__(self) -> str:
        best = next(trial for trial in self.trials if trial["spec"] == self.spec)
        rows = [
            [label, *(f"{trial[name]:.4f}" for name in ("hr", "mrr", "ndcg"))]
            for label, trial in (("Start", self.trials[0]), ("Best", best))
        ]
        table = text_table([["", "HR", "MRR", "NDCG"], *rows])
        return (
            f"{len(self.trials)} trials, validated on {self.validation}\n\n{table}\n\n{self.spec}"
        )


@dataclass(frozen=True)
class SettingsSearch:
    model: str | Model | None = None
    trials: int | None = None
    seconds: float | None = None
    metric: Metric = "ndcg"
    journal: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if self.trials is not None:
            whole_number("trials", self.trials, 1, 1_000_000)
        if self.seconds is not None and not self.seconds > 0:
            raise InputError(f"seconds must be above 0, not {self.seconds}")
        if self.metric not in ("ndcg", "hr", "mrr"):
            raise InputError(f"metric must be ndcg, hr or mrr, not {self.metric!r}")
        if not self.space:
            raise InputError(f"{self.start} has no settings left to tune")

    @property
    def start(self) -> Model:
        return parse_spec(self.model)

    @property
    def space(self) -> dict[str, Any]:
        """Keys that the spec sets stay as they are."""
        fixed = {*settings_in(str(self.model or "")), *self.start.fixed_keys()}
        return {key: values for key, values in self.start.space.items() if key not in fixed}


def _suggest(trial: optuna.Trial, key: str, values: Any) -> Any:
    if isinstance(values, list):
        return trial.suggest_categorical(key, values)
    low, high = values
    if isinstance(low, int):
        return trial.suggest_int(key, low, high, log=True)
    return float(f"{trial.suggest_float(key, low, high, log=low > 0):.3g}")


def _open_study(fold: BaseFold, search: SettingsSearch) -> optuna.Study:
    """A journal may hold several studies. One resumes only for the same data and rules."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    digest = xxhash.xxh3_64(
        repr((search.start, search.space, search.metric, fold.protocol)).encode()
    )
    digest.update(fold.index.arrays.events[: fold.stats.clicks].data)
    digest.update(fold.catalogue.as_change().to_bytes())
    storage = None
    if search.journal is not None:
        path = Path(search.journal)
        if path.exists() and path.read_bytes()[:10] not in (b"", b'{"op_code"'):
            raise InputError(f"{path} is not a tuning journal; name a new file")
        storage = optuna.storages.JournalStorage(JournalFileBackend(str(path)))
    return optuna.create_study(
        study_name=digest.hexdigest(), storage=storage, direction="maximize", load_if_exists=True
    )


def search_on(fold: BaseFold, search: SettingsSearch, validation: str) -> Tuning:
    study, start, space = _open_study(fold, search), search.start, search.space
    done = [past.user_attrs for past in study.trials if past.value is not None]
    study.sampler = optuna.samplers.TPESampler(seed=fold.protocol.seed + len(done))
    if not done:
        study.enqueue_trial({key: getattr(start, key) for key in space})
    wanted = search.trials or (TRIALS if search.seconds is None else 1_000_000)
    deadline = time.monotonic() + (search.seconds or float("inf"))
    while len(done) < wanted and not (done and time.monotonic() > deadline):
        asked = study.ask()
        model = msgspec.structs.replace(
            start, **{k: _suggest(asked, k, v) for k, v in space.items()}
        )
        means = {
            name: float(gain.mean()) for name, gain in gains(fold.run(model).outcomes.ranks).items()
        }
        done.append({"spec": str(model), **means})
        for name, value in done[-1].items():
            asked.set_user_attr(name, value)
        study.tell(asked, means[search.metric])
        notes.info(
            "Trial %d: %s %.4f for %s", len(done), search.metric, means[search.metric], model
        )
    best = max(done, key=lambda row: row[search.metric])
    return Tuning(best["spec"], search.metric, validation, done)


def tune(
    clicks: Source,
    model: str | Model | None = None,
    *,
    trials: int | None = None,
    seconds: float | None = None,
    metric: Metric = "ndcg",
    journal: str | os.PathLike[str] | None = None,
    items: Source | None = None,
    threads: int | None = None,
    **settings: Unpack[EvaluateKeywords],
) -> Tuning:
    """Search for better settings. What `evaluate` would test on is left out first.

    Args:
        clicks: A path, a polars or pandas frame, or the result of `read_clicks`.
        model: A spec or config. Keys that it sets stay fixed.
        trials: How many to have in all, with those in the journal. Default: 40.
        seconds: Start no trial after this long.
        metric: The figure to raise.
        journal: A file that records each trial, and that a later call resumes from.
        items: An item table.
        threads: By default, all cores.
        **settings: Fields of `Protocol`, such as `goal` and `live`, and of `ReadOptions`.
    """
    search = SettingsSearch(model, trials, seconds, metric, journal)
    setup = set_up(clicks, None, items, threads, settings)
    split = validation_split(setup.splits[-1], setup.protocol)
    return search_on(
        Fold(split, setup.protocol, setup.threads, setup.catalogue), search, split.description
    )
