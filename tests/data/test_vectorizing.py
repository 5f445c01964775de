import numpy as np
import pytest

import rayflow as tf
from rayflow.data.vectorizing import ops_to_rewrite
from rayflow.graph import nest
from rayflow.kernels.datasets import mapping

MATRICES = np.random.default_rng(0).normal(size=(7, 2, 3)).astype(np.float32)
LABELS = np.arange(7) % 3
LINES = [f"{n},{n / 3},w{n}" for n in range(7)]
RAW = [matrix.tobytes() for matrix in MATRICES]

FUNCTIONS = {
    "broadcasts": lambda x, label, line, raw: (
        x * tf.cast(label, tf.float32) - [1, 2, 3],
        label + tf.constant([[1]], tf.int64),
    ),
    "constant result": lambda x, label, line, raw: (label, tf.constant(["a", "b"]), 1.5),
    "csv": lambda x, label, line, raw: tf.decode_csv(line, [[0], [0.0], [""]]),
    "stack": lambda x, label, line, raw: (tf.stack([x, x + 1], 1), tf.stack([label, 5]), tf.stack([x, x], -1)),
    "unstack": lambda x, label, line, raw: tf.unstack(x) + tf.unstack(x, axis=-1),
    "concat": lambda x, label, line, raw: (tf.concat([x, tf.ones([1, 3])], 0), tf.concat([x, -x], -1)),
    "raw": lambda x, label, line, raw: tf.transpose(tf.reshape(tf.decode_raw(raw, tf.float32), [-1, 2])),
    "slices": lambda x, label, line, raw: (x[1], x[:, ::-1], x[..., 0], x[None, -1, 1:]),
    "axes": lambda x, label, line, raw: (tf.squeeze(x[:1]), tf.expand_dims(x, 0), tf.expand_dims(label, -1)),
    "one_hot": lambda x, label, line, raw: (tf.one_hot(label, 3), tf.one_hot([label, label], 4, axis=0)),
    "lookup": lambda x, label, line, raw: tf.gather(MATRICES, label),
    "where": lambda x, label, line, raw: (tf.where(x > 0, x, tf.zeros([2, 3])), tf.where(label > 0, label, -label)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_block_gives_the_bits_that_single_elements_do(name):
    columns = MATRICES, LABELS, LINES, RAW
    dataset = tf.data.Dataset.from_tensor_slices(columns).map(FUNCTIONS[name])
    assert ops_to_rewrite(dataset._recipe.function) is not None
    element = nest.flatten(dataset.make_one_shot_iterator().get_next())
    with tf.Session() as sess:
        for row in zip(*columns, strict=True):
            expected = [tf.convert_to_tensor(value) for value in nest.flatten(FUNCTIONS[name](*map(tf.constant, row)))]
            for got, wanted in zip(sess.run(element), sess.run(expected), strict=True):
                np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.fixture(autouse=True)
def no_falling_back(monkeypatch):
    """A wrong rewrite that raises would otherwise be hidden by the retry of single elements."""
    monkeypatch.delattr(mapping._EachBlock, "_one")


@pytest.mark.parametrize("function", [tf.reduce_sum, tf.exp, lambda x: x + tf.random_normal([])])
def test_other_functions_run_on_single_elements(function):
    assert ops_to_rewrite(tf.data.Dataset.from_tensor_slices(MATRICES).map(function)._recipe.function) is None


def test_examples_are_parsed_in_blocks():
    examples = [tf.train.Example() for _ in range(5)]
    for n, example in enumerate(examples):
        example.features.feature["n"].int64_list.value.append(n)
    features = {"n": tf.FixedLenFeature([], tf.int64), "absent": tf.FixedLenFeature([1], tf.string, ["a"])}
    records = tf.data.Dataset.from_tensor_slices([example.SerializeToString() for example in examples])
    dataset = records.map(lambda record: tf.parse_single_example(record, features))
    assert ops_to_rewrite(dataset._recipe.function) is not None
    with tf.Session() as sess:
        parsed = sess.run(dataset.batch(5).make_one_shot_iterator().get_next())
    assert (parsed["n"].tolist(), parsed["absent"].tolist()) == ([0, 1, 2, 3, 4], [[b"a"]] * 5)
