"""`partial_run`: one step whose feeds arrive, and whose fetches leave, in stages."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

import numpy as np

from rayflow.actors.step import TICK_SECONDS
from rayflow.compiler.ir import Block, Node
from rayflow.compiler.lower import lower
from rayflow.compiler.prune import prune
from rayflow.errors import InvalidArgumentError
from rayflow.graph.tensors import Operation, Tensor
from rayflow.kernels.driver import DriverFunction
from rayflow.kernels.registry import Array
from rayflow.session.fetches import Fetches


class PartialRun:
    """The step runs in the background. A feed is a node that waits for the driver, and a fetch one that tells it."""

    def __init__(self, fetches: Fetches, feeds: Sequence[Tensor]) -> None:
        self._fetches = fetches
        self._feeds: dict[Tensor, Future[Array]] = {tensor: Future() for tensor in feeds}
        items: list[Tensor | Operation] = [*fetches.tensors, *fetches.targets]
        self._unfetched: dict[Tensor | Operation, Future[Array]] = {item: Future() for item in items}
        self._ended: Future[None] = Future()

    @property
    def finished(self) -> bool:
        """Whether everything has been fed and fetched."""
        return not self._unfetched and all(future.done() for future in self._feeds.values())

    def step(self) -> Block:
        """The lowered step."""
        block = lower(self._fetches.tensors, self._fetches.targets, list(self._feeds))
        by_op = {node.op: node for node in block.nodes}
        waits = []
        for (tensor, future), value in zip(self._feeds.items(), block.parameters, strict=True):
            value.node = _driver_node(tensor.op, lambda future=future: future, outputs=[value], blocking=True)
            waits.append(value.node)
        reports = [
            _driver_node(tensor.op, self._unfetched[tensor].set_result, inputs=[value])
            for tensor, value in zip(self._fetches.tensors, block.results, strict=True)
        ]
        for op in dict.fromkeys(self._fetches.targets):
            report = _driver_node(op, lambda future=self._unfetched[op]: future.set_result(None))
            report.control = (by_op[op],) if op in by_op else ()
            reports.append(report)
        return Block(waits + block.nodes + reports, [], [])

    def start(self, run: Callable[[], Any]) -> None:
        """Call `run`, which runs the step, on a thread of its own."""

        def work() -> None:
            try:
                run()
                self._ended.set_result(None)
            except Exception as error:
                self._ended.set_exception(error)

        threading.Thread(target=work, daemon=True, name="rayflow partial run").start()

    def advance(self, fetches: Fetches, feeds: dict[Tensor, Array]) -> list[Array]:
        """Supply some feeds, and return the values of `fetches.tensors` once all of `fetches` are ready."""
        wanted: list[Tensor | Operation] = list(dict.fromkeys([*fetches.tensors, *fetches.targets]))
        self._check(wanted, feeds)
        for tensor, value in feeds.items():
            self._feeds[tensor].set_result(np.array(value))
        futures = [self._unfetched.pop(item) for item in wanted]
        for future in [*futures, self._ended] if self.finished else futures:
            while not future.done() and not self._ended.done():
                wait([future, self._ended], TICK_SECONDS, FIRST_COMPLETED)
            (future if future.done() else self._ended).result()
        return [future.result() for future in futures[: len(fetches.tensors)]]

    def _check(self, wanted: list[Tensor | Operation], feeds: dict[Tensor, Array]) -> None:
        unfed = {tensor for tensor, future in self._feeds.items() if not future.done()}
        problems = [f"{t.name} was not set up as a feed, or was fed before" for t in feeds if t not in unfed]
        problems += [
            f"{i.name} was not set up as a fetch, or was fetched before" for i in wanted if i not in self._unfetched
        ]
        if not problems:
            missing = prune(wanted, self._feeds) & (unfed - set(feeds))
            problems = [f"the fetches need {tensor.name}, which has not been fed yet" for tensor in missing]
        if problems:
            raise InvalidArgumentError(None, None, f"In this partial run, {problems[0]}.")


def _driver_node(op: Operation, function: Callable[..., Any], inputs: Any = (), **fields: Any) -> Node:
    return Node("_CallDriver", op, list(inputs), {"function": DriverFunction(function)}, **fields)
