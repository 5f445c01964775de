import pytest

import rayflow as tf


@pytest.mark.parametrize("side, size", [(1 << 24, "1.00 PiB"), (1 << 32, "too big")])
def test_running_out_of_memory_names_the_op_and_leaves_the_session_usable(either_host, side, size):
    count = tf.placeholder(tf.int64, [])
    total = tf.reduce_sum(tf.fill([count, count], 1.0, name="huge"))
    with tf.Session(config=either_host) as sess:
        with pytest.raises(tf.errors.ResourceExhaustedError, match=size) as raised:
            sess.run(total, {count: side})
        assert raised.value.op.name == "huge"
        assert sess.run(total, {count: 3}) == 9
