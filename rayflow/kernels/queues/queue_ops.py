"""The kernels that make queues and use them."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from rayflow.kernels.queues.elements import Elements, Shape
from rayflow.kernels.queues.state import QueueState, Waiting
from rayflow.kernels.queues.stores import FirstInFirstOut, LowestFirst, Shuffled
from rayflow.kernels.registry import Array, DeviceContext, kernel
from rayflow.kernels.streams import RandomStream


def _elements(kind: str, name: str, dtypes: Sequence[Any], shapes: Sequence[Shape]) -> Elements:
    return Elements(f"{kind} {name!r}", dtypes, shapes or [None] * len(dtypes))


@kernel("FIFOQueueV2")
def fifo_queue(*, name: str, component_types: Sequence[Any], shapes: Sequence[Shape], capacity: int) -> QueueState:
    return QueueState(_elements("FIFOQueue", name, component_types, shapes), FirstInFirstOut, capacity)


@kernel("PaddingFIFOQueueV2")
def padding_queue(*, name: str, component_types: Sequence[Any], shapes: Sequence[Shape], capacity: int) -> QueueState:
    return QueueState(_elements("PaddingFIFOQueue", name, component_types, shapes), FirstInFirstOut, capacity)


@kernel("PriorityQueueV2")
def priority_queue(*, name: str, component_types: Sequence[Any], shapes: Sequence[Shape], capacity: int) -> QueueState:
    shapes = [(), *(shapes or [None] * len(component_types))]
    return QueueState(_elements("PriorityQueue", name, [np.int64, *component_types], shapes), LowestFirst, capacity)


@kernel("RandomShuffleQueueV2")
def shuffle_queue(
    *,
    name: str,
    component_types: Sequence[Any],
    shapes: Sequence[Shape],
    capacity: int,
    min_after_dequeue: int,
    seed: int | None,
    seed2: int | None,
    device: DeviceContext,
) -> QueueState:
    if min_after_dequeue < 0 or min_after_dequeue >= capacity >= 0:
        raise ValueError(
            f"min_after_dequeue is {min_after_dequeue}, but must be at least 0 and less than the capacity, "
            f"{capacity}. Otherwise nothing could be dequeued."
        )
    store = functools.partial(Shuffled, stream=RandomStream(name=name, seed=seed, seed2=seed2, device=device))
    elements = _elements("RandomShuffleQueue", name, component_types, shapes)
    return QueueState(elements, store, capacity, min_after_dequeue)


@kernel("RefSelect")
def select(index: Array, *queues: QueueState) -> QueueState:
    if not 0 <= index < len(queues):
        raise ValueError(f"The index {index} chooses none of the {len(queues)} queues.")
    return queues[int(index)]


@kernel("QueueEnqueueV2")
def enqueue(queue: QueueState, *values: Array) -> Waiting[None]:
    yield from queue.enqueue(queue.elements.from_element(values))


@kernel("QueueEnqueueManyV2")
def enqueue_many(queue: QueueState, *values: Array) -> Waiting[None]:
    yield from queue.enqueue(queue.elements.from_batch(values))


@kernel("QueueDequeueV2", many=True)
def dequeue(queue: QueueState) -> Waiting[list[Array]]:
    return queue.elements.to_element((yield from queue.dequeue(1)))


@kernel("QueueDequeueManyV2", many=True)
def dequeue_many(queue: QueueState, n: Array, up_to: bool = False) -> Waiting[list[Array]]:
    if n.ndim or n < 0:
        raise ValueError(f"The number of elements to dequeue must be a scalar of at least 0, not {n}.")
    queue.elements.check_batches()
    return queue.elements.to_batch((yield from queue.dequeue(int(n), up_to)))


@kernel("QueueDequeueUpToV2", many=True)
def dequeue_up_to(queue: QueueState, n: Array) -> Waiting[list[Array]]:
    return (yield from dequeue_many(queue, n, up_to=True))


@kernel("QueueCloseV2")
def close(queue: QueueState, *, cancel_pending_enqueues: bool) -> None:
    queue.close_queue(cancel_pending_enqueues)


@kernel("QueueIsClosedV2")
def is_closed(queue: QueueState) -> Any:
    return np.bool_(queue.closed)


@kernel("QueueSizeV2")
def size(queue: QueueState) -> Any:
    return np.int32(queue.size())
