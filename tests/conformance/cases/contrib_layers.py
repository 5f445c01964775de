"""Contrib's layers, cells, seq2seq models, framework and slim. Recorded on TensorFlow 1.15, by record_tf1.py."""

import tempfile

import numpy as np
from kit import case, rand
from model_probe import model
from probe import batch, floats, ints, rejected

X = batch(rand(4, 3, seed=1))
SEQUENCES = batch(rand(3, 4, 2, seed=2))
LENGTHS = batch(ints([4, 2, 0]))
IMAGES = batch(rand(2, 5, 4, 4, seed=3))
VOLUMES = batch(rand(1, 3, 2, 3, 2, seed=4))
IDS = batch(ints([[1, 4, 0], [0, 0, 0], [2, 2, 3]]))
LOOSE = {"rtol": 1e-3, "atol": 1e-4}  # Normalizing magnifies rounding.


def layers(name, build, *arrays, **options):
    model(name, lambda tf, *inputs: build(tf.contrib.layers, *inputs), *arrays, **options)


layers(
    "fully_connected",
    lambda layers, x, sequences: [
        layers.fully_connected(x, 2, weights_regularizer=layers.l1_regularizer(0.5)),
        layers.linear(sequences, 3, biases_regularizer=layers.l2_regularizer(0.0)),
        layers.fully_connected(x, 2, None, biases_initializer=None, scope="fc"),
        layers.fully_connected(x, 2, None, biases_initializer=None, scope="fc", reuse=True),
        layers.relu6(x, 1, trainable=True, weights_regularizer=layers.l1_l2_regularizer(0.1, 0.2)),
        layers.stack(x, layers.fully_connected, [2, 1]),
        layers.flatten(sequences),
        layers.softmax(sequences, scope="Predictions"),
    ],
    X,
    SEQUENCES,
    names=True,
)
layers(
    "convolutions",
    lambda layers, x, sequences, volumes: [
        layers.conv2d(x, 2, [3, 2], 2),
        layers.convolution2d(x, 1, 2, padding="VALID", rate=2, normalizer_fn=layers.batch_norm),
        layers.repeat(x, 2, layers.conv2d, 2, 1, scope="block"),
        layers.conv2d_transpose(x, 1, 2, 2),
        layers.separable_conv2d(x, 2, 2, 2, weights_regularizer=layers.l2_regularizer(0.1)),
        layers.separable_conv2d(x, None, 2, 2, 2),
        layers.conv2d_in_plane(x, 2),
        layers.conv1d(sequences, 1, 2),
        layers.convolution(volumes, 1, 2),
        layers.conv3d_transpose(volumes, 1, 2),
    ],
    IMAGES,
    SEQUENCES,
    VOLUMES,
    **LOOSE,
)
layers(
    "layers_without_weights",
    lambda layers, x, volumes, ids: [
        [layers.max_pool2d(x, 2), layers.avg_pool2d(x, [3, 2], 1, "SAME"), layers.max_pool3d(volumes, 2)],
        [layers.maxout(x, 2), layers.unit_norm(x, 2), layers.scale_gradient(x, 3.0), layers.bias_add(x)],
        [layers.dropout(x, is_training=False), layers.dropout(x, 1.0), layers.one_hot_encoding(ids, 5, 0.9, 0.1)],
    ],
    IMAGES,
    VOLUMES,
    IDS,
)
layers(
    "other_normalizations",
    lambda layers, x, images: [
        [layers.layer_norm(x), layers.layer_norm(images, center=False)],
        layers.layer_norm(images, begin_norm_axis=-1, begin_params_axis=2),
        [layers.instance_norm(images), layers.instance_norm(images, data_format="NCHW", scale=False)],
        [layers.group_norm(images, 2), layers.group_norm(images, 5, 1, (2, 3))],
    ],
    X,
    IMAGES,
    **LOOSE,
)
layers(
    "encoders",
    lambda layers, ids: [
        layers.embed_sequence(ids, 5, 2, scope="words"),
        layers.embed_sequence(ids, scope="words", reuse=True),
        [layers.bow_encoder(ids, 5, 2), layers.bow_encoder(ids, 5, 2, sparse_lookup=False)],
    ],
    IDS,
)

