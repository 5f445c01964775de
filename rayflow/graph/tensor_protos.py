"""Arrays, shapes and dtypes as TensorFlow's files hold them. Importing this loads protobuf."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from tensorboard.compat.proto.tensor_pb2 import TensorProto

from rayflow.graph import arrays, dtypes, shapes
from rayflow.graph.dtypes import DType
from rayflow.graph.shapes import Sizes

# No message may be larger, so no constant that a file spells out is.
MAX_BYTES = (1 << 31) - 1
_MAX_REPEATED_BYTES = 1 << 12
# A reference to a dtype has the dtype's number plus this.
_REFERENCE = 100

# Where a tensor without `tensor_content` has its elements, and their NumPy type there.
_FIELDS: dict[DType, tuple[str, Any]] = {
    **dict.fromkeys([dtypes.int8, dtypes.int16, dtypes.int32, dtypes.uint8, dtypes.uint16], ("int_val", np.int32)),
    **dict.fromkeys([dtypes.float16, dtypes.bfloat16], ("half_val", np.int32)),
    dtypes.float32: ("float_val", np.float32),
    dtypes.float64: ("double_val", np.float64),
    dtypes.complex64: ("scomplex_val", np.float32),
    dtypes.complex128: ("dcomplex_val", np.float64),
    dtypes.int64: ("int64_val", np.int64),
    dtypes.uint32: ("uint32_val", np.uint32),
    dtypes.uint64: ("uint64_val", np.uint64),
    dtypes.bool: ("bool_val", np.bool_),
    dtypes.string: ("string_val", object),
}


def dtype_of(number: int) -> DType:
    """The dtype for a number of the DataType enum."""
    try:
        return dtypes.as_dtype(number - _REFERENCE if number > _REFERENCE else number)
    except TypeError:
        raise ValueError(f"rayflow lacks the dtype that has the number {number}") from None


def sizes_in(shape: Any) -> Sizes:
    """The sizes in a TensorShapeProto."""
    if shape.unknown_rank:
        return None
    if len(shape.dim) > shapes.MAX_RANK:
        raise ValueError(f"a shape has {len(shape.dim)} axes, and the limit is {shapes.MAX_RANK}")
    return tuple(None if dim.size < 0 else dim.size for dim in shape.dim)


def known_sizes_in(shape: Any) -> tuple[int, ...]:
    """The sizes in a TensorShapeProto that must give them all."""
    sizes = sizes_in(shape)
    if not shapes.is_known(sizes) or math.prod(size or 1 for size in sizes or ()) >> 56:
        raise ValueError(f"{shapes.show(sizes)} is not the shape of an array")
    return tuple(size or 0 for size in sizes or ())


def set_sizes(shape: Any, sizes: Sizes) -> None:
    """Fill in an empty TensorShapeProto."""
    shape.unknown_rank = sizes is None
    for size in sizes or ():
        shape.dim.add(size=-1 if size is None else size)


def set_array(tensor: Any, array: np.ndarray) -> None:
    """Fill in an empty TensorProto. As in TensorFlow, one value stands for an array that repeats it."""
    dtype = dtypes.as_dtype(array.dtype)
    if array.nbytes > MAX_BYTES and any(array.strides):
        raise ValueError("Cannot create a tensor proto whose content is larger than 2GB. Feed it, or use a Variable.")
    tensor.dtype = dtype.as_datatype_enum
    set_sizes(tensor.tensor_shape, array.shape)
    if dtype is dtypes.string:
        tensor.string_val.extend(array.flat)
    elif array.size == 1 or not any(array.strides):
        field, listed_type = _FIELDS[dtype]
        first = array.flat[:1]
        first = first.view(np.uint16) if field == "half_val" else first.view(listed_type) if dtype.is_complex else first
        getattr(tensor, field).extend(first.tolist())
    else:
        tensor.tensor_content = little_endian(array).tobytes()


def little_endian(array: np.ndarray) -> np.ndarray:
    """To the byte order of files, or back."""
    return array if np.little_endian else array.byteswap()


def elements_in(tensor: Any, dtype: DType) -> np.ndarray:
    """The elements that a TensorProto spells out, in one row."""
    if dtype not in _FIELDS:
        raise ValueError(f"a tensor of dtype {dtype.name} has no value")
    if dtype is not dtypes.string and (content := tensor.tensor_content):
        return little_endian(np.frombuffer(content, dtype.as_numpy_dtype))
    field, listed_type = _FIELDS[dtype]
    listed = np.array(getattr(tensor, field), listed_type)
    if field == "half_val":
        return listed.astype(np.uint16).view(dtype.as_numpy_dtype)
    return listed.view(dtype.as_numpy_dtype) if dtype.is_complex else listed.astype(dtype.as_numpy_dtype, copy=False)


def array_in(tensor: Any) -> np.ndarray:
    """The value of a TensorProto, read-only. One element that is repeated many times takes no memory."""
    dtype, sizes = dtype_of(tensor.dtype), known_sizes_in(tensor.tensor_shape)
    elements, count = elements_in(tensor, dtype), math.prod(sizes)
    size = count * elements.itemsize
    if size > MAX_BYTES:
        raise ValueError(f"a tensor of shape {sizes} has {size:,} bytes, and the limit is {MAX_BYTES:,}")
    if elements.size != count:
        if (elements.size > count and count) or (elements.size > 1 and tensor.tensor_content):
            raise ValueError(f"a tensor of shape {sizes} has {elements.size:,} elements")
        # What is left out repeats the last element.
        last = elements[-1:] if elements.size else np.full(1, b"" if dtype is dtypes.string else 0, elements.dtype)
        if elements.size <= 1 and size > _MAX_REPEATED_BYTES:
            return np.broadcast_to(last.reshape(()), sizes)
        elements = np.concatenate([elements, np.broadcast_to(last, max(0, count - elements.size))])[:count]
    array = elements.reshape(sizes)
    array.flags.writeable = False
    return array


def padded_bytes(tensor: Any) -> int:
    """How much memory `array_in` takes beyond what the message holds, without taking it."""
    field, _ = _FIELDS.get(dtype_of(tensor.dtype), ("string_val", None))
    listed = len(getattr(tensor, field))
    return 8 * max(0, math.prod(known_sizes_in(tensor.tensor_shape)) - listed) if listed > 1 else 0


def make_ndarray(tensor: Any) -> np.ndarray:
    """The value of a TensorProto, or of what `op.get_attr("value")` gave, as a new array."""
    return np.array(tensor if isinstance(tensor, np.ndarray) else array_in(tensor))


def make_tensor_proto(
    values: Any, dtype: Any = None, shape: Any = None, verify_shape: bool = False, allow_broadcast: bool = False
) -> Any:
    """A TensorProto for what `tf.constant` would make of the same arguments."""
    if isinstance(values, TensorProto):
        return values
    if verify_shape and allow_broadcast:
        raise ValueError("allow_broadcast and verify_shape are not both allowed.")
    array = arrays.as_array(values, None if dtype is None else dtypes.as_dtype(dtype))
    sizes = array.shape if shape is None else shapes.as_sizes(shape)
    count = shapes.element_count(sizes)
    if (verify_shape and sizes != array.shape) or (allow_broadcast and array.size not in (1, count)):
        raise TypeError(f"Expected a value of shape {sizes}, but got one of shape {array.shape}.")
    if count is None or array.size > max(count, 1):
        raise ValueError(f"The shape {shapes.show(sizes)} must be fully known, and hold the {array.size} elements.")
    if 1 < array.size < count:
        array = np.pad(array.reshape(-1), (0, count - array.size), "edge")
    tensor = TensorProto()
    set_array(tensor, array)
    tensor.tensor_shape.Clear()
    set_sizes(tensor.tensor_shape, sizes)
    return tensor
