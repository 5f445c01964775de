"""The calls that TF1's API makes from the graph to the packages built on it, which fill these in."""

import importlib
from collections.abc import Callable
from typing import Any

# What a tensor's Python operators build, by the method's name without underscores: "add", "getitem".
operators: dict[str, Callable[..., Any]] = {}

# Asked as `check(session, blocked_ops)` once a run has waited for some seconds in which no other run began.
# One that can tell that the wait will never end returns an OpError, which ends the run.
stall_checks: list[Callable[[Any, list[Any]], Exception | None]] = []

# Called as `note(session, error)` before a run raises an OpError, to add what only the driver knows.
error_notes: list[Callable[[Any, Any], None]] = []

# Called as `restart(session, states, epoch)` when recovery has restored `states`, to start queue runners again.
restarts: list[Callable[..., None]] = []

# By resource op type. Given the op and a snapshot, the fetches and feeds to run before it can be restored, or None.
rebuilders: dict[str, Callable[..., Any]] = {}


def interchange(module: str) -> Any:
    """A module of the package that writes graphs out. It is loaded on first use, because protobuf is slow to import."""
    return importlib.import_module(f"rayflow.interchange.{module}")
