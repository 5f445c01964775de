"""The summaries from before TF 1.0. Their tags are used as given, whatever the scope, and may be tensors."""

from collections.abc import Iterable
from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.tensors import Tensor
from rayflow.ops.build import make
from rayflow.ops.math import cast
from rayflow.summary.ops import checked_limit, collected

__all__ = ["audio_summary", "histogram_summary", "image_summary", "scalar_summary"]


def scalar_summary(tags: Any, values: Any, collections: Iterable[Any] | None = None, name: str | None = None) -> Tensor:
    """A summary with a number for each of `tags`, which has the shape of `values`."""
    return collected(make("ScalarSummary", tags, values, name=name), collections)


def histogram_summary(
    tag: Any, values: Any, collections: Iterable[Any] | None = None, name: str | None = None
) -> Tensor:
    """See `tf.summary.histogram`."""
    return collected(make("HistogramSummary", tag, values, name=name), collections)


def image_summary(
    tag: Any, tensor: Any, max_images: int = 3, collections: Iterable[Any] | None = None, name: str | None = None
) -> Tensor:
    """See `tf.summary.image`."""
    return collected(make("ImageSummary", tag, tensor, max_images=checked_limit(max_images), name=name), collections)


def audio_summary(
    tag: Any,
    tensor: Any,
    sample_rate: Any,
    max_outputs: int = 3,
    collections: Iterable[Any] | None = None,
    name: str | None = None,
) -> Tensor:
    """See `tf.summary.audio`."""
    rate, limit = cast(sample_rate, dtypes.float32), checked_limit(max_outputs)
    return collected(make("AudioSummaryV2", tag, tensor, rate, max_outputs=limit, name=name), collections)
