"""Rarely used functions of `tf` that are built on the rest."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import rayflow as tf
from rayflow.data.copying import Copier
from rayflow.graph import nest
from rayflow.graph.tensors import Tensor, is_variable, sizes_of
from rayflow.ops.control.functions import trace_function


def numpy_function(func: Callable[..., Any], inp: Sequence[Any], Tout: Any, name: str | None = None) -> Any:  # noqa: N803
    """A stateful `tf.py_func`."""
    return tf.py_func(func, inp, Tout, name=name)


def add_check_numerics_ops() -> tf.Operation:
    """An op that fails on the first float tensor of the graph, in the order of creation, that has a NaN or an Inf."""
    graph = tf.get_default_graph()
    last: list[Any] = []
    for tensor in [tensor for op in graph.get_operations() for tensor in op.outputs]:
        if tensor.dtype.is_floating and not is_variable(tensor):
            if not graph.is_fetchable(tensor):
                raise ValueError(
                    "add_check_numerics_ops cannot see inside tf.cond or tf.while_loop. Use check_numerics."
                )
            with tf.control_dependencies(last):
                last = [tf.check_numerics(tensor, tensor.name)]
    return tf.group(*last)


def vectorized_map(fn: Callable[[Any], Any], elems: Any, fallback_to_while_loop: bool = True) -> Any:
    """`fn` of each row of `elems`, stacked. It is a `map_fn` that finds its own dtypes, and is no faster."""
    tensors = [tf.convert_to_tensor(leaf) for leaf in nest.flatten(elems)]
    structures = []

    def body(rows: Sequence[Tensor]) -> list[Tensor]:
        structures.append(fn(nest.pack_sequence_as(elems, rows)))
        return [tf.convert_to_tensor(leaf) for leaf in nest.flatten(structures[0])]

    def copy(rows: Sequence[Tensor]) -> list[Tensor]:
        copier = Copier(function, lambda tensor: tensor, dict(zip(function.parameters, rows, strict=True)))
        if any(op._gradient_override for op in copier.missing(results)):
            raise NotImplementedError("vectorized_map cannot keep a custom gradient. Use tf.map_fn.")
        return copier.copy(results)

    # A loop must know its outputs before its body is built, so `fn` is traced on its own and copied in.
    specs = [(tensor.dtype, (sizes := sizes_of(tensor)) and sizes[1:]) for tensor in tensors]
    function, results = trace_function(body, specs)
    return nest.pack_sequence_as(structures[0], tf.map_fn(copy, tensors, [result.dtype for result in results]))
