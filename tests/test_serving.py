"""The client against `lgcap serve` and, if it is on the PATH, `tensorflow_model_server`; then each alone."""

import base64
import io
import json
import runpy
import shutil
import socket
import subprocess
import sys
import threading
import time
import weakref
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
import tensorflow as tf
import yaml
from deploy_fixtures import ROOT, Parrot
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, wrappers_pb2
from grpc import StatusCode
from PIL import Image
from serving_setup import local_server
from soak import copy_version, mix_cases, soak
from tensorflow_serving.apis import prediction_service_pb2_grpc as prediction_service
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from lgcap_tf.deploy import folder
from lgcap_tf.deploy.client import Client
from lgcap_tf.deploy.export import export
from lgcap_tf.deploy.protocol import MAX_REQUEST_BYTES, MAX_ROWS, ServingError, predict_request, write_tensor
from lgcap_tf.deploy.servable import Servable
from lgcap_tf.deploy.server import MAX_OPEN_REQUESTS, serving
from lgcap_tf.errors import InputError

pytest_plugins = ["deploy_fixtures"]

SERVING = ROOT / "serving"
LGCAP = {"name": "lgcap"}
NO_PROXY = [("grpc.enable_http_proxy", 0)]
TEXT = tf.make_tensor_proto([b"text"])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def status_of(call, *arguments):
    with pytest.raises((grpc.RpcError, ServingError)) as caught:
        call(*arguments)
    return caught.value.code if caught.type is ServingError else caught.value.code()


def assert_same(answers, expected):
    assert [a._replace(probability=0) for a in answers] == [a._replace(probability=0) for a in expected]
    assert [a.probability for a in answers] == pytest.approx([a.probability for a in expected], abs=1e-4)


@pytest.fixture(scope="module")
def served(exported, tmp_path_factory):
    """The folder that the shared `lgcap serve` watches."""
    return shutil.copytree(exported.parent, tmp_path_factory.mktemp("served") / "lgcap")


@pytest.fixture(scope="module")
def local(served):
    with local_server(served) as server:
        yield server
    assert server.process.returncode == 0  # it was sent SIGTERM


@pytest.fixture(scope="module")
def official(exported):
    """The real server's gRPC address and REST URL."""
    if not shutil.which("tensorflow_model_server"):
        pytest.skip("tensorflow_model_server is not on the PATH")
    port, rest_port = free_port(), free_port()
    command = [
        *("tensorflow_model_server", f"--port={port}", f"--rest_api_port={rest_port}"),
        *("--model_name=lgcap", f"--model_base_path={exported.parent}"),
        *("--enable_batching", f"--batching_parameters_file={SERVING / 'batching.config'}"),
    ]
    with subprocess.Popen(command) as process:
        try:
            with grpc.insecure_channel(f"127.0.0.1:{port}", NO_PROXY) as channel:
                grpc.channel_ready_future(channel).result(timeout=120)  # it listens once the model is loaded
            yield f"127.0.0.1:{port}", f"http://127.0.0.1:{rest_port}/v1/models/lgcap"
        finally:
            process.terminate()


@pytest.fixture(params=["lgcap serve", "tensorflow_model_server"])
def address(request):
    if request.param == "lgcap serve":
        return request.getfixturevalue("local").address
    return request.getfixturevalue("official")[0]


@pytest.fixture
def client(address):
    with Client(address) as client:
        yield client


@pytest.fixture
def channel(address):
    with grpc.insecure_channel(address, NO_PROXY) as channel:
        yield channel


