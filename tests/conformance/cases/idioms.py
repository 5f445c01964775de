"""What public TF1 programs were seen to do. Recorded on TensorFlow 1.15, by record_tf1.py."""

import pickle

import numpy as np
from kit import case, rand, static_shape
from model_probe import model
from probe import batch, op

X = batch(rand(2, 3, seed=1))


@case
def graph_convolution_of_sparse_features(tf, session):
    features = tf.sparse_placeholder(tf.float32, shape=tf.constant((3, 4), dtype=tf.int64))
    support, count = tf.sparse_placeholder(tf.float32), tf.placeholder(tf.int32)
    kept = tf.sparse_retain(features, tf.cast(tf.floor(1.0 + tf.random_uniform(count)), tf.bool)) * 2.0
    weights = tf.constant(rand(4, 2))
    output = tf.sparse_tensor_dense_matmul(support, tf.sparse_tensor_dense_matmul(kept, weights))
    feed = {
        features: (np.array([[0, 1], [2, 3]], np.int32), np.array([1.0, 2.0]), (3, 4)),
        support: (np.array([[1, 0], [0, 2], [2, 2]]), np.array([0.5, 1.0, 3.0]), (3, 3)),
        count: (2,),
    }
    with session() as sess:
        return sess.run([output, tf.gradients(tf.square(output), weights)], feed), static_shape(features)


def inner_steps(tf, tasks):
    """Meta-learning: gradient steps inside `map_fn`, on a Variable from outside it."""
    first = tf.get_variable("filter", [2, 2, 1, 2])

    def loss(images, weights):
        features = tf.nn.conv2d(images, weights, [1] * 4, "SAME")
        # Inside a loop, TensorFlow's second derivative of the fused form disagrees with finite differences.
        features = tf.contrib.layers.batch_norm(features, reuse=True, fused=False, scope="bn")
        return tf.reduce_mean(tf.nn.max_pool(tf.nn.relu(features), [1, 2, 2, 1], [1, 2, 2, 1], "VALID"))

    def adapted(images):
        weights = first
        for _ in range(2):
            weights = weights - 0.5 * tf.gradients(loss(images, weights), weights)[0]
        return loss(images * images, weights)

    tf.contrib.layers.batch_norm(tf.ones([1, 1, 1, 2]), is_training=False, scope="bn")
    losses = tf.map_fn(adapted, tasks)
    tf.get_default_graph().clear_collection(tf.GraphKeys.UPDATE_OPS)
    return losses


model("gradient_steps_inside_map_fn", inner_steps, batch(rand(2, 2, 4, 4, 1)), rtol=1e-3, atol=1e-4)
op(
    "grad_ys_made_from_a_list_of_gradients",
    lambda tf, x: tf.gradients(x * x, x, tf.gradients(tf.tanh(x), x) - x),
    X,
)


@case
def variational_dropout_with_a_shapeless_probability(tf, session):
    keep = tf.placeholder(tf.float32)
    cell = tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.GRUCell(2), keep, keep, keep, True, 3, tf.float32)
    outputs, _ = tf.nn.dynamic_rnn(cell, tf.ones([4, 5, 3]), dtype=tf.float32)
    with session() as sess:
        sess.run(tf.global_variables_initializer())
        return static_shape(outputs), sess.run(outputs, {keep: 0.5}).shape


@case
def averages_of_moments_keep_their_names(tf, session):
    tf.train.ExponentialMovingAverage(0.9).apply(tf.nn.moments(tf.ones([2, 3]), [0]))
    return [v.name for v in tf.global_variables()]


@case
def functions_in_pickled_settings(tf, session):
    functions = [tf.tanh, tf.nn.relu, tf.nn.elu, tf.add, tf.concat, tf.layers.dense, tf.contrib.layers.conv2d]
    return [pickle.loads(pickle.dumps(function)) is function for function in functions]


@case
def options_as_messages(tf, session):
    config = tf.ConfigProto(allow_soft_placement=True)
    config.graph_options.rewrite_options.layout_optimizer = 2
    config.gpu_options.allocator_type = "BFC"
    config.MergeFrom(tf.ConfigProto(intra_op_parallelism_threads=1, gpu_options=tf.GPUOptions(allow_growth=True)))
    twin = tf.ConfigProto(log_device_placement=True)
    twin.CopyFrom(config)
    gpus = twin.gpu_options
    flags = [twin.allow_soft_placement, twin.log_device_placement, gpus.allow_growth]
    return flags, twin.intra_op_parallelism_threads, gpus.allocator_type


@case
def what_an_op_knows_of_itself(tf, session):
    product = tf.matmul(tf.ones([1, 1]), tf.random_normal([1, 1]))
    return product.op.op_def.name, product.op.op_def.is_stateful, [size.value for size in product.shape._dims]


@case
def edit_distance_of_rows_that_outgrow_their_shape(tf, session):
    words = [tf.SparseTensor([[0, at] for at in range(len(word))], list(word), [1, 1]) for word in ("bear", "beers")]
    with session() as sess:
        return sess.run(tf.edit_distance(*words))