NORMALIZATIONS = {
    "of_rows": (X, {"scale": True}),
    "of_rows_unfused": (X, {"scale": True, "fused": False}),
    "of_sequences": (SEQUENCES, {"center": False}),
    "of_images": (IMAGES, {"scale": True}),
    "frozen": (IMAGES, {"trainable": False}),
    "updating_itself": (IMAGES, {"scale": True, "updates_collections": None}),
    "updating_itself_on_sequences": (SEQUENCES, {"updates_collections": None}),
    "debiased": (X, {"zero_debias_moving_mean": True}),
    "weighted": (X, {"batch_weights": floats([1, 2, 0, 3])}),
}
for name, (data, options) in NORMALIZATIONS.items():
    layers(
        "batch_norm_" + name,
        lambda layers, x, on, off, options=options: [
            layers.batch_norm(x, 0.5, is_training=training, **options) for training in (True, False, on, off)
        ],
        data,
        np.array(True),
        np.array(False),
        **LOOSE,
    )


@case
def spread_of_the_initializers(tf, session):
    layers = tf.contrib.layers
    initializers = [
        layers.xavier_initializer(),
        layers.xavier_initializer_conv2d(uniform=False),
        layers.variance_scaling_initializer(),
        layers.variance_scaling_initializer(3.0, "FAN_OUT", True),
    ]
    with session() as sess:
        values = sess.run([initializer([3, 3, 100, 300]) for initializer in initializers])
    # In bins of 3% or more, each of whose edges is many standard errors away.
    return [[round(1000 * float(measure)) for measure in (value.std(), abs(value).max())] for value in values]


def arg_scoped(tf, x):
    slim = tf.contrib.slim

    @tf.contrib.framework.add_arg_scope
    def scaled(x, factor=1.0):
        return x * factor

    with slim.arg_scope([slim.conv2d, slim.fully_connected], activation_fn=tf.tanh, outputs_collections="ends"):
        with slim.arg_scope([slim.conv2d], padding="VALID", weights_regularizer=slim.l2_regularizer(0.1)):
            with slim.arg_scope([slim.max_pool2d], outputs_collections="ends"):
                with slim.arg_scope([scaled], factor=2.0) as kept:
                    pass
    with tf.variable_scope("net"), slim.arg_scope(kept):
        net = slim.max_pool2d(slim.conv2d(x, 2, 2, scope="conv1"), 2, scope="pool1")
        net = slim.fully_connected(
            scaled(slim.flatten(net)), 2, activation_fn=None, variables_collections={"biases": ["b"]}
        )
    ends = slim.utils.convert_collection_to_dict("ends")
    named = [ends[name] for name in ("net/conv1", "net/pool1", "net/fully_connected")]
    penalty = slim.apply_regularization(slim.l1_regularizer(0.2), tf.get_collection("b"))
    return scaled(net), slim.conv2d(x, 1, 2), named, penalty


model("arg_scope_and_collections", arg_scoped, IMAGES, names=True)
rejected(
    "bad_arguments",
    ValueError,
    lambda tf: tf.contrib.framework.arg_scope([tf.nn.relu], name="x").__enter__(),
    lambda tf: tf.contrib.layers.l2_regularizer(1),
    lambda tf: tf.contrib.layers.l1_regularizer(-0.5),
    lambda tf: tf.contrib.layers.fully_connected(tf.ones([1, 2]), 2.5),
    lambda tf: tf.contrib.layers.conv2d(tf.ones([1, 2, 2]), 2, 1),
    lambda tf: tf.contrib.layers.group_norm(tf.ones([1, 2, 2, 3]), 2),
    lambda tf: tf.contrib.layers.embed_sequence([[1]], 4),
    lambda tf: tf.contrib.layers.optimize_loss(tf.Variable(1.0) * 2, None, 0.1, "NoSuchOptimizer"),
    lambda tf: tf.contrib.layers.optimize_loss(tf.Variable(1.0) * 2, None, None, "SGD"),
)


