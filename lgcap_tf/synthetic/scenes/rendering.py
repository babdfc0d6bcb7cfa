"""Images that look like CLEVR's. Mitsuba finds the surface under each sample, and closed forms light it.

Nothing is random, so there is no noise. Shadows and reflections treat every thing as a ball. Vectors and
colours lie along the first axis, and light is linear until the last step.
"""

import tempfile
import threading
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from lgcap_tf.meshes.render import instantiate, scalar_mitsuba
from lgcap_tf.synthetic.scenes.scene import (
    COLOURS,
    FOCAL_LENGTH,
    RADII,
    Scene,
    Thing,
    camera_axes,
    project,
)

_SAMPLES = 2  # on things, along each side of a pixel
_FLOOR_WIDTH = 96  # the floor's light is smooth, so a small image of it is enlarged
_GAMMA = 2.2
_BEVELS = {"cube": 0.15, "cylinder": 0.065, "sphere": 1.0}  # the radius of the edges, in radii of the shape
_BALLS = {"cube": 1.25, "cylinder": 1.12, "sphere": 1.0}  # the radius of the ball that stands in for it

# The key, fill and back lamps, and the sun. Aims, tints and the sun's strength are fitted to the floor of
# official images, in units where light that falls on the floor is its brightness.
_LIGHTS = np.array([(6.45, -2.91, 4.26), (-4.67, -4.01, 3.01), (-1.17, 2.65, 5.82), (70, -40, 155)])
_AIMS = np.array([(-2.85, 2.94, -4.25), (0.56, 0.54, -0.78), (-0.11, -1.9, -2.61)], np.float32)
_TINTS = np.array([(1, 0.91, 0.78), (0.71, 0.77, 1), (1, 1, 1), (1, 1, 1)], np.float32)
_SUN = 0.152
_PENUMBRAS = np.array([0.045, 0.04, 0.07, 0.7], np.float32)  # the angle over which each shadow fades
_GLINTS = np.array([7, 4, 7], np.float32)
# A glint's width and height, in radians of the normal. Cylinders are brushed, which draws it out.
_SPREADS = {"cube": (0.09, 0.09), "cylinder": (0.07, 0.24), "sphere": (0.06, 0.06)}
_BACKDROP, _SKY = 0.145, 0.018
_RUBBER, _METAL = 1.2, 1.08  # how much more light they return than the floor
_BOUNCE = 0.15  # from the floor, on a surface that faces it
_VELVET = 0.05  # on rubber that is seen edge-on

# Shading is many short NumPy calls. Threads that shade at once lose time passing the interpreter lock.
_SHADING = threading.Lock()


class _Surface(NamedTuple):
    """The samples that show a thing."""

    places: np.ndarray  # in the flattened grid of samples
    owners: np.ndarray  # the index of the thing
    points: np.ndarray
    normals: np.ndarray


class _Stage(NamedTuple):
    camera: np.ndarray
    lights: np.ndarray  # [light, 3]
    centres: np.ndarray  # [thing, 3]
    balls: np.ndarray  # [thing, 1]: radii
    colours: np.ndarray  # [3, thing]


def render(scene: Scene, width: int) -> np.ndarray:
    """uint8 [width * 2 // 3, width, 4]: opaque RGBA."""
    height = width * 2 // 3
    surface = _visible_surface(scene, width * _SAMPLES, height * _SAMPLES)
    with _SHADING:
        return _shaded(scene, surface, width, height)


def _shaded(scene: Scene, surface: _Surface, width: int, height: int) -> np.ndarray:
    stage = _stage(scene)
    floor = _floor(stage)
    image = _resized(_encoded(floor), width, height)

    is_metal = np.array([thing.material == "metal" for thing in scene.things], bool)[surface.owners]
    spreads = np.array([_SPREADS[thing.shape] for thing in scene.things], np.float32).reshape(-1, 2).T
    rubber, metal = (_Surface(*(a.compress(m, -1) for a in surface)) for m in (~is_metal, is_metal))
    light = np.hstack([_rubber(stage, rubber), _metal(stage, metal, spreads[:, metal.owners], floor)])

    rows, columns = np.divmod(np.concatenate([rubber.places, metal.places]), width * _SAMPLES)
    pixels = rows // _SAMPLES * width + columns // _SAMPLES
    rgba = np.full((height, width, 4), 255, np.uint8)
    for channel, (plane, samples) in enumerate(zip(image.reshape(3, -1), _encoded(light), strict=True)):
        change = np.bincount(pixels, (samples - plane[pixels]) / _SAMPLES**2, plane.size)
        rgba[..., channel] = (plane + change + 0.5).reshape(height, width)
    return rgba


