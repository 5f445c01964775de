"""`tf.contrib.staging.StagingArea`."""

from typing import Any

import rayflow as tf


class StagingArea:
    """Holds tuples of tensors from one step to a later one, first in, first out. It is a queue underneath.

    A `capacity` of 0 sets no limit. rayflow lacks `memory_limit` and `peek`.
    """

    def __init__(
        self,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        shared_name: str | None = None,
        capacity: int = 0,
        memory_limit: int = 0,
    ) -> None:
        if memory_limit:
            raise NotImplementedError("rayflow lacks a StagingArea's memory_limit. Give it a capacity instead.")
        self._queue = tf.FIFOQueue(capacity or None, dtypes, names=names, shared_name=shared_name, name="StagingArea")
        self.name, self.dtypes, self.names = self._queue.name, self._queue.dtypes, self._queue.names
        self.capacity, self.memory_limit = capacity, memory_limit
        if shapes is not None:
            if len(shapes) != len(self.dtypes):
                raise ValueError(f"There are {len(self.dtypes)} dtypes, so there must be as many shapes.")
            self._queue.shapes = [tf.TensorShape(shape) for shape in shapes]  # They may be partly known.
        self.shapes = self._queue.shapes

    def put(self, values: Any, name: str | None = None) -> tf.Operation:
        """An op that adds one tuple, once there is room."""
        if isinstance(values, (list, tuple)) and len(values) != len(self.dtypes):
            raise ValueError(f"{self.name} takes {len(self.dtypes)} values, not {len(values)}.")
        return self._queue.enqueue(values, name)

    def get(self, name: str | None = None) -> Any:
        """The oldest tuple, as a list or, if there are names, a dict. It waits for one."""
        values = self._queue.dequeue(name)
        return [values] if isinstance(values, tf.Tensor) else values

    def size(self, name: str | None = None) -> tf.Tensor:
        """How many tuples it holds."""
        return self._queue.size(name)

    def clear(self, name: str | None = None) -> tf.Operation:
        """An op that drops all that it holds."""

        def drop_one(left: tf.Tensor) -> tf.Tensor:
            with tf.control_dependencies(tf.nest.flatten(self.get())):
                return left - 1

        return tf.group(tf.while_loop(lambda left: left > 0, drop_one, [self.size()], parallel_iterations=1), name=name)
