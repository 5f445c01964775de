"""How each type of op can work on a part of the batch.

A rule is given an op, one of its inputs and the axis along which that is cut. It answers with a `Split`, or with None
if the op needs the whole tensor, which is always right, only slower.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from rayflow.graph.tensors import Operation, Tensor, attrs_of, sizes_of
from rayflow.kernels.array.slicing import decode_key
from rayflow.ops.array.known import known_integers, static_rank
from rayflow.ops.array.slicing import MASKS
from rayflow.ops.static import constant_value


class Whole(enum.Enum):
    """An output that has no batch axis."""

    SAME = "every part computes the same"
    SUM = "the sum of the parts' results"
    MEAN = "their mean, weighted by their examples"


@dataclass(frozen=True)
class SizesOf:
    """An input that holds the sizes of a tensor which is cut along `axis`."""

    axis: int


@dataclass(frozen=True)
class Split:
    """The axis along which each input and output is cut. Inputs that are None, or left out, are taken whole."""

    inputs: Sequence[int | SizesOf | None]
    # The last stands for all that follow.
    outputs: Sequence[int | Whole]
    # The op mixes examples, so it runs on the whole batch. Its outputs can be cut again.
    mixes: bool = False

    def input(self, at: int) -> int | SizesOf | None:
        """What it wants of one input."""
        return self.inputs[at] if at < len(self.inputs) else None

    def output(self, at: int) -> int | Whole:
        """What one output is."""
        return self.outputs[min(at, len(self.outputs) - 1)]


class _NotKnownError(Exception):
    """A rule needs a rank or a value that only a run would tell."""


Rule: TypeAlias = Callable[[Operation, int, int], "Split | None"]
_RULES: dict[str, Rule] = {}


def split_of(op: Operation, at: int, axis: int) -> Split | None:
    """How `op` can work on the rows of input `at`."""
    rule = _broadcast if op._def.elementwise else _RULES.get(op.type)
    try:
        split = rule(op, at, axis) if rule else None
    except _NotKnownError:
        return None
    return split if split and split.input(at) == axis else None


def split_for_output(op: Operation, axis: int) -> Split | None:
    """How an op that knows nothing of the batch can make only some rows of its output."""
    if op.type == "Fill":
        return Split([SizesOf(axis)], [axis])
    try:
        return _aligned(op.inputs, axis) if op._def.elementwise or _RULES.get(op.type) is _broadcast else None
    except _NotKnownError:
        return None


def _rule(*op_types: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(op_types, rule))
        return rule

    return register


def _known(fact: Any) -> Any:
    if fact is None:
        raise _NotKnownError
    return fact


def _rank(tensor: Tensor) -> int:
    return _known(static_rank(tensor))


def _axes(axes: Tensor, rank: int) -> list[int]:
    return [int(axis) % rank for axis in _known(constant_value(axes)).flat]


def _aligned(inputs: Sequence[Tensor], axis: int) -> Split:
    """For inputs that are broadcast together, and an axis of the result."""
    if len(inputs) == 1:
        return Split([axis], [axis])
    rank = max(map(_rank, inputs))
    own_axes = [axis - rank + _rank(tensor) for tensor in inputs]
    cut = [own >= 0 and _known(sizes_of(tensor))[own] != 1 for tensor, own in zip(inputs, own_axes, strict=True)]
    return Split([own if is_cut else None for own, is_cut in zip(own_axes, cut, strict=True)], [axis])


@_rule(
    "AddN", "Angle", "Cast", "CheckNumerics", "Complex", "ComplexAbs", "Conj", "EnsureShape", "Identity", "Imag",
    "LeakyRelu", "PlaceholderWithDefault", "Real", "SelectV2", "StopGradient", "ZerosLike",
)  # fmt: skip
def _broadcast(op: Operation, at: int, axis: int) -> Split:
    if all(sizes_of(other) == () for position, other in enumerate(op.inputs) if position != at):
        return Split([*[None] * at, axis], [axis])
    return _aligned(op.inputs, axis + max(map(_rank, op.inputs)) - _rank(op.inputs[at]))


@_rule("Select")
def _select(op: Operation, at: int, axis: int) -> Split:
    # Its condition is a scalar, a vector along the first axis, or shaped like the values.
    return Split([axis if axis < _rank(op.inputs[0]) else None, axis, axis], [axis])


@_rule("IdentityN")
def _several(op: Operation, at: int, axis: int) -> Split | None:
    # tf.custom_gradient passes its results through one of these.
    return Split([axis], [axis, Whole.SAME], mixes=True)


@_rule(
    "AvgPool", "AvgPool3D", "BiasAdd", "Conv2D", "Conv3D", "DepthToSpace", "DepthwiseConv2dNative", "LRN", "MaxPool",
    "MaxPool3D", "ResizeBicubic", "ResizeBilinear", "ResizeNearestNeighbor", "SpaceToDepth",
)  # fmt: skip
def _by_example(op: Operation, at: int, axis: int) -> Split | None:
    if op.type == "BiasAdd" and attrs_of(op)["data_format"] == "NHWC" and axis and axis < _rank(op.inputs[0]) - 1:
        return Split([axis], [axis])
    return Split([0], [0])


@_rule("Conv2DBackpropInput", "Conv3DBackpropInputV2")
def _transposed_convolution(op: Operation, at: int, axis: int) -> Split:
    return Split([SizesOf(0), None, 0], [0])


@_rule("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def _batch_norm(op: Operation, at: int, axis: int) -> Split:
    return Split([0], [0, Whole.SAME], mixes=attrs_of(op)["is_training"])


@_rule("Multinomial", "RandomShuffle", "LookupTableFindV2")
def _once(op: Operation, at: int, axis: int) -> Split:
    return Split([*[None] * at, 0], [0], mixes=True)


@_rule("Softmax", "LogSoftmax")
def _over_classes(op: Operation, at: int, axis: int) -> Split:
    return Split([axis], [axis], mixes=axis == _rank(op.inputs[0]) - 1)


@_rule("SoftmaxCrossEntropyWithLogits", "InTopKV2")
def _with_labels(op: Operation, at: int, axis: int) -> Split:
    return Split([0, 0], [0])


@_rule("SparseSoftmaxCrossEntropyWithLogits")
def _with_sparse_labels(op: Operation, at: int, axis: int) -> Split | None:
    return Split([axis, axis], [axis]) if axis == 0 or axis < _rank(op.inputs[0]) - 1 else None


@_rule("MatMul")
def _product(op: Operation, at: int, axis: int) -> Split:
    rows, columns = int(attrs_of(op)["transpose_a"]), 1 - attrs_of(op)["transpose_b"]
    if axis == (rows, columns)[at]:
        return Split([*[None] * at, axis], [at])
    return Split([1 - rows, 1 - columns], [Whole.SUM])


@_rule("BatchMatMulV2")
def _products(op: Operation, at: int, axis: int) -> Split | None:
    from_end = _rank(op.inputs[at]) - axis
    result_axis = max(map(_rank, op.inputs)) - from_end
    if from_end > 2:
        return _aligned(op.inputs, result_axis)
    return Split([axis], [result_axis]) if from_end == 2 and not attrs_of(op)["adj_x"] else None


@_rule("Einsum")
def _einsum(op: Operation, at: int, axis: int) -> Split | None:
    given, arrow, result = attrs_of(op)["equation"].partition("->")
    terms = given.split(",")
    if "." in given or not arrow or any(term.count(terms[at][axis]) > 1 for term in terms):
        return None
    label = terms[at][axis]
    inputs = [term.index(label) if label in term else None for term in terms]
    return Split(inputs, [result.index(label) if label in result else Whole.SUM])


@_rule("Sum", "Mean", "Prod", "Max", "Min", "Any", "All", "ArgMax", "ArgMin")
def _reduction(op: Operation, at: int, axis: int) -> Split | None:
    reduced = set(_axes(op.inputs[1], _rank(op.inputs[0])))
    if axis not in reduced:
        return Split([axis], [axis if attrs_of(op).get("keep_dims") else axis - sum(a < axis for a in reduced)])
    if op.type == "Mean" and op.outputs[0].dtype.is_floating:
        return Split([axis], [Whole.MEAN])
    return Split([axis], [Whole.SUM]) if op.type == "Sum" else None


@_rule("L2Loss")
def _total(op: Operation, at: int, axis: int) -> Split:
    return Split([axis], [Whole.SUM])


@_rule("Shape", "Size", "Rank", "_TensorArraySize")
def _measure(op: Operation, at: int, axis: int) -> Split:
    return Split([axis], [Whole.SAME])


@_rule("Cumsum", "Cumprod", "ReverseV2")
def _along(op: Operation, at: int, axis: int) -> Split:
    return Split([axis], [axis], mixes=axis in _axes(op.inputs[1], _rank(op.inputs[0])))


@_rule("ReverseSequence")
def _reverse_sequence(op: Operation, at: int, axis: int) -> Split:
    return Split([attrs_of(op)["batch_dim"], 0], [attrs_of(op)["batch_dim"]])


@_rule("Reshape")
def _reshape(op: Operation, at: int, axis: int) -> Split | None:
    old: Any = sizes_of(op.inputs[0])
    new = _known(sizes_of(op.outputs[0]))
    before = [_known(size) for size in _known(old)[:axis]] if axis else []
    # The batch goes to the axis that has as many elements before it.
    target = 0
    while target < len(new) and (math.prod(new[:target]) < math.prod(before) or new[target] == 1):
        _known(new[target])
        target += 1
    if target == len(new) or math.prod(new[:target]) != math.prod(before):
        return None
    if old is None or None in (*old[axis + 1 :], *new[target + 1 :]):
        # A size that is fixed follows the batch only if the batch's is fixed too. The run checks the rest.
        fits = new[target] is None or (old is not None and old[axis] is not None and new[target] % old[axis] == 0)
    else:
        row, new_row = math.prod(old[axis + 1 :]), math.prod(new[target + 1 :])
        fits = bool(new_row) and (row % new_row == 0 or _joins_rows_of_one_example(op, new_row // max(row, 1)))
    return Split([axis, SizesOf(target)], [target]) if fits else None


def _joins_rows_of_one_example(op: Operation, rows: int) -> bool:
    """Whether a reshape undoes an earlier one that gave each example several rows, as around a dense layer."""
    tensor = op.inputs[0]
    while tensor.op.type != "Reshape":
        if not (tensor.op._def.elementwise or tensor.op.type in ("MatMul", "BiasAdd")):
            return False
        tensor = tensor.op.inputs[0]
    old, new = _known(sizes_of(tensor.op.inputs[0])), _known(sizes_of(tensor))
    return math.prod(map(_known, old[1:])) == rows * math.prod(map(_known, new[1:]))


@_rule("BroadcastTo")
def _broadcast_to(op: Operation, at: int, axis: int) -> Split:
    result_axis = axis + _rank(op.outputs[0]) - _rank(op.inputs[0])
    return Split([axis, SizesOf(result_axis)], [result_axis])


@_rule("Transpose")
def _transpose(op: Operation, at: int, axis: int) -> Split:
    return Split([axis], [_axes(op.inputs[1], _rank(op.outputs[0])).index(axis)])


def _with_new_axis(op: Operation, new: int, axis: int, cut_inputs: int = 1) -> Split:
    return Split([axis] * cut_inputs, [axis + (new % _rank(op.outputs[0]) <= axis)])


@_rule("ExpandDims")
def _expand(op: Operation, at: int, axis: int) -> Split:
    return _with_new_axis(op, _axes(op.inputs[1], _rank(op.outputs[0]))[0], axis)


@_rule("Pack", "OneHot")
def _pack(op: Operation, at: int, axis: int) -> Split:
    return _with_new_axis(op, attrs_of(op)["axis"], axis, len(op.inputs) if op.type == "Pack" else 1)


@_rule("Squeeze", "Unpack")
def _drop_axes(op: Operation, at: int, axis: int) -> Split | None:
    named = attrs_of(op)["squeeze_dims"] if op.type == "Squeeze" else [attrs_of(op)["axis"]]
    dropped = {other % _rank(op.inputs[0]) for other in named}
    # With no axes named, a part of one example would lose its batch axis.
    return Split([axis], [axis - sum(other < axis for other in dropped)]) if dropped and axis not in dropped else None


@_rule("ConcatV2", "Split", "SplitV")
def _side_by_side(op: Operation, at: int, axis: int) -> Split | None:
    along = op.inputs[0 if op.type == "Split" else -1]
    if axis in _axes(along, _rank(op.inputs[at])):
        return None
    return Split([axis] * (len(op.inputs) - 1) if op.type == "ConcatV2" else [*[None] * at, axis], [axis])


@_rule("Tile")
def _tile(op: Operation, at: int, axis: int) -> Split | None:
    return Split([axis], [axis]) if _known(known_integers(op.inputs[1]))[axis] == 1 else None


@_rule("Pad", "PadV2", "MirrorPad")
def _pad(op: Operation, at: int, axis: int) -> Split | None:
    return None if _known(constant_value(op.inputs[1]))[axis].any() else Split([axis], [axis])


@_rule("Slice")
def _slice(op: Operation, at: int, axis: int) -> Split | None:
    begin, size = (_known(known_integers(vector))[axis] for vector in op.inputs[1:])
    whole = size == -1 or (size is not None and size == _known(sizes_of(op.inputs[0]))[axis])
    return Split([axis, None, SizesOf(axis)], [axis]) if begin == 0 and whole else None


@_rule("StridedSlice")
def _strided_slice(op: Operation, at: int, axis: int) -> Split | None:
    strides = tuple(_known(constant_value(op.inputs[3])).tolist())
    # Any bounds show which items are indices, ranges and new axes.
    key = decode_key(strides, strides, strides, *(attrs_of(op)[mask] for mask in MASKS))
    skipped = _rank(op.inputs[0]) - (len(key) - 1 - key.count(None))
    items = [each for item in key for each in ([slice(None, None, 1)] * skipped if item is ... else [item])]
    position = [place for place, item in enumerate(items) if item is not None][axis]
    if items[position] != slice(None, None, 1):
        return None
    return Split([axis], [sum(not isinstance(item, int) for item in items[:position])])


@_rule("GatherV2")
def _gather(op: Operation, at: int, axis: int) -> Split | None:
    params, indices, axis_input = op.inputs
    (along,), batch_axes = _axes(axis_input, _rank(params)), attrs_of(op)["batch_dims"]
    batch_axes += _rank(indices) if batch_axes < 0 else 0
    if axis < batch_axes:
        return Split([axis, axis], [axis])
    if at == 1:
        return Split([None, axis], [along + axis - batch_axes])
    if axis == along:
        return None
    return Split([axis], [axis if axis < along else axis + _rank(indices) - batch_axes - 1])


# A TensorArray's axis is that of its elements.


@_rule("_TensorArrayPut")
def _put(op: Operation, at: int, axis: int) -> Split | None:
    layout = attrs_of(op)["layout"]
    element = axis - (layout == "rows" and at == 2)
    if element < (layout == "pieces"):
        return None
    return Split([element, None, element + (layout == "rows")], [element])


@_rule("_TensorArrayGet")
def _get(op: Operation, at: int, axis: int) -> Split | None:
    layout = attrs_of(op)["layout"]
    return None if layout == "pieces" and not axis else Split([axis], [axis + (layout == "rows")])
