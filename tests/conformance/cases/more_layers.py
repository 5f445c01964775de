"""The rest of tf.layers and tf.nn's recurrent networks. Recorded on TensorFlow 1.15, by record_tf1.py."""

import numpy as np
from kit import case, raises, rand
from model_probe import leaves, model
from probe import batch, ints, rejected

X = batch(rand(4, 3, seed=1))
SEQUENCES = batch(rand(3, 5, 2, seed=2))
LENGTHS = batch(ints([4, 2, 0]))
IMAGES = batch(rand(2, 5, 4, 2, seed=3))
VOLUMES = batch(rand(1, 3, 4, 3, 2, seed=4))


def named_outputs(tf, x, images):
    dense = tf.layers.Dense(3, name="shared")
    with tf.name_scope("ops"), tf.variable_scope("net"):
        inner = tf.layers.dense(x, 2, tf.nn.relu, kernel_regularizer=tf.contrib.layers.l2_regularizer(0.5))
    pooled = tf.layers.max_pooling2d(tf.layers.conv2d(images, 2, 2, name="conv"), 2, 1)
    return [
        [tf.layers.dense(x, 2), tf.layers.dense(x, 2, name="logits"), tf.layers.dense(x, 2, name="logits", reuse=True)],
        [dense(x), dense(x), tf.layers.Dense(1, name="shared")(x), inner, tf.layers.dropout(x)],
        [tf.layers.conv2d(images, 1, 1), pooled, tf.layers.flatten(pooled), tf.layers.dense(images, 2)],
    ]


model("names_of_outputs_and_penalties", named_outputs, X, IMAGES, names=True)
model(
    "functions_given_by_name",
    lambda tf, x: [
        tf.layers.dense(x, 2, name, kernel_initializer="he_normal", bias_initializer="ones", kernel_regularizer=penalty)
        for name, penalty in (("relu", "l1"), ("softmax", "l2"), ("linear", None), ("hard_sigmoid", None))
    ],
    X,
)
model(
    "scope_and_layer_regularizers_both_count",
    lambda tf, x: tf.make_template("net", tf.layers.dense)(
        x, 2, bias_regularizer=tf.nn.l2_loss, activity_regularizer=tf.nn.l2_loss
    ),
    X,
)
model("dense_in_float64", lambda tf, x: tf.layers.dense(x, 2), batch(rand(2, 3, 2, dtype=np.float64)))
model(
    "convolutions_of_sequences",
    lambda tf, x: [
        tf.layers.conv1d(x, 3, 2, 2),
        tf.layers.conv1d(x, 1, 2, padding="causal", dilation_rate=2),
        tf.layers.separable_conv1d(x, 3, 2, 2, "same", depth_multiplier=2),
        tf.layers.max_pooling1d(x, 2, 2, "same"),
        tf.layers.average_pooling1d(x, 3, 1),
    ],
    SEQUENCES,
)
model(
    "convolutions_of_images",
    lambda tf, x: [
        tf.layers.conv2d(x, 2, 2, padding="SAME", dilation_rate=(2, 1), use_bias=False),
        tf.layers.separable_conv2d(x, 3, (3, 2), 2, "same", depth_multiplier=2, depthwise_regularizer=tf.nn.l2_loss),
        tf.layers.conv2d_transpose(x, 1, (1, 3), (2, 2)),
        tf.layers.flatten(x, data_format="channels_first"),
    ],
    IMAGES,
)
model(
    "convolutions_of_volumes",
    lambda tf, x: [
        tf.layers.conv3d(x, 2, 2, (1, 2, 1), "same"),
        tf.layers.conv3d_transpose(x, 1, 2, 2),
        tf.layers.max_pooling3d(x, 2, 1),
        tf.layers.average_pooling3d(x, 2, 2, "same"),
    ],
    VOLUMES,
)

