"""Turns the many forms in which Python users hold images and questions into bytes."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from PIL import Image, ImageOps

from lgcap_tf.errors import InputError
from lgcap_tf.images.decode import MAX_BYTES, MAX_PIXELS

type ImageLike = str | os.PathLike[str] | bytes | Image.Image | np.ndarray


_BATCH_BYTES = 2 * MAX_BYTES


class FileBatch(NamedTuple):
    files: list[bytes]
    image: list[int]  # for each row, its place in `files`
    rows: list[int]


def batch_by_image(images: Sequence[ImageLike], batch_size: int) -> Iterator[FileBatch]:
    """Rows that share an image go together, wherever they stand, so that it is read and decoded once."""
    rows_of: dict[object, list[int]] = {}
    for row, image in enumerate(images):
        rows_of.setdefault(image if isinstance(image, str | bytes | os.PathLike) else id(image), []).append(
            row
        )

    batch = FileBatch([], [], [])
    for rows in rows_of.values():
        file = for_row(rows[0], image_bytes, images[rows[0]])
        for start in range(0, len(rows), batch_size):
            some = rows[start : start + batch_size]
            if len(batch.rows) + len(some) > batch_size or sum(map(len, batch.files)) > _BATCH_BYTES:
                yield batch
                batch = FileBatch([], [], [])
            batch.image.extend([len(batch.files)] * len(some))
            batch.files.append(file)
            batch.rows.extend(some)
    if batch.rows:
        yield batch


def pair_up(images: Any, questions: Any) -> tuple[list[ImageLike], list[bytes]]:
    """An image and a question for each row. A lone image serves every question."""
    images, texts = as_list(images, "images"), as_list(questions, "questions")
    if len(images) not in (1, len(texts)):
        raise InputError(f"got {len(images)} images for {len(texts)} questions")
    texts = [for_row(row, question_bytes, text) for row, text in enumerate(texts)]
    return images * len(texts) if len(images) == 1 else images, texts


def raise_refusals(images: Sequence[ImageLike], rows: Iterable[int], errors: Iterable[bytes]) -> None:
    for row, error in zip(rows, errors, strict=True):
        if error:
            image = images[row]
            named = f" ({os.fspath(image)})" if isinstance(image, str | os.PathLike) else ""
            raise InputError(f"row {row}{named}: {error.decode()}")


def for_row[T](row: int, convert: Callable[[Any], T], value: Any) -> T:
    try:
        return convert(value)
    except InputError as error:
        raise InputError(f"row {row}: {error}") from None


def as_list(values: Any, name: str) -> list[Any]:
    values = values.numpy() if tf.is_tensor(values) else values
    if isinstance(values, str | bytes | os.PathLike | Image.Image) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list, even of one item")
    if name == "images" and isinstance(values, np.ndarray) and values.dtype.kind == "S":
        raise InputError("a NumPy array of dtype S drops a file's last zero bytes: pass a list of bytes")
    return [value.numpy() if tf.is_tensor(value) else value for value in values]


def question_bytes(question: Any) -> bytes:
    if not isinstance(question, str | bytes):
        raise InputError(f"a question must be text, not {type(question).__name__}")
    return question.encode(errors="replace") if isinstance(question, str) else bytes(question)


def image_bytes(image: ImageLike) -> bytes:
    """The bytes of an image file. Pixels become a PNG, so that every form takes the same way from here."""
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    if isinstance(image, str | os.PathLike):
        return _read(Path(image).expanduser())
    if not isinstance(image, Image.Image) and not hasattr(image, "__array__"):
        raise InputError(
            f"an image must be a path, bytes, a Pillow image or an array, not {type(image).__name__}"
        )
    picture = image if isinstance(image, Image.Image) else _from_array(np.asarray(image))
    if not 0 < picture.width * picture.height <= MAX_PIXELS:
        raise InputError(
            f"the image has {picture.width} x {picture.height} pixels; "
            f"the limit is {MAX_PIXELS // 10**6} megapixels"
        )
    if picture.mode in ("I", "F"):
        raise InputError(f"a Pillow image in mode {picture.mode} has no fixed range: convert it to RGB")
    try:
        picture = ImageOps.exif_transpose(picture)
    except (OSError, ValueError, AssertionError) as error:
        raise InputError(
            "the Pillow image cannot be read: its file is truncated, corrupt or closed"
        ) from error
    file = io.BytesIO()
    (picture if picture.mode.startswith("I;16") else picture.convert("RGBA")).save(
        file, "PNG", compress_level=1
    )
    return file.getvalue()


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            # One byte past the limit is enough for the decoder to refuse it.
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _from_array(pixels: np.ndarray) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[-1] == 1:
        pixels = pixels[..., 0]
    if (
        pixels.dtype.kind not in "uif"
        or not pixels.size
        or pixels.shape[2:] not in ((), (3,), (4,))
        or pixels.ndim < 2
    ):
        raise InputError(
            "an image array must be [height, width] with 1, 3 or 4 channels last, "
            f"not {pixels.dtype} {list(pixels.shape)}"
        )
    white = 1 if pixels.dtype.kind == "f" else 65535 if pixels.dtype == np.uint16 else 255
    if not 0 <= pixels.min() <= pixels.max() <= white:
        raise InputError(
            f"a {pixels.dtype} image must run from 0 to {white}, not {pixels.min()} to {pixels.max()}"
        )
    if white == 65535 and 0 < pixels.max() <= 255:
        raise InputError("a uint16 image runs to 65535, but this one looks like 8 bits: convert it to uint8")
    return Image.fromarray((pixels if white == 255 else np.round(pixels * (255 / white))).astype(np.uint8))
