"""Each model family's losses, by name and already weighted. Training minimises their sum."""

from typing import Any

import keras

from lgcap_tf.data.batches import Batch
from lgcap_tf.layers.common import Tensor
from lgcap_tf.models.losses import answer_loss, grounding_loss, margin_loss, reconstruction_loss
from lgcap_tf.settings import ClassifierTraining, QuestionTraining


def question_losses(batch: Batch, outputs: dict[str, Any], settings: QuestionTraining) -> dict[str, Tensor]:
    losses = {"answer_loss": answer_loss(outputs["logits"], batch.labels)}
    if settings.grounding:
        losses["grounding_loss"] = settings.grounding * grounding_loss(
            outputs["keys"],
            outputs["queries"],
            batch.inputs["occupied"],
            batch.inputs["image"],
            settings.grounding_images,
        )
    return losses


def class_losses(
    batch: Batch, outputs: dict[str, Any], settings: ClassifierTraining, backbone: keras.Model
) -> dict[str, Tensor]:
    losses = {"margin_loss": margin_loss(outputs["lengths"], batch.labels)}
    if backbone.sizes.decoder:
        redrawn = backbone.decoder(outputs["capsules"], batch.labels)
        error = reconstruction_loss(redrawn, batch.inputs["pixels"])
        losses["reconstruction_loss"] = settings.reconstruction * error
    return losses