class TestEitherServer:
    def test_answers_equal_pythons(self, client, model, charts, questions):
        images, texts = [*charts, charts[0]], [*questions, "Is Octarine the maximum?"]
        answers = client.answer(images, texts)
        assert_same(answers, model.answer(images, texts))
        assert answers[-1].unknown_words == ["octarine"]
        assert client.answer([], []) == []

    def test_takes_paths_pictures_and_arrays(self, client, charts, questions, tmp_path):
        (path := tmp_path / "chart.png").write_bytes(charts[0])
        picture = Image.open(io.BytesIO(charts[0]))
        answers = client.answer([path, str(path), picture, np.asarray(picture)], questions[:1] * 4)
        assert_same(answers, client.answer(charts[:1], questions[:1]) * 4)

    def test_splits_a_batch_with_too_many_rows(self, client, charts, questions):
        times = MAX_ROWS // len(questions) + 1
        assert_same(
            client.answer(charts[:1], questions * times), client.answer(charts[:1], questions) * times
        )

    def test_splits_a_batch_of_photos(self, client, questions):
        noise = np.random.default_rng(0).integers(0, 256, (1500, 1800, 3), np.uint8)
        Image.fromarray(noise).save(photo := io.BytesIO(), "JPEG", quality=100, subsampling=0)
        assert photo.tell() > 10**7 and photo.tell() * len(questions) > MAX_REQUEST_BYTES
        assert len(client.answer([photo.getvalue()], questions)) == len(questions)

    def test_raises_on_a_bad_row_as_python_does(self, client, model, charts, questions, tmp_path):
        (truncated := tmp_path / "truncated.png").write_bytes(charts[0][:999])
        oversized = bytes(MAX_REQUEST_BYTES + 1)
        for image, question in (
            (truncated, "red"),
            (charts[0], ""),
            (oversized, "red"),
            (charts[0], oversized),
        ):
            with pytest.raises(InputError, match="row 1") as remote:
                client.answer([charts[0], image], [questions[0], question])
            with pytest.raises(InputError) as in_process:
                model.answer([charts[0], image], [questions[0], question])
            assert str(remote.value) == str(in_process.value)

    def test_chooses_a_version(self, address, client, charts, questions):
        (version,) = client.versions()
        with Client(address, version=version) as pinned:
            assert pinned.answer(charts[:1], questions[:1])
        for wrong in Client(address, version=version + 1), Client(address, "other"):
            with wrong:
                assert status_of(wrong.answer, charts[:1], questions[:1]) == StatusCode.NOT_FOUND

    def test_command(self, address, client, charts, tmp_path, lgcap):
        (path := tmp_path / "chart.png").write_bytes(charts[0])
        ask = ("client", path, "Is Octarine the maximum?", "--address", address)
        status, out, _ = lgcap(*ask, "--json")
        assert status == 0 and json.loads(out).keys() == {
            "answer",
            "probability",
            "unknown_words",
            "grounded",
        }
        assert "never seen: octarine" in lgcap(*ask)[1]
        status, out, error = lgcap(*ask, "--model-version", 99)
        assert (status, out) == (2, "") and "NOT_FOUND" in error

    def test_replies_in_repeated_fields(self, channel, charts):
        request = predict_request(
            ModelSpec(**LGCAP), {"image_bytes": [b"", charts[0]], "question": [b"red"] * 2}
        )
        request.output_filter.extend(["probabilities", "error"])
        reply = prediction_service.PredictionServiceStub(channel).Predict(request)
        assert (reply.model_spec.name, reply.model_spec.signature_name) == ("lgcap", "serving_default")
        assert reply.model_spec.version.value >= 1
        assert set(reply.outputs) == {"probabilities", "error"}
        assert reply.outputs["error"].string_val == [b"the image is empty", b""]
        assert np.reshape(reply.outputs["probabilities"].float_val, (2, 2)).sum(1) == pytest.approx([0, 1])

    @pytest.mark.parametrize(
        ("change", "status"),
        [
            ({"model_spec": None}, "INVALID_ARGUMENT"),
            ({"model_spec": {"signature_name": "serving_default"}}, "INVALID_ARGUMENT"),
            ({"model_spec": LGCAP | {"version_label": "stable"}}, "INVALID_ARGUMENT"),
            ({"model_spec": LGCAP | {"signature_name": "other"}}, "FAILED_PRECONDITION"),
            ({"inputs": {"question": TEXT}}, "INVALID_ARGUMENT"),
            ({"inputs": {"image_bytes": TEXT, "question": TEXT, "extra": TEXT}}, "INVALID_ARGUMENT"),
            ({"inputs": {"image_bytes": tf.make_tensor_proto([1.0]), "question": TEXT}}, "INVALID_ARGUMENT"),
            ({"inputs": {"image_bytes": tf.make_tensor_proto(b""), "question": TEXT}}, "INVALID_ARGUMENT"),
            (
                {"inputs": {"image_bytes": tf.make_tensor_proto([b""] * 2), "question": TEXT}},
                "INVALID_ARGUMENT",
            ),
            (
                {
                    "inputs": dict.fromkeys(
                        ["image_bytes", "question"], tf.make_tensor_proto([b""] * (MAX_ROWS + 1))
                    )
                },
                "INVALID_ARGUMENT",
            ),
            ({"output_filter": ["other"]}, "INVALID_ARGUMENT"),
            ({"output_filter": ["answer", "answer"]}, "INVALID_ARGUMENT"),
        ],
    )
    def test_status_codes(self, channel, change, status):
        request = {"model_spec": LGCAP, "inputs": {"image_bytes": TEXT, "question": TEXT}} | change
        predict = prediction_service.PredictionServiceStub(channel).Predict
        assert status_of(predict, PredictRequest(**request)).name == status

    def test_metadata(self, channel):
        ask = prediction_service.PredictionServiceStub(channel).GetModelMetadata
        reply = ask(GetModelMetadataRequest(model_spec=LGCAP, metadata_field=["signature_def"]))
        assert reply.metadata["signature_def"].Unpack(signatures := SignatureDefMap())
        assert set(signatures.signature_def["serving_default"].inputs) == {"image_bytes", "question"}
        assert status_of(ask, GetModelMetadataRequest(model_spec=LGCAP)) == StatusCode.INVALID_ARGUMENT

    def test_status(self, channel):
        ask = ModelServiceStub(channel).GetModelStatus
        newest = ask(GetModelStatusRequest(model_spec=LGCAP)).model_version_status[0]
        assert newest.state == ModelVersionStatus.AVAILABLE
        for spec in {"name": "other"}, LGCAP | {"version": {"value": 99}}:
            assert status_of(ask, GetModelStatusRequest(model_spec=spec)) == StatusCode.NOT_FOUND


