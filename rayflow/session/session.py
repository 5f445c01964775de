"""Sessions."""

from __future__ import annotations

import itertools
import os
import weakref
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any, Self

from rayflow.actors.device import DeviceAttributes
from rayflow.actors.failures import RunError
from rayflow.actors.host import Watch
from rayflow.compiler.program import ResourceSpec
from rayflow.errors import InvalidArgumentError
from rayflow.graph import hooks, nest, stacks
from rayflow.graph.defaults import get_default_graph
from rayflow.graph.graph import Graph
from rayflow.graph.tensors import Operation
from rayflow.kernels.resources import State
from rayflow.session.config import ConfigProto, RunMetadata, RunOptions
from rayflow.session.feeds import Feeds
from rayflow.session.fetches import Fetches
from rayflow.session.hosts import open_host
from rayflow.session.partial import PartialRun
from rayflow.session.plans import Plan, Planner
from rayflow.session.reporting import op_error, stall_watch


class Session:
    """Runs parts of a graph on a set of devices, which keep the Variables and queues between runs.

    Any number of threads may use it at once. It frees its devices when it is closed or dropped.

    Args:
        target: `""` keeps a single device in this process, unless there is a Ray cluster to join. `"ray"` always
            uses actors: on the running cluster, or else on a private local one. Anything else is a Ray address.
        graph: By default, the default graph.
        config: See `ConfigProto`.
    """

    def __init__(self, target: str = "", graph: Graph | None = None, config: ConfigProto | None = None) -> None:
        if not isinstance(target, (str, bytes, type(None))):
            raise TypeError(f"target must be a string, not a {type(target).__name__}. Pass graph= or config= by name.")
        if not isinstance(graph, (Graph, type(None))):
            raise TypeError(f"graph must be a tf.Graph, not a {type(graph).__name__}.")
        if not isinstance(config, (ConfigProto, type(None))):
            raise TypeError(f"config must be a tf.ConfigProto, not a {type(config).__name__}.")
        config = config or ConfigProto()
        self.graph = graph or get_default_graph()
        self.sess_str = os.fsdecode(target or "")
        self._timeout = config.operation_timeout_in_ms / 1000
        self._host = open_host(self.sess_str, config)
        self._release = weakref.finalize(self, self._host.close)
        self._planner = Planner(self.graph, self._host, config)
        self._closed = False
        self._last_run = 0
        self._partial_runs: dict[str, PartialRun] = {}
        self._partial_numbers = itertools.count()
        self._entered: list[ExitStack] = []

    def run(
        self,
        fetches: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        options: RunOptions | None = None,
        run_metadata: RunMetadata | None = None,
    ) -> Any:
        """Run what `fetches` need, and return their values in the same structure. An op's value is None.

        Args:
            fetches: Tensors, Variables, ops or their names, in any nesting of lists, tuples and dicts.
            feed_dict: Values that replace tensors for this run.
            options: See `RunOptions`.
            run_metadata: See `RunMetadata`.
        """
        keys, values = (tuple(feed_dict), feed_dict.values()) if feed_dict else ((), ())
        if type(fetches) is list:
            # The common case, a flat list that has been run before, needs no walk of the structure.
            try:
                plan = self._planner.plans.get((tuple(fetches), keys))
            except TypeError:
                plan = None
            if plan is not None:
                return self._execute(plan, values, options)
        if not nest.is_nested(fetches):
            return self._execute(self._plan([fetches], keys), values, options)[0]
        return nest.fill(fetches, iter(self._execute(self._plan(nest.flatten(fetches), keys), values, options)))

    def _plan(self, leaves: Sequence[Any], feed_keys: tuple[Any, ...]) -> Plan:
        self._check_open()
        try:
            return self._planner.plan(leaves, feed_keys)
        except RunError as failure:
            error = op_error(self, failure)
            raise error from error.__cause__

    def _execute(self, plan: Plan, values: Any, options: RunOptions | None, times: int = 1) -> list[Any]:
        if self._closed:
            self._check_open()
        plan.last_used = self._last_run = next(self._planner.clock)
        feeds = plan.feeds.convert(values) if values else ()
        timeout = (options and options.timeout_in_ms / 1000) or self._timeout
        try:
            return plan.fetches.results(self._host.run(plan.loaded, feeds, timeout, self._watch, times))
        except RunError as failure:
            error = op_error(self, failure)
            raise error from error.__cause__

    def _watch(self) -> Watch:
        return stall_watch(self, lambda: self._last_run)

    def _check_open(self) -> None:
        if self._closed:
            raise RuntimeError("Attempted to use a closed Session. Run the graph inside its `with` block.")

    def make_callable(
        self, fetches: Any, feed_list: Sequence[Any] | None = None, accept_options: bool = False
    ) -> Callable[..., Any]:
        """A function that runs `fetches`, and takes a value for each of `feed_list`.

        With `accept_options`, it also takes the keywords `options` and `run_metadata`.
        """
        if not isinstance(feed_list, (list, tuple, type(None))):
            raise TypeError(f"feed_list must be a list or a tuple, not a {type(feed_list).__name__}.")
        keys, leaves = tuple(feed_list or ()), nest.flatten(fetches)
        structure = nest.fill(fetches, iter(leaves))
        plan = self._plan(leaves, keys)

        def call(*values: Any, options: RunOptions | None = None, run_metadata: RunMetadata | None = None) -> Any:
            if len(values) != len(keys):
                raise TypeError(
                    f"This callable takes {len(keys)} values, one for each of feed_list, not {len(values)}."
                )
            return nest.fill(structure, iter(self._execute(plan, values, options)))

        return call if accept_options else lambda *values: call(*values)

    def _repeat(self, op: Any, times: int) -> None:
        """Run `op` up to `times` times for the price of one call. A step over several devices runs once."""
        self._execute(self._plan([op], ()), (), None, times)

    def partial_run_setup(self, fetches: Any, feeds: Any = None) -> str:
        """Begin one step that `partial_run` will feed and fetch in stages. Returns its handle."""
        self._check_open()
        keys = nest.flatten([] if feeds is None else feeds)
        partial = PartialRun(Fetches(self.graph, nest.flatten(fetches)), Feeds(self.graph, keys).tensors)
        host, programs = self._host, self._planner.compile(partial.step())
        # The thread must not hold the session, or one that is dropped would never be closed.
        partial.start(lambda: host.run(host.load(programs), (), None, lambda: lambda blocked: None) and programs)
        handle = f"partial run {next(self._partial_numbers)}"
        self._partial_runs[handle] = partial
        return handle

    def partial_run(self, handle: str, fetches: Any, feed_dict: Mapping[Any, Any] | None = None) -> Any:
        """Go on with a step from `partial_run_setup`. Each tensor may be fed, or fetched, once."""
        self._check_open()
        partial = self._partial_runs.get(handle)
        if partial is None:
            raise InvalidArgumentError(None, None, f"{handle!r} is over or unknown. Call partial_run_setup first.")
        wanted, feeds = Fetches(self.graph, nest.flatten(fetches)), Feeds(self.graph, tuple(feed_dict or ()))
        arrays = feeds.convert((feed_dict or {}).values())
        try:
            values = partial.advance(wanted, dict(zip(feeds.tensors, arrays, strict=True)))
        except RunError as failure:
            del self._partial_runs[handle]
            error = op_error(self, failure)
            raise error from error.__cause__
        if partial.finished:
            del self._partial_runs[handle]
        return nest.fill(fetches, iter(wanted.results(values)))

    def list_devices(self) -> list[DeviceAttributes]:
        """Each device's `name` and `device_type`, and the `pid` and `node` of the process that holds it."""
        self._check_open()
        return list(self._host.devices)

    def _snapshot(self, ops: Sequence[Operation]) -> list[State]:
        """The state of each of these resource ops and random ops."""
        places, specs = self._locate(ops)
        try:
            states = {device: iter(found) for device, found in self._host.snapshot(specs).items()}
        except RunError as failure:
            raise op_error(self, failure) from failure.__cause__
        return [next(states[device]) for device in places]

    def _restore(self, states: Mapping[Operation, State]) -> None:
        """Return resource ops and random ops to these states."""
        for op, state in states.items():
            if op.type in hooks.rebuilders and (rebuilding := hooks.rebuilders[op.type](op, state)):
                self.run(*rebuilding)
        places, specs = self._locate(list(states))
        by_device = defaultdict(list)
        for device, state in zip(places, states.values(), strict=True):
            by_device[device].append(state)
        try:
            self._host.restore(specs, by_device)
        except RunError as failure:
            raise op_error(self, failure) from failure.__cause__

    def _locate(self, ops: Sequence[Operation]) -> tuple[list[int], dict[int, list[ResourceSpec]]]:
        self._check_open()
        located = self._planner.locate([self.graph.as_graph_element(op) for op in ops])
        specs = defaultdict(list)
        for device, spec in located:
            specs[device].append(spec)
        return [device for device, _ in located], specs

    def close(self) -> None:
        """Cancel the runs in progress, and free the devices with all their state."""
        self._closed = True
        self._release()
        self._planner.plans.clear()

    def as_default(self) -> AbstractContextManager[Self]:
        """Make this the session that `eval()` and `run()` use, for a `with` block that does not close it."""
        return stacks.sessions.holding(self)

    def __enter__(self) -> Self:
        self._entered.append(defaults := ExitStack())
        defaults.enter_context(self.graph.as_default())
        return defaults.enter_context(self.as_default())

    def __exit__(self, *exception: object) -> None:
        self._entered.pop().close()
        self.close()


class InteractiveSession(Session):
    """A session that is the default from its creation until it is closed, for shells and notebooks."""

    def __init__(self, target: str = "", graph: Graph | None = None, config: ConfigProto | None = None) -> None:
        super().__init__(target, graph, config)
        self._defaults = ExitStack()
        self._defaults.enter_context(self.as_default())
        if graph is not None:
            self._defaults.enter_context(graph.as_default())

    def close(self) -> None:
        """Close it, and stop being the default."""
        super().close()
        self._defaults.close()