def _stage(scene: Scene) -> _Stage:
    lights = _LIGHTS + np.array([*scene.light_jitter, (0, 0, 0)])
    balls = np.array([_BALLS[thing.shape] * RADII[thing.size] for thing in scene.things])[:, None]
    # CLEVR hands its 8-bit colours to Blender as linear reflectances.
    colours = np.array([COLOURS[thing.color] for thing in scene.things]).reshape(-1, 3).T / 255
    arrays = np.array(scene.camera), lights, scene.positions(), balls, colours
    return _Stage(*(array.astype(np.float32) for array in arrays))


def _visible_surface(scene: Scene, width: int, height: int) -> _Surface:
    depths = np.full(height * width, np.inf, np.float32)
    parts = [_Surface(np.zeros(0, int), np.zeros(0, int), *np.zeros((2, 3, 0), np.float32))]
    for owner, thing in enumerate(scene.things):
        if hits := _trace(thing, np.array(scene.camera), width, height):
            places, points, normals = hits
            parts.append(_Surface(places, np.full(len(places), owner), points, normals))
    surface = _Surface(*map(np.hstack, zip(*parts, strict=True)))
    offsets = surface.points - np.array(scene.camera, np.float32)[:, None]
    distances = _dot(offsets, offsets)
    np.minimum.at(depths, surface.places, distances)
    nearest = distances == depths[surface.places]
    return _Surface(*(array.compress(nearest, -1) for array in surface))


def _trace(thing: Thing, camera: np.ndarray, width: int, height: int) -> tuple[np.ndarray, ...] | None:
    """The places, points and normals of one thing alone. The camera moves, so no scene is built anew."""
    angle = thing.rotation if thing.shape == "cube" else 0.0
    sin, cos, radius = np.sin(angle), np.cos(angle), RADII[thing.size]
    turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]], np.float32)
    centre = np.array(thing.position, np.float32)
    unit_scene, vertices = _unit_shape(thing.shape)

    # Rays are costly even when they miss.
    outline = project(vertices @ (radius * turn.T) + centre, camera, width, height).T[:2].copy()
    left, top = np.maximum(outline.min(axis=1).round(), 0).astype(int).tolist()
    right, bottom = np.minimum(outline.max(axis=1).round(), (width, height)).astype(int).tolist()
    if left >= right or top >= bottom:
        return None
    film = {"type": "hdrfilm", "width": width, "height": height, "rfilter": {"type": "box"}}
    film |= {"crop_offset_x": left, "crop_offset_y": top}
    film |= {"crop_width": right - left, "crop_height": bottom - top}
    origin, target = ((np.array([camera, (0, 0, 0)]) - centre) @ turn / radius).tolist()
    sensor = instantiate(
        {
            "type": "perspective",
            "fov": float(2 * np.degrees(np.arctan(0.5 / FOCAL_LENGTH))),
            "to_world": scalar_mitsuba().ScalarTransform4f().look_at(origin, target, [0, 0, 1]),
            "film": film,
            "sampler": {"type": "stratified", "sample_count": 1, "jitter": False},
        }
    )
    # One block: with more, Mitsuba wakes its own threads, which then spin.
    block_size = 2 ** max(right - left, bottom - top).bit_length()
    integrator = instantiate({"type": "aov", "aovs": "p:position,n:sh_normal", "block_size": block_size})
    integrator.render(unit_scene, sensor, develop=False)
    found = np.asarray(sensor.film().bitmap(postprocess=False))[..., -6:].reshape(-1, 6).T.copy()
    (hit,) = np.nonzero(_dot(found[3:], found[3:]))
    found = found.take(hit, axis=1)
    rows, columns = np.divmod(hit, right - left)
    points = _each_dot(radius * turn, found[:3]) + centre[:, None]
    return (rows + top) * width + columns + left, points, _each_dot(turn, found[3:])


