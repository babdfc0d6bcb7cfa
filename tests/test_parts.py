import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from lgcap_tf.data.categories import CATEGORIES
from lgcap_tf.errors import InputError
from lgcap_tf.knowledge import shipped, wordnet
from lgcap_tf.knowledge.parts import PartsTable, find_parts

ADDED = yaml.safe_load(shipped.TABLE.with_name("added_parts.yaml").read_bytes())


@pytest.fixture(scope="module")
def reader():
    try:
        return wordnet.open_wordnet()
    except InputError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest.fixture(autouse=True)
def private_files():
    """nltk refuses files that another account can write to."""
    previous = os.umask(0o022)
    yield
    os.umask(previous)


@pytest.fixture
def no_wordnet(monkeypatch, tmp_path):
    monkeypatch.setattr("nltk.data.path", [str(tmp_path / "nltk_data")])
    monkeypatch.setattr(wordnet, "DEBIAN_FOLDER", tmp_path / "absent")


@pytest.fixture
def from_file(tmp_path):
    def find(content, classes=("chair", "table"), limit=96):
        path = tmp_path / "parts.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return find_parts(classes, {}, limit, path)

    return find


def sense_of(name, **options):
    return find_parts([name], {}, 96, **options).senses[name].name


def test_the_default_categories_keep_all_their_added_parts_without_wordnet(no_wordnet):
    table = find_parts(list(CATEGORIES), CATEGORIES, 96)
    assert list(table.parts) == list(CATEGORIES) == list(ADDED)
    assert len(table.words) == 96
    assert all(table.parts[name][: len(words)] == words for name, words in ADDED.items())
    assert table.notes == []


def test_the_default_categories_import_nothing_heavy():
    code = (
        "import sys; from lgcap_tf.knowledge import parts, vectors; parts.find_parts(['chair'], {}, 9);"
        "assert not {'nltk', 'huggingface_hub', 'tensorflow', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_shipped_table_is_what_wordnet_gives(reader):
    assert shipped.table_from_wordnet() == shipped.TABLE.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "sense"),
    [
        ("CHAIR", "chair.n.01"),
        ("Knives", "knife.n.02"),
        ("bookshelves", "bookshelf.n.01"),
        ("buses", "bus.n.01"),
        ("benches", "bench.n.01"),
        ("02691156", "airplane.n.01"),
        ("n02691156", "airplane.n.01"),
        ("Table.N.2", "table.n.02"),
    ],
)
def test_spellings_of_a_default_category_need_no_wordnet(no_wordnet, name, sense):
    assert sense_of(name) == sense


@pytest.mark.parametrize(
    ("name", "sense"),
    [
        ("Dogs", "dog.n.01"),
        ("mice", "mouse.n.01"),
        ("tiger", "tiger.n.02"),
        ("mug", "mug.n.04"),
        ("glasses", "spectacles.n.01"),
        ("Teddy-Bears", "teddy.n.01"),
        ("t_shirt", "jersey.n.03"),
        ("flower pot", "pot.n.04"),
        ("office_chairs", "chair.n.01"),
        ("crane.n.05", "crane.n.05"),
        ("n02085620-Chihuahua", "chihuahua.n.03"),
    ],
)
def test_a_name_takes_its_commonest_sense_that_can_be_pictured(reader, name, sense):
    assert sense_of(name) == sense


def test_an_id_from_the_data_outranks_the_name_unless_wordnet_lacks_it(reader):
    table = find_parts(["crane", "dog"], {"crane": "02012849", "dog": "99999999"}, 96)
    assert [sense.name for sense in table.senses.values()] == ["crane.n.05", "dog.n.01"]


def test_own_parts_come_before_the_gloss_and_inherited_ones(reader):
    parts = find_parts(["truck", "desk", "cow", "couch"], {}, 999).parts
    truck = parts["truck"]
    assert truck.index("tailgate") < truck.index("windshield") < truck.index("axle")
    assert parts["desk"] == ["drawer", "compartment", "leg", "tabletop", "tableware"]
    assert "udder" in parts["cow"]
    assert not {"beef", "cell", "section"} & set(parts["cow"])
    assert parts["couch"] == [*ADDED["sofa"], "upholstery"]


def test_notes_name_the_sense_taken_and_the_classes_without_parts(reader):
    crane, table, bare = find_parts(["crane", "table", "guitar", "007", "class_a"], {}, 96).notes
    assert "crane.n.04 (lifts and moves" in crane
    assert "`crane: crane.n.05`" in crane
    assert "table.n.02 (a piece of furniture" in table
    assert "'crane', '007', 'class_a'" in bare
    assert "parts.yaml" in bare and "--parts FILE" in bare


def test_classes_take_turns_and_share_the_words_that_are_kept():
    table = find_parts(["chair", "table", "cabinet"], {}, 5)
    assert table.parts == {
        "chair": ["seat", "back", "leg"],
        "table": ["tabletop", "leg"],
        "cabinet": ["body", "leg"],
    }
    assert table.words == ["seat", "back", "leg", "tabletop", "body"]
    assert "'guitar': raise knowledge.max_parts" in find_parts(["faucet", "guitar"], {}, 1).notes[-1]


def test_dropping_words_reports_a_class_that_is_left_bare():
    table = find_parts(["faucet", "bookshelf"], {}, 96).without(["spout", "handle", "base", "frame"])
    assert table.words == ["shelf", "book"]
    assert table.notes[-1].startswith("No parts for 'faucet'.")
    assert "faucet: []  # faucet.n.01: a regulator" in table.text()


