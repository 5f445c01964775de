"""Penalties on weights. A regularizer is a function from a tensor to a scalar, or to None for no penalty."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import Any

from rayflow.graph.defaults import GraphKeys, add_to_collection, get_collection, name_scope
from rayflow.graph.tensors import Tensor
from rayflow.ops import math, nn
from rayflow.ops.build import constant, convert_to_tensor

__all__ = ["apply_regularization", "l1_l2_regularizer", "l1_regularizer", "l2_regularizer", "sum_regularizer"]

Regularizer = Callable[[Any], Tensor | None]


def _scaled(norm: Callable[[Any], Tensor], scale: Any, scope: str | None, default_name: str) -> Regularizer:
    if isinstance(scale, numbers.Integral) or (isinstance(scale, numbers.Real) and scale < 0):
        raise ValueError(f"The scale of {default_name} must be a float of 0.0 or more, or a tensor, not {scale!r}.")

    def penalty(weights: Any, name: str | None = None) -> Tensor | None:
        if isinstance(scale, numbers.Real) and scale == 0:
            return None
        with name_scope(scope, default_name, [weights]) as op_name:
            return math.multiply(convert_to_tensor(scale, weights.dtype, name="scale"), norm(weights), name=op_name)

    return penalty


def l1_regularizer(scale: Any, scope: str | None = None) -> Regularizer:
    """The penalty `scale * sum(abs(weights))`."""
    return _scaled(lambda weights: math.reduce_sum(math.abs(weights)), scale, scope, "l1_regularizer")


def l2_regularizer(scale: Any, scope: str | None = None) -> Regularizer:
    """The penalty `scale * sum(weights ** 2) / 2`."""
    return _scaled(nn.l2_loss, scale, scope, "l2_regularizer")


def l1_l2_regularizer(scale_l1: Any = 1.0, scale_l2: Any = 1.0, scope: str | None = None) -> Regularizer:
    """The sum of the L1 and the L2 penalty."""
    return sum_regularizer([l1_regularizer(scale_l1), l2_regularizer(scale_l2)], scope or "l1_l2_regularizer")


def sum_regularizer(regularizer_list: Sequence[Regularizer | None], scope: str | None = None) -> Any:
    """The sum of several penalties, or None if none is given."""
    regularizers = list(filter(None, regularizer_list))

    def penalty(weights: Any) -> Tensor | None:
        with name_scope(scope, "sum_regularizer", [weights]) as op_name:
            terms = [term for regularizer in regularizers if (term := regularizer(weights)) is not None]
            return math.add_n(terms, name=op_name) if terms else None

    return penalty if regularizers else None


def apply_regularization(regularizer: Regularizer, weights_list: Sequence[Any] | None = None) -> Tensor:
    """The total penalty of these weights, by default `GraphKeys.WEIGHTS`. It joins the regularization losses."""
    weights_list = weights_list or get_collection(GraphKeys.WEIGHTS)
    if not weights_list:
        raise ValueError("There are no weights to regularize. Pass weights_list, or fill GraphKeys.WEIGHTS.")
    with name_scope("get_regularization_penalty", values=weights_list) as op_name:
        terms = [constant(0.0) if term is None else term for term in map(regularizer, weights_list)]
        if any(term.shape.ndims != 0 for term in terms):
            raise ValueError(f"A regularizer must return a scalar, but this one returned {terms}.")
        total = math.add_n(terms, name=op_name)
        add_to_collection(GraphKeys.REGULARIZATION_LOSSES, total)
        return total
