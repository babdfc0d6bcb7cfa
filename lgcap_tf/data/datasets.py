"""The data sets by name, and which of their splits is for what."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from lgcap_tf.data.records import Split
from lgcap_tf.errors import InputError
from lgcap_tf.settings import FigureSettings, ObjectSettings, SceneSettings, ShapeNetSettings

type Splits = dict[str, Split]
type Sections = dict[str, Any]  # a recipe's sections about data, as plain values

NOT_GENERATED = "vqa cannot be generated: it is your own table of questions, which needs --data-dir"
_FOR_EVALUATION = re.compile(r"(^|[_-])(val(idation)?|test)(\d*|[AB])$", re.IGNORECASE)


@dataclass(frozen=True)
class Dataset:
    read: Callable[[Path, Sections], Splits]
    generate: Callable[[Sections], Splits] | None
    training: str
    validation: str  # chooses the checkpoint
    final: str | None  # is scored once, at the end
    evaluated: tuple[str, ...]  # `evaluate` takes the first of these that exists
    side_by_side: bool = False  # `final` is another condition, which is shown beside `validation`
    locate: Callable[[Path], Path] = Path  # one name for data that --data-dir can give in several ways

    def find_splits(self, data_dir: Path | None, sections: Sections) -> Splits:
        """The splits in `data_dir` or, without one, generated splits."""
        if data_dir is not None:
            return self.read(data_dir, sections)
        if self.generate is None:
            raise InputError(NOT_GENERATED)
        return self.generate(sections)

    def training_split(self, splits: Splits) -> Split:
        if self.training in splits:
            return splits[self.training]
        if self.side_by_side:
            raise InputError(
                f"found no {self.training} among the splits ({', '.join(splits)}), and only condition A is "
                "trained on: for other data, use --dataset clevr"
            )
        candidates = [split for name, split in splits.items() if not _FOR_EVALUATION.search(name)]
        if len(candidates) != 1:
            raise InputError(
                f"found no {self.training} among the splits ({', '.join(splits)}), and validation and test "
                "splits are never trained on: give --data-dir the root or the training split, "
                "or rename a split that only sounds like one"
            )
        return candidates[0]

    def named_split(self, splits: Splits, name: str | None) -> Split:
        """The split called `name`; by default the first of `evaluated`, or the only one."""
        usual = [split for split in self.evaluated if split in splits]
        name = name or (next(iter(splits)) if len(splits) == 1 else (usual or self.evaluated)[0])
        if name not in splits:
            raise InputError(f"there is no split {name}: choose --split from {', '.join(splits)}")
        return splits[name]


# Each imports its own libraries, so that no data set waits for another's renderer.


def _read_figureqa(folder: Path, _: Sections) -> Splits:
    from lgcap_tf.data.figureqa import find_splits

    return find_splits(folder)


def _read_clevr(path: Path, _: Sections) -> Splits:
    from lgcap_tf.data.clevr import find_splits

    return find_splits(path)


def _read_table(path: Path, _: Sections) -> Splits:
    from lgcap_tf.data.table import find_splits

    return find_splits(path)


def _locate_table(path: Path) -> Path:
    from lgcap_tf.data.table import locate

    return locate(path)


def _read_shapenet(folder: Path, sections: Sections) -> Splits:
    from lgcap_tf.data.shapenet import find_splits

    return find_splits(folder, msgspec.convert(sections["shapenet"], ShapeNetSettings))


def _read_class_folders(folder: Path, _: Sections) -> Splits:
    from lgcap_tf.data.class_folders import find_splits

    return find_splits(folder)


def _generate_figures(sections: Sections) -> Splits:
    from lgcap_tf.synthetic.figures.dataset import generated_splits

    return generated_splits(msgspec.convert(sections["generator"], FigureSettings))


def _generate_scenes(sections: Sections, cogent: bool = False) -> Splits:
    from lgcap_tf.synthetic.scenes.dataset import generated_splits

    return generated_splits(msgspec.convert(sections["generator"], SceneSettings), cogent)


def _generate_objects(sections: Sections) -> Splits:
    from lgcap_tf.synthetic.objects.dataset import generated_splits

    return generated_splits(msgspec.convert(sections["generator"], ObjectSettings))


DATASETS = {
    "figureqa": Dataset(
        _read_figureqa, _generate_figures, "train1", "validation1", "validation2", ("validation1",)
    ),
    "clevr": Dataset(_read_clevr, _generate_scenes, "train", "val", None, ("val",)),
    "clevr-cogent": Dataset(
        _read_clevr,
        partial(_generate_scenes, cogent=True),
        "trainA",
        "valA",
        "valB",
        ("valA",),
        side_by_side=True,
    ),
    "vqa": Dataset(_read_table, None, "train", "val", "test", ("val", "test"), locate=_locate_table),
    "shapenet": Dataset(_read_shapenet, _generate_objects, "train", "val", "test", ("test", "val")),
    "images": Dataset(_read_class_folders, _generate_objects, "train", "val", "test", ("test", "val")),
}
