"""Write a model as the next version of a SavedModel, for `lgcap serve` or TensorFlow Serving."""

import argparse

import lgcap_tf
from lgcap_tf.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument(
        "root", type=options.path, metavar="DIR", help="holds the versions: DIR/1, DIR/2 and so on"
    )


def run(args: argparse.Namespace) -> None:
    model = lgcap_tf.load(args.model)
    from lgcap_tf.deploy.export import export

    print(f"Wrote {export(model, args.root)}")
