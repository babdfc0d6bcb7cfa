"""Questions to words, split as Universal Dependencies splits English.

Every op here is linked into TensorFlow Serving, and every pattern runs in RE2, in linear time.
"""

import tensorflow as tf
import tensorflow_text as text

_MARK = r"[\pM\p{Cf}\x{FF9E}\x{FF9F}]"
_LETTERS = r"[\pL\pM\pN]+"

_SPELLINGS = (
    (r"[’‘ʼ]", "'"),
    (r"[“”]", '"'),
    (r"\bgrey\b", "gray"),
)
_SPLITS = (
    (r"[\pZ\pC]+", " "),
    # Final punctuation goes. Unicode counts "%" as punctuation, but it stands for a word.
    (r"(?:[^\PP%]| )+$", ""),
    (rf"\pN+(?:[.,:]\pN+)+|{_LETTERS}(?:'{_LETTERS})*|[^ ]", r" \0 "),
    (r"('(?:s|re|ve|ll|d|m)) ", r" \1 "),
    (r"n't ", " n't "),
    (r" cannot ", " can not "),
)


def normalize(strings: tf.Tensor) -> tf.Tensor:
    """NFKC, case folding and one spelling for quotes and for "gray". Invalid UTF-8 is read as a space."""
    strings = tf.strings.unicode_transcode(strings, "UTF-8", "UTF-8", replacement_char=ord(" "))
    # Normalising sorts each run of combining marks in quadratic time, so runs are capped.
    strings = tf.strings.regex_replace(strings, rf"({_MARK}{{30}}){_MARK}+", r"\1")
    return _rewrite(text.case_fold_utf8(strings), _SPELLINGS)


def tokenize(questions: tf.Tensor) -> tf.RaggedTensor:
    """Splits questions [batch] into normalised words [batch, (words)], without their final punctuation."""
    questions = tf.convert_to_tensor(questions, tf.string)
    return tf.strings.split(_rewrite(normalize(questions), _SPLITS))


def _rewrite(strings: tf.Tensor, rules: tuple[tuple[str, str], ...]) -> tf.Tensor:
    for pattern, replacement in rules:
        strings = tf.strings.regex_replace(strings, pattern, replacement)
    return strings
