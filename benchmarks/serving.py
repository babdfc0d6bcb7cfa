"""Measures latency and throughput from PNG bytes and text: in Python, through the SavedModel and over gRPC.

Usage: python benchmarks/serving.py MODEL
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from serving_setup import Ask, generate, local_server, through_saved_model

import lgcap_tf
from lgcap_tf.deploy.client import Client
from lgcap_tf.deploy.export import export

type Batch = tuple[list[bytes], list[str]]

BATCH = 64
CLIENTS = 16


def seconds(routes: dict[str, Ask], batches: list[Batch]) -> dict[str, np.ndarray]:
    """Each route's time for each batch. The routes take turns, so that a busy moment slows them alike."""
    times = {name: np.empty(len(batches)) for name in routes}
    for ask in routes.values():
        ask(*batches[0])
    for index, batch in enumerate(batches):
        for name, ask in routes.items():
            start = time.perf_counter()
            ask(*batch)
            times[name][index] = time.perf_counter() - start
    return times


def report(routes: dict[str, Ask], count: int) -> None:
    charts, questions = generate(BATCH)
    singles = [([charts[index % BATCH]], [questions[index % BATCH]]) for index in range(count)]
    latency = seconds(routes, singles)
    distinct = seconds(routes, [(charts, questions)] * 8)
    shared = seconds(routes, [([chart] * BATCH, questions) for chart in charts[:15]])

    print(
        f"| route | median, ms | 99th percentile, ms | questions/s, {BATCH} charts | questions/s, one chart |"
    )
    print("| --- " * 5 + "|")
    for name in routes:
        median, tail = np.percentile(1000 * latency[name], [50, 99])
        rates = (f"{BATCH / times[name].mean():,.0f}" for times in (distinct, shared))
        print(f"| {name} | {median:.1f} | {tail:.1f} | {' | '.join(rates)} |")
    print(
        f"gRPC takes {np.median(latency['gRPC']) / np.median(latency['Python']):.2f} times as long as Python"
    )

    start = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(lambda batch: routes["gRPC"](*batch), singles))
    rate = count / (time.perf_counter() - start)
    print(f"{CLIENTS} threads sending single questions over gRPC: {rate:,.0f} a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--count", type=int, default=500, help="single questions to time on each route")
    args = parser.parse_args()

    model = lgcap_tf.load(args.model)
    with tempfile.TemporaryDirectory() as root:
        version = export(model, Path(root))
        with local_server(Path(root)) as server, Client(server.address) as client:
            routes: dict[str, Ask] = {
                "Python": model.answer,
                "SavedModel": through_saved_model(version),
                "gRPC": client.answer,
            }
            report(routes, args.count)


if __name__ == "__main__":
    main()
