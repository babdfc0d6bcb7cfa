"""Generated FigureQA splits: as records for the store, or as files in the official layout."""

import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from lgcap_tf.data.figureqa import ANNOTATIONS_FILE, LABELS, QUESTION_TYPES, QUESTIONS_FILE
from lgcap_tf.data.records import UNKNOWN, Example, Examples, Question, Split
from lgcap_tf.files import source_digest
from lgcap_tf.parallel import map_on_all_cores
from lgcap_tf.settings import FigureSettings
from lgcap_tf.synthetic.figures.drawing import draw
from lgcap_tf.synthetic.figures.questions import Fact, Questioner
from lgcap_tf.synthetic.figures.sampling import CURVE_KINDS, KINDS, Figure, sample_figure
from lgcap_tf.synthetic.wear import wear

SCHEMES = {"train1": 1, "validation1": 1, "validation2": 2, "no_annot_test1": 1, "no_annot_test2": 2}


@dataclass(frozen=True)
class GeneratedSplit:
    name: str
    count: int
    seed: int
    rounds: int = 1  # yes-and-no pairs of each question type a figure; the official data has one
    worn_share: float = 0.0  # of figures that are rescaled or compressed
    curve_repeats: int = 1  # lines and dots come this many times as often as each other kind

    def figures(self) -> Iterator[tuple[Figure, list[Fact]]]:
        # The name is part of the seed, so no two splits share a figure.
        rng = np.random.default_rng([self.seed, zlib.crc32(self.name.encode())])
        questioner = Questioner(int(rng.integers(2**63)), self.rounds)
        kinds = KINDS + CURVE_KINDS * (self.curve_repeats - 1)
        for index in range(self.count):
            facts: list[Fact] = []
            while not facts:
                figure = sample_figure(rng, kinds[index % len(kinds)], SCHEMES[self.name])
                facts = list(questioner.ask(figure))
            yield figure, facts

    def as_split(self) -> Split:
        revision = partial(source_digest, Path(__file__).parent, Path(__file__).parents[1] / "wear.py")
        return Split(
            self.name,
            repr(self),
            True,
            revision,
            lambda: Examples(self.count, self._examples()),
            question_types=QUESTION_TYPES,
        )

    def write(self, root: Path) -> None:
        folder = root / self.name
        (folder / "png").mkdir(parents=True)

        def save(item: tuple[int, tuple[Figure, list[Fact]]]) -> tuple[str, str]:
            index, (figure, facts) = item
            Image.fromarray(self._pixels(index, figure)).save(
                folder / "png" / f"{index}.png", compress_level=2
            )
            return ",\n".join(json.dumps(self._pair(index, fact)) for fact in facts), json.dumps(
                _annotation(index, figure)
            )

        saved = map_on_all_cores(save, enumerate(self.figures()))
        pairs, annotations = zip(
            *tqdm(saved, self.name, self.count, unit=" figures", mininterval=1), strict=True
        )
        (folder / QUESTIONS_FILE).write_text('{"qa_pairs": [\n' + ",\n".join(pairs) + "\n]}\n")
        if self._answered:
            (folder / ANNOTATIONS_FILE).write_text("[\n" + ",\n".join(annotations) + "\n]\n")

    @property
    def _answered(self) -> bool:
        return not self.name.startswith("no_annot")

    def _examples(self) -> Iterator[Example]:
        asked = 0
        for index, (figure, facts) in enumerate(self.figures()):
            questions = [
                Question(
                    number, fact.text, fact.question_id, LABELS[fact.answer] if self._answered else UNKNOWN
                )
                for number, fact in enumerate(facts, asked)
            ]
            asked += len(facts)
            yield Example(index, partial(self._pixels, index, figure), questions, figure.kind)

    def _pixels(self, index: int, figure: Figure) -> np.ndarray:
        rng = np.random.default_rng([self.seed, index])
        return wear(draw(figure), rng) if rng.random() < self.worn_share else draw(figure)

    def _pair(self, index: int, fact: Fact) -> dict[str, Any]:
        pair: dict[str, Any] = {
            "image_index": index,
            "question_id": fact.question_id,
            "question_string": fact.text,
        }
        described = [(colour.name, colour.id, colour.rgb) for colour in fact.colours] + [
            ("--None--", -1, (-1, -1, -1))
        ]
        for key, (name, colour_id, rgb) in zip(("color1", "color2"), described, strict=False):
            pair |= {f"{key}_name": name, f"{key}_id": colour_id, f"{key}_rgb": rgb}
        return pair | {"answer": int(fact.answer)} if self._answered else pair


def generated_splits(settings: FigureSettings) -> dict[str, Split]:
    training = GeneratedSplit(
        "train1",
        settings.train_figures,
        settings.seed,
        settings.question_rounds,
        settings.worn_share,
        settings.curve_repeats,
    )
    others = (GeneratedSplit(name, settings.validation_figures, settings.seed) for name in list(SCHEMES)[1:])
    return {split.name: split.as_split() for split in (training, *others)}


def write_splits(root: Path, count: int, seed: int) -> None:
    """`count` training figures, and a fifth as many in each other split."""
    for name in SCHEMES:
        GeneratedSplit(name, count if name == "train1" else max(count // 5, len(KINDS)), seed).write(root)


def _annotation(index: int, figure: Figure) -> dict[str, Any]:
    """The figure's type and plotted numbers, under the official keys. There are no bounding boxes."""
    names, colours = [c.name for c in figure.colours], [c.hex for c in figure.colours]
    values = figure.values.tolist()
    if figure.kind in CURVE_KINDS:
        x = np.linspace(0, 100, len(values[0])).tolist()
        models = [
            {"name": n, "label": n, "color": c, "x": x, "y": y}
            for n, c, y in zip(names, colours, values, strict=True)
        ]
    elif figure.kind == "pie":
        models = [
            {"name": n, "label": n, "color": c, "span": span}
            for n, c, span in zip(names, colours, values, strict=True)
        ]
    else:
        axes = {"x": names, "y": values} if figure.kind == "vbar_categorical" else {"x": values, "y": names}
        models = [{"name": "bars", "labels": names, "colors": colours, **axes}]
    return {"image_index": index, "type": figure.kind, "models": models}
