"""Functions that stay in the driver, where their closures live, and the kernels that call them."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Generator
from concurrent.futures import Future
from typing import Any

from rayflow.kernels.registry import StepContext, kernel

_tokens = itertools.count()
_by_token: weakref.WeakValueDictionary[int, DriverFunction] = weakref.WeakValueDictionary()


class DriverFunction:
    """An attribute for `DeviceContext.call_driver`. Only its number travels to an actor.

    The function may return a Future, to answer later without holding a thread.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._token = next(_tokens)
        _by_token[self._token] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (self._token,)


def driver_function(token: int) -> Callable[..., Any]:
    """The function that an actor knows by this number."""
    return _by_token[token].function


def call_here(call: Callable[[], Any], catching: type[BaseException]) -> Future[Any]:
    """Make a call now, and give its outcome as a future."""
    future: Future[Any] = Future()
    try:
        result = call()
    except catching as error:
        future.set_exception(error)
        return future
    if isinstance(result, Future):
        return result
    future.set_result(result)
    return future


@kernel("_CallDriver")
def call_driver(*args: Any, step: StepContext, function: DriverFunction) -> Generator[Any, None, Any]:
    future = step.device.call_driver(function, *args, element=step.element)
    if not future.done():
        yield future
    elif step.cancelled:  # It was called on this very thread, and took too long.
        step.stop()
    return future.result()
