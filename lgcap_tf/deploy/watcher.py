"""Keeps the highest version that loads in service, as versions come and go."""

import ctypes
import gc
import sys
from contextlib import suppress
from pathlib import Path

from tensorflow_serving.apis.get_model_status_pb2 import ModelVersionStatus

from lgcap_tf.deploy import folder
from lgcap_tf.deploy.servable import Servable
from lgcap_tf.errors import InputError

_Stamp = frozenset[tuple[Path, int, int]]


class Watcher:
    """One thread calls `refresh`; any may read `current` and `statuses`.

    A request holds on to the `current` that it found, so a change of version never disturbs it.
    """

    current: Servable

    def __init__(self, root: Path) -> None:
        folder.require_root(root)
        self._root = root
        self.statuses: dict[int, ModelVersionStatus] = {}
        self._serving: tuple[int, _Stamp] | None = None
        self._broken: dict[int, _Stamp] = {}
        self.refresh()
        if not self._serving:
            raise InputError(f"{root} has no version that loads: write one with `lgcap export MODEL {root}`")

    def refresh(self) -> None:
        # Files may vanish while they are listed. What is in service stays until the next look.
        with suppress(OSError):
            for number, path in folder.list_versions(self._root).items():
                stamp = _stamp(path)
                if (number, stamp) == self._serving:
                    return
                if stamp != self._broken.get(number):
                    loaded = self._load(number, path, stamp)
                    _release_memory()
                    if loaded:
                        return

    def _load(self, number: int, path: Path, stamp: _Stamp) -> bool:
        self._report(number, ModelVersionStatus.LOADING)
        try:
            self.current = Servable(number, path)
        except Exception as error:  # a damaged folder can make the loader raise anything
            reason = str(error).strip().partition("\n")[0] or type(error).__name__
            print(f"Skipping {path}: {reason}", file=sys.stderr)
            self._broken[number] = stamp
            self._report(number, ModelVersionStatus.END, reason)
            return False
        if self._serving:
            self._report(self._serving[0], ModelVersionStatus.END)
        self._serving = number, stamp
        self._report(number, ModelVersionStatus.AVAILABLE)
        print(f"Loaded version {number}", file=sys.stderr)
        return True

    def _report(self, number: int, state: int, error: str = "") -> None:
        status = {"error_code": "UNKNOWN" if error else "OK", "error_message": error}
        self.statuses = self.statuses | {
            number: ModelVersionStatus(version=number, state=state, status=status)
        }


def _stamp(version: Path) -> _Stamp:
    """Changes when any file does, so that a folder that was caught half copied gets another try."""
    return frozenset((file, file.stat().st_size, file.stat().st_mtime_ns) for file in version.rglob("*"))


def _release_memory() -> None:
    gc.collect()  # a graph is full of cycles
    with suppress(AttributeError, OSError, TypeError):  # only glibc has this, and it hoards freed pages
        ctypes.CDLL(None).malloc_trim(0)
