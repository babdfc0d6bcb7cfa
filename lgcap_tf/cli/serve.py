"""Serve exported versions over gRPC on 127.0.0.1, with TensorFlow Serving's API."""

import argparse
import logging
import os
import signal
import threading
import time

from lgcap_tf.cli import options

_POLL_SECONDS = 0.5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "root", type=options.path, metavar="DIR", help="a folder that `lgcap export` wrote to"
    )
    parser.add_argument("--port", type=_port, default=8500, help="0 takes a free one (default: %(default)s)")
    parser.add_argument(
        "--name", default="lgcap", help="the name that clients ask for (default: %(default)s)"
    )


def run(args: argparse.Namespace) -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # it would log the failures that we report
    from lgcap_tf.deploy.server import serving

    logging.getLogger("tensorflow").setLevel(logging.ERROR)  # the session loader is marked as deprecated
    with serving(args.root, args.name, args.port) as (address, watcher):
        stopping = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stopping.set())
        print(f'Serving "{args.name}" on {address}', flush=True)
        # Not `stopping.wait`, which holds the lock that the signal handler needs.
        while not stopping.is_set():
            watcher.refresh()
            time.sleep(_POLL_SECONDS)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text} is not a port from 0 to 65535")
    return int(text)
