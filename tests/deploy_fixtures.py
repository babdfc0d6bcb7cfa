"""One export for all the tests of deployment, and a stand-in model that exports in an instant.

There are no assertions here to rewrite: PYTEST_DONT_REWRITE
"""

import sys
from pathlib import Path

import pytest
import tensorflow as tf

from lgcap_tf.cli import main

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "benchmarks"))  # the tests run the soak, and start the server as it does


@pytest.fixture(scope="session")
def exported(model_file, tmp_path_factory):
    """The folder of version 1. Copy it before changing it."""
    root = tmp_path_factory.mktemp("export") / "models" / "lgcap"
    assert main(["export", str(model_file), str(root)]) == 0
    return root / "1"


class Parrot:
    """Has the real signature, and answers every question with the same word."""

    def __init__(self, word="yes"):
        self.word = word

    def serve(self, image_bytes, question):
        rows = tf.shape(question)
        return {
            "answer": tf.fill(rows, self.word),
            "probabilities": tf.ones(rows)[:, None],
            "unknown_words": question,
            "error": tf.fill(rows, ""),
        }
