"""tf.data pipelines, read through TF1's iterators."""

import tempfile
from pathlib import Path

import numpy as np
from kit import case, raises, static_shape


def drain(tf, sess, element):
    seen = []
    while not raises(tf.errors.OutOfRangeError, lambda: seen.append(sess.run(element))):
        pass
    return seen


def contents(tf, session, dataset):
    element = dataset.make_one_shot_iterator().get_next()
    with session() as sess:
        return drain(tf, sess, element)


@case
def from_tensor_slices_keeps_structure(tf, session):
    dataset = tf.data.Dataset.from_tensor_slices(({"x": np.eye(2), "word": ["a", "b"]}, [5, 6]))
    features, label = tf.data.make_one_shot_iterator(dataset).get_next()
    described = static_shape(features["x"]), static_shape(label), dataset.output_types[0]["x"].name
    uneven = raises(ValueError, lambda: tf.data.Dataset.from_tensor_slices(([1, 2], [1, 2, 3])))
    return described, uneven, contents(tf, session, dataset)


@case
def from_tensors_range_take_skip_and_concatenate(tf, session):
    numbers = tf.data.Dataset.range(2, 20, 3)
    datasets = tf.data.Dataset.from_tensors([1, 2]), numbers.skip(4).concatenate(numbers.take(2)), numbers.skip(99)
    return [contents(tf, session, dataset) for dataset in datasets]


@case
def from_generator_starts_again_for_each_epoch(tf, session):
    starts = []

    def generate():
        starts.append(len(starts))
        for n in range(1, 3):
            yield starts[-1], [0.5] * n

    dataset = tf.data.Dataset.from_generator(generate, (tf.int32, tf.float32), ([], [None]))
    return contents(tf, session, dataset.repeat(2)), starts


@case
def map_unpacks_tuples_and_is_traced_once(tf, session):
    calls = []

    def combine(x, y):
        calls.append("traced")
        return {"sum": x + y, "pair": tf.stack([x, y])}

    return contents(tf, session, tf.data.Dataset.from_tensor_slices(([1, 2, 3], [10, 20, 30])).map(combine)), calls


@case
def parallel_map_and_prefetch_keep_the_order(tf, session):
    def square(n):
        return tf.py_func(lambda value: value * value, [n], tf.int64)

    return np.array(contents(tf, session, tf.data.Dataset.range(30).map(square, num_parallel_calls=4).prefetch(5)))


@case
def filter_and_flat_map(tf, session):
    odd = tf.data.Dataset.range(6).filter(lambda n: tf.equal(n % 2, 1))
    return np.array(contents(tf, session, odd.flat_map(tf.data.Dataset.range)))


@case
def shuffle_permutes_each_epoch_afresh(tf, session):
    first, second = contents(tf, session, tf.data.Dataset.range(30).shuffle(30).repeat(2).batch(30))
    return np.sort(first), np.sort(second), first.tolist() != second.tolist()


@case
def shuffle_looks_no_further_than_its_buffer_and_obeys_a_seed(tf, session):
    first, second = (contents(tf, session, tf.data.Dataset.range(50).shuffle(4, seed=3)) for _ in range(2))
    return all(value < position + 4 for position, value in enumerate(first)), first == second, first != sorted(first)


@case
def batch_keeps_the_remainder_unless_told(tf, session):
    datasets = [tf.data.Dataset.range(5).batch(2, drop_remainder=drop) for drop in (False, True)]
    return [(dataset.output_shapes.as_list(), contents(tf, session, dataset)) for dataset in datasets]


@case
def batch_refuses_elements_of_different_shapes(tf, session):
    ragged = tf.data.Dataset.range(1, 3).map(tf.range)
    return raises(tf.errors.InvalidArgumentError, lambda: contents(tf, session, ragged.batch(2)))


@case
def padded_batch(tf, session):
    dataset = tf.data.Dataset.range(1, 4).map(lambda n: (tf.fill([n], n), n))
    longest = dataset.padded_batch(2, padded_shapes=([None], []))
    fixed = dataset.padded_batch(3, ([4], []), padding_values=(np.int64(-1), np.int64(0)))
    return contents(tf, session, longest), contents(tf, session, fixed)


