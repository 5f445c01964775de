"""Ops that read, write and list whole files."""

from __future__ import annotations

from typing import Any

from rayflow.graph import shapes
from rayflow.graph.registry import Effect, define_op
from rayflow.graph.tensors import Operation, Tensor, sizes_of
from rayflow.kernels import whole_files as _kernels  # noqa: F401
from rayflow.ops.build import make, make_op

__all__ = ["matching_files", "read_file", "write_file"]


def _contents(filename: Tensor) -> shapes.Sizes:
    return shapes.with_rank(sizes_of(filename), 0)


# Files can change between runs, so none of these may be folded.
define_op("ReadFile", "string", shape=_contents, effect=Effect.STATEFUL, costly=True)
define_op("WriteFile", "string string", effect=Effect.STATEFUL, costly=True)
define_op("MatchingFiles", "string", shape=lambda pattern: (None,), effect=Effect.STATEFUL)


def read_file(filename: Any, name: str | None = None) -> Tensor:
    """The contents of a file or URL."""
    return make("ReadFile", filename, name=name)


def write_file(filename: Any, contents: Any, name: str | None = None) -> Operation:
    """An op that writes a file or URL, and creates its folder if that is missing."""
    return make_op("WriteFile", filename, contents, name=name)


def matching_files(pattern: Any, name: str | None = None) -> Tensor:
    """The sorted paths that match a glob pattern, or any of several."""
    return make("MatchingFiles", pattern, name=name)
