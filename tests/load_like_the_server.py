"""Runs a SavedModel as TensorFlow Serving does: in a session, with only the ops' compiled libraries.

Usage: python load_like_the_server.py VERSION < pickled inputs > pickled outputs
"""

import importlib.util
import pickle
import sys
from pathlib import Path

sys.modules["keras"] = sys.modules["lgcap_tf"] = None  # importing either now fails

import tensorflow as tf  # noqa: E402

for library in Path(importlib.util.find_spec("tensorflow_text").origin).parent.glob("python/ops/_*.so"):
    tf.load_op_library(str(library))

with tf.compat.v1.Session(graph=tf.Graph()) as session:
    graph = tf.compat.v1.saved_model.loader.load(session, ["serve"], sys.argv[1])
    signature = graph.signature_def["serving_default"]
    fetches = {name: info.name for name, info in signature.outputs.items()}
    outputs = [
        session.run(fetches, {signature.inputs[name].name: values for name, values in inputs.items()})
        for inputs in pickle.load(sys.stdin.buffer)
    ]
pickle.dump(outputs, sys.stdout.buffer)
