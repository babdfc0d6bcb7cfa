import json
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest

from lgcap_tf.synthetic.scenes.rendering import render
from lgcap_tf.synthetic.scenes.scene import (
    COLOURS,
    RADII,
    RELATIONS,
    SHAPES,
    Scene,
    Thing,
    from_official,
    project,
    sample_scene,
    to_official,
)


def thing(x=0.0, y=0.0, shape="sphere", color="red", size="large", material="rubber", rotation=0.0):
    return Thing(shape, color, size, material, (x, y, RADII[size]), rotation)


def scenes(count, condition=None):
    rng = np.random.default_rng(0)
    return [sample_scene(rng, condition) for _ in range(count)]


def centre_colour(scene, index, width=144):
    column, row, _ = project(scene.positions()[index], scene.camera, width, width * 2 // 3).astype(int)
    return render(scene, width)[row, column, :3].astype(int)


def test_a_relation_needs_a_fifth_of_a_unit():
    scene = Scene((thing(0, 0), thing(0.1, 2), thing(2, -2)), right=(1, 0, 0), behind=(0, 1, 0))
    assert scene.related("right").tolist() == [[0, 0, 1], [0, 0, 1], [0, 0, 0]]
    assert scene.related("behind").tolist() == [[0, 1, 0], [0, 0, 0], [1, 1, 0]]
    assert (scene.related("left") == scene.related("right").T).all()
    assert (scene.related("front") == scene.related("behind").T).all()


def test_sampled_things_keep_apart_and_every_relation_is_decided():
    sampled = scenes(150)
    assert sampled[:3] == scenes(3)
    assert {len(scene.things) for scene in sampled} == set(range(3, 11))
    for scene in sampled:
        for one, other in combinations(scene.things, 2):
            offset = np.subtract(one.position, other.position)
            assert np.hypot(*offset[:2]) >= RADII[one.size] + RADII[other.size] + 0.25
            assert min(abs(offset @ scene.right), abs(offset @ scene.behind)) >= 0.4


def test_the_conditions_swap_the_colours_of_cubes_and_cylinders():
    def colours(condition):
        things = [thing for scene in scenes(50, condition) for thing in scene.things]
        return {shape: {thing.color for thing in things if thing.shape == shape} for shape in SHAPES}

    a, b = colours("A"), colours("B")
    assert a["cube"] == b["cylinder"] == {"gray", "blue", "brown", "yellow"}
    assert a["cylinder"] == b["cube"] == {"red", "green", "purple", "cyan"}
    assert a["sphere"] == b["sphere"] == colours(None)["cube"] == set(COLOURS)
    with pytest.raises(ValueError, match="condition"):
        scenes(1, "C")


def test_a_record_keeps_the_things_the_relations_and_the_camera():
    for scene in scenes(20):
        record = json.loads(json.dumps(to_official(scene)))
        restored = from_official(record)
        assert restored.things == scene.things
        assert restored.camera == pytest.approx(scene.camera, abs=0.01)
        for relation in RELATIONS:
            assert record["relationships"][relation][0] == list(np.flatnonzero(restored.related(relation)[0]))


@pytest.mark.parametrize("width", [50, 144, 480])
def test_images_are_opaque_rgba(width):
    image = render(scenes(1)[0], width)
    assert image.shape == (width * 2 // 3, width, 4)
    assert image.dtype == np.uint8 and image.flags.c_contiguous
    assert (image[..., 3] == 255).all()


def test_threads_render_the_same_images():
    sampled = scenes(9)
    with ThreadPoolExecutor(3) as pool:
        images = list(pool.map(lambda scene: render(scene, 96), sampled))
    np.testing.assert_array_equal(images, [render(scene, 96) for scene in sampled])


@pytest.mark.parametrize("shape", SHAPES)
def test_things_appear_where_they_are_projected(shape):
    scene = Scene((thing(-2, -2, shape, "red"), thing(2, 0, shape, "green"), thing(0, 3, shape, "blue")))
    for index in range(3):
        colour = centre_colour(scene, index)
        assert colour.argmax() == index and np.ptp(colour) > 40


def test_the_nearer_thing_hides_the_farther_in_either_order():
    near, far = thing(0.7, -0.6), thing(-0.3, 0.3, color="blue", size="small")
    assert centre_colour(Scene((near, far)), 1).argmax() == 0
    assert centre_colour(Scene((far, near)), 0).argmax() == 0


def test_things_outside_the_frame_leave_a_grey_floor():
    image = render(Scene((thing(9, 12),)), 96)[..., :3]
    assert np.ptp(image, axis=-1).max() < 15 and 95 < image.min() < image.max() < 180


@pytest.mark.parametrize("shape", SHAPES)
def test_small_metal_things_have_more_contrast_than_rubber_ones(shape):
    def contrast(material):
        image = render(Scene((thing(shape=shape, size="small", material=material),)), 144).astype(int)
        return np.ptp(image[..., 0][image[..., 0] > 1.6 * image[..., 1]])

    assert contrast("metal") > 1.3 * contrast("rubber")