@case
def repeat_before_and_after_batch(tf, session):
    numbers = tf.data.Dataset.range(3)
    datasets = (
        numbers.repeat(2).batch(2),
        numbers.batch(2).repeat(2),
        numbers.repeat().batch(4).take(2),
        numbers.repeat(0),
    )
    return [contents(tf, session, dataset) for dataset in datasets]


@case
def shard_and_zip_stop_at_the_shortest(tf, session):
    shards = tuple(tf.data.Dataset.range(8).shard(3, index) for index in range(3))
    return contents(tf, session, tf.data.Dataset.zip(shards))


@case
def text_line_dataset_with_decode_csv(tf, session):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.csv").write_bytes(b"x,y\r\n1,0.5\r\n2,\r\n")
        Path(folder, "b.csv").write_bytes(b"3,2.5")
        lines = tf.data.TextLineDataset([f"{folder}/a.csv", f"{folder}/b.csv"]).skip(1)
        return contents(tf, session, lines.map(lambda line: tf.decode_csv(line, [[0], [-1.0]])).batch(2))


@case
def tfrecord_dataset_with_parse_single_example(tf, session):
    with tempfile.TemporaryDirectory() as folder:
        with tf.io.TFRecordWriter(f"{folder}/records") as writer:
            for n in range(3):
                example = tf.train.Example()
                example.features.feature["pair"].int64_list.value.extend([n, -n])
                writer.write(example.SerializeToString())
        features = {"pair": tf.io.FixedLenFeature([2], tf.int64)}
        dataset = tf.data.TFRecordDataset(f"{folder}/records").map(lambda r: tf.io.parse_single_example(r, features))
        return contents(tf, session, dataset.batch(2))


@case
def one_shot_iterator_advances_once_a_run_and_stays_exhausted(tf, session):
    n = tf.data.Dataset.range(2).make_one_shot_iterator().get_next()
    with session() as sess, session() as other:
        seen = drain(tf, sess, [n, n + 10])
        return seen, raises(tf.errors.OutOfRangeError, lambda: sess.run(n)), other.run(n)


@case
def initializable_iterator_takes_its_feeds_when_initialized(tf, session):
    values, size = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.int64, [])
    iterator = tf.data.Dataset.from_tensor_slices(values).batch(size).make_initializable_iterator()
    batch = iterator.get_next()
    with session() as sess:
        too_early = raises(tf.errors.FailedPreconditionError, batch.eval)
        sess.run(iterator.initializer, {values: [1, 2, 3, 4], size: 1})
        first = sess.run(batch)
        sess.run(iterator.initializer, {values: [5, 6, 7], size: 2})
        return too_early, first, drain(tf, sess, batch)


@case
def reinitializable_iterator_switches_datasets(tf, session):
    training, validation = tf.data.Dataset.range(4).batch(2), tf.data.Dataset.range(10, 13).batch(3)
    iterator = tf.data.Iterator.from_structure(training.output_types, training.output_shapes)
    batch, seen = iterator.get_next(), []
    with session() as sess:
        for dataset in (training, validation, training):
            sess.run(iterator.make_initializer(dataset))
            seen.append(drain(tf, sess, batch))
    return seen


@case(scatter=False)
def feedable_iterator_keeps_each_position(tf, session):
    handle = tf.placeholder(tf.string, [])
    n = tf.data.Iterator.from_string_handle(handle, tf.int64, []).get_next()
    iterators = [tf.data.Dataset.range(start, start + 5).make_one_shot_iterator() for start in (0, 100)]
    with session() as sess:
        low, high = sess.run([iterator.string_handle() for iterator in iterators])
        return [sess.run(n, {handle: which}) for which in (low, low, high, low, high)]


@case
def error_in_map_spoils_one_element_only(tf, session):
    dataset = tf.data.Dataset.from_tensor_slices([1.0, np.nan, 3.0]).map(lambda x: tf.check_numerics(x, "x"))
    x = dataset.make_one_shot_iterator().get_next()
    with session() as sess:
        return sess.run(x), raises(tf.errors.InvalidArgumentError, x.eval), drain(tf, sess, x)


