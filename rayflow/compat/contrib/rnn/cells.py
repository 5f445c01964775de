"""The cells that only contrib has."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rayflow.compat.contrib.layers.normalization import normalized
from rayflow.graph.shapes import TensorShape
from rayflow.graph.tensors import Tensor
from rayflow.layers.cells import GRUCell, LayerRNNCell, LSTMCell, LSTMStateTuple, UnitsCell, affine
from rayflow.layers.utils import ONES, ZEROS
from rayflow.ops import array, math, nn
from rayflow.ops.math import sigmoid, tanh
from rayflow.ops.variables import constant_initializer, random_normal_initializer, random_uniform_initializer

__all__ = [
    "Conv1DLSTMCell",
    "Conv2DLSTMCell",
    "Conv3DLSTMCell",
    "ConvLSTMCell",
    "GRUBlockCell",
    "GRUBlockCellV2",
    "IndRNNCell",
    "LSTMBlockCell",
    "LayerNormBasicLSTMCell",
    "NASCell",
    "SRUCell",
    "UGRNNCell",
]


class LSTMBlockCell(LSTMCell):
    """An `LSTMCell` without a projection. It is one op in TensorFlow, and the same ops as `LSTMCell` here."""

    _peephole_order = "ifo"

    def __init__(
        self,
        num_units: int,
        forget_bias: Any = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        dtype: Any = None,
        reuse: Any = None,
        name: str = "lstm_cell",
    ) -> None:
        cell_clip = cell_clip if cell_clip and cell_clip > 0 else None
        super().__init__(
            num_units, use_peephole, cell_clip, forget_bias=forget_bias, reuse=reuse, name=name, dtype=dtype
        )


class GRUBlockCellV2(GRUCell):
    """A `GRUCell`. `cell_size` is the older name of `num_units`."""

    def __init__(
        self, num_units: int | None = None, cell_size: int | None = None, reuse: Any = None, name: str = "gru_cell"
    ) -> None:
        units = num_units or cell_size
        if not units or (num_units and cell_size):
            raise ValueError("Give either num_units or cell_size.")
        super().__init__(units, reuse=reuse, name=name)


class GRUBlockCell(GRUBlockCellV2):
    """A `GRUCell` with other names for its Variables."""

    def build(self, input_shape: Any) -> None:
        """Make the Variables."""
        units = self._num_units
        rows = self._input_depth(input_shape) + units
        self._gate_kernel = self.add_weight("w_ru", [rows, 2 * units])
        self._gate_bias = self.add_weight("b_ru", [2 * units], initializer=ONES)
        self._candidate_kernel = self.add_weight("w_c", [rows, units])
        self._candidate_bias = self.add_weight("b_c", [units], initializer=ZEROS)
        self.built = True


class LayerNormBasicLSTMCell(LSTMCell):
    """An LSTM that normalizes each gate's logits and its memory, and may apply dropout to the new input."""

    _PARTS = ("input", "transform", "forget", "output", "state")

    def __init__(
        self,
        num_units: int,
        forget_bias: Any = 1.0,
        input_size: Any = None,
        activation: Any = tanh,
        layer_norm: bool = True,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
        dropout_keep_prob: Any = 1.0,
        dropout_prob_seed: int | None = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(num_units, forget_bias=forget_bias, activation=activation, reuse=reuse)
        self._layer_norm, self._norm_starts = layer_norm, {"gamma": norm_gain, "beta": norm_shift}
        self._keep_prob, self._seed = dropout_keep_prob, dropout_prob_seed

    def build(self, input_shape: Any) -> None:
        """Make the Variables."""
        units = self._num_units
        self._kernel = self.add_weight("kernel", [self._input_depth(input_shape) + units, 4 * units])
        if self._layer_norm:
            self._norms = {
                (part, name): self.add_weight(f"{part}/{name}", [units], initializer=constant_initializer(start))
                for part in self._PARTS
                for name, start in self._norm_starts.items()
            }
        else:
            self._bias = self.add_weight("bias", [4 * units])
        self.built = True

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Any]:
        """One step."""
        c, h = state
        logits = math.matmul(array.concat([inputs, h], 1), self._kernel)
        logits = logits if self._layer_norm else nn.bias_add(logits, self._bias)
        i, new, f, o = map(self._normalized, array.split(logits, 4, 1), self._PARTS)
        new = nn.dropout(self._activation(new), self._keep_prob, seed=self._seed)
        c = self._normalized(c * sigmoid(f + self._forget_bias) + sigmoid(i) * new, "state")
        h = self._activation(c) * sigmoid(o)
        return h, LSTMStateTuple(c, h)

    def _normalized(self, x: Tensor, part: str) -> Tensor:
        return normalized(x, [1], self._norms[part, "beta"], self._norms[part, "gamma"]) if self._layer_norm else x


