"""What a class's name means: a WordNet sense, with its parts."""

import re
import unicodedata
from typing import TYPE_CHECKING

import msgspec

from lgcap_tf.knowledge.meronyms import parts_of

if TYPE_CHECKING:
    from nltk.corpus.reader.wordnet import Synset, WordNetCorpusReader

_USUAL_SUBJECTS = ("noun.artifact", "noun.animal", "noun.plant", "noun.food")
_OTHER_SUBJECTS = ("noun.Tops", "noun.body", "noun.object", "noun.person")


class Sense(msgspec.Struct, frozen=True):
    name: str
    offset: str
    gloss: str
    parts: list[str]
    # The gloss of each other sense that one can picture, by name; None if there was no choice to make.
    rivals: dict[str, str] | None = None


def plain(name: str) -> str:
    """A name without the differences that typing makes: letter case, accents' encoding and separators."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def describe(wordnet: WordNetCorpusReader, synset: Synset, word: str | None = None) -> Sense:
    """`word` is the lemma for which `synset` was chosen, if it was not given by its id."""
    senses = _senses(wordnet, word) if word else {synset: 0}
    rivals = {other.name(): other.definition() for other in _picturable(senses) if other != synset}
    return Sense(
        synset.name(),
        f"{synset.offset():08}",
        synset.definition(),
        parts_of(wordnet, synset),
        None if list(senses) == [synset] else rivals,
    )


def likeliest_sense(wordnet: WordNetCorpusReader, name: str) -> Sense | None:
    """The commonest sense that one can picture. WordNet has no "office chair", so that is a chair."""
    words = plain(name).split()
    for start in range(len(words)):
        for lemma in _lemmas(wordnet, words[start:]):
            # The "a" of "class_a" is not a blood group.
            if (not start or len(lemma) > 2) and (senses := _picturable(_senses(wordnet, lemma))):
                sense = describe(wordnet, senses[0], lemma)
                return msgspec.structs.replace(sense, rivals=sense.rivals or {}) if start else sense
    return None


def _lemmas(wordnet: WordNetCorpusReader, words: list[str]) -> list[str]:
    """The ways in which WordNet spells these words, as typed ("glasses") before singular ("glass")."""
    # `morphy` would give only the first form.
    return [form for joint in ("_", "-", "") for form in wordnet._morphy(joint.join(words), "n")]


def _senses(wordnet: WordNetCorpusReader, word: str) -> dict[Synset, int]:
    """Each noun sense of a lemma, and how often WordNet's tagged texts use it so."""
    return {lemma.synset(): lemma.count() for lemma in wordnet.lemmas(word, "n")}


def _picturable(senses: dict[Synset, int]) -> list[Synset]:
    """Commonest first. Without counts, a mug is a cup before it is a fool or a face."""
    things = [
        synset
        for synset in senses
        if synset.lexname() in _USUAL_SUBJECTS + _OTHER_SUBJECTS and not synset.instance_hypernyms()
    ]
    return sorted(things, key=lambda synset: (-senses[synset], synset.lexname() not in _USUAL_SUBJECTS))
