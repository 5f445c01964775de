"""TF1's queues, and the ops on them."""

from __future__ import annotations

import functools
import operator
from collections.abc import Mapping, Sequence
from typing import Any

from rayflow.graph import dtypes as types
from rayflow.graph import shapes as static_shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.dtypes import DType
from rayflow.graph.registry import Effect, OutputSpec, define_op
from rayflow.graph.shapes import Dimension, TensorShape
from rayflow.graph.tensors import Operation, Tensor
from rayflow.ops import random
from rayflow.ops.build import convert_to_tensor, make, make_op, make_resource
from rayflow.ops.static import get_static_value

__all__ = ["FIFOQueue", "PaddingFIFOQueue", "PriorityQueue", "QueueBase", "RandomShuffleQueue"]


def scalar(*inputs: Tensor, **attrs: Any) -> static_shapes.Sizes:
    """The shape rule of an op whose output has rank 0."""
    return ()


def define_handle(*op_types: str) -> None:
    """Add types of op that name a queue or a reader."""
    for op_type in op_types:
        define_op(op_type, dtype=types.resource, shape=scalar, effect=Effect.RESOURCE)


def _components(*inputs: Tensor, component_types: Sequence[DType]) -> list[OutputSpec]:
    return [(dtype, None) for dtype in component_types]


define_handle("FIFOQueueV2", "PaddingFIFOQueueV2", "PriorityQueueV2", "RandomShuffleQueueV2")
define_op("RefSelect", "index resource*", dtype=types.resource, shape=scalar, effect=Effect.STATEFUL)
define_op("QueueEnqueueV2", "resource any*", effect=Effect.STATEFUL, blocking=True)
define_op("QueueEnqueueManyV2", "resource any*", effect=Effect.STATEFUL, blocking=True)
define_op("QueueDequeueV2", "resource", outputs=_components, effect=Effect.STATEFUL, blocking=True)
define_op("QueueDequeueManyV2", "resource int32", outputs=_components, effect=Effect.STATEFUL, blocking=True)
define_op("QueueDequeueUpToV2", "resource int32", outputs=_components, effect=Effect.STATEFUL, blocking=True)
define_op("QueueCloseV2", "resource", effect=Effect.STATEFUL)
define_op("QueueIsClosedV2", "resource", dtype=types.bool, shape=scalar, effect=Effect.STATEFUL)
define_op("QueueSizeV2", "resource", dtype=types.int32, shape=scalar, effect=Effect.STATEFUL)


