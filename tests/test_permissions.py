"""A folder that cannot be read is named, and never passed over as if it were empty."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from lgcap_tf.data import figureqa, shapenet
from lgcap_tf.deploy.folder import require_format
from lgcap_tf.settings import ShapeNetSettings
from lgcap_tf.train.runs import model_file

NOBODY = 65534


@contextmanager
def locked(folder):
    """Root may read anything, so it becomes another user meanwhile."""
    user = os.geteuid()
    folder.chmod(0)
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)
        folder.chmod(0o755)


@pytest.mark.parametrize(
    ("folder", "read"),
    [
        ("train1", figureqa.find_splits),
        ("chair/one", lambda root: shapenet.find_splits(root, ShapeNetSettings("all", None, "auto"))),
        ("run", lambda root: model_file(root / "run")),
        ("1", lambda root: require_format(root / "1")),
    ],
    ids=["split", "mesh", "run", "version"],
)
def test_an_unreadable_folder_is_named(folder, read):
    with tempfile.TemporaryDirectory() as name:  # `tmp_path` lies in a folder that only its owner can enter
        root = Path(name)
        root.chmod(0o755)
        (root / folder).mkdir(parents=True)
        with locked(root / folder), pytest.raises(PermissionError, match=f"{root.name}/{folder}/"):
            read(root)
