"""Reads `<class>/<model>/` folders of ShapeNetCore's meshes or screenshots, or of 3D-R2N2's renders."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np

from lgcap_tf.data.categories import CATEGORIES
from lgcap_tf.data.objects import Object, contents, listed, make_split, printable, say
from lgcap_tf.data.records import Split
from lgcap_tf.errors import InputError
from lgcap_tf.files import digest, exists
from lgcap_tf.meshes.render import VIEWS
from lgcap_tf.settings import ShapeNetSettings

_TURNTABLE = range(6, 14)  # screenshots 0 to 5 look along the axes
_SOURCES: dict[str, Callable[[Path], list[Path]]] = {  # a model's files, in order of preference
    "screenshots": lambda model: [model / f"screenshots/{model.name}-{view}.png" for view in _TURNTABLE],
    "renders": lambda model: [model / f"rendering/{view:02}.png" for view in range(VIEWS)],
    "meshes": lambda model: [
        model / ("model.obj" if (model / "model.obj").exists() else "models/model_normalized.obj")
    ],
}
_LAYOUT = "<class>/<model>/ with models/model_normalized.obj, model.obj, screenshots/ or rendering/"
_OTHER_NAMES = {"aeroplane": "airplane", "couch": "sofa", "motorbike": "motorcycle", "watercraft": "vessel"}
_DEFAULT_NAMES = {synset: name for name, synset in CATEGORIES.items()}


class _Taxon(msgspec.Struct, rename="camel"):
    synset_id: str
    name: str  # synonyms, with commas between


def find_splits(folder: Path, settings: ShapeNetSettings) -> dict[str, Split]:
    """`train` and `test`, from a folder of classes or the one above it."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    folder = folder.resolve()
    root, found = _find_root(folder)
    classes = {path: found[path] for path in found if settings.categories == "all" or _is_default(path)}
    if not classes:
        raise InputError(
            f"{root} has none of the 20 default categories, only {listed(path.name for path in found)}: "
            "set `categories` to all"
        )
    source = _best_source(root, classes, settings) if settings.source == "auto" else settings.source
    labels = _labels(root, list(classes))

    objects: dict[str, list[Object]] = {"train": [], "test": []}
    folders: dict[str, list[Path]] = {"train": [], "test": []}
    lacking: list[str] = []
    for path, models in classes.items():
        chosen = list(islice((model for model in models if _has(model, source)), settings.models_per_class))
        reached = models[: models.index(chosen[-1])] if len(chosen) == settings.models_per_class else models
        lacking += [f"{path.name}/{model.name}" for model in sorted(set(reached) - set(chosen))]
        for model in chosen:
            # By its id alone, so that no other model, class or source can move it across.
            split = "test" if int(digest(["split", model.name]), 16) % 3 == 0 else "train"
            files = _spread(model) if source == "renders" else _SOURCES[source](model)
            objects[split].append(Object(labels[path], files, model.name))
            folders[split] += [model] if source == "meshes" else []

    if not any(objects.values()):
        raise InputError(f"no model in {root} has {source}: set `source` to auto")
    used = {thing.label for things in objects.values() for thing in things}
    left_out: dict[str, list[str]] = {
        "classes outside the default 20": [path.name for path in found if path not in classes],
        f"classes without {source}": [path.name for path in classes if labels[path] not in used],
        f"models without {source}": lacking,
    }
    say(
        f"ShapeNet {source} (classes: {len(used)}; models: {len(objects['train'])} train and "
        f"{len(objects['test'])} test, of {sum(map(len, classes.values()))})"
        + "".join(f". Left out, {why}: {listed(names, 4)}" for why, names in left_out.items() if names)
    )

    synsets = {labels[path]: synset for path in classes if labels[path] in used and (synset := _synset(path))}
    origin = f"shapenet {root}, {settings}"
    return {
        name: make_split(name, origin, folder, objects[name], folders[name], synsets)
        for name in objects
        if objects[name]
    }


def _has(model: Path, source: str) -> bool:
    return all(map(exists, _SOURCES[source](model)))


def _classes(root: Path) -> dict[Path, list[Path]]:
    """The subfolders that hold a model, each with all its models' folders."""
    inside = {path: contents(path)[0] for path in contents(root)[0]}
    return {
        path: models
        for path, models in inside.items()
        if any(_has(model, source) for model in models for source in _SOURCES)
    }


