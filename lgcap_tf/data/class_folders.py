"""Reads a user's own data: a folder of images or meshes for each class, with or without split folders."""

import re
import unicodedata
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

from lgcap_tf.data.objects import (
    Object,
    content_digest,
    contents,
    files_under,
    is_mesh,
    listed,
    make_split,
    printable,
    say,
)
from lgcap_tf.data.records import Split
from lgcap_tf.errors import InputError
from lgcap_tf.meshes.files import texture_names

# Those that cannot be decoded are here too, so that the store names them and none is lost unnoticed.
_IMAGE_SUFFIX = re.compile(
    r"\.(a?png|jp(e?g|e|2)|jfif|jxl|webp|bmp|gif|tiff?|hei[cf]|avif|p[bgnp]m|tga|svg|dng)"
)
_SPLIT_WORDS = r"(?P<train>train(ing)?)|(?P<val>val(id(ation)?)?)|(?P<test>test(ing)?)"
_PLAIN_SPLIT_NAME = re.compile(rf"(?i){_SPLIT_WORDS}")
_SPLIT_NAME = re.compile(rf"(?i)(.*[ _-])?({_SPLIT_WORDS})([ _-]?(set|data|images|\d+))?")
_SPLITS = ("train", "val", "test")

type _Classes = list[tuple[str, Path]]  # a class's name as it is spelled there, and the folder of its files


