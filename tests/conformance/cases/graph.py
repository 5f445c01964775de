"""Building a graph: names, collections, static shapes, dtypes, edges and device requests."""

import threading

import numpy as np
from kit import case, raises, static_shape


def names(items):
    return [item.name for item in items]


# Names


@case
def repeated_names_get_a_suffix(tf, session):
    return [tf.constant(0, name=name).name for name in ("a", "a", "a_2", "a", "a_1", "b")]


@case
def names_collide_whatever_their_case(tf, session):
    return [tf.constant(0, name=name).name for name in ("loss", "Loss", "LOSS")]


@case
def default_names_of_common_ops(tf, session):
    x = tf.placeholder(tf.float32, [2, 2])
    made = [x, tf.add(x, x), tf.matmul(x, x), tf.identity(x), tf.nn.relu(x), tf.nn.softmax(x), tf.placeholder(tf.int32)]
    return names(made), tf.Variable(0).name, tf.Variable(0).name


@case
def tensor_name_is_op_name_and_output_index(tf, session):
    parts = tf.split(tf.zeros([6]), 3, name="thirds")
    return names(parts), parts[2].op.name, parts[2].value_index, parts[2].op.outputs[1] is parts[1]


@case
def invalid_names_are_refused(tf, session):
    return [raises(ValueError, lambda: tf.constant(0, name=name)) for name in ("a b", "a:0", "_a", "a.b-c/d", "9")]


@case
def name_scopes_nest_and_are_made_unique(tf, session):
    seen = []
    for _ in range(2):
        with tf.name_scope("layer") as outer, tf.name_scope("inner") as inner:
            seen += [outer, inner, tf.constant(0, name="c").name, tf.get_default_graph().get_name_scope()]
    return seen


@case
def name_scope_ending_in_a_slash_is_entered_again(tf, session):
    with tf.name_scope("first") as scope:
        a = tf.constant(0, name="c")
    with tf.name_scope("other"), tf.name_scope(scope):
        b = tf.constant(0, name="c")
        named_after_scope = tf.identity(b, name=scope)
    return names([a, b, named_after_scope])


@case
def name_scope_of_none_returns_to_the_top(tf, session):
    with tf.name_scope("outer"):
        with tf.get_default_graph().name_scope(None):
            a = tf.constant(0, name="a")
        with tf.name_scope(""):
            b = tf.constant(0, name="b")
        with tf.name_scope(None, "fallback"):
            c = tf.constant(0, name="c")
    return names([a, b, c])


@case
def ops_and_scopes_share_one_namespace(tf, session):
    first = tf.constant(0, name="block")
    with tf.name_scope("block"):
        second = tf.constant(0, name="c")
    return names([first, second, tf.constant(0, name="block")]), tf.get_default_graph().unique_name("block")


@case
def lookup_by_name(tf, session):
    graph = tf.get_default_graph()
    c = tf.constant(1, name="c")
    return {
        "tensor": graph.get_tensor_by_name("c:0") is c,
        "op": graph.get_operation_by_name("c") is c.op,
        "either": [graph.as_graph_element("c:0") is c, graph.as_graph_element("c") is c.op],
        "unknown op": raises(KeyError, lambda: graph.get_tensor_by_name("d:0")),
        "unknown output": raises(KeyError, lambda: graph.get_tensor_by_name("c:1")),
        "op name for a tensor": raises(ValueError, lambda: graph.get_tensor_by_name("c")),
        "tensor name for an op": raises(ValueError, lambda: graph.get_operation_by_name("c:0")),
    }


# Graphs


@case(scatter=False)
def each_graph_has_its_own_names_and_collections(tf, session):
    outer, inner = tf.get_default_graph(), tf.Graph()
    a = tf.Variable(1, name="v")
    with inner.as_default():
        b = tf.Variable(2, name="v")
        inside = tf.get_default_graph() is inner, len(tf.global_variables())
    return a.name, b.name, a.graph is outer, b.graph is inner, inside, tf.get_default_graph() is outer


