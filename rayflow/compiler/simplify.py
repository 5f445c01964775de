"""Rewrites that leave every result as it is: small rules, and sharing between twins."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from rayflow.compiler.ir import Block, Node, Value, nodes_within
from rayflow.compiler.program import kernel_attrs
from rayflow.graph import dtypes, shapes
from rayflow.graph.registry import Effect
from rayflow.kernels.registry import KERNELS

# A larger constant would cost more to ship and to hold than to compute.
_MAX_FOLDED_ELEMENTS = 2**16
_MAX_COMPARED_ELEMENTS = 64


def _constant(array: Any, dtype: dtypes.DType) -> Value:
    array = np.asarray(array, dtype.as_numpy_dtype)
    if array.flags.writeable:
        array = array.view()
        array.flags.writeable = False
    # Operators on NumPy's scalars are several times quicker than on arrays of rank 0.
    return Value(dtype, array.shape, constant=array if dtype is dtypes.string or array.ndim else array[()])


def _skip_identity(node: Node) -> list[Value] | None:
    passes_on = node.type in ("Identity", "StopGradient", "PlaceholderWithDefault")
    if node.type == "_Replica" or (passes_on and node.inputs[0].device in (None, node.device)):
        return node.inputs
    return None


def _fold_constants(node: Node) -> list[Value] | None:
    if node.type == "Const":
        return [_constant(node.attrs["value"], node.outputs[0].dtype)]
    kernel = KERNELS.get((node.type, "CPU"))
    if kernel is None or kernel.from_user or node.effect is not Effect.PURE:
        return None
    if any(value.constant is None for value in node.inputs):
        return None
    counts = [shapes.element_count(value.sizes) if value.dtype in dtypes.VALUES else None for value in node.outputs]
    if not counts or any(count is None or count > _MAX_FOLDED_ELEMENTS for count in counts):
        return None
    try:
        with np.errstate(all="ignore"):
            options = kernel_attrs(node.attrs) | {"xp": np}
            result = kernel.function(*(v.constant for v in node.inputs), **{k: options[k] for k in kernel.keywords})
    except Exception:
        # Whether this is an error is for the run to say: the node may be in a branch that is not taken.
        return None
    results = result if kernel.many or len(node.outputs) > 1 else [result]
    return [_constant(array, value.dtype) for array, value in zip(results, node.outputs, strict=True)]


# Each gives the values that replace a node's outputs, or None.
_RULES: list[Callable[[Node], list[Value] | None]] = [_skip_identity, _fold_constants]


def _gather_in_place(node: Node) -> None:
    """Gather from a Variable on its own device, so that only the rows travel and the table is not pinned."""
    user, read = node, node.inputs[0].node if node.type == "GatherV2" else None
    while read is not None and read.type == "_Replica":
        user, read = read, read.inputs[0].node
    if read is not None and read.type == "ReadVariableOp" and read.op._read_for is user.op:
        node.type, node.effect = "ResourceGather", Effect.READS
        node.inputs[0] = read.inputs[0]
        node.control = tuple(dict.fromkeys(node.control + read.control))
        node.device = node.outputs[0].device = read.device


def simplify(step: Block) -> None:
    """Simplify `step` and every block in it."""
    for node in nodes_within(step):
        _gather_in_place(node)
    _Simplifier(step).rewrite(step)
    _drop_unused(step)


class _Simplifier:
    def __init__(self, step: Block) -> None:
        self._awaited = {other for node in nodes_within(step) for other in node.control}
        self._replaced: dict[Value, Value] = {}
        self._small_constants: dict[Hashable, Value] = {}

    def rewrite(self, block: Block) -> None:
        twins: dict[Hashable, Node] = {}
        kept = []
        for node in block.nodes:
            node.inputs = [self._replaced.get(value, value) for value in node.inputs]
            for inner in node.blocks:
                self.rewrite(inner)
            replacement = None if node in self._awaited else self._replacement(node, twins)
            if replacement is None:
                kept.append(node)
            else:
                self._replaced.update(zip(node.outputs, map(self._interned, replacement), strict=True))
        block.nodes = kept
        block.results = [self._replaced.get(value, value) for value in block.results]

    def _replacement(self, node: Node, twins: dict[Hashable, Node]) -> list[Value] | None:
        if not node.control:
            for rule in _RULES:
                if (values := rule(node)) is not None:
                    return values
        if node.blocks or not (node.effect is Effect.PURE or node.type == "ReadVariableOp"):
            return None
        try:
            key = (node.type, node.device, node.control, tuple(node.attrs.items()), *node.inputs)
            twin = twins.setdefault(key, node)
        except TypeError:  # An attribute is an array or a list.
            return None
        return None if twin is node else twin.outputs

    def _interned(self, value: Value) -> Value:
        """One value for equal small constants, so that the nodes that use them can be twins."""
        array = value.constant
        if array is None or array.size > _MAX_COMPARED_ELEMENTS or value.dtype is dtypes.string:
            return value
        return self._small_constants.setdefault((value.dtype, array.shape, array.tobytes()), value)


def _drop_unused(step: Block) -> None:
    """Drop the reads that gathers no longer need, and groups that nothing waits for: a step ends with its devices."""
    used: set[Node | None] = set()

    def sweep(block: Block) -> None:
        used.update(value.node for value in block.results)
        kept = []
        for node in reversed(block.nodes):
            if node in used or not (node.type == "NoOp" or node.op._read_for):
                kept.append(node)
                used.update(node.control)
                used.update(value.node for value in node.inputs)
                for inner in reversed(node.blocks):
                    sweep(inner)
        block.nodes = kept[::-1]

    sweep(step)
