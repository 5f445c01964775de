"""Making one mode's graph from an input function and a model function."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from rayflow import _lazy
from rayflow.compiler.prune import prune
from rayflow.data import Dataset
from rayflow.graph import nest
from rayflow.graph.defaults import get_default_graph
from rayflow.graph.tensors import Tensor
from rayflow.ops.variables.graph_state import state_of
from rayflow.queues.coordinator import Coordinator
from rayflow.session import Session
from rayflow.train.monitoring import jobs
from rayflow.train.monitoring.hooks import SessionRunHook
from rayflow.train.optimization.optimizer import MinimizeOverride, Optimizer


class Input(SessionRunHook):
    """The `features` and `labels` of the next batch, from what an input function returned. It starts the dataset."""

    labels: Any

    def __init__(self, returned: Any) -> None:
        self._iterator = returned.make_initializable_iterator() if isinstance(returned, Dataset) else None
        if self._iterator is not None:
            returned = self._iterator.get_next()
        is_pair = isinstance(returned, list | tuple)
        if returned is None or (is_pair and len(returned) != 2):
            raise ValueError(f"input_fn must return a dataset, (features, labels) or features, not {returned!r:.200}.")
        self.features, self.labels = returned if is_pair else (returned, None)

    def tensors(self) -> list[Tensor]:
        """Those of the features and labels that have a row for each example."""
        parts = nest.flatten([self.features, self.labels])
        return [part for part in parts if isinstance(part, Tensor) and part.shape.ndims != 0]

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        if self._iterator is not None and not jobs.was_resumed(session):
            session.run(self._iterator.initializer)


@contextlib.contextmanager
def spreading(strategy: Any, batch: Input) -> Iterator[dict[Tensor, Tensor]]:
    """Have each `optimizer.minimize` of a model function follow a strategy. Gives the loss to fetch for each loss."""
    losses: dict[Tensor, Tensor] = {}
    if strategy is None:
        yield losses
        return
    graph = get_default_graph()
    override = state_of(graph, MinimizeOverride)

    def minimize(optimizer: Optimizer, loss: Tensor, global_step: Any, var_list: Any) -> Any:
        placeholders = {op.outputs[0] for op in graph.get_operations() if op.type == "Placeholder"}
        needed = prune([loss], placeholders)
        used = [tensor for tensor in batch.tensors() if tensor in needed]
        with _overriding(override, None):
            step = _lazy.load("rayflow.parallel:minimize")(optimizer, loss, used, strategy, global_step, var_list)
        losses[loss] = step.loss
        return step.train_op

    with _overriding(override, minimize):
        yield losses
    if not losses:
        raise ValueError(
            "A strategy needs a model function that trains with optimizer.minimize(loss, global_step). To change the "
            "gradients, leave the strategy out here and call rayflow.parallel.minimize in the model function."
        )


@contextlib.contextmanager
def _overriding(override: MinimizeOverride, minimize: Callable[..., Any] | None) -> Iterator[None]:
    before, override.minimize = override.minimize, minimize
    try:
        yield
    finally:
        override.minimize = before
