"""Recurrent cells: layers that take one step's inputs and a state, and give outputs and the next state."""

from __future__ import annotations

from typing import Any, NamedTuple

from rayflow.graph import nest, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.shapes import TensorShape
from rayflow.graph.tensors import Operand, Tensor
from rayflow.layers import by_name
from rayflow.layers.base import InputSpec, Layer
from rayflow.layers.utils import ONES, ZEROS
from rayflow.ops import array, math, nn
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.variables import fixed_size_partitioner, get_variable_scope, variable_scope


def assert_like_rnncell(cell_name: str, cell: Any) -> None:
    """Raise TypeError unless `cell` can be used as a cell."""
    has = set(dir(cell))
    if not (callable(cell) and {"output_size", "state_size"} <= has and {"zero_state", "get_initial_state"} & has):
        raise TypeError(
            f"{cell_name} must be an RNNCell, or callable with output_size, state_size and zero_state. It is {cell!r}."
        )


def sizes_in(size: Any) -> list[Any]:
    """The shape for one example that a leaf of `state_size` or `output_size` stands for."""
    if isinstance(size, Operand):
        return array.unstack(array.reshape(size, [-1]))
    return size.as_list() if isinstance(size, TensorShape) else [shapes.as_size(size)]


def zeros_for(size: Any, batch_size: Any, dtype: Any) -> Any:
    """A batch of zeros for each leaf of `state_size` or `output_size`."""
    if isinstance(batch_size, (list, tuple)):
        (batch_size,) = batch_size
    if isinstance(batch_size, Operand):
        rows = convert_to_tensor(batch_size)
        batch_size = math.to_int32(array.reshape(rows, []) if rows.shape.ndims else rows)
    return nest.map_structure(lambda leaf: array.zeros([batch_size, *sizes_in(leaf)], dtype), size)


class RNNCell(Layer):
    """The base of the cells. A subclass defines `state_size`, `output_size`, and `call(inputs, state)`.

    `call` may use `get_variable`. A subclass may instead define `__call__`, and then manages its scopes itself.
    """

    @property
    def state_size(self) -> Any:
        """The size of one example's state: an integer or a TensorShape, or a structure of them."""
        raise NotImplementedError(f"{type(self).__name__} must define state_size.")

    @property
    def output_size(self) -> Any:
        """The size of one example's output."""
        raise NotImplementedError(f"{type(self).__name__} must define output_size.")

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:  # type: ignore[override]
        """The output and the next state. The first call fixes the scope of the cell's Variables."""
        with variable_scope(get_variable_scope() if scope is None else scope, custom_getter=self._noting) as opened:
            return Layer.__call__(self, inputs, state, scope=None if scope is None else opened)

    def _noting(self, getter: Any, *args: Any, **kwargs: Any) -> Any:
        """Lets `weights` know of the Variables that `call` gets."""
        variable = getter(*args, **kwargs)
        self._made.weights.setdefault(variable, kwargs.get("trainable") is not False)
        return variable

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        """A state of zeros, in the structure of `state_size`."""
        with name_scope(type(self).__name__ + "ZeroState", values=[batch_size]):
            return zeros_for(self.state_size, batch_size, dtype)

    def get_initial_state(self, inputs: Any = None, batch_size: Any = None, dtype: Any = None) -> Any:
        """`zero_state`, for a batch like `inputs` if they are given."""
        if inputs is not None:
            batch_size, dtype = array.size_along(inputs, 0), inputs.dtype
        if batch_size is None or dtype is None:
            raise ValueError("get_initial_state needs inputs, or a batch_size and a dtype.")
        return self.zero_state(batch_size, dtype)


class LayerRNNCell(RNNCell):
    """A cell that makes its Variables in `build`, with `add_weight`."""

    def __call__(self, inputs: Any, state: Any, scope: Any = None, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        """The output and the next state. The first call fixes the scope of the cell's Variables."""
        return Layer.__call__(self, inputs, state, *args, scope=scope, **kwargs)


class UnitsCell(LayerRNNCell):
    """A cell of `num_units` units that takes a matrix, and by default has them as its state and its output."""

    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        name: Any = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, dtype=dtype, _reuse=reuse, **kwargs)
        self._num_units = num_units
        self._activation = by_name.activation(activation) or math.tanh
        self.input_spec = InputSpec(ndim=2)

    @property
    def state_size(self) -> Any:
        """The size of one example's state."""
        return self._num_units

    @property
    def output_size(self) -> Any:
        """The size of one example's output."""
        return self._num_units

    def _input_depth(self, input_shape: Any) -> int:
        """The inputs' width, which later inputs must share."""
        depth = TensorShape(input_shape)[-1].value
        if depth is None:
            raise ValueError(f"Cell {self.name} needs to know the width of its inputs, whose shape is {input_shape}.")
        self.input_spec = InputSpec(ndim=2, axes={-1: depth})
        return depth

    def _add_affine(
        self, prefix: str, rows: int, columns: int, initializer: Any = None, bias: Any = ZEROS, shards: Any = None
    ) -> tuple[Any, Any]:
        """A kernel and a bias."""
        kernel = self.add_weight(prefix + "kernel", [rows, columns], None, initializer, partitioner=_in_parts(shards))
        return kernel, self.add_weight(prefix + "bias", [columns], None, bias)


