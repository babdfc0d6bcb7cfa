"""The layout of a folder of exported versions: DIR/1, DIR/2 and so on."""

from pathlib import Path

import msgspec
import tensorflow as tf

from lgcap_tf.errors import InputError
from lgcap_tf.files import exists

FORMAT_VERSION = 1
GRAPH = Path(tf.saved_model.SAVED_MODEL_FILENAME_PB)
MANIFEST = Path("assets.extra/lgcap.json")
WARM_UP = Path("assets.extra/tf_serving_warmup_requests")


class Manifest(msgspec.Struct):
    format_version: int
    lgcap_version: str = ""


def list_versions(root: Path) -> dict[int, Path]:
    """The entries that are named by a number, highest first."""
    found = {int(path.name): path for path in root.iterdir() if path.name.isascii() and path.name.isdigit()}
    return {number: found[number] for number in sorted(found, reverse=True) if number < 2**63}


def require_root(root: Path) -> None:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder")
    if set("[*?") & set(str(root)):
        raise InputError(f"TensorFlow cannot load a model from {root}: it reads [, * and ? as wildcards")
    if (root / GRAPH).exists():
        raise InputError(f"{root} is a single SavedModel: give the folder that holds the numbered versions")


def require_format(version: Path) -> None:
    if not exists(version / MANIFEST):
        raise InputError(f"it has no {MANIFEST}, so it is incomplete or not from `lgcap export`")
    found = msgspec.json.decode((version / MANIFEST).read_bytes(), type=Manifest).format_version
    if found != FORMAT_VERSION:
        raise InputError(f"it is in format {found}; this release of lgcap-tf reads format {FORMAT_VERSION}")
