"""`cond`, `case` and `switch_case`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rayflow.graph import dtypes, nest, shapes
from rayflow.graph.composites import Composite
from rayflow.graph.defaults import control_dependencies, name_scope
from rayflow.graph.graph import add_output
from rayflow.graph.regions import Kind, Region
from rayflow.graph.registry import Effect, define_op
from rayflow.graph.tensors import Operation, Tensor, sizes_of
from rayflow.ops import array, checks, math
from rayflow.ops.build import constant, convert_to_tensor, make, renamed_argument
from rayflow.ops.control.regions import as_result, components, inside, mirror, new_region, recomposed
from rayflow.ops.gradients import sums
from rayflow.ops.indexed_slices import IndexedSlices


def cond(
    pred: Any,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    strict: bool = False,
    name: str | None = None,
    fn1: Callable[[], Any] | None = None,
    fn2: Callable[[], Any] | None = None,
) -> Any:
    """What `true_fn()` gives if `pred` holds when the graph runs, and otherwise what `false_fn()` gives.

    Each function is called once, now. Only the ops made inside the chosen one run. Unless `strict`, a list or
    tuple of one item counts as that item.
    """
    functions = [renamed_argument("true_fn", true_fn, "fn1", fn1), renamed_argument("false_fn", false_fn, "fn2", fn2)]
    if isinstance(pred, bool):
        raise TypeError("pred must be a tensor, not a Python bool. Use `if`, or tf.equal in place of `==`.")
    with name_scope(name, "cond", [pred]):
        return _choose("If", _scalar(pred, dtypes.bool, "pred"), functions, strict)


def switch_case(
    branch_index: Any, branch_fns: Any, default: Callable[[], Any] | None = None, name: str = "switch_case"
) -> Any:
    """What the function numbered `branch_index` gives. For any other number, `default`, or else the last."""
    pairs = list(branch_fns.items() if isinstance(branch_fns, Mapping) else branch_fns)
    if all(map(callable, pairs)):
        pairs = list(enumerate(pairs))
    pairs.sort(key=lambda pair: pair[0])
    if not pairs or [number for number, _ in pairs] != list(range(len(pairs))):
        raise ValueError(f"The branches must be numbered 0, 1, 2 and so on, not {[number for number, _ in pairs]}.")
    functions = [function for _, function in pairs] + ([] if default is None else [default])
    with name_scope(name, "switch_case", [branch_index]):
        return _choose("Case", _scalar(branch_index, dtypes.int32, "branch_index"), functions, strict=True)


def case(
    pred_fn_pairs: Any,
    default: Callable[[], Any] | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str = "case",
) -> Any:
    """What the function of the first true predicate gives, or else `default`.

    A run fails if none is true and there is no default, or if several are and `exclusive` is set.
    """
    pairs = list(pred_fn_pairs.items() if isinstance(pred_fn_pairs, Mapping) else pred_fn_pairs)
    if type(pred_fn_pairs) is dict:
        pairs.sort(key=lambda pair: pair[0].name)  # TF1's order, from before dicts had one.
    if any(not isinstance(pair, (tuple, list)) or len(pair) != 2 for pair in pairs):
        raise TypeError("Each entry of pred_fn_pairs must be a pair of a predicate and a function.")
    if not pairs and default is None:
        raise ValueError("tf.case needs a pair of a predicate and a function, or a default.")
    with name_scope(name, "case", [pair[0] for pair in pairs]):
        predicates = [_scalar(predicate, dtypes.bool, "Each predicate") for predicate, _ in pairs]
        truths = math.cast(array.stack([*predicates, True]), dtypes.int32)
        count = math.reduce_sum(truths) - 1
        guards = []
        if exclusive:
            guards.append(checks.Assert(count <= 1, ["At most one predicate may be true, but these are:", predicates]))
        if default is None:
            guards.append(checks.Assert(count >= 1, ["No predicate is true, and tf.case has no default."]))
        with control_dependencies(guards):
            first = math.argmax(truths, output_type=dtypes.int32)
        functions = [function for _, function in pairs] + ([] if default is None else [default])
        return _choose("Case", first, functions, strict)


def _scalar(value: Any, dtype: dtypes.DType, what: str) -> Tensor:
    tensor = convert_to_tensor(value)
    if tensor.dtype is not dtype:
        raise TypeError(f"{what} must be {dtype.name}, but {tensor} is not. Convert it with tf.cast.")
    if sizes_of(tensor):
        raise ValueError(f"{what} must be a scalar, but has shape {tensor.shape}. To select elements, use tf.where.")
    return tensor


def _choose(op_type: str, selector: Tensor, functions: Sequence[Any], strict: bool) -> Any:
    for function in functions:
        if not callable(function):
            raise TypeError(f"Each branch must be callable, and {function!r} is not. Write `lambda: ...`.")
    branches = [new_region(Kind.BRANCH) for _ in functions]
    traced = [_trace(branches[at], function, strict, is_first=at == 0) for at, function in enumerate(functions)]
    structure = traced[0][0]
    for other, _ in traced[1:]:
        try:
            nest.assert_same_structure(structure, other, check_types=False)
        except ValueError as error:
            raise ValueError(f"The branches must return the same structure. {error}") from None
    leaves = branching_op(op_type, selector, branches, [leaves for _, leaves in traced])
    # An op for each output, so that a dependency on one does not run the others.
    outputs = [make("Identity", tensor, name="Merge") for tensor in components(leaves)]
    result = nest.pack_sequence_as(structure, recomposed(leaves, outputs))
    return result if strict else _unwrapped(result)


def _unwrapped(result: Any) -> Any:
    return result[0] if isinstance(result, (list, tuple)) and len(result) == 1 else result


def _trace(branch: Region, function: Callable[[], Any], strict: bool, is_first: bool) -> tuple[Any, list[Any]]:
    """What the function returns, and its leaves as tensors and composites. An op becomes the value `is_first`."""
    with inside(branch):
        result = function() if strict else _unwrapped(function())
        leaves = []
        for leaf in nest.flatten(result):
            if leaf is None:
                raise ValueError("Each branch must have a return value. Return tf.no_op() from one that has none.")
            if isinstance(leaf, Operation):
                with control_dependencies([leaf]):
                    leaf = constant(is_first)
            leaves.append(leaf if isinstance(leaf, Composite) else convert_to_tensor(leaf))
        return result, leaves


def branching_op(op_type: str, selector: Tensor, branches: list[Region], returned: list[list[Any]]) -> list[Any]:
    """Make the op for branches that return these leaves, and give its outputs as leaves."""
    for at, alternatives in enumerate(zip(*returned, strict=True)):
        if len({type(leaf) for leaf in alternatives}) > 1:
            for branch, leaves in zip(branches, returned, strict=True):
                with inside(branch):
                    leaves[at] = convert_to_tensor(leaves[at])
        elif isinstance(alternatives[0], Composite):
            for other in alternatives[1:]:
                alternatives[0]._check_alternative(other)
    for branch, leaves in zip(branches, returned, strict=True):
        branch.results = [as_result(branch, tensor) for tensor in components(leaves)]
    specs = []
    for results in zip(*(branch.results for branch in branches), strict=True):
        if len({tensor.dtype for tensor in results}) > 1:
            raise ValueError(f"The branches must return the same dtypes, not {[t.dtype.name for t in results]}.")
        specs.append((results[0].dtype, functools.reduce(shapes.common, map(sizes_of, results))))
    op = selector.graph._add_op(op_type, [selector], None, {}, owns=branches, outputs=specs)
    return recomposed(returned[0], op.outputs)


# The gradient is a second choice by the same selector, between the gradients of the branches.


def saved_output(forward: Region, tensor: Tensor) -> Tensor:
    """An output of the branch's owner that is `tensor` whenever that branch has run."""
    owner = forward.owner
    assert owner is not None
    if tensor not in forward.saved:
        attrs: dict[str, Any] = {
            "dtype": tensor.dtype,
            "shape": tensor.shape,
            "is_variant": tensor.dtype is dtypes.variant,
        }
        for branch in owner._regions:
            with inside(branch):
                branch.results.append(tensor if branch is forward else make("_Filler", **attrs))
        forward.saved[tensor] = add_output(owner, (tensor.dtype, sizes_of(tensor)))
    return forward.saved[tensor]


