"""Opens a `.keras` file, and says what is wrong with one that is not ours."""

import json
import zipfile
from pathlib import Path

import keras

from lgcap_tf.errors import InputError
from lgcap_tf.tasks import Classifier, QuestionAnswerer, Task
from lgcap_tf.tasks.task import FORMAT_VERSION


def load_file(path: Path, stanza_dir: Path | None = None) -> Task:
    try:
        with zipfile.ZipFile(path) as archive:
            saved = json.loads(archive.read("config.json"))
        name, version = saved["registered_name"], saved["config"].get("format_version")
    except (zipfile.BadZipFile, KeyError, ValueError) as error:
        raise InputError(f"{path} is not a .keras model, or is damaged") from error
    if name not in map(keras.saving.get_registered_name, (QuestionAnswerer, Classifier)):
        raise InputError(f"{path} is a Keras model, but not one that lgcap-tf trained")
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} is in format {version}; this release of lgcap-tf reads format {FORMAT_VERSION}"
        )
    try:
        model = keras.saving.load_model(path, compile=False, safe_mode=True)
    except (zipfile.BadZipFile, OSError, TypeError, ValueError) as error:
        raise InputError(f"cannot load {path}: {str(error).splitlines()[0]}") from error
    if isinstance(model, QuestionAnswerer):
        model.preprocessor.stanza_dir = stanza_dir
    return model
