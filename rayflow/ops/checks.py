"""Ops that check values while a graph runs, or show them.

An assertion is an op, which checks nothing unless a run needs it: put it in `tf.control_dependencies`. One that
is sure to fail raises when it is built.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from rayflow.errors import InvalidArgumentError
from rayflow.graph import dtypes
from rayflow.graph.defaults import name_scope
from rayflow.graph.dtypes import DType
from rayflow.graph.registry import Effect, Sample, define_op
from rayflow.graph.tensors import Operand, Operation, Tensor, attrs_of, sizes_of
from rayflow.kernels.checks import failure_message
from rayflow.kernels.precision import float_info
from rayflow.ops import array, math, sparse
from rayflow.ops.basic import no_op, same_shape
from rayflow.ops.build import convert_to_tensor, convert_together, make, make_op, make_resource, renamed_argument
from rayflow.ops.callables import documented
from rayflow.ops.static import constant_value

__all__ = [
    "Assert",
    "Print",
    "assert_equal",
    "assert_greater",
    "assert_greater_equal",
    "assert_integer",
    "assert_less",
    "assert_less_equal",
    "assert_near",
    "assert_negative",
    "assert_non_negative",
    "assert_non_positive",
    "assert_none_equal",
    "assert_positive",
    "assert_proper_iterable",
    "assert_rank",
    "assert_rank_at_least",
    "assert_rank_in",
    "assert_same_float_dtype",
    "assert_scalar",
    "assert_type",
    "check_numerics",
    "is_non_decreasing",
    "is_numeric_tensor",
    "is_strictly_increasing",
    "verify_tensor_all_finite",
]

_COMPARISONS: dict[str, Callable[..., Any]] = {
    "Equal": operator.eq,
    "NotEqual": operator.ne,
    "Less": operator.lt,
    "LessEqual": operator.le,
    "Greater": operator.gt,
    "GreaterEqual": operator.ge,
}


def _check_gradient(op: Operation, gradient: Tensor) -> list[Tensor]:
    return [check_numerics(gradient, f"In the gradient of {op.name}: {attrs_of(op)['message']}")]


define_op("Assert", "bool any*", effect=Effect.STATEFUL)
define_op(
    "CheckNumerics",
    "T",
    types=dtypes.FLOATS,
    shape=same_shape,
    gradient=_check_gradient,
    samples=[Sample((2, 3), message="x")],
)
define_op(
    "Print",
    "T any*",
    shape=same_shape,
    gradient=lambda op, gradient: [gradient] + [None] * (len(op.inputs) - 1),
    keeps_sparse=True,
    effect=Effect.STATEFUL,
)
define_op("_PrintCount", dtype=dtypes.resource, shape=lambda **attrs: (), effect=Effect.RESOURCE)
define_op(
    "_PrintFirst",
    "resource T any*",
    shape=lambda runs, x, *data, **attrs: sizes_of(x),
    gradient=lambda op, gradient: [None, gradient] + [None] * (len(op.inputs) - 2),
    keeps_sparse=True,
    effect=Effect.STATEFUL,
)


def _element_limit(summarize: int | None) -> int:
    return 3 if summarize is None else int(summarize)


def _listed(data: Any) -> Sequence[Any]:
    if not isinstance(data, (list, tuple)):
        raise TypeError(f"`data` must be a list of the tensors to show, not {data!r:.200}. Put it in brackets.")
    return data


def Assert(condition: Any, data: Any, summarize: int | None = None, name: str | None = None) -> Operation:  # noqa: N802
    """An op that raises InvalidArgumentError unless `condition` holds, and shows `summarize` elements of each datum."""
    with name_scope(name, "Assert", [condition, data]):
        return make_op("Assert", condition, *_listed(data), summarize=_element_limit(summarize))


def Print(  # noqa: N802
    input_: Any,
    data: Any,
    message: str | None = None,
    first_n: int | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`input_`, from an op that writes `data` to standard error each time it runs, or the `first_n` times."""
    attrs: dict[str, Any] = {"message": message or "", "summarize": _element_limit(summarize)}
    with name_scope(name, "Print", [input_, data]) as scope:
        if first_n is None or first_n < 0:
            return make("Print", input_, *_listed(data), name=scope, **attrs)
        runs = make_resource("_PrintCount")
        return make("_PrintFirst", runs, input_, *_listed(data), first_n=int(first_n), name=scope, **attrs)


def check_numerics(tensor: Any, message: str, name: str | None = None) -> Tensor:
    """The tensor, from an op that raises InvalidArgumentError if it or its gradient holds a NaN or an infinity."""
    return make("CheckNumerics", tensor, message=message, name=name)


def verify_tensor_all_finite(
    t: Any = None, msg: str | None = None, name: str | None = None, x: Any = None, message: str | None = None
) -> Tensor:
    """`check_numerics`, under another name."""
    text = renamed_argument("message", message, "msg", msg)
    return check_numerics(renamed_argument("x", x, "t", t), text or "", name or "VerifyFinite")


