import sys

import numpy as np
import pytest

import rayflow as tf
from rayflow.actors import segments

VALUES = [
    np.float32(1.5),
    np.zeros((0, 3)),
    np.array([b"a", b"\0\xff", b""], object),
    np.array([1.5, -2], tf.bfloat16.as_numpy_dtype),
    np.array([[True], [False]]),
    np.arange(24, dtype=np.int16).reshape(2, 3, 4).T,
    np.array([1 + 2j]),
    np.arange(2**20, dtype=np.float32),
]


@pytest.fixture(params=["pipe", "ray"])
def way(request, monkeypatch):
    if request.param == "ray":
        monkeypatch.setenv("RAYFLOW_TRANSPORT", "ray")
    elif sys.platform != "linux":
        pytest.skip("shared memory is for Linux")
    return request.param


def ways_used(sess):
    return {way for sent in sess._host.bytes_sent().values() for way, count in sent.items() if count}


def there_and_back(x):
    for device in ("/cpu:0", "/cpu:1", "/cpu:0"):
        with tf.device(device):
            x = tf.reshape(x, tf.shape(x))
    return x


def test_tensors_of_every_kind_arrive_whole_and_stay_so(way, two_devices):
    inputs = [tf.placeholder(tf.as_dtype(value.dtype)) for value in VALUES]
    outputs = list(map(there_and_back, inputs))
    with tf.Session(config=two_devices) as sess:
        first = sess.run(outputs, dict(zip(inputs, VALUES, strict=True)))
        for _ in range(40):  # Enough for the shared memory to be used again.
            sess.run(outputs[-1], {inputs[-1]: -VALUES[-1]})
        assert ways_used(sess) == {way}
    for found, value in zip(first, VALUES, strict=True):
        np.testing.assert_array_equal(found, value, strict=True)


@pytest.mark.skipif(sys.platform != "linux", reason="shared memory is for Linux")
def test_what_shared_memory_has_no_room_for_goes_by_ray(two_devices):
    size = tf.placeholder(tf.int32, ())
    with tf.device("/cpu:0"):
        large = tf.fill([size], np.uint8(1))
    with tf.device("/cpu:1"):
        ends = large[0] + large[-1]
    with tf.Session(config=two_devices) as sess:
        assert sess.run(ends, {size: segments.SEGMENT_BYTES + 1}) == 2
        assert ways_used(sess) == {"ray"}
