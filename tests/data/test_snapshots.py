import random
import threading

import numpy as np
import pytest

import rayflow as tf
from rayflow.kernels.datasets import prefetching

Dataset = tf.data.Dataset


def random_dataset(rng, size, path, depth):
    """A dataset of int64 scalars, some of which may be errors. `size` is a number or a placeholder."""

    def another():
        return random_dataset(rng, size, path, depth // 2)

    def fail_sometimes(n):
        return n + tf.gather(tf.zeros([6], tf.int64), n % 7)

    if depth == 0:
        return rng.choice(
            [
                lambda: Dataset.range(size),
                lambda: Dataset.from_tensor_slices(tf.range(size) * 3),
                lambda: Dataset.from_generator(range, tf.int64, [], args=[size]),
                lambda: tf.data.TextLineDataset([path, path]).map(lambda line: tf.string_to_number(line, tf.int64)),
            ]
        )()
    d, k, threads = random_dataset(rng, size, path, depth - 1), rng.randint(1, 5), rng.choice([None, 3])
    return rng.choice(
        [
            lambda: d.map(lambda n: n + size, threads),
            lambda: d.map(lambda n: n + tf.random_uniform([], 0, 99, tf.int64), threads),
            lambda: d.map(fail_sometimes, threads),
            lambda: d.filter(lambda n: n % 3 > 0),
            lambda: d.flat_map(lambda n: Dataset.range(n % 4).shuffle(2).cache().repeat(2)),
            lambda: d.interleave(lambda n: Dataset.range(n, n + n % 4), k, 2, threads),
            lambda: d.batch(k).unbatch(),
            lambda: d.map(lambda n: tf.range(n % 3)).shuffle(k).padded_batch(2).map(tf.reduce_sum),
            lambda: d.shuffle(3 * k),
            lambda: d.apply(tf.data.experimental.group_by_window(lambda n: n % 3, lambda key, some: some.skip(1), k)),
            lambda: d.apply(tf.data.experimental.ignore_errors()),
            lambda: d.window(3, k, 2).flat_map(lambda window: window),
            lambda: d.apply(tf.data.experimental.scan(np.int64(0), lambda total, n: (total + n, total))),
            lambda: d.apply(tf.data.experimental.take_while(lambda n: n % 13 < 12)),
            lambda: d.apply(tf.data.experimental.unique()),
            lambda: tf.data.experimental.sample_from_datasets([d, another()], seed=k if threads else None),
            lambda: d.repeat(2),
            lambda: d.take(4 * k),
            lambda: d.skip(k),
            lambda: d.shard(2, k % 2),
            lambda: d.cache().repeat(2),
            lambda: d.prefetch(k),
            lambda: d.concatenate(another()),
            lambda: Dataset.zip((d, another())).map(tf.add),
        ]
    )()


def step(sess, element):
    try:
        return int(sess.run(element))
    except (tf.errors.OutOfRangeError, tf.errors.InvalidArgumentError) as error:
        return type(error).__name__


def rest(sess, element):
    return list(iter(lambda: step(sess, element), "OutOfRangeError"))


def resource_of(graph):
    return next(op for op in graph.get_operations() if op.type in ("IteratorV2", "OneShotIterator"))


@pytest.mark.parametrize("seed", range(60))
def test_a_snapshot_at_any_point_gives_the_same_remaining_elements(seed, tmp_path):
    path, one_shot = tmp_path / "numbers", seed % 2
    path.write_text("\n".join(map(str, range(9))))

    def build():
        tf.set_random_seed(seed)
        size = tf.constant(14, tf.int64) if one_shot else tf.placeholder(tf.int64, [])
        dataset = random_dataset(random.Random(seed), size, path, depth=5)
        iterator = dataset.make_one_shot_iterator() if one_shot else dataset.make_initializable_iterator()
        return size, iterator, iterator.get_next(), resource_of(tf.get_default_graph())

    size, iterator, element, resource = build()
    with tf.Session() as sess:
        if not one_shot:
            sess.run(iterator.initializer, {size: 14})
        states, seen = [], []
        while "OutOfRangeError" not in seen:
            states += sess._snapshot([resource])
            seen.append(step(sess, element))
        states += sess._snapshot([resource])
        points = random.Random(seed).choices(range(len(states)), k=4)
        for at in points:
            sess._restore({resource: states[at]})
            assert rest(sess, element) == seen[at:-1]

    for array in (array for state in states for array in state.values()):
        assert array.dtype != object or all(isinstance(item, bytes) for item in array.flat)
    with tf.Graph().as_default():
        _, _, element, resource = build()
        for at in points:
            with tf.Session() as sess:
                sess._restore({resource: states[at]})
                assert rest(sess, element) == seen[at:-1]


def test_a_reinitializable_iterator_returns_to_the_dataset_that_it_had():
    iterator = tf.data.Iterator.from_structure(tf.int64)
    low, high = (iterator.make_initializer(Dataset.range(start, start + 3)) for start in (0, 10))
    element, resource = iterator.get_next(), resource_of(tf.get_default_graph())
    with tf.Session() as sess:
        (unset,) = sess._snapshot([resource])
        sess.run(low)
        sess.run(element)
        (state,) = sess._snapshot([resource])
        sess.run(high)
        sess._restore({resource: state})
        assert rest(sess, element) == [1, 2]
        sess._restore({resource: unset})
        with pytest.raises(tf.errors.FailedPreconditionError, match="initializer"):
            sess.run(element)


def test_a_snapshot_leaves_constant_data_out():
    element = Dataset.from_tensor_slices(np.zeros((5000, 1000), np.float32)).make_one_shot_iterator().get_next()
    with tf.Session() as sess:
        sess.run(element)
        (state,) = sess._snapshot([resource_of(sess.graph)])
    assert sum(array.nbytes for array in state.values()) < 2**21


def test_a_snapshot_of_another_pipeline_is_refused():
    element = Dataset.range(5).make_one_shot_iterator().get_next()
    with tf.Session() as sess:
        sess.run(element)
        (state,) = sess._snapshot([resource_of(sess.graph)])
    with tf.Graph().as_default(), tf.Session() as sess:
        Dataset.range(5).shuffle(2).make_one_shot_iterator()
        with pytest.raises(tf.errors.FailedPreconditionError, match="another input pipeline"):
            sess._restore({resource_of(sess.graph): state})


def test_a_snapshot_in_the_middle_of_an_element_gives_up_and_says_why(monkeypatch):
    monkeypatch.setattr(prefetching, "SNAPSHOT_PATIENCE_SECONDS", 0.05)
    gate = threading.Event()

    def generate():
        gate.wait(30)
        yield 1

    element = Dataset.from_generator(generate, tf.int64).make_one_shot_iterator().get_next()
    with tf.Session() as sess:
        with pytest.raises(tf.errors.DeadlineExceededError):
            sess.run(element, options=tf.RunOptions(timeout_in_ms=200))
        with pytest.raises(tf.errors.DeadlineExceededError, match="middle of an element"):
            sess._snapshot([resource_of(sess.graph)])
        gate.set()
        assert rest(sess, element) == [1]


def test_restoring_to_the_present_does_not_start_a_generator_again():
    numbers = iter(range(4))
    iterator = Dataset.from_generator(lambda: numbers, tf.int64).make_initializable_iterator()
    element, resource = iterator.get_next(), resource_of(tf.get_default_graph())
    with tf.Session() as sess:
        sess.run(iterator.initializer)
        sess.run(element)
        sess._restore({resource: sess._snapshot([resource])[0]})
        assert rest(sess, element) == [1, 2, 3]