def _in_parts(shards: int | None) -> Any:
    return None if shards is None else fixed_size_partitioner(shards)


def affine(inputs: list[Any], kernel: Any, bias: Any) -> Tensor:
    """The inputs side by side, times `kernel`, plus `bias`."""
    return nn.bias_add(math.matmul(array.concat(inputs, 1), kernel), bias)


class BasicRNNCell(UnitsCell):
    """The output and the next state are both `activation([inputs, state] @ kernel + bias)`."""

    def build(self, input_shape: Any) -> None:
        """Make the Variables."""
        rows = self._input_depth(input_shape) + self._num_units
        self._kernel, self._bias = self._add_affine("", rows, self._num_units)
        self.built = True

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Any]:
        """One step."""
        output = self._activation(affine([inputs, state], self._kernel, self._bias))
        return output, output


class GRUCell(UnitsCell):
    """The gated recurrent unit of Cho and others (2014). The gates' biases start at 1 by default."""

    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: Any = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype, **kwargs)
        self._kernel_initializer = kernel_initializer
        self._bias_initializer = bias_initializer

    def build(self, input_shape: Any) -> None:
        """Make the Variables."""
        units, kernel, bias = self._num_units, self._kernel_initializer, self._bias_initializer
        rows = self._input_depth(input_shape) + units
        self._gate_kernel, self._gate_bias = self._add_affine("gates/", rows, 2 * units, kernel, bias or ONES)
        self._candidate_kernel, self._candidate_bias = self._add_affine(
            "candidate/", rows, units, kernel, bias or ZEROS
        )
        self.built = True

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Any]:
        """One step."""
        reset, keep = array.split(math.sigmoid(affine([inputs, state], self._gate_kernel, self._gate_bias)), 2, 1)
        candidate = self._activation(affine([inputs, reset * state], self._candidate_kernel, self._candidate_bias))
        output = keep * state + (1 - keep) * candidate
        return output, output


class LSTMStateTuple(NamedTuple):
    """An LSTM's memory `c` and its last output `h`."""

    c: Any
    h: Any

    @property
    def dtype(self) -> Any:
        """The dtype of both."""
        if self.c.dtype != self.h.dtype:
            raise TypeError(f"The two parts of an LSTM's state have the dtypes {self.c.dtype} and {self.h.dtype}.")
        return self.c.dtype


def _clipped(x: Tensor, limit: Any) -> Tensor:
    return x if limit is None else math.clip_by_value(x, -limit, limit)


