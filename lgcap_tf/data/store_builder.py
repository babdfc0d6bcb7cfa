"""Finds a split's store, and builds those of its files that are missing or out of date."""

import inspect
import sys
from collections import deque
from collections.abc import Iterable
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path

import h5py
from filelock import FileLock, Timeout

import lgcap_tf
from lgcap_tf.data.records import Picture, Split
from lgcap_tf.data.store import FORMAT_VERSION, Store, revision_of
from lgcap_tf.data.store_images import write_images
from lgcap_tf.data.store_parses import number_words, write_parses
from lgcap_tf.data.store_tables import Tables
from lgcap_tf.files import digest, source_digest, stamp
from lgcap_tf.tasks import Preprocessor
from lgcap_tf.tasks.image_preprocessor import ImagePreprocessor

# The code that shapes each file, beside the split's reader. A change of layout raises FORMAT_VERSION.
_IMAGE_CODE = ("images", "tasks/image_preprocessor.py", "tasks/square_preprocessor.py")
_WORD_CODE = ("language/tokenizer.py", "tasks/words.py")
_PARSER_CODE = ("language/parser/network.py", "language/parser/features.py")
_STANZA_CODE = ("language/stanza_worker.py",)
_PATIENT_SECONDS = 2


def open_store(split: Split, preprocessor: ImagePreprocessor, cache_dir: Path) -> Store:
    """The store of `split`. A file is rebuilt when its data or the code that shapes it has changed."""

    def file(part: str, *settings: str | bytes) -> Path:
        return cache_dir / f"{split.name}-{digest([split.origin, *settings])}.{part}.h5"

    revision = _revision([split.revision(), _reader_code(split)])
    images, tables, parses = file("images", *preprocessor.image_fingerprint()), file("tables"), None

    cache_dir.mkdir(parents=True, exist_ok=True)
    with _turn(tables.with_suffix(".lock"), split.title):
        if revision_of(tables) != revision or revision_of(images) != _images_revision(_pictures_of(tables)):
            _read_split(split, preprocessor, revision, images, tables)
        if isinstance(preprocessor, Preprocessor):
            builtin = preprocessor.parser
            with nullcontext() if builtin else closing(preprocessor.open_stanza(cache_dir)) as stanza:
                weights = builtin.get_weights() if builtin else []
                parser = [stanza.fingerprint()] if stanza else [weight.tobytes() for weight in weights]
                parses = file("parses", str(preprocessor.language.max_words), *parser)
                parses_revision = _revision(
                    [revision], *_WORD_CODE, *(_STANZA_CODE if stanza else _PARSER_CODE)
                )
                if revision_of(parses) != parses_revision:
                    write_parses(parses, parses_revision, tables, split, preprocessor, stanza)
        return Store(split, images, tables, parses)


def _turn(path: Path, title: str) -> AbstractContextManager[object]:
    lock = FileLock(path)
    try:
        return lock.acquire(timeout=_PATIENT_SECONDS)
    except Timeout:
        print(f"Waiting for another process that is preparing {title}", file=sys.stderr)
        return lock.acquire()


def _read_split(
    split: Split, preprocessor: ImagePreprocessor, revision: str, images: Path, path: Path
) -> None:
    size, examples = split.read()
    tables, pictures_stamp = Tables(), revision
    pictures: Iterable[Picture] = map(tables.add, examples)
    if not split.generated:
        pictures = list(pictures)
        if isinstance(preprocessor, Preprocessor):  # a bad question should not wait for hours of images
            number_words(list(tables.texts), tables.question_table(), preprocessor.language.max_words, split)
        pictures_stamp = _stamp_files(pictures) or revision
    if revision_of(images) != _images_revision(pictures_stamp):
        write_images(images, _images_revision(pictures_stamp), size, pictures, preprocessor, split.title)
    deque(pictures, maxlen=0)  # the tables need every example, whether or not its image did
    tables.write(path, revision=revision, pictures=pictures_stamp)


def _reader_code(split: Split) -> str:
    """A digest of the modules in which the split's functions are written."""
    functions = (getattr(function, "func", function) for function in (split.read, split.revision))
    return source_digest(*(Path(inspect.getfile(function)) for function in functions))


def _stamp_files(pictures: Iterable[Picture]) -> str | None:
    """A digest that an edit to the questions leaves alone, if every picture is a file."""
    stamps = []
    for picture in pictures:
        if not isinstance(picture, Path) or not picture.is_file():
            return None
        status = picture.stat()
        stamps.append(f"{picture.resolve()} {stamp(status)}")
    return digest(stamps)


def _pictures_of(tables: Path) -> str:
    with h5py.File(tables, "r") as file:
        return file.attrs["pictures"]


def _images_revision(pictures: str) -> str:
    return _revision([pictures], *_IMAGE_CODE)


def _revision(data: list[str], *code: str) -> str:
    sources = source_digest(*(Path(lgcap_tf.__file__).parent / part for part in code))
    return digest([str(FORMAT_VERSION), sources, *data])
