"""Variables: updating them, ordering reads and writes, initializing them and sharing them by name."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
from kit import case, raises, static_shape


@contextmanager
def initialized(tf, session):
    with session() as sess:
        sess.run(tf.global_variables_initializer())
        yield sess


def names(items):
    return [item.name for item in items]


# Updates


@case
def assignments_return_the_new_value(tf, session):
    v = tf.Variable([1.0, 2.0])
    functions = [tf.assign(v, [5, 6]), tf.assign_add(v, [1, 1]), tf.assign_sub(v, [3, 0])]
    methods = [v.assign(v * 2), v.assign_add([0.5, 0.5]), v.assign_sub(v)]
    with initialized(tf, session) as sess:
        return sess.run(v), [sess.run(update) for update in functions + methods]


@case
def assign_checks_dtype_and_shape(tf, session):
    v, x = tf.Variable([1.0, 2.0]), tf.placeholder(tf.float32)
    with initialized(tf, session) as sess:
        return {
            "dtype": raises((TypeError, ValueError), lambda: tf.assign(v, tf.constant([1, 2]))),
            "known shape": raises(ValueError, lambda: tf.assign(v, [1.0, 2.0, 3.0])),
            "fed shape": raises(tf.errors.InvalidArgumentError, lambda: sess.run(tf.assign(v, x), {x: [1, 2, 3]})),
            "no broadcast": raises(tf.errors.InvalidArgumentError, lambda: sess.run(tf.assign_add(v, x), {x: 1})),
            "unchanged": sess.run(v),
        }


@case
def validate_shape_false_lets_a_variable_grow(tf, session):
    v = tf.Variable(tf.zeros([0], tf.int32), validate_shape=False)
    grow = tf.assign(v, tf.concat([v, [tf.size(v)]], 0), validate_shape=False)
    with initialized(tf, session) as sess:
        return static_shape(v), [sess.run(grow) for _ in range(3)], sess.run(tf.shape(v))


@case
def scatter_updates_change_whole_rows(tf, session):
    v = tf.Variable(np.arange(1.0, 7.0).reshape(3, 2))
    updates = tf.scatter_update, tf.scatter_add, tf.scatter_sub, tf.scatter_mul, tf.scatter_div, tf.scatter_max
    with initialized(tf, session) as sess:
        return [sess.run(update(v, [2, 0], [[2.0, 4.0], [n, 8.0]])) for n, update in enumerate(updates, 1)]


@case
def scatter_add_sums_repeated_indices_and_checks_range(tf, session):
    v, at = tf.Variable([0, 0, 0]), tf.placeholder(tf.int32, [3])
    add = tf.scatter_add(v, at, [1, 10, 100])
    with initialized(tf, session) as sess:
        summed = sess.run(add, {at: [1, 1, 2]})
        return summed, [raises(tf.errors.InvalidArgumentError, lambda: sess.run(add, {at: [i] * 3})) for i in (3, -1)]


@case
def scatter_nd_updates_change_elements(tf, session):
    v = tf.Variable(tf.zeros([2, 3], tf.int32))
    steps = tf.scatter_nd_update(v, [[0, 1], [1, 2]], [5, 6]), tf.scatter_nd_add(v, [[1], [1]], [[1, 1, 1], [2, 0, 0]])
    with initialized(tf, session) as sess:
        return [sess.run(step) for step in steps]


@case
def sliced_assign_returns_the_whole_variable(tf, session):
    v = tf.Variable(tf.zeros([3, 3], tf.int32))
    steps = v[0].assign([1, 2, 3]), v[1:, ::-2].assign([[4, 5], [6, 7]]), tf.assign(v[-1, 1], 9)
    with initialized(tf, session) as sess:
        return [sess.run(step) for step in steps]


@case
def load_sets_a_value_without_adding_ops(tf, session):
    v = tf.Variable([1.0, 2.0])
    v.graph.finalize()
    with session() as sess:
        v.load([3, 4], sess)
        return v.eval(), raises(ValueError, lambda: v.load([1, 2, 3]))


@case
def count_up_to_stops_at_its_limit(tf, session):
    v = tf.Variable(0)
    count = v.count_up_to(2)
    with initialized(tf, session) as sess:
        return sess.run(count), sess.run(count), raises(tf.errors.OutOfRangeError, count.eval), sess.run(v)


@case
def locked_updates_from_many_threads_are_not_lost(tf, session):
    v = tf.Variable(tf.zeros([500], tf.int32))
    add = tf.assign_add(v, tf.ones([500], tf.int32), use_locking=True).op
    with initialized(tf, session) as sess, ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: sess.run(add), range(200)))
        return np.unique(sess.run(v))


# Reads and writes in one run


@case
def read_value_under_a_dependency_sees_the_write(tf, session):
    v = tf.Variable(1.0)
    with tf.control_dependencies([tf.assign(v, 5.0)]):
        after = v.read_value() * 2
    with initialized(tf, session) as sess:
        return sess.run(after)


@case
def on_one_device_any_use_under_a_dependency_sees_the_update(tf, session):
    """No read_value() here: a variable is read when the op that uses it runs, not when the run starts."""
    with tf.device("/cpu:0"):
        v = tf.Variable([1.0, 2.0])
        with tf.control_dependencies([tf.assign_add(v, [10.0, 10.0])]):
            after = v * 2
    with initialized(tf, session) as sess:
        return sess.run(after), sess.run(after)


@case
def value_computed_before_a_write_is_kept(tf, session):
    v = tf.Variable([1.0, 2.0])
    before = tf.square(v)
    with tf.control_dependencies([before]):
        write = tf.assign_add(v, [10.0, 10.0])
    with initialized(tf, session) as sess:
        return sess.run([before, write]), sess.run([before, write])


@case
def writes_chained_by_dependencies_apply_in_order(tf, session):
    v = tf.Variable(0)
    with tf.control_dependencies([tf.assign(v, 3)]):
        with tf.control_dependencies([tf.assign_add(v, 4)]):
            last = tf.assign(v, v.read_value() * 10)
    with initialized(tf, session) as sess:
        return sess.run(last), sess.run(v)


@case
def assign_copies_its_value(tf, session):
    source, target = tf.Variable([1, 2]), tf.Variable([0, 0])
    with initialized(tf, session) as sess:
        sess.run(tf.assign(target, source))
        sess.run(tf.assign_add(source, [10, 10]))
        sess.run(tf.scatter_update(target, [0], [-1]))
        changed = sess.run([source, target])
        sess.run(tf.global_variables_initializer())
        return changed, sess.run([source, target])


@case
def resource_variable_reads_are_snapshots(tf, session):
    v = tf.get_variable("v", initializer=1.0, use_resource=True)
    before = v.read_value()
    with tf.control_dependencies([before]):
        with tf.control_dependencies([v.assign_add(1.0)]):
            after = v * 10
    with initialized(tf, session) as sess:
        return sess.run([before, after]), sess.run([before, after])


# Initialization


@case
def uninitialized_variable_can_only_be_assigned(tf, session):
    v = tf.Variable([1.0])
    with session() as sess:
        uses = v, v + 1, tf.assign_add(v, [1.0]), tf.scatter_update(v, [0], [1.0])
        refused = [raises(tf.errors.FailedPreconditionError, lambda: sess.run(use)) for use in uses]
        return refused, sess.run(tf.assign(v, [7.0])), sess.run(v)


@case
def reporting_uninitialized_variables(tf, session):
    a, b, _ = (tf.Variable(0, name=name) for name in "abc")
    report, flags = tf.report_uninitialized_variables(), [tf.is_variable_initialized(v) for v in (a, b)]
    with session() as sess:
        sess.run(tf.variables_initializer([b]))
        partly = sess.run([report, flags])
        sess.run(tf.global_variables_initializer())
        return partly, sess.run(report)


@case
def initializer_covers_the_variables_made_before_it(tf, session):
    nothing = tf.global_variables_initializer()
    early = tf.Variable(1)
    init = tf.global_variables_initializer()
    late = tf.Variable(2)
    with session() as sess:
        return sess.run([nothing, init]), sess.run(early), raises(tf.errors.FailedPreconditionError, late.eval)


@case
def initialized_value_initializes_only_when_needed(tf, session):
    a = tf.Variable(3.0)
    b = tf.Variable(a.initialized_value() * 2)
    with session() as sess:
        sess.run(b.initializer)
        fresh = sess.run(b)
        sess.run(tf.assign(a, 10.0))
        sess.run(b.initializer)
        return fresh, sess.run([a, b])


@case
def variable_initialized_from_another_in_one_run(tf, session):
    a = tf.Variable(tf.random_uniform([3]))
    b = tf.Variable(a + 1)
    c = tf.Variable(a.initialized_value() * 2)
    with initialized(tf, session) as sess:
        return sess.run([b - a, c - 2 * a])


@case
def initial_value_can_be_fed(tf, session):
    start = tf.placeholder(tf.int32, [2])
    v = tf.Variable(start, trainable=False, collections=[])
    with session() as sess:
        sess.run(v.initializer, {start: [4, 5]})
        return sess.run(v), tf.global_variables(), raises(ValueError, lambda: tf.Variable(tf.placeholder(tf.int32)))


@case
def local_variables_have_their_own_initializer(tf, session):
    tf.Variable(1.0, name="weight")
    tf.Variable(2.0, name="frozen", trainable=False)
    local = tf.Variable(3.0, name="local", trainable=False, collections=[tf.GraphKeys.LOCAL_VARIABLES])
    tf.get_local_variable("other", [])
    with initialized(tf, session) as sess:
        unset = raises(tf.errors.FailedPreconditionError, local.eval)
        sess.run(tf.local_variables_initializer())
        listed = [names(group()) for group in (tf.global_variables, tf.trainable_variables, tf.local_variables)]
        return unset, local.eval(), listed


@case
def global_step_is_made_once(tf, session):
    before = tf.train.get_global_step()
    step = tf.train.get_or_create_global_step()
    same = step is tf.train.get_or_create_global_step(), raises(ValueError, tf.train.create_global_step)
    with initialized(tf, session) as sess:
        sess.run(tf.assign_add(step, 2))
        return before, step.name, same, tf.trainable_variables(), sess.run(step), tf.train.global_step(sess, step)


@case
def containers_keep_shared_names_apart(tf, session):
    def queue_in(container):
        with tf.container(container), tf.device("/cpu:0"):
            return tf.FIFOQueue(1, tf.int32, shared_name="work")

    first, same, other = queue_in("a"), queue_in("a"), queue_in("b")
    with tf.container("a"):
        v = tf.Variable(7, name="v")
    with initialized(tf, session) as sess:
        sess.run(first.enqueue(v + 1))
        return v.name, sess.run([same.size(), other.size()]), sess.run(same.dequeue())


# Variable scopes


@case
def get_variable_ignores_name_scopes(tf, session):
    with tf.name_scope("ops"), tf.variable_scope("model"):
        made = [tf.get_variable("shared", []), tf.Variable(0.0, name="plain"), tf.constant(0, name="c")]
    with tf.variable_scope("model"):
        made += [tf.get_variable("second", []), tf.constant(0, name="c")]
    with tf.variable_scope("model"):
        made += [tf.get_variable("third", []), tf.constant(0, name="c")]
    return names(made)


@case
def get_variable_errors(tf, session):
    def get(name, reuse, **options):
        with tf.variable_scope("s", reuse=reuse):
            return raises(ValueError, lambda: tf.get_variable(name, **options))

    with tf.variable_scope("s"):
        tf.get_variable("v", [2])
        tf.Variable(0.0, name="plain")
    return {
        "exists": get("v", None, shape=[2]),
        "missing": get("w", True, shape=[2]),
        "made by tf.Variable": get("plain", True, shape=[]),
        "other shape": get("v", True, shape=[3]),
        "other dtype": get("v", True, dtype=tf.int32),
        "no shape": get("w", None),
        "partial shape": get("w", None, shape=[None, 2]),
        "shape and a constant initializer": get("w", None, shape=[1], initializer=tf.constant([1.0])),
    }


@case
def reuse_is_inherited_and_ends_with_its_scope(tf, session):
    with tf.variable_scope("a"), tf.variable_scope("b"):
        v = tf.get_variable("v", [1])
    with tf.variable_scope("a", reuse=True), tf.variable_scope("b", reuse=False) as inner:
        shared = bool(inner.reuse), tf.get_variable("v") is v
    return shared, bool(tf.get_variable_scope().reuse), names(tf.global_variables())


@case
def auto_reuse_creates_then_shares(tf, session):
    def weight(name):
        with tf.variable_scope("layer", reuse=tf.AUTO_REUSE):
            return tf.get_variable(name, [2])

    return weight("a") is weight("a"), weight("a") is weight("b"), names(tf.trainable_variables("layer"))


@case
def scope_object_is_entered_by_its_full_name(tf, session):
    with tf.variable_scope("encoder") as encoder:
        v = tf.get_variable("v", [])
    with tf.variable_scope("decoder"):
        with tf.variable_scope(encoder, reuse=True) as again:
            return again.name, again.original_name_scope, tf.get_variable("v") is v


@case
def default_name_is_made_unique(tf, session):
    def layer(scope=None):
        with tf.variable_scope(scope, default_name="layer"):
            return tf.get_variable("w", []).name

    top = [layer(), layer(), layer("named"), layer()]
    with tf.variable_scope("tower"):
        first = [layer(), layer()]
    with tf.variable_scope("tower", reuse=True):
        return top, first, [layer(), layer()]


@case
def scope_supplies_initializer_and_dtype(tf, session):
    with tf.variable_scope("outer", initializer=tf.constant_initializer(2), dtype=tf.float64):
        with tf.variable_scope("inner"):
            made = [tf.get_variable("inherited", [2]), tf.get_variable("own", [2], initializer=tf.ones_initializer())]
    made += [tf.get_variable("from_array", initializer=np.arange(2)), tf.get_variable("integers", [2], tf.int32)]
    glorot = tf.get_variable("default", [50, 100])
    with initialized(tf, session) as sess:
        return sess.run(made), bool(0.19 < np.abs(sess.run(glorot)).max() <= 0.20001)


@case
def regularizer_adds_one_loss_for_each_new_variable(tf, session):
    with tf.variable_scope("s", regularizer=tf.nn.l2_loss, reuse=tf.AUTO_REUSE):
        for _ in range(2):
            tf.get_variable("w", initializer=[3.0, 4.0])
        tf.get_variable("own", initializer=[-2.0], regularizer=lambda v: tf.reduce_sum(tf.abs(v)))
        tf.get_variable("exempt", initializer=[9.0], regularizer=tf.no_regularizer)
    with initialized(tf, session) as sess:
        return sess.run(tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES))


@case
def custom_getters_nest(tf, session):
    calls = []

    def wrapping(label, change):
        def custom_getter(getter, name, *args, **kwargs):
            calls.append([label, name])
            return change(getter(name, *args, **kwargs))

        return custom_getter

    with tf.variable_scope("a", custom_getter=wrapping("outer", lambda v: v + 1)):
        with tf.variable_scope("b", custom_getter=wrapping("inner", lambda v: v * 10)):
            value = tf.get_variable("v", initializer=2.0)
    with initialized(tf, session) as sess:
        return sess.run(value), calls, names(tf.global_variables())


@case
def template_shares_variables_between_calls(tf, session):
    def scale(x, start):
        return x * tf.get_variable("w", initializer=start)

    first, second = tf.make_template("scale", scale, start=2.0), tf.make_template("scale", scale, start=3.0)
    with tf.variable_scope("first_call"):
        outputs = [first(1.0)]
    outputs += [first(10.0), second(1.0), tf.make_template("scale", scale)(1.0, 4.0)]
    with initialized(tf, session) as sess:
        return sess.run(outputs), names(tf.global_variables())


@case
def template_refuses_new_trainable_variables_on_later_calls(tf, session):
    template = tf.make_template("t", lambda: tf.Variable(1.0))
    template()
    return raises(ValueError, template)


# Partitioned variables


@case
def partitioned_variable_acts_as_the_whole(tf, session):
    value = tf.constant(np.arange(14, dtype=np.float32).reshape(7, 2))
    table = tf.get_variable("table", initializer=value, partitioner=tf.fixed_size_partitioner(3))
    rows = tf.nn.embedding_lookup(table, [6, 0, 3], partition_strategy="div")
    with initialized(tf, session) as sess:
        shards = [(v.name, static_shape(v)) for v in table]
        return shards, static_shape(table), len(tf.global_variables()), sess.run([tf.convert_to_tensor(table), rows])


@case
def partitioners_choose_the_shards(tf, session):
    partitioners = {
        "columns": tf.fixed_size_partitioner(2, axis=1),
        "at_most_100_bytes": tf.variable_axis_size_partitioner(100),
        "at_least_64_bytes": tf.min_max_variable_partitioner(max_partitions=8, min_slice_size=64),
    }
    seen = {}
    for name, partitioner in partitioners.items():
        with tf.variable_scope(name, partitioner=partitioner):
            seen[name] = [static_shape(v) for v in tf.get_variable("v", [10, 5])]
    return seen
