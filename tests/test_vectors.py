import gzip
import io
import os
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants, hf_hub_download
from safetensors import safe_open

from lgcap_tf.errors import InputError
from lgcap_tf.knowledge.vectors import word_vectors

GLOVE = "the 9 9 9\nwing 1 2 3\nlanding 2 0 -1\ngear 0 1e0 0.5\nt-shirt 4 4 4\n2 5 5 5\nblank 0 0 0\n"
WORDS = ["wing", "landing gear", "Landing-Gear", "t-shirt", "landing light", "fuselage", "blank", "-"]
EXPECTED = {
    "wing": [1, 2, 3],
    "landing gear": [1, 0.5, -0.25],
    "Landing-Gear": [1, 0.5, -0.25],
    "t-shirt": [4, 4, 4],
}


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return file.getvalue()


SEVERAL_SIZES = zipped(
    {
        "README": "Vectors of many words in 2 sizes\n",
        "2d.txt": "wing 7 7\n",
        "3d.txt": GLOVE,
        "1d.txt": "wing 7",
    }
)


def as_lists(vectors):
    assert all(vector.dtype == np.float32 for vector in vectors.values())
    return {word: vector.tolist() for word, vector in vectors.items()}


@pytest.fixture
def from_file(tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return as_lists(word_vectors(str(tmp_path / name), WORDS))

    return read


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A stand-in for the hub, with an empty cache. It serves the dictionary that it yields."""
    files = {}

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200 if self.path in files else 404)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", "b" * 40)
            self.send_header("Content-Length", str(len(files.get(self.path, b""))))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(files.get(self.path, b""))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        yield files
        server.shutdown()


FORMS = {
    "plain.txt": GLOVE,
    "packed.txt.GZ": gzip.compress(GLOVE.encode()),
    "sizes.zip": SEVERAL_SIZES,
    "windows.txt": "\ufeff" + GLOVE.partition("\n")[2].replace("\n", "\r\n") + "\r\n",
    "word2vec.vec": "7 3\n" + GLOVE.replace("\n", " \n"),
    "tabs.tsv": GLOVE.replace(" ", "\t"),
    "840B.txt": ". . . 8 8 8\nwing name@domain.com 8 8 8\n\u00a0 8 8 8\n" + GLOVE + "wing 8 8 8",
}


@pytest.mark.parametrize("name", FORMS)
def test_a_part_has_the_mean_of_its_words_or_no_vector(from_file, name):
    assert from_file(name, FORMS[name]) == EXPECTED


FAULTS = {
    "short.txt": (GLOVE + "other 1 2", "line 8: expected 3 numbers .* found 2"),
    "long.txt": (GLOVE + "other 1 2 3 4\n", "line 8: expected 3 numbers .* found 4"),
    "gap.txt": (GLOVE + "fuselage 1 2 \n", "line 8: expected 3 numbers .* found 2"),
    "nan.txt": (GLOVE.replace("1 2 3", "1 nan 3"), "line 2: nan is not a finite number"),
    "huge.txt": (GLOVE.replace("1 2 3", "1 1e99 3"), "line 2: 1e99 is not a finite number"),
    "letters.txt": (GLOVE.replace("1 2 3", "1 two 3"), "line 2: .*'two'"),
    "counted.txt": ("9 3\n" + GLOVE, "truncated, at 7 of 9 words"),
    "cut.gz": (gzip.compress(GLOVE.encode())[:-20], r"line \d+: the file is truncated"),
    "cut.zip": (SEVERAL_SIZES[:-40], "cannot read .*cut.zip"),
    "not.gz": (GLOVE, "Not a gzipped file"),
    "empty.txt": ("", "has no word vectors"),
    "empty.zip": (zipped({}), "is empty"),
    "page.txt": ("<!DOCTYPE html>\n", "line 1: expected a word and its numbers"),
    "wide.txt": (GLOVE.encode("utf-16"), "line 1: .*UTF-8"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_bad_file_is_refused_with_its_line(from_file, name):
    content, cause = FAULTS[name]
    with pytest.raises(InputError, match=cause):
        from_file(name, content)


def test_an_unknown_source_lists_the_choices():
    with pytest.raises(InputError, match="glove, minilm or a GloVe file"):
        word_vectors("word2vec", WORDS)


def test_glove_is_downloaded_once(hub):
    hub["/stanfordnlp/glove/resolve/main/glove.6B.zip"] = SEVERAL_SIZES
    assert as_lists(word_vectors("glove", WORDS)) == EXPECTED
    hub.clear()
    assert as_lists(word_vectors("glove", WORDS)) == EXPECTED


def test_a_failed_download_gives_the_alternatives(hub):
    with pytest.raises(InputError, match=r"stanfordnlp/glove.*--vectors FILE or --vectors minilm$"):
        word_vectors("glove", WORDS)


def test_minilm_gives_the_mean_of_the_word_pieces():
    try:
        vectors = word_vectors("minilm", ["wing", "Kick_Stand", "kickstand", "café", "cafe", "wing ☃", "-"])
    except InputError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))
    vocabulary, weights = (
        hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", name, local_files_only=True)
        for name in ("vocab.txt", "model.safetensors")
    )
    with Path(vocabulary).open(encoding="utf-8") as lines, safe_open(weights, "numpy") as tensors:
        table = dict(
            zip(map(str.strip, lines), tensors.get_tensor("embeddings.word_embeddings.weight"), strict=True)
        )
    pieces = {
        "wing": ["wing"],
        "Kick_Stand": ["kick", "stand"],
        "kickstand": ["kicks", "##tan", "##d"],
        "café": ["cafe"],
        "cafe": ["cafe"],
    }
    expected = {word: np.mean([table[piece] for piece in pieces[word]], axis=0) for word in pieces}
    assert as_lists(vectors) == as_lists(expected)
    assert word_vectors("minilm", []) == {}