class NASCell(LSTMCell):
    """The cell that the architecture search of Zoph and Le (2016) found."""

    def __init__(
        self, num_units: int, num_proj: int | None = None, use_bias: bool = False, reuse: Any = None, **kwargs: Any
    ) -> None:
        super().__init__(num_units, num_proj=num_proj, reuse=reuse, **kwargs)
        self._use_bias = use_bias

    def build(self, input_shape: Any) -> None:
        """Make the Variables."""
        columns = 8 * self._num_units
        self.recurrent_kernel = self.add_weight("recurrent_kernel", [self.output_size, columns])
        self.kernel = self.add_weight("kernel", [self._input_depth(input_shape), columns])
        if self._use_bias:
            self.bias = self.add_weight("bias", [columns], initializer=ZEROS)
        if self._num_proj:
            self.projection_weights = self.add_weight("projection_weights", [self._num_units, self._num_proj])
        self.built = True

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Any]:
        """One step: a binary tree over eight mixes of the inputs and the last output."""
        c, h = state
        recurrent = math.matmul(h, self.recurrent_kernel)
        recurrent = nn.bias_add(recurrent, self.bias) if self._use_bias else recurrent
        pairs = zip(array.split(math.matmul(inputs, self.kernel), 8, 1), array.split(recurrent, 8, 1), strict=True)
        mixes = [x * y if at == 3 else x + y for at, (x, y) in enumerate(pairs)]
        squashes = sigmoid, nn.relu, sigmoid, nn.relu, tanh, sigmoid, tanh, sigmoid
        leaf = [squash(mix) for squash, mix in zip(squashes, mixes, strict=True)]
        c = tanh(tanh(leaf[0] * leaf[1]) + c) * tanh(leaf[2] + leaf[3])
        h = tanh(c * tanh(tanh(leaf[4] * leaf[5]) + sigmoid(leaf[6] + leaf[7])))
        h = math.matmul(h, self.projection_weights) if self._num_proj else h
        return h, LSTMStateTuple(c, h)


class UGRNNCell(UnitsCell):
    """A cell whose one gate chooses between the state and a new value (Collins and others, 2016)."""

    def __init__(
        self, num_units: int, initializer: Any = None, forget_bias: Any = 1.0, activation: Any = tanh, reuse: Any = None
    ) -> None:
        super().__init__(num_units, activation, reuse)
        self._initializer, self._forget_bias = initializer, forget_bias

    def build(self, input_shape: Any) -> None:
        """Make the Variables."""
        rows = self._input_depth(input_shape) + self._num_units
        self._kernel, self._bias = self._add_affine("", rows, 2 * self._num_units, self._initializer)
        self.built = True

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Any]:
        """One step."""
        logits, new = array.split(affine([inputs, state], self._kernel, self._bias), 2, 1)
        keep = sigmoid(logits + self._forget_bias)
        output = keep * state + (1 - keep) * self._activation(new)
        return output, output


