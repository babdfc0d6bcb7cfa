"""What the pinned TensorFlow Serving needs of an exported graph."""

from pathlib import Path

from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from lgcap_tf.deploy import folder

ROOT = Path(__file__).parents[1]


def assert_servable(version):
    """The server has every op and attribute, and neither Python nor XLA."""
    graph = SavedModel.FromString((version / folder.GRAPH).read_bytes()).meta_graphs[0].graph_def
    functions = graph.library.function
    nodes = [*graph.node, *(node for function in functions for node in function.node_def)]

    header, *lines = (ROOT / "tests/serving_ops.txt").read_text().splitlines()
    assert f"FROM {header.split()[1]}\n" in (ROOT / "serving/Dockerfile").read_text()
    known = {op: set(attributes) for op, *attributes in map(str.split, lines) if op != "#"}
    assert not (ops := {node.op for node in nodes} - set(known)), ops
    # An attribute at its default is not saved, and one that starts with "_" is not checked on loading.
    used = {(node.op, name) for node in nodes for name in node.attr if not name.startswith("_")}
    assert not (attributes := {(op, name) for op, name in used if name not in known[op]}), attributes

    assert not [node.op for node in nodes if "PyFunc" in node.op or node.op.startswith("Xla")]
    for part in (*nodes, *functions):
        assert "_XlaMustCompile" not in part.attr or not part.attr["_XlaMustCompile"].b
