"""Turntable views of a mesh. Mitsuba finds the face under each pixel, and each face gets one flat shade."""

import io
import os
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import redirect_stderr
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from lgcap_tf.meshes.mesh import Mesh

VIEWS, SIZE = 8, 128
AZIMUTHS = tuple(360 * view / VIEWS for view in range(VIEWS))  # degrees, from +z towards +x
BACKGROUND = -1

_ELEVATION = np.radians(25)
_DISTANCE = 4.0  # from the camera to the object's centre, in radii of the object
_FILL = 0.95  # of the frame, in the view where the object is largest
_LIGHT = np.array([-0.45, 0.75, 0.48])  # towards the light: the camera's right, up and back
_AMBIENT, _DIFFUSE, _SHEEN = 0.42, 0.34, 0.16  # the sheen shapes black; under 1 in all, so white shows
_IMPORTING, _STARTING, _LLVM_PATH = threading.Lock(), threading.Lock(), "DRJIT_LIBLLVM_PATH"


class Views(NamedTuple):
    pixels: np.ndarray  # uint8 [view, SIZE, SIZE, 4]: opaque RGBA on white
    faces: np.ndarray  # int32 [view, SIZE, SIZE]: the face that each pixel shows, or BACKGROUND


def render(mesh: Mesh, azimuths: Sequence[float] = AZIMUTHS) -> np.ndarray:
    """The pixels of `render_views`."""
    return render_views(mesh, azimuths).pixels


def render_views(mesh: Mesh, azimuths: Sequence[float] = AZIMUTHS) -> Views:
    """The mesh, centred and scaled to the frame. No view depends on which others are asked for."""
    vertices, faces = _normalised(mesh)
    half_width = _half_width(vertices)
    scene = _scene(vertices, faces)
    integrator = instantiate({"type": "aov", "aovs": "face:prim_index", "block_size": SIZE})
    # Mitsuba reports face 0 where a ray hits nothing, so the scene's face 0 is a blank.
    seen = np.stack([_trace(scene, integrator, vertices, azimuth, half_width) for azimuth in azimuths]) - 1

    corners = vertices[faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30)
    pixels = [
        _palette(mesh.colours, corners[:, 0], normals, azimuth).take(view, axis=0)
        for azimuth, view in zip(azimuths, seen, strict=True)
    ]
    return Views(np.stack(pixels), seen)


def scalar_mitsuba() -> Any:
    """The module `mitsuba.scalar_rgb`, imported in a way that is safe beside TensorFlow."""
    with _IMPORTING:
        if "drjit" not in sys.modules:
            # Dr.Jit loads the system's LLVM if there is one. After TensorFlow's own, that aborts the process
            # at exit. Scalar variants need none, so we hide it then, and complaints unless they come late.
            hidden = "tensorflow" in sys.modules and _LLVM_PATH not in os.environ
            if hidden:
                os.environ[_LLVM_PATH] = "none"
            try:
                with redirect_stderr(io.StringIO()):
                    drjit = import_module("drjit")
                    drjit.has_backend(drjit.JitBackend.LLVM)  # waits for the thread that reads the variable
            finally:
                if hidden:
                    del os.environ[_LLVM_PATH]
        return import_module("mitsuba.scalar_rgb")


def instantiate(description: dict[str, Any]) -> Any:
    """Like `mitsuba.load_dict` under `scalar_rgb`, without setting the variant of the whole process."""
    with _STARTING:
        _start_ray_tracer()
    return _instantiate(description)


@cache
def _start_ray_tracer() -> None:
    """The first scene sets up Embree without a lock, so one made on another thread just then can be empty."""
    scalar_mitsuba()
    _instantiate({"type": "scene", "shape": {"type": "cube"}})


def _instantiate(description: dict[str, Any]) -> Any:
    from mitsuba import parser

    config = parser.ParserConfig("scalar_rgb")
    config.parallel = False
    state = parser.parse_dict(config, description)
    parser.transform_all(config, state)
    return parser.instantiate(config, state)


