"""The `fast` classifier beside the majority class, and a small plain CNN that trains for as long.

Usage: python benchmarks/plain_cnn.py FOLDER...    (each with train/ and test/, as for --dataset images)

Both get the same images, held-out tenth, augmentation and optimiser, and keep their best checkpoint.
"""

import argparse
import tempfile
import time
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from lgcap_tf.data.augment import jitter
from lgcap_tf.data.class_folders import find_splits
from lgcap_tf.data.store import Store
from lgcap_tf.data.store_builder import open_store
from lgcap_tf.layers.batch_norm import BatchNormalization
from lgcap_tf.settings import ClassifierRecipe, ClassifierTraining
from lgcap_tf.tasks import SquarePreprocessor
from lgcap_tf.train.fit import Job, fit
from lgcap_tf.train.recipe_files import load_recipe
from lgcap_tf.train.runs import RunFolder

type Images = tuple[np.ndarray, np.ndarray]  # pixels and classes
_CHECKPOINTS = 4


def plain_cnn(recipe: ClassifierRecipe, classes: int) -> keras.Model:
    """The capsule network's convolutions, then average pooling and a dense layer."""
    sizes = recipe.model
    stack = [keras.Input((recipe.image.size,) * 2 + (3,)), keras.layers.Rescaling(-1 / 255, 1)]
    for width, stride in zip([*sizes.channels, sizes.primary_width], sizes.strides, strict=True):
        stack += [
            keras.layers.Conv2D(width, 3, stride, "same", use_bias=False),
            BatchNormalization(),
            keras.layers.ReLU(),
        ]
    return keras.Sequential([*stack, keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(classes)])


def train_for(
    seconds: float, model: keras.Model, settings: ClassifierTraining, train: Images, val: Images
) -> None:
    optimizer = keras.optimizers.Adam(0.0, beta_2=settings.beta_2, weight_decay=settings.weight_decay)
    optimizer.build(model.trainable_weights)

    @tf.function(autograph=False)
    def step(pixels: tf.Tensor, classes: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(classes, model(pixels, training=True))
            loss = tf.reduce_mean(losses)
        optimizer.apply(tape.gradient(loss, model.trainable_weights))

    rng, start, steps, checkpoints = np.random.default_rng(0), time.monotonic(), 0, []
    for checkpoint in range(1, _CHECKPOINTS + 1):
        while (spent := (time.monotonic() - start) / seconds) < checkpoint / _CHECKPOINTS:
            steps += 1
            share = min(steps / settings.warmup_steps, (1 - spent) / settings.decay_share, 1)
            optimizer.learning_rate = share * settings.learning_rate
            rows = np.resize(rng.permutation(len(train[1])), settings.images_per_batch)
            step(jitter(train[0][rows], rng, settings.shift, settings.mirror), train[1][rows])
        checkpoints.append((accuracy(model, val), checkpoint, model.get_weights()))
    model.set_weights(max(checkpoints)[2])


def accuracy(model: keras.Model, images: Images) -> float:
    return float(np.mean(model(images[0]).numpy().argmax(axis=1) == images[1]))


def compare(folder: Path, scratch: Path) -> tuple[int, float, float, float]:
    recipe = load_recipe("images", "fast")
    assert isinstance(recipe, ClassifierRecipe)
    splits, preprocessor = find_splits(folder), SquarePreprocessor(recipe.image.size)
    training, test = (open_store(splits[name], preprocessor, scratch) for name in ("train", "test"))
    # The stores are ready, so this time is training's.
    metrics = fit(Job("images", recipe, RunFolder(scratch / "run"), folder, scratch, seed=0))
    scores, labels = metrics["scores"][-1], sorted(training.answers)

    def images(store: Store) -> Images:
        classes = [labels.index(name) for name in store.answers[store.questions()[0]["answer"]]]
        return store.features(store.images)["pixels"], np.array(classes)

    keras.utils.set_random_seed(0)
    cnn, (rest, tenth) = plain_cnn(recipe, len(labels)), training.hold_out()
    train_for(metrics["seconds"], cnn, recipe.training, images(rest), images(tenth))
    result = scores["count"], scores["majority_accuracy"], accuracy(cnn, images(test)), scores["accuracy"]
    print(f"{folder.name}, {metrics['seconds']} s each: {describe(*result)}", flush=True)
    return result


def describe(count: float, majority: float, cnn: float, capsules: float) -> str:
    return f"{count:,.0f} images; majority {majority:.1%}, plain CNN {cnn:.1%}, capsules {capsules:.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    results = []
    for folder in parser.parse_args().folders:
        with tempfile.TemporaryDirectory() as scratch:
            results.append(compare(folder, Path(scratch)))
    counts, *accuracies = np.transpose(results)
    print("In all:", describe(counts.sum(), *(np.average(column, weights=counts) for column in accuracies)))


if __name__ == "__main__":
    main()
