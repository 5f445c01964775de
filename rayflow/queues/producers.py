"""Queues that a runner fills with the rows of a tensor, epoch after epoch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import GraphKeys, control_dependencies, name_scope
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, checks, math, random, variables
from rayflow.ops.basic import identity
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.files import matching_files
from rayflow.queues.queues import FIFOQueue
from rayflow.queues.runners import QueueRunner, add_queue_runner

__all__ = [
    "input_producer",
    "limit_epochs",
    "match_filenames_once",
    "range_input_producer",
    "slice_input_producer",
    "string_input_producer",
]

_NO_STRINGS = (
    "string_input_producer requires a non-null input tensor: it was given no strings. Did a pattern match no file?"
)


def _local_variable(value: Any, name: str, **options: Any) -> Any:
    return variables.Variable(value, name=name, trainable=False, collections=[GraphKeys.LOCAL_VARIABLES], **options)


def match_filenames_once(pattern: Any, name: str | None = None) -> Any:
    """A local Variable that holds the paths which match `pattern` when it is initialized."""
    with name_scope(name, "matching_filenames", [pattern]) as scope:
        return _local_variable(matching_files(pattern), scope, validate_shape=False)


def limit_epochs(tensor: Any, num_epochs: int | None = None, name: str | None = None) -> Any:
    """`tensor` for `num_epochs` runs, and then an OutOfRangeError. The count is a local Variable."""
    if num_epochs is None:
        return tensor
    if num_epochs <= 0:
        raise ValueError(f"num_epochs must be more than 0, or None for no limit, not {num_epochs}.")
    with name_scope(name, "limit_epochs", [tensor]) as scope:
        epochs = _local_variable(0, "epochs", dtype=dtypes.int64)
        with control_dependencies([epochs.count_up_to(num_epochs)]):
            return identity(tensor, name=scope)


def input_producer(
    input_tensor: Any,
    element_shape: Any = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    summary_name: str | None = None,
    name: str | None = None,
    cancel_op: Any = None,
) -> FIFOQueue:
    """A queue of the rows of `input_tensor`, in a new order each epoch if `shuffle`. It adds no summary."""
    with name_scope(name, "input_producer", [input_tensor]) as scope:
        rows = convert_to_tensor(input_tensor, name="input_tensor")
        element_shape = rows.shape[1:].merge_with(element_shape)
        if not element_shape.is_fully_defined():
            raise ValueError(f"The rows of input_tensor have the shape {element_shape}. Give a full element_shape.")
        rows = limit_epochs(random.random_shuffle(rows, seed=seed) if shuffle else rows, num_epochs)
        queue = FIFOQueue(capacity, [rows.dtype], [element_shape], shared_name=shared_name, name=scope)
        add_queue_runner(QueueRunner(queue, [queue.enqueue_many([rows])], cancel_op=cancel_op))
        return queue


def string_input_producer(
    string_tensor: Any,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
    cancel_op: Any = None,
) -> FIFOQueue:
    """A queue of strings, most often file names for a reader. With `num_epochs`, initialize the local Variables."""
    if isinstance(string_tensor, (list, tuple)) and not string_tensor:
        raise ValueError(_NO_STRINGS)
    with name_scope(name, "input_producer", [string_tensor]) as scope:
        strings = convert_to_tensor(string_tensor, dtypes.string)
        with control_dependencies([checks.Assert(math.greater(array.size(strings), 0), [_NO_STRINGS])]):
            strings = identity(strings)
        return input_producer(strings, [], num_epochs, shuffle, seed, capacity, shared_name, None, scope, cancel_op)


def range_input_producer(
    limit: Any,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> FIFOQueue:
    """A queue of the integers from 0 to `limit - 1`."""
    with name_scope(name, "input_producer", [limit]) as scope:
        return input_producer(math.range(limit), [], num_epochs, shuffle, seed, capacity, shared_name, None, scope)


def slice_input_producer(
    tensor_list: Sequence[Any],
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> list[Tensor]:
    """One row of each tensor, the same for all, and another on each run."""
    with name_scope(name, "input_producer", tensor_list):
        tensors = [convert_to_tensor(tensor) for tensor in tensor_list]
        if not tensors:
            raise ValueError("slice_input_producer needs at least one tensor.")
        queue = range_input_producer(array.shape(tensors[0])[0], num_epochs, shuffle, seed, capacity, shared_name)
        index = queue.dequeue()
        return [array.gather(tensor, index) for tensor in tensors]
