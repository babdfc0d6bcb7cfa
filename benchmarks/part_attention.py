"""How much of a part word's attention falls on that part, in generated test objects.

Usage: python benchmarks/part_attention.py MODEL [--objects N]
"""

import argparse
from collections import defaultdict
from collections.abc import Iterable
from itertools import batched

import numpy as np

import lgcap_tf
from lgcap_tf.models.diagnostics import spread_over_pixels
from lgcap_tf.settings import ObjectSettings
from lgcap_tf.synthetic.objects.dataset import PartView, part_views
from lgcap_tf.tasks import Task

COLUMNS = ("its own word", "the other words", "even over the object", "even over the image")


def shares(model: Task, views: Iterable[PartView]) -> dict[str, list[tuple[float, ...]]]:
    """For each part word, the `COLUMNS` in every view that shows the part."""
    centres = model.backbone.primary.cell_centres(model.preprocessor.size)
    found: dict[str, list[tuple[float, ...]]] = defaultdict(list)
    for some in batched(views, model.batch_size):
        pixels = np.stack([model.preprocessor.encode_pixels(view.pixels)["pixels"] for view in some])
        for view, cells in zip(some, model.backbone({"pixels": pixels})["attention"].numpy(), strict=True):
            attention = spread_over_pixels(cells, centres, len(view.parts))
            for index, word in enumerate(view.part_names):
                if word in model.part_words and (mask := view.parts == index).any():
                    on_part, own = attention[:, mask].sum(axis=1), model.part_words.index(word)
                    others = np.delete(on_part, own).mean()
                    found[word].append((on_part[own], others, mask[view.parts >= 0].mean(), mask.mean()))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--objects", type=int, default=25, help="of each category")
    args = parser.parse_args()
    views = part_views(ObjectSettings(1, 1, 1, test_objects=args.objects, seed=0))
    found = shares(lgcap_tf.load(args.model), views)
    means = {word: np.mean(rows, axis=0) for word, rows in sorted(found.items())}
    print("| attention on the part |", " | ".join(COLUMNS), "|\n|" + " --- |" * 5)
    for name, row in [*means.items(), (f"mean of {len(means)} parts", np.mean(list(means.values()), axis=0))]:
        print(f"| {name} |", " | ".join(f"{share:.1%}" for share in row), "|")
    ahead = sum(own > others for own, others, *_ in means.values())
    print(f"\n{ahead} of {len(means)} words look at their part more than the other words do.")


if __name__ == "__main__":
    main()
