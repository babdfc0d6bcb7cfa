"""checkpoint.npz: all that a run needs to go on from a step."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from lgcap_tf.errors import InputError
from lgcap_tf.files import replacing

if TYPE_CHECKING:
    import keras

FORMAT_VERSION = 1


class Progress(msgspec.Struct):
    step: int = 0
    history: list[dict[str, float]] = []  # each has its `step`, and means over the steps since the last
    recent: list[dict[str, float]] = []  # the steps since then
    best_step: int = 0
    best_accuracy: float = -1
    stale: int = 0  # validations since the score last rose
    seconds: float = 0


def save_checkpoint(
    path: Path, progress: Progress, variables: Sequence[keras.Variable], best_weights: Sequence[np.ndarray]
) -> None:
    arrays = {f"variable_{at}": variable for at, variable in enumerate(variables)}
    arrays |= {f"best_{at}": weight for at, weight in enumerate(best_weights)}
    text = np.array(msgspec.json.encode(progress))
    with replacing(path) as partial:
        np.savez(partial, format_version=FORMAT_VERSION, progress=text, allow_pickle=False, **arrays)


def load_checkpoint(path: Path, variables: Sequence[keras.Variable]) -> tuple[Progress, list[np.ndarray]]:
    """Assigns `variables`, and returns the progress and the best weights."""
    try:
        with np.load(path, allow_pickle=False) as file:
            if (version := int(file["format_version"])) != FORMAT_VERSION:
                raise InputError(f"it is in format {version}, and this release reads {FORMAT_VERSION}")
            for at, variable in enumerate(variables):
                variable.assign(file[f"variable_{at}"])
            best_weights = [file[name] for name in file.files if name.startswith("best_")]
            return msgspec.json.decode(file["progress"].item(), type=Progress), best_weights
    except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
        cause = error if isinstance(error, InputError) else "it is damaged"
        raise InputError(f"cannot resume from {path}: {cause}") from error