class QueueBase:
    """A queue that outlives steps. Each element is a tuple of tensors, its components."""

    def __init__(self, dtypes: Sequence[DType], shapes: Any, names: Any, queue_ref: Tensor) -> None:
        for what, given in ("shapes", shapes), ("names", names):
            if given is not None and len(given) != len(dtypes):
                raise ValueError(f"The queue has {len(dtypes)} dtypes, so it needs as many {what}, not {len(given)}.")
        self.dtypes = dtypes
        self.shapes = [TensorShape(shape) for shape in ([None] * len(dtypes) if shapes is None else shapes)]
        self.names = names
        self.queue_ref = queue_ref

    @staticmethod
    def from_list(index: Any, queues: Sequence[QueueBase]) -> QueueBase:
        """The queue `queues[index]`, where `index` may be a tensor. The queues must share a device."""
        if not isinstance(queues, list) or not queues or not all(isinstance(q, QueueBase) for q in queues):
            raise TypeError("from_list takes a list of one or more queues.")
        first = queues[0]
        if any(queue.dtypes != first.dtypes or queue.names != first.names for queue in queues):
            raise TypeError("The queues given to from_list must have the same dtypes and the same names.")
        shapes = [
            functools.reduce(TensorShape.most_specific_compatible_shape, component)
            for component in zip(*(queue.shapes for queue in queues), strict=True)
        ]
        return QueueBase(first.dtypes, shapes, first.names, make("RefSelect", index, *(q.queue_ref for q in queues)))

    @property
    def name(self) -> str:
        """The name of its op."""
        return self.queue_ref.op.name

    def _op_name(self, name: str | None, action: str) -> str:
        return name or f"{self.name.rpartition('/')[2]}_{action}"

    def _as_tensors(self, vals: Any) -> list[Tensor]:
        if isinstance(vals, Mapping) != bool(self.names) or (self.names and set(vals) != set(self.names)):
            wanted = f"a dict with the keys {self.names}" if self.names else "a list or a tensor, as it has no names"
            raise ValueError(f"The queue {self.name!r} takes {wanted}.")
        if self.names:
            vals = [vals[key] for key in self.names]
        elif not isinstance(vals, (list, tuple)):
            vals = [vals]
        if len(vals) < len(self.dtypes):
            raise ValueError(f"The queue {self.name!r} has {len(self.dtypes)} components, but got {len(vals)} values.")
        # As in TF1, values beyond the last component are ignored.
        pairs = enumerate(zip(vals, self.dtypes, strict=False))
        return [convert_to_tensor(value, dtype, name=f"component_{at}") for at, (value, dtype) in pairs]

    def enqueue(self, vals: Any, name: str | None = None) -> Operation:
        """An op that adds one element. It waits for room, and raises CancelledError if the queue is closed."""
        with name_scope(self._op_name(name, "enqueue"), values=[self.queue_ref]) as scope:
            tensors = self._as_tensors(vals)
            for tensor, shape in zip(tensors, self.shapes, strict=True):
                tensor.shape.assert_is_compatible_with(shape)
            return make_op("QueueEnqueueV2", self.queue_ref, *tensors, name=scope)

    def enqueue_many(self, vals: Any, name: str | None = None) -> Operation:
        """An op that adds an element for each index of the values' first axis, as room comes free."""
        with name_scope(self._op_name(name, "EnqueueMany"), values=[self.queue_ref]) as scope:
            tensors, count = self._as_tensors(vals), Dimension(None)
            for tensor, shape in zip(tensors, self.shapes, strict=True):
                count = count.merge_with(tensor.shape.with_rank_at_least(1)[0])
                tensor.shape[1:].assert_is_compatible_with(shape)
            return make_op("QueueEnqueueManyV2", self.queue_ref, *tensors, name=scope)

    def dequeue(self, name: str | None = None) -> Any:
        """The next element. It waits for one, and raises OutOfRangeError if the queue is closed and empty."""
        return self._dequeued(self._dequeue_op("Dequeue", name), [])

    def dequeue_many(self, n: Any, name: str | None = None) -> Any:
        """The next `n` elements, stacked. It raises OutOfRangeError if the queue is closed and has fewer."""
        op = self._dequeue_op("DequeueMany", name, n)
        return self._dequeued(op, [get_static_value(op.inputs[1])])

    def dequeue_up_to(self, n: Any, name: str | None = None) -> Any:
        """Like `dequeue_many`, but a closed queue gives its last elements as a smaller batch."""
        return self._dequeued(self._dequeue_op("DequeueUpTo", name, n), [None])

    def _dequeue_op(self, action: str, name: str | None, *n: Any) -> Operation:
        name = self._op_name(name, action)
        return make_op(f"Queue{action}V2", self.queue_ref, *n, name=name, component_types=tuple(self.dtypes))

    def _dequeued(self, op: Operation, leading: list[Any]) -> Any:
        for tensor, shape in zip(op.outputs, self.shapes, strict=True):
            tensor.set_shape(TensorShape(leading).concatenate(shape))
        if self.names:
            return dict(zip(self.names, op.outputs, strict=True))
        return op.outputs[0] if len(op.outputs) == 1 else list(op.outputs)

    def close(self, cancel_pending_enqueues: bool = False, name: str | None = None) -> Operation:
        """An op after which the queue takes no new element. Enqueues that wait go on, unless they are cancelled."""
        cancel = bool(cancel_pending_enqueues)
        return make_op(
            "QueueCloseV2", self.queue_ref, name=self._op_name(name, "Close"), cancel_pending_enqueues=cancel
        )

    def is_closed(self, name: str | None = None) -> Tensor:
        """Whether the queue has been closed."""
        return make("QueueIsClosedV2", self.queue_ref, name=self._op_name(name, "Is_Closed"))

    def size(self, name: str | None = None) -> Tensor:
        """The number of elements in the queue."""
        return make("QueueSizeV2", self.queue_ref, name=self._op_name(name, "Size"))


def _as_dtypes(dtypes: Any) -> list[DType]:
    found = [types.as_dtype(dtype) for dtype in (dtypes if isinstance(dtypes, (list, tuple)) else [dtypes])]
    if not found or not types.VALUES.issuperset(found):
        raise ValueError(f"A queue needs one or more dtypes, of numbers, bools or strings, not {dtypes!r}.")
    return found


