import functools
import json
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from stanza_fixtures import constructed_trees

from lgcap_tf.errors import InputError
from lgcap_tf.language import stanza_parser, stanza_worker
from lgcap_tf.language.parser import TAGS
from lgcap_tf.language.stanza_parser import StanzaParser

pytest_plugins = ["stanza_fixtures"]

# For the tests of the process and the cache: it starts at once, fails on request and records what it parses.
STAND_IN = """
import os, pathlib, signal, sys, time
from types import SimpleNamespace as Node

def Pipeline(*_, **__):
    print("chatter on standard output")
    return parse

def parse(sentences):
    for first, *_ in sentences:
        if first == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if first == "raise":
            raise MemoryError("too big")
        if first == "hang":
            print("hanging", file=sys.stderr, flush=True)
            time.sleep(60)
        if first == "import":
            import tensorflow
        with pathlib.Path(__file__).with_name("parsed").open("a") as log:
            print(first, file=log)
    trees = [[Node(head=index, upos=word) for index, word in enumerate(words)] for words in sentences]
    return Node(sentences=[Node(words=words) for words in trees])
"""


@pytest.fixture(scope="module")
def parser(stanza_dir):
    with StanzaParser(stanza_dir) as parser:
        yield parser


@pytest.fixture
def parsed(tmp_path, monkeypatch):
    """Puts the stand-in in stanza's place, and gives the first word of each sentence that it has parsed."""
    (tmp_path / "stanza.py").write_text(STAND_IN)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return lambda: (tmp_path / "parsed").read_text().split()


