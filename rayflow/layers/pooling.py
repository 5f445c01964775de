"""Pooling layers over one, two or three axes."""

from __future__ import annotations

from typing import Any

from rayflow.graph.tensors import Tensor
from rayflow.layers import utils
from rayflow.layers.base import InputSpec, Layer, as_function
from rayflow.ops import nn

__all__ = [
    "AveragePooling1D",
    "AveragePooling2D",
    "AveragePooling3D",
    "MaxPooling1D",
    "MaxPooling2D",
    "MaxPooling3D",
    "average_pooling1d",
    "average_pooling2d",
    "average_pooling3d",
    "max_pooling1d",
    "max_pooling2d",
    "max_pooling3d",
]


class _Pooling(Layer):
    rank: int
    _averages: bool

    def __init__(
        self,
        pool_size: Any,
        strides: Any,
        padding: str = "valid",
        data_format: str = "channels_last",
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.pool_size = utils.normalize_tuple(pool_size, self.rank, "pool_size")
        self.strides = utils.normalize_tuple(strides, self.rank, "strides")
        self.padding = utils.normalize_padding(padding)
        self.data_format = utils.normalize_data_format(data_format)
        self.input_spec = InputSpec(ndim=self.rank + 2)

    def call(self, inputs: Any) -> Tensor:
        """Compute the outputs."""
        return utils.as_images(self._pool, inputs, self.data_format) if self.rank == 1 else self._pool(inputs)

    def _pool(self, inputs: Tensor) -> Tensor:
        row = (1,) if self.rank == 1 else ()
        window, strides = (
            utils.in_format(self.data_format, 1, row + sizes, 1) for sizes in (self.pool_size, self.strides)
        )
        largest, average = (nn.max_pool3d, nn.avg_pool3d) if self.rank == 3 else (nn.max_pool, nn.avg_pool)
        pool: Any = average if self._averages else largest
        order = utils.convert_data_format(self.data_format, len(window))
        return pool(inputs, window, strides, self.padding.upper(), order)


class AveragePooling1D(_Pooling):
    """The mean of each window of sequences."""

    rank, _averages = 1, True


class AveragePooling2D(_Pooling):
    """The mean of each window of images."""

    rank, _averages = 2, True


class AveragePooling3D(_Pooling):
    """The mean of each window of volumes."""

    rank, _averages = 3, True


class MaxPooling1D(_Pooling):
    """The largest element in each window of sequences."""

    rank, _averages = 1, False


class MaxPooling2D(_Pooling):
    """The largest element in each window of images."""

    rank, _averages = 2, False


class MaxPooling3D(_Pooling):
    """The largest element in each window of volumes."""

    rank, _averages = 3, False


average_pooling1d = as_function(AveragePooling1D, "average_pooling1d", has_variables=False)
average_pooling2d = as_function(AveragePooling2D, "average_pooling2d", has_variables=False)
average_pooling3d = as_function(AveragePooling3D, "average_pooling3d", has_variables=False)
max_pooling1d = as_function(MaxPooling1D, "max_pooling1d", has_variables=False)
max_pooling2d = as_function(MaxPooling2D, "max_pooling2d", has_variables=False)
max_pooling3d = as_function(MaxPooling3D, "max_pooling3d", has_variables=False)
