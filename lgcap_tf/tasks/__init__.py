"""Whole models, from raw bytes and text to answers. Importing this registers every layer with Keras."""

from lgcap_tf.startup import start_tensorflow

start_tensorflow()

from lgcap_tf.tasks.preprocessor import Preprocessor  # noqa: E402
from lgcap_tf.tasks.question_answerer import Answer, QuestionAnswerer  # noqa: E402

__all__ = ["Answer", "Preprocessor", "QuestionAnswerer"]
