"""Following the batch axis through a graph, to find what each op's copies are to do."""

from __future__ import annotations

import enum
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from rayflow.compiler.ir import CONTROL_FLOW
from rayflow.graph import dtypes
from rayflow.graph.regions import Region
from rayflow.graph.registry import Effect
from rayflow.graph.tensors import Operation, Tensor, attrs_of
from rayflow.graph.traversal import needed_ops
from rayflow.parallel.rules import Split, Whole, split_of

# The random ops whose elements follow from their offsets alone.
DRAWS = frozenset({"RandomUniform", "RandomUniformInt", "RandomStandardNormal", "TruncatedNormal"})
_HARMLESS_TO_REPEAT = DRAWS | CONTROL_FLOW | {"Assert", "_Filler", "_Parameter"}


class Mode(enum.Enum):
    """What becomes of an op."""

    FIXED = "it depends on nothing that is copied, so the parts use the op itself"
    SHARED = "each part has a copy, and all give the same"
    SPLIT = "each part has a copy, which works on its rows"
    CENTRAL = "one copy works on the whole batch"


def source_of(tensor: Tensor) -> Tensor:
    """The tensor that an op was given, which for a Variable is not the read that the graph added."""
    return tensor.op.inputs[0] if tensor.op._read_for else tensor


def _may_repeat(op: Operation) -> bool:
    if callable(op._gradient_override):  # It refers to the tensors of the whole batch.
        return False
    harmless = op.type in _HARMLESS_TO_REPEAT or op.type.startswith("_TensorArray")
    return harmless or op._def.effect in (Effect.PURE, Effect.READS)


