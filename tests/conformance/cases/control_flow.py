"""cond, case, while_loop, TensorArray and the functional ops, and the gradients through them."""

from collections import namedtuple

import numpy as np
from kit import case, raises, rand, static_shape

State = namedtuple("State", "step value")


def run(tf, session, fetches, feed_dict=None):
    """Initialize the variables and run once."""
    with session() as sess:
        sess.run(tf.global_variables_initializer())
        return sess.run(fetches, feed_dict)


def sweep(tf, session, fetches, placeholder, values):
    """Initialize the variables and run once for each value of the placeholder."""
    with session() as sess:
        sess.run(tf.global_variables_initializer())
        return [sess.run(fetches, {placeholder: value}) for value in values]


def repeat(tf, trips, step, start, **options):
    """The value after `value = step(i, value)` for each i below `trips`."""
    return tf.while_loop(lambda i, _: i < trips, lambda i, value: (i + 1, step(i, value)), (0, start), **options)[1]


def with_gradients(tf, y, xs):
    """`y` and its gradients, each as a dense tensor."""
    return [y] + [tf.convert_to_tensor(gradient) for gradient in tf.gradients(y, xs)]


# cond


@case
def cond_builds_both_branches_and_runs_one(tf, session):
    flag, built = tf.placeholder(tf.bool, []), []

    def branch(value):
        built.append(value)
        return tf.constant(value)

    chosen = tf.cond(flag, true_fn=lambda: branch(1), false_fn=lambda: branch(2))
    return sweep(tf, session, chosen, flag, [True, False, True]), built


@case
def cond_side_effects_happen_in_the_taken_branch_only(tf, session):
    flag, yes, no = tf.placeholder(tf.bool, []), tf.Variable(0), tf.Variable(0)
    chosen = tf.cond(flag, lambda: tf.assign_add(yes, 1) * 2, lambda: -tf.assign_add(no, 10))
    with session() as sess:
        sess.run(tf.global_variables_initializer())
        return [sess.run(chosen, {flag: value}) for value in (True, True, False)], sess.run([yes, no])


@case(scatter=False)  # TensorFlow cannot place this unless both variables are on one device.
def cond_branches_may_return_assignments(tf, session):
    flag, yes, no = tf.placeholder(tf.bool, []), tf.Variable(0), tf.Variable(0)
    chosen = tf.cond(flag, lambda: tf.assign_add(yes, 1), lambda: tf.assign(no, 10))
    return sweep(tf, session, chosen, flag, [True, False, True])


@case
def cond_always_runs_ops_made_outside_it(tf, session):
    flag, count = tf.placeholder(tf.bool, []), tf.Variable(0)
    bump = tf.assign_add(count, 1)
    chosen = tf.cond(flag, lambda: bump * 10, lambda: tf.constant(-1))
    with session() as sess:
        sess.run(count.initializer)
        return sess.run(chosen, {flag: False}), sess.run(chosen, {flag: False}), sess.run(count)


@case
def cond_needs_the_placeholders_of_the_untaken_branch(tf, session):
    flag, x = tf.placeholder(tf.bool, []), tf.placeholder(tf.float32, [])
    chosen = tf.cond(flag, lambda: x + 1, lambda: tf.constant(0.0))
    return raises(tf.errors.InvalidArgumentError, lambda: run(tf, session, chosen, {flag: False}))


@case
def cond_prunes_side_effects_that_no_result_needs(tf, session):
    flag, count = tf.placeholder(tf.bool, []), tf.Variable(0)

    def forgetful():
        tf.assign_add(count, 1)
        return tf.constant(1), tf.assign_add(count, 10)

    first, _ = tf.cond(flag, forgetful, lambda: (0, 0))
    with session() as sess:
        sess.run(count.initializer)
        return sess.run(first, {flag: True}), sess.run(count)


