"""Ask TensorFlow Serving, or `lgcap serve`, a question about an image, or for its class."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from lgcap_tf.cli import options
from lgcap_tf.errors import InputError

if TYPE_CHECKING:
    import grpc


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_image_and_question(parser)
    parser.add_argument(
        "--address", default="127.0.0.1:8500", metavar="HOST:PORT", help="default: %(default)s"
    )
    parser.add_argument(
        "--name", default="lgcap", help="the model's name on the server (default: %(default)s)"
    )
    parser.add_argument("--model-version", type=options.whole_number, metavar="N", help="default: the newest")
    parser.add_argument(
        "--timeout",
        type=float,
        default=30.0,
        metavar="SECONDS",
        help="retries included (default: %(default)g)",
    )
    parser.add_argument(
        "--retries",
        type=int,
        default=3,
        metavar="N",
        help="if the server is down or busy (default: %(default)s)",
    )
    options.add_stanza_dir(parser)
    options.add_json(parser)
    tls = parser.add_argument_group("TLS", "Any of these turns it on. The files are PEM.")
    tls.add_argument("--tls", action="store_true", help="trust the public authorities")
    tls.add_argument("--ca", type=options.path, metavar="FILE", help="trust this authority instead")
    tls.add_argument("--key", type=options.path, metavar="FILE", help="the client's private key")
    tls.add_argument("--cert", type=options.path, metavar="FILE", help="the client's certificate")


def run(args: argparse.Namespace) -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # it would log the failures that we report
    from lgcap_tf.deploy.client import Client

    with Client(
        args.address,
        args.name,
        version=args.model_version,
        timeout=args.timeout,
        retries=args.retries,
        credentials=_credentials(args),
        stanza_dir=args.stanza_dir,
    ) as client:
        images = [args.image]
        (answer,) = (
            client.classify(images) if args.question is None else client.answer(images, [args.question])
        )
    options.print_answer(answer, args.json)


def _credentials(args: argparse.Namespace) -> grpc.ChannelCredentials | None:
    import grpc

    if bool(args.key) != bool(args.cert):
        raise InputError("--key and --cert go together")
    files = (args.ca, args.key, args.cert)
    if not args.tls and not any(files):
        return None
    return grpc.ssl_channel_credentials(*(_pem(file) if file else None for file in files))


def _pem(file: Path) -> bytes:
    if b"-----BEGIN " not in (content := file.read_bytes()):
        raise InputError(f"{file} is not a PEM file")
    return content
