"""A classifier's inputs: an image is one view of its object, and a mesh is several."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lgcap_tf.images.decode import MAX_BYTES
from lgcap_tf.meshes.files import MESH_SUFFIXES, read_mesh
from lgcap_tf.tasks.inputs import ImageLike, as_list, for_row, image_bytes, raise_refusals

# Files to their probabilities, and for each an error message or "".
type Ask = Callable[[list[bytes]], tuple[np.ndarray, Sequence[bytes]]]


def view_files(image: ImageLike) -> list[bytes]:
    if isinstance(image, str | os.PathLike) and Path(image).suffix.lower() in MESH_SUFFIXES:
        from lgcap_tf.meshes.render import render

        return [image_bytes(view) for view in render(read_mesh(Path(image).expanduser()))]
    return [image_bytes(image)]


def mean_over_views(ask: Ask, images: Any, batch_size: int) -> list[np.ndarray]:
    """Each row's probabilities."""
    images = as_list(images, "images")
    by_row: list[list[np.ndarray]] = [[] for _ in images]
    for rows, files in _batches(images, batch_size):
        probabilities, errors = ask(files)
        raise_refusals(images, rows, errors)
        for row, view in zip(rows, probabilities, strict=True):
            by_row[row].append(view)
    return [np.mean(views, axis=0) for views in by_row]


def _batches(images: Sequence[ImageLike], batch_size: int) -> Iterator[tuple[list[int], list[bytes]]]:
    """No batch has more bytes than the largest file that a model takes."""
    rows: list[int] = []
    files: list[bytes] = []
    for row, image in enumerate(images):
        for file in for_row(row, view_files, image):
            if files and (len(files) == batch_size or sum(map(len, files)) + len(file) > MAX_BYTES):
                yield rows, files
                rows, files = [], []
            rows.append(row)
            files.append(file[: MAX_BYTES + 1])  # one byte past the limit is enough to be refused
    if files:
        yield rows, files
