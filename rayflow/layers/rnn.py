"""Running a cell over sequences: unrolled (`static_`) or in a loop (`dynamic_`)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rayflow.graph import dtypes, nest
from rayflow.graph.defaults import control_dependencies
from rayflow.graph.tensors import Operand, Tensor
from rayflow.layers import utils
from rayflow.layers.cells import assert_like_rnncell, sizes_in, zeros_for
from rayflow.ops import array, basic, checks, math
from rayflow.ops.build import constant, convert_to_tensor
from rayflow.ops.control import TensorArray, while_loop
from rayflow.ops.variables import variable_scope

__all__ = [
    "bidirectional_dynamic_rnn",
    "dynamic_rnn",
    "raw_rnn",
    "static_bidirectional_rnn",
    "static_rnn",
    "static_state_saving_rnn",
]


def transpose_batch_time(x: Tensor) -> Tensor:
    """`x` with its first two axes swapped."""
    rank = x.shape.ndims
    if rank is None:
        return array.transpose(x, array.concat([[1, 0], math.range(2, array.rank(x))], 0))
    return x if rank < 2 else array.transpose(x, [1, 0, *range(2, rank)])


def _common_size(tensors: list[Tensor], axis: int) -> Any:
    """The size of an axis that all share: a number if one of them knows it, or else a tensor."""
    known = {x.shape[axis].value for x in tensors} - {None}
    if len(known) > 1:
        raise ValueError(f"The inputs must all have one size along axis {axis}, but are {tensors}.")
    return known.pop() if known else array.shape(tensors[0])[axis]


def _known(sizes: list[Any]) -> list[int | None]:
    return [None if isinstance(size, Operand) else size for size in sizes]


def _tensors(structure: Any) -> Any:
    return nest.map_structure(lambda x: x if isinstance(x, TensorArray) else convert_to_tensor(x), structure)


def _first_state(cell: Any, given: Any, batch_size: Any, dtype: Any) -> Any:
    if given is not None:
        return _tensors(given)
    if not dtype:
        raise ValueError("An RNN needs either an initial_state, or a dtype for a state of zeros.")
    if hasattr(cell, "get_initial_state"):
        return cell.get_initial_state(inputs=None, batch_size=batch_size, dtype=dtype)
    return cell.zero_state(batch_size, dtype)


def _lengths(sequence_length: Any, batch_size: Any) -> Tensor | None:
    if sequence_length is None:
        return None
    lengths = math.cast(sequence_length, dtypes.int32)
    if not lengths.shape.is_compatible_with(_known([batch_size])):
        raise ValueError(f"sequence_length must be a vector with an item for each example, but is {lengths}.")
    if lengths.shape.is_fully_defined() and not isinstance(batch_size, Operand):
        return lengths
    shape = array.shape(lengths)
    message = ["sequence_length has the shape", shape, "but the batch size is", batch_size]
    with control_dependencies([checks.Assert(math.reduce_all(math.equal(shape, [batch_size])), message)]):
        return basic.identity(lengths, name="CheckSeqLen")


def _unless_ended(ended: Tensor, old: Any, new: Any) -> Any:
    """`new`, but with the rows of `old` for the sequences that have ended. What has no rows is passed on."""
    pairs = zip(nest.flatten(old), nest.flatten(new), strict=True)
    leaves = [y if isinstance(y, TensorArray) or y.shape.ndims == 0 else array.where(ended, x, y) for x, y in pairs]
    return nest.pack_sequence_as(new, leaves)


def _step(cell: Any, inputs: Any, state: Any, time: Any, lengths: Tensor | None) -> tuple[Any, Any]:
    output, following = cell(inputs, state)
    if lengths is None:
        return output, following
    ended = time >= lengths
    output = _unless_ended(ended, nest.map_structure(array.zeros_like, output), output)
    return output, _unless_ended(ended, state, following)


def _output_dtype(dtype: Any, state: Any) -> Any:
    found = {dtypes.as_dtype(dtype)} if dtype else {leaf.dtype for leaf in nest.flatten(state)}
    if len(found) != 1:
        raise ValueError("The state has no one dtype that the outputs could have. Pass the outputs' as `dtype`.")
    return found.pop()


def dynamic_rnn(
    cell: Any,
    inputs: Any,
    sequence_length: Any = None,
    initial_state: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> tuple[Any, Any]:
    """The outputs and the last state of `cell` over inputs of shape [batch, time, ...], or a structure of such.

    Past an example's `sequence_length` its outputs are zeros and its state stays as it is.
    With `time_major`, the inputs and the outputs have time as their first axis.
    """
    assert_like_rnncell("cell", cell)
    with variable_scope(scope or "rnn", values=nest.flatten(inputs)):
        inputs = _tensors(inputs)
        if any(x.shape.ndims is not None and x.shape.ndims < 3 for x in nest.flatten(inputs)):
            raise ValueError(f"dynamic_rnn needs axes for the batch, the time and the features, but got {inputs}.")
        if not time_major:
            inputs = nest.map_structure(transpose_batch_time, inputs)
        sequences = nest.flatten(inputs)
        if not all(x.shape[2:].is_fully_defined() for x in sequences):
            raise ValueError(f"dynamic_rnn needs to know the inputs' sizes beyond the batch and the time: {sequences}.")
        steps, batch_size = _common_size(sequences, 0), _common_size(sequences, 1)
        state = _first_state(cell, initial_state, batch_size, dtype)
        lengths = _lengths(sequence_length, batch_size)
        # The steps past the longest sequence are never run, and a TensorArray has zeros for them.
        needed = steps if lengths is None else math.minimum(steps, math.maximum(1, math.reduce_max(lengths)))

        unstacked = [TensorArray(x.dtype, steps, element_shape=x.shape[1:]).unstack(x) for x in sequences]
        shapes = [_known([batch_size, *sizes_in(size)]) for size in nest.flatten(cell.output_size)]
        outputs = [TensorArray(_output_dtype(dtype, state), steps, element_shape=shape) for shape in shapes]

        def body(time: Tensor, outputs: list[TensorArray], state: Any) -> tuple[Any, ...]:
            now = nest.pack_sequence_as(inputs, [items.read(time) for items in unstacked])
            output, state = _step(cell, now, state, time, lengths)
            outputs = [items.write(time, y) for items, y in zip(outputs, nest.flatten(output), strict=True)]
            return time + 1, outputs, state

        start = constant(0, name="time"), outputs, state
        _, outputs, state = while_loop(lambda time, *_: time < needed, body, start, None, parallel_iterations or 32)
        stacked = [items.stack() for items in outputs]
        for y, shape in zip(stacked, shapes, strict=True):
            y.set_shape(_known([steps, *shape]))
        if not time_major:
            stacked = [transpose_batch_time(y) for y in stacked]
        return nest.pack_sequence_as(cell.output_size, stacked), state


def bidirectional_dynamic_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Any,
    sequence_length: Any = None,
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> tuple[tuple[Any, Any], tuple[Any, Any]]:
    """`dynamic_rnn` forwards and backwards: the pair of outputs, both in forward order, and the pair of last states."""
    assert_like_rnncell("cell_fw", cell_fw)
    assert_like_rnncell("cell_bw", cell_bw)
    options = dtype, parallel_iterations, swap_memory, time_major

    def backwards(structure: Any) -> Any:
        return nest.map_structure(lambda x: reversed_in_time(x, sequence_length, time_major), structure)

    with variable_scope(scope or "bidirectional_rnn", values=nest.flatten(inputs)):
        with variable_scope("fw") as inner:
            output_fw, state_fw = dynamic_rnn(cell_fw, inputs, sequence_length, initial_state_fw, *options, inner)
        with variable_scope("bw") as inner:
            inputs = backwards(inputs)
            output_bw, state_bw = dynamic_rnn(cell_bw, inputs, sequence_length, initial_state_bw, *options, inner)
    return (output_fw, backwards(output_bw)), (state_fw, state_bw)


def reversed_in_time(x: Tensor, lengths: Any, time_major: bool) -> Tensor:
    """Each sequence backwards, with what lies past its length left in place."""
    time, batch = (0, 1) if time_major else (1, 0)
    return array.reverse(x, [time]) if lengths is None else array.reverse_sequence(x, lengths, time, batch)


def _check_steps(inputs: Any) -> None:
    if not nest.is_nested(inputs):
        raise TypeError("inputs must be a list with an item for each step. Use tf.unstack, or tf.nn.dynamic_rnn.")
    if not inputs:
        raise ValueError("inputs must have at least one step.")


def static_rnn(
    cell: Any, inputs: Any, initial_state: Any = None, dtype: Any = None, sequence_length: Any = None, scope: Any = None
) -> tuple[list[Any], Any]:
    """The list of outputs and the last state of `cell`, called once for each item of the list `inputs`.

    Past an example's `sequence_length` its outputs are zeros and its state stays as it is.
    """
    assert_like_rnncell("cell", cell)
    _check_steps(inputs)
    with variable_scope(scope or "rnn", values=nest.flatten(inputs)) as opened:
        batch_size = _common_size(_tensors(nest.flatten(inputs[0])), 0)
        state = _first_state(cell, initial_state, batch_size, dtype)
        lengths = _lengths(sequence_length, batch_size)
        outputs = []
        for time, now in enumerate(inputs):
            output, state = _step(cell, now, state, time, lengths)
            outputs.append(output)
            opened.reuse_variables()
        return outputs, state


def static_bidirectional_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Any,
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[Any, Any, Any]:
    """`static_rnn` forwards and backwards: each step's two outputs side by side, and the two last states."""
    assert_like_rnncell("cell_fw", cell_fw)
    assert_like_rnncell("cell_bw", cell_bw)
    _check_steps(inputs)

    def backwards(steps: Any) -> Any:
        if sequence_length is None:
            return list(steps)[::-1]
        columns = zip(*map(nest.flatten, steps), strict=True)
        flipped = [array.unstack(reversed_in_time(array.stack(column), sequence_length, True)) for column in columns]
        return [nest.pack_sequence_as(steps[0], leaves) for leaves in zip(*flipped, strict=True)]

    with variable_scope(scope or "bidirectional_rnn", values=nest.flatten(inputs)):
        with variable_scope("fw") as inner:
            output_fw, state_fw = static_rnn(cell_fw, inputs, initial_state_fw, dtype, sequence_length, inner)
        with variable_scope("bw") as inner:
            output_bw, state_bw = static_rnn(
                cell_bw, backwards(inputs), initial_state_bw, dtype, sequence_length, inner
            )
    outputs = nest.map_structure(lambda fw, bw: array.concat([fw, bw], -1), output_fw, backwards(output_bw))
    return outputs, state_fw, state_bw


