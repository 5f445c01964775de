"""Rewriting a function of one element as a function of a block of them.

Only ops that treat the rows of a block independently are rewritten, and only those whose results are exact, so that
no bit depends on where a block begins. A function with any other op runs one element at a time.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rayflow.data.copying import Copier, copy_op
from rayflow.graph import dtypes
from rayflow.graph.regions import Region
from rayflow.graph.registry import Effect
from rayflow.graph.tensors import Operation, Tensor, attrs_of, sizes_of
from rayflow.ops import array
from rayflow.ops.build import constant
from rayflow.ops.static import constant_value

_ELEMENTWISE = """
    Identity StopGradient Cast CheckNumerics ZerosLike Neg Abs Sign Square Sqrt Reciprocal Floor Ceil Rint Round Relu
    Relu6 IsNan IsInf IsFinite Add AddV2 Sub Mul RealDiv FloorDiv FloorMod TruncateDiv TruncateMod Maximum Minimum
    SquaredDifference Less LessEqual Greater GreaterEqual Equal NotEqual LogicalAnd LogicalOr LogicalNot SelectV2
    StringToNumber StringLength AsString
"""


def _rank(tensor: Tensor) -> int:
    return len(sizes_of(tensor) or ())


def _after_rows(axis: Any) -> Any:
    """An axis, or an array of them, once there is an axis of rows in front."""
    return axis + (axis >= 0)


class _Rewriter:
    """Has a rule for each kind of op, which gives the inputs and the changed attributes of the op for a block."""

    def __init__(self, blocks: dict[Tensor, Tensor], copier: Copier) -> None:
        self._blocks, self._copier = blocks, copier

    def rewrite(self, op: Operation) -> None:
        inputs, changes = _RULES[op.type][0](self, op)
        outputs = [(tensor.dtype, (None, *(sizes_of(tensor) or ()))) for tensor in op.outputs]
        self._blocks.update(zip(op.outputs, copy_op(op, inputs, outputs, **changes).outputs, strict=True))

    def either(self, tensor: Tensor) -> Tensor:
        """Its block, or its one value if that is the same for all elements."""
        return self._blocks[tensor] if tensor in self._blocks else self._copier.copy([tensor])[0]

    def block(self, tensor: Tensor) -> Tensor:
        """Its block, even if it is the same for all elements."""
        if tensor in self._blocks:
            return self._blocks[tensor]
        value = self.either(tensor)
        return array.broadcast_to(value, self._with_rows(array.shape(value), next(iter(self._blocks.values()))))

    def _with_rows(self, shape: Tensor, block: Tensor) -> Tensor:
        return array.concat([array.shape(block, out_type=shape.dtype)[:1], shape], 0)

    def as_it_is(self, op: Operation) -> tuple[list[Tensor], dict[str, Any]]:
        return list(map(self.either, op.inputs)), {}

    def elementwise(self, op: Operation) -> tuple[list[Tensor], dict[str, Any]]:
        inputs = list(map(self.either, op.inputs))
        for at, tensor in enumerate(op.inputs):
            for _ in range(_rank(op.outputs[0]) - _rank(tensor) if tensor in self._blocks else 0):
                inputs[at] = array.expand_dims(inputs[at], 1)
        return inputs, {}

    def select(self, op: Operation) -> tuple[list[Tensor], dict[str, Any]]:
        return list(map(self.block, op.inputs)), {}

    def stack(self, op: Operation) -> tuple[list[Tensor], dict[str, Any]]:
        return list(map(self.block, op.inputs)), {"axis": _after_rows(attrs_of(op)["axis"])}

    def last_input_is_axis(self, op: Operation) -> tuple[list[Tensor], dict[str, Any]]:
        return [*map(self.block, op.inputs[:-1]), constant(_after_rows(constant_value(op.inputs[-1])))], {}

    def reshape(self, op: Operation) -> tuple[list[Tensor], dict[str, Any]]:
        block, shape = map(self.either, op.inputs)
        return [block, self._with_rows(array.reshape(shape, [-1]), block)], {}

    def transpose(self, op: Operation) -> tuple[list[Tensor], dict[str, Any]]:
        order: Any = constant_value(op.inputs[1])
        return [self.either(op.inputs[0]), constant([0, *_after_rows(order).tolist()])], {}

    def squeeze(self, op: Operation) -> tuple[list[Tensor], dict[str, Any]]:
        ones = [axis for axis, size in enumerate(sizes_of(op.inputs[0]) or ()) if size == 1]
        axes = tuple(map(_after_rows, attrs_of(op)["squeeze_dims"] or ones))
        return [self.either(op.inputs[0])], {"squeeze_dims": axes}

    def strided_slice(self, op: Operation) -> tuple[list[Tensor], dict[str, Any]]:
        block, *bounds = map(self.either, op.inputs)
        masks = {name: mask << 1 | (name in ("begin_mask", "end_mask")) for name, mask in attrs_of(op).items()}
        return [block, *[array.concat([constant([1], bound.dtype), bound], 0) for bound in bounds]], masks

    def one_hot(self, op: Operation) -> tuple[list[Tensor], dict[str, Any]]:
        return self.as_it_is(op)[0], {"axis": _after_rows(attrs_of(op)["axis"])}


# Whether an op can be rewritten, given which of its inputs vary from one element to the next.
_Condition = Callable[[Operation, Sequence[bool]], bool]


def _always(op: Operation, varies: Sequence[bool]) -> bool:
    return True


def _first_alone_varies(op: Operation, varies: Sequence[bool]) -> bool:
    return not any(varies[1:])


def _last_is_constant(op: Operation, varies: Sequence[bool]) -> bool:
    return constant_value(op.inputs[-1]) is not None


def _has_one_rank(op: Operation, varies: Sequence[bool]) -> bool:
    return len(set(map(_rank, op.inputs))) == 1


def _removes_an_axis(op: Operation, varies: Sequence[bool]) -> bool:
    return _rank(op.outputs[0]) < _rank(op.inputs[0])


def _looks_up_rows(op: Operation, varies: Sequence[bool]) -> bool:
    return not varies[0] and constant_value(op.inputs[2]) == 0 and not attrs_of(op)["batch_dims"]


def _parses_fixed_lengths(op: Operation, varies: Sequence[bool]) -> bool:
    """Sparse and padded features are parsed differently in a batch, and names are for one record."""
    records, names = op.inputs[:2]
    is_fixed = all(tensor.shape.is_fully_defined() for tensor in op.outputs)
    return is_fixed and not any(varies[1:]) and _rank(records) == 0 and sizes_of(names) == (0,)


_RULES: dict[str, tuple[Callable[[_Rewriter, Operation], tuple[list[Tensor], dict[str, Any]]], _Condition]] = {
    **dict.fromkeys(_ELEMENTWISE.split(), (_Rewriter.elementwise, _always)),
    "ConcatV2": (_Rewriter.last_input_is_axis, _last_is_constant),
    "DecodeCSV": (_Rewriter.as_it_is, _first_alone_varies),
    "DecodeRaw": (_Rewriter.as_it_is, _always),
    "ExpandDims": (_Rewriter.last_input_is_axis, _last_is_constant),
    "GatherV2": (_Rewriter.as_it_is, _looks_up_rows),
    "OneHot": (_Rewriter.one_hot, _first_alone_varies),
    "Pack": (_Rewriter.stack, _always),
    "ParseExample": (_Rewriter.as_it_is, _parses_fixed_lengths),
    "Reshape": (_Rewriter.reshape, _first_alone_varies),
    "Select": (_Rewriter.select, _has_one_rank),
    "Squeeze": (_Rewriter.squeeze, _removes_an_axis),
    "StridedSlice": (_Rewriter.strided_slice, _first_alone_varies),
    "Transpose": (_Rewriter.transpose, _last_is_constant),
    "Unpack": (_Rewriter.stack, _always),
}


def ops_to_rewrite(function: Region) -> list[Operation] | None:
    """The function's ops that vary from one element to the next, or None if it cannot work on blocks."""
    varying, ops = set(function.parameters), []
    for op in Copier(function, lambda tensor: tensor, {p: p for p in function.parameters}).missing(function.results):
        if op._def.effect is not Effect.PURE or op._regions or op.control_inputs:
            return None
        varies = [tensor in varying for tensor in op.inputs]
        if any(varies):
            tensors = [*op.inputs, *op.outputs]
            # Products of complex numbers are rounded differently in NumPy's vector loops.
            is_plain = all(sizes_of(t) is not None and t.dtype not in dtypes.COMPLEX for t in tensors)
            if not (is_plain and op.type in _RULES and _RULES[op.type][1](op, varies)):
                return None
            varying.update(op.outputs)
            ops.append(op)
    return ops


def for_blocks(
    function: Region, ops: Sequence[Operation], blocks: Sequence[Tensor], outside: Callable[[Tensor], Tensor]
) -> list[Tensor]:
    """The function's results for `blocks`, which have a row for each element. `ops` are its `ops_to_rewrite`."""
    rewriter = _Rewriter(dict(zip(function.parameters, blocks, strict=True)), Copier(function, outside))
    for op in ops:
        rewriter.rewrite(op)
    return list(map(rewriter.block, function.results))
