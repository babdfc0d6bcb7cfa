"""One exported version, run in a session of its own as TensorFlow Serving runs it."""

import copy
from pathlib import Path

import grpc
import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers its ops)
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from lgcap_tf.deploy import folder
from lgcap_tf.deploy.protocol import MAX_ROWS, SIGNATURE, ServingError, write_tensor

_STATUS_OF = {status.value[0]: status for status in grpc.StatusCode}  # TensorFlow's codes are gRPC's


class Servable:
    """Loading reads a graph and its weights, and no Python code. The session ends with the last reference."""

    def __init__(self, number: int, path: Path) -> None:
        folder.require_format(path)
        self.number = number
        self._session = tf.compat.v1.Session(graph=tf.Graph())
        with self._session.graph.as_default():
            graph = tf.compat.v1.saved_model.load(self._session, [tf.saved_model.SERVING], str(path))
        # A copy, since a part of a message keeps all of it in memory.
        self.signatures = {name: copy.deepcopy(signature) for name, signature in graph.signature_def.items()}
        for record in tf.compat.v1.io.tf_record_iterator(str(path / folder.WARM_UP)):
            self.predict(PredictionLog.FromString(record).predict_log.request)

    def predict(self, request: PredictRequest) -> PredictResponse:
        signature_name = request.model_spec.signature_name or SIGNATURE
        signature = self.signatures.get(signature_name)
        if signature is None or not signature.inputs:
            raise ServingError(
                grpc.StatusCode.FAILED_PRECONDITION, f'there is no signature "{signature_name}"'
            )
        if set(request.inputs) != set(signature.inputs):
            raise invalid(f"the inputs must be {sorted(signature.inputs)}, not {sorted(request.inputs)}")
        wanted = list(request.output_filter or signature.outputs)
        if len(set(wanted) & set(signature.outputs)) != len(wanted):
            raise invalid(f"output_filter takes each of {sorted(signature.outputs)} at most once")
        feeds = {info.name: _strings(name, request.inputs[name]) for name, info in signature.inputs.items()}
        if len({len(values) for values in feeds.values()}) > 1:
            raise invalid("every input must have the same number of rows")

        try:
            # All outputs, always: the session would optimise and keep a graph for each subset.
            outputs = self._session.run({name: info.name for name, info in signature.outputs.items()}, feeds)
        except tf.errors.OpError as error:
            raise ServingError(_STATUS_OF[error.error_code], error.message) from error
        spec = {"name": request.model_spec.name, "signature_name": signature_name}
        response = PredictResponse(model_spec=spec | {"version": {"value": self.number}})
        for name in wanted:
            write_tensor(response.outputs[name], outputs[name])
        return response


def invalid(message: str) -> ServingError:
    return ServingError(grpc.StatusCode.INVALID_ARGUMENT, message)


def _strings(name: str, tensor: TensorProto) -> np.ndarray:
    rows = len(tensor.string_val)
    if tensor.dtype != tf.string.as_datatype_enum or [dim.size for dim in tensor.tensor_shape.dim] != [rows]:
        raise invalid(f"{name} must be a vector of strings, with every row in string_val")
    if rows > MAX_ROWS:
        raise invalid(f"the request has {rows} rows; the limit is {MAX_ROWS}")
    return np.array(list(tensor.string_val), object)