def _assert_all(holds: Tensor, data: Any, summarize: int | None, message: str | None) -> Operation:
    return Assert(math.reduce_all(holds), [*([message] if message else []), *_listed(data)], summarize)


def _described(claim: str, **operands: Tensor) -> list[Any]:
    """The data of an assertion that was given none."""
    named = [item for letter, tensor in operands.items() for item in (f"{letter} ({tensor.name}) =", tensor)]
    return [f"Condition {claim} did not hold element-wise:", *named]


def _assert_compares(
    op_type: str, x: Tensor, y: Tensor, data: Any, summarize: int | None, message: str | None
) -> Operation:
    assertion = _assert_all(make(op_type, x, y), data, summarize, message)
    values = [constant_value(x), constant_value(y)]
    if all(value is not None for value in values) and not np.all(_COMPARISONS[op_type](*values)):
        shown = [(tensor, constant_value(tensor)) for tensor in assertion.inputs[1:]]
        known = [np.array(tensor.name) if value is None else value for tensor, value in shown]
        raise InvalidArgumentError(None, None, failure_message(known, _element_limit(summarize)))
    return assertion


def _named(function: Callable[..., Operation], name: str, claim: str) -> Callable[..., Operation]:
    doc = f"An op that raises InvalidArgumentError unless `{claim}` holds for every element."
    return documented(function, name, doc)


def _binary(default_name: str, op_type: str, claim: str) -> Callable[..., Operation]:
    def assertion(
        x: Any,
        y: Any,
        data: Any = None,
        summarize: int | None = None,
        message: str | None = None,
        name: str | None = None,
    ) -> Operation:
        with name_scope(name, default_name, [x, y]):
            x, y = convert_together(x, y)
            data = _described(claim, x=x, y=y) if data is None else data
            return _assert_compares(op_type, x, y, data, summarize, message)

    return _named(assertion, default_name, claim)


def _unary(default_name: str, op_type: str, claim: str) -> Callable[..., Operation]:
    def assertion(
        x: Any, data: Any = None, summarize: int | None = None, message: str | None = None, name: str | None = None
    ) -> Operation:
        with name_scope(name, default_name, [x]):
            x, zero = convert_together(x, 0)
            data = _described(claim, x=x) if data is None else data
            return _assert_compares(op_type, x, zero, data, summarize, message)

    return _named(assertion, default_name, claim)


assert_equal = _binary("assert_equal", "Equal", "x == y")
assert_none_equal = _binary("assert_none_equal", "NotEqual", "x != y")
assert_less = _binary("assert_less", "Less", "x < y")
assert_less_equal = _binary("assert_less_equal", "LessEqual", "x <= y")
assert_greater = _binary("assert_greater", "Greater", "x > y")
assert_greater_equal = _binary("assert_greater_equal", "GreaterEqual", "x >= y")
assert_positive = _unary("assert_positive", "Greater", "x > 0")
assert_negative = _unary("assert_negative", "Less", "x < 0")
assert_non_negative = _unary("assert_non_negative", "GreaterEqual", "x >= 0")
assert_non_positive = _unary("assert_non_positive", "LessEqual", "x <= 0")


