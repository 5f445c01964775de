"""A variational autoencoder from templates and distributions, judged with averaged weights by importance sampling."""

import numpy as np
import tensorflow as tf
from common import blobs, report, seed_weights

distributions = tf.contrib.distributions
LATENT, SAMPLES = 3, 5


def encode(images):
    h = tf.layers.flatten(tf.layers.conv2d(images, 4, 3, 2, "same", activation=tf.nn.softplus))
    mean, spread = tf.split(tf.layers.dense(tf.layers.dense(h, 24, tf.tanh), 2 * LATENT), 2, axis=-1)
    return distributions.Normal(loc=mean, scale=tf.nn.softplus(spread) + 1e-3)


def decode(z):
    h = tf.reshape(tf.layers.dense(z, 4 * 4 * 4, tf.nn.elu), [-1, 4, 4, 4])
    logits = tf.layers.conv2d_transpose(h, 1, 3, 2, "same")
    logits = tf.reshape(logits, tf.concat([tf.shape(z)[:-1], [8, 8, 1]], 0))
    return distributions.Bernoulli(logits=logits, dtype=tf.float32)


class Autoencoder:
    def __init__(self):
        self.graph = tf.Graph()
        with self.graph.as_default():
            tf.set_random_seed(1)
            self._build()
            self.sess = tf.Session()
            self.sess.run(tf.group(tf.global_variables_initializer(), tf.local_variables_initializer()))
            seed_weights(self.sess)

    def _build(self):
        encoder, decoder = tf.make_template("encoder", encode), tf.make_template("decoder", decode)
        self.images = tf.placeholder(tf.float32, [None, 8, 8, 1])
        self.noise = tf.random_normal([SAMPLES, tf.shape(self.images)[0], LATENT])
        pixels = tf.round(self.images)
        prior = distributions.Normal(tf.zeros(LATENT), tf.ones(LATENT))

        def run(encoder, decoder):
            posterior = encoder(pixels)
            z = posterior.mean() + posterior.stddev() * self.noise
            return posterior, z, tf.reduce_sum(decoder(z).log_prob(pixels), [2, 3, 4])

        posterior, _, likelihood = run(encoder, decoder)
        self.divergence = tf.reduce_mean(tf.reduce_sum(distributions.kl_divergence(posterior, prior), 1))
        self.step = tf.Variable(0, trainable=False, name="global_step")
        self.warmth = tf.placeholder(tf.float32)
        self.loss = self.warmth * self.divergence - tf.reduce_mean(likelihood)
        rate = tf.train.exponential_decay(0.02, self.step, 10, 0.7, staircase=True)
        averages = tf.train.ExponentialMovingAverage(0.8)
        with tf.control_dependencies([tf.train.AdamOptimizer(rate).minimize(self.loss)]):
            self.train_op = averages.apply(tf.trainable_variables())
        self.count = self.step.assign_add(1)

        def averaged(getter, *args, **kwargs):
            return averages.average(getter(*args, **kwargs))

        def with_averages(scope, function):
            def call(x):
                with tf.variable_scope(scope, reuse=True, custom_getter=averaged):
                    return function(x)

            return call

        posterior, z, likelihood = run(with_averages("encoder", encode), with_averages("decoder", decode))
        weights = likelihood + tf.reduce_sum(prior.log_prob(z) - posterior.log_prob(z), -1)
        self.bound, self.update_bound = tf.metrics.mean(tf.reduce_logsumexp(weights, 0) - tf.log(float(SAMPLES)))
        self.codes = tf.placeholder(tf.float32, [None, LATENT])
        self.generated = decoder(self.codes).mean()

    def feed(self, seed):
        return {
            self.images: blobs(20, 8, seed=seed)[0],
            self.noise: np.random.RandomState(seed).randn(SAMPLES, 20, LATENT),
        }


if __name__ == "__main__":
    vae = Autoencoder()
    for step in range(30):
        feed = {**vae.feed(step), vae.warmth: min(1, step / 10)}
        report("loss", *vae.sess.run((vae.loss, vae.divergence, vae.train_op), feed)[:2])
        vae.sess.run(vae.count)
    for seed in range(100, 103):
        vae.sess.run(vae.update_bound, vae.feed(seed))
    report("bound", vae.sess.run(vae.bound))
    report("generated", vae.sess.run(vae.generated, {vae.codes: np.eye(LATENT)})[:, 4, :, 0])
