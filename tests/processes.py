"""Runs `lgcap` in processes of its own, as devices, workers and signals need."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

_WATCHED = Path(__file__).with_name("watched_fit.py")


class Command:
    def __init__(self, *arguments, watched=False, **variables):
        self._output = TemporaryFile()  # noqa: SIM115
        program = [_WATCHED] if watched else ["-m", "lgcap_tf"]
        self.process = subprocess.Popen(
            [sys.executable, *program, *map(str, arguments)],
            stdout=self._output,
            stderr=subprocess.STDOUT,
            env=os.environ | variables,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @property
    def output(self):
        return os.pread(self._output.fileno(), 10**7, 0).decode(errors="replace")

    def wait_until(self, condition):
        """False if the command ended first."""
        deadline = time.monotonic() + 600
        while not condition():
            assert time.monotonic() < deadline, self.output
            if self.process.poll() is not None:
                return False
            time.sleep(0.002)
        return True

    def finish(self, status=0):
        with self:
            assert self.process.wait(600) == status, self.output
        assert "Traceback" not in self.output, self.output
        return self.output


@contextmanager
def two_workers(*arguments, second=(), **options):
    """`second` are more arguments for the worker that is not the chief."""
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        cluster = {"worker": [f"127.0.0.1:{free.getsockname()[1]}" for free in (one, other)]}

    def start(index, *more):
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        return Command(*arguments, "--strategy", "multi-worker", *more, TF_CONFIG=config, **options)

    with start(0) as chief, start(1, *second) as worker:
        yield chief, worker


def checkpoint_of(run):
    """Its arrays, and its progress without the clock."""
    with np.load(run / "checkpoint.npz") as file:
        arrays = dict(file)
    return arrays, json.loads(arrays.pop("progress").item()) | {"seconds": None}


def step_of(run):
    return checkpoint_of(run)[1]["step"] if (run / "checkpoint.npz").exists() else 0


def assert_same_result(run, reference):
    np.testing.assert_equal(checkpoint_of(run), checkpoint_of(reference))
    ours, theirs = (json.loads((folder / "metrics.json").read_text()) for folder in (run, reference))
    assert ours | {"seconds": None} == theirs | {"seconds": None}
