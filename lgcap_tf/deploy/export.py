"""Writes a model as the next version in a folder that a server may be watching."""

import inspect
import io
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import keras
import msgspec
import tensorflow as tf
from google.protobuf.message import DecodeError
from PIL import Image
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from lgcap_tf import __version__
from lgcap_tf.deploy import folder
from lgcap_tf.deploy.protocol import SIGNATURE, predict_request
from lgcap_tf.errors import InputError
from lgcap_tf.tasks import Task

type Inputs = Mapping[str, tf.TensorSpec]

# Of one word, which every model takes.
_WARM_UP_TEXT = {"question": [b"Red?"], "heads": [b"0"], "tags": [b"ADJ"]}


def export(model: Task, root: Path) -> Path:
    """Writes root/<next version>, which appears whole or not at all, and returns its path."""
    inputs = {
        name: tf.TensorSpec([None], tf.string, name) for name in inspect.signature(model.serve).parameters
    }
    if not root.exists():
        root.mkdir(parents=True, exist_ok=True)
    folder.require_root(root)
    _require_same_inputs(root, inputs)
    # Servers look only at names that are numbers.
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=root) as staging:
        staged = Path(staging, "model")
        try:
            _write(model, inputs, staged)
        except tf.errors.OpError as error:
            raise OSError(f"cannot write to {root}: {error.message.splitlines()[0]}") from error
        return _publish(staged, root)


def _write(model: Task, inputs: Inputs, path: Path) -> None:
    # No `track(model)`: the archive finds the weights that the endpoint uses, and would store each twice.
    archive = keras.export.ExportArchive()
    archive.add_endpoint(SIGNATURE, model.serve, list(inputs.values()))
    archive.write_out(str(path), tf.saved_model.SaveOptions(experimental_custom_gradients=False), False)

    (path / folder.MANIFEST).parent.mkdir()
    manifest = folder.Manifest(folder.FORMAT_VERSION, __version__)
    (path / folder.MANIFEST).write_bytes(msgspec.json.encode(manifest))
    with tf.io.TFRecordWriter(str(path / folder.WARM_UP)) as writer:
        for log in _warm_up_requests(inputs):
            writer.write(log.SerializeToString())


def _warm_up_requests(inputs: Inputs) -> Iterator[PredictionLog]:
    """One for each decoder, since a branch of the graph is set up when it is first taken."""
    for file_format in ("PNG", "JPEG", "WEBP", "BMP", "GIF"):
        file = io.BytesIO()
        Image.new("RGB", (64, 64), "red").save(file, file_format)
        row = _WARM_UP_TEXT | {"image_bytes": [file.getvalue()]}
        request = predict_request(ModelSpec(signature_name=SIGNATURE), {name: row[name] for name in inputs})
        yield PredictionLog(predict_log={"request": request})


def _publish(staged: Path, root: Path) -> Path:
    """A rename cannot replace a folder that has files, so the loser of a race takes the next number."""
    while True:
        target = root / str(max(folder.list_versions(root), default=0) + 1)
        try:
            return staged.rename(target)
        except OSError:
            if int(target.name) not in folder.list_versions(root):
                raise


def _require_same_inputs(root: Path, inputs: Inputs) -> None:
    """Compares with the newest version that can be read, which is the one that clients are talking to."""
    for version in folder.list_versions(root).values():
        try:
            graph = SavedModel.FromString((version / folder.GRAPH).read_bytes()).meta_graphs[0]
        except OSError, DecodeError, IndexError:
            continue
        theirs = {
            name: tf.TensorSpec(info.tensor_shape, info.dtype)
            for name, info in graph.signature_def[SIGNATURE].inputs.items()
        }
        if _describe(theirs) != _describe(inputs):
            raise InputError(
                f"{version} takes ({_describe(theirs)}), and this model takes ({_describe(inputs)}): "
                "export it to another folder"
            )
        return


def _describe(inputs: Inputs) -> str:
    return ", ".join(f"{name}: {spec.dtype.name} {spec.shape}" for name, spec in sorted(inputs.items()))
