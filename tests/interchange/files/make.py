"""Write the files in this folder, and what TensorFlow computes from them. It needs TensorFlow 2 and tf_keras.

Each model takes the placeholder `x` and gives `y`. Those that train have `train` too. `answers.json` has `y` after a
restore, and again after each of two steps.
"""

import gzip
import json
import os
import shutil
import tempfile
from pathlib import Path

os.environ["TF_USE_LEGACY_KERAS"] = "1"

import numpy as np
import tensorflow.compat.v1 as tf

X = np.random.RandomState(0).uniform(-1, 1, (4, 6, 3)).astype(np.float32)
MODELS = {}


def model(function=None, resource=False, functional=False, frozen=False):
    def register(function):
        MODELS[function.__name__] = function, resource, functional, frozen

    return register(function) if function else register


def train(y, optimizer):
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        optimizer.minimize(tf.reduce_mean(tf.square(y - 1)), tf.train.get_or_create_global_step(), name="train")
    return y


def normalized(x):
    training = tf.placeholder_with_default(True, [], name="training")
    hidden = tf.layers.conv2d(x[..., None], 2, 2, padding="same")
    hidden = tf.layers.batch_normalization(hidden, training=training, momentum=0.5)
    hidden = tf.layers.flatten(tf.layers.average_pooling2d(tf.nn.leaky_relu(hidden), 2, 2))
    hidden = tf.layers.batch_normalization(tf.layers.dense(hidden, 3), training=training)
    y = tf.layers.dropout(hidden, 0.5, training=tf.logical_not(training))
    tf.summary.scalar("mean", tf.reduce_mean(y))
    return train(y, tf.train.MomentumOptimizer(0.1, 0.9))


def recurrent(x):
    lengths = tf.constant([6, 2, 0, 4])
    outputs, state = tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(2), x, lengths, dtype=tf.float32)
    return tf.reduce_sum(outputs, 1) + state.c


def nested(x):
    weights = tf.get_variable("weights", [3, 3])

    def row(rows):
        def step(total, item):
            product = tf.tanh(tf.matmul(total + item[None], weights))
            return tf.cond(
                item[0] > 0, lambda: product * 2, lambda: tf.cond(item[1] > 0, lambda: -total, lambda: product)
            )

        return tf.foldl(step, rows, tf.ones([1, 3]))[0]

    return tf.cond(tf.reduce_sum(x) < 100, lambda: tf.map_fn(row, x), lambda: x[:, 0])


def optimizers(x):
    table = tf.get_variable("table", [5, 3], partitioner=tf.fixed_size_partitioner(2))
    y = tf.nn.embedding_lookup(table, tf.argmax(x, 2)) * x
    steps = []
    for at, optimizer in enumerate([tf.train.RMSPropOptimizer, tf.train.AdagradOptimizer, tf.train.AdamOptimizer]):
        scale = tf.get_variable(f"scale_{at}", [3])
        y = tf.concat([tf.sqrt(y[..., :1] ** 2 + 1), tf.sigmoid(y[..., 1:]) / 2], 2) * scale
        steps.append((optimizer(0.1), [scale, *table] if at == 1 else [scale]))
    loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits_v2(labels=tf.nn.softmax(x), logits=y))
    gradients = [optimizer.compute_gradients(loss, variables) for optimizer, variables in steps]
    with tf.control_dependencies([g for pairs in gradients for g, _ in pairs]):
        tf.group(
            [optimizer.apply_gradients(pairs) for (optimizer, _), pairs in zip(steps, gradients, strict=True)],
            name="train",
        )
    return y


@model
def batch_norm(x):
    return normalized(x)


@model(resource=True)
def resource_batch_norm(x):
    return normalized(x)


@model
def dynamic_rnn(x):
    return train(recurrent(x), tf.train.AdamOptimizer(0.1))


@model
def nested_control_flow(x):
    return train(nested(x), tf.train.GradientDescentOptimizer(0.1))


@model
def three_optimizers(x):
    return optimizers(x)


@model(resource=True)
def resource_optimizers(x):
    return optimizers(x)


