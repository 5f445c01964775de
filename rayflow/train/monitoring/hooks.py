"""What a hook is, and a run with hooks."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from rayflow.queues.coordinator import Coordinator
from rayflow.session import RunMetadata, RunOptions, Session
from rayflow.train.optimization.steps import get_global_step

__all__ = ["SecondOrStepTimer", "SessionRunArgs", "SessionRunContext", "SessionRunHook", "SessionRunValues"]


class SessionRunArgs(NamedTuple):
    """The arguments of a run, or what a hook adds to them."""

    fetches: Any
    feed_dict: Mapping[Any, Any] | None = None
    options: RunOptions | None = None


class SessionRunValues(NamedTuple):
    """The values of the fetches that a hook added to a run, and that run's options and metadata."""

    results: Any
    options: RunOptions
    run_metadata: RunMetadata


class SessionRunContext:
    """What hooks know of a run: the caller's `original_args`, and the plain `session`."""

    def __init__(self, original_args: SessionRunArgs, session: Session) -> None:
        self.original_args = original_args
        self.session = session
        self.stop_requested = False
        # Called once every hook has seen the results, for a save that must include what hooks do with them.
        self._afterwards: list[Callable[[], None]] | None = None

    def request_stop(self) -> None:
        """Make `should_stop()` true after this run."""
        self.stop_requested = True


class SessionRunHook:
    """The base class of hooks, whose methods a monitored session calls."""

    def begin(self) -> None:
        """Called before the graph is finalized, so it may add ops."""

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        """Called when the session is ready, and again for the new one after an AbortedError."""

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        """Called before each run. It may return fetches, feeds and options to add."""
        return None

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        """Called after each run that raised no error."""

    def end(self, session: Session) -> None:
        """Called before the session is closed, unless an error other than the input's end closes it."""


def run_with_hooks(
    hooks: Sequence[SessionRunHook], context: SessionRunContext, run_metadata: RunMetadata | None
) -> Any:
    """Make the run that `context` describes, with what the hooks add, and return the caller's results."""
    own, feeds, options = context.original_args
    # A flat list is what a session runs fastest.
    fetches = [*own] if type(own) is list else [own]
    own_count = len(fetches)
    places: list[int | None] = []
    for hook in hooks:
        request = hook.before_run(context)
        if request is None or request.fetches is None:
            places.append(None)
        else:
            places.append(len(fetches))
            fetches.append(request.fetches)
        if request is not None and request.feed_dict:
            feeds = _merged_feeds(feeds or {}, request.feed_dict, hook)
        if request is not None and request.options:
            options = _merged_options(options or RunOptions(), request.options)

    options, run_metadata = options or RunOptions(), run_metadata or RunMetadata()
    results = context.session.run(fetches, feeds, options, run_metadata)

    context._afterwards = []
    for hook, at in zip(hooks, places, strict=True):
        hook.after_run(context, SessionRunValues(None if at is None else results[at], options, run_metadata))
    for call in context._afterwards:
        call()
    return results[:own_count] if type(own) is list else results[0]


def _merged_feeds(feeds: Mapping[Any, Any], added: Mapping[Any, Any], hook: SessionRunHook) -> dict[Any, Any]:
    if twice := [getattr(key, "name", key) for key in added if key in feeds]:
        raise RuntimeError(
            f"Same tensor is fed by the hook {type(hook).__name__} and by the caller or another hook. "
            f"Feed each once. Conflict(s): {twice}"
        )
    return {**feeds, **added}


def _merged_options(first: RunOptions, second: RunOptions) -> RunOptions:
    names = [field.name for field in dataclasses.fields(RunOptions)]
    return RunOptions(**{name: max(getattr(first, name), getattr(second, name)) for name in names})


def required_global_step(user: object) -> Any:
    """The default graph's global step, without which `user` cannot work."""
    step = get_global_step()
    if step is None:
        raise RuntimeError(
            f"Global step should be created to use {type(user).__name__}. Call tf.train.get_or_create_global_step(), "
            "and pass it to the optimizer's minimize."
        )
    return step


class SecondOrStepTimer:
    """Says when `every_secs` seconds, or else `every_steps` steps, have passed since it last triggered."""

    def __init__(self, every_secs: float | None = None, every_steps: int | None = None) -> None:
        if (every_secs is None) == (every_steps is None):
            raise ValueError("Exactly one of every_secs and every_steps should be provided.")
        self._every_secs, self._every_steps = every_secs, every_steps
        self.reset()

    def reset(self) -> None:
        """Forget that it has triggered."""
        self._last_triggered_step: int | None = None
        self._last_triggered_time = 0.0

    def should_trigger_for_step(self, step: int) -> bool:
        """Whether it is due. It always is the first time, and never twice for one step."""
        last = self._last_triggered_step
        if last is None:
            return True
        if self._every_steps is not None:
            return step != last and step >= last + self._every_steps
        return step != last and time.time() >= self._last_triggered_time + (self._every_secs or 0)

    def update_last_triggered_step(self, step: int) -> tuple[float | None, int | None]:
        """Trigger it. Returns the seconds and the steps since the last time, which are None the first time."""
        now, then, last = time.time(), self._last_triggered_time, self._last_triggered_step
        self._last_triggered_time, self._last_triggered_step = now, step
        return (None, None) if last is None else (now - then, step - last)

    def last_triggered_step(self) -> int | None:
        """The step at which it last triggered."""
        return self._last_triggered_step