class TestServeCommand:
    def test_listens_only_on_loopback_and_keeps_its_port(self, local, served, lgcap):
        host, port = local.address.split(":")
        assert host == "127.0.0.1"
        status, _, error = lgcap("serve", served, "--port", port)
        assert status == 2 and "in use" in error

    def test_refuses_a_folder_with_nothing_to_serve(self, exported, tmp_path, lgcap):
        for root, cause in (tmp_path, "no version"), (tmp_path / "no", "not a folder"), (exported, "single"):
            status, _, error = lgcap("serve", root, "--port", 0)
            assert status == 2 and cause in error

    def test_refuses_an_oversized_request(self, local):
        request = predict_request(
            ModelSpec(**LGCAP), {"image_bytes": [bytes(MAX_REQUEST_BYTES)], "question": [b""]}
        )
        with grpc.insecure_channel(local.address, NO_PROXY) as channel:
            predict = prediction_service.PredictionServiceStub(channel).Predict
            assert status_of(predict, request) == StatusCode.RESOURCE_EXHAUSTED

    @pytest.mark.skipif(sys.platform != "linux", reason="reads the server's memory from /proc")
    def test_soak(self, local, served, model, charts, questions):
        cases = mix_cases(charts, questions, model.answer(charts, questions))
        counts, samples = soak(local, cases, 200, lambda: copy_version(served / "1", served / "2"))
        assert set(counts) == {"answered", "refused"} and counts.total() >= 200
        assert samples[-1].version == 2
        assert samples[-1].megabytes < samples[0].megabytes + 150


