"""For speed.py: runs PReFIL from a clone, in its FigureQA configuration, with random weights and inputs.

Reads lines such as `train channels_last 16 1` (task, layout, batch, repeats), and prints one after each.
"""

import importlib
import os
import sys
from collections.abc import Callable
from functools import cache
from typing import Any
from unittest import mock

import torch

_PIXELS, _WORDS, _VOCABULARY = (3, 224, 320), 8, 90


@cache
def prepare(config: Any, task: str, layout: str, batch: int) -> Callable[[], object]:
    memory_format = getattr(torch, layout)
    with mock.patch.object(torch.nn.Module, "cuda", lambda module: module):  # it takes a GPU for granted
        network = config.use_model(_VOCABULARY, 1, config)
    network.to(memory_format=memory_format).train(task == "train")
    images = torch.randn(batch, *_PIXELS).contiguous(memory_format=memory_format)
    inputs = images, torch.randint(_VOCABULARY, (batch, _WORDS)), torch.full((batch,), _WORDS)
    answers, optimizer = torch.rand(batch, 1).round(), config.optimizer(network.parameters(), lr=config.lr)

    def train() -> None:
        optimizer.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(network(*inputs), answers).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), config.grad_clip)
        optimizer.step()

    @torch.inference_mode()
    def answer() -> None:
        network(*inputs)

    return train if task == "train" else answer


def main() -> None:
    sys.path.insert(0, sys.argv[1])
    config = importlib.import_module("configs.config_FigureQA")
    # Torch would count two threads of one core as one, and denormal numbers would slow it down.
    torch.set_num_threads(os.process_cpu_count() or 1)
    torch.set_flush_denormal(True)
    print("ready", flush=True)
    for task, layout, batch, repeats in map(str.split, sys.stdin):
        for _ in range(int(repeats)):
            prepare(config, task, layout, int(batch))()
        print("done", flush=True)


if __name__ == "__main__":
    main()
