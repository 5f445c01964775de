"""Running, in the driver, the Python functions that ops on actors call."""

from __future__ import annotations

import contextlib
import threading
from concurrent.futures import Future
from typing import Any

import ray

from rayflow.actors.failures import as_op_error
from rayflow.kernels.driver import call_here, driver_function


def serve(actor: Any) -> threading.Thread:
    """Start a thread that answers one actor until it is wiped or lost."""
    thread = threading.Thread(target=_serve, args=(actor,), daemon=True, name="rayflow driver calls")
    thread.start()
    return thread


def _serve(actor: Any) -> None:
    with contextlib.suppress(ray.exceptions.RayError):
        while call := ray.get(actor.next_call.remote()):
            # A thread each, because one function may wait for another.
            threading.Thread(target=_answer, args=(actor, *call), daemon=True, name="rayflow py_func").start()


def _answer(actor: Any, number: int, token: int, args: tuple[Any, ...]) -> None:
    def send(done: Future[Any]) -> None:
        error: Any = done.exception()
        if ray.is_initialized():
            actor.answer.remote(number, *((None, as_op_error(error)) if error else (done.result(), None)))

    call_here(lambda: driver_function(token)(*args), catching=BaseException).add_done_callback(send)
