"""TF1's error classes: what `Session.run` raises."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

__all__ = [
    "ABORTED", "ALREADY_EXISTS", "CANCELLED", "DATA_LOSS", "DEADLINE_EXCEEDED", "FAILED_PRECONDITION", "INTERNAL",
    "INVALID_ARGUMENT", "NOT_FOUND", "OK", "OUT_OF_RANGE", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "UNAUTHENTICATED",
    "UNAVAILABLE", "UNIMPLEMENTED", "UNKNOWN", "AbortedError", "AlreadyExistsError", "CancelledError", "DataLossError",
    "DeadlineExceededError", "FailedPreconditionError", "InternalError", "InvalidArgumentError", "NotFoundError",
    "OpError", "OutOfRangeError", "PermissionDeniedError", "ResourceExhaustedError", "UnauthenticatedError",
    "UnavailableError", "UnimplementedError", "UnknownError", "error_code_from_exception_type",
    "exception_type_from_error_code", "raise_exception_on_not_ok_status",
]  # fmt: skip

OK = 0
CANCELLED = 1
UNKNOWN = 2
INVALID_ARGUMENT = 3
DEADLINE_EXCEEDED = 4
NOT_FOUND = 5
ALREADY_EXISTS = 6
PERMISSION_DENIED = 7
RESOURCE_EXHAUSTED = 8
FAILED_PRECONDITION = 9
ABORTED = 10
OUT_OF_RANGE = 11
UNIMPLEMENTED = 12
INTERNAL = 13
UNAVAILABLE = 14
DATA_LOSS = 15
UNAUTHENTICATED = 16


class OpError(Exception):
    """A failure while a graph was running. `op` is the op that failed, where one did."""

    _code = UNKNOWN

    def __init__(self, node_def: Any, op: Any, message: str, error_code: int | None = None) -> None:
        super().__init__(message)
        self.node_def = node_def
        self.op = op
        self.message = message
        self.error_code = self._code if error_code is None else error_code

    def __str__(self) -> str:
        return str(self.message)

    def __reduce__(self) -> tuple[Any, ...]:
        # An op would take its whole graph along.
        return type(self), (None, None, self.message, self.error_code)


class CancelledError(OpError):
    """The run was cancelled: its session or its queue was closed."""

    _code = CANCELLED


class UnknownError(OpError):
    """A failure that fits no other class, such as most exceptions in a `py_func`."""

    _code = UNKNOWN


class InvalidArgumentError(OpError):
    """An op was given a value, or asked for a device, that it cannot work with."""

    _code = INVALID_ARGUMENT


class DeadlineExceededError(OpError):
    """The run did not end within its timeout."""

    _code = DEADLINE_EXCEEDED


class NotFoundError(OpError):
    """A file, or an entry in one, does not exist."""

    _code = NOT_FOUND


class AlreadyExistsError(OpError):
    """What was to be created exists."""

    _code = ALREADY_EXISTS


class PermissionDeniedError(OpError):
    """The process may not do what was asked."""

    _code = PERMISSION_DENIED


class ResourceExhaustedError(OpError):
    """Memory, disk or the cluster's capacity ran out."""

    _code = RESOURCE_EXHAUSTED


class FailedPreconditionError(OpError):
    """State is not ready for the op. Most often a Variable has not been initialized."""

    _code = FAILED_PRECONDITION


class AbortedError(OpError):
    """The run was abandoned because of something that happened beside it."""

    _code = ABORTED


class OutOfRangeError(OpError):
    """The input has ended."""

    _code = OUT_OF_RANGE


class UnimplementedError(OpError):
    """The op cannot do this in rayflow."""

    _code = UNIMPLEMENTED


class InternalError(OpError):
    """A fault in rayflow itself."""

    _code = INTERNAL


class UnavailableError(OpError):
    """A device cannot be reached."""

    _code = UNAVAILABLE


class DataLossError(OpError):
    """A file is truncated or has been altered."""

    _code = DATA_LOSS


class UnauthenticatedError(OpError):
    """Credentials are missing or wrong."""

    _code = UNAUTHENTICATED


def exception_type_from_error_code(error_code: int) -> type[OpError]:
    """The class of the errors that have this code."""
    return {kind._code: kind for kind in OpError.__subclasses__() if kind.__module__ == __name__}[error_code]


def error_code_from_exception_type(cls: type[OpError]) -> int:
    """The code of the errors of this class."""
    return cls._code


@contextmanager
def raise_exception_on_not_ok_status() -> Iterator[SimpleNamespace]:
    """Gives a `with` block a status, and raises the error of its `code` and `message` if the block has set them."""
    status = SimpleNamespace(code=OK, message="")
    yield status
    if status.code != OK:
        raise exception_type_from_error_code(status.code)(None, None, status.message)
