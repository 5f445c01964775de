"""Building inside a region."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from rayflow.graph.composites import Composite
from rayflow.graph.defaults import get_default_graph
from rayflow.graph.dtypes import DType
from rayflow.graph.regions import Kind, Region
from rayflow.graph.registry import Effect, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Tensor, attrs_of
from rayflow.ops.build import make

define_op("_Parameter", dtype="dtype", shape=lambda *, sizes, **attrs: sizes, effect=Effect.STATEFUL)


def new_region(kind: Kind) -> Region:
    """A region within the one that is being built."""
    return Region(kind, get_default_graph()._scopes.region)


def inside(region: Region | None) -> AbstractContextManager[None]:
    """Make new ops in `region`. Its owner takes the control dependencies from around it."""
    return get_default_graph()._scopes.changed(region=region, control_inputs=())


def new_parameter(region: Region, dtype: DType, sizes: Sizes) -> Tensor:
    """A tensor that the region's owner will supply. The caller adds it to `region.parameters`."""
    with inside(region):
        return make("_Parameter", dtype=dtype, sizes=sizes)


def as_result(region: Region, value: Any) -> Tensor:
    """A tensor of `region` for something that it returns: a Variable is read, and an outer tensor captured."""
    with inside(region):
        return make("Identity", value)


def mirror(region: Region, forward: Region, fetch: Callable[[Tensor], Tensor]) -> None:
    """Let `region` use the tensors of `forward`, each of which `fetch` brings over, once."""
    recalled: dict[Tensor, Tensor] = {}

    def recall(tensor: Tensor) -> Tensor:
        if tensor not in recalled:
            with inside(region):
                recalled[tensor] = make("Const", **attrs_of(tensor.op)) if tensor.op.type == "Const" else fetch(tensor)
        return recalled[tensor]

    region.forward, region.recall = forward, recall


def components(leaves: list[Any]) -> list[Tensor]:
    """The tensors of some tensors and composites."""
    return [part for leaf in leaves for part in (leaf._components() if isinstance(leaf, Composite) else [leaf])]


def recomposed(leaves: list[Any], tensors: list[Tensor]) -> list[Any]:
    """The inverse of `components`, with other tensors."""
    remaining = iter(tensors)
    return [
        leaf._with_components([next(remaining) for _ in leaf._components()])
        if isinstance(leaf, Composite)
        else next(remaining)
        for leaf in leaves
    ]
