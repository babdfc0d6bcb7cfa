"""Builds a split's store, or finds the one that was built before."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import tensorflow as tf
from filelock import FileLock
from tqdm import tqdm

import lgcap_tf
from lgcap_tf.data.records import Example, Split
from lgcap_tf.data.store import FORMAT_VERSION, IMAGE_ROW, QUESTION_ROW, Store
from lgcap_tf.errors import InputError
from lgcap_tf.files import digest, replacing, source_digest
from lgcap_tf.parallel import chunks, map_on_all_cores
from lgcap_tf.tasks import Preprocessor, SquarePreprocessor
from lgcap_tf.tasks.inputs import image_bytes

_PREPROCESSING_CODE = ("data", "images", "language", "tasks/preprocessor.py", "tasks/square_preprocessor.py")
_IMAGES_A_TASK, _QUESTIONS_A_PARSE = 16, 512

AnyPreprocessor = Preprocessor | SquarePreprocessor


def open_store(split: Split, preprocessor: AnyPreprocessor, cache_dir: Path) -> Store:
    """The store of `split`. It is rebuilt in place when the data or the preprocessing code has changed."""
    identity = digest([split.origin, *preprocessor.fingerprint()])
    code = source_digest(*(Path(lgcap_tf.__file__).parent / part for part in _PREPROCESSING_CODE))
    revision = f"{FORMAT_VERSION} {code} {split.revision()}"

    cache_dir.mkdir(parents=True, exist_ok=True)
    path = cache_dir / f"{split.name}-{identity}.h5"
    with FileLock(path.with_suffix(".lock")):
        if _revision_of(path) != revision:
            with replacing(path) as partial, h5py.File(partial, "w") as file:
                texts = _write_examples(file, split, preprocessor)
                if isinstance(preprocessor, Preprocessor):
                    _write_texts(file, texts, split, preprocessor)
                file.attrs["revision"] = revision
        return Store(path, split)


def _revision_of(path: Path) -> str | None:
    try:
        with h5py.File(path, "r") as file:
            return file.attrs.get("revision")
    except OSError:
        return None


class _Numbering(dict[str, int]):
    """Numbers strings in order of first sight."""

    def __missing__(self, key: str) -> int:
        self[key] = len(self)
        return self[key]


def _write_examples(file: h5py.File, split: Split, preprocessor: AnyPreprocessor) -> list[str]:
    """Writes all but the parses, and returns the distinct questions."""
    encoder = _ImageEncoder(preprocessor)
    size, examples = split.read()
    images = file.create_dataset("images", (size,), encoder.record, chunks=(1,), compression="lzf")
    texts, kinds, answers, names = _Numbering(), _Numbering(), _Numbering(), []
    image_table, question_tables, done, asked = np.empty(size, IMAGE_ROW), [], 0, 0

    with tqdm(desc=f"preparing {split.title}", total=size, unit=" images", mininterval=1) as progress:
        for chunk, records, hashes in map_on_all_cores(encoder, chunks(examples, _IMAGES_A_TASK)):
            images[done : done + len(chunk)] = records
            for example, content_hash in zip(chunk, hashes, strict=True):
                rows = [(q.number, texts[q.text], q.type_id, answers[q.answer]) for q in example.questions]
                question_tables.append(np.array(rows, QUESTION_ROW))
                group = content_hash if example.group is None else example.group
                image_table[done] = example.number, kinds[example.kind], group, asked, len(rows)
                names.append(example.name)
                done, asked = done + 1, asked + len(rows)
            progress.update(len(chunk))

    file["image_table"], file["question_table"] = image_table, np.concatenate(question_tables)
    for name, strings in (("kinds", kinds), ("answers", answers), ("names", names)):
        file.create_dataset(name, data=list(strings), dtype=h5py.string_dtype())
    return list(texts)


def _write_texts(file: h5py.File, texts: list[str], split: Split, preprocessor: Preprocessor) -> None:
    parse = _compile(preprocessor.parse, tf.TensorSpec([None], tf.string))
    parsed = map_on_all_cores(lambda chunk: parse(tf.constant(chunk)), chunks(texts, _QUESTIONS_A_PARSE))
    (words, heads, tags), errors = tf.nest.map_structure(lambda *parts: np.concatenate(parts), *parsed)
    for refused in np.flatnonzero(errors != b"")[:1]:
        questions = file["question_table"][:]
        number = questions["number"][questions["text"] == refused].min()
        source = split.title if split.generated else split.origin
        raise InputError(f"{source}: question {number}: {errors[refused].decode()}")
    # HDF5 strings cannot hold NUL, which the tokenizer reads as a space.
    file.create_dataset("texts", data=[text.replace("\0", " ") for text in texts], dtype=h5py.string_dtype())
    file.create_dataset("words", data=words, dtype=h5py.string_dtype())
    file["heads"], file["tags"] = heads, tags


class _ImageEncoder:
    """Examples to their records of stem features, and a hash of each image's content."""

    def __init__(self, preprocessor: AnyPreprocessor) -> None:
        self._pixels = _compile(preprocessor.encode_pixels, tf.TensorSpec([None, None, 4], tf.uint8))
        self._files = _compile(preprocessor.encode_files, tf.TensorSpec([None], tf.string))
        outputs = self._pixels.structured_outputs.items()
        self.record = np.dtype([(name, out.dtype.as_numpy_dtype, tuple(out.shape)) for name, out in outputs])

    def __call__(self, examples: list[Example]) -> tuple[list[Example], np.ndarray, list[int]]:
        records, hashes = np.empty(len(examples), self.record), []
        for row, example in enumerate(examples):
            if isinstance(example.image, Path):
                content = image_bytes(example.image)
                features, errors = self._files(tf.constant([content]))
                hashes.append(zlib.crc32(content))
                if error := errors.numpy()[0]:
                    raise InputError(f"{example.image}: {error.decode()}")
            else:
                pixels = example.image()
                features = self._pixels(tf.constant(pixels))
                hashes.append(zlib.crc32(pixels.data))
            for name, feature in features.items():
                records[name][row : row + 1] = feature.numpy()
        return examples, records, hashes


def _compile(function: Callable[[tf.Tensor], Any], spec: tf.TensorSpec) -> Any:
    return tf.function(function, input_signature=[spec], autograph=False).get_concrete_function()