@cache
def _unit_shape(shape: str) -> tuple[Any, np.ndarray]:
    """Mitsuba's scene of the shape with radius 1, and its vertices: a ball swept over a smaller core."""
    steps = {"cube": (4, 4), "cylinder": (9, 4), "sphere": (9, 9)}[shape]
    # Each quarter turn has both its ends, so the flat faces open between two quarters.
    around, upward = (np.linspace(1e-4, 1 - 1e-4, count) for count in steps)
    azimuth, elevation = np.meshgrid(
        np.pi / 2 * np.r_[around, around + 1, around + 2, around + 3, around[0]],
        np.pi / 2 * np.r_[-1, upward - 1, upward, 1],
    )
    outward = np.stack([np.cos(azimuth), np.sin(azimuth)], axis=-1)
    normals = np.dstack([outward * np.cos(elevation)[..., None], np.sin(elevation)])
    core = np.dstack([np.sign(outward) if shape == "cube" else outward, np.sign(elevation)])
    core[[0, -1], :, :2] = 0
    vertices = (1 - _BEVELS[shape]) * core + _BEVELS[shape] * normals

    grid = np.arange(azimuth.size).reshape(azimuth.shape) + 1
    quads = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], axis=-1).reshape(-1, 4)
    with tempfile.NamedTemporaryFile("w", suffix=".obj") as file:
        np.savetxt(file, vertices.reshape(-1, 3), "v %f %f %f")
        np.savetxt(file, normals.reshape(-1, 3), "vn %f %f %f")
        np.savetxt(file, quads.repeat(2, axis=1), "f" + " %d//%d" * 4)
        file.flush()
        # A shape that Python holds would have the integrator take the interpreter lock for every ray.
        scene = instantiate({"type": "scene", "shape": {"type": "obj", "filename": file.name}})
    return scene, vertices.reshape(-1, 3)


def _floor(stage: _Stage) -> np.ndarray:
    """[3, row, column]: the camera's view of the floor and its shadows, without the things."""
    width, height = _FLOOR_WIDTH, _FLOOR_WIDTH * 2 // 3
    rows, columns = np.indices((height, width), np.float32).reshape(2, -1) + 0.5
    ahead = np.stack([columns - width / 2, height / 2 - rows, np.full_like(rows, FOCAL_LENGTH * width)])
    rays = _each_dot(camera_axes(stage.camera).T.astype(np.float32), ahead)
    points = stage.camera[:, None] - rays * (stage.camera[2] / rays[2])
    up = np.array([[0], [0], [1]], np.float32)
    return _direct_light(stage, points, up, np.array(-1)).reshape(3, height, width)


def _direct_light(stage: _Stage, points: np.ndarray, normals: np.ndarray, owners: np.ndarray) -> np.ndarray:
    others = np.arange(len(stage.centres))[:, None] != owners
    total = np.zeros_like(points)
    for index, light in enumerate(stage.lights):
        rays = points - light[:, None]
        distances = np.sqrt(_dot(rays, rays))
        rays /= distances
        strength = np.maximum(-_dot(rays, normals), 0)
        if index < len(_AIMS):
            strength *= np.maximum(_dot(rays, _AIMS[index, :, None]), 0) / distances**2
        else:
            strength *= _SUN
        centres = stage.centres - light
        along = _each_dot(centres, rays)
        misses = np.sqrt(np.abs((centres**2).sum(axis=1, keepdims=True) - along**2))
        gaps = distances - along
        fades = 2 * _PENUMBRAS[index] * np.abs(gaps) + 0.05
        shadows = (0.5 + (stage.balls - misses) / fades).clip(0, 1)
        # A ball hides only part of a wide light.
        shadows *= np.minimum((2 * stage.balls / fades) ** 2, 1) * (others & (gaps > 0))
        total += _TINTS[index, :, None] * (strength * (1 - shadows).prod(axis=0))
    return total


