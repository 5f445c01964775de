"""`minimize`: one training step, spread over devices."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from rayflow.graph import nest
from rayflow.graph.graph import users_line
from rayflow.graph.registry import Effect
from rayflow.graph.tensors import Operand, Operation, Tensor, describe, is_variable, sizes_of
from rayflow.graph.traversal import needed_ops
from rayflow.ops import basic, gradients
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.variables import Variable, assign_add, trainable_variables
from rayflow.parallel.flow import Flow, Mode, source_of
from rayflow.parallel.replicas import Replicas
from rayflow.parallel.strategies import Arrangement, Strategy
from rayflow.placement.layouts import Layout, layouts_of
from rayflow.train.optimization.optimizer import Optimizer

Pairs = list[tuple[Any, Variable]]


class ParallelStep(NamedTuple):
    """What to run. `loss` is that of the whole batch, before the update."""

    loss: Tensor
    train_op: Operation


def minimize(
    optimizer: Optimizer,
    loss: Any,
    batch: Any,
    strategy: Strategy,
    global_step: Any = None,
    var_list: Any = None,
    transform_gradients: Callable[[Pairs], Iterable[tuple[Any, Variable]]] | None = None,
) -> ParallelStep:
    """`optimizer.minimize(loss)`, on several devices. A session that is made afterwards finds those itself.

    Args:
        optimizer: Its `apply_gradients` makes the update.
        loss: Of a model that is written for one device.
        batch: The tensors to cut along their first axis: placeholders, or the outputs of a queue or an iterator.
        strategy: `DataParallel`, `ParameterServer` or `Pipeline`.
        global_step: A Variable to add one to.
        var_list: The Variables to train. By default, the trainable ones.
        transform_gradients: Given the (gradient, Variable) pairs of the whole batch, returns the pairs to apply.
    """
    if not isinstance(strategy, Strategy):
        raise TypeError(f"strategy must be a DataParallel, ParameterServer or Pipeline, not {strategy!r}.")
    loss = convert_to_tensor(loss)
    graph = loss.graph
    if type(optimizer).compute_gradients is not Optimizer.compute_gradients:
        _warn(f"{type(optimizer).__name__}.compute_gradients is not called. Pass what it does as transform_gradients.")
    with graph.as_default():
        variables = trainable_variables() if var_list is None else nest.flatten(var_list)
        if not variables or not all(isinstance(variable, Variable) for variable in variables):
            raise ValueError(f"No variables to optimize in {variables}. Make a trainable Variable, or pass var_list.")
        handles = [variable._as_tensor() for variable in variables]
        # The ops that the caller wants done first, such as the updates of batch normalization, are copied too.
        awaited = graph._scopes.control_inputs
        flow = Flow([loss.op, *awaited], _checked_batch(batch, handles), set(handles))
        _check_use(flow, loss)
        state = dict.fromkeys(tensor for tensor in [*handles, *flow.used, _handle(global_step)] if _is_state(tensor))
        arrangement = strategy._arrange(flow, sorted(state, key=lambda tensor: tensor.op._id))
        _record(flow, arrangement)

        with graph._scopes.changed(control_inputs=(), devices=(), colocated_with=()), graph.name_scope("parallel"):
            replicas = Replicas(
                flow, arrangement.parts, arrangement.device_of, handles, arrangement.in_turn, arrangement.detached
            )
            whole_loss = replicas.whole(loss)
            terms = _gradients(whole_loss, [replicas.aliases[handle] for handle in handles], arrangement)
            turns = list(zip(*terms, strict=True)) if arrangement.detached else [_sums(handles, terms, arrangement)]
            done_first = [copy for op in awaited for copy in replicas.copies(op)]

        # Outside the scope above, so that the optimizer's Variables have the names that they have on one device.
        with graph._scopes.changed(control_inputs=tuple(done_first), devices=(), colocated_with=()):
            pairs = [list(zip(turn, variables, strict=True)) for turn in turns]
            pairs = [each for each in pairs if any(gradient is not None for gradient, _ in each)] or pairs[:1]
            pairs = [list(transform_gradients(each)) for each in pairs] if transform_gradients else pairs
            return ParallelStep(whole_loss, _update(optimizer, pairs, global_step))


def _handle(variable: Any) -> Any:
    return variable._as_tensor() if isinstance(variable, Operand) else variable


def _is_state(tensor: Tensor | None) -> bool:
    return tensor is not None and is_variable(tensor)


def _warn(message: str) -> None:
    warnings.warn_explicit(message, RuntimeWarning, *users_line())


def _checked_batch(batch: Any, trained: Sequence[Tensor]) -> list[Tensor]:
    tensors = list(dict.fromkeys(nest.flatten(batch)))
    if not tensors or not all(isinstance(tensor, Tensor) and tensor.op._region is None for tensor in tensors):
        raise TypeError(f"batch must hold dense tensors from outside any cond or loop, such as [x, y], not {batch!r}.")
    for tensor in tensors:
        if sizes_of(tensor) == ():
            raise ValueError(f"{tensor.name} is a scalar, so it has no examples to share out. Leave it out of batch.")
    lengths = {tensor.name: sizes[0] for tensor in tensors if (sizes := sizes_of(tensor)) and sizes[0] is not None}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The batch tensors must be equally long, but their lengths are {lengths}.")
    behind = set(needed_ops([tensor.op for tensor in tensors], lambda op: op._def.effect is not Effect.STATEFUL))
    for variable in trained:
        if variable.op in behind:
            raise ValueError(
                f"The batch depends on {variable.name}, which is trained. Name the model's inputs instead."
            )
    return tensors


def _check_use(flow: Flow, loss: Tensor) -> None:
    for tensor in flow.batch:
        if tensor not in flow.used and tensor is not loss:
            raise ValueError(f"The loss does not use {tensor.name}, which is in batch. Take it out, or use it.")
    held_back = (op for op in flow.mixers if any(inner._def.costly for inner in flow.within(op)))
    for mixer in dict.fromkeys(flow.mixers[op] for op in held_back):
        _warn(
            f"The batch cannot be followed through {describe(mixer)}: it mixes examples, or its shapes are not known. "
            "The result is that of one device, but costly work from there on runs on one device too."
        )


def _record(flow: Flow, arrangement: Arrangement) -> None:
    """Tell the sessions to come what the strategy needs."""
    layouts = layouts_of(flow.batch[0].graph)
    layouts.tasks += [task for task in arrangement.tasks if task not in layouts.tasks]
    for op, layout in arrangement.layouts.items():
        layouts.state.setdefault(op, layout)
    for op in flow.ops_in[None]:
        if flow.mode(op) is not Mode.FIXED:
            layouts.copied.update(op.outputs)
            for inner in flow.within(op):
                if inner._def.effect is Effect.RANDOM:
                    layouts.state.setdefault(inner, Layout((arrangement.device_of(op, 0),)))


def _gradients(loss: Tensor, aliases: list[list[Tensor]], arrangement: Arrangement) -> list[list[Any]]:
    """For each Variable, each part's gradient or None. In a pipeline the first part's includes all the others."""
    sources = [alias for each in aliases for alias in each]
    found = iter(gradients.gradients(loss, sources, colocate_gradients_with_ops=True))
    terms = [[next(found) for _ in each] for each in aliases]
    for each, own in zip(aliases, terms, strict=True):
        if arrangement.in_turn or is_variable(source_of(each[0])):
            own[1:] = [None] * (len(own) - 1)
    return terms


def _sums(variables: Sequence[Tensor], terms: list[list[Any]], arrangement: Arrangement) -> list[Any]:
    return arrangement.add_up(variables, [[term for term in each if term is not None] for each in terms])


def _update(optimizer: Optimizer, turns: list[Pairs], global_step: Any) -> Operation:
    if len(turns) == 1:
        return optimizer.apply_gradients(turns[0], global_step)
    applied = basic.group(*[optimizer.apply_gradients(pairs) for pairs in turns])
    if global_step is None:
        return applied
    with applied.graph.control_dependencies([applied]):
        return assign_add(global_step, 1).op
