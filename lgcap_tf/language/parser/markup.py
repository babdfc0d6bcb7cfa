"""Trees from the marked-up questions of `lgcap_tf.synthetic.scenes.grammar`, which explains the notation."""

import re
from collections.abc import Iterator

from lgcap_tf.language.parser.treebank import Tree, Word

_ITEMS = re.compile(r"([()]|[^ ():]+)(?::([a-z]+))?")
_TAGS_BY_RELATION = {"amod": "ADJ", "aux": "AUX", "case": "ADP", "cc": "CCONJ", "cop": "AUX", "det": "DET"}
_TAGS_BY_FORM = {
    form: tag
    for tag, forms in {
        "ADJ": "big equal greater less same visible",
        "ADP": "of",
        "ADV": "how",
        "PRON": "anything it its that there what",
        "PUNCT": ";",
        "VERB": "are has have is made",
    }.items()
    for form in forms.split()
}


def tree_from_markup(markup: str) -> Tree:
    forms: list[str] = []
    arcs: dict[int, tuple[int, str]] = {}

    def read_bracket(items: Iterator[tuple[str, str]]) -> tuple[int, str]:
        """Reads up to the closing bracket, and gives the head's number and the bracket's relation."""
        members = []
        for form, relation in items:
            if form == ")":
                break
            if form == "(":
                members.append(read_bracket(items))
            else:
                forms.append(form)
                members.append((len(forms), relation))
        (head,) = (number for number, label in members if not label)
        arcs.update({number: (head, label) for number, label in members if label})
        return head, relation

    root, _ = read_bracket(iter(_ITEMS.findall(f"{markup})")))
    arcs[root] = (0, "root")
    return [
        Word(form, _tag(form, arcs[number][1], previous), *arcs[number])
        for number, (form, previous) in enumerate(zip(forms, ["", *forms], strict=False), 1)
    ]


def _tag(form: str, relation: str, previous: str) -> str:
    if form in ("left", "right") and previous != "the":
        return "ADV"
    return _TAGS_BY_RELATION.get(relation) or _TAGS_BY_FORM.get(form, "NOUN")
