"""A convolutional GAN with batch normalization, spectral normalization and a gradient penalty."""

import numpy as np
import tensorflow as tf
from common import blobs, report, seed_weights

flags = tf.app.flags
flags.DEFINE_integer("batch_size", 16, "Images in a batch.")
flags.DEFINE_float("learning_rate", 0.002, "Adam's learning rate.")
FLAGS = flags.FLAGS


def batch_norm(x, training, name):
    return tf.contrib.layers.batch_norm(x, 0.9, scale=True, updates_collections=None, is_training=training, scope=name)


def deconv2d(x, output_shape, name):
    with tf.variable_scope(name):
        shape = [3, 3, output_shape[-1], x.get_shape()[-1]]
        w = tf.get_variable("w", shape, initializer=tf.random_normal_initializer(stddev=0.02))
        return tf.nn.conv2d_transpose(x, w, output_shape=output_shape, strides=[1, 2, 2, 1])


def generator(z, labels, training):
    with tf.variable_scope("generator", reuse=tf.AUTO_REUSE):
        h = tf.layers.dense(tf.concat([z, labels], 1), 2 * 2 * 8, use_bias=False, name="g_project")
        h = tf.nn.relu(batch_norm(tf.reshape(h, [-1, 2, 2, 8]), training, "g_bn0"))
        h = tf.nn.relu(batch_norm(deconv2d(h, [FLAGS.batch_size, 4, 4, 6], "g_h1"), training, "g_bn1"))
        h = tf.image.resize_nearest_neighbor(h, tf.shape(h)[1:3] * 2)
        h = tf.pad(h, [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT")
        return tf.layers.conv2d(h, 1, 3, activation=tf.nn.sigmoid, name="g_out")


def spectrally_normalized(w):
    matrix = tf.reshape(w, [-1, w.shape[-1]])
    u = tf.get_variable("u", [1, w.shape[-1]], initializer=tf.truncated_normal_initializer(), trainable=False)
    v = tf.stop_gradient(tf.nn.l2_normalize(tf.matmul(u, matrix, transpose_b=True)))
    next_u = tf.stop_gradient(tf.nn.l2_normalize(tf.matmul(v, matrix)))
    tf.add_to_collection("power_iteration", (u, next_u))
    return w / tf.squeeze(tf.matmul(tf.matmul(v, matrix), tf.transpose(next_u)))


def discriminator(images, labels, reuse=False):
    with tf.variable_scope("discriminator") as scope:
        if reuse:
            scope.reuse_variables()
        planes = tf.reshape(labels, [-1, 1, 1, 4]) * tf.ones([FLAGS.batch_size, 8, 8, 4])
        w = spectrally_normalized(tf.get_variable("d_w", [3, 3, 5, 6]))
        h = tf.nn.conv2d(tf.concat([images, planes], 3), w, [1, 2, 2, 1], "SAME")
        h = tf.maximum(h, 0.2 * h)
        h = tf.contrib.layers.layer_norm(tf.layers.conv2d(h, 8, 3, padding="same", name="d_conv"), scope="d_norm")
        h = tf.nn.avg_pool(tf.nn.leaky_relu(h), [1, 2, 2, 1], [1, 2, 2, 1], "VALID")
        return tf.layers.dense(tf.layers.flatten(h), 1, name="d_out")


def cross_entropy(logits, labels):
    return tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(logits=logits, labels=labels))


def main(_):
    real = tf.placeholder(tf.float32, [FLAGS.batch_size, 8, 8, 1], name="real")
    classes = tf.placeholder(tf.int64, [FLAGS.batch_size])
    z = tf.random_normal([FLAGS.batch_size, 5])
    mix = tf.random_uniform([FLAGS.batch_size, 1, 1, 1])
    labels = tf.one_hot(classes, 4)

    fake = generator(z, labels, True)
    fake.set_shape(real.get_shape())
    samples = generator(z, labels, False)
    real_logits, fake_logits = discriminator(real, labels), discriminator(fake, labels, reuse=True)
    between = real + mix * (fake - real)
    slopes = tf.gradients(discriminator(between, labels, reuse=True), [between])[0]
    penalty = tf.reduce_mean((tf.sqrt(tf.reduce_sum(tf.square(slopes), reduction_indices=[1, 2, 3])) - 1) ** 2)
    d_loss = cross_entropy(real_logits, tf.ones_like(real_logits)) + 0.5 * penalty
    d_loss += cross_entropy(fake_logits, tf.zeros_like(fake_logits))
    g_loss = cross_entropy(fake_logits, tf.ones_like(fake_logits))

    d_vars = [v for v in tf.trainable_variables() if "d_" in v.name]
    g_vars = tf.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES, scope="generator")
    d_step = tf.train.AdamOptimizer(FLAGS.learning_rate, beta1=0.5, epsilon=1e-4).minimize(d_loss, var_list=d_vars)
    g_step = tf.train.RMSPropOptimizer(FLAGS.learning_rate).minimize(g_loss, var_list=g_vars)
    power_iteration = tf.assign(*tf.get_collection("power_iteration")[0])

    config = tf.ConfigProto()
    config.gpu_options.allow_growth = True
    with tf.Session(config=config) as sess:
        tf.global_variables_initializer().run()
        seed_weights(sess)
        random = np.random.RandomState(0)
        for step in range(15):
            images, kinds = blobs(FLAGS.batch_size, 8, seed=step)
            feed = {real: images, classes: kinds, z: random.randn(*z.shape), mix: random.rand(*mix.shape)}
            sess.run(power_iteration)
            sess.run(d_step, feed)
            sess.run(g_step, feed)
            report("losses", d_loss.eval(feed), penalty.eval(feed), g_loss.eval(feed))
        report("sample", samples.eval(feed)[0, 0])


if __name__ == "__main__":
    tf.app.run()
