import json
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice

import numpy as np
import pytest
import tensorflow as tf
from deploy_fixtures import ROOT, Parrot
from servable_graph import assert_servable
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from lgcap_tf.deploy import export as exporter
from lgcap_tf.deploy import folder
from lgcap_tf.deploy.export import export
from lgcap_tf.errors import InputError

pytest_plugins = ["deploy_fixtures"]


@pytest.fixture(scope="module")
def graph(exported):
    (graph,) = SavedModel.FromString((exported / folder.GRAPH).read_bytes()).meta_graphs
    return graph


def names(root):
    return sorted(path.name for path in root.iterdir())


def test_runs_in_a_session_without_keras_or_this_package(exported, model, charts, questions):
    good = [
        {
            "image_bytes": list(islice(cycle(charts), size)),
            "question": list(islice(cycle(questions[1:]), size)),
        }
        for size in (1, 7, 64)
    ]
    mixed = {
        "image_bytes": [charts[0][:999], charts[0], charts[0]],
        "question": [questions[1], "", questions[1]],
    }
    command = [sys.executable, ROOT / "tests/load_like_the_server.py", exported]
    ran = subprocess.run(command, input=pickle.dumps([*good, mixed]), stdout=subprocess.PIPE, check=True)
    *outputs, last = pickle.loads(ran.stdout)

    for inputs, output in zip(good, outputs, strict=True):
        expected = model.predict(inputs)
        np.testing.assert_allclose(output["probabilities"], expected, atol=1e-4, rtol=0)
        assert {len(column) for column in output.values()} == {len(expected)}  # or batching would fail
    assert last["error"].tolist() == [b"the PNG is truncated or corrupt", b"the question is empty", b""]
    assert last["answer"].tolist() == [b"", b"", outputs[0]["answer"][0]]
    np.testing.assert_allclose(
        last["probabilities"], [[0, 0], [0, 0], *outputs[0]["probabilities"]], atol=1e-4
    )


def test_signature(graph):
    def specs(tensors):
        return {
            name: (info.dtype, tf.TensorShape(info.tensor_shape).as_list()) for name, info in tensors.items()
        }

    assert set(graph.signature_def) == {"serving_default", "__saved_model_init_op"}
    signature, text = graph.signature_def["serving_default"], (tf.string, [None])
    assert specs(signature.inputs) == {"image_bytes": text, "question": text}
    assert specs(signature.outputs) == dict.fromkeys(["answer", "unknown_words", "error"], text) | {
        "probabilities": (tf.float32, [None, 2]),
        "labels": (tf.string, [None, 2]),
        "grounded": (tf.bool, [None]),
    }


def test_the_pinned_server_can_run_it(exported):
    assert_servable(exported)


def test_has_a_format_version_and_warm_up_requests(exported):
    assert json.loads((exported / folder.MANIFEST).read_text())["format_version"] == 1
    records = tf.data.TFRecordDataset(str(exported / "assets.extra/tf_serving_warmup_requests"))
    requests = [PredictionLog.FromString(record.numpy()).predict_log.request for record in records]
    assert 1 <= len(requests) <= 1000
    assert all(set(request.inputs) == {"image_bytes", "question"} for request in requests)


def test_each_weight_is_stored_once(exported, model):
    stored = sum(file.stat().st_size for file in (exported / "variables").iterdir())
    assert stored < 1.2 * sum(weight.numpy().nbytes for weight in model.weights)


def test_takes_the_next_number(tmp_path):
    assert export(Parrot(), tmp_path) == tmp_path / "1"
    (tmp_path / "09").mkdir()
    (tmp_path / "notes.txt").touch()
    assert export(Parrot(), tmp_path) == tmp_path / "10"
    assert names(tmp_path) == ["09", "1", "10", "notes.txt"]


def test_two_exports_that_pick_the_same_number_both_land(tmp_path, monkeypatch):
    both_looked, looked, rename = threading.Barrier(2, timeout=60), set(), type(tmp_path).rename

    def rename_together(source, target):
        if source not in looked:
            looked.add(source)
            both_looked.wait()
        return rename(source, target)

    monkeypatch.setattr(type(tmp_path), "rename", rename_together)
    monkeypatch.setattr(exporter, "_write", lambda word, inputs, path: (path / word.word).mkdir(parents=True))
    with ThreadPoolExecutor(2) as pool:
        versions = list(pool.map(export, [Parrot("a"), Parrot("b")], [tmp_path] * 2))
    assert [names(version) for version in versions] == [["a"], ["b"]]
    assert names(tmp_path) == ["1", "2"]


def test_nothing_appears_until_all_is_written(tmp_path, monkeypatch):
    def interrupt(_):
        assert not folder.list_versions(tmp_path)
        raise KeyboardInterrupt

    monkeypatch.setattr(exporter, "_warm_up_requests", interrupt)
    with pytest.raises(KeyboardInterrupt):
        export(Parrot(), tmp_path)
    assert names(tmp_path) == []


def test_refuses_a_folder_whose_model_takes_other_inputs(tmp_path):
    class Classifier:
        def serve(self, image_bytes):
            return {"answer": image_bytes}

    export(Classifier(), tmp_path)
    (tmp_path / "2").mkdir()
    (tmp_path / "2" / folder.GRAPH).write_text("a broken version does not hide it")
    with pytest.raises(InputError, match=r"1 takes \(image_bytes: .*question: .*another folder"):
        export(Parrot(), tmp_path)
    assert names(tmp_path) == ["1", "2"]


def test_refuses_a_version_or_a_file_as_the_folder(exported):
    with pytest.raises(InputError, match="single SavedModel"):
        export(Parrot(), exported)
    with pytest.raises(InputError, match="not a folder"):
        export(Parrot(), exported / folder.GRAPH)
