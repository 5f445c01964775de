"""What the compiler gives a device: source text and the values that it refers to. All of it can be pickled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from rayflow.graph.dtypes import DType
from rayflow.graph.registry import Effect
from rayflow.graph.shapes import TensorShape, as_sizes
from rayflow.graph.tensors import Operation
from rayflow.kernels.registry import KERNELS
from rayflow.kernels.streams import RandomStream

ENTRY = "run"
# No container that a user names can hold a space and be this one by accident.
_STREAMS = "random streams"
# A function, and the position of the feed that it is given.
Cut: TypeAlias = tuple[Callable[[Any], Any], int]


@dataclass(frozen=True)
class ResourceSpec:
    """How a device finds a resource, and creates it if it has none of that name."""

    container: str
    name: str
    create: Callable[..., Any]
    keywords: tuple[str, ...]
    attrs: dict[str, Any]
    # Whether all the sessions of a Server use the same one.
    shared: bool = False


@dataclass(frozen=True)
class Function:
    """One generated function, and for each of its lines the name of the op that it belongs to."""

    name: str
    source: str
    ops: tuple[str | None, ...]


@dataclass
class Program:
    """One device's part of a step. Its function `run(step, feeds)` returns the fetched values."""

    functions: list[Function] = field(default_factory=list)
    bindings: dict[str, Any] = field(default_factory=dict)
    resources: dict[str, ResourceSpec] = field(default_factory=dict)
    # The positions, among all the step's feeds and fetches, of those that this device takes and gives.
    feeds: list[int] = field(default_factory=list)
    fetches: list[int] = field(default_factory=list)
    # Feeds that the driver cuts out of others, by position.
    cuts: dict[int, Cut] = field(default_factory=dict)

    def take(self, feeds: Sequence[Any]) -> list[Any]:
        """Its arguments, given the feeds of the run."""
        if not self.cuts:
            return [feeds[at] for at in self.feeds]
        return [self.cuts[at][0](feeds[self.cuts[at][1]]) if at in self.cuts else feeds[at] for at in self.feeds]

    @property
    def source(self) -> str:
        """All of its text."""
        return "\n\n".join(function.source for function in self.functions)


def kernel_attrs(attrs: dict[str, Any]) -> dict[str, Any]:
    """Attributes as kernels get them, without any of the graph's classes."""
    return {key: plain_attr(value) for key, value in attrs.items()}


def plain_attr(value: Any) -> Any:
    """One attribute as kernels get it."""
    if isinstance(value, DType):
        return np.dtype(value.as_numpy_dtype)
    if isinstance(value, TensorShape):
        return as_sizes(value)
    return tuple(map(plain_attr, value)) if type(value) in (list, tuple) else value


def resource_spec(op: Operation) -> ResourceSpec:
    """The state of a resource op or a random op."""
    attrs = op._attrs
    if op._def.effect is Effect.RESOURCE:
        kernel = KERNELS[op.type, "CPU"]
        name = attrs["shared_name"] or op.name
        shared = bool(attrs["shared_name"]) or op.type == "VariableV2"
        return ResourceSpec(attrs["container"], name, kernel.function, kernel.keywords, kernel_attrs(attrs), shared)
    seeds = {"seed": attrs["seed"], "seed2": attrs["seed2"]}
    return ResourceSpec(_STREAMS, attrs.get("stream", op.name), RandomStream, ("name", "device", *seeds), seeds)
