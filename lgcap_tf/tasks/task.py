"""What the question answerer and the classifier share."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import keras
import msgspec
import numpy as np
import tensorflow as tf

from lgcap_tf.errors import InputError
from lgcap_tf.tasks.given_trees import TREE_INPUTS

FORMAT_VERSION = 1
BATCH_SIZE = 256


class Answer(NamedTuple):
    text: str
    probability: float
    unknown_words: list[str]
    grounded: bool | None = None  # whether all that the question names is in the image, if the model can tell


class Task(keras.Model):
    """A `preprocessor`, a `backbone` and the labels: raw bytes in, answers out.

    `provenance` records what the model was trained on; see `lgcap_tf.train.runs.Provenance`.
    """

    batch_size = BATCH_SIZE  # rows that the backbone can take at once, in modest memory

    def __init__(self, labels: Sequence[str], provenance: dict[str, Any] | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.labels, self._provenance = list(labels), msgspec.json.encode(provenance)

    @property
    def provenance(self) -> dict[str, Any] | None:
        return msgspec.json.decode(self._provenance)

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "format_version": FORMAT_VERSION,
            "preprocessor": keras.saving.serialize_keras_object(self.preprocessor),
            "settings": msgspec.to_builtins(self.backbone.sizes),
            "labels": list(self.labels),
            "provenance": self.provenance,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        if (version := config.pop("format_version", None)) != FORMAT_VERSION:
            raise InputError(
                f"the model is in format {version}, and this release of lgcap-tf reads {FORMAT_VERSION}"
            )
        return cls(**config | {"preprocessor": keras.saving.deserialize_keras_object(config["preprocessor"])})

    def backbone_spec(self) -> dict[str, tf.TensorSpec]:
        blank = self.preprocessor.blank_features()
        return {name: tf.TensorSpec([None, *value.shape[1:]], value.dtype) for name, value in blank.items()}

    def call(self, inputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
        outputs = self.serve(*(inputs[name] for name in inspect.signature(self.serve).parameters))
        errors = outputs["error"]
        with tf.control_dependencies([tf.debugging.Assert(tf.reduce_all(errors == ""), [errors])]):
            return tf.identity(outputs["probabilities"])

    def predict(self, x: Mapping[str, Any], batch_size: int | None = None, verbose: Any = 0) -> np.ndarray:
        """Probabilities [batch, len(labels)] for a list under `image_bytes`, and `question` if any."""
        names = [name for name in inspect.signature(self.serve).parameters if name not in TREE_INPUTS]
        if not isinstance(x, Mapping) or set(x) != set(names):
            keys = " and ".join(f'"{name}"' for name in names)
            raise InputError(f"predict takes a dictionary with the key{'s' * (len(names) > 1)} {keys}")
        if batch_size is not None and batch_size < 1:
            raise InputError(f"batch_size must be at least 1, not {batch_size}")
        return self._probabilities(x, batch_size or BATCH_SIZE)

    def _probabilities(self, x: Mapping[str, Any], batch_size: int) -> np.ndarray:
        raise NotImplementedError

    def _build_backbone(self) -> None:
        self.backbone.build({name: tuple(spec.shape) for name, spec in self.backbone_spec().items()})
        self.built = True

    def _reply(self, logits: tf.Tensor, unknown_words: tf.Tensor, errors: tf.Tensor) -> dict[str, tf.Tensor]:
        """The SavedModel's outputs. A bad row gets a message in `error`, and fails no other row."""
        good = errors == ""
        probabilities = tf.where(good[:, None], tf.nn.softmax(logits), 0.0)
        labels = tf.constant(list(self.labels))
        return {
            "answer": tf.where(good, tf.gather(labels, tf.argmax(probabilities, axis=1)), ""),
            "probabilities": probabilities,
            "labels": tf.tile(labels[None], [tf.size(errors), 1]),
            "unknown_words": unknown_words,
            "error": errors,
        }