def assert_near(
    x: Any,
    y: Any,
    rtol: Any = None,
    atol: Any = None,
    data: Any = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """An op that checks `|x - y| <= atol + rtol * |y|`. Each tolerance is ten times the dtype's epsilon by default."""
    with name_scope(name, "assert_near", [x, y, rtol, atol]):
        x, y = convert_together(x, y)
        if x.dtype not in dtypes.INEXACT:
            raise TypeError(f"tf.assert_near compares floats, not {x.dtype.name}. Use tf.assert_equal.")
        real = x.dtype.real_dtype
        default = 10 * float(float_info(real.as_numpy_dtype).eps)
        rtol, atol = (convert_to_tensor(default if given is None else given, real) for given in (rtol, atol))
        if data is None:
            data = _described("|x - y| <= atol + rtol * |y|", x=x, y=y, rtol=rtol, atol=atol)
        return _assert_all(abs(x - y) <= atol + rtol * abs(y), data, summarize, message)


def _prefixed(message: str | None, text: str) -> str:
    return f"{message}. {text}" if message else text


def _as_checked(x: Any) -> Any:
    return x if isinstance(x, sparse.SparseTensor) else convert_to_tensor(x)


def _assert_rank(
    x: Any, ranks: Sequence[Any], op_type: str, wording: str, data: Any, summarize: int | None, message: str | None
) -> Operation:
    """Check that the rank of `x` compares so with one of `ranks`."""
    x, wanted = _as_checked(x), [convert_to_tensor(rank) for rank in ranks]
    for rank in wanted:
        assert_type(rank, dtypes.int32)
        if sizes_of(rank):
            raise ValueError(f"A rank must be a scalar, but {rank} is not.")
    known = [constant_value(rank) for rank in wanted]
    claim = f"Tensor {getattr(x, 'name', 'x')} must have rank{wording}"
    if x.shape.ndims is not None and all(rank is not None for rank in known):
        if not any(_COMPARISONS[op_type](x.shape.ndims, rank) for rank in known):
            raise ValueError(_prefixed(message, f"{claim} {' or '.join(map(str, known))}, but has shape {x.shape}."))
        return no_op("static_checks_determined_all_ok")
    holds = math.reduce_any(make(op_type, array.rank(x), array.stack(wanted)))
    data = [claim, *wanted, "but has shape", array.shape(x)] if data is None else data
    return _assert_all(holds, data, summarize, message)


def assert_rank(
    x: Any, rank: Any, data: Any = None, summarize: int | None = None, message: str | None = None, name: Any = None
) -> Operation:
    """An op that checks that `x` has this rank. A static shape that does not is a ValueError at once."""
    with name_scope(name, "assert_rank", [x, rank]):
        return _assert_rank(x, [rank], "Equal", "", data, summarize, message)


def assert_rank_at_least(
    x: Any, rank: Any, data: Any = None, summarize: int | None = None, message: str | None = None, name: Any = None
) -> Operation:
    """Like `assert_rank`, but a higher rank passes too."""
    with name_scope(name, "assert_rank_at_least", [x, rank]):
        return _assert_rank(x, [rank], "GreaterEqual", " at least", data, summarize, message)


def assert_rank_in(
    x: Any, ranks: Any, data: Any = None, summarize: int | None = None, message: str | None = None, name: Any = None
) -> Operation:
    """Like `assert_rank`, but any of these ranks passes."""
    with name_scope(name, "assert_rank_in", [x]):
        return _assert_rank(x, list(ranks), "Equal", "", data, summarize, message)


def assert_type(tensor: Any, tf_type: Any, message: str | None = None, name: str | None = None) -> Operation:
    """Raise TypeError unless the tensor has this dtype. The op that it returns does nothing."""
    with name_scope(name, "assert_type", [tensor]):
        tensor, wanted = _as_checked(tensor), dtypes.as_dtype(tf_type)
        if tensor.dtype is not wanted:
            raise TypeError(_prefixed(message, f"{tensor} must have dtype {wanted.name}."))
        return no_op("statically_determined_correct_type")


def assert_integer(x: Any, message: str | None = None, name: str | None = None) -> Operation:
    """Raise TypeError unless the tensor holds integers. The op that it returns does nothing."""
    with name_scope(name, "assert_integer", [x]):
        x = convert_to_tensor(x)
        if not x.dtype.is_integer:
            raise TypeError(_prefixed(message, f"{x} must have an integer dtype."))
        return no_op("statically_determined_was_integer")


def assert_scalar(tensor: Any, name: str | None = None, message: str | None = None) -> Tensor:
    """The tensor, or a ValueError unless its static shape is a scalar's."""
    tensor = convert_to_tensor(tensor, name=name or "assert_scalar")
    if sizes_of(tensor) != ():
        raise ValueError(_prefixed(message, f"{tensor.name} must be a scalar, but has shape {tensor.shape}."))
    return tensor


def assert_same_float_dtype(tensors: Iterable[Any] | None = None, dtype: Any = None) -> DType:
    """The float dtype that all of the tensors have, and `dtype` is: float32 if there are none. Else a ValueError."""
    found = {tensor.dtype for tensor in tensors or () if tensor is not None}
    found |= set() if dtype is None else {dtypes.as_dtype(dtype)}
    if len(found) > 1 or not found <= dtypes.FLOATS:
        raise ValueError(f"Expected one floating-point dtype, but got {sorted(kind.name for kind in found)}.")
    return found.pop() if found else dtypes.float32


def assert_proper_iterable(values: Any) -> None:
    """Raise TypeError unless `values` is a collection, and not one tensor, array or string."""
    single = (Operand, sparse.SparseTensor, np.ndarray, str, bytes)
    if isinstance(values, single) or not isinstance(values, Iterable):
        raise TypeError(f"Expected a list or another collection, but got a {type(values).__name__}.")


def is_numeric_tensor(tensor: Any) -> bool:
    """Whether it is a tensor of numbers."""
    return isinstance(tensor, Tensor) and tensor.dtype in dtypes.NUMBERS


def _is_ordered(op_type: str, x: Any) -> Tensor:
    flat = array.reshape(x, [-1])
    return math.reduce_all(make(op_type, flat[:-1], flat[1:]))


def is_non_decreasing(x: Any, name: str | None = None) -> Tensor:
    """Whether no element, in row-major order, is less than the one before."""
    with name_scope(name, "is_non_decreasing", [x]):
        return _is_ordered("LessEqual", x)


def is_strictly_increasing(x: Any, name: str | None = None) -> Tensor:
    """Whether each element, in row-major order, is greater than the one before."""
    with name_scope(name, "is_strictly_increasing", [x]):
        return _is_ordered("Less", x)
