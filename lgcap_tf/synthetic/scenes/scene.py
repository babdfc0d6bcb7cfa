"""CLEVR's scenes: what stands where, how it is sampled, and its record in the official scenes file."""

import math
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

type Vector = tuple[float, float, float]

SHAPES = ("cube", "sphere", "cylinder")
COLOURS = {
    "gray": (87, 87, 87),
    "red": (173, 35, 35),
    "blue": (42, 75, 215),
    "green": (29, 105, 20),
    "brown": (129, 74, 25),
    "purple": (129, 38, 192),
    "cyan": (41, 208, 208),
    "yellow": (255, 238, 51),
}
SIZES = ("small", "large")
MATERIALS = ("rubber", "metal")
RELATIONS = ("left", "right", "front", "behind")
RADII = {"small": 0.35, "large": 0.7}  # half the width and half the height of every shape
FEWEST_THINGS, MOST_THINGS = 3, 10

CAMERA: Vector = (7.48113, -6.50764, 5.34367)  # before jitter; it always looks at the origin
FOCAL_LENGTH = 35 / 32  # in widths of the image
# CLEVR takes its directions from the camera before jitter.
RIGHT: Vector = (0.6563113, 0.7544903, 0.0)
BEHIND: Vector = (-0.7544903, 0.6563113, 0.0)

_FIRST_COLOURS, _SECOND_COLOURS = ("gray", "blue", "brown", "yellow"), ("red", "green", "purple", "cyan")
_PALETTES: dict[str | None, dict[str, tuple[str, ...]]] = {
    None: dict.fromkeys(SHAPES, tuple(COLOURS)),
    "A": {"cube": _FIRST_COLOURS, "sphere": tuple(COLOURS), "cylinder": _SECOND_COLOURS},
    "B": {"cube": _SECOND_COLOURS, "sphere": tuple(COLOURS), "cylinder": _FIRST_COLOURS},
}
_CAMERA_JITTER, _LIGHT_JITTER = 0.5, 1.0
_FLOOR = 3.0  # centres lie within this of the origin, in x and in y
_GAP = 0.25  # the least distance between two things
_MARGIN = 0.4  # the least distance between two centres along each direction
_RELATED = 0.2  # the distance along a direction from which a relation holds
_TRIES = 50  # places for one thing, before the layout starts again
_OUTLINES = {"sphere": 1.0, "cylinder": 1.15, "cube": 1.3}  # the radius of a disc that hides as much
_OFFICIAL_WIDTH, _OFFICIAL_HEIGHT = 480, 320


class Thing(NamedTuple):
    shape: str
    color: str
    size: str
    material: str
    position: Vector  # of the centre; z is up
    rotation: float  # about z. CLEVR draws it from 0 to 360, and Blender reads that as radians.


class Scene(NamedTuple):
    things: tuple[Thing, ...]
    right: Vector = RIGHT
    behind: Vector = BEHIND
    camera: Vector = CAMERA
    light_jitter: tuple[Vector, ...] = ((0.0, 0.0, 0.0),) * 3  # of the key, fill and back lights

    def related(self, relation: str) -> np.ndarray:
        """bool [thing, other]: whether `other` is `relation` of `thing`."""
        along = self.positions() @ self.direction(relation)
        return along[None, :] - along[:, None] > _RELATED

    def direction(self, relation: str) -> np.ndarray:
        sign, axis = {
            "left": (-1, self.right),
            "right": (1, self.right),
            "front": (-1, self.behind),
            "behind": (1, self.behind),
        }[relation]
        return sign * np.array(axis)

    def positions(self) -> np.ndarray:
        return np.array([thing.position for thing in self.things]).reshape(-1, 3)


def camera_axes(camera: Vector | np.ndarray) -> np.ndarray:
    """Rows: the camera's right, up and forward."""
    x, y, z = np.divide(camera, math.hypot(*camera))
    run = math.hypot(x, y)
    return np.array([[-y / run, x / run, 0], [-x * z / run, -y * z / run, run], [-x, -y, -z]])


def project(points: np.ndarray, camera: Vector | np.ndarray, width: int, height: int) -> np.ndarray:
    """[..., 3]: each point's column, row and depth."""
    seen = (points - camera) @ camera_axes(camera).T
    seen[..., :2] *= FOCAL_LENGTH * width / seen[..., 2:]
    return seen * (1, -1, 1) + (width / 2, height / 2, 0)


def sample_scene(rng: np.random.Generator, condition: str | None = None, most: int = MOST_THINGS) -> Scene:
    """A scene by CLEVR's rules. CoGenT's conditions "A" and "B" limit the colours of cubes and cylinders."""
    if condition not in _PALETTES:
        raise ValueError(f"the condition must be 'A', 'B' or None, not {condition!r}")
    count = int(rng.integers(FEWEST_THINGS, most + 1))
    camera = _vector(CAMERA + rng.uniform(-_CAMERA_JITTER, _CAMERA_JITTER, 3))
    light_jitter = tuple(map(_vector, rng.uniform(-_LIGHT_JITTER, _LIGHT_JITTER, (3, 3))))
    while (layout := _layout(rng, count, camera)) is None:
        pass
    things = []
    for placed, (colour, material, turn) in zip(layout, rng.random((count, 3)).tolist(), strict=True):
        palette = _PALETTES[condition][placed.shape]
        things.append(
            Thing(
                shape=placed.shape,
                color=palette[int(colour * len(palette))],
                size=placed.size,
                material=MATERIALS[int(material * len(MATERIALS))],
                position=(placed.x, placed.y, RADII[placed.size]),
                rotation=360 * turn,
            )
        )
    return Scene(tuple(things), camera=camera, light_jitter=light_jitter)