NORMALIZATIONS = {
    "of_sequences": (SEQUENCES, {}),
    "over_two_axes": (IMAGES, {"axis": [1, 3]}),
    "of_a_middle_axis": (SEQUENCES, {"axis": 1, "center": False}),
    "unfused": (IMAGES, {"fused": False}),
    "frozen": (IMAGES, {"trainable": False}),
    "with_a_tiny_epsilon": (batch(rand(2, 2, 2, 2) * 0.01), {"epsilon": 1e-8}),
    "in_virtual_batches": (X, {"virtual_batch_size": 2}),
    "adjusted": (X, {"adjustment": lambda shape: (np.float32([2, 3, 4]), np.float32([1, 0, -1]))}),
    "renormalized": (X, {"renorm": True, "renorm_momentum": 0.5, "renorm_clipping": {"rmin": 0.6, "dmax": 0.1}}),
}
for name, (data, options) in NORMALIZATIONS.items():
    model(
        "batch_normalization_" + name,
        lambda tf, x, on, off, options=options: [
            tf.layers.batch_normalization(x, momentum=0.5, training=training, **options) for training in (True, on, off)
        ],
        data,
        np.array(True),
        np.array(False),
        rtol=1e-3,
        atol=1e-4,
    )


def own_layer(tf):
    class ScaledBlock(tf.layers.Layer):
        def __init__(self, **options):
            super().__init__(**options)
            self.inner = [tf.layers.Dense(3, kernel_regularizer=tf.nn.l2_loss), tf.layers.BatchNormalization()]

        def build(self, shape):
            self.scale = self.add_variable("scale", [shape[-1]], regularizer=tf.nn.l2_loss)
            self.calls = self.add_weight("calls", [], tf.int32, trainable=False)

        def call(self, x, training=False):
            self.add_update(tf.assign_add(self.calls, 1))
            return self.inner[1](self.inner[0](x * self.scale), training=training) + tf.get_variable("shift", [3])

    return ScaledBlock


def own_layer_applied(tf, x):
    block = own_layer(tf)()
    return block(block(x, training=True)), own_layer(tf)(name="other").apply(x, scope="elsewhere")


model("subclass_of_layer", own_layer_applied, X, rtol=1e-3, atol=1e-4)


@case
def what_a_layer_knows_of_itself(tf, session):
    blocks = [own_layer(tf)(), own_layer(tf)(trainable=False)]
    for block in blocks:
        block(tf.ones([2, 3]), training=True)
    dense = blocks[0].inner[0]
    return [
        [
            [v.op.name for v in variables]
            for b in blocks
            for variables in (b.trainable_weights, b.non_trainable_weights)
        ],
        [[b.name, b.scope_name, b.dtype, b.built, len(b.losses), len(b.updates), b.count_params()] for b in blocks],
        [dense.name, dense.kernel.name, dense.compute_output_shape([None, 7, 3]).as_list()],
        tf.layers.Conv2D(4, 3, 2).compute_output_shape([None, 9, 8, 1]).as_list(),
    ]


def partitioned(tf, x):
    with tf.variable_scope("net", partitioner=tf.fixed_size_partitioner(2)):
        return tf.layers.batch_normalization(tf.layers.dense(x, 4, kernel_regularizer=tf.nn.l2_loss), training=True)


model("layers_under_a_partitioner", partitioned, X, rtol=1e-3, atol=1e-4)
rejected(
    "bad_arguments_of_layers",
    ValueError,
    lambda tf: tf.layers.dense(tf.ones([2]), 2),
    lambda tf: tf.layers.dense(tf.placeholder(tf.float32), 2),
    lambda tf: tf.layers.dense(tf.ones([2, 2]), 2, "no_such_function"),
    lambda tf: tf.layers.dense(tf.ones([2, 2]), 2, name="never_made", reuse=True),
    lambda tf: tf.layers.conv2d(tf.ones([2, 2, 2]), 2, 1),
    lambda tf: tf.layers.conv2d(tf.ones([1, 2, 2, 1]), 2, [1, 1, 1]),
    lambda tf: tf.layers.conv2d(tf.ones([1, 2, 2, 1]), 2, 1, padding="full"),
    lambda tf: tf.layers.max_pooling2d(tf.ones([1, 2, 2, 1]), 2, 2, data_format="NHWC"),
    lambda tf: tf.layers.batch_normalization(tf.ones([2, 2]), axis=2),
)

