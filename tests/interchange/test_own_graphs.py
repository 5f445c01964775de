"""What rayflow writes, it reads back."""

import json
from pathlib import Path

import numpy as np
import pytest
from models import embedding, mlp, recurrent

import rayflow as tf
from rayflow.interchange import describe, read_graph

VERSION_1 = Path(__file__).parent / "version_1"
X = np.linspace(-1, 1, 12, dtype=np.float32).reshape(2, 3, 2)


def small_model():
    """`version_1/model` is this, saved after its initializer. Never write that again: later versions must read it."""
    x, w = tf.placeholder(tf.float32, [None, 3, 2], "x"), tf.Variable([0.5, -1.0], name="w")
    offset = tf.data.Dataset.range(9).map(lambda n: tf.to_float(n) / 2).make_one_shot_iterator().get_next()
    rows = tf.map_fn(lambda row: tf.cond(row[0, 0] > 0, lambda: row * w, lambda: -row), x)
    loss = tf.reduce_sum(tf.square(rows + offset), name="loss")
    tf.train.GradientDescentOptimizer(0.1).minimize(loss, name="train")


def losses(sess):
    return [sess.run(["loss:0", "train"], {"x:0": X})[0] for _ in range(3)]


def copied(graph_def, **options):
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.GraphDef.FromString(graph_def.SerializeToString()), name="", **options)
    return tf.Session(graph=graph)


def test_the_first_version_of_the_format_still_opens():
    with tf.Graph().as_default(), tf.Session() as sess:
        small_model()
        sess.run(tf.global_variables_initializer())
        expected = losses(sess)
    saver = tf.train.import_meta_graph(VERSION_1 / "model.meta")
    with tf.Session() as sess:
        saver.restore(sess, VERSION_1 / "model")
        np.testing.assert_allclose(losses(sess), expected, rtol=1e-6)


def test_a_later_version_of_the_format_is_refused():
    graph_def = read_graph(VERSION_1 / "model.meta").graph_def
    notes = next(node.attr["_rayflow"] for node in graph_def.node if "_rayflow" in node.attr)
    notes.s = json.dumps(json.loads(notes.s) | {"version": 2}).encode()
    with pytest.raises(ValueError, match="Upgrade rayflow"):
        tf.import_graph_def(graph_def)


@pytest.mark.parametrize("as_text", [False, True])
def test_a_meta_graph_trains_like_its_original_and_is_written_the_same_again(tmp_path, as_text):
    small_model()
    first = tf.train.export_meta_graph(tmp_path / "new" / "m.meta", as_text=as_text, strip_default_attrs=as_text)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        expected = losses(sess)
    with tf.Graph().as_default() as graph, tf.Session() as sess:
        tf.train.import_meta_graph(tmp_path / "new" / "m.meta")
        sess.run(tf.global_variables_initializer())
        assert losses(sess) == expected
        again = {node.name: (node.op, node.input) for node in graph.as_graph_def().node}
    assert all(again[node.name] == (node.op, node.input) for node in first.graph_def.node)


def test_an_imported_loop_can_be_differentiated_twice():
    x = tf.placeholder(tf.float32, [], "x")
    tf.identity(tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * x), [0, 1.0])[1], "cube")
    with copied(tf.get_default_graph().as_graph_def()) as sess:
        x, cube = map(sess.graph.get_tensor_by_name, ["x:0", "cube:0"])
        assert sess.run(tf.gradients(tf.gradients(cube, x), x), {x: 2}) == [12]


@pytest.mark.parametrize("seed", [0, 7])
def test_seeds_survive(seed):
    values = tf.random_normal([4], seed=seed)
    with tf.Session() as sess, copied(sess.graph_def) as copy:
        np.testing.assert_array_equal(copy.run(values.name), sess.run(values))


def test_a_graph_is_imported_into_a_loop():
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [], "x")
        tf.identity(tf.cond(x > 1, lambda: x * x, lambda: -x), "y")
    ys = tf.map_fn(lambda x: tf.import_graph_def(graph.as_graph_def(), {"x": x}, ["y:0"])[0], tf.constant([1.0, 3.0]))
    assert tf.Session().run(ys).tolist() == [-1, 9]


def test_every_type_of_op_is_known_to_a_process_that_only_imports_a_graph(run_python):
    run_python("""
        import importlib, pkgutil
        import rayflow.interchange
        from rayflow.graph.registry import OP_DEFS

        known = set(OP_DEFS)
        for package in "data layers ops parallel queues summary train".split():
            path = importlib.import_module(f"rayflow.{package}").__path__
            for module in pkgutil.walk_packages(path, f"rayflow.{package}."):
                importlib.import_module(module.name)
        assert known == set(OP_DEFS), set(OP_DEFS) - known
    """)


def parallel_model(model, strategy):
    """Builds a parallel step, and gives a function that trains it in any session, by its names."""
    tf.set_random_seed(1)
    loss, batch, feeds = model()
    step = tf.parallel.minimize(tf.train.AdamOptimizer(0.01), loss, batch, strategy)

    def train(sess):
        rng = np.random.default_rng(0)
        batches = [{tensor.name: value for tensor, value in feeds(rng, size).items()} for size in (7, 1, 4)]
        return [sess.run([step.loss.name, step.train_op.name], batch)[0] for batch in batches]

    return train