def test_name_of(reader):
    assert wordnet.name_of("02992529") == wordnet.name_of("n02992529") == "cellular_telephone"
    for missing in ("02992530", "00000000", "99999999", "chair", "chair.n.00", "chair.n.99"):
        assert wordnet.name_of(missing) is None


def test_without_wordnet_another_class_says_how_to_get_it(no_wordnet, from_file):
    with pytest.raises(InputError, match=r"'dog'.*python -m nltk\.downloader wordnet.*apt"):
        find_parts(["chair", "dog"], {}, 96)
    assert wordnet.name_of("02992529") is None
    assert from_file("dog: [tail]", ["dog"]).words == ["tail"]


def test_wordnet_is_read_from_a_zip_in_the_data_of_nltk(reader, request, tmp_path):
    archive_path = tmp_path / "nltk_data/corpora/wordnet.zip"
    archive_path.parent.mkdir(parents=True)
    with zipfile.ZipFile(archive_path, "w") as archive:
        archive.mkdir("wordnet")
        for name in set(reader.fileids()) - {"lexnames", "index.sense"}:
            with reader.abspath(name).open() as file:
                archive.writestr(f"wordnet/{name}", file.read())
    request.getfixturevalue("no_wordnet")
    assert sense_of("dog") == "dog.n.01"
    for place in (archive_path, archive_path.parent, tmp_path / "nltk_data"):
        assert sense_of("dog", wordnet_dir=place) == "dog.n.01"


def test_a_folder_that_is_not_wordnet_3_0_is_refused(tmp_path):
    with pytest.raises(InputError, match="no WordNet here"):
        find_parts(["chair"], {}, 96, wordnet_dir=tmp_path)
    (tmp_path / "data.noun").touch()
    with pytest.raises(InputError, match=r"cannot read WordNet.*data\.adj"):
        find_parts(["dog"], {}, 96, wordnet_dir=tmp_path)
    for version, cause in (("3.1", "holds WordNet 3.1"), ("3.0", "truncated")):
        for kind in ("noun", "verb", "adj", "adv"):
            for name in (f"data.{kind}", f"index.{kind}", f"{kind}.exc", "cntlist.rev"):
                (tmp_path / name).write_text(f"  1 WordNet {version} Copyright\n")
        with pytest.raises(InputError, match=cause):
            find_parts(["dog"], {}, 96, wordnet_dir=tmp_path)


def test_an_unedited_file_gives_the_same_table_at_any_limit(no_wordnet, from_file):
    table = find_parts(list(CATEGORIES), CATEGORIES, 96).without(["wheel", "spout", "handle", "base"])
    for limit in (1, 96, 500):
        again = from_file(table.text(), list(CATEGORIES), limit)
        assert (list(again.parts.items()), again.words) == (list(table.parts.items()), table.words)


@settings(max_examples=60, deadline=None)
@given(st.lists(st.text(st.characters(exclude_categories=())), min_size=1, unique=True))
@example(
    ["no", "007", "~", "<<", "a: b", "# c", "Chair", "chair", " ", "x" * 200, "a\x85b", "\udce9", "стул"]
)
def test_any_class_name_survives_the_file(tmp_path_factory, names):
    sense = shipped.shipped_by_name("chair")
    table = PartsTable({name: ["on", "007", "größe"] for name in names}, dict.fromkeys(names, sense))
    path = Path(tmp_path_factory.getbasetemp(), "names.yaml")
    path.write_text(table.text(), encoding="utf-8")
    assert find_parts(names, {}, 96, path) == table


def test_a_file_can_list_parts_name_a_sense_or_leave_a_class_out(reader, from_file):
    table = from_file("chair: [wheel]\ncrane: crane.n.05\nlamp:\n", ["crane", "chair", "faucet", "lamp"], 12)
    assert table.parts["chair"] == ["wheel"]
    assert "beak" in table.parts["crane"]
    assert table.parts["faucet"] == ADDED["faucet"]
    assert table.parts["lamp"] == []
    assert len(table.words) == 12
    for sense in ("crane.n.55", "02012850"):
        with pytest.raises(InputError, match=f"no noun sense {sense}"):
            from_file(f"crane: {sense}", ["crane"])


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffchair: [back, arm rest]\r\n",
        "chair: [back, arm rest]\r\n".encode("utf-16"),
        "CHAIR : [Back, Arm_Rest]",
        "chair: back, arm  rest,",
        "chair: back; arm\u00a0rest",
        "chair: [back, arm rest, back]",
        "chair:\n  - back\n  - arm rest\n",
        '{"chair": ["back, arm rest"]}',
    ],
)
def test_a_file_is_read_as_people_type_and_save_it(from_file, content):
    assert from_file(content, ["chair"]).parts == {"chair": ["back", "arm rest"]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("chair: [back]\nChair: [leg]", "line 2: the class 'chair' is repeated"),
        ("chairs: [back]", "no class 'chairs'; did you mean 'chair'?"),
        ("# nothing", "has no classes"),
        ("chair:back", "expected lines such as"),
        ("chair: [back]\ntable:\n  leg: 4", "line 2: expected lines such as"),
        ("chair: [back, leg\ntable: [leg]", "not valid YAML"),
        ("chair: [chair.n.01]", "is a sense, not a part"),
        ("chair: [größe]".encode("cp1252"), "save it as UTF-8"),
        pytest.param(f"chair: {[f'part{n}' for n in range(1025)]}", "1,025 different parts", id="too many"),
    ],
)
def test_a_bad_file_is_refused_in_one_line(from_file, content, cause):
    with pytest.raises(InputError) as refusal:
        from_file(content)
    assert cause in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.yaml: No such file"):
        find_parts(["chair"], {}, 96, tmp_path / "absent.yaml")
