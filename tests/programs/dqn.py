"""A dueling double DQN with a replay buffer and a target network, on a small grid."""

import collections

import numpy as np
import tensorflow as tf
import tensorflow.contrib.layers as layers
from common import report, seed_weights

SIZE, MOVES = 4, [(0, 1), (1, 0), (0, -1), (-1, 0)]


def observe(place):
    screen = np.zeros((SIZE, SIZE, 1), np.uint8)
    screen[-1, -1], screen[place] = 100, 255
    return screen


def move(place, action):
    place = tuple(np.clip(np.add(place, MOVES[action]), 0, SIZE - 1))
    done = place == (SIZE - 1, SIZE - 1)
    return place, 1.0 if done else -0.05, done


def q_function(screens, scope, reuse=False):
    with tf.variable_scope(scope, reuse=reuse):
        out = layers.flatten(layers.convolution2d(tf.cast(screens, tf.float32) / 255.0, 4, 2, activation_fn=tf.nn.elu))
        with tf.variable_scope("advantages"):
            advantages = layers.fully_connected(layers.fully_connected(out, 16), len(MOVES), activation_fn=None)
        with tf.variable_scope("value"):
            value = layers.fully_connected(layers.fully_connected(out, 16), 1, activation_fn=None)
        return value + advantages - tf.expand_dims(tf.reduce_mean(advantages, 1), 1)


def variables_in(scope):
    return sorted(tf.get_collection(tf.GraphKeys.GLOBAL_VARIABLES, scope=scope + "/"), key=lambda v: v.name)


screens, next_screens = (tf.placeholder(tf.uint8, [None, SIZE, SIZE, 1], name=name) for name in ("now", "next"))
actions, rewards, dones = (tf.placeholder(dtype, [None]) for dtype in (tf.int32, tf.float32, tf.bool))
explores, new_epsilon = tf.placeholder(tf.bool, ()), tf.placeholder_with_default(-1.0, ())

q = q_function(screens, "online")
batch_size = tf.shape(screens)[0]
epsilon = tf.get_variable("epsilon", (), initializer=tf.constant_initializer(0), trainable=False)
set_epsilon = epsilon.assign(tf.cond(new_epsilon >= 0, lambda: new_epsilon, lambda: epsilon))
dice = tf.random_uniform(tf.stack([batch_size]))
guesses = tf.random_uniform(tf.stack([batch_size]), maxval=len(MOVES), dtype=tf.int64)
greedy = tf.argmax(q, axis=1)
action = tf.cond(explores, lambda: tf.where(dice < epsilon, guesses, greedy), lambda: greedy)

best = tf.argmax(q_function(next_screens, "online", reuse=True), 1, output_type=tf.int32)
future = tf.gather_nd(q_function(next_screens, "target"), tf.stack([tf.range(batch_size), best], axis=1))
targets = tf.stop_gradient(rewards + 0.9 * (1.0 - tf.to_float(dones)) * future)
taken = tf.gather(tf.reshape(q, [-1]), tf.range(batch_size) * tf.shape(q)[1] + actions)
loss = tf.losses.huber_loss(targets, taken, delta=0.5)

optimizer = tf.train.RMSPropOptimizer(0.003, 0.95, 0.5, 0.01, centered=True)
pairs = optimizer.compute_gradients(loss, var_list=variables_in("online"))
pairs = [(tf.clip_by_norm(gradient, 0.5), variable) for gradient, variable in pairs if gradient is not None]
update_target = tf.group(*[old.assign(new) for new, old in zip(variables_in("online"), variables_in("target"))])
train_op = optimizer.apply_gradients(pairs, tf.contrib.framework.get_or_create_global_step())

sess = tf.InteractiveSession(config=tf.ConfigProto(inter_op_parallelism_threads=1, intra_op_parallelism_threads=1))
sess.run(tf.variables_initializer(set(tf.global_variables())))
seed_weights(sess)
sess.graph.finalize()

random, replay, place = np.random.RandomState(0), collections.deque(maxlen=100), (0, 0)
for step in range(200):
    if step % 25 == 0:
        update_target.run()
        set_epsilon.eval({new_epsilon: 1 - step / 250})
    feed = {screens: [observe(place)], explores: True, dice: random.rand(1), guesses: random.randint(4, size=1)}
    chosen = action.eval(feed)[0]
    following, reward, done = move(place, chosen)
    replay.append((observe(place), chosen, reward, observe(following), done))
    place = (0, 0) if done else following
    if step >= 20:
        batch = zip(*[replay[at] for at in random.randint(len(replay), size=16)])
        value, _ = sess.run([loss, train_op], dict(zip([screens, actions, rewards, next_screens, dones], batch)))
        if step % 6 == 0:
            report("loss", value, chosen)
report("values", q.eval({screens: [observe((3, 2))]}), tf.train.global_step(sess, tf.train.get_global_step()))
sess.close()
