"""Showing how a training is going."""

from __future__ import annotations

import logging
from typing import Any

from tqdm import tqdm

from rayflow.queues.coordinator import Coordinator
from rayflow.session import Session
from rayflow.train.monitoring.hooks import SecondOrStepTimer, SessionRunArgs, SessionRunContext, SessionRunValues
from rayflow.train.monitoring.jobs import was_resumed
from rayflow.train.monitoring.standard_hooks import GlobalStepHook

_log = logging.getLogger("rayflow")


class ProgressHook(GlobalStepHook):
    """Logs the loss every `log_steps`, and moves a bar, which shows only once the training has taken a second.

    `steps` are those that are left, and `batches` those of the whole input. Either may be unknown.
    """

    def __init__(self, loss: Any, steps: int | None, batches: int | None, log_steps: int | None, verbose: bool) -> None:
        self._loss, self._timer = loss, SecondOrStepTimer(every_steps=log_steps) if log_steps else None
        self._steps, self._batches, self._verbose = steps, batches, verbose
        self._bar = tqdm(disable=True)

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        self._step_request = SessionRunArgs([self._global_step_tensor, self._loss])
        total = min(filter(None, [self._steps, None if was_resumed(session) else self._batches]), default=None)
        self._bar.close()
        self._bar = tqdm(total=total, unit="step", delay=1, mininterval=0.5, disable=not self._verbose)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step, loss = run_values.results
        self._bar.set_postfix_str(f"loss {loss:.4g}", refresh=False)
        self._bar.update()
        if self._timer and self._timer.should_trigger_for_step(step):
            self._timer.update_last_triggered_step(step)
            _log.info("loss = %s, step = %d", loss, step + 1)

    def close(self) -> None:
        """End the bar's line, however the training has ended."""
        self._bar.close()
