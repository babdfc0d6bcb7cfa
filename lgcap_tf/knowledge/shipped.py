"""The default categories' senses and parts, which need no WordNet.

Regenerate their table with `python -m lgcap_tf.knowledge.shipped`.
"""

import re
from functools import cache
from pathlib import Path

import msgspec
import yaml

from lgcap_tf.data.categories import CATEGORIES
from lgcap_tf.knowledge.senses import Sense, describe, plain
from lgcap_tf.knowledge.wordnet import find_synset, open_wordnet

TABLE = Path(__file__).with_name("wordnet_parts.yaml")
_ADDED = Path(__file__).with_name("added_parts.yaml")
_HEADER = """\
# Written by `python -m lgcap_tf.knowledge.shipped` from WordNet 3.0, Copyright 2006 by Princeton University.
# WordNet's licence is in WORDNET_NOTICE, beside this file.
"""


def shipped_by_id(identifier: str) -> Sense | None:
    for sense in _table().values():
        if identifier in (sense.offset, sense.name):
            return msgspec.structs.replace(sense, rivals=None)
    return None


def shipped_by_name(name: str) -> Sense | None:
    return next((sense for key, sense in _table().items() if plain(name) in (key, _plural(key))), None)


def added_parts(sense: Sense) -> list[str]:
    """Visible parts, beyond WordNet's, if this is a default category."""
    return _added_by_offset().get(sense.offset, [])


def table_from_wordnet(wordnet_dir: Path | None = None) -> str:
    wordnet = open_wordnet(wordnet_dir)
    senses = {
        name: describe(wordnet, find_synset(wordnet, offset), name) for name, offset in CATEGORIES.items()
    }
    content = msgspec.to_builtins(senses)
    return _HEADER + yaml.safe_dump(content, sort_keys=False, default_flow_style=None, width=100)


@cache
def _table() -> dict[str, Sense]:
    return msgspec.convert(yaml.safe_load(TABLE.read_bytes()), dict[str, Sense])


@cache
def _added_by_offset() -> dict[str, list[str]]:
    return {CATEGORIES[name]: words for name, words in yaml.safe_load(_ADDED.read_bytes()).items()}


def _plural(name: str) -> str:
    return re.sub("fe?$", "ve", name) + ("es" if name.endswith(("s", "ch")) else "s")


if __name__ == "__main__":
    TABLE.write_text(table_from_wordnet(), encoding="utf-8")
