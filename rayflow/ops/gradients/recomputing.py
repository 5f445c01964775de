"""`tf.recompute_grad`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from rayflow.graph import nest
from rayflow.graph.defaults import control_dependencies
from rayflow.ops.basic import identity_n
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.gradients.custom import custom_gradient
from rayflow.ops.gradients.derivatives import gradients
from rayflow.ops.variables import AUTO_REUSE, get_variable_scope, variable_creator_scope, variable_scope


def _refuse(next_creator: Any, *, name: str | None, **arguments: Any) -> None:
    raise ValueError(
        f"The function makes the new Variable {name!r} when recompute_grad calls it again. "
        "Give its layers names, or make its Variables outside it."
    )


def recompute_grad(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, whose gradient calls it again in place of keeping its inner values. Its random ops then draw anew."""

    @functools.wraps(f)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        scope = get_variable_scope()

        @custom_gradient
        def forward(*inputs: Any) -> Any:
            def backward(*given: Any, variables: Any = None) -> Any:
                # Waiting for the gradients keeps the second call apart from the first, and late.
                used = [convert_to_tensor(g) for g in given if g is not None]
                with control_dependencies(used):
                    copies = identity_n(nest.flatten(inputs))
                with variable_scope(scope, reuse=AUTO_REUSE), variable_creator_scope(_refuse):
                    outputs = nest.flatten(f(*nest.pack_sequence_as(inputs, copies), **kwargs))
                outputs = [y for y, g in zip(outputs, given, strict=True) if g is not None]
                found = gradients(outputs, [*copies, *(variables or ())], used)
                return found if variables is None else (found[: len(copies)], found[len(copies) :])

            return f(*inputs, **kwargs), backward

        return forward(*args)

    return wrapper
