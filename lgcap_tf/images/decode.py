"""Image files to upright, opaque RGBA pixels, in TensorFlow ops. A bad file cannot fail its batch."""

from collections.abc import Callable
from functools import partial

import tensorflow as tf

from lgcap_tf.images import exif, headers

MAX_PIXELS = 50_000_000
MAX_BYTES = 32 * 2**20

_AT_ONCE = 2  # the largest image takes about 1 GB on its way through
_OPAQUE = 0xFF000000  # alpha, in a pixel read as one integer

# A header, and how to get the pixels if it allows.
type _Reading = tuple[headers.Header, Callable[[], tf.Tensor]]


def decode_each(
    image_bytes: tf.Tensor, encode: Callable[[tf.Tensor], dict[str, tf.Tensor]]
) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
    """What `encode` makes of each image, stacked, and each row's error or "". A bad row's outputs are zeros.

    `encode` must accept uint8 [height, width, 4] of any size from 1 × 1, and return static shapes. Only
    its results are kept, so a batch of large images takes no more memory than a few of them.
    """
    pixels_spec = tf.TensorSpec([None, None, 4], tf.uint8)
    traced = tf.function(encode, autograph=False).get_concrete_function(pixels_spec)
    specs = {name: tf.TensorSpec.from_tensor(value) for name, value in traced.structured_outputs.items()}

    def zeros() -> dict[str, tf.Tensor]:
        return {name: tf.zeros(spec.shape, spec.dtype) for name, spec in specs.items()}

    def one(row: tf.Tensor) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        with tf.device("CPU"):
            pixels, error = _decode(tf.gather(image_bytes, row))
        return tf.cond(error == "", lambda: traced(pixels), zeros), error

    # The loop is over row numbers because unstacking the batch would copy every file.
    signature = (specs, tf.TensorSpec([], tf.string))
    rows = tf.range(tf.size(image_bytes))
    return tf.map_fn(one, rows, fn_output_signature=signature, parallel_iterations=_AT_ONCE)


