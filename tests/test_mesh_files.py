import json
import subprocess
import sys

import numpy as np
import pytest
import trimesh
from PIL import Image

from lgcap_tf.errors import InputError
from lgcap_tf.meshes import files
from lgcap_tf.meshes.files import GREY, MESH_SUFFIXES, read_mesh

SQUARE = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n"
PLY = (
    "ply\nformat ascii 1.0\ncomment café\nelement vertex 4\n"
    "property float x\nproperty float y\nproperty float z\n"
    "property uchar red\nproperty uchar green\nproperty uchar blue\n"
    "element face 2\nproperty list uchar int vertex_indices\nend_header\n"
    "0 0 0 255 0 0\n1 0 0 255 0 0\n1 1 0 255 0 0\n0 1 0 255 0 0\n3 0 1 2\n3 0 2 3\n"
)
RED, BLUE = [1, 0, 0], [0, 0, 1]


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def area(mesh):
    return trimesh.triangles.area(mesh.vertices[mesh.faces]).sum()


def size(mesh):
    return np.ptp(mesh.vertices, axis=0)


def all_are(mesh, colour):
    return mesh.colours.shape == mesh.faces.shape and np.allclose(mesh.colours, colour, atol=0.01)


def write_box(path):
    box = trimesh.creation.box([1, 2, 3])
    if path.suffix == ".gltf":
        path.write_bytes(trimesh.exchange.gltf.export_gltf(box.scene(), embed_buffers=True)["model.gltf"])
    else:
        box.export(path)
    return path


def textured(folder, texture):
    write(folder / "m.mtl", f"newmtl wood\nKd 1 0 0\nmap_Kd {texture}\n")
    return write(folder / "m.obj", f"mtllib m.mtl\n{SQUARE}vt 0.5 0.5\nusemtl wood\nf 1/1 2/1 3/1\n")


@pytest.mark.parametrize("suffix", sorted(MESH_SUFFIXES))
def test_every_format_gives_the_same_grey_box(tmp_path, suffix):
    mesh = read_mesh(write_box(tmp_path / f"box{suffix}").rename(tmp_path / f"BOX{suffix.upper()}"))
    assert area(mesh) == pytest.approx(22) and size(mesh) == pytest.approx([1, 2, 3])
    assert all_are(mesh, GREY) and mesh.vertices.dtype == mesh.colours.dtype == np.float32


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("quad.obj", SQUARE + "f 1 2 3 4", "utf-8"),
        ("polygon.obj", SQUARE + "v 0 .5 0\nf 1 2 3 4 5\n", "utf-8"),
        ("latin.obj", "# modèle\n" + SQUARE + "f 1 2 3 4\n", "latin-1"),
        ("notepad.obj", (SQUARE + "f 1 2 3 4\n").replace("\n", "\r\n"), "utf-8-sig"),
        ("tabs.obj", (SQUARE + "  f 1 2 3 # one\nf 1 3 \\\n4\n").replace(" ", "\t"), "utf-8"),
        ("lines.obj", SQUARE + "v 9 9 9\nf 1 2 3\nl 1 5\nf 1 3 4\n", "utf-8"),
        ("relative.obj", SQUARE + "f -4 -3 -2 -1\nv 9 9 9\n", "utf-8"),
        ("far.obj", SQUARE.replace("v ", "v 500000000") + "f 1 2 3 4\n", "utf-8"),
        ("modelnet.off", "OFF5 1 0\n" + SQUARE.replace("v ", "") + "9 9 9\n4 0 1 2 3\n", "utf-8"),
        ("latin.ply", PLY, "latin-1"),
    ],
)
def test_ways_to_write_a_square(tmp_path, name, text, encoding):
    mesh = read_mesh(write(tmp_path / name, text, encoding))
    assert area(mesh) == pytest.approx(1) and size(mesh) == pytest.approx([1, 1, 0])


def test_a_scene_places_each_copy_of_a_part(tmp_path):
    scene = trimesh.Scene()
    scene.add_geometry(trimesh.creation.box(), geom_name="box")
    scene.graph.update("copy", matrix=trimesh.transformations.translation_matrix([0, 5, 0]), geometry="box")
    scene.export(tmp_path / "two.glb")
    mesh = read_mesh(tmp_path / "two.glb")
    assert len(mesh.faces) == 24 and size(mesh) == pytest.approx([1, 6, 1])


def test_each_side_of_a_surface_has_its_own_material_and_lies_on_top(tmp_path):
    write(tmp_path / "m.mtl", "# é\nnewmtl front\nKd 1 0 0\nnewmtl back\nKd 0 0 1\n", "latin-1")
    text = f"mtllib m.mtl\n{SQUARE}usemtl front\nf 1 2 3\nusemtl back\nf 3 2 1\n"
    mesh = read_mesh(write(tmp_path / "m.obj", text))
    depths = mesh.vertices[mesh.faces][:, 0, 2]
    assert mesh.colours[depths.argsort()].tolist() == [BLUE, RED] and 0 < np.ptp(depths) < 1e-3


def test_vertex_colours(tmp_path):
    assert all_are(read_mesh(write(tmp_path / "m.ply", PLY)), RED)
    assert all_are(read_mesh(write(tmp_path / "m.obj", SQUARE.replace("\n", " 0 0 1\n") + "f 1 2 3\n")), BLUE)


