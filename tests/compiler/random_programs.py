"""Random programs, and two machines that run them: a plain evaluator, and a builder of graphs.

Every value is a vector of two floats. A block is a list of statements, each of which adds to the list of the values
that are in sight, and the positions of its results in that list.
"""

import random
from dataclasses import dataclass
from functools import partial

import numpy as np

import rayflow as tf

INPUTS = VARIABLES = 2
# No value is likely to be this one, so rounding cannot change a choice.
THRESHOLD = 0.0123
_ARITY = {"constant": 0, "tanh": 1, "sin": 1, "stop": 1, "add": 2, "multiply": 2, "after": 2, "queue": 1}
_ARITY |= {"read": 0, "gather": 0, "assign": 1, "assign_add": 1, "times_assigned": 1}
_REGIONS = {"cond": (2, 1), "case": (3, 1), "loop": (1, 3), "scan": (1, 3)}  # How many blocks and operands.


@dataclass
class Statement:
    kind: str
    operands: list
    # Chooses among a statement's variants: a Variable, a constant, a number of trips.
    number: int
    blocks: list


def random_block(rng, in_sight, depth, length):
    statements = []
    for _ in range(rng.randint(1, length)):
        kind = rng.choice(list(_REGIONS if depth and rng.random() < 0.3 else _ARITY))
        count, arity = _REGIONS.get(kind) or (0, _ARITY[kind])
        parameters = 2 if kind in ("loop", "scan") else 0
        blocks = [random_block(rng, in_sight + parameters, depth - 1, 4) for _ in range(count)]
        statements.append(Statement(kind, [_pick(rng, in_sight) for _ in range(arity)], rng.randrange(120), blocks))
        in_sight += 3 if kind == "loop" else 2 if blocks else 1
    return statements, [_pick(rng, in_sight) for _ in range(2)]


def _pick(rng, in_sight):
    """A position, more often of a recent value."""
    return max(rng.randrange(in_sight) for _ in range(3))


def run_block(machine, block, around, *parameters):
    statements, results = block
    values = [*around, *parameters]
    for statement in statements:
        functions = [partial(run_block, machine, inner, list(values)) for inner in statement.blocks]
        operands = [values[at] for at in statement.operands]
        made = getattr(machine, statement.kind)(statement.number, *functions, *operands)
        values += made if functions else [made]
    return [values[at] for at in results]


def constant_for(number):
    return np.array([np.sin(number % 4), 0.5])


@dataclass
class Jet:
    """A value, its derivatives along two directions, and its second derivative along both."""

    value: np.ndarray
    first: np.ndarray = 0.0
    second: np.ndarray = 0.0
    both: np.ndarray = 0.0

    def parts(self):
        return np.broadcast_arrays(self.value, self.first, self.second, self.both)

    def __add__(self, other):
        return Jet(*map(np.add, self.parts(), other.parts()))

    def __mul__(self, other):
        (a, a1, a2, a12), (b, b1, b2, b12) = self.parts(), other.parts()
        return Jet(a * b, a1 * b + a * b1, a2 * b + a * b2, a12 * b + a1 * b2 + a2 * b1 + a * b12)

    def through(self, value, slope, bend):
        return Jet(value, slope * self.first, slope * self.second, slope * self.both + bend * self.first * self.second)