def _normalised(mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """The vertices that faces use, centred and within the unit sphere, and the faces renumbered for them."""
    used = np.zeros(len(mesh.vertices), bool)
    used[mesh.faces] = True
    vertices = mesh.vertices[used].astype(np.float64)
    if not used.any() or not np.isfinite(vertices).all():
        raise ValueError("a mesh needs at least one face, and finite vertices")
    vertices -= (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    vertices /= np.linalg.norm(vertices, axis=1).max() or 1
    return vertices.astype(np.float32), (np.cumsum(used) - 1)[mesh.faces]


def _half_width(vertices: np.ndarray) -> float:
    """The tangent of half the field of view that holds the object from every azimuth."""
    radius, height = np.hypot(vertices[:, 0], vertices[:, 2]), vertices[:, 1]
    sin, cos = np.sin(_ELEVATION), np.cos(_ELEVATION)
    depth = _DISTANCE - height * sin
    # Each vertex sweeps a circle, whose image is an ellipse.
    side = radius / np.sqrt(depth**2 - (radius * cos) ** 2)
    top = (height * cos + radius * sin) / (depth + radius * cos)
    bottom = (radius * sin - height * cos) / (depth - radius * cos)
    return max(side.max(), top.max(), bottom.max(), 1e-3) / _FILL


def _camera_axes(azimuth: float) -> np.ndarray:
    """Rows: the camera's right, up and back."""
    sin, cos = np.sin(np.radians(azimuth)), np.cos(np.radians(azimuth))
    rise, run = np.sin(_ELEVATION), np.cos(_ELEVATION)
    return np.array([[cos, 0, -sin], [-rise * sin, run, -rise * cos], [run * sin, rise, run * cos]])


def _scene(vertices: np.ndarray, faces: np.ndarray) -> Any:
    """The mesh goes through a file, since `mitsuba.traverse` would need the variant to be set."""
    rows = np.zeros(len(faces) + 1, [("count", "u1"), ("corners", "<u4", 3)])
    rows["count"], rows["corners"][1:] = 3, faces
    header = (
        f"ply\nformat binary_little_endian 1.0\nelement vertex {len(vertices)}\n"
        "property float x\nproperty float y\nproperty float z\n"
        f"element face {len(rows)}\nproperty list uchar uint vertex_indices\nend_header\n"
    )
    with tempfile.NamedTemporaryFile(suffix=".ply") as file:
        file.write(header.encode() + vertices.astype("<f4").tobytes() + rows.tobytes())
        file.flush()
        # A shape that Python holds would have the integrator take the interpreter lock for every ray.
        shape = {"type": "ply", "filename": file.name, "face_normals": True}
        return instantiate({"type": "scene", "shape": shape})


def _trace(
    scene: Any, integrator: Any, vertices: np.ndarray, azimuth: float, half_width: float
) -> np.ndarray:
    """The scene's face at the centre of each pixel."""
    (left, top), (right, bottom) = _window(vertices, azimuth, half_width)
    film = {"type": "hdrfilm", "width": SIZE, "height": SIZE, "rfilter": {"type": "box"}}
    film |= {
        "crop_offset_x": left,
        "crop_offset_y": top,
        "crop_width": right - left,
        "crop_height": bottom - top,
    }
    origin = (_DISTANCE * _camera_axes(azimuth)[2]).tolist()
    sensor = instantiate(
        {
            "type": "perspective",
            "fov": float(2 * np.degrees(np.arctan(half_width))),
            "to_world": scalar_mitsuba().ScalarTransform4f().look_at(origin, [0, 0, 0], [0, 1, 0]),
            "film": film,
            "sampler": {"type": "stratified", "sample_count": 1, "jitter": False},
        }
    )
    integrator.render(scene, sensor, develop=False)
    faces = np.zeros((SIZE, SIZE), np.int32)
    faces[top:bottom, left:right] = np.asarray(sensor.film().bitmap(postprocess=False))[..., -1]
    return faces


def _window(vertices: np.ndarray, azimuth: float, half_width: float) -> list[list[int]]:
    """Two corners of the pixels that the object can cover. Rays are costly even when they miss."""
    right, up, back = _camera_axes(azimuth).astype(np.float32) @ vertices.T
    places = SIZE / 2 * (1 + np.stack([right, -up]) / ((_DISTANCE - back) * half_width))
    return np.stack([places.min(axis=1), places.max(axis=1) + 1]).astype(int).tolist()


def _palette(colours: np.ndarray, points: np.ndarray, normals: np.ndarray, azimuth: float) -> np.ndarray:
    """Each face's RGBA in one view, and last the background's."""
    axes = _camera_axes(azimuth)
    facing = np.sign(np.einsum("fi,fi->f", normals, _DISTANCE * axes[2] - points))
    lit = np.maximum(facing * np.einsum("fi,i->f", normals, _LIGHT @ axes), 0)[:, None]
    palette = np.full((len(colours) + 1, 4), 255, np.uint8)
    palette[:-1, :3] = np.rint(255 * (colours.clip(0, 1) * (_AMBIENT + _DIFFUSE * lit) + _SHEEN * lit))
    return palette