class LSTMCell(UnitsCell):
    """Long short-term memory. The kernel's columns are for the input gate, new input, forget gate and output gate.

    Args:
        use_peepholes: Let the gates see the memory.
        cell_clip: A bound on the memory's magnitude.
        num_proj: Project the output to this size, and bound its magnitude by `proj_clip`.
        num_unit_shards, num_proj_shards: Partition the kernel and the projection.
        forget_bias: Added to the forget gate, so that training starts by remembering.
        state_is_tuple: If false, the state is `c` and `h` side by side.
    """

    _peephole_order = "fio"

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        cell_clip: Any = None,
        initializer: Any = None,
        num_proj: int | None = None,
        proj_clip: Any = None,
        num_unit_shards: int | None = None,
        num_proj_shards: int | None = None,
        forget_bias: Any = 1.0,
        state_is_tuple: bool = True,
        activation: Any = None,
        reuse: Any = None,
        name: Any = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype, **kwargs)
        self._use_peepholes, self._cell_clip, self._initializer = use_peepholes, cell_clip, initializer
        self._num_proj, self._proj_clip = num_proj, proj_clip
        self._num_unit_shards, self._num_proj_shards = num_unit_shards, num_proj_shards
        self._forget_bias, self._state_is_tuple = forget_bias, state_is_tuple

    @property
    def output_size(self) -> Any:
        """The size of one example's output."""
        return self._num_proj or self._num_units

    @property
    def state_size(self) -> Any:
        """The sizes of `c` and `h`, or their sum."""
        sizes = LSTMStateTuple(self._num_units, self._num_proj or self._num_units)
        return sizes if self._state_is_tuple else sum(sizes)

    def build(self, input_shape: Any) -> None:
        """Make the Variables."""
        units, initializer = self._num_units, self._initializer
        rows = self._input_depth(input_shape) + (self._num_proj or units)
        self._kernel, self._bias = self._add_affine("", rows, 4 * units, initializer, shards=self._num_unit_shards)
        if self._use_peepholes:
            self._peepholes = {
                gate: self.add_weight(f"w_{gate}_diag", [units], None, initializer) for gate in self._peephole_order
            }
        if self._num_proj:
            shape, parts = [units, self._num_proj], _in_parts(self._num_proj_shards)
            self._proj_kernel = self.add_weight("projection/kernel", shape, None, initializer, partitioner=parts)
        self.built = True

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Any]:
        """One step."""

        def gate(name: str, logits: Tensor, memory: Tensor) -> Tensor:
            return math.sigmoid(logits + self._peepholes[name] * memory if self._use_peepholes else logits)

        if not self._state_is_tuple:
            state = array.split(state, [self._num_units, self._num_proj or self._num_units], 1)
        c, h = state
        i, new, f, o = array.split(affine([inputs, h], self._kernel, self._bias), 4, 1)
        c = c * gate("f", f + self._forget_bias, c) + gate("i", i, c) * self._activation(new)
        c = _clipped(c, self._cell_clip)
        h = self._activation(c) * gate("o", o, c)
        if self._num_proj:
            h = _clipped(math.matmul(h, self._proj_kernel), self._proj_clip)
        return h, LSTMStateTuple(c, h) if self._state_is_tuple else array.concat([c, h], 1)


class BasicLSTMCell(LSTMCell):
    """An `LSTMCell` without peepholes, clipping or projection."""

    def __init__(
        self,
        num_units: int,
        forget_bias: Any = 1.0,
        state_is_tuple: bool = True,
        activation: Any = None,
        reuse: Any = None,
        name: Any = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            num_units, forget_bias=forget_bias, state_is_tuple=state_is_tuple, activation=activation, reuse=reuse,
            name=name, dtype=dtype, **kwargs,
        )  # fmt: skip


class MultiRNNCell(RNNCell):
    """A stack of cells, each of which takes the output of the one before. A cell given twice shares its weights."""

    def __init__(self, cells: Any, state_is_tuple: bool = True) -> None:
        super().__init__()
        if not cells:
            raise ValueError("A MultiRNNCell needs at least one cell.")
        if not nest.is_nested(cells):
            raise TypeError(f"cells must be a list or a tuple, not {cells!r}.")
        if not state_is_tuple and any(nest.is_nested(cell.state_size) for cell in cells):
            raise ValueError("Some of the cells have tuples as states, so the MultiRNNCell needs state_is_tuple=True.")
        self._cells = cells
        self._state_is_tuple = state_is_tuple

    @property
    def state_size(self) -> Any:
        """The sizes of the cells' states, or their sum."""
        sizes = tuple(cell.state_size for cell in self._cells)
        return sizes if self._state_is_tuple else sum(sizes)

    @property
    def output_size(self) -> Any:
        """The size of the last cell's output."""
        return self._cells[-1].output_size

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        """Each cell's zero state."""
        if not self._state_is_tuple:
            return super().zero_state(batch_size, dtype)
        with name_scope(type(self).__name__ + "ZeroState", values=[batch_size]):
            return tuple(cell.zero_state(batch_size, dtype) for cell in self._cells)

    def _weights_that_train(self, wanted: bool) -> list[Any]:
        cells = [cell for cell in self._cells if isinstance(cell, Layer)]
        if not self.trainable:
            return [] if wanted else [variable for cell in cells for variable in cell.weights]
        return [variable for cell in cells for variable in cell._weights_that_train(wanted)]

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        """One step of each cell."""
        if not self._state_is_tuple:
            state = array.split(state, [cell.state_size for cell in self._cells], 1)
        elif not nest.is_nested(state) or len(state) < len(self._cells):
            raise ValueError(f"The state must be a tuple with an item for each of {len(self._cells)} cells: {state!r}.")
        states = []
        for at, cell in enumerate(self._cells):
            with variable_scope(f"cell_{at}"):
                inputs, following = cell(inputs, state[at])
            states.append(following)
        return inputs, tuple(states) if self._state_is_tuple else array.concat(states, 1)
