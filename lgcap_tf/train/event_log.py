"""A run's history as TensorBoard's events."""

import time
from collections.abc import Sequence
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter


class EventLog:
    """Through Python's own files, so that a full disk is an OSError like any other."""

    def __init__(self, folder: Path, prefix: str) -> None:
        self._path = folder / f"events.out.tfevents.{time.time_ns()}"
        self._prefix, self.written = prefix, 0

    def catch_up(self, history: Sequence[dict[str, float]]) -> None:
        """Appends the entries after the first `written`."""
        if len(history) <= self.written:
            return
        self._path.parent.mkdir(exist_ok=True)
        with self._path.open("ab") as file:
            writer = RecordWriter(file)
            for entry in history[self.written :]:
                names = sorted(entry.keys() - {"step"})
                values = [{"tag": self._prefix + name, "simple_value": entry[name]} for name in names]
                event = Event(wall_time=time.time(), step=int(entry["step"]), summary={"value": values})
                writer.write(event.SerializeToString())
        self.written = len(history)