def _as_shapes(shapes: Any, padded: bool = False) -> list[TensorShape] | None:
    """A shape for each component, given those or the only component's."""
    if shapes is None and not padded:
        return None
    if padded and (
        not isinstance(shapes, Sequence) or not shapes or any(s is None or isinstance(s, int) for s in shapes)
    ):
        raise ValueError(f"A padding queue needs a list with a shape for each component, not {shapes!r}.")
    if isinstance(shapes, TensorShape):
        shapes = [shapes]
    if not isinstance(shapes, (list, tuple)):
        raise TypeError(f"shapes must be a TensorShape or a list of shapes, not {shapes!r}.")
    if all(size is None or isinstance(size, int) for size in shapes):
        shapes = [shapes]
    found = [TensorShape(shape) for shape in shapes]
    if not all(shape.ndims is not None if padded else shape.is_fully_defined() for shape in found):
        needed = "have a known rank" if padded else "be fully defined, unless they are padded (dynamic_pad=True)"
        raise ValueError(f"All shapes must {needed}: {', '.join(map(str, found))}. Use set_shape or tf.reshape.")
    return found


def _as_names(names: Any) -> list[str] | None:
    return None if names is None else list(names) if isinstance(names, (list, tuple)) else [names]


def _handle(op_type: str, capacity: Any, dtypes: list[DType], shapes: list[TensorShape] | None, **attrs: Any) -> Tensor:
    limit = -1 if capacity is None else _as_count(capacity, "capacity")
    return make_resource(op_type, component_types=tuple(dtypes), shapes=tuple(shapes or ()), capacity=limit, **attrs)


def _as_count(value: Any, what: str) -> int:
    try:
        return int(value) if isinstance(value, float) else operator.index(value)
    except TypeError:
        raise TypeError(f"{what} must be an integer, not {value!r}.") from None


class FIFOQueue(QueueBase):
    """Elements leave in the order that they came. Without `shapes` they may have any shape, but leave singly."""

    def __init__(
        self,
        capacity: Any,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        shared_name: str | None = None,
        name: str | None = "fifo_queue",
    ) -> None:
        dtypes, shapes = _as_dtypes(dtypes), _as_shapes(shapes)
        handle = _handle("FIFOQueueV2", capacity, dtypes, shapes, shared_name=shared_name, name=name)
        super().__init__(dtypes, shapes, _as_names(names), handle)


class PaddingFIFOQueue(QueueBase):
    """A FIFO queue whose shapes may have unknown sizes. A batch is padded with zeros or empty strings."""

    def __init__(
        self,
        capacity: Any,
        dtypes: Any,
        shapes: Any,
        names: Any = None,
        shared_name: str | None = None,
        name: str | None = "padding_fifo_queue",
    ) -> None:
        dtypes, shapes = _as_dtypes(dtypes), _as_shapes(shapes, padded=True)
        handle = _handle("PaddingFIFOQueueV2", capacity, dtypes, shapes, shared_name=shared_name, name=name)
        super().__init__(dtypes, shapes, _as_names(names), handle)


class RandomShuffleQueue(QueueBase):
    """Elements leave in random order. Until it is closed, `min_after_dequeue` of them stay, so that they mix."""

    def __init__(
        self,
        capacity: Any,
        min_after_dequeue: Any,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        seed: int | None = None,
        shared_name: str | None = None,
        name: str | None = "random_shuffle_queue",
    ) -> None:
        dtypes, shapes = _as_dtypes(dtypes), _as_shapes(shapes)
        attrs = {"min_after_dequeue": _as_count(min_after_dequeue, "min_after_dequeue"), **random.seed_attrs(seed)}
        handle = _handle("RandomShuffleQueueV2", capacity, dtypes, shapes, shared_name=shared_name, name=name, **attrs)
        super().__init__(dtypes, shapes, _as_names(names), handle)


class PriorityQueue(QueueBase):
    """Each element starts with an int64 priority, which `types` and `shapes` leave out. The lowest leaves first."""

    def __init__(
        self,
        capacity: Any,
        types: Any,
        shapes: Any = None,
        names: Any = None,
        shared_name: str | None = None,
        name: str | None = "priority_queue",
    ) -> None:
        dtypes, shapes = _as_dtypes(types), _as_shapes(shapes)
        handle = _handle("PriorityQueueV2", capacity, dtypes, shapes, shared_name=shared_name, name=name)
        super().__init__(_as_dtypes(["int64", *dtypes]), shapes and [(), *shapes], _as_names(names), handle)
