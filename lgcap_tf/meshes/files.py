"""Mesh files to triangles with a colour each. trimesh is slow to import, so it is loaded on first use."""

import io
import logging
import os
import re
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import unquote

import numpy as np

from lgcap_tf.errors import InputError
from lgcap_tf.meshes.mesh import Mesh

MESH_SUFFIXES = frozenset({".obj", ".ply", ".stl", ".off", ".glb", ".gltf"})
MAX_BYTES = 512 * 2**20
MAX_FACES = 20_000_000  # a scene can repeat a part, so the file's size does not bound this
GREY = np.full(3, 0.4)  # trimesh's own colour for a face that has none

_TEXTURE_SIDE = 256  # a face takes one sample, which should be an average
_TWIN_GAP = 2e-5  # of the object's size: far more than float32's rounding, far less than a pixel
_PLY_HEADER_BYTES = 2**16
_MAP_OPTIONS = re.compile(r"^(-[a-z]+(\s+(on|off|[-+.\d]+))+\s+)+")  # as in `map_Kd -s 2 2 1 oak.png`
_TEXTURE_REFERENCE = re.compile(
    r'(?im)^[ \t]*(?:map_\w+|bump|disp|decal|refl|norm|comment TextureFile)[ \t]+(.+)|"uri"\s*:\s*"([^"]+)"'
)

# trimesh logs tracebacks for things that it survives, such as a missing texture.
logging.getLogger("trimesh").setLevel(logging.CRITICAL)


def read_mesh(path: Path) -> Mesh:
    """The file's triangles, where its scene puts them, centred on the origin."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"the mesh file is over the limit of {MAX_BYTES >> 20} MiB")
        with np.errstate(all="ignore"):
            return _part_twins(_merge(_load(path)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except ImportError:
        raise
    except Exception as error:  # trimesh's parsers let out whatever bad data runs into
        kind, detail = path.suffix[1:].upper(), " ".join(str(error).split())[:100]
        if detail == "PLY is unexpected length!":
            detail = "a binary PLY must be all triangles or all quads"
        raise InputError(f"{path}: the mesh is truncated, corrupt or not {kind} ({detail})") from error


def texture_names(path: Path) -> set[str]:
    """The lower-case file names of the textures that an MTL, glTF or PLY file uses."""
    size = {".mtl": MAX_BYTES, ".gltf": MAX_BYTES, ".ply": _PLY_HEADER_BYTES}.get(path.suffix.lower())
    if size is None:
        return set()
    with path.open("rb") as file:
        references = _TEXTURE_REFERENCE.findall(_text(file.read(size)))
    return {_as_path(line or unquote(uri)).name.lower() for line, uri in references}


class _Assets:
    """Gives trimesh the files that a mesh names, from no higher than the folder above the mesh's own."""

    def __init__(self, mesh: Path) -> None:
        self._folders = (mesh.absolute().parent, mesh.resolve().parent)

    def get(self, reference: str) -> bytes | str:
        named = _as_path(reference)
        for folder in self._folders:
            # The bare name serves for a path on the author's own disk. glTF quotes its paths as URLs.
            for name in (named.as_posix(), unquote(named.as_posix()), named.name):
                file = Path(os.path.normpath(folder / name))
                if file.is_relative_to(folder.parent) and file.is_file() and file.stat().st_size <= MAX_BYTES:
                    return _text(file.read_bytes()) if file.suffix.lower() == ".mtl" else file.read_bytes()
        raise FileNotFoundError(f"it needs {reference}, which is missing, too large or outside its folders")

    __getitem__ = get


def _as_path(reference: str) -> PureWindowsPath:
    return PureWindowsPath(_MAP_OPTIONS.sub("", reference.strip()).strip('"'))


def _text(data: bytes) -> str:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors="replace").read()


def _load(path: Path) -> Any:
    import trimesh

    data, kind = path.read_bytes(), path.suffix[1:].lower()
    if not data:
        raise InputError("the mesh file is empty")
    if f".{kind}" not in MESH_SUFFIXES:
        raise InputError(f"a mesh's name must end in one of {', '.join(sorted(MESH_SUFFIXES))}")
    prepare = {"obj": _prepare_obj, "off": _prepare_off, "ply": _prepare_ply}.get(kind, bytes)
    assets: Any = _Assets(path)
    return trimesh.load_scene(io.BytesIO(prepare(data)), kind, resolver=assets, process=False)


def _prepare_obj(data: bytes) -> bytes:
    """trimesh passes over statements that are indented or use tabs, and trips on comments after them."""
    text = "\n" + _text(data).replace("\t", " ").replace("\\\n", " ")
    text = re.sub(r"\n +", "\n", re.sub(r"#(?<=\s#).*", "", text))
    last = text[text.rfind("\n") :].split()
    if last[:1] in (["v"], ["f"]) and (len(last) < 4 or last[-1].count("/") != last[1].count("/")):
        raise InputError("the mesh is truncated: its last line is incomplete")
    return (_with_absolute_indices(text) if re.search(r"\nf [^\n-]*-", text) else text).encode()


def _with_absolute_indices(obj: str) -> str:
    """A negative index counts back from its own line. trimesh would count from the end of the file."""
    seen, lines = {"v": 0, "vt": 0, "vn": 0}, []
    for line in obj.split("\n"):
        keyword, _, rest = line.partition(" ")
        if keyword in seen:
            seen[keyword] += 1
        elif keyword == "f":
            corners = (zip(corner.split("/"), seen.values(), strict=False) for corner in rest.split())
            line = "f " + " ".join(
                "/".join(str(count + 1 + int(index)) if "-" in index else index for index, count in corner)
                for corner in corners
            )
        lines.append(line)
    return "\n".join(lines)