class SRUCell(UnitsCell):
    """The simple recurrent unit of Lei and others (2017), whose gates do not see the state."""

    def build(self, input_shape: Any) -> None:
        """Make the Variables."""
        self._kernel = self.add_weight("kernel", [self._input_depth(input_shape), 4 * self._num_units])
        self._bias = self.add_weight("bias", [2 * self._num_units], initializer=ZEROS)
        self.built = True

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Any]:
        """One step."""
        units = self._num_units
        new, logits, bypass = array.split(math.matmul(inputs, self._kernel), [units, 2 * units, units], 1)
        keep, show = array.split(sigmoid(nn.bias_add(logits, self._bias)), 2, 1)
        c = keep * state + (1 - keep) * new
        return show * self._activation(c) + (1 - show) * bypass, c


class IndRNNCell(UnitsCell):
    """A cell in which each unit sees only its own past (Li and others, 2018)."""

    def build(self, input_shape: Any) -> None:
        """Make the Variables."""
        units, depth = self._num_units, self._input_depth(input_shape)
        self._kernel = self.add_weight("kernel_w", [depth, units], initializer=random_normal_initializer(0.0, 0.001))
        self._decay = self.add_weight("kernel_u", [1, units], initializer=random_uniform_initializer(-1.0, 1.0))
        self._bias = self.add_weight("bias", [units], initializer=ZEROS)
        self.built = True

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Any]:
        """One step."""
        output = self._activation(affine([inputs], self._kernel, self._bias) + state * self._decay)
        return output, output


class ConvLSTMCell(LayerRNNCell):
    """An LSTM whose inputs and state are images, and whose gates are convolutions (Shi and others, 2015).

    With `skip_connection`, the inputs' channels are appended to the output. As in TF1, `initializers` is not used.
    """

    def __init__(
        self,
        conv_ndims: int,
        input_shape: Sequence[int],
        output_channels: int,
        kernel_shape: Sequence[int],
        use_bias: bool = True,
        skip_connection: bool = False,
        forget_bias: Any = 1.0,
        initializers: Any = None,
        name: str = "conv_lstm_cell",
    ) -> None:
        super().__init__(name=name)
        if len(input_shape) != conv_ndims + 1:
            raise ValueError(f"input_shape must be {conv_ndims} sizes and the channels, not {input_shape}.")
        *area, depth = input_shape
        self._sizes = LSTMStateTuple(
            TensorShape([*area, output_channels]), TensorShape([*area, output_channels + depth * skip_connection])
        )
        self._kernel_shape = [*kernel_shape, depth + self._sizes.h[-1], 4 * output_channels]
        self._use_bias, self._skip_connection, self._forget_bias = use_bias, skip_connection, forget_bias

    @property
    def state_size(self) -> Any:
        """The shapes of one example's `c` and `h`."""
        return self._sizes

    @property
    def output_size(self) -> Any:
        """The shape of one example's output."""
        return self._sizes.h

    def build(self, input_shape: Any) -> None:
        """Make the Variables."""
        self._kernel = self.add_weight("kernel", self._kernel_shape)
        if self._use_bias:
            self._bias = self.add_weight("biases", self._kernel_shape[-1:], initializer=ZEROS)
        self.built = True

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Any]:
        """One step."""
        c, h = state
        logits = nn.convolution(array.concat([inputs, h], -1), self._kernel, "SAME")
        i, new, f, o = array.split(nn.bias_add(logits, self._bias) if self._use_bias else logits, 4, -1)
        c = c * sigmoid(f + self._forget_bias) + sigmoid(i) * tanh(new)
        h = tanh(c) * sigmoid(o)
        h = array.concat([h, inputs], -1) if self._skip_connection else h
        return h, LSTMStateTuple(c, h)


class Conv1DLSTMCell(ConvLSTMCell):
    """A `ConvLSTMCell` over one axis."""

    def __init__(self, name: str = "conv_1d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(1, name=name, **kwargs)


class Conv2DLSTMCell(ConvLSTMCell):
    """A `ConvLSTMCell` over two axes."""

    def __init__(self, name: str = "conv_2d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(2, name=name, **kwargs)


class Conv3DLSTMCell(ConvLSTMCell):
    """A `ConvLSTMCell` over three axes."""

    def __init__(self, name: str = "conv_3d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(3, name=name, **kwargs)
