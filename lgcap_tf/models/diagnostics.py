"""Ways to read a network's outputs."""

from typing import Any

import numpy as np
from keras import ops

from lgcap_tf.layers.common import Tensor


def parse_agreement(fields: list[Tensor], groups: Tensor) -> tuple[Tensor, Tensor]:
    """By layer, how many word pairs the routing merges or separates as the layout says, and of how many.

    A word is taken to be in the capsule that holds the most of it.
    """
    homes = ops.stack([ops.argmax(field, axis=1) for field in fields], axis=1)  # [b, l, n]
    merged, meant = (labels[..., :, None] == labels[..., None, :] for labels in (homes, groups))
    grouped = ops.cast(groups >= 0, "float32")
    pairs = ops.triu(grouped[..., :, None] * grouped[..., None, :], k=1)
    agreeing = pairs * ops.cast(merged == meant, "float32")
    return ops.sum(agreeing, axis=(0, 2, 3)), ops.sum(pairs, axis=(0, 2, 3))


def gazes(outputs: dict[str, Any]) -> list[Tensor]:
    """For each layer, where each capsule looks: [b, j, s] in a palette, or [b, j, y, x] in a map."""
    if "gazes" in outputs:
        return outputs["gazes"]
    if "attention" in outputs:
        return [ops.matmul(field, outputs["attention"]) for field in outputs["fields"]]
    return [ops.moveaxis(ops.norm(capsules, axis=-1), -1, 1) for capsules in outputs["capsules"]]


def spread_over_pixels(cells: np.ndarray, centres: np.ndarray, size: int) -> np.ndarray:
    """Shares each cell's value [..., y, x] evenly among the pixels [..., size, size] nearest its centre."""
    nearest = np.abs((np.arange(size)[:, None] + 0.5) / size - centres).argmin(axis=1)
    owns = np.eye(len(centres), dtype=cells.dtype)[nearest]  # [pixel, cell]
    shares = owns / owns.sum(axis=0)
    return shares @ cells @ shares.T
