"""Capsule networks guided by language. TensorFlow is imported only when a model is loaded."""

from __future__ import annotations  # or `inspect.signature` fails on the types that are not imported

import os
from pathlib import Path
from typing import TYPE_CHECKING

from lgcap_tf.errors import InputError

if TYPE_CHECKING:
    from lgcap_tf.tasks import Task

__version__ = "0.1.0"
__all__ = ["InputError", "load"]


def load(model: str | os.PathLike[str], stanza_dir: str | os.PathLike[str] | None = None) -> Task:
    """Loads a run folder, a `.keras` file or a shipped preset (`figureqa`). No code in the file is run.

    `stanza_dir` holds stanza's models, for a model that was trained with them. Stanza's own by default.
    """
    from lgcap_tf.train.runs import model_file

    path = model_file(model)
    from lgcap_tf.tasks.loading import load_file

    return load_file(path, None if stanza_dir is None else Path(stanza_dir).expanduser())