def _prepare_off(data: bytes) -> bytes:
    text = re.sub(r"#.*", "", _text(data))
    # Many of ModelNet's files have no line break between `OFF` and the counts.
    if header := re.search(r"OFF\s*(\d+)\s+(\d+).*", text):
        _require_lines(text[header.end() :], int(header[1]) + int(header[2]))
    return text.encode()


def _prepare_ply(data: bytes) -> bytes:
    start, end, body = data.partition(b"end_header")
    header = _text(start)
    if "format ascii" in header:
        _require_lines(body, sum(map(int, re.findall(r"(?m)^element\s+\S+\s+(\d+)", header))))
    return header.encode() + end + body


def _require_lines(body: str | bytes, promised: int) -> None:
    """trimesh takes as many faces as it finds."""
    if (found := sum(1 for line in body.splitlines() if line.strip())) < promised:
        raise InputError(f"the mesh is truncated: it has {found} of its {promised} lines of data")


def _merge(scene: Any) -> Mesh:
    nodes = map(scene.graph.get, scene.graph.nodes_geometry)
    placed = ((transform, scene.geometry.get(name)) for transform, name in nodes)
    parts = [(transform, part) for transform, part in placed if len(getattr(part, "faces", ()))]
    if not parts:
        raise InputError("the mesh has no faces: it is truncated, corrupt, or only points and lines")
    if sum(len(part.faces) for _, part in parts) > MAX_FACES:
        raise InputError(f"the mesh is over the limit of {MAX_FACES:,} triangles")

    points, faces, colours, count = [], [], [], 0
    for transform, part in parts:
        # A vertex of a loose line, or of nothing, must not count towards the object's size.
        used, renumbered = np.unique(np.asarray(part.faces), return_inverse=True)
        if used[0] < 0:
            raise IndexError(f"a face uses vertex {used[0]}")
        points.append(np.asarray(part.vertices)[used] @ transform[:3, :3].T + transform[:3, 3])
        faces.append(renumbered.reshape(-1, 3) + count)
        colours.append(np.broadcast_to(_face_colours(part), (len(part.faces), 3)))
        count += len(used)

    vertices = np.concatenate(points)
    # Centred first, or float32 would lose the shape of an object that lies far from the origin.
    vertices = (vertices - (vertices.min(axis=0) + vertices.max(axis=0)) / 2).astype(np.float32)
    if not np.isfinite(vertices).all():
        raise InputError("the mesh has a vertex that is not a finite number")
    if not vertices.any():
        raise InputError("the mesh has no size: its vertices coincide, or it is compressed glTF")
    return Mesh(vertices, np.concatenate(faces), np.concatenate(colours, dtype=np.float32))


def _part_twins(mesh: Mesh) -> Mesh:
    """Moves faces that coincide a little to their own fronts, or their colours would mix as speckle.

    ShapeNet, like all that comes from SketchUp, has a face for each side of a surface.
    """
    places = (mesh.vertices @ np.array([1, np.e, np.pi]))[mesh.faces]
    _, place, counts = np.unique(np.sort(places).sum(axis=1), return_inverse=True, return_counts=True)
    twins = counts[place] > 1
    corners = mesh.vertices[mesh.faces[twins]].astype(np.float64)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals = np.nan_to_num(normals / np.linalg.norm(normals, axis=1, keepdims=True))
    moved = (corners + _TWIN_GAP * mesh.vertices.max() * normals[:, None]).reshape(-1, 3)
    faces = mesh.faces.copy()
    faces[twins] = len(mesh.vertices) + np.arange(len(moved)).reshape(-1, 3)
    return Mesh(np.concatenate([mesh.vertices, moved], dtype=np.float32), faces, mesh.colours)


def _face_colours(part: Any) -> np.ndarray:
    """[face, 3], or [3] for them all."""
    visual, faces = part.visual, np.asarray(part.faces)
    if visual.kind != "texture":
        return visual.face_colors[:, :3] / 255 if visual.defined else GREY
    material = visual.material
    if not hasattr(material, "baseColorFactor"):
        return _sample(material.image, visual.uv, faces, otherwise=material.diffuse[:3] / 255)

    # glTF multiplies the texture by a factor and by the vertices' colours, which are both linear.
    factor = np.ones(3) if material.baseColorFactor is None else material.baseColorFactor[:3] / 255
    if (tints := visual.vertex_attributes.data.get("color")) is not None:
        white = 1 if tints.dtype.kind == "f" else np.iinfo(tints.dtype).max
        factor = factor * np.asarray(tints)[faces, :3].mean(axis=1) / white
    texture = _sample(material.baseColorTexture, visual.uv, faces, otherwise=np.ones(3))
    return texture * factor.clip(0, 1) ** (1 / 2.2)


def _sample(texture: Any, uv: np.ndarray | None, faces: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """The texture's colour at the centre of each face."""
    from trimesh.visual.color import uv_to_color

    if texture is not None and uv is not None:
        with suppress(OSError, SyntaxError, ValueError, IndexError):  # a broken texture is like a missing one
            texture.thumbnail((_TEXTURE_SIDE, _TEXTURE_SIDE))
            centres = np.nan_to_num(np.asarray(uv)[faces].mean(axis=1) % 1)
            return uv_to_color(centres, texture)[:, :3] / 255
    return otherwise
