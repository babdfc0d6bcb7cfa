"""Where training runs: a CPU, logical CPU devices, a machine's GPUs, or several workers."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, Literal

import msgspec
import numpy as np
import tensorflow as tf

from lgcap_tf.errors import InputError

type _Job = Literal["chief", "worker"]
_EXAMPLE = '{"cluster": {"worker": ["HOST:PORT", "HOST:PORT"]}, "task": {"type": "worker", "index": 0}}'
_LOST_CONTACT = (
    tf.errors.UnavailableError,
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
)


class _Task(msgspec.Struct):
    type: _Job
    index: int


class _TfConfig(msgspec.Struct):
    cluster: dict[_Job, list[str]]
    task: _Task


class Devices:
    """A strategy, and what its workers tell each other. With one process, that is the chief."""

    def __init__(self, strategy: tf.distribute.Strategy | None = None) -> None:
        self.is_distributed = strategy is not None
        self.strategy = strategy or tf.distribute.get_strategy()
        self.replicas = self.strategy.num_replicas_in_sync
        numbers = self.strategy.experimental_distribute_values_from_function(
            lambda context: context.replica_id_in_sync_group
        )
        self.own_replicas = [int(number) for number in self.strategy.experimental_local_results(numbers)]
        self.workers, self.is_chief = self.replicas // len(self.own_replicas), self.own_replicas[0] == 0

    def __str__(self) -> str:
        on_gpus = self.is_distributed and "GPU" in self.strategy.extended.worker_devices[0]
        count, kind = len(self.own_replicas), "GPU" if on_gpus else "logical CPU device"
        local = f"{count} {kind}{'s' * (count > 1)}" if on_gpus or count > 1 else "the CPU"
        if self.workers > 1:
            return f"{local} of each of {self.workers} workers (MultiWorkerMirroredStrategy)"
        return f"{local} (MirroredStrategy)" if self.is_distributed else local

    def spread(self, values: Sequence[Any]) -> Any:
        """One of `values` for each of this worker's replicas."""
        return self.strategy.experimental_distribute_values_from_function(
            lambda context: values[context.replica_id_in_sync_group - self.own_replicas[0]]
        )

    def largest(self, number: int) -> int:
        """The largest of the numbers that the workers give."""
        return int(
            self._sum(np.where(np.arange(self.replicas) == self.own_replicas[0], int(number), 0)).max()
        )

    def chiefs(self, array: np.ndarray) -> np.ndarray:
        """The chief's `array`. The other workers give any of the same shape."""
        return self._sum(array if self.is_chief else np.zeros_like(array))

    def ask_chief[T](self, function: Callable[[], T]) -> T:
        """Calls `function` on the chief alone. Every worker gets its plain result, or its refusal."""
        if self.workers == 1:
            return function()
        try:
            text = json.dumps({"result": function() if self.is_chief else None})
        except (InputError, OSError) as error:
            text = json.dumps({"error": str(error)})
        codes = np.resize(np.array(list(text.encode())), self.chiefs(np.array(len(text))))
        reply = json.loads(bytes(self.chiefs(codes).tolist()))
        if "error" in reply:
            raise InputError(reply["error"])
        return reply["result"]

    @contextmanager
    def explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.ResourceExhaustedError as error:
            raise InputError(
                "out of memory: free the device or, if it was training, raise training.pieces"
            ) from error
        except _LOST_CONTACT as error:
            if self.workers == 1:
                raise
            raise InputError("lost contact with another worker: start them all again, to resume") from error

    def _sum(self, array: np.ndarray) -> np.ndarray:
        if self.workers == 1:
            return array
        values = [tf.constant(array), *[tf.zeros_like(array)] * (len(self.own_replicas) - 1)]
        return self.strategy.reduce("SUM", self.spread(values), axis=None).numpy()


@cache
def choose_devices(strategy: str, replicas: int | None) -> Devices:
    """Call it before anything else uses TensorFlow, which then fixes its devices."""
    if replicas and strategy == "multi-worker":
        raise InputError("--replicas makes logical CPU devices in one process, and cannot have workers")
    if replicas:
        return Devices(
            tf.distribute.MirroredStrategy(_logical_cpus(replicas), tf.distribute.ReductionToOneDevice())
        )
    gpus = tf.config.list_physical_devices("GPU")
    if gpus:
        tf.config.experimental.enable_op_determinism()
    else:
        _point_out_an_unusable_card()
    if strategy == "multi-worker":
        return Devices(_join_cluster())
    if "TF_CONFIG" in os.environ:
        print("TF_CONFIG is unused without --strategy multi-worker", file=sys.stderr)
    if not gpus and strategy == "auto":
        return Devices()
    return Devices(tf.distribute.MirroredStrategy([f"GPU:{at}" for at in range(len(gpus))] or ["CPU:0"]))


def _logical_cpus(count: int) -> list[str]:
    names, cpu = [f"CPU:{at}" for at in range(count)], tf.config.list_physical_devices("CPU")[0]
    try:
        tf.config.set_visible_devices([], "GPU")
        if count > 1:
            tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * count)
    except RuntimeError as error:
        raise InputError("--replicas needs a process that has not used TensorFlow yet") from error
    return names


def _join_cluster() -> tf.distribute.Strategy:
    if not os.environ.get("TF_CONFIG"):
        raise InputError(f"--strategy multi-worker needs the variable TF_CONFIG, such as {_EXAMPLE}")
    try:
        config = msgspec.json.decode(os.environ["TF_CONFIG"], type=_TfConfig, strict=False)
    except msgspec.DecodeError as error:
        raise InputError(f"TF_CONFIG: {error}; it should look like {_EXAMPLE}") from error
    addresses, task = [address for job in config.cluster.values() for address in job], config.task
    if not 0 <= task.index < len(config.cluster.get(task.type, [])):
        raise InputError(f"TF_CONFIG: the cluster has no {task.type} {task.index}")
    if len(set(addresses)) < len(addresses) or not all(at.rpartition(":")[2].isdecimal() for at in addresses):
        raise InputError("TF_CONFIG: every worker needs a HOST:PORT of its own")
    print(f"Waiting until all the workers have started: {', '.join(addresses)}", file=sys.stderr)
    try:
        strategy = tf.distribute.MultiWorkerMirroredStrategy()
    except (tf.errors.OpError, ValueError) as error:
        own = config.cluster[task.type][task.index]
        raise InputError(f"cannot join the workers as {own}: {str(error).splitlines()[0]}") from error
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # TensorFlow has taken it, only to log it
    return strategy


def _point_out_an_unusable_card() -> None:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False).stdout
    if listing.startswith("GPU"):
        print(
            f"TensorFlow cannot use this machine's {listing.partition(' (')[0]}. In the clone, "
            'pip install -c requirements.txt -e ".[gpu]" adds its CUDA libraries. If that does not help, '
            "check CUDA_VISIBLE_DEVICES, and set TF_CPP_MIN_LOG_LEVEL=0 to see what TensorFlow lacks.",
            file=sys.stderr,
        )
