"""How one question was routed, as plain arrays."""

from __future__ import annotations  # or `inspect.signature` fails on the types that are not imported

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import tensorflow as tf

from lgcap_tf.images import palette
from lgcap_tf.images.decode import decode_each
from lgcap_tf.language.parser import TAGS
from lgcap_tf.models.diagnostics import gazes
from lgcap_tf.settings import ImageSettings
from lgcap_tf.tasks.inputs import ImageLike, image_bytes, question_bytes
from lgcap_tf.tasks.preprocessor import Tree
from lgcap_tf.tasks.task import Answer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lgcap_tf.tasks.question_answerer import QuestionAnswerer

_PICTURE, _GAZE = (400, 600), (100, 150)


class RoutingLayer(NamedTuple):
    routing: np.ndarray  # [capsule below, capsule]; below the first layer are the question's words
    groups: np.ndarray  # [word]: words with the same number should merge here; -1 for a word in no group
    field: np.ndarray  # [capsule, word]: how much of each word each capsule holds
    gaze: np.ndarray  # [capsule, y, x]: where in the image each capsule looks, from 0 to 1


@dataclass(frozen=True)
class Explanation:
    question: str
    answer: Answer
    words: list[str]
    tags: list[str]
    heads: list[int]  # counted from 1, with 0 for the root
    pruned: list[bool]
    layers: list[RoutingLayer]
    picture: np.ndarray  # the image as RGB, stretched to a fixed size
    aspect: float  # the image's true width over its height

    def plot(self, path: str | os.PathLike[str] | None = None) -> Figure:
        """The paper's Figure 4 for this question, saved to `path` if one is given."""
        from lgcap_tf.plots.routing import plot_routing

        figure = plot_routing(self)
        if path is not None:
            figure.savefig(path)
        return figure


def explainer(model: QuestionAnswerer) -> Callable[[ImageLike, str], Explanation]:
    """A function that explains the model's answers, traced once."""

    @model.compile_for_rows
    def look(files: tf.Tensor, *columns: tf.Tensor) -> tuple[Any, ...]:
        inputs, tree, _ = model.prepare(files, *columns)
        return inputs, tree, model.backbone(inputs), _view_files(files, model.preprocessor.image)

    def explain(image: ImageLike, question: str) -> Explanation:
        (answer,) = model.answer([image], [question])
        text = question_bytes(question)
        seen = look(
            *map(tf.constant, ([image_bytes(image)], [0], [text], *model.preprocessor.given_trees([text])))
        )
        return _explanation(text.decode(errors="replace"), answer, *seen)

    return explain


def _explanation(
    question: str,
    answer: Answer,
    inputs: dict[str, tf.Tensor],
    tree: Tree,
    outputs: dict[str, Any],
    views: dict[str, tf.Tensor],
) -> Explanation:
    view = {name: values[0].numpy() for name, values in views.items()}

    words = [word.decode() for word in tree.words[0].numpy() if word]
    real = slice(-len(words), None)  # the backbone pads on the left
    layers = []
    for level, gaze in enumerate(gazes(outputs)):
        routing, gaze = outputs["routing"][level][0].numpy(), gaze[0].numpy()
        gaze = np.einsum("js,yxs->jyx", gaze, view["masks"]) if "masks" in view else gaze / (gaze.max() or 1)
        groups, field = inputs["groups"][0, level].numpy(), outputs["fields"][level][0].numpy()
        layers.append(
            RoutingLayer(routing if level else routing[real], groups[real], field[:, real], gaze.clip(0, 1))
        )
    return Explanation(
        question=question,
        answer=answer,
        words=words,
        tags=[TAGS[tag] for tag in tree.tags[0, : len(words)]],
        heads=tree.heads[0, : len(words)].numpy().tolist(),
        pruned=(~inputs["occupied"][0, real].numpy()).tolist(),
        layers=layers,
        picture=view["picture"],
        aspect=float(view["aspect"]),
    )


def _view_files(files: tf.Tensor, settings: ImageSettings) -> dict[str, tf.Tensor]:
    """Each image as the model saw it, and for the colour stem the pixels of each cell, at fixed sizes."""

    def view(pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        height, width = tf.unstack(tf.shape(pixels)[:2], 2)
        picture = tf.cast(tf.image.resize(pixels, _PICTURE, "area")[..., :3], tf.uint8)
        views = {"picture": picture, "aspect": width / height}
        if settings.stem == "colour":
            masks = palette.masks(palette.find_palette(pixels, settings.colours, settings.strips))
            views["masks"] = tf.sqrt(
                tf.image.resize(masks, _GAZE, "area")
            )  # the root keeps thin lines visible
        return views

    return decode_each(files, view)[0]
