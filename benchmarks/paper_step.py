"""A training step at the paper's size, beside a literal Keras version of the paper.

Usage: python benchmarks/paper_step.py [--dataset clevr|figureqa] [--images N] [--questions N] [--xla]

The literal version takes one image a question, and builds every word capsule and every vote. It shares our
weights and our routing, and must give the same logits. The inputs are random, with no padding.
"""

import argparse
from functools import partial
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops
from random_training import random_questions
from timing import in_turns

from lgcap_tf.layers.crf_routing import propagate_field
from lgcap_tf.layers.looking import with_coordinates
from lgcap_tf.models.lg_capsule import LGCapsule
from lgcap_tf.settings import QuestionRecipe
from lgcap_tf.train.devices import Devices
from lgcap_tf.train.recipe_files import load_recipe
from lgcap_tf.train.trainer import Trainer

_TURNS = 7


class Comparison(NamedTuple):
    literal: float  # seconds a step
    ours: float
    difference: float  # the largest, between their logits


class Literal(keras.Model):
    presence = None  # the trainer asks, and the paper has none

    def __init__(self, ours: LGCapsule) -> None:
        super().__init__()
        self.ours, self.built = ours, True

    def call(self, inputs: dict[str, Any], training: bool = False) -> dict[str, Any]:
        ours = self.ours
        if ours.stem_name == "cnn":
            maps = ours.stem(ops.take(inputs["pixels"], inputs["image"], axis=0), training=training)
        else:
            features = ops.cast(ops.take(inputs["features"], inputs["image"], axis=0), "float32")
            maps = ours.stem(with_coordinates(features))
        image, words = ours.fusion(maps, ours.word_encoder(inputs["word_ids"]))
        below = [image * word[:, None, None] for word in ops.unstack(words, axis=1)]
        occupied = ops.cast(inputs["occupied"], "float32")
        field = occupied[..., None] * ops.eye(len(below))
        for level, (router, transform, norm) in enumerate(
            zip(ours.routers, ours.transforms, ours.norms, strict=True)
        ):
            pooled = ops.stack([ops.max(capsule, axis=(1, 2)) for capsule in below], axis=1)
            routing = router(pooled, field, inputs["groups"][:, level], occupied)
            votes = map(_vote, below, ops.unstack(transform.kernel, axis=1))
            shares = ops.unstack(routing[:, None, None, :, :, None], axis=3)
            summed = sum(vote * share for vote, share in zip(votes, shares, strict=True))
            capsules = ops.relu(norm(summed, training=training))
            below, field = ops.unstack(capsules, axis=3), propagate_field(routing, field)
            occupied = ops.ones_like(routing[:, 0])
        return {"logits": ours.head(capsules)}


def _vote(capsule: Any, kernel: Any) -> Any:
    """W_ij x_i for every j, as one convolution."""
    _, channels, above, width = kernel.shape
    votes = ops.conv(capsule, ops.reshape(kernel, (3, 3, channels, above * width)), padding="same")
    return ops.reshape(votes, (-1, *capsule.shape[1:3], above, width))


def compare(dataset: str, images: int, questions: int, xla: bool = False) -> Comparison:
    sizes = [f"images_per_batch={images}", f"questions_per_image={questions}"]
    recipe = load_recipe(dataset, "paper", [*sizes, f"xla={xla}"])
    assert isinstance(recipe, QuestionRecipe)
    keras.utils.set_random_seed(0)
    ours, batch = random_questions(recipe)
    networks = (Literal(ours), ours)

    theirs, mine = (network(batch.inputs, training=True)["logits"] for network in networks)
    np.testing.assert_allclose(mine, theirs, atol=1e-3 * np.abs(theirs).max())

    steps = [partial(Trainer(network, recipe.training, Devices()).step, [batch]) for network in networks]
    literal, folded = in_turns(dict(enumerate(steps)), _TURNS).values()
    return Comparison(literal, folded, np.abs(mine - theirs).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", choices=("clevr", "figureqa"), default="clevr")
    parser.add_argument("--images", type=int, default=8)
    parser.add_argument("--questions", type=int, default=8, help="about each image")
    parser.add_argument("--xla", action="store_true", help="compile both")
    literal, ours, difference = compare(**vars(parser.parse_args()))
    print(f"The logits differ by {difference:.1e} at most")
    print(f"{ours:.2f} s a step, against {literal:.2f} s: {literal / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
