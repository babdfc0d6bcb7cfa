"""Finds the file that a table means, though it was written on another system."""

# ruff: noqa: PTH112, PTH113

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from os.path import isdir, isfile
from pathlib import Path, PureWindowsPath

from lgcap_tf.data.objects import listed
from lgcap_tf.errors import InputError


class ImageFinder:
    """Paths are absolute or relative to `folder`. All spellings of one file give the same path."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._entries = folder, cache(_entries)
        self._windows_paths: dict[Path, PureWindowsPath] = {}
        self.find = cache(self._find)

    def _find(self, written: str) -> Path:
        if "://" in written:
            raise InputError(f"{written} is an address: download the image, and give its path")
        windows = PureWindowsPath(written)
        file = self._follow(Path(written.replace("\\", "/")).parts)
        if file is None and windows.drive:
            file = self._moved(windows)
        if file is None:
            raise InputError(f"there is no image {written!r} (paths start from {self._folder})")
        return file

    def _moved(self, path: PureWindowsPath) -> Path | None:
        """The longest end of another computer's path that exists beside the table."""
        file = next(filter(None, (self._follow(path.parts[n:]) for n in range(1, len(path.parts)))), None)
        if file and (other := self._windows_paths.setdefault(file, path)) != path:
            raise InputError(f"{path} and {other} would both be {file}: make the paths relative to the table")
        return file

    def _follow(self, parts: Sequence[str]) -> Path | None:
        if isfile(path := self._folder.joinpath(*parts)):  # Path.is_file raises on an over-long name
            return path.resolve()
        path = self._folder
        for part in parts:
            alike = self._entries(path).get(_folded(part), [part])
            if part not in alike and len(alike) > 1:
                raise InputError(f"{part} could be any of {listed(sorted(alike))} in {path}")
            path /= part if part in alike else alike[0]
        return path.resolve() if isfile(path) else None


def _entries(folder: Path) -> dict[str, list[str]]:
    names = defaultdict(list)
    for entry in folder.iterdir() if isdir(folder) else ():
        names[_folded(entry.name)].append(entry.name)
    return names


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
