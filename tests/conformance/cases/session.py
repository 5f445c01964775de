"""Session.run: what is fetched, what is fed, what runs, and what goes wrong."""

from collections import OrderedDict, namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from kit import case, raises, static_shape

Pair = namedtuple("Pair", "left right")


# Fetches


@case
def results_have_the_structure_of_the_fetches(tf, session):
    a, b = tf.constant(1), tf.constant([2.0, 3.0])
    with session() as sess:
        got = sess.run({"list": [a, [b]], "tuple": (a, a), "pair": Pair(b, {"x": a}), "ordered": OrderedDict(z=a, y=b)})
        empty = sess.run([]), sess.run({}), sess.run([(), a])
    return got, {key: type(value).__name__ for key, value in got.items()}, list(got["ordered"]), empty


@case
def fetch_by_name_op_and_variable(tf, session):
    v = tf.Variable([1, 2], name="v")
    doubled = tf.multiply(v, 2, name="doubled")
    with session() as sess:
        return sess.run(v.initializer), sess.run(["doubled:0", "doubled", doubled.op, v, "v:0"])


@case
def scalars_come_back_as_numpy_scalars_and_strings_as_bytes(tf, session):
    with session() as sess:
        got = sess.run([tf.constant(1.5), tf.constant(2, tf.int64), tf.constant("é"), tf.constant(["a", "bc"])])
    return got, [type(value).__name__ for value in got], got[3].dtype == object


@case
def bad_fetches(tf, session):
    with session() as sess:
        c = tf.constant(1)
        wrong_type = [raises(TypeError, lambda: sess.run(fetch)) for fetch in (None, [c, None], 3, np.zeros(2))]
        return wrong_type, raises(ValueError, lambda: sess.run("missing:0"))


@case
def only_what_the_fetches_need_is_run(tf, session):
    count = tf.Variable(0)
    tf.assign_add(count, 1)
    tf.placeholder(tf.float32) * 2
    tf.Assert(False, ["never run"])
    with session() as sess:
        sess.run(count.initializer)
        return sess.run(tf.constant(2) + 3), sess.run(count)


@case
def an_op_runs_once_however_often_it_is_needed(tf, session):
    count = tf.Variable(0)
    bump = tf.assign_add(count, 1)
    noise = tf.random_uniform([4])
    with session() as sess:
        sess.run(count.initializer)
        return sess.run([bump, bump, bump + bump, bump.op]), sess.run(count), sess.run(noise - noise)


# Feeds


@case
def feeding_any_tensor_cuts_off_what_made_it(tf, session):
    count = tf.Variable(0)
    middle = tf.assign_add(count, 1) + tf.placeholder(tf.int32)
    scale = tf.constant(10)
    with session() as sess:
        sess.run(count.initializer)
        return sess.run([middle * scale, middle], {middle: 4, scale: 3}), sess.run(count), sess.run(scale)


@case
def feeding_a_variable_lasts_for_one_run(tf, session):
    v = tf.Variable(1.0)
    doubled = v * 2
    with session() as sess:
        sess.run(v.initializer)
        return sess.run(doubled, {v: 5.0}), sess.run(doubled)


@case
def feeding_one_output_of_an_op_leaves_the_others(tf, session):
    first, second = tf.split(tf.constant([1, 2, 3, 4]), 2)
    with session() as sess:
        return sess.run([first + second, second], {first: [10, 20]})


@case
def feed_by_name_and_by_nested_key(tf, session):
    a, b, c = (tf.placeholder(tf.int32, name=name) for name in "abc")
    with session() as sess:
        return sess.run(a * 100 + b * 10 + c, {"a:0": 1, Pair(b, c): Pair(2, 3)})


@case
def fed_values_are_converted_to_the_tensors_dtype(tf, session):
    feeds = [
        (tf.float32, np.arange(3, dtype=np.float64)),
        (tf.float64, [1, 2]),
        (tf.int32, np.array([1.9, -1.9])),
        (tf.int64, (True, False)),
        (tf.bool, [0, 2]),
        (tf.string, ["text", b"\xff\x00"]),
        (tf.float32, np.arange(6, dtype=np.float32).reshape(2, 3).T[::-1]),
    ]
    feed_dict = {tf.placeholder(dtype): value for dtype, value in feeds}
    with session() as sess:
        return sess.run([tf.identity(x) for x in feed_dict], feed_dict)


