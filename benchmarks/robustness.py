"""Accuracy by figure type when a split's figures are compressed or rescaled.

python benchmarks/robustness.py MODEL SPLIT_FOLDER
"""

import argparse
import io
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

import lgcap_tf
from lgcap_tf.data.figureqa import find_splits
from lgcap_tf.data.records import Example


def jpeg(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=75)
    return file.getvalue()


CHANGES: dict[str, Callable[[Image.Image], Image.Image | bytes]] = {
    "original": lambda image: image,
    "JPEG, quality 75": jpeg,
    "half the size": lambda image: image.resize((image.width // 2, image.height // 2)),
    "twice the size": lambda image: image.resize((image.width * 2, image.height * 2)),
}


def on_white(example: Example) -> Image.Image:
    assert isinstance(example.image, Path)
    image = Image.open(example.image).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("split", type=Path)
    args = parser.parse_args()
    model, (split,) = lgcap_tf.load(args.model), find_splits(args.split).values()

    hits: dict[str, dict[str, list[bool]]] = {name: defaultdict(list) for name in CHANGES}
    for example in split.read().items:
        image = on_white(example)
        for name, change in CHANGES.items():
            answers = model.answer([change(image)], [question.text for question in example.questions])
            hits[name][example.kind] += [
                a.text == q.answer for a, q in zip(answers, example.questions, strict=True)
            ]

    print("", *hits["original"], sep=" | ")
    for name, by_kind in hits.items():
        print(name, *(f"{100 * np.mean(right):.1f}" for right in by_kind.values()), sep=" | ")


if __name__ == "__main__":
    main()
