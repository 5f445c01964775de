"""The summaries from before TF 1.0. Their tags are used as given, whatever the scope, and may be tensors."""

import os
from collections.abc import Iterable
from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.tensors import Tensor
from rayflow.ops.build import make
from rayflow.ops.math import cast
from rayflow.summary.ops import checked_limit, collected
from rayflow.summary.writer import FileWriter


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


class EventsWriter(FileWriter):
    """The writer beneath TF1's `FileWriter`. Its file is in the folder of `file_prefix`, under rayflow's own name."""

    def __init__(self, file_prefix: Any) -> None:
        super().__init__(os.path.dirname(os.fsdecode(file_prefix)) or ".")

    WriteEvent, Flush, Close = FileWriter.add_event, FileWriter.flush, FileWriter.close
