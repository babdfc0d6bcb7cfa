"""Whole models, from raw bytes and text to answers. Importing this registers every layer with Keras."""

from lgcap_tf.startup import start_tensorflow

start_tensorflow()

from lgcap_tf.tasks.classifier import Classifier  # noqa: E402
from lgcap_tf.tasks.preprocessor import Preprocessor  # noqa: E402
from lgcap_tf.tasks.question_answerer import QuestionAnswerer  # noqa: E402
from lgcap_tf.tasks.square_preprocessor import SquarePreprocessor  # noqa: E402
from lgcap_tf.tasks.task import Answer, Task  # noqa: E402

__all__ = ["Answer", "Classifier", "Preprocessor", "QuestionAnswerer", "SquarePreprocessor", "Task"]
