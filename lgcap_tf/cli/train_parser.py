"""Train the built-in tagger and dependency parser on Universal Dependencies treebanks."""

import argparse
import time

from lgcap_tf.cli import options
from lgcap_tf.errors import InputError
from lgcap_tf.startup import start_tensorflow


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--treebanks",
        type=options.path,
        required=True,
        metavar="DIR",
        help="holds *train.conllu and *dev.conllu files, plain or gzipped",
    )
    parser.add_argument(
        "--out", type=options.path, required=True, metavar="FILE", help="the .npz file to write"
    )
    parser.add_argument(
        "--init", type=options.path, metavar="FILE", help="a parser's .npz file to fine-tune; adds new words"
    )
    parser.add_argument("--epochs", type=int, default=40, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--seed", type=options.whole_number, default=0, metavar="N", help="default: %(default)s"
    )


def run(args: argparse.Namespace) -> None:
    if args.epochs < 1:
        raise InputError(f"--epochs must be at least 1, not {args.epochs}")
    if not args.treebanks.is_dir():
        raise InputError(f"{args.treebanks} is not a folder")
    if args.out.is_dir():
        raise InputError(f"{args.out} is a folder; --out names a file")
    if args.init and not args.init.is_file():
        raise InputError(f"{args.init} is not a file; --init names a parser's .npz file")

    start_tensorflow()
    from lgcap_tf.language.parser import weights
    from lgcap_tf.language.parser.training import train
    from lgcap_tf.language.parser.treebank import read_split

    start = time.monotonic()
    init = weights.load(args.init) if args.init else None
    treebank, dev = read_split(args.treebanks, "train"), read_split(args.treebanks, "dev")
    args.out.parent.mkdir(parents=True, exist_ok=True)
    for epoch, scores in enumerate(train(treebank, dev, args.out, args.epochs, args.seed, init), 1):
        print(f"epoch {epoch}/{args.epochs}, {time.monotonic() - start:.0f} s: dev {scores}", flush=True)
    print(f"The epoch with the best UAS is in {args.out}")
