"""Simple closed shapes as triangles. y is up, and angles are in degrees."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Point = Sequence[float]
type Span = float | tuple[float, float]  # a size centred on 0, or two ends


class Solid(NamedTuple):
    vertices: np.ndarray  # [vertex, 3]
    faces: np.ndarray  # [face, 3]

    def moved(self, x: float = 0, y: float = 0, z: float = 0) -> Solid:
        return Solid(np.add(self.vertices, (x, y, z)), self.faces)

    def scaled(self, x: float = 1, y: float = 1, z: float = 1) -> Solid:
        return Solid(self.vertices * (x, y, z), self.faces)

    def turned(self, x: float = 0, y: float = 0, z: float = 0) -> Solid:
        """Turned anticlockwise about the x axis, then the y axis, then the z axis."""
        vertices = self.vertices
        for angle, (first, second) in ((x, (1, 2)), (y, (2, 0)), (z, (0, 1))):
            if angle:
                sin, cos = math.sin(math.radians(angle)), math.cos(math.radians(angle))
                turn = np.eye(3)
                turn[first, first], turn[first, second] = cos, sin
                turn[second, first], turn[second, second] = -sin, cos
                vertices = vertices @ turn
        return Solid(vertices, self.faces)


def joined(solids: Sequence[Solid]) -> Solid:
    faces, start = [], 0
    for solid in solids:
        faces.append(solid.faces + start)
        start += len(solid.vertices)
    return Solid(np.concatenate([solid.vertices for solid in solids]), np.concatenate(faces))


def loft(rings: ArrayLike, closed: bool = True) -> Solid:
    """A skin over rings [ring, corner, 3]. An end is closed by a fan from its ring's first corner."""
    corners = np.asarray(rings, float)
    return Solid(corners.reshape(-1, 3), _skin(len(corners), corners.shape[1], closed))


def box(x: Span, y: Span, z: Span) -> Solid:
    (left, right), (bottom, top) = _ends(x), _ends(y)
    return slab([(left, bottom), (right, bottom), (right, top), (left, top)], z)


def pillow(x: Span, y: Span, z: Span, bevel: float) -> Solid:
    """A box whose edges are cut back by the share `bevel` of its least side."""
    low, high = np.sort([_ends(x), _ends(y), _ends(z)]).T
    half = (high - low) / 2
    cut = bevel * 2 * half.min()
    return loft((low + high) / 2 + _PILLOW_SIGNS * (half - cut * _PILLOW_CUTS))


def slab(outline: Sequence[Point], z: Span) -> Solid:
    """An outline in x and y, given thickness. All of it must be in sight of its first corner."""
    return loft([[(x, y, side) for x, y in outline] for side in _ends(z)])


def lathe(profile: ArrayLike, sides: int = 14) -> Solid:
    """A profile of (radius, y), spun about the y axis. With 4 sides it is square, along the axes."""
    radii, heights = np.asarray(profile, float).T
    rings = radii[:, None, None] * _circle(sides)
    rings[..., 1] = heights[:, None]
    return loft(rings)


def rod(start: Point, end: Point, radius: float, taper: float = 1, sides: int = 8) -> Solid:
    """A cylinder whose radius at `end` is `taper` times that at `start`."""
    dx, dy, dz = (b - a for a, b in zip(start, end, strict=True))
    length, run = math.hypot(dx, dy, dz), math.hypot(dx, dy)
    ax, ay = (dy / run, -dx / run) if run else (1, 0)
    across = [(ax, ay, 0), (0, 0, 0), (-ay * dz / length, ax * dz / length, (ay * dx - ax * dy) / length)]
    ring = radius * _circle(sides) @ across
    return loft([np.add(ring, start), np.add(taper * ring, end)])


def pipe(path: Sequence[Point], radius: float, sides: int = 8) -> Solid:
    """A tube along a path in x and y."""
    centres = np.array([(x, y, 0.0) for x, y in path])
    along = np.gradient(centres, axis=0)
    across = along[:, [1, 0, 2]] * (1, -1, 0) / np.linalg.norm(along, axis=1, keepdims=True)
    circle = radius * _circle(sides)
    return loft(centres[:, None] + across[:, None] * circle[:, :1] + circle * (0, 0, 1))


def disc(radius: float, z: Span, sides: int = 14) -> Solid:
    """A cylinder about the z axis."""
    back, front = _ends(z)
    return rod((0, 0, back), (0, 0, front), radius, sides=sides)


def ball(radius: float) -> Solid:
    return lathe(arc(radius, -90, 90, steps=6), sides=10)


def arc(radius: float, start: float, end: float, centre: Point = (0, 0), steps: int = 8) -> list[Point]:
    angles = (math.radians(start + (end - start) * step / steps) for step in range(steps + 1))
    return [(centre[0] + radius * math.cos(angle), centre[1] + radius * math.sin(angle)) for angle in angles]


def spread(start: float, end: float, count: int) -> list[float]:
    """The middles of `count` equal stretches."""
    return [start + (end - start) * (index + 0.5) / count for index in range(count)]


def _ends(span: Span) -> tuple[float, float]:
    return span if isinstance(span, tuple) else (-span / 2, span / 2)


@cache
def _circle(sides: int) -> np.ndarray:
    """A polygon in x and z whose sides are at 1 from its centre."""
    angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    return np.stack([np.cos(angles), np.zeros(sides), np.sin(angles)], axis=1) / np.cos(np.pi / sides)


@cache
def _skin(rings: int, corners: int, closed: bool) -> np.ndarray:
    faces = []
    for start in range(0, (rings - 1) * corners, corners):
        for corner in range(corners):
            here, beside = start + corner, start + (corner + 1) % corners
            faces += [(here, beside, beside + corners), (here, beside + corners, here + corners)]
    for start in (0, (rings - 1) * corners) if closed else ():
        faces += [(start, corner, corner + 1) for corner in range(start + 1, start + corners - 1)]
    return np.array(faces)


def _pillow_corners() -> tuple[np.ndarray, np.ndarray]:
    """For four octagons, from the bottom up: each corner's octant, and the cuts that move it inwards."""
    quadrants = [(1, 1), (1, 1), (-1, 1), (-1, 1), (-1, -1), (-1, -1), (1, -1), (1, -1)]
    levels = [(-1, 0), (-1, 1), (1, 1), (1, 0)]
    signs = [[(x, y, z) for x, z in quadrants] for y, _ in levels]
    cuts = [[(max(x, 1 - y), y, max(1 - x, 1 - y)) for x in (0, 1, 1, 0) * 2] for _, y in levels]
    return np.array(signs), np.array(cuts)


_PILLOW_SIGNS, _PILLOW_CUTS = _pillow_corners()