class Flow:
    """The ops behind `targets`, each with its mode, and the axis of each tensor that follows the batch.

    The parts cannot meet inside a cond or a loop, so one that mixes examples is central as a whole. What is found
    about loop variables and TensorArrays bears on earlier ops, so the walk is repeated until it finds nothing new.
    """

    def __init__(self, targets: Sequence[Operation], batch: Sequence[Tensor], trained: Collection[Tensor]) -> None:
        self.batch = batch
        sources = {tensor.op for tensor in batch}

        def is_wanted(op: Operation) -> bool:
            return op not in sources and all(tensor.dtype is not dtypes.resource for tensor in op.outputs)

        self.ops_in: dict[Region | None, list[Operation]] = defaultdict(list)
        for op in needed_ops(targets, is_wanted):
            if op._read_for is None:
                self.ops_in[op._region].append(op)
        everything = [op for ops in self.ops_in.values() for op in ops]
        self.used = {source_of(tensor) for op in everything for tensor in op.inputs}
        self.written = {tensor for op in everything if op._def.effect is Effect.WRITES for tensor in op.inputs}
        self._trained = trained
        self._assumed: dict[Tensor, int] = {}
        # The ops that must be central, each with the op that is the reason.
        self._forced: dict[Operation, Operation] = {}
        known = None
        while known != (known := (len(self._assumed), len(self._forced))):
            self._modes: dict[Operation, Mode] = {}
            self.splits: dict[Operation, Split] = {}
            self.axes: dict[Tensor, int] = dict.fromkeys(batch, 0)
            # For a central op that works on all the examples, the op that first needed them together.
            self.mixers: dict[Operation, Operation] = {}
            self._origins: dict[Tensor, Operation] = {}
            for op in self.ops_in[None]:
                self._visit(op, op)

    def mode(self, op: Operation) -> Mode:
        """What becomes of an op."""
        return self._modes.get(op, Mode.FIXED)

    def within(self, op: Operation) -> Iterator[Operation]:
        """An op and all that are in its regions."""
        yield op
        for region in op._regions:
            for inner in self.ops_in[region]:
                yield from self.within(inner)

    def awaited(self, op: Operation) -> list[Operation]:
        """The ops of the top level that an op or its regions have as control inputs."""
        return [other for inner in self.within(op) for other in inner.control_inputs if other._region is None]

    def is_cut(self, tensor: Tensor) -> bool:
        """Whether the parts hold its rows, and nothing holds it whole."""
        return tensor in self.axes and self.mode(tensor.op) is not Mode.CENTRAL

    def is_total(self, tensor: Tensor) -> bool:
        """Whether it is added up from the parts' results."""
        split = self.splits.get(tensor.op)
        return split is not None and split.output(tensor.value_index) in (Whole.SUM, Whole.MEAN)

    def _is_central(self, tensor: Tensor) -> bool:
        return self.mode(tensor.op) is Mode.CENTRAL or self.is_total(tensor)

    def _is_fixed(self, op: Operation) -> bool:
        if op._region is not None or op.type in DRAWS or op.type == "_TensorArray":
            return False
        inputs = list(map(source_of, op.inputs))
        if any(tensor in self.axes or tensor in self._trained for tensor in inputs):
            return False
        return all(self.mode(other) is Mode.FIXED for other in [*(x.op for x in inputs), *self.awaited(op)])

    def _visit(self, op: Operation, top: Operation) -> None:
        if self._is_fixed(op):
            return
        if any(tensor.dtype is dtypes.variant and self._is_central(tensor) for tensor in op.inputs):
            self._forced.setdefault(top, op)
        if op._regions and op.type in CONTROL_FLOW:
            self._visit_owner(op, top)
        else:
            self._visit_plain(op, top)
        arrays = [tensor for tensor in op.inputs if tensor in self._origins]
        for tensor in op.outputs:
            if tensor.dtype is dtypes.variant:
                self._origins.setdefault(tensor, self._origins[arrays[0]] if arrays else top)
        if op is top and self._modes[op] is Mode.CENTRAL:
            self._make_central(op)

    def _make_central(self, op: Operation) -> None:
        self._modes.update(dict.fromkeys(self.within(op), Mode.CENTRAL))
        for inner in self.within(op):
            self.splits.pop(inner, None)
        for tensor in op.inputs:
            if tensor in self._origins:  # A TensorArray cannot be joined, so it has to be whole from the start.
                self._forced.setdefault(self._origins[tensor], self._forced.get(op, op))
            if tensor in self.axes:
                self.mixers[op] = self._forced.get(op, op)
            elif tensor.op in self.mixers:
                self.mixers.setdefault(op, self.mixers[tensor.op])

    def _visit_plain(self, op: Operation, top: Operation) -> None:
        cut = [(at, self.axes[tensor]) for at, tensor in enumerate(op.inputs) if tensor in self.axes]
        split = next(filter(None, (split_of(op, at, axis) for at, axis in cut)), None)
        for tensor in op.outputs:
            axis = split.output(tensor.value_index) if split else self._assumed.get(tensor)
            if isinstance(axis, int):
                self.axes[tensor] = axis
        if op in self._forced or not _may_repeat(op) or (cut and (split is None or split.mixes)):
            mode = Mode.CENTRAL
        elif split:
            mode, self.splits[op] = Mode.SPLIT, split
            self._cut_arrays(op, split)
        else:
            follows = op is top and not op.type.startswith("_TensorArray") and any(map(self._is_central, op.inputs))
            mode = Mode.CENTRAL if follows else Mode.SHARED
        self._modes[op] = mode
        joins = split is not None and any(split.input(at) != axis for at, axis in cut)
        if op is not top and (mode is Mode.CENTRAL or joins or any(map(self.is_total, op.outputs))):
            self._forced.setdefault(top, op)

    def _cut_arrays(self, op: Operation, split: Split) -> None:
        """Give a TensorArray the axis of the first rows that are put into it."""
        for at, tensor in enumerate(op.inputs):
            if origin := self._origins.get(tensor):
                axis = split.input(at)
                is_array = origin.type == "_TensorArray" and isinstance(axis, int)
                if not is_array or self._assumed.setdefault(origin.outputs[0], axis) != axis:  # type: ignore[arg-type]
                    self._forced.setdefault(origin, op)

    def _visit_owner(self, op: Operation, top: Operation) -> None:
        if op.type == "While":
            (region,) = op._regions
            carried = attrs_of(op)["carried"]
            if len(region.parameters) > carried:  # It replays another loop's tapes.
                self._forced.setdefault(top, op)
            for parameter, initial in zip(region.parameters, op.inputs, strict=False):
                self._unite(top, [initial], [parameter])
            self._visit_regions(op, top)
            for parameter, result, output in zip(
                region.parameters[:carried], region.results[1:], op.outputs, strict=False
            ):
                self._unite(top, [parameter, result], [parameter, output])
            self._origins.update(dict.fromkeys(op.outputs[carried:], top))
        else:
            self._visit_regions(op, top)
            for at, output in enumerate(op.outputs):
                self._unite(top, [branch.results[at] for branch in op._regions], [output])
        self._modes[op] = Mode.CENTRAL if op in self._forced else Mode.SHARED

    def _visit_regions(self, op: Operation, top: Operation) -> None:
        for region in op._regions:
            for inner in self.ops_in[region]:
                self._visit(inner, top)

    def _unite(self, top: Operation, sources: Sequence[Tensor], targets: Sequence[Tensor]) -> None:
        """Give one axis to tensors that take their values from any of `sources`."""
        for source in sources:
            for target in targets:
                if source in self._origins:
                    self._origins.setdefault(target, self._origins[source])
                if source in self.axes and self._assumed.setdefault(target, self.axes[source]) != self.axes[source]:
                    self._forced.setdefault(top, top)
        self.axes.update({target: self._assumed[target] for target in targets if target in self._assumed})

    def phases(self) -> list[list[Operation]]:
        """The ops of the top level that are copied, in turns: the parts' first, then the central ones, and so on."""
        phase_of: dict[Operation, int] = {}
        for op in self.ops_in[None]:
            if self.mode(op) is Mode.FIXED:
                continue
            split, phase = self.splits.get(op), max((phase_of.get(other, 0) for other in self.awaited(op)), default=0)
            for at, tensor in enumerate(op.inputs):
                joined = self.is_total(tensor) or (
                    split and self.is_cut(tensor) and split.input(at) != self.axes[tensor]
                )
                phase = max(phase, phase_of.get(tensor.op, 0) + bool(joined))
            phase_of[op] = phase + (phase % 2 != (self.mode(op) is Mode.CENTRAL))
        turns: list[list[Operation]] = [[] for _ in range(max(phase_of.values(), default=0) + 1)]
        for op, phase in phase_of.items():
            turns[phase].append(op)
        return turns
