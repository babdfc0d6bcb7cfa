"""The built-in tagger and dependency parser, which runs inside a TensorFlow graph."""

from lgcap_tf.language.parser.network import Parser
from lgcap_tf.language.parser.treebank import RELATIONS, TAGS
from lgcap_tf.language.parser.weights import load_builtin

__all__ = ["RELATIONS", "TAGS", "Parser", "load_builtin"]