@case(scatter=False)
def an_op_joins_the_graph_of_its_inputs(tf, session):
    other = tf.Graph()
    with other.as_default():
        a = tf.constant(2.0)
    b = tf.square(a) + 1.0
    with tf.Session(graph=other) as sess:
        return b.graph is other, sess.run(b)


@case(scatter=False)
def tensors_of_two_graphs_cannot_be_mixed(tf, session):
    with tf.Graph().as_default():
        foreign = tf.constant(1.0)
    local = tf.constant(2.0)
    with session() as sess:
        return raises(ValueError, lambda: local + foreign), raises(ValueError, lambda: sess.run(foreign))


@case(scatter=False)
def default_graph_belongs_to_its_thread(tf, session):
    mine, seen = tf.get_default_graph(), []
    thread = threading.Thread(target=lambda: seen.append(tf.get_default_graph() is mine))
    thread.start()
    thread.join(30)
    return seen, raises(AssertionError, tf.reset_default_graph)


@case
def finalized_graph_runs_but_does_not_grow(tf, session):
    c = tf.constant(3)
    c.graph.finalize()
    with session() as sess:
        refused = [raises(RuntimeError, grow) for grow in (lambda: c + 1, lambda: tf.add_to_collection("k", c))]
        return c.graph.finalized, refused, sess.run(c)


# Collections


@case
def collections_keep_order_duplicates_and_any_value(tf, session):
    for value in (3, "text", 3):
        tf.add_to_collection("things", value)
    tf.add_to_collections(["things", "more"], 4)
    return tf.get_collection("things"), tf.get_collection("more"), tf.get_collection("never used")


@case
def get_collection_copies_and_get_collection_ref_does_not(tf, session):
    tf.add_to_collection("k", 1)
    tf.get_collection("k").append(2)
    tf.get_collection_ref("k").append(3)
    before = tf.get_collection("k")
    tf.get_default_graph().clear_collection("k")
    return before, tf.get_collection("k")


@case
def collection_scope_is_a_regex_matched_at_the_start(tf, session):
    for name in ("enc/w", "enc/b", "encoder/w", "dec/enc/w"):
        tf.add_to_collection("k", tf.constant(0, name=name))
    tf.add_to_collection("k", "has no name attribute")
    return {scope: names(tf.get_collection("k", scope)) for scope in ("enc", "enc/", ".*/w", "w")}


@case
def standard_collection_keys(tf, session):
    keys = "GLOBAL_VARIABLES LOCAL_VARIABLES TRAINABLE_VARIABLES UPDATE_OPS SUMMARIES QUEUE_RUNNERS LOSSES GLOBAL_STEP"
    return {key: getattr(tf.GraphKeys, key) for key in keys.split() + ["REGULARIZATION_LOSSES"]}


# Static shapes


