"""A capsule's length is the chance that its entity is present, so it must lie between 0 and 1."""

from keras import ops

from lgcap_tf.layers.common import Tensor


def length(capsules: Tensor) -> Tensor:
    """The norm of the last axis, with a finite gradient at zero."""
    return ops.sqrt(ops.sum(ops.square(capsules), axis=-1) + 1e-12)


def squash(capsules: Tensor) -> Tensor:
    """Sabour et al.'s Eq. 1, v = ‖s‖² / (1 + ‖s‖²) · s / ‖s‖, with the norms cancelled."""
    capsules = ops.cast(capsules, "float32")  # the squares would overflow or vanish in half precision
    norm = length(capsules)[..., None]
    return capsules * (norm / (1 + ops.square(norm)))


def squash_gradient(capsules: Tensor, upstream: Tensor) -> Tensor:
    """The gradient at `capsules`, given the one at `squash(capsules)`."""
    norm = length(capsules)[..., None]
    square, along = ops.square(norm), ops.sum(capsules * upstream, axis=-1, keepdims=True) / norm
    return (upstream * norm + capsules * along * (1 - square) / (1 + square)) / (1 + square)
