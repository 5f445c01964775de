"""`tf.data.Options`. They tune TensorFlow's pipelines. rayflow keeps them, and its elements are the same with any."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any


@dataclass(slots=True)
class MapVectorizationOptions:
    """Whether a `map` may run on whole batches."""

    enabled: bool | None = None
    use_choose_fastest: bool | None = None


@dataclass(slots=True)
class OptimizationOptions:
    """Which rewrites of a pipeline are allowed."""

    apply_default_optimizations: bool | None = None
    autotune: bool | None = None
    autotune_algorithm: int | None = None
    autotune_buffers: bool | None = None
    autotune_cpu_budget: int | None = None
    filter_fusion: bool | None = None
    filter_with_random_uniform_fusion: bool | None = None
    hoist_random_uniform: bool | None = None
    map_and_batch_fusion: bool | None = None
    map_and_filter_fusion: bool | None = None
    map_fusion: bool | None = None
    map_parallelization: bool | None = None
    map_vectorization: MapVectorizationOptions = field(default_factory=MapVectorizationOptions)
    noop_elimination: bool | None = None
    parallel_batch: bool | None = None
    shuffle_and_repeat_fusion: bool | None = None


@dataclass(slots=True)
class ThreadingOptions:
    """How many threads a pipeline may use."""

    max_intra_op_parallelism: int | None = None
    private_threadpool_size: int | None = None


@dataclass(slots=True)
class Options:
    """What `Dataset.with_options` takes. None stands for a setting that has not been made."""

    experimental_deterministic: bool | None = None
    experimental_optimization: OptimizationOptions = field(default_factory=OptimizationOptions)
    experimental_slack: bool | None = None
    experimental_threading: ThreadingOptions = field(default_factory=ThreadingOptions)

    def merge(self, options: Options) -> Options:
        """New options with the settings of both, which must not contradict each other."""
        return _merged("options", self, options)


def _merged(name: str, first: Any, second: Any) -> Any:
    if is_dataclass(first) and not isinstance(first, type):
        names = [setting.name for setting in fields(first)]
        return replace(first, **{key: _merged(key, getattr(first, key), getattr(second, key)) for key in names})
    if first is not None and second is not None and first != second:
        raise ValueError(f"Cannot merge the values {first} and {second} of the option {name}. Set it once.")
    return second if first is None else first