@case
def dimensions_have_a_value_and_act_as_integers(tf, session):
    x = tf.placeholder(tf.float32, [None, 4, 3])
    batch, rows, columns = x.shape
    arithmetic = [(rows * columns).value, (rows + 1).value, (2 * rows).value, (rows // 3).value, (batch * rows).value]
    as_arguments = static_shape(tf.zeros([rows, columns])), static_shape(tf.reshape(x, [-1, rows * columns]))
    return batch.value, x.get_shape()[1].value, int(x.shape[-1]), list(range(columns)), arithmetic, as_arguments


@case
def unknown_dimension_compares_as_none(tf, session):
    unknown, three = tf.Dimension(None), tf.Dimension(3)
    compared = three == 3, three < 4, unknown == 3, unknown != 3, unknown < 3
    return compared, raises(TypeError, lambda: int(unknown)), raises(ValueError, lambda: tf.Dimension(-1))


@case
def tensor_shape_queries(tf, session):
    def describe(shape):
        return shape.ndims, shape.is_fully_defined(), shape.num_elements(), bool(shape)

    shape = tf.TensorShape([2, None, 5])
    derived = shape[1:].as_list(), shape.concatenate([7]).as_list(), len(shape), shape[:1] == [2]
    return [describe(tf.TensorShape(dims)) for dims in (None, [], [2, 3], [2, None], [0, 3])], derived


@case
def shape_of_unknown_rank(tf, session):
    shape = tf.placeholder(tf.float32).shape
    refused = raises(ValueError, shape.as_list), raises(ValueError, lambda: len(shape))
    return shape.dims, shape[2].value, shape.with_rank(2).as_list(), refused


@case
def shapes_merge_when_compatible(tf, session):
    shape = tf.TensorShape([None, 3])
    return {
        "compatible": [shape.is_compatible_with(other) for other in (None, [2, 3], [2, None], [2, 4], [3])],
        "merged": shape.merge_with([2, None]).as_list(),
        "conflict": raises(ValueError, lambda: shape.merge_with([2, 4])),
        "assert compatible": raises(ValueError, lambda: shape.assert_is_compatible_with([3])),
        "rank": [raises(ValueError, lambda: shape.with_rank_at_least(rank)) for rank in (2, 3)],
    }


@case
def set_shape_refines_later_ops_only(tf, session):
    x = tf.placeholder(tf.float32)
    earlier = tf.identity(x)
    x.set_shape([None, 3])
    x.set_shape([2, None])
    later = tf.identity(x)
    return [static_shape(t) for t in (x, earlier, later)], raises(ValueError, lambda: x.set_shape([2, 4]))


@case
def known_shape_conflicts_fail_while_building(tf, session):
    a, b = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.float32, [4, 2])
    return [raises(ValueError, lambda: build(a, b)) for build in (tf.add, tf.matmul, lambda *x: tf.concat(x, 0))]


# Dtypes


@case
def dtype_properties(tf, session):
    dtypes = tf.float32, tf.float64, tf.int32, tf.int64, tf.uint8, tf.bool, tf.string
    table = {d.name: [d.is_floating, d.is_integer, d.is_unsigned, d.is_bool] for d in dtypes}
    return table, int(tf.int32.max), int(tf.uint8.min), tf.float64.size, tf.int64.as_numpy_dtype is np.int64


@case
def dtypes_convert_from_names_and_numpy(tf, session):
    converted = [tf.as_dtype(x).name for x in ("float32", "float", "double", np.int64, np.dtype("uint8"), bool)]
    equal = tf.float32 == np.float32, tf.float32 == "float32", tf.float32 == tf.float64
    base = tf.Variable(1.0).dtype.base_dtype
    return converted, equal, base == tf.float32, raises(TypeError, lambda: tf.as_dtype("no such type"))


@case
def python_values_choose_a_dtype_and_tensors_never_promote(tf, session):
    values = 1, 2**40, 1.0, [1, 2.5], True, "s", np.arange(2.0), np.float32(1), []
    x, n = tf.constant(1.0, tf.float64), tf.constant(1)
    refused = [raises((TypeError, ValueError), mix) for mix in (lambda: x + n, lambda: n * 0.5)]
    return [tf.constant(v).dtype.name for v in values], (x + 1).dtype.name, refused


# Tensors and edges


@case
def ops_know_their_inputs_and_consumers(tf, session):
    a, b = tf.placeholder(tf.float32, [2, 2], "a"), tf.constant([[1.0, 2.0], [3.0, 4.0]], name="b")
    product = tf.matmul(a, b, transpose_b=True, name="product")
    tf.identity(a, name="copy")
    return {
        "types": [t.op.type for t in (a, b, product)],
        "inputs": names(product.op.inputs),
        "consumers": [sorted(names(t.consumers())) for t in (a, b, product)],
        "attribute": product.op.get_attr("transpose_b"),
        "in order of creation": names(a.graph.get_operations()),
    }


@case
def tensor_is_not_a_python_bool(tf, session):
    x = tf.constant(1)
    return raises(TypeError, lambda: bool(x > 0)), raises(TypeError, lambda: 1 if x else 0)


@case
def tensors_compare_and_hash_by_identity(tf, session):
    a, b = tf.constant(1), tf.constant(1)
    return a == a, a == b, a != b, a == 1, {a: "a", b: "b"}[b], a in [b], tf.convert_to_tensor(a) is a


@case
def control_dependencies_nest_and_none_clears_them(tf, session):
    a, b = tf.constant(1, name="a"), tf.no_op(name="b")
    with tf.control_dependencies([a]):
        with tf.control_dependencies([b]):
            both = tf.no_op()
            with tf.control_dependencies(None):
                cleared = tf.no_op()
                with tf.control_dependencies([b]):
                    only_b = tf.no_op()
        with tf.control_dependencies([]):
            only_a = tf.no_op()
    return [sorted(names(op.control_inputs)) for op in (both, cleared, only_b, only_a, tf.no_op())]


# Device requests


@case(scatter=False)
def device_strings_are_made_canonical(tf, session):
    def device_of(request):
        with tf.device(request):
            return tf.no_op().device

    requests = "", "/cpu:0", "/gpu:1", "/device:GPU:0", "CPU:0", "/task:1/job:ps", "/job:w/replica:0/task:2/cpu:1"
    return [device_of(request) for request in requests], raises(ValueError, lambda: device_of("/nonsense"))


@case(scatter=False)
def nested_devices_merge_and_the_inner_one_wins(tf, session):
    seen = []
    with tf.device("/job:worker/task:1/gpu:0"):
        for inner in ("/cpu:2", "/job:ps", "/task:0", "", None):
            with tf.device(inner):
                seen.append(tf.no_op().device)
    return seen


@case(scatter=False)
def device_spec_parses_and_prints(tf, session):
    spec = tf.DeviceSpec.from_string("/job:ps/task:3/gpu:1")
    with tf.device(tf.DeviceSpec(job="worker", device_type="CPU", device_index=0)):
        op = tf.no_op()
    return spec.job, spec.replica, spec.task, spec.device_type, spec.device_index, spec.to_string(), op.device


@case(scatter=False)
def device_function_sees_each_op_and_the_inner_request(tf, session):
    def choose(op):
        return "/cpu:1" if op.type == "MatMul" else op.device or "/cpu:0"

    with tf.device(choose):
        x = tf.placeholder(tf.float32, [2, 2])
        with tf.device("/cpu:2"):
            copy, product = tf.identity(x), tf.matmul(x, x)
    return [tf.DeviceSpec.from_string(t.device).device_index for t in (x, copy, product)]


@case(scatter=False)
def colocate_with_overrides_the_enclosing_device(tf, session):
    with tf.device("/job:ps/task:1"):
        v = tf.Variable(1.0)
    with tf.device("/job:worker"):
        with tf.colocate_with(v):
            beside = tf.constant(2.0)
        elsewhere = tf.constant(3.0)
    return v.device, v.initializer.device, beside.device, elsewhere.device


@case(scatter=False)
def replica_device_setter_deals_variables_to_ps_tasks(tf, session):
    with tf.device(tf.train.replica_device_setter(ps_tasks=2, worker_device="/job:worker/task:3")):
        variables = [tf.get_variable(name, [2]) for name in "abc"]
        total = tf.add_n(variables)
        with tf.device("/cpu:0"):
            pinned = tf.Variable(0.0)
    return [v.device for v in variables], total.device, pinned.device


@case(scatter=False)
def replica_device_setter_reads_a_cluster_spec(tf, session):
    cluster = tf.train.ClusterSpec({"ps": ["ps0:2222", "ps1:2222", "ps2:2222"], "worker": ["w0:2222"]})
    with tf.device(tf.train.replica_device_setter(cluster=cluster)):
        a, b = tf.Variable(1.0), tf.Variable(2.0)
        optimizer = tf.train.MomentumOptimizer(0.1, 0.9)
        loss = a * b
        optimizer.minimize(loss)
    devices = [x.device for x in (a, b, optimizer.get_slot(a, "momentum"), optimizer.get_slot(b, "momentum"), loss)]
    return devices, sorted(cluster.jobs), cluster.num_tasks("ps"), cluster.task_address("ps", 1)
