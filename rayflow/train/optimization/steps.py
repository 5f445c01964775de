"""The global step: the Variable that counts training steps."""

from __future__ import annotations

from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import GraphKeys, get_default_graph
from rayflow.graph.graph import Graph
from rayflow.graph.registry import Effect
from rayflow.graph.tensors import Operand, Operation
from rayflow.ops.variables import Variable, VariableAggregation, get_variable, zeros_initializer
from rayflow.ops.variables.graph_state import state_of
from rayflow.ops.variables.initial_values import Owners

__all__ = ["assert_global_step", "create_global_step", "get_global_step", "get_or_create_global_step", "global_step"]


def global_step(sess: Any, global_step_tensor: Any) -> int:
    """The step's value in a session."""
    return int(sess.run(global_step_tensor))


def assert_global_step(global_step_tensor: Any) -> None:
    """Raise TypeError unless it is a Variable or tensor that holds one integer."""
    tensor = global_step_tensor._as_tensor() if isinstance(global_step_tensor, Operand) else None
    if tensor is None or not tensor.dtype.is_integer or (tensor.shape.ndims and tensor.shape.is_fully_defined()):
        raise TypeError(f"The global step must be an integer scalar, but it is {global_step_tensor!r}.")


def get_global_step(graph: Graph | None = None) -> Any:
    """The one item of `GraphKeys.GLOBAL_STEP`, or else whatever is named `global_step`, or else None."""
    graph = graph or get_default_graph()
    found = graph.get_collection(GraphKeys.GLOBAL_STEP)
    if not found:
        try:
            tensor = graph.get_tensor_by_name("global_step:0")
        except KeyError:
            return None
        found = [state_of(graph, Owners).get(tensor, tensor)]
    if len(found) > 1:
        return None
    assert_global_step(found[0])
    return found[0]


def create_global_step(graph: Graph | None = None) -> Variable:
    """Make the global step, an int64 that starts at 0."""
    graph = graph or get_default_graph()
    if get_global_step(graph) is not None:
        raise ValueError("The global_step already exists. Use tf.train.get_or_create_global_step().")
    with graph.as_default():
        return get_variable(
            GraphKeys.GLOBAL_STEP,
            shape=(),
            dtype=dtypes.int64,
            initializer=zeros_initializer,
            trainable=False,
            collections=[GraphKeys.GLOBAL_VARIABLES, GraphKeys.GLOBAL_STEP],
            aggregation=VariableAggregation.ONLY_FIRST_REPLICA,
        )


def get_or_create_global_step(graph: Graph | None = None) -> Any:
    """The global step, which is made if there is none."""
    step = get_global_step(graph)
    return create_global_step(graph) if step is None else step


def updates_of(step: Any) -> list[Operation]:
    """The ops that change a global step, but for its initializer."""
    writers = [op for op in step.graph.as_graph_element(step).consumers() if op._def.effect is Effect.WRITES]
    return [op for op in writers if op is not getattr(step, "initializer", None)]
