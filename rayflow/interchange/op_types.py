"""The types of op that a graph file may have. Importing this defines those that `import rayflow` leaves for later."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import rayflow.ops.linalg.tridiagonal
import rayflow.queues.accumulators
import rayflow.summary  # noqa: F401
from rayflow import _lazy
from rayflow.graph.registry import OP_DEFS
from rayflow.interchange.calls import CALL_TYPES
from rayflow.interchange.flow import FLOW_TYPES
from rayflow.interchange.signatures import signature_of
from rayflow.interchange.translations import RENAMED, TRANSLATIONS

_lazy.load("rayflow.parallel.ops")  # By name, since that package is built on this one's row.

# A Saver has no ops in rayflow, so nothing needs those that TensorFlow's had.
SAVER_TYPES = frozenset(
    {"MergeV2Checkpoints", "Restore", "RestoreSlice", "RestoreV2", "Save", "SaveSlices", "SaveV2", "ShardedFilename"}
    | {"ShardedFilespec"}
)


def all_nodes(graph_def: Any) -> Iterator[Any]:
    """The NodeDefs of a graph and of its functions."""
    yield from graph_def.node
    for function in graph_def.library.function:
        yield from function.node_def


def unknown_types(graph_def: Any) -> list[str]:
    """The types of op in a graph that neither TensorFlow nor rayflow has."""
    types = {node.op for node in all_nodes(graph_def)} - {each.signature.name for each in graph_def.library.function}
    return sorted(op_type for op_type in types if op_type not in OP_DEFS and signature_of(op_type) is None)


def lacking_types(graph_def: Any) -> list[str]:
    """The types of op in a graph that TensorFlow has, and that cannot run here."""
    types = {node.op for node in graph_def.node if signature_of(node.op)} - SAVER_TYPES - FLOW_TYPES - CALL_TYPES
    return sorted(types.difference(OP_DEFS, RENAMED, TRANSLATIONS))
