"""The built-in optimizers. Their attributes have TF1's names, because users' subclasses read them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rayflow.graph.defaults import colocate_with, control_dependencies
from rayflow.graph.tensors import Operation, Tensor
from rayflow.ops import array, math
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.indexed_slices import IndexedSlices
from rayflow.ops.variables import Variable, assign, assign_add, scatter_add, scatter_sub, scatter_update
from rayflow.train.optimization.apply_ops import apply_rule
from rayflow.train.optimization.optimizer import Optimizer

__all__ = [
    "AdadeltaOptimizer",
    "AdagradDAOptimizer",
    "AdagradOptimizer",
    "AdamOptimizer",
    "FtrlOptimizer",
    "GradientDescentOptimizer",
    "MomentumOptimizer",
    "ProximalAdagradOptimizer",
    "ProximalGradientDescentOptimizer",
    "RMSPropOptimizer",
]


class _RuleOptimizer(Optimizer):
    """An optimizer whose update of a Variable is one Apply or SparseApply op.

    Each setting `x` is kept as given in `_x`, and from `_prepare` on as a tensor in `_x` + `_suffix`.
    """

    _suffix = "_tensor"

    def __init__(self, use_locking: bool, name: str, rule: str, **settings: Any) -> None:
        super().__init__(use_locking, name)
        self._rule = rule
        self._rule_attrs: dict[str, Any] = {}
        self._setting_names = list(settings)
        # In the order of the op's inputs: each slot's name, its starting value, and the name of its Variable.
        self._slot_plan: list[tuple[str, float, str]] = []
        for setting, value in settings.items():
            setattr(self, f"_{setting}", value)

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        for var in var_list:
            for slot_name, value, op_name in self._slot_plan:
                self._filled_slot(var, value, slot_name, op_name)

    def _prepare(self) -> None:
        for setting in self._setting_names:
            value = self._call_if_callable(getattr(self, f"_{setting}"))
            setattr(self, f"_{setting}{self._suffix}", convert_to_tensor(value, name=setting))

    def _rule_scalars(self, var: Variable) -> list[Any]:
        return [getattr(self, f"_{setting}{self._suffix}") for setting in self._setting_names]

    def _rule_slots(self, var: Variable) -> list[Any]:
        return [self.get_slot(var, slot_name) for slot_name, _, _ in self._slot_plan]

    def _apply_rule(self, grad: Any, var: Variable) -> Operation:
        return apply_rule(self._rule, [var, *self._rule_slots(var)], grad, self._rule_scalars(var), **self._rule_attrs)

    def _apply_dense(self, grad: Tensor, var: Variable) -> Operation:
        return self._apply_rule(grad, var)

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Operation:
        return self._apply_rule(grad, var)


class GradientDescentOptimizer(_RuleOptimizer):
    """Subtracts the gradient times the learning rate."""

    _learning_rate_tensor: Tensor

    def __init__(self, learning_rate: Any, use_locking: bool = False, name: str = "GradientDescent") -> None:
        super().__init__(use_locking, name, "GradientDescent", learning_rate=learning_rate)

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Operation:
        return scatter_sub(var, grad.indices, grad.values * math.cast(self._learning_rate_tensor, var.dtype)).op

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Variable) -> Operation:
        # The update is linear, so repeated rows need not be summed first.
        return self._apply_sparse(grad, var)


class MomentumOptimizer(_RuleOptimizer):
    """Descends along a sum of the gradients so far, which is multiplied by `momentum` at each step."""

    def __init__(
        self,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(use_locking, name, "Momentum", learning_rate=learning_rate, momentum=momentum)
        self._use_nesterov = self._rule_attrs["use_nesterov"] = bool(use_nesterov)
        self._slot_plan = [("momentum", 0, name)]


def _check_accumulator(value: float) -> float:
    if value <= 0:
        raise ValueError(f"initial_accumulator_value must be positive, not {value}.")
    return value


class AdagradOptimizer(_RuleOptimizer):
    """Divides each element's rate by the root of its squared gradients so far."""

    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        super().__init__(use_locking, name, "Adagrad", learning_rate=learning_rate)
        self._initial_accumulator_value = _check_accumulator(initial_accumulator_value)
        self._slot_plan = [("accumulator", initial_accumulator_value, name)]


