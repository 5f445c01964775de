"""Conds, rebuilt from the conditions under which TensorFlow's nodes run.

A Switch adds a condition to its outputs, every other node inherits those of its inputs, and a Merge takes one away.
Ops with the same conditions go into one branch. Its If op is made only when something needs a result, so that it
gathers as many ops as it can. A later op with those conditions starts another If, and is passed what it needs.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

from rayflow.graph import dtypes
from rayflow.graph.regions import Kind, Region, enclosing
from rayflow.graph.tensors import Operation, Tensor, sizes_of
from rayflow.ops import array
from rayflow.ops.control.branches import branching_op, saved_output
from rayflow.ops.control.regions import inside


class Condition(NamedTuple):
    """That a predicate, known by `key`, has this value."""

    key: Hashable
    value: bool


# Outermost first.
Guard: TypeAlias = tuple[Condition, ...]


def joined(guards: Iterable[Guard]) -> Guard:
    """The conditions of an op whose inputs have these."""
    guard = tuple(dict.fromkeys(condition for some in guards for condition in some))
    if len({condition.key for condition in guard}) < len(guard):
        raise ValueError("it takes inputs from both branches of a cond, so it can never run")
    return guard


class Choice:
    """An If op in the making."""

    def __init__(self, around: _Level, key: Hashable, predicate: Tensor) -> None:
        self.around, self.key, self.predicate = around, key, predicate
        self.levels = {value: _Level(Region(Kind.BRANCH, around.region)) for value in (True, False)}
        self.results: dict[bool, list[Tensor]] = {True: [], False: []}
        self.outputs: list[Tensor] | None = None


class _Level:
    """A region, and the unfinished choices within it."""

    def __init__(self, region: Region | None) -> None:
        self.region = region
        self.choices: dict[Hashable, Choice] = {}


class Branches:
    """The conds of one loop's body, or of what is outside all loops."""

    def __init__(self, region: Region | None) -> None:
        self.predicates: dict[Hashable, Tensor] = {}
        self._top = _Level(region)
        self._unfinished: dict[Region | None, Choice] = {}

    def enter(
        self, guard: Guard, tensors: Sequence[Tensor], ops: Sequence[Operation] = ()
    ) -> tuple[Region | None, list[Tensor]]:
        """The region for an op with these conditions, inputs and control inputs, and its inputs as seen from there."""
        used = [*(tensor.op for tensor in tensors), *ops, *(self.predicates[key].op for key, _ in guard)]
        while self._finish_one_beside(guard, used):
            pass
        level = self._top
        for key, value in guard:
            if key not in level.choices:
                choice = level.choices[key] = Choice(level, key, _seen_from(level.region, self.predicates[key]))
                self._unfinished |= {branch.region: choice for branch in choice.levels.values()}
            level = level.choices[key].levels[value]
        return level.region, [_seen_from(level.region, tensor) for tensor in tensors]

    def _finish_one_beside(self, guard: Guard, used: Sequence[Operation]) -> bool:
        """Finish a choice that holds one of `used` in a branch that is not on the way to `guard`, if there is one."""
        if not self._unfinished:
            return False
        level, on_the_way = self._top, set()
        for key, value in guard:
            if key not in level.choices:
                break
            level = level.choices[key].levels[value]
            on_the_way.add(level.region)
        for op in used:
            for region in enclosing(op._region):
                if region in self._unfinished and region not in on_the_way:
                    self._finish(self._unfinished[region])
                    return True
        return False

    def merge(self, guards: Sequence[Guard], tensors: Sequence[Tensor]) -> tuple[Guard, Choice, int]:
        """Give a choice an output that is whichever of two tensors exists. Returns its conditions, and where it is."""
        keys = [key for key, value in guards[0] if (key, not value) in guards[-1]]
        if len(guards) != 2 or len(keys) != 1:
            raise ValueError("it does not join the two branches of one cond")
        (key,) = keys
        around = joined(tuple(condition for condition in guard if condition.key != key) for guard in guards)
        values = [dict(guard)[key] for guard in guards]
        # Fetching one side may finish the choice that holds the other, so go on until both are in the same one.
        while True:
            sides = [self.enter((*around, Condition(key, v)), [x]) for v, x in zip(values, tensors, strict=True)]
            if all(region in self._unfinished for region, _ in sides):
                break
        choice = self._unfinished[sides[0][0]]
        for value, (_, (tensor,)) in zip(values, sides, strict=True):
            choice.results[value].append(tensor)
        return around, choice, len(choice.results[True]) - 1

    def output(self, choice: Choice, index: int) -> Tensor:
        """One of the outputs that `merge` promised."""
        if choice.outputs is None:
            self._finish(choice)
        assert choice.outputs is not None
        return choice.outputs[index]

    def finish(self) -> None:
        """Make the ops that are still to be made."""
        for choice in list(self._top.choices.values()):
            self._finish(choice)

    def _finish(self, choice: Choice) -> None:
        for level in choice.levels.values():
            for inner in list(level.choices.values()):
                self._finish(inner)
            del self._unfinished[level.region]
        del choice.around.choices[choice.key]
        regions = [level.region for level in choice.levels.values() if level.region]
        with inside(choice.around.region):
            choice.outputs = branching_op("If", _as_predicate(choice.predicate), regions, [*choice.results.values()])


def _as_predicate(tensor: Tensor) -> Tensor:
    if tensor.dtype is not dtypes.bool:
        raise ValueError(f"the predicate {tensor.name} is not a bool")
    return array.reshape(tensor, []) if sizes_of(tensor) else tensor


def _seen_from(region: Region | None, tensor: Tensor) -> Tensor:
    """`tensor`, handed out of the finished branches that hide it from `region`."""
    while (home := tensor.op._region) and home.kind is Kind.BRANCH and home.owner and home not in enclosing(region):
        tensor = saved_output(home, tensor)
    return tensor
