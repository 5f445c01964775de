"""Batches of examples, which runners gather in a queue."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from rayflow.graph import dtypes, nest
from rayflow.graph.defaults import name_scope
from rayflow.graph.dtypes import DType
from rayflow.graph.registry import OutputSpec, Sample, define_op
from rayflow.graph.shapes import TensorShape
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, control, sparse
from rayflow.ops.basic import no_op
from rayflow.ops.build import convert_to_tensor, make, make_op
from rayflow.ops.static import constant_value
from rayflow.queues.queues import FIFOQueue, PaddingFIFOQueue, QueueBase, RandomShuffleQueue, scalar
from rayflow.queues.runners import QueueRunner, add_queue_runner

__all__ = [
    "batch",
    "batch_join",
    "maybe_batch",
    "maybe_batch_join",
    "maybe_shuffle_batch",
    "maybe_shuffle_batch_join",
    "shuffle_batch",
    "shuffle_batch_join",
]


def _sparse_parts(packed: Tensor, *, dtype: DType) -> list[OutputSpec]:
    return [(dtypes.int64, (None, None)), (dtype, (None,)), (dtypes.int64, (None,))]


_SAMPLE = Sample(np.array([[0, 1], [1, 0]], np.int64), [4, 5], np.array([3, 2], np.int64))
# A scalar with no entries.
_PACKED_SAMPLE = Sample(np.array([bytes(16)], object), dtype=dtypes.float32)

define_op("_PackSparse", "int64 T int64", dtype=dtypes.string, shape=scalar, samples=[_SAMPLE])
define_op("_PackSparseRows", "int64 T int64", dtype=dtypes.string, shape=lambda *parts: (None,), samples=[_SAMPLE])
define_op("_StackPackedSparse", "string", outputs=_sparse_parts, samples=[_PACKED_SAMPLE])


def _packed(value: Any, enqueue_many: bool) -> Tensor:
    """What goes through the queue for a value: a sparse tensor becomes a string for each example."""
    if isinstance(value, sparse.SparseTensor):
        return make(
            "_PackSparseRows" if enqueue_many else "_PackSparse", value.indices, value.values, value.dense_shape
        )
    return convert_to_tensor(value)


def _unpacked(tensor: Tensor, original: Any, enqueue_many: bool) -> Any:
    if not isinstance(original, sparse.SparseTensor):
        return tensor
    indices, values, dense_shape = make_op("_StackPackedSparse", tensor, dtype=original.dtype).outputs
    if (rank := original.shape.ndims) is not None:
        dense_shape.set_shape([rank + (not enqueue_many)])
        indices.set_shape([None, dense_shape.shape[0]])
    return sparse.SparseTensor(indices, values, dense_shape)


def _components(source: Any, first: Any) -> list[Any]:
    """The values of one source, which must be laid out like the first."""
    if not isinstance(source, Collection):
        raise TypeError(f"The tensors to batch must be a list or a dict, not {source!r}. Write [tensor] for one.")
    if not len(source):
        raise ValueError("There must be at least one tensor to batch.")
    keys = [set(item) if isinstance(item, Mapping) else None for item in (source, first)]
    if keys[0] != keys[1]:
        raise ValueError("The sources of one batch must all be lists, or all be dicts with the same keys.")
    return nest.children(source)


def _element_shapes(sources: Sequence[Sequence[Tensor]], enqueue_many: bool) -> list[TensorShape]:
    shapes = []
    for tensors in zip(*sources, strict=True):
        given = [tensor.shape.with_rank_at_least(1)[1:] if enqueue_many else tensor.shape for tensor in tensors]
        shapes.append(functools.reduce(TensorShape.merge_with, given))
        if shapes[-1].ndims is None:
            raise ValueError(f"Cannot infer the rank of {tensors[0]}, so it cannot be batched. Use set_shape.")
    return shapes


def _keep_flags(keep_input: Any, enqueue_many: bool) -> Tensor:
    keep = convert_to_tensor(keep_input, dtypes.bool)
    if keep.shape.ndims not in ((0, 1) if enqueue_many else (0,)):
        raise ValueError(f"keep_input must be a scalar, or with enqueue_many=True a vector, not of shape {keep.shape}.")
    return keep


def _enqueue(queue: QueueBase, tensors: list[Tensor], keep: Tensor, enqueue_many: bool) -> Any:
    enqueue = queue.enqueue_many if enqueue_many else queue.enqueue
    if keep.shape.ndims:
        return enqueue([array.boolean_mask(tensor, keep) for tensor in tensors])
    if constant_value(keep):
        return enqueue(tensors)
    return control.cond(keep, lambda: enqueue(tensors), no_op)


def _batched(
    sources: Sequence[Any],
    keep_input: Any,
    batch_size: Any,
    new_queue: Callable[..., QueueBase],
    num_threads: int,
    enqueue_many: bool,
    shapes: Any,
    allow_smaller_final_batch: bool,
    name: str,
) -> Any:
    """A batch from a new queue, which `num_threads` threads fill from each source."""
    if not sources:
        raise ValueError("There must be at least one list of tensors to batch.")
    values = [_components(source, sources[0]) for source in sources]
    with name_scope(name, values=values[0]) as scope:
        inputs = [[_packed(value, enqueue_many) for value in source] for source in values]
        types = [[tensor.dtype for tensor in source] for source in inputs]
        if any(other != types[0] for other in types):
            raise TypeError(f"The sources of one batch must have the same dtypes, but have {types}.")
        keep = _keep_flags(keep_input, enqueue_many)
        queue = new_queue(dtypes=types[0], shapes=_element_shapes(inputs, enqueue_many) if shapes is None else shapes)
        enqueues = [_enqueue(queue, source, keep, enqueue_many) for source in inputs]
        add_queue_runner(QueueRunner(queue, enqueues * num_threads))
        dequeue = queue.dequeue_up_to if allow_smaller_final_batch else queue.dequeue_many
        outputs = zip(nest.flatten(dequeue(batch_size, name=scope)), values[0], strict=True)
        results = [_unpacked(tensor, original, enqueue_many) for tensor, original in outputs]
    if isinstance(sources[0], Mapping):
        return nest.rebuild(dict(sources[0]), results)
    return results[0] if len(results) == 1 else results


def _in_order(capacity: int, dynamic_pad: bool, shared_name: str | None) -> Callable[..., QueueBase]:
    return functools.partial(PaddingFIFOQueue if dynamic_pad else FIFOQueue, capacity, shared_name=shared_name)


def _shuffled(capacity: int, reserve: int, seed: int | None, shared_name: str | None) -> Callable[..., QueueBase]:
    if capacity <= reserve:
        raise ValueError(f"capacity {capacity} must be bigger than min_after_dequeue {reserve}.")
    return functools.partial(RandomShuffleQueue, capacity, reserve, seed=seed, shared_name=shared_name)


def batch(
    tensors: Any,
    batch_size: Any,
    num_threads: int = 1,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Batches of `tensors`, a list or dict that holds one example, or with `enqueue_many` several.

    `dynamic_pad` pads sizes that are not known to the largest in the batch. The examples that do not fill a last
    batch are dropped, unless `allow_smaller_final_batch`. Start the queue runners before running it.
    """
    queue, name = _in_order(capacity, dynamic_pad, shared_name), name or "batch"
    return _batched(
        [tensors], True, batch_size, queue, num_threads, enqueue_many, shapes, allow_smaller_final_batch, name
    )