@case
def training_until_the_data_ends(tf, session):
    inputs = np.arange(6, dtype=np.float32)
    dataset = tf.data.Dataset.from_tensor_slices((inputs, 3 * inputs)).batch(4).repeat(3).prefetch(1)
    x, y = dataset.make_one_shot_iterator().get_next()
    w = tf.Variable(0.0)
    train = tf.train.GradientDescentOptimizer(0.01).minimize(tf.reduce_mean((w * x - y) ** 2))
    with session() as sess:
        sess.run(w.initializer)
        return len(drain(tf, sess, train)), sess.run(w)


@case(scatter=False)
def windows(tf, session):
    numbers = tf.data.Dataset.range(7)
    layouts = (2,), (3, 2, 1, True), (3, 1, 2, True), (3, 1, 2), (2, 5), (2, 3, 3)
    plain = [contents(tf, session, numbers.window(*layout).flat_map(lambda w: w.batch(9))) for layout in layouts]
    pairs = numbers.map(lambda n: (tf.range(n % 3), {"word": tf.as_string(n)})).window(3)
    padded = pairs.map(lambda a, b: (a, b["word"])).flat_map(
        lambda a, b: tf.data.Dataset.zip((a.padded_batch(3, [None]), b.batch(3)))
    )
    sums = numbers.window(3).map(lambda w: w.reduce(np.int64(0), tf.add))
    return plain, contents(tf, session, padded), contents(tf, session, sums)


@case(scatter=False)
def reduce(tf, session):
    count = tf.placeholder(tf.int64, [])
    numbers = tf.data.Dataset.range(count)
    total = numbers.reduce((np.int64(5), {"n": 0}), lambda s, n: (s[0] + n * count, {"n": s[1]["n"] + 1}))
    grown = numbers.reduce(np.zeros(0, np.int64), lambda s, n: tf.concat([s, [n]], 0))
    mismatch = raises(TypeError, lambda: numbers.reduce(0, lambda s, n: n))
    with session() as sess:
        return [sess.run([total, grown], {count: n}) for n in (4, 0, 4)], static_shape(grown), mismatch


@case(scatter=False)
def scan_take_while_and_unique(tf, session):
    more, numbers = tf.data.experimental, tf.data.Dataset.from_tensor_slices([3, 1, 3, 7, 1, 2])
    transformations = (
        more.scan([0, 1], lambda s, n: ([s[1], s[0] + s[1]], (s[1], n))),
        more.take_while(lambda n: n < 7),
        more.unique(),
        lambda dataset: dataset.map(tf.as_string).apply(more.unique()),
    )
    return [contents(tf, session, numbers.apply(each)) for each in transformations]


@case(scatter=False)
def mixing_datasets(tf, session):
    more, make = tf.data.experimental, tf.data.Dataset
    parts = [make.range(2), make.range(10, 15)]
    chosen = more.choose_from_datasets(parts, make.range(2).repeat(4))
    mixed = contents(tf, session, more.sample_from_datasets(parts))
    endless = [make.from_tensors(n).repeat() for n in (0, 1)]
    ones = sum(contents(tf, session, more.sample_from_datasets(endless, [0.1, 0.9], seed=1).take(400)))
    steered = more.sample_from_datasets(endless, make.from_tensor_slices([[0.0, 1.0], [1.0, 0.0]]))
    return contents(tf, session, chosen), sorted(mixed), bool(330 < ones < 390), contents(tf, session, steered)


@case(scatter=False)
def options_and_specs(tf, session):
    first, second = tf.data.Options(), tf.data.Options()
    first.experimental_deterministic = False
    second.experimental_threading.private_threadpool_size = 2
    dataset = tf.data.Dataset.range(3).with_options(first).batch(2).with_options(second).map(lambda n: {"n": n})
    merged, spec = dataset.options(), dataset.element_spec["n"]
    settings = merged.experimental_deterministic, merged.experimental_threading.private_threadpool_size
    unknown = raises(AttributeError, lambda: setattr(first, "absent", 1))
    return settings, unknown, spec == tf.TensorSpec([None], tf.int64), contents(tf, session, dataset)
