"""The run folder, and finding the model that a user names."""

import json
import os
from pathlib import Path
from typing import Any

import msgspec

from lgcap_tf.errors import InputError
from lgcap_tf.files import exists, write_text

FORMAT_VERSION = 1
PRESETS = Path(__file__).parents[1] / "presets"


class Provenance(msgspec.Struct):
    """What a model was trained on. It travels inside the `.keras` file, so it holds no paths."""

    dataset: str
    generated: bool
    generator: dict[str, Any]  # the recipe's section, like `shapenet`
    majority_answer: str
    shapenet: dict[str, Any] | None = None


class Identity(msgspec.Struct):
    """What a command must agree with to resume a run; see `lgcap_tf.train.resuming.Plan`."""

    dataset: str
    recipe: str
    first_steps: int
    steps: int
    data: str
    starting_point: str


class RunInfo(msgspec.Struct):
    format_version: int
    data_dir: str | None
    seed: int
    identity: Identity | None = None


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.info, self.recipe, self.model = path / "run.json", path / "recipe.yaml", path / "model.keras"
        self.metrics, self.curves, self.logs = (
            path / "metrics.json",
            path / "curves.png",
            path / "tensorboard",
        )
        self.parts, self.confusion = path / "parts.yaml", path / "confusion.png"
        self.checkpoint, self.lock = path / "checkpoint.npz", path / ".lock"

    def write_info(self, info: RunInfo) -> None:
        write_text(self.info, msgspec.json.encode(info).decode())

    def read_info(self) -> RunInfo:
        try:
            info = msgspec.json.decode(self.info.read_bytes(), type=RunInfo)
        except msgspec.DecodeError as error:
            raise InputError(f"{self.info}: {error}") from error
        if info.format_version != FORMAT_VERSION:
            raise InputError(
                f"{self.path} is in format {info.format_version}; this release reads {FORMAT_VERSION}"
            )
        return info

    def write_metrics(self, metrics: dict[str, Any]) -> None:
        write_text(self.metrics, json.dumps(metrics, indent=2) + "\n")

    def read_metrics(self) -> dict[str, Any]:
        try:
            return msgspec.json.decode(self.metrics.read_bytes(), type=dict)
        except msgspec.DecodeError as error:
            raise InputError(f"{self.metrics}: {error}") from error

    def is_finished(self) -> bool:
        return self.metrics.is_file() and "scores" in self.read_metrics()


def data_name(path: Path) -> str:
    """An absolute path. A table or CLEVR's images stay links: their other half lies beside them."""
    beside = path.is_file() or path.absolute().parent.name == "images"
    return str(path.parent.resolve() / path.name if beside else path.resolve())


def model_file(model: str | os.PathLike[str]) -> Path:
    """The `.keras` file of a run folder, a file or a shipped preset."""
    path, presets = Path(model).expanduser(), {preset.stem: preset for preset in PRESETS.glob("*.keras")}
    if path.is_file():
        return path
    if exists(RunFolder(path).model):
        return RunFolder(path).model
    if str(model) in presets:
        return presets[str(model)]
    if path.is_dir():
        raise InputError(f"{path} holds no model.keras: it is not a run folder, or its run saved no model")
    raise InputError(f"{model} is not a run folder, a .keras file or a preset ({', '.join(presets)})")