def _rubber(stage: _Stage, surface: _Surface) -> np.ndarray:
    light = _direct_light(stage, surface.points, surface.normals, surface.owners)
    light += _BOUNCE * (0.55 - 0.45 * surface.normals[2])
    facing = _dot(_unit(stage.camera[:, None] - surface.points), surface.normals)
    light += _VELVET * (1 - facing) ** 2
    return _RUBBER * stage.colours.take(surface.owners, axis=1) * light


def _metal(stage: _Stage, surface: _Surface, spreads: np.ndarray, floor: np.ndarray) -> np.ndarray:
    _, owners, points, normals = surface
    views = _unit(stage.camera[:, None] - points)
    rays = 2 * _dot(views, normals) * normals - views
    light = _with_neighbours(stage, surface, rays, _surroundings(stage, points, rays, floor))
    for lamp, tint, glint in zip(stage.lights[:-1], _TINTS[:-1], _GLINTS, strict=True):
        halfway = _unit(views + _unit(lamp[:, None] - points))
        x, y, z = halfway - normals
        error = (x**2 + y**2) / spreads[0] ** 2 + (z / spreads[1]) ** 2
        light += tint[:, None] * (glint / (1 + error) ** 2.5)
    return _METAL * stage.colours.take(owners, axis=1) * light


def _surroundings(stage: _Stage, points: np.ndarray, rays: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """What mirrored rays see: the floor below, a grey wall at the back, and darkness elsewhere."""
    _, height, width = floor.shape
    reach = np.minimum(points[2] / np.maximum(-rays[2], 1e-3), 4)
    landings = points + reach * rays
    landings[2] = 0
    columns, rows, _ = project(landings.T, stage.camera, width, height).T.astype(int)
    ground = floor.reshape(3, -1).take(rows.clip(0, height - 1) * width + columns.clip(0, width - 1), axis=1)
    backward = -_dot(rays, _unit(stage.camera[:, None] * np.array([[1], [1], [0]], np.float32)))
    wall = (2.5 * backward + 0.3).clip(0, 1) * (4 - 4.5 * rays[2]).clip(0, 1)
    below = (0.2 - 4 * rays[2]).clip(0, 1)
    return below * ground + (1 - below) * (_SKY + (_BACKDROP - _SKY) * wall)


def _with_neighbours(stage: _Stage, surface: _Surface, rays: np.ndarray, light: np.ndarray) -> np.ndarray:
    """`light`, but with the colour of another thing where a mirrored ray meets one."""
    offsets = stage.centres.T[:, :, None] - surface.points[:, None]
    along = _dot(offsets, rays[:, None])
    misses = np.sqrt(np.abs(_dot(offsets, offsets) - along**2))
    cover = (0.5 + (0.9 * stage.balls - misses) / (0.15 * np.abs(along) + 0.02)).clip(0, 1)
    cover *= (along > 0) & (np.arange(len(stage.centres))[:, None] != surface.owners)
    total = cover.sum(axis=0)
    mirrored = _BACKDROP * _each_dot(stage.colours, cover) / np.maximum(total, 1)
    return mirrored + light * np.maximum(1 - total, 0)


def _resized(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Bilinear, on [3, row, column]."""
    for axis, size, shape in ((2, width, (-1,)), (1, height, (-1, 1))):
        last = image.shape[axis] - 1
        places = ((np.arange(size, dtype=np.float32) + 0.5) * ((last + 1) / size) - 0.5).clip(0, last)
        before = places.astype(int)
        low, high = image.take(before, axis), image.take(np.minimum(before + 1, last), axis)
        image = low + (high - low) * (places % 1).reshape(shape)
    return image


def _encoded(light: np.ndarray) -> np.ndarray:
    return 255 * light.clip(0, 1) ** (1 / _GAMMA)


def _dot(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.einsum("i...,i...->...", one, other)


def _each_dot(rows: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """`rows @ vectors` without BLAS, whose threads would compete with the callers'."""
    return np.einsum("ri,in->rn", rows, vectors)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(_dot(vectors, vectors))
