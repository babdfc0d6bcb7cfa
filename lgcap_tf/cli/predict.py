"""Answer a question about an image."""

import argparse

import lgcap_tf
from lgcap_tf.cli import options
from lgcap_tf.errors import InputError

_PICTURE_FORMATS = (".png", ".jpg", ".jpeg", ".pdf", ".svg")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("image", type=options.path, metavar="IMAGE")
    parser.add_argument("question", metavar="QUESTION")
    parser.add_argument(
        "--explain", type=options.path, metavar="FILE.png", help="draw how the question was routed"
    )
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    if args.explain:
        options.require_writable(args.explain, _PICTURE_FORMATS)
        if args.explain.exists() and args.image.exists() and args.explain.samefile(args.image):
            raise InputError(f"--explain {args.explain} would overwrite the image")

    model = lgcap_tf.load(args.model)
    (answer,) = model.answer([args.image], [args.question])
    if args.explain:
        model.explain(args.image, args.question).plot(args.explain)
    options.print_answer(answer, args.json)
