"""What training minimises."""

from collections.abc import Sequence

import keras
from keras import ops

from lgcap_tf.layers.common import Tensor, ink
from lgcap_tf.layers.presence import match_in_groups

# Under a hard maximum, words lock on to the axes' black and the text's grey, and other cells get no gradient.
_SOFTNESS = 3.0
# Some rivals do show what is named. With less weight than the own image, they cannot outvote it.
_RIVALS_WEIGHT = 0.5


def answer_loss(logits: Tensor, answers: Tensor) -> Tensor:
    return ops.mean(ops.sparse_categorical_crossentropy(answers, logits, from_logits=True))


def grounding_loss(
    keys: Tensor, queries: Tensor, occupied: Tensor, image: Tensor, rivals: int | None = None
) -> Tensor:
    """Each question must pick its own image out of the batch, by how well its words match their best cells.

    This ties names to colours without any annotation. From answers alone, that takes one bit a question.
    With `rivals`, it picks among so many neighbouring images, which all have equally many questions.
    """
    rivals = rivals or keys.shape[0]
    best = _SOFTNESS * ops.logsumexp(match_in_groups(keys, queries, rivals) / _SOFTNESS, axis=3)
    scores = ops.sum(best * ops.cast(occupied, best.dtype)[..., None], axis=1) / 2
    return answer_loss(scores, image % rivals)


def presence_loss(log_odds: Tensor, image: Tensor) -> Tensor:
    """Of `Presence`'s [b, rivals]: a question is grounded in its own image, and taken not to be in others."""
    rivals = log_odds.shape[1]
    own = ops.one_hot(image % rivals, rivals, dtype=log_odds.dtype)
    weights = own + (1 - own) * _RIVALS_WEIGHT / max(rivals - 1, 1)
    return ops.mean(ops.sum(weights * ops.softplus((1 - 2 * own) * log_odds), axis=1))


def margin_loss(lengths: Tensor, classes: Tensor) -> Tensor:
    """Sabour et al.'s Eq. 4: the true class's capsule should be longer than 0.9, and the others under 0.1."""
    true = ops.one_hot(classes, lengths.shape[1], dtype=lengths.dtype)
    too_short, too_long = ops.square(ops.relu(0.9 - lengths)), ops.square(ops.relu(lengths - 0.1))
    return ops.mean(ops.sum(true * too_short + 0.5 * (1 - true) * too_long, axis=1))


def reconstruction_loss(redrawn: Tensor, pixels: Tensor) -> Tensor:
    """The squared error, summed over an image."""
    return ops.mean(ops.sum(ops.square(redrawn - ink(pixels, redrawn.dtype)), axis=(1, 2, 3)))


def l2_penalty(weights: Sequence[keras.Variable]) -> Tensor:
    """Half the sum of squares, so that a factor λ adds λw to each gradient."""
    return sum(ops.sum(ops.square(weight)) for weight in weights) / 2
