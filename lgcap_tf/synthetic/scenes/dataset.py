"""Generated CLEVR and CoGenT splits: as records for the store, or as files in the official layout."""

import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from lgcap_tf.data.clevr import QUESTION_TYPES, question_type
from lgcap_tf.data.records import UNKNOWN, Example, Examples, Question, Split
from lgcap_tf.files import source_digest
from lgcap_tf.parallel import map_on_all_cores
from lgcap_tf.settings import SceneSettings
from lgcap_tf.synthetic.scenes.programs import ANSWERS, SceneTable, program_to_official
from lgcap_tf.synthetic.scenes.questions import Asked, Questioner
from lgcap_tf.synthetic.scenes.rendering import render
from lgcap_tf.synthetic.scenes.scene import Scene, sample_scene, to_official

CLEVR_SPLITS = ("train", "val", "test")
COGENT_SPLITS = ("trainA", "valA", "valB", "testA", "testB")
OFFICIAL_WIDTH = 480
OFFICIAL_QUESTIONS_PER_SCENE = 10
# As in the outside run of the official generator that sets the difficulty. The official release goes to 10.
MOST_THINGS = 6


@dataclass(frozen=True)
class GeneratedSplit:
    name: str
    count: int
    seed: int
    width: int = OFFICIAL_WIDTH
    questions_per_scene: int = OFFICIAL_QUESTIONS_PER_SCENE
    scenes_per_question: int = 1
    most_things: int = MOST_THINGS

    def scenes(self) -> list[Scene]:
        rng = np.random.default_rng(self._entropy)
        condition = self.name[-1] if self.name in COGENT_SPLITS else None
        return [sample_scene(rng, condition, self.most_things) for _ in range(self.count)]

    def questions(self, scenes: Sequence[Scene]) -> Iterator[Asked]:
        questioner = Questioner(SceneTable(scenes), self._entropy)
        return questioner.ask_shared(self.questions_per_scene, self.scenes_per_question)

    def as_split(self) -> Split:
        return Split(
            self.name,
            repr(self),
            True,
            partial(source_digest, Path(__file__).parent),
            lambda: Examples(self.count, self._examples()),
            question_types=QUESTION_TYPES,
        )

    def write(self, root: Path) -> None:
        scenes = self.scenes()
        write_images(root, self.name, scenes, self.width)
        write_records(root, self.name, "questions", self._question_records(scenes))
        if self._answered:
            records = (image_keys(self.name, row) | to_official(scene) for row, scene in enumerate(scenes))
            write_records(root, self.name, "scenes", records)

    @property
    def _entropy(self) -> int:
        # The name is part of the seed, so no two splits share a scene.
        return self.seed << 32 | zlib.crc32(self.name.encode())

    @property
    def _answered(self) -> bool:
        return not self.name.startswith("test")

    def _examples(self) -> Iterator[Example]:
        scenes = self.scenes()
        wordings: list[tuple[str, int]] = []
        rows, answers = [], []
        for asked in self.questions(scenes):
            wordings.append((asked.text, question_type(asked.meaning.function)))
            rows.append(asked.scenes)
            answers.append(asked.answers)
        # A million questions wait as three arrays, and become records a scene at a time.
        wording_ids = np.repeat(np.arange(len(rows)), [len(some) for some in rows])
        scene_ids, answer_ids = np.concatenate(rows), np.concatenate(answers)
        del rows, answers
        by_scene = np.split(scene_ids.argsort(kind="stable"), np.bincount(scene_ids).cumsum()[:-1])
        numbers = count()
        for index, (scene, places) in enumerate(zip(scenes, by_scene, strict=True)):
            questions = []
            for wording, answer in np.column_stack([wording_ids[places], answer_ids[places]]).tolist():
                text, type_id = wordings[wording]
                given = ANSWERS[answer] if self._answered else UNKNOWN
                questions.append(Question(next(numbers), text, type_id, given))
            yield Example(index, partial(render, scene, self.width), questions)

    def _question_records(self, scenes: Sequence[Scene]) -> Iterator[dict[str, Any]]:
        numbers = count()
        for asked in self.questions(scenes):
            program = program_to_official(asked.meaning.program())
            for row, answer in zip(asked.scenes.tolist(), asked.answers.tolist(), strict=True):
                record = image_keys(self.name, row) | {
                    "question_index": next(numbers),
                    "question": asked.text,
                }
                yield record | {"program": program, "answer": ANSWERS[answer]} if self._answered else record


def generated_splits(settings: SceneSettings, cogent: bool) -> dict[str, Split]:
    first, *rest = COGENT_SPLITS if cogent else CLEVR_SPLITS
    training = GeneratedSplit(
        first,
        settings.train_scenes,
        settings.seed,
        settings.scene_width,
        settings.questions_per_scene,
        settings.scenes_per_question,
        settings.most_objects,
    )
    others = (
        GeneratedSplit(
            name,
            settings.validation_scenes,
            settings.seed,
            settings.scene_width,
            most_things=settings.most_objects,
        )
        for name in rest
    )
    return {split.name: split.as_split() for split in (training, *others)}


def write_splits(root: Path, cogent: bool, count: int, seed: int) -> None:
    """`count` training scenes, and a fifth as many in each other split."""
    for name in COGENT_SPLITS if cogent else CLEVR_SPLITS:
        GeneratedSplit(name, count if name.startswith("train") else max(count // 5, 1), seed).write(root)


def image_keys(split: str, index: int) -> dict[str, Any]:
    """What ties a question or a scene to its image in the official files."""
    return {"split": split, "image_index": index, "image_filename": f"CLEVR_{split}_{index:06d}.png"}


def write_images(root: Path, split: str, scenes: Sequence[Scene], width: int = OFFICIAL_WIDTH) -> None:
    folder = root / "images" / split
    folder.mkdir(parents=True)

    def save(index: int) -> None:
        path = folder / image_keys(split, index)["image_filename"]
        Image.fromarray(render(scenes[index], width)).save(path, compress_level=2)

    saved = map_on_all_cores(save, range(len(scenes)))
    for _ in tqdm(saved, split, len(scenes), unit=" scenes", mininterval=1):
        pass


def write_records(root: Path, split: str, kind: str, records: Iterable[dict[str, Any]]) -> None:
    """The split's file of "questions" or of "scenes"."""
    (root / kind).mkdir(parents=True, exist_ok=True)
    with (root / kind / f"CLEVR_{split}_{kind}.json").open("w") as file:
        file.write(f'{{"info": {json.dumps({"split": split})}, "{kind}": [')
        for index, record in enumerate(records):
            file.write((",\n" if index else "\n") + json.dumps(record))
        file.write("\n]}\n")