class TestServer:
    """In this process, where a test decides when the folder is looked at."""

    @pytest.fixture
    def running(self, tmp_path):
        export(Parrot("first"), tmp_path)
        with serving(tmp_path, "lgcap", 0) as running:
            yield running

    @pytest.fixture
    def gate(self, monkeypatch):
        """Holds requests inside the server until `gate.open` is set."""
        gate, predict = SimpleNamespace(reached=threading.Event(), open=threading.Event()), Servable.predict

        def held(servable, request):
            if request.model_spec.name:  # a warm-up request has none
                gate.reached.set()
                gate.open.wait(60)
            return predict(servable, request)

        monkeypatch.setattr(Servable, "predict", held)
        return gate

    @staticmethod
    def word(running):
        with Client(running.address, retries=0) as client:
            return client.answer([b""], [""])[0].text

    def test_a_request_outlives_its_version_which_is_then_freed(self, running, gate, tmp_path):
        old = weakref.ref(running.watcher.current)
        with ThreadPoolExecutor() as pool:
            under_way = pool.submit(self.word, running)
            assert gate.reached.wait(60)
            export(Parrot("second"), tmp_path)
            running.watcher.refresh()
            gate.open.set()
        assert (under_way.result(), self.word(running)) == ("first", "second")
        assert old() is None

    @pytest.mark.parametrize(
        ("file", "content"),
        [(folder.GRAPH, b"half"), (folder.WARM_UP, b"x" * 99), (folder.MANIFEST, b'{"format_version": 2}')],
    )
    def test_survives_a_broken_version_and_loads_it_once_mended(self, running, tmp_path, file, content):
        path = export(Parrot("second"), tmp_path) / file
        whole = path.read_bytes()
        path.write_bytes(content)
        running.watcher.refresh()
        assert self.word(running) == "first"
        status = running.watcher.statuses[2]
        assert status.state == ModelVersionStatus.END and status.status.error_message

        path.write_bytes(whole)
        running.watcher.refresh()
        assert self.word(running) == "second"

    def test_removing_a_version_rolls_back(self, running, tmp_path):
        second = export(Parrot("second"), tmp_path)
        running.watcher.refresh()
        for removed in second, tmp_path:
            shutil.rmtree(removed)
            running.watcher.refresh()
            assert self.word(running) == "first"

    def test_the_queue_is_bounded(self, running, gate):
        request = predict_request(ModelSpec(**LGCAP), {"image_bytes": [b""], "question": [b""]})
        with grpc.insecure_channel(running.address, NO_PROXY) as channel:
            predict = prediction_service.PredictionServiceStub(channel).Predict
            replies = [predict.future(request, timeout=60) for _ in range(MAX_OPEN_REQUESTS + 1)]
            while not any(reply.done() for reply in replies):
                time.sleep(0.01)
            gate.open.set()
            codes = Counter(reply.code() for reply in replies)
        assert codes == {StatusCode.OK: MAX_OPEN_REQUESTS, StatusCode.RESOURCE_EXHAUSTED: 1}

    def test_stopping_finishes_open_requests(self, gate, tmp_path):
        export(Parrot("first"), tmp_path)
        with ThreadPoolExecutor() as pool, serving(tmp_path, "lgcap", 0) as running:
            under_way = pool.submit(self.word, running)
            assert gate.reached.wait(60)
            threading.Timer(0.2, gate.open.set).start()
        assert under_way.result() == "first"


class Scripted(prediction_service.PredictionServiceServicer):
    """Fails with each status of its script in turn, then answers."""

    def __init__(self, *script):
        self.script, self.calls = script, 0

    def Predict(self, request, context):
        self.calls += 1
        if self.calls <= len(self.script):
            context.abort(self.script[self.calls - 1], "as scripted,\non two lines")
        reply = PredictResponse()
        for name, values in Parrot().serve(None, tf.constant([""])).items():
            write_tensor(reply.outputs[name], values.numpy())
        return reply

    @contextmanager
    def listening(self, credentials=None):
        server = grpc.server(ThreadPoolExecutor(1))
        prediction_service.add_PredictionServiceServicer_to_server(self, server)
        port = server.add_secure_port("127.0.0.1:0", credentials or grpc.insecure_server_credentials())
        server.start()
        yield f"127.0.0.1:{port}"
        server.stop(None).wait()


