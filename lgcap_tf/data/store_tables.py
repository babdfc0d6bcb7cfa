"""Writes a store's tables: all that a split says about its images and questions."""

from pathlib import Path

import h5py
import numpy as np

from lgcap_tf.data.records import Example, Picture
from lgcap_tf.data.store import BY_CONTENT, IMAGE_ROW, QUESTION_ROW
from lgcap_tf.files import replacing


class Numbering(dict[str, int]):
    """Numbers strings in order of first sight."""

    def __missing__(self, key: str) -> int:
        self[key] = len(self)
        return self[key]


class Tables:
    """Gathers the examples as they go by."""

    def __init__(self) -> None:
        self.texts, self._kinds, self._answers = Numbering(), Numbering(), Numbering()
        self._names: list[str] = []
        self._images: list[tuple[int, ...]] = []
        self._questions: list[np.ndarray] = []
        self._asked = 0

    def add(self, example: Example) -> Picture:
        """Notes an example, and hands on its image."""
        rows = [(q.number, self.texts[q.text], q.type_id, self._answers[q.answer]) for q in example.questions]
        self._questions.append(np.array(rows, QUESTION_ROW))
        group = BY_CONTENT if example.group is None else example.group
        self._images.append((example.number, self._kinds[example.kind], group, self._asked, len(rows)))
        self._names.append(example.name)
        self._asked += len(rows)
        return example.image

    def question_table(self) -> np.ndarray:
        return np.concatenate(self._questions)

    def write(self, path: Path, **attributes: str) -> None:
        strings = {"texts": self.texts, "kinds": self._kinds, "answers": self._answers, "names": self._names}
        with replacing(path) as partial, h5py.File(partial, "w") as file:
            file["image_table"] = np.array(self._images, IMAGE_ROW)
            file["question_table"] = self.question_table()
            for name, values in strings.items():
                # HDF5 strings cannot hold NUL, which the tokenizer reads as a space.
                cleaned = [value.replace("\0", " ") for value in values]
                file.create_dataset(name, data=cleaned, dtype=h5py.string_dtype())
            file.attrs.update(attributes)
