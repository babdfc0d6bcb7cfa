"""A model that answers questions about images, from raw bytes and plain text."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from lgcap_tf.layers.common import serializable
from lgcap_tf.models.lg_capsule import INPUT_DTYPES, LGCapsule
from lgcap_tf.models.looking_capsule import LookingCapsule
from lgcap_tf.tasks.explanation import Explanation, explainer
from lgcap_tf.tasks.inputs import ImageLike, batch_by_image, pair_up, raise_refusals
from lgcap_tf.tasks.preprocessor import Preprocessor, Tree
from lgcap_tf.tasks.task import BATCH_SIZE, Answer, Task


class Prepared(NamedTuple):
    inputs: dict[str, tf.Tensor]  # the backbone's
    tree: Tree
    errors: tf.Tensor


@serializable
class QuestionAnswerer(Task):
    """An LG-Capsule network, with its tokenizer, parser and vocabulary."""

    def __init__(
        self,
        preprocessor: Preprocessor,
        settings: dict[str, Any],
        labels: Sequence[str],
        provenance: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(labels, provenance, **kwargs)
        self.preprocessor = preprocessor
        network = LookingCapsule if settings.get("looks") else LGCapsule
        self.backbone = network(
            preprocessor.image.stem, settings, len(preprocessor.vocabulary.words), len(labels)
        )
        self._build_backbone()

    def backbone_spec(self) -> dict[str, tf.TensorSpec]:
        words, levels = self.preprocessor.language.max_words, self.preprocessor.levels
        shapes = {"image": [], "word_ids": [words], "occupied": [words], "groups": [levels, words]}
        spec = {name: tf.TensorSpec([None, *shape], INPUT_DTYPES[name]) for name, shape in shapes.items()}
        return spec | super().backbone_spec()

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
        """The SavedModel's signature."""
        same_size = tf.debugging.assert_equal(
            tf.size(image_bytes), tf.size(question), "image_bytes and question must have the same length"
        )
        with tf.control_dependencies([same_size]):
            files, image = tf.unique(image_bytes)
            return self._respond(files, image, tf.identity(question))

    def _respond(self, files: tf.Tensor, image: tf.Tensor, question: tf.Tensor) -> dict[str, tf.Tensor]:
        inputs, tree, errors = self.prepare(files, image, question)
        unknown_words = self.preprocessor.unknown_words(tree.words)
        return self._reply(self.backbone(inputs)["logits"], unknown_words, errors)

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

    def _probabilities(self, x: Mapping[str, Any], batch_size: int) -> np.ndarray:
        return self._run(x["image_bytes"], x["question"], batch_size)[0]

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
