"""`optimize_loss`: a training op in one call."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from rayflow import summary
from rayflow.graph.defaults import GraphKeys, control_dependencies, get_collection
from rayflow.graph.tensors import Operand, Tensor
from rayflow.ops import array, basic, math, random
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.indexed_slices import IndexedSlices
from rayflow.ops.variables import constant_initializer, get_variable, variable_scope
from rayflow.train import optimization

__all__ = ["OPTIMIZER_CLS_NAMES", "OPTIMIZER_SUMMARIES", "optimize_loss"]

OPTIMIZER_CLS_NAMES: dict[str, Any] = {
    "Adagrad": optimization.AdagradOptimizer,
    "Adam": optimization.AdamOptimizer,
    "Ftrl": optimization.FtrlOptimizer,
    "Momentum": functools.partial(optimization.MomentumOptimizer, momentum=0.9),
    "RMSProp": optimization.RMSPropOptimizer,
    "SGD": optimization.GradientDescentOptimizer,
}
OPTIMIZER_SUMMARIES = ["learning_rate", "loss", "gradients", "gradient_norm", "global_gradient_norm"]

_Pairs = list[tuple[Any, Any]]


def optimize_loss(
    loss: Any,
    global_step: Any,
    learning_rate: Any,
    optimizer: Any,
    gradient_noise_scale: Any = None,
    gradient_multipliers: Any = None,
    clip_gradients: Any = None,
    learning_rate_decay_fn: Any = None,
    update_ops: Any = None,
    variables: Any = None,
    name: str | None = None,
    summaries: Sequence[str] | None = None,
    colocate_gradients_with_ops: bool = False,
    increment_global_step: bool = True,
) -> Tensor:
    """The loss, as a tensor whose computing also takes one step of training.

    Args:
        learning_rate: A float, which is kept in a Variable, or a tensor. None if `optimizer` has its own.
        optimizer: A key of `OPTIMIZER_CLS_NAMES`, an optimizer, or a class or function that makes one.
        gradient_noise_scale: The scale of truncated normal noise to add to the gradients.
        gradient_multipliers: Factors for the gradients, by Variable or by its name.
        clip_gradients: A bound on the gradients' global norm, or a function of the (gradient, Variable) pairs.
        learning_rate_decay_fn: A function of the learning rate and the global step.
        update_ops: Ops to run with each step. By default, `GraphKeys.UPDATE_OPS`.
        summaries: Which of `OPTIMIZER_SUMMARIES` to add.
    """
    summaries = ["loss", "learning_rate", "global_gradient_norm"] if summaries is None else summaries
    if set(summaries) - set(OPTIMIZER_SUMMARIES):
        raise ValueError(f"The summaries must be among {OPTIMIZER_SUMMARIES}, but are {summaries}.")
    loss = convert_to_tensor(loss)
    loss.shape.assert_has_rank(0)
    if global_step is None:
        global_step = optimization.get_global_step(loss.graph)
    with variable_scope(name, "OptimizeLoss", [loss]):
        with control_dependencies(get_collection(GraphKeys.UPDATE_OPS) if update_ops is None else update_ops):
            loss = basic.identity(loss)
        rate = _rate(learning_rate)
        if rate is not None and learning_rate_decay_fn is not None:
            if global_step is None:
                raise ValueError("learning_rate_decay_fn needs a global_step.")
            rate = learning_rate_decay_fn(rate, global_step)
            if "learning_rate" in summaries:
                summary.scalar("learning_rate", rate)
        optimizer = _optimizer(optimizer, rate)
        pairs = optimizer.compute_gradients(loss, variables, colocate_gradients_with_ops=colocate_gradients_with_ops)
        pairs = _adjusted(pairs, gradient_noise_scale, gradient_multipliers or {})

        watches_norm = "global_gradient_norm" in summaries or "gradient_norm" in summaries
        if watches_norm:
            summary.scalar("global_norm/gradient_norm", math.global_norm([g for g, _ in pairs]))
        pairs = _clipped(pairs, clip_gradients)
        _summarize(loss, pairs, summaries)
        if watches_norm and clip_gradients is not None:
            summary.scalar("global_norm/clipped_gradient_norm", math.global_norm([g for g, _ in pairs]))

        step = optimizer.apply_gradients(pairs, global_step if increment_global_step else None, name="train")
        with control_dependencies([step]):
            return basic.identity(loss, name="control_dependency")


def _rate(given: Any) -> Any:
    if given is None or (isinstance(given, Operand) and given._as_tensor().shape.ndims in (0, None)):
        return given
    if not isinstance(given, float) or given < 0:
        raise ValueError(f"learning_rate must be a float of 0.0 or more, or a scalar tensor, not {given!r}.")
    return get_variable("learning_rate", [], trainable=False, initializer=constant_initializer(given))


def _optimizer(given: Any, rate: Any) -> optimization.Optimizer:
    if isinstance(given, (str, type)) and rate is None:
        raise ValueError(f"The optimizer {given!r} needs a learning_rate.")
    made = OPTIMIZER_CLS_NAMES.get(given) if isinstance(given, str) else given
    if callable(made):
        made = made() if rate is None else made(rate)
    if not isinstance(made, optimization.Optimizer):
        raise ValueError(f"optimizer must be or make an Optimizer, or be in {list(OPTIMIZER_CLS_NAMES)}: {given!r}.")
    return made


def _adjusted(pairs: _Pairs, noise_scale: Any, multipliers: dict[Any, Any]) -> _Pairs:
    adjusted = []
    for g, variable in pairs:
        factor = multipliers.get(variable, multipliers.get(variable.name))
        if g is not None and noise_scale is not None:
            g = convert_to_tensor(g) + noise_scale * random.truncated_normal(array.shape(variable), dtype=g.dtype)
        if g is not None and factor is not None:
            g = math.scalar_mul(math.cast(factor, g.dtype), g)
        adjusted.append((g, variable))
    return adjusted


def _clipped(pairs: _Pairs, how: Any) -> _Pairs:
    if how is None:
        return pairs
    if callable(how):
        return list(how(pairs))
    if not isinstance(how, float):
        raise ValueError(f"clip_gradients must be a float or a function, not {how!r}.")
    gradients, variables = zip(*pairs, strict=True)
    return list(zip(math.clip_by_global_norm(gradients, how)[0], variables, strict=True))


def _summarize(loss: Tensor, pairs: _Pairs, wanted: Sequence[str]) -> None:
    if "loss" in wanted:
        summary.scalar("loss", loss)
    for g, variable in pairs:
        values, label = g.values if isinstance(g, IndexedSlices) else g, variable.name.replace(":", "_")
        if values is not None and "gradients" in wanted:
            summary.histogram(f"gradients/{label}", values)
        if values is not None and "gradient_norm" in wanted:
            summary.scalar(f"gradient_norm/{label}", math.global_norm([values]))
