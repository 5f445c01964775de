"""`tf.ConditionalAccumulator` and its sparse kin, for programs that gather gradients themselves."""

from __future__ import annotations

from typing import Any, NamedTuple

from rayflow.graph import dtypes, shapes
from rayflow.graph.registry import Effect, OutputSpec, define_op
from rayflow.graph.shapes import TensorShape
from rayflow.graph.tensors import Operation, Tensor, attrs_of
from rayflow.kernels.queues import accumulators as _kernels  # noqa: F401
from rayflow.ops import math
from rayflow.ops.build import convert_to_tensor, make, make_op, make_resource
from rayflow.ops.indexed_slices import IndexedSlices


def _dense(sums: Tensor, required: Tensor, *, dtype: dtypes.DType, shape: TensorShape) -> list[OutputSpec]:
    return [(dtype, shapes.as_sizes(shape))]


def _rows(sums: Tensor, required: Tensor, *, dtype: dtypes.DType) -> list[OutputSpec]:
    return [(dtypes.int64, (None,)), (dtype, None), (dtypes.int64, (None,))]


define_op("_GradientSum", dtype=dtypes.resource, shape=lambda **attrs: (), effect=Effect.RESOURCE)
define_op("_GradientSumCount", "resource", dtype=dtypes.int32, shape=lambda sums: (), effect=Effect.STATEFUL)
define_op("_GradientSumSetStep", "resource int64", effect=Effect.STATEFUL)
define_op("_GradientSumAdd", "resource int64 any", effect=Effect.STATEFUL)
define_op("_GradientSumAddRows", "resource int64 int64 any int64*", effect=Effect.STATEFUL)
define_op("_GradientSumTake", "resource index", outputs=_dense, effect=Effect.STATEFUL, blocking=True)
define_op("_GradientSumTakeRows", "resource index", outputs=_rows, effect=Effect.STATEFUL, blocking=True)


class ConditionalAccumulatorBase:
    """Sums gradients, but for those whose `local_step` is behind its own step, which each `take_grad` moves on.

    `reduction_type` is "MEAN" or "SUM".
    """

    _default_name: str

    def __init__(
        self,
        dtype: Any,
        shape: Any = None,
        shared_name: str | None = None,
        name: str | None = None,
        reduction_type: str = "MEAN",
    ) -> None:
        self.dtype = dtypes.as_dtype(dtype)
        if self.dtype not in dtypes.INEXACT:
            raise TypeError(f"An accumulator sums floats, not {self.dtype.name}.")
        if reduction_type not in ("MEAN", "SUM"):
            raise ValueError(f"reduction_type must be 'MEAN' or 'SUM', not {reduction_type!r}.")
        attrs: dict[str, Any] = {"shape": TensorShape(shape), "reduction_type": reduction_type}
        self.accumulator_ref = make_resource(
            "_GradientSum", name=name or self._default_name, shared_name=shared_name, **attrs
        )
        self.name = self.accumulator_ref.op.name.rpartition("/")[2]

    def num_accumulated(self, name: str | None = None) -> Tensor:
        """The number of gradients that it holds."""
        return make("_GradientSumCount", self.accumulator_ref, name=name)

    def set_global_step(self, new_global_step: Any, name: str | None = None) -> Operation:
        """An op that sets its step."""
        return make_op("_GradientSumSetStep", self.accumulator_ref, math.to_int64(new_global_step), name=name)


class ConditionalAccumulator(ConditionalAccumulatorBase):
    """An accumulator of dense gradients."""

    _default_name = "conditional_accumulator"

    @property
    def _shape(self) -> TensorShape:
        return attrs_of(self.accumulator_ref.op)["shape"]

    def apply_grad(self, grad: Any, local_step: Any = 0, name: str | None = None) -> Operation:
        """An op that adds a gradient, unless it is stale."""
        grad = convert_to_tensor(grad, self.dtype)
        grad.shape.assert_is_compatible_with(self._shape)
        return make_op("_GradientSumAdd", self.accumulator_ref, math.to_int64(local_step), grad, name=name)

    def take_grad(self, num_required: Any, name: str | None = None) -> Tensor:
        """The mean or sum of all its gradients, once it has so many. It then starts afresh."""
        return make(
            "_GradientSumTake", self.accumulator_ref, num_required, dtype=self.dtype, shape=self._shape, name=name
        )


class SparseGradient(NamedTuple):
    """Some rows of a gradient."""

    indices: Tensor
    values: Tensor
    shape: Tensor


class SparseConditionalAccumulator(ConditionalAccumulatorBase):
    """An accumulator of gradients for some rows. A row's mean is over the gradients that have that row."""

    _default_name = "sparse_conditional_accumulator"

    def apply_grad(
        self, grad_indices: Any, grad_values: Any, grad_shape: Any = None, local_step: Any = 0, name: str | None = None
    ) -> Operation:
        """An op that adds a gradient, unless it is stale."""
        inputs = [math.to_int64(local_step), math.to_int64(grad_indices), convert_to_tensor(grad_values, self.dtype)]
        inputs += [] if grad_shape is None else [math.to_int64(grad_shape)]
        return make_op("_GradientSumAddRows", self.accumulator_ref, *inputs, name=name)

    def apply_indexed_slices_grad(self, grad: IndexedSlices, local_step: Any = 0, name: str | None = None) -> Operation:
        """`apply_grad` for IndexedSlices."""
        return self.apply_grad(grad.indices, grad.values, grad.dense_shape, local_step, name)

    def take_grad(self, num_required: Any, name: str | None = None) -> SparseGradient:
        """The mean or sum of all its gradients, once it has so many. It then starts afresh."""
        op = make_op("_GradientSumTakeRows", self.accumulator_ref, num_required, dtype=self.dtype, name=name)
        return SparseGradient(*op.outputs)

    def take_indexed_slices_grad(self, num_required: Any, name: str | None = None) -> IndexedSlices:
        """`take_grad`, as IndexedSlices."""
        indices, values, shape = self.take_grad(num_required, name)
        return IndexedSlices(values, indices, shape)
