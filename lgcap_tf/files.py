"""Writing files so that nobody ever sees half of one."""

import errno
import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lgcap_tf.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` if all goes well."""
    partial = path.with_name(f".partial-{path.name}")
    try:
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
        partial.replace(path)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise InputError(
                f"cannot write {path}: the disk is full. Make room, and run the command again"
            ) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def exists(path: Path) -> bool:
    """Unlike `Path.exists`, it raises if permission is denied, so nothing is passed over for that."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        return False
    return True


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, "utf-8")


def digest(parts: Iterable[bytes | str]) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(
            hashlib.sha256(part.encode(errors="surrogateescape") if isinstance(part, str) else part).digest()
        )
    return hasher.hexdigest()[:16]


def stamp(status: os.stat_result) -> str:
    """Changes whenever a file does, even if a copy keeps its size and its time of modification."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def source_digest(*paths: Path) -> str:
    """A digest of the package's own files at or under `paths`, for caches that must follow the code."""
    files = (file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path]))
    return digest(file.read_bytes() for file in files if file.suffix in (".py", ".csv"))