@case
def bad_feeds(tf, session):
    x = tf.placeholder(tf.float32, [None, 2], name="x")
    with session() as sess:
        return {
            "size": raises(ValueError, lambda: sess.run(x + 1, {x: [[1, 2, 3]]})),
            "rank": raises(ValueError, lambda: sess.run(x + 1, {x: [1, 2]})),
            "ragged": raises(ValueError, lambda: sess.run(x + 1, {x: [[1, 2], [3]]})),
            "text": raises(ValueError, lambda: sess.run(x + 1, {x: [["a", "b"]]})),
            "tensor as value": raises(TypeError, lambda: sess.run(x + 1, {x: tf.ones([1, 2])})),
            "unknown key": raises(TypeError, lambda: sess.run(x + 1, {"y:0": [[1, 2]]})),
            "op as key": raises(TypeError, lambda: sess.run(x + 1, {"x": [[1, 2]]})),
        }


@case
def placeholder_with_default(tf, session):
    x = tf.placeholder_with_default([[1.0, 2.0]], [None, 2])
    total = tf.reduce_sum(x, 0)
    with session() as sess:
        return static_shape(x), sess.run(total), sess.run(total, {x: np.ones((3, 2))}), sess.run(total)


@case
def unfed_placeholder_fails_when_needed(tf, session):
    x = tf.placeholder(tf.float32, [None])
    with session() as sess:
        return [raises(tf.errors.InvalidArgumentError, lambda: sess.run(fetch)) for fetch in (x, x + 1, tf.shape(x))]


@case
def fed_placeholder_satisfies_a_control_dependency(tf, session):
    x = tf.placeholder(tf.float32)
    with tf.control_dependencies([x]):
        y = tf.constant(1.0) + 1.0
    with session() as sess:
        return sess.run(y, {x: 0.0})


# Who owns an array


@case
def fetched_arrays_are_not_views_of_state(tf, session):
    v, c = tf.Variable([1.0, 2.0]), tf.constant([3.0, 4.0])
    with session() as sess:
        sess.run(v.initializer)
        kept = [sess.run(v), sess.run(tf.identity(v)), sess.run(tf.assign_add(v, [1.0, 1.0]))]
        sess.run(tf.assign_add(v, [10.0, 10.0]))
        for array in sess.run([v, c]):
            array[:] = -1
        return kept, sess.run([v, c])


@case
def fed_arrays_are_neither_kept_nor_changed(tf, session):
    x = tf.placeholder(tf.float32, [3])
    v = tf.Variable(tf.zeros([3]))
    fed = np.array([1, 2, 3], np.float32)
    with session() as sess:
        sess.run(tf.assign(v, x), {x: fed})
        sess.run([tf.assign_add(v, x), tf.nn.relu(-x)], {x: fed})
        afterwards = fed.copy()
        fed[:] = 0
        return afterwards, sess.run(v)


@case
def constant_copies_its_array(tf, session):
    source = np.array([1, 2])
    c = tf.constant(source)
    source[:] = 0
    with session() as sess:
        return sess.run(c)


# A session's life


@case
def graph_can_grow_between_runs(tf, session):
    a = tf.Variable(1)
    with session() as sess:
        sess.run(a.initializer)
        sess.run(tf.assign_add(a, 1))
        b = tf.Variable(a * 10)
        sess.run(b.initializer)
        return sess.run([a, b, a + b])


@case
def closed_session_refuses_to_run(tf, session):
    c = tf.constant(1)
    sess = session()
    sess.close()
    sess.close()
    with session() as left:
        pass
    return raises(RuntimeError, lambda: sess.run(c)), raises(RuntimeError, lambda: left.run(c))


