"""Files that are old, damaged or not to be trusted."""

import contextlib
import gzip
import random
import shutil
from pathlib import Path

import fsspec
import numpy as np
import pytest
from google.protobuf import text_format

import rayflow as tf
from rayflow.interchange import describe, read_graph

FILES = Path(__file__).parent / "files"
REAL = Path(__file__).parents[1] / "conformance" / "tf_files"
FLOAT = "attr { key: 'T' value { type: DT_FLOAT } }"


def graph_def(text):
    return text_format.Parse(text, tf.GraphDef())


def constant(name, tensor, dtype="DT_FLOAT"):
    value = f"attr {{ key: 'value' value {{ tensor {{ dtype: {dtype} {tensor} }} }} }}"
    return f"node {{ name: '{name}' op: 'Const' attr {{ key: 'dtype' value {{ type: {dtype} }} }} {value} }}"


def test_all_unknown_ops_are_listed_and_nothing_is_added(tmp_path):
    unknown = graph_def(
        "node { name: 'a' op: 'Fancy' } node { name: 'b' op: 'Other' } node { name: 'c' op: 'CudnnRNN' }"
    )
    with pytest.raises(tf.errors.NotFoundError, match="Fancy, Other, CudnnRNN"):
        tf.import_graph_def(unknown)
    assert not tf.get_default_graph().get_operations()
    assert describe(tf.train.write_graph(unknown, tmp_path, "any name")).endswith(
        "lacks:\n  Fancy\n  Other\n  CudnnRNN"
    )


def test_old_ops_without_their_later_attributes():
    old = f"""
        versions {{ producer: 9 }}
        node {{ name: 'x' op: 'Placeholder' attr {{ key: 'dtype' value {{ type: DT_FLOAT }} }}
                attr {{ key: 'shape' value {{ shape {{ }} }} }} }}
        {constant("axis", "int_val: 1", "DT_INT32")}
        {constant("two", "float_val: 2")}
        node {{ name: 'both' op: 'Concat' input: ['axis', 'x', 'x'] attr {{ key: 'N' value {{ i: 2 }} }} {FLOAT} }}
        node {{ name: 'mul' op: 'Div' input: ['both', 'two'] {FLOAT} }}
        node {{ name: 'Mul' op: 'MatMul' input: ['x', 'mul'] {FLOAT} }}
        node {{ name: 'y' op: 'Inv' input: 'Mul' {FLOAT} }}
    """
    tf.import_graph_def(graph_def(old), name="")
    assert tf.Session().run(["Mul:0", "y:0"], {"x:0": [[2]]})[1].tolist() == [[0.5, 0.5]]


def test_an_attribute_that_would_be_ignored_stops_the_op():
    cast = "attr { key: 'SrcT' value { type: DT_FLOAT } } attr { key: 'DstT' value { type: DT_HALF } }"
    node = f"node {{ name: 'y' op: 'Cast' input: 'x' {cast} attr {{ key: 'Truncate' value {{ b: true }} }} }}"
    tf.import_graph_def(graph_def(constant("x", "float_val: 1") + node), name="")
    with pytest.raises(tf.errors.UnimplementedError, match="Truncate=True"):
        tf.Session().run("y:0")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"node {{ name: 'a' op: 'Neg' input: 'a' {FLOAT} }}", "cycle through 'a'"),
        (f"node {{ name: 'a' op: 'Neg' input: 'gone' {FLOAT} }}", "'gone', which is not in the graph"),
        ("node { name: 'a' op: 'NoOp' } node { name: 'a' op: 'NoOp' }", "not unique"),
        ("node { name: 'a\\n' op: 'NoOp' }", "not valid"),
        (constant("a", "tensor_shape { dim { size: 9999999999 } }"), "'a'.*the limit is"),
        (constant("a", "tensor_shape { dim { size: 499999999 } } float_val: [1, 2]"), "'a'.*more than a file holds"),
        (
            constant("x", "") + f"node {{ name: 'a' op: 'Unpack' input: 'x' {FLOAT} "
            "attr { key: 'num' value { i: 9999999999 } } }",
            "'a'.*the limit is",
        ),
        (
            "node { name: 'a' op: 'f' } library { function { signature { name: 'f' } "
            "node_def { name: 'b' op: 'f' } } }",
            "nest 20 deep",
        ),
    ],
)
def test_a_bad_node_is_named(text, cause):
    with pytest.raises(ValueError, match=cause):
        tf.import_graph_def(graph_def(text))


