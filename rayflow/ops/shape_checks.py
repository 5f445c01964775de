"""`tf.debugging.assert_shapes`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rayflow.graph.defaults import control_dependencies, name_scope
from rayflow.graph.shapes import Dimension
from rayflow.graph.tensors import Operation, Tensor
from rayflow.ops import array, checks, math
from rayflow.ops.basic import group
from rayflow.ops.build import convert_to_tensor


def assert_shapes(
    shapes: Any, data: Any = None, summarize: int | None = None, message: str | None = None, name: str | None = None
) -> Operation:
    """An op that checks pairs of a tensor and its sizes. A static shape that does not fit is a ValueError at once.

    A size is a number, None or "." for any, or a symbol that must stand for one number throughout. A first size of
    `...` or "*" is any number of axes. A scalar counts as a vector of one.
    """
    assertions: list[Operation] = []
    bound: dict[Any, Any] = {}
    with name_scope(name, "assert_shapes"):
        for x, symbols in shapes.items() if isinstance(shapes, Mapping) else shapes:
            if symbols is None:
                continue
            x, symbols = convert_to_tensor(x), [s.value if isinstance(s, Dimension) else s for s in symbols]
            is_open = bool(symbols) and symbols[0] in (..., "*")
            symbols = symbols[is_open:]
            if any(symbol in (..., "*") for symbol in symbols):
                raise ValueError(f"Only the first size of {x.name} may stand for any number of axes.")
            if is_open:
                rank = checks.assert_rank_at_least(x, len(symbols), data, summarize, message)
            else:
                ranks = [len(symbols)] if len(symbols) > 1 else [0, 1]
                rank = checks.assert_rank_in(x, ranks, data, summarize, message)
            assertions.append(rank)
            for axis, symbol in enumerate(symbols if is_open else symbols or [1], -max(len(symbols), 1)):
                if symbol is None or symbol == ".":
                    continue
                with control_dependencies([rank]):
                    size = _size(x, axis)
                wanted = int(symbol) if str(symbol).isdecimal() else bound.setdefault(symbol, size)
                problem = f"{message or ''} Axis {axis} of {x.name} must have the size {symbol!r}, which is".lstrip()
                if not (isinstance(size, int) and isinstance(wanted, int)):
                    shown = [problem, wanted, "but has", size] if data is None else data
                    assertions.append(checks.Assert(math.equal(size, wanted), shown, summarize))
                elif size != wanted:
                    raise ValueError(f"{problem} {wanted}, but has {size}.")
        return group(assertions)


def _size(x: Tensor, axis: int) -> Any:
    """The size of an axis that is counted from the end: a number if it is known, or else a tensor."""
    known = [1, *x.shape.as_list()][axis] if x.shape.ndims is not None else None
    return array.concat([[1], array.shape(x)], 0)[axis] if known is None else known
