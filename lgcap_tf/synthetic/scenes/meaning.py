"""What a question means, apart from its wording, and the program that says the same."""

from collections.abc import Mapping
from typing import NamedTuple

from lgcap_tf.synthetic.scenes.programs import ATTRIBUTES, Program, Step


class Link(NamedTuple):
    name: str  # a relation to the anchor, or an attribute shared with it
    anchor: Description


class Description(NamedTuple):
    """The things that have all of `values` and all of `links`, and that fit one of `either`, if any."""

    values: Mapping[str, str]  # by attribute, in the order of ATTRIBUTES
    links: tuple[Link, ...] = ()
    either: tuple[Description, ...] = ()


class Meaning(NamedTuple):
    function: str  # the last of the program
    subjects: tuple[Description, ...]  # two in a comparison, else one

    @property
    def attribute(self) -> str:
        """The attribute that is asked for or compared, or ""."""
        ending = self.function.rpartition("_")[2]
        return ending if ending in ATTRIBUTES else ""

    def program(self) -> Program:
        steps: list[Step] = []

        def add(function: str, *inputs: int, value: str = "") -> int:
            steps.append(Step(function, inputs, value))
            return len(steps) - 1

        def follow(link: Link) -> int:
            anchor = add("unique", select(link.anchor))
            if link.name in ATTRIBUTES:
                return add(f"same_{link.name}", anchor)
            return add("relate", anchor, value=link.name)

        def select(description: Description) -> int:
            parts = [*map(follow, description.links), *map(select, description.either)] or [add("scene")]
            last = (
                parts[0] if len(parts) == 1 else add("union" if description.either else "intersect", *parts)
            )
            for attribute, value in description.values.items():
                last = add(f"filter_{attribute}", last, value=value)
            return last

        def measure(subject: Description) -> int:
            if self.attribute:
                return add(f"query_{self.attribute}", add("unique", select(subject)))
            return add("exist" if self.function == "exist" else "count", select(subject))

        measures = [measure(subject) for subject in self.subjects]
        if len(measures) == 2:
            add(self.function, *measures)
        return steps
