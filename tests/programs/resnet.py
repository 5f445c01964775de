"""A residual network in slim, trained on two towers from a queue in a monitored session, and then evaluated."""

import tempfile

import tensorflow as tf
import tensorflow.contrib.slim as slim
from common import blobs, report, seed_weights

TOWERS = 2


@slim.add_arg_scope
def unit(x, depth, stride, scope=None):
    with tf.variable_scope(scope, "unit", [x]):
        activated = slim.batch_norm(x, activation_fn=tf.nn.relu, scope="preact")
        shortcut, added = x, depth - x.get_shape().as_list()[-1]
        if stride > 1:
            shortcut = tf.pad(slim.avg_pool2d(x, stride, stride), [[0, 0], [0, 0], [0, 0], [added // 2, added // 2]])
        residual = slim.conv2d(activated, depth, 3, stride, scope="conv1")
        return shortcut + slim.conv2d(residual, depth, 3, normalizer_fn=None, activation_fn=None, scope="conv2")


def network(images, training):
    convolutions = slim.arg_scope(
        [slim.conv2d],
        weights_initializer=slim.variance_scaling_initializer(),
        weights_regularizer=slim.l2_regularizer(1e-3),
        biases_initializer=None,
        normalizer_fn=slim.batch_norm,
    )
    normalizations = slim.arg_scope([slim.batch_norm], decay=0.7, scale=True, is_training=training)
    with tf.variable_scope("resnet"), convolutions, normalizations:
        net = slim.conv2d(tf.map_fn(tf.image.per_image_standardization, images), 4, 3, scope="stem")
        net = slim.max_pool2d(net, 3, 2, "SAME")
        net = unit(slim.repeat(net, 2, unit, 4, 1, scope="block1"), 8, 2, scope="block2")
        net = tf.layers.batch_normalization(net, momentum=0.7, training=training, name="postnorm")
        net = tf.reduce_mean(tf.nn.relu(net), [1, 2])
        return slim.fully_connected(slim.dropout(net, 1.0, is_training=training), 4, None, scope="logits")


class Report(tf.train.SessionRunHook):
    def __init__(self, losses):
        self.losses = losses

    def before_run(self, run_context):
        return tf.train.SessionRunArgs(self.losses)

    def after_run(self, run_context, run_values):
        report("losses", run_values.results)


def train(folder):
    global_step = tf.train.get_or_create_global_step()
    example = tf.train.slice_input_producer(list(blobs(96, 8, 3)), shuffle=False)
    images, labels = tf.train.batch(example, 16 * TOWERS)
    training = tf.placeholder_with_default(True, [], name="training")
    optimizer = tf.train.MomentumOptimizer(
        tf.train.piecewise_constant(global_step, [8], [0.1, 0.03]), 0.9, use_nesterov=True
    )

    losses, gradients = [], []
    with tf.variable_scope(tf.get_variable_scope()):
        for tower, (x, y) in enumerate(zip(tf.split(images, TOWERS), tf.split(labels, TOWERS))):
            with tf.device(f"/gpu:{tower}"), tf.name_scope(f"tower_{tower}") as scope:
                tf.losses.softmax_cross_entropy(slim.one_hot_encoding(y, 4), network(x, training), label_smoothing=0.1)
                losses.append(tf.add_n(tf.losses.get_losses(scope) + tf.losses.get_regularization_losses()))
                gradients.append(optimizer.compute_gradients(losses[-1]))
                tf.get_variable_scope().reuse_variables()
    means = [(tf.reduce_mean(tf.stack([g for g, _ in pairs]), 0), pairs[0][1]) for pairs in zip(*gradients)]
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS, "tower_0")):
        train_op = optimizer.apply_gradients(means, global_step)

    with tf.train.MonitoredTrainingSession(
        checkpoint_dir=folder,
        scaffold=tf.train.Scaffold(init_fn=lambda scaffold, sess: seed_weights(sess)),
        hooks=[tf.train.StopAtStepHook(last_step=15), tf.train.NanTensorHook(losses[0]), Report(losses)],
        config=tf.ConfigProto(allow_soft_placement=True),
    ) as sess:
        while not sess.should_stop():
            sess.run(train_op)


def evaluate(folder):
    images, labels = blobs(40, 8, 3, seed=1)
    logits = network(tf.constant(images), False)
    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
    _, accuracy = tf.metrics.accuracy(labels, tf.argmax(logits, 1))
    restore = slim.assign_from_checkpoint_fn(tf.train.latest_checkpoint(folder), slim.get_variables_to_restore())
    with tf.Session() as sess:
        sess.run(tf.local_variables_initializer())
        restore(sess)
        report("evaluation", sess.run([loss, accuracy, tf.reduce_mean(tf.to_float(tf.nn.in_top_k(logits, labels, 2)))]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as checkpoints:
        for phase in (train, evaluate):
            with tf.Graph().as_default():
                phase(checkpoints)
