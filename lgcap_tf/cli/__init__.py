"""The `lgcap` command.

Each subcommand is a module with `add_arguments` and `run`. The first line of its docstring is its help.
Modules import TensorFlow inside `run`, so that `--help` is quick.
"""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from lgcap_tf import __version__
from lgcap_tf.errors import InputError
from lgcap_tf.interrupts import Interrupted

COMMANDS = (
    "fit",
    "evaluate",
    "ablate",
    "predict",
    "export",
    "serve",
    "client",
    "generate",
    "parse",
    "train-parser",
)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="lgcap", description="Capsule networks guided by language.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
        summary = (module.__doc__ or "").partition("\n")[0]
        subparser = subparsers.add_parser(name, help=summary, description=module.__doc__)
        module.add_arguments(subparser)
        subparser.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    os.environ["KERAS_BACKEND"] = "tensorflow"  # whatever the user has chosen for other programs
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # so that commands can share a card
    try:
        args.run(args)
    except (InputError, OSError) as error:
        print(f"lgcap: error: {error}", file=sys.stderr)
        return 2
    except Interrupted as interruption:
        print(f"lgcap: interrupted; {interruption}", file=sys.stderr)
        return interruption.status
    except KeyboardInterrupt:
        print("lgcap: interrupted", file=sys.stderr)
        return 130
    return 0
