"""Asks TensorFlow Serving, or `lgcap serve`, over gRPC."""

import ipaddress
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from lgcap_tf.deploy.protocol import MAX_REQUEST_BYTES, MAX_ROWS, SIGNATURE, ServingError, predict_request
from lgcap_tf.errors import InputError
from lgcap_tf.images.decode import MAX_BYTES
from lgcap_tf.language.stanza_parser import StanzaParser
from lgcap_tf.tasks import Answer
from lgcap_tf.tasks.given_trees import TREE_INPUTS, note_other_models, write_trees
from lgcap_tf.tasks.inputs import ImageLike, batch_by_image, pair_up, raise_refusals
from lgcap_tf.tasks.views import mean_over_views
from lgcap_tf.tasks.words import MAX_QUESTION_BYTES

MAX_RETRIES = 4  # gRPC's own ceiling
MAX_TIMEOUT = 86_400

_ROW_BYTES = 2 * MAX_QUESTION_BYTES  # more than a row takes beside its image


class Client:
    """A connection that threads may share.

    `version` is the newest unless given. `timeout` is each request's deadline in seconds, retries included.
    A request is retried only if the server is unreachable or busy.
    For TLS, pass `grpc.ssl_channel_credentials()` as `credentials`.
    `stanza_dir` holds stanza's models, for a served model that was trained with them.
    """

    def __init__(
        self,
        address: str = "127.0.0.1:8500",
        name: str = "lgcap",
        *,
        version: int | None = None,
        timeout: float = 30.0,
        retries: int = 3,
        credentials: grpc.ChannelCredentials | None = None,
        stanza_dir: str | os.PathLike[str] | None = None,
    ) -> None:
        if not 0 < timeout <= MAX_TIMEOUT:
            raise InputError(f"the timeout must be above 0 and at most {MAX_TIMEOUT} seconds, not {timeout}")
        if retries not in range(MAX_RETRIES + 1):
            raise InputError(f"retries must be from 0 to {MAX_RETRIES}, not {retries}")
        if version is not None and not 0 <= version < 2**63:
            raise InputError(f"there can be no version {version}")
        self._address, self._timeout = address, timeout
        self._spec = ModelSpec(name=name, version=None if version is None else {"value": version})
        options = [("grpc.enable_http_proxy", not _is_loopback(address)), *_retry_options(retries).items()]
        self._channel = (
            grpc.secure_channel(address, credentials, options)
            if credentials
            else grpc.insecure_channel(address, options)
        )
        self._predict = PredictionServiceStub(self._channel).Predict
        self._status = ModelServiceStub(self._channel).GetModelStatus
        self._metadata = PredictionServiceStub(self._channel).GetModelMetadata
        self._stanza = StanzaParser(None if stanza_dir is None else Path(stanza_dir))
        self._sends_trees = False

    def answer(self, images: Sequence[ImageLike], questions: Sequence[str]) -> list[Answer]:
        """Like `model.answer`. A batch over the limits on rows or bytes is sent as several requests."""
        images, texts = pair_up(images, questions)
        sends_trees = self._sends_trees
        try:
            return self._answer(images, texts, sends_trees)
        except ServingError as error:
            # Only a refusal prompts a look at the metadata, so a plain-text model never waits for it.
            if error.code != grpc.StatusCode.INVALID_ARGUMENT or self._takes_trees() == sends_trees:
                raise
        self._sends_trees = not sends_trees
        return self._answer(images, texts, not sends_trees)

    def classify(self, images: Sequence[ImageLike]) -> list[Answer]:
        """Like `model.classify`. Meshes are rendered here, and their views sent."""
        labels: list[bytes] = []

        def ask(files: list[bytes]) -> tuple[np.ndarray, Sequence[bytes]]:
            outputs = self._call(self._predict, predict_request(self._spec, {"image_bytes": files})).outputs
            probabilities = tf.make_ndarray(outputs["probabilities"])
            theirs = outputs["labels"].string_val[: probabilities.shape[1]]
            if labels and labels != theirs:
                raise ServingError(grpc.StatusCode.ABORTED, "a new version changed the labels: ask again")
            labels[:] = theirs
            return probabilities, outputs["error"].string_val

        rows = mean_over_views(ask, images, MAX_ROWS)
        return [Answer(labels[row.argmax()].decode(), float(row.max()), []) for row in rows]

    def versions(self) -> list[int]:
        """The versions of the model that can be asked now."""
        reply = self._call(self._status, GetModelStatusRequest(model_spec={"name": self._spec.name}))
        statuses = reply.model_version_status
        return sorted(status.version for status in statuses if status.state == ModelVersionStatus.AVAILABLE)

    def close(self) -> None:
        self._channel.close()
        self._stanza.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _takes_trees(self) -> bool:
        request = GetModelMetadataRequest(model_spec=self._spec, metadata_field=["signature_def"])
        signatures = SignatureDefMap()
        try:
            self._call(self._metadata, request).metadata["signature_def"].Unpack(signatures)
        except ServingError:  # the refusal that led here says more
            return self._sends_trees
        return set(TREE_INPUTS) <= set(signatures.signature_def[SIGNATURE].inputs)

    def _answer(self, images: Sequence[ImageLike], texts: Sequence[bytes], with_trees: bool) -> list[Answer]:
        # One byte past a limit is enough for the model to refuse the row in its own words.
        columns = {"question": [text[: MAX_QUESTION_BYTES + 1] for text in texts]}
        if with_trees:
            columns.update(zip(TREE_INPUTS, write_trees(self._stanza, columns["question"]), strict=True))
        answers = {}
        for rows, request in self._requests(images, columns):
            outputs = self._call(self._predict, request).outputs
            raise_refusals(images, rows, outputs["error"].string_val)
            if with_trees:
                note_other_models(outputs["stanza_models"].string_val[0].decode(), self._stanza.fingerprint())
            replies = (outputs[name].string_val for name in ("answer", "unknown_words"))
            best = tf.make_ndarray(outputs["probabilities"]).max(axis=1)
            flags = outputs["grounded"].bool_val if "grounded" in outputs else [None] * len(rows)
            for row, probability, grounded, text, unknown in zip(rows, best, flags, *replies, strict=True):
                answers[row] = Answer(text.decode(), float(probability), unknown.decode().split(), grounded)
        return [answers[row] for row in range(len(texts))]

    def _requests(
        self, images: Sequence[ImageLike], columns: dict[str, list[bytes]]
    ) -> Iterator[tuple[list[int], PredictRequest]]:
        for files, image, rows in batch_by_image(images, MAX_ROWS):
            files = [file[: MAX_BYTES + 1] for file in files]
            step = MAX_REQUEST_BYTES // (max(map(len, files)) + _ROW_BYTES)
            for part in (slice(start, start + step) for start in range(0, len(rows), step)):
                inputs = {name: [column[row] for row in rows[part]] for name, column in columns.items()}
                inputs["image_bytes"] = [files[place] for place in image[part]]
                yield rows[part], predict_request(self._spec, inputs)

    def _call(self, method: grpc.UnaryUnaryMultiCallable, request: Any) -> Any:
        try:
            return method(request, timeout=self._timeout)
        except grpc.RpcError as error:
            code, details = error.code(), " ".join((error.details() or "").split())
            cause = re.sub(r".*last error: \w+: (ipv[46]:\S+ )?", "", details)
            message = {
                grpc.StatusCode.UNAVAILABLE: f"{self._address} is unavailable: {cause}",
                grpc.StatusCode.DEADLINE_EXCEEDED: f"{self._address} did not answer in {self._timeout:g} s",
            }.get(code, f"{self._address} replied {code.name}: {details}")
            raise ServingError(code, message) from None


def _retry_options(retries: int) -> dict[str, int | str]:
    policy = {
        "maxAttempts": retries + 1,
        "initialBackoff": "0.2s",
        "maxBackoff": "2s",
        "backoffMultiplier": 2,
        "retryableStatusCodes": ["UNAVAILABLE", "RESOURCE_EXHAUSTED"],
    }
    methods = [{"name": [{}], "retryPolicy": policy}] if retries else []
    return {
        "grpc.service_config": json.dumps({"methodConfig": methods}),
        "grpc.per_rpc_retry_buffer_size": MAX_REQUEST_BYTES,  # or nothing over 256 KiB would be retried
        # By default, a server that restarts could go unnoticed for two minutes.
        "grpc.initial_reconnect_backoff_ms": 100,
        "grpc.max_reconnect_backoff_ms": 1000,
        "grpc.use_local_subchannel_pool": 1,  # a new client does not inherit another's wait
    }


def _is_loopback(address: str) -> bool:
    try:
        parts = urlsplit(f"//{address}")
        host = parts.hostname if parts.port and parts.netloc == address else None
    except ValueError:
        host = None
    if not host:
        raise InputError(f'the address must be HOST:PORT, not "{address}"')
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
