"""A training step at the paper's CLEVR size, beside a literal Keras version of the paper.

Usage: python benchmarks/paper_step.py [--images N] [--questions N] [--xla]

The literal version takes one image a question, and builds every word capsule and every vote. It shares our
weights and our routing, and must give the same logits. The inputs are random, with no padding.
"""

import argparse
import statistics
import time
from typing import Any

import keras
import msgspec
import numpy as np
import tensorflow as tf
from keras import ops

from lgcap_tf.data.batches import Batch
from lgcap_tf.layers.crf_routing import propagate_field
from lgcap_tf.layers.looking import with_coordinates
from lgcap_tf.models.lg_capsule import LGCapsule
from lgcap_tf.settings import QuestionRecipe
from lgcap_tf.train.devices import Devices
from lgcap_tf.train.recipe_files import load_recipe
from lgcap_tf.train.trainer import Trainer

_VOCABULARY, _ANSWERS, _TURNS = 90, 28, 7


class Literal(keras.Model):
    def __init__(self, ours: LGCapsule) -> None:
        super().__init__()
        self.ours, self.built = ours, True

    def call(self, inputs: dict[str, Any], training: bool = False) -> dict[str, Any]:
        ours = self.ours
        maps = ops.cast(ops.take(inputs["features"], inputs["image"], axis=0), "float32")
        image, words = ours.fusion(ours.stem(with_coordinates(maps)), ours.word_encoder(inputs["word_ids"]))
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


def random_batch(recipe: QuestionRecipe, images: int, questions: int) -> Batch:
    rng, shape = np.random.default_rng(0), (images * questions, recipe.language.max_words)
    inputs = {
        "features": rng.random((images, 14, 14, 1024)).astype("float16"),
        "image": np.repeat(np.arange(images, dtype="int32"), questions),
        "word_ids": rng.integers(2, _VOCABULARY, shape, "int32"),
        "occupied": np.ones(shape, bool),
        "groups": rng.integers(-1, 9, (shape[0], recipe.model.layers, shape[1]), "int32"),
    }
    return tf.nest.map_structure(tf.constant, Batch(inputs, rng.integers(0, _ANSWERS, shape[0], "int32")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=8)
    parser.add_argument("--questions", type=int, default=8, help="about each image")
    parser.add_argument("--xla", action="store_true", help="compile both")
    args = parser.parse_args()
    recipe = load_recipe("clevr", "paper", [f"xla={args.xla}"])
    assert isinstance(recipe, QuestionRecipe)
    keras.utils.set_random_seed(0)
    batch = random_batch(recipe, args.images, args.questions)
    ours = LGCapsule("resnet", msgspec.to_builtins(recipe.model), _VOCABULARY, _ANSWERS)
    ours.build({name: tuple(tensor.shape) for name, tensor in batch.inputs.items()})
    networks: dict[str, keras.Model] = {"literal": Literal(ours), "ours": ours}

    theirs, mine = (network(batch.inputs, training=True)["logits"] for network in networks.values())
    np.testing.assert_allclose(mine, theirs, atol=1e-3 * np.abs(theirs).max())
    print(f"The logits differ by {np.abs(mine - theirs).max():.1e} at most")

    trainers = {name: Trainer(network, recipe.training, Devices()) for name, network in networks.items()}
    seconds: dict[str, list[float]] = {name: [] for name in trainers}
    for _ in range(1 + _TURNS):
        for name, trainer in trainers.items():
            start = time.perf_counter()
            trainer.step([batch])
            seconds[name].append(time.perf_counter() - start)
    literal, folded = (statistics.median(times[1:]) for times in seconds.values())  # the first turn traces
    print(f"{folded:.2f} s a step, against {literal:.2f} s: {literal / folded:.1f} times as fast")


if __name__ == "__main__":
    main()
