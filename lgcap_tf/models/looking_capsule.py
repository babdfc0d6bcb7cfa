"""LG-Capsule made for a CPU, on scenes and photos. Axis letters are those of `lgcap_tf.layers`."""

from typing import Any

import keras
from keras import ops

from lgcap_tf import layers
from lgcap_tf.layers.batch_norm import BatchNormalization
from lgcap_tf.layers.common import Linear, Tensor, serializable
from lgcap_tf.models.lg_capsule import LGCapsule
from lgcap_tf.settings import ModelSettings

_SHARPNESS = 3.0  # scales the queries, whose matches with the keys would start too close to tell apart


@serializable
class LookingCapsule(LGCapsule):
    """Routes like `LGCapsule`, but a capsule is a vector that attends to the image, not a map of it.

    Takes the same inputs, and outputs logits, routing and fields, and each layer's gazes [b, j, y, x].
    """

    def _make_layers(self, sizes: ModelSettings) -> None:
        width, levels = sizes.capsule_width, range(sizes.layers)
        self.word_encoder = layers.WordEncoder(
            self.vocabulary_size, sizes.embedding_size, sizes.gru_units, unroll=False
        )
        self.project_words = Linear(width)
        self.project_features, self.features_norm = Linear(2 * sizes.fusion_width), BatchNormalization()
        self.cell_encoder = layers.CellEncoder(sizes.fusion_width)
        self.name_to_key = Linear(sizes.fusion_width, bias=False)

        self.routers = self._make_routers()
        self.transforms = [
            layers.CapsuleTransform(width, 1, shared=level == 0, skip=sizes.skip and level > 0)
            for level in levels
        ]
        self.norms = [keras.layers.LayerNormalization() for _ in levels]
        self.readers = [layers.WordReader(width) for _ in levels]
        self.looks = [layers.Look(width, sizes.fusion_width, sizes.capsules) for _ in levels]
        self.head = layers.AnswerHead(self.answers, sizes.head_width, sizes.head_hidden)

    def call(
        self, inputs: dict[str, Tensor], training: bool = False, uniform: bool = False
    ) -> dict[str, Any]:
        features = self._see(inputs, training)  # [m, y, x, c]
        cells = self.cell_encoder(features, training=training)
        if not training:  # copying an image's cells for each of its questions would slow training down
            cells = [ops.take(tensor, inputs["image"], axis=0) for tensor in cells]

        # A word's own vector goes round the GRU, which at first would blur it.
        own = self.word_encoder.embed(inputs["word_ids"])
        words = self.project_words(ops.concatenate([self.word_encoder(inputs["word_ids"]), own], axis=-1))
        capsules = words
        gaze = ops.zeros((ops.shape(words)[0], self.sizes.capsules, *features.shape[1:3]))

        outputs: dict[str, Any] = {"keys": cells[0], "queries": _SHARPNESS * self.name_to_key(words)}
        outputs |= {"routing": [], "fields": [], "gazes": []}
        for level in range(self.sizes.layers):
            routing = self._route(capsules, inputs, outputs, uniform)
            capsules = self.norms[level](self.transforms[level](capsules[:, None, None], routing)[:, 0, 0])
            control = self.readers[level](capsules, words, outputs["fields"][-1])
            sought = _SHARPNESS * self.name_to_key(control)
            capsules, gaze = self.looks[level](capsules, control, sought, *cells, gaze, training=training)
            outputs["gazes"].append(gaze)
        return outputs | {"logits": self.head(capsules[:, None, None])}

    def _see(self, inputs: dict[str, Tensor], training: bool) -> Tensor:
        features = self.project_features(inputs["features"])
        return ops.relu(self.features_norm(features, training=training))
