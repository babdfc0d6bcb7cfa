"""Loads `lgcap serve` with good and bad requests while a new version is exported, and watches its memory.

Usage: python benchmarks/soak.py MODEL        (Linux; exits 1 if any reply is wrong)
"""

import argparse
import itertools
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import NamedTuple

from serving_setup import LGCAP, LocalServer, generate, local_server

import lgcap_tf
from lgcap_tf.deploy.client import Client
from lgcap_tf.deploy.export import export
from lgcap_tf.deploy.protocol import ServingError
from lgcap_tf.tasks import Answer

CLIENTS = 16
WRONG = "wrong"

_LOAD_SECONDS = 600


class Case(NamedTuple):
    image: bytes
    question: str
    expected: Answer | str  # or a part of the refusal


class Sample(NamedTuple):
    replies: int
    version: int
    megabytes: int


def mix_cases(charts: Sequence[bytes], questions: Sequence[str], answers: Sequence[Answer]) -> list[Case]:
    """Every tenth case is bad."""
    good = itertools.cycle(map(Case, charts, questions, answers))
    bad = [
        Case(charts[0][: len(charts[0]) // 2], questions[0], "truncated"),
        Case(b"plain text", questions[0], "not a PNG"),
        Case(b"", questions[0], "image is empty"),
        Case(charts[0], "?", "question is empty"),
        Case(charts[0], "red " * 200, "200 words"),
    ]
    return [case for one in bad * 2 for case in (*itertools.islice(good, 9), one)]


def outcome(client: Client, case: Case) -> str:
    try:
        (answer,) = client.answer([case.image], [case.question])
    except (lgcap_tf.InputError, ServingError) as error:
        return "refused" if isinstance(case.expected, str) and case.expected in str(error) else WRONG
    if (
        isinstance(case.expected, str)
        or answer._replace(probability=case.expected.probability) != case.expected
    ):
        return WRONG
    return "answered" if abs(answer.probability - case.expected.probability) < 1e-4 else WRONG


def soak(
    server: LocalServer, cases: Sequence[Case], requests: int, publish: Callable[[], object]
) -> tuple[Counter[str], list[Sample]]:
    """Sends `requests`, or as many more as it takes for a fifth of that number to follow the new version."""
    outcomes: list[str] = []
    tickets, total = itertools.count(), sys.maxsize

    def send() -> None:
        with Client(server.address, retries=0) as client:  # a retry would hide a dropped request
            while (ticket := next(tickets)) < total:
                outcomes.append(outcome(client, cases[ticket % len(cases)]))

    with Client(server.address) as monitor, ThreadPoolExecutor(CLIENTS + 1) as pool:

        def sample() -> Sample:
            return Sample(len(outcomes), monitor.versions()[-1], server.megabytes())

        samples, deadline = [sample()], time.monotonic() + _LOAD_SECONDS
        jobs = [pool.submit(job) for job in [publish] + [send] * CLIENTS]
        try:
            while wait(jobs, timeout=0.5).not_done:
                samples.append(sample())
                if total == sys.maxsize and samples[-1].version != samples[0].version:
                    total = max(requests, len(outcomes) + requests // 5)
                if total == sys.maxsize and time.monotonic() > deadline:
                    raise TimeoutError("the new version was never served")
        finally:
            total = 0
        for job in jobs:
            job.result()
        return Counter(outcomes), [*samples, sample()]


def copy_version(source: Path, target: Path) -> None:
    Path(shutil.copytree(source, target.with_name("copying"))).rename(target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--requests", type=int, default=5000)
    parser.add_argument("--swaps", type=int, default=8, help="further changes of version, under load")
    args = parser.parse_args()

    model = lgcap_tf.load(args.model)
    charts, questions = generate(90)
    cases = mix_cases(charts, questions, model.answer(charts, questions))
    with tempfile.TemporaryDirectory() as root:
        first = export(model, Path(root))
        with local_server(Path(root)) as server:
            command = [*LGCAP, "export", args.model, root]
            counts, samples = soak(server, cases, args.requests, lambda: subprocess.run(command, check=True))
            print(f"{counts.total():,} requests from {CLIENTS} clients: {dict(counts)}")
            print(*samples[: -1 : max(1, len(samples) // 12)], samples[-1], sep="\n")
            for number in range(3, 3 + args.swaps):
                more, samples = soak(
                    server, cases, 200, partial(copy_version, first, Path(root, str(number)))
                )
                counts += more
                print(samples[-1])
            print(f"In all: {dict(counts)}. Peak memory: {server.megabytes('VmHWM')} MB")
    sys.exit(WRONG in counts)


if __name__ == "__main__":
    main()
