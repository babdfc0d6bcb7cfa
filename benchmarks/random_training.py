"""A recipe's network and a random batch for it. A step's time depends on shapes, so no data is needed."""

import keras
import msgspec
import numpy as np
import tensorflow as tf

from lgcap_tf.data.batches import Batch
from lgcap_tf.data.categories import CATEGORIES
from lgcap_tf.images.resnet import ResNet
from lgcap_tf.knowledge.parts import find_parts
from lgcap_tf.models.lg_capsule import LGCapsule
from lgcap_tf.models.looking_capsule import LookingCapsule
from lgcap_tf.settings import ClassifierRecipe, ImageSettings, QuestionRecipe
from lgcap_tf.tasks import Classifier, SquarePreprocessor
from lgcap_tf.tasks.image_preprocessor import StemPreprocessor

_VOCABULARY, _ANSWERS, _VECTOR_SIZE = 90, 28, 300  # CLEVR's, and GloVe's


def random_questions(recipe: QuestionRecipe) -> tuple[LGCapsule, Batch]:
    """One piece of a batch, without padding, in the middle band of lengths if there are several."""
    training, model, rng = recipe.training, recipe.model, np.random.default_rng(0)
    images, each = training.images_per_batch // training.pieces, training.questions_per_image
    widths = [*training.length_bands, recipe.language.max_words]
    shape = (images * each, widths[len(widths) // 2])
    inputs = {
        "image": np.repeat(np.arange(images, dtype="int32"), each),
        "word_ids": rng.integers(2, _VOCABULARY, shape, "int32"),
        "occupied": np.ones(shape, bool),
        "groups": rng.integers(-1, 9, (shape[0], model.layers, shape[1]), "int32"),
    }
    for name, blank in _blank_features(recipe.image).items():
        values = rng.random((images, *blank.shape[1:])) * (255 if blank.dtype.is_integer else 1)
        inputs[name] = values.astype("float32" if training.feature_dropout else blank.dtype.name)
    kind = LookingCapsule if model.looks else LGCapsule
    network = kind(recipe.image.stem, msgspec.to_builtins(model), _VOCABULARY, _ANSWERS)
    network.build({name: values.shape for name, values in inputs.items()})
    return network, _tensors(Batch(inputs, rng.integers(0, _ANSWERS, shape[0], "int32")))


def random_objects(recipe: ClassifierRecipe) -> tuple[keras.Model, Batch]:
    """One piece of a batch, for the default categories and their parts."""
    size, rng = recipe.image.size, np.random.default_rng(0)
    images = recipe.training.images_per_batch // recipe.training.pieces
    parts = find_parts(sorted(CATEGORIES), CATEGORIES, recipe.knowledge.max_parts).parts
    settings = msgspec.to_builtins(recipe.model)
    model = Classifier(SquarePreprocessor(size), settings, list(parts), list(parts.values()), _VECTOR_SIZE)
    model.backbone.set_word_vectors(rng.normal(size=model.backbone.word_vectors.shape))
    inputs = {"pixels": rng.integers(0, 256, (images, size, size, 3), "uint8")}
    return model.backbone, _tensors(Batch(inputs, rng.integers(0, len(parts), images, "int32")))


def _blank_features(image: ImageSettings) -> dict[str, tf.Tensor]:
    # A ResNet's depth does not show in its features' shape, so one block a stage will do.
    bottleneck = not any(name in image.resnet for name in ("resnet18", "resnet34"))
    resnet = ResNet([1] * (image.resnet_stage - 1), bottleneck) if image.stem == "resnet" else None
    return StemPreprocessor(msgspec.to_builtins(image), resnet).blank_features()


def _tensors(batch: Batch) -> Batch:
    return tf.nest.map_structure(tf.constant, batch)
