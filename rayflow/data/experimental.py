"""`tf.data.experimental`, and `tf.contrib.data`. Most give something to pass to `Dataset.apply`."""

from collections.abc import Callable
from typing import Any, TypeAlias

from rayflow.data.dataset import Dataset
from rayflow.data.grouping import bucket_by_sequence_length, group_by_window
from rayflow.data.mixing import choose_from_datasets, sample_from_datasets
from rayflow.data.options import MapVectorizationOptions, OptimizationOptions, ThreadingOptions
from rayflow.data.structure import get_structure
from rayflow.graph import dtypes
from rayflow.kernels.datasets.prefetching import AUTOTUNE
from rayflow.ops import math, parsing

__all__ = [
    "AUTOTUNE",
    "Counter",
    "MapVectorizationOptions",
    "OptimizationOptions",
    "ThreadingOptions",
    "batch_and_drop_remainder",
    "bucket_by_sequence_length",
    "choose_from_datasets",
    "enumerate_dataset",
    "get_structure",
    "group_by_window",
    "ignore_errors",
    "map_and_batch",
    "padded_batch_and_drop_remainder",
    "parallel_interleave",
    "parse_example_dataset",
    "prefetch_to_device",
    "sample_from_datasets",
    "scan",
    "shuffle_and_repeat",
    "take_while",
    "unbatch",
    "unique",
]

Transformation: TypeAlias = Callable[[Dataset], Dataset]


def batch_and_drop_remainder(batch_size: Any) -> Transformation:
    """`batch`, without a last one that is smaller."""
    return lambda dataset: dataset.batch(batch_size, drop_remainder=True)


def padded_batch_and_drop_remainder(batch_size: Any, padded_shapes: Any, padding_values: Any = None) -> Transformation:
    """`padded_batch`, without a last one that is smaller."""
    return lambda dataset: dataset.padded_batch(batch_size, padded_shapes, padding_values, drop_remainder=True)


def map_and_batch(
    map_func: Callable[..., Any],
    batch_size: Any,
    num_parallel_batches: Any = None,
    drop_remainder: Any = False,
    num_parallel_calls: Any = None,
) -> Transformation:
    """`map`, then `batch`."""
    if num_parallel_batches is not None:
        if num_parallel_calls is not None:
            raise ValueError("Give num_parallel_batches or num_parallel_calls, not both.")
        num_parallel_calls = AUTOTUNE
    return lambda dataset: dataset.map(map_func, num_parallel_calls).batch(batch_size, drop_remainder)


def parallel_interleave(
    map_func: Callable[..., Dataset],
    cycle_length: Any,
    block_length: Any = 1,
    sloppy: Any = False,
    buffer_output_elements: Any = None,
    prefetch_input_elements: Any = None,
) -> Transformation:
    """`interleave`, with each dataset reading ahead. The order is always exact, which `sloppy` allows too."""
    return lambda dataset: dataset.interleave(map_func, cycle_length, block_length, num_parallel_calls=cycle_length)


def shuffle_and_repeat(buffer_size: Any, count: Any = None, seed: Any = None) -> Transformation:
    """`shuffle`, then `repeat`."""
    return lambda dataset: dataset.shuffle(buffer_size, seed).repeat(count)


def enumerate_dataset(start: Any = 0) -> Transformation:
    """`enumerate`."""
    return lambda dataset: dataset.enumerate(start)


def unbatch() -> Transformation:
    """`unbatch`."""
    return Dataset.unbatch


def ignore_errors() -> Transformation:
    """The elements that no error spoiled."""
    return lambda dataset: dataset._then("IgnoreErrorsDataset", None)


def parse_example_dataset(features: Any, num_parallel_calls: Any = 1) -> Transformation:
    """`tf.parse_example` of each batch of records."""
    return lambda dataset: dataset.map(lambda records: parsing.parse_example(records, features), num_parallel_calls)


def prefetch_to_device(device: Any, buffer_size: Any = None) -> Transformation:
    """`prefetch`. An element goes to the device that uses it when it is taken."""
    return lambda dataset: dataset.prefetch(buffer_size)


def scan(initial_state: Any, scan_func: Callable[[Any, Any], Any]) -> Transformation:
    """The outputs of `state, output = scan_func(state, element)` for each element."""
    return lambda dataset: dataset._scan(initial_state, scan_func)


def take_while(predicate: Callable[..., Any]) -> Transformation:
    """The elements before the first for which `predicate` gives False."""
    return lambda dataset: dataset._then("TakeWhileDataset", None, function=dataset._trace_predicate(predicate))


def unique() -> Transformation:
    """The first of each value, for elements that are one int32, int64 or string."""

    def transform(dataset: Dataset) -> Dataset:
        if dataset.output_types not in (dtypes.int32, dtypes.int64, dtypes.string):
            raise TypeError(f"unique needs elements that are one int32, int64 or string, not {dataset._structure}.")
        return dataset._then("UniqueDataset", None, dtype=dataset.output_types)

    return transform


def Counter(start: Any = 0, step: Any = 1, dtype: Any = dtypes.int64) -> Dataset:  # noqa: N802
    """The numbers from `start` on, `step` apart."""
    return Dataset.range(dtypes.int64.max).map(
        lambda n: math.cast(start, dtype) + math.cast(n, dtype) * math.cast(step, dtype)
    )