# Recurrent networks


def own_cells(tf):
    class Leaky(tf.nn.rnn_cell.RNNCell):
        state_size = output_size = 2

        def call(self, x, state):
            output = tf.tanh(tf.layers.dense(x, 2) + state * tf.get_variable("leak", [2]))
            return output, output

    class Old(tf.nn.rnn_cell.RNNCell):
        """In the style from before TF 1.1, with structures and a state that counts."""

        def __init__(self):
            pass

        state_size = {"sum": tf.TensorShape([2, 1]), "steps": 1}
        output_size = (2, tf.TensorShape([]))

        def __call__(self, x, state, scope=None):
            with tf.variable_scope(scope or type(self).__name__):
                y = tf.matmul(x, tf.get_variable("w", [2, 2]))
            return (y, tf.reduce_sum(y, 1)), {"sum": state["sum"] + y[:, :, None], "steps": state["steps"] + 1}

    return Leaky, Old


model(
    "subclasses_of_rnn_cell",
    lambda tf, x, n: [
        [
            tf.nn.dynamic_rnn(kind(), x, n, dtype=tf.float32, scope="dynamic"),
            tf.nn.static_rnn(kind(), tf.unstack(x, axis=1), dtype=tf.float32, scope="static"),
        ]
        for kind in own_cells(tf)
    ],
    SEQUENCES,
    LENGTHS,
)


def shared_cells(tf, x):
    cells = tf.nn.rnn_cell
    one = cells.GRUCell(2)
    outputs = [tf.nn.dynamic_rnn(cells.MultiRNNCell([one] * 2), x, dtype=tf.float32)]
    for reuse in (None, True):
        with tf.variable_scope("model", reuse=reuse):
            stack = cells.MultiRNNCell([cells.DropoutWrapper(cells.BasicLSTMCell(2, name="named")), own_cells(tf)[0]()])
            outputs.append(stack(x[:, 0], stack.zero_state(tf.shape(x)[0], tf.float32)))
    outputs.append(cells.BasicRNNCell(2)(x[:, 0], x[:, 1], scope="given"))
    outputs.append(cells.BasicRNNCell(2, reuse=True)(x[:, 1], x[:, 0], "given"))
    return outputs, [v * 1 for v in stack.trainable_weights]


model("cells_share_by_object_and_by_scope", shared_cells, SEQUENCES)
model(
    "joined_states_shards_and_projection_clip",
    lambda tf, x: tf.nn.dynamic_rnn(
        tf.nn.rnn_cell.MultiRNNCell(
            [
                tf.nn.rnn_cell.LSTMCell(3, False, None, None, 2, 0.1, 2, 2, state_is_tuple=False),
                tf.nn.rnn_cell.GRUCell(2, tf.nn.relu, bias_initializer=tf.constant_initializer(0.25)),
            ],
            state_is_tuple=False,
        ),
        x,
        dtype=tf.float32,
    ),
    SEQUENCES,
)
model(
    "bidirectional_with_lengths",
    lambda tf, x, n: [
        tf.nn.static_bidirectional_rnn(
            *(tf.nn.rnn_cell.GRUCell(2) for _ in "fb"), tf.unstack(x, axis=1), dtype=tf.float32, sequence_length=n
        ),
        tf.nn.bidirectional_dynamic_rnn(
            *(tf.nn.rnn_cell.GRUCell(1) for _ in "fb"),
            tf.transpose(x, [1, 0, 2]),
            tf.cast(n, tf.int64),
            dtype=tf.float32,
            time_major=True,
            scope="major",
        ),
    ],
    SEQUENCES,
    LENGTHS,
)


