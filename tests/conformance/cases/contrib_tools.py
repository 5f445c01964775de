"""Distributions, and contrib's optimizers, losses and helpers. Recorded on TensorFlow 1.15, by record_tf1.py."""

import collections
import importlib

import numpy as np
from kit import case, raises, rand
from probe import batch, floats, ints, op, values

REAL = batch(rand(2, 3, seed=1))
POSITIVE = batch(rand(2, 3, seed=2, low=1.2, high=3.0))
UNIT = batch(rand(2, 3, seed=3, low=0.1, high=0.9))
SIMPLEX = floats([[0.2, 0.3, 0.5], [0.6, 0.1, 0.3]])
TRIANGLE = floats([[1.0, 0, 0], [0.5, 2, 0], [-1, 0.3, 1.5]])


def distribution(name, make, points, methods, divergence=True):
    """Densities at `points`, the `methods`, and the divergence from another of its kind, with their gradients."""

    def build(tf, real, positive):
        first, second = (make(tf.contrib.distributions, real * scale, positive * scale) for scale in (1.0, 1.5))
        at = tf.constant(getattr(points, "array", points))
        outputs = [first.log_prob(at), first.prob(at), first.batch_shape_tensor(), first.event_shape_tensor()]
        outputs += [getattr(first, m)(at) if "cdf" in m else getattr(first, m)() for m in methods.split()]
        return outputs + ([first.kl_divergence(second)] if divergence else [])

    op(name, build, REAL, POSITIVE, scatter=False)


def mixture(d, real, positive):
    return d.MixtureSameFamily(d.Categorical(real), d.Normal(real, positive))


USUAL = "mean variance stddev entropy"
distribution("normal", lambda d, r, p: d.Normal(r, p), UNIT, USUAL + " mode cdf log_cdf")
distribution("laplace", lambda d, r, p: d.Laplace(r, p), UNIT, USUAL + " mode cdf", False)
distribution("logistic", lambda d, r, p: d.Logistic(r, p), UNIT, USUAL + " cdf", False)
distribution("student_t", lambda d, r, p: d.StudentT(p + 2, r, p), UNIT, USUAL, False)
distribution("uniform", lambda d, r, p: d.Uniform(r - 1, p), UNIT, USUAL + " cdf", False)
distribution("gamma", lambda d, r, p: d.Gamma(p, r + 2), UNIT, USUAL + " mode")
distribution("exponential", lambda d, r, p: d.Exponential(p), UNIT, USUAL)
distribution("beta", lambda d, r, p: d.Beta(p, r + 3), UNIT, USUAL + " mode")
distribution("dirichlet", lambda d, r, p: d.Dirichlet(p), SIMPLEX, USUAL + " covariance")
distribution("bernoulli", lambda d, r, p: d.Bernoulli(r), ints([0, 1, 1]), USUAL + " mode")
distribution("categorical", lambda d, r, p: d.Categorical(r), ints([2, 0]), "entropy mode")
distribution("one_hot_categorical", lambda d, r, p: d.OneHotCategorical(r), ints([0, 1, 0]), "entropy mode")
distribution("multinomial", lambda d, r, p: d.Multinomial(4.0, r), floats([1, 0, 3]), "mean covariance", False)
distribution("poisson", lambda d, r, p: d.Poisson(p), floats([1, 0, 3]), "mean variance", False)
distribution("relaxed_bernoulli", lambda d, r, p: d.RelaxedBernoulli(0.5, r), UNIT, "", False)
distribution("relaxed_categorical", lambda d, r, p: d.RelaxedOneHotCategorical(0.5, r), SIMPLEX, "", False)
distribution("diagonal_normal", lambda d, r, p: d.MultivariateNormalDiag(r, p), UNIT, USUAL + " covariance")
distribution("triangular_normal", lambda d, r, p: d.MultivariateNormalTriL(r, TRIANGLE), UNIT, "mean entropy")
distribution("independent", lambda d, r, p: d.Independent(d.Normal(r, p), 1), UNIT, "mean entropy")
distribution("mixture", mixture, floats([0.5, -1]), "mean variance", False)

OPTIMIZERS = {
    "lazy_adam": lambda opt: opt.LazyAdamOptimizer(0.1),
    "nadam": lambda opt: opt.NadamOptimizer(0.1),
    "adam_with_decay": lambda opt: opt.AdamWOptimizer(0.05, 0.1),
    "momentum_with_decay": lambda opt: opt.MomentumWOptimizer(0.05, 0.1, 0.9),
}
for name, make in OPTIMIZERS.items():

    @case(name=name)
    def _(tf, session, make=make):
        dense, table = tf.Variable([1.0, -2.0], name="dense"), tf.Variable(rand(3, 2), name="table")
        rows, slope = tf.placeholder(tf.int32, [None]), tf.placeholder(tf.float32, [])
        train = make(tf.contrib.opt).minimize(slope * (tf.reduce_sum(dense) + tf.reduce_sum(tf.gather(table, rows))))
        with session() as sess:
            sess.run(tf.global_variables_initializer())
            for step, picked in enumerate(([0], [2, 0], [1])):
                sess.run(train, {rows: picked, slope: step - 0.5})
            return sess.run({v.name: v for v in tf.global_variables()})


