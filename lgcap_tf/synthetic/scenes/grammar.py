"""English for a question's meaning, marked up with its Universal Dependencies tree.

A word or a bracket is followed by its relation to its head. The head is the one item in the same bracket that
has no relation. So "the:det cube (behind:case it):nmod" hangs "the" and "it" from "cube", and "behind" from
"it". A phrase that fills a slot shares the bracket around the slot.
"""

import random
import re

from lgcap_tf.synthetic.scenes.meaning import Description, Link, Meaning
from lgcap_tf.synthetic.scenes.programs import ATTRIBUTES

MAX_TOKENS = 46
SYNONYMS = {
    "small": ("small", "tiny"),
    "large": ("large", "big"),
    "rubber": ("rubber", "matte"),
    "metal": ("metal", "metallic", "shiny"),
    "cube": ("cube", "block"),
    "sphere": ("sphere", "ball"),
    "thing": ("thing", "object"),
}

_PLACES = {
    "behind": ("behind:case {0}",),
    "front": ("in:case front (of:case {0}):nmod",),
    **{
        side: (
            f"{side} (of:case {{0}}):obl",
            f"to:case the:det {side} (of:case {{0}}):nmod",
            f"on:case the:det {side}:amod side (of:case {{0}}):nmod",
        )
        for side in ("left", "right")
    },
}
_SAME = "the:det same:amod {attribute} (as:case {other}):nmod"
_MADE_OF_SAME = f"made (of:case {_SAME}):obl"
_HOW_MANY = ("(how:advmod many):amod {0}", "what:det number (of:case {0}):nmod")
_NUMBER_OF = "the:det number (of:case {{{}}}):nmod".format

# {it} is the subject: either named in full, or introduced first and then called "it".
_QUERIES = ("what:det {attribute} is:cop ({it}):nsubj", "what is:cop ({its}):nsubj")
_QUERIES_IN_FULL = ("({it}):nsubj is:cop what:det {attribute}", "({it}):nsubj has (what:det {attribute}):obj")
_MATERIAL_QUERIES = (
    "what:obl is:aux ({it}):nsubj made of:obl",
    "(what:det material):obl is:aux ({it}):nsubj made of:obl",
)
_MATERIAL_QUERIES_IN_FULL = ("({it}):nsubj is:aux made (of:case what:det material):obl",)
_COMPARISONS = (
    f"does:aux ({{it}}):nsubj have ({_SAME}):obj",
    f"is:cop ({{it}}):nsubj {_SAME}",
    "is:cop ({its}):nsubj the:det same (as:case {other}):obl",
)
_BOTH = "({it} (and:cc {other}):conj):nsubj"
_COMPARISONS_IN_FULL = (
    f"do:aux {_BOTH} have (the:det same:amod {{attribute}}):obj",
    f"are:cop {_BOTH} the:det same:amod {{attribute}}",
)
_MATERIAL_COMPARISONS = (f"is:aux ({{it}}):nsubj {_MADE_OF_SAME}",)
_MATERIAL_COMPARISONS_IN_FULL = (f"are:aux {_BOTH} made (of:case the:det same:amod material):obl",)
_NUMBER_COMPARISONS = {
    "equal_integer": (
        f"is:cop ({_NUMBER_OF(0)}):nsubj the:det same (as:case {_NUMBER_OF(1)}):obl",
        f"is:cop ({_NUMBER_OF(0)}):nsubj equal (to:case {_NUMBER_OF(1)}):obl",
        "are there:expl (the:det same:amod number (of:case {0} (and:cc {1}):conj):nmod):nsubj",
        "are there:expl (an:det equal:amod number (of:case {0} (and:cc {1}):conj):nmod):nsubj",
    ),
    **{
        function: (
            f"is:cop ({_NUMBER_OF(0)}):nsubj {of_number} (than:case {_NUMBER_OF(1)}):obl",
            f"are there:expl ({of_things}:amod {{0}} (than:case {{1}}):nmod):nsubj",
        )
        for function, of_number, of_things in [
            ("less_than", "less", "fewer"),
            ("greater_than", "greater", "more"),
        ]
    },
}
_INTRODUCED_SHARE = 0.25
_MARKS = re.compile(r":[a-z]+|[()]")