@case
def cond_guards_an_op_that_would_fail(tf, session):
    index = tf.placeholder(tf.int32, [])
    safe = tf.cond(index < 3, lambda: tf.gather([10, 20, 30], index), lambda: -1)
    return sweep(tf, session, safe, index, [2, 7])


@case
def cond_nested(tf, session):
    n = tf.placeholder(tf.int32, [])
    label = tf.cond(
        n < 0,
        lambda: tf.cond(n < -9, lambda: "very negative", lambda: "negative"),
        lambda: tf.cond(tf.equal(n, 0), lambda: "zero", lambda: tf.as_string(n)),
    )
    return sweep(tf, session, label, n, [-20, -1, 0, 4])


@case
def cond_returns_structures(tf, session):
    flag, x = tf.placeholder(tf.bool, []), tf.constant([1.0, 2.0])
    chosen = tf.cond(flag, lambda: {"a": State(1, x), "b": [x * 2, x]}, lambda: {"a": State(2, -x), "b": [x, x * 3]})
    return type(chosen["a"]).__name__, sweep(tf, session, chosen, flag, [True, False])


@case
def cond_unpacks_a_list_of_one_unless_strict(tf, session):
    flag, one = tf.constant(True), lambda: [tf.constant(1)]
    return run(tf, session, [tf.cond(flag, one, one), tf.cond(flag, one, one, strict=True)])


@case
def cond_branches_may_return_ops(tf, session):
    flag, count = tf.placeholder(tf.bool, []), tf.Variable(0)
    maybe = tf.cond(flag, lambda: tf.group(tf.assign_add(count, 1)), tf.no_op)
    with session() as sess:
        sess.run(count.initializer)
        for value in (True, False, True):
            sess.run(maybe, {flag: value})
        return sess.run(count)


@case
def cond_shape_is_what_the_branches_agree_on(tf, session):
    flag = tf.placeholder(tf.bool, [])
    chosen = [tf.cond(flag, lambda: tf.zeros([2, 3]), lambda: tf.ones(shape)) for shape in ([2, 3], [1, 3], [2])]
    return [static_shape(t) for t in chosen], run(tf, session, chosen, {flag: False})


@case
def cond_refuses_mismatched_branches(tf, session):
    flag, one = tf.placeholder(tf.bool, []), tf.constant(1)
    return {
        "count": raises(ValueError, lambda: tf.cond(flag, lambda: (one, one), lambda: (one, one, one))),
        "dtype": raises((TypeError, ValueError), lambda: tf.cond(flag, lambda: one, lambda: tf.constant(1.0))),
        "no result": raises(ValueError, lambda: tf.cond(flag, lambda: None, lambda: one)),
        "not callable": raises(TypeError, lambda: tf.cond(flag, one, one)),
        "vector predicate": raises(ValueError, lambda: tf.cond(tf.constant([True, False]), lambda: one, lambda: one)),
    }


@case
def cond_tensor_of_the_untaken_branch_cannot_be_fetched(tf, session):
    flag, inside = tf.placeholder(tf.bool, []), []

    def branch():
        inside.append(tf.constant(1.0) + 1.0)
        return inside[0]

    tf.cond(flag, branch, lambda: 0.0)
    return raises((ValueError, tf.errors.InvalidArgumentError), lambda: run(tf, session, inside, {flag: False}))


@case
def cond_under_a_dependency_reads_the_written_value(tf, session):
    v = tf.Variable(0)
    with tf.control_dependencies([tf.assign_add(v, 1)]):
        parity = tf.cond(tf.equal(v.read_value() % 2, 0), lambda: v.read_value() * 10, lambda: -v.read_value())
    with session() as sess:
        sess.run(v.initializer)
        return [sess.run(parity) for _ in range(4)]


# case and switch_case


@case
def case_takes_the_first_true_predicate(tf, session):
    n = tf.placeholder(tf.int32, [])
    size = tf.case([(n < 10, lambda: "small"), (n < 100, lambda: "medium")], default=lambda: "large")
    return sweep(tf, session, size, n, [5, 50, 500])


