"""What a classifier's part words saw in one image, as plain arrays."""

from __future__ import annotations  # or `inspect.signature` fails on the types that are not imported

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from lgcap_tf.errors import InputError
from lgcap_tf.models.diagnostics import spread_over_pixels
from lgcap_tf.tasks.inputs import ImageLike
from lgcap_tf.tasks.task import Answer
from lgcap_tf.tasks.views import view_files

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lgcap_tf.tasks.classifier import Classifier


@dataclass(frozen=True)
class PartsExplanation:
    answer: Answer
    labels: list[str]
    words: list[str]
    parts: list[str]  # the answer's own, nearest first
    attention: np.ndarray  # [word, y, x] over `picture`; each word's sums to 1
    routing: np.ndarray  # [word, label]; each word's sums to 1
    picture: np.ndarray  # the RGB square that the model saw

    def plot(self, path: str | os.PathLike[str] | None = None) -> Figure:
        """The attention and the routing of the answer's parts, saved to `path` if one is given."""
        from lgcap_tf.plots.parts import plot_parts

        figure = plot_parts(self)
        if path is not None:
            figure.savefig(path)
        return figure


def explainer(model: Classifier) -> Callable[[ImageLike], PartsExplanation]:
    """A function that explains the model's answers, traced once."""

    @tf.function(input_signature=[tf.TensorSpec([1], tf.string)], autograph=False)
    def look(files: tf.Tensor) -> dict[str, tf.Tensor]:
        features, _ = model.preprocessor.encode_files(files)
        return features | model.backbone(features)

    return partial(_explain, model, look)


def _explain(
    model: Classifier, look: Callable[..., dict[str, tf.Tensor]], image: ImageLike
) -> PartsExplanation:
    """Of a mesh, it explains the view that is surest of the answer."""
    if (variant := model.backbone.sizes.variant) != "attention":
        raise InputError(f"only the attention variant looks for parts by name, and this model is {variant}")
    (answer,) = model.classify([image])
    files = view_files(image)
    surest = model.predict({"image_bytes": files})[:, model.labels.index(answer.text)].argmax()
    seen, size = look(tf.constant([files[surest]])), model.preprocessor.size
    centres = model.backbone.primary.cell_centres(size)
    return PartsExplanation(
        answer=answer,
        labels=list(model.labels),
        words=list(model.part_words),
        parts=model.parts[answer.text],
        attention=spread_over_pixels(seen["attention"][0].numpy(), centres, size),
        routing=seen["routing"][0].numpy().T,
        picture=seen["pixels"][0].numpy(),
    )