def find_splits(folder: Path) -> dict[str, Split]:
    """Whichever of `train`, `val` and `test` the folder has."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    root = folder.resolve()
    layout = _layout(root, _split_of(folder) or _split_of(root) or "train")

    labels: dict[str, str] = {}
    objects: dict[str, list[Object]] = defaultdict(list)
    mesh_folders = defaultdict(list)
    for split in _SPLITS:
        for name, path in layout.get(split, []):
            spelling = unicodedata.normalize("NFC", printable(name))
            found = _objects(path, labels.setdefault(spelling.casefold(), spelling))
            if found:
                objects[split] += found
            elif split == "train":
                raise InputError(f"the class folder {path} holds no images or meshes: fill it or remove it")
            else:
                say(f"The class folder {path} holds no images or meshes")
            if any(is_mesh(thing.files[0]) for thing in found):
                mesh_folders[split].append(path)
    if not objects:
        raise InputError(f"found no images or meshes in the class folders of {root}")

    _report_lone_objects(objects)
    _report_leaks(objects)
    return {
        split: make_split(split, f"images {root}", root, things, mesh_folders[split], {})
        for split, things in objects.items()
    }


def _split_of(folder: Path) -> str | None:
    match = _SPLIT_NAME.fullmatch(folder.name)
    return next(split for split in _SPLITS if match[split]) if match else None


def _is_example(file: Path) -> bool:
    return is_mesh(file) or bool(_IMAGE_SUFFIX.fullmatch(file.suffix.lower()))


def _holds_examples(folder: Path) -> bool:
    return any(map(_is_example, files_under(folder)))


def _data_folders(folder: Path) -> list[Path]:
    """The subfolders, but for those that hold our runs: their plots are not a class."""

    def holds_runs(path: Path) -> bool:
        return (path / "run.json").is_file() or any(path.glob("*/run.json"))

    return [path for path in contents(folder)[0] if not holds_runs(path)]


def _unwrapped(split_folder: Path) -> Path:
    """An archive that is unpacked into a folder of its own name gives `train/train/<class>`."""
    inner = split_folder / split_folder.name
    return inner if contents(split_folder)[0] == [inner] and not _loose_files(inner) else split_folder


def _loose_files(folder: Path) -> list[str]:
    return [file.name for file in contents(folder)[1] if _is_example(file)]


def _report_loose_files(folder: Path) -> None:
    if broken := [file.name for file in contents(folder)[1] if not file.exists()]:
        say(f"Left out, since they are broken links, in {folder}: {listed(broken)}")
    if loose := _loose_files(folder):
        say(f"Left out, since they lie outside any class folder or split, in {folder}: {listed(loose)}")


def _split_folders(folder: Path) -> dict[str, Path]:
    """The splits directly inside `folder`. There are none if `train` is just one class among others."""
    folders = _data_folders(folder)
    named = {path: split for path in folders if (split := _split_of(path))}
    splits = {split: path for path, split in named.items()}
    if not splits:
        return {}
    others = [path.name for path in folders if path not in named and _holds_examples(path)]
    # `train/<class>/` beside a heap of images to predict is a split, not a class of trains.
    heaps = [name for name in others if _loose_files(folder / name)]
    beside_a_heap = "train" in splits and not _loose_files(splits["train"]) and len(heaps) == len(others) == 1
    if len(splits) == 1 and (others or len(named) > 1) and not beside_a_heap:
        for path, split in named.items():
            if split != "train" and _PLAIN_SPLIT_NAME.fullmatch(path.name):
                raise InputError(
                    f"{path} lies among class folders: move those into a train folder beside it, "
                    "or rename it if it is a class"
                )
        return {}
    if len(splits) < len(named):
        raise InputError(f"{folder} has two folders for one split, among {listed(p.name for p in named)}")
    if others:
        say(f"Left out, since they lie beside the splits, in {folder}: {listed(others)}")
    return splits


def _layout(root: Path, lone_split: str) -> dict[str, _Classes]:
    """The class folders of each split."""
    if not (folders := _data_folders(root)):
        raise _no_classes(root)
    _report_loose_files(root)
    if splits := _split_folders(root):
        splits = {split: _unwrapped(path) for split, path in splits.items()}
        if "train" in splits and not contents(splits["train"])[0]:
            raise _no_classes(splits["train"])
        for above in splits.values():
            _report_loose_files(above)
        return {split: [(path.name, path) for path in contents(above)[0]] for split, above in splits.items()}

    if len(folders) == 1 and not _loose_files(folders[0]) and len(contents(folders[0])[0]) > 1:
        # No class, but the folder that an archive was unpacked to.
        return _layout(folders[0], _split_of(folders[0]) or lone_split)
    # ModelNet has its splits inside each class.
    if not any(_PLAIN_SPLIT_NAME.fullmatch(inner.name) for path in folders for inner in contents(path)[0]):
        return {lone_split: [(path.name, path) for path in folders]}
    layout = defaultdict(list)
    for path in folders:
        if not (splits := _split_folders(path)):
            raise InputError(f"{path} is not divided into train, val or test, although other classes are")
        _report_loose_files(path)
        for split, inside in splits.items():
            layout[split].append((path.name, inside))
    return layout


def _no_classes(folder: Path) -> InputError:
    loose = _loose_files(folder)
    cause = f"files outside any class folder ({listed(loose, 3)})" if loose else "no class folders"
    return InputError(f"{folder} has {cause}: it needs a folder of images or meshes for each class")


def _objects(class_folder: Path, label: str) -> list[Object]:
    """An object for each file directly inside the folder, and one for each subfolder."""
    folders, loose = contents(class_folder)
    mesh_names = {file.stem for file in loose if is_mesh(file)}
    by_name = defaultdict(list)  # a mesh goes with its previews and its copies in other formats
    for file in loose:
        by_name[file.stem if file.stem in mesh_names else file.name].append(file)
    bundles = [*by_name.values(), *map(files_under, folders)]
    textures = {name for file in loose if file.is_file() for name in texture_names(file)}
    objects = []
    for files in bundles:
        # The images in a mesh's own folder are its textures or previews.
        meshes = [file for file in files if is_mesh(file)]
        examples = meshes or [f for f in files if _is_example(f) and f.name.lower() not in textures]
        if examples:
            objects.append(Object(label, examples))
    return objects


def _report_lone_objects(objects: dict[str, list[Object]]) -> None:
    """`cat/images/` is seldom meant as one cat, and would be held out whole or not at all."""
    training = [] if "val" in objects else objects.get("train", [])
    counts = Counter(thing.label for thing in training)
    if lone := [thing.label for thing in training if counts[thing.label] == 1 and len(thing.files) > 1]:
        say(f"A subfolder counts as one object, so these classes have only one: {listed(lone)}")


def _report_leaks(objects: dict[str, list[Object]]) -> None:
    if "train" not in objects or len(objects) == 1:
        return
    files = {
        split: [file for thing in things for file in thing.files if file.is_file()]
        for split, things in objects.items()
    }
    by_size = defaultdict(list)
    for file in files.pop("train"):
        by_size[file.stat().st_size].append(file)
    # Only files that share a size are read.
    by_content = cache(lambda size: {content_digest(file): file for file in by_size[size]})
    for split, held_out in files.items():
        twins = [
            (file, twin)
            for file in held_out
            if (alike := by_content(file.stat().st_size)) and (twin := alike.get(content_digest(file)))
        ]
        if twins:
            say(
                f"Warning: {len(twins)} of the {len(held_out)} files in {split} are also in train, "
                f"which inflates its accuracy. For example, {twins[0][0]} is {twins[0][1]}"
            )
