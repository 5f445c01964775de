"""Which kernels the GPU has. Most are the CPU's own, called on CuPy's arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

# The modules of ops that load on first use register their CPU kernels only then.
from rayflow.kernels import fourier, imported, optimizers, parts  # noqa: F401
from rayflow.kernels.gpu import own
from rayflow.kernels.gpu.fusion import FusedKernel
from rayflow.kernels.gpu.philox import draw_on_card, stateless
from rayflow.kernels.gpu.recordings import RecordedStep, between_graphs
from rayflow.kernels.image import resizing  # noqa: F401
from rayflow.kernels.nn import patches  # noqa: F401
from rayflow.kernels.registry import KERNELS, Replay, kernel, share_kernels

CAPTURED, BETWEEN = Replay.IN_A_GRAPH, Replay.BETWEEN_GRAPHS


def _add(
    names: str,
    replay: Replay | None,
    host: Sequence[int] = (),
    function: Callable[..., Any] | None = None,
    through: Callable[..., Any] | None = None,
) -> None:
    """Give ops a kernel.

    Args:
        names: The ops, with spaces between.
        replay: How a recording may repeat it.
        host: The positions of the inputs that it takes on the host.
        function: By default, each op's CPU kernel.
        through: `through(function, *inputs, **options)` is called in its place.
    """
    if function is None:
        share_kernels("GPU", names.split(), host)
    else:
        kernel(*names.split(), device_type="GPU", host_inputs=host)(function)
    for name in names.split():
        found = KERNELS[name, "GPU"]
        called = partial(through, found.function) if through else found.function
        called = partial(own.with_scalars, called) if host else called
        called = partial(between_graphs, called) if replay is BETWEEN else called
        KERNELS[name, "GPU"] = replace(found, function=called, replay=replay)


# What the compiler makes. These two are classes, of which each such node gets an instance.
_add("_Fused", CAPTURED, function=FusedKernel)
_add("_Recorded", None, function=RecordedStep)

# Elementwise
_add(
    """
    Abs Acos Acosh Add AddN AddV2 Angle Asin Asinh Atan Atan2 Atanh BiasAdd BitwiseAnd BitwiseOr BitwiseXor Cast Ceil
    Complex ComplexAbs Conj Cos Cosh DivNoNan Elu EluGrad Equal Exp Expm1 Floor Greater GreaterEqual Imag Invert
    IsFinite IsInf IsNan LeakyRelu LeakyReluGrad LeftShift Less LessEqual Log Log1p LogicalAnd LogicalNot LogicalOr
    Maximum Minimum Mul MulNoNan Neg NextAfter NotEqual Pow Real RealDiv Reciprocal Relu Relu6 Relu6Grad ReluGrad
    RightShift Rint Round Rsqrt Select SelectV2 Selu SeluGrad Sigmoid SigmoidGrad Sign Sin Sinh Softplus SoftplusGrad
    Softsign SoftsignGrad Sqrt Square SquaredDifference Sub Tan Tanh TanhGrad Xdivy Xlogy
    """,
    CAPTURED,
)
_add("CheckNumerics FloorDiv FloorMod TruncateDiv TruncateMod", BETWEEN)
_add("BesselI0e BesselI1e Betainc Digamma Erf Erfc Erfinv Igamma Igammac Lgamma Ndtri Polygamma Zeta", BETWEEN)
_add("IgammaGradA", BETWEEN)

# Shapes and slices
_add("Bitcast EnsureShape Identity IdentityN PlaceholderWithDefault Squeeze StopGradient Unpack ZerosLike", CAPTURED)
_add("DepthToSpace ExtractImagePatches SpaceToDepth _Filler", CAPTURED)
_add("BroadcastTo ExpandDims MirrorPadGrad Pad PadV2 Reshape ReverseV2 Transpose _FoldPatches", CAPTURED, [1])
_add("Fill Split", CAPTURED, [0])
_add("BatchToSpaceND Roll Slice SpaceToBatchND SplitV", CAPTURED, [1, 2])
_add("StridedSlice", CAPTURED, [1, 2, 3])
_add("StridedSliceGrad", CAPTURED, [0, 1, 2, 3])
_add("Pack Diag DiagPart MatrixDiag MatrixDiagPart MatrixSetDiag ReverseSequence", BETWEEN)
_add("MirrorPad OneHot Tile", BETWEEN, [1])
_add("MatrixBandPart", BETWEEN, [1, 2])
_add("ConcatV2", BETWEEN, [-1])
_add("LinSpace Range", BETWEEN, [0, 1, 2])

# Reductions
_add("BiasAddGrad L2Loss LogSoftmax Softmax SoftmaxCrossEntropyWithLogits", CAPTURED)
_add("All Any ArgMax ArgMin Max Mean Min Prod Sum _Unbroadcast", CAPTURED, [1])
_add("_Spread", CAPTURED, [1, 2])
_add("SparseSoftmaxCrossEntropyWithLogits", BETWEEN)
_add("InTopKV2", BETWEEN, [2])
_add("Cumprod Cumsum", BETWEEN, [1])
_add("CumulativeLogsumexp", BETWEEN, [1], own.cumulative_logsumexp)

# Gathering, scattering and sorting
_add("GatherNd LowerBound UpperBound _Argsort _Permute", BETWEEN)
_add("TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub TensorScatterUpdate", BETWEEN)
_add("GatherV2 ResourceGather ScatterNd", BETWEEN, [2])
_add("UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum", BETWEEN, [2])
_add("Bincount SparseToDense TopKV2", BETWEEN, [1])
_add("HistogramFixedWidth", BETWEEN, [1, 2])
_add("_GatherGrad", BETWEEN, [2, 3])
_add("SparseTensorDenseMatMul", BETWEEN, [2], own.sparse_matmul)
_add("DynamicPartition DynamicStitch ListDiff Where _DistinctRows _RowMajorOrder", None)
_add("SparseReshape", None, [1, 2], through=own.with_outputs_on_card)
_add("Unique", None, function=own.unique)
_add("UniqueWithCounts", None, function=own.unique_with_counts)
_add("SegmentMax", None, [1], own.sorted_segments_by(np.maximum, 0))
_add("SegmentMin", None, [1], own.sorted_segments_by(np.minimum, 0))
_add("SegmentProd", None, [1], own.sorted_segments_by(np.multiply, 1))
_add("SegmentSum", None, [1], own.sorted_segments_by(np.add, 0))
_add("SegmentMean", None, [1], own.segment_mean)

# Products, and the layers that are made of them
_add("BatchMatMulV2 Conv2D Conv3D Cross DepthwiseConv2dNative Einsum LRN LRNGrad MatMul", BETWEEN)
_add("Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter _EinsumGrad", BETWEEN, [1])
_add("Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput", BETWEEN, [0])
_add("AvgPool AvgPool3D MaxPool MaxPool3D MaxPool3DGrad MaxPool3DGradGrad MaxPoolGrad MaxPoolGradGrad", CAPTURED)
_add("AvgPool3DGrad AvgPoolGrad", CAPTURED, [0])
_add(" ".join(f"FusedBatchNorm{kind}{version}" for kind in ("", "Grad") for version in ("", "V2", "V3")), CAPTURED)
_add("ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor ResizeNearestNeighborGrad", BETWEEN, [1])
_add("ResizeBicubicGrad ResizeBilinearGrad", BETWEEN)

# Linear algebra
_DECOMPOSITIONS = "Cholesky LogMatrixDeterminant MatrixDeterminant MatrixInverse Qr SelfAdjointEigV2 Svd"
_add(_DECOMPOSITIONS, BETWEEN, through=own.with_errors_raised)
_add("MatrixSolveLs", BETWEEN, [2], through=own.with_errors_raised)
_add("MatrixSolve", BETWEEN, function=own.solve, through=own.with_errors_raised)
_add("MatrixTriangularSolve", BETWEEN, function=own.triangular_solve, through=own.with_errors_raised)
for _suffix in fourier.SUFFIXES.values():
    _add(f"FFT{_suffix} IFFT{_suffix}", BETWEEN)
    _add(f"RFFT{_suffix} IRFFT{_suffix}", BETWEEN, [1])

# Random values
_add("RandomStandardNormal RandomUniform TruncatedNormal", BETWEEN, [0], through=draw_on_card)
_add("RandomUniformInt", BETWEEN, [0, 1, 2], through=draw_on_card)
_add("Multinomial", BETWEEN, [1], through=draw_on_card)
_add("RandomShuffle", BETWEEN, through=draw_on_card)
_add("StatelessRandomUniform", BETWEEN, [0, 1], stateless("RandomUniform"))
_add("StatelessRandomNormal", BETWEEN, [0, 1], stateless("RandomStandardNormal"))
_add("StatelessTruncatedNormal", BETWEEN, [0, 1], stateless("TruncatedNormal"))
_add("StatelessRandomUniformInt", BETWEEN, [0, 1, 2, 3], stateless("RandomUniformInt"))
_add("StatelessMultinomial", BETWEEN, [1, 2], stateless("Multinomial"))

# Variables. Ftrl and ProximalAdagrad check their settings, and so have to hear from the card.
_add("Assign AssignAdd AssignSub ReadVariableOp", CAPTURED)
_add("ScatterAdd ScatterDiv ScatterMax ScatterMin ScatterMul ScatterSub ScatterUpdate", None)
_add("ScatterNdAdd ScatterNdSub ScatterNdUpdate", None)
_add("StridedSliceAssign", CAPTURED, [1, 2, 3])
for _name in optimizers.LAYOUTS:
    _add(_name, None if any(word in _name for word in ("Sparse", "Ftrl", "ProximalAdagrad")) else CAPTURED)

# The parts of a batch, under a parallel strategy
_add("_Part", CAPTURED)
_add("_Rows", CAPTURED, [1])
_add("_RowsGrad", CAPTURED, [1, 2])
_add("_Redraw", None, [0, 1, 2, -2, -1], through=draw_on_card)

# TensorArrays and tapes
_add("_AddVariants _GradientArray _Stack _StackPop _StackPush _SplitLikeTape _ZeroVariant", None)
_add("_TensorArray _ToElementGradients", None, [0])
_add("_FromElementGradients _TensorArrayPut", None, [1])
_add("_TensorArrayGet", None, [1], through=own.with_outputs_on_card)
_add("_ConcatTape", None, through=own.with_outputs_on_card)
