"""The data sets by name, and which of their splits is for what."""

import re
from pathlib import Path

from lgcap_tf.data import figureqa
from lgcap_tf.data.records import Split
from lgcap_tf.errors import InputError
from lgcap_tf.settings import GeneratorSettings
from lgcap_tf.synthetic.figures.dataset import SCHEMES, GeneratedSplit

TRAINING, VALIDATION, OTHER_SCHEME = "train1", "validation1", "validation2"
_FOR_EVALUATION = re.compile(r"(^|[_-])(val(idation)?|test)\d*$", re.IGNORECASE)


def find_splits(data_dir: Path | None, generator: GeneratorSettings) -> dict[str, Split]:
    """The splits in `data_dir` or, without one, generated splits."""
    if data_dir is not None:
        return figureqa.find_splits(data_dir)
    splits = [
        GeneratedSplit(name, generator.validation_figures, generator.seed)
        for name in SCHEMES
        if name != TRAINING
    ]
    training = GeneratedSplit(
        TRAINING, generator.train_figures, generator.seed, generator.question_rounds, generator.worn_share
    )
    return {split.name: split.as_split() for split in (training, *splits)}


def training_split(splits: dict[str, Split]) -> Split:
    if TRAINING in splits:
        return splits[TRAINING]
    candidates = [split for name, split in splits.items() if not _FOR_EVALUATION.search(name)]
    if len(candidates) != 1:
        raise InputError(
            f"found no {TRAINING} among the splits ({', '.join(splits)}), and validation and test splits "
            "are never trained on: give --data-dir the data set's root or the training split's folder"
        )
    return candidates[0]


def named_split(splits: dict[str, Split], name: str | None) -> Split:
    """The split called `name`; by default the validation split, or the only one."""
    name = name or (next(iter(splits)) if len(splits) == 1 else VALIDATION)
    if name not in splits:
        raise InputError(f"there is no split {name}: choose --split from {', '.join(splits)}")
    return splits[name]