@case
def default_sessions_nest_and_as_default_does_not_close(tf, session):
    x = tf.placeholder_with_default(1, [])
    without = tf.get_default_session(), raises(ValueError, x.eval), raises(ValueError, x.op.run)
    inner = session()
    with session() as outer:
        with inner.as_default():
            nested = tf.get_default_session() is inner
        restored = tf.get_default_session() is outer
    value = x.eval({x: 7}, session=inner)
    inner.close()
    return without, nested, restored, value, inner.graph is x.graph


@case
def two_sessions_have_separate_state(tf, session):
    v = tf.Variable(1)
    with session() as first, session() as second:
        first.run(v.initializer)
        unset = raises(tf.errors.FailedPreconditionError, lambda: second.run(v))
        second.run(v.initializer)
        first.run(tf.assign_add(v, 5))
        return unset, first.run(v), second.run(v)


@case
def make_callable(tf, session):
    x, total = tf.placeholder(tf.float32, []), tf.Variable(0.0)
    with session() as sess:
        started = sess.make_callable(total.initializer)()
        add = sess.make_callable({"total": tf.assign_add(total, x), "twice": x * 2}, [x])
        return started, add(1.0), add(2.5), sess.make_callable(total)()


@case
def partial_run_feeds_and_fetches_in_stages(tf, session):
    a, b, count = tf.placeholder(tf.float32), tf.placeholder(tf.float32), tf.Variable(0.0)
    first = a + tf.assign_add(count, 1.0)
    second = first * b
    with session() as sess:
        sess.run(count.initializer)
        handle = sess.partial_run_setup([first, second], [a, b])
        early = sess.partial_run(handle, first, {a: 2.0})
        return early, sess.partial_run(handle, second, {b: early + 1}), sess.run(count)


@case
def concurrent_runs_keep_their_feeds_apart(tf, session):
    x = tf.placeholder(tf.int32, [])
    total = tf.reduce_sum(tf.range(x)) + x
    with session() as sess, ThreadPoolExecutor(6) as pool:
        return np.array(list(pool.map(lambda n: sess.run(total, {x: n}), range(60))))


# py_func


@case
def py_func_takes_and_returns_numpy_values(tf, session):
    pair = tf.py_func(lambda x, s: (x.sum(0), s.upper()), [tf.ones([2, 3]), "abc"], [tf.float32, tf.string])
    single = tf.py_func(lambda: 1.5, [], tf.float64)
    with session() as sess:
        return sess.run([pair, single]), static_shape(pair[0])


@case
def py_func_shares_the_callers_python_state(tf, session):
    log, settings = [], {"scale": 2}

    def record(x):
        log.append(int(x))
        return np.int32(x * settings["scale"])

    x = tf.placeholder(tf.int32, [])
    y = tf.py_func(record, [x + 1], tf.int32) + 1
    with session() as sess:
        first = sess.run(y, {x: 1})
        settings["scale"] = 100
        return first, sess.run([y, y], {x: 2}), log


@case
def py_func_exceptions_become_op_errors(tf, session):
    def failing(exception):
        def function():
            raise exception("raised on purpose")

        return tf.py_func(function, [], tf.float32)

    expected = {
        ValueError: tf.errors.InvalidArgumentError,
        TypeError: tf.errors.InvalidArgumentError,
        StopIteration: tf.errors.OutOfRangeError,
        NotImplementedError: tf.errors.UnimplementedError,
        KeyError: tf.errors.UnknownError,
    }
    with session() as sess:
        return {kind.__name__: raises(error, lambda: sess.run(failing(kind))) for kind, error in expected.items()}


@case
def py_func_must_return_the_declared_dtype(tf, session):
    with session() as sess:
        return raises(tf.errors.InvalidArgumentError, lambda: sess.run(tf.py_func(lambda: np.ones(2), [], tf.float32)))


# Errors


@case
def failed_assert_stops_what_depends_on_it(tf, session):
    x, total = tf.placeholder(tf.int32, []), tf.Variable(0)
    with tf.control_dependencies([tf.Assert(x > 0, ["x was", x])]):
        add = tf.assign_add(total, x)
    with session() as sess:
        sess.run(total.initializer)
        return (
            sess.run(add, {x: 2}),
            raises(tf.errors.InvalidArgumentError, lambda: sess.run(add, {x: -1})),
            total.eval(),
        )


