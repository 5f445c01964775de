"""The cell wrappers that only contrib has."""

from __future__ import annotations

from math import sqrt
from typing import Any

from rayflow.compat.contrib.rnn.linear import Attention, linear
from rayflow.graph import nest
from rayflow.graph.tensors import Tensor
from rayflow.layers.cells import RNNCell
from rayflow.layers.wrappers import CellWrapper
from rayflow.ops import array, math, nn
from rayflow.ops.variables import (
    constant_initializer,
    get_variable,
    get_variable_scope,
    random_uniform_initializer,
    variable_scope,
)

__all__ = [
    "AttentionCellWrapper",
    "CompiledWrapper",
    "EmbeddingWrapper",
    "HighwayWrapper",
    "InputProjectionWrapper",
    "OutputProjectionWrapper",
]


def _positive(value: int, name: str) -> int:
    if value < 1:
        raise ValueError(f"{name} must be positive, not {value}.")
    return value


def _projected(x: Tensor, size: int, activation: Any) -> Tensor:
    projected = linear(x, size, True)
    return activation(projected) if activation else projected


class OutputProjectionWrapper(CellWrapper):
    """Puts a dense layer after a cell."""

    def __init__(self, cell: Any, output_size: int, activation: Any = None, reuse: Any = None) -> None:
        super().__init__(cell, _reuse=reuse)
        self._output_size, self._activation = _positive(output_size, "output_size"), activation

    @property
    def output_size(self) -> Any:
        """The size of the projection."""
        return self._output_size

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Any]:
        """One step."""
        output, state = self.cell(inputs, state)
        return _projected(output, self._output_size, self._activation), state


class InputProjectionWrapper(CellWrapper):
    """Puts a dense layer before a cell."""

    def __init__(
        self, cell: Any, num_proj: int, activation: Any = None, input_size: Any = None, reuse: Any = None
    ) -> None:
        super().__init__(cell, _reuse=reuse)
        self._num_proj, self._activation = _positive(num_proj, "num_proj"), activation

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Any]:
        """One step."""
        return self.cell(_projected(inputs, self._num_proj, self._activation), state)


class EmbeddingWrapper(CellWrapper):
    """Gives a cell the embeddings of ids. By default they start with a variance of 1."""

    def __init__(
        self, cell: Any, embedding_classes: int, embedding_size: int, initializer: Any = None, reuse: Any = None
    ) -> None:
        super().__init__(cell, _reuse=reuse)
        self._shape = _positive(embedding_classes, "embedding_classes"), _positive(embedding_size, "embedding_size")
        self._initializer = initializer

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Any]:
        """One step."""
        start = self._initializer or get_variable_scope().initializer or random_uniform_initializer(-sqrt(3), sqrt(3))
        table = get_variable("embedding", self._shape, nest.flatten(state)[0].dtype, start)
        return self.cell(nn.embedding_lookup(table, array.reshape(inputs, [-1])), state)


class CompiledWrapper(CellWrapper):
    """Changes nothing, since rayflow compiles every graph."""

    def __init__(self, cell: Any, compile_stateful: bool = False) -> None:
        super().__init__(cell)

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:  # type: ignore[override]
        """One step."""
        return self._step(inputs, state, scope)


class HighwayWrapper(CellWrapper):
    """Mixes a cell's inputs into its outputs through learnt gates (Srivastava and others, 2015)."""

    def __init__(self, cell: Any, couple_carry_transform_gates: bool = True, carry_bias_init: float = 1.0) -> None:
        super().__init__(cell)
        self._coupled, self._carry_bias_init = couple_carry_transform_gates, carry_bias_init

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:  # type: ignore[override]
        """One step. The gates' Variables are in the current scope."""
        outputs, state = self._step(inputs, state, scope)
        return nest.map_structure(self._mixed, inputs, outputs), state

    def _mixed(self, x: Tensor, y: Tensor) -> Tensor:
        def gate(name: str, first_bias: float) -> Tensor:
            kernel = get_variable(f"{name}_w", [x.shape[1], x.shape[1]], x.dtype)
            bias = get_variable(f"{name}_b", [x.shape[1]], x.dtype, constant_initializer(first_bias))
            return math.sigmoid(nn.xw_plus_b(x, kernel, bias))

        x.shape.assert_is_compatible_with(y.shape)
        carry = gate("carry", self._carry_bias_init)
        return x * carry + y * (1 - carry if self._coupled else gate("transform", -self._carry_bias_init))


class AttentionCellWrapper(CellWrapper):
    """Lets a cell attend to its last `attn_length` outputs. The state is the cell's, the last reading, and those."""

    def __init__(
        self,
        cell: Any,
        attn_length: int,
        attn_size: int | None = None,
        attn_vec_size: int | None = None,
        input_size: int | None = None,
        state_is_tuple: bool = True,
        reuse: Any = None,
    ) -> None:
        super().__init__(cell, _reuse=reuse)
        if nest.is_nested(cell.state_size) and not state_is_tuple:
            raise ValueError("The cell's state is a tuple, so the AttentionCellWrapper needs state_is_tuple=True.")
        self._attn_length = _positive(attn_length, "attn_length")
        self._attn_size = attn_size or cell.output_size
        self._attn_vec_size = attn_vec_size or self._attn_size
        self._input_size, self._state_is_tuple = input_size, state_is_tuple
        self._sizes = cell.state_size, self._attn_size, self._attn_size * attn_length

    @property
    def state_size(self) -> Any:
        """The sizes of the state's three parts, or their sum."""
        return self._sizes if self._state_is_tuple else sum(self._sizes)

    @property
    def output_size(self) -> Any:
        """`attn_size`."""
        return self._attn_size

    zero_state = RNNCell.zero_state

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Any]:
        """One step."""
        inner, reading, history = state if self._state_is_tuple else array.split(state, list(self._sizes), 1)
        output, inner = self.cell(linear([inputs, reading], self._input_size or inputs.shape[1].value, True), inner)
        with variable_scope("attention"):
            memory = array.reshape(history, [-1, self._attn_length, self._attn_size])
            reading = Attention(memory, self._attn_vec_size, "attn_w", "attn_v")(inner)
        with variable_scope("attn_output_projection"):
            output = linear([output, reading], self._attn_size, True)
        state = inner, reading, array.concat([history[:, self._attn_size :], output], 1)
        return output, state if self._state_is_tuple else array.concat(state, 1)