class TestClient:
    LARGE = ([bytes(2**20)], ["red"])  # above gRPC's default limit on what it keeps for a retry

    def test_retries_while_the_server_is_down_or_busy(self):
        server = Scripted(StatusCode.UNAVAILABLE, StatusCode.RESOURCE_EXHAUSTED)
        with server.listening() as address, Client(address) as client:
            assert client.answer(*self.LARGE)[0].text == "yes"
        assert server.calls == 3

    @pytest.mark.parametrize(
        ("status", "retries", "calls"),
        [(StatusCode.UNAVAILABLE, 0, 1), (StatusCode.UNAVAILABLE, 2, 3), (StatusCode.INVALID_ARGUMENT, 2, 1)],
    )
    def test_retries_are_bounded(self, status, retries, calls):
        server = Scripted(*[status] * 9)
        with server.listening() as address, Client(address, retries=retries) as client:
            assert status_of(client.answer, *self.LARGE) == status
        assert server.calls == calls

    def test_a_silent_or_absent_server_gives_one_line(self, lgcap):
        with socket.socket() as silent:
            silent.bind(("127.0.0.1", 0))
            address = f"127.0.0.1:{silent.getsockname()[1]}"
            ask = ("client", __file__, "red", "--address", address, "--retries", 0)
            status, _, error = lgcap(*ask)
            assert status == 2 and error.startswith(f"lgcap: error: {address} is unavailable")
            silent.listen()
            assert lgcap(*ask, "--timeout", 0.2) == (
                2,
                "",
                f"lgcap: error: {address} did not answer in 0.2 s",
            )

    def test_loopback_bypasses_a_proxy(self, monkeypatch):
        with socket.create_server(("127.0.0.1", 0)) as proxy, Scripted().listening() as address:
            monkeypatch.setenv("grpc_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
            for name in ("no_grpc_proxy", "no_proxy"):
                monkeypatch.delenv(name, raising=False)
            for host in ("127.0.0.1", "localhost"):
                with Client(address.replace("127.0.0.1", host), timeout=10) as client:
                    assert client.answer([b""], ["red"])

    @pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
    def test_tls(self, tmp_path, lgcap):
        key, cert = tmp_path / "key.pem", tmp_path / "cert.pem"
        command = (
            "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        )
        subprocess.run([*command.split(), "-keyout", key, "-out", cert], check=True, capture_output=True)
        mutual = grpc.ssl_server_credentials([(key.read_bytes(), cert.read_bytes())], cert.read_bytes(), True)
        identity = ("--key", key, "--cert", cert)
        with Scripted().listening(mutual) as address:
            ask = ("client", __file__, "red", "--address", address, "--retries", 0)
            assert lgcap(*ask, "--ca", cert, *identity)[:2] == (0, "yes (100.0%)\n")
            for lacking in (), ("--tls", *identity), ("--ca", cert):
                status, _, error = lgcap(*ask, *lacking)
                assert status == 2 and "is unavailable" in error
            assert "go together" in lgcap(*ask, "--key", key)[2]
            assert "not a PEM" in lgcap(*ask, "--ca", ROOT / "pyproject.toml")[2]

    @pytest.mark.parametrize(
        "arguments",
        [
            *({"address": address} for address in ("localhost", "http://localhost:8500", "localhost:99999")),
            *({"timeout": timeout} for timeout in (0, float("nan"), float("inf"))),
            *({"retries": retries} for retries in (-1, 5)),
            {"version": -1},
        ],
    )
    def test_refuses_bad_settings(self, arguments):
        with pytest.raises(InputError, match=next(iter(arguments))):
            Client(**arguments)


def batching_parameters():
    """`tensorflow-serving-api` leaves this message out, so we declare the fields that the config uses."""
    fields = ["max_batch_size", "batch_timeout_micros", "max_enqueued_batches", "num_batch_threads"]
    declared = [
        {"name": name, "number": number, "type_name": ".google.protobuf.Int64Value"}
        for number, name in enumerate(fields, 1)
    ]
    file = descriptor_pb2.FileDescriptorProto(
        name="batching.proto",
        dependency=[wrappers_pb2.DESCRIPTOR.name],
        message_type=[{"name": "BatchingParameters", "field": declared}],
    )
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(wrappers_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("BatchingParameters"))()


class TestServingFolder:
    ask_over_rest = staticmethod(runpy.run_path(str(SERVING / "rest_example.py"))["ask"])

    def test_the_configs_parse_and_fit_together(self):
        models = text_format.Parse((SERVING / "models.config").read_text(), ModelServerConfig())
        batching = text_format.Parse((SERVING / "batching.config").read_text(), batching_parameters())
        service = yaml.safe_load((SERVING / "compose.yaml").read_text())["services"]["lgcap"]
        (config,) = models.model_config_list.config
        assert (config.name, config.base_path) == ("lgcap", service["volumes"][0]["target"])
        assert batching.max_batch_size.value == MAX_ROWS
        assert service["ports"] == ["127.0.0.1:8500:8500", "127.0.0.1:8501:8501"]

    def test_the_rest_example_sends_the_documented_form(self):
        class Echo(BaseHTTPRequestHandler):
            def do_POST(self):
                (row,) = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["instances"]
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps({"predictions": [row | {"path": self.path}]}).encode())

        with HTTPServer(("127.0.0.1", 0), Echo) as server:
            threading.Thread(target=server.handle_request, daemon=True).start()
            sent = self.ask_over_rest(
                f"http://127.0.0.1:{server.server_port}/v1/models/lgcap", b"\xff", "red"
            )
        image = {"b64": base64.b64encode(b"\xff").decode()}
        assert sent == {"image_bytes": image, "question": "red", "path": "/v1/models/lgcap:predict"}

    def test_the_rest_example_gets_an_answer(self, official, model, charts, questions):
        prediction = self.ask_over_rest(official[1], charts[0], questions[0])
        assert prediction["answer"] == model.answer(charts[:1], questions[:1])[0].text
