"""The words that WordNet has for the parts of a thing."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nltk.corpus.reader.wordnet import Synset, WordNetCorpusReader

_LIVING = {"noun.animal", "noun.body", "noun.food", "noun.plant"}
_PHYSICAL = {"noun.artifact", "noun.object", "noun.shape", *_LIVING}
# Their parts ("section", "cell") would be inherited by nearly everything.
_TOO_GENERAL = {"whole.n.02", "organism.n.01"}

# In a gloss, what a thing has comes between one of these words and a clause about something else.
_POSSESSIONS = re.compile(
    r"\b(?:with|has|have|having|holding|consist\w* of|\w+ed by)\b(.*?)"
    r"(?=[;(]|\b(?:as|for|from|in|into|no|on|that|to|used|which|without)\b|$)"
)


def parts_of(wordnet: WordNetCorpusReader, whole: Synset) -> list[str]:
    """Nearest first: its own part meronyms, the nouns of its gloss, then each ancestor's part meronyms."""
    lineage = _lineage(whole)
    # To WordNet, beef is a part of a cow.
    domains = _PHYSICAL if whole.lexname() == "noun.food" else _PHYSICAL - {"noun.food"}
    own, *inherited = (_meronyms(wordnet, holder, domains) for holder in lineage)
    kinds = {_spelled(name) for kind in lineage for name in kind.lemma_names()}
    from_gloss = [word for word in _gloss_nouns(wordnet, whole) if word not in kinds]
    return [word for word in dict.fromkeys(chain(own, from_gloss, *inherited)) if word != "part"]


def _lineage(synset: Synset) -> list[Synset]:
    """Itself, then its ancestors. nltk gives relations in an order that changes from run to run."""
    nearest_first = sorted(synset.hypernym_distances(), key=lambda pair: (pair[1], pair[0].name()))
    return list(dict.fromkeys(kind for kind, _ in nearest_first))


def _meronyms(wordnet: WordNetCorpusReader, holder: Synset, domains: set[str]) -> list[str]:
    """Single words before phrases, and familiar words before rare ones."""
    if holder.name() in _TOO_GENERAL:
        return []
    parts = [part for part in holder.part_meronyms() if part.lexname() in domains]
    words = {_short_name(wordnet, part, holder) for part in parts}
    return sorted(words, key=lambda word: (word.count(" "), -_uses_as_a_thing(wordnet, word), word))


def _short_name(wordnet: WordNetCorpusReader, part: Synset, holder: Synset) -> str:
    """A car's "car door" is a "door", so that a bus and a cabinet share the word."""
    name = _spelled(part.lemma_names()[0])
    owner, _, rest = name.partition(" ")
    if rest and any(holder in _lineage(kind) for kind in wordnet.synsets(owner.removesuffix("'s"), "n")):
        return rest
    return name


def _gloss_nouns(wordnet: WordNetCorpusReader, whole: Synset) -> Iterator[str]:
    domains = {"noun.artifact"} if whole.lexname() == "noun.artifact" else _LIVING
    for phrase in _POSSESSIONS.findall(whole.definition()):
        nouns = [_as_noun(wordnet, token) for token in re.findall(r"[\w'-]+|,", phrase)]
        for noun, following in pairwise([*nouns, None]):
            # Only the last noun of "foot pedals" is the part.
            if noun and not following and _can_be_a_part(wordnet, noun, domains):
                yield noun


def _as_noun(wordnet: WordNetCorpusReader, token: str) -> str | None:
    """The singular, unless the word is more often an adjective or an adverb ("flat", "more")."""
    forms = wordnet._morphy(token, "n")
    if not forms or len(token) < 3:
        return None
    noun = max(forms, key=lambda form: _uses(wordnet, form, "n"))
    rival_uses = max(_uses(wordnet, token, "a"), _uses(wordnet, token, "r"))
    return None if rival_uses > _uses(wordnet, noun, "n") else noun


def _can_be_a_part(wordnet: WordNetCorpusReader, noun: str, domains: set[str]) -> bool:
    """It is not mainly a stuff ("water") or a group ("set"), and in some sense it is a kind of part."""
    senses = wordnet.synsets(noun, "n")
    return senses[0].lexname() not in ("noun.substance", "noun.group") and any(
        sense.lexname() in domains and any(kind.part_holonyms() for kind in (sense, *sense.hypernyms()))
        for sense in senses
    )


def _uses(wordnet: WordNetCorpusReader, word: str, part_of_speech: str) -> int:
    return sum(lemma.count() for lemma in wordnet.lemmas(word, part_of_speech))


def _uses_as_a_thing(wordnet: WordNetCorpusReader, word: str) -> int:
    lemmas = wordnet.lemmas(word.replace(" ", "_"), "n")
    return sum(lemma.count() for lemma in lemmas if lemma.synset().lexname() in _PHYSICAL)


def _spelled(lemma_name: str) -> str:
    return lemma_name.lower().replace("_", " ")
