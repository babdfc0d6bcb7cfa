"""Write generated data in the official layout."""

import argparse

from lgcap_tf.cli import options
from lgcap_tf.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dataset", required=True, choices=options.DATASETS)
    parser.add_argument(
        "--out", required=True, type=options.path, metavar="DIR", help="a new or empty folder"
    )
    parser.add_argument(
        "--count",
        type=options.whole_number,
        default=10_000,
        metavar="N",
        help="training figures; each other split gets a fifth as many (default: %(default)s)",
    )
    parser.add_argument("--seed", type=options.whole_number, default=0)


def run(args: argparse.Namespace) -> None:
    from lgcap_tf.data.datasets import TRAINING
    from lgcap_tf.synthetic.figures.dataset import SCHEMES, GeneratedSplit
    from lgcap_tf.synthetic.figures.sampling import KINDS

    if args.count == 0:
        raise InputError("--count must be at least 1")
    if args.out.exists() and (not args.out.is_dir() or any(args.out.iterdir())):
        raise InputError(f"{args.out} already exists and is not an empty folder: choose another --out")
    for name in SCHEMES:
        count = args.count if name == TRAINING else max(args.count // 5, len(KINDS))
        GeneratedSplit(name, count, args.seed).write(args.out)
    print(f"Wrote generated {', '.join(SCHEMES)} to {args.out}")
