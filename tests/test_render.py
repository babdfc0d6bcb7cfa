"""The renderer: framing, shading, and the face under each pixel."""

import subprocess
import sys

import numpy as np
import pytest

from lgcap_tf.meshes.mesh import Mesh
from lgcap_tf.meshes.render import AZIMUTHS, BACKGROUND, SIZE, VIEWS, render, render_views
from lgcap_tf.parallel import map_on_all_cores
from lgcap_tf.synthetic.objects.solids import Solid, box, joined


def painted(solid: Solid, grey: float = 0.6) -> Mesh:
    colours = np.full((len(solid.faces), 3), grey, np.float32)
    return Mesh(solid.vertices.astype(np.float32), solid.faces, colours)


STEP = painted(joined([box(4, 1, 2), box((0, 1), (0, 2), 1)]))


def test_views_are_opaque_and_white_exactly_where_there_is_no_face():
    pixels, faces = render_views(STEP)
    assert (pixels.shape, pixels.dtype) == ((VIEWS, SIZE, SIZE, 4), np.uint8)
    assert pixels.flags.c_contiguous and (pixels[..., 3] == 255).all()
    assert np.array_equal((pixels == 255).all(axis=-1), faces == BACKGROUND)


@pytest.mark.parametrize("sides", [(1, 1, 1), (10, 1, 1), (1, 10, 1), (5, 0.1, 5)])
def test_an_object_fits_every_view_and_fills_one(sides):
    shown = render_views(painted(box(*sides))).faces != BACKGROUND
    assert not shown[:, [0, -1]].any() and not shown[:, :, [0, -1]].any()
    assert max(shown.any(axis=1).sum(axis=1).max(), shown.any(axis=2).sum(axis=1).max()) > 0.8 * SIZE


def test_y_is_up_and_the_camera_turns_from_z_towards_x():
    cube = box(1, 1, 1)
    at_origin, at_x, at_y, at_z = range(4)
    mesh = painted(joined([cube, cube.moved(x=4), cube.moved(y=4), cube.moved(z=4)]))
    front, side = render_views(mesh, [0, 90]).faces // len(cube.faces)

    def centre(view, index):
        return np.argwhere(view == index).mean(axis=0)

    assert centre(front, at_y)[0] < centre(front, at_origin)[0]
    assert centre(front, at_x)[1] > centre(front, at_origin)[1]
    assert centre(side, at_z)[1] < centre(side, at_origin)[1]


def test_the_first_face_is_seen_in_its_own_colour():
    mesh = Mesh(np.eye(3, dtype=np.float32), np.array([[0, 1, 2]]), np.array([[1, 0, 0]], np.float32))
    pixels, faces = render_views(mesh, [45])
    ((red, green, blue, _),) = np.unique(pixels[faces == 0], axis=0)
    assert red > 100 > green == blue


def test_winding_units_and_unused_vertices_change_nothing():
    vertices = np.vstack([[1e6, np.nan, 0], 64 * STEP.vertices + 1024]).astype(np.float32)
    faces = STEP.faces + 1
    faces[::3] = faces[::3, ::-1]
    assert (render(Mesh(vertices, faces, STEP.colours)) != render(STEP)).mean() < 1e-3


@pytest.mark.parametrize("grey", [0, 1])
def test_black_and_white_objects_show_their_shape(grey):
    shades = np.unique(render(painted(box(1, 1, 1), grey), [45])[..., 0]).astype(int)
    assert len(shades) == 4  # three sides and the background
    assert np.diff(shades).min() >= 8


def test_a_view_is_the_same_alone_and_on_any_thread():
    alone = map_on_all_cores(lambda azimuth: render(STEP, [azimuth])[0], AZIMUTHS)
    assert np.array_equal(np.stack(list(alone)), render(STEP))


def test_degenerate_faces_are_not_seen():
    faces = np.vstack([STEP.faces, [[0, 0, 0], [0, 1, 1]]])
    assert np.array_equal(render(painted(Solid(STEP.vertices, faces)), [30]), render(STEP, [30]))
    assert (render(painted(box(0, 0, 0)), [30]) == 255).all()


@pytest.mark.parametrize(
    "mesh", [STEP._replace(faces=STEP.faces[:0]), STEP._replace(vertices=STEP.vertices + np.inf)]
)
def test_a_mesh_without_a_size_is_refused(mesh):
    with pytest.raises(ValueError, match="at least one face, and finite vertices"):
        render(mesh)


def test_a_tensorflow_process_renders_and_exits_cleanly_with_no_variant_set():
    script = """
import tensorflow
from lgcap_tf.meshes.render import render
from lgcap_tf.synthetic.objects.catalogue import assemble
render(assemble("chair", "").mesh, [0])
import mitsuba
assert mitsuba.variant() is None
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    assert "LLVM" not in result.stderr
