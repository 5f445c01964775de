"""A process that saves without pause, for the tests that kill it or race it.

Usage: saving_process.py PREFIX numbered|overwriting FIRST_STEP COUNT. Every element of a checkpoint is its step.
"""

import sys

import rayflow as tf

prefix, naming, first, count = sys.argv[1:]
step = tf.Variable(int(first), name="step")
advance = [tf.assign_add(step, 1)]
for index in range(3):
    with tf.device(f"/job:localhost/task:0/cpu:{index}"):
        part = tf.Variable(tf.fill([200_000], int(first)), name=f"part{index}")
        advance.append(tf.assign_add(part, tf.ones_like(part)))
saver = tf.train.Saver(sharded=True, max_to_keep=1)

with tf.Session(config=tf.ConfigProto(allow_soft_placement=True)) as sess:
    sess.run(tf.global_variables_initializer())
    for _ in range(int(count)):
        saver.save(sess, prefix, step if naming == "numbered" else None)
        print(sess.run(step), flush=True)
        sess.run(advance)
