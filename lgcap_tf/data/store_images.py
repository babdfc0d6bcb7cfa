"""Writes a store's images, and takes up the work where a stopped command left it."""

import glob
import io
import os
import shutil
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import batched, chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from lgcap_tf.data.records import Picture
from lgcap_tf.errors import InputError
from lgcap_tf.files import replacing
from lgcap_tf.parallel import map_on_all_cores
from lgcap_tf.tasks.image_preprocessor import Features, ImagePreprocessor
from lgcap_tf.tasks.inputs import image_bytes

_IMAGES_A_TASK = 16
_FLUSH_SECONDS, _COPY_SECONDS = 5, 60
_COPIES = 3  # of a compressed file while it is written: itself, its last copy and the next
_WORTHWHILE_SHRINKING = 3  # charts and objects on white shrink more than this; scenes and photos, less


class _Encoded(NamedTuple):
    features: dict[str, np.ndarray]
    hashes: list[int]


def write_images(
    path: Path,
    revision: str,
    size: int,
    pictures: Iterable[Picture],
    preprocessor: ImagePreprocessor,
    title: str,
) -> None:
    unfinished = path.with_suffix(".unfinished")
    # The first is out of date, the others are a kill's leavings, and their space may be needed.
    for old in (
        path,
        path.with_suffix(".working"),
        *path.parent.glob(f".partial-{glob.escape(path.stem)}.*"),
    ):
        old.unlink(missing_ok=True)
    done = _saved_so_far(unfinished, revision)
    remaining = batched(islice(pictures, done, None), _IMAGES_A_TASK)
    encoded = map_on_all_cores(_ImageEncoder(preprocessor), remaining)
    try:
        if not done:
            unfinished.unlink(missing_ok=True)
        if first := next(encoded, None):
            stored = _stored_bytes(first.features)
            copies = _COPIES if stored.compression else 1
            _require_space(path.parent, (copies * size - done) * stored.per_image, title)
            if not done:
                _create(unfinished, revision, size, first.features, stored.compression)
            with tqdm(
                desc=f"preparing {title}", total=size, initial=done, unit=" images", mininterval=1
            ) as bar:
                _fill(unfinished, done, chain([first], encoded), bar)
        unfinished.replace(path)
    finally:
        encoded.close()  # or its threads would still be inside TensorFlow as Python exits
        if not _saved_so_far(unfinished, revision):
            unfinished.unlink(missing_ok=True)


def _saved_so_far(unfinished: Path, revision: str) -> int:
    with suppress(OSError, KeyError), h5py.File(unfinished, "r") as file:
        if file.attrs["revision"] == revision:
            return int(file["saved"][()])
    return 0


class _Stored(NamedTuple):
    per_image: int
    compression: str | None


def _stored_bytes(sample: dict[str, np.ndarray]) -> _Stored:
    """Compression slows every read, and a ResNet's features hardly shrink."""
    count, plain = len(next(iter(sample.values()))), sum(values.nbytes for values in sample.values())
    if "features" not in sample:
        with h5py.File(io.BytesIO(), "w") as file:
            packed = sum(
                file.create_dataset(name, data=values, **_layout(values, "lzf")).id.get_storage_size()
                for name, values in sample.items()
            )
        if packed * _WORTHWHILE_SHRINKING < plain:
            return _Stored(packed // count, "lzf")
    return _Stored(plain // count, None)


def _layout(values: np.ndarray, compression: str | None) -> dict[str, Any]:
    return {"chunks": (1, *values.shape[1:]), "compression": compression} if compression else {}


def _require_space(folder: Path, needed: int, title: str) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        needs, has = (tqdm.format_sizeof(size, "B") for size in (needed, free))
        raise InputError(
            f"the images of {title} need {needs} in {folder}, which has {has} free: "
            "make room, or give another --cache-dir"
        )


def _create(
    path: Path, revision: str, size: int, sample: dict[str, np.ndarray], compression: str | None
) -> None:
    with h5py.File(path, "w") as file:
        for name, values in sample.items():
            shape = (size, *values.shape[1:])
            file.create_dataset(f"features/{name}", shape, values.dtype, **_layout(values, compression))
        file["hashes"], file["saved"], file.attrs["revision"] = np.zeros(size, np.uint32), 0, revision


def _fill(unfinished: Path, done: int, encoded: Iterator[_Encoded], progress: tqdm) -> None:
    """Writing plain rows moves nothing else in a file, so a kill cannot damage it.

    Compressed ones could, so they go to a second file, which is copied to `unfinished` now and then.
    """
    with h5py.File(unfinished, "r") as file:
        compressed = any(column.compression for column in file["features"].values())
    working = (
        Path(shutil.copyfile(unfinished, unfinished.with_suffix(".working"))) if compressed else unfinished
    )
    try:
        with h5py.File(working, "r+") as file:
            columns, saved_at = dict(file["features"]), time.monotonic()
            try:
                for features, hashes in encoded:
                    rows = slice(done, done + len(hashes))
                    for name, values in features.items():
                        columns[name][rows] = values
                    file["hashes"][rows] = hashes
                    done = rows.stop
                    progress.update(len(hashes))
                    if time.monotonic() - saved_at > (_COPY_SECONDS if compressed else _FLUSH_SECONDS):
                        _save(file, done, unfinished)
                        saved_at = time.monotonic()
            finally:
                _save(file, done, unfinished)
    finally:
        if compressed:
            working.unlink()


def _save(file: h5py.File, done: int, unfinished: Path) -> None:
    file.flush()
    os.fsync(file.id.get_vfd_handle())
    file["saved"][()] = done
    file.flush()
    if file.filename != str(unfinished):
        with replacing(unfinished) as partial:
            shutil.copyfile(file.filename, partial)


class _ImageEncoder:
    """Pictures to what the stem reads of them, and a hash of each one's content."""

    def __init__(self, preprocessor: ImagePreprocessor) -> None:
        self._pixels = _compile(preprocessor.encode_pixels, tf.TensorSpec([None, None, 4], tf.uint8))
        self._files = _compile(preprocessor.encode_files, tf.TensorSpec([None], tf.string))
        self._specs = {
            name: tf.TensorSpec([None, *output.shape], output.dtype)
            for name, output in self._pixels.structured_outputs.items()
        }
        self._extract = _compile(preprocessor.extract, self._specs)
        self._extracting = threading.Semaphore(3)  # a ResNet on every core's batch at once would fill a GPU

    def __call__(self, pictures: Sequence[Picture]) -> _Encoded:
        with tf.device("CPU"):  # a GPU's TF32 products would give another palette than a server's
            each, hashes = zip(*map(self._encode, pictures), strict=True)
        stacked = {name: tf.constant(np.stack([one[name] for one in each])) for name in self._specs}
        with self._extracting:
            features = {name: values.numpy() for name, values in self._extract(stacked).items()}
        return _Encoded(features, list(hashes))

    def _encode(self, picture: Picture) -> tuple[Features, int]:
        if not isinstance(picture, Path):
            pixels = picture()
            return self._pixels(tf.constant(pixels)), zlib.crc32(pixels.data)
        content = image_bytes(picture)
        encoded, errors = self._files(tf.constant([content]))
        if error := errors.numpy()[0]:
            raise InputError(f"{picture}: {error.decode()}")
        return {name: values.numpy()[0] for name, values in encoded.items()}, zlib.crc32(content)


def _compile(function: Callable[[Any], Any], spec: Any) -> Any:
    return tf.function(function, input_signature=[spec], autograph=False).get_concrete_function()
