import json
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from lgcap_tf.data import class_folders, objects, shapenet
from lgcap_tf.errors import InputError
from lgcap_tf.settings import ShapeNetSettings

CHAIR, TABLE = "03001627", "04379243"
TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"


def write(root, *names, content=None):
    """Files that all differ, unless `content` is given. Readers decode no images, so any bytes will do."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content or f"# {name!a}\n{TRIANGLE}")
    return root


def examples(split):
    size, items = split.read()
    found = list(items)
    assert [example.number for example in found] == list(range(size))
    return found


def labels(split):
    return {example.name: example.questions[0].answer for example in examples(split)}


def every_label(splits):
    return {name: label for split in splits.values() for name, label in labels(split).items()}


def class_sets(splits):
    return {name: set(labels(split).values()) for name, split in splits.items()}


def models(split):
    return {name.split("/")[1] for name in labels(split)}


def add_models(root, synset, numbers, *sources):
    for model in (f"{synset}m{number:03}" for number in numbers):
        files = {
            "meshes": ["models/model_normalized.obj"],
            "v1": ["model.obj"],
            "screenshots": [f"screenshots/{model}-{view}.png" for view in range(14)],
            "renders": [f"rendering/{view:02}.png" for view in range(24)],
        }
        write(root / synset / model, *(name for source in sources for name in files[source]))
    return root


def find_shapenet(root, categories="default", models_per_class=None, source="auto"):
    return shapenet.find_splits(root, ShapeNetSettings(categories, models_per_class, source))


@pytest.mark.parametrize("source", ["meshes", "v1", "screenshots", "renders"])
def test_shapenet_keeps_each_models_views_in_one_split(tmp_path, source):
    for synset in (CHAIR, TABLE):
        add_models(tmp_path, synset, range(12), source)
    splits = find_shapenet(tmp_path)
    counts = {name: Counter(labels(split).values()) for name, split in splits.items()}
    assert counts["train"] + counts["test"] == {"chair": 96, "table": 96}
    assert not models(splits["train"]) & models(splits["test"])
    groups = {(example.name.split("/")[1], example.group) for example in examples(splits["train"])}
    assert len(groups) == len({group for _, group in groups}) == len(models(splits["train"]))
    assert splits["test"].synsets == {"chair": CHAIR, "table": TABLE}


def test_fewer_models_are_the_first_ones_in_the_same_splits(tmp_path):
    add_models(tmp_path, CHAIR, range(150), "v1")
    few, every = find_shapenet(tmp_path, models_per_class=6), find_shapenet(tmp_path)
    assert models(few["train"]) | models(few["test"]) == {f"{CHAIR}m{number:03}" for number in range(6)}
    assert all(models(few[name]) < models(every[name]) for name in few)
    assert len({split.origin for split in (*few.values(), *every.values())}) == 4
    assert 40 < len(models(every["test"])) < 60


def test_a_model_keeps_its_split_whatever_else_changes(tmp_path):
    before = find_shapenet(add_models(tmp_path / "a", CHAIR, range(30), "meshes"))
    after = find_shapenet(add_models(tmp_path / "b", CHAIR, range(1, 20), "screenshots"))
    assert all(models(after[name]) < models(before[name]) for name in ("train", "test"))


def test_a_model_filed_under_two_classes_stays_in_one_split(tmp_path):
    write(tmp_path, *(f"{CHAIR}/{name}/model.obj" for name in "abcefgh"))
    write(tmp_path, *(f"{TABLE}/{name}/model.obj" for name in "bcdefgh"))
    splits = find_shapenet(tmp_path)
    assert not models(splits["train"]) & models(splits["test"])


def test_all_views_come_from_one_source(tmp_path, capsys):
    add_models(tmp_path, CHAIR, range(3), "meshes", "screenshots")
    add_models(tmp_path, TABLE, range(2), "meshes", "screenshots")
    add_models(tmp_path, TABLE, [2], "meshes")
    assert all(".obj#" in name for name in labels(find_shapenet(tmp_path)["train"]))
    assert "ShapeNet meshes" in capsys.readouterr().err
    names = every_label(find_shapenet(tmp_path, models_per_class=2))
    assert {name.split("-")[1] for name in names} == {f"{view}.png" for view in range(6, 14)}
    find_shapenet(tmp_path, source="screenshots")
    assert f"models without screenshots: {TABLE}/{TABLE}m002" in capsys.readouterr().err


def test_a_source_that_would_give_the_class_away_is_refused(tmp_path):
    add_models(add_models(tmp_path, CHAIR, range(3), "meshes"), TABLE, range(3), "screenshots")
    with pytest.raises(InputError, match="share no source"):
        find_shapenet(tmp_path)
    with pytest.raises(InputError, match="has renders"):
        find_shapenet(tmp_path, source="renders")


def test_renders_are_spread_by_azimuth_and_found_one_folder_down(tmp_path):
    root = add_models(tmp_path / "ShapeNetRendering", CHAIR, range(1), "renders")
    azimuths = np.random.default_rng(0).permutation(24) * 15 - 1
    cameras = "".join(f"{azimuth % 360} 27 0 0.8 25\n" for azimuth in azimuths)
    write(root, f"{CHAIR}/{CHAIR}m000/rendering/rendering_metadata.txt", content=cameras)
    views = [int(name[-6:-4]) for name in every_label(find_shapenet(tmp_path))]
    assert azimuths[views].tolist() == list(range(-1, 359, 45))
    write(root, f"{CHAIR}/{CHAIR}m000/rendering/rendering_metadata.txt", content=cameras[:50])
    with pytest.raises(InputError, match=r"rendering_metadata\.txt"):
        find_shapenet(tmp_path)


def test_other_categories_get_distinct_names(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("lgcap_tf.knowledge.wordnet.name_of", {"00000003": "mug"}.get)
    for name in ("aeroplane", CHAIR, "cup", "00000001", "00000002", "00000003", "00000004"):
        add_models(tmp_path, name, range(2), "v1")
    taxa = [{"synsetId": "00000001", "name": "jar,pot"}, {"synsetId": "00000002", "name": "chair"}]
    write(tmp_path, "taxonomy.json", content=json.dumps(taxa))
    assert set(every_label(find_shapenet(tmp_path)).values()) == {"airplane", "chair"}
    assert "outside the default 20: 00000001" in capsys.readouterr().err
    splits = find_shapenet(tmp_path, "all")
    assert set(every_label(splits).values()) == {
        "airplane",
        "chair",
        "cup",
        "jar",
        "chair (00000002)",
        "mug",
        "00000004",
    }
    assert splits["train"].synsets["jar"] == "00000001" and "cup" not in splits["train"].synsets


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ([f"{CHAIR}.zip"], "Unpack"),
        (["cup/a/model.obj"], "none of the 20"),
        ([f"v1/{CHAIR}/a/model.obj", f"v2/{CHAIR}/a/model.obj"], "several data sets"),
    ],
)
def test_shapenet_names_what_is_wrong(tmp_path, names, cause):
    with pytest.raises(InputError, match=cause):
        find_shapenet(write(tmp_path, *names))


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ("cat dog", {"train": {"cat", "dog"}}),
        ("bus train", {"train": {"bus", "train"}}),
        ("steam_train freight_train", {"train": {"steam_train", "freight_train"}}),
        ("train/cat", {"train": {"cat"}}),
        ("Training/cat VALID/Cat testing/CAT", {"train": {"cat"}, "val": {"cat"}, "test": {"cat"}}),
        ("train/bus train/train test/train", {"train": {"bus", "train"}, "test": {"train"}}),
        ("seg_train/cat seg_test/cat", {"train": {"cat"}, "test": {"cat"}}),
        ("train/cafe\u0301 val/caf\xe9", {"train": {"caf\xe9"}, "val": {"caf\xe9"}}),
        ("bed/train bed/test train/train train/test", {"train": {"bed", "train"}, "test": {"bed", "train"}}),
        ("photos/cat photos/dog", {"train": {"cat", "dog"}}),
        ("train/cat train/dog to_predict", {"train": {"cat", "dog"}}),
        ("seg_train/seg_train/cat seg_test/seg_test/cat", {"train": {"cat"}, "test": {"cat"}}),
        ("unzipped/train/cat unzipped/test/cat", {"train": {"cat"}, "test": {"cat"}}),
    ],
)
def test_layouts(tmp_path, folders, expected):
    splits = class_folders.find_splits(write(tmp_path / "d", *(f"{name}/1.png" for name in folders.split())))
    assert class_sets(splits) == expected
    assert len({split.origin for split in splits.values()}) == len(splits)


@pytest.mark.parametrize(
    ("name", "split"), [("Validation", "val"), ("test_set", "test"), ("latest", "train")]
)
def test_a_lone_split_is_known_by_its_name(tmp_path, name, split):
    assert list(class_folders.find_splits(write(tmp_path / name, "cat/1.png"))) == [split]


def test_strays_and_textures_are_passed_over_but_no_image_is(tmp_path):
    kept = ["cat/1.JPG", "cat/2.tiff", "cat/3.HEIC"]
    write(tmp_path, *kept, "cat/.DS_Store", "cat/._1.png", "cat/Thumbs.db", "cat/notes.txt", "README.txt")
    write(tmp_path, "runs/images/run.json", "runs/images/curves.png", "cat/a.png")
    write(tmp_path, "__MACOSX/cat/1.png", ".ipynb_checkpoints/1.png", "cat/.ipynb_checkpoints/1.png")
    write(tmp_path, "cat/a.OBJ", "cat/fur1.jpg", "cat/maps/bumps.png", "cat/b/b.obj", "cat/b/maps/any.png")
    write(
        tmp_path, "cat/a.mtl", content="newmtl a\r\nmap_Kd C:\\me\\Fur1.jpg\r\nbump -bm 2 maps/bumps.png\r\n"
    )
    views = [f"cat/{mesh}#{view}" for mesh in ("a.OBJ", "b/b.obj") for view in range(8)]
    assert list(labels(class_folders.find_splits(tmp_path)["train"])) == kept + views


def test_an_objects_files_share_a_group(tmp_path):
    write(
        tmp_path,
        "c/loose.png",
        "c/x/1.png",
        "c/x/more/2.png",
        "c/y/1.png",
        "c/y/2.png",
        "c/z/1.obj",
        "c/z/2.obj",
    )
    write(tmp_path, "c/mesh.obj", "d/folder/copy.obj", content=TRIANGLE)
    group = {
        example.name: example.group for example in examples(class_folders.find_splits(tmp_path)["train"])
    }
    assert group["c/loose.png"] is None
    assert group["c/x/1.png"] == group["c/x/more/2.png"] != group["c/y/1.png"]
    assert (
        group["c/z/1.obj#0"] == group["c/z/2.obj#7"] != group["c/mesh.obj#0"] == group["d/folder/copy.obj#3"]
    )


def test_a_mesh_is_rendered_once_and_only_when_asked(tmp_path, monkeypatch):
    rendered = []
    monkeypatch.setattr(objects, "render", lambda mesh: rendered.append(mesh) or np.arange(8))
    write(write(tmp_path, "c/good.obj"), "c/spoilt.stl", content="solid")
    found = examples(class_folders.find_splits(tmp_path)["train"])
    assert not rendered
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda example: example.image(), found[:8])) == list(range(8))
    assert len(rendered) == 1
    with pytest.raises(InputError, match=r"spoilt\.stl"):
        found[8].image()


def test_links_are_followed_but_not_round_in_circles(tmp_path):
    write(tmp_path, "elsewhere/dog/1.png", "elsewhere/2.png", "data/cat/1.png")
    links = {
        "data/dog": "elsewhere/dog",
        "data/cat/2.png": "elsewhere/2.png",
        "data/cat/up": "data",
        "elsewhere/dog/again": "elsewhere/dog",
        "data/cat/knot": "data/cat/knot",
    }
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    split = class_folders.find_splits(tmp_path / "data")["train"]
    assert list(labels(split)) == ["cat/1.png", "cat/2.png", "dog/1.png"] and split.revision()


def test_names_that_are_not_utf8_become_text(tmp_path):
    write(tmp_path, os.fsdecode(b"caf\xe9/\xff.png"), os.fsdecode(b"caf\xe8/1.png"))
    split = class_folders.find_splits(tmp_path)["train"]
    assert (
        labels(split) == {r"caf\xe9/\xff.png": r"caf\xe9", r"caf\xe8/1.png": r"caf\xe8"} and split.revision()
    )


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("notes.txt", "no class folders"),
        ("1.png", r"outside any class folder \(1\.png\)"),
        ("train/1.png test/2.png", "train has files outside any class folder"),
        ("cat/1.png dog/.DS_Store", "dog holds no images or meshes"),
        ("cat/1.png dog/1.png test/cat/2.png", "test lies among class folders"),
        ("train/c/1.png val/c/2.png valid/c/3.png", "two folders for one split"),
        ("bed/train/1.png bed/test/2.png cat/3.png", "cat is not divided"),
    ],
)
def test_class_folders_name_what_is_wrong(tmp_path, names, cause):
    with pytest.raises(InputError, match=cause):
        class_folders.find_splits(write(tmp_path, *names.split()))


def test_what_is_left_out_is_said(tmp_path, capsys):
    write(tmp_path, "train/cat/1.png", "train/lost.png", "test/unlabelled.png", "extra/cat/1.png")
    (tmp_path / "train/dog").symlink_to(tmp_path / "gone")
    assert list(class_folders.find_splits(tmp_path)) == ["train"]
    said = capsys.readouterr().err
    assert all(name in said for name in ("lost.png", "unlabelled.png", "extra", "dog"))


def test_a_class_that_is_one_subfolder_of_images_is_pointed_out(tmp_path, capsys):
    class_folders.find_splits(write(tmp_path, "cat/images/1.png", "cat/images/2.png", "dog/1.png"))
    assert capsys.readouterr().err.endswith(": cat\n")


def test_a_file_in_train_and_in_test_is_reported(tmp_path, capsys):
    write(tmp_path, "train/c/1.png", "train/c/2.png", "tEsT/c/10.png", "tEsT/c/20.png")
    class_folders.find_splits(tmp_path)
    assert capsys.readouterr().err == ""
    class_folders.find_splits(write(tmp_path, "train/c/a.obj", "tEsT/c/b/b.obj", content=TRIANGLE))
    said = capsys.readouterr().err
    assert "1 of the 3 files in test" in said and "a.obj" in said and "b.obj" in said


@pytest.mark.parametrize("find", [find_shapenet, class_folders.find_splits])
@pytest.mark.parametrize("changed", ["models/model_normalized.obj", "models/m.mtl", "images/texture0.jpg"])
def test_the_revision_follows_meshes_and_their_materials(tmp_path, find, changed):
    model = write(add_models(tmp_path, CHAIR, range(3), "meshes") / CHAIR / f"{CHAIR}m000", changed)

    def revisions():
        return [split.revision() for split in find(tmp_path).values()]

    before = revisions()
    assert revisions() == before
    write(model, changed, content=TRIANGLE)
    assert revisions() != before
