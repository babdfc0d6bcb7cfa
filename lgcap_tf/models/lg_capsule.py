"""The LG-Capsule network (Cao et al., section 3). Axis letters are those of `lgcap_tf.layers`."""

from typing import Any, NamedTuple

import keras
import msgspec
from keras import ops

from lgcap_tf import layers
from lgcap_tf.layers.batch_norm import BatchNormalization
from lgcap_tf.layers.common import Linear, Tensor, dtype_policy, serializable
from lgcap_tf.layers.crf_routing import propagate_field, uniform_routing
from lgcap_tf.layers.fusion import max_pool_word_capsules
from lgcap_tf.layers.looking import with_coordinates
from lgcap_tf.layers.word_encoder import UNKNOWN
from lgcap_tf.settings import ModelSettings

INPUT_DTYPES = {"image": "int32", "word_ids": "int32", "occupied": "bool", "groups": "int32"}


class WordCapsules(NamedTuple):
    """Layer 0."""

    factors: tuple[Tensor, ...]  # what the first transform takes
    pooled: Tensor  # [b, n, c]
    intermediates: dict[str, Tensor]


@serializable
class LGCapsule(keras.Model):
    """Answers a batch of questions about a batch of images. The stem runs once an image.

    Inputs, by name:
        pixels [m, y, x, 3] for the `cnn` stem; features [m, y, x, c] for the `resnet` stem;
        colours, outlines and curves [m, s, ...] for the `colour` stem
        image [b]: which image each question is about; in training, each has equally many, one after another
        word_ids [b, n], occupied [b, n] and groups [b, l, n]: the question and its layout

    Outputs, by name:
        logits [b, answers]
        routing, capsules and fields: lists of each layer's r [b, i, j], x [b, y, x, j, d] and C [b, j, n]
        with the `colour` stem: keys and values [m, s, c], words and queries [b, n, c], attention [b, n, s]
        grounded [b], if it has a `presence` layer: whether all that the question names is in its image
    """

    def __init__(
        self, stem: str, settings: dict[str, Any], vocabulary_size: int, answers: int, **kwargs: Any
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        self.stem_name, self.vocabulary_size, self.answers = stem, vocabulary_size, answers
        self.sizes = sizes = msgspec.convert(dict(settings), ModelSettings)
        self._make_layers(sizes)
        with dtype_policy("float32"):
            self.presence = layers.Presence() if sizes.grounded and stem == "colour" else None

    def _make_layers(self, sizes: ModelSettings) -> None:
        stem, vocabulary_size = self.stem_name, self.vocabulary_size
        width, kernel_size, tied_start = sizes.capsule_width, sizes.kernel_size, sizes.tied_start

        self.word_encoder = layers.WordEncoder(vocabulary_size, sizes.embedding_size, sizes.gru_units)
        if stem != "colour":
            self.stem = (
                layers.ConvStem()
                if stem == "cnn"
                else keras.layers.Conv2D(sizes.fusion_width, 3, padding="same", activation="relu")
            )
            self.fusion = layers.BilinearFusion(sizes.fusion_width)
            first = layers.WordCapsuleTransform(width, kernel_size, sizes.shared_positions)
        else:
            with dtype_policy("float32"):  # half precision would blur a shade or a pixel
                self.stem = layers.ColourStem(sizes.fusion_width)
                self.outline_encoder = layers.OutlineEncoder(sizes.outline_width, sizes.strip_width)
            self.project_outlines, self.outlines_norm = (
                Linear(sizes.fusion_width, bias=False),
                BatchNormalization(),
            )
            self.fusion = layers.AttentiveFusion(sizes.fusion_width, key_width=sizes.fusion_width)
            first = layers.CapsuleTransform(width, kernel_size, shared=True, tied_start=tied_start)

        self.routers = self._make_routers()
        self.transforms = [first] + [
            layers.CapsuleTransform(width, kernel_size, skip=sizes.skip, tied_start=tied_start)
            for _ in range(1, sizes.layers)
        ]
        self.norms = [BatchNormalization() for _ in range(sizes.layers)]
        self.head = layers.AnswerHead(self.answers, sizes.head_width, sizes.head_hidden, tied_start)

    @dtype_policy("float32")
    def _make_routers(self) -> list[layers.CRFRouting]:
        sizes = self.sizes
        return [
            layers.CRFRouting(
                sizes.capsules,
                sizes.routing,
                sizes.routing_hidden,
                sizes.mean_field_iterations,
                in_turn=level > 0,
                floor=sizes.routing_floor,
            )
            for level in range(sizes.layers)
        ]

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "stem": self.stem_name,
            "settings": msgspec.to_builtins(self.sizes),
            "vocabulary_size": self.vocabulary_size,
            "answers": self.answers,
        }

    def build(self, input_shape: dict[str, tuple[int, ...]]) -> None:
        self.call(
            {name: ops.zeros((1, *shape[1:]), INPUT_DTYPES.get(name)) for name, shape in input_shape.items()}
        )

    def call(
        self, inputs: dict[str, Tensor], training: bool = False, uniform: bool = False
    ) -> dict[str, Any]:
        """With `uniform`, all routing weights are forced equal: a check on how much the routing matters."""
        fuse = self._fuse_with_palette if self.stem_name == "colour" else self._fuse_with_map
        below, pooled, outputs = fuse(inputs, self.word_encoder(inputs["word_ids"]), training)

        outputs |= {"routing": [], "capsules": [], "fields": []}
        for level in range(self.sizes.layers):
            routing = self._route(pooled, inputs, outputs, uniform)
            summed = self.transforms[level](*below, routing)  # [b, y, x, j, d]
            capsules = ops.relu(self.norms[level](summed, training=training))
            below, pooled = (capsules,), ops.max(capsules, axis=(1, 2))
            outputs["capsules"].append(capsules)
        return outputs | {"logits": self.head(capsules)}

    def _route(
        self, pooled: Tensor, inputs: dict[str, Tensor], outputs: dict[str, Any], uniform: bool
    ) -> Tensor:
        """The next layer's r [b, i, j], which joins `outputs` with the field that it leads to."""
        if level := len(outputs["routing"]):
            field = outputs["fields"][-1]
            occupied = ops.ones_like(field[..., 0])
        else:
            occupied = ops.cast(inputs["occupied"], "float32")
            field = occupied[..., None] * ops.eye(occupied.shape[1])  # [b, n, n]
        if uniform:
            routing = uniform_routing(occupied, self.sizes.capsules)
        else:
            routing = self.routers[level](pooled, field, inputs["groups"][:, level], occupied)
        outputs["routing"].append(routing)
        outputs["fields"].append(propagate_field(routing, field))
        return routing

    def _fuse_with_map(self, inputs: dict[str, Tensor], words: Tensor, training: bool) -> WordCapsules:
        if self.stem_name == "cnn":
            image = self.stem(inputs["pixels"], training=training)
        else:
            image = self.stem(with_coordinates(ops.cast(inputs["features"], self.compute_dtype)))
        image, words = self.fusion(image, words)
        pooled = max_pool_word_capsules(image, words, inputs["image"])
        return WordCapsules(
            (image if training else ops.take(image, inputs["image"], axis=0), words), pooled, {}
        )

    def _fuse_with_palette(self, inputs: dict[str, Tensor], words: Tensor, training: bool) -> WordCapsules:
        keys = self.stem(inputs["colours"], training=training)  # [m, s, c]
        outlines = self.outline_encoder(inputs["outlines"], inputs["curves"], training=training)
        values = self.outlines_norm(self.project_outlines(outlines), training=training)  # [m, s, c]
        own_keys, own_values = (ops.take(cells, inputs["image"], axis=0) for cells in (keys, values))
        capsules, attention, queries = self.fusion(own_keys, own_values, words)
        intermediates = {
            "keys": keys,
            "values": values,
            "words": words,
            "queries": queries,
            "attention": attention,
        }
        if self.presence:
            log_odds = self.presence(own_keys, own_values, words, queries, inputs["occupied"])[:, 0]
            # An unknown word may be the name of anything.
            intermediates["grounded"] = (log_odds > 0) & ops.all(inputs["word_ids"] != UNKNOWN, axis=1)
        return WordCapsules((capsules[:, None, None],), capsules, intermediates)
