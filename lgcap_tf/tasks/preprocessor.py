"""Everything between raw inputs and the backbone. The store, `predict` and the SavedModel all use this."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import keras
import msgspec
import tensorflow as tf

from lgcap_tf.images.resnet import ResNet
from lgcap_tf.images.resnet_weights import is_repository, load_resnet
from lgcap_tf.language.layout import tree_layout
from lgcap_tf.language.parser import TAGS, Parser, load_builtin
from lgcap_tf.layers.common import serializable
from lgcap_tf.layers.word_encoder import FIRST_WORD, PADDING, UNKNOWN
from lgcap_tf.settings import LanguageSettings, QuestionRecipe
from lgcap_tf.synthetic.figures.colours import COLOURS
from lgcap_tf.tasks.given_trees import note_other_models, read_trees, write_trees
from lgcap_tf.tasks.image_preprocessor import StemPreprocessor
from lgcap_tf.tasks.words import WordList, split_words

if TYPE_CHECKING:
    from lgcap_tf.language.stanza_parser import StanzaParser

_NOUNS = [TAGS.index("NOUN"), TAGS.index("PROPN")]
_NETWORKS = ("parser", "resnet")


class Tree(NamedTuple):
    """Parsed questions, each field [question, word] and padded on the right."""

    words: tf.Tensor
    heads: tf.Tensor
    tags: tf.Tensor


@dataclass(frozen=True)
class _OpenStanza:
    folder: Path | None
    parser: StanzaParser


@serializable
class Preprocessor(StemPreprocessor):
    """`levels` is the number of capsule layers. `kept_words` are never pruned.

    Without a `parser`, the trees come from stanza, and `stanza_models` is the fingerprint of the models
    that training used. `stanza_dir` says where to find them now, and is not saved.
    """

    def __init__(
        self,
        image: dict[str, Any],
        language: dict[str, Any],
        levels: int,
        parser: Parser | None,
        vocabulary: Sequence[str] = (),
        kept_words: Sequence[str] = (),
        resnet: ResNet | None = None,
        stanza_models: str = "",
        **kwargs: Any,
    ) -> None:
        super().__init__(image, resnet, **kwargs)
        self.language = msgspec.convert(language, LanguageSettings)
        self.levels, self.parser, self.stanza_models = levels, parser, stanza_models
        self.vocabulary, self.kept_words = WordList(vocabulary), WordList(kept_words)
        self.stanza_dir: Path | None = None
        self._stanza: _OpenStanza | None = None
        self.built = True

    @property
    def needs_stanza(self) -> bool:
        return self.parser is None

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "image": msgspec.to_builtins(self.image),
            "language": msgspec.to_builtins(self.language),
            "levels": self.levels,
            "parser": keras.saving.serialize_keras_object(self.parser),
            "vocabulary": self.vocabulary.words,
            "kept_words": self.kept_words.words,
            "resnet": keras.saving.serialize_keras_object(self.resnet),
            "stanza_models": self.stanza_models,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Preprocessor:
        networks = {name: keras.saving.deserialize_keras_object(config.get(name)) for name in _NETWORKS}
        return cls(**config | networks)

    def with_vocabulary(self, words: Sequence[str]) -> Preprocessor:
        """A copy that knows `words`, and shares this one's parser and ResNet."""
        networks = {name: getattr(self, name) for name in _NETWORKS}
        config: dict[str, Any] = self.get_config() | networks | {"vocabulary": words}
        other = Preprocessor(**config)
        other.stanza_dir = self.stanza_dir
        return other

    def open_stanza(self, cache_dir: Path | None = None) -> StanzaParser:
        """A parser with the models in `stanza_dir`. It starts when it is first needed."""
        from lgcap_tf.language.stanza_parser import StanzaParser

        stanza = StanzaParser(self.stanza_dir, cache_dir)
        if self.stanza_models:
            note_other_models(self.stanza_models, stanza.fingerprint())
        return stanza

    def given_trees(self, questions: Sequence[bytes]) -> list[list[bytes]]:
        """The columns that `parse` takes beside the questions: stanza's heads and tags, or none."""
        if not self.needs_stanza:
            return []
        if self._stanza is None or self._stanza.folder != self.stanza_dir:
            self._stanza = _OpenStanza(self.stanza_dir, self.open_stanza())
        return write_trees(self._stanza.parser, questions, self.language.max_words)

    def parse(self, questions: tf.Tensor, *given_trees: tf.Tensor) -> tuple[Tree, tf.Tensor]:
        """The questions' trees, and for each an error message or "". A refused question has no words."""
        if self.needs_stanza:
            words, errors = split_words(questions, self.language.max_words)
            heads, tags, tree_errors = read_trees(words, *given_trees)
            errors = tf.where(errors == "", tree_errors, errors)
            return Tree(tf.where((errors == "")[:, None], words, ""), heads, tags), errors
        texts, text = tf.unique(questions)
        words, errors = split_words(texts, self.language.max_words)
        columns = (tf.gather(column, text) for column in (words, *self.parse_words(words)))
        return Tree(*columns), tf.gather(errors, text)

    def parse_words(self, words: tf.Tensor) -> list[tf.Tensor]:
        """The built-in parser's heads and tags. It does not see the columns that are all padding."""
        assert self.parser is not None
        used = tf.math.count_nonzero(tf.reduce_any(words != "", axis=0), dtype=tf.int32)
        padding = [[0, 0], [0, words.shape[1] - used]]
        columns = self.parser.parse(words[:, :used])
        return [tf.ensure_shape(tf.pad(column, padding), words.shape) for column in columns]

    def encode_trees(self, tree: Tree) -> dict[str, tf.Tensor]:
        """The backbone's `word_ids`, `occupied` and `groups`, padded on the left."""
        present = tree.words != ""
        is_noun = tf.reduce_any(tree.tags[..., None] == _NOUNS, axis=-1)
        prunable = ~is_noun & (self.kept_words.find(tree.words) < 0) & self.language.prune
        groups, occupied = tree_layout(tree.heads, present, prunable, self.levels)
        places = self.vocabulary.find(tree.words)
        word_ids = tf.where(present, tf.where(places < 0, UNKNOWN, FIRST_WORD + places), PADDING)

        lengths = tf.math.count_nonzero(present, axis=1, keepdims=True, dtype=tf.int32)
        rotation = (tf.range(present.shape[1]) + lengths) % present.shape[1]
        encoded = {"word_ids": word_ids, "occupied": occupied, "groups": groups}
        return {
            name: tf.gather(values, rotation, axis=values.shape.rank - 1, batch_dims=1)
            for name, values in encoded.items()
        }

    def unknown_words(self, words: tf.Tensor) -> tf.Tensor:
        """Each question's words that are not in the vocabulary, joined by spaces."""
        unknown = (words != "") & (self.vocabulary.find(words) < 0)
        return tf.strings.reduce_join(tf.ragged.boolean_mask(words, unknown), axis=1, separator=" ")


def new_preprocessor(recipe: QuestionRecipe, stanza_dir: Path | None = None) -> Preprocessor:
    """The recipe's preprocessor, with its pretrained networks and no vocabulary yet."""
    image, language = recipe.image, recipe.language
    colour_words = {word for colour in COLOURS for word in colour.name.lower().split()}
    # A model may be shared, so it names no folder.
    public = image if is_repository(image.resnet) else msgspec.structs.replace(image, resnet="")
    preprocessor = Preprocessor(
        msgspec.to_builtins(public),
        msgspec.to_builtins(language),
        recipe.model.layers,
        load_builtin() if language.parser == "builtin" else None,
        kept_words=sorted(colour_words) if language.keep_colour_words else [],
        resnet=load_resnet(image.resnet, image.resnet_stage) if image.stem == "resnet" else None,
    )
    preprocessor.stanza_dir = stanza_dir
    if preprocessor.needs_stanza:
        preprocessor.stanza_models = preprocessor.open_stanza().fingerprint()
    return preprocessor