@pytest.fixture
def mirror(stanza_dir, tmp_path, monkeypatch):
    """Serves the small models as stanza's download site, and gives the default folder, which is empty."""
    site = shutil.copytree(stanza_dir, tmp_path / "site")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        resources = json.loads((site / "resources.json").read_text())
        (site / "resources_1.json").write_text(json.dumps({**resources, "url": url + "/{lang}/{filename}"}))
        monkeypatch.setenv("STANZA_RESOURCES_URL", url)
        monkeypatch.setenv("STANZA_RESOURCES_VERSION", "1")
        monkeypatch.setenv("STANZA_RESOURCES_DIR", str(tmp_path / "default"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield tmp_path / "default"
        server.shutdown()


def message_of(call):
    with pytest.raises(InputError) as raised:
        call()
    message = str(raised.value)
    assert "\n" not in message
    for way_out in ('"lgcap-tf[stanza]"', 'stanza.download("en")', "--stanza-dir DIR", "--parser builtin"):
        assert way_out in message
    return message


def test_new_questions_get_their_trees(parser):
    trees = constructed_trees(40, seed=2)[:40]  # The first family is simple enough for models this small.
    parses = parser.parse([[word.form for word in tree] for tree in trees])
    right = [
        (head, TAGS[tag]) == (word.head, word.tag)
        for tree, (heads, tags) in zip(trees, parses, strict=True)
        for word, head, tag in zip(tree, heads, tags, strict=True)
    ]
    assert sum(right) / len(right) > 0.8
    assert not {"torch", "stanza"} & set(sys.modules)


def test_words_are_never_split_joined_or_dropped(parser):
    sentences = [
        ["is", "it", "red", ".", "is", "it", "blue", "?"],
        [],
        ["don't", "new york", "a\n\nb", "_", "|", "=", "#", "红", "😀", "x" * 100_000],
        ["_"],
        ["red"] * 200,
    ]
    for words, (heads, tags) in zip(sentences, parser.parse(sentences), strict=True):
        assert len(heads) == len(tags) == len(words)
        assert heads.count(0) == bool(words)
        assert all(0 <= head <= len(words) for head in heads)


@pytest.mark.parametrize("sentence", ["is it red", [b"red"], ["red", ""], ["red"] * 1001])
def test_what_is_not_a_sentence_is_refused(parser, sentence):
    with pytest.raises(InputError, match="a sentence"):
        parser.parse([sentence])


def test_the_default_folder_is_filled_by_download(parser, mirror):
    assert StanzaParser().fingerprint() == parser.fingerprint()
    assert (mirror / "en" / "depparse" / "small.pt").is_file()


def test_the_default_folder_is_stanzas_own(monkeypatch):
    monkeypatch.delenv("STANZA_RESOURCES_DIR", raising=False)
    code = "from stanza.resources.common import DEFAULT_MODEL_DIR; print(DEFAULT_MODEL_DIR)"
    theirs = subprocess.check_output([sys.executable, "-c", code], text=True).strip()
    assert str(StanzaParser()._folder()) == theirs


def test_a_model_file_that_holds_code_is_refused(stanza_dir, tmp_path):
    folder = shutil.copytree(stanza_dir, tmp_path / "models")
    (folder / "en" / "pos" / "small.pt").write_text(f"cos\nmkdir\n(V{tmp_path / 'ran'}\ntR.")
    with StanzaParser(folder) as parser:
        assert "UnpicklingError" in message_of(lambda: parser.parse([["red"]]))
    assert not (tmp_path / "ran").exists()


def test_a_failed_download_names_the_ways_out(mirror, tmp_path):
    (tmp_path / "site" / "resources_1.json").unlink()
    assert "404" in message_of(lambda: StanzaParser().parse([["red"]]))


def test_a_missing_library_names_the_ways_out(stanza_dir, monkeypatch):
    monkeypatch.setitem(sys.modules, "stanza", None)
    assert "not installed" in message_of(StanzaParser(stanza_dir).fingerprint)


def test_a_given_folder_is_never_filled(stanza_dir, tmp_path, monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    folder = tmp_path / "models"
    assert "resources.json, which is missing" in message_of(StanzaParser(folder).fingerprint)
    shutil.copytree(stanza_dir, folder)
    (folder / "en" / "forward_charlm" / "small.pt").unlink()
    assert "forward_charlm" in message_of(StanzaParser(folder).fingerprint)
    for text in ("{", "[]", '{"de": {}}'):
        (folder / "resources.json").write_text(text)
        assert "does not list" in message_of(StanzaParser(folder).fingerprint)


def test_the_fingerprint_and_the_cache_follow_the_models_in_use(stanza_dir, tmp_path, parsed):
    def parse_and_fingerprint(folder):
        with StanzaParser(folder, tmp_path / "cache") as parser:
            parser.parse([["red"]])
            return parser.fingerprint()

    original = parse_and_fingerprint(stanza_dir)
    folder = shutil.copytree(stanza_dir, tmp_path / "models")
    (folder / "en" / "pos" / "unused.pt").write_text("other")
    assert parse_and_fingerprint(folder) == original
    assert parsed() == ["red"]
    vectors = folder / "en" / "pretrain" / "small.pt"
    vectors.write_bytes(vectors.read_bytes()[::-1])
    assert parse_and_fingerprint(folder) != original
    assert parsed() == ["red", "red"]


def test_threads_share_one_parse_of_each_sentence(stanza_dir, parsed):
    jobs = [[[tag] * (index + 1) for index, tag in enumerate(TAGS)][start:] * 2 for start in range(8)]
    with StanzaParser(stanza_dir) as parser, ThreadPoolExecutor(8) as pool:
        for job, parses in zip(jobs, pool.map(parser.parse, jobs), strict=True):
            assert parses == [(list(range(len(words))), list(map(TAGS.index, words))) for words in job]
    assert sorted(parsed()) == sorted(TAGS)


def test_an_interrupted_job_resumes_and_a_cached_one_starts_no_process(
    stanza_dir, tmp_path, parsed, monkeypatch, capsys
):
    monkeypatch.setattr(stanza_parser, "BATCH_SIZE", 2)
    with StanzaParser(stanza_dir, tmp_path) as parser, pytest.raises(ChildProcessError):
        parser.parse([["a"], ["b"], ["die"]])
    assert "parsing with stanza" in capsys.readouterr().err
    sentences = [["a"], ["b"], ["c"]]
    with StanzaParser(stanza_dir, tmp_path) as parser:
        parses = parser.parse(sentences)
    assert parsed() == ["a", "b", "c"]
    monkeypatch.delattr(subprocess, "Popen")
    with StanzaParser(stanza_dir, tmp_path) as parser:
        assert parser.parse(sentences) == parses


def test_a_damaged_cache_is_named(stanza_dir, tmp_path, parsed):
    with StanzaParser(stanza_dir, tmp_path) as parser:
        parser.parse([["red"]])
    (file,) = tmp_path.glob("*.sqlite")
    file.write_text("not a database")
    with StanzaParser(stanza_dir, tmp_path) as parser, pytest.raises(InputError, match=file.name):
        parser.parse([["red"]])


@pytest.mark.parametrize(
    ("word", "cause"), [("die", "signal 9"), ("raise", "MemoryError: too big"), ("import", "tensorflow")]
)
def test_a_crash_is_reported_and_the_next_call_recovers(stanza_dir, parsed, word, cause):
    with StanzaParser(stanza_dir) as parser:
        with pytest.raises(ChildProcessError, match=cause):
            parser.parse([[word]])
        assert parser.parse([["NOUN"]]) == [([0], [TAGS.index("NOUN")])]


def test_one_process_serves_until_it_is_closed(stanza_dir, parsed):
    with StanzaParser(stanza_dir) as parser:
        parser.parse([["a"]])
        process = parser._worker._process
        parser.parse([["b"]])
        assert process.poll() is None
    assert process.poll() is not None


def test_a_busy_worker_dies_with_its_parent(parsed):
    relay = "import subprocess, sys; subprocess.run([sys.executable, *sys.argv[1:]])"
    command = [sys.executable, "-c", relay, stanza_worker.__file__, "parse", "."]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as parent:
        print('[["hang"]]', file=parent.stdin, flush=True)
        assert any("hanging" in line for line in parent.stderr)
        parent.kill()
        parent.communicate(timeout=10)  # The worker holds the pipe open for as long as it lives.