def _decode(data: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    def foreign(name: str) -> Callable[[], tuple[tf.Tensor, tf.Tensor]]:
        return partial(_refuse, f"{name} files are not read; save the image as PNG or JPEG")

    start = tf.strings.join([tf.strings.substr(data, 0, 12), b" " * 12])

    def has(*signatures: bytes, at: int = 0) -> tf.Tensor:
        return tf.reduce_any(tf.strings.substr(start, at, len(signatures[0])) == signatures)

    size = tf.strings.length(data)
    cases = [
        (size == 0, partial(_refuse, "the image is empty")),
        (size > MAX_BYTES, partial(_refuse, f"the image file is over the limit of {MAX_BYTES >> 20} MiB")),
        (has(b"\x89PNG\r\n\x1a\n"), lambda: _read("PNG", *_png(data))),
        (has(b"\xff\xd8\xff"), lambda: _read("JPEG", *_jpeg(data))),
        (has(b"GIF8"), lambda: _read("GIF", *_gif(data))),
        (has(b"BM"), lambda: _read("BMP", *_bmp(data))),
        (has(b"WEBP", at=8), lambda: _read("WebP", *_webp(data))),
        (has(b"II*\0", b"MM\0*"), foreign("TIFF")),
        (has(b"ftyphei", b"ftypmif", b"ftypavi", at=4), foreign("HEIC and AVIF")),
        (has(b"%PDF"), foreign("PDF")),
        (has(b"<svg", b"<?xm"), foreign("SVG and XML")),
        (True, partial(_refuse, "the bytes are not a PNG, JPEG, WebP, BMP or GIF image")),
    ]
    matches, branches = zip(*cases, strict=True)
    pixels, error = tf.switch_case(tf.cast(tf.where(matches)[0, 0], tf.int32), list(branches))
    return tf.ensure_shape(pixels, [None, None, 4]), error


def _refuse(message: str) -> tuple[tf.Tensor, tf.Tensor]:
    return _no_pixels(), tf.constant(message)


def _read(name: str, header: headers.Header, read: Callable[[], tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
    area = tf.cast(header.width, tf.float64) * tf.cast(header.height, tf.float64)  # may overflow an integer
    size = tf.strings.join([tf.as_string(header.width), tf.as_string(header.height)], " x ")
    corrupt = f"the {name} is truncated or corrupt"
    error = headers.first_reason(
        (
            area > MAX_PIXELS,
            "the image has " + size + f" pixels; the limit is {MAX_PIXELS // 10**6} megapixels",
        ),
        (header.refusal != "", header.refusal),
        (~header.intact | (area == 0), corrupt),
    )
    pixels = tf.cond(error == "", read, _no_pixels)
    return pixels, headers.first_reason((error != "", error), (tf.size(pixels) == 0, corrupt))


def _png(data: tf.Tensor) -> _Reading:
    header, bits = headers.png(data)

    def read() -> tf.Tensor:
        pixels = _attempt(partial(tf.io.decode_png, channels=4), data, _no_pixels())
        # To a PNG of 1, 2 or 4 bits without transparency, TensorFlow adds an alpha of 1, 3 or 15.
        return _on_white(tf.cond(bits < 8, lambda: _drop_false_alpha(pixels, 2**bits - 1), lambda: pixels))

    return header, read


def _jpeg(data: tf.Tensor) -> _Reading:
    measure = partial(tf.io.extract_jpeg_shape, output_type=tf.int64)
    header, metadata = headers.jpeg(data, lambda: _attempt(measure, data, tf.zeros([3], tf.int64)))
    decode = partial(tf.io.decode_jpeg, channels=3, dct_method="INTEGER_ACCURATE")
    return header, lambda: exif.upright(_opaque(_attempt(decode, data, _no_pixels(3))), metadata)


def _gif(data: tf.Tensor) -> _Reading:
    header, frame = headers.gif(data)

    def decode(file: tf.Tensor) -> tf.Tensor:
        rgb = tf.io.decode_gif(file)[0]
        before = tf.stack([frame.top, frame.left, 0])
        after = tf.stack([header.height, header.width, 3]) - before - tf.shape(rgb, tf.int64)
        return tf.pad(rgb, tf.stack([before, after], axis=1), constant_values=255)

    return header, lambda: _opaque(_attempt(decode, frame.file, _no_pixels(3)))


def _bmp(data: tf.Tensor) -> _Reading:
    header, bitmap = headers.bmp(data)

    def read() -> tf.Tensor:
        pixels = _attempt(partial(tf.io.decode_bmp, channels=4), bitmap.file, _no_pixels())
        return tf.cond(
            bitmap.bits == 8,  # TensorFlow gives the indices as if they were greys
            lambda: _opaque(tf.gather(bitmap.colours, tf.cast(pixels[..., 0], tf.int32))),
            lambda: _on_white(_drop_false_alpha(pixels, 0)),  # Windows leaves the fourth byte at zero
        )

    return header, read


def _webp(data: tf.Tensor) -> _Reading:
    def read() -> tf.Tensor:
        pixels = _attempt(partial(tf.io.decode_image, expand_animations=False), data, _no_pixels())
        return tf.cond(tf.shape(pixels)[2] == 4, lambda: _on_white(pixels), lambda: _opaque(pixels))

    return headers.webp(data), read


def _attempt(op: Callable[[tf.Tensor], tf.Tensor], data: tf.Tensor, fallback: tf.Tensor) -> tf.Tensor:
    """`op(data)`, or `fallback` if it fails. Only tf.data can catch an error inside a graph.

    The pipeline is set up anew on each call, at a cost that grows with `op`, so `op` should do little else.
    """
    result = tf.data.Dataset.from_tensors(data).map(tf.autograph.experimental.do_not_convert(op))
    return (
        result.ignore_errors()
        .concatenate(tf.data.Dataset.from_tensors(fallback))
        .take(1)
        .get_single_element()
    )


def _no_pixels(channels: int = 4) -> tf.Tensor:
    return tf.zeros([0, 0, channels], tf.uint8)


def _opaque(pixels: tf.Tensor) -> tf.Tensor:
    """RGB pixels with an alpha of 255."""
    alpha = tf.fill(tf.concat([tf.shape(pixels)[:2], [1]], axis=0), tf.constant(255, tf.uint8))
    return tf.concat([pixels, alpha], axis=2)


def _drop_false_alpha(pixels: tf.Tensor, filler: tf.Tensor | int) -> tf.Tensor:
    """Makes the image opaque if every pixel's alpha is `filler`."""
    is_false = tf.reduce_all(pixels[..., 3] == tf.cast(filler, tf.uint8))
    return tf.cond(
        is_false, lambda: tf.bitcast(tf.bitcast(pixels, tf.uint32) | _OPAQUE, tf.uint8), lambda: pixels
    )


def _on_white(pixels: tf.Tensor) -> tf.Tensor:
    """Composites on white, touching only the pixels that need it: in a chart, a few hundred."""
    packed = tf.reshape(tf.bitcast(pixels, tf.uint32), [-1])
    sheer = tf.where(packed < _OPAQUE)
    rgba = tf.cast(tf.bitcast(tf.gather(packed, sheer[:, 0]), tf.uint8), tf.uint16)
    ink = tf.cast((tf.bitwise.bitwise_xor(rgba, 255) * rgba[:, 3:] + 127) // 255, tf.uint8)
    blended = ~tf.bitcast(ink, tf.uint32) | _OPAQUE
    return tf.reshape(
        tf.bitcast(tf.tensor_scatter_nd_update(packed, sheer, blended), tf.uint8), tf.shape(pixels)
    )
