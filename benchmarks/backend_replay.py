"""Runs the backbones on JAX under XLA, beside what backend_record.py got from TensorFlow.

Usage: KERAS_BACKEND=jax python benchmarks/backend_replay.py FOLDER
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import keras
import msgspec
import numpy as np
from backend_cases import IMAGES, PRESET, Case, gradient_summary, seeded_weights
from timing import Row, duration, print_table, warm_seconds

from lgcap_tf.layers.batch_norm import in_groups
from lgcap_tf.layers.common import dtype_policy
from lgcap_tf.models.lg_capsule import LGCapsule
from lgcap_tf.models.looking_capsule import LookingCapsule
from lgcap_tf.models.part_whole import PartWholeCapsules
from lgcap_tf.settings import ClassifierTraining, QuestionTraining
from lgcap_tf.train.objectives import objective

NETWORKS = {kind.__name__: kind for kind in (LGCapsule, LookingCapsule, PartWholeCapsules)}
# Keras's policy, and JAX's precision for products of float32. TensorFlow's default on a recent card is TF32.
PRECISIONS = {
    "float32": ("float32", "highest"),
    "TF32": ("float32", "tensorfloat32"),
    "mixed_bfloat16": ("mixed_bfloat16", "tensorfloat32"),
}


class Batch(NamedTuple):
    inputs: dict[str, Any]
    labels: Any


def rebuild(case: Case, policy: str) -> keras.Model:
    with dtype_policy(policy):
        network = NETWORKS[case.network["class_name"]].from_config(case.network["config"])
        network.build({name: values.shape for name, values in case.inputs.items()})
    return network


def stateless(network: keras.Model, work: Callable[..., Any], weights: list[Any], *arguments: Any) -> Any:
    with keras.StatelessScope(list(zip(network.weights, weights, strict=True))):
        return work(*arguments)


def preset_answers(case: Case) -> Iterator[Row]:
    expected = case.arrays["logits"]
    for name, (policy, products) in PRECISIONS.items():
        network = rebuild(case, policy)
        weights = [case.arrays[f"weight{place}"] for place in range(len(network.weights))]
        with jax.default_matmul_precision(products):
            outputs = jax.jit(partial(stateless, network, network))(weights, case.inputs)
        answers = np.asarray(outputs["logits"], "float32").argmax(1)
        changed = f"{np.count_nonzero(answers != expected.argmax(1))} of {len(answers):,}"
        yield name, f"{np.mean(answers == case.arrays['labels']):.2%}", changed


def training_step(case: Case, policy: str) -> tuple[float, float, float]:
    """The relative errors of the loss and of the gradient, and the seconds for the recipe's whole batch."""
    network = rebuild(case, policy)
    kind = ClassifierTraining if isinstance(network, PartWholeCapsules) else QuestionTraining
    settings: Any = msgspec.convert(case.training | {"group_images": IMAGES}, kind)
    weights = jax.device_put(seeded_weights(network, case.arrays["moments"].tolist()))

    def loss_of(batch: Any) -> Any:
        with in_groups(len(batch.labels) // len(case.arrays["labels"])):
            return objective(network, batch, settings)[0]

    step = partial(jax.jit(jax.value_and_grad(partial(stateless, network, loss_of))), weights)
    loss, gradients = step(repeated(case, 1))
    trained = (one for one, weight in zip(gradients, network.weights, strict=True) if weight.trainable)
    errors = (
        float(np.linalg.norm(found - case.arrays[name]) / np.linalg.norm(case.arrays[name]))
        for name, found in (("loss", loss), ("gradients", gradient_summary(trained)))
    )
    whole = repeated(case, settings.images_per_batch // IMAGES)
    return next(errors), next(errors), warm_seconds(lambda: jax.block_until_ready(step(whole)), 20)


def repeated(case: Case, times: int) -> Batch:
    inputs = {name: np.concatenate([values] * times) for name, values in case.inputs.items()}
    if "image" in inputs:
        inputs["image"] = np.concatenate([case.inputs["image"] + IMAGES * copy for copy in range(times)])
    return jax.device_put(Batch(inputs, np.tile(case.arrays["labels"], times)))


def training_steps(folder: Path) -> Iterator[Row]:
    case = Case.load(folder)
    for name, (policy, products) in PRECISIONS.items():
        with jax.default_matmul_precision(products):
            loss, gradient, taken = training_step(case, policy)
        yield name, f"{loss:.0e}", f"{gradient:.0e}", duration(taken)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", metavar="CASE", help="some of the folders in FOLDER")
    args = parser.parse_args()
    print(f"Keras {keras.__version__}, JAX {jax.__version__}, {jax.devices()[0].device_kind}")
    for name in args.only or sorted(path.name for path in args.folder.iterdir()):
        if name == PRESET:
            columns = ("precision", "accuracy", "answers unlike TensorFlow's")
            print_table(name, columns, preset_answers(Case.load(args.folder / name)))
        else:
            errors = ("precision", "error of the loss", "error of the gradient", "forward and backward")
            print_table(name, errors, training_steps(args.folder / name))


if __name__ == "__main__":
    main()
