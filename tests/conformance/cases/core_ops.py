"""The ops that nearly every TF1 program uses. See probe.py for what `op` and `values` observe."""

import numpy as np
from kit import case, raises, rand, static_shape
from probe import batch, fails_when_run, floats, ints, op, rejected, values

A, B = rand(2, 3, seed=1), rand(2, 3, seed=2)
X, Y = batch(A), batch(B)
ROW = rand(3, seed=3)
POSITIVE = batch(rand(2, 3, seed=4, low=0.5, high=2.0))
CUBE = batch(rand(2, 3, 4, seed=5))
MATRIX = rand(3, 4, seed=6)

# Constants, and how Python and NumPy values become tensors

values("python_scalars_infer_32_bit_dtypes", lambda tf: [tf.constant(v) for v in (1, 1.5, True, "text", b"raw")])
values(
    "python_lists_infer_the_widest_member",
    lambda tf: [tf.constant(v) for v in ([1, 2], [1, 2.5], [[1], [2]], (True, False), [], [1, 2**40])],
)
values(
    "numpy_values_keep_their_dtype",
    lambda tf: (
        [tf.constant(np.ones(2, d)) for d in ("float64", "float16", "int64", "uint8", "bool")]
        + [tf.constant(np.float64(2)), tf.constant(np.int64(2))]
    ),
)
values(
    "constant_converts_to_a_requested_dtype",
    lambda tf: [
        tf.constant(1, tf.float32),
        tf.constant([1, 2], tf.int64),
        tf.constant(0.1, tf.float64),
        tf.constant(np.array([0.5, 2.0]), tf.float32),
        tf.constant(3, "float32"),
        tf.constant(3, np.int16),
    ],
)
values(
    "constant_fills_or_reshapes_to_a_requested_shape",
    lambda tf: [tf.constant(0.1, shape=[2, 2]), tf.constant([1, 2, 3, 4, 5, 6], shape=[2, 3])],
)
values("constant_repeats_its_last_value_to_fill_a_shape", lambda tf: tf.constant([1, 2, 3], shape=[2, 3]))
op(
    "lists_that_hold_tensors_are_stacked",
    lambda tf, s: [tf.convert_to_tensor([s, 2.0]), tf.convert_to_tensor([[s, 0], [1, s]]), tf.reduce_sum([s, s * s])],
    floats(3),
)
op(
    "zeros_ones_and_fill",
    lambda tf: [tf.zeros([2, 1]), tf.ones((2,), tf.int32), tf.zeros([]), tf.ones([2], tf.bool), tf.fill([1, 2], 7)],
)
op(
    "zeros_like_and_ones_like",
    lambda tf, x: [tf.zeros_like(x), tf.ones_like(x), tf.ones_like(x, dtype=tf.int64)],
    X,
    gradients=False,
)
op(
    "shapes_built_from_a_dynamic_batch_size",
    lambda tf, x, s: [tf.zeros([tf.shape(x)[0], 2]), tf.ones(tf.shape(x)), tf.fill([tf.shape(x)[0], 1], s)],
    X,
    floats(2),
)
op(
    "range_infers_dtype_and_length",
    lambda tf: [tf.range(4), tf.range(1, 8, 3), tf.range(3, 0, -1), tf.range(0, 1, 0.25), tf.range(2, dtype=tf.int64)],
)
rejected(
    "values_that_do_not_fit_a_dtype_are_rejected",
    TypeError,
    lambda tf: tf.constant(1.5, tf.int32),
    lambda tf: tf.constant("a", tf.float32),
)
rejected(
    "ragged_or_oversized_constants_are_rejected",
    ValueError,
    lambda tf: tf.constant([[1, 2], [3]]),
    lambda tf: tf.constant([1, 2, 3], shape=[2]),
)


@case
def convert_to_tensor_passes_tensors_through_and_never_casts(tf, session):
    x = tf.constant(1.0)
    return tf.convert_to_tensor(x) is x, raises(ValueError, lambda: tf.convert_to_tensor(x, tf.float64))


@case
def dtype_objects(tf, session):
    kinds = [tf.float32, tf.float64, tf.int32, tf.int64, tf.uint8, tf.bool]
    facts = [(d.name, d.is_floating, d.is_integer, d.size, np.dtype(d.as_numpy_dtype).name) for d in kinds]
    return facts, tf.as_dtype(np.float32) == tf.float32, tf.as_dtype("int64") == tf.int64, int(tf.int32.max)