def _gradient(op: Operation, *gradients: Any, varying: set[Tensor], backprop: Any) -> list[Any]:
    sources = [tensor for tensor in op.inputs[1:] if tensor in varying]
    branches, found = [], []
    for forward in op._regions:
        branches.append(branch := new_region(Kind.BRANCH))
        mirror(branch, forward, functools.partial(saved_output, forward))
        with inside(branch):
            seeds = [(y, g) for y, g in zip(forward.results, gradients, strict=False) if g is not None]
            found.append(backprop(seeds, sources, forward))
    connected = {x: column for x, column in zip(sources, zip(*found, strict=True), strict=True) if _any_given(column)}
    returned = []
    for at, branch in enumerate(branches):
        with inside(branch):
            returned.append([_in_common_form(x, column[at], column) for x, column in connected.items()])
    by_source = dict(zip(connected, branching_op(op.type, op.inputs[0], branches, returned), strict=True))
    return [by_source.get(tensor) for tensor in op.inputs]


def _any_given(gradients: Sequence[Any]) -> bool:
    return any(gradient is not None for gradient in gradients)


def _in_common_form(source: Tensor, gradient: Any, all_branches: Sequence[Any]) -> Any:
    """One branch's gradient: sparse if no branch's is dense, and zero where it has none."""
    if any(isinstance(other, Tensor) for other in all_branches):
        return sums.zero_gradient(source) if gradient is None else convert_to_tensor(gradient)
    if gradient is None:
        gradient = IndexedSlices(sums.no_rows(source), constant([], dtypes.int64))
    return IndexedSlices(gradient.values, math.cast(gradient.indices, dtypes.int64), array.shape(source))


define_op("If", "bool", gradient=_gradient, effect=Effect.STATEFUL, keeps_sparse=True)
define_op("Case", "int32", gradient=_gradient, effect=Effect.STATEFUL, keeps_sparse=True)
define_op("_Filler", dtype="dtype", shape=lambda *, shape, **attrs: shapes.as_sizes(shape), effect=Effect.STATEFUL)
