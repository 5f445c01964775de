"""What a graph from a file may do to other files. Unless the user trusts it, it only reads, and opens no URL."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rayflow.graph.registry import Effect, define_op
from rayflow.graph.tensors import Tensor
from rayflow.interchange.stand_ins import Unavailable
from rayflow.ops.basic import same_shape
from rayflow.ops.build import make

_WRITING = frozenset({"MergeV2Checkpoints", "Save", "SaveSlices", "SaveV2", "WriteFile"})
# These take paths from a queue.
_READERS = frozenset({"ReaderRead", "ReaderReadUpTo", "ReaderReadUpToV2", "ReaderReadV2"})
# For each of these, which input has the paths.
_READING = {
    **dict.fromkeys(
        ["FixedLengthRecordDataset", "FixedLengthRecordDatasetV2", "TFRecordDataset", "TextLineDataset"], 0
    ),
    **dict.fromkeys(["MatchingFiles", "ReadFile", "Restore", "RestoreSlice", "RestoreV2"], 0),
    **dict.fromkeys(["InitializeTableFromTextFile", "InitializeTableFromTextFileV2"], 1),
}

define_op("_LocalPaths", "string", shape=same_shape, effect=Effect.STATEFUL)


def _prints_to_file(op_type: str, attrs: Mapping[str, Any]) -> bool:
    return op_type == "PrintV2" and attrs["output_stream"].startswith("file://")


def use_of_files(op_type: str, attrs: Mapping[str, Any]) -> str | None:
    """For an op that touches files, "writes" or "reads"."""
    if op_type in _WRITING or _prints_to_file(op_type, attrs):
        return "writes"
    return "reads" if op_type in _READERS or op_type in _READING else None


def guarded(op_type: str, inputs: list[Tensor], attrs: Mapping[str, Any], trusted: bool) -> list[Tensor]:
    """An op's inputs, with a check on those that are paths. It raises Unavailable for an op that would write."""
    if trusted:
        return inputs
    if use_of_files(op_type, attrs) == "writes":
        raise Unavailable("it writes a file, which an imported graph may do only if it is imported with trusted=True")
    return [make("_LocalPaths", x) if at == _READING.get(op_type) else x for at, x in enumerate(inputs)]


def attrs_for(op_type: str, attrs: Mapping[str, Any], trusted: bool) -> dict[str, Any]:
    """The attributes that make the same check in an op which comes by its paths in another way."""
    return {"local_only": not trusted or bool(attrs.get("local_only"))} if op_type in _READERS else {}
