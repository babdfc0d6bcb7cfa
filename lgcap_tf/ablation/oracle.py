"""The keras-tuner oracle that hands out a study's trials."""

import uuid
from collections.abc import Sequence
from typing import Any

import keras_tuner
from keras_tuner.engine.trial import Trial, TrialStatus


class PlanOracle(keras_tuner.Oracle):
    """Gives each of `pending` to one tuner, in order, and nothing more once a trial has failed.

    keras-tuner's GridSearchOracle will not do: it leaves a third worker idle, and does not save its place.
    """

    def __init__(self, planned: Sequence[str], pending: Sequence[str]) -> None:
        space = keras_tuner.HyperParameters()
        space.Choice("trial", list(planned))
        space.Fixed("chief", uuid.uuid4().hex)  # tells a worker when the chief has been restarted
        super().__init__("val_accuracy", hyperparameters=space, max_consecutive_failed_trials=None)
        self.verbose, self._pending = 0, list(pending)
        self.failure: str | None = None

    def populate_space(self, trial_id: str) -> dict[str, Any]:
        if self.failure or not self._pending:
            return {"status": TrialStatus.STOPPED, "values": None}
        return {"status": TrialStatus.RUNNING, "values": {"trial": self._pending.pop(0)}}

    @keras_tuner.synchronized
    def end_trial(self, trial: Trial) -> None:
        self.failure = self.failure or trial.hyperparameters.values.get("failure")
        super().end_trial(trial)