def maybe_batch(
    tensors: Any,
    keep_input: Any,
    batch_size: Any,
    num_threads: int = 1,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """`batch`, of the examples for which `keep_input` is true."""
    queue, name = _in_order(capacity, dynamic_pad, shared_name), name or "batch"
    return _batched(
        [tensors], keep_input, batch_size, queue, num_threads, enqueue_many, shapes, allow_smaller_final_batch, name
    )


def batch_join(
    tensors_list: Sequence[Any],
    batch_size: Any,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """`batch`, from several sources with a thread each."""
    queue, name = _in_order(capacity, dynamic_pad, shared_name), name or "batch_join"
    return _batched(tensors_list, True, batch_size, queue, 1, enqueue_many, shapes, allow_smaller_final_batch, name)


def maybe_batch_join(
    tensors_list: Sequence[Any],
    keep_input: Any,
    batch_size: Any,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """`batch_join`, of the examples for which `keep_input` is true."""
    queue, name = _in_order(capacity, dynamic_pad, shared_name), name or "batch_join"
    return _batched(
        tensors_list, keep_input, batch_size, queue, 1, enqueue_many, shapes, allow_smaller_final_batch, name
    )


def shuffle_batch(
    tensors: Any,
    batch_size: Any,
    capacity: int,
    min_after_dequeue: int,
    num_threads: int = 1,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """`batch`, with the examples drawn at random from among more than `min_after_dequeue`."""
    queue, name = _shuffled(capacity, min_after_dequeue, seed, shared_name), name or "shuffle_batch"
    return _batched(
        [tensors], True, batch_size, queue, num_threads, enqueue_many, shapes, allow_smaller_final_batch, name
    )


def maybe_shuffle_batch(
    tensors: Any,
    batch_size: Any,
    capacity: int,
    min_after_dequeue: int,
    keep_input: Any,
    num_threads: int = 1,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """`shuffle_batch`, of the examples for which `keep_input` is true."""
    queue, name = _shuffled(capacity, min_after_dequeue, seed, shared_name), name or "shuffle_batch"
    return _batched(
        [tensors], keep_input, batch_size, queue, num_threads, enqueue_many, shapes, allow_smaller_final_batch, name
    )


def shuffle_batch_join(
    tensors_list: Sequence[Any],
    batch_size: Any,
    capacity: int,
    min_after_dequeue: int,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """`shuffle_batch`, from several sources with a thread each."""
    queue, name = _shuffled(capacity, min_after_dequeue, seed, shared_name), name or "shuffle_batch_join"
    return _batched(tensors_list, True, batch_size, queue, 1, enqueue_many, shapes, allow_smaller_final_batch, name)


def maybe_shuffle_batch_join(
    tensors_list: Sequence[Any],
    batch_size: Any,
    capacity: int,
    min_after_dequeue: int,
    keep_input: Any,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """`shuffle_batch_join`, of the examples for which `keep_input` is true."""
    queue, name = _shuffled(capacity, min_after_dequeue, seed, shared_name), name or "shuffle_batch_join"
    return _batched(
        tensors_list, keep_input, batch_size, queue, 1, enqueue_many, shapes, allow_smaller_final_batch, name
    )
