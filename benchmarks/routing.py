"""Dynamic routing, forward and backward, beside Efficient-CapsNet's DigitCaps.

Usage: python benchmarks/routing.py CLONE    (a clone of github.com/EscVM/Efficient-CapsNet)
"""

import argparse
import runpy
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from lgcap_tf.layers import DynamicRouting

SIZES = ((64, 1152, 10), (8, 25_088, 20))  # images, capsules of 8 below, capsules of 16 above
_TURNS = 7


def gradients(forward: Callable[[tf.Tensor], tf.Tensor], weights: list[Any], xla: bool) -> Any:
    @tf.function(jit_compile=xla, autograph=False)
    def step(below: tf.Tensor) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(below)
            above = forward(below)
            loss = tf.reduce_sum(tf.square(above))
        return above, tape.gradient(loss, [below, weights])

    return step


def compare(digit_caps: Any, images: int, count: int, capsules: int) -> None:
    below = tf.random.stateless_normal([images, count, 8], [0, 0], stddev=0.3)
    ours, theirs = DynamicRouting(capsules, 16), digit_caps(capsules, 16, routing=3)
    ours.build(below.shape)
    theirs.build((images, 1, 1, count, 8))
    theirs.W.assign(np.concatenate(ours.get_weights()).reshape(theirs.W.shape))
    steps = {}
    for mode, xla in (("", False), (", XLA", True)):
        steps[f"DigitCaps{mode}"] = gradients(lambda u: theirs.call(u[:, None, None]), theirs.weights, xla)
        steps[f"DynamicRouting{mode}"] = gradients(lambda u: ours(u)[0], ours.weights, xla)

    results = [(above, for_below) for above, (for_below, _) in (step(below) for step in steps.values())]
    for result in results[1:]:
        for actual, expected in zip(result, results[0], strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-3 * np.abs(expected).max())

    seconds: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(_TURNS):
        for name, step in steps.items():
            start = time.perf_counter()
            step(below)
            seconds[name].append(time.perf_counter() - start)
    rates = {name: images / statistics.median(times) for name, times in seconds.items()}
    best = {kind: max(rates[kind], rates[f"{kind}, XLA"]) for kind in ("DigitCaps", "DynamicRouting")}
    ratio = best["DynamicRouting"] / best["DigitCaps"]
    print(f"{count:,} to {capsules} capsules, batch {images}: {ratio:.1f} times as fast")
    print(*(f"  {name:20}{rate:9.1f} images/s" for name, rate in rates.items()), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    digit_caps = runpy.run_path(str(parser.parse_args().clone / "utils/layers_hinton.py"))["DigitCaps"]
    for size in SIZES:
        compare(digit_caps, *size)


if __name__ == "__main__":
    main()
