"""How ops on an actor call Python functions in the driver.

An actor cannot call its driver, so a thread of the driver keeps asking it whether there is anything to call.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import ray

from rayflow.actors.failures import as_op_error
from rayflow.actors.transport import Seat
from rayflow.errors import CancelledError
from rayflow.kernels.driver import call_here, driver_function
from rayflow.kernels.registry import Wait


class Call(NamedTuple):
    """A function by its token, its arguments, and the dataset element that it is called for, if any."""

    token: int
    args: tuple[Any, ...]
    element: int | None


Answerer: TypeAlias = Callable[[Call], Future[Any]]

# Unique in the actor, so that a late answer to an earlier session matches no call.
_numbers = itertools.count()


class Line:
    """The actor's end, for one session. It is made on the actor's event loop."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._calls: asyncio.Queue[tuple[int, Call] | None] = asyncio.Queue()
        self._unanswered: dict[int, Wait] = {}
        self._closed = False

    def call(self, token: int, *args: Any, element: int | None = None) -> Future[Any]:
        """Ask the driver, from any thread."""
        number = next(_numbers)
        wait = self._unanswered[number] = Wait(lambda: "waits for its Python function to return in the driver")
        self._loop.call_soon_threadsafe(self._post, number, Call(token, args, element))
        return wait

    def _post(self, number: int, call: Call) -> None:
        self._calls.put_nowait((number, call))
        if self._closed:
            self.close()

    async def next_call(self) -> tuple[int, Call] | None:
        """The next call, or None when the session is over."""
        return None if self._closed else await self._calls.get()

    def answer(self, number: int, result: Any, error: Exception | None) -> None:
        """Take the outcome of a call."""
        if (wait := self._unanswered.pop(number, None)) is not None:
            wait.set_result(result) if error is None else wait.set_exception(error)

    def close(self) -> None:
        """Fail the calls in progress, and all later ones."""
        self._closed = True
        self._calls.put_nowait(None)
        for number in list(self._unanswered):
            self.answer(number, None, CancelledError(None, None, "The session was closed."))


def answer_afresh(call: Call) -> Future[Any]:
    """Call the function, on a thread of its own, because one function may wait for another."""
    answer: Future[Any] = Future()

    def pass_on(done: Future[Any]) -> None:
        error: Any = done.exception()
        answer.set_result(done.result()) if error is None else answer.set_exception(as_op_error(error))

    def work() -> None:
        call_here(lambda: driver_function(call.token)(*call.args), catching=BaseException).add_done_callback(pass_on)

    threading.Thread(target=work, daemon=True, name="rayflow py_func").start()
    return answer


def serve(seat: Seat, answerer: Answerer) -> threading.Thread:
    """Start a thread that answers one device until it is wiped."""

    def reply(number: int, done: Future[Any]) -> None:
        error = done.exception()
        if ray.is_initialized():
            seat.call("answer", number, None if error else done.result(), error)

    def listen() -> None:
        with contextlib.suppress(ray.exceptions.RayError):
            while isinstance(asked := ray.get(seat.call("next_call")), tuple):
                answerer(asked[1]).add_done_callback(partial(reply, asked[0]))

    thread = threading.Thread(target=listen, daemon=True, name="rayflow driver calls")
    thread.start()
    return thread
