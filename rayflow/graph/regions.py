"""Regions: the branches, loop bodies and functions that an op owns.

An op in a region takes tensors of the enclosing regions as they are. The region lists them as its
captures, and they become inputs of the owner.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator

from rayflow.graph.tensors import Operation, Tensor

MAX_DEPTH = 64


class Kind(enum.Enum):
    """What a region is to its owner."""

    BRANCH = "a branch of a cond"
    LOOP = "a while_loop"
    FUNCTION = "a dataset's function"


class Region:
    """A part of the graph that runs when its owner says so."""

    def __init__(self, kind: Kind, parent: Region | None) -> None:
        self.kind = kind
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 1
        if self.depth > MAX_DEPTH:
            raise ValueError(
                f"Conds, loops and dataset functions may nest {MAX_DEPTH} deep, and these go deeper. "
                "Use tf.case for a long chain of conds, and a loop in place of recursion."
            )
        self.owner: Operation | None = None
        self.parameters: list[Tensor] = []
        self.results: list[Tensor] = []
        self.captures: dict[Tensor, None] = {}
        # For tensors inside, the outputs that the owner has been given so that gradients can use them.
        self.saved: dict[Tensor, Tensor] = {}
        # For ops inside a branch, the ops outside it that others can wait for in their place.
        self.stand_ins: dict[Operation, Operation] = {}
        # A region that computes another's gradient may use that one's tensors, through `recall`.
        self.forward: Region | None = None
        self.recall: Callable[[Tensor], Tensor] = lambda tensor: tensor


def enclosing(region: Region | None) -> Iterator[Region]:
    """The region and those around it, innermost first."""
    while region is not None:
        yield region
        region = region.parent


def capture(region: Region | None, tensor: Tensor) -> Tensor:
    """The tensor that stands for `tensor` in `region`."""
    home = tensor.op._region
    if home is region:
        return tensor
    crossed = []
    for outer in enclosing(region):
        if outer is home:
            break
        if home is not None and outer.forward is home:
            return capture(region, outer.recall(tensor))
        crossed.append(outer)
    else:
        if home is not None:
            raise ValueError(inaccessible(tensor.name, home))
    for outer in crossed:
        outer.captures[tensor] = None
    return tensor


def visible_control_inputs(region: Region | None, ops: list[Operation]) -> list[Operation]:
    """Those of `ops` that an op in `region` waits for."""
    around = list(enclosing(region))
    for op in ops:
        if op._region is not None and op._region not in around:
            raise ValueError(inaccessible(op.name, op._region))
    if region is not None and region.kind is Kind.BRANCH:
        # As in TF1, a branch in a loop ignores dependencies on ops outside that loop.
        loop = next((outer for outer in around if outer.kind is Kind.LOOP), None)
        if loop is not None:
            return [op for op in ops if op._region is not None and op._region.depth >= loop.depth]
    return ops


def inaccessible(name: str, home: Region) -> str:
    """Why something in a region cannot be used outside it."""
    return f"{name} was made inside {home.kind.value} and cannot be used outside it. Return it from there."
