"""`tf.vectorized_map`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import rayflow as tf
from rayflow.data.copying import Copier
from rayflow.graph import nest
from rayflow.graph.tensors import Tensor, sizes_of
from rayflow.ops.control.functions import trace_function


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
