"""TensorFlow Serving's Predict, GetModelMetadata and GetModelStatus, for one model, on loopback."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import grpc
from tensorflow_serving.apis import model_service_pb2_grpc as model_service
from tensorflow_serving.apis import prediction_service_pb2_grpc as prediction_service
from tensorflow_serving.apis.get_model_metadata_pb2 import (
    GetModelMetadataRequest,
    GetModelMetadataResponse,
    SignatureDefMap,
)
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, GetModelStatusResponse
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse

from lgcap_tf.deploy.protocol import MAX_REQUEST_BYTES, ServingError
from lgcap_tf.deploy.servable import Servable, invalid
from lgcap_tf.deploy.watcher import Watcher
from lgcap_tf.errors import InputError

HOST = "127.0.0.1"
WORKERS = 2  # TensorFlow spreads each request over the cores; more at once would multiply the peak memory
MAX_OPEN_REQUESTS = 64  # running or queued

_GRACE_SECONDS = 30
_MAX_DETAILS = 1024  # longer ones would not fit in a reply's metadata
_OPTIONS = {
    "grpc.so_reuseport": 0,  # or a second server would silently share the port
    "grpc.max_receive_message_length": MAX_REQUEST_BYTES,
    # With a fixed window, the body of a queued request waits in its client.
    "grpc.http2.bdp_probe": 0,
    "grpc.http2.lookahead_bytes": 2**20,
}


class Running(NamedTuple):
    address: str
    watcher: Watcher


@contextmanager
def serving(root: Path, name: str, port: int) -> Iterator[Running]:
    """Serves the highest version in `root`. On the way out, open requests are finished."""
    with ThreadPoolExecutor(WORKERS) as workers:
        server = grpc.server(workers, options=_OPTIONS.items(), maximum_concurrent_rpcs=MAX_OPEN_REQUESTS)
        try:
            port = server.add_insecure_port(f"{HOST}:{port}")
        except RuntimeError as error:
            raise InputError(f"cannot listen on {HOST}:{port}: the port is in use, or reserved") from error
        watcher = Watcher(root)
        service = _Service(name, watcher)
        prediction_service.add_PredictionServiceServicer_to_server(service, server)
        model_service.add_ModelServiceServicer_to_server(service, server)
        server.start()
        try:
            yield Running(f"{HOST}:{port}", watcher)
        finally:
            server.stop(_GRACE_SECONDS).wait()


def _rpc(method: Callable[[Any, Any], Any]) -> Callable[[Any, Any, grpc.ServicerContext], Any]:
    @wraps(method)
    def handle(self: Any, request: Any, context: grpc.ServicerContext) -> Any:
        try:
            if not request.HasField("model_spec"):
                raise invalid("the request has no model_spec")
            return method(self, request)
        except ServingError as error:
            context.abort(error.code, str(error)[:_MAX_DETAILS])

    return handle


class _Service(prediction_service.PredictionServiceServicer, model_service.ModelServiceServicer):
    def __init__(self, name: str, watcher: Watcher) -> None:
        self._name, self._watcher = name, watcher

    @_rpc
    def Predict(self, request: PredictRequest) -> PredictResponse:
        return self._find(request.model_spec).predict(request)

    @_rpc
    def GetModelMetadata(self, request: GetModelMetadataRequest) -> GetModelMetadataResponse:
        if set(request.metadata_field) != {"signature_def"}:
            raise invalid('metadata_field must be "signature_def"')
        servable = self._find(request.model_spec)
        response = GetModelMetadataResponse(
            model_spec={"name": self._name, "version": {"value": servable.number}}
        )
        response.metadata["signature_def"].Pack(SignatureDefMap(signature_def=servable.signatures))
        return response

    @_rpc
    def GetModelStatus(self, request: GetModelStatusRequest) -> GetModelStatusResponse:
        spec, statuses = request.model_spec, self._watcher.statuses
        found = [statuses[number] for number in sorted(statuses, reverse=True) if self._names(spec, number)]
        if not found:
            raise self._not_found(spec)
        return GetModelStatusResponse(model_version_status=found)

    def _find(self, spec: ModelSpec) -> Servable:
        if not spec.name:
            raise invalid("model_spec has no name")
        if spec.HasField("version_label"):
            raise invalid(f'there is no version label "{spec.version_label}"')
        servable = self._watcher.current
        if not self._names(spec, servable.number):
            raise self._not_found(spec)
        return servable

    def _names(self, spec: ModelSpec, number: int) -> bool:
        return spec.name == self._name and (not spec.HasField("version") or spec.version.value == number)

    def _not_found(self, spec: ModelSpec) -> ServingError:
        version = f"version {spec.version.value} of " if spec.HasField("version") else ""
        served = f'version {self._watcher.current.number} of "{self._name}"'
        return ServingError(grpc.StatusCode.NOT_FOUND, f'{version}"{spec.name}" is not served; {served} is')
