"""A model that answers questions about images, from raw bytes and plain text."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from lgcap_tf.layers.common import serializable
from lgcap_tf.models.lg_capsule import INPUT_DTYPES, LGCapsule
from lgcap_tf.models.looking_capsule import LookingCapsule
from lgcap_tf.tasks.explanation import Explanation, explainer
from lgcap_tf.tasks.given_trees import TREE_INPUTS
from lgcap_tf.tasks.inputs import ImageLike, batch_by_image, pair_up, raise_refusals
from lgcap_tf.tasks.preprocessor import Preprocessor, Tree
from lgcap_tf.tasks.slices import map_slices
from lgcap_tf.tasks.task import BATCH_SIZE, Answer, Task

_MAPS_AT_ONCE = 32  # where capsules are maps, each question has megabytes of them and of its own kernels
_GUESS_WEIGHT = 0.1  # the rest of an ungrounded answer's probability is spread evenly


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
        if network is LGCapsule and preprocessor.image.stem != "colour":
            self.batch_size = _MAPS_AT_ONCE

    def backbone_spec(self) -> dict[str, tf.TensorSpec]:
        words, levels = self.preprocessor.language.max_words, self.preprocessor.levels
        shapes = {"image": [], "word_ids": [words], "occupied": [words], "groups": [levels, words]}
        spec = {name: tf.TensorSpec([None, *shape], INPUT_DTYPES[name]) for name, shape in shapes.items()}
        return spec | super().backbone_spec()

    def prepare(self, files: tf.Tensor, image: tf.Tensor, question: tf.Tensor, *trees: tf.Tensor) -> Prepared:
        """Question i is about files[image[i]]. `trees` are the preprocessor's `given_trees`."""
        with tf.device("CPU"):  # as for the store
            encoded, image_errors = self.preprocessor.encode_files(files)
        tree, text_errors = self.preprocessor.parse(question, *trees)
        errors = tf.gather(image_errors, image)
        inputs = self.preprocessor.extract(encoded) | self.preprocessor.encode_trees(tree) | {"image": image}
        return Prepared(inputs, tree, tf.where(errors == "", text_errors, errors))

    def compile_for_rows(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function`, which takes what `prepare` takes, as a graph."""
        trees = [tf.string] * len(TREE_INPUTS) if self.preprocessor.needs_stanza else []
        specs = [tf.TensorSpec([None], dtype) for dtype in (tf.string, tf.int32, tf.string, *trees)]
        # Not until it is called: Keras reads every property of a model that it saves or loads.
        traced = cache(lambda: tf.function(function, autograph=False).get_concrete_function(*specs))
        return lambda *columns: traced()(*columns)

    @property
    def serve(self) -> Callable[..., dict[str, tf.Tensor]]:
        """The SavedModel's signature."""
        return self._serve_trees if self.preprocessor.needs_stanza else self._serve_text

    def _serve_text(self, image_bytes: tf.Tensor, question: tf.Tensor) -> dict[str, tf.Tensor]:
        return self._serve(image_bytes, question=question)

    def _serve_trees(
        self, image_bytes: tf.Tensor, question: tf.Tensor, heads: tf.Tensor, tags: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        reply = self._serve(image_bytes, question=question, heads=heads, tags=tags)
        return reply | {"stanza_models": tf.fill(tf.shape(question), self.preprocessor.stanza_models)}

    def _serve(self, image_bytes: tf.Tensor, **columns: tf.Tensor) -> dict[str, tf.Tensor]:
        same_size = [
            tf.debugging.assert_equal(
                tf.size(image_bytes), tf.size(column), f"image_bytes and {name} must have the same length"
            )
            for name, column in columns.items()
        ]
        with tf.control_dependencies(same_size):
            files, image = tf.unique(image_bytes)
            return self._respond(files, image, *map(tf.identity, columns.values()))

    def _respond(self, *columns: tf.Tensor) -> dict[str, tf.Tensor]:
        inputs, tree, errors = self.prepare(*columns)
        unknown_words = self.preprocessor.unknown_words(tree.words)
        if not self.backbone.presence:
            return self._reply(self._logits(inputs), unknown_words, errors)
        outputs = self.backbone(inputs)
        logits, grounded = outputs["logits"], outputs["grounded"] & (errors == "")
        doubted = tf.math.log(_GUESS_WEIGHT * tf.nn.softmax(logits) + (1 - _GUESS_WEIGHT) / len(self.labels))
        reply = self._reply(tf.where(grounded[:, None], logits, doubted), unknown_words, errors)
        return reply | {"grounded": grounded}

    def _logits(self, inputs: dict[str, tf.Tensor]) -> tf.Tensor:
        if self.batch_size >= BATCH_SIZE:
            return self.backbone(inputs)["logits"]

        def logits_of(rows: tf.Tensor) -> tf.Tensor:
            images, image = tf.unique(tf.gather(inputs["image"], rows))
            some = {
                name: tf.gather(inputs[name], rows if name in INPUT_DTYPES else images) for name in inputs
            }
            return self.backbone(some | {"image": image})["logits"]

        return map_slices(logits_of, tf.range(tf.size(inputs["image"])), self.batch_size)

    def answer(self, images: Sequence[ImageLike], questions: Sequence[str]) -> list[Answer]:
        """Answers each question about its image, or all of them about the only image."""
        return [
            Answer(self.labels[row.argmax()], float(row.max()), unknown.decode().split(), grounded)
            for row, unknown, grounded in zip(*self._run(images, questions, BATCH_SIZE), strict=True)
        ]

    def explain(self, image: ImageLike, question: str) -> Explanation:
        """How the question's words were routed, layer by layer. Its `plot()` draws the paper's Figure 4."""
        return self._explainer(image, question)

    @cached_property
    def _explainer(self) -> Callable[[ImageLike, str], Explanation]:
        return explainer(self)

    @cached_property
    def _compiled(self) -> Any:
        return self.compile_for_rows(self._respond)

    def _probabilities(self, x: Mapping[str, Any], batch_size: int) -> np.ndarray:
        return self._run(x["image_bytes"], x["question"], batch_size)[0]

    def _run(self, images: Any, questions: Any, batch_size: int) -> tuple[np.ndarray, ...]:
        images, texts = pair_up(images, questions)
        probabilities = np.zeros((len(texts), len(self.labels)), np.float32)
        unknown, grounded = np.full((2, len(texts)), None)
        columns = [texts, *self.preprocessor.given_trees(texts)]
        for files, image, rows in batch_by_image(images, batch_size):
            theirs = ([column[row] for row in rows] for column in columns)
            outputs = self._compiled(*map(tf.constant, (files, image, *theirs)))
            raise_refusals(images, rows, outputs["error"].numpy())
            probabilities[rows] = outputs["probabilities"].numpy()
            unknown[rows] = outputs["unknown_words"].numpy()
            if "grounded" in outputs:
                grounded[rows] = outputs["grounded"].numpy().tolist()
        return probabilities, unknown, grounded
