"""Putting like elements together, as for batches of sequences of about one length."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rayflow.data import structure
from rayflow.data.arguments import scalar
from rayflow.data.dataset import Dataset, unpacked_window
from rayflow.data.structure import Component
from rayflow.data.windows import packed_specs
from rayflow.graph import dtypes, nest
from rayflow.graph.shapes import TensorShape
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, checks, math
from rayflow.ops.basic import with_dependencies


def group_by_window(
    key_func: Callable[..., Any],
    reduce_func: Callable[[Tensor, Dataset], Dataset],
    window_size: Any = None,
    window_size_func: Callable[[Tensor], Any] | None = None,
) -> Callable[[Dataset], Dataset]:
    """The elements of `reduce_func(key, window)` for each `window_size` elements of one key, and then for the rest."""
    if (window_size is None) == (window_size_func is None):
        raise ValueError("Give either window_size or window_size_func.")

    def transform(dataset: Dataset) -> Dataset:
        element = dataset._structure

        def keyed(*parts: Any) -> tuple[Tensor, ...]:
            key = scalar("key", key_func(*parts))
            size = scalar("window_size", window_size_func(key) if window_size_func else window_size)
            return key, size, *structure.taken_apart(parts)[1]

        packed = Component(dtypes.int64, ()), *[Component(*spec) for spec in packed_specs(element)]
        windows = dataset.map(keyed)._then("_WindowsDataset", None, element=packed)
        return windows.flat_map(lambda key, *pairs: reduce_func(key, unpacked_window(element, pairs)))

    return transform


def bucket_by_sequence_length(
    element_length_func: Callable[..., Any],
    bucket_boundaries: Sequence[int],
    bucket_batch_sizes: Sequence[int],
    padded_shapes: Any = None,
    padding_values: Any = None,
    pad_to_bucket_boundary: bool = False,
    no_padding: bool = False,
    drop_remainder: bool = False,
) -> Callable[[Dataset], Dataset]:
    """Padded batches, each of elements whose lengths lie between two boundaries, with a size for each such bucket."""
    if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
        raise ValueError("There must be one more of bucket_batch_sizes than of bucket_boundaries.")

    def bucket_of(*parts: Any) -> Tensor:
        return math.count_nonzero(math.to_int64(element_length_func(*parts)) >= list(bucket_boundaries))

    def size_of(bucket: Tensor) -> Tensor:
        return array.gather(list(bucket_batch_sizes), bucket)

    def batched(bucket: Tensor, window: Dataset) -> Dataset:
        if no_padding:
            return window.batch(size_of(bucket), drop_remainder)
        shapes = padded_shapes
        if pad_to_bucket_boundary:
            message = "With pad_to_bucket_boundary, each length must be below the last boundary."
            bucket = with_dependencies([checks.Assert(bucket < len(bucket_boundaries), [message])], bucket)
            length = array.gather(list(bucket_boundaries), bucket) - 1
            given = structure.per_component(window._structure, window.output_shapes if shapes is None else shapes)
            filled = [[length if size is None else size for size in TensorShape(each).as_list()] for each in given]
            shapes = nest.pack_sequence_as(window._structure, filled)
        return window.padded_batch(size_of(bucket), shapes, padding_values, drop_remainder)

    return group_by_window(bucket_of, batched, window_size_func=size_of)
