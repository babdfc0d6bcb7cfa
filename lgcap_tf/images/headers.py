"""What an image file says about itself, read in TensorFlow ops before any pixel is decoded.

Nothing here can fail, whatever the bytes: a read past the end of a file gives zeros.
"""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

_MAX_PNG_TEXTS = 32  # libpng inflates each one, to as much as 8 MB, and keeps them all
_MAX_JPEG_SCANS = 100  # encoders write about ten, and each costs a pass over the image
_MAX_JPEG_SEGMENTS = 2_000
_MAX_GIF_BLOCKS = 140_000  # 32 MiB in blocks of the usual size


class Header(NamedTuple):
    width: tf.Tensor
    height: tf.Tensor
    intact: tf.Tensor  # as far as one can tell without decoding
    refusal: tf.Tensor  # why this form of the format is not read, or ""


def number(
    data: tf.Tensor, at: tf.Tensor | int, size: int, big_endian: tf.Tensor | bool = False
) -> tf.Tensor:
    """The unsigned integer in `size` bytes."""
    digits = tf.cast(tf.io.decode_raw(cut(data, at, size), tf.uint8, fixed_length=size), tf.int64)
    places = [256**place for place in range(size)]
    little, big = tf.constant(places, tf.int64), tf.constant(places[::-1], tf.int64)
    return tf.reduce_sum(digits * tf.where(big_endian, big, little))


def cut(data: tf.Tensor, at: tf.Tensor | int, size: tf.Tensor | int) -> tf.Tensor:
    return tf.strings.substr(data, tf.minimum(tf.cast(at, tf.int64), _length(data)), tf.cast(size, tf.int64))


def first_reason(*reasons: tuple[tf.Tensor, tf.Tensor | str]) -> tf.Tensor:
    """The message beside the first condition that holds, or ""."""
    chosen = tf.constant("")
    for holds, message in reversed(reasons):
        chosen = tf.where(holds, message, chosen)
    return chosen


def png(data: tf.Tensor) -> tuple[Header, tf.Tensor]:
    """The header, and the bits in a sample."""
    has_size = cut(data, 12, 4) == b"IHDR"
    width, height = (tf.where(has_size, number(data, at, 4, big_endian=True), 0) for at in (16, 20))
    wordy = tf.strings.regex_full_match(data, rf"(\C*[iz]TXt){{{_MAX_PNG_TEXTS + 1}}}\C*")
    refusal = first_reason((wordy, "the PNG has too many text chunks; save it without its metadata"))
    return Header(width, height, has_size, refusal), number(data, 24, 1)


