import threading

import numpy as np
import pytest

import rayflow as tf

Dataset = tf.data.Dataset


def plain(value):
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return tuple(map(plain, value)) if isinstance(value, tuple) else np.asarray(value).tolist()


def drain(sess, element):
    seen = []
    while True:
        try:
            seen.append(plain(sess.run(element)))
        except tf.errors.OutOfRangeError:
            return seen
        except tf.errors.InvalidArgumentError:
            seen.append("error")


def contents(dataset):
    with tf.Session() as sess:
        return drain(sess, dataset.make_one_shot_iterator().get_next())


def data_threads():
    return {thread for thread in threading.enumerate() if thread.name.startswith("rayflow-data")}


# TensorFlow gives the same for each.
@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (lambda d: d.batch(2), ["error", [3, 4], [5]]),
        (lambda d: d.take(3), [1, "error", 3, 4]),
        (lambda d: d.skip(2), ["error", 4, 5]),
        (lambda d: d.shard(2, 0), [1, "error", 4]),
        (lambda d: d.enumerate().prefetch(2), [(0, 1), "error", (2, 3), (3, 4), (4, 5)]),
        (lambda d: d.cache().repeat(2), [1, "error", 3, 4, 5, 1, 3, 4, 5]),
    ],
)
def test_an_error_takes_the_place_of_its_element(transform, expected):
    checked = Dataset.from_tensor_slices([1.0, np.nan, 3, 4, 5]).map(lambda x: tf.check_numerics(x, "x"))
    assert contents(transform(checked)) == expected


def test_an_error_in_a_block_names_the_users_op_and_record():
    lines = Dataset.from_tensor_slices(["1", "2", "oops", "4"]).map(lambda line: tf.decode_csv(line, [[0]], name="p"))
    with tf.Session() as sess, pytest.raises(tf.errors.InvalidArgumentError, match="'oops'") as caught:
        sess.run(lines.batch(4).make_one_shot_iterator().get_next())
    assert caught.value.op.name.endswith("/p") and __file__ in caught.value.message


@pytest.mark.parametrize("threads", [None, 3])
def test_interleave_takes_turns(threads):
    dataset = Dataset.range(1, 5).interleave(lambda n: Dataset.range(n).map(lambda i: 10 * n + i), 2, 2, threads)
    assert contents(dataset) == [10, 20, 21, 30, 31, 32, 40, 41, 42, 43]


