"""A character RNN: stacked LSTMs, state carried between batches, and sampling from a restored checkpoint."""

import argparse
import os
import tempfile

import numpy as np
import tensorflow as tf
from common import report, seed_weights
from tensorflow.contrib import legacy_seq2seq, rnn

TEXT = "a tensor flows from one op to the next, and the graph says which comes first. " * 30
CHARS = sorted(set(TEXT))


class Model:
    def __init__(self, args, batch_size, steps, training):
        self.inputs = tf.placeholder(tf.int32, [batch_size, steps])
        self.targets = tf.placeholder(tf.int32, [batch_size, steps])
        self.keep_prob = tf.placeholder_with_default(1.0, [])
        cells = [rnn.DropoutWrapper(rnn.LSTMCell(args.size), output_keep_prob=self.keep_prob) for _ in range(2)]
        cell = rnn.MultiRNNCell(cells)
        self.initial_state = cell.zero_state(batch_size, tf.float32)

        with tf.variable_scope("lm"):
            softmax_w = tf.get_variable("softmax_w", [args.size, len(CHARS)])
            softmax_b = tf.get_variable("softmax_b", [len(CHARS)])
            with tf.device("/cpu:0"):
                embedded = tf.nn.embedding_lookup(tf.get_variable("embedding", [len(CHARS), args.size]), self.inputs)
        # Training unrolls the cells. Sampling runs them in a loop, and must find the same Variables.
        if training:
            pieces = [tf.squeeze(piece, [1]) for piece in tf.split(embedded, steps, 1)]
            outputs, self.final_state = legacy_seq2seq.rnn_decoder(pieces, self.initial_state, cell, scope="lm")
            outputs = tf.concat(outputs, 1)
        else:
            outputs, self.final_state = tf.nn.dynamic_rnn(cell, embedded, initial_state=self.initial_state, scope="lm")
        logits = tf.nn.xw_plus_b(tf.reshape(outputs, [-1, args.size]), softmax_w, softmax_b)
        self.probabilities = tf.nn.softmax(logits)
        if not training:
            return

        weights = tf.ones([batch_size * steps])
        losses = legacy_seq2seq.sequence_loss_by_example([logits], [tf.reshape(self.targets, [-1])], [weights])
        with tf.name_scope("cost"):
            self.cost = tf.reduce_sum(losses) / batch_size / steps
        self.rate = tf.Variable(0.0, trainable=False)
        variables = tf.trainable_variables()
        gradients, self.norm = tf.clip_by_global_norm(tf.gradients(self.cost, variables), 0.5)
        with tf.name_scope("optimizer"):
            self.train_op = tf.train.AdamOptimizer(self.rate).apply_gradients(zip(gradients, variables))
        tf.summary.histogram("logits", logits)
        tf.summary.scalar("cost", self.cost)


def train(args, folder):
    ids = np.array([CHARS.index(char) for char in TEXT])
    batches = (len(ids) - 1) // (args.batch_size * args.steps)
    length = batches * args.batch_size * args.steps
    xs, ys = (np.split(ids[at : length + at].reshape(args.batch_size, -1), batches, 1) for at in (0, 1))
    model = Model(args, args.batch_size, args.steps, training=True)
    with tf.Session() as sess:
        summaries, writer = tf.summary.merge_all(), tf.summary.FileWriter(os.path.join(folder, "logs"))
        writer.add_graph(sess.graph)
        sess.run(tf.global_variables_initializer())
        seed_weights(sess)
        saver = tf.train.Saver(tf.global_variables())
        for epoch in range(3):
            sess.run(tf.assign(model.rate, 0.01 * 0.9**epoch))
            state = sess.run(model.initial_state)
            for at, (x, y) in enumerate(zip(xs, ys)):
                feed = {model.inputs: x, model.targets: y}
                for layer, (c, h) in enumerate(model.initial_state):
                    feed[c], feed[h] = state[layer].c, state[layer].h
                fetches = [summaries, model.cost, model.norm, model.final_state, model.train_op]
                summary, cost, norm, state, _ = sess.run(fetches, feed)
                writer.add_summary(summary, epoch * batches + at)
                report("cost", cost, norm)
            saver.save(sess, os.path.join(folder, "model.ckpt"), global_step=epoch)
        writer.close()


def sample(args, folder):
    model = Model(args, 1, 1, training=False)
    with tf.Session() as sess:
        tf.global_variables_initializer().run()
        tf.train.Saver().restore(sess, tf.train.get_checkpoint_state(folder).model_checkpoint_path)
        state, text, random = sess.run(model.initial_state), "t", np.random.RandomState(0)
        for _ in range(30):
            feed = {model.inputs: np.full((1, 1), float(CHARS.index(text[-1]))), model.initial_state: state}
            probabilities, state = sess.run([model.probabilities, model.final_state], feed)
            text += CHARS[np.searchsorted(np.cumsum(probabilities[0]), random.rand())]
        print("sample", repr(text))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--size", type=int, default=24)
    parser.add_argument("--batch_size", type=int, default=20)
    parser.add_argument("--steps", type=int, default=8)
    with tempfile.TemporaryDirectory() as checkpoints:
        train(parser.parse_args(), checkpoints)
        tf.reset_default_graph()
        sample(parser.parse_args(), checkpoints)
