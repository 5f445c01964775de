"""Sessions."""

from __future__ import annotations

import itertools
import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from typing import Any, Self

from rayflow import _lazy
from rayflow.actors.device import DeviceAttributes
from rayflow.actors.failures import RunError
from rayflow.actors.host import Watch
from rayflow.errors import InvalidArgumentError
from rayflow.graph import nest, stacks
from rayflow.graph.defaults import get_default_graph
from rayflow.graph.graph import Graph
from rayflow.graph.tensors import Operation
from rayflow.kernels.resources import State
from rayflow.session import state
from rayflow.session.config import DEFAULTS, ConfigProto, RunMetadata, RunOptions
from rayflow.session.feeds import Feeds
from rayflow.session.fetches import Fetches
from rayflow.session.hosts import is_shared, open_host, reset_containers
from rayflow.session.partial import PartialRun
from rayflow.session.plans import Plan, Planner
from rayflow.session.recovery.recovery import Recovery
from rayflow.session.reporting import reported, stall_watch
from rayflow.session.state import Frozen, unwatched
from rayflow.session.tracing import kernel_seconds, write_step_stats


class Session:
    """Runs parts of a graph on a set of devices, which keep the Variables and queues between runs.

    Any number of threads may use it at once. It frees its devices when it is closed or dropped.

    Args:
        target: `""` keeps a single device in this process, unless there is a Ray cluster to join. `"ray"` always
            uses actors: on the running cluster, or else on a private local one. The target of a
            `tf.train.Server` shares that cluster's devices with other sessions. Anything else is a Ray address.
        graph: By default, the default graph.
        config: See `ConfigProto`.
        recover: When a device's process is lost, replace it, restore a snapshot and replay the runs since, all
            inside the `run` that meets the fault.
    """

    def __init__(
        self, target: str = "", graph: Graph | None = None, config: ConfigProto | None = None, *, recover: bool = False
    ) -> None:
        if not isinstance(target, (str, bytes, type(None))):
            raise TypeError(f"target must be a string, not a {type(target).__name__}. Pass graph= or config= by name.")
        if not isinstance(graph, (Graph, type(None))):
            raise TypeError(f"graph must be a tf.Graph, not a {type(graph).__name__}.")
        if not isinstance(config, (ConfigProto, type(None))):
            raise TypeError(f"config must be a tf.ConfigProto, not a {type(config).__name__}.")
        config = config or ConfigProto()
        config = replace(config, allow_soft_placement=config.allow_soft_placement or DEFAULTS.soft_placement)
        config.check_numerics |= DEFAULTS.check_numerics
        recover = recover or DEFAULTS.recover
        self.graph = graph or get_default_graph()
        self.sess_str = os.fsdecode(target or "")
        self._timeout = config.operation_timeout_in_ms / 1000
        self._host = open_host(self.sess_str, self.graph, config, recover)
        self._release = weakref.finalize(self, self._host.close)
        self._planner = Planner(self.graph, self._host, config, is_shared(self.sess_str))
        # Other drivers change a Server's state too, so its runs cannot be replayed.
        self._recovers = recover and not is_shared(self.sess_str)
        self._recovery = Recovery(self, self._host, self._planner) if self._recovers else None
        self._closed = False
        self._mirrors_may_differ = False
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
        if run_metadata is not None and options is not None and options.trace_level:
            traced = self._plan(nest.flatten(fetches), keys, values, traced=True)
            return nest.fill(fetches, iter(self._execute(traced, values, options, run_metadata)))
        if type(fetches) is list:
            # The common case, a flat list that has been run before, needs no walk of the structure.
            try:
                plan = self._planner.plans.get((tuple(fetches), keys))
            except TypeError:
                plan = None
            if plan is not None:
                return self._execute(plan, values, options)
        if not nest.is_nested(fetches):
            return self._execute(self._plan([fetches], keys, values), values, options)[0]
        plan = self._plan(nest.flatten(fetches), keys, values)
        return nest.fill(fetches, iter(self._execute(plan, values, options)))

    def _plan(self, leaves: Sequence[Any], feed_keys: tuple[Any, ...], values: Any = (), traced: bool = False) -> Plan:
        self._check_open()
        try:
            return self._planner.plan(leaves, feed_keys, values, traced)
        except RunError:
            with reported(self):
                raise

    def _execute(self, plan: Plan, values: Any, options: RunOptions | None, metadata: Any = None) -> list[Any]:
        if self._closed:
            self._check_open()
        if self._mirrors_may_differ:
            state.realign(self._host, self._planner)
            self._mirrors_may_differ = False
        plan.last_used = self._last_run = next(self._planner.clock)
        feeds = plan.feeds.convert(values) if values else ()
        timeout = (options and options.timeout_in_ms / 1000) or self._timeout
        try:
            if self._recovery is None:
                results = self._host.run(plan.loaded, feeds, timeout, self._watch)
            else:
                results = self._recovery.run(plan, feeds, timeout, self._watch)
        except BaseException:
            self._mirrors_may_differ = self._planner.placer.lays_out and plan.effects.writes
            with reported(self):  # Entered only now, since it would double the cost of a small step.
                raise
        if plan.tracer is not None:
            spans = plan.tracer.spans(results)
            write_step_stats(spans, self._host.names, metadata.step_stats)
            self._planner.measure(kernel_seconds(spans))
        return plan.fetches.results(results)

    def _watch(self) -> Watch:
        return stall_watch(self, lambda: self._last_run)

    def _check_open(self) -> None:
        if self._closed:
            raise RuntimeError("Attempted to use a closed Session. Run the graph inside its `with` block.")

    def explain(self, fetches: Any, feed_dict: Any = None, *, source: bool = False) -> Any:
        """Print how `run` would spread this step over the devices, and what it would cost. Nothing is run.

        A notebook draws what it returns as the placed graph.

        Args:
            feed_dict: As for `run`, or just a list of the tensors that will be fed.
            source: Add the code that each device runs.
        """
        self._check_open()
        is_dict = isinstance(feed_dict, Mapping)
        keys = tuple(feed_dict if is_dict else nest.flatten([] if feed_dict is None else feed_dict))
        values = list(feed_dict.values()) if is_dict else []
        explain = _lazy.load("rayflow.session.explaining:explain")
        explanation = explain(self._planner, self.graph, nest.flatten(fetches), keys, values, source)
        print(explanation)
        return explanation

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
            if run_metadata is not None:
                return self.run(structure, dict(zip(keys, values, strict=True)), options, run_metadata)
            return nest.fill(structure, iter(self._execute(plan, values, options)))

        return call if accept_options else lambda *values: call(*values)

    def partial_run_setup(self, fetches: Any, feeds: Any = None) -> str:
        """Begin one step that `partial_run` will feed and fetch in stages. Returns its handle."""
        self._check_open()
        keys = nest.flatten([] if feeds is None else feeds)
        staged = PartialRun(Fetches(self.graph, nest.flatten(fetches)), Feeds(self.graph, keys).tensors)
        # The thread must not hold the session, or one that is dropped would never be closed.
        host, recovery, programs = self._host, self._recovery, self._planner.compile(staged.step())
        loaded = host.load(programs)
        staged.start(lambda: recovery.run_unplanned(loaded) if recovery else host.run(loaded, (), None, unwatched))
        handle = f"partial run {next(self._partial_numbers)}"
        self._partial_runs[handle] = staged
        return handle

    def partial_run(self, handle: str, fetches: Any, feed_dict: Mapping[Any, Any] | None = None) -> Any:
        """Go on with a step from `partial_run_setup`. Each tensor may be fed, or fetched, once."""
        self._check_open()
        staged = self._partial_runs.get(handle)
        if staged is None:
            raise InvalidArgumentError(None, None, f"{handle!r} is over or unknown. Call partial_run_setup first.")
        wanted, feeds = Fetches(self.graph, nest.flatten(fetches)), Feeds(self.graph, tuple(feed_dict or ()))
        arrays = feeds.convert((feed_dict or {}).values())
        try:
            values = staged.advance(wanted, dict(zip(feeds.tensors, arrays, strict=True)))
        except RunError:
            del self._partial_runs[handle]
            with reported(self):
                raise
        if staged.finished:
            del self._partial_runs[handle]
        return nest.fill(fetches, iter(wanted.results(values)))

    @property
    def graph_def(self) -> Any:
        """Its graph as a GraphDef message."""
        return self.graph.as_graph_def()

    def list_devices(self) -> list[DeviceAttributes]:
        """Each device's `name` and `device_type`, and the `pid` and `node` of the process that holds it."""
        self._check_open()
        with reported(self):
            return list(self._host.devices)

    @staticmethod
    def reset(target: str, containers: Sequence[str] | None = None, config: ConfigProto | None = None) -> None:
        """Drop the shared state in some containers of a Server's cluster, by default the one without a name.

        The cluster's open sessions end with an AbortedError. With any other target nothing is shared, or dropped.
        """
        reset_containers(os.fsdecode(target or ""), [os.fsdecode(name) for name in containers or [""]])

    # For queue runners

    def _begin_runners(self) -> int:
        """The epoch that new runner threads belong to."""
        with reported(self):
            return self._recovery.begin_runners() if self._recovery else 0

    def _repeat(self, op: Any, times: int, epoch: int) -> bool:
        """Run `op` up to `times` times in one call. False if recovery has handed the work to a later epoch."""
        plan = self._plan([op], ())
        plan.last_used = self._last_run = next(self._planner.clock)
        with reported(self):
            if self._recovery:
                return self._recovery.run_for_runner(plan, self._timeout, times, epoch)
            self._host.run(plan.loaded, (), self._timeout, self._watch, times)
        return True

    @property
    def _is_replaying(self) -> bool:
        return self._recovery is not None and self._recovery.is_replaying

    # For checkpoints. The ops are resource ops and random ops.

    @property
    def _seed(self) -> int:
        """The seed of the random ops that have none."""
        return self._host.seed

    def _freeze(self, ops: Sequence[Operation], everything: bool = False) -> Frozen:
        """One moment of these ops' state, and with `everything` of all the other state that the session has."""
        self._check_open()
        with reported(self):
            if self._recovery:
                return self._recovery.freeze(ops, everything)
            return Frozen(self._host, self._planner, ops, everything)

    def _snapshot(self, ops: Sequence[Operation]) -> list[State]:
        """Each op's state."""
        with self._freeze(ops) as frozen:
            found = dict(zip(frozen.ops, frozen.states(), strict=True))
        return [found[op] for op in ops]

    def _restore(self, states: Mapping[Operation, State], seed: int | None = None) -> None:
        """Return ops to these states, on new actors where theirs were lost."""
        self._check_open()
        with reported(self):
            if self._recovery:
                return self._recovery.restore(states, seed)
            self._host.revive(keep_state=True)
            state.restore(self._host, self._planner, states, seed)

    def close(self) -> None:
        """Cancel the runs in progress, and free the devices with all their state."""
        self._closed = True
        if self._recovery:
            self._recovery.close()
        if self._release.detach():
            self._host.close(waits=True)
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
