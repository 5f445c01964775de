"""A graph's collections, as a MetaGraphDef holds them."""

from __future__ import annotations

import logging
import numbers
from collections.abc import Callable, Iterator
from typing import Any

from tensorboard.compat.proto.variable_pb2 import VariableDef

from rayflow.ckpt.foreign.messages import QueueRunnerDef
from rayflow.errors import error_code_from_exception_type
from rayflow.graph.defaults import GraphKeys
from rayflow.graph.graph import Graph
from rayflow.graph.tensors import Operation, Tensor
from rayflow.ops.variables import Variable
from rayflow.queues.runners import QueueRunner

_log = logging.getLogger("rayflow")

# TensorFlow has whole Variables in these. In any other, a Variable is just its tensor.
_OF_VARIABLES = frozenset(
    {GraphKeys.GLOBAL_STEP, GraphKeys.GLOBAL_VARIABLES, GraphKeys.LOCAL_VARIABLES, GraphKeys.MODEL_VARIABLES}
    | {GraphKeys.METRIC_VARIABLES, GraphKeys.MOVING_AVERAGE_VARIABLES, GraphKeys.TRAINABLE_VARIABLES}
)
# What TensorFlow needs to go on building its own control flow, and its Savers.
_LEFT_OUT = frozenset({"cond_context", "while_context", GraphKeys.SAVERS, GraphKeys.SAVEABLE_OBJECTS})


def variable_def_of(variable: Variable, rename: Callable[[str], str] = str) -> Any:
    """The VariableDef of a Variable."""
    definition = VariableDef(
        variable_name=rename(variable.name),
        initializer_name=rename(variable.initializer.name),
        initial_value_name=rename(variable.initial_value.name),
        snapshot_name=rename(variable.name),
        trainable=variable.trainable,
    )
    if info := variable._save_slice_info:
        definition.save_slice_info_def.MergeFrom(
            type(definition.save_slice_info_def)(**{**vars(info), "full_name": rename(info.full_name)})
        )
    return definition


def _runner_def_of(runner: QueueRunner, rename: Callable[[str], str]) -> Any:
    return QueueRunnerDef(
        queue_name=rename(runner.name),
        enqueue_op_name=[rename(op.name) for op in runner.enqueue_ops],
        close_op_name=rename(runner.close_op.name),
        cancel_op_name=rename(runner.cancel_op.name),
        queue_closed_exception_types=map(error_code_from_exception_type, runner.queue_closed_exception_types),
    )


def _entry(key: str, item: Any, rename: Callable[[str], str]) -> tuple[str, Any]:
    """Which list of a CollectionDef an item goes in, and as what."""
    if isinstance(item, Variable) and key in _OF_VARIABLES:
        return "bytes_list", variable_def_of(item, rename).SerializeToString()
    if isinstance(item, QueueRunner):
        return "bytes_list", _runner_def_of(item, rename).SerializeToString()
    if isinstance(item, (Operation, Tensor, Variable)):
        return "node_list", rename(item.name)
    if isinstance(item, (str, bytes)):
        return "bytes_list", item.encode() if isinstance(item, str) else item
    if isinstance(item, numbers.Real):
        return ("int64_list", int(item)) if isinstance(item, numbers.Integral) else ("float_list", float(item))
    return "", None


def write_collections(meta_graph: Any, graph: Graph, keys: list[str], prefix: str) -> None:
    """Add these collections, with what lies under the name scope `prefix`, which is taken off."""
    for key in keys:
        items = [item for item in graph.get_collection(key) if getattr(item, "name", prefix).startswith(prefix)]
        entries = [_entry(key, item, lambda name: name.removeprefix(prefix)) for item in items]
        kinds = {kind for kind, _ in entries}
        if key in _LEFT_OUT or not entries:
            continue
        if len(kinds) > 1 or "" in kinds:
            _log.warning(
                "The collection %r is left out of the MetaGraph, which holds only items of one plain kind.", key
            )
        else:
            getattr(meta_graph.collection_def[key], kinds.pop()).value.extend(value for _, value in entries)


def read_collections(meta_graph: Any, element: Callable[[str], Any], scope: str) -> Iterator[tuple[str, Any]]:
    """Each collection's key with each of its items. `element` finds a tensor or an op by its name in the file."""
    variables: dict[str, Variable] = {}
    collections = meta_graph.collection_def
    # Old files do not say in a Variable's own entry that it is trainable, so that collection goes first.
    for key in sorted(collections.keys() - _LEFT_OUT, key=lambda key: (key != GraphKeys.TRAINABLE_VARIABLES, key)):
        kind = collections[key].WhichOneof("kind")
        for value in getattr(collections[key], kind).value if kind else ():
            if kind == "bytes_list" and key in _OF_VARIABLES:
                definition = VariableDef.FromString(value)
                if definition.variable_name not in variables:
                    definition.trainable |= key == GraphKeys.TRAINABLE_VARIABLES
                    variables[definition.variable_name] = _variable(definition, element, scope)
                value = variables[definition.variable_name]
            elif kind == "bytes_list" and key == GraphKeys.QUEUE_RUNNERS:
                value = QueueRunner(queue_runner_def=QueueRunnerDef.FromString(value), import_scope=scope)
            elif kind == "node_list":
                value = element(value)
            yield key, value


def _variable(definition: Any, element: Callable[[str], Any], scope: str) -> Variable:
    """Names may have changed on the way in, if the graph had them already."""
    for field in ("variable_name", "initializer_name", "initial_value_name"):
        if name := getattr(definition, field):
            setattr(definition, field, element(name).name)
    if scope and definition.HasField("save_slice_info_def"):
        definition.save_slice_info_def.full_name = f"{scope}/{definition.save_slice_info_def.full_name}"
    return Variable(variable_def=definition)
