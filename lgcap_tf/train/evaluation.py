"""Runs a model over a store. Every question is counted once."""

import numpy as np
import tensorflow as tf

from lgcap_tf.data.batches import Batches
from lgcap_tf.models.diagnostics import parse_agreement
from lgcap_tf.parallel import map_on_all_cores
from lgcap_tf.tasks import Classifier, Task
from lgcap_tf.train.predictions import ClassPredictions, Predictions, QuestionPredictions


class Evaluator:
    """`options` go to the backbone."""

    def __init__(self, model: Task, **options: bool) -> None:
        classifies = isinstance(model, Classifier)

        def forward(inputs: dict[str, tf.Tensor]) -> tuple[tf.Tensor, ...]:
            outputs = model.backbone(inputs, **options)
            counts = () if classifies else parse_agreement(outputs["fields"], inputs["groups"])
            return tf.argmax(outputs["logits"], axis=1), *counts

        self._labels, self._batch_size = list(model.labels), model.batch_size
        self._kind: type[Predictions] = ClassPredictions if classifies else QuestionPredictions
        self._forward = tf.function(forward, autograph=False).get_concrete_function(model.backbone_spec())

    def __call__(self, batches: Batches) -> Predictions:
        results = map_on_all_cores(
            lambda batch: (batch.labels, *self._forward(tf.nest.map_structure(tf.constant, batch.inputs))),
            batches.in_order(self._batch_size),
            at_most=3,  # each batch already spreads over the cores
        )
        truth, predicted, *counts = zip(*results, strict=True)
        totals = (np.sum(count, axis=0) for count in counts)
        return self._kind(
            batches.store, self._labels, np.concatenate(predicted), np.concatenate(truth), *totals
        )
