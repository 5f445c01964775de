"""A Transformer language model, fed by tf.data, and sampled in a while_loop that keeps its keys and values."""

import numpy as np
import tensorflow as tf
from common import report, seed_weights
from tensorflow.contrib.training import HParams

PARAMS = HParams(vocabulary=12, context=12, width=16, heads=2, layers=2).parse("heads=4")


def shape_list(x):
    dynamic = tf.shape(x)
    return [dynamic[axis] if size is None else size for axis, size in enumerate(x.shape.as_list())]


def norm(x, scope):
    with tf.variable_scope(scope):
        gain = tf.get_variable("g", [x.shape[-1].value], initializer=tf.constant_initializer(1))
        bias = tf.get_variable("b", [x.shape[-1].value], initializer=tf.zeros_initializer)
        mean, variance = tf.nn.moments(x, [-1], keep_dims=True)
        return (x - mean) * tf.rsqrt(variance + 1e-5) * gain + bias


def attention(x, past):
    """The output, and the keys and values of `x`, stacked as [batch, 2, heads, time, features]."""
    *start, width = shape_list(x)
    mixed = tf.reshape(
        tf.layers.dense(x, 3 * width, use_bias=False, name="qkv"), [*start, 3, PARAMS.heads, width // PARAMS.heads]
    )
    q, k, v = tf.unstack(tf.transpose(mixed, [2, 0, 3, 1, 4]))
    present = tf.stack([k, v], axis=1)
    if past is not None:
        k, v = tf.unstack(tf.concat([past, present], axis=-2), axis=1)
    scores = tf.matmul(q, k, transpose_b=True) * tf.rsqrt(tf.cast(v.shape[-1].value, x.dtype))
    _, _, queries, keys = shape_list(scores)
    visible = tf.matrix_band_part(tf.ones([queries, keys]), -1, tf.to_int64(keys - queries))
    weights = tf.nn.softmax(scores * visible - 1e10 * (1 - visible))
    return tf.layers.dense(
        tf.reshape(tf.einsum("bhqk,bhkf->bqhf", weights, v), [*start, width]), width, name="out"
    ), present


def gelu(x):
    return 0.5 * x * (1 + tf.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * tf.pow(x, 3))))


def model(tokens, past=None):
    with tf.variable_scope("model", reuse=tf.AUTO_REUSE):
        words = tf.get_variable("words", [PARAMS.vocabulary, PARAMS.width])
        places = tf.get_variable("places", [PARAMS.context, PARAMS.width])
        offset = 0 if past is None else tf.shape(past)[-2]
        h = tf.gather(words, tokens) + tf.gather(places, offset + tf.range(tf.shape(tokens)[1]))[tf.newaxis]
        presents = []
        for layer, kept in enumerate([None] * PARAMS.layers if past is None else tf.unstack(past, axis=1)):
            with tf.variable_scope(f"h{layer}"):
                attended, present = attention(norm(h, "norm_1"), kept)
                presents.append(present)
                h += attended
                inner = tf.layers.conv1d(norm(h, "norm_2"), 2 * PARAMS.width, 1, activation=gelu, name="up")
                h += tf.layers.conv1d(inner, PARAMS.width, 1, name="down")
        return tf.tensordot(norm(h, "norm"), words, [[2], [1]]), tf.stack(presents, axis=1)


def sample(context, length, top_k):
    def choose(logits):
        least = tf.nn.top_k(logits, k=top_k).values[:, -1, tf.newaxis]
        logits = tf.cond(
            tf.equal(top_k, 0), lambda: logits, lambda: tf.where(logits < least, tf.ones_like(logits) * -1e10, logits)
        )
        return tf.multinomial(logits, num_samples=1, output_dtype=tf.int32)

    def body(past, output):
        logits, present = model(output[:, -1:], past)
        return [
            tf.concat([past, present], axis=-2),
            tf.concat([output, choose(logits[:, -1, :] / tf.to_float(0.7))], 1),
        ]

    kept = [None, PARAMS.layers, 2, PARAMS.heads, None, PARAMS.width // PARAMS.heads]
    return tf.while_loop(
        lambda *_: True,
        body,
        [model(context[:, :-1])[1], context],
        shape_invariants=[tf.TensorShape(kept), tf.TensorShape([None, None])],
        maximum_iterations=length,
        back_prop=False,
    )[1]


def progressions():
    """Sequences that count through the tokens from 1 up, by ones or by twos. Token 0 pads."""
    random = np.random.RandomState(0)
    for _ in range(400):
        yield (random.randint(11) + random.randint(1, 3) * np.arange(random.randint(5, 12))) % 11 + 1


def main():
    dataset = tf.data.Dataset.from_generator(progressions, tf.int32, [None])
    dataset = dataset.map(lambda ids: (ids[:-1], ids[1:])).padded_batch(10, ([None], [None])).prefetch(1)
    inputs, targets = dataset.make_one_shot_iterator().get_next()
    smoothed = 0.95 * tf.one_hot(targets, PARAMS.vocabulary) + 0.05 / PARAMS.vocabulary
    losses = tf.nn.softmax_cross_entropy_with_logits_v2(labels=smoothed, logits=model(inputs)[0])
    mask = tf.sequence_mask(tf.count_nonzero(targets, 1), dtype=tf.float32)
    loss = tf.reduce_sum(losses * mask) / tf.reduce_sum(mask)

    global_step = tf.train.get_or_create_global_step()
    steps = tf.cast(global_step + 1, tf.float32)
    rate = 0.04 * tf.minimum(steps * 8**-1.5, steps**-0.5)
    train_op = tf.train.AdamOptimizer(rate, beta2=0.98, epsilon=1e-5).minimize(loss)
    with tf.control_dependencies([train_op]):
        train_op = tf.assign_add(global_step, 1)

    context, top_k = tf.placeholder(tf.int32, [None, None]), tf.placeholder(tf.int32, [])
    continuation = sample(context, 8, top_k)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        seed_weights(sess)
        try:
            while True:
                report("loss", *sess.run([loss, train_op]))
        except tf.errors.OutOfRangeError:
            pass
        # With one candidate, the draw is the same whatever the random numbers are.
        for tokens in sess.run(continuation, {context: [[1, 2, 3], [4, 6, 8]], top_k: 1}):
            report("sample", tokens)


if __name__ == "__main__":
    main()
