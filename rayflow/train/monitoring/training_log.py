"""The hook with which a training session writes for TensorBoard."""

from __future__ import annotations

import logging
from collections import defaultdict
from typing import Any

import numpy as np

from rayflow.graph import nest
from rayflow.queues.coordinator import Coordinator
from rayflow.session import Session
from rayflow.train.monitoring.hooks import (
    SecondOrStepTimer,
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
)
from rayflow.train.monitoring.logs import SummaryLog, recoveries_of, scalars
from rayflow.train.monitoring.losses import TrainingRuns
from rayflow.train.optimization.steps import get_global_step

_log = logging.getLogger("rayflow")

# Beside the losses' tags, the names of what has a timer of its own.
_SUMMARIES, _RECOVERIES = "summaries", "recoveries"


class TrainingLogHook(SessionRunHook):
    """Writes the graph, and every so often the scaffold's summaries, the loss and the number of recoveries.

    It adds no op to the graph, and adds fetches only to runs that train. So it takes no batch and no random number
    from the training, whichever runs it happens to be due for. Without a global step it does nothing.
    """

    def __init__(
        self, folder: Any, save_secs: float | None, save_steps: int | None, scaffold: Any, loss: Any = None
    ) -> None:
        SecondOrStepTimer(save_secs, save_steps)  # It checks them.
        self._timers: dict[str, SecondOrStepTimer] = defaultdict(lambda: SecondOrStepTimer(save_secs, save_steps))
        self._summaries, self._scaffold, self._loss = SummaryLog(folder=folder), scaffold, loss

    def begin(self) -> None:
        self._step = get_global_step()
        self._runs: TrainingRuns | None = None
        self._session: Session | None = None
        self._earlier_recoveries = self._written_recoveries = 0
        self._has_graph = self._has_warned = False

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        if self._step is None:
            return
        if self._session is not None:
            self._earlier_recoveries += recoveries_of(self._session) + 1
        summary_op = self._scaffold.summary_op
        self._summary_ops = [] if summary_op is None else nest.flatten(summary_op)
        self._runs = self._runs or TrainingRuns(session.graph, self._step, self._summary_ops, self._loss)
        self._session, self._next_step = session, int(session.run(self._step)) + 1
        self._timers.clear()

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        run = self._runs.describe(run_context.original_args) if self._runs else None
        if run is None:
            return None
        due: dict[str, Any] = {tag: loss for tag, loss in run.losses.items() if self._is_due(tag, self._next_step)}
        if self._summary_ops and self._is_due(_SUMMARIES, self._next_step):
            if not run.lacking:
                due[_SUMMARIES] = self._summary_ops
            elif not self._has_warned:
                self._has_warned = True
                _log.warning("The summaries wait for a training run that feeds %s.", ", ".join(run.lacking))
        return SessionRunArgs((self._step, due) if due else self._step)

    def _is_due(self, name: str, step: int) -> bool:
        return self._timers[name].should_trigger_for_step(step)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if run_values.results is None:
            return
        sess, results = run_context.session, run_values.results
        fetched, values = results if type(results) is tuple else (results, {})
        step, recoveries = int(fetched) + 1, self._earlier_recoveries + recoveries_of(sess)
        if values or recoveries != self._written_recoveries or self._is_due(_RECOVERIES, step):
            step = int(sess.run(self._step))
            # The run may not have moved the step, and no curve gets two points at one.
            values = {name: value for name, value in values.items() if self._is_due(name, step)}
            if self._timers[_RECOVERIES].last_triggered_step() != step:
                values[_RECOVERIES] = self._written_recoveries = recoveries
            self._write(sess, values, step)
        self._next_step = step + 1

    def _write(self, sess: Session, values: dict[str, Any], step: int) -> None:
        if not self._has_graph:
            self._has_graph = True
            self._summaries.add_graph(sess, step)
        for name in values:
            self._timers[name].update_last_triggered_step(step)
        for summary in values.pop(_SUMMARIES, ()):
            self._summaries.add(sess, summary, step)
        if values:
            self._summaries.add(sess, scalars({tag: np.mean(value) for tag, value in values.items()}), step)

    def end(self, session: Session) -> None:
        self._summaries.flush()
