"""What the exporter, the server and the client agree on: limits, messages and errors."""

from collections.abc import Mapping, Sequence

import grpc
import numpy as np
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.apis.predict_pb2 import PredictRequest

SIGNATURE = tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY
MAX_REQUEST_BYTES = 64 * 2**20
MAX_ROWS = 256  # also max_batch_size in serving/batching.config


class ServingError(OSError):
    """A request failed as a whole. `code` is its gRPC status."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code

    def __reduce__(self) -> tuple[type, tuple[grpc.StatusCode, str]]:
        """So that it can come back from a worker process."""
        return type(self), (self.code, str(self))


def predict_request(spec: ModelSpec, columns: Mapping[str, Sequence[bytes]]) -> PredictRequest:
    request = PredictRequest(model_spec=spec)
    for name, values in columns.items():
        write_tensor(request.inputs[name], np.array(values, object))
    return request


def write_tensor(tensor: TensorProto, values: np.ndarray) -> None:
    """Fills the repeated fields, as TensorFlow Serving does. `tf.make_tensor_proto` would pack floats."""
    dtype = tf.as_dtype(values.dtype)
    tensor.dtype = dtype.as_datatype_enum
    tensor.tensor_shape.CopyFrom(tf.TensorShape(values.shape).as_proto())
    fields = {tf.string: tensor.string_val, tf.float32: tensor.float_val, tf.bool: tensor.bool_val}
    fields[dtype].extend(values.ravel().tolist())
