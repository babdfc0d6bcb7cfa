"""Answer a question about an image, or name its class."""

import argparse

import lgcap_tf
from lgcap_tf.cli import options
from lgcap_tf.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    options.add_image_and_question(parser)
    parser.add_argument(
        "--explain", type=options.path, metavar="FILE.png", help="draw how the words or the parts were routed"
    )
    options.add_stanza_dir(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    if args.explain:
        options.require_writable(args.explain, options.PICTURE_FORMATS)
        if args.explain.exists() and args.image.exists() and args.explain.samefile(args.image):
            raise InputError(f"--explain {args.explain} would overwrite the image")

    model = lgcap_tf.load(args.model, args.stanza_dir)
    from lgcap_tf.tasks import Classifier

    if isinstance(model, Classifier):
        if args.question is not None:
            raise InputError(f"{args.model} is a classifier, and takes no question")
        (answer,), inputs = model.classify([args.image]), [args.image]
    else:
        if args.question is None:
            raise InputError(f"{args.model} answers questions: give one after the image")
        (answer,), inputs = model.answer([args.image], [args.question]), [args.image, args.question]
    if args.explain:
        model.explain(*inputs).plot(args.explain)
    options.print_answer(answer, args.json)
