"""Adding gradients, and making zero ones, in each of their three forms: dense, sparse and variant."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.registry import Effect, define_op
from rayflow.graph.tensors import Tensor
from rayflow.kernels import variants  # noqa: F401
from rayflow.ops import array, math
from rayflow.ops.build import convert_to_tensor, make
from rayflow.ops.indexed_slices import IndexedSlices

define_op(
    "_AddVariants",
    "variant variant",
    shape=lambda first, second: (),
    gradient=lambda op, gradient: [gradient, gradient],
    effect=Effect.STATEFUL,
)
define_op("_ZeroVariant", "variant", shape=lambda like: (), effect=Effect.STATEFUL)


def is_differentiable(tensor: Tensor) -> bool:
    """Whether a gradient can flow through `tensor`. Variants are TensorArrays and the tapes of loops."""
    return tensor.dtype in dtypes.INEXACT or tensor.dtype is dtypes.variant


def zero_gradient(tensor: Tensor) -> Tensor:
    """The gradient for a tensor that nothing depends on."""
    return make("_ZeroVariant", tensor) if tensor.dtype is dtypes.variant else array.zeros_like(tensor)


def add_gradients(terms: Sequence[Any]) -> Any:
    """The sum, in the order given. It is sparse if every term is."""
    if len(terms) == 1:
        return terms[0]
    if all(isinstance(term, IndexedSlices) for term in terms):
        same = len({term.indices.dtype for term in terms}) == 1
        indices = [term.indices if same else math.cast(term.indices, dtypes.int64) for term in terms]
        values = array.concat([term.values for term in terms], 0)
        return IndexedSlices(values, array.concat(indices, 0), terms[0].dense_shape)
    tensors = [convert_to_tensor(term) for term in terms]
    if tensors[0].dtype is dtypes.variant:
        return functools.reduce(functools.partial(make, "_AddVariants"), tensors)
    return make("AddN", *tensors)


def no_rows(like: Tensor) -> Tensor:
    """A tensor of no rows, whose rows would be shaped like those of `like`."""
    return array.zeros(array.concat([[0], array.shape(like)[1:]], 0), like.dtype)
