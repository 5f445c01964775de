"""TensorArrays, TensorLists, and the stacks of TensorFlow's loop gradients.

TensorFlow gives a TensorArray a handle, and a float whose only job is to put its uses in order. Here that flow is the
array itself, so it can be differentiated anew. In the gradients that a file already has, which do arithmetic on flows,
the handle is the array and the flow stays a float.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import control_dependencies
from rayflow.graph.registry import Effect, define_op
from rayflow.graph.shapes import TensorShape
from rayflow.graph.tensors import Tensor
from rayflow.interchange.translations.table import translate_each, translates
from rayflow.ops import array, math
from rayflow.ops.basic import group, identity, same_shape
from rayflow.ops.build import constant, make
from rayflow.ops.static import constant_value

_ANY_SHAPE = TensorShape(None)


def _define(op_type: str, inputs: str, **rules: Any) -> None:
    define_op(op_type, inputs, effect=Effect.STATEFUL, gradient=None, **rules)


_define("_Stack", "", dtype=dtypes.variant, shape=lambda: ())
_define("_StackPush", "variant T", shape=lambda stack, value: same_shape(value))
_define("_StackPop", "variant", dtype="dtype", shape=lambda stack, *, dtype: None)
_define("_GradientArray", "variant", shape=lambda forward, *, source: ())


@translates("StackPop", "StackPopV2")
def _pop(stack: Tensor, *, elem_type: dtypes.DType) -> Tensor:
    return make("_StackPop", stack, dtype=dtypes.variant if elem_type is dtypes.resource else elem_type)


translates("Stack", "StackV2")(lambda *limit: make("_Stack"))
translates("StackPush", "StackPushV2")(lambda stack, value: make("_StackPush", stack, value))
translates("StackClose", "StackCloseV2", "TensorArrayCloseV3")(lambda handle: group(handle))


@translates("TensorArrayV3")
def _new(
    size: Tensor,
    *,
    dtype: dtypes.DType,
    element_shape: TensorShape,
    dynamic_size: bool = False,
    clear_after_read: bool = False,
    identical_element_shapes: bool = True,
) -> list[Tensor]:
    options = {"dynamic_size": dynamic_size, "clear_after_read": clear_after_read}
    options |= {"identical_element_shapes": identical_element_shapes}
    return [make("_TensorArray", size, dtype=dtype, element_shape=element_shape, **options)] * 2  # type: ignore[arg-type]


@translates("TensorArrayGradV3", takes_flow=True)
def _gradients(handle: Tensor, flow: Tensor, *, source: str) -> list[Tensor]:
    with control_dependencies([flow]):
        return [make("_GradientArray", handle, source=source), constant(0.0)]


def _is_gradient(handle: Tensor) -> bool:
    return handle.op.type == "IdentityN" and handle.op.inputs[0].op.type == "_GradientArray"


def _elements(handle: Tensor, flow: Tensor) -> Tensor:
    if flow.dtype is dtypes.variant and not _is_gradient(handle):
        return flow
    with control_dependencies([flow]):
        return identity(handle)


def _put(layout: str) -> Callable[..., Tensor]:
    def put(handle: Tensor, where: Tensor, value: Tensor, flow: Tensor) -> Tensor:
        written = make("_TensorArrayPut", _elements(handle, flow), where, value, layout=layout)
        if not _is_gradient(handle):
            return written
        with control_dependencies([written]):
            return constant(0.0)

    return put


def _get(layout: str) -> Callable[..., Tensor]:
    def get(handle: Tensor, where: Tensor, flow: Tensor, *, dtype: Any, element_shape: Any = _ANY_SHAPE) -> Tensor:
        elements = _elements(handle, flow)
        return make("_TensorArrayGet", elements, where, layout=layout, dtype=dtype, element_shape=element_shape)

    return get


translates("TensorArrayWriteV3", takes_flow=True)(_put("one"))
translates("TensorArrayScatterV3", takes_flow=True)(_put("rows"))
translates("TensorArrayReadV3", takes_flow=True)(_get("one"))
translates("TensorArrayGatherV3", takes_flow=True)(_get("rows"))
translates("TensorArraySizeV3", takes_flow=True)(lambda *pair: make("_TensorArraySize", _elements(*pair)))


@translates("TensorArraySplitV3", takes_flow=True)
def _split(handle: Tensor, value: Tensor, lengths: Tensor, flow: Tensor) -> Tensor:
    return _put("pieces")(handle, lengths, value, flow)


@translates("TensorArrayConcatV3", takes_flow=True)
def _concat(handle: Tensor, flow: Tensor, *, dtype: dtypes.DType, element_shape_except0: TensorShape) -> list[Tensor]:
    lengths, shape = make("_TensorArrayLengths", _elements(handle, flow)), [None] + element_shape_except0  # noqa: RUF005
    return [_get("pieces")(handle, lengths, flow, dtype=dtype, element_shape=shape), lengths]


# A TensorList is what a TensorArray becomes under TensorFlow's functional control flow.


def _shape_in(tensor: Tensor) -> TensorShape:
    sizes = constant_value(tensor)
    return _ANY_SHAPE if sizes is None or not sizes.ndim else TensorShape([None if n < 0 else n for n in sizes])


@translates("TensorListReserve")
def _reserve(shape: Tensor, size: Tensor, *, element_dtype: dtypes.DType) -> Tensor:
    return _new(size, dtype=element_dtype, element_shape=_shape_in(shape), dynamic_size=True)[0]


@translates("TensorListFromTensor")
def _from_rows(rows: Tensor, shape: Tensor) -> Tensor:
    count = array.shape(rows)[0]
    return make(
        "_TensorArrayPut", _reserve(shape, count, element_dtype=rows.dtype), math.range(count), rows, layout="rows"
    )


@translates("TensorListGetItem")
def _item(elements: Tensor, index: Tensor, shape: Tensor, *, element_dtype: dtypes.DType) -> Tensor:
    return _get("one")(elements, index, elements, dtype=element_dtype, element_shape=_shape_in(shape))


@translates("TensorListStack")
def _stack(elements: Tensor, shape: Tensor, *, element_dtype: dtypes.DType, num_elements: int) -> Tensor:
    indices = math.range(make("_TensorArraySize", elements) if num_elements < 0 else num_elements)
    return _get("rows")(elements, indices, elements, dtype=element_dtype, element_shape=_shape_in(shape))


@translates("TensorListSetItem")
def _set_item(elements: Tensor, index: Tensor, value: Tensor, *, resize_if_index_out_of_bounds: bool) -> Tensor:
    return make("_TensorArrayPut", elements, index, value, layout="one")


translate_each(TensorListLength=lambda elements: make("_TensorArraySize", elements))
