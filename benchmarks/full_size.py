"""Peak memory of `fit` on a generated split of the official train1's size, in the official layout.

Each of 10,000 figures stands ten times, as hard links. The store treats them as 100,000 images.

python benchmarks/full_size.py NEW_FOLDER
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path

from lgcap_tf.data.figureqa import ANNOTATIONS_FILE, QUESTIONS_FILE
from lgcap_tf.synthetic.figures.dataset import GeneratedSplit

DISTINCT, COPIES = 10_000, 10
# Official annotations are mostly bounding boxes, about 8 kB a figure.
BOXES = [{"x": 49.095625, "y": 381.27, "w": 71.78125, "h": 16}] * 130


def write_data(root: Path) -> None:
    GeneratedSplit("validation1", 500, seed=0).write(root)
    GeneratedSplit("train1", DISTINCT, seed=0).write(root)
    folder, offsets = root / "train1", range(0, DISTINCT * COPIES, DISTINCT)
    for index in range(DISTINCT, DISTINCT * COPIES):
        (folder / f"png/{index}.png").hardlink_to(folder / f"png/{index % DISTINCT}.png")

    def repeat(name: str, records: list[dict], opening: str, closing: str) -> None:
        copies = (row | {"image_index": row["image_index"] + by} for by in offsets for row in records)
        with (folder / name).open("w") as file:
            file.writelines(("," if place else opening) + json.dumps(row) for place, row in enumerate(copies))
            file.write(closing)

    pairs = json.loads((folder / QUESTIONS_FILE).read_text())["qa_pairs"]
    annotations = json.loads((folder / ANNOTATIONS_FILE).read_text())
    repeat(QUESTIONS_FILE, pairs, '{"qa_pairs": [', "]}")
    repeat(ANNOTATIONS_FILE, [row | {"general_figure_info": BOXES} for row in annotations], "[", "]")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    write_data(folder / "data")

    places = ["--data-dir", folder / "data", "--cache-dir", folder / "cache", "--out", folder / "run"]
    command = [
        sys.executable,
        "-m",
        "lgcap_tf",
        "fit",
        "--dataset",
        "figureqa",
        "--set",
        "steps=500",
        *places,
    ]
    started = time.monotonic()
    subprocess.run(command, check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024  # Linux counts in KiB
    disk = sum(path.stat().st_size for path in (folder / "cache").iterdir())
    print(f"{time.monotonic() - started:.0f} s, peak memory {peak / 1e9:.2f} GB, stores {disk / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
