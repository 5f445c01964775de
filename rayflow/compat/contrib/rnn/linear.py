"""The two computations that contrib's cells and decoders share."""

from __future__ import annotations

from typing import Any

from rayflow.graph import nest
from rayflow.graph.tensors import Tensor
from rayflow.layers.utils import ZEROS
from rayflow.ops import array, math, nn
from rayflow.ops.variables import get_variable, get_variable_scope, variable_scope


def linear(
    args: Any, output_size: int, bias: bool, bias_initializer: Any = None, kernel_initializer: Any = None
) -> Tensor:
    """One or more matrices side by side, times the current scope's "kernel", plus its "bias"."""
    matrices = nest.flatten(args)
    if not matrices or any(x is None or x.shape.ndims != 2 or x.shape[1].value is None for x in matrices):
        raise ValueError(f"Expected matrices of known width, but got {args}.")
    x = array.concat(matrices, 1)
    product = math.matmul(x, get_variable("kernel", [x.shape[1], output_size], x.dtype, kernel_initializer))
    if not bias:
        return product
    with variable_scope(get_variable_scope(), auxiliary_name_scope=False) as unpartitioned:
        unpartitioned.set_partitioner(None)
        return nn.bias_add(product, get_variable("bias", [output_size], x.dtype, bias_initializer or ZEROS))


class Linear:
    """`linear` as an object, which keeps the Variables of the scope that it was made in."""

    def __init__(
        self,
        args: Any,
        output_size: int,
        build_bias: bool,
        bias_initializer: Any = None,
        kernel_initializer: Any = None,
    ) -> None:
        self._scope, self._options = get_variable_scope(), (output_size, build_bias)
        linear(args, output_size, build_bias, bias_initializer, kernel_initializer)

    def __call__(self, args: Any) -> Tensor:
        """The same map of other matrices."""
        with variable_scope(self._scope, reuse=True, auxiliary_name_scope=False):
            return linear(args, *self._options)


class Attention:
    """The additive attention of Bahdanau and others (2014) over `memory`, of shape [batch, length, size]."""

    def __init__(self, memory: Tensor, width: int, kernel_name: str, vector_name: str) -> None:
        size = memory.shape[2].value
        if size is None:
            raise ValueError(f"Attention needs to know the size of the last axis of {memory}.")
        # Checkpoints hold it as the filter of a convolution.
        kernel = array.reshape(get_variable(kernel_name, [1, 1, size, width], memory.dtype), [size, width])
        keys = math.matmul(array.reshape(memory, [-1, size]), kernel)
        self._keys = array.reshape(keys, [array.shape(memory)[0], array.shape(memory)[1], width])
        self._vector = get_variable(vector_name, [width], memory.dtype)
        self._memory, self._width = memory, width

    def __call__(self, query: Any) -> Tensor:
        """The memory's mean, weighted by how well each place fits `query`. It uses `linear` in the current scope."""
        asked = array.expand_dims(linear(query, self._width, True), 1)
        weights = nn.softmax(math.reduce_sum(self._vector * math.tanh(self._keys + asked), 2))
        return math.reduce_sum(array.expand_dims(weights, 2) * self._memory, 1)
