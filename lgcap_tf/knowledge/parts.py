"""The table of each class's parts, from WordNet and from a user's file."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, zip_longest
from pathlib import Path

from lgcap_tf.errors import InputError
from lgcap_tf.knowledge.parts_file import parts_text, read_parts
from lgcap_tf.knowledge.senses import Sense, describe, likeliest_sense
from lgcap_tf.knowledge.shipped import added_parts, shipped_by_id, shipped_by_name
from lgcap_tf.knowledge.wordnet import database_under, find_synset, open_wordnet, synset_id

_HOW_TO_EDIT = "the run's parts.yaml and pass it back with --parts FILE"
_RIVALS_SHOWN = 3


@dataclass(frozen=True)
class PartsTable:
    """`parts` has each class's words, nearest first. `senses` has the classes that came from WordNet."""

    parts: dict[str, list[str]]
    senses: dict[str, Sense] = field(default_factory=dict, compare=False, repr=False)
    crowded_out: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @property
    def words(self) -> list[str]:
        """Every part once, in the order of the table."""
        return list(dict.fromkeys(chain.from_iterable(self.parts.values())))

    @property
    def notes(self) -> list[str]:
        """What the user should be told, a line each."""
        notes = [_sense_note(name, sense) for name, sense in self.senses.items() if sense.rivals is not None]
        if self.crowded_out:
            notes.append(f"No room for the parts of {_names(self.crowded_out)}: raise knowledge.max_parts.")
        if bare := [name for name, words in self.parts.items() if not words and name not in self.crowded_out]:
            notes.append(f"No parts for {_names(bare)}. To add some, edit {_HOW_TO_EDIT}.")
        return notes

    def without(self, words: Iterable[str]) -> PartsTable:
        return replace(self, parts=_only(self.parts, set(self.words) - set(words)))

    def text(self) -> str:
        """The content of the run's parts.yaml."""
        comments = {name: f"{sense.name}: {sense.gloss}" for name, sense in self.senses.items()}
        return parts_text(self.parts, comments)


def find_parts(
    classes: Sequence[str],
    synsets: Mapping[str, str],
    limit: int,
    parts_file: Path | None = None,
    wordnet_dir: Path | None = None,
) -> PartsTable:
    """`synsets` has the WordNet ids that the data gives. Only words from `parts_file` can exceed `limit`."""
    if wordnet_dir:
        database_under(wordnet_dir)  # A mistyped folder is an error even if no class needs it.
    entries = read_parts(parts_file, classes) if parts_file else {}
    parts: dict[str, list[str]] = {}
    senses: dict[str, Sense] = {}
    for name in classes:
        entry = entries.get(name)
        if isinstance(entry, list):
            parts[name] = entry
            continue
        try:
            sense = _by_id(entry, wordnet_dir) if entry else _by_class(name, synsets.get(name), wordnet_dir)
        except InputError as error:
            raise InputError(
                f"the class {name!r} needs WordNet or a list in --parts FILE. {error}"
            ) from error
        if entry and not sense:
            raise InputError(f"{parts_file}: WordNet has no noun sense {entry}, given for the class {name!r}")
        parts[name] = list(dict.fromkeys(added_parts(sense) + sense.parts)) if sense else []
        if sense:
            senses[name] = sense

    listed = {word for entry in entries.values() if isinstance(entry, list) for word in entry}
    kept = _only(parts, _take_turns(parts.values(), listed, limit))
    return PartsTable(kept, senses, tuple(name for name in parts if parts[name] and not kept[name]))


def _by_class(name: str, given_id: str | None, wordnet_dir: Path | None) -> Sense | None:
    identifier = synset_id(given_id or name)
    if identifier and (sense := _by_id(identifier, wordnet_dir)):
        return sense
    return shipped_by_name(name) or likeliest_sense(open_wordnet(wordnet_dir), name)


def _by_id(identifier: str, wordnet_dir: Path | None) -> Sense | None:
    if sense := shipped_by_id(identifier):
        return sense
    wordnet = open_wordnet(wordnet_dir)
    synset = find_synset(wordnet, identifier)
    return describe(wordnet, synset) if synset else None


def _take_turns(lists: Iterable[list[str]], kept: set[str], limit: int) -> set[str]:
    """Adds every list's first word to `kept`, then every list's second, until there are `limit`."""
    in_turns = dict.fromkeys(chain.from_iterable(zip_longest(*lists)))
    new = [word for word in in_turns if word and word not in kept]
    return kept.union(new[: max(limit - len(kept), 0)])


def _only(parts: Mapping[str, list[str]], kept: set[str]) -> dict[str, list[str]]:
    return {name: [word for word in words if word in kept] for name, words in parts.items()}


def _sense_note(name: str, sense: Sense) -> str:
    rivals = list(islice((sense.rivals or {}).items(), _RIVALS_SHOWN))
    others = ", ".join(
        f"{rival} ({textwrap.shorten(gloss, 50, placeholder='...')})" for rival, gloss in rivals
    )
    example = f"`{name}: {rivals[0][0]}`" if rivals and name.isprintable() else "its name"
    return (
        f"{name!r} is taken as {sense.name} ({sense.gloss}). "
        f"For another sense, write {example} in {_HOW_TO_EDIT}.{f' Others: {others}.' if others else ''}"
    )


def _names(classes: Iterable[str]) -> str:
    return ", ".join(map(repr, classes))
