"""The optimizers' updates.

A rule changes a Variable and its slots in place. It takes them and the gradient as vectors, then the scalars.
`_define` makes of it a kernel for dense gradients, and one for some rows.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rayflow.kernels.hot import HotLoop, accelerators, positions
from rayflow.kernels.registry import Array, kernel
from rayflow.kernels.rows import update_rows
from rayflow.kernels.variable_parts import check_indices
from rayflow.kernels.variables import VariableState

# An average whose gradients stay zero sinks into the subnormal numbers, where arithmetic is many times slower.
# So values below these become zero, as they do in TensorFlow.
_SMALLEST_NORMAL = {np.dtype(kind): np.finfo(kind).smallest_normal for kind in (np.float32, np.float64)}


def _flushed(x: Array) -> Array:
    return x * (np.abs(x) >= _SMALLEST_NORMAL.get(x.dtype, 0))


@HotLoop
def _gradient_descent(var: Array, grad: Array, rate: Array) -> None:
    for at in positions(var):
        var[at] -= grad[at] * rate


def _accelerate(var: Array, accum: Array, grad: Array, rate: Array, momentum: Array, *, nesterov: bool) -> None:
    for at in positions(var):
        velocity = accum[at] * momentum + grad[at]
        accum[at] = _flushed(velocity)
        if nesterov:
            var[at] -= grad[at] * rate + velocity * momentum * rate
        else:
            var[at] -= velocity * rate


@HotLoop
def _momentum(var: Array, accum: Array, grad: Array, rate: Array, momentum: Array) -> None:
    _accelerate(var, accum, grad, rate, momentum, nesterov=False)


@HotLoop
def _nesterov(var: Array, accum: Array, grad: Array, rate: Array, momentum: Array) -> None:
    _accelerate(var, accum, grad, rate, momentum, nesterov=True)


@HotLoop
def _adagrad(var: Array, accum: Array, grad: Array, rate: Array) -> None:
    for at in positions(var):
        accum[at] += grad[at] * grad[at]
        var[at] -= grad[at] * rate / np.sqrt(accum[at])


@HotLoop
def _adam(var: Array, m: Array, v: Array, grad: Array, *scalars: Array) -> None:
    beta1_power, beta2_power, rate, beta1, beta2, epsilon = scalars
    rate = rate * np.sqrt(1 - beta2_power) / (1 - beta1_power)
    for at in positions(var):
        first = m[at] + (grad[at] - m[at]) * (1 - beta1)
        second = v[at] + (grad[at] * grad[at] - v[at]) * (1 - beta2)
        m[at], v[at] = _flushed(first), _flushed(second)
        var[at] -= first * rate / (np.sqrt(second) + epsilon)


@HotLoop
def _centered_rms_prop(var: Array, mg: Array | None, ms: Array, mom: Array, grad: Array, *scalars: Array) -> None:
    rate, decay, momentum, epsilon = scalars
    for at in positions(var):
        variance = ms[at] + (grad[at] * grad[at] - ms[at]) * (1 - decay)
        ms[at] = _flushed(variance)
        if mg is not None:
            mean = mg[at] + (grad[at] - mg[at]) * (1 - decay)
            mg[at] = _flushed(mean)
            variance = variance - mean * mean
        velocity = mom[at] * momentum + grad[at] * rate / np.sqrt(variance + epsilon)
        mom[at] = _flushed(velocity)
        var[at] -= velocity


def _rms_prop(var: Array, *rest: Array) -> None:
    _centered_rms_prop(var, None, *rest)


@HotLoop
def _adadelta(var: Array, accum: Array, accum_update: Array, grad: Array, *scalars: Array) -> None:
    rate, rho, epsilon = scalars
    for at in positions(var):
        squares = accum[at] * rho + grad[at] * grad[at] * (1 - rho)
        update = np.sqrt(accum_update[at] + epsilon) / np.sqrt(squares + epsilon) * grad[at]
        accum[at] = _flushed(squares)
        accum_update[at] = _flushed(accum_update[at] * rho + update * update * (1 - rho))
        var[at] -= update * rate


def _check_penalties(rate: Array, *penalties: Array) -> None:
    if not rate > 0 or min(penalties) < 0:
        raise ValueError(
            "The learning rate must be positive and no regularization strength may be negative, "
            f"but they are {rate} and {', '.join(map(str, penalties))}."
        )


def _ftrl(var: Array, accum: Array, linear: Array, grad: Array, *scalars: Array) -> None:
    rate, l1, l2, *shrinkage, rate_power = scalars
    _check_penalties(rate, l1, l2, *shrinkage)
    if rate_power > 0:
        raise ValueError(f"The learning_rate_power must not be positive, but it is {rate_power}.")
    root = np.sqrt if rate_power == -0.5 else lambda squares: squares**-rate_power
    before = root(accum)
    accum += grad * grad
    after = root(accum)
    linear += (grad + 2 * shrinkage[0] * var if shrinkage else grad) - (after - before) / rate * var
    var[:] = np.where(np.abs(linear) <= l1, 0, (np.sign(linear) * l1 - linear) / (after / rate + 2 * l2))


def _proximal_step(var: Array, grad: Array, rate: Array, l1: Array, l2: Array) -> None:
    moved = var - grad * rate
    var[:] = np.sign(moved) * np.maximum(np.abs(moved) - rate * l1, 0) / (1 + rate * l2)


def _proximal_adagrad(var: Array, accum: Array, grad: Array, rate: Array, l1: Array, l2: Array) -> None:
    _check_penalties(rate, l1, l2)
    accum += grad * grad
    _proximal_step(var, grad, rate / np.sqrt(accum), l1, l2)


def _under_locks(update: Callable[..., None], variables: Sequence[VariableState], *args: Any) -> Array:
    """Run `update(variables, *args)`, and give the first Variable's new value."""
    # Every step takes the locks in one order, so no two can wait for each other.
    ordered = sorted(set(variables), key=id)
    if len(ordered) != len(variables):
        raise ValueError(f"The slots of {variables[0].name} must be other Variables than itself and each other.")
    held = []
    try:
        for variable in ordered:
            variable.lock.acquire()
            held.append(variable.lock)
        shape = variables[0].value().shape
        for slot in variables[1:]:
            if slot.value().shape != shape:
                raise ValueError(f"The slot {slot.name} has shape {slot.buffer.shape}, but its Variable has {shape}.")
        update(variables, *args)
        return variables[0].buffer
    finally:
        for lock in held:
            lock.release()


