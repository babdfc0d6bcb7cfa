"""The run folder, and finding the model that a user names."""

import json
import os
from pathlib import Path
from typing import Any

import msgspec

from lgcap_tf.errors import InputError
from lgcap_tf.files import replacing

FORMAT_VERSION = 1
PRESETS = Path(__file__).parents[1] / "presets"


class Provenance(msgspec.Struct):
    """What a model was trained on. It travels inside the `.keras` file, so it holds no paths."""

    dataset: str
    generated: bool
    generator: dict[str, Any]  # the recipe's section, like `shapenet`
    majority_answer: str
    shapenet: dict[str, Any] | None = None


class RunInfo(msgspec.Struct):
    format_version: int
    data_dir: str | None
    seed: int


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

    def require_unused(self) -> None:
        if self.path.exists() and (not self.path.is_dir() or any(self.path.iterdir())):
            raise InputError(
                f"{self.path} already exists, and a run is never overwritten: choose another --out"
            )
        nearest = next(folder for folder in (self.path, *self.path.absolute().parents) if folder.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"cannot make {self.path}: {nearest} is not a folder that can be written to")

    def start(self, recipe_text: str, data_dir: Path | None, seed: int) -> None:
        self.require_unused()
        self.path.mkdir(parents=True, exist_ok=True)
        # Mode "x" lets only one of two simultaneous commands have the folder.
        with self.info.open("xb") as file:
            file.write(
                msgspec.json.encode(RunInfo(FORMAT_VERSION, data_name(data_dir) if data_dir else None, seed))
            )
        self.recipe.write_text(recipe_text)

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
        with replacing(self.metrics) as partial:
            partial.write_text(json.dumps(metrics, indent=2) + "\n")


def data_name(path: Path) -> str:
    """An absolute path. A table or CLEVR's images stay links: their other half lies beside them."""
    beside = path.is_file() or path.absolute().parent.name == "images"
    return str(path.parent.resolve() / path.name if beside else path.resolve())


def model_file(model: str | os.PathLike[str]) -> Path:
    """The `.keras` file of a run folder, a file or a shipped preset."""
    path, presets = Path(model).expanduser(), {preset.stem: preset for preset in PRESETS.glob("*.keras")}
    if path.is_file():
        return path
    if RunFolder(path).model.is_file():
        return RunFolder(path).model
    if str(model) in presets:
        return presets[str(model)]
    if path.is_dir():
        raise InputError(f"{path} holds no model.keras: it is not a run folder, or its run saved no model")
    raise InputError(f"{model} is not a run folder, a .keras file or a preset ({', '.join(presets)})")
