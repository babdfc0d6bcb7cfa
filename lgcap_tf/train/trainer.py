"""The training step, and the loop that takes it."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from lgcap_tf.data.batches import Batch
from lgcap_tf.errors import InputError
from lgcap_tf.models.losses import l2_penalty
from lgcap_tf.settings import ClassifierTraining, QuestionTraining, TrainingSettings
from lgcap_tf.train.objectives import class_losses, question_losses

_STEPS_A_REPORT = 50


class Report(NamedTuple):
    step: int
    means: dict[str, float]  # over the steps since the last report


class Trapezoid(keras.optimizers.schedules.LearningRateSchedule):
    """A linear warm-up, a plateau, and a linear decay over the last share of the steps."""

    def __init__(self, settings: TrainingSettings) -> None:
        self.settings = settings

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        settings, step = self.settings, tf.cast(step, tf.float32)
        rising = (step + 1) / max(settings.warmup_steps, 1)
        falling = (settings.steps - step) / max(settings.decay_share * settings.steps, 1)
        return settings.learning_rate * tf.minimum(tf.minimum(rising, falling), 1.0)


class Trainer:
    def __init__(self, backbone: keras.Model, settings: QuestionTraining | ClassifierTraining) -> None:
        self.backbone, self.settings = backbone, settings
        self.optimizer = keras.optimizers.Adam(
            Trapezoid(settings), beta_2=settings.beta_2, weight_decay=settings.weight_decay or None
        )
        weights = backbone.trainable_variables
        self.optimizer.build(weights)
        # Not Keras's own accumulation, which decays the weights once for every piece.
        self._sums = [tf.Variable(tf.zeros_like(weight)) for weight in weights if settings.pieces > 1]
        compiled = partial(tf.function, jit_compile=settings.xla, autograph=False)
        self._take_piece, self._apply_sums = compiled(self._piece), compiled(self._apply)

    def step(self, pieces: Iterable[Batch]) -> list[dict[str, tf.Tensor]]:
        """One update, from a batch in `settings.pieces` pieces. Returns each one's metrics."""
        metrics = [self._take_piece(piece) for piece in pieces]
        if self._sums:
            self._apply_sums()
        return metrics

    def train(self, batches: tf.data.Dataset, progress: tqdm) -> Iterator[Report]:
        """Takes every step, and reports now and then: always when validation is due, and at the end."""
        recent, pieces = [], iter(batches)
        for step in range(1, self.settings.steps + 1):
            recent += self.step(islice(pieces, self.settings.pieces))
            progress.update()
            if step % _STEPS_A_REPORT == 0 or self.validation_is_due(step):
                means = {name: float(np.mean([metrics[name] for metrics in recent])) for name in recent[0]}
                if not all(map(math.isfinite, means.values())):
                    raise InputError(
                        f"the loss is not finite at step {step}: try a lower training.learning_rate"
                    )
                recent.clear()
                yield Report(step, means)

    def validation_is_due(self, step: int) -> bool:
        return step % self.settings.validate_every == 0 or step == self.settings.steps

    def losses(self, batch: Batch) -> tuple[tf.Tensor, dict[str, Any]]:
        """What is minimised, and what is reported."""
        outputs = self.backbone(batch.inputs, training=True)
        losses = (
            question_losses(batch, outputs, self.settings)
            if isinstance(self.settings, QuestionTraining)
            else class_losses(batch, outputs, self.settings, self.backbone)
        )
        correct = tf.argmax(outputs["logits"], axis=1, output_type=batch.labels.dtype) == batch.labels
        total, metrics = (
            sum(losses.values()),
            losses | {"accuracy": tf.reduce_mean(tf.cast(correct, tf.float32))},
        )
        if self.settings.l2:
            total += self.settings.l2 * l2_penalty(self.backbone.trainable_variables)
        return total, metrics

    def _piece(self, batch: Batch) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            total, metrics = self.losses(batch)
        weights = self.backbone.trainable_variables
        gradients = tape.gradient(total, weights)
        if self._sums:
            for running, gradient in zip(self._sums, gradients, strict=True):
                running.assign_add(tf.convert_to_tensor(gradient))
        else:
            self.optimizer.apply(gradients, weights)
        return metrics

    def _apply(self) -> None:
        means = [running / self.settings.pieces for running in self._sums]
        self.optimizer.apply(means, self.backbone.trainable_variables)
        for running in self._sums:
            running.assign(tf.zeros_like(running))
