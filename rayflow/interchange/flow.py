"""Going through a graph's nodes, with TensorFlow's control flow rebuilt as regions.

The nodes between an Enter and an Exit are a frame, which becomes a While op. Within each, `branches` rebuilds the
conds. A Switch and a constant Enter become no op at all, since a region uses outer tensors as they are.
"""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import get_default_graph
from rayflow.graph.regions import MAX_DEPTH, Region
from rayflow.graph.tensors import Operation, Tensor, is_variable
from rayflow.interchange.branches import Branches, Condition, Guard, joined
from rayflow.interchange.building import Builder
from rayflow.interchange.nodes import Node, Source, blaming, in_order
from rayflow.interchange.own_regions import OwnRegions
from rayflow.ops.build import constant
from rayflow.ops.control.loop_op import LoopBuilder
from rayflow.ops.control.regions import inside

# The names of the loops around a node, outermost first.
Frame: TypeAlias = tuple[str, ...]

FLOW_TYPES = frozenset(
    {prefix + word for prefix in ("", "Ref") for word in ("Enter", "Exit", "Merge", "NextIteration", "Switch")}
    | {"ControlTrigger", "LoopCond"}
)


class Value(NamedTuple):
    """A tensor, the conditions under which it exists, and the ops that whatever uses it must wait for."""

    tensor: Tensor
    guard: Guard = ()
    after: tuple[Operation, ...] = ()


class _Built(NamedTuple):
    """A node's outputs, and the conditions and control inputs of what has a control input from it."""

    outputs: list[Value]
    guard: Guard
    ops: tuple[Operation, ...]


def _role(node: Node) -> str:
    return node.type.removeprefix("Ref") if node.type in FLOW_TYPES else ""


