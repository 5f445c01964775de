"""Gradients, as a transformation of the graph."""

from rayflow.ops.gradients.custom import custom_gradient, grad_pass_through
from rayflow.ops.gradients.derivatives import AggregationMethod, UnconnectedGradients, gradients, hessians

__all__ = [
    "AggregationMethod",
    "UnconnectedGradients",
    "custom_gradient",
    "grad_pass_through",
    "gradients",
    "hessians",
]