@case
def finding_and_loading_variables(tf, session):
    slim = tf.contrib.slim
    with tf.variable_scope("a"):
        w = slim.model_variable("weights", [2], initializer=tf.ones_initializer())
        slim.variable("more_weights", [1, 2], initializer=tf.ones_initializer(), trainable=False)
    with tf.variable_scope("b"):
        slim.add_model_variable(slim.variable("weights", initializer=[3.0, 4.0]))
        slim.local_variable(1, name="count")
    found = [
        slim.get_variables("a"),
        slim.get_variables_by_suffix("weights"),
        slim.get_variables_by_name("weights"),
        slim.get_model_variables(),
        slim.get_local_variables("b"),
        slim.get_trainable_variables(suffix="ts"),
        slim.get_variables_to_restore(exclude=["a/more"]),
        slim.get_variables_to_restore(["b", "a"], ["a/w"]),
        slim.filter_variables(tf.global_variables(), ["weights"], ["^b"]),
        [slim.get_unique_variable("b/weights")],
    ]
    with session() as sess, tempfile.TemporaryDirectory() as folder:
        sess.run(tf.global_variables_initializer())
        path = tf.train.Saver([w]).save(sess, folder + "/model")
        values = []
        for load in (
            slim.assign_from_values_fn({"a/weights": floats([5, 6]), "a/more_weights": floats([7, 8])}),
            slim.assign_from_checkpoint_fn(path, tf.global_variables(), ignore_missing_vars=True),
            lambda sess: sess.run(*slim.assign_from_checkpoint(path, {"a/weights": found[-1][0]})),
        ):
            load(sess)
            values.append(sess.run(tf.global_variables()))
    sizes = slim.model_analyzer.analyze_vars(tf.global_variables())
    return [[v.op.name for v in variables] for variables in found], values, sizes


OPTIMIZATIONS = {
    "by_name": lambda tf: dict(learning_rate=0.1, optimizer="Momentum", clip_gradients=0.5),
    "with_decay": lambda tf: dict(
        learning_rate=0.1,
        optimizer=tf.train.AdagradOptimizer,
        learning_rate_decay_fn=lambda rate, step: rate * 0.5,
        gradient_multipliers={"w:0": 0.25},
        summaries=["learning_rate", "gradients", "gradient_norm"],
    ),
    "of_an_instance": lambda tf: dict(
        learning_rate=None, optimizer=tf.train.AdamOptimizer(0.1), increment_global_step=False, name="fit", summaries=[]
    ),
}
for name, options in OPTIMIZATIONS.items():

    @case(name="optimize_loss_" + name)
    def _(tf, session, options=options):
        w, updates = tf.get_variable("w", initializer=[1.0, 2.0]), tf.Variable(0, False, name="updates")
        tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, tf.assign_add(updates, 1))
        step = tf.train.get_or_create_global_step()
        # The gradient needs the product, so on TensorFlow too the loss is from before the update.
        loss = tf.reduce_sum(tf.square(w * 1.5))
        train = tf.contrib.layers.optimize_loss(loss, step, **options(tf))
        with session() as sess:
            sess.run(tf.global_variables_initializer())
            losses = [sess.run(train) for _ in range(3)]
            summaries = [s.name for s in tf.get_collection(tf.GraphKeys.SUMMARIES)]
            return losses, sess.run({v.name: v for v in tf.global_variables()}), summaries


# Recurrent networks

CELLS = {
    "nas_cell": lambda rnn: rnn.MultiRNNCell([rnn.NASCell(3, 2, True), rnn.NASCell(2)]),
    "layer_norm_lstm_cell": lambda rnn: rnn.MultiRNNCell(
        [rnn.LayerNormBasicLSTMCell(4, norm_gain=0.5, norm_shift=0.1), rnn.LayerNormBasicLSTMCell(2, layer_norm=False)]
    ),
    "block_cells": lambda rnn: rnn.MultiRNNCell(
        [rnn.LSTMBlockCell(2, 0.5, use_peephole=True), rnn.GRUBlockCell(2), rnn.GRUBlockCellV2(cell_size=1)]
    ),
    "simple_cells": lambda rnn: rnn.MultiRNNCell([rnn.UGRNNCell(2), rnn.SRUCell(3), rnn.IndRNNCell(2)]),
    "projections": lambda rnn: rnn.OutputProjectionWrapper(rnn.InputProjectionWrapper(rnn.GRUCell(2), 3), 1),
    "highway": lambda rnn: rnn.MultiRNNCell([rnn.HighwayWrapper(rnn.GRUCell(2), coupled) for coupled in (True, False)]),
    "attention": lambda rnn: rnn.AttentionCellWrapper(rnn.BasicLSTMCell(2), 3, 3, 4),
    "attention_with_a_joined_state": lambda rnn: rnn.AttentionCellWrapper(rnn.GRUCell(2), 2, state_is_tuple=False),
}
for name, make in CELLS.items():
    model(
        name,
        lambda tf, x, make=make: tf.nn.dynamic_rnn(make(tf.contrib.rnn), x, dtype=tf.float32),
        SEQUENCES,
        **LOOSE,
    )

model(
    "convolutional_lstm_cell",
    lambda tf, x: tf.nn.dynamic_rnn(
        tf.contrib.rnn.Conv2DLSTMCell(input_shape=[2, 3, 2], output_channels=1, kernel_shape=[2, 2]),
        x,
        dtype=tf.float32,
    ),
    VOLUMES,
)


