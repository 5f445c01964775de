"""`TensorArray`."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.composites import Composite
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import Effect, define_op
from rayflow.graph.shapes import Sizes, TensorShape
from rayflow.graph.tensors import Operation, Tensor, attrs_of, sizes_of
from rayflow.kernels import tensor_arrays  # noqa: F401
from rayflow.ops import array, basic, math
from rayflow.ops.build import convert_index, convert_to_tensor, make
from rayflow.ops.static import constant_value


def _scalar(*inputs: Tensor, **attrs: Any) -> Sizes:
    return ()


def _joined_shape(flow: Tensor, where: Tensor, *, layout: str, element_shape: TensorShape, **attrs: Any) -> Sizes:
    element = shapes.as_sizes(element_shape)
    if layout == "one" or element is None:
        return element
    return (shapes.with_rank(sizes_of(where), 1)[0], *element) if layout == "rows" else (None, *element[1:])


def _to_elements(op: Operation, where: Tensor, gradient: Tensor) -> Tensor:
    return make("_ToElementGradients", where, gradient, layout=attrs_of(op)["layout"])


def _from_elements(op: Operation, gradients: Tensor, where: Tensor, like: Tensor) -> Tensor:
    return make("_FromElementGradients", gradients, where, like, layout=attrs_of(op)["layout"])


def _define(op_type: str, inputs: str, **rules: Any) -> None:
    rules = {"dtype": dtypes.variant, "shape": _scalar, **rules}
    define_op(op_type, inputs, effect=Effect.STATEFUL, **rules)


# kernels/tensor_arrays.py explains the layouts.
_define("_TensorArray", "index")
_define("_TensorArraySize", "variant", dtype=dtypes.int32)
_define("_TensorArrayLengths", "variant", dtype=dtypes.int64, shape=lambda flow: (None,))
_define(
    "_TensorArrayPut",
    "variant index T",
    # An element is written once, so its gradient can stay among those that flow on to earlier writes.
    gradient=lambda op, g: [
        g,
        None,
        _from_elements(op, g, *op.inputs[1:]) if op.inputs[2].dtype in dtypes.INEXACT else None,
    ],
)
_define(
    "_TensorArrayGet",
    "variant index",
    dtype="dtype",
    shape=_joined_shape,
    gradient=lambda op, g: [_to_elements(op, op.inputs[1], g), None],
)
_define("_ToElementGradients", "index T", gradient=lambda op, g: [None, _from_elements(op, g, *op.inputs)])
_define(
    "_FromElementGradients",
    "variant index T",
    dtype=None,
    shape=lambda gradients, where, like, *, layout: sizes_of(like),
    gradient=lambda op, g: [_to_elements(op, op.inputs[1], g), None, None],
)


def _index(layout: str, where: Any) -> Tensor:
    where, rank = convert_index(where), 0 if layout == "one" else 1
    if where.shape.ndims not in (None, rank):
        raise ValueError(f"{where} must have rank {rank}. A TensorArray's read and write take one index.")
    return where


def _common_length(lengths: Tensor) -> int | None:
    known = constant_value(lengths)
    return int(known[0]) if known is not None and len(set(known.tolist())) == 1 else None


class TensorArray(Composite):
    """A list of tensors, each written once, that loops can fill and gradients can pass through.

    A write returns a new TensorArray, which later reads and writes must use.

    Args:
        dtype: The elements' dtype.
        size: The number of elements.
        dynamic_size: Whether a write past the end makes it longer.
        clear_after_read: Whether an element may be read only once, which frees it. By default, yes.
        tensor_array_name: Not used.
        handle: With `flow`, in place of `size`: those of another TensorArray, to continue it.
        flow: See `handle`.
        infer_shape: Whether all elements have one shape.
        element_shape: What is known of every element's shape.
        colocate_with_first_write_call: Not used. Its ops run on the device where it is made.
        name: The scope of the new ops.
    """

    def __init__(
        self,
        dtype: Any,
        size: Any = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: Any = None,
        flow: Tensor | None = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        if (size is None) == (flow is None):
            raise ValueError("A TensorArray needs either a size, or the handle and the flow of another.")
        self.dtype = dtypes.as_dtype(dtype)
        self.dynamic_size = bool(dynamic_size)
        self._infers_shape = infer_shape
        # In a list that all its versions share, so that a read before a loop learns from a write inside it.
        self._element_sizes = [shapes.as_sizes(element_shape)]
        self._static_size = None
        if flow is None:
            with name_scope(name, "TensorArray", [size]) as scope:
                size = convert_index(size)
                self._static_size = None if dynamic_size else constant_value(size)
                flow = make(
                    "_TensorArray",
                    size,
                    dtype=self.dtype,
                    element_shape=TensorShape(element_shape),
                    dynamic_size=self.dynamic_size,
                    clear_after_read=clear_after_read is not False,
                    identical_element_shapes=infer_shape,
                    name=scope,
                )
        self.flow = flow
        self.handle = flow if handle is None else handle

    @property
    def element_shape(self) -> TensorShape:
        """What is known of every element's shape."""
        return TensorShape(self._element_sizes[0])

    def _components(self) -> list[Tensor]:
        return [self.flow]

    def _with_components(self, components: Sequence[Tensor]) -> TensorArray:
        successor = copy.copy(self)
        (successor.flow,) = components
        return successor

    def _check_alternative(self, other: TensorArray) -> None:
        if other.handle is not self.handle:
            raise ValueError(
                f"{self.handle.op.name} and {other.handle.op.name} are two TensorArrays, and a cond or a loop can "
                "only pass on versions of one. Make it beforehand, and return what its `write` returns."
            )

    def _put(self, layout: str, where: Any, value: Any, name: str | None, default_name: str) -> TensorArray:
        with name_scope(name, default_name, [self.flow]):
            value, where = self._converted(value), _index(layout, where)
            sizes = sizes_of(value)
            if layout != "one" and sizes == ():
                raise ValueError(f"{value.name} is a scalar, so it has no rows to put in a TensorArray.")
            if sizes is not None and layout != "one":
                sizes = sizes[1:] if layout == "rows" else (_common_length(where), *sizes[1:])
            if not shapes.compatible(sizes, self._element_sizes[0]):
                raise ValueError(
                    f"An element of shape {shapes.show(sizes)} does not fit a TensorArray of elements of shape "
                    f"{self.element_shape}. Pass infer_shape=False if they are meant to differ."
                )
            if self._infers_shape:
                self._element_sizes[0] = shapes.merge(sizes, self._element_sizes[0])
            return self._with_components([make("_TensorArrayPut", self.flow, where, value, layout=layout)])

    def _converted(self, value: Any) -> Tensor:
        value = convert_to_tensor(value, name="value", preferred_dtype=self.dtype)
        if value.dtype is not self.dtype:
            raise ValueError(
                f"{value} cannot be put in a TensorArray of {self.dtype.name}. Convert it with tf.cast, or pass "
                f"dtype=tf.{value.dtype.name} to the TensorArray or to tf.map_fn."
            )
        return value

    def _get(self, layout: str, where: Any, name: str) -> Tensor:
        with self.flow.graph.as_default():
            where = _index(layout, where)
        attrs = {"layout": layout, "dtype": self.dtype, "element_shape": self.element_shape}
        return make("_TensorArrayGet", self.flow, where, name=name, **attrs)

    def write(self, index: Any, value: Any, name: str | None = None) -> TensorArray:
        """The array with element `index` set."""
        return self._put("one", index, value, name, "TensorArrayWrite")

    def scatter(self, indices: Any, value: Any, name: str | None = None) -> TensorArray:
        """The array with the elements `indices` set to the rows of `value`."""
        return self._put("rows", indices, value, name, "TensorArrayScatter")

    def unstack(self, value: Any, name: str | None = None) -> TensorArray:
        """The array with its first elements set to the rows of `value`."""
        with name_scope(name, "TensorArrayUnstack", [self.flow]):
            value = self._converted(value)
            return self.scatter(math.range(array.shape(value)[0]), value)

    def split(self, value: Any, lengths: Any, name: str | None = None) -> TensorArray:
        """The array with its elements set to pieces of `value`, of these numbers of rows."""
        return self._put("pieces", lengths, value, name, "TensorArraySplit")

    def read(self, index: Any, name: str | None = None) -> Tensor:
        """Element `index`. One that was never written is zeros."""
        return self._get("one", index, name or "TensorArrayRead")

    def gather(self, indices: Any, name: str | None = None) -> Tensor:
        """The elements `indices`, stacked."""
        return self._get("rows", indices, name or "TensorArrayGather")

    def stack(self, name: str | None = None) -> Tensor:
        """All the elements, stacked."""
        with name_scope(name, "TensorArrayStack", [self.flow]):
            return self.gather(math.range(self.size()))

    def concat(self, name: str | None = None) -> Tensor:
        """All the elements, joined along their first axis."""
        joined = self._get("pieces", make("_TensorArrayLengths", self.flow), name or "TensorArrayConcat")
        sizes = self._element_sizes[0]
        if self._static_size is not None and sizes and sizes[0] is not None:
            joined.set_shape((sizes[0] * int(self._static_size), *sizes[1:]))
        return joined

    def size(self, name: str | None = None) -> Tensor:
        """The number of elements."""
        if self._static_size is None:
            return make("_TensorArraySize", self.flow, name=name)
        with self.flow.graph.as_default():
            return convert_to_tensor(self._static_size, dtypes.int32, name=name)

    def identity(self) -> TensorArray:
        """The same array, under the current control dependencies."""
        return basic.identity(self)

    def close(self, name: str | None = None) -> Operation:
        """An op that does nothing: an array is freed after its last use."""
        return basic.group(self.flow, name=name)

    # The spellings from before TF 1.0.
    pack = stack
    unpack = unstack
