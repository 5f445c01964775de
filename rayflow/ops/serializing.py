"""Tensors as the bytes of a TensorProto. These load on first use, and their kernels are here, with protobuf."""

from __future__ import annotations

from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from rayflow.graph import dtypes, tensor_protos
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.tensors import Tensor
from rayflow.kernels.registry import Array, kernel
from rayflow.ops.build import make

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


def serialize_tensor(tensor: Any, name: str | None = None) -> Tensor:
    """One string that holds a tensor's dtype, shape and values."""
    return make("SerializeTensor", tensor, name=name)


def parse_tensor(serialized: Any, out_type: Any, name: str | None = None) -> Tensor:
    """The inverse of `serialize_tensor`."""
    return make("ParseTensor", serialized, out_type=dtypes.as_dtype(out_type), name=name)