def _check_gradient(variable: VariableState, grad: Array, shape: tuple[int, ...]) -> None:
    if grad.shape != shape:
        raise ValueError(f"The gradient for Variable {variable.name} must have shape {shape}, but has {grad.shape}.")


def _scalars(values: Sequence[Array]) -> list[Array]:
    return [value if isinstance(value, np.generic) else _scalar(value) for value in values]


def _scalar(value: Array) -> Array:
    if value.ndim:
        raise ValueError(f"An optimizer's rates and settings must be scalars, but one has shape {value.shape}.")
    return value[()]


def _update_all(variables: Sequence[VariableState], rule: Callable[..., None], grad: Array, *scalars: Array) -> None:
    _check_gradient(variables[0], grad, variables[0].buffer.shape)
    arguments = *[variable.writable().ravel() for variable in variables], grad.ravel(), *_scalars(scalars)
    # On a GPU, arithmetic on the scalars would be a launch for each operation.
    if accelerator := accelerators.get(type(grad)):
        accelerator.in_place(rule, *arguments)
    else:
        rule(*arguments)


def _update_rows(
    variables: Sequence[VariableState], rule: Callable[..., None], grad: Array, indices: Array, *scalars: Array
) -> None:
    if indices.ndim != 1:
        raise ValueError(f"The indices of a sparse gradient must be a vector, but have shape {indices.shape}.")
    check_indices(variables[0], indices)
    _check_gradient(variables[0], grad, indices.shape + variables[0].buffer.shape[1:])
    settings, width = _scalars(scalars), math.prod(grad.shape[1:])
    matrices = [variable.writable().reshape(len(variable.buffer), width) for variable in variables]
    update_rows(indices, rule, len(matrices), *matrices, grad.reshape(len(grad), width), *settings)


# For each op, the number of its Variables, of the scalars before its gradient, and of those after.
LAYOUTS: dict[str, tuple[int, int, int]] = {}


def _define(name: str, rule: Callable[..., None], variables: int, before: int, after: int = 0) -> None:
    """Register Apply<name> and SparseApply<name>, whose indices follow the gradient."""

    def define(op_type: str, update: Callable[..., None], gradient_inputs: int) -> None:
        start, end = variables + before, variables + before + gradient_inputs

        def apply(*inputs: Any, rule: Callable[..., None] = rule) -> Array:
            scalars = inputs[variables:start] + inputs[end:]
            return _under_locks(update, inputs[:variables], rule, *inputs[start:end], *scalars)

        def apply_momentum(*inputs: Any, use_nesterov: bool) -> Array:
            return apply(*inputs, rule=_nesterov if use_nesterov else _momentum)

        kernel(op_type)(apply_momentum if rule is _momentum else apply)
        LAYOUTS[op_type] = variables, before, after

    define(f"Apply{name}", _update_all, 1)
    if name not in ("GradientDescent", "Adam"):  # One is a ScatterSub, and the other changes every row.
        define(f"SparseApply{name}", _update_rows, 2)


_define("GradientDescent", _gradient_descent, variables=1, before=1)
_define("Momentum", _momentum, variables=2, before=1, after=1)
_define("Adagrad", _adagrad, variables=2, before=1)
_define("Adam", _adam, variables=3, before=6)
_define("RMSProp", _rms_prop, variables=3, before=4)
_define("CenteredRMSProp", _centered_rms_prop, variables=4, before=4)
_define("Adadelta", _adadelta, variables=3, before=3)
_define("Ftrl", _ftrl, variables=3, before=0, after=4)
_define("FtrlV2", _ftrl, variables=3, before=0, after=5)
_define("ProximalGradientDescent", _proximal_step, variables=1, before=3)
_define("ProximalAdagrad", _proximal_adagrad, variables=2, before=3)
