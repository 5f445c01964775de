"""The activations, initializers and regularizers that a layer may be given as a string."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rayflow.layers.regularizers import l1_l2_regularizer
from rayflow.ops import math, nn
from rayflow.ops.variables import initializers

_ACTIVATIONS = {
    "elu": nn.elu,
    "exponential": math.exp,
    "hard_sigmoid": lambda x: math.clip_by_value(0.2 * x + 0.5, 0.0, 1.0),
    "linear": lambda x: x,
    "relu": nn.relu,
    "selu": nn.selu,
    "sigmoid": math.sigmoid,
    "softmax": nn.softmax,
    "softplus": nn.softplus,
    "softsign": nn.softsign,
    "tanh": math.tanh,
}
_INITIALIZERS = {
    "glorot_normal": initializers.GlorotNormal(),
    "glorot_uniform": initializers.GlorotUniform(),
    "he_normal": initializers.he_normal(),
    "he_uniform": initializers.he_uniform(),
    "identity": initializers.Identity(),
    "lecun_normal": initializers.lecun_normal(),
    "lecun_uniform": initializers.lecun_uniform(),
    "normal": initializers.RandomNormal(stddev=0.05),
    "ones": initializers.Ones(),
    "orthogonal": initializers.Orthogonal(),
    "random_normal": initializers.RandomNormal(stddev=0.05),
    "random_uniform": initializers.RandomUniform(-0.05, 0.05),
    "truncated_normal": initializers.TruncatedNormal(stddev=0.05),
    "uniform": initializers.RandomUniform(-0.05, 0.05),
    "zeros": initializers.Zeros(),
}
_REGULARIZERS = {
    "l1": l1_l2_regularizer(0.01, 0.0),
    "l1_l2": l1_l2_regularizer(0.01, 0.01),
    "l2": l1_l2_regularizer(0.0, 0.02),  # Under this name it is 0.01 of the squares, which are not halved.
}


def _function(given: Any, what: str, table: Mapping[str, Any]) -> Any:
    if given is None or callable(given):
        return given
    if not isinstance(given, str) or given not in table:
        raise ValueError(f"{what} must be a function, None or one of {list(table)}, not {given!r}.")
    return table[given]


def activation(given: Any) -> Any:
    """The function that `given` is or names, or None."""
    return _function(given, "An activation", _ACTIVATIONS)


def initializer(given: Any) -> Any:
    """The function that `given` is or names, or None."""
    return _function(given, "A layer's initializer", _INITIALIZERS)


def regularizer(given: Any) -> Any:
    """The function that `given` is or names, or None."""
    return _function(given, "A regularizer", _REGULARIZERS)