@pytest.mark.parametrize(
    ("model", "strategy"),
    [
        (mlp, tf.parallel.DataParallel(2)),
        (embedding, tf.parallel.ParameterServer(1, servers=2)),
        (recurrent, tf.parallel.Pipeline(1, microbatches=2)),
    ],
)
def test_a_parallel_step_goes_on_from_its_files_on_the_same_devices(tmp_path, model, strategy):
    def placement(sess):
        return {op.name: device for op, device in sess._planner.placed_devices().items() if op.type == "VariableV2"}

    train = parallel_model(model, strategy)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        train(sess)
        path = tf.train.Saver().save(sess, tmp_path / "model")
        expected = train(sess), placement(sess), len(sess.list_devices())
    with tf.Graph().as_default():
        saver = tf.train.import_meta_graph(f"{path}.meta")
        with tf.Session() as sess:
            saver.restore(sess, path)
            assert (train(sess), placement(sess), len(sess.list_devices())) == expected
    with tf.Graph().as_default(), tf.Session() as sess:
        tf.train.import_meta_graph(f"{path}.meta", clear_devices=True).restore(sess, path)
        assert train(sess) == expected[0]


def test_a_parallel_step_that_cannot_run_says_why():
    train = parallel_model(mlp, tf.parallel.Pipeline(1))
    meta_graph = tf.train.export_meta_graph()
    with tf.Graph().as_default(), tf.Session() as sess:
        tf.train.import_meta_graph(meta_graph)
        with pytest.raises(tf.errors.FailedPreconditionError, match="import the graph first"):
            train(sess)
    notes = next(node.attr["_rayflow"] for node in meta_graph.graph_def.node if node.op == "_Redraw")
    notes.s = notes.s.replace(b'"kind":"RandomUniform"', b'"kind":"WriteFile"')
    with tf.Graph().as_default(), pytest.raises(ValueError, match="not a random op"):
        tf.train.import_meta_graph(meta_graph)


def test_a_frozen_network_has_only_ops_that_tensorflow_has(tmp_path):
    x, training = tf.placeholder(tf.float32, [None, 3, 2], "x"), tf.placeholder_with_default(False, [], "training")
    hidden = tf.layers.batch_normalization(tf.layers.conv2d(x[..., None], 2, 2), training=training)
    hidden = tf.cond(tf.reduce_sum(x) > -1, lambda: tf.layers.dropout(hidden, 0.0, training=training), lambda: -hidden)
    y = tf.nn.softmax(tf.layers.dense(tf.layers.flatten(hidden), 3), name="y")
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        train = tf.train.AdamOptimizer(0.1).minimize(y[0, 0])
    feeds = [{"x:0": X}, {"x:0": X - 1}, {"x:0": X, "training:0": True}]
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        sess.run(train, feeds[2])
        expected = [sess.run(y, feed) for feed in feeds]
        frozen = tf.graph_util.convert_variables_to_constants(sess, sess.graph_def, ["y"])
    assert not [node.op for node in frozen.node if node.op.startswith(("_", "If", "Assign", "Variable"))]
    path = tf.train.write_graph(frozen, tmp_path / "out" / "deep", "frozen.pbtxt")
    for graph_def in (read_graph(path), tf.graph_util.remove_training_nodes(frozen, ["y"])):
        with copied(graph_def) as sess:
            np.testing.assert_allclose([sess.run("y:0", feed) for feed in feeds], expected, rtol=1e-5)


def test_a_frozen_loop_predicts():
    x = tf.placeholder(tf.float32, [None, 3, 2], "x")
    y = tf.identity(tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(2), x, dtype=tf.float32)[0], "y")
    tf.train.AdamOptimizer().minimize(y)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        with copied(tf.graph_util.convert_variables_to_constants(sess, sess.graph_def, ["y"])) as copy:
            np.testing.assert_array_equal(copy.run("y:0", {"x:0": X}), sess.run(y, {x: X}))


def test_a_saver_comes_back_with_its_names_its_parts_and_its_settings(tmp_path):
    table = tf.get_variable("table", initializer=tf.range(4.0), partitioner=tf.fixed_size_partitioner(2))
    saver = tf.train.Saver({"renamed": tf.Variable(3, name="count"), "table": table}, max_to_keep=1)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        path = saver.save(sess, tmp_path / "model")
    with tf.Graph().as_default(), tf.Session() as sess:
        saver = tf.train.import_meta_graph(f"{path}.meta", import_scope="old")
        saver.restore(sess, path)
        assert [value.tolist() for value in sess.run(tf.global_variables())] == [[0, 1], [2, 3], 3]
        tf.global_variables()[-1].load(4, sess)
        for step in (1, 2):
            saver.save(sess, tmp_path / "again", step)
    assert [path.name for path in tmp_path.glob("again*.meta")] == ["again-2.meta"]
    assert tf.train.load_variable(tmp_path, "renamed") == 4


def test_an_exported_scope_takes_its_inputs_from_the_importer():
    x = tf.placeholder(tf.float32, [], "x")
    with tf.name_scope("part"):
        tf.multiply(x, tf.Variable(3.0, name="w"), "y")
    part = tf.train.export_meta_graph(export_scope="part")
    with tf.Graph().as_default(), tf.Session() as sess:
        with pytest.raises(ValueError, match="unbound_inputs_x"):
            tf.train.import_meta_graph(part)
        tf.train.import_meta_graph(part, input_map={"$unbound_inputs_x": tf.constant(2.0)})
        sess.run(tf.global_variables_initializer())
        assert sess.run("y:0") == 6
        product = sess.graph.get_operation_by_name("y")
        assert product.inputs[1].op._read_for is product


def test_names_that_are_taken_are_changed():
    tf.Variable(1, name="w")
    tf.train.import_meta_graph(tf.train.export_meta_graph())
    assert [variable.name for variable in tf.global_variables()] == ["w:0", "w_1:0"]


def test_inspect_lists_what_both_kinds_of_file_hold():
    assert "w  float32 [2]" in describe(VERSION_1) == describe(VERSION_1 / "model.rayflow")
    listing = describe(VERSION_1 / "model.meta")
    assert "x  float32 (?, 3, 2)" in listing
    assert "While" in listing