def test_files_by_pattern_and_in_turns(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text(f"{name}1\n{name}2\n")
    files = Dataset.list_files(tmp_path / "*.txt", shuffle=False)
    assert contents(tf.data.TextLineDataset(files)) == [b"a1", b"a2", b"b1", b"b2"]
    assert contents(tf.data.TextLineDataset(files, num_parallel_reads=2)) == [b"a1", b"b1", b"a2", b"b2"]
    assert contents(tf.data.FixedLengthRecordDataset(tmp_path / "a.txt", 2, 1, 1)) == [b"1\n", b"a2"]
    with tf.Session() as sess, pytest.raises(tf.errors.InvalidArgumentError, match="No files matched"):
        sess.run(Dataset.list_files(tmp_path / "*.csv").make_initializable_iterator().initializer)


def test_sparse_components_are_sliced_batched_and_mapped():
    matrix = tf.SparseTensor([[0, 1], [2, 0], [2, 2]], [1, 2, 3], [3, 3])
    batches = Dataset.from_tensor_slices(({"x": matrix}, [7, 8, 9])).batch(2)
    assert batches.output_classes == ({"x": tf.SparseTensor}, tf.Tensor)
    assert contents(batches)[1] == ({"x": ([[0, 0], [0, 2]], [2, 3], [1, 3])}, [9])
    dense = batches.unbatch().map(lambda features, label: tf.sparse_tensor_to_dense(features["x"]))
    assert contents(dense) == [[0, 1, 0], [0, 0, 0], [2, 0, 3]]


def test_padded_batch_of_strings_in_a_dict():
    words = Dataset.range(1, 3).map(lambda n: {"n": n, "w": tf.fill([n], "a")})
    assert contents(words.padded_batch(2, {"n": [], "w": tf.TensorShape([None])})) == [
        {"n": [1, 2], "w": [[b"a", b""], [b"a", b"a"]]}
    ]


def test_functions_may_branch_loop_and_read_variables():
    scale = tf.Variable(1, dtype=tf.int64)

    def triangle(n):
        total = tf.while_loop(lambda i, total: i <= n, lambda i, total: (i + 1, total + i * scale), (0 * n, 0 * n))[1]
        return tf.cond(n > 1, lambda: total, lambda: -n)

    dataset = Dataset.range(1, 4).map(triangle)
    with pytest.raises(ValueError, match="make_initializable_iterator"):
        dataset.make_one_shot_iterator()
    first, second = dataset.make_initializable_iterator(), dataset.make_initializable_iterator()
    with tf.Session() as sess:
        sess.run([scale.initializer, first.initializer, second.initializer])
        assert drain(sess, first.get_next()) == [-1, 3, 6]
        scale.load(10)
        assert drain(sess, second.get_next()) == [-1, 30, 60]


def test_a_function_may_take_a_gradient_through_a_loop():
    def slope(x):
        return tf.gradients(tf.while_loop(lambda y: y < 10, lambda y: y * x, [x]), x)[0]

    assert contents(Dataset.from_tensor_slices([2.0, 4.0]).map(slope)) == [32, 8]


def test_a_dataset_keeps_its_own_copy_of_feeds_and_fetches():
    values, fed = tf.placeholder(tf.float32, [None, 1]), np.ones((2, 1), np.float32)
    iterator = Dataset.from_tensor_slices(values).repeat(2).make_initializable_iterator()
    element = iterator.get_next()
    with tf.Session() as sess:
        sess.run(iterator.initializer, {values: fed})
        fed[:] = 5
        sess.run(element)[:] = 6
        assert drain(sess, element) == [[1]] * 3


def test_shuffle_is_uniform_and_keeps_every_element():
    orders = np.array(contents(Dataset.range(4).shuffle(4, seed=0).repeat(1200).batch(4)))
    distinct, counts = np.unique(orders, axis=0, return_counts=True)
    assert len(distinct) == 24 and counts.min() > 25


def test_shuffle_gives_one_order_whatever_the_blocks_and_the_shapes():
    numbers = Dataset.range(5000)
    one_by_one = numbers.map(lambda n: tf.fill([n // 300 % 2 + 1], n))
    in_blocks = contents(numbers.shuffle(50, seed=1).batch(5000))
    assert in_blocks == contents(one_by_one.shuffle(50, seed=1).map(lambda row: row[0]).batch(5000))
    assert sorted(in_blocks[0]) == list(range(5000))


@pytest.mark.parametrize(("seed", "same"), [(1, True), (None, False)])
def test_only_a_seeded_shuffle_starts_over_with_its_iterator(seed, same):
    iterator = Dataset.range(40).shuffle(40, seed).make_initializable_iterator()
    element, orders = iterator.get_next(), []
    with tf.Session() as sess:
        for _ in range(2):
            sess.run(iterator.initializer)
            orders.append(drain(sess, element))
    assert (orders[0] == orders[1]) == same


def test_random_values_differ_by_element_and_epoch_but_not_by_threads():
    tf.set_random_seed(3)
    noise = Dataset.range(20).map(lambda n: tf.random_uniform([], seed=1), num_parallel_calls=4).prefetch(3)
    values = contents(noise.take(5).repeat(3))
    assert len(set(values)) == 15
    assert values == contents(Dataset.range(20).map(lambda n: tf.random_uniform([], seed=1)).take(5).repeat(3))


def test_parallel_map_makes_its_calls_at_once():
    barrier = threading.Barrier(3, timeout=30)

    def meet(n):
        barrier.wait()
        return n

    assert contents(Dataset.range(6).map(lambda n: tf.py_func(meet, [n], tf.int64), 3)) == list(range(6))


@pytest.mark.parametrize("ahead", [0, 2])
def test_a_generator_runs_only_as_far_ahead_as_prefetch_asks(ahead):
    made, reached = [], threading.Event()

    def generate(stop, word):
        for n in range(stop):
            made.append(word)
            if len(made) == 3 + ahead:
                reached.set()
            yield n

    dataset = Dataset.from_generator(generate, tf.int64, [], args=(100, "a")).map(lambda n: n + 1)
    element = (dataset.prefetch(ahead) if ahead else dataset).make_one_shot_iterator().get_next()
    with tf.Session() as sess:
        assert [sess.run(element) for _ in range(3)] == [1, 2, 3]
        assert reached.wait(30)
    assert made == [b"a"] * (3 + ahead)


def test_a_generators_wrong_value_is_explained_and_skipped():
    dataset = Dataset.from_generator(lambda: [1, [1], 2], tf.int32, [])
    assert contents(dataset) == [1, "error", 2]
    with tf.Session() as sess, pytest.raises(tf.errors.InvalidArgumentError, match=r"yielded \[1\] where int32"):
        sess.run(dataset.batch(2).make_one_shot_iterator().get_next())


def test_a_timeout_loses_no_element():
    gate = threading.Event()

    def generate():
        gate.wait(30)
        yield from range(3)

    element = Dataset.from_generator(generate, tf.int64).batch(2).make_one_shot_iterator().get_next()
    with tf.Session() as sess:
        with pytest.raises(tf.errors.DeadlineExceededError, match="next element of the iterator"):
            sess.run(element, options=tf.RunOptions(timeout_in_ms=50))
        gate.set()
        assert drain(sess, element) == [[0, 1], [2]]


def test_threads_that_share_an_iterator_get_each_element_once():
    element, seen = Dataset.range(600).map(tf.range, 2).map(tf.size).make_one_shot_iterator().get_next(), []
    with tf.Session() as sess:
        threads = [threading.Thread(target=lambda: seen.extend(drain(sess, element))) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert sorted(seen) == list(range(600))


def test_threads_end_on_initializing_again_and_on_closing():
    before = data_threads()
    never = Dataset.range(5).repeat().map(tf.range, 2).filter(lambda row: tf.size(row) > 9).prefetch(1)
    iterator = never.make_initializable_iterator()

    def started_threads():
        sess.run(iterator.initializer)
        with pytest.raises(tf.errors.DeadlineExceededError):
            sess.run(iterator.get_next(), options=tf.RunOptions(timeout_in_ms=200))
        return data_threads() - before

    def all_end(threads):
        for thread in threads:
            thread.join(30)
        return bool(threads) and not any(thread.is_alive() for thread in threads)

    with tf.Session() as sess:
        first, second = started_threads(), started_threads()
        assert all_end(first)
    assert all_end(second)


def test_a_feedable_iterator_checks_its_handle():
    handle = tf.placeholder(tf.string, [])
    element = tf.data.Iterator.from_string_handle(handle, tf.float32).get_next()
    with tf.Session() as sess:
        with pytest.raises(tf.errors.InvalidArgumentError, match="string_handle"):
            sess.run(element, {handle: "training"})
        with pytest.raises(tf.errors.InvalidArgumentError, match="int64"):
            sess.run(element, {handle: sess.run(Dataset.range(1).make_one_shot_iterator().string_handle())})


def test_long_chains():
    joined = mapped = Dataset.range(1)
    for n in range(300):
        joined = joined.concatenate(Dataset.range(n, n + 1))
    assert contents(joined.batch(999)) == [[0, *range(300)]]
    for _ in range(99):
        mapped = mapped.map(lambda n: n + 1)
    assert contents(mapped) == [99]
    with pytest.raises(ValueError, match="100 transformations"):
        mapped.take(1)


@pytest.mark.parametrize(
    ("build", "error"),
    [
        (lambda d: d.filter(lambda n: n), ValueError),
        (lambda d: d.flat_map(lambda n: n), TypeError),
        (lambda d: d.map(Dataset.range), TypeError),
        (lambda d: d.unbatch(), ValueError),
        (lambda d: d.padded_batch(2, [None]), ValueError),
        (lambda d: d.concatenate(Dataset.from_tensors(1.0)), TypeError),
        (lambda d: Dataset.zip([d, d]), TypeError),
        (lambda d: tf.data.Iterator.from_structure(tf.int64, [2]).make_initializer(d), TypeError),
        (lambda d: d.take(tf.placeholder(tf.int64, [])).make_one_shot_iterator(), ValueError),
    ],
)
def test_mistakes_are_refused_while_building(build, error):
    with pytest.raises(error):
        build(Dataset.range(3))


def test_an_iterator_may_be_made_and_read_inside_a_loop():
    def add_next(i, total):
        return i + 1, total + Dataset.from_tensor_slices([1, 10, 100]).make_one_shot_iterator().get_next()

    with tf.Session() as sess:
        assert sess.run(tf.while_loop(lambda i, total: i < 3, add_next, (0, 0)))[1] == 111
