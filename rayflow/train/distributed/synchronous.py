"""`tf.train.SyncReplicasOptimizer`. `kernels/rounds.py` explains the rounds."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from typing import Any

from rayflow import errors
from rayflow.graph import dtypes, hooks, shapes
from rayflow.graph.defaults import colocate_with, control_dependencies, name_scope
from rayflow.graph.registry import Effect, OutputSpec, define_op
from rayflow.graph.shapes import TensorShape
from rayflow.graph.tensors import Operation, Tensor, sizes_of
from rayflow.kernels import rounds  # noqa: F401
from rayflow.ops import array, basic, variables
from rayflow.ops.build import make, make_op, make_resource
from rayflow.ops.control import cond
from rayflow.ops.indexed_slices import IndexedSlices, convert_to_tensor_or_indexed_slices
from rayflow.ops.variables import Variable
from rayflow.train.monitoring.hooks import SessionRunHook
from rayflow.train.optimization.optimizer import Optimizer


def _scalar(*inputs: Tensor, **attrs: Any) -> tuple[()]:
    return ()


def _mean_outputs(accumulator: Tensor, *, component_types: Any, shape: TensorShape) -> list[OutputSpec]:
    """The values and, for a sparse gradient, the indices."""
    return list(zip(component_types, [shapes.as_sizes(shape), (None,)], strict=False))


for _op_type in ("_Rounds", "_Accumulator"):
    define_op(_op_type, dtype=dtypes.resource, shape=_scalar, effect=Effect.RESOURCE)
define_op("_RoundNumber", "resource", dtype=dtypes.int64, shape=_scalar, effect=Effect.STATEFUL)
define_op("_RoundAdmit", "resource int64", dtype=dtypes.int64, shape=_scalar, effect=Effect.STATEFUL)
define_op("_RoundArrive", "resource int64", dtype=dtypes.bool, shape=_scalar, effect=Effect.STATEFUL)
define_op("_RoundFinish", "resource", effect=Effect.STATEFUL)
define_op("_RoundWait", "resource int64 int64", effect=Effect.STATEFUL, blocking=True)
define_op("_AccumulatorPut", "resource int64 any*", effect=Effect.STATEFUL)
define_op("_AccumulatorMean", "resource", outputs=_mean_outputs, effect=Effect.STATEFUL)


def _report_left_over(session: Any, error: errors.OpError) -> None:
    # A monitored session takes this error for the normal end of its input, and says nothing of it.
    if isinstance(error, errors.OutOfRangeError) and error.op is not None and error.op.type == "_RoundWait":
        logging.getLogger("rayflow").warning(error.message.partition("\n")[0])


hooks.error_notes.append(_report_left_over)


class _NoRunner:
    """Stands in for the queue runner that TF1's chief has to start."""

    def create_threads(self, sess: Any, coord: Any = None, daemon: bool = False, start: bool = False) -> list[Any]:
        return []


