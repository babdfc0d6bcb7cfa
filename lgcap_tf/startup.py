"""Starts TensorFlow without the notices that it prints on a healthy machine."""

import os
import sys


def start_tensorflow() -> None:
    """Set TF_CPP_MIN_LOG_LEVEL yourself to see TensorFlow's log."""
    if "tensorflow" in sys.modules or "TF_CPP_MIN_LOG_LEVEL" in os.environ:
        return
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    # Its libraries write to descriptor 2 as they load, before they read that variable.
    stderr = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
            import tensorflow  # noqa: F401
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        del os.environ["TF_CPP_MIN_LOG_LEVEL"]
