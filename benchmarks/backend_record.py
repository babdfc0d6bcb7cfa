"""Records what the backbones compute in TensorFlow, for backend_replay.py to compare.

Usage: python benchmarks/backend_record.py FOLDER SAMPLE

SAMPLE is an official FigureQA split, with png/ and qa_pairs.json.
"""

import argparse
import tempfile
from pathlib import Path

import keras
import msgspec
import numpy as np
import tensorflow as tf
from backend_cases import IMAGES, PRESET, Case, gradient_summary, seeded_weights
from random_training import random_objects, random_questions

import lgcap_tf
from lgcap_tf.data.batches import Batches
from lgcap_tf.data.figureqa import find_splits
from lgcap_tf.data.store_builder import open_store
from lgcap_tf.settings import QuestionRecipe
from lgcap_tf.train.objectives import objective
from lgcap_tf.train.recipe_files import load_recipe

RECIPES = [(dataset, name) for dataset in ("figureqa", "clevr", "shapenet") for name in ("fast", "paper")]


def training_step(dataset: str, name: str) -> Case:
    whole = load_recipe(dataset, name).training
    recipe = load_recipe(dataset, name, [f"images_per_batch={IMAGES}", "pieces=1"])
    asks = isinstance(recipe, QuestionRecipe)
    network, batch = random_questions(recipe) if asks else random_objects(recipe)
    moments = [(float(weight.mean()), float(weight.std())) for weight in network.get_weights()]
    network.set_weights(seeded_weights(network, moments))
    with tf.GradientTape() as tape:
        loss, _ = objective(network, batch, recipe.training)
    gradients = tape.gradient(loss, network.trainable_weights, unconnected_gradients="zero")
    return Case(
        keras.saving.serialize_keras_object(network),
        {key: values.numpy() for key, values in batch.inputs.items()},
        {
            "labels": np.asarray(batch.labels),
            "moments": np.array(moments),
            "loss": loss.numpy(),
            "gradients": gradient_summary(map(tf.convert_to_tensor, gradients)),
        },
        msgspec.to_builtins(recipe.training) | {"images_per_batch": whole.images_per_batch},
    )


def preset_answers(sample: Path) -> Case:
    model = lgcap_tf.load("figureqa")
    split, *_ = find_splits(sample).values()
    with tempfile.TemporaryDirectory() as cache:
        store = open_store(split, model.preprocessor, Path(cache))
        batches = Batches(store, model.preprocessor, model.labels)
        (whole,) = batches.in_order(len(store.questions()[0]))
        logits = [model.backbone(batch.inputs)["logits"] for batch in batches.in_order(model.batch_size)]
    weights = {f"weight{place}": weight for place, weight in enumerate(model.backbone.get_weights())}
    arrays = weights | {"labels": whole.labels, "logits": np.concatenate(logits)}
    return Case(keras.saving.serialize_keras_object(model.backbone), whole.inputs, arrays, {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sample", type=Path)
    args = parser.parse_args()
    preset_answers(args.sample).save(args.folder / PRESET)
    for dataset, name in RECIPES:
        training_step(dataset, name).save(args.folder / f"{dataset}-{name}")


if __name__ == "__main__":
    main()