@model(resource=True, functional=True)
def functional_control_flow(x):
    count = tf.get_variable("count", [], initializer=tf.zeros_initializer())
    double = tf.function(lambda value: value * 2 + count)

    def counted():
        count.assign_add(1)
        return 1.0

    tf.group(tf.cond(tf.reduce_sum(x) < 100, counted, lambda: 0.0), name="train")
    chosen = tf.switch_case(tf.cast(count, tf.int32), [lambda: 1.0, lambda: 2.0], lambda: 3.0)
    return double(nested(x)[:, :2] + recurrent(x)) * chosen


@model(frozen=True)
def frozen_nested_control_flow(x):
    return nested(x)


@model
def input_pipeline(x):
    rows = tf.train.slice_input_producer([tf.constant(X)], shuffle=False)
    batch = tf.train.batch(rows, 4)
    unused = tf.data.Dataset.range(3).map(lambda n: n * 2).make_one_shot_iterator().get_next()
    tf.identity(tf.py_func(lambda n: n, [unused], tf.int64), name="unavailable")
    return (batch + x) * tf.get_variable("scale", [3])


def write_model(name, build, resource, functional, frozen):
    (tf.enable_resource_variables if resource else tf.disable_resource_variables)()
    (tf.enable_control_flow_v2 if functional else tf.disable_control_flow_v2)()
    tf.set_random_seed(1)
    x = tf.placeholder(tf.float32, [None, 6, 3], name="x")
    y = tf.identity(build(x), name="y")
    with tf.Session() as sess, tempfile.TemporaryDirectory() as folder:
        sess.run(tf.global_variables_initializer())
        if frozen:
            graph_def = tf.graph_util.convert_variables_to_constants(sess, sess.graph_def, ["y"])
            Path(f"{name}.pb.gz").write_bytes(gzip.compress(graph_def.SerializeToString(), mtime=0))
            return [value.tolist() for value in sess.run([y, tf.gradients(y, x)[0]], {x: X})]
        tf.train.Saver().save(sess, f"{folder}/{name}")
        Path(f"{name}.meta.gz").write_bytes(gzip.compress(Path(folder, f"{name}.meta").read_bytes(), mtime=0))
        for suffix in (".index", ".data-00000-of-00001"):
            shutil.copy(f"{folder}/{name}{suffix}", ".")
        coordinator = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(sess, coordinator)
        values = [sess.run(y, {x: X}).tolist()]
        for _ in range(2 if "train" in [op.name for op in sess.graph.get_operations()] else 0):
            sess.run("train", {x: X})
            values.append(sess.run(y, {x: X}).tolist())
        coordinator.request_stop()
        coordinator.join(threads)
        return values


def write_single_files():
    """The format from before TensorFlow 1.0, whole and in shards."""
    tf.disable_resource_variables()
    table = tf.constant(np.arange(400.0).reshape(100, 4))
    tf.get_variable("table", dtype=tf.float64, initializer=table, partitioner=tf.fixed_size_partitioner(3))
    with tf.device("/cpu:1"):
        tf.Variable(X, name="conv/weights")
        tf.Variable(np.int64(-7), name="global_step")
        tf.Variable(np.float16([0.5, -2]), name="half")
        tf.Variable([True, False], name="flags")
        tf.Variable([b"", b"word"], name="words")
    with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as sess:
        sess.run(tf.global_variables_initializer())
        for name, sharded in (("single.ckpt", False), ("sharded.ckpt", True)):
            saver = tf.train.Saver(write_version=tf.train.SaverDef.V1, sharded=sharded)
            saver.save(sess, f"./{name}", write_meta_graph=False, write_state=False)


if __name__ == "__main__":
    tf.disable_v2_behavior()
    os.chdir(Path(__file__).parent)
    answers = {}
    for name, options in MODELS.items():
        with tf.Graph().as_default():
            answers[name] = write_model(name, *options)
    Path("answers.json").write_text(json.dumps(answers) + "\n")
    with tf.Graph().as_default():
        write_single_files()
