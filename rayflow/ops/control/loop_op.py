"""The While op and its gradient, which is a While op that replays what the first one saved.

Its inputs are the initial values, then tapes to replay from last to first. Its one region has a parameter for
each, and its results are the predicate, the next values, and the values to save on every trip. Its outputs are
the final values, then the tapes of what it saved. The first loop variable counts the trips.

A replayed tape's gradient is a saved one, and a saved tape's a replayed one, so this works to any order.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import colocate_with
from rayflow.graph.graph import add_output
from rayflow.graph.regions import Kind, Region
from rayflow.graph.registry import Effect, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operation, Tensor, attrs_of, sizes_of
from rayflow.ops import array
from rayflow.ops.build import constant, convert_to_tensor, make
from rayflow.ops.control.regions import as_result, inside, mirror, new_parameter, new_region
from rayflow.ops.gradients import backprop as differentiation
from rayflow.ops.gradients import sums
from rayflow.ops.indexed_slices import IndexedSlices


class LoopBuilder:
    """A While op in the making."""

    def __init__(self) -> None:
        self.region = new_region(Kind.LOOP)
        self._carried: dict[Tensor, Tensor] = {}
        self._replayed: dict[Tensor, Tensor] = {}
        self.trips = self.carry(constant(0, name="iteration_counter"), ())

    def carry(self, initial: Tensor, sizes: Sizes) -> Tensor:
        """A new loop variable."""
        parameter = new_parameter(self.region, initial.dtype, sizes)
        self._carried[parameter] = initial
        return parameter

    def replay(self, tape: Tensor, like: Tensor) -> Tensor:
        """A parameter that takes the elements of `tape`, which are like `like`, from last to first."""
        parameter = new_parameter(self.region, like.dtype, sizes_of(like))
        self._replayed[parameter] = tape
        return parameter

    def finish(
        self, predicate: Tensor, following: Sequence[Any], parallel_iterations: int, saved: Sequence[Any] = ()
    ) -> Operation:
        """The op, given the next value of each loop variable that `carry` made."""
        region = self.region
        with inside(region):
            region.results = [as_result(region, y) for y in (predicate, self.trips + 1, *following, *saved)]
        inputs = self._carried | self._replayed
        region.parameters = list(inputs)
        for index, parameter in enumerate(inputs):
            attrs_of(parameter.op)["index"] = index
        specs = [(parameter.dtype, sizes_of(parameter)) for parameter in self._carried]
        specs += [(dtypes.variant, ())] * len(saved)
        attrs = {"carried": len(self._carried), "parallel_iterations": parallel_iterations}
        return predicate.graph._add_op("While", list(inputs.values()), None, attrs, owns=[region], outputs=specs)


def _save(loop: Operation, tensor: Tensor) -> Tensor:
    """An output of a finished loop: the tape of the values that `tensor` had."""
    (region,) = loop._regions
    if tensor not in region.saved:
        region.results.append(tensor)
        region.saved[tensor] = add_output(loop, (dtypes.variant, ()))
    return region.saved[tensor]


def _active_variables(loop: Operation, gradients: Sequence[Any], varying: set[Tensor]) -> list[int]:
    """The loop variables that lie on a path from something that varies to an output with a gradient."""
    (region,) = loop._regions
    carried = range(attrs_of(loop)["carried"])
    parameters, results = region.parameters, region.results[1:]

    useful = {at for at, gradient in enumerate(gradients) if gradient is not None}
    while True:
        ops = differentiation.ops_behind([results[at] for at in useful], region)
        reached = {attrs_of(op)["index"] for op in ops if op.type == "_Parameter"}
        if not (more := reached.intersection(carried) - useful):
            break
        useful |= more

    varied = {at for at in range(len(parameters)) if loop.inputs[at] in varying}
    captures = [tensor for tensor in region.captures if tensor in varying]
    while True:
        inner = differentiation.varying_with(captures + [parameters[at] for at in varied], ops)
        if not (more := {at for at in carried if results[at] in inner} - varied):
            return [at for at in carried if at in useful and at in varied]
        varied |= more


def _gradient(loop: Operation, *gradients: Any, varying: set[Tensor], backprop: Any) -> list[Any]:
    (forward,) = loop._regions
    carried, results = attrs_of(loop)["carried"], forward.results[1:]
    active = _active_variables(loop, gradients, varying)
    replayed = list(enumerate(forward.parameters))[carried:]
    tapes = [at for at, element in replayed if loop.inputs[at] in varying and sums.is_differentiable(element)]
    captures = [tensor for tensor in forward.captures if tensor in varying]

    builder = LoopBuilder()
    mirror(builder.region, forward, lambda tensor: builder.replay(_save(loop, tensor), tensor))
    seeds = []
    for at in active:
        last = sums.zero_gradient(loop.outputs[at]) if gradients[at] is None else gradients[at]
        seeds.append((results[at], builder.carry(last, sizes_of(forward.parameters[at]))))
    for at in range(carried, len(gradients)):
        if gradients[at] is not None:
            seeds.append((results[at], builder.replay(gradients[at], results[at])))

    parameters = [forward.parameters[at] for at in active + tapes]
    with inside(builder.region):
        found = dict(zip(parameters + captures, backprop(seeds, parameters + captures, forward), strict=True))
        dense = [sums.zero_gradient(x) if found[x] is None else convert_to_tensor(found[x]) for x in parameters]
        predicate = builder.trips < loop.outputs[0]
    following, saved = dense[: len(active)], dense[len(active) :]

    # What was captured gets the sum over all trips. Sparse terms, and the factors of products, are saved and joined.
    products = {x: product for x in captures if (product := _weight_gradient(found[x], builder.region))}
    errors = {x: _summed_rows(x, found[x], builder.region) for x in captures}
    biases = {x: product for x in captures for product in products.values() if product.inputs[1] is errors[x]}
    summed = [x for x in captures if isinstance(found[x], Tensor) and x not in products and x not in biases]
    sparse = [x for x in captures if isinstance(found[x], IndexedSlices)]
    for x in summed:
        total = builder.carry(sums.zero_gradient(x), sizes_of(x))
        with inside(builder.region):
            following.append(sums.add_gradients([total, found[x]]))
    saved += [part for x in sparse for part in (found[x].values, found[x].indices)]
    saved += [factor for product in products.values() for factor in product.inputs]
    outputs = iter(builder.finish(predicate, following, attrs_of(loop)["parallel_iterations"], saved).outputs[1:])

    incoming: list[Any] = [None] * len(loop.inputs)
    position = {x: at for at, x in enumerate(forward.captures, len(forward.parameters))}
    for at in active + [position[x] for x in summed] + tapes:
        incoming[at] = next(outputs)
    for x in sparse:
        values = make("_ConcatTape", next(outputs), sums.no_rows(x))
        indices = make("_ConcatTape", next(outputs), constant([], found[x].indices.dtype))
        incoming[position[x]] = IndexedSlices(values, indices, array.shape(x))
    for x, product in products.items():
        with colocate_with(product, ignore_existing=True):
            factors = [
                make("_ConcatTape", next(outputs), array.zeros([0, size], x.dtype)) for size in product.outputs[0].shape
            ]
            incoming[position[x]] = make("MatMul", *factors, **attrs_of(product))
            for bias in (bias for bias in biases if biases[bias] is product):
                incoming[position[bias]] = make("BiasAddGrad", factors[1], data_format="NHWC")
    return incoming


def _maker(gradient: Any, region: Region) -> Operation | None:
    """The op of `region` that computes `gradient`."""
    while isinstance(gradient, Tensor) and gradient.op._region is region:
        if gradient.op.type != "Identity":
            return gradient.op
        gradient = gradient.op.inputs[0]
    return None


def _weight_gradient(gradient: Any, region: Region) -> Operation | None:
    """The op that makes `gradient`, if that is `inputs.T @ errors`. All trips' then add up to one larger product."""
    op = _maker(gradient, region)
    if op is None or op.type != "MatMul" or attrs_of(op) != {"transpose_a": True, "transpose_b": False}:
        return None
    return op if op.outputs[0].shape.is_fully_defined() else None


