"""Capsule networks guided by language. TensorFlow is imported only when a model is loaded."""

import os
from typing import TYPE_CHECKING

from lgcap_tf.errors import InputError

if TYPE_CHECKING:
    from lgcap_tf.tasks import Task

__version__ = "0.1.0"
__all__ = ["InputError", "load"]


def load(model: str | os.PathLike[str]) -> "Task":
    """Loads a run folder, a `.keras` file or a shipped preset (`figureqa`). No code in the file is run."""
    from lgcap_tf.train.runs import model_file

    path = model_file(model)
    from lgcap_tf.tasks.loading import load_file

    return load_file(path)