class Evaluator:
    """Runs the statements one after another."""

    def __init__(self, variables):
        self.variables = list(variables)

    def constant(self, number):
        return Jet(constant_for(number))

    def tanh(self, _, x):
        y = np.tanh(x.value)
        return x.through(y, 1 - y**2, -2 * y * (1 - y**2))

    def sin(self, _, x):
        return x.through(np.sin(x.value), np.cos(x.value), -np.sin(x.value))

    def stop(self, _, x):
        return Jet(x.value)

    queue = stop

    def add(self, _, x, y):
        return x + y

    def multiply(self, _, x, y):
        return self.tanh(_, x * y)

    def after(self, _, x, earlier):
        return x

    def read(self, number):
        return self.variables[number % VARIABLES]

    def gather(self, number):
        return Jet(*(part[[1, number // 2 % 2]] for part in self.read(number).parts()))

    def assign(self, number, x):
        old = self.read(number)
        self.variables[number % VARIABLES] = Jet(x.value, old.first, old.second)
        return Jet(x.value)

    def assign_add(self, number, x):
        return self.assign(number, x + self.read(number))

    def times_assigned(self, number, x):
        return self.tanh(number, self.assign(number, x) * self.read(number))

    def cond(self, _, if_true, if_false, x):
        return if_true() if x.value[0] > THRESHOLD else if_false()

    def case(self, _, first, second, third, x):
        return [first, second, third][np.sum(x.value > THRESHOLD)]()

    def loop(self, number, body, x, y, selector):
        carried, total = [x, y], Jet(np.zeros(2))
        for _ in range(number % 2 + np.sum(selector.value > THRESHOLD)):
            carried = body(*carried)
            total += carried[0]
        return [*carried, total]

    def scan(self, number, body, state, *rows):
        states = []
        for row in rows[:: -1 if number % 2 else 1]:
            states.append(state := body(state, row)[0])
        return states[:: -1 if number % 2 else 1]


class Builder:
    """Builds a graph in which nothing is ordered but what the evaluator's results rest on.

    Each Variable has a token, a tensor that is ready once its earlier reads and writes are done. So do the queues.
    """

    def __init__(self, variables):
        self.variables = variables
        self.tokens = [tf.constant(0) for _ in range(VARIABLES + 1)]

    def _extend_token(self, at, *ops):
        with tf.control_dependencies(ops):
            self.tokens[at] = tf.identity(self.tokens[at])

    def _in_turn(self, number, use):
        at = number % VARIABLES
        with tf.control_dependencies([self.tokens[at]]):
            result = use(self.variables[at])
        self._extend_token(at, result)
        return result

    def _threading(self, function, tokens, *args):
        """What `function` gives, and the tokens after it, given those before."""
        self.tokens = list(tokens)
        return [function(*args), self.tokens]

    def constant(self, number):
        return tf.constant(constant_for(number))

    def tanh(self, _, x):
        return tf.tanh(x)

    def sin(self, _, x):
        return tf.sin(x)

    def stop(self, _, x):
        return tf.stop_gradient(x)

    def add(self, _, x, y):
        return x + y

    def multiply(self, _, x, y):
        return tf.tanh(x * y)

    def after(self, _, x, earlier):
        with tf.control_dependencies([earlier]):
            return tf.identity(x)

    def queue(self, number, x):
        queue = tf.FIFOQueue(1, tf.float64, [[2]])
        taken = queue.dequeue()
        put = partial(queue.enqueue, [x])
        self._extend_token(-1, taken, tf.cond(x[0] > 0, put, put) if number % 2 else put())
        return taken

    def read(self, number):
        return self._in_turn(number, tf.identity)

    def gather(self, number):
        return self._in_turn(number, lambda variable: tf.gather(variable, [1, number // 2 % 2]))

    def assign(self, number, x):
        return self._in_turn(number, lambda variable: tf.assign(variable, x))

    def assign_add(self, number, x):
        return self._in_turn(number, lambda variable: tf.assign_add(variable, x))

    def times_assigned(self, number, x):
        # Only the product's other input orders this read.
        product = self.assign(number, x) * self.variables[number % VARIABLES]
        self._extend_token(number % VARIABLES, product)
        return tf.tanh(product)

    def cond(self, _, if_true, if_false, x):
        branches = [partial(self._threading, function, self.tokens) for function in (if_true, if_false)]
        results, self.tokens = tf.cond(x[0] > THRESHOLD, *branches)
        return results

    def case(self, _, first, second, third, x):
        branches = [partial(self._threading, function, self.tokens) for function in (first, second, third)]
        results, self.tokens = tf.switch_case(_count_above(x), branches)
        return results

    def loop(self, number, body, x, y, selector):
        trips = number % 2 + _count_above(selector)

        def trip(done, rows, carried, tokens):
            carried, tokens = self._threading(body, tokens, *carried)
            return done + 1, rows.write(done, carried[0]), carried, tokens

        start = (0, tf.TensorArray(tf.float64, trips, element_shape=[2]), [x, y], self.tokens)
        scalar, vector = tf.TensorShape([]), tf.TensorShape([None])
        invariants = (scalar, scalar, [vector, vector], [scalar] * len(self.tokens))
        _, rows, carried, self.tokens = tf.while_loop(
            lambda done, *_: done < trips, trip, start, invariants, parallel_iterations=1 + number // 2 % 3
        )
        return [*carried, tf.reduce_sum(rows.stack(), 0)]

    def scan(self, number, body, state, *rows):
        def step(carried, row):
            (state, _), tokens = self._threading(body, carried[1], carried[0], row)
            return [tf.reshape(state, [2]), tokens]

        start = [tf.reshape(state, [2]), self.tokens]
        states, tokens = tf.scan(step, tf.stack(rows), start, reverse=number % 2 == 1)
        self.tokens = [token[0] for token in tokens]
        return tf.unstack(states)


def _count_above(x):
    return tf.reduce_sum(tf.cast(x > THRESHOLD, tf.int32))


def check_program(seed, devices, open_run, gpus=0):
    """Compare one program's values, Variables, gradients and second derivatives on the two machines.

    `open_run()` gives a function like `Session.run` for the default graph.
    """
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    block = random_block(rng, INPUTS + VARIABLES, depth=rng.randint(1, 3), length=8)
    jets = [Jet(*numbers.uniform(-1, 1, (3, 2))) for _ in range(INPUTS + VARIABLES)]
    evaluator = Evaluator(jets[INPUTS:])
    first, second = run_block(evaluator, block, jets)
    value, slope, _, bend = (first * second).parts()
    expected = [value, slope.sum(), bend.sum(), *(jet.value for jet in evaluator.variables)]

    requests = rng.choice([[""], [""] * 3, []]) + [f"/cpu:{index}" for index in range(devices)]
    requests += [f"/gpu:{index}" for index in range(gpus)]
    options = {"colocate_gradients_with_ops": rng.random() < 0.3, "gate_gradients": rng.random() < 0.2}
    with tf.Graph().as_default(), tf.device(lambda op: op.device or rng.choice(requests)):
        inputs = [tf.placeholder(tf.float64, [rng.choice([2, None])]) for _ in range(INPUTS)]
        builder = Builder([tf.Variable(jet.value) for jet in jets[INPUTS:]])
        sources = inputs + builder.variables

        def derivative(y, directions):
            gradients = tf.gradients(y, sources, unconnected_gradients="zero", **options)
            return tf.add_n([tf.reduce_sum(tf.multiply(g, d)) for g, d in zip(gradients, directions, strict=True)])

        # These reads depend on nothing, so they go before every write.
        y = tf.multiply(*run_block(builder, block, [tf.identity(source) for source in sources]))
        slope = derivative(y, [jet.first for jet in jets])
        bend = derivative(slope, [jet.second for jet in jets])
        finals = [builder.read(at) for at in range(VARIABLES)]
        initializer = tf.global_variables_initializer()
        run = open_run()
        run([initializer])
        feeds = {x: jet.value for x, jet in zip(inputs, jets, strict=False)}
        got = run([y, slope, bend, *finals, builder.tokens[-1]], feeds)
    for mine, theirs in zip(got, expected, strict=False):
        np.testing.assert_allclose(mine, theirs, rtol=1e-8, atol=1e-10, err_msg=f"seed {seed}")
