"""What training minimises, for each model family."""

from typing import TYPE_CHECKING, Any

import keras
from keras import ops

from lgcap_tf.layers.common import Tensor
from lgcap_tf.models.losses import (
    answer_loss,
    grounding_loss,
    l2_penalty,
    margin_loss,
    presence_loss,
    reconstruction_loss,
)
from lgcap_tf.settings import ClassifierTraining, QuestionTraining

if TYPE_CHECKING:  # it needs TensorFlow, and the losses run on any backend
    from lgcap_tf.data.batches import Batch


def objective(
    backbone: keras.Model, batch: Batch, settings: QuestionTraining | ClassifierTraining
) -> tuple[Tensor, dict[str, Tensor]]:
    """The total, and what is reported: each loss, already weighted, and the accuracy."""
    outputs = keras.tree.map_structure(_in_full, backbone(batch.inputs, training=True))
    losses = (
        _question_losses(batch, outputs, settings, backbone)
        if isinstance(settings, QuestionTraining)
        else _class_losses(batch, outputs, settings, backbone)
    )
    total = sum(losses.values())
    if settings.l2:
        total += settings.l2 * l2_penalty(backbone.trainable_weights)
    return total, losses | {"accuracy": ops.mean(_in_full(ops.argmax(outputs["logits"], 1) == batch.labels))}


def _in_full(tensor: Tensor) -> Tensor:
    return ops.cast(tensor, "float32")


def _question_losses(
    batch: Batch, outputs: dict[str, Any], settings: QuestionTraining, backbone: keras.Model
) -> dict[str, Tensor]:
    inputs, losses = batch.inputs, {"answer_loss": answer_loss(outputs["logits"], batch.labels)}
    if settings.grounding:
        losses["grounding_loss"] = settings.grounding * grounding_loss(
            outputs["keys"], outputs["queries"], inputs["occupied"], inputs["image"], settings.group_size
        )
    if backbone.presence:
        seen = (outputs[name] for name in ("keys", "values", "words", "queries"))
        log_odds = backbone.presence(*seen, inputs["occupied"], rivals=settings.group_size)
        losses["presence_loss"] = presence_loss(log_odds, inputs["image"])
    return losses


def _class_losses(
    batch: Batch, outputs: dict[str, Any], settings: ClassifierTraining, backbone: keras.Model
) -> dict[str, Tensor]:
    losses = {"margin_loss": margin_loss(outputs["lengths"], batch.labels)}
    if backbone.sizes.decoder:
        redrawn = _in_full(backbone.decoder(outputs["capsules"], batch.labels))
        error = reconstruction_loss(redrawn, batch.inputs["pixels"])
        losses["reconstruction_loss"] = settings.reconstruction * error
    return losses
