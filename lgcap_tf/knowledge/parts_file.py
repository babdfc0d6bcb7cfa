"""Reads and writes parts.yaml, the table of parts that people edit."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path

import yaml

from lgcap_tf.errors import InputError
from lgcap_tf.knowledge.senses import plain
from lgcap_tf.knowledge.wordnet import synset_id

MAX_WORDS = 1024

_HEADER = """\
# Each class's parts, nearest first. To change them, edit this file and pass it to `fit` with --parts FILE.
# In place of a list, a class can name a WordNet sense, as in `crane: crane.n.05`.
# A class that is left out gets its parts from WordNet.
"""
_EXPECTED = "expected lines such as `chair: [back, leg]`"


def parts_text(parts: Mapping[str, Sequence[str]], comments: Mapping[str, str]) -> str:
    lines = []
    for name, words in parts.items():
        # Unescaped, Unicode's own line breaks would not survive.
        readable = "".join([name, *words]).isprintable()
        line = yaml.safe_dump(
            {name: list(words)}, default_flow_style=None, width=math.inf, allow_unicode=readable
        )
        lines.append(f"{line.rstrip()}  # {comments[name]}\n" if name in comments else line)
    return _HEADER + "".join(lines)


def read_parts(path: Path, classes: Sequence[str]) -> dict[str, list[str] | str]:
    """The part words, or the synset id, of each of `classes` that the file has."""
    entries: dict[str, list[str] | str] = {}
    for key, value in _pairs(path):
        where = f"{path}, line {key.start_mark.line + 1}"
        if not isinstance(key, yaml.ScalarNode):
            raise InputError(f"{where}: {_EXPECTED}")
        name = _class_named(key.value, classes, where)
        if name in entries:
            raise InputError(f"{where}: the class {name!r} is repeated")
        entries[name] = _entry(value, where)
    count = len({word for entry in entries.values() if isinstance(entry, list) for word in entry})
    if count > MAX_WORDS:
        raise InputError(f"{path} lists {count:,} different parts, and the most is {MAX_WORDS:,}")
    return entries


def _pairs(path: Path) -> list[tuple[yaml.Node, yaml.Node]]:
    """Nodes keep their line numbers, repeated keys, and `no` or `007` as they were typed."""
    try:
        with path.open("rb") as file:
            root = yaml.compose(file, yaml.BaseLoader)
    except OSError as error:
        raise InputError(f"--parts {path}: {error.strerror}") from error
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path}: unreadable at position {error.position}; save it as UTF-8") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
    if root is None:
        raise InputError(f"{path} has no classes: {_EXPECTED}")
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path}: {_EXPECTED}")
    return root.value


def _class_named(key: str, classes: Sequence[str], where: str) -> str:
    if key in classes:
        return key
    matches = [name for name in classes if plain(name) == plain(key)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"{where}: {key!r} could be {' or '.join(map(repr, matches))}; spell it as they do")
    names = {plain(name): name for name in classes}
    hint = "".join(f"; did you mean {names[match]!r}?" for match in get_close_matches(plain(key), names, n=1))
    raise InputError(f"{where}: the data has no class {key!r}{hint}")


def _entry(node: yaml.Node, where: str) -> list[str] | str:
    if isinstance(node, yaml.ScalarNode) and (identifier := synset_id(node.value)):
        return identifier
    items = node.value if isinstance(node, yaml.SequenceNode) else [node]
    if not all(isinstance(item, yaml.ScalarNode) for item in items):
        raise InputError(f"{where}: {_EXPECTED}")
    typed = (word for item in items for word in re.split("[,;\n]", unicodedata.normalize("NFKC", item.value)))
    words = [" ".join(word.lower().replace("_", " ").split()) for word in typed]
    for word in words:
        if synset_id(word):
            raise InputError(f"{where}: {word} is a sense, not a part; give it alone, without brackets")
    return list(dict.fromkeys(filter(None, words)))
