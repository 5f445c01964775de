"""A job with no seed, for the tests that send it signals.

Usage: training_process.py FOLDER step|generator|dataset|supervisor PAUSE_AT. It prints each step. At PAUSE_AT it waits
for a line: "block" makes it run a dequeue that never ends, and any other lets it go on.
"""

import contextlib
import hashlib
import sys

import numpy as np

import rayflow as tf

STEPS = 60
folder, source, pause_at = sys.argv[1:]
table = np.linspace(-1, 1, 400, dtype=np.float32).reshape(100, 4)
step = tf.train.get_or_create_global_step()
if source in ("dataset", "supervisor"):
    dataset = tf.data.Dataset.from_tensor_slices(table).shuffle(30).repeat()
    dataset = dataset.map(lambda row: row + tf.random_normal([4])).batch(8).prefetch(2)
    x = tf.data.make_one_shot_iterator(dataset).get_next()
else:
    x = tf.placeholder(tf.float32, [8, 4])
w = tf.get_variable("w", [4, 3])
loss = tf.reduce_sum((tf.matmul(tf.nn.dropout(x, rate=0.3), w) - 1) ** 2)
update = tf.train.AdamOptimizer(0.01).minimize(loss, step)
never = tf.FIFOQueue(1, tf.int32).dequeue()
rng = np.random.default_rng()
tf.train.register_checkpoint_state("rng", rng)

with contextlib.ExitStack() as stack:
    if source == "supervisor":
        sess = stack.enter_context(tf.train.Supervisor(logdir=folder).managed_session())
    else:
        sess = stack.enter_context(tf.train.MonitoredTrainingSession(checkpoint_dir=folder, save_checkpoint_steps=10))
    for number in range(sess.run(step), STEPS):
        print(number, flush=True)
        if number == int(pause_at) and input() == "block":
            sess.run(never)
        rows = rng.integers(100, size=8) if source == "generator" else np.arange(number, number + 8)
        sess.run(update, {x: table[rows]} if x.op.type == "Placeholder" else None)
    print(hashlib.sha256(sess.run(w).tobytes()).hexdigest())
