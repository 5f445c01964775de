"""`while_loop`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rayflow.graph import dtypes, nest, shapes
from rayflow.graph.composites import Composite
from rayflow.graph.defaults import name_scope
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Tensor, sizes_of
from rayflow.ops import math
from rayflow.ops.build import convert_to_tensor, make
from rayflow.ops.control.loop_op import LoopBuilder
from rayflow.ops.control.regions import components, inside, recomposed


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: Any = None,
    return_same_structure: bool = False,
) -> Any:
    """The values of `loop_vars` after `body` has been applied to them for as long as `cond` holds.

    They come in the containers that `body` returns.

    Args:
        cond: Called once, with the loop variables. Gives a scalar bool.
        body: Called once, with the loop variables. Gives their next values.
        loop_vars: A list or tuple of tensors and TensorArrays, nested at will.
        shape_invariants: A shape for each that holds on every trip. By default, its initial shape.
        parallel_iterations: How many trips one device may get ahead of another.
        back_prop: Whether gradients flow through the loop.
        swap_memory: Changes nothing on a CPU.
        name: The scope of the new ops.
        maximum_iterations: The loop ends after this many trips at the latest.
        return_same_structure: Return one loop variable in its list, and not bare.
    """
    if not callable(cond) or not callable(body):
        raise TypeError("cond and body must be callable.")
    if not isinstance(parallel_iterations, int) or parallel_iterations < 1:
        raise TypeError(f"parallel_iterations must be a positive integer, not {parallel_iterations!r}.")
    if not isinstance(loop_vars, (list, tuple)):
        raise TypeError(f"loop_vars must be a list or a tuple, not {loop_vars!r}. Write [x] for one.")
    if not loop_vars:
        raise ValueError("A while_loop needs at least one loop variable.")
    with name_scope(name, "while", nest.flatten(loop_vars)):
        leaves = [leaf if isinstance(leaf, Composite) else convert_to_tensor(leaf) for leaf in nest.flatten(loop_vars)]
        given = [None] * len(leaves) if shape_invariants is None else nest.flatten_up_to(loop_vars, shape_invariants)
        invariants = [sizes for leaf, shape in zip(leaves, given, strict=True) for sizes in _invariants(leaf, shape)]
        limit = None if maximum_iterations is None else _trip_limit(maximum_iterations)

        builder = LoopBuilder()
        parameters = list(map(builder.carry, components(leaves), invariants))
        with inside(builder.region):
            current = [make("Identity", parameter) for parameter in parameters]  # Ops that others can depend on.
            arguments = nest.pack_sequence_as(loop_vars, recomposed(leaves, current))
            predicate = _predicate(cond(*arguments))
            if limit is not None:
                predicate = math.logical_and(builder.trips < limit, predicate)
            structure = _one_for_each(body(*arguments), loop_vars)
            returned = list(map(_next_value, leaves, nest.flatten(structure)))
        following = components(returned)
        for initial, invariant, tensor in zip(components(leaves), invariants, following, strict=True):
            _check_next_value(initial, invariant, tensor)
        loop = builder.finish(predicate, following, parallel_iterations)

        # An op for each output, so that a dependency on one does not run the others.
        finals = [make("Identity" if back_prop else "StopGradient", y, name="Exit") for y in loop.outputs[1:]]
        result = nest.pack_sequence_as(structure, recomposed(returned, finals))
        # As in TF1, a lone variable that is itself a structure comes bare only under maximum_iterations.
        bare = len(result) == 1 and (len(leaves) == 1 or limit is not None)
        return result[0] if bare and not return_same_structure else result


def _invariants(leaf: Any, shape: Any) -> list[Sizes]:
    if isinstance(leaf, Composite):
        # The number of entries of a sparse value may change; its first two tensors hold them.
        parts = [sizes_of(part) for part in leaf._components()]
        return [(None, *sizes[1:]) if sizes and at < 2 else sizes for at, sizes in enumerate(parts)]
    if shape is None:
        return [sizes_of(leaf)]
    sizes = shapes.as_sizes(shape)
    if not _satisfies(sizes_of(leaf), sizes):
        raise ValueError(f"The initial value {leaf} does not have the shape of its invariant, {shapes.show(sizes)}.")
    return [sizes]


def _satisfies(sizes: Sizes, invariant: Sizes) -> bool:
    return shapes.common(sizes, invariant) == invariant


def _trip_limit(maximum_iterations: Any) -> Tensor:
    limit = convert_to_tensor(maximum_iterations, name="maximum_iterations")
    if sizes_of(limit):
        raise ValueError(f"maximum_iterations must be a scalar, but has shape {limit.shape}.")
    if limit.dtype is dtypes.int64:
        limit = math.minimum(limit, dtypes.int32.max)
    return math.cast(limit, dtypes.int32)


def _predicate(value: Any) -> Tensor:
    predicate = convert_to_tensor(value)
    if predicate.dtype is not dtypes.bool:
        raise TypeError(f"cond must return a bool, but gave {predicate}.")
    if sizes_of(predicate):
        raise ValueError(f"cond must return a scalar, but gave {predicate}. Use tf.reduce_all or tf.reduce_any.")
    return predicate


def _one_for_each(result: Any, loop_vars: Any) -> Any:
    """What the body returned, as a sequence that nests like `loop_vars`."""
    if not isinstance(result, (list, tuple)) or (len(loop_vars) == 1 and len(result) != 1):
        result = [result]
    try:
        nest.assert_same_structure(loop_vars, result, check_types=False)
    except ValueError as error:
        raise ValueError(f"The body must return one value for each loop variable. {error}") from None
    return result


def _next_value(leaf: Any, value: Any) -> Any:
    if not isinstance(leaf, Composite):
        return convert_to_tensor(value, preferred_dtype=leaf.dtype)
    if type(value) is not type(leaf):
        raise TypeError(f"A loop variable starts as a {type(leaf).__name__}, but the body returns {value!r}.")
    leaf._check_alternative(value)
    return value


def _check_next_value(initial: Tensor, invariant: Sizes, following: Tensor) -> None:
    if following.dtype is not initial.dtype:
        raise TypeError(
            f"The loop variable {initial.name} starts as {initial.dtype.name}, but the body makes it "
            f"{following.dtype.name}. Give the initial value that dtype, or use tf.cast."
        )
    if not _satisfies(sizes_of(following), invariant):
        raise ValueError(
            f"The loop variable {initial.name} has shape {shapes.show(invariant)}, but after one trip it has shape "
            f"{following.shape}. Pass shape_invariants with None for the sizes that change, or call set_shape."
        )
