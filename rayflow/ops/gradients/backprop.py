"""Reverse-mode differentiation: one walk back over the ops between some tensors and others."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from rayflow.graph import shapes
from rayflow.graph.graph import users_line
from rayflow.graph.regions import Region
from rayflow.graph.registry import OP_DEFS, USER_GRADIENTS, Gradient, no_gradient
from rayflow.graph.tensors import Operation, Tensor, describe, sizes_of
from rayflow.ops import basic
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.gradients.sums import add_gradients, is_differentiable, zero_gradient
from rayflow.ops.indexed_slices import IndexedSlices, convert_to_tensor_or_indexed_slices


def ops_behind(tensors: Iterable[Tensor], region: Region | None = None, first_id: int = 0) -> list[Operation]:
    """The ops through which gradients can come to `tensors`, oldest first. With `region`, only those in it."""
    found: set[Operation] = set()
    pending = list(tensors)
    while pending:
        tensor = pending.pop()
        op = tensor.op
        if op not in found and op._id >= first_id and is_differentiable(tensor) and region in (None, op._region):
            found.add(op)
            pending += op.inputs if _passes_gradients(op) else ()
    return sorted(found, key=lambda op: op._id)


def varying_with(sources: Iterable[Tensor], ops: Sequence[Operation]) -> set[Tensor]:
    """`sources`, and the outputs of `ops` that vary smoothly with them."""
    varying = set(filter(is_differentiable, sources))
    for op in ops:
        if not varying.isdisjoint(op.inputs) and _passes_gradients(op):
            varying.update(filter(is_differentiable, op.outputs))
    return varying


def _passes_gradients(op: Operation) -> bool:
    return op._def.gradient is not no_gradient or op._gradient_override is not None or op.type in USER_GRADIENTS


@dataclass(frozen=True)
class Backprop:
    """The options of one call of `gradients`. The gradient of a cond or a loop is given this, for its regions."""

    colocate: bool = False
    gate: bool = False
    stops: Collection[Operation] = ()

    def __call__(
        self, seeds: Sequence[tuple[Tensor, Any]], sources: Sequence[Tensor], region: Region | None = None
    ) -> list[Any]:
        """The gradient or None for each of `sources`, given pairs of a tensor and its gradient."""
        terms = defaultdict(list)
        for tensor, gradient in seeds:
            terms[tensor].append(gradient)

        def total(tensor: Tensor) -> Any:
            if len(terms.get(tensor, ())) > 1:
                with self._beside(tensor.op):
                    terms[tensor] = [add_gradients(terms[tensor])]
            return terms[tensor][0] if tensor in terms else None

        ops = ops_behind(terms, region, min((tensor.op._id for tensor in sources), default=0))
        varying = varying_with(sources, [op for op in ops if op not in self.stops])
        caller = users_line()
        for op in reversed(ops):
            if op in self.stops or varying.isdisjoint(op.inputs) or not any(y in terms for y in op.outputs):
                continue
            outgoing = [total(tensor) for tensor in op.outputs]
            first = len(op.graph._ops)
            with self._beside(op), op.graph.name_scope(f"{op.name}_grad"):
                incoming = self._through(op, outgoing, varying)
            # An error in a gradient names the line of the op that it belongs to, which says more than `minimize` does.
            for made in op.graph._ops[first:]:
                made._origin = op._origin if made._origin == caller else made._origin
            for tensor, gradient in zip(op.inputs, incoming, strict=True):
                if gradient is not None:
                    terms[tensor].append(gradient)
        return [total(tensor) for tensor in sources]

    def _beside(self, op: Operation) -> AbstractContextManager[Any]:
        return op.graph.colocate_with(op, ignore_existing=True) if self.colocate else nullcontext()

    def _through(self, op: Operation, outgoing: list[Any], varying: set[Tensor]) -> list[Any]:
        """The gradients of an op's inputs, for those that vary."""
        function, built_in = _gradient_function(op)
        if not (built_in and op._def.keeps_sparse):
            outgoing = [convert_to_tensor(g) if isinstance(g, IndexedSlices) else g for g in outgoing]
        if not built_in:
            outgoing = [
                zero_gradient(y) if g is None and is_differentiable(y) else g
                for y, g in zip(op.outputs, outgoing, strict=True)
            ]
        options = {"varying": varying, "backprop": self} if built_in and op._regions else {}
        result = function(op, *outgoing, **options)
        incoming = list(result) if isinstance(result, (list, tuple)) else [result]
        if len(incoming) != len(op.inputs):
            raise ValueError(f"The gradient of {describe(op)} gave {len(incoming)} values for {len(op.inputs)} inputs.")
        incoming = [
            _checked(op, x, g) if g is not None and x in varying else None
            for x, g in zip(op.inputs, incoming, strict=True)
        ]
        # Nothing can use a gradient from inside a cond or a loop before all of that has run.
        if self.gate and op._region is None and sum(gradient is not None for gradient in incoming) > 1:
            return basic.tuple(incoming)
        return incoming


def _gradient_function(op: Operation) -> tuple[Gradient, bool]:
    """The function for `op`, and whether it is the op's own."""
    name = op._gradient_override or op.type
    if callable(name):
        return name, False
    function = USER_GRADIENTS.get(name) or (OP_DEFS[name].gradient if name in OP_DEFS else None)
    if function is None:
        raise LookupError(
            f"No gradient {name!r} is defined for {describe(op)}. Cut it off with tf.stop_gradient, "
            "or give it one with tf.custom_gradient or tf.RegisterGradient."
        )
    return function, function is op._def.gradient


def _checked(op: Operation, tensor: Tensor, gradient: Any) -> Any:
    gradient = convert_to_tensor_or_indexed_slices(gradient)
    if gradient.dtype is not tensor.dtype:
        raise ValueError(f"The gradient of {describe(op)} is {gradient.dtype.name} for the input {tensor}.")
    if isinstance(gradient, Tensor) and sizes_of(gradient) != sizes_of(tensor):
        if not shapes.compatible(sizes_of(gradient), sizes_of(tensor)):
            raise ValueError(f"The gradient of {describe(op)} has shape {gradient.shape} for the input {tensor}.")
        if shapes.merge(sizes_of(gradient), sizes_of(tensor)) != sizes_of(gradient):
            # On a new tensor: what holds in this branch or on this trip need not hold for the one that came in.
            gradient = basic.identity(gradient)
            gradient.set_shape(tensor.shape)
    return gradient
