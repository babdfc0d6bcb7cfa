"""The generator of 3D objects, and the splits and files made from it."""

from collections import Counter
from itertools import islice

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

from lgcap_tf.data.categories import CATEGORIES
from lgcap_tf.meshes import render
from lgcap_tf.parallel import map_on_all_cores
from lgcap_tf.settings import ObjectSettings
from lgcap_tf.synthetic.objects import dataset
from lgcap_tf.synthetic.objects.catalogue import PARTS, assemble
from lgcap_tf.synthetic.objects.dataset import generated_splits, part_views, write_objects

SETTINGS = ObjectSettings(train_objects=2, train_views=3, validation_objects=1, test_objects=1, seed=0)


def examples(split, settings=SETTINGS):
    return list(generated_splits(settings)[split].read().items)


@pytest.mark.parametrize("category", CATEGORIES)
def test_objects_are_sound_and_every_part_occurs(category):
    part_sets = set()
    for seed in range(60):
        (vertices, faces, colours), parts = assemble(category, f"{category}{seed}")
        assert np.isfinite(vertices).all() and faces.max() < len(vertices)
        assert len(faces) == len(colours) == len(parts) and 0 <= colours.min() <= colours.max() <= 1
        part_sets.add(frozenset(parts.tolist()))
    assert frozenset.union(*part_sets) == set(range(len(PARTS[category])))
    assert len(part_sets) > 1 or category in ("faucet", "laptop")  # these have no optional part


def test_colour_says_nothing_of_the_class():
    means = [
        np.mean([assemble(category, f"{category}{seed}").mesh.colours[0] for seed in range(60)], axis=0)
        for category in CATEGORIES
    ]
    assert np.abs(means - np.mean(means, axis=0)).max() < 0.12  # about four standard errors


def test_splits_are_balanced_and_share_no_object():
    groups = []
    for name, objects, views in (("train", 2, 3), ("val", 1, 8), ("test", 1, 8)):
        split = generated_splits(SETTINGS)[name]
        size, items = split.read()
        items = list(items)
        assert split.generated and split.synsets == CATEGORIES
        assert [example.number for example in items] == list(range(size))
        assert Counter(e.questions[0].answer for e in items) == dict.fromkeys(CATEGORIES, objects * views)
        views_by_object = Counter(example.group for example in items)
        assert set(views_by_object.values()) == {views}
        groups += views_by_object
    assert len(set(groups)) == len(groups)
    firsts = [examples(name)[0].image() for name in ("train", "val", "test")]
    assert len({pixels.tobytes() for pixels in firsts}) == 3


def test_a_smaller_set_is_a_subset_and_another_seed_is_not():
    small = replace(SETTINGS, train_objects=1, train_views=2)
    large = {example.name: example for example in examples("train")}
    for example in examples("train", small)[-4:]:
        assert np.array_equal(example.image(), large[example.name].image())
    reseeded = examples("train", replace(SETTINGS, seed=1))[0]
    assert not np.array_equal(reseeded.image(), large[reseeded.name].image())
    assert generated_splits(small)["train"].origin != generated_splits(SETTINGS)["train"].origin


def test_an_object_is_rendered_late_and_once_for_all_its_views(monkeypatch):
    calls, original = [], render.render
    monkeypatch.setattr(render, "render", lambda *args: calls.append(args) or original(*args))
    items = examples("train")[:6]
    assert not calls
    images = list(map_on_all_cores(lambda example: example.image(), items))
    assert len(calls) == 2
    assert np.array_equal(items[4].image(), images[4])


def test_part_maps_belong_to_the_test_images():
    for view, example in zip(islice(part_views(SETTINGS), 16), examples("test"), strict=False):
        assert view.category == example.questions[0].answer and view.part_names == PARTS[view.category]
        assert np.array_equal(view.pixels, example.image())
        assert np.array_equal(view.parts == -1, (view.pixels == 255).all(axis=-1))
        assert 0 <= view.parts.max() < len(view.part_names)


@pytest.mark.parametrize(
    ("layout", "folders"),
    [
        ("shapenet", ["03001627/model-0000/rendering"]),
        ("images", ["test/chair/test-0000", "train/chair/train-0000", "val/chair/val-0000"]),
    ],
)
def test_files_are_written_in_the_layout_asked_for(layout, folders, tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "CATEGORIES", {"chair": CATEGORIES["chair"]})
    write_objects(tmp_path, layout, count=1, seed=0)
    files = sorted(tmp_path.rglob("*.png"))
    assert files == [tmp_path / folder / f"{view:02d}.png" for folder in folders for view in range(8)]
    assert len({file.read_bytes() for file in files}) == len(files)
    with Image.open(files[0]) as image:
        assert (image.size, image.mode) == ((128, 128), "RGBA")
