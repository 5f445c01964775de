"""A case for code that makes Variables, which looks at all that a checkpoint or a training loop would depend on."""

import numpy as np
from kit import case, rand, static_shape
from probe import placeholders


def leaves(nested):
    if isinstance(nested, dict):
        nested = [nested[key] for key in sorted(nested)]
    return [leaf for item in nested for leaf in leaves(item)] if isinstance(nested, (list, tuple)) else [nested]


def digest(array):
    """A few sums that depend on every element, which keep the recorded answers small."""
    weights = rand(3, array.size, seed=array.size, dtype=np.float64) / max(1, array.size) ** 0.5
    return {"dtype": array.dtype.name, "shape": array.shape, "sums": weights @ array.ravel()}


def model(name, build, *arrays, names=False, **options):
    """Observes the Variables in their order, outputs, penalties, gradients, and what the updates leave behind.

    With `names`, the outputs' names count too. It is not scattered: the cases of the ops beneath it are.
    """

    @case(name=name, scatter=False, **options)
    def _(tf, session):
        inputs, feed = placeholders(tf, arrays)
        outputs = leaves(build(tf, *inputs))
        penalties = tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)
        weights = tf.trainable_variables()
        others = [v for v in tf.global_variables() if v not in weights]
        seen = {
            "variables": [[v.op.name, v.dtype.base_dtype.name, static_shape(v)] for v in tf.global_variables()],
            "trainable": [v.op.name for v in weights],
            "model_variables": [v.op.name for v in tf.model_variables()],
            "static_shapes": [static_shape(y) for y in outputs],
            "names": [y.name for y in outputs + penalties] if names else None,
        }
        terms = [tf.reduce_sum(tf.sin(tf.cast(y, tf.float32) + at)) for at, y in enumerate(outputs + penalties)]
        sources = [x for x in inputs if x.dtype.is_floating] + weights
        gradients = [tf.convert_to_tensor(g) for g in tf.gradients(terms, sources) if g is not None]
        values = [rand(*static_shape(v), seed=at, dtype=v.dtype.as_numpy_dtype) for at, v in enumerate(weights)]
        with session() as sess:
            sess.run(tf.global_variables_initializer())
            first = sess.run(weights)
            seen["constant_at_first"] = [float(w.flat[0]) if w.size > 1 and np.ptp(w) == 0 else None for w in first]
            sess.run([tf.assign(v, 0.6 * value) for v, value in zip(weights, values)])
            seen["values"] = [digest(np.asarray(y)) for y in sess.run(outputs + penalties + gradients, feed)]
            for _ in range(2):
                sess.run(tf.get_collection(tf.GraphKeys.UPDATE_OPS), feed)
            seen["after_updates"] = sess.run(others)
        return seen
