"""Cells that change what goes into or comes out of another."""

from __future__ import annotations

import numbers
import zlib
from collections.abc import Callable
from typing import Any

from rayflow.graph import nest
from rayflow.graph.defaults import device, name_scope
from rayflow.graph.tensors import Operand, Tensor
from rayflow.layers.cells import LSTMStateTuple, RNNCell, assert_like_rnncell, sizes_in
from rayflow.ops import math, nn, random
from rayflow.ops.control import TensorArray


class CellWrapper(RNNCell):
    """A cell with the state, and by default the output size, of another."""

    def __init__(self, cell: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        assert_like_rnncell("cell", cell)
        self.cell = self._cell = cell

    @property
    def state_size(self) -> Any:
        """That of the wrapped cell."""
        return self.cell.state_size

    @property
    def output_size(self) -> Any:
        """That of the wrapped cell."""
        return self.cell.output_size

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        """That of the wrapped cell."""
        with name_scope(type(self).__name__ + "ZeroState", values=[batch_size]):
            return self.cell.zero_state(batch_size, dtype)

    def _step(self, inputs: Any, state: Any, scope: Any) -> tuple[Any, Any]:
        return self.cell(inputs, state) if scope is None else self.cell(inputs, state, scope=scope)


class ResidualWrapper(CellWrapper):
    """Adds the inputs to a cell's outputs, or combines them by `residual_fn(inputs, outputs)`."""

    def __init__(self, cell: Any, residual_fn: Any = None, **kwargs: Any) -> None:
        super().__init__(cell, **kwargs)
        self._residual_fn = residual_fn or (lambda inputs, outputs: nest.map_structure(_sum, inputs, outputs))

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:  # type: ignore[override]
        """One step."""
        outputs, state = self._step(inputs, state, scope)
        return self._residual_fn(inputs, outputs), state


def _sum(x: Tensor, y: Tensor) -> Tensor:
    x.shape.assert_is_compatible_with(y.shape)
    return x + y


class DeviceWrapper(CellWrapper):
    """Runs a cell on a device."""

    def __init__(self, cell: Any, device: Any, **kwargs: Any) -> None:
        super().__init__(cell, **kwargs)
        self._device = device

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        """That of the wrapped cell, on the device."""
        with device(self._device):
            return super().zero_state(batch_size, dtype)

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:  # type: ignore[override]
        """One step."""
        with device(self._device):
            return self._step(inputs, state, scope)


def _all_but_memory(part: Any) -> Any:
    return LSTMStateTuple(c=False, h=True) if isinstance(part, LSTMStateTuple) else not isinstance(part, TensorArray)


def _visited(visitor: Callable[[Any], Any], part: Any) -> list[bool]:
    """For each leaf, whether the visitor lets it and all the containers around it through."""
    verdict = visitor(part)
    if not nest.is_nested(part):
        return [bool(verdict)]
    children = nest.children(part)
    verdicts = nest.children(verdict) if nest.is_nested(verdict) else [verdict] * len(children)
    return [
        flag
        for allowed, child in zip(verdicts, children, strict=True)
        for flag in (_visited(visitor, child) if allowed else [False] * len(nest.flatten(child)))
    ]


class DropoutWrapper(CellWrapper):
    """Applies dropout to a cell's inputs, outputs and state.

    Args:
        variational_recurrent: Use one mask for all steps and examples of a run. It needs `dtype`, and `input_size`
            if inputs are dropped.
        dropout_state_filter_visitor: Given each part of the state, says by a bool, or one for each of its items, what
            may be dropped. By default, all but an LSTM's memory.
    """

    def __init__(
        self,
        cell: Any,
        input_keep_prob: Any = 1.0,
        output_keep_prob: Any = 1.0,
        state_keep_prob: Any = 1.0,
        variational_recurrent: bool = False,
        input_size: Any = None,
        dtype: Any = None,
        seed: int | None = None,
        dropout_state_filter_visitor: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(cell, dtype=dtype, **kwargs)
        if not (dropout_state_filter_visitor is None or callable(dropout_state_filter_visitor)):
            raise TypeError(f"dropout_state_filter_visitor must be a function, not {dropout_state_filter_visitor!r}.")
        self._visitor = dropout_state_filter_visitor or _all_but_memory
        self._seed = seed
        self._input_keep_prob = _probability(input_keep_prob, "input_keep_prob")
        self._output_keep_prob = _probability(output_keep_prob, "output_keep_prob")
        self._state_keep_prob = _probability(state_keep_prob, "state_keep_prob")
        self._noise: dict[str, list[Tensor]] = {}
        if not variational_recurrent:
            return
        if dtype is None or (input_size is None and _drops(self._input_keep_prob)):
            raise ValueError("variational_recurrent needs a dtype, and an input_size if input_keep_prob is not 1.")
        for role, size in (("input", input_size or ()), ("state", cell.state_size), ("output", cell.output_size)):
            self._noise[role] = [
                random.random_uniform([1, *sizes_in(leaf)], dtype=dtype, seed=self._seed_for(role, at))
                for at, leaf in enumerate(nest.flatten(size))
            ]

    @property
    def wrapped_cell(self) -> Any:
        """The cell."""
        return self.cell

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:  # type: ignore[override]
        """One step."""
        outputs, state = self._step(self._dropped("input", inputs, self._input_keep_prob), state, scope)
        state = self._dropped("state", state, self._state_keep_prob, self._visitor)
        return self._dropped("output", outputs, self._output_keep_prob), state

    def _seed_for(self, role: str, at: int) -> int | None:
        return None if self._seed is None else zlib.crc32(f"{self._seed} {role} {at}".encode()) >> 1

    def _dropped(self, role: str, values: Any, keep_prob: Any, visitor: Any = lambda part: True) -> Any:
        if not _drops(keep_prob):
            return values
        leaves = nest.flatten(values)
        for at, allowed in enumerate(_visited(visitor, values)):
            if allowed and self._noise:
                scale = math.cast(self._noise[role][at] < keep_prob, leaves[at].dtype) / keep_prob
                scale.set_shape(self._noise[role][at].shape)  # Programs give keep_prob's placeholder no shape.
                leaves[at] *= scale
            elif allowed:
                leaves[at] = nn.dropout(leaves[at], keep_prob, seed=self._seed_for(role, at))
        return nest.pack_sequence_as(values, leaves)


def _probability(value: Any, name: str) -> Any:
    if isinstance(value, Operand):
        return value
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must be a tensor or a number from 0 to 1, not {value!r}.")
    return float(value)


def _drops(keep_prob: Any) -> bool:
    return not isinstance(keep_prob, float) or keep_prob < 1