# Arithmetic and operators

op("add", lambda tf, x, y: [tf.add(x, y), x + y], X, Y)
op("subtract", lambda tf, x, y: [tf.subtract(x, y), x - y], X, Y)
op("multiply", lambda tf, x, y: [tf.multiply(x, y), x * y], X, Y)
op("divide", lambda tf, x, y: [tf.divide(x, y), tf.div(x, y), tf.truediv(x, y), x / y], X, POSITIVE)
op("pow", lambda tf, x, y: [tf.pow(x, y), x**2, 2**y], POSITIVE, Y)
op("negative_and_abs", lambda tf, x: [tf.negative(x), -x, tf.abs(x), abs(x)], X)
op("maximum_and_minimum", lambda tf, x, y: [tf.maximum(x, y), tf.minimum(x, y), tf.maximum(0.0, x)], X, ROW)
op("add_n", lambda tf, x, y: [tf.add_n([x, y, x]), tf.add_n([y]), sum([x, y])], X, Y)
for name in ("square", "sqrt", "exp", "log"):
    op(name, lambda tf, x, name=name: getattr(tf, name)(x), POSITIVE)
op("python_numbers_on_the_left", lambda tf, x: [1 + x, 1 - x, 2.5 * x, 1 / x], POSITIVE)
op("numpy_array_on_the_left_gives_one_tensor", lambda tf, x: [ROW + x, ROW - x, B * x, B / x, B.T @ x], POSITIVE)
values(
    "other_operand_takes_the_tensors_dtype",
    lambda tf, f32, f64, i64: [f32 * np.float64(2), np.ones(3) + f32, f32 + [1, 2, 3], f64 * 0.1, i64 + 1],
    ROW,
    np.array([1.0]),
    np.array([1], np.int64),
    rtol=1e-6,
    atol=0,
)
values("integer_slash_gives_float64_and_double_slash_floors", lambda tf, n: [n / 2, n // 2, n % 2], ints([7, -7]))
op("comparison_operators", lambda tf, x, y: [x < y, x <= 0, x > y, x >= ROW, 0 < x, B > x], X, Y)
op(
    "comparison_functions",
    lambda tf, n: [f(n, 2) for f in (tf.equal, tf.not_equal, tf.less, tf.less_equal, tf.greater, tf.greater_equal)],
    batch(ints([1, 2, 3])),
)
op(
    "logical_operators",
    lambda tf, p, q: [p & q, p | q, p ^ q, ~p, tf.logical_and(p, q), tf.logical_or(p, q), tf.logical_not(q)],
    batch([True, True, False, False]),
    batch([True, False, True, False]),
)


@case
def double_equals_compares_identity(tf, session):
    x, y = tf.constant(1), tf.constant(1)
    return x == x, x == y, x != y, x == 1, len({x, y, x})


rejected("tensors_have_no_python_truth_value", TypeError, lambda tf: bool(tf.placeholder(tf.float32, []) > 0))
rejected(
    "mixed_dtypes_are_never_promoted",
    (TypeError, ValueError),
    lambda tf: tf.constant(1.0) + tf.constant(1),
    lambda tf: tf.multiply(tf.constant(1.0), tf.constant(1.0, tf.float64)),
    lambda tf: tf.equal(tf.constant(1), tf.constant(1, tf.int64)),
    lambda tf: tf.constant(2) * 0.5,
    lambda tf: tf.matmul(tf.ones([1, 1]), tf.ones([1, 1], tf.float64)),
    lambda tf: tf.concat([tf.ones([1]), tf.ones([1], tf.int32)], 0),
)
rejected(
    "float_only_ops_reject_integers",
    TypeError,
    lambda tf: tf.sqrt(tf.constant(4)),
    lambda tf: tf.nn.softmax(tf.constant([1, 2])),
)

# Broadcasting

op("broadcast_a_row_and_a_scalar", lambda tf, x, row, s: [x + row, s * x, row / s], X, ROW, floats(1.5))
op("broadcast_both_operands", lambda tf, x, y: [x * y, y - x], batch(rand(2, 1, 3, seed=7)), rand(4, 1, seed=8))
op("broadcast_along_a_dimension_unknown_until_run", lambda tf, x, y: x * y, batch(rand(1, 3, seed=9)), Y)
rejected("known_shapes_that_do_not_broadcast", ValueError, lambda tf: tf.ones([2, 3]) + tf.ones([2]))
fails_when_run("fed_shapes_that_do_not_broadcast", lambda tf, x, y: x + y, A, MATRIX)

# Slicing

op("slice_with_integers", lambda tf, x: [x[0], x[-1, 1], x[1, 2, 3], x[:, -1]], CUBE)
op("slice_with_ranges", lambda tf, x: [x[:1], x[:, 1:], x[:, :-1, 1:3], x[:, :, ::2]], CUBE)
op("slice_with_negative_steps", lambda tf, x: [x[::-1], x[:, 2:0:-1], x[:, :, -1::-2]], CUBE)
op("slice_bounds_are_clamped", lambda tf, x: [x[:, 1:99], x[:, -99:2], x[:, 2:1]], X)
op(
    "slice_with_ellipsis_and_newaxis",
    lambda tf, x: [x[..., 0], x[0, ..., 1:3], x[:, tf.newaxis, 0], x[None, ..., None]],
    CUBE,
)
op("slice_with_tensor_indices", lambda tf, x, i: [x[i], x[:, i + 1], x[:, :i], x[0, i:, -i]], CUBE, ints(1))
op(
    "slice_function_takes_sizes",
    lambda tf, x: [tf.slice(x, [0, 1, 1], [-1, 2, 2]), tf.slice(x, [1, 0, 2], [1, 1, -1])],
    CUBE,
)
rejected("index_past_a_known_size", ValueError, lambda tf: tf.ones([2, 3])[2], lambda tf: tf.ones([2])[0, 0])
fails_when_run("index_past_a_fed_size", lambda tf, x: x[2], A)

# Matrix products

op("matmul", lambda tf, x, w: [tf.matmul(x, w), x @ w], X, MATRIX)
op(
    "matmul_with_transposes",
    lambda tf, x, y, w: [
        tf.matmul(x, y, transpose_a=True),
        tf.matmul(x, y, transpose_b=True),
        tf.matmul(w, x, transpose_a=True, transpose_b=True),
    ],
    X,
    Y,
    MATRIX,
)
op(
    "matmul_batched",
    lambda tf, x, y: [tf.matmul(x, y), tf.matmul(x, x, transpose_b=True)],
    CUBE,
    batch(rand(2, 4, 2, seed=10)),
)
op("matmul_broadcasts_batch_dimensions", lambda tf, x, w: tf.matmul(x, w), CUBE, rand(4, 2, seed=11))
rejected(
    "matmul_needs_matrices_that_fit",
    ValueError,
    lambda tf: tf.matmul(tf.ones([2, 3]), tf.ones([2, 3])),
    lambda tf: tf.matmul(tf.ones([2, 3]), tf.ones([3])),
)
fails_when_run("matmul_of_fed_shapes_that_do_not_fit", lambda tf, x, y: tf.matmul(x, y), A, B)

# Reductions


def every_way(reduce, x):
    return [reduce(x), reduce(x, 0), reduce(x, axis=-1), reduce(x, [0, 2]), reduce(x, 1, keepdims=True)]


for name in ("reduce_sum", "reduce_mean", "reduce_max", "reduce_min", "reduce_prod"):
    op(name, lambda tf, x, name=name: every_way(getattr(tf, name), x), CUBE)
op("reduce_any_and_all", lambda tf, x: every_way(tf.reduce_any, x > 0.5) + every_way(tf.reduce_all, x > -0.5), CUBE)
op(
    "reductions_accept_the_old_argument_names",
    lambda tf, x: [
        tf.reduce_sum(x, reduction_indices=[1]),
        tf.reduce_mean(x, 0, keep_dims=True),
        tf.reduce_max(x, reduction_indices=1, keep_dims=True),
    ],
    X,
)
op("reducing_an_empty_list_of_axes_changes_nothing", lambda tf, x: tf.reduce_sum(x, []), X)
values("integer_mean_truncates_towards_zero", lambda tf, n: tf.reduce_mean(n, 1), ints([[1, 2], [-1, -2]]))
rejected("reduction_axis_out_of_range", ValueError, lambda tf: tf.reduce_sum(tf.ones([2, 3]), 2))
op(
    "argmax_and_argmin_default_to_axis_0_and_int64",
    lambda tf, x: [
        tf.argmax(x),
        tf.argmax(x, 1),
        tf.argmin(x, axis=-1),
        tf.argmax(x, dimension=1),
        tf.argmax(x, 1, output_type=tf.int32),
    ],
    X,
)

# Casts and shapes

values(
    "cast_truncates_and_tests_for_zero",
    lambda tf, x: [
        tf.cast(x, tf.int32),
        tf.cast(x, tf.bool),
        tf.cast(x > 0, "float"),
        tf.to_int64(x),
        tf.to_float(tf.to_int32(x)),
    ],
    floats([-1.7, -0.2, 0, 0.9, 2.5]),
)
op("cast_between_floats_passes_gradients", lambda tf, x: tf.cast(x, tf.float64), X)
op("shape_size_and_rank", lambda tf, x: [tf.shape(x), tf.shape(x, out_type=tf.int64), tf.size(x), tf.rank(x)], CUBE)
op(
    "reshape_with_minus_one",
    lambda tf, x, w: [tf.reshape(x, [-1, 12]), tf.reshape(x, [-1]), tf.reshape(w, (2, -1, 3))],
    CUBE,
    MATRIX,
)
op(
    "reshape_to_a_partly_dynamic_shape",
    lambda tf, x: [
        tf.reshape(x, [tf.shape(x)[0], 6, 2]),
        tf.reshape(x, [tf.shape(x)[0], -1]),
        tf.reshape(x, [-1, x.shape[1] * x.shape[2]]),
    ],
    CUBE,
)
rejected(
    "reshape_to_a_different_known_size",
    ValueError,
    lambda tf: tf.reshape(tf.ones([2, 3]), [4]),
    lambda tf: tf.reshape(tf.ones([2, 3]), [-1, 4]),
)
fails_when_run("reshape_to_a_different_fed_size", lambda tf, x: tf.reshape(x, [-1, 4]), A)
op("expand_dims", lambda tf, x: [tf.expand_dims(x, 0), tf.expand_dims(x, -1), tf.expand_dims(x, dim=1)], X)
op(
    "squeeze",
    lambda tf, x, y: [tf.squeeze(x, [1]), tf.squeeze(x, axis=-1), tf.squeeze(y)],
    batch(rand(2, 1, 3, 1, seed=12)),
    rand(1, 2, 1, seed=13),
)
op("transpose", lambda tf, x: [tf.transpose(x), tf.transpose(x, [1, 2, 0])], CUBE)


@case
def static_shapes_of_an_unknown_rank(tf, session):
    x = tf.placeholder(tf.float32)
    built = [x + 1, tf.reduce_sum(x), tf.reduce_sum(x, 0), tf.reshape(x, [-1, 3]), tf.shape(x), tf.size(x)]
    return [static_shape(y) for y in built]


# Joining, splitting and selecting

op("concat", lambda tf, x, y: [tf.concat([x, y], 0), tf.concat([x, y[:, :1], x], axis=-1), tf.concat([x], 1)], X, Y)
op("split_evenly", lambda tf, x: tf.split(x, 2, axis=2) + tf.split(x, 2), CUBE)
op("split_by_sizes", lambda tf, x: tf.split(value=x, num_or_size_splits=[1, -1, 1], axis=-1), CUBE)
op("stack", lambda tf, x, y: [tf.stack([x, y]), tf.stack([x, y], axis=1), tf.stack([x, y], -1)], X, Y)
op("unstack", lambda tf, x: tf.unstack(x, axis=1) + tf.unstack(x, num=2), X)
rejected(
    "pieces_that_do_not_fit",
    ValueError,
    lambda tf: tf.concat([tf.ones([2, 3]), tf.ones([2, 4])], 0),
    lambda tf: tf.stack([tf.ones([2]), tf.ones([3])]),
    lambda tf: tf.split(tf.ones([5]), 2),
    lambda tf: tf.unstack(tf.placeholder(tf.float32, [None, 3])),
    lambda tf: tf.squeeze(tf.ones([2, 3]), [0]),
)
op("tile", lambda tf, x: [tf.tile(x, [2, 1]), tf.tile(x, [1, 3])], X)
op("pad", lambda tf, x: [tf.pad(x, [[1, 0], [0, 2]]), tf.pad(x, [[0, 0], [1, 1]], constant_values=9)], X)
op(
    "gather",
    lambda tf, w, i: [tf.gather(w, i), tf.gather(w, 1), tf.gather(w, [[0], [3]], axis=1)],
    MATRIX,
    batch(ints([2, 0, 2])),
)
fails_when_run("gather_out_of_range", lambda tf, w, i: tf.gather(w, i), MATRIX, ints([3]))
fails_when_run("gather_does_not_wrap_negative_indices", lambda tf, w, i: tf.gather(w, i), MATRIX, ints([-1]))
op(
    "one_hot_leaves_out_of_range_rows_off",
    lambda tf, i: [
        tf.one_hot(i, 3),
        tf.one_hot(i, 3, on_value=5, off_value=-1),
        tf.one_hot(i, 3, axis=0),
        tf.one_hot(i, depth=2, dtype=tf.int64),
    ],
    batch(ints([0, 2, -1, 3])),
)
op("where_selects_elements", lambda tf, x, y: tf.where(x > y, x, 2 * y), X, Y)
op(
    "where_with_a_vector_condition_selects_rows",
    lambda tf, p, x, y: tf.where(p, x, y),
    batch([True, False]),
    batch(rand(2, 2, seed=14)),
    batch(rand(2, 2, seed=15)),
)
op("where_with_one_argument_lists_coordinates", lambda tf, x: tf.where(x > 0), CUBE)
rejected("where_does_not_broadcast_its_branches", ValueError, lambda tf: tf.where([True, False], tf.ones([2]), 0.0))

# Activations and cross-entropies

CLASSES = batch(ints([2, 0]))
SOFT_LABELS = floats([[0.2, 0.3, 0.5], [1, 0, 0]])
HUGE = batch(floats([[1e4, 0, -1e4], [-1e4, 1e4, 1e4]]))

op("relu", lambda tf, x: tf.nn.relu(x), CUBE)
op("sigmoid", lambda tf, x: [tf.sigmoid(x), tf.nn.sigmoid(4 * x)], X)
op("tanh", lambda tf, x: [tf.tanh(x), tf.nn.tanh(4 * x)], X)
op("softmax", lambda tf, x: [tf.nn.softmax(x), tf.nn.softmax(x, axis=1)], CUBE)
op("log_softmax", lambda tf, x: tf.nn.log_softmax(x), X)
op("bias_add", lambda tf, x, b: tf.nn.bias_add(x, b), X, ROW)
op(
    "activations_at_huge_logits",
    lambda tf, x: [tf.nn.softmax(x), tf.nn.log_softmax(x), tf.sigmoid(x), tf.tanh(x)],
    HUGE,
)
for suffix, logits in (("", X), ("_at_huge_logits", HUGE)):
    op(
        "softmax_cross_entropy" + suffix,
        lambda tf, x: tf.nn.softmax_cross_entropy_with_logits(labels=SOFT_LABELS, logits=x),
        logits,
    )
    op(
        "sparse_softmax_cross_entropy" + suffix,
        lambda tf, x, y: tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=x),
        logits,
        CLASSES,
    )
    op(
        "sigmoid_cross_entropy" + suffix,
        lambda tf, x, y: tf.nn.sigmoid_cross_entropy_with_logits(labels=y, logits=x),
        logits,
        batch(SOFT_LABELS),
    )
op(
    "softmax_cross_entropy_gives_labels_no_gradient",
    lambda tf, x, y: tf.nn.softmax_cross_entropy_with_logits(labels=y, logits=x),
    X,
    batch(SOFT_LABELS),
)
op(
    "softmax_cross_entropy_v2_gives_labels_a_gradient",
    lambda tf, x, y: tf.nn.softmax_cross_entropy_with_logits_v2(labels=y, logits=x),
    X,
    batch(SOFT_LABELS),
)
op(
    "sparse_softmax_cross_entropy_over_sequences",
    lambda tf, x, y: tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=x),
    CUBE,
    batch(np.array([[0, 3, 1], [2, 2, 0]], np.int64)),
)
fails_when_run(
    "sparse_softmax_cross_entropy_label_out_of_range",
    lambda tf, y: tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=A),
    ints([0, 3]),
)
