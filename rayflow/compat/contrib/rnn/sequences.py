"""Stacks of bidirectional RNNs, and the "fused" cells, which take whole sequences with time as the first axis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rayflow.compat.contrib.rnn.cells import LSTMBlockCell
from rayflow.layers import Layer, rnn
from rayflow.layers.cells import LSTMStateTuple
from rayflow.ops import array
from rayflow.ops.variables import get_variable_scope, variable_scope

__all__ = [
    "FusedRNNCell",
    "FusedRNNCellAdaptor",
    "LSTMBlockFusedCell",
    "TimeReversedFusedRNN",
    "stack_bidirectional_dynamic_rnn",
    "stack_bidirectional_rnn",
]

_Stacked = tuple[Any, tuple[Any, ...], tuple[Any, ...]]


def _stack(layer: Callable[..., Any], inputs: Any, scope: Any, cells: Sequence[Any], states: Sequence[Any]) -> _Stacked:
    """Apply `layer(inputs, cell_fw, cell_bw, state_fw, state_bw)` for each level."""
    columns = [*cells, *([None] * len(cells[0] or ()) if given is None else given for given in states)]
    if not all(isinstance(column, (list, tuple)) and column and len(column) == len(cells[0]) for column in columns):
        raise ValueError("The cells, and any initial states, must be lists with one item for each layer.")
    last = []
    with variable_scope(scope or "stack_bidirectional_rnn"):
        for level, parts in enumerate(zip(*columns, strict=True)):
            with variable_scope(f"cell_{level}"):
                inputs, *pair = layer(inputs, *parts)
            last.append(pair)
    states_fw, states_bw = zip(*last, strict=True)
    return inputs, states_fw, states_bw


def stack_bidirectional_rnn(
    cells_fw: Any,
    cells_bw: Any,
    inputs: Any,
    initial_states_fw: Any = None,
    initial_states_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> _Stacked:
    """Layers of `static_bidirectional_rnn`: the last one's outputs, and each one's forward and backward last state."""

    def layer(steps: Any, fw: Any, bw: Any, state_fw: Any, state_bw: Any) -> Any:
        here = get_variable_scope()
        return rnn.static_bidirectional_rnn(fw, bw, steps, state_fw, state_bw, dtype, sequence_length, here)

    return _stack(layer, inputs, scope, (cells_fw, cells_bw), (initial_states_fw, initial_states_bw))


def stack_bidirectional_dynamic_rnn(
    cells_fw: Any,
    cells_bw: Any,
    inputs: Any,
    initial_states_fw: Any = None,
    initial_states_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    parallel_iterations: int | None = None,
    time_major: bool = False,
    scope: Any = None,
    swap_memory: bool = False,
) -> _Stacked:
    """The same for `bidirectional_dynamic_rnn`, each layer's two outputs being joined."""

    def layer(x: Any, fw: Any, bw: Any, state_fw: Any, state_bw: Any) -> Any:
        options = dtype, parallel_iterations, swap_memory, time_major
        outputs, last = rnn.bidirectional_dynamic_rnn(fw, bw, x, sequence_length, state_fw, state_bw, *options)
        return array.concat(outputs, 2), *last

    return _stack(layer, inputs, scope, (cells_fw, cells_bw), (initial_states_fw, initial_states_bw))


class FusedRNNCell:
    """The base of the cells that take a tensor of shape [time, batch, size], or a list with an item for each step."""

    def __call__(
        self, inputs: Any, initial_state: Any = None, dtype: Any = None, sequence_length: Any = None, scope: Any = None
    ) -> tuple[Any, Any]:
        """The outputs, in the form of the inputs, and the last state."""
        raise NotImplementedError


def _on_tensor(function: Callable[[Any], tuple[Any, Any]], inputs: Any) -> tuple[Any, Any]:
    if not isinstance(inputs, list):
        return function(inputs)
    outputs, state = function(array.stack(inputs))
    return array.unstack(outputs, len(inputs)), state


class FusedRNNCellAdaptor(FusedRNNCell):
    """A `FusedRNNCell` made of an ordinary one."""

    def __init__(self, cell: Any, use_dynamic_rnn: bool = False) -> None:
        self._cell, self._use_dynamic_rnn = cell, use_dynamic_rnn

    def __call__(
        self, inputs: Any, initial_state: Any = None, dtype: Any = None, sequence_length: Any = None, scope: Any = None
    ) -> tuple[Any, Any]:
        """The outputs, in the form of the inputs, and the last state."""

        def run(x: Any) -> tuple[Any, Any]:
            if self._use_dynamic_rnn:
                return rnn.dynamic_rnn(
                    self._cell, x, sequence_length, initial_state, dtype, time_major=True, scope=scope
                )
            outputs, state = rnn.static_rnn(self._cell, array.unstack(x), initial_state, dtype, sequence_length, scope)
            return array.stack(outputs), state

        return _on_tensor(run, inputs)


class TimeReversedFusedRNN(FusedRNNCell):
    """Runs a `FusedRNNCell` from the end of each sequence to its start."""

    def __init__(self, cell: Any) -> None:
        self._cell = cell

    def __call__(
        self, inputs: Any, initial_state: Any = None, dtype: Any = None, sequence_length: Any = None, scope: Any = None
    ) -> tuple[Any, Any]:
        """The outputs, in forward order, and the last state."""

        def run(x: Any) -> tuple[Any, Any]:
            options = {"initial_state": initial_state, "dtype": dtype, "sequence_length": sequence_length}
            outputs, state = self._cell(rnn.reversed_in_time(x, sequence_length, True), scope=scope, **options)
            return rnn.reversed_in_time(outputs, sequence_length, True), state

        return _on_tensor(run, inputs)


class LSTMBlockFusedCell(Layer):
    """`LSTMBlockCell` over whole sequences. It is called like a `FusedRNNCell`."""

    def __init__(
        self,
        num_units: int,
        forget_bias: Any = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        reuse: Any = None,
        dtype: Any = None,
        name: str = "lstm_fused_cell",
    ) -> None:
        super().__init__(name=name, dtype=dtype, _reuse=reuse)
        self.num_units = num_units
        self._cell = LSTMBlockCell(num_units, forget_bias, cell_clip, use_peephole, dtype)

    def call(
        self, inputs: Any, initial_state: Any = None, dtype: Any = None, sequence_length: Any = None
    ) -> tuple[Any, Any]:
        """The outputs, in the form of the inputs, and the last state."""
        self._cell._set_scope(get_variable_scope())
        state = None if initial_state is None else LSTMStateTuple(*initial_state)
        return FusedRNNCellAdaptor(self._cell, True)(inputs, state, dtype or self.dtype, sequence_length)
