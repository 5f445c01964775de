"""Arithmetic and array ops, with those that only TensorFlow's gradients use."""

from __future__ import annotations

import itertools
from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.tensors import Tensor
from rayflow.interchange.translations.table import RENAMED, known, translate_each, translates
from rayflow.ops import array, checks, math
from rayflow.ops.array.sorting import top_k
from rayflow.ops.math import reductions, special

RENAMED |= {
    "BatchMatMul": "BatchMatMulV2",
    "BatchMatMulV3": "BatchMatMulV2",
    "DeepCopy": "Identity",
    "GuaranteeConst": "Identity",
    "Inv": "Reciprocal",
    "Mod": "TruncateMod",
    "ParallelDynamicStitch": "DynamicStitch",
    "PlaceholderV2": "Placeholder",
    "Snapshot": "Identity",
}

translate_each(
    AccumulateNV2=lambda *terms: math.add_n(list(terms)),
    ApproximateEqual=lambda x, y, *, tolerance: abs(x - y) < tolerance,
    BatchToSpace=lambda x, crops, *, block_size: array.batch_to_space(x, crops, block_size),
    BesselI0=special.bessel_i0,
    BesselI1=special.bessel_i1,
    ClipByValue=math.clip_by_value,
    Concat=lambda axis, *values: array.concat(list(values), axis),
    ConjugateTranspose=lambda x, order: array.transpose(x, order, conjugate=True),
    Div=lambda x, y: math.truncatediv(x, y) if x.dtype.is_integer else math.realdiv(x, y),
    Empty=lambda shape, *, dtype, init: array.zeros(shape, dtype),
    EuclideanNorm=lambda x, axis, *, keep_dims: reductions.reduce_euclidean_norm(x, axis, keep_dims),
    Gather=lambda params, indices: array.gather(params, indices),
    InvGrad=lambda y, dy: -dy * math.conj(math.square(y)),
    OnesLike=array.ones_like,
    ParallelConcat=lambda *rows: array.concat(list(rows), 0),
    PreventGradient=lambda x, *, message: x,
    Print=lambda x, *data, message, first_n, summarize: checks.Print(x, list(data), message, first_n, summarize),
    ReciprocalGrad=lambda y, dy: -dy * math.conj(math.square(y)),
    Reverse=lambda x, flags: array.reverse(x, array.where(flags)[:, 0]),
    RsqrtGrad=lambda y, dy: -0.5 * dy * math.conj(y * y * y),
    ShapeN=lambda *values, out_type: array.shape_n(values, out_type),
    SpaceToBatch=lambda x, paddings, *, block_size: array.space_to_batch(x, paddings, block_size),
    SqrtGrad=lambda y, dy: 0.5 * dy / math.conj(y),
    TopK=lambda x, *, k: top_k(x, k),
    Xlog1py=special.xlog1py,
)


@translates("DenseBincount")
def _bincount(values: Tensor, size: Tensor, weights: Tensor) -> Tensor:
    values.shape.assert_has_rank(1)
    return math.bincount(math.to_int32(values), weights, size, size)


@translates("BroadcastGradientArgs")
def _broadcast_axes(*shapes: Tensor) -> list[Tensor]:
    """For each of two shapes, the axes of their broadcast along which it has one element."""
    rank = math.maximum(array.size(shapes[0]), array.size(shapes[1]))
    padded = [array.pad(shape, [[rank - array.size(shape), 0]], constant_values=1) for shape in shapes]
    return [math.cast(array.where(math.equal(shape, 1))[:, 0], shape.dtype) for shape in padded]


@translates("ConcatOffset")
def _concat_offsets(axis: Tensor, *shapes: Tensor) -> list[Tensor]:
    along = array.one_hot(axis % array.size(shapes[0]), array.size(shapes[0]), dtype=shapes[0].dtype)
    return list(itertools.accumulate((shape * along for shape in shapes[:-1]), initial=array.zeros_like(along)))


def _band(k: Tensor) -> Any:
    band = known(k)
    return tuple(band) if isinstance(band, list) else band


@translates("MatrixDiagV2", "MatrixDiagV3")
def _diagonal_matrix(x: Tensor, k: Tensor, rows: Tensor, columns: Tensor, fill: Tensor, *, align: str = "") -> Tensor:
    return array.matrix_diag(x, "diag", _band(k), known(rows), known(columns), known(fill), align or "LEFT_LEFT")


@translates("MatrixDiagPartV2", "MatrixDiagPartV3")
def _diagonals(x: Tensor, k: Tensor, fill: Tensor, *, align: str = "LEFT_LEFT") -> Tensor:
    return array.matrix_diag_part(x, "diag_part", _band(k), known(fill), align)


@translates("MatrixSetDiagV2", "MatrixSetDiagV3")
def _with_diagonals(x: Tensor, diagonals: Tensor, k: Tensor, *, align: str = "LEFT_LEFT") -> Tensor:
    return array.matrix_set_diag(x, diagonals, "set_diag", _band(k), align)


@translates("ToBool")
def _to_bool(x: Tensor) -> Tensor:
    return math.cast(x, dtypes.bool) if x.shape.ndims == 0 else array.size(x) > 0