def test_only_a_trusted_graph_writes_files(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.write_file(str(tmp_path / "out"), "text", name="write")
    path = tf.train.write_graph(graph, tmp_path, "graph.pb", as_text=False)
    assert "write  WriteFile writes" in describe(path)
    tf.import_graph_def(graph.as_graph_def(), name="wary")
    tf.import_graph_def(graph.as_graph_def(), name="trusting", trusted=True)
    with tf.Session() as sess:
        with pytest.raises(tf.errors.UnimplementedError, match="trusted=True"):
            sess.run("wary/write")
        assert not (tmp_path / "out").exists()
        sess.run("trusting/write")
    assert (tmp_path / "out").read_text() == "text"


def through_a_reader(path):
    queue = tf.FIFOQueue(1, tf.string)
    with tf.control_dependencies([queue.enqueue(path)]):
        return tf.WholeFileReader().read(queue).value


def through_a_dataset(path):
    iterator = tf.data.TextLineDataset(path).make_initializable_iterator()
    with tf.control_dependencies([iterator.initializer]):
        return iterator.get_next()


@pytest.mark.parametrize("read", [tf.read_file, through_a_reader, through_a_dataset])
def test_only_a_trusted_graph_opens_urls(tmp_path, read):
    url = f"memory://{tmp_path.name}/in"
    for path in (url, tmp_path / "in"):
        with fsspec.open(path, "w") as file:
            file.write("text")
    with tf.Graph().as_default() as graph:
        tf.identity(read(tf.placeholder(tf.string, [], "path")), "text")
    tf.import_graph_def(graph.as_graph_def(), name="wary")
    tf.import_graph_def(graph.as_graph_def(), name="trusting", trusted=True)
    with tf.Session() as sess:
        assert sess.run("wary/text:0", {"wary/path:0": str(tmp_path / "in")}) == b"text"
        assert sess.run("trusting/text:0", {"trusting/path:0": url}) == b"text"
        with pytest.raises(tf.errors.PermissionDeniedError, match="trusted=True"):
            sess.run("wary/text:0", {"wary/path:0": url})


def test_a_downloaded_folder_is_restored_and_saved_into_without_harm(tmp_path):
    folder = shutil.copytree(REAL / "convnet", tmp_path / "model")
    (folder / "checkpoint").write_text('model_checkpoint_path: "/home/author/run/model-3"\n')
    theirs = {path: path.read_bytes() for path in folder.iterdir()}
    path = tf.train.latest_checkpoint(folder)
    saver = tf.train.import_meta_graph(f"{path}.meta")
    with tf.Session() as sess:
        saver.restore(sess, path)
        for step in range(3, 10):
            saver.save(sess, folder / "model", step)
    assert {path: path.read_bytes() for path in theirs} == theirs
    assert tf.train.latest_checkpoint(folder) == str(folder / "model-9")
    with pytest.raises(tf.errors.NotFoundError, match="conv/kernel"):
        tf.train.load_variable(path, "conv/kernels")


@pytest.mark.parametrize("name", ["model.meta", "model.pb", "model.index", "model.ckpt", "checkpoint"])
def test_an_oversized_file_is_refused_by_name(tmp_path, name):
    with open(tmp_path / name, "wb") as file:
        file.truncate(3 << 30)
    with pytest.raises(tf.errors.DataLossError, match=name):
        describe(tmp_path if name == "checkpoint" else tmp_path / name)


def damaged(content, rng):
    if rng.random() < 0.25:
        return content[: rng.randrange(len(content))]
    altered = bytearray(content)
    for _ in range(rng.choice([1, 1, 3])):
        altered[rng.randrange(len(altered))] = rng.choice([rng.randrange(256), rng.randrange(48, 58), 0xFF])
    return bytes(altered)


@pytest.mark.parametrize(
    ("source", "prefix"),
    [
        (REAL / "convnet" / "model-3.index", "model-3"),
        (REAL / "convnet" / "model-3.data-00000-of-00001", "model-3"),
        (REAL / "convnet" / "checkpoint", ""),
        (FILES / "single.ckpt", "single.ckpt"),
    ],
    ids=["index", "data", "list", "single file"],
)
def test_a_damaged_checkpoint_is_refused_by_name_or_gives_what_was_saved(tmp_path, source, prefix):
    folder, rng = shutil.copytree(REAL / "convnet", tmp_path / "model"), random.Random(0)

    def values(content):
        (folder / source.name).write_bytes(content)
        reader = tf.train.load_checkpoint(folder / prefix)
        return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}

    saved, refused = values(source.read_bytes()), 0
    for _ in range(100):
        try:
            np.testing.assert_equal(values(damaged(source.read_bytes(), rng)), saved)
        except (tf.OpError, ValueError) as error:
            assert str(folder) in str(error)
            refused += 1
    assert refused > 20


@pytest.mark.parametrize(
    "source",
    [
        REAL / "recurrent.pb",
        REAL / "convnet.pbtxt",
        REAL / "convnet" / "model-3.meta",
        FILES / "input_pipeline.meta.gz",
        Path(__file__).parent / "version_1" / "model.meta",
    ],
    ids=lambda path: path.name,
)
def test_a_damaged_graph_is_refused_with_a_clear_error_or_imported(tmp_path, source):
    content = gzip.decompress(source.read_bytes()) if source.suffix == ".gz" else source.read_bytes()
    path, rng, refused = tmp_path / source.name.removesuffix(".gz"), random.Random(0), 0
    for _ in range(40):
        path.write_bytes(damaged(content, rng))
        with contextlib.suppress(tf.errors.DataLossError, ValueError):
            describe(path)
        try:
            with tf.Graph().as_default():
                if path.suffix == ".meta":
                    tf.train.import_meta_graph(path)
                else:
                    tf.import_graph_def(read_graph(path))
        except (tf.errors.DataLossError, tf.errors.NotFoundError, ValueError) as error:
            assert str(path) in str(error) or path.suffix != ".meta"
            refused += 1
    assert refused > 10
