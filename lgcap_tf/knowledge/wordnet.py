"""Finds WordNet 3.0 on this computer, and looks up synsets by id."""

import re
import warnings
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

from lgcap_tf.errors import InputError

if TYPE_CHECKING:
    from nltk.corpus.reader.wordnet import Synset, WordNetCorpusReader

DEBIAN_FOLDER = Path("/usr/share/wordnet")
HOW_TO_GET = "run `python -m nltk.downloader wordnet` or `apt install wordnet-base`, or give --wordnet DIR"

_LAST_NOUN = "15300051"
# ImageNet's subsets put a name after the id, as in n02085620-Chihuahua.
_OFFSET = re.compile(r"n?([0-9]{8})(?:[-_ ].+)?")
_SENSE_NAME = re.compile(r"(.+)\.n\.([0-9]{1,3})")


def synset_id(text: str) -> str | None:
    """`02691156` or `chair.n.01` for any spelling of these, and None for a text that is not an id."""
    text = text.strip().lower()
    if match := _OFFSET.fullmatch(text):
        return match[1]
    if match := _SENSE_NAME.fullmatch(text):
        return f"{match[1].replace(' ', '_')}.n.{int(match[2]):02}"
    return None


def name_of(offset: str, wordnet_dir: Path | None = None) -> str | None:
    """A synset's first lemma, such as `cellular_telephone`. None if WordNet or the id is not to be had."""
    identifier = synset_id(offset)
    try:
        synset = find_synset(open_wordnet(wordnet_dir), identifier) if identifier else None
    except InputError:
        return None
    return synset.lemma_names()[0] if synset else None


def find_synset(wordnet: WordNetCorpusReader, identifier: str) -> Synset | None:
    """`identifier` is spelled as `synset_id` gives it."""
    from nltk.corpus.reader.wordnet import WordNetError

    if identifier.isdigit():
        with warnings.catch_warnings(action="ignore"):  # nltk warns of a miss, and returns None
            return wordnet.synset_from_pos_and_offset("n", int(identifier))
    try:
        # nltk would read sense 0 as the last one.
        return None if identifier.endswith(".00") else wordnet.synset(identifier)
    except WordNetError:
        return None


def open_wordnet(wordnet_dir: Path | None = None) -> WordNetCorpusReader:
    """From `wordnet_dir`, else from nltk's data, else from Debian's package."""
    return _open(database_under(wordnet_dir) if wordnet_dir else _installed_database())


def database_under(wordnet_dir: Path) -> Path:
    """The database's folder or zip file, in a WordNet release, in nltk's data or at `wordnet_dir` itself."""
    if found := _database_at(wordnet_dir / place for place in ("", "dict", "wordnet", "corpora/wordnet")):
        return found
    raise InputError(f"--wordnet {wordnet_dir}: no WordNet here; expected data.noun or nltk's wordnet.zip")


def _installed_database() -> Path:
    import nltk.data

    if found := _database_at([*(Path(root, "corpora/wordnet") for root in nltk.data.path), DEBIAN_FOLDER]):
        return found
    raise InputError(f"WordNet is not installed: {HOW_TO_GET}")


def _database_at(places: Iterable[Path]) -> Path | None:
    for place in map(Path.resolve, places):
        if (place / "data.noun").is_file():
            return place
        if place.stem == "wordnet" and (archive := place.with_suffix(".zip")).is_file():
            return archive
    return None


@cache
def _open(database: Path) -> WordNetCorpusReader:
    from nltk.corpus.reader.wordnet import WordNetError

    from lgcap_tf.knowledge.wordnet_reader import EnglishWordNet

    try:
        wordnet = EnglishWordNet(database)
        version = wordnet.get_version()
    except (OSError, ValueError, BadZipFile, WordNetError) as error:
        raise InputError(f"cannot read WordNet in {database}: {' '.join(str(error).split())}") from error
    if version != "3.0":
        raise InputError(f"{database} holds WordNet {version}, but synset ids are 3.0's: {HOW_TO_GET}")
    # An id is a position in data.noun, so a cut copy or other line endings lose the last one.
    if not find_synset(wordnet, _LAST_NOUN):
        raise InputError(f"the WordNet in {database} is truncated or altered: {HOW_TO_GET}")
    return wordnet