def raw(tf, x, lengths, emits):
    cell = tf.nn.rnn_cell.LSTMCell(2)

    def loop(time, output, state, total):
        if output is None:
            start = cell.zero_state(tf.shape(x)[0], tf.float32)
            return time >= lengths, x[:, 0], start, tf.zeros([1]) if emits else None, 0.0 if emits else None
        emitted, total = (output[:, :1], total + tf.reduce_sum(output)) if emits else (output, None)
        return time >= lengths, output + x[:, 1], state, emitted, total

    emitted, state, total = tf.nn.raw_rnn(cell, loop, scope=f"raw_{emits}")
    return emitted.stack(), state, [] if total is None else total


model("raw_rnn", lambda tf, x, n: [raw(tf, x, n, emits) for emits in (False, True)], SEQUENCES, LENGTHS)


@case
def state_saving_rnn(tf, session):
    class Saver:
        kept = {name: tf.Variable(tf.ones([1, 2])) for name in "ch"}

        def state(self, name):
            return self.kept[name] + 0

        def save_state(self, name, value):
            return tf.assign(self.kept[name], value)

    cell = tf.nn.rnn_cell.LSTMCell(2, initializer=tf.constant_initializer(0.3))
    outputs, _ = tf.nn.static_state_saving_rnn(cell, [tf.ones([1, 1])] * 2, Saver(), ("c", "h"))
    with session() as sess:
        sess.run(tf.global_variables_initializer())
        return [sess.run(outputs[-1]) for _ in range(2)], sess.run(Saver.kept)


@case
def what_the_dropout_wrapper_drops(tf, session):
    def zeros_in(**options):
        lstm = tf.nn.rnn_cell.LSTMCell(40, initializer=tf.constant_initializer(0.01))
        cell = tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.MultiRNNCell([lstm]), dtype=tf.float32, **options)
        with tf.variable_scope(None, "case"):
            return [tf.equal(y, 0) for y in leaves(tf.nn.dynamic_rnn(cell, tf.ones([2, 3, 1]), dtype=tf.float32))]

    runs = [
        zeros_in(output_keep_prob=0.5),
        zeros_in(state_keep_prob=tf.constant(0.5)),
        zeros_in(state_keep_prob=0.5, dropout_state_filter_visitor=lambda part: True),
        zeros_in(output_keep_prob=0.5, variational_recurrent=True),
    ]
    with session() as sess:
        sess.run(tf.global_variables_initializer())
        runs = sess.run(runs)
    return [[[bool(part.any()) for part in run], bool((run[0] == run[0][0, 0]).all())] for run in runs]


@case
def lengths_must_fit_the_batch(tf, session):
    lengths = tf.placeholder(tf.int32)
    outputs, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(1), tf.ones([2, 3, 1]), lengths, dtype=tf.float32)
    with session() as sess:
        sess.run(tf.global_variables_initializer())
        too_long = sess.run(outputs, {lengths: [9, 0]}) != 0
        return too_long, raises(tf.errors.InvalidArgumentError, lambda: sess.run(outputs, {lengths: [1, 2, 3]}))


rejected(
    "bad_arguments_of_rnns",
    ValueError,
    lambda tf: tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(2), tf.ones([1, 2]), dtype=tf.float32),
    lambda tf: tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(2), tf.placeholder(tf.float32, [1, 2, None]), dtype=tf.float32),
    lambda tf: tf.nn.static_rnn(tf.nn.rnn_cell.GRUCell(2), [], dtype=tf.float32),
    lambda tf: tf.nn.rnn_cell.MultiRNNCell([]),
    lambda tf: tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.GRUCell(2), 1.5),
    lambda tf: tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.GRUCell(2), 0.5, variational_recurrent=True),
)
rejected(
    "bad_types_for_rnns",
    TypeError,
    lambda tf: tf.nn.dynamic_rnn(tf.layers.Dense(2), tf.ones([1, 2, 3]), dtype=tf.float32),
    lambda tf: tf.nn.static_rnn(tf.nn.rnn_cell.GRUCell(2), tf.ones([1, 2, 3]), dtype=tf.float32),
)
