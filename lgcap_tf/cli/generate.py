"""Write generated data in the official layout."""

import argparse

from lgcap_tf.cli import options
from lgcap_tf.data.datasets import NOT_GENERATED
from lgcap_tf.errors import InputError

_FIGURES, _SCENES, _OBJECTS = 10_000, 200, 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dataset", required=True, choices=options.DATASETS)
    parser.add_argument(
        "--out", required=True, type=options.path, metavar="DIR", help="a new or empty folder"
    )
    parser.add_argument(
        "--count",
        type=options.whole_number,
        metavar="N",
        help=f"training figures (default: {_FIGURES}), training scenes (default: {_SCENES}), "
        f"or objects of each category (default: {_OBJECTS})",
    )
    parser.add_argument("--seed", type=options.whole_number, default=0)


def run(args: argparse.Namespace) -> None:
    if args.dataset == "vqa":
        raise InputError(NOT_GENERATED)
    if args.count == 0:
        raise InputError("--count must be at least 1")
    if args.out.exists() and (not args.out.is_dir() or any(args.out.iterdir())):
        raise InputError(f"{args.out} already exists and is not an empty folder: choose another --out")
    if args.dataset == "figureqa":
        from lgcap_tf.synthetic.figures.dataset import write_splits

        write_splits(args.out, args.count or _FIGURES, args.seed)
    elif args.dataset in ("clevr", "clevr-cogent"):
        from lgcap_tf.synthetic.scenes import dataset as scenes

        scenes.write_splits(args.out, args.dataset == "clevr-cogent", args.count or _SCENES, args.seed)
    else:
        from lgcap_tf.synthetic.objects.dataset import write_objects

        write_objects(args.out, args.dataset, args.count or _OBJECTS, args.seed)
    print(f"Wrote generated {args.dataset} data to {args.out}")