def _summed_rows(bias: Tensor, gradient: Any, region: Region) -> Tensor | None:
    """The matrix whose rows add up to a vector's `gradient`. If a product saves it anyway, one sum does all trips."""
    op = _maker(gradient, region)
    if op is None or op.type not in ("_Unbroadcast", "BiasAddGrad") or not bias.shape.is_fully_defined():
        return None
    sizes = sizes_of(op.inputs[0]) or ()
    return op.inputs[0] if len(sizes) == 2 and sizes[1:] == sizes_of(bias) else None


def _rows_shape(tape: Tensor, no_rows: Tensor) -> Sizes:
    sizes = sizes_of(no_rows)
    return sizes and (None, *sizes[1:])


define_op("While", "any*", gradient=_gradient, effect=Effect.STATEFUL)
define_op(
    "_ConcatTape",
    "variant T",
    shape=_rows_shape,
    gradient=lambda op, gradient: [make("_SplitLikeTape", gradient, op.inputs[0]), None],
    effect=Effect.STATEFUL,
)
define_op(
    "_SplitLikeTape",
    "T variant",
    dtype=dtypes.variant,
    shape=lambda value, tape: (),
    gradient=lambda op, gradient: [make("_ConcatTape", gradient, sums.no_rows(op.inputs[0])), None],
    effect=Effect.STATEFUL,
)
