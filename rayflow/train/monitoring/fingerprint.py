"""Telling whether a graph has the input pipeline that a checkpoint's positions belong to."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rayflow.ckpt.index import checksum
from rayflow.graph import nest
from rayflow.graph.defaults import GraphKeys
from rayflow.graph.dtypes import DType
from rayflow.graph.graph import Graph
from rayflow.graph.registry import Effect
from rayflow.graph.shapes import TensorShape
from rayflow.graph.tensors import Operation, attrs_of
from rayflow.graph.traversal import needed_ops

# The beginnings of the types of op that bring input in.
_SOURCES = ("QueueEnqueue", "ReaderRead", "MakeIterator", "_MakeIteratorOnce")


def input_fingerprint(graph: Graph, local_feeds: Mapping[Any, Any]) -> str:
    """A hash of the ops that the graph's queues, readers and iterators are filled from, and of the local init's feeds.

    The model behind them may change without changing it. Neither files nor Python functions are looked into.
    """
    ops = _pipeline(graph)
    places = {op: at for at, op in enumerate(ops)}
    described = [
        [
            op.type,
            # State is found by name. Other names shift when ops are added elsewhere.
            None if op._def.effect is Effect.PURE else op.name,
            [(places[tensor.op], tensor.value_index) for tensor in op.inputs],
            sorted(attrs_of(op).items()),
        ]
        for op in ops
    ]
    feeds = [np.asarray(value) for value in nest.flatten(list(local_feeds.values()))]
    # A program without an optimizer evaluates, even if it reads what the training did.
    trains = bool(graph.get_collection(GraphKeys.TRAIN_OP))
    return checksum(*_parts([described, feeds, trains]))


def _pipeline(graph: Graph) -> list[Operation]:
    sources = [op for op in graph.get_operations() if op.type.startswith(_SOURCES)]
    initializers = {local.op: local.initializer for local in graph.get_collection(GraphKeys.LOCAL_VARIABLES)}
    while True:
        ops = needed_ops(sources, lambda op: True)
        # A local Variable may hold the names of the files.
        more = [initializers.pop(op) for op in ops if op in initializers]
        if not more:
            return ops
        sources += more


def _parts(value: Any) -> Iterator[bytes | memoryview]:
    if isinstance(value, np.ndarray) and value.dtype != object:
        yield f"{value.dtype}{value.shape}".encode()
        yield np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
    elif isinstance(value, np.ndarray):
        yield repr(value.tolist()).encode()
    elif isinstance(value, list | tuple):
        yield b"%d(" % len(value)
        for item in value:
            yield from _parts(item)
    else:
        is_data = isinstance(value, bool | int | float | str | bytes | np.generic | DType | TensorShape | None)
        yield f"{value if is_data else type(value).__name__},".encode()