class Walk:
    """One pass over the nodes of a graph or of a function.

    Args:
        given: Tensors to use in place of some outputs, whose nodes need not be there.
        given_controls: The same for control inputs.
    """

    def __init__(
        self,
        nodes: Mapping[str, Node],
        builder: Builder,
        given: Mapping[Source, Tensor],
        given_controls: Mapping[str, Operation],
    ) -> None:
        self._nodes, self._builder, self._given, self._given_controls = nodes, builder, given, given_controls
        self._built: dict[str, _Built] = {}
        # What builds each Merge. It waits until the Merge is used, because it finishes the cond.
        self._put_off: dict[str, Callable[[], None]] = {}
        self._own_regions = OwnRegions(nodes)
        self._used = {source for node in nodes.values() for source in node.inputs}
        self._needed = {name for node in nodes.values() for name in node.needs()}
        self._predicates = {node.inputs[-1] for node in nodes.values() if _role(node) == "Switch" and node.inputs}
        self._members: dict[Frame, list[str | Frame]] = collections.defaultdict(list)
        self._frames: dict[str, Frame] = {}
        self._find_frames()

    def run(self) -> None:
        """Build every node, in the current region."""
        branches = Branches(get_default_graph()._scopes.region)
        self._build_frame((), branches)

    def value(self, source: Source) -> Value:
        """What one of the nodes' outputs has become."""
        name, index = source
        if name not in self._nodes:
            return Value(self._given[source])
        outputs = self._node(name).outputs
        if index >= len(outputs):
            raise ValueError(f"{name!r} has {len(outputs)} outputs, so there is no {name}:{index}")
        if source not in self._given:
            return outputs[index]
        own, given = outputs[index].tensor, self._given[source]
        if given.dtype is not own.dtype:
            raise ValueError(f"input_map has {given} for {name}:{index}, which is {own.dtype.name}")
        return Value(given, outputs[index].guard)

    def awaited(self, name: str) -> tuple[Operation, ...]:
        """The ops to wait for in place of a node."""
        return (self._given_controls[name],) if name in self._given_controls else self._node(name).ops

    def _node(self, name: str) -> _Built:
        if name in self._put_off:
            self._put_off.pop(name)()
        return self._built[name]

    # Frames

    def _forward_needs(self, name: str) -> list[str]:
        """The nodes that one needs, but for the way back to the start of a loop."""
        node = self._nodes[name]
        needs = [other for other in node.needs() if other in self._nodes]
        return [other for other in needs if _role(node) != "Merge" or _role(self._nodes[other]) != "NextIteration"]

    def _frame_after(self, name: str) -> Frame:
        return self._frames[name][:-1] if _role(self._nodes[name]) == "Exit" else self._frames[name]

    def _find_frames(self) -> None:
        for name in in_order(self._nodes, self._forward_needs):
            node = self._nodes[name]
            with blaming(name, node.type):
                frame, *others = {*map(self._frame_after, self._forward_needs(name))} or {()}
                if others or (not frame and _role(node) in ("Exit", "LoopCond", "NextIteration")):
                    raise ValueError("its inputs come from different loops" if others else "it is in no loop")
                if _role(node) == "Enter":
                    frame = (*frame, node.attrs()["frame_name"])
                    if len(frame) > MAX_DEPTH:
                        raise ValueError(f"loops may nest {MAX_DEPTH} deep, and these go deeper")
                    if frame not in self._members:
                        self._members[frame[:-1]].append(frame)
            self._frames[name] = frame
            self._members[frame].append(name)

    def _with_role(self, frame: Frame, role: str) -> list[Node]:
        nodes = (self._nodes[item] for item in self._members[frame] if isinstance(item, str))
        return [node for node in nodes if _role(node) == role]

    def _steps(self, frame: Frame) -> list[str | Frame]:
        """A frame's nodes and inner frames, in an order in which they can be built."""

        def needs(item: str | Frame) -> Iterator[str | Frame]:
            if isinstance(item, str) and _role(self._nodes[item]) == "Enter":
                return
            for name in [item] if isinstance(item, str) else [node.name for node in self._with_role(item, "Enter")]:
                for other in self._forward_needs(name):
                    yield other if self._frames[other] == frame else self._frames[other]

        return in_order(self._members[frame], needs)

    def _build_frame(self, frame: Frame, branches: Branches) -> None:
        earlier = set(self._put_off)
        for step in self._steps(frame):
            if isinstance(step, tuple):
                with blaming(step[-1], "a while_loop"):
                    self._build_loop(step, branches)
            elif step not in self._built and _role(node := self._nodes[step]) != "Exit":
                with blaming(step, node.type):
                    self._build_node(node, branches)
        for name in [name for name in self._put_off if name not in earlier]:
            with blaming(name, self._nodes[name].type):
                self._node(name)
        with blaming("/".join(frame), "a cond"):
            branches.finish()

    # Nodes

    def _operands(self, node: Node) -> tuple[list[Tensor], Guard, tuple[Operation, ...]]:
        """A node's inputs, its conditions, and the ops that it waits for."""
        values = [*map(self.value, node.inputs)]
        guards, after = [value.guard for value in values], [op for value in values for op in value.after]
        for name in node.controls:
            guards += [self._node(name).guard] if name in self._nodes else []
            # A constant is tied to its branch or loop in this way. Without the tie it can be folded.
            if node.type == "Const" and self._is_pivot(name):
                after += [op for own in self.awaited(name) for op in own.control_inputs]
            else:
                after += self.awaited(name)
        guard = () if node.type == "ControlTrigger" else joined(guards)
        return [value.tensor for value in values], guard, tuple(dict.fromkeys(after))

    def _is_pivot(self, name: str) -> bool:
        node = self._nodes.get(name)
        if node is None or not node.inputs or node.inputs[0][0] not in self._nodes:
            return False
        roles = _role(node) or node.type, _role(self._nodes[node.inputs[0][0]])
        return roles in (("Identity", "Switch"), ("Merge", "Enter"))

    def _build_node(self, node: Node, branches: Branches) -> None:
        if _role(node) == "Merge":
            return self._build_merge(node, branches)
        tensors, guard, after = self._operands(node)
        if _role(node) == "Switch":
            return self._build_switch(node, tensors, guard, after, branches)
        if self._own_regions.concerns(node):
            region, inputs, owned = self._own_regions.place(node, tensors)
            return self._record(node, (), *self._builder.build(node, inputs, after, region, owned))
        region, inputs = branches.enter(guard, tensors, after)
        if guard and node.controls and node.name not in self._needed:
            return self._build_last_step(node, guard, inputs, after, region, branches)
        self._record(node, guard, *self._builder.build(node, inputs, after, region))
        if self._stands_for_variable(node, inputs):
            outputs = self._built[node.name].outputs
            get_default_graph().prevent_feeding(outputs[0].tensor)  # Nothing would see the fed value.
            outputs[0] = Value(inputs[0], guard, after)

    def _record(self, node: Node, guard: Guard, op: Operation, outputs: Sequence[Tensor]) -> None:
        self._built[node.name] = _Built([Value(tensor, guard) for tensor in outputs], guard, (op,))

    def _stands_for_variable(self, node: Node, inputs: list[Tensor]) -> bool:
        """Whether it passes a Variable on, and not its value: TF1's `w/read` shares the Variable's memory."""
        if node.type not in ("Identity", "RefIdentity") or node.notes or not is_variable(inputs[0]):
            return False
        is_shared_read = node.name == f"{node.inputs[0][0]}/read" and not node.controls
        return is_shared_read or node.type == "RefIdentity" or node.attrs().get("T") is dtypes.resource

    def _build_last_step(
        self,
        node: Node,
        guard: Guard,
        inputs: list[Tensor],
        after: tuple[Operation, ...],
        region: Region | None,
        branches: Branches,
    ) -> None:
        """A training op that waits for an update in a cond is in that cond, but must be there to be fetched."""
        op, outputs = self._builder.build(node, inputs, after, region, named=False)

        def hand_out() -> None:
            top, seen = branches.enter((), outputs, [op])
            self._record(node, (), *self._builder.pass_on(node, seen, (op,), top))

        self._put_off[node.name] = hand_out

    def _build_switch(
        self, node: Node, tensors: list[Tensor], guard: Guard, after: tuple[Operation, ...], branches: Branches
    ) -> None:
        (data, _), key = tensors, node.inputs[1]
        chooser = self._nodes.get(key[0])
        if chooser and _role(chooser) == "LoopCond":
            guards = [guard, guard]
        else:
            # A cond switches on its predicate itself, and on a copy of it.
            while chooser and chooser.type == "Identity" and chooser.inputs[0] in self._predicates:
                after = (*after, *self._operands(chooser)[2])
                key = chooser.inputs[0]
                chooser = self._nodes.get(key[0])
            branches.predicates[key] = self.value(key).tensor
            guards = [(*guard, Condition(key, value)) for value in (False, True)]
        self._built[node.name] = _Built([Value(data, own, after) for own in guards], guard, after)

    def _build_merge(self, node: Node, branches: Branches) -> None:
        sides = []
        for value in map(self.value, node.inputs):
            if value.after:
                region, seen = branches.enter(value.guard, [value.tensor], value.after)
                value = Value(self._builder.pass_on(node, seen, value.after, region, named=False)[1][0], value.guard)
            sides.append(value)
        guards, wanted = [side.guard for side in sides], [[side.tensor for side in sides]]
        if (node.name, 1) in self._used:
            wanted.append([constant(index) for index in range(len(sides))])
        always = min(range(len(guards)), key=lambda at: len(guards[at]))
        if all(set(guards[always]) <= set(other) for other in guards):  # Any input will do, and this one is there.
            guard, outputs = guards[always], [functools.partial(tensors.__getitem__, always) for tensors in wanted]
        else:
            merged = [branches.merge(guards, tensors) for tensors in wanted]
            guard, outputs = merged[0][0], [functools.partial(branches.output, *where[1:]) for where in merged]

        def build() -> None:
            after = [op for name in node.controls for op in self.awaited(name)]
            region, seen = branches.enter(guard, [output() for output in outputs], after)
            self._record(node, guard, *self._builder.pass_on(node, seen, after, region))

        self._put_off[node.name] = build

    # Loops

    def _build_loop(self, frame: Frame, branches: Branches) -> None:
        enters = self._with_role(frame, "Enter")
        operands = [self._operands(node) for node in enters]
        guard = joined(own for _, own, _ in operands)
        awaited = [op for _, _, after in operands for op in after]
        region, tensors = branches.enter(guard, [tensor for (tensor,), _, _ in operands], awaited)
        for node, tensor, (_, _, after) in zip(enters, tensors, operands, strict=True):
            if node.attrs()["is_constant"]:
                self._built[node.name] = _Built([Value(tensor, (), after)], (), after)
            else:
                self._record(node, (), *self._builder.pass_on(node, [tensor], after, region))

        with inside(region), self._builder.naming(frame[-1]):
            loop = LoopBuilder()
            ways_back = self._carry(frame, loop)
            self._build_frame(frame, within := Branches(loop.region))
            (chooser,) = self._with_role(frame, "LoopCond")
            results = [self.value(source).tensor for source in [(chooser.name, 0), *ways_back.values()]]
            # The gradient of a loop in a cond repeats that cond's Switch in its body, where it always goes one way.
            _, (predicate, *following) = within.enter((), results)
            for name, tensor in zip(ways_back, following, strict=True):
                if tensor.dtype is not self.value((name, 0)).tensor.dtype:
                    raise ValueError(f"its variable {name!r} changes its dtype")
            op = loop.finish(predicate, following, max(1, enters[0].attrs()["parallel_iterations"]))

        finals = dict(zip(ways_back, op.outputs[1:], strict=True))
        for node in self._with_role(frame, "Exit"):
            with blaming(node.name, node.type):
                final = finals[self._variable_behind(node)]
                self._record(node, guard, *self._builder.pass_on(node, [final], (), region))

    def _variable_behind(self, leaving: Node) -> str:
        """The Merge of the loop variable that an Exit hands out."""
        node = self._nodes[leaving.inputs[0][0]]
        while _role(node) != "Merge":
            if _role(node) != "Switch" and node.type != "Identity":
                raise ValueError("what it hands out is not one of its loop's variables")
            node = self._nodes[node.inputs[0][0]]
        return node.name

    def _carry(self, frame: Frame, loop: LoopBuilder) -> dict[str, Source]:
        """Make the loop's variables. Returns, for the Merge of each, where its next value comes from."""
        ways_back = {}
        for node in self._with_role(frame, "Merge"):
            by_role = {_role(self._nodes[source[0]]): source for source in node.inputs}
            if "NextIteration" in by_role:
                initial, ways_back[node.name] = self.value(by_role["Enter"]).tensor, by_role["NextIteration"]
                # Only the file can tell which sizes hold on every trip.
                sizes = shapes.as_sizes((node.extra("_output_shapes", "[shape]") or [None])[0])
                parameter = loop.carry(initial, () if initial.dtype is dtypes.variant else sizes)
                self._record(node, (), *self._builder.pass_on(node, [parameter], (), loop.region))
        return ways_back
