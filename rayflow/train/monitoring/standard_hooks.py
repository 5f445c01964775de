"""TF1's standard hooks, but for the one that saves.

A run that fetches the global step gets its value from before the update. So a hook adds one to tell whether it may
be due, and only then reads the step again.
"""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rayflow.ckpt import storage
from rayflow.graph.defaults import get_default_graph
from rayflow.queues.coordinator import Coordinator
from rayflow.session import RunOptions, Session
from rayflow.train.monitoring import jobs
from rayflow.train.monitoring.hooks import (
    SecondOrStepTimer,
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
    required_global_step,
)
from rayflow.train.monitoring.logs import SummaryLog, scalars

__all__ = [
    "FeedFnHook",
    "FinalOpsHook",
    "GlobalStepWaiterHook",
    "LoggingTensorHook",
    "NanLossDuringTrainingError",
    "NanTensorHook",
    "ProfilerHook",
    "StepCounterHook",
    "StopAtStepHook",
    "SummarySaverHook",
]

_log = logging.getLogger("rayflow")
_POLL_SECONDS = 0.5


class GlobalStepHook(SessionRunHook):
    """A hook that fetches the global step with each run."""

    def begin(self) -> None:
        self._global_step_tensor = required_global_step(self)
        self._step_request = SessionRunArgs(self._global_step_tensor)

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        return self._step_request

    def _read_step(self, session: Session) -> int:
        return int(session.run(self._global_step_tensor))

    def _step_if_due(self, timer: SecondOrStepTimer, context: SessionRunContext, fetched: Any) -> int | None:
        if not timer.should_trigger_for_step(int(fetched) + 1):
            return None
        step = self._read_step(context.session)
        return step if timer.should_trigger_for_step(step) else None


class StopAtStepHook(GlobalStepHook):
    """Requests a stop when the global step has reached `last_step`, or has risen by `num_steps` in this process."""

    def __init__(self, num_steps: int | None = None, last_step: int | None = None) -> None:
        if (num_steps is None) == (last_step is None):
            raise ValueError("Exactly one of num_steps and last_step must be specified.")
        self._num_steps = num_steps or 0
        self._last_step: Any = last_step

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        if self._last_step is None:
            self._last_step = self._read_step(session) + self._num_steps
        elif jobs.was_resumed(session) and self._read_step(session) >= self._last_step:
            coord.request_stop()  # The job was killed after its last step, and must not take another.

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if int(run_values.results) + 1 >= self._last_step and self._read_step(run_context.session) >= self._last_step:
            run_context.request_stop()


class StepCounterHook(GlobalStepHook):
    """Logs the steps per second, and writes them to `summary_writer` or else to `output_dir`."""

    def __init__(
        self,
        every_n_steps: int | None = 100,
        every_n_secs: float | None = None,
        output_dir: Any = None,
        summary_writer: Any = None,
    ) -> None:
        if (every_n_steps is None) == (every_n_secs is None):
            raise ValueError("Exactly one of every_n_steps and every_n_secs should be provided. Set the other to None.")
        self._timer = SecondOrStepTimer(every_n_secs, every_n_steps)
        self._summaries = SummaryLog(summary_writer, output_dir)

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        self._timer.reset()  # The step may have gone back.

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = self._step_if_due(self._timer, run_context, run_values.results)
        if step is not None:
            seconds, steps = self._timer.update_last_triggered_step(step)
            if seconds and steps is not None:
                tag = f"{self._global_step_tensor.op.name}/sec"
                _log.info("%s: %g", tag, steps / seconds)
                if self._summaries:
                    self._summaries.add(run_context.session, scalars({tag: steps / seconds}), step)

    def end(self, session: Session) -> None:
        self._summaries.flush()


class SummarySaverHook(GlobalStepHook):
    """Adds summaries to a run every so often, and writes them to `summary_writer` or else to `output_dir`.

    They are `summary_op`, which may be a list, or else the scaffold's.
    """

    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: Any = None,
        summary_writer: Any = None,
        scaffold: Any = None,
        summary_op: Any = None,
    ) -> None:
        if (scaffold is None) == (summary_op is None):
            raise ValueError("Exactly one of scaffold or summary_op must be provided.")
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._summaries = SummaryLog(summary_writer, output_dir)
        self._scaffold, self._summary_op = scaffold, summary_op

    def begin(self) -> None:
        super().begin()
        self._next_step: int | None = None

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        self._next_step = None  # The step may have gone back.

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        ops = self._summary_op if self._scaffold is None else self._scaffold.summary_op
        if ops is None or not self._summaries:
            return None
        due = self._next_step is None or self._timer.should_trigger_for_step(self._next_step)
        return SessionRunArgs([self._global_step_tensor, *((ops if isinstance(ops, list) else [ops]) if due else ())])

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if run_values.results is None:
            return
        fetched, *summaries = run_values.results
        step = self._read_step(run_context.session) if summaries else int(fetched) + 1
        if summaries:
            self._timer.update_last_triggered_step(step)
        for summary in summaries:
            self._summaries.add(run_context.session, summary, step)
        self._next_step = step + 1

    def end(self, session: Session) -> None:
        self._summaries.flush()