def static_state_saving_rnn(
    cell: Any, inputs: Any, state_saver: Any, state_name: Any, sequence_length: Any = None, scope: Any = None
) -> tuple[list[Any], Any]:
    """`static_rnn` from `state_saver.state(name)`, with `state_saver.save_state(name, value)` run at its end.

    `state_name` has a name for each leaf of the cell's `state_size`.
    """
    names, sizes = nest.flatten(state_name), nest.flatten(cell.state_size)
    if nest.is_nested(state_name) != nest.is_nested(cell.state_size) or len(names) != len(sizes):
        raise ValueError(f"state_name must have the structure of the state, {cell.state_size}, not {state_name!r}.")
    start = nest.pack_sequence_as(cell.state_size, [*map(state_saver.state, names)])
    outputs, state = static_rnn(cell, inputs, start, None, sequence_length, scope)
    with control_dependencies([*map(state_saver.save_state, names, nest.flatten(state))]):
        outputs[-1], state = nest.map_structure(basic.identity, (outputs[-1], state))
    return outputs, state


def raw_rnn(
    cell: Any,
    loop_fn: Callable[..., Any],
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    scope: Any = None,
) -> tuple[Any, Any, Any]:
    """Run `cell` under the control of `loop_fn`. Gives TensorArrays of what it emitted, the state and the loop state.

    `loop_fn(time, cell_output, cell_state, loop_state)` gives which examples have finished, the next input, the next
    state, what to emit and the next loop state. It is first called at time 0, with None for the rest; what it emits
    then is one example's output, to show the shapes, or None if they are the cell's.
    """
    assert_like_rnncell("cell", cell)
    if not callable(loop_fn):
        raise TypeError(f"loop_fn must be a function, not {loop_fn!r}.")
    with variable_scope(scope or "rnn"):
        time = constant(0)
        finished, inputs, state, sample, first_loop_state = loop_fn(time, None, None, None)
        inputs, state = _tensors(inputs), _tensors(state)
        batch_size = _common_size(nest.flatten(inputs), 0)
        if sample is None:
            zeros = zeros_for(cell.output_size, batch_size, nest.flatten(state)[0].dtype)
        else:
            zeros = nest.map_structure(lambda x: array.zeros([batch_size, *utils.all_sizes(x)], x.dtype), sample)
        emitted = nest.map_structure(lambda x: TensorArray(x.dtype, 0, True, element_shape=x.shape), zeros)

        def body(time: Tensor, finished: Tensor, inputs: Any, emitted: Any, state: Any, loop_state: Any) -> Any:
            ending, inputs, following, output, next_loop_state = loop_fn(time + 1, *cell(inputs, state), loop_state)
            output = _unless_ended(finished, zeros, output)
            emitted = nest.map_structure(lambda items, y: items.write(time, y), emitted, output)
            state = _unless_ended(finished, state, following)
            loop_state = loop_state if next_loop_state is None else next_loop_state
            return time + 1, math.logical_or(finished, ending), inputs, emitted, state, loop_state

        def unfinished(time: Tensor, finished: Tensor, *others: Any) -> Tensor:
            return math.logical_not(math.reduce_all(finished))

        start = time, finished, inputs, emitted, state, 0 if first_loop_state is None else first_loop_state
        *_, emitted, state, loop_state = while_loop(unfinished, body, start, None, parallel_iterations or 32)
        return emitted, state, None if first_loop_state is None else loop_state