def jpeg(data: tf.Tensor, measure: Callable[[], tf.Tensor]) -> tuple[Header, tf.Tensor]:
    """The header, and the EXIF data or "". `measure` asks libjpeg for the shape that it would allocate."""

    def before_scan(at: tf.Tensor, exif: tf.Tensor) -> tf.Tensor:
        return (cut(data, at, 2) != b"\xff\xda") & (cut(data, at, 1) != b"")

    def skip_segment(at: tf.Tensor, exif: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        marker, size = number(data, at, 2, big_endian=True), number(data, at + 2, 2, big_endian=True)
        is_exif = (marker == 0xFFE1) & (cut(data, at + 4, 6) == b"Exif\0\0") & (exif == b"")
        has_size = (marker >= 0xFFC0) & (marker < 0xFFFF) & ((marker < 0xFFD0) | (marker > 0xFFD9))
        exif = tf.where(is_exif, cut(data, at + 10, tf.maximum(size - 8, 0)), exif)
        return at + tf.where(has_size, 2 + size, 1), tf.ensure_shape(exif, [])

    start = (tf.constant(2, tf.int64), tf.constant(b""))
    at, exif = tf.while_loop(before_scan, skip_segment, start, maximum_iterations=_MAX_JPEG_SEGMENTS)

    # Compressed data escapes its 0xFF bytes, so from here on every one that is left starts a marker.
    octets = tf.io.decode_raw(data, tf.uint8)[at:]
    markers = tf.gather(octets[1:], tf.where(octets[:-1] == 0xFF)[:, 0])
    ends = tf.where(markers == 0xD9)[:, 0]
    scans = tf.math.count_nonzero(markers[: tf.reduce_min(ends)] == 0xDA)
    intact = (tf.size(ends) > 0) & (cut(data, at, 2) == b"\xff\xda")
    refusal = first_reason((intact & (scans > _MAX_JPEG_SCANS), "the JPEG has too many scans; save it again"))
    shape = tf.cond(intact, measure, lambda: tf.zeros([3], tf.int64))  # libjpeg prints its complaints
    return Header(shape[1], shape[0], intact, refusal), exif


def webp(data: tf.Tensor) -> Header:
    kind = tf.cast(cut(data, 12, 4) == [b"VP8 ", b"VP8L", b"VP8X"], tf.int64)
    lossy = tf.stack([number(data, 26, 2), number(data, 28, 2)]) % 2**14
    lossless = number(data, 21, 4) // [1, 2**14] % 2**14 + 1
    extended = tf.stack([number(data, 24, 3), number(data, 27, 3)]) + 1
    width, height = tf.unstack(kind[0] * lossy + kind[1] * lossless + kind[2] * extended)
    intact = (cut(data, 0, 4) == b"RIFF") & _reaches(data, 8 + number(data, 4, 4))
    animated = (kind[2] == 1) & (number(data, 20, 1) & 2 != 0)
    refusal = first_reason((animated, "the WebP is animated; save one frame as PNG"))
    return Header(width, height, intact, refusal)


class Bitmap(NamedTuple):
    bits: tf.Tensor  # in a pixel
    colours: tf.Tensor  # [256, 3] RGB, for 8 bits
    file: tf.Tensor  # without whatever follows the pixels, which TensorFlow rejects


def bmp(data: tf.Tensor) -> tuple[Header, Bitmap]:
    header_size, bits, compression = number(data, 14, 4), number(data, 28, 2), number(data, 30, 4)
    modern = (header_size >= 40) & (header_size <= 124)
    width, height = (tf.where(modern, tf.abs(_signed(number(data, at, 4))), 0) for at in (18, 22))
    end = number(data, 10, 4) + (width * bits + 31) // 32 * 4 * height

    masks_are_bgr = cut(data, 54, 12) == bytes.fromhex("0000ff00 00ff0000 ff000000")
    plain = (compression == 0) & ((bits == 8) | (bits == 24) | (bits == 32))
    readable = plain | ((compression == 3) & (bits == 32) & masks_are_bgr)
    refusal = first_reason(
        (header_size == 12, "the BMP is of the OS/2 kind; save it as PNG"),
        (
            modern & _reaches(data, 14 + header_size) & ~readable,
            "the BMP is not plain 8-, 24- or 32-bit colour; save it as PNG",
        ),
    )
    table = tf.io.decode_raw(cut(data, 14 + header_size, 1024), tf.uint8, fixed_length=1024)
    bitmap = Bitmap(bits, tf.gather(tf.reshape(table, [256, 4]), [2, 1, 0], axis=1), cut(data, 0, end))
    return Header(width, height, _reaches(data, end), refusal), bitmap


class Frame(NamedTuple):
    left: tf.Tensor
    top: tf.Tensor
    file: tf.Tensor  # a GIF of this frame alone, with its transparent colour painted white


def gif(data: tf.Tensor) -> tuple[Header, Frame]:
    """TensorFlow inflates every frame to give the first, and makes transparency black: it gets a new file."""
    global_table = _gif_table(data, flags_at=10, at=13)
    start, transparent = _skip_gif_extensions(data, 13 + _length(global_table))
    left, top, width, height = (number(data, start + at, 2) for at in (1, 3, 5, 7))
    local_table = _gif_table(data, flags_at=start + 9, at=start + 10)
    pixels_at = start + 10 + _length(local_table)
    end, _ = _skip_gif_blocks(data, pixels_at + 1)

    table = tf.io.decode_raw(
        tf.where(local_table != b"", local_table, global_table), tf.uint8, fixed_length=768
    )
    table = tf.where(tf.range(768, dtype=tf.int64) // 3 == transparent, tf.constant(255, tf.uint8), table)
    interlaced = number(data, start + 9, 1) & 0x40 != 0
    size = cut(data, start + 5, 4)
    screen = [b"GIF89a", size, b"\xf7\0\0", _to_bytes(table)]  # 0xF7: a table of 256 colours follows
    image = [b",\0\0\0\0", size, tf.where(interlaced, b"\x40", b"\0"), cut(data, pixels_at, end - pixels_at)]
    frame = Frame(left, top, tf.strings.join([*screen, *image, b";"]))

    has_frame, following = cut(data, start, 1) == b",", cut(data, end, 1)
    refusal = first_reason((has_frame & (following == b","), "the GIF is animated; save one frame as PNG"))
    width = tf.maximum(number(data, 6, 2), tf.where(has_frame, left + width, 0))
    height = tf.maximum(number(data, 8, 2), tf.where(has_frame, top + height, 0))
    return Header(width, height, has_frame & (following == b";"), refusal), frame


def _gif_table(data: tf.Tensor, flags_at: tf.Tensor | int, at: tf.Tensor | int) -> tf.Tensor:
    flags = number(data, flags_at, 1)
    return cut(data, at, flags // 128 * 3 * 2 ** (flags % 8 + 1))


def _skip_gif_extensions(data: tf.Tensor, at: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    # As if an empty run of blocks had just ended.
    end, transparent = _skip_gif_blocks(tf.strings.join([b"\0", cut(data, at, _length(data))]), 0)
    return at + end - 1, transparent


def _skip_gif_blocks(data: tf.Tensor, at: tf.Tensor | int) -> tuple[tf.Tensor, tf.Tensor]:
    """The end of a run of blocks and of the extensions after it, and their transparent index or -1."""

    def goes_on(at: tf.Tensor, transparent: tf.Tensor) -> tf.Tensor:
        return (number(data, at, 1) > 0) | (cut(data, at, 2) == b"\0!")

    def skip(at: tf.Tensor, transparent: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        size = number(data, at, 1)
        names_index = (cut(data, at, 4) == b"\0!\xf9\x04") & (number(data, at + 4, 1) & 1 == 1)
        return at + tf.where(size > 0, 1 + size, 3), tf.where(
            names_index, number(data, at + 7, 1), transparent
        )

    start = (tf.cast(at, tf.int64), tf.constant(-1, tf.int64))
    at, transparent = tf.while_loop(goes_on, skip, start, maximum_iterations=_MAX_GIF_BLOCKS)
    return at + 1, transparent


def _length(data: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.strings.length(data), tf.int64)


def _reaches(data: tf.Tensor, end: tf.Tensor) -> tf.Tensor:
    return _length(data) >= end


def _signed(value: tf.Tensor) -> tf.Tensor:
    return tf.where(value < 2**31, value, value - 2**32)


def _to_bytes(octets: tf.Tensor) -> tf.Tensor:
    return tf.strings.reduce_join(
        tf.gather([bytes([value]) for value in range(256)], tf.cast(octets, tf.int32))
    )
