"""The study folder: what it was started with, and a run folder for each trial."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import filelock
import msgspec

from lgcap_tf.ablation.plan import Trial
from lgcap_tf.errors import InputError
from lgcap_tf.files import write_text
from lgcap_tf.train.runs import RunFolder

FORMAT_VERSION = 1


class Basis(msgspec.Struct):
    """All that must stay the same for trials to be comparable."""

    terms: dict[str, str]  # settings, each under the name that a message gives it
    data_stamp: str  # quick to take; it changes when the data does, but also when it is only copied


class Score(msgspec.Struct):
    split: str
    generated: bool
    accuracy: float
    count: int
    majority_accuracy: float


class Finished(msgspec.Struct):
    """What a study reads of a run's metrics.json."""

    scores: Annotated[list[Score], msgspec.Meta(min_length=1)]
    best_step: int
    seconds: float


class _Version(msgspec.Struct):
    format_version: int


class _Info(_Version):
    basis: Basis


class StudyFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.info, self.recipe = path, path / "study.json", path / "recipe.yaml"
        self.table, self.plot, self.best = path / "results.md", path / "results.png", path / "best.yaml"
        self.summary_csv, self.runs_csv = path / "results.csv", path / "runs.csv"

    def run(self, trial: Trial) -> RunFolder:
        return RunFolder(self.path / trial.name)

    def divergence(self, trial: Trial) -> Path:
        """Holds the message of a trial that diverged, which would only do so again."""
        return self.path / f"{trial.name}.diverged"

    def finished(self, trial: Trial) -> Finished | None:
        run = self.run(trial)
        return _read(run.metrics, Finished) if run.is_finished() else None

    def is_over(self, trial: Trial) -> bool:
        return self.finished(trial) is not None or self.divergence(trial).exists()

    @contextmanager
    def held(self, basis: Basis, recipe_text: str, check_data: Callable[[RunFolder], None]) -> Iterator[None]:
        """Starts the study or takes it up, and keeps other commands out.

        `check_data` must refuse a run that was trained on other data than this command's.
        """
        if not self.info.exists() and (self.path.is_file() or any(self.path.glob("[!.]*"))):
            raise InputError(f"{self.path} already exists and is not a study: choose another --out")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout as error:
            raise InputError(f"another command is writing the study {self.path}") from error
        with lock:
            earlier = self._basis() if self.info.exists() else basis
            # A command that failed before any training began binds nobody.
            if runs := [RunFolder(info.parent) for info in sorted(self.path.glob("*-seed*/run.json"))]:
                self._require_terms(earlier, basis)
                if basis.data_stamp != earlier.data_stamp:
                    check_data(runs[0])
                basis = Basis(earlier.terms | basis.terms, basis.data_stamp)
            write_text(self.info, msgspec.json.encode(_Info(FORMAT_VERSION, basis)).decode())
            write_text(self.recipe, recipe_text)
            yield

    def require_same(self, basis: Basis) -> None:
        """For a worker, which must agree with what the chief has written."""
        if not self.info.exists():
            raise InputError(f"there is no study in {self.path}: workers share the chief's --out")
        self._require_terms(chiefs := self._basis(), basis)
        if basis.data_stamp != chiefs.data_stamp:
            raise InputError(f"the study {self.path} reads other files: workers share the chief's data")

    def _require_terms(self, earlier: Basis, basis: Basis) -> None:
        for name, value in basis.terms.items():
            if earlier.terms.get(name, value) != value:
                raise InputError(
                    f"the study {self.path} was started with {name} {earlier.terms[name]}, not {value}: "
                    "choose another --out"
                )

    def _basis(self) -> Basis:
        if (version := _read(self.info, _Version).format_version) != FORMAT_VERSION:
            raise InputError(f"{self.path} is in format {version}; this release reads {FORMAT_VERSION}")
        return _read(self.info, _Info).basis


def _read[T](path: Path, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {error}") from error
