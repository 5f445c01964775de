"""Ops and helpers that few programs use."""

import numpy as np
from kit import case, raises, rand, static_shape
from probe import op, values


@case(scatter=False)
def parse_sequence_example(tf, session):
    def record(size, *steps):
        example = tf.train.SequenceExample()
        example.context.feature["size"].int64_list.value.extend([size])
        for step in steps:
            example.feature_lists.feature_list["ids"].feature.add().int64_list.value.extend(step)
            example.feature_lists.feature_list["word"].feature.add().bytes_list.value.append(b"w%d" % len(step))
        return example.SerializeToString()

    records = [record(1, [1, 2], [], [3]), record(2), record(3, [4, 5, 6])]
    lists = {"ids": tf.VarLenFeature(tf.int64), "word": tf.FixedLenSequenceFeature([], tf.string, True)}
    parsed = tf.io.parse_sequence_example(records, {"size": tf.FixedLenFeature([], tf.int64)}, lists)
    with session() as sess:
        return sess.run(parsed)


def sparse_round_trips(tf):
    matrix, vector = (
        tf.SparseTensor([[0, 1], [2, 0], [2, 1]], [1.0, 2.0, 3.0], [3, 2]),
        tf.SparseTensor([[4]], [7.0], [5]),
    )
    rows = tf.concat([tf.serialize_many_sparse(matrix), tf.serialize_sparse(vector)[None]], 0)
    return tf.deserialize_many_sparse(rows, tf.float32), tf.io.parse_tensor(rows[2, 0], tf.int64)


values("serialized_sparse_tensors", sparse_round_trips, scatter=False)
values(
    "sparse_cross",
    lambda tf, dense: tf.sparse.cross([dense, tf.SparseTensor([[0, 0], [2, 0], [2, 1]], ["a", "b", "c"], [3, 2])]),
    np.arange(6).reshape(3, 2),
    scatter=False,
)
values(
    "one_string_in_pieces",
    lambda tf: [
        tf.strings.bytes_split("Cé"),
        tf.strings.unicode_decode(b"\x00C\xc3\xa9\xff!", "UTF-8"),
        tf.strings.unicode_decode(b"\x00a\xff", "UTF-8", "replace", 63, True),
        tf.strings.unicode_decode(b"\x00a\xff", "UTF-8", "ignore", 63, True),
        tf.strings.unicode_decode(b"\x00a", "UTF-8", "strict", 63, True),
        tf.strings.unicode_decode(b"\x00a\x01\x00", "UTF-16-BE"),
    ],
    scatter=False,
)

# With whole ratios, the cells are not random.
for pool in "fractional_max_pool", "fractional_avg_pool":
    op(
        pool,
        lambda tf, x, pool=pool: [getattr(tf.nn, pool)(x, [1, 2, 3, 1], overlapping=flag)[0] for flag in (False, True)],
        rand(2, 4, 6, 2),
        scatter=False,
    )


@case(scatter=False)
def fractional_cells(tf, session):
    x, seen = rand(1, 17, 10, 1), []
    with session() as sess:
        for pseudo_random in False, True:
            pooled = tf.nn.fractional_avg_pool(x, [1, 1.44, 2.6, 1], pseudo_random, deterministic=pseudo_random)
            means, rows, columns = sess.run(pooled)
            exact = np.allclose(means[0, -1, 1, 0], x[0, rows[-2] :, columns[1] : columns[2]].mean(), atol=1e-6)
            seen.append([static_shape(pooled[0]), sorted(np.diff(rows)), sorted(np.diff(columns)), exact])
    return seen


values(
    "collapse_repeated",
    lambda tf, labels: tf.nn.collapse_repeated(labels, [5, 3]),
    np.array([[1, 1, 2, 2, 1], [3, 3, 4, 5, 6]], np.int32),
    scatter=False,
)
values(
    "compute_average_loss",
    lambda tf, x, w: [
        tf.nn.compute_average_loss(x),
        tf.nn.compute_average_loss(x, w, 8),
        tf.nn.compute_average_loss(x[:, None], w),
    ],
    rand(3),
    rand(3, seed=1),
    scatter=False,
)


@case(scatter=False)
def recompute_grad(tf, session):
    x, w = tf.constant(rand(2, 3)), tf.get_variable("w", initializer=rand(3, 3), use_resource=True)
    y = tf.recompute_grad(lambda x: tf.tanh(tf.matmul(x, w)))(x)
    with session() as sess:
        sess.run(w.initializer)
        return sess.run([y, tf.gradients(y, [x, w])])


@case(scatter=False)
def vectorized_map(tf, session):
    x, w = tf.constant(rand(3, 2)), tf.get_variable("w", initializer=rand(2), use_resource=True)

    def each(pair):
        loss = tf.reduce_sum(tf.square(pair[0] * w)) * tf.cast(pair[1], tf.float32)
        return {"loss": loss, "gradient": tf.gradients(loss, w)[0], "large": pair[1] > 1}

    mapped = tf.vectorized_map(each, (x, tf.range(3)))
    with session() as sess:
        sess.run(w.initializer)
        return sess.run([mapped, tf.gradients(mapped["loss"], x)]), static_shape(mapped["gradient"])


@case(scatter=False)
def assert_shapes(tf, session):
    x, y = tf.placeholder(tf.float32), tf.placeholder(tf.float32, [None, 2])
    check = tf.debugging.assert_shapes([(x, (..., "N", 3)), (y, ("N", None)), (tf.constant(1), (1,))])
    static = raises(ValueError, lambda: tf.debugging.assert_shapes([(y, (".", "D")), (tf.ones(3), ("D",))]))
    with session() as sess:
        feeds = [{x: rand(*shape), y: rand(4, 2)} for shape in [(4, 3), (2, 4, 3), (5, 3), (4, 2), (3,)]]
        return static, [raises(tf.errors.InvalidArgumentError, lambda f=feed: sess.run(check, f)) for feed in feeds]


values(
    "lu_solve", lambda tf, a, b: tf.linalg.lu_solve(*tf.linalg.lu(a), b), rand(2, 3, 3), rand(2, 3, 2), scatter=False
)


def tridiagonal(tf, diagonals, rhs, matrix):
    solve, multiply = tf.linalg.tridiagonal_solve, tf.linalg.tridiagonal_matmul
    short = diagonals[:, 0, :-1], diagonals[:, 1], diagonals[:, 2, 1:]
    return [
        solve(diagonals, rhs),
        solve(short, rhs[..., 0], "sequence"),
        solve(matrix, tf.linalg.matrix_transpose(rhs), "matrix", transpose_rhs=True),
        multiply(diagonals, rhs),
        multiply(matrix, rhs, "matrix"),
    ]


values("tridiagonal", tridiagonal, rand(2, 3, 4), rand(2, 4, 2), rand(2, 4, 4, seed=1), scatter=False)


@case(scatter=False)
def assert_equal_graph_def(tf, session):
    def graph_def(**constants):
        with tf.Graph().as_default() as graph:
            for name, value in constants.items():
                tf.constant(value, name=name)
        return graph.as_graph_def()

    others = graph_def(b=2, a=1), graph_def(a=1, b=3), graph_def(a=1)
    return [raises(AssertionError, lambda g=g: tf.test.assert_equal_graph_def(graph_def(a=1, b=2), g)) for g in others]