@case
def case_exclusive_refuses_two_true_predicates(tf, session):
    n = tf.placeholder(tf.int32, [])
    chosen = tf.case([(n > 0, lambda: 1), (n > 10, lambda: 2)], default=lambda: 0, exclusive=True)
    both = raises(tf.errors.InvalidArgumentError, lambda: run(tf, session, chosen, {n: 20}))
    return sweep(tf, session, chosen, n, [-1, 5]), both


@case
def case_without_a_default_needs_a_true_predicate(tf, session):
    n = tf.placeholder(tf.int32, [])
    chosen = tf.case([(tf.equal(n, 1), lambda: tf.constant(10)), (tf.equal(n, 2), lambda: tf.constant(20))])
    neither = raises(tf.errors.InvalidArgumentError, lambda: run(tf, session, chosen, {n: 3}))
    return sweep(tf, session, chosen, n, [1, 2]), neither


@case
def switch_case_falls_back_to_default_or_last_branch(tf, session):
    index = tf.placeholder(tf.int32, [])
    branches = [lambda: tf.constant(10), lambda: index * 20, lambda: tf.constant(30)]
    chosen = tf.switch_case(index, branches), tf.switch_case(index, dict(enumerate(branches)), lambda: tf.constant(-1))
    gap = raises(ValueError, lambda: tf.switch_case(index, {0: branches[0], 2: branches[2]}))
    return sweep(tf, session, chosen, index, [0, 1, 2, 3, -1]), gap


# while_loop


@case
def while_trip_count_is_fed_and_may_be_zero(tf, session):
    n = tf.placeholder(tf.int32, [])
    return sweep(tf, session, repeat(tf, n, lambda i, product: product * (i + 1), 1), n, [5, 0, 1, -3])


@case
def while_with_one_variable_returns_it_bare(tf, session):
    def loop(**options):
        return tf.while_loop(lambda i: i < 3, lambda i: i + 1, [0], **options)

    return run(tf, session, [loop(), loop(return_same_structure=True)])


@case
def while_carries_structures(tf, session):
    def body(state, extra):
        return State(state.step + 1, state.value * 2), {"text": extra["text"] + "x", "pair": extra["pair"][::-1]}

    start = State(tf.constant(0), tf.ones([2])), {"text": tf.constant(""), "pair": [tf.constant(1), tf.constant(2)]}
    result = tf.while_loop(lambda state, _: state.step < 3, body, start)
    return type(result[0]).__name__, run(tf, session, result)


@case
def while_nested_with_inner_bound_from_the_outer_loop(tf, session):
    n = tf.placeholder(tf.int32, [])
    total = repeat(tf, n, lambda i, outer: repeat(tf, i, lambda j, inner: inner + i * j + n, outer), 0)
    return sweep(tf, session, total, n, [0, 1, 5])


