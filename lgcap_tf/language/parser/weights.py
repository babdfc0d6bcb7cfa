"""A parser on disk: an .npz of its sizes and its weights in float16. Reading one runs no code from it."""

import zipfile
import zlib
from importlib import resources
from pathlib import Path

import numpy as np

from lgcap_tf.errors import InputError
from lgcap_tf.files import replacing
from lgcap_tf.language.parser.network import Parser

FORMAT_VERSION = 1


def save(parser: Parser, path: Path) -> None:
    """Replaces `path` in one step, so an interrupted run leaves the previous file whole."""
    arrays = [array.astype("float16") if array.dtype.kind == "f" else array for array in parser.get_weights()]
    with replacing(path) as partial, partial.open("wb") as file:
        sizes = list(parser.sizes.values())
        np.savez_compressed(file, *arrays, format_version=FORMAT_VERSION, sizes=sizes)


def load(path: Path) -> Parser:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            if archive.get("format_version") != FORMAT_VERSION:
                raise ValueError("another format")
            parser = Parser(*archive["sizes"].tolist(), trainable=False, name="parser")
            parser.set_weights([archive[f"arr_{index}"] for index in range(len(parser.weights))])
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError) as error:
        raise InputError(f"{path} is not a parser in format {FORMAT_VERSION}") from error
    return parser


def load_builtin() -> Parser:
    """The English parser that ships with the package, frozen."""
    with resources.as_file(resources.files(__package__) / "english.npz") as path:
        return load(path)
