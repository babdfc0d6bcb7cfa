"""Fixed word vectors for the parts, from GloVe or from MiniLM's word-piece table."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lgcap_tf.errors import InputError
from lgcap_tf.hub import hub_file
from lgcap_tf.knowledge.glove import read_glove

_GLOVE = "stanfordnlp/glove"
_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_MINILM_TABLE = "embeddings.word_embeddings.weight"


def word_vectors(source: str, words: Sequence[str]) -> dict[str, np.ndarray]:
    """The float32 vector of each of `words` that has one. `source` is `glove`, `minilm` or a GloVe file."""
    if source == "minilm":
        return _from_minilm(words)
    if source == "glove":
        return _from_glove(hub_file(_GLOVE, "glove.6B.zip", "--vectors FILE or --vectors minilm"), words)
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"--vectors {source}: expected glove, minilm or a GloVe file")
    return _from_glove(path, words)


def _from_glove(path: Path, words: Sequence[str]) -> dict[str, np.ndarray]:
    table = read_glove(path, {token for word in words for token in (word.lower(), *_split(word))})
    vectors = {}
    for word in words:
        # GloVe has some hyphenated words whole.
        tokens = [word.lower()] if word.lower() in table else _split(word)
        if tokens and all(token in table for token in tokens):
            vectors[word] = np.mean([table[token] for token in tokens], axis=0)
    return {word: vector for word, vector in vectors.items() if vector.any()}


def _from_minilm(words: Sequence[str]) -> dict[str, np.ndarray]:
    import tensorflow_text
    from safetensors import SafetensorError, safe_open

    vocabulary, weights = (
        hub_file(_MINILM, name, "--vectors FILE") for name in ("vocab.txt", "model.safetensors")
    )
    try:
        with safe_open(weights, "numpy") as tensors:
            table = tensors.get_tensor(_MINILM_TABLE).astype(np.float32)
    except SafetensorError as error:
        raise InputError(f"cannot read {weights}: {error}; delete it to download it again") from error
    pieces = vocabulary.read_text(encoding="utf-8").removesuffix("\n").split("\n")
    tokenizer = tensorflow_text.BertTokenizer(str(vocabulary), lower_case=True)  # the fast one logs to stderr
    texts = [" ".join(_split(word)) for word in words]
    rows = tokenizer.tokenize(texts).merge_dims(1, 2).to_list() if words else []
    unknown = pieces.index("[UNK]")
    return {
        word: table[ids].mean(axis=0)
        for word, ids in zip(words, rows, strict=True)
        if ids and unknown not in ids
    }


def _split(part: str) -> list[str]:
    return re.sub(r"'s\b|[_-]", " ", part.lower()).split()
