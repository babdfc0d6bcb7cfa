"""SavedModel export, a client for TensorFlow Serving's gRPC API, and a small server that speaks it."""

from lgcap_tf.startup import start_tensorflow

start_tensorflow()
