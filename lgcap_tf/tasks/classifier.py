"""A model that names the object in an image, from raw bytes."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import tensorflow as tf

from lgcap_tf.layers.common import serializable
from lgcap_tf.models.part_whole import PartWholeCapsules
from lgcap_tf.tasks.inputs import ImageLike
from lgcap_tf.tasks.parts_explanation import PartsExplanation, explainer
from lgcap_tf.tasks.slices import map_slices
from lgcap_tf.tasks.square_preprocessor import SquarePreprocessor
from lgcap_tf.tasks.task import BATCH_SIZE, Answer, Task
from lgcap_tf.tasks.views import mean_over_views

_FLOATS_AT_ONCE = 2**23  # in the backbone's largest tensor; above this, malloc maps every buffer afresh


@serializable
class Classifier(Task):
    """A part-whole capsule network. `parts` has each label's part words, nearest first."""

    def __init__(
        self,
        preprocessor: SquarePreprocessor,
        settings: dict[str, Any],
        labels: Sequence[str],
        parts: Sequence[Sequence[str]],
        vector_size: int,
        provenance: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(labels, provenance, **kwargs)
        self.preprocessor, self._parts = preprocessor, msgspec.json.encode(parts)
        self.part_words = sorted(set().union(*parts))
        rows = [[self.part_words.index(word) for word in words] for words in parts]
        self.backbone = PartWholeCapsules(settings, rows, vector_size)
        self._build_backbone()
        fitting = _FLOATS_AT_ONCE // self.backbone.floats_per_image(preprocessor.size)
        self.batch_size = min(max(fitting, 1), BATCH_SIZE)

    @property
    def parts(self) -> dict[str, list[str]]:
        return dict(zip(self.labels, msgspec.json.decode(self._parts), strict=True))

    def get_config(self) -> dict[str, Any]:
        vector_size = self.backbone.word_vectors.shape[1]
        return super().get_config() | {"parts": list(self.parts.values()), "vector_size": vector_size}

    def serve(self, image_bytes: tf.Tensor) -> dict[str, tf.Tensor]:
        """The SavedModel's signature."""
        features, errors = self.preprocessor.encode_files(image_bytes)
        return self._reply(self._logits(features["pixels"]), tf.zeros_like(errors), errors)

    def classify(self, images: Sequence[ImageLike]) -> list[Answer]:
        """Each image's class. The path of a mesh stands for its 8 views, whose probabilities are averaged."""
        rows = self.predict({"image_bytes": images})
        return [Answer(self.labels[row.argmax()], float(row.max()), []) for row in rows]

    def explain(self, image: ImageLike) -> PartsExplanation:
        """Where each part word looks, and which classes it votes for. Its `plot()` draws that."""
        return self._explainer(image)

    @cached_property
    def _explainer(self) -> Callable[[ImageLike], PartsExplanation]:
        return explainer(self)

    def _logits(self, pixels: tf.Tensor) -> tf.Tensor:
        return map_slices(lambda some: self.backbone({"pixels": some})["logits"], pixels, self.batch_size)

    @cached_property
    def _compiled(self) -> Any:
        signature = [tf.TensorSpec([None], tf.string)]
        return tf.function(self.serve, input_signature=signature, autograph=False).get_concrete_function()

    def _probabilities(self, x: Mapping[str, Any], batch_size: int) -> np.ndarray:
        def ask(files: list[bytes]) -> tuple[np.ndarray, Sequence[bytes]]:
            outputs = self._compiled(tf.constant(files))
            return outputs["probabilities"].numpy(), outputs["error"].numpy()

        rows = mean_over_views(ask, x["image_bytes"], batch_size)
        return np.array(rows, np.float32).reshape(-1, len(self.labels))