class SyncReplicasOptimizer(Optimizer):
    """Makes the drivers that share a cluster's Variables take each step together, by the mean of their gradients.

    Wrapping the optimizer is enough: the hook, the queue runner and the ops that TF1 needs are there, and do nothing.
    Once too many replicas have closed their sessions, the others' steps end with an OutOfRangeError.

    Args:
        opt: Makes the gradients and the update.
        replicas_to_aggregate: How many gradients a step takes. Those that come later are dropped.
        total_num_replicas: How many drivers there are. By default, as many.
        variable_averages: An `ExponentialMovingAverage` to update after each step.
        variables_to_average: What to apply that to.
    """

    def __init__(
        self,
        opt: Optimizer,
        replicas_to_aggregate: int,
        total_num_replicas: int | None = None,
        variable_averages: Any = None,
        variables_to_average: Any = None,
        use_locking: bool = False,
        name: str = "sync_replicas",
    ) -> None:
        super().__init__(use_locking, name)
        replicas = replicas_to_aggregate if total_num_replicas is None else total_num_replicas
        if min(replicas_to_aggregate, replicas) < 1:
            raise ValueError(f"The numbers of replicas must be positive, not {replicas_to_aggregate} and {replicas}.")
        self._opt = opt
        self._counts: dict[str, Any] = {"needed": replicas_to_aggregate, "replicas": replicas}
        self._averages, self._averaged = variable_averages, variables_to_average
        self._nothing: Operation | None = None

    def compute_gradients(self, *args: Any, **kwargs: Any) -> list[tuple[Any, Variable]]:
        """Those of the wrapped optimizer."""
        return self._opt.compute_gradients(*args, **kwargs)

    def apply_gradients(
        self, grads_and_vars: Iterable[tuple[Any, Variable]], global_step: Any = None, name: str | None = None
    ) -> Any:
        """A tensor that hands in the gradients, waits until the step has been made, and is then the global step."""
        pairs = [(convert_to_tensor_or_indexed_slices(g), variable) for g, variable in grads_and_vars if g is not None]
        if not pairs or global_step is None:
            raise ValueError("A synchronous step needs at least one gradient, and a global_step.")
        with global_step.graph.as_default(), name_scope(name, self._name) as scope:
            self._nothing = self.local_step_init_op = self.chief_init_op = basic.no_op()
            self.ready_for_local_init_op = variables.report_uninitialized_variables(variables.global_variables())
            # The drivers' graphs may differ in their other ops, so the state is named after the Variables.
            shared_name = f"{self._name}/{pairs[0][1].op.name}"
            with colocate_with(global_step, ignore_existing=True):
                turns = make_resource("_Rounds", shared_name=f"{shared_name}/rounds", **self._counts)
            number = make("_RoundNumber", turns)
            with control_dependencies([gradient for gradient, _ in pairs]):
                ticket = make("_RoundAdmit", turns, number)
            deposits = [self._deposit(ticket, gradient, variable) for gradient, variable in pairs]
            with control_dependencies(deposits):
                is_last = make("_RoundArrive", turns, ticket)

            def apply() -> Operation:
                means = [(_mean(put, *pair), pair[1]) for put, pair in zip(deposits, pairs, strict=True)]
                update = self._opt.apply_gradients(means, global_step)
                if self._averages is not None:
                    with control_dependencies([update]):
                        update = self._averages.apply(self._averaged)
                with control_dependencies([update]):
                    return make_op("_RoundFinish", turns)

            with control_dependencies([cond(is_last, apply, basic.no_op)]):
                over = make_op("_RoundWait", turns, number, ticket)
            with control_dependencies([over]):
                return basic.identity(global_step, name=scope)

    def _deposit(self, ticket: Tensor, gradient: Any, variable: Variable) -> Operation:
        parts = [gradient.values, gradient.indices] if isinstance(gradient, IndexedSlices) else [gradient]
        with colocate_with(variable, ignore_existing=True):
            accumulator = make_resource("_Accumulator", shared_name=f"{self._name}/{variable.op.name}/gradients")
            return make_op("_AccumulatorPut", accumulator, ticket, *parts, replica=parts[0].device)

    def get_slot(self, var: Any, name: str) -> Variable | None:
        """The wrapped optimizer's."""
        return self._opt.get_slot(var, name)

    def get_slot_names(self) -> list[str]:
        """The wrapped optimizer's."""
        return self._opt.get_slot_names()

    def variables(self) -> list[Variable]:
        """The wrapped optimizer's."""
        return self._opt.variables()

    def get_init_tokens_op(self, num_tokens: int = -1) -> Operation:
        """An op that does nothing."""
        if self._nothing is None:
            raise ValueError("get_init_tokens_op() should be called after apply_gradients().")
        return self._nothing

    def get_chief_queue_runner(self) -> Any:
        """A queue runner with no threads."""
        return _NoRunner()

    def make_session_run_hook(self, is_chief: bool, num_tokens: int = -1) -> SessionRunHook:
        """A hook that does nothing."""
        return SessionRunHook()


def _mean(deposit: Operation, gradient: Any, variable: Variable) -> Any:
    accumulator, _, *parts = deposit.inputs
    is_sparse = isinstance(gradient, IndexedSlices)
    shape = TensorShape(shapes.unknown_along(sizes_of(parts[0]), 0 if is_sparse else None))
    with colocate_with(variable, ignore_existing=True):
        means = make_op(
            "_AccumulatorMean", accumulator, component_types=tuple(x.dtype for x in parts), shape=shape
        ).outputs
        return IndexedSlices(means[0], means[1], array.shape(variable)) if is_sparse else means[0]