def _find_root(folder: Path) -> tuple[Path, dict[Path, list[Path]]]:
    if classes := _classes(folder):
        return folder, classes
    roots = {root: classes for root in contents(folder)[0] if (classes := _classes(root))}
    if not roots:
        archives = " Unpack its archives first." if any(folder.glob("*.zip")) else ""
        raise InputError(f"found no ShapeNet models in {folder}: expected {_LAYOUT}.{archives}")
    if len(roots) > 1:
        names = listed(root.name for root in roots)
        raise InputError(f"{folder} holds several data sets ({names}): give --data-dir one of them")
    return roots.popitem()


def _best_source(root: Path, classes: dict[Path, list[Path]], settings: ShapeNetSettings) -> str:
    """Of the sources that every class has, the one that the most models have. Images win a tie."""
    missing = {
        source: [path.name for path, models in classes.items() if not any(_has(m, source) for m in models)]
        for source in _SOURCES
    }
    first = [model for models in classes.values() for model in models[: settings.models_per_class]]
    if shared := [source for source in _SOURCES if not missing[source]]:
        return max(shared, key=lambda source: sum(_has(model, source) for model in first))
    nearest = min(missing, key=lambda source: len(missing[source]))
    raise InputError(
        f"the classes in {root} share no source, and mixing sources would give the class away: "
        f"add {nearest} for {listed(missing[nearest])}, or set `source` to {nearest} to leave those out"
    )


def _spread(model: Path) -> list[Path]:
    """The renders nearest to evenly spaced azimuths. 3D-R2N2 drew its cameras at random."""
    cameras = model / "rendering/rendering_metadata.txt"
    if not cameras.is_file():
        return _SOURCES["renders"](model)
    renders = sorted(model.glob("rendering/[0-9][0-9].png"))
    try:
        lines = cameras.read_text("utf-8-sig").strip().splitlines()
        azimuths = np.array([line.split()[0] for line in lines], float).reshape(len(renders))
    except (ValueError, IndexError) as error:
        raise InputError(
            f"{cameras} must have {len(renders)} lines that each begin with an azimuth"
        ) from error
    chosen: list[int] = []
    for target in np.arange(VIEWS) * 360 / VIEWS:
        distances = abs((azimuths - target + 180) % 360 - 180)
        distances[chosen] = np.inf
        chosen.append(int(distances.argmin()))
    return [renders[view] for view in chosen]


def _synset(class_folder: Path) -> str | None:
    name = class_folder.name.lower()
    return name if re.fullmatch(r"\d{8}", name) else CATEGORIES.get(_OTHER_NAMES.get(name, name))


def _is_default(class_folder: Path) -> bool:
    return _synset(class_folder) in _DEFAULT_NAMES


def _labels(root: Path, class_folders: list[Path]) -> dict[Path, str]:
    taxonomy = {} if all(map(_is_default, class_folders)) else _taxonomy(root / "taxonomy.json")
    names = {path: _name(path, taxonomy) for path in class_folders}
    # Where two share a name, as ShapeNet's two kinds of telephone can, each is told by its folder.
    uses = Counter(names.values())
    defaults = Counter(names[path] for path in class_folders if _is_default(path))
    return {
        path: name if (defaults if _is_default(path) else uses)[name] == 1 else f"{name} ({path.name})"
        for path, name in names.items()
    }


def _name(class_folder: Path, taxonomy: dict[str, str]) -> str:
    synset = _synset(class_folder)
    if synset is None:
        return printable(class_folder.name)
    if name := _DEFAULT_NAMES.get(synset) or taxonomy.get(synset):
        return name
    from lgcap_tf.knowledge import wordnet  # slow to import, and seldom needed

    return wordnet.name_of(synset) or synset


def _taxonomy(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    try:
        taxa = msgspec.json.decode(path.read_text("utf-8-sig"), type=list[_Taxon])
    except (UnicodeDecodeError, msgspec.DecodeError) as error:
        raise InputError(f"{path}: {error}") from error
    return {taxon.synset_id: taxon.name.split(",")[0].strip() for taxon in taxa}
