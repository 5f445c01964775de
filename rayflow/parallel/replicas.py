"""Building the copies of a model that work on the parts of a batch."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from rayflow.compiler.prune import operands
from rayflow.graph import dtypes, shapes
from rayflow.graph.regions import Region, capture, enclosing
from rayflow.graph.registry import Effect
from rayflow.graph.shapes import TensorShape, unknown_along
from rayflow.graph.tensors import Operation, Tensor, attrs_of, is_variable, sizes_of
from rayflow.ops import array, math
from rayflow.ops.build import make, make_op
from rayflow.parallel import ops as _definitions  # noqa: F401
from rayflow.parallel.flow import DRAWS, Flow, Mode, source_of
from rayflow.parallel.rules import SizesOf, Split, Whole, split_for_output

# How far back a part looks for ops that can make only its rows of a tensor.
_MAX_OPS_NARROWED = 32


class _Span(NamedTuple):
    bounds: Tensor
    real: Tensor
    share: Tensor


def _outermost(op: Operation) -> Operation:
    return [op, *(region.owner for region in enclosing(op._region) if region.owner)][-1]


class Replicas:
    """The copies. Those of central ops count as the first part's.

    Args:
        flow: What is to be copied.
        count: The number of parts.
        device_of: The device of an op of the top level, in a part.
        trained: The Variables whose gradients will be wanted.
        in_turn: The parts run one after another, so their gradients are added up as they come.
        detached: No part waits for another unless it needs a result of it.
    """

    def __init__(
        self,
        flow: Flow,
        count: int,
        device_of: Callable[[Operation, int], str],
        trained: Collection[Tensor],
        in_turn: bool = False,
        detached: bool = False,
    ) -> None:
        self._flow, self._parts, self._device_of = flow, range(count), device_of
        self._graph = flow.batch[0].graph
        self._scope = self._graph.get_name_scope()
        self._detached = detached
        self._ops: dict[tuple[Operation, int], Operation] = {}
        self._regions: dict[tuple[Region | None, int], Region] = {}
        self._made: dict[tuple[Any, ...], Any] = {}
        # For each Variable, each part's name for its value.
        self.aliases = {variable: self._aliases(variable, in_turn) for variable in trained}
        for turn, ops in enumerate(flow.phases()):
            for part in [0] if turn % 2 else self._parts:
                for op in ops:
                    self._copy(op, part)

    def whole(self, tensor: Tensor) -> Tensor:
        """What stands for a tensor of the model, on the whole batch."""
        return self._value(tensor, 0, None, tensor.op)

    def copies(self, op: Operation) -> list[Operation]:
        """What stands for an op of the model."""
        return [self._ops[op, part] for part in self._parts if (op, part) in self._ops] or [op]

    # Scopes

    def _beside(self, op: Operation, part: int, **changes: Any) -> AbstractContextManager[Any]:
        """Make new ops in the region and on the device of an op's copy."""
        scopes: dict[str, Any] = {
            "region": self._regions.get((op._region, part)),
            "devices": (self._device_of(_outermost(op), part),),
            "name": f"{self._scope}/part_{part}",
            "colocated_with": (),
            "control_inputs": (),
            "gradient_overrides": {},
        }
        scopes |= changes
        return self._graph._scopes.changed(**scopes | ({"devices": ()} if scopes["colocated_with"] else {}))

    def _once(self, key: tuple[Any, ...], build: Callable[[], Any]) -> Any:
        if key not in self._made:
            self._made[key] = build()
        return self._made[key]

    def _on_device(self, key: Any, part: int, user: Operation, build: Callable[[], Any]) -> Any:
        """What `build` makes at the top level, once for each device of a part."""
        with self._beside(user, part, region=None):
            return self._once((key, part, self._graph._scopes.devices), build)

    # What the parts start from

    def _aliases(self, variable: Tensor, in_turn: bool) -> list[Tensor]:
        if variable in self._flow.written:  # Each read has to see the writes before it.
            return [variable] * len(self._parts)
        aliases: list[Tensor] = []
        for part in self._parts:
            with self._beside(variable.op, part):
                aliases.append(make("_Replica", aliases[-1] if in_turn and part else variable, name=variable.op.name))
        return aliases

    def _span(self, part: int, user: Operation) -> _Span:
        def build() -> _Span:
            batch = self._flow.batch
            with self._graph.device(None):  # They go to where the batch is.
                lengths = [self._once(("length", tensor), lambda x=tensor: make("_Length", x)) for tensor in batch]  # type: ignore[misc]
            with self._graph.control_dependencies([make_op("_Detach")] if self._detached else []):
                names = tuple(tensor.name for tensor in batch)
                return _Span(*make_op("_Span", *lengths, index=part, count=len(self._parts), names=names).outputs)

        return self._on_device("span", part, user, build)

    def _examples(self, tensor: Tensor, part: int, user: Operation) -> Tensor:
        def build() -> Tensor:
            with self._graph.device(None):
                examples = make("_Part", tensor, index=part, count=len(self._parts))
            # The span comes first, since it checks the batch.
            with self._graph.control_dependencies([self._span(part, user).bounds]):
                return make("Identity", examples)

        return self._on_device(tensor, part, user, build)

    # Values

    def _own(self, tensor: Tensor, part: int, user: Operation) -> Tensor:
        """The tensor as its op's copy gives it."""
        if tensor in self._flow.batch:
            return self._examples(tensor, part, user)
        if tensor in self.aliases:
            return self.aliases[tensor][part]
        mode = self._flow.mode(tensor.op)
        if mode is Mode.FIXED:
            return tensor
        copy = self._ops[tensor.op, 0 if mode is Mode.CENTRAL else part]
        return copy.outputs[tensor.value_index]

    def _value(self, tensor: Tensor, part: int, axis: int | SizesOf | None, user: Operation, depth: int = 0) -> Tensor:
        """The part's rows of a tensor along `axis`, or with None all of it."""
        tensor, flow = source_of(tensor), self._flow
        if isinstance(axis, SizesOf):
            whole = self._value(tensor, part, None, user)
            with self._beside(user, part):
                span = self._span(part, user).bounds
                return make("_PartSizes", whole, span, axis=axis.axis, broadcasts=user.type == "Fill")
        if flow.is_cut(tensor) and flow.axes[tensor] == axis:
            return self._own(tensor, part, user)
        if axis is not None:
            return self._once((tensor, part, axis), lambda: self._rows(tensor, part, axis, user, depth))
        if tensor in flow.batch:
            return tensor
        if flow.is_cut(tensor) or flow.is_total(tensor):
            return self._once((tensor,), lambda: self._total(tensor) if flow.is_total(tensor) else self._joined(tensor))
        return self._own(tensor, part, user)

    def _rows(self, tensor: Tensor, part: int, axis: int, user: Operation, depth: int) -> Tensor:
        op, mode = tensor.op, self._flow.mode(tensor.op)
        if mode is Mode.SHARED and tensor not in self._flow.axes and depth < _MAX_OPS_NARROWED:
            if op.type in DRAWS and axis == 0:
                return self._draw(op, part, only_rows=True).outputs[0]
            if op.type == "_Filler":
                return self._own(tensor, part, user)
            if split := split_for_output(op, axis):
                return self._copy_plain(op, part, split, depth + 1).outputs[0]
        whole = self._value(tensor, part, None, user)
        # A central result is cut where it is, so that only the rows travel.
        is_central = mode is Mode.CENTRAL or self._flow.is_cut(tensor)
        place = _outermost(user) if mode is Mode.FIXED else op
        with self._beside(place, 0 if is_central else part):
            return make("_Rows", whole, self._span(part, place).bounds, axis=axis)

    def _joined(self, tensor: Tensor) -> Tensor:
        axis, pieces = self._flow.axes[tensor], []
        for part in self._parts:
            rows, real = self._own(tensor, part, tensor.op), self._span(part, tensor.op).real
            with self._beside(tensor.op, part):
                length = array.shape(rows)[axis] * math.cast(real, dtypes.int32)
                pieces.append(rows[(*[slice(None)] * axis, slice(length))] if part else rows)
        with self._beside(tensor.op, 0):
            joined = array.concat(pieces, axis)
        joined.set_shape(tensor.shape)
        return joined

    def _total(self, tensor: Tensor) -> Tensor:
        is_mean, terms = self._flow.splits[tensor.op].output(tensor.value_index) is Whole.MEAN, []
        for part in self._parts:
            term, span = self._own(tensor, part, tensor.op), self._span(part, tensor.op)
            with self._beside(tensor.op, part):
                terms.append(term * math.cast(span.share if is_mean else span.real, term.dtype))
        with self._beside(tensor.op, 0):
            return math.add_n(terms)

    # Ops

    def _copy(self, op: Operation, part: int) -> None:
        if op._regions:
            copy = self._copy_owner(op, part)
        elif op.type in DRAWS:
            copy = self._draw(op, part, only_rows=False)
        else:
            copy = self._copy_plain(op, part, self._flow.splits.get(op))
        self._ops[op, part] = copy

    def _awaited(self, op: Operation, part: int) -> tuple[Operation, ...]:
        if self._flow.mode(op) is Mode.CENTRAL:
            return tuple(copy for other in op.control_inputs for copy in self.copies(other))
        return tuple(self._ops.get((other, part)) or self.copies(other)[0] for other in op.control_inputs)

    def _axis(self, tensor: Tensor) -> int | None:
        """The axis along which the copies of a tensor are cut."""
        return self._flow.axes[tensor] if self._flow.is_cut(tensor) else None

    def _add(
        self,
        op: Operation,
        part: int,
        inputs: Sequence[Tensor],
        axes: Sequence[int | None],
        owns: Sequence[Region] = (),
    ) -> Operation:
        """A copy of `op`, whose outputs are cut along `axes`."""
        op_type, attrs = op.type, dict(attrs_of(op))
        if op_type == "ReadVariableOp" and not is_variable(inputs[0]):
            op_type = "Identity"
        if axes and axes[0] is not None:
            _forget_batch_size(attrs, axes[0] - (op_type == "_TensorArrayGet" and attrs["layout"] == "rows"))
        beside: tuple[Operation, ...] = ()
        if op._def.effect is Effect.RANDOM:
            attrs["stream"], beside = op.name, (op,)
        outputs = [
            (tensor.dtype, unknown_along(sizes_of(tensor), None if tensor.dtype is dtypes.variant else axis))
            for tensor, axis in zip(op.outputs, axes, strict=True)
        ]
        with self._beside(op, part, control_inputs=self._awaited(op, part), colocated_with=beside):
            copy = self._graph._add_op(op_type, inputs, op.name, attrs, owns, outputs)
        copy._origin, copy._gradient_override = op._origin, op._gradient_override
        return copy

    def _copy_plain(self, op: Operation, part: int, split: Split | None, depth: int = 0) -> Operation:
        slots = op._def.slots_for(len(op.inputs))
        inputs = [
            tensor
            if slots[at] == "var" and op.type != "ReadVariableOp"
            else self._value(tensor, part, split.input(at) if split else None, op, depth)
            for at, tensor in enumerate(op.inputs)
        ]
        if split is None:
            return self._add(op, part, inputs, list(map(self._axis, op.outputs)))
        axes = [axis if isinstance(axis := split.output(at), int) else None for at in range(len(op.outputs))]
        if op.type not in ("Shape", "Size"):
            return self._add(op, part, inputs, axes)
        span = self._span(part, op).bounds
        with self._beside(op, part, control_inputs=self._awaited(op, part)):
            sizes = make("_WholeSizes", make("Shape", *inputs, **attrs_of(op)), span, axis=split.input(0))
            return (sizes if op.type == "Shape" else math.reduce_prod(sizes)).op

    def _draw(self, op: Operation, part: int, only_rows: bool) -> Operation:
        """A copy of a random op that draws what the op itself would, and advances its count."""
        seeds = {"seed": attrs_of(op)["seed"], "seed2": attrs_of(op)["seed2"], "stream": op.name}
        with self._beside(op, 0, region=None, colocated_with=(op,)):
            count = self._once(("count", op), lambda: make("_DrawCount", name=op.name, **seeds))
        inputs = [count, self._span(part, op).bounds, *(self._value(tensor, part, None, op) for tensor in op.inputs)]
        (drawn,) = op.outputs
        # The user may have said more about the shape than the op's own rule can tell.
        outputs = [(drawn.dtype, unknown_along(sizes_of(drawn), 0 if only_rows else None))]
        # The first part's copy is beside the count that checkpoints hold.
        with self._beside(op, part, control_inputs=self._awaited(op, part), colocated_with=() if part else (op,)):
            name = self._graph.unique_name(op.name)
            attrs = seeds | {"kind": op.type, "dtype": drawn.dtype, "user": name, "only_rows": only_rows}
            copy = self._graph._add_op("_Redraw", inputs, f"{name}/", attrs, outputs=outputs)
        copy._origin = op._origin
        return copy

    def _copy_owner(self, op: Operation, part: int) -> Operation:
        owns = []
        for region in op._regions:
            owns.append(copy := Region(region.kind, self._regions.get((op._region, part))))
            self._regions[region, part] = copy
            for inner in self._flow.ops_in[region]:
                self._copy(inner, part)
            copy.parameters = [self._own(parameter, part, op) for parameter in region.parameters]
            # A loop's first result is its predicate. What it saves on a tape is left as it comes.
            targets = [region.results[0], *op.outputs] if op.type == "While" else op.outputs
            for result, target in zip(region.results, targets, strict=True):
                axis = self._axis(result if target.dtype is dtypes.variant else target)
                copy.results.append(capture(copy, self._value(result, part, axis, result.op)))
        takers = op._regions[0].parameters if op.type == "While" else operands(op)
        inputs = [self._value(x, part, self._axis(taker), op) for x, taker in zip(operands(op), takers, strict=True)]
        return self._add(op, part, inputs, list(map(self._axis, op.outputs)), owns)


def _forget_batch_size(attrs: dict[str, Any], axis: int) -> None:
    for key in ("shape", "element_shape"):
        if key in attrs:
            attrs[key] = TensorShape(unknown_along(shapes.as_sizes(attrs[key]), axis))
