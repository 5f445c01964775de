"""Python functions as ops."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from rayflow.graph import dtypes
from rayflow.graph.registry import Effect, define_op
from rayflow.graph.tensors import Operand
from rayflow.kernels.driver import DriverFunction
from rayflow.kernels.py_func import call_on_arrays
from rayflow.ops.build import make_op

__all__ = ["py_func"]

# Neither is folded or shared: users call `stateful=False` what only needs no closure of the driver's.
for _type in ("PyFunc", "PyFuncStateless"):
    define_op(
        _type,
        "any*",
        outputs=lambda *inputs, function, Tout: [(dtype, None) for dtype in Tout],  # noqa: N803
        effect=Effect.STATEFUL,
        costly=True,
    )


def py_func(
    func: Callable[..., Any],
    inp: Iterable[Any],
    Tout: Any,  # noqa: N803
    stateful: bool = True,
    name: str | None = None,
) -> Any:
    """An op that calls `func` on NumPy values and gives tensors of the dtypes `Tout`, of unknown shape.

    A stateful function runs in the driver, where its closure lives. With `stateful=False`, a copy of it runs on
    the op's device.
    """
    if not callable(func):
        raise TypeError(f"func must be callable, not {func!r}.")
    if isinstance(inp, (Operand, str, bytes)) or not isinstance(inp, Iterable):
        raise TypeError(f"inp must be a list of tensors, not {inp!r}. Write [x] for one.")
    several = isinstance(Tout, (list, tuple))
    types = tuple(map(dtypes.as_dtype, Tout if several else [Tout]))
    call = partial(call_on_arrays, func, [np.dtype(dtype.as_numpy_dtype) for dtype in types])
    op_type, function = ("PyFunc", DriverFunction(call)) if stateful else ("PyFuncStateless", call)
    op = make_op(op_type, *inp, name=name, function=function, Tout=types)
    return op if not types else list(op.outputs) if several else op.outputs[0]
