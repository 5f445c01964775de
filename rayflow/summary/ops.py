"""The ops whose values are serialized summaries."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from rayflow.graph import dtypes
from rayflow.graph.defaults import GraphKeys, get_collection, name_scope
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.tensors import Operand, Tensor
from rayflow.kernels.summaries import new_summary
from rayflow.ops.build import convert_to_tensor, make
from rayflow.ops.math import cast

__all__ = ["audio", "histogram", "image", "merge", "merge_all", "scalar", "tensor_summary", "text"]


def _define(op_type: str, inputs: str, sample: Sample, types: frozenset[dtypes.DType] = dtypes.REALS) -> None:
    define_op(op_type, inputs, types=types, dtype=dtypes.string, shape=lambda *inputs, **attrs: (), samples=[sample])


_PIXELS = frozenset({dtypes.uint8, dtypes.float16, dtypes.float32, dtypes.float64})

_define("ScalarSummary", "string T", Sample("loss", ()))
_define("HistogramSummary", "string T", Sample("weights", (2, 3)))
_define("ImageSummary", "string T", Sample("inputs", (2, 2, 3, 1), max_images=3), _PIXELS)
_define("AudioSummaryV2", "string float32 float32", Sample("sound", [[0.0, 0.5]], 8000.0, max_outputs=3))
_define("TensorSummaryV2", "string T string", Sample("values", (2,), ""), dtypes.VALUES)
_define("MergeSummary", "string*", Sample("", [""]))


def _cleaned(name: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"A summary's name must be a string, not {name!r}. The name comes first, and then the tensor.")
    return re.sub(r"[^A-Za-z0-9_./-]", "_", name).lstrip("/")


@contextmanager
def _tag_scope(name: str, family: str | None, tensor: Any) -> Iterator[tuple[str, str]]:
    """A summary's tag, and the name for its op. TensorBoard groups by a tag's first part, so a family goes first."""
    prefix = "" if family is None else f"{_cleaned(family)}/"
    with name_scope(prefix + _cleaned(name), values=[tensor]) as scope:
        yield prefix + scope.rstrip("/"), scope


def collected(summary: Tensor, collections: Iterable[Any] | None) -> Tensor:
    """`summary`, once it is in these collections, or else in the one that `merge_all` reads."""
    summary.graph.add_to_collections([GraphKeys.SUMMARIES] if collections is None else collections, summary)
    return summary


def checked_limit(max_outputs: int) -> int:
    """How many of a batch's images or clips to keep."""
    if max_outputs < 1:
        raise ValueError(f"max_outputs must be at least 1, not {max_outputs}.")
    return int(max_outputs)


def scalar(name: str, tensor: Any, collections: Iterable[Any] | None = None, family: str | None = None) -> Tensor:
    """A summary of one number. Its tag is `name` under the current scope, after `family` if that is given."""
    with _tag_scope(name, family, tensor) as (tag, scope):
        return collected(make("ScalarSummary", tag, tensor, name=scope), collections)


def histogram(name: str, values: Any, collections: Iterable[Any] | None = None, family: str | None = None) -> Tensor:
    """A summary of how the values are spread. Running it is an error if one of them is not finite."""
    with _tag_scope(name, family, values) as (tag, scope):
        return collected(make("HistogramSummary", tag, values, name=scope), collections)


def image(
    name: str, tensor: Any, max_outputs: int = 3, collections: Iterable[Any] | None = None, family: str | None = None
) -> Tensor:
    """A summary of the first images of [batch, height, width, channels]. Floats are stretched image by image."""
    with _tag_scope(name, family, tensor) as (tag, scope):
        summary = make("ImageSummary", tag, tensor, max_images=checked_limit(max_outputs), name=scope)
        return collected(summary, collections)


def audio(
    name: str,
    tensor: Any,
    sample_rate: Any,
    max_outputs: int = 3,
    collections: Iterable[Any] | None = None,
    family: str | None = None,
) -> Tensor:
    """A summary of the first clips of [batch, frames] or [batch, frames, channels], whose values run from -1 to 1."""
    with _tag_scope(name, family, tensor) as (tag, scope):
        rate, limit = cast(sample_rate, dtypes.float32), checked_limit(max_outputs)
        return collected(make("AudioSummaryV2", tag, tensor, rate, max_outputs=limit, name=scope), collections)


def tensor_summary(
    name: str,
    tensor: Any,
    summary_description: str | None = None,
    collections: Iterable[Any] | None = None,
    summary_metadata: Any = None,
    family: str | None = None,
    display_name: str | None = None,
) -> Tensor:
    """A summary that holds a whole tensor, for the TensorBoard plugin that `summary_metadata` names."""
    metadata = new_summary().value.add().metadata
    if summary_metadata is not None:
        metadata.ParseFromString(summary_metadata.SerializeToString())
    metadata.summary_description = summary_description or metadata.summary_description
    metadata.display_name = display_name or metadata.display_name
    with _tag_scope(name, family, tensor) as (tag, scope):
        serialized = np.array(metadata.SerializeToString(), object)
        return collected(make("TensorSummaryV2", tag, tensor, serialized, name=scope), collections)


def text(name: str, tensor: Any, collections: Iterable[Any] | None = None) -> Tensor:
    """A summary of strings, which TensorBoard shows as Markdown."""
    tensor = convert_to_tensor(tensor)
    if tensor.dtype is not dtypes.string:
        raise ValueError(f"The text of {name!r} must be strings, not {tensor.dtype.name}. Use tf.as_string.")
    metadata = new_summary().value.add().metadata
    metadata.plugin_data.plugin_name = "text"
    return tensor_summary(name, tensor, collections=collections, summary_metadata=metadata)


def merge(inputs: Iterable[Any], collections: Iterable[Any] | None = None, name: str | None = None) -> Tensor:
    """One summary with the values of all of `inputs`. Running it is an error if two have the same tag."""
    if isinstance(inputs, Operand):
        raise TypeError(f"merge takes a list of summaries. Write [{inputs}] for one.")
    inputs = list(inputs)
    if not inputs:
        raise ValueError("merge needs at least one summary. merge_all gives None where there is none.")
    if any(item is None for item in inputs):
        raise TypeError("One of the summaries to merge is None, which merge_all gives where there is none.")
    with name_scope(None if name is None else _cleaned(name), "Merge", inputs):
        return collected(make("MergeSummary", *inputs, name=name and _cleaned(name)), collections or ())


def merge_all(key: Any = GraphKeys.SUMMARIES, scope: str | None = None, name: str | None = None) -> Tensor | None:
    """`merge` of a collection, or None if that is empty. `scope` is a pattern that the ops' names must start with."""
    summaries = get_collection(key, scope)
    return merge(summaries, name=name) if summaries else None
