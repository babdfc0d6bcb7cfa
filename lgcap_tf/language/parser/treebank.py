"""Sentences with their trees, and CoNLL-U, the format of Universal Dependencies."""

import gzip
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lgcap_tf.errors import InputError

TAGS = (
    "ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM", "PART", "PRON", "PROPN", "PUNCT",
    "SCONJ", "SYM", "VERB", "X",
)  # fmt: skip
RELATIONS = (
    "root", "acl", "advcl", "advmod", "amod", "appos", "aux", "case", "cc", "ccomp", "clf", "compound",
    "conj", "cop", "csubj", "dep", "det", "discourse", "dislocated", "expl", "fixed", "flat", "goeswith",
    "iobj", "list", "mark", "nmod", "nsubj", "nummod", "obj", "obl", "orphan", "parataxis", "punct",
    "reparandum", "vocative", "xcomp",
)  # fmt: skip

# Scoring arcs is quadratic in the length. The longest sentence of the English Web Treebank has 159 words.
MAX_WORDS = 1000

ID, FORM, LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL, DEPS, MISC = range(10)


class Word(NamedTuple):
    form: str
    tag: str
    head: int
    relation: str


type Tree = list[Word]


@dataclass
class Sentence:
    """A sentence as its file has it. Both dictionaries are keyed by line number."""

    words: dict[int, list[str]]
    other_lines: dict[int, str]

    @classmethod
    def from_forms(cls, forms: list[str], comment: str) -> Sentence:
        rows = {index: [str(index), form, *"_" * 8] for index, form in enumerate(forms, 1)}
        return cls(rows, {0: f"# {comment}"})

    @property
    def forms(self) -> list[str]:
        return [row[FORM] for row in self.words.values()]

    def to_conllu(self, tree: Tree) -> str:
        """The sentence with the tags, heads and relations of `tree` in place of any that it had."""
        lines = dict(self.other_lines)
        for (number, row), word in zip(self.words.items(), tree, strict=True):
            parsed = {UPOS: word.tag, HEAD: str(word.head), DEPREL: word.relation}
            lines[number] = "\t".join(parsed.get(column, value) for column, value in enumerate(row))
        return "".join(f"{line}\n" for _, line in sorted(lines.items())) + "\n"


def read_sentences(path: Path) -> Iterator[Sentence]:
    """Reads a CoNLL-U file, plain or gzipped, whose tags and heads may be blank."""
    sentence = Sentence({}, {})
    for number, line in enumerate([*_read_text(path).split("\n"), ""], 1):
        row = line.split("\t")
        if not line.strip():
            if sentence.words:
                yield sentence
                sentence = Sentence({}, {})
        elif line.startswith("#"):
            sentence.other_lines[number] = line
        elif len(row) != 10:
            raise InputError(f"{path}, line {number}: expected 10 tab-separated columns, found {len(row)}")
        elif re.fullmatch(r"\d+[-.]\d+", row[ID]):  # A multi-word token or an empty node.
            sentence.other_lines[number] = line
        elif row[ID] != str(expected := len(sentence.words) + 1):
            raise InputError(f"{path}, line {number}: expected word {expected}, found {row[ID]!r}")
        elif expected > MAX_WORDS:
            raise InputError(f"{path}, line {number}: a sentence may have at most {MAX_WORDS} words")
        else:
            sentence.words[number] = row


def read_trees(path: Path) -> Iterator[Tree]:
    """Reads an annotated CoNLL-U file. Relations lose their subtypes."""
    for sentence in read_sentences(path):
        tree = []
        for number, row in sentence.words.items():
            relation = row[DEPREL].partition(":")[0]
            if row[UPOS] not in TAGS:
                raise InputError(f"{path}, line {number}: {row[UPOS]!r} is not a universal tag")
            if not row[HEAD].isdecimal() or int(row[HEAD]) > len(sentence.words) or row[HEAD] == row[ID]:
                raise InputError(f"{path}, line {number}: head {row[HEAD]!r} is not another word or 0")
            if relation not in RELATIONS:
                raise InputError(f"{path}, line {number}: {relation!r} is not a universal relation")
            tree.append(Word(row[FORM], row[UPOS], int(row[HEAD]), relation))
        yield tree


def read_split(folder: Path, split: str) -> list[Tree]:
    """The trees of every file under `folder` that is named as Universal Dependencies names `split`."""
    paths = sorted([*folder.rglob(f"*{split}.conllu"), *folder.rglob(f"*{split}.conllu.gz")])
    if trees := [tree for path in paths for tree in read_trees(path)]:
        return trees
    raise InputError(f"{folder} has no *{split}.conllu or *{split}.conllu.gz file with a sentence in it")


def _read_text(path: Path) -> str:
    content = path.read_bytes()
    try:
        if path.suffix == ".gz":
            content = gzip.decompress(content)
        return content.decode("utf-8").removeprefix("\ufeff").replace("\r\n", "\n")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}") from error
    except UnicodeDecodeError as error:
        number = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {number}: the text is not UTF-8") from error
