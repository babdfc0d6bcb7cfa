import io
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageOps

from lgcap_tf.images.decode import MAX_BYTES, decode_each

SIDE = 48


def keep_corner(pixels):
    corner = tf.image.pad_to_bounding_box(pixels[:SIDE, :SIDE], 0, 0, SIDE, SIDE)
    return {"pixels": tf.ensure_shape(corner, [SIDE, SIDE, 4]), "size": tf.shape(pixels)[:2]}


@tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
def decode(image_bytes):
    outputs, errors = decode_each(image_bytes, keep_corner)
    return {**outputs, "errors": errors}


def errors_of(files):
    return [error.decode() for error in decode(tf.constant(files))["errors"].numpy()]


def pixels_of(file):
    result = decode(tf.constant([file]))
    assert result["errors"][0].numpy() == b""
    height, width = result["size"][0].numpy()
    return result["pixels"][0].numpy()[:height, :width].astype(int)


def on_white(image):
    return np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")))


def as_pillow_reads(file):
    return on_white(ImageOps.exif_transpose(Image.open(io.BytesIO(file))))


def save(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def patch(file, at, layout, *values):
    return file[:at] + struct.pack(layout, *values) + file[at + struct.calcsize(layout) :]


def chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def rgb_png(size, bits, rows, interlaced=False):
    """For the forms that Pillow reads but cannot write."""
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", *size, bits, 2, 0, 0, interlaced))
    body = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", body) + chunk(b"IEND", b"")


def interlaced_png(image):
    passes = [
        (0, 0, 8, 8),
        (0, 4, 8, 8),
        (4, 0, 8, 4),
        (0, 2, 4, 4),
        (2, 0, 4, 2),
        (0, 1, 2, 2),
        (1, 0, 2, 1),
    ]
    rows = [row for y, x, down, across in passes for row in np.asarray(image)[y::down, x::across]]
    return rgb_png(image.size, 8, rows, interlaced=True)


def deep_bmp(rgba, masks=()):
    """32 bits a pixel: the short header, or the long one that names each channel's bits."""
    size, compression = (124, 3) if masks else (40, 0)
    header = struct.pack(f"<IiiHHI20x{len(masks)}I", size, *RGB.size, 1, 32, compression, *masks)
    body = np.asarray(rgba, np.uint8)[::-1, :, [2, 1, 0, 3]].tobytes()
    return struct.pack("<2sI4xI", b"BM", 14 + size + len(body), 14 + size) + header.ljust(size, b"\0") + body


def with_exif(orientation, byte_order):
    exif = Image.Exif()
    exif.endian = byte_order
    exif.update({0x010F: "maker", 0x0112: orientation})
    return save(RGB, "JPEG", exif=exif)


RANDOM = np.random.default_rng(0)
SHEER = Image.fromarray(RANDOM.integers(0, 256, (30, 41, 4), np.uint8))
RGB = SHEER.convert("RGB")
PALETTE = RGB.quantize(200)
FEW = RGB.quantize(4)
CUT_OUT = Image.fromarray(np.dstack([RGB, RANDOM.choice(np.uint8([0, 255]), (30, 41))]))
GIF = save(PALETTE, "GIF")

READ = {
    "png": save(RGB, "PNG"),
    "png of one pixel": save(RGB.crop((0, 0, 1, 1)), "PNG"),
    "png cut out": save(CUT_OUT, "PNG"),
    "png sheer": save(SHEER, "PNG"),
    "png grey": save(RGB.convert("L"), "PNG"),
    "png grey and alpha": save(SHEER.convert("LA"), "PNG"),
    "png 1-bit": save(RGB.convert("1"), "PNG"),
    "png palette": save(PALETTE, "PNG"),
    "png palette with alpha": save(PALETTE, "PNG", transparency=bytes(range(200))),
    "png 2-bit palette": save(FEW, "PNG"),
    "png 4-bit palette": save(RGB.quantize(16), "PNG"),
    "png 2-bit palette with alpha": save(FEW, "PNG", transparency=bytes([0, 3, 128, 255])),
    "png colour key": save(FEW.convert("RGB"), "PNG", transparency=tuple(FEW.getpalette()[:3])),
    "png grey key": save(FEW.convert("L"), "PNG", transparency=FEW.convert("L").getpixel((0, 0))),
    "png 16-bit": rgb_png(RGB.size, 16, (np.asarray(RGB, int) * 257).astype(">u2")),
    "png interlaced": interlaced_png(RGB),
    "png animated": save(RGB, "PNG", save_all=True, append_images=[ImageOps.flip(RGB)]),
    "jpeg": save(RGB, "JPEG"),
    "jpeg grey": save(RGB.convert("L"), "JPEG"),
    "jpeg progressive": save(RGB, "JPEG", progressive=True),
    "jpeg cmyk": save(RGB.convert("CMYK"), "JPEG"),
    "webp lossless": save(RGB, "WEBP", lossless=True),
    "webp lossless sheer": save(SHEER, "WEBP", lossless=True),
    "webp lossy": save(RGB, "WEBP"),
    "webp lossy sheer": save(SHEER, "WEBP"),
    "bmp": save(RGB, "BMP"),
    "bmp top down": patch(save(RGB, "BMP"), 22, "<i", -RGB.height),
    "bmp grey": save(RGB.convert("L"), "BMP"),
    "bmp palette": save(PALETTE, "BMP"),
    "bmp 32-bit unused alpha": deep_bmp(np.asarray(SHEER) * [1, 1, 1, 0]),
    "bmp 32-bit masks": deep_bmp(SHEER, [0xFF0000, 0xFF00, 0xFF, 0xFF000000]),
    "gif": GIF,
    "gif not interlaced": save(PALETTE, "GIF", interlace=False),
    "gif transparent": save(PALETTE, "GIF", transparency=5, comment="long " * 99, loop=0),
    "gif local colours": save(FEW, "GIF", transparency=1, include_color_table=True),
}

REFUSED = {
    "the image is empty": b"",
    "not a PNG, JPEG, WebP, BMP or GIF": b"figure.png",
    "TIFF": save(RGB, "TIFF"),
    "PDF": save(RGB, "PDF"),
    "SVG": b'<svg xmlns="http://www.w3.org/2000/svg"/>',
    "HEIC": b"\0\0\0\x18ftypheic\0\0\0\0mif1heic",
    "GIF is animated": save(RGB, "GIF", save_all=True, append_images=[ImageOps.flip(RGB)]),
    "WebP is animated": save(RGB, "WEBP", save_all=True, append_images=[ImageOps.flip(RGB)]),
    "BMP is not plain": save(RGB.convert("1"), "BMP"),
    "32-bit colour; save it as PNG": deep_bmp(SHEER, [0xFF, 0xFF00, 0xFF0000, 0xFF000000]),
    "OS/2": patch(READ["bmp"], 14, "<I", 12),
    "too many text chunks": READ["png"][:33]
    + chunk(b"zTXt", b"a\0\0" + zlib.compress(b"b")) * 99
    + READ["png"][33:],
    "too many scans": READ["jpeg progressive"][:-2] + b"\xff\xda" * 200 + b"\xff\xd9",
}


@pytest.mark.parametrize("form", READ)
def test_reads_what_pillow_reads(form):
    np.testing.assert_array_equal(pixels_of(READ[form]), as_pillow_reads(READ[form]))


def test_keeps_the_alpha_of_a_bmp_whether_or_not_its_header_names_it():
    for file in (save(SHEER, "BMP"), deep_bmp(SHEER)):
        np.testing.assert_array_equal(pixels_of(file), on_white(SHEER))


def test_reads_16_bit_greys_by_their_high_byte():
    grey = RGB.convert("L")
    deep = Image.fromarray(np.asarray(grey, np.uint16) * 257)
    np.testing.assert_array_equal(pixels_of(save(deep, "PNG")), on_white(grey))


def test_a_gif_frame_smaller_than_its_screen_lies_on_white():
    frame_at = GIF.index(b",\0\0\0\0" + struct.pack("<HH", *RGB.size))
    file = patch(patch(GIF, 6, "<HH", 46, 40), frame_at + 1, "<HH", 2, 7)
    expected = Image.new("RGB", (46, 40), "white")
    expected.paste(PALETTE, (2, 7))
    np.testing.assert_array_equal(pixels_of(file), on_white(expected))


@pytest.mark.parametrize("form", ["png", "jpeg", "webp lossless", "bmp", "gif"])
def test_ignores_bytes_after_the_image(form):
    np.testing.assert_array_equal(pixels_of(READ[form] + b"\xff\xda" * 200), pixels_of(READ[form]))


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("orientation", range(10))
def test_turns_a_jpeg_upright(orientation, byte_order):
    file = with_exif(orientation, byte_order)
    assert (b"Exif\0\0MM" in file) == (byte_order == ">")
    np.testing.assert_array_equal(pixels_of(file), as_pillow_reads(file))


@pytest.mark.parametrize("cause", REFUSED)
def test_refuses_by_name(cause):
    assert cause in errors_of([REFUSED[cause]])[0]


def test_refuses_a_long_file():
    at_limit, over = errors_of([READ["png"].ljust(size, b"\0") for size in (MAX_BYTES, MAX_BYTES + 1)])
    assert at_limit == ""
    assert "32 MiB" in over


def test_refuses_too_many_pixels_from_the_header_alone():
    jpeg = READ["jpeg progressive"]
    files = [
        rgb_png((9000, 8000), 8, []),
        patch(jpeg, jpeg.index(b"\xff\xc2") + 5, ">HH", 8000, 9000),
        patch(READ["webp lossy"], 26, "<HH", 9000, 8000),
        patch(READ["webp lossless"], 21, "<I", 8999 | 7999 << 14),
        patch(READ["webp lossy sheer"], 24, "<HxHx", 8999, 7999),
        patch(READ["bmp"], 18, "<ii", 9000, -8000),
        patch(GIF, 6, "<HH", 9000, 8000),
        patch(GIF, GIF.index(b",\0\0\0\0") + 5, "<HH", 9000, 8000),
    ]
    assert errors_of(files) == ["the image has 9000 x 8000 pixels; the limit is 50 megapixels"] * len(files)
    assert "megapixels" in errors_of([rgb_png((2**32 - 1, 2**32 - 1), 8, [])])[0]


@pytest.mark.parametrize("form", READ)
def test_refuses_a_truncated_file(form):
    file = READ[form]
    lengths = [12, 20, 30, *range(len(file) // 5, len(file), len(file) // 5), len(file) - 1]
    errors = errors_of([file[:length] for length in lengths if length >= 12])
    assert {error.lower() for error in errors} == {f"the {form.split()[0]} is truncated or corrupt"}


def test_refuses_a_gif_whose_pixels_run_out():
    assert errors_of([patch(GIF, GIF.index(b",\0\0\0\0") + 7, "<H", 45)]) == [
        "the GIF is truncated or corrupt"
    ]


def test_survives_mutated_files():
    random = np.random.default_rng(1)
    files = []
    for file in [*READ.values(), with_exif(6, "<")] * 10:
        octets = np.frombuffer(file, np.uint8).copy()
        octets[random.integers(0, random.choice([60, len(file)]), 3)] = random.integers(0, 256, 3)
        files.append(octets.tobytes())
    result = decode(tf.constant(files))
    good = result["errors"].numpy() == b""
    assert 0 < good.sum() < len(files)
    assert (result["pixels"].numpy()[good, 0, 0, 3] == 255).all()


MIXED = [READ["png sheer"], READ["png"][:99], with_exif(6, ">"), b"", GIF, READ["webp lossy"], READ["bmp"]]


def test_a_bad_row_is_zeros_and_leaves_the_others_alone():
    result = decode(tf.constant(MIXED))
    for row, file in enumerate(MIXED):
        alone = decode(tf.constant([file]))
        for name in result:
            np.testing.assert_array_equal(result[name][row], alone[name][0])
        assert result["pixels"][row].numpy().any() == (row not in (1, 3))


def test_shapes_are_static_and_a_batch_may_be_empty():
    assert decode.get_concrete_function().structured_outputs["pixels"].shape.as_list() == [
        None,
        SIDE,
        SIDE,
        4,
    ]
    result = decode(tf.constant([], tf.string))
    assert result["pixels"].shape == (0, SIDE, SIDE, 4)
    assert result["errors"].shape == (0,)


def test_threads_do_not_mix_their_rows():
    batches = [tf.constant(MIXED[turn:] + MIXED[:turn]) for turn in range(len(MIXED))] * 3
    with ThreadPoolExecutor(4) as pool:
        for batch, result in zip(batches, pool.map(decode, batches), strict=True):
            np.testing.assert_array_equal(result["pixels"], decode(batch)["pixels"])


def test_runs_from_a_saved_model_in_a_session(tmp_path):
    tf.saved_model.save(tf.Module(), str(tmp_path), signatures=decode)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        graph = tf.compat.v1.saved_model.loader.load(session, ["serve"], str(tmp_path))
        signature = graph.signature_def["serving_default"]
        outputs = {name: output.name for name, output in signature.outputs.items()}
        served = session.run(outputs, {signature.inputs["image_bytes"].name: MIXED})
    for name, expected in decode(tf.constant(MIXED)).items():
        np.testing.assert_array_equal(served[name], expected)
