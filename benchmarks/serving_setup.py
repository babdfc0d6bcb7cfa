"""What the serving benchmarks and tests share: charts to ask about, and ways to ask an exported model."""

import io
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from PIL import Image

from lgcap_tf.deploy.protocol import SIGNATURE
from lgcap_tf.synthetic.figures.dataset import GeneratedSplit
from lgcap_tf.synthetic.figures.drawing import draw

type Ask = Callable[..., object]  # takes images and, unless the model classifies, questions

LGCAP = [sys.executable, "-m", "lgcap_tf"]


def generate(count: int) -> tuple[list[bytes], list[str]]:
    """Distinct charts as PNG files, and one question about each."""
    charts, questions = [], []
    for index, (figure, facts) in enumerate(GeneratedSplit("validation1", count, seed=0).figures()):
        file = io.BytesIO()
        Image.fromarray(np.array(draw(figure))).save(file, "PNG")
        charts.append(file.getvalue())
        questions.append(facts[index % len(facts)].text)
    return charts, questions


def through_saved_model(path: Path) -> Ask:
    loaded = tf.saved_model.load(str(path))

    def ask(*columns: list[bytes] | list[str]) -> object:
        inputs = dict(zip(("image_bytes", "question"), map(tf.constant, columns), strict=False))
        outputs = loaded.signatures[SIGNATURE](**inputs)
        return {name: value.numpy() for name, value in outputs.items()}

    return ask


def megabytes(pid: int, field: str) -> int:
    """A process's resident memory ("VmRSS"), or its peak ("VmHWM"). Linux only."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 // 10**6


class LocalServer(NamedTuple):
    address: str
    process: subprocess.Popen[str]

    def megabytes(self, field: str = "VmRSS") -> int:
        return megabytes(self.process.pid, field)


@contextmanager
def local_server(root: Path) -> Iterator[LocalServer]:
    command = [*LGCAP, "serve", str(root), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not (process.stdout and (announcement := process.stdout.readline())):
                raise RuntimeError("the server did not start")
            yield LocalServer(announcement.split()[-1], process)
        finally:
            process.terminate()
