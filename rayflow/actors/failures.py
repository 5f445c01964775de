"""What went wrong on a device, in a form that can travel to the driver."""

from __future__ import annotations

import errno
import traceback
from dataclasses import dataclass

from rayflow import errors
from rayflow.actors.loading import op_at

# The first class that fits an exception gives its code.
_CODES: list[tuple[type[BaseException] | tuple[type[BaseException], ...], int]] = [
    (MemoryError, errors.RESOURCE_EXHAUSTED),
    (FileNotFoundError, errors.NOT_FOUND),
    (FileExistsError, errors.ALREADY_EXISTS),
    (PermissionError, errors.PERMISSION_DENIED),
    ((IsADirectoryError, NotADirectoryError), errors.FAILED_PRECONDITION),
    (NotImplementedError, errors.UNIMPLEMENTED),
    ((ValueError, IndexError, TypeError, ArithmeticError), errors.INVALID_ARGUMENT),
]
# NumPy raises a ValueError for a size that no address could reach.
_BEYOND_ANY_MEMORY = "array is too big"


@dataclass(frozen=True)
class Blocked:
    """An op that is waiting."""

    op: str
    device: str
    reason: str
    # The op is on another device, and this one waits to hear of it.
    receiving: bool


class RunError(Exception):
    """A run's failure. The session turns it into one of TF1's errors, since it has the graph."""

    remote_traceback = ""

    def __init__(
        self, code: int, message: str, op: str | None = None, device: str = "", blocked: tuple[Blocked, ...] = ()
    ) -> None:
        super().__init__(code, message, op, device, blocked)
        self.code, self.message, self.op, self.device, self.blocked = code, message, op, device, blocked


class DeviceLostError(RunError):
    """A device's actor has died or frozen."""


def timed_out(seconds: float, blocked: list[Blocked]) -> RunError:
    """The failure of a run that took too long."""
    return RunError(errors.DEADLINE_EXCEEDED, f"The run did not end within {seconds:g} s.", blocked=tuple(blocked))


def session_closed() -> RunError:
    """The failure of the runs that a session's `close` interrupts."""
    return RunError(errors.CANCELLED, "The session was closed during this run.")


def unlocated(failure: RunError) -> errors.OpError:
    """TF1's error for a failure that belongs to no op."""
    return errors.exception_type_from_error_code(failure.code)(None, None, failure.message)


def as_op_error(error: Exception) -> errors.OpError:
    """One of TF1's errors for whatever a program raised. Its `op` is the name of the op that raised it."""
    if isinstance(error, errors.OpError):
        code, message, op, cause = error.error_code, error.message, error.op, error.__cause__
    else:
        code = next((code for kind, code in _CODES if isinstance(error, kind)), errors.UNKNOWN)
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            code = errors.RESOURCE_EXHAUSTED
        message = f"{type(error).__name__}: {error}" if code == errors.UNKNOWN else str(error)
        if isinstance(error, MemoryError) or message.startswith(_BEYOND_ANY_MEMORY):
            code, message = errors.RESOURCE_EXHAUSTED, _out_of_memory(error)
        op, cause = None, error
    # An error from a dataset's function already names the op inside it.
    if not isinstance(op, str):
        ops = [op_at(frame, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        op = next(filter(None, reversed(ops)), None)
    located = errors.exception_type_from_error_code(code)(None, op, message)
    located.__cause__ = cause
    return located


def _out_of_memory(error: Exception) -> str:
    # Whoever keeps the error would keep the step's tensors too, and the next step may need their room.
    traceback.clear_frames(error.__traceback__)
    cause = str(error).rstrip(".") or "no memory is left"
    return f"OOM when allocating a tensor: {cause}. Use a smaller batch or model."


def as_run_error(error: Exception, device: str) -> RunError:
    """The failure of a run whose program raised `error`."""
    if isinstance(error, RunError):
        return error
    located = as_op_error(error)
    failure = RunError(located.error_code, located.message, located.op, device)
    failure.__cause__ = located.__cause__
    return failure
