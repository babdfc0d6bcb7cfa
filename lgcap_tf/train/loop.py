"""The loop of steps, validations and checkpoints, which can be cut off at any moment and taken up again."""

import math
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from tqdm import tqdm

from lgcap_tf.data.batches import Batch, Batches
from lgcap_tf.errors import Diverged
from lgcap_tf.files import replacing
from lgcap_tf.interrupts import Interrupted, deferred_signals
from lgcap_tf.plots.curves import plot_curves
from lgcap_tf.tasks import Task
from lgcap_tf.train.checkpoint import Progress, load_checkpoint, save_checkpoint
from lgcap_tf.train.evaluation import Evaluator
from lgcap_tf.train.event_log import EventLog
from lgcap_tf.train.predictions import Predictions
from lgcap_tf.train.runs import RunFolder
from lgcap_tf.train.sampling import Sampler
from lgcap_tf.train.trainer import Metrics, Trainer

_STEPS_A_REPORT = 50


class Loop:
    """Every worker takes the steps. The chief alone validates and writes.

    The checkpoint is always written first, so the folder's other files never hold what a resumed run lacks.
    """

    def __init__(
        self,
        model: Task,
        trainer: Trainer,
        run: RunFolder,
        training: Batches,
        validation: Batches,
        started: float,
    ) -> None:
        self._model, self._trainer, self._run = model, trainer, run
        self._settings, self._devices = trainer.settings, trainer.devices
        self._training, self._validation = training, validation
        self.progress, self._started = Progress(), started
        self._best_weights: list[np.ndarray] = []
        self._best: Predictions | None = None
        self._unread: list[list[Metrics]] = []  # reading them at every step would make a GPU wait
        self._log = EventLog(run.logs, "generated/" * training.store.generated)
        self._saved_at, self._saved_step = time.monotonic(), 0

    @cached_property
    def evaluate(self) -> Evaluator:
        return Evaluator(self._model)

    def restore(self) -> int:
        """Takes up the checkpoint, if there is one, and returns its step."""
        self.progress.step = self._saved_step = self._devices.ask_chief(self._load)
        if self._devices.workers > 1:
            for variable in self._trainer.variables:
                variable.assign(self._devices.chiefs(np.asarray(variable.numpy())))
        return self.progress.step

    def train(self, sampler: Sampler) -> None:
        step, steps = self.progress.step, self._settings.steps
        batches = sampler.stream(step, self._trainer.shares)
        with tqdm(
            desc="training", total=steps, initial=step, unit=" steps", mininterval=1, smoothing=0.02
        ) as bar:
            while not self._devices.ask_chief(self._validate_and_decide):
                self._step_until_validation(batches, bar)

    def best(self) -> Predictions:
        """Gives the model its best weights, and returns their answers on the validation data."""
        self._model.backbone.set_weights(self._best_weights)
        return self._best or self.evaluate(self._validation)

    def metrics(self) -> dict[str, Any]:
        history = [entry | {"step": int(entry["step"])} for entry in self.progress.history]
        return {
            "training_data": self._training.store.title,
            "validation_data": self._validation.store.title,
            "history": history,
            "best_step": self.progress.best_step,
            "seconds": round(time.monotonic() - self._started),
        }

    def _load(self) -> int:
        if self._run.checkpoint.exists():
            self.progress, self._best_weights = load_checkpoint(self._run.checkpoint, self._trainer.variables)
            self._started -= self.progress.seconds
            self._log.written = len(self.progress.history) - self._validation_is_pending()
        if self._best_weights:  # the run may have been cut off before it wrote them as a model
            backbone = self._model.backbone
            current = backbone.get_weights()
            backbone.set_weights(self._best_weights)
            self._publish(improved=True)
            backbone.set_weights(current)
        return self.progress.step

    def _step_until_validation(self, batches: Iterator[Sequence[Batch]], bar: tqdm) -> None:
        progress = self.progress
        with deferred_signals() as signals:
            while True:
                self._unread.append(self._trainer.step(next(batches)))
                progress.step += 1
                bar.update()
                due = self._validation_is_due()
                if due or progress.step % _STEPS_A_REPORT == 0:
                    self._report(bar)
                overdue = time.monotonic() - self._saved_at >= self._settings.checkpoint_seconds
                # The workers agree on one number: a signal's, or else 1 for a checkpoint.
                call = self._devices.largest(max([*signals, overdue and self._devices.is_chief]))
                if due or call:
                    self._devices.ask_chief(self._save)
                if due or call > 1:
                    break
        if (number := max([call, *signals])) > 1:
            raise Interrupted(f"saved step {progress.step:,}: the same command resumes from there", number)

    def _validation_is_due(self) -> bool:
        step = self.progress.step
        return step > 0 and (step % self._settings.validate_every == 0 or step == self._settings.steps)

    def _validation_is_pending(self) -> bool:
        history = self.progress.history
        return bool(history) and self._validation_is_due() and "validation_accuracy" not in history[-1]

    def _validate_and_decide(self) -> bool:
        """Whether training is over."""
        progress = self.progress
        if self._validation_is_pending():
            self._trainer.update_backbone()
            predictions = self.evaluate(self._validation)
            accuracy = progress.history[-1]["validation_accuracy"] = predictions.accuracy
            progress.stale = 0 if accuracy > progress.best_accuracy else progress.stale + 1
            # A small validation set often ties, and then the model that has trained longer is the better bet.
            if improved := accuracy >= progress.best_accuracy:
                progress.best_step, progress.best_accuracy = progress.step, accuracy
                self._best, self._best_weights = predictions, self._model.backbone.get_weights()
            self._save()
            self._publish(improved)
        return progress.step >= self._settings.steps or progress.stale == self._settings.patience

    def _read_metrics(self) -> None:
        for rounds in self._unread:
            self.progress.recent.append({name: sum(float(one[name]) for one in rounds) for name in rounds[0]})
            if not all(map(math.isfinite, self.progress.recent[-1].values())):
                raise self._diverged("the loss is")
        self._unread.clear()

    def _report(self, bar: tqdm) -> None:
        self._read_metrics()
        progress, recent = self.progress, self.progress.recent
        means = {name: float(np.mean([metrics[name] for metrics in recent])) for name in sorted(recent[0])}
        progress.history.append({"step": progress.step, **means})
        recent.clear()
        scores = (entry.get("validation_accuracy") for entry in reversed(progress.history))
        last = next((score for score in scores if score is not None), None)
        shown = {} if last is None else {self._validation.store.title: f"{last:.1%}"}
        loss = means.get("answer_loss", means.get("margin_loss"))
        bar.set_postfix(shown | {"loss": f"{loss:.3f}"}, refresh=False)

    def _save(self) -> None:
        self._read_metrics()
        progress, variables = self.progress, self._trainer.variables
        if not all(np.isfinite(variable.numpy()).all() for variable in variables):
            raise self._diverged("the weights are")
        progress.seconds = time.monotonic() - self._started
        save_checkpoint(self._run.checkpoint, progress, variables, self._best_weights)
        self._saved_at, self._saved_step = time.monotonic(), progress.step
        self._log.catch_up(progress.history[: len(progress.history) - self._validation_is_pending()])

    def _publish(self, improved: bool) -> None:
        if improved:
            with replacing(self._run.model) as partial:
                self._model.save(partial)
        self._run.write_metrics(self.metrics())
        plot_curves(self.metrics(), self._run.curves)

    def _diverged(self, subject: str) -> Diverged:
        kept = f"; {self._run.path} keeps its checkpoint of step {self._saved_step:,}" * bool(
            self._saved_step
        )
        return Diverged(
            f"{subject} not finite by step {self.progress.step:,}: "
            f"start another run with a lower training.learning_rate{kept}"
        )
