"""Times every feature through each interface, and the ratios that have targets. Prints Markdown tables.

Usage: python benchmarks/speed.py --prefil CLONE --sample SAMPLE [--python PYTHON] [--only NAME...]

features  generating, stores, evaluating, parsing, answering, explaining, export, gRPC and start-up
steps     a training step of each recipe
peer      the preset beside PReFIL. It alone needs --prefil and --sample
paper     a FigureQA step at the paper's size, beside a literal Keras version
runs      real runs of `fit`: their wait for input, and what ten times the data costs. Linux only
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from timing import TARGET_COLUMNS, print_table

from lgcap_tf.startup import start_tensorflow

SECTIONS = ("features", "steps", "peer", "paper", "runs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS, metavar="NAME")
    parser.add_argument("--prefil", type=Path, metavar="CLONE", help="of github.com/kushalkafle/PReFIL")
    parser.add_argument("--sample", type=Path, help="an official split, with png/ and qa_pairs.json")
    parser.add_argument("--python", default=sys.executable, help="for PReFIL, with torch and torchvision")
    args = parser.parse_args()
    if "peer" in args.only and not all(path and path.is_dir() for path in (args.prefil, args.sample)):
        parser.error("give the folders --prefil and --sample, or leave out peer with --only")

    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # a GPU returns before it has finished, and PReFIL gets none
    start_tensorflow()
    import speed_features as features
    import speed_peer as peer
    import speed_training as training

    for name in args.only:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            title, columns, rows = {
                "features": ("Features", features.COLUMNS, features.rows(folder)),
                "steps": ("A training step", training.STEP_COLUMNS, training.steps()),
                "peer": (
                    "Beside PReFIL",
                    TARGET_COLUMNS,
                    peer.rows(folder, args.sample, args.prefil, args.python),
                ),
                "paper": ("Beside a literal version of the paper", TARGET_COLUMNS, training.paper()),
                "runs": ("Training runs", TARGET_COLUMNS, training.runs(folder)),
            }[name]
            print_table(title, columns, rows)


if __name__ == "__main__":
    main()
