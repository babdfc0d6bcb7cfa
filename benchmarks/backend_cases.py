"""What backend_record.py hands to backend_replay.py. It needs no TensorFlow."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np

IMAGES, PRESET = 4, "preset"
_LEAST_SPREAD = 0.01  # a layer that starts at zero would hide all before it


class Case(NamedTuple):
    network: dict[str, Any]  # as Keras serialises it
    inputs: dict[str, np.ndarray]
    arrays: dict[str, np.ndarray]
    training: dict[str, Any]

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        (folder / "case.json").write_text(json.dumps([self.network, self.training]))
        np.savez_compressed(folder / "inputs.npz", allow_pickle=False, **self.inputs)
        np.savez_compressed(folder / "arrays.npz", allow_pickle=False, **self.arrays)

    @classmethod
    def load(cls, folder: Path) -> Case:
        network, training = json.loads((folder / "case.json").read_text())
        inputs, arrays = (dict(np.load(folder / name)) for name in ("inputs.npz", "arrays.npz"))
        return cls(network, inputs, arrays, training)


def seeded_weights(network: keras.Model, moments: Iterable[Iterable[float]]) -> list[np.ndarray]:
    """The same on every backend, given each weight's mean and spread. A file of them would be large."""
    rng = np.random.default_rng(0)
    return [
        mean + max(spread, _LEAST_SPREAD) * rng.standard_normal(weight.shape, "float32")
        for weight, (mean, spread) in zip(network.weights, moments, strict=True)
    ]


def gradient_summary(gradients: Iterable[Any]) -> np.ndarray:
    """Each along a random direction, which keeps the distance between two of them, on average."""
    rng = np.random.default_rng(1)
    return np.array([np.vdot(rng.standard_normal(one.shape), np.asarray(one)) for one in gradients])