@case
def while_with_a_cond_inside(tf, session):
    def collatz(n, steps):
        return tf.cond(tf.equal(n % 2, 0), lambda: n // 2, lambda: 3 * n + 1), steps + 1

    start = tf.placeholder(tf.int32, [])
    return sweep(tf, session, tf.while_loop(lambda n, _: n > 1, collatz, (start, 0)), start, [1, 6, 27])


@case
def while_in_an_untaken_branch_does_not_run(tf, session):
    flag, count = tf.placeholder(tf.bool, []), tf.Variable(0)

    def body(i):
        with tf.control_dependencies([tf.assign_add(count, 1)]):
            return i + 1

    chosen = tf.cond(flag, lambda: tf.while_loop(lambda i: i < 3, body, [0]), lambda: -1)
    with session() as sess:
        sess.run(count.initializer)
        return sess.run(chosen, {flag: False}), count.eval(), sess.run(chosen, {flag: True}), count.eval()


@case
def while_shape_may_change_only_within_its_invariant(tf, session):
    def grow(**options):
        return repeat(tf, 2, lambda i, x: tf.concat([x, x + 1], 0), tf.zeros([1, 2]), **options)

    grown = grow(shape_invariants=(tf.TensorShape([]), tf.TensorShape([None, 2])))
    return static_shape(grown), run(tf, session, grown), raises(ValueError, grow)


@case
def while_maximum_iterations(tf, session):
    limit = tf.placeholder(tf.int32, [])
    return sweep(tf, session, repeat(tf, 5, lambda i, x: x * 2, 1, maximum_iterations=limit), limit, [0, 3, 9])


@case
def while_runs_5000_trips(tf, session):
    return run(tf, session, repeat(tf, 5000, lambda i, total: total + i, 0))


@case
def while_result_does_not_depend_on_parallel_iterations(tf, session):
    loops = [repeat(tf, 40, lambda i, x: (x * 3 + i) % 1009, 1, parallel_iterations=n) for n in (1, 2, 100)]
    return run(tf, session, loops)


@case
def while_body_may_return_constants_and_outer_tensors(tf, session):
    n, outer = tf.placeholder(tf.int32, []), tf.constant(7.0)
    result = tf.while_loop(lambda i, a, b: i < n, lambda i, a, b: (i + 1, outer, tf.constant(9.0)), (0, 0.0, 0.0))
    return sweep(tf, session, result, n, [0, 2])


@case
def while_updates_a_variable_on_every_trip(tf, session):
    total = tf.Variable(0)

    def body(i):
        with tf.control_dependencies([tf.assign_add(total, i)]):
            return i + 1

    loop = tf.while_loop(lambda i: i < 5, body, [0])
    with tf.control_dependencies([loop]):
        after = total.read_value()
    with session() as sess:
        sess.run(total.initializer)
        return sess.run(after), sess.run(after)


@case
def while_reads_what_the_previous_trip_wrote(tf, session):
    v = tf.Variable(1)

    def body(i):
        with tf.control_dependencies([i]):
            write = tf.assign(v, v.read_value() * 2 + i)
        with tf.control_dependencies([write]):
            return i + 1

    with session() as sess:
        sess.run(v.initializer)
        return sess.run(tf.while_loop(lambda i: i < 6, body, [0])), sess.run(v)


@case
def while_on_one_device_sees_a_variable_change_without_read_value(tf, session):
    def body(i, digits):
        with tf.control_dependencies([digits]):
            write = tf.assign_add(v, 1)
        with tf.control_dependencies([write]):
            return i + 1, digits * 10 + v

    with tf.device("/cpu:0"):
        v = tf.Variable(0)
        loop = tf.while_loop(lambda i, _: i < 4, body, (0, 0))
    return run(tf, session, loop)


@case
def while_condition_runs_once_more_than_the_body(tf, session):
    tests = tf.Variable(0)

    def condition(i):
        with tf.control_dependencies([tf.assign_add(tests, 1)]):
            return i < 4

    with session() as sess:
        sess.run(tests.initializer)
        return sess.run(tf.while_loop(condition, lambda i: i + 1, [0])), sess.run(tests)


@case
def while_enqueues_and_dequeues(tf, session):
    source, sink = tf.FIFOQueue(9, tf.int32, shapes=[[]]), tf.FIFOQueue(9, tf.int32, shapes=[[]])

    def body(i):
        with tf.control_dependencies([sink.enqueue(source.dequeue() * 10 + i)]):
            return i + 1

    with session() as sess:
        sess.run(source.enqueue_many([[5, 6, 7, 8]]))
        sess.run(tf.while_loop(lambda i: i < 3, body, [0]))
        return sess.run(sink.dequeue_many(3)), sess.run(source.size())


@case
def while_calls_py_func_and_draws_anew_on_every_trip(tf, session):
    drawn = []

    def body(i):
        with tf.control_dependencies([tf.py_func(drawn.append, [tf.random_uniform([], dtype=tf.float64)], [])]):
            return i + 1

    run(tf, session, tf.while_loop(lambda i: i < 6, body, [0]))
    return len(drawn), len({float(x) for x in drawn})


@case
def while_error_on_a_late_trip_ends_the_run(tf, session):
    n = tf.placeholder(tf.int32, [])
    total = repeat(tf, n, lambda i, x: x + tf.gather([1, 2, 3], i), 0)
    with session() as sess:
        return raises(tf.errors.InvalidArgumentError, lambda: sess.run(total, {n: 50})), sess.run(total, {n: 3})


@case
def while_tensors_inside_cannot_be_used_outside(tf, session):
    inside = []

    def body(i):
        inside.append(i + 1)
        return inside[0]

    tf.while_loop(lambda i: i < 3, body, [0])
    fetched = raises((ValueError, tf.errors.InvalidArgumentError), lambda: run(tf, session, inside[0]))
    return fetched, raises(ValueError, lambda: inside[0] * 2)


@case
def while_refuses_a_body_that_does_not_match(tf, session):
    def loop(body):
        errors = TypeError, ValueError, tf.errors.InvalidArgumentError  # while building or when run
        return raises(errors, lambda: run(tf, session, tf.while_loop(lambda i, x: i < 3, body, (0, 1.0))))

    return {"count": loop(lambda i, x: (i + 1, x, x)), "dtype": loop(lambda i, x: (i + 1, i))}


@case
def while_body_may_call_get_variable(tf, session):
    def step(i, x):
        return x * tf.get_variable("w", [], initializer=tf.constant_initializer(3.0))

    return run(tf, session, repeat(tf, 3, step, 1.0)), [v.name for v in tf.global_variables()]


# TensorArray


@case
def tensor_array_write_read_and_stack(tf, session):
    array = tf.TensorArray(tf.float32, size=2, clear_after_read=False).write(1, [3.0, 4.0]).write(0, [1.0, 2.0])
    return static_shape(array.read(0)), run(tf, session, [array.read(1), array.stack(), array.concat(), array.size()])


@case
def tensor_array_unstack_gather_scatter_and_split(tf, session):
    def fresh():
        return tf.TensorArray(tf.int32, size=3, infer_shape=False)

    gathered = fresh().unstack([[1, 2], [3, 4], [5, 6]]).gather([2, 0])
    scattered = fresh().scatter([2, 0, 1], [10, 20, 30]).stack()
    pieces = fresh().split([1, 2, 3, 4], [1, 0, 3])
    return run(tf, session, [gathered, scattered, [pieces.read(i) for i in range(3)]])


@case
def tensor_array_grows_in_a_loop_when_dynamic(tf, session):
    n = tf.placeholder(tf.int32, [])
    empty = tf.TensorArray(tf.int32, size=0, dynamic_size=True, element_shape=[2])
    array = repeat(tf, n, lambda i, array: array.write(i, [i, i * i]), empty)
    return sweep(tf, session, [array.stack(), array.size()], n, [3, 0, 1])


@case
def tensor_array_misuse(tf, session):
    def written():
        return tf.TensorArray(tf.float32, size=2).write(0, 1.0)

    def fails(fetch):
        return raises(tf.errors.InvalidArgumentError, lambda: run(tf, session, fetch))

    once = written()
    with tf.control_dependencies([once.read(0)]):
        second_read = once.read(0)
    return {
        "write twice": fails(written().write(0, 2.0).read(0)),
        "write past the end": fails(written().write(2, 2.0).read(0)),
        "read past the end": fails(written().read(2)),
        "read after clearing": fails(second_read),
        "other shape": raises(ValueError, lambda: written().write(1, [1.0, 2.0])),
    }


@case
def tensor_array_unwritten_elements_are_zeros(tf, session):
    return run(tf, session, tf.TensorArray(tf.float32, size=3).write(1, [1.0, 2.0]).stack())


# Functional ops


@case
def map_fn_over_rows(tf, session):
    x = tf.placeholder(tf.float32, [None, 2])
    mapped = tf.map_fn(lambda row: row / tf.reduce_sum(row), x)
    return static_shape(mapped), sweep(tf, session, mapped, x, [[[1, 3], [2, 2]], np.zeros((0, 2))])


@case
def map_fn_changes_structure_and_dtype(tf, session):
    a, b = tf.constant([1, 2, 3]), tf.constant([0.5, 1.5, 2.5])
    merged = tf.map_fn(lambda pair: tf.cast(pair[0], tf.float32) * pair[1], (a, b), dtype=tf.float32)
    forked = tf.map_fn(
        lambda n: {"odd": n % 2 > 0, "sum": tf.reduce_sum(tf.range(n))}, a, {"odd": tf.bool, "sum": tf.int32}
    )
    return run(tf, session, [merged, forked])


@case
def scan_with_and_without_an_initializer(tf, session):
    digits, append = tf.constant([1, 2, 3, 4]), lambda number, digit: number * 10 + digit
    return run(
        tf, session, [tf.scan(append, digits), tf.scan(append, digits, 9), tf.scan(append, digits, reverse=True)]
    )


@case
def scan_with_a_structured_state(tf, session):
    start = tf.constant(0), tf.ones([2])
    states = tf.scan(lambda state, x: (state[0] + 1, state[1] * x[0] + x[1]), (rand(3, 2), rand(3, seed=1)), start)
    return [static_shape(t) for t in states], run(tf, session, states)


@case
def foldl_and_foldr(tf, session):
    digits, append = tf.constant([1, 2, 3]), lambda number, digit: number * 10 + digit
    return run(tf, session, [[fold(append, digits), fold(append, digits, 9)] for fold in (tf.foldl, tf.foldr)])


# Gradients through cond


@case
def gradient_of_cond_follows_the_taken_branch(tf, session):
    x, a, b = tf.placeholder(tf.float32, []), tf.constant([2.0, 3.0]), tf.constant([4.0, 5.0])
    y = tf.cond(x > 0, lambda: a * x * x, lambda: b * x)
    return sweep(tf, session, with_gradients(tf, y, [x, a, b]), x, [3.0, -2.0])


@case
def gradient_of_cond_is_free_of_the_untaken_branchs_nan(tf, session):
    x = tf.placeholder(tf.float32, [])
    return sweep(tf, session, with_gradients(tf, tf.cond(x > 0, lambda: tf.sqrt(x), lambda: x * 2), [x]), x, [4, -4, 0])


@case
def gradient_of_nested_cond_with_an_unused_result(tf, session):
    x = tf.placeholder(tf.float32, [])
    y, _ = tf.cond(x > 0, lambda: (tf.cond(x > 2, lambda: x**3, lambda: x), x * 5), lambda: (tf.constant(1.0), x))
    return sweep(tf, session, with_gradients(tf, y, [x]), x, [3, 1, -1])


@case
def gradient_of_case_and_switch_case(tf, session):
    index, x = tf.placeholder(tf.int32, []), tf.constant([0.5, 2.0])
    branches = [lambda: x * x, lambda: tf.exp(x), lambda: tf.ones([2])]
    by_case = tf.case([(tf.equal(index, i), branches[i]) for i in range(2)], default=branches[2])
    fetches = [with_gradients(tf, y, [x]) for y in (by_case, tf.switch_case(index, branches))]
    return sweep(tf, session, fetches, index, [0, 1, 2])


@case
def gradient_of_an_embedding_lookup_in_a_cond(tf, session):
    flag, table = tf.placeholder(tf.bool, []), tf.Variable(rand(4, 2))
    y = tf.cond(flag, lambda: tf.reduce_sum(tf.nn.embedding_lookup(table, [1, 1, 3]) ** 2), lambda: tf.constant(0.0))
    return sweep(tf, session, with_gradients(tf, y, [table]), flag, [True, False])


# Gradients through while_loop


@case
def gradient_of_while_for_start_value_and_outer_tensor(tf, session):
    n, x, w = tf.placeholder(tf.int32, []), tf.constant(2.0), tf.constant(1.5)
    return sweep(tf, session, with_gradients(tf, repeat(tf, n, lambda i, y: y * w + 1, x), [x, w]), n, [4, 1, 0])


@case
def gradient_of_while_with_a_data_dependent_trip_count(tf, session):
    x = tf.placeholder(tf.float32, [])
    y = tf.while_loop(lambda y: y < 100, lambda y: y * x, [x])
    return sweep(tf, session, with_gradients(tf, y, [x]), x, [2, 11, 200])


@case
def gradient_of_while_flows_between_loop_variables(tf, session):
    a, b, c = tf.constant(0.5), tf.constant(1.5), tf.constant(2.0)
    first, _, _ = repeat(tf, 4, lambda i, v: (v[1], tf.sin(v[0]) * v[2], v[2]), (a, b, c))
    return run(tf, session, with_gradients(tf, first, [a, b, c]))


@case
def gradient_of_while_for_variables(tf, session):
    w, b = tf.Variable(rand(3, 3)), tf.Variable(rand(3, seed=1))
    inputs = tf.placeholder(tf.float32, [None, 2, 3])
    state = repeat(tf, tf.shape(inputs)[0], lambda t, h: tf.tanh(tf.matmul(h, w) + b + inputs[t]), tf.zeros([2, 3]))
    return sweep(tf, session, with_gradients(tf, state, [w, b, inputs]), inputs, [rand(4, 2, 3), rand(1, 2, 3)])


@case
def gradient_of_embedding_lookups_in_a_while(tf, session):
    table, ids = tf.Variable(rand(5, 2)), tf.placeholder(tf.int32, [None])
    state = repeat(tf, tf.size(ids), lambda t, h: tf.tanh(h + tf.nn.embedding_lookup(table, ids[t])), tf.zeros([2]))
    return sweep(tf, session, with_gradients(tf, state, [table]), ids, [[4, 0, 4, 2], [1]])


@case
def gradient_of_nested_while(tf, session):
    n, x = tf.placeholder(tf.int32, []), tf.constant(0.7)
    y = repeat(tf, n, lambda i, outer: repeat(tf, i, lambda j, inner: tf.sin(inner) + x * outer, outer), x)
    return sweep(tf, session, with_gradients(tf, y, [x]), n, [4, 1, 0])


@case
def gradient_of_a_cond_in_a_while(tf, session):
    x, w = tf.placeholder(tf.float32, []), tf.constant(1.7)
    y = repeat(tf, 6, lambda i, y: tf.cond(y > 2, lambda: y / 3, lambda: y * w), x)
    return sweep(tf, session, with_gradients(tf, y, [x, w]), x, [0.4, 30])


@case
def gradient_of_a_while_in_a_cond(tf, session):
    x = tf.placeholder(tf.float32, [])
    y = tf.cond(x > 0, lambda: repeat(tf, 3, lambda i, y: y * x, x), lambda: -x)
    return sweep(tf, session, with_gradients(tf, y, [x]), x, [2, -2])


@case
def gradient_of_a_while_in_a_cond_in_a_while(tf, session):
    n, x, w = tf.placeholder(tf.int32, []), tf.constant([0.3, -0.6]), tf.Variable([1.1, 0.9])

    def step(i, y):
        return tf.cond(tf.equal(i % 2, 0), lambda: repeat(tf, i + 1, lambda j, z: tf.tanh(z * w), y), lambda: y + w * x)

    return sweep(tf, session, with_gradients(tf, repeat(tf, n, step, x), [x, w]), n, [5, 2, 0])


@case
def gradient_of_while_with_a_growing_shape(tf, session):
    x = tf.constant([0.5, 2.0])
    invariants = tf.TensorShape([]), tf.TensorShape([None])
    y = repeat(tf, 3, lambda i, y: tf.concat([y * x[0], x], 0), x, shape_invariants=invariants)
    return run(tf, session, with_gradients(tf, y, [x]))


@case
def gradient_of_while_does_not_repeat_the_forward_pass(tf, session):
    x, trips = tf.constant(1.0), tf.Variable(0)

    def step(i, y):
        with tf.control_dependencies([tf.assign_add(trips, 1, use_locking=True)]):
            return y * tf.random_uniform([], 0.5, 1.5)

    y, dx = with_gradients(tf, repeat(tf, 5, step, x), [x])
    with session() as sess:
        sess.run(trips.initializer)
        return sess.run(dx / y), sess.run(trips)


@case
def gradient_is_stopped_by_back_prop_false_and_stop_gradient(tf, session):
    x = tf.constant(2.0)
    frozen = repeat(tf, 3, lambda i, y: y * x, x, back_prop=False)
    truncated = repeat(tf, 3, lambda i, y: tf.stop_gradient(y) * x, x)
    return run(tf, session, [with_gradients(tf, frozen * x, [x]), with_gradients(tf, truncated, [x])])


@case
def gradient_taken_inside_a_while_body(tf, session):
    def newton(i, x):
        error = x * x - 2
        return x - error / tf.gradients(error, x)[0]

    return run(tf, session, repeat(tf, 5, newton, 1.0))


@case
def gradient_descent_through_a_while(tf, session):
    w = tf.Variable(1.0)
    train = tf.train.GradientDescentOptimizer(0.01).minimize((repeat(tf, 3, lambda i, y: y * w, 1.0) - 8) ** 2)
    with session() as sess:
        sess.run(w.initializer)
        return [(sess.run(train), sess.run(w))[1] for _ in range(4)]


# Gradients through TensorArray and the functional ops


@case
def gradient_of_tensor_array_sums_repeated_reads(tf, session):
    x = tf.constant(rand(3, 2))
    array = tf.TensorArray(tf.float32, size=3, clear_after_read=False).unstack(x)
    return run(tf, session, with_gradients(tf, array.read(0) * array.read(2) + array.read(0), [x]))


@case
def gradient_of_tensor_arrays_in_a_while(tf, session):
    x, w = tf.constant(rand(4, 2)), tf.Variable([0.5, -1.5])
    inputs = tf.TensorArray(tf.float32, size=4).unstack(x)

    def step(t, carried):
        state = tf.tanh(carried[0] * w + inputs.read(t))
        return state, carried[1].write(t, state)

    _, outputs = repeat(tf, 4, step, (tf.zeros([2]), tf.TensorArray(tf.float32, size=4)))
    return run(tf, session, with_gradients(tf, outputs.stack() * rand(4, 2, seed=1), [x, w]))


@case
def gradient_of_nested_map_fn(tf, session):
    x, w = tf.constant(rand(2, 3)), tf.Variable(2.0)
    y = tf.map_fn(lambda row: tf.map_fn(lambda item: tf.sin(item * w) * row[0], row), x)
    return run(tf, session, with_gradients(tf, y, [x, w]))


@case
def gradient_of_scan(tf, session):
    x, start, w = tf.constant(rand(4, 2)), tf.constant([0.1, 0.2]), tf.Variable(0.8)
    scans = [tf.scan(lambda h, item: tf.tanh(h * w + item), x, start, reverse=reverse) for reverse in (False, True)]
    return run(tf, session, [with_gradients(tf, y, [x, start, w]) for y in scans])


@case
def gradient_of_foldl_and_foldr(tf, session):
    coefficients, x = tf.constant([1.0, -2.0, 3.0]), tf.constant(1.5)
    folds = [fold(lambda total, c: total * x + c, coefficients) for fold in (tf.foldl, tf.foldr)]
    return run(tf, session, [with_gradients(tf, y, [coefficients, x]) for y in folds])
