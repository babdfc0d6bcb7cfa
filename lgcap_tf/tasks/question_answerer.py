"""A model that answers questions about images, from raw bytes and plain text."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import keras
import msgspec
import numpy as np
import tensorflow as tf

from lgcap_tf.errors import InputError
from lgcap_tf.layers.common import serializable
from lgcap_tf.models.lg_capsule import INPUT_DTYPES, LGCapsule
from lgcap_tf.tasks.explanation import Explanation, explainer
from lgcap_tf.tasks.inputs import ImageLike, batch_by_image, pair_up, raise_refusals
from lgcap_tf.tasks.preprocessor import Preprocessor, Tree

FORMAT_VERSION = 1
BATCH_SIZE = 256


class Answer(NamedTuple):
    text: str
    probability: float
    unknown_words: list[str]


class Prepared(NamedTuple):
    inputs: dict[str, tf.Tensor]  # the backbone's
    tree: Tree
    errors: tf.Tensor


@serializable
class QuestionAnswerer(keras.Model):
    """A preprocessor, an LG-Capsule backbone and the answers' labels.

    `provenance` records what the model was trained on; see `lgcap_tf.train.runs.Provenance`.
    """

    def __init__(
        self,
        preprocessor: Preprocessor,
        settings: dict[str, Any],
        labels: Sequence[str],
        provenance: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.preprocessor, self.labels = preprocessor, list(labels)
        self._provenance = msgspec.json.encode(provenance)
        self.backbone = LGCapsule(
            preprocessor.image.stem, settings, len(preprocessor.vocabulary.words), len(labels)
        )
        self.backbone.build({name: tuple(spec.shape) for name, spec in self.backbone_spec().items()})
        self.built = True

    @property
    def provenance(self) -> dict[str, Any] | None:
        return msgspec.json.decode(self._provenance)

    def backbone_spec(self) -> dict[str, tf.TensorSpec]:
        words, levels = self.preprocessor.language.max_words, self.preprocessor.levels
        shapes = {"image": [], "word_ids": [words], "occupied": [words], "groups": [levels, words]}
        spec = {name: tf.TensorSpec([None, *shape], INPUT_DTYPES[name]) for name, shape in shapes.items()}
        blank = self.preprocessor.encode_pixels(tf.zeros([1, 1, 4], tf.uint8))
        return spec | {
            name: tf.TensorSpec([None, *value.shape], value.dtype) for name, value in blank.items()
        }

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
    def from_config(cls, config: dict[str, Any]) -> "QuestionAnswerer":
        config = dict(config)
        if (version := config.pop("format_version", None)) != FORMAT_VERSION:
            raise InputError(
                f"the model is in format {version}, and this release of lgcap-tf reads {FORMAT_VERSION}"
            )
        return cls(**config | {"preprocessor": keras.saving.deserialize_keras_object(config["preprocessor"])})

    def prepare(self, files: tf.Tensor, image: tf.Tensor, question: tf.Tensor) -> Prepared:
        """Question i is about files[image[i]]. Each file and each distinct question is read once."""
        features, image_errors = self.preprocessor.encode_files(files)
        texts, text = tf.unique(question)
        tree, text_errors = self.preprocessor.parse(texts)
        tree = Tree(*(tf.gather(column, text) for column in tree))
        errors = tf.gather(image_errors, image)
        errors = tf.where(errors == "", tf.gather(text_errors, text), errors)
        return Prepared(features | self.preprocessor.encode_trees(tree) | {"image": image}, tree, errors)

    def serve(self, image_bytes: tf.Tensor, question: tf.Tensor) -> dict[str, tf.Tensor]:
        """The SavedModel's signature. A bad row gets a message in `error`, and fails no other row."""
        same_size = tf.debugging.assert_equal(
            tf.size(image_bytes), tf.size(question), "image_bytes and question must have the same length"
        )
        with tf.control_dependencies([same_size]):
            files, image = tf.unique(image_bytes)
            return self._respond(files, image, tf.identity(question))

    def _respond(self, files: tf.Tensor, image: tf.Tensor, question: tf.Tensor) -> dict[str, tf.Tensor]:
        inputs, tree, errors = self.prepare(files, image, question)
        good = errors == ""
        probabilities = tf.where(good[:, None], tf.nn.softmax(self.backbone(inputs)["logits"]), 0.0)
        labels = tf.constant(list(self.labels))
        return {
            "answer": tf.where(good, tf.gather(labels, tf.argmax(probabilities, axis=1)), ""),
            "probabilities": probabilities,
            "labels": tf.tile(labels[None], [tf.size(question), 1]),
            "unknown_words": self.preprocessor.unknown_words(tree.words),
            "error": errors,
        }

    def call(self, inputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
        outputs = self.serve(inputs["image_bytes"], inputs["question"])
        errors = outputs["error"]
        with tf.control_dependencies([tf.debugging.Assert(tf.reduce_all(errors == ""), [errors])]):
            return tf.identity(outputs["probabilities"])

    def predict(self, x: Mapping[str, Any], batch_size: int | None = None, verbose: Any = 0) -> np.ndarray:
        """Probabilities [batch, len(labels)] for {"image_bytes": [...], "question": [...]}."""
        if not isinstance(x, Mapping) or set(x) != {"image_bytes", "question"}:
            raise InputError('predict takes a dictionary with the keys "image_bytes" and "question"')
        if batch_size is not None and batch_size < 1:
            raise InputError(f"batch_size must be at least 1, not {batch_size}")
        return self._run(x["image_bytes"], x["question"], batch_size or BATCH_SIZE)[0]

    def answer(self, images: Sequence[ImageLike], questions: Sequence[str]) -> list[Answer]:
        """Answers each question about its image, or all of them about the only image."""
        return [
            Answer(self.labels[row.argmax()], float(row.max()), unknown.decode().split())
            for row, unknown in zip(*self._run(images, questions, BATCH_SIZE), strict=True)
        ]

    def explain(self, image: ImageLike, question: str) -> Explanation:
        """How the question's words were routed, layer by layer. Its `plot()` draws the paper's Figure 4."""
        return self._explainer(image, question)

    @cached_property
    def _explainer(self) -> Callable[[ImageLike, str], Explanation]:
        return explainer(self)

    @cached_property
    def _compiled(self) -> Any:
        signature = [tf.TensorSpec([None], dtype) for dtype in (tf.string, tf.int32, tf.string)]
        return tf.function(self._respond, input_signature=signature, autograph=False).get_concrete_function()

    def _run(self, images: Any, questions: Any, batch_size: int) -> tuple[np.ndarray, np.ndarray]:
        images, texts = pair_up(images, questions)
        probabilities, unknown = (
            np.zeros((len(texts), len(self.labels)), np.float32),
            np.empty(len(texts), object),
        )
        for files, image, rows in batch_by_image(images, batch_size):
            outputs = self._compiled(
                tf.constant(files), tf.constant(image), tf.constant([texts[row] for row in rows])
            )
            raise_refusals(images, rows, outputs["error"].numpy())
            probabilities[rows] = outputs["probabilities"].numpy()
            unknown[rows] = outputs["unknown_words"].numpy()
        return probabilities, unknown