def test_a_gltf_colour_is_linear(tmp_path):
    box = trimesh.creation.box()
    material = trimesh.visual.material.PBRMaterial(baseColorFactor=[1.0, 0.214, 0.0, 1.0])
    box.visual = trimesh.visual.TextureVisuals(material=material)
    box.export(tmp_path / "m.glb")
    assert all_are(read_mesh(tmp_path / "m.glb"), [1, 0.5, 0])


@pytest.mark.parametrize(
    ("reference", "place"),
    [
        ("../images/t.png", "images/t.png"),
        (r"maps\old oak.png", "models/maps/old oak.png"),
        (r"C:\Users\me\t.png", "models/t.png"),
        ("-s 2 2 1 -clamp on t.png", "models/t.png"),
    ],
)
def test_textures_are_found(tmp_path, reference, place):
    (tmp_path / place).parent.mkdir(parents=True)
    Image.new("RGB", (4, 4), "blue").save(tmp_path / place)
    assert all_are(read_mesh(textured(tmp_path / "models", reference)), BLUE)


def test_a_missing_or_broken_material_is_no_error_and_no_noise(tmp_path, capfd, caplog):
    mesh = textured(tmp_path, "t.png")
    assert all_are(read_mesh(mesh), RED)
    Image.effect_noise((64, 64), 50).save(tmp_path / "t.png")
    (tmp_path / "t.png").write_bytes((tmp_path / "t.png").read_bytes()[:200])
    assert all_are(read_mesh(mesh), RED)
    (tmp_path / "m.mtl").unlink()
    assert all_are(read_mesh(mesh), GREY)
    read_mesh(write(tmp_path / "m.ply", PLY.replace("café", "TextureFile gone.png")))
    assert capfd.readouterr() == ("", "") and not caplog.records


def test_nothing_is_read_from_outside_the_meshs_folders(tmp_path):
    Image.new("RGB", (4, 4), "blue").save(tmp_path / "t.png")
    for reference in ("../../t.png", tmp_path / "t.png", (tmp_path / "t.png").as_uri()):
        assert all_are(read_mesh(textured(tmp_path / "data/model", reference)), RED)


def test_a_gltf_buffer_is_a_quoted_path_and_must_be_there(tmp_path):
    parts = trimesh.exchange.gltf.export_gltf(trimesh.creation.box().scene(), merge_buffers=True)
    tree = json.loads(parts["model.gltf"])
    content, tree["buffers"][0]["uri"] = parts[tree["buffers"][0]["uri"]], "my%20box.bin"
    path = write(tmp_path / "m.gltf", json.dumps(tree))
    with pytest.raises(InputError, match=r"m\.gltf: it needs my%20box\.bin"):
        read_mesh(path)
    (tmp_path / "my box.bin").write_bytes(content)
    assert area(read_mesh(path)) == pytest.approx(6)


def refusal(path):
    with pytest.raises(InputError) as caught:
        read_mesh(path)
    assert str(caught.value).startswith(f"{path}: ") and "\n" not in str(caught.value)
    return str(caught.value).removeprefix(str(path))


@pytest.mark.parametrize("suffix", sorted(MESH_SUFFIXES))
def test_missing_truncated_corrupt_and_empty_files_are_named(tmp_path, suffix):
    path = tmp_path / f"box{suffix}"
    assert "No such file" in refusal(path)
    whole = write_box(path).read_bytes()
    for content in (whole.rstrip()[:-10], whole[: len(whole) // 2], np.random.default_rng(0).bytes(999), b""):
        path.write_bytes(content)
        refusal(path)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("m.obj", SQUARE + "l 1 2\n", "no faces"),
        ("m.obj", SQUARE + "v nan 0 0\nf 1 2 5\n", "finite"),
        ("m.obj", SQUARE + "v 1e60 0 0\nf 1 2 5\n", "finite"),
        ("m.obj", SQUARE + "f 1 2 9\n", "corrupt"),
        ("m.obj", SQUARE + "f 1 1 1\n", "no size"),
        ("m.ply", PLY.removesuffix("3 0 2 3\n"), "truncated"),
        ("m.ply", PLY.replace("3 0 2 3", "3 0 2 -1"), "corrupt"),
        ("m.off", "OFF\n4 2 0\n" + SQUARE.replace("v ", "") + "3 0 1 2\n", "truncated"),
    ],
)
def test_a_useless_mesh_is_refused_with_its_cause(tmp_path, name, text, cause):
    assert cause in refusal(write(tmp_path / name, text))


def test_limits(tmp_path, monkeypatch):
    with (tmp_path / "huge.obj").open("wb") as file:
        file.truncate(files.MAX_BYTES + 1)
    assert "limit of 512 MiB" in refusal(tmp_path / "huge.obj")
    monkeypatch.setattr(files, "MAX_FACES", 11)
    assert "limit of 11 triangles" in refusal(write_box(tmp_path / "box.glb"))


def test_importing_the_readers_loads_no_heavy_library():
    code = (
        "import sys, lgcap_tf.data.shapenet, lgcap_tf.data.class_folders;"
        "assert not {'tensorflow', 'trimesh', 'mitsuba', 'nltk'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
