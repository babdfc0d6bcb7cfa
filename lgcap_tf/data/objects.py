"""What the classifier's readers share: listing folders, and making a split of labelled objects."""

import hashlib
import os
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lgcap_tf import meshes
from lgcap_tf.data.records import Example, Examples, Picture, Split, classified
from lgcap_tf.errors import InputError
from lgcap_tf.files import digest, source_digest, stamp
from lgcap_tf.meshes.files import MESH_SUFFIXES, read_mesh
from lgcap_tf.meshes.render import VIEWS, render

_SYSTEM_FOLDERS = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "lost+found"}


class Object(NamedTuple):
    """Images or meshes of one thing, which must never be parted."""

    label: str
    files: Sequence[Path]
    identity: str | None = None  # by default, the files' content


def is_mesh(file: Path) -> bool:
    return file.suffix.lower() in MESH_SUFFIXES


def contents(folder: Path) -> tuple[list[Path], list[Path]]:
    """A folder's subfolders and its files, sorted, without hidden ones or links that lead back up."""
    try:
        with os.scandir(folder) as scan:
            entries = [e for e in scan if not e.name.startswith(".") and e.name not in _SYSTEM_FOLDERS]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from error
    folders, files = [], []
    for entry in sorted(entries, key=lambda entry: entry.name):
        path = folder / entry.name
        if not (path.is_dir() if entry.is_symlink() else entry.is_dir()):
            files.append(path)
        elif not (
            entry.is_symlink()
            and any(map(path.samefile, (folder, *folder.parents, *folder.resolve().parents)))
        ):
            folders.append(path)
    return folders, files


def files_under(folder: Path) -> list[Path]:
    folders, files = contents(folder)
    return files + [file for inner in folders for file in files_under(inner)]


def content_digest(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").digest()
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from error


def printable(name: str) -> str:
    """A file's name as text that can be stored, even if it is not UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")


def listed(names: Iterable[object], at_most: int = 5) -> str:
    texts = [printable(str(name)) for name in names]
    return ", ".join(texts[:at_most]) + (f" and {len(texts) - at_most} more" if len(texts) > at_most else "")


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def make_split(
    name: str,
    origin: str,
    root: Path,
    objects: Sequence[Object],
    material_folders: Sequence[Path],
    synsets: Mapping[str, str],
) -> Split:
    """A split of `objects`, named relative to `root`. Their meshes' materials lie in `material_folders`."""

    def revision() -> str:
        used = (f"{thing.label} {_stamp(file)}" for thing in objects for file in thing.files)
        materials = (_stamp(file) for folder in material_folders for file in files_under(folder))
        return digest([source_digest(Path(meshes.__file__).parent), *used, *materials])

    def read() -> Examples:
        size = sum(VIEWS if is_mesh(file) else 1 for thing in objects for file in thing.files)
        return Examples(size, _examples(root, objects))

    return Split(
        name, f"{origin}, {name}", False, revision, read, sorted({thing.label for thing in objects}), synsets
    )


def _stamp(file: Path) -> str:
    if not file.exists():  # a broken link, which is named if it is ever read
        return str(file)
    stat = file.stat()
    return f"{file} {stamp(stat)}"


def _examples(root: Path, objects: Sequence[Object]) -> Iterator[Example]:
    number = 0
    for thing in objects:
        group = _group(thing)
        for file in thing.files:
            name = printable(file.relative_to(root).as_posix())
            for suffix, picture in _views(file).items() if is_mesh(file) else [("", file)]:
                yield classified(number, picture, thing.label, name + suffix, group)
                number += 1


def _group(thing: Object) -> int | None:
    if thing.identity is not None:
        return int(digest([thing.identity])[:8], 16)
    if len(thing.files) == 1 and not is_mesh(thing.files[0]):
        return None
    return int(digest(sorted(set(map(content_digest, thing.files))))[:8], 16)


def _views(file: Path) -> dict[str, Picture]:
    """A function for each view. They share one rendering, which is freed with the last of them."""
    rendering, lock = cache(lambda: render(read_mesh(file))), threading.Lock()

    def view(index: int) -> np.ndarray:
        with lock:
            return rendering()[index]

    return {f"#{index}": partial(view, index) for index in range(VIEWS)}