class AdagradDAOptimizer(Optimizer):
    """Dual averaging: sets each weight from the sums of its gradients and of their squares, and the global step."""

    def __init__(
        self,
        learning_rate: Any,
        global_step: Any,
        initial_gradient_squared_accumulator_value: float = 0.1,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "AdagradDA",
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate, self._global_step = learning_rate, global_step
        self._penalties = l1_regularization_strength, l2_regularization_strength
        self._initial_squares = _check_accumulator(initial_gradient_squared_accumulator_value)

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        for var in var_list:
            self._filled_slot(var, 0, "gradient_accumulator", self._name)
            self._filled_slot(var, self._initial_squares, "gradient_squared_accumulator", self._name)

    def _sums(self, var: Variable) -> list[Any]:
        return [self.get_slot(var, name) for name in ("gradient_accumulator", "gradient_squared_accumulator")]

    def _weights(self, total: Tensor, squares: Tensor) -> Tensor:
        settings = self._call_if_callable(self._learning_rate), self._global_step + 1, *self._penalties
        rate, steps, l1, l2 = (math.cast(setting, total.dtype) for setting in settings)
        shrunk = math.sign(total) * math.maximum(math.abs(total) - l1 * steps, 0)
        return -rate * shrunk / (l2 * steps * rate + math.sqrt(squares))

    def _apply_dense(self, grad: Tensor, var: Variable) -> Operation:
        return assign(var, self._weights(*map(assign_add, self._sums(var), (grad, grad * grad)))).op

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Operation:
        sums = [
            array.gather(scatter_add(slot, grad.indices, addend), grad.indices)
            for slot, addend in zip(self._sums(var), (grad.values, grad.values * grad.values), strict=True)
        ]
        return scatter_update(var, grad.indices, self._weights(*sums)).op


class AdamOptimizer(_RuleOptimizer):
    """Descends along the gradient's running mean, over the root of its running mean square.

    As in TF1, a sparse gradient moves every row, since the means of the other rows still count.
    """

    _suffix = "_t"
    _beta1: Any
    _beta2: Any
    _beta1_t: Tensor
    _beta2_t: Tensor

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
    ) -> None:
        super().__init__(use_locking, name, "Adam", lr=learning_rate, beta1=beta1, beta2=beta2, epsilon=epsilon)
        self._slot_plan = [("m", 0, name), ("v", 0, name)]

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        first = min(var_list, key=lambda var: var.name)
        self._create_non_slot_variable(self._beta1, "beta1_power", first)
        self._create_non_slot_variable(self._beta2, "beta2_power", first)
        super()._create_slots(var_list)

    def _get_beta_accumulators(self) -> tuple[Any, Any]:
        return self._get_non_slot_variable("beta1_power"), self._get_non_slot_variable("beta2_power")

    def _rule_scalars(self, var: Variable) -> list[Any]:
        return [*self._get_beta_accumulators(), *super()._rule_scalars(var)]

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Operation:
        rows = var.shape.as_list()[0] if var.shape.is_fully_defined() else array.shape(var)[0]
        return self._apply_rule(math.unsorted_segment_sum(grad.values, grad.indices, rows), var)

    def _finish(self, update_ops: list[Any], name_scope: str) -> Operation:
        powers = self._get_beta_accumulators()
        with control_dependencies(update_ops), colocate_with(powers[0], ignore_existing=True):
            betas = self._beta1_t, self._beta2_t
            advanced = [assign(power, power * beta) for power, beta in zip(powers, betas, strict=True)]
        return super()._finish([*update_ops, *advanced], name_scope)


