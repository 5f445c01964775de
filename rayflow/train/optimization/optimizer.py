"""`tf.train.Optimizer`, the base of the built-in optimizers and of users' own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rayflow.graph import dtypes, nest
from rayflow.graph.defaults import GraphKeys, get_default_graph, graph_of, init_scope, name_scope
from rayflow.graph.graph import Graph
from rayflow.graph.tensors import Operand, Operation, Tensor
from rayflow.ops import array, basic, gradients, math
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.indexed_slices import IndexedSlices, convert_to_tensor_or_indexed_slices
from rayflow.ops.variables import Variable, assign, assign_add, trainable_variables
from rayflow.ops.variables.graph_state import state_of
from rayflow.train.optimization.slots import create_filled_slot, create_slot

__all__ = ["Optimizer"]


def _sum_repeated_rows(values: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
    distinct, positions = array.unique(indices)
    return math.unsorted_segment_sum(values, positions, array.size(distinct)), distinct


class MinimizeOverride:
    """What a graph's optimizers call in place of their own `minimize`, while an estimator has a strategy."""

    minimize: Callable[[Optimizer, Tensor, Any, Any], Operation] | None = None


class Optimizer:
    """Turns a loss into an op that trains Variables.

    A subclass defines `_apply_dense` and `_apply_sparse`, and as it needs them `_create_slots`, `_prepare`
    and `_finish`. Every update holds its Variables' locks, whatever `use_locking` says.
    """

    GATE_NONE = 0
    GATE_OP = 1
    GATE_GRAPH = 2

    def __init__(self, use_locking: bool, name: str) -> None:
        if not name:
            raise ValueError("An optimizer needs a name.")
        self._use_locking = use_locking
        self._name = name
        self._slots: dict[str, dict[Tensor, Variable]] = {}
        self._non_slot_dict: dict[tuple[str, Graph], Variable] = {}

    def get_name(self) -> str:
        """The name that its ops and slots get."""
        return self._name

    def minimize(
        self,
        loss: Any,
        global_step: Any = None,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Any = None,
    ) -> Operation:
        """`compute_gradients`, then `apply_gradients`."""
        if (override := state_of(get_default_graph(), MinimizeOverride).minimize) and grad_loss is None:
            return override(self, convert_to_tensor(self._call_if_callable(loss)), global_step, var_list)
        grads_and_vars = self.compute_gradients(
            loss,
            var_list=var_list,
            gate_gradients=gate_gradients,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
            grad_loss=grad_loss,
        )
        return self.apply_gradients(grads_and_vars, global_step=global_step, name=name)

    def compute_gradients(
        self,
        loss: Any,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: Any = None,
    ) -> list[tuple[Any, Variable]]:
        """A (gradient, Variable) pair for each of `var_list`, by default the trainable Variables.

        A gradient is None where the loss does not depend on the Variable. With GATE_GRAPH, none is ready
        before all are. GATE_OP needs no gate here, since no update can change a value that has been read.
        `tf.gradients` explains the other arguments.
        """
        if gate_gradients not in (self.GATE_NONE, self.GATE_OP, self.GATE_GRAPH):
            raise ValueError(f"gate_gradients must be GATE_NONE, GATE_OP or GATE_GRAPH, not {gate_gradients!r}.")
        loss = convert_to_tensor(self._call_if_callable(loss))
        self._assert_valid_dtypes([loss] if grad_loss is None else [loss, convert_to_tensor(grad_loss)])
        with loss.graph.as_default():
            variables = trainable_variables() if var_list is None else nest.flatten(var_list)
            if not variables:
                raise ValueError("No variables to optimize. Make a trainable Variable, or pass var_list.")
            grads = gradients.gradients(
                loss,
                variables,
                grad_ys=grad_loss,
                aggregation_method=aggregation_method,
                colocate_gradients_with_ops=colocate_gradients_with_ops,
            )
            if gate_gradients == self.GATE_GRAPH and any(grad is not None for grad in grads):
                grads = basic.tuple(grads)
        pairs = list(zip(grads, variables, strict=True))
        self._assert_valid_dtypes([variable for grad, variable in pairs if grad is not None])
        return pairs

    def apply_gradients(
        self, grads_and_vars: Iterable[tuple[Any, Variable]], global_step: Any = None, name: str | None = None
    ) -> Operation:
        """An op that updates each Variable whose gradient is not None, and then adds one to `global_step`."""
        given = list(grads_and_vars)
        if not given:
            raise ValueError("No variables provided. If the pairs come from zip(), they can be used only once.")
        pairs = [(grad, variable) for grad, variable in given if grad is not None]
        if not pairs:
            raise ValueError(
                f"No gradients provided for any variable: {[variable.name for _, variable in given]}. Check that "
                "the loss depends on them, and not only through ops without gradients, such as argmax or equal."
            )
        for _, variable in pairs:
            if not isinstance(variable, Variable):
                raise TypeError(f"Expected (gradient, Variable) pairs, but {variable!r} is not a Variable.")

        graph = pairs[0][1].graph
        with graph.as_default():
            with init_scope():
                self._create_slots([variable for _, variable in pairs])
            with name_scope(name, self._name) as scope:
                self._prepare()
                updates = [self._update(grad, variable) for grad, variable in pairs]
                step = self._finish(updates, scope if global_step is None else "update")
                if global_step is not None:
                    with graph.control_dependencies([step]):
                        step = assign_add(global_step, 1, name=scope)
        step = step.op if isinstance(step, Operand) else step  # type: ignore[attr-defined]
        graph.add_to_collection(GraphKeys.TRAIN_OP, step)
        return step

    def _update(self, grad: Any, variable: Variable) -> Any:
        try:
            grad = convert_to_tensor_or_indexed_slices(grad)
        except TypeError:
            raise TypeError(f"A gradient must be a tensor, IndexedSlices or None, not {grad!r}.") from None
        graph = variable.graph
        with graph.name_scope(f"update_{variable.op.name}"), graph.colocate_with(variable, ignore_existing=True):
            if not isinstance(grad, IndexedSlices):
                update = (self._resource_apply_dense if variable._is_resource else self._apply_dense)(grad, variable)
            elif variable.constraint is not None:
                raise RuntimeError(f"{variable.name} has a constraint, which cannot be used with a sparse gradient.")
            elif variable._is_resource:
                update = self._resource_apply_sparse_duplicate_indices(grad.values, variable, grad.indices)
            else:
                update = self._apply_sparse_duplicate_indices(grad, variable)
            if variable.constraint is None:
                return update
            with graph.control_dependencies([update]):
                return assign(variable, variable.constraint(variable))  # type: ignore[arg-type]

    def get_slot(self, var: Any, name: str) -> Variable | None:
        """The slot of this name that it keeps for `var`, or None."""
        return self._slots.get(name, {}).get(var._as_tensor())

    def get_slot_names(self) -> list[str]:
        """The names of its slots."""
        return sorted(self._slots)

    def variables(self) -> list[Variable]:
        """The Variables that it has made in the default graph, by name."""
        made = [*self._non_slot_variables(), *(slot for slots in self._slots.values() for slot in slots.values())]
        return sorted((v for v in made if v.graph is get_default_graph()), key=lambda variable: variable.name)

    # What subclasses override

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        """Make the state that updates to these Variables need."""

    def _prepare(self) -> None:
        """Make the tensors that all updates share."""

    def _apply_dense(self, grad: Tensor, var: Variable) -> Any:
        """The op that updates `var`."""
        raise NotImplementedError(f"{type(self).__name__} must define _apply_dense(grad, var).")

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Any:
        """The op that updates `var` for a gradient in which no row is repeated."""
        raise NotImplementedError(f"{type(self).__name__} must define _apply_sparse(grad, var) for {var.name}.")

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Variable) -> Any:
        """Like `_apply_sparse`, but rows may be repeated."""
        return self._apply_sparse(IndexedSlices(*_sum_repeated_rows(grad.values, grad.indices), grad.dense_shape), var)

    def _resource_apply_dense(self, grad: Tensor, handle: Variable) -> Any:
        """`_apply_dense` for a Variable made with `use_resource`."""
        return self._apply_dense(grad, handle)

    def _resource_apply_sparse(self, grad: Tensor, handle: Variable, indices: Tensor) -> Any:
        """`_apply_sparse` for a Variable made with `use_resource`."""
        return self._apply_sparse(IndexedSlices(grad, indices, array.shape(handle)), handle)

    def _resource_apply_sparse_duplicate_indices(self, grad: Tensor, handle: Variable, indices: Tensor) -> Any:
        """Like `_resource_apply_sparse`, but rows may be repeated."""
        summed, distinct = _sum_repeated_rows(grad, indices)
        return self._resource_apply_sparse(summed, handle, distinct)

    def _finish(self, update_ops: list[Any], name_scope: str) -> Any:
        """The op that ends a step, named `name_scope`."""
        return basic.group(*update_ops, name=name_scope)

    def _valid_dtypes(self) -> set[dtypes.DType]:
        """The dtypes that a loss and its Variables may have."""
        return set(dtypes.FLOATS)

    # What subclasses call

    def _assert_valid_dtypes(self, tensors: Iterable[Any]) -> None:
        valid = self._valid_dtypes()
        for tensor in tensors:
            if tensor.dtype not in valid:
                names = ", ".join(sorted(dtype.name for dtype in valid))
                raise ValueError(f"Invalid type {tensor.dtype.name} for {tensor.name}. An optimizer needs: {names}.")

    def _call_if_callable(self, param: Any) -> Any:
        return param() if callable(param) else param

    def _slot_dict(self, slot_name: str) -> dict[Tensor, Variable]:
        return self._slots.setdefault(slot_name, {})

    def _get_or_make_slot(self, var: Variable, val: Any, slot_name: str, op_name: str) -> Variable:
        """The slot `slot_name` of `var`. A new one is named `op_name` and starts as `val`."""
        return self._get_or_make_slot_with_initializer(var, val, None, None, slot_name, op_name)

    def _get_or_make_slot_with_initializer(
        self, var: Variable, initializer: Any, shape: Any, dtype: Any, slot_name: str, op_name: str
    ) -> Variable:
        """Like `_get_or_make_slot`, with an initializer as for `get_variable`."""
        slots = self._slot_dict(slot_name)
        if var._as_tensor() not in slots:
            slots[var._as_tensor()] = create_slot(var, initializer, op_name, shape, dtype)
        return slots[var._as_tensor()]

    def _zeros_slot(self, var: Variable, slot_name: str, op_name: str) -> Variable:
        """Like `_get_or_make_slot`, for a slot that starts as zeros."""
        return self._filled_slot(var, 0, slot_name, op_name)

    def _filled_slot(self, var: Variable, value: float, slot_name: str, op_name: str) -> Variable:
        slots = self._slot_dict(slot_name)
        if var._as_tensor() not in slots:
            slots[var._as_tensor()] = create_filled_slot(var, value, op_name)
        return slots[var._as_tensor()]

    def _create_non_slot_variable(self, initial_value: Any, name: str, colocate_with: Variable) -> Variable:
        """The optimizer's one Variable of this name in the graph. A new one lies beside `colocate_with`."""
        graph = graph_of([colocate_with])
        if (name, graph) not in self._non_slot_dict:
            with graph.as_default(), graph.colocate_with(colocate_with, ignore_existing=True):
                self._non_slot_dict[name, graph] = Variable(initial_value, trainable=False, name=name)
        return self._non_slot_dict[name, graph]

    def _get_non_slot_variable(self, name: str, graph: Graph | None = None) -> Variable | None:
        return self._non_slot_dict.get((name, graph or get_default_graph()))

    def _non_slot_variables(self) -> list[Variable]:
        return list(self._non_slot_dict.values())
