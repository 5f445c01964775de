"""Variables of both of TensorFlow's kinds, which are one kind here, and the older queues, readers and tables."""

from __future__ import annotations

from typing import Any

from rayflow.graph.registry import OP_DEFS
from rayflow.graph.tensors import Tensor
from rayflow.interchange.signatures import signature_of
from rayflow.interchange.translations.table import RENAMED, translate_each, translates
from rayflow.ops import array, lookup, serializing  # noqa: F401

RENAMED |= {
    "AssignAddVariableOp": "AssignAdd",
    "AssignSubVariableOp": "AssignSub",
    "AssignVariableOp": "Assign",
    "VarHandleOp": "VariableV2",
    "VarIsInitializedOp": "IsVariableInitialized",
    "Variable": "VariableV2",
}
RENAMED |= {f"Resource{op_type}": op_type for op_type in OP_DEFS if signature_of(f"Resource{op_type}")}
RENAMED |= {
    op_type.removesuffix("V2"): op_type
    for op_type in OP_DEFS
    if op_type.endswith("V2") and any(word in op_type for word in ("Queue", "Reader", "Table"))
}

translate_each(VariableShape=lambda variable, *, out_type: array.shape(variable, out_type=out_type))


@translates("ResourceGather")
def _gather(variable: Tensor, indices: Tensor, *, batch_dims: int) -> Any:
    return array.gather(variable, indices, axis=batch_dims, batch_dims=batch_dims)
