"""Tag and parse a question, or the sentences of a CoNLL-U file, and print CoNLL-U."""

import argparse
import sys

from lgcap_tf.cli import options
from lgcap_tf.errors import InputError
from lgcap_tf.startup import start_tensorflow


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("question", nargs="?", metavar="QUESTION", help="plain text")
    source.add_argument(
        "--conllu", type=options.path, metavar="FILE", help="plain or gzipped; its tokens are kept"
    )


def run(args: argparse.Namespace) -> None:
    start_tensorflow()
    from lgcap_tf.language.parser import load_builtin
    from lgcap_tf.language.parser.annotation import Annotator
    from lgcap_tf.language.parser.treebank import MAX_WORDS, Sentence, read_sentences
    from lgcap_tf.language.tokenizer import tokenize

    if args.conllu:
        sentences = list(read_sentences(args.conllu))
        if not sentences:
            raise InputError(f"{args.conllu} has no sentences")
    else:
        question = " ".join(args.question.encode(errors="surrogateescape").decode(errors="replace").split())
        words = [word.decode() for word in tokenize([question]).values.numpy()]
        if not words:
            raise InputError("the question has no words")
        if len(words) > MAX_WORDS:
            raise InputError(f"the question has {len(words)} words; the limit is {MAX_WORDS}")
        sentences = [Sentence.from_forms(words, f"text = {question}")]

    trees = Annotator(load_builtin())([sentence.forms for sentence in sentences])
    for sentence, tree in zip(sentences, trees, strict=True):
        sys.stdout.buffer.write(sentence.to_conllu(tree).encode())  # CoNLL-U is UTF-8 in any locale.
