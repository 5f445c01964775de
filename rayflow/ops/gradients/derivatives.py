"""`gradients` and `hessians`."""

from __future__ import annotations

import enum
from contextlib import nullcontext
from typing import Any

from rayflow.graph import nest
from rayflow.graph.collector import collector_paused
from rayflow.graph.defaults import colocate_with, name_scope
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, control
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.gradients.backprop import Backprop
from rayflow.ops.gradients.sums import zero_gradient
from rayflow.ops.indexed_slices import IndexedSlices, convert_to_tensor_or_indexed_slices

# The collection of (tensor, the gradient that it started with), from which a training log learns what the loss is.
SEEDS = ("gradient seeds",)


class AggregationMethod:
    """Accepted by `gradients`, which always sums in one fixed order."""

    ADD_N = DEFAULT = 0
    EXPERIMENTAL_TREE = 1
    EXPERIMENTAL_ACCUMULATE_N = 2


class UnconnectedGradients(enum.Enum):
    """What `gradients` gives for a tensor that the outputs do not depend on."""

    NONE = "none"
    ZERO = "zero"


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


@collector_paused()
def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str = "gradients",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: Any = None,
    stop_gradients: Any = None,
    unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
) -> list[Any]:
    """The gradient of the sum of `ys` for each of `xs`: a tensor, IndexedSlices, or None if there is none.

    Args:
        ys: A tensor, or a list of them.
        xs: A tensor or Variable, or a list of them.
        grad_ys: A weight for each element of `ys`. By default ones.
        name: The scope of the new ops.
        colocate_gradients_with_ops: Put each op's gradient on the op's device.
        gate_gradients: Finish all of an op's gradients before any is used.
        aggregation_method: See `AggregationMethod`.
        stop_gradients: Tensors to treat as constants.
        unconnected_gradients: `"zero"` gives zeros in place of None.
    """
    unconnected = UnconnectedGradients(unconnected_gradients)
    if aggregation_method not in (None, 0, 1, 2):
        raise ValueError(f"aggregation_method must be None or one of tf.AggregationMethod, not {aggregation_method!r}.")
    ys, xs = _as_list(ys), _as_list(xs)
    if any(map(nest.is_nested, xs)):
        raise TypeError("xs must be a flat list of tensors and Variables. Join its lists into one.")
    grad_ys = [None] * len(ys) if grad_ys is None else _as_list(grad_ys)
    if len(grad_ys) != len(ys):
        raise ValueError(f"grad_ys has {len(grad_ys)} entries for {len(ys)} ys. Give one for each, or None.")
    with name_scope(name, "gradients", ys + xs):
        outputs, sources = [convert_to_tensor(y) for y in ys], [convert_to_tensor(x) for x in xs]
        stops = {convert_to_tensor(stop).op for stop in _as_list([] if stop_gradients is None else stop_gradients)}
        seeds = [(y, _seed(y, g, colocate_gradients_with_ops)) for y, g in zip(outputs, grad_ys, strict=True)]
        for y, seed in seeds:
            y.graph.get_collection_ref(SEEDS).append((y, seed))
        found = Backprop(colocate_gradients_with_ops, bool(gate_gradients), stops)(seeds, sources)
        if unconnected is UnconnectedGradients.ZERO:
            return [zero_gradient(x) if g is None else g for x, g in zip(sources, found, strict=True)]
        return found


def _seed(y: Tensor, given: Any, colocate: bool) -> Any:
    if given is None:
        if y.dtype.is_complex:
            raise TypeError(f"{y.name} is complex, so it needs grad_ys.")
        with colocate_with(y) if colocate else nullcontext():
            return array.ones_like(y, name="grad_ys")
    if isinstance(given, (Tensor, IndexedSlices)) and given.dtype is not y.dtype:
        raise TypeError(f"grad_ys is {given.dtype.name} for {y}. Convert it with tf.cast.")
    given = convert_to_tensor_or_indexed_slices(given, y.dtype)
    if isinstance(given, IndexedSlices):
        return given
    # TF1's gradient functions broadcast what they are given. Programs pass a scalar, a row, or a list of one tensor.
    if None not in (given.shape.ndims, y.shape.ndims) and len(given.shape) > len(y.shape):
        given = array.squeeze(given, list(range(len(given.shape) - len(y.shape))))
    return array.broadcast_to(given, array.shape(y), name="grad_ys")


def hessians(
    ys: Any,
    xs: Any,
    name: str = "hessians",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: Any = None,
) -> list[Tensor]:
    """The second derivatives of the sum of `ys` for each of `xs`, with the shape of that x twice over."""
    options: dict[str, Any] = {
        "colocate_gradients_with_ops": colocate_gradients_with_ops,
        "gate_gradients": gate_gradients,
        "unconnected_gradients": UnconnectedGradients.ZERO,
    }

    def hessian(x: Tensor, gradient: Any) -> Tensor:
        flat = array.reshape(gradient, [-1])
        _, rows = control.while_loop(
            lambda at, _: at < array.size(x),
            lambda at, rows: (at + 1, rows.write(at, convert_to_tensor(gradients(flat[at], x, **options)[0]))),
            (0, control.TensorArray(x.dtype, array.size(x))),
        )
        return array.reshape(rows.stack(), array.concat([array.shape(x), array.shape(x)], 0))

    with name_scope(name, "hessians", _as_list(ys) + _as_list(xs)):
        sources = [convert_to_tensor(x) for x in _as_list(xs)]
        return list(map(hessian, sources, gradients(ys, sources, **options)))