class ProfilerHook(GlobalStepHook):
    """Traces a run every so often, and writes it to `output_dir` as the Chrome trace `timeline-STEP.json`."""

    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: Any = "",
        show_dataflow: bool = True,
        show_memory: bool = False,
    ) -> None:
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._output_dir, self._shown = os.fsdecode(output_dir), (show_dataflow, show_memory)

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        self._next_step: int | None = None  # The step may have gone back.

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        # The first run is never traced: it compiles the step.
        self._tracing = self._next_step is not None and self._timer.should_trigger_for_step(self._next_step)
        options = RunOptions(trace_level=RunOptions.FULL_TRACE) if self._tracing else None
        return SessionRunArgs(self._global_step_tensor, options=options)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = int(run_values.results) + 1
        if self._next_step is None:
            self._timer.update_last_triggered_step(step - 1)
        if self._tracing:
            from rayflow.session.timeline import Timeline  # It loads on first use.

            step = self._read_step(run_context.session)
            self._timer.update_last_triggered_step(step)
            trace = Timeline(run_values.run_metadata.step_stats).generate_chrome_trace_format(*self._shown)
            folder = storage.open_folder(self._output_dir or ".")
            folder.create()
            folder.replace(f"timeline-{step}.json", trace.encode())
        self._next_step = step + 1


class LoggingTensorHook(SessionRunHook):
    """Logs tensors, at the level INFO, every so many runs or seconds, and with `at_end` once more.

    `tensors` is a list of tensors or their names, or a dict of those by label. `formatter` turns a dict of the
    values into the line.
    """

    def __init__(
        self,
        tensors: Any,
        every_n_iter: int | None = None,
        every_n_secs: float | None = None,
        at_end: bool = False,
        formatter: Callable[[dict[Any, Any]], str] | None = None,
    ) -> None:
        self._periodic = every_n_iter is not None or every_n_secs is not None
        if (every_n_iter is None) == (every_n_secs is None) and (self._periodic or not at_end):
            raise ValueError("Give exactly one of every_n_iter and every_n_secs, or else at_end=True alone.")
        if every_n_iter is not None and every_n_iter <= 0:
            raise ValueError(f"every_n_iter must be more than 0, not {every_n_iter}.")
        labelled = isinstance(tensors, Mapping)
        self._tensors = {key: tensors[key] for key in sorted(tensors)} if labelled else {key: key for key in tensors}
        self._timer = SecondOrStepTimer(every_n_secs, every_n_iter if self._periodic else 1)
        self._at_end, self._formatter = at_end, formatter

    def begin(self) -> None:
        self._timer.reset()
        self._iter_count = 0
        self._fetches = {label: _tensor_for(item) for label, item in self._tensors.items()}

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        due = self._periodic and self._timer.should_trigger_for_step(self._iter_count)
        return SessionRunArgs(self._fetches) if due else None

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if run_values.results is not None:
            self._log_tensors(run_values.results)
        self._iter_count += 1

    def end(self, session: Session) -> None:
        if self._at_end:
            self._log_tensors(session.run(self._fetches))

    def _log_tensors(self, tensor_values: dict[Any, Any]) -> None:
        seconds, _ = self._timer.update_last_triggered_step(self._iter_count)
        with np.printoptions(suppress=True):
            if self._formatter:
                line = self._formatter(tensor_values)
            else:
                line = ", ".join(f"{label} = {tensor_values[label]!s}" for label in self._tensors)
                line += "" if seconds is None else f" ({seconds:.3f} sec)"
        _log.info("%s", line)


def _tensor_for(item: Any) -> Any:
    """A tensor, given itself, its name, or the name of the op whose only output it is."""
    graph = get_default_graph()
    if not isinstance(item, str) or ":" in item:
        return graph.as_graph_element(item)
    outputs = graph.get_operation_by_name(item).outputs
    if len(outputs) != 1:
        raise ValueError(f"Name {item!r} is ambiguous: the op has {len(outputs)} outputs. Name one, as '{item}:0'.")
    return outputs[0]


class NanLossDuringTrainingError(RuntimeError):
    """What `NanTensorHook` raises."""

    def __str__(self) -> str:
        return "NaN loss during training."


class NanTensorHook(SessionRunHook):
    """Raises when the loss is NaN, or without `fail_on_nan_loss` requests a stop."""

    def __init__(self, loss_tensor: Any, fail_on_nan_loss: bool = True) -> None:
        self._loss_tensor, self._fail_on_nan_loss = loss_tensor, fail_on_nan_loss

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        return SessionRunArgs(self._loss_tensor)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if np.isnan(run_values.results).any():
            if self._fail_on_nan_loss:
                raise NanLossDuringTrainingError
            _log.warning("Model diverged with loss = NaN.")
            run_context.request_stop()


class FinalOpsHook(SessionRunHook):
    """Runs `final_ops` at the end, and keeps the results as `final_ops_values`."""

    def __init__(self, final_ops: Any, final_ops_feed_dict: Mapping[Any, Any] | None = None) -> None:
        self._final_ops, self._final_ops_feed_dict = final_ops, final_ops_feed_dict
        self.final_ops_values: Any = None

    def end(self, session: Session) -> None:
        if self._final_ops is not None:
            self.final_ops_values = session.run(self._final_ops, self._final_ops_feed_dict)


class FeedFnHook(SessionRunHook):
    """Adds the feeds that `feed_fn()` returns to each run."""

    def __init__(self, feed_fn: Callable[[], Mapping[Any, Any]]) -> None:
        self.feed_fn = feed_fn

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        return SessionRunArgs(None, self.feed_fn())


class GlobalStepWaiterHook(GlobalStepHook):
    """Holds back the first run until others have brought the global step to `wait_until_step`."""

    def __init__(self, wait_until_step: int) -> None:
        self._wait_until_step = wait_until_step

    def begin(self) -> None:
        super().begin()
        self._waiting = self._wait_until_step > 0

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        if self._waiting and (step := self._read_step(run_context.session)) < self._wait_until_step:
            _log.warning("Waiting for the global step to reach %d. It is %d.", self._wait_until_step, step)
            while self._read_step(run_context.session) < self._wait_until_step:
                time.sleep(_POLL_SECONDS)
        self._waiting = False
        return None