def stacks(tf, x, lengths):
    rnn, options = tf.contrib.rnn, {"dtype": tf.float32, "sequence_length": lengths}
    cells = [[rnn.BasicRNNCell(1), rnn.BasicRNNCell(2)] for _ in range(4)]
    return [
        rnn.stack_bidirectional_dynamic_rnn(cells[0], cells[1], x, **options),
        rnn.stack_bidirectional_rnn(cells[2], cells[3], tf.unstack(x, axis=1), scope="static", **options),
    ]


def fused(tf, x, lengths):
    rnn, options, x = tf.contrib.rnn, {"dtype": tf.float32, "sequence_length": lengths}, tf.transpose(x, [1, 0, 2])
    return [
        rnn.LSTMBlockFusedCell(2)(x, **options),
        rnn.TimeReversedFusedRNN(rnn.LSTMBlockFusedCell(1, use_peephole=True))(x, **options),
        rnn.FusedRNNCellAdaptor(rnn.BasicRNNCell(1))(x, scope="adapted", **options),
    ]


model("stacks_of_bidirectional_rnns", stacks, SEQUENCES, LENGTHS)
model("fused_cells", fused, SEQUENCES, LENGTHS)

# legacy_seq2seq


def seq2seq(name, build):
    def on_steps(tf, x, ids, flag):
        vectors, ids = tf.unstack(x, axis=1)[:2], tf.unstack(ids, axis=1)
        return build(tf, tf.contrib.legacy_seq2seq, tf.contrib.rnn.BasicRNNCell, vectors, ids, flag)

    model(name, on_steps, SEQUENCES, IDS, np.array(True))


def projection(tf):
    return tf.get_variable("proj_w", [2, 5]), tf.get_variable("proj_b", [5])


seq2seq(
    "seq2seq_of_vectors",
    lambda tf, s, cell, x, ids, flag: [
        s.basic_rnn_seq2seq(x, x, cell(3)),
        s.tied_rnn_seq2seq(x, x, cell(2), loop_function=lambda previous, step: previous * step),
        s.attention_decoder(x, x[0], tf.stack(x, 1), cell(2), 3, 2, initial_state_attention=True),
    ],
)
seq2seq(
    "embedding_rnn_seq2seq",
    lambda tf, s, cell, x, ids, flag: [
        s.embedding_rnn_seq2seq(ids, ids, cell(2), 5, 6, 3),
        s.embedding_rnn_seq2seq(ids, ids, cell(2), 5, 5, 3, projection(tf), True, scope="projected"),
        s.embedding_rnn_seq2seq(ids, ids, cell(2), 5, 5, 3, feed_previous=flag, scope="switched"),
    ],
)
seq2seq(
    "embedding_tied_and_one2many_seq2seq",
    lambda tf, s, cell, x, ids, flag: [
        s.embedding_tied_rnn_seq2seq(ids, ids, cell(2), 5, 3, 4, feed_previous=flag),
        s.one2many_rnn_seq2seq(
            ids, {"a": ids, "b": ids[:1]}, cell(2), {"a": cell(2), "b": cell(2)}, 5, {"a": 5, "b": 6}, 2
        ),
    ],
)
seq2seq(
    "embedding_attention_seq2seq",
    lambda tf, s, cell, x, ids, flag: [
        s.embedding_attention_seq2seq(ids, ids[:2], tf.contrib.rnn.BasicLSTMCell(2), 5, 6, 3),
        s.embedding_attention_seq2seq(ids, ids[:2], cell(2), 5, 5, 3, 2, projection(tf), flag, scope="switched"),
    ],
)


def bucketed(tf, s, cell, x, ids, flag):
    weights = [tf.cast(step > 0, tf.float32) for step in ids]

    def decode(sources, targets):
        return s.embedding_attention_seq2seq(sources, targets, cell(2), 5, 5, 2)

    def hinge(labels, logits):
        return tf.reduce_sum(tf.nn.relu(1 - logits * tf.one_hot(labels, 5)), 1)

    outputs, losses = s.model_with_buckets(ids, ids, ids, weights, [(1, 2), (2, 3)], decode)
    return losses, [
        s.sequence_loss_by_example(outputs[1], ids, weights, False),
        s.sequence_loss(outputs[1], ids, weights, average_across_batch=False, softmax_loss_function=hinge),
    ]


seq2seq("buckets_and_sequence_losses", bucketed)