def marked_up(meaning: Meaning, rng: random.Random) -> str:
    """One wording, of MAX_TOKENS at most."""
    while (markup := _Wording(rng).question(meaning)).count(" ") >= MAX_TOKENS:
        pass
    return markup


def plain_text(markup: str) -> str:
    return _MARKS.sub("", markup).replace(" ;", ";").capitalize() + "?"


class _Wording:
    def __init__(self, rng: random.Random) -> None:
        self._random = rng.random

    def question(self, meaning: Meaning) -> str:
        if meaning.attribute:
            return self._about_attribute(meaning.attribute, *meaning.subjects)
        if meaning.function in _NUMBER_COMPARISONS:
            sets = [self._phrase(subject, plural=True) for subject in meaning.subjects]
            return self._pick(*_NUMBER_COMPARISONS[meaning.function]).format(*sets)
        (subject,) = meaning.subjects
        ask = self._count if meaning.function == "count" else self._exist
        if len(subject.links) == 1 and not _shares(subject) and self._random() < _INTRODUCED_SHARE:
            return self._introduce(subject.links[0].anchor, ask(subject, "it"))
        return ask(subject, "")

    def _about_attribute(self, attribute: str, subject: Description, other: Description | None = None) -> str:
        introduced = self._random() < _INTRODUCED_SHARE
        templates: tuple[str, ...] = _COMPARISONS if other else _QUERIES * 2
        if not introduced:
            templates += _COMPARISONS_IN_FULL if other else _QUERIES_IN_FULL
        if attribute == "material":
            templates += _MATERIAL_COMPARISONS if other else _MATERIAL_QUERIES
            if not introduced:
                templates += _MATERIAL_COMPARISONS_IN_FULL if other else _MATERIAL_QUERIES_IN_FULL
        elif attribute == "size" and not other:
            templates += ("how:advmod big is:cop ({it}):nsubj",) * 2
        it = "it" if introduced else self._the(subject)
        its = f"its:nmod {attribute}" if introduced else f"the:det {attribute} (of:case {it}):nmod"
        clause = self._pick(*templates).format(
            attribute=attribute, it=it, its=its, other=other and self._the(other)
        )
        return self._introduce(subject, clause) if introduced else clause

    def _count(self, subject: Description, pronoun: str) -> str:
        def how_many(things: str) -> str:
            return f"({self._pick(*_HOW_MANY).format(things)}):nsubj"

        things = self._other(subject, self._noun(subject, plural=True))
        if subject.either:
            one, other = (self._phrase(branch, plural=True) for branch in subject.either)
            return f"{how_many(things)} are:cop {self._pick('either:cc ', '')}{one} (or:cc {other}):conj"
        if not subject.links:
            if subject.values and self._random() < 0.3:
                # "How many cubes are red things?" says the same as "How many red cubes are there?"
                values = list(subject.values.items())
                first = values.pop(int(self._random() * len(values)))
                if values:
                    one, other = (self._noun(Description(dict(v)), plural=True) for v in ([first], values))
                    return f"{how_many(one)} are:cop {other}"
            return f"{how_many(things)} {self._pick('are there:expl', 'are there:expl', 'are:cop visible')}"
        if not _shares(subject):
            place = self._place(subject, pronoun)
            if self._random() < 0.15:
                return f"{how_many(things)} are there:expl ({place}):obl"
            return f"{how_many(things)} are:cop {place}"
        if self._random() < 0.25:
            return f"{how_many(things)} are there:expl (of:case {self._same(subject.links[0], _SAME)}):obl"
        return f"{how_many(things)} {self._sharing(subject.links[0], plural=True)}"

    def _exist(self, subject: Description, pronoun: str) -> str:
        plural = self._random() < 0.5
        noun = self._noun(subject, plural)
        if plural:
            things = f"any:det {self._other(subject, noun)}"
        elif not _shares(subject):
            things = _indefinite(noun)
        elif subject.values:
            things = self._pick(_indefinite(noun), _indefinite(noun), f"another:det {noun}")
        else:
            things = self._pick("anything else:amod", f"any:det other:amod {noun}", f"another:det {noun}")
        verb = "are" if plural else "is"
        if not subject.links and self._random() < 0.25:
            return f"{verb}:cop ({things}):nsubj visible"
        return f"{verb} there:expl ({things}{self._modifier(subject, plural, pronoun)}):nsubj"

    def _introduce(self, subject: Description, clause: str) -> str:
        return f"there:expl is ({_indefinite(self._phrase(subject))}):nsubj (;:punct {clause}):parataxis"

    def _the(self, description: Description) -> str:
        return f"the:det {self._phrase(description)}"

    def _phrase(self, description: Description, plural: bool = False) -> str:
        noun = self._noun(description, plural)
        if not plural:
            noun = self._other(description, noun, share=0.15)
        return noun + self._modifier(description, plural)

    def _noun(self, description: Description, plural: bool) -> str:
        values = description.values
        adjectives = [f"{self._synonym(value)}:amod " for name, value in values.items() if name != "shape"]
        return "".join(adjectives) + self._synonym(values.get("shape", "thing")) + "s" * plural

    def _other(self, description: Description, noun: str, share: float = 0.4) -> str:
        """The anchor is never among the things that share its attribute, which "other" makes plain."""
        if _shares(description) and (not description.values or self._random() < share):
            return f"other:amod {noun}"
        return noun

    def _modifier(self, description: Description, plural: bool, pronoun: str = "") -> str:
        if not description.links:
            return ""
        if _shares(description):
            (link,) = description.links
            if self._random() < 0.25:
                if link.name == "material" and self._random() < 0.7:
                    return f" ({self._same(link, _MADE_OF_SAME)}):acl"
                return f" (of:case {self._same(link, _SAME)}):nmod"
            return f" (that:nsubj {self._sharing(link, plural)}):acl"
        place = self._place(description, pronoun)
        if len(description.links) == 2 or self._random() < 0.5:
            return f" (that:nsubj {'are' if plural else 'is'}:cop {place}):acl"
        return f" ({place}):{'advmod' if place.startswith(('left', 'right')) else 'nmod'}"

    def _place(self, description: Description, pronoun: str) -> str:
        places = [
            self._pick(*_PLACES[name]).format(pronoun or self._the(anchor))
            for name, anchor in description.links
        ]
        if len(places) == 1:
            return places[0]
        return f"{self._pick('both:cc ', '')}{places[0]} (and:cc {places[1]}):conj"

    def _sharing(self, link: Link, plural: bool) -> str:
        be, have = ("are", "have") if plural else ("is", "has")
        templates = [f"{be}:cop {_SAME}", f"{have} ({_SAME}):obj"]
        if link.name == "material":
            templates.append(f"{be}:aux {_MADE_OF_SAME}")
        return self._same(link, self._pick(*templates))

    def _same(self, link: Link, template: str) -> str:
        return template.format(attribute=link.name, other=self._the(link.anchor))

    def _synonym(self, value: str) -> str:
        return self._pick(*SYNONYMS[value]) if value in SYNONYMS else value

    def _pick(self, *options: str) -> str:
        return options[int(self._random() * len(options))]


def _shares(description: Description) -> bool:
    return bool(description.links) and description.links[0].name in ATTRIBUTES


def _indefinite(phrase: str) -> str:
    if phrase.startswith("other:amod "):
        return phrase.replace("other:amod", "another:det", 1)
    return f"{'an' if phrase.startswith('o') else 'a'}:det {phrase}"