@case
def assert_helpers(tf, session):
    x = tf.placeholder(tf.float32)
    checks = {
        "equal": tf.assert_equal(x, 1.0),
        "less": tf.assert_less(x, 1.0),
        "greater_equal": tf.assert_greater_equal(x, 0.0),
        "positive": tf.assert_positive(x),
        "non_negative": tf.assert_non_negative(x),
        "near": tf.assert_near(x, 1.0, atol=0.1),
        "rank": tf.assert_rank(x, 1),
    }
    with session() as sess:

        def fails(check, value):
            return raises(tf.errors.InvalidArgumentError, lambda: sess.run(check, {x: value}))

        return {name: [fails(check, value) for value in ([1, 1], [0, 1], -1, [])] for name, check in checks.items()}


@case
def check_numerics_refuses_nan_and_infinity(tf, session):
    x = tf.placeholder(tf.float32)
    checked = tf.check_numerics(tf.log(x), "log")
    with session() as sess:
        refused = [raises(tf.errors.InvalidArgumentError, lambda: sess.run(checked, {x: [1, v]})) for v in (0, -1)]
        return refused, sess.run(checked, {x: [1, 2]}), sess.run(tf.log(x), {x: [0, -1]})


@case
def gather_refuses_indices_out_of_range(tf, session):
    index = tf.placeholder(tf.int32)
    rows = tf.gather([[1, 2], [3, 4]], index)
    with session() as sess:
        return [raises(tf.errors.InvalidArgumentError, lambda: sess.run(rows, {index: i})) for i in (1, 2, -1, [0, 5])]


@case
def error_names_the_op_and_leaves_the_session_usable(tf, session):
    a, b = tf.placeholder(tf.float32), tf.placeholder(tf.float32)
    product = tf.matmul(a, b, name="product")
    with session() as sess:
        try:
            sess.run(product + 1, {a: np.ones((2, 3)), b: np.ones((2, 3))})
        except tf.errors.InvalidArgumentError as error:
            seen = error.op is product.op, int(error.error_code), isinstance(error.message, str)
        return seen, sess.run(product, {a: [[2]], b: [[3]]})


@case
def error_classes_and_their_codes(tf, session):
    kinds = """Cancelled Unknown InvalidArgument DeadlineExceeded NotFound AlreadyExists PermissionDenied
    ResourceExhausted FailedPrecondition Aborted OutOfRange Unimplemented Internal Unavailable DataLoss"""
    errors = {kind: getattr(tf.errors, kind + "Error")(None, None, "text") for kind in kinds.split()}
    return {kind: [int(e.error_code), isinstance(e, tf.errors.OpError), e.message] for kind, e in errors.items()}


@case
def run_options_set_a_deadline(tf, session):
    blocked = tf.FIFOQueue(1, tf.int32).dequeue()
    with session() as sess:
        late = raises(
            tf.errors.DeadlineExceededError, lambda: sess.run(blocked, options=tf.RunOptions(timeout_in_ms=100))
        )
        return late, sess.run(tf.constant(1) + 1, options=tf.RunOptions(timeout_in_ms=30000))


# Devices


@case(scatter=False)
def impossible_device_needs_soft_placement(tf, session):
    x = tf.placeholder(tf.float32)
    with tf.device("/gpu:7"):
        y = x + 1
    with tf.Session() as strict:
        refused = raises(tf.errors.InvalidArgumentError, lambda: strict.run(y, {x: 1}))
    with tf.Session(config=tf.ConfigProto(allow_soft_placement=True)) as soft:
        return refused, soft.run(y, {x: 1})


@case(scatter=False)
def device_count_makes_more_cpu_devices(tf, session):
    parts = []
    for index in range(3):
        with tf.device(f"/cpu:{index}"):
            parts.append(tf.Variable(index + 1.0) * 2)
    with tf.Session(config=tf.ConfigProto(device_count={"CPU": 3})) as sess:
        sess.run(tf.global_variables_initializer())
        return sess.run(tf.add_n(parts)), [d.name for d in sess.list_devices() if d.device_type == "CPU"]