class RMSPropOptimizer(_RuleOptimizer):
    """Divides the gradient by the root of its running mean square, or if `centered` of its running variance."""

    def __init__(
        self,
        learning_rate: Any,
        decay: Any = 0.9,
        momentum: Any = 0.0,
        epsilon: Any = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
    ) -> None:
        rule = "CenteredRMSProp" if centered else "RMSProp"
        super().__init__(
            use_locking, name, rule, learning_rate=learning_rate, decay=decay, momentum=momentum, epsilon=epsilon
        )
        self._centered = centered
        self._slot_plan = [("rms", 1, name), *[("mg", 0, name)] * bool(centered), ("momentum", 0, name)]

    def _rule_slots(self, var: Variable) -> list[Any]:
        # The op takes "mg" first, but checkpoints name the slots in the order above.
        return [self.get_slot(var, name) for name in ["mg"] * bool(self._centered) + ["rms", "momentum"]]


class AdadeltaOptimizer(_RuleOptimizer):
    """Scales the gradient by the running size of the updates over that of the gradients."""

    _suffix = "_t"

    def __init__(
        self,
        learning_rate: Any = 0.001,
        rho: Any = 0.95,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
    ) -> None:
        super().__init__(use_locking, name, "Adadelta", lr=learning_rate, rho=rho, epsilon=epsilon)
        self._slot_plan = [("accum", 0, name), ("accum_update", 0, name)]


class FtrlOptimizer(_RuleOptimizer):
    """Follow the regularized leader, whose L1 penalty sets weights to exactly zero."""

    def __init__(
        self,
        learning_rate: Any,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        use_locking: bool = False,
        name: str = "Ftrl",
        accum_name: str | None = None,
        linear_name: str | None = None,
        l2_shrinkage_regularization_strength: float = 0.0,
        beta: float | None = None,
    ) -> None:
        penalties = {
            "l1_regularization_strength": l1_regularization_strength,
            "l2_regularization_strength": l2_regularization_strength,
        }
        if l2_shrinkage_regularization_strength:
            penalties["l2_shrinkage_regularization_strength"] = l2_shrinkage_regularization_strength
        for setting, value in {**penalties, "initial_accumulator_value": initial_accumulator_value}.items():
            if value < 0:
                raise ValueError(f"{setting} must not be negative, but it is {value}.")
        if learning_rate_power > 0:
            raise ValueError(f"learning_rate_power must not be positive, but it is {learning_rate_power}.")
        rule = "FtrlV2" if l2_shrinkage_regularization_strength else "Ftrl"
        super().__init__(
            use_locking, name, rule, learning_rate=learning_rate, **penalties, learning_rate_power=learning_rate_power
        )
        self._beta = beta
        self._slot_plan = [("accum", initial_accumulator_value, accum_name or name), ("linear", 0, linear_name or name)]

    def _rule_scalars(self, var: Variable) -> list[Any]:
        rate, l1, l2, *rest = [math.cast(scalar, var.dtype) for scalar in super()._rule_scalars(var)]
        return [rate, l1, l2 if self._beta is None else l2 + self._beta / (2 * rate), *rest]


class ProximalGradientDescentOptimizer(_RuleOptimizer):
    """Gradient descent, then a step that shrinks the weights by the L1 and L2 penalties."""

    def __init__(
        self,
        learning_rate: Any,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "ProximalGradientDescent",
    ) -> None:
        super().__init__(
            use_locking,
            name,
            "ProximalGradientDescent",
            learning_rate=learning_rate,
            l1_regularization_strength=l1_regularization_strength,
            l2_regularization_strength=l2_regularization_strength,
        )


class ProximalAdagradOptimizer(ProximalGradientDescentOptimizer):
    """Adagrad, then a step that shrinks the weights by the L1 and L2 penalties."""

    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "ProximalAdagrad",
    ) -> None:
        super().__init__(learning_rate, l1_regularization_strength, l2_regularization_strength, use_locking, name)
        self._rule = "ProximalAdagrad"
        self._slot_plan = [("accumulator", _check_accumulator(initial_accumulator_value), name)]
