"""The training step, on any number of replicas."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import batched
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from lgcap_tf.data.batches import Batch
from lgcap_tf.layers.batch_norm import in_groups
from lgcap_tf.layers.common import dtype_policy
from lgcap_tf.settings import ClassifierTraining, QuestionTraining, TrainingSettings
from lgcap_tf.train.devices import Devices
from lgcap_tf.train.objectives import objective

type Metrics = dict[str, tf.Tensor]


class Share(NamedTuple):
    """What one replica takes of a batch at once."""

    images: range
    fraction: float


def deal(settings: TrainingSettings, replicas: int) -> list[list[Share]]:
    """The batch's groups, as [round][replica]. A replica that gets none takes the first, to no effect."""
    size, total = settings.group_size, settings.images_per_batch
    hands = np.array_split(np.arange(0, total, size), math.ceil(settings.pieces / replicas) * replicas)
    shares = (
        Share(range(starts[0], starts[-1] + size), len(starts) * size / total)
        if len(starts)
        else Share(range(size), 0.0)
        for starts in hands
    )
    return [list(hand) for hand in batched(shares, replicas)]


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
    """Trains `network`: the backbone itself, or a copy that is mirrored or in mixed precision.

    So what is validated and saved is always a plain float32 model.
    """

    def __init__(
        self, backbone: keras.Model, settings: QuestionTraining | ClassifierTraining, devices: Devices
    ) -> None:
        self.backbone, self.settings, self.devices = backbone, settings, devices
        self.xla = devices.is_distributed if settings.xla == "auto" else settings.xla
        own = [hand[replica] for hand in deal(settings, devices.replicas) for replica in devices.own_replicas]
        self.shares = [share.images for share in own]
        self._fractions = [tf.constant(share.fraction, tf.float32) for share in own]

        with devices.strategy.scope():
            copied = devices.is_distributed or settings.precision != "float32"
            self.network = _copy(backbone, settings.precision) if copied else backbone
            self.optimizer = _optimizer(settings)
            self._trained = self.network.trainable_weights
            self._statistics = [
                weight for weight in self.network.weights if weight.name.startswith("moving_")
            ]
            self.optimizer.build(self._trained)
            # Not Keras's own accumulation, which decays the weights once for every piece.
            summed = [*self._trained, *self._statistics] if settings.pieces > devices.replicas else []
            self._sums = list(map(_sum_on_each_replica, summed))

        # XLA cannot reach across replicas, so with a strategy it compiles each one's own part.
        whole = partial(tf.function, jit_compile=self.xla and not devices.is_distributed, autograph=False)
        self._differentiate = self._changes
        if self.xla and devices.is_distributed:
            self._differentiate = tf.function(self._changes, jit_compile=True, autograph=False)
        self.take_round = whole(lambda *shares: devices.strategy.run(self._take_share, shares))
        self._apply_sums = whole(lambda: devices.strategy.run(self._empty_sums))

    def __str__(self) -> str:
        line = f"{self.devices}, {self.settings.precision}, {'with' if self.xla else 'without'} XLA"
        groups = self.settings.images_per_batch // self.settings.group_size
        if groups >= self.devices.replicas:
            return line
        return (
            f"{line}. A batch has work for only {groups} of the {self.devices.replicas} devices: "
            "raise training.images_per_batch, or lower training.group_images"
        )

    @property
    def variables(self) -> list[keras.Variable]:
        """All that the next step depends on."""
        return [*self.network.weights, *self.optimizer.variables]

    def step(self, batches: Sequence[Batch]) -> list[Metrics]:
        """One update, from a batch for each of `shares`. The metrics add up to the whole batch's."""
        devices, metrics = self.devices, []
        for hand in batched(zip(batches, self._fractions, strict=True), len(devices.own_replicas)):
            results = self.take_round(*map(devices.spread, zip(*hand, strict=True)))
            metrics.append(devices.strategy.experimental_local_results(results)[0])
        if self._sums:
            self._apply_sums()
        return metrics

    def update_backbone(self) -> None:
        if self.network is not self.backbone:
            self.backbone.set_weights(self.network.get_weights())

    def _take_share(self, batch: Batch, fraction: tf.Tensor) -> Metrics:
        # Weights enter as tensors, since XLA cannot take a mirrored variable.
        values = [tf.convert_to_tensor(weight.value) for weight in self.network.weights]
        changes, metrics = self._differentiate(values, batch, fraction, self.optimizer.scale_loss(fraction))
        if self._sums:
            for running, change in zip(self._sums, changes, strict=True):
                running.assign_add(change)
        else:
            self._apply(changes)
        return _all_reduce(metrics)

    def _changes(
        self, values: list[tf.Tensor], batch: Batch, fraction: tf.Tensor, loss_scale: tf.Tensor
    ) -> tuple[list[tf.Tensor], Metrics]:
        """This share's part of the gradients, and after them of batch norm's moves of its statistics."""
        value_of = dict(zip(map(id, self.network.weights), values, strict=True))
        trained = [value_of[id(weight)] for weight in self._trained]
        groups = batch.labels.shape[0] // (self.settings.group_size * self.settings.questions_per_image)
        scope = keras.StatelessScope(list(zip(self.network.weights, values, strict=True)))
        with scope, in_groups(groups), tf.GradientTape() as tape:
            tape.watch(trained)
            total, metrics = objective(self.network, batch, self.settings)
            total *= loss_scale
        gradients = map(tf.convert_to_tensor, tape.gradient(total, trained, unconnected_gradients="zero"))
        moves = (fraction * (scope.get_current_value(old) - value_of[id(old)]) for old in self._statistics)
        return [*gradients, *moves], {name: fraction * value for name, value in metrics.items()}

    def _apply(self, changes: list[tf.Tensor]) -> None:
        gradients, moves = changes[: len(self._trained)], changes[len(self._trained) :]
        if isinstance(self.optimizer, keras.optimizers.LossScaleOptimizer):
            # Keras looks for overflow before it adds up the replicas' gradients. This is NaN on all or none.
            gradients[0] += _all_reduce(tf.add_n([tf.reduce_sum(0 * gradient) for gradient in gradients]))
        self.optimizer.apply(gradients, self._trained)
        for statistic, move in zip(self._statistics, moves and _all_reduce(moves), strict=True):
            statistic.value.assign_add(move)

    def _empty_sums(self) -> None:
        self._apply([running.read_value() for running in self._sums])
        for running in self._sums:
            running.assign(tf.zeros(running.shape))