def from_official(record: Mapping[str, Any]) -> Scene:
    """The scene of a record in CLEVR's scenes file, which says nothing of the lights."""
    objects = record["objects"]
    things = tuple(
        Thing(o["shape"], o["color"], o["size"], o["material"], _vector(o["3d_coords"]), o["rotation"])
        for o in objects
    )
    scene = Scene(things, _vector(record["directions"]["right"]), _vector(record["directions"]["behind"]))
    depths = np.array([o["pixel_coords"][2] for o in objects])
    return scene._replace(camera=_camera_from_depths(scene.positions(), depths))


def to_official(scene: Scene) -> dict[str, Any]:
    """The record for CLEVR's scenes file, less `split`, `image_index` and `image_filename`."""
    pixels = project(scene.positions(), scene.camera, _OFFICIAL_WIDTH, _OFFICIAL_HEIGHT).tolist()
    directions = {relation: scene.direction(relation).tolist() for relation in RELATIONS}
    return {
        "objects": [
            {
                "shape": thing.shape,
                "color": thing.color,
                "size": thing.size,
                "material": thing.material,
                "3d_coords": list(thing.position),
                "rotation": thing.rotation,
                "pixel_coords": [round(column), round(row), depth],
            }
            for thing, (column, row, depth) in zip(scene.things, pixels, strict=True)
        ],
        "directions": directions | {"above": [0.0, 0.0, 1.0], "below": [0.0, 0.0, -1.0]},
        "relationships": {
            relation: [np.flatnonzero(row).tolist() for row in scene.related(relation)]
            for relation in RELATIONS
        },
    }


class _Placed(NamedTuple):
    shape: str
    size: str
    x: float
    y: float


def _vector(values: Any) -> Vector:
    x, y, z = map(float, values)
    return x, y, z


def _spots(rng: np.random.Generator) -> Iterator[list[float]]:
    """Endless places on the floor: x, y, and how far that is to the right and behind."""
    axes = np.array([(1, 0), (0, 1), RIGHT[:2], BEHIND[:2]]).T
    while True:
        yield from (rng.uniform(-_FLOOR, _FLOOR, (128, 2)) @ axes).tolist()


def _layout(rng: np.random.Generator, count: int, camera: Vector) -> list[_Placed] | None:
    """Things placed one by one, or None if one of them finds no room."""
    spots = _spots(rng)
    layout: list[_Placed] = []
    taken: list[tuple[float, float]] = []
    for shape, size in rng.integers((len(SHAPES), len(SIZES)), size=(count, 2)).tolist():
        for x, y, right, behind in islice(spots, _TRIES):
            for other_right, other_behind in taken:
                if abs(right - other_right) < _MARGIN or abs(behind - other_behind) < _MARGIN:
                    break
            else:
                placed = _Placed(SHAPES[shape], SIZES[size], x, y)
                if not any(_clash(placed, other, camera) for other in layout):
                    layout.append(placed)
                    taken.append((right, behind))
                    break
        else:
            return None
    return layout


def _clash(one: _Placed, other: _Placed, camera: Vector) -> bool:
    """Whether two things stand too close, or the nearer hides the centre of the farther."""
    if math.hypot(one.x - other.x, one.y - other.y) < RADII[one.size] + RADII[other.size] + _GAP:
        return True
    if (other.x - one.x) * BEHIND[0] + (other.y - one.y) * BEHIND[1] < 0:
        one, other = other, one
    near, far = (one.x, one.y, RADII[one.size]), (other.x, other.y, RADII[other.size])
    to_near, to_far = math.dist(camera, near), math.dist(camera, far)
    cosine = (to_near**2 + to_far**2 - math.dist(near, far) ** 2) / (2 * to_near * to_far)
    return to_near**2 * (1 - cosine**2) < (_OUTLINES[one.shape] * RADII[one.size]) ** 2


def _camera_from_depths(positions: np.ndarray, depths: np.ndarray) -> Vector:
    """Gauss-Newton on depth = |camera| - position . camera / |camera|, which holds at any image size."""
    camera = np.array(CAMERA)
    for _ in range(5):
        distance = np.linalg.norm(camera)
        back = camera / distance
        along = positions @ back
        slopes = back - (positions - along[:, None] * back) / distance
        camera += np.linalg.lstsq(slopes, depths - distance + along, rcond=1e-4)[0]
    return _vector(camera) if np.abs(camera - CAMERA).max() < 2 * _CAMERA_JITTER else CAMERA
