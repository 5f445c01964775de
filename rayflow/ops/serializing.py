"""Tensors as the bytes of a TensorProto. These load on first use, and their kernels are here, with protobuf."""

from __future__ import annotations

from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from rayflow.graph import dtypes, tensor_protos
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import OutputSpec, Sample, define_op
from rayflow.graph.tensors import Tensor
from rayflow.kernels.registry import Array, kernel
from rayflow.kernels.sparse_rows import stacked, unstacked
from rayflow.ops import array
from rayflow.ops.build import make, make_op
from rayflow.ops.sparse.tensors import SparseTensor, as_sparse

_SERIALIZED = tensor_protos.make_tensor_proto([1, 2]).SerializeToString()

define_op(
    "SerializeTensor", "T", types=dtypes.VALUES, dtype=dtypes.string, shape=lambda x: (), samples=[Sample([1, 2])]
)
define_op(
    "ParseTensor",
    "string",
    dtype="out_type",
    shape=lambda serialized, *, out_type: None,
    samples=[Sample(_SERIALIZED, out_type=dtypes.int32)],
)


def _sparse_parts(serialized: Tensor, *, dtype: dtypes.DType) -> list[OutputSpec]:
    serialized.shape.assert_is_compatible_with([None, 3])
    return [(dtypes.int64, (None, None)), (dtype, (None,)), (dtypes.int64, (None,))]


define_op(
    "SerializeManySparse",
    "int64 T int64",
    types=dtypes.VALUES,
    dtype=dtypes.string,
    shape=lambda indices, values, dense_shape: (None, 3),
    samples=[Sample([[0, 1], [2, 0]], [5, 6], [3, 2])],
)
define_op(
    "DeserializeManySparse",
    "string",
    outputs=_sparse_parts,
    samples=[
        Sample(
            [[tensor_protos.make_tensor_proto(np.array(x, np.int64)).SerializeToString() for x in ([[1]], [5], [2])]],
            dtype=dtypes.int64,
        )
    ],
)


@kernel("SerializeTensor")
def _serialize(x: Array) -> Array:
    return np.array(tensor_protos.make_tensor_proto(np.array(x)).SerializeToString(), object)


@kernel("ParseTensor")
def _parse(serialized: Array, *, out_type: Any) -> Array:
    try:
        value = tensor_protos.array_in(tensor_protos.TensorProto.FromString(serialized.item()))
    except DecodeError:
        raise ValueError("The string is not what tf.serialize_tensor gives.") from None
    if value.dtype != out_type:
        raise ValueError(f"The serialized tensor is {value.dtype}, and out_type is {np.dtype(out_type)}.")
    return value


@kernel("SerializeManySparse")
def _serialize_rows(indices: Array, values: Array, dense_shape: Array) -> Array:
    if len(dense_shape) < 2 or not ((indices[:, 0] >= 0) & (indices[:, 0] < dense_shape[0])).all():
        raise ValueError(f"The SparseTensor must have rank 2 or more, and its indices must lie in {dense_shape}.")
    rows = unstacked(indices, values, dense_shape)
    return np.array([[_serialize(part).item() for part in row] for row in rows], object).reshape(-1, 3)


@kernel("DeserializeManySparse", many=True)
def _parse_rows(serialized: Array, *, dtype: Any) -> list[Array]:
    if serialized.shape[1:] != (3,):
        raise ValueError(f"Serialized sparse tensors are a matrix of 3 columns, not of shape {serialized.shape}.")
    kinds = np.int64, dtype, np.int64
    rows = [[_parse(row[at, ...], out_type=kind) for at, kind in enumerate(kinds)] for row in serialized]
    for at, (indices, values, dense_shape) in enumerate(rows):
        if (values.ndim, dense_shape.ndim) != (1, 1) or indices.shape != values.shape + dense_shape.shape:
            raise ValueError(f"Row {at} is not what tf.serialize_sparse gives: its parts do not fit each other.")
    return stacked(rows)


def serialize_tensor(tensor: Any, name: str | None = None) -> Tensor:
    """One string that holds a tensor's dtype, shape and values."""
    return make("SerializeTensor", tensor, name=name)


def parse_tensor(serialized: Any, out_type: Any, name: str | None = None) -> Tensor:
    """The inverse of `serialize_tensor`."""
    return make("ParseTensor", serialized, out_type=dtypes.as_dtype(out_type), name=name)


def _check_string(out_type: Any) -> None:
    if dtypes.as_dtype(out_type) is not dtypes.string:
        raise ValueError(f"A SparseTensor can be serialized as tf.string only, not as {out_type!r}.")


def serialize_sparse(sp_input: Any, name: str | None = None, out_type: Any = dtypes.string) -> Tensor:
    """Three strings, for the indices, the values and the shape."""
    _check_string(out_type)
    parts = as_sparse(sp_input)._components()
    with name_scope(name, "SerializeSparse", parts) as scope:
        return array.stack(list(map(serialize_tensor, parts)), name=scope)


def serialize_many_sparse(sp_input: Any, name: str | None = None, out_type: Any = dtypes.string) -> Tensor:
    """`serialize_sparse` of each row of a SparseTensor."""
    _check_string(out_type)
    return make("SerializeManySparse", *as_sparse(sp_input)._components(), name=name)


def deserialize_many_sparse(
    serialized_sparse: Any, dtype: Any, rank: int | None = None, name: str | None = None
) -> SparseTensor:
    """The inverse of `serialize_many_sparse`. Each axis gets the largest of the rows' sizes."""
    op = make_op("DeserializeManySparse", serialized_sparse, dtype=dtypes.as_dtype(dtype), name=name)
    indices, values, dense_shape = op.outputs
    indices.set_shape([None, rank])
    dense_shape.set_shape([rank])
    return SparseTensor(indices, values, dense_shape)
