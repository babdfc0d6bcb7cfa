"""Generated objects: as records for the store, as views with their true parts, or as files."""

import threading
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image
from tqdm import tqdm

from lgcap_tf.data.categories import CATEGORIES
from lgcap_tf.data.records import Example, Examples, Split, classified
from lgcap_tf.files import source_digest
from lgcap_tf.meshes import render
from lgcap_tf.meshes.render import AZIMUTHS, BACKGROUND, VIEWS
from lgcap_tf.parallel import map_on_all_cores
from lgcap_tf.settings import ObjectSettings
from lgcap_tf.synthetic.objects.builder import Assembly
from lgcap_tf.synthetic.objects.catalogue import PARTS, assemble

# Any first few are well apart. Opposite views would be near mirror images, so the step is not a half turn.
_VIEW_ORDER = tuple(3 * step % VIEWS for step in range(VIEWS))


class PartView(NamedTuple):
    category: str
    pixels: np.ndarray  # uint8 [128, 128, 4]
    parts: np.ndarray  # [128, 128]: an index into `part_names`, or -1 for the background
    part_names: tuple[str, ...]  # all of the category's, whether or not this view shows them


def generated_splits(settings: ObjectSettings) -> dict[str, Split]:
    splits = [
        _GeneratedObjects("train", settings.train_objects, settings.seed, settings.train_views),
        _GeneratedObjects("val", settings.validation_objects, settings.seed),
        _GeneratedObjects("test", settings.test_objects, settings.seed),
    ]
    return {split.name: split.as_split() for split in splits}


def part_views(settings: ObjectSettings) -> Iterator[PartView]:
    """The test split's images, in its order, each with the part that every pixel shows."""

    def views(item: _Object) -> list[PartView]:
        mesh, parts = item.assemble()
        pixels, faces = render.render_views(mesh)
        part_maps = np.where(faces == BACKGROUND, BACKGROUND, parts[faces])
        names = PARTS[item.category]
        return [PartView(item.category, *view, names) for view in zip(pixels, part_maps, strict=True)]

    test = _GeneratedObjects("test", settings.test_objects, settings.seed)
    for turntable in map_on_all_cores(views, test.objects()):
        yield from turntable


def write_objects(root: Path, layout: Literal["shapenet", "images"], count: int, seed: int) -> None:
    """Writes 8 views of `count` objects a category, none of which is in `generated_splits`.

    `shapenet` is 3D-R2N2's layout. `images` has them in `train`, and a fifth as many more in each of `val`
    and `test`.
    """

    def save(folder: str, item: _Object) -> None:
        model = f"{folder or 'model'}-{item.serial:04d}"
        if layout == "shapenet":
            place = root / CATEGORIES[item.category] / model / "rendering"
        else:
            place = root / folder / item.category / model
        place.mkdir(parents=True)
        for view, pixels in enumerate(render.render(item.assemble().mesh)):
            Image.fromarray(pixels).save(place / f"{view:02d}.png", compress_level=2)

    held_out = max(count // 5, 1)
    counts = {"": count} if layout == "shapenet" else {"train": count, "val": held_out, "test": held_out}
    for folder, size in counts.items():
        objects = _GeneratedObjects(f"files/{folder}", size, seed).objects()
        saved = map_on_all_cores(partial(save, folder), objects)
        for _ in tqdm(saved, folder or layout, size * len(CATEGORIES), unit=" objects", mininterval=1):
            pass


class _Object(NamedTuple):
    seed: int
    split: str
    category: str
    serial: int

    @property
    def key(self) -> str:
        return f"{self.seed}/{self.split}/{self.category}/{self.serial}"

    def assemble(self) -> Assembly:
        return assemble(self.category, self.key)


@dataclass(frozen=True)
class _GeneratedObjects:
    name: str
    count: int  # for each category
    seed: int
    views: int = VIEWS

    def objects(self) -> Iterator[_Object]:
        for index in range(self.count):
            for category in CATEGORIES:
                yield _Object(self.seed, self.name, category, index)

    def as_split(self) -> Split:
        revision = partial(source_digest, Path(__file__).parent, Path(render.__file__))
        size = self.count * len(CATEGORIES) * self.views
        return Split(
            self.name,
            repr(self),
            True,
            revision,
            lambda: Examples(size, self._examples()),
            sorted(CATEGORIES),
            CATEGORIES,
        )

    def _examples(self) -> Iterator[Example]:
        views = sorted(_VIEW_ORDER[: self.views])
        for place, item in enumerate(self.objects()):
            turntable, group = _Turntable(item, views), zlib.crc32(item.key.encode())
            for number, view in enumerate(views, place * len(views)):
                name = f"{item.category}/{item.serial}/{view}"
                yield classified(number, partial(turntable.take, view), item.category, name, group)


class _Turntable:
    """Renders all of an object's views when one is first asked for, and keeps each only until it is taken."""

    def __init__(self, item: _Object, views: Sequence[int]) -> None:
        self._item, self._views = item, views
        self._waiting: dict[int, np.ndarray] = {}
        self._lock = threading.Lock()  # an object's views can fall in two threads' tasks

    def take(self, view: int) -> np.ndarray:
        with self._lock:
            if view not in self._waiting:
                pixels = render.render(self._item.assemble().mesh, [AZIMUTHS[each] for each in self._views])
                self._waiting = dict(zip(self._views, pixels, strict=True))
            return self._waiting.pop(view)
