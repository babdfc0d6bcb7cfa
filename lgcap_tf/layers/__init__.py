"""Keras layers, written in `keras.ops` so that XLA compiles them whole and any backend runs them.

Axis letters, in every docstring and einsum:

    m  image               n  word position       i, k  capsule below      c  channel below
    b  question            s  cell of a map       j     capsule above      d  channel above
    l  level of the tree   t  tap of a kernel     y, x  row and column
"""

from lgcap_tf.layers.capsule_transform import CapsuleTransform, WordCapsuleTransform
from lgcap_tf.layers.colour_stem import ColourStem
from lgcap_tf.layers.conv_stem import ConvStem
from lgcap_tf.layers.crf_routing import (
    CRFRouting,
    LayoutPotentials,
    LearnedPotentials,
    MeanField,
    UnaryPotentials,
)
from lgcap_tf.layers.decoder import Decoder
from lgcap_tf.layers.dynamic_routing import DynamicRouting
from lgcap_tf.layers.fusion import AttentiveFusion, BilinearFusion
from lgcap_tf.layers.head import AnswerHead
from lgcap_tf.layers.looking import CellEncoder, Look, WordReader
from lgcap_tf.layers.outline_encoder import OutlineEncoder, PeerComparison
from lgcap_tf.layers.part_attention import PartAttention
from lgcap_tf.layers.presence import Presence
from lgcap_tf.layers.primary_capsules import PrimaryCapsules
from lgcap_tf.layers.word_encoder import WordEncoder

__all__ = [
    "AnswerHead",
    "AttentiveFusion",
    "BilinearFusion",
    "CRFRouting",
    "CapsuleTransform",
    "CellEncoder",
    "ColourStem",
    "ConvStem",
    "Decoder",
    "DynamicRouting",
    "LayoutPotentials",
    "LearnedPotentials",
    "Look",
    "MeanField",
    "OutlineEncoder",
    "PartAttention",
    "PeerComparison",
    "Presence",
    "PrimaryCapsules",
    "UnaryPotentials",
    "WordCapsuleTransform",
    "WordEncoder",
    "WordReader",
]
