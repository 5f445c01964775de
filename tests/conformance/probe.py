"""Short ways to write the cases that all look alike: one op, one optimizer, one layer."""

import numpy as np
from kit import case, raises, rand, static_shape


class batch:
    """Marks an array that is fed to a placeholder whose first dimension is None."""

    def __init__(self, array):
        self.array = np.asarray(array)


def floats(values):
    return np.array(values, np.float32)


def ints(values):
    return np.array(values, np.int32)


def placeholders(tf, arrays):
    """One placeholder for each array, and the feed_dict that fills them."""
    feed = {}
    for item in arrays:
        array = item.array if isinstance(item, batch) else np.asarray(item)
        shape = (None, *array.shape[1:]) if isinstance(item, batch) else array.shape
        feed[tf.placeholder(tf.as_dtype(array.dtype), shape)] = array
    return list(feed), feed


def examine(tf, sess, outputs, sources, feed):
    """The outputs' values and static shapes, and the dense gradient of their randomly weighted sum."""
    outputs = list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]
    seen = {"values": sess.run(outputs, feed), "static_shapes": [static_shape(y) for y in outputs]}
    terms = [
        tf.reduce_sum(y * rand(*np.shape(value), seed=100 + i, dtype=value.dtype))
        for i, (y, value) in enumerate(zip(outputs, seen["values"]))
        if y.dtype.is_floating
    ]
    sources = [x for x in sources if x.dtype.is_floating]
    if terms and sources:
        gradients = tf.gradients(terms, sources)
        seen["gradients"] = [None if g is None else sess.run(tf.convert_to_tensor(g), feed) for g in gradients]
    return seen


def op(name, build, *arrays, gradients=True, **options):
    """A case that feeds `arrays` to `build(tf, *placeholders)` and examines the tensor or tensors it returns."""

    @case(name=name, **options)
    def _(tf, session):
        inputs, feed = placeholders(tf, arrays)
        outputs = build(tf, *inputs)
        with session() as sess:
            return examine(tf, sess, outputs, inputs if gradients else [], feed)


def values(name, build, *arrays, **options):
    """Like `op`, but only the fetched values count (with their dtypes and run-time shapes)."""

    @case(name=name, **options)
    def _(tf, session):
        inputs, feed = placeholders(tf, arrays)
        outputs = build(tf, *inputs)
        with session() as sess:
            return sess.run(outputs, feed)


def rejected(name, error, *builds):
    """A case in which each `build(tf)` raises `error` while the graph is being built."""
    case(name=name)(lambda tf, session: [raises(error, lambda: build(tf)) for build in builds])


def fails_when_run(name, build, *arrays):
    """A case that builds on placeholders of unknown shape, then raises InvalidArgumentError on `arrays`."""

    @case(name=name)
    def _(tf, session):
        feed = {tf.placeholder(tf.as_dtype(array.dtype)): array for array in arrays}
        output = build(tf, *feed)
        with session() as sess:
            return raises(tf.errors.InvalidArgumentError, lambda: sess.run(output, feed))


def shapes_by_name(variables):
    return {v.name: static_shape(v) for v in variables}


def load_weights(tf, sess):
    """Initialize, then give the trainable variables seeded values. Returns them, sorted by name."""
    sess.run(tf.global_variables_initializer())
    weights = sorted(tf.trainable_variables(), key=lambda v: v.name)
    for seed, v in enumerate(weights, 50):
        sess.run(tf.assign(v, rand(*static_shape(v), seed=seed, dtype=v.dtype.as_numpy_dtype, low=-0.6, high=0.6)))
    return weights


def layer(name, build, *arrays, **options):
    """Like `op`, for code that makes variables. Gradients are for the inputs, then the weights by name."""

    @case(name=name, **options)
    def _(tf, session):
        inputs, feed = placeholders(tf, arrays)
        outputs = build(tf, *inputs)
        with session() as sess:
            weights = load_weights(tf, sess)
            made = {"variables": shapes_by_name(tf.global_variables()), "trainable": [v.name for v in weights]}
            return made | examine(tf, sess, outputs, inputs + weights, feed)
