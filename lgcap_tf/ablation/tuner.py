"""Runs a study's trials through keras-tuner: alone, as its chief or as one of its workers.

keras-tuner's own files are not written atomically, so they are thrown away. The run folders say what is left
to do, and every command makes a new oracle from them.
"""

import sys
from collections.abc import Callable
from tempfile import TemporaryDirectory

import grpc
import keras_tuner
from keras_tuner.engine.base_tuner import BaseTuner
from keras_tuner.engine.trial import Trial as TunerTrial
from keras_tuner.engine.trial import TrialStatus

from lgcap_tf.ablation.oracle import PlanOracle
from lgcap_tf.ablation.plan import Plan, Trial
from lgcap_tf.ablation.roles import chief_address
from lgcap_tf.ablation.study import Basis, StudyFolder
from lgcap_tf.errors import InputError

_PROBE_SECONDS = 2

type Train = Callable[[Trial], float | None]  # the validation accuracy, or None for a trial that diverged


class StudyTuner(BaseTuner):
    def __init__(self, study: StudyFolder, plan: Plan, train: Train) -> None:
        self._study, self._train, self._scratch = study, train, TemporaryDirectory()
        self._trials = {trial.name: trial for trial in plan.trials}
        self._pending = [trial.name for trial in plan.trials if not study.is_over(trial)]
        self._error: Exception | None = None
        self._scored = False
        super().__init__(PlanOracle(list(self._trials), self._pending), directory=self._scratch.name)

    def run_alone(self) -> None:
        with self._scratch:
            self.search()

    def run_as_chief(self) -> None:
        with self._scratch:
            if self._pending:
                print(f"Handing out {len(self._pending)} runs at {chief_address()}", file=sys.stderr)
                try:
                    self.search()
                except RuntimeError as error:
                    raise InputError(f"the chief cannot listen at {chief_address()}") from error
        if self.oracle.failure:
            raise InputError(self.oracle.failure)

    def run_as_worker(self, basis: Basis) -> None:
        with self._scratch:
            # A chief with nothing to hand out has gone, unless it waits for this worker's last report.
            if not self._pending and not _chief_is_listening():
                self._study.require_same(basis)
                return
            print(f"Waiting for the chief at {chief_address()}", file=sys.stderr)
            try:
                self._require_the_chiefs_study(basis)
                self.search()
            except grpc.RpcError as error:
                raise InputError(f"the chief at {chief_address()} does not answer") from error
            except keras_tuner.errors.FatalError as error:
                raise InputError(str(error)) from error

    def run_trial(self, trial: TunerTrial) -> float:
        """Keeps an error for the end. keras-tuner would print its traceback and go on to the next trial."""
        values, accuracy = trial.hyperparameters.values, None
        try:
            accuracy = self._train(self._trials[values["trial"]])
        except Exception as error:
            self._error = error
            # Of a trial's fields, only these reach the chief.
            cause = str(error).partition("\n")[0].encode(errors="replace").decode()
            values["failure"] = f"{values['trial']} failed on {self.tuner_id}: {cause}"
        if self.oracle.get_space()["chief"] != values["chief"]:  # the new one has numbered its trials anew
            raise keras_tuner.errors.FatalError("the chief was restarted: start this worker again")
        self._scored = accuracy is not None
        return accuracy or 0.0

    def on_trial_end(self, trial: TunerTrial) -> None:
        if not self._scored:
            trial.status = TrialStatus.FAILED
        super().on_trial_end(trial)

    def on_search_end(self) -> None:
        if self._error:
            raise self._error

    def _require_the_chiefs_study(self, basis: Basis) -> None:
        planned = next(entry.values for entry in self.oracle.get_space().space if entry.name == "trial")
        self._study.require_same(basis)
        if planned != list(self._trials):
            raise InputError("the chief has other variants, trials or seeds: give workers the same options")


def _chief_is_listening() -> bool:
    with grpc.insecure_channel(chief_address()) as channel:
        try:
            grpc.channel_ready_future(channel).result(_PROBE_SECONDS)
        except grpc.FutureTimeoutError:
            return False
    return True