@case(rtol=1e-3, atol=1e-3)
def scipy_optimizer(tf, session):
    point, target = tf.Variable([7.0, 7.0]), tf.placeholder(tf.float32, [2])
    loss, losses, found = tf.reduce_sum(tf.square(point - target)), [], []
    with session() as sess:
        for options in (
            {},
            {"var_to_bounds": {point: ([2, -np.inf], np.inf)}},
            {"method": "SLSQP", "equalities": [point[0] - point[1]], "inequalities": [point[0] - 2.5]},
        ):
            optimizer = tf.contrib.opt.ScipyOptimizerInterface(loss, **options)
            sess.run(point.initializer)
            optimizer.minimize(sess, {target: [1, 3]}, fetches=[loss], loss_callback=losses.append)
            found.append(sess.run(point))
    return found, losses[0]


op(
    "old_losses",
    lambda tf, logits, unit: [
        tf.contrib.losses.mean_squared_error(logits, unit, 2.0),
        tf.contrib.losses.log_loss(unit, unit * 0.5),
        tf.contrib.losses.sigmoid_cross_entropy(logits, unit),
        tf.contrib.slim.losses.sparse_softmax_cross_entropy(logits, tf.constant([2, 0]), [1.0, 3.0]),
        tf.contrib.metrics.accuracy(tf.argmax(logits, 1), tf.argmax(unit, 1), [1.0, 2.0]),
        tf.contrib.seq2seq.sequence_loss(tf.stack([logits, unit]), tf.constant([[0, 1], [2, 2]]), unit[:, :2]),
    ],
    REAL,
    UNIT,
)


def triangular(tf, matrix, x):
    operator = tf.linalg.LinearOperatorLowerTriangular(matrix + 3)
    products = [operator.matmul(x, adjoint_arg=True), operator.solve(x, adjoint=True, adjoint_arg=True)]
    return [operator.to_dense(), operator.log_abs_determinant(), *products]


op("triangular_operator", triangular, rand(3, 3), REAL)

TRANSFORMATIONS = {
    "batch_and_drop_remainder": lambda tf, data: data.batch_and_drop_remainder(2),
    "map_and_batch": lambda tf, data: data.map_and_batch(lambda x: x * x, 2, num_parallel_batches=2),
    "parallel_interleave": lambda tf, data: data.parallel_interleave(tf.data.Dataset.range, 2, 2),
    "shuffle_and_repeat": lambda tf, data: data.shuffle_and_repeat(1, 2),
    "enumerate_dataset": lambda tf, data: data.enumerate_dataset(3),
}
for name, make in TRANSFORMATIONS.items():

    @case(name=name)
    def _(tf, session, make=make):
        following = tf.data.Dataset.range(5).apply(make(tf, tf.contrib.data)).make_one_shot_iterator().get_next()
        with session() as sess:
            seen = []
            while True:
                try:
                    seen.append(sess.run(following))
                except tf.errors.OutOfRangeError:
                    return seen


@case
def staging_area(tf, session):
    x = tf.placeholder(tf.float32, [None])
    area = tf.contrib.staging.StagingArea([tf.float32, tf.int32], [[None], []])
    put, get, size, clear = area.put([x, tf.size(x)]), area.get(), area.size(), area.clear()
    with session() as sess:
        for length in range(1, 4):
            sess.run(put, {x: np.arange(length)})
        return [sess.run(fetch) for fetch in (size, get, get, size, clear, size)]


@case
def hparams(tf, session):
    settings = tf.contrib.training.HParams(rate=0.1, sizes=[1, 2], name="a", deep=False)
    settings.parse("rate=1e-3,sizes=[3,4,5],name=b c,deep=true").parse_json('{"rate": 2}')
    settings.add_hparam("steps", 7)
    wrong = ["steps=0.5", "absent=1", "rate=1,rate=2", "rate=[1,2]", "sizes=3", "rate"]
    refused = [raises(ValueError, lambda: settings.parse(text)) for text in wrong]
    return settings.to_json(sort_keys=True), settings.get("absent", 1), "rate" in settings, refused


@case
def vocabulary_processor(tf, session):
    texts = ["The cat's well-fed, the END", "the cat's McCat", "the END END END x"]
    seen = []
    for least in (0, 1):
        processor = tf.contrib.learn.preprocessing.VocabularyProcessor(4, least)
        rows = list(processor.fit_transform(texts)) + list(processor.transform(["the unseen"]))
        seen.append([rows, len(processor.vocabulary_), list(processor.reverse(rows))])
    return seen


@case
def nest(tf, session):
    nest = tf.contrib.framework.nest
    structure = {"b": collections.namedtuple("Pair", "x y")(1, [2, 3]), "a": (4,)}
    return [
        nest.flatten(structure),
        repr(nest.pack_sequence_as(structure, list("abcd"))["b"]),
        nest.flatten(nest.map_structure(lambda x, y: x * y, structure, structure)),
        nest.flatten_with_joined_string_paths(structure),
        nest.map_structure_up_to([0, 0], len, [[1, 2], [3]]),
        raises(ValueError, lambda: nest.assert_same_structure([1], [1, 2])),
    ]


def gradient_ops(tf, images):
    from_python = importlib.import_module(tf.__name__ + ".python.ops.gen_nn_ops")
    pooled = tf.nn.max_pool(images, [1, 2, 2, 1], [1, 2, 2, 1], "SAME")
    moved = from_python.max_pool_grad(images, pooled, pooled + 1, [1, 2, 2, 1], [1, 2, 2, 1], b"SAME")
    return moved, from_python.relu_grad(images + 5, images)


values("gradient_ops", gradient_ops, rand(1, 3, 4, 1))
