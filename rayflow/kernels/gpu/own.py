"""The GPU's kernels for ops whose CPU kernels use what CuPy lacks."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rayflow.kernels import linalg, sparse
from rayflow.kernels.array.gathering import flat_rows
from rayflow.kernels.math import sorted_segments
from rayflow.kernels.precision import widened
from rayflow.kernels.registry import Array
from rayflow.kernels.rows import combine_at


def unique_with_counts(x: Array, *, out_idx: Any, xp: Any) -> tuple[Array, Array, Array]:
    if x.ndim != 1:
        raise ValueError(f"tf.unique takes a vector, not shape {x.shape}. Flatten it with tf.reshape(x, [-1]).")
    _, first, inverse, counts = xp.unique(
        x, return_index=True, return_inverse=True, return_counts=True, equal_nan=False
    )
    order = first.argsort()
    return x[first[order]], order.argsort().astype(out_idx)[inverse], counts[order].astype(out_idx)


def unique(x: Array, *, out_idx: Any, xp: Any) -> tuple[Array, Array]:
    return unique_with_counts(x, out_idx=out_idx, xp=xp)[:2]


def sorted_segments_by(ufunc: np.ufunc, empty_value: int) -> Callable[..., Array]:
    """The kernel that combines each run of rows. Their ids are on the host."""

    def combine(data: Array, ids: Array, *, xp: Any) -> Array:
        starts = sorted_segments.starts_of(data, ids)
        result = xp.full((int(ids.max(initial=-1)) + 1, *data.shape[1:]), empty_value, data.dtype)
        later = np.delete(np.arange(len(ids)), starts)
        result[xp.asarray(ids[starts])] = data.take(xp.asarray(starts), 0)
        combine_at(ufunc, result, xp.asarray(ids[later]), data.take(xp.asarray(later), 0))
        return result

    return widened(combine)


@widened
def segment_mean(data: Array, ids: Array, *, xp: Any) -> Array:
    sums = sorted_segments_by(np.add, 0)(data, ids, xp=xp)
    counts = np.maximum(np.bincount(ids), 1).reshape(-1, *[1] * (data.ndim - 1))
    return (sums / xp.asarray(counts)).astype(data.dtype)


def sparse_matmul(
    indices: Array, values: Array, shape: Array, b: Array, *, adjoint_a: bool, adjoint_b: bool, xp: Any
) -> Array:
    sizes, b = sparse.check_factors(indices, values, shape, b, adjoint_a, adjoint_b)
    flat_rows(indices, shape.tolist(), xp)
    rows, columns = indices[:, int(adjoint_a)], indices[:, int(not adjoint_a)]
    result = xp.zeros((sizes[0], b.shape[1]), b.dtype)
    combine_at(np.add, result, rows, b.take(columns, 0) * (values.conj() if adjoint_a else values)[:, None])
    return result


def triangular_solve(matrix: Array, rhs: Array, *, lower: bool, adjoint: bool, xp: Any) -> Array:
    return solve(xp.tril(matrix) if lower else xp.triu(matrix), rhs, adjoint=adjoint, xp=xp)


def solve(matrix: Array, rhs: Array, *, adjoint: bool, xp: Any) -> Array:
    """CuPy's does not broadcast."""
    batch = np.broadcast_shapes(matrix.shape[:-2], rhs.shape[:-2])
    return linalg.solve(*[xp.broadcast_to(x, batch + x.shape[-2:]) for x in (matrix, rhs)], adjoint=adjoint, xp=xp)


@widened
def cumulative_logsumexp(x: Array, axis: Array, *, exclusive: bool, reverse: bool, xp: Any) -> Array:
    """Each pass doubles the number of elements that a sum covers."""
    result = xp.full(x.shape, -np.inf, x.dtype)
    source, target = (xp.moveaxis(side, axis.item(), 0)[:: -1 if reverse else 1] for side in (x, result))
    target[int(exclusive) :] = source[:-1] if exclusive else source
    for reach in (1 << power for power in range(math.ceil(math.log2(len(target) or 1)))):
        target[reach:] = xp.logaddexp(target[reach:], target[:-reach])
    return result


def with_scalars(kernel: Callable[..., Any], *inputs: Any, **options: Any) -> Any:
    """Call a kernel that has inputs on the host. CuPy computes with NumPy's scalars, but not with arrays of rank 0."""
    return kernel(*[x[()] if type(x) is np.ndarray and not x.ndim else x for x in inputs], **options)


def with_errors_raised(kernel: Callable[..., Any], *inputs: Array, **options: Any) -> Any:
    """Call a kernel of linear algebra. By default CuPy gives NaNs for a matrix that NumPy refuses."""
    import cupyx

    with cupyx.errstate(linalg="raise"):
        return kernel(*inputs, **options)


def with_outputs_on_card(kernel: Callable[..., Any], *inputs: Any, xp: Any, **options: Any) -> Any:
    """Call a kernel that may make some of its outputs with NumPy."""
    result = kernel(*inputs, xp=_Uploading(xp), **options)
    return tuple(map(xp.asarray, result)) if isinstance(result, tuple) else xp.asarray(result)


class _Uploading:
    """CuPy, whose joins also take NumPy's arrays: a tape has its counters on the host, and a TensorArray its zeros."""

    def __init__(self, xp: Any) -> None:
        self._xp = xp

    def __getattr__(self, name: str) -> Any:
        function = getattr(self._xp, name)
        if name not in ("stack", "concatenate"):
            return function
        return lambda arrays: function([self._xp.asarray(array) for array in arrays])
