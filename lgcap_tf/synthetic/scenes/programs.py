"""CLEVR's functional programs, run on many scenes at once.

A set of things is a bitmask, and each step of a program gives an array of them with an entry for each scene.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lgcap_tf.synthetic.scenes.scene import COLOURS, MATERIALS, MOST_THINGS, RELATIONS, SHAPES, SIZES, Scene

# In the order of adjectives in a phrase, and of filters in a program.
ATTRIBUTES = {"size": SIZES, "color": tuple(COLOURS), "material": MATERIALS, "shape": SHAPES}
VALUES = tuple(value for values in ATTRIBUTES.values() for value in values)
ANSWERS = (*map(str, range(MOST_THINGS + 1)), "no", "yes", *VALUES)
_NO = ANSWERS.index("no")

_BITS = 1 << np.arange(MOST_THINGS, dtype=np.uint16)
_SIZE_OF = np.array([mask.bit_count() for mask in range(1 << MOST_THINGS)], np.uint8)
_LAST_OF = np.array([mask.bit_length() - 1 for mask in range(1 << MOST_THINGS)])


class Step(NamedTuple):
    function: str
    inputs: tuple[int, ...] = ()  # earlier steps
    value: str = ""


Program = Sequence[Step]


def program_from_official(steps: Iterable[Mapping[str, Any]]) -> Program:
    """Reads the released files' keys and those that the official generator writes."""
    return [
        Step(
            step.get("function") or step["type"],
            tuple(step["inputs"]),
            "".join(step.get("value_inputs") or step.get("side_inputs") or ()),
        )
        for step in steps
    ]


def program_to_official(program: Program) -> list[dict[str, Any]]:
    return [
        {"inputs": list(inputs), "function": function, "value_inputs": [value] if value else []}
        for function, inputs, value in program
    ]


class SceneTable:
    """All that a program can ask about some scenes."""

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self.size = len(scenes)
        shape = (self.size, MOST_THINGS)
        # [scene, thing]: an index of ANSWERS, or 0 where there is no thing.
        self.values = {attribute: np.zeros(shape, np.uint8) for attribute in ATTRIBUTES}
        # [scene, thing]: the others that stand in a relation to it, or that share an attribute with it.
        self.linked = {relation: np.zeros(shape, np.uint16) for relation in RELATIONS}
        for row, scene in enumerate(scenes):
            count = len(scene.things)
            for attribute, values in self.values.items():
                values[row, :count] = [ANSWERS.index(getattr(thing, attribute)) for thing in scene.things]
            for relation in RELATIONS:
                self.linked[relation][row, :count] = scene.related(relation) @ _BITS[:count]
        self.everything = (self.values["shape"] > 0) @ _BITS
        self.having: dict[str, np.ndarray] = {}
        for attribute, values in self.values.items():
            self.linked[attribute] = ((values[:, :, None] == values[:, None]) @ _BITS) & ~_BITS
            self.having |= {v: (values == ANSWERS.index(v)) @ _BITS for v in ATTRIBUTES[attribute]}


class Outcome(NamedTuple):
    scenes: np.ndarray  # the table's rows where the program is well-posed
    results: list[np.ndarray]  # of each step, in those scenes. The last indexes ANSWERS.


def execute(program: Program, table: SceneTable, block: slice = slice(None)) -> Outcome:
    """Runs on a block of the table. A scene drops out where `unique` does not find exactly one thing."""
    scenes = np.arange(*block.indices(table.size))
    rows: slice | np.ndarray = block  # a slice is read without a copy
    results: list[np.ndarray] = []
    for function, inputs, value in program:
        given = [results[index] for index in inputs]
        match function.split("_"):
            case ["scene"]:
                result = table.everything[rows]
            case ["filter", _]:
                result = given[0] & table.having[value][rows]
            case ["unique"]:
                (kept,) = ((given[0] != 0) & (given[0] & (given[0] - 1) == 0)).nonzero()
                rows = scenes = scenes[kept]
                results = [earlier[kept] for earlier in results]
                result = _LAST_OF.take(results[inputs[0]])
            case ["relate"]:
                result = table.linked[value][scenes, given[0]]
            case ["same", attribute]:
                result = table.linked[attribute][scenes, given[0]]
            case ["query", attribute]:
                result = table.values[attribute][scenes, given[0]]
            case ["intersect"]:
                result = given[0] & given[1]
            case ["union"]:
                result = given[0] | given[1]
            case ["count"]:
                result = _SIZE_OF.take(given[0])
            case ["exist"]:
                result = _yes_or_no(given[0] != 0)
            case ["equal", _]:
                result = _yes_or_no(given[0] == given[1])
            case ["less", "than"]:
                result = _yes_or_no(given[0] < given[1])
            case ["greater", "than"]:
                result = _yes_or_no(given[0] > given[1])
            case _:
                raise ValueError(f"{function!r} is not one of CLEVR's functions")
        results.append(result)
    return Outcome(scenes, results)


def answer(program: Program, scene: Scene) -> str | None:
    """The answer in one scene, or None if the program is ill-posed there."""
    answers = execute(program, SceneTable([scene])).results[-1]
    return ANSWERS[answers[0]] if len(answers) else None


def degenerate(program: Program, table: SceneTable, outcome: Outcome) -> np.ndarray:
    """bool [scene]: a thing can be found without one of its relations, or is compared with itself."""
    scenes, results = outcome
    found = np.zeros(len(scenes), bool)
    for step in program:
        if step.function == "unique":
            source, values = program[step.inputs[0]], []
            while source.function.startswith("filter"):
                values.append(source.value)
                source = program[source.inputs[0]]
            if source.function == "relate":
                wider = [table.everything[scenes]]
            else:
                wider = [results[index] for index in source.inputs if source.function == "intersect"]
            for candidates in wider:
                for value in values:
                    candidates = candidates & table.having[value][scenes]
                found |= _SIZE_OF.take(candidates) == 1
        elif step.function.removeprefix("equal_") in ATTRIBUTES:
            one, other = (results[program[query].inputs[0]] for query in step.inputs)
            found |= one == other
    return found


def _yes_or_no(truths: np.ndarray) -> np.ndarray:
    return truths.view(np.uint8) + _NO