def _all_reduce(tensors: Any) -> Any:
    context = tf.distribute.get_replica_context()
    return context.all_reduce("SUM", tensors) if context.num_replicas_in_sync > 1 else tensors


def _copy(backbone: keras.Model, precision: str) -> keras.Model:
    with dtype_policy(precision):
        copy = type(backbone).from_config(backbone.get_config())
        copy.build_from_config(backbone.get_build_config())
    copy.set_weights(backbone.get_weights())
    return copy


def _optimizer(settings: TrainingSettings) -> keras.Optimizer:
    rate, beta_2, decay = Trapezoid(settings), settings.beta_2, settings.weight_decay or None
    inner = (
        keras.optimizers.Adam(rate, beta_2=beta_2, weight_decay=decay)
        if settings.optimizer == "adam"
        else keras.optimizers.Muon(
            rate, adam_beta_2=beta_2, adam_weight_decay=decay, weight_decay=decay, momentum=0.9
        )
    )
    return keras.optimizers.LossScaleOptimizer(inner) if settings.precision == "mixed_float16" else inner


def _sum_on_each_replica(weight: keras.Variable) -> tf.Variable:
    return tf.Variable(
        tf.zeros(weight.shape),
        False,
        synchronization=tf.VariableSynchronization.ON_READ,
        aggregation=tf.VariableAggregation.SUM,
    )
