"""A Variable's buffer, and the kernels that read it or replace it."""

from __future__ import annotations

import sys
import threading
from typing import Any

import numpy as np

from rayflow.errors import FailedPreconditionError, OutOfRangeError
from rayflow.kernels.device_types import DeviceType
from rayflow.kernels.registry import Array, kernel
from rayflow.kernels.resources import Resource, State


@kernel("VariableV2")
class VariableState(Resource):
    """The value of one Variable.

    A read is a reference to the buffer, and so is every view of it. An update works in place when the
    interpreter's reference count shows that no read is alive, and on a copy otherwise.
    """

    xp: Any = np

    def __init__(self, *, name: str, shape: tuple[int | None, ...] | None) -> None:
        self.name = name
        self.declared_shape = shape
        self.lock = threading.Lock()
        # It owns its memory, in C order. For rank 0 it is a NumPy scalar or an array.
        self.buffer: Array = None
        # The buffer that the last copy replaced. Copying into it again is far quicker than into new pages.
        self._spare: Array = None

    def value(self) -> Array:
        """The buffer. The caller holds the lock."""
        if self.buffer is None:
            raise FailedPreconditionError(
                None,
                None,
                f"Attempting to use uninitialized value {self.name}. Run tf.global_variables_initializer() (or "
                "tf.local_variables_initializer() for a local Variable) after making it, or restore a checkpoint.",
            )
        return self.buffer

    def writable(self) -> np.ndarray:
        """The buffer as an array that may be changed in place. The caller holds the lock."""
        if not self._is_exclusive():
            self._move_to_copy_of(self.value())
        return self.buffer

    def replace(self, value: Array) -> Array:
        """Take a copy of `value`, and return the buffer. The caller holds the lock."""
        if isinstance(value, np.generic) and self.xp is np:
            self.buffer = value  # It cannot change, and arithmetic is quicker on it than on an array.
        elif self._is_exclusive() and self.buffer.shape == value.shape:
            self.buffer[...] = value
        else:
            self._move_to_copy_of(value)
        return self.buffer

    def _move_to_copy_of(self, value: Array) -> None:
        if self._is_exclusive("_spare") and self._spare.shape == value.shape:
            self._spare[...] = value
            self.buffer, self._spare = self._spare, self.buffer
        else:
            self.buffer, self._spare = self.xp.array(value, order="C"), self.buffer

    def _is_exclusive(self, which: str = "buffer") -> bool:
        return type(getattr(self, which)) is self.xp.ndarray and self._references(which) == _UNSHARED

    def _references(self, which: str = "buffer") -> int:
        return sys.getrefcount(getattr(self, which))

    def free(self) -> None:
        self.buffer = self._spare = None

    def snapshot(self) -> State:
        with self.lock:
            return {} if self.buffer is None else {"value": np.asarray(self.buffer)}

    def restore(self, state: State) -> None:
        with self.lock:
            self.buffer = np.array(state["value"], order="C") if state else None


class DeviceVariable(VariableState):
    """A Variable in a device's own memory. Its snapshots are in the host's, so any device can restore them."""

    def __init__(self, name: str, shape: tuple[int | None, ...] | None, device_type: DeviceType, ordinal: int) -> None:
        super().__init__(name=name, shape=shape)
        self.xp, self._type, self._ordinal = device_type.xp, device_type, ordinal

    def snapshot(self) -> State:
        with self.lock, self._type.scope(self._ordinal):
            return {} if self.buffer is None else {"value": np.array(self._type.to_host(self.buffer))}

    def restore(self, state: State) -> None:
        with self.lock, self._type.scope(self._ordinal):
            if state:
                self.replace(self._type.to_device(state["value"]))
            else:
                self.buffer = None


def _references_when_unshared() -> int:
    """Measured, because Python versions count the references of a call differently."""
    variable = VariableState(name="", shape=None)
    variable.buffer = np.zeros(1)
    return variable._references()


_UNSHARED = _references_when_unshared()


@kernel("ReadVariableOp")
def read(variable: VariableState) -> Array:
    with variable.lock:
        return variable.value()


@kernel("IsVariableInitialized")
def is_initialized(variable: VariableState) -> Any:
    return np.bool_(variable.buffer is not None)


@kernel("Assign")
def assign(variable: VariableState, value: Array, *, validate_shape: bool) -> Array:
    with variable.lock:
        if validate_shape and variable.buffer is not None:
            _check_same_shape(variable, value)
        elif validate_shape and variable.declared_shape is not None and None not in variable.declared_shape:
            _check_shape(variable, variable.declared_shape, value)
        return variable.replace(value)


@kernel("AssignAdd")
def assign_add(variable: VariableState, delta: Array) -> Array:
    with variable.lock:
        _check_same_shape(variable, delta)
        if delta.ndim:
            buffer = variable.writable()
            buffer += delta
        else:
            variable.buffer = variable.buffer + delta
        return variable.buffer


@kernel("AssignSub")
def assign_sub(variable: VariableState, delta: Array) -> Array:
    with variable.lock:
        _check_same_shape(variable, delta)
        buffer = variable.writable()
        buffer -= delta
        return buffer


@kernel("CountUpTo")
def count_up_to(variable: VariableState, *, limit: int) -> Array:
    with variable.lock:
        count = variable.value()[()]
        if count >= limit:
            raise OutOfRangeError(None, None, f"Reached limit of {limit} in Variable {variable.name}.")
        variable.buffer = count + 1
        return count


def _check_same_shape(variable: VariableState, value: Array) -> None:
    _check_shape(variable, variable.value().shape, value)


def _check_shape(variable: VariableState, shape: tuple[int | None, ...], value: Array) -> None:
    if shape != value.shape:
        raise ValueError(
            f"Variable {variable.name} has shape {shape}, but the value for it has shape {value.shape}. "
            "Assignments do not broadcast; tf.assign(..., validate_shape=False) changes the shape."
        )
