"""Ops in place of the nodes that cannot run here. The rest of their graph can, and their outputs can be fed."""

from __future__ import annotations

from typing import Any, NoReturn

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import get_default_graph
from rayflow.graph.registry import Effect, define_op
from rayflow.graph.tensors import Operation, Tensor
from rayflow.interchange.nodes import Node
from rayflow.interchange.signatures import signature_of
from rayflow.kernels import imported  # noqa: F401


class Unavailable(Exception):  # noqa: N818
    """Why a node that is in order cannot run here."""


def _refuse_gradient(op: Operation, *gradients: Any) -> NoReturn:
    raise LookupError(f"{op.name!r} has no gradient: {op._attrs['reason']}.")


define_op(
    "_Unavailable",
    "any*",
    outputs=lambda *inputs, types, **attrs: [(dtype, None) for dtype in types],
    gradient=_refuse_gradient,
    effect=Effect.STATEFUL,
)


def is_unavailable(op: Operation) -> bool:
    """Whether an op is such a stand-in."""
    return op.type == "_Unavailable"


def unavailable(node: Node, inputs: list[Tensor], reason: str, name: str | None) -> Operation:
    """The stand-in for a node. Running it raises UnimplementedError with the reason."""
    signature, attrs = signature_of(node.type), node.own_attrs()
    if "outputs" in node.notes:
        types = [dtypes.as_dtype(name) for name in node.notes["outputs"]]
    elif signature is not None:
        attrs = node.attrs() | attrs
        types = [dtype for listed in signature.output_dtypes(attrs).values() for dtype in listed]
    else:
        raise ValueError(reason)
    # It takes only the values that a gradient might reach it through. Handles would tie it to their devices.
    values = [tensor for tensor in inputs if tensor.dtype in dtypes.INEXACT and set(types) & dtypes.INEXACT]
    own = {"types": tuple(types), "reason": reason, "op_type": node.type}
    op = get_default_graph()._add_op("_Unavailable", values, name, own)
    if node.type.startswith("IteratorGetNext"):
        for tensor, shape in zip(op.outputs, attrs.get("output_shapes", ()), strict=False):
            tensor.set_shape(shapes.as_sizes(shape))
    return op
