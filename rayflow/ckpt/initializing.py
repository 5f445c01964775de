"""`tf.train.init_from_checkpoint`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from rayflow import errors
from rayflow.ckpt.inspection import prefix_of
from rayflow.ckpt.reading import Checkpoint, read_consistently
from rayflow.ckpt.targets import Target, box_for, named_targets, targets_of
from rayflow.graph.defaults import get_default_graph, init_scope
from rayflow.graph.tensors import Tensor
from rayflow.ops import variables
from rayflow.ops.build import constant
from rayflow.ops.variables.graph_state import state_of
from rayflow.ops.variables.initial_values import Owners
from rayflow.ops.variables.store import VariableStore


def init_from_checkpoint(ckpt_dir_or_file: Any, assignment_map: Mapping[str, Any]) -> None:
    """Have the initializers of some Variables assign values from a checkpoint, which is read now.

    `assignment_map` takes a saved name to a Variable, its name or its parts. Or it takes a saved scope to a variable
    scope, for all that `get_variable` has made there. Scopes end in `/`, and `/` alone is the root.
    """
    targets = [target for saved, wanted in sorted(assignment_map.items()) for target in _targets(saved, wanted)]

    def read(checkpoint: Checkpoint) -> list[np.ndarray]:
        try:
            boxes = [box_for(target, checkpoint) for target in targets]
        except (errors.NotFoundError, errors.InvalidArgumentError) as error:
            raise ValueError(error.message) from None
        return checkpoint.read_variables(boxes)

    for target, value in zip(targets, read_consistently(prefix_of(ckpt_dir_or_file), read), strict=True):
        initialize_with(target, partial(constant, value, name="checkpoint_initializer"))


def initialize_with(target: Target, make_value: Callable[[], Tensor]) -> None:
    """Give a Variable another initial value, which is made beside it."""
    graph = target.op.graph
    variable = state_of(graph, Owners)[target.op.outputs[0]]
    beside_it = graph.colocate_with(variable, ignore_existing=True)
    with graph.as_default(), init_scope(), beside_it, graph.name_scope(f"{target.op.name}/"):
        variable._initial_value = make_value()
        variable._initializer_op = variables.assign(variable, variable._initial_value, validate_shape=False).op


def _targets(saved: str, wanted: Any) -> list[Target]:
    if not isinstance(wanted, str):
        return named_targets(saved, wanted)
    known = state_of(get_default_graph(), VariableStore)._variables
    if wanted in known:
        return named_targets(saved, known[wanted])
    if not saved.endswith("/"):
        raise ValueError(
            f"tf.get_variable has made no Variable {wanted!r}. To map a scope, end both names in a slash: "
            f"{{{saved + '/'!r}: {wanted.rstrip('/') + '/'!r}}}."
        )
    # As in TF1, what follows the last slash does not count.
    scope, saved_scope = wanted[: wanted.rfind("/") + 1].lstrip("/"), saved.lstrip("/")
    inside = [
        value for name, value in known.items() if name.startswith(scope) and isinstance(value, variables.Variable)
    ]
    return [
        target._replace(name=(saved_scope + target.name.removeprefix(scope)).rstrip("/"))
        for target in targets_of(inside)
    ]
