"""One device's share of a step, as Python functions: a local for each tensor, and real `if` and `while`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np

from rayflow.compiler.fuse import scalar_trip
from rayflow.compiler.ir import Block, Node, Value, blocks_within, within
from rayflow.compiler.lifetimes import last_uses, strands_of, used_by, worth_releasing
from rayflow.compiler.program import ENTRY, Program, kernel_attrs, plain_attr
from rayflow.compiler.source import Names, Writer, finish
from rayflow.errors import UnimplementedError
from rayflow.graph import dtypes
from rayflow.graph.tensors import describe
from rayflow.kernels.hot import FusedOps, ScalarTrips
from rayflow.kernels.registry import KERNELS

# Python's compiler needs a gigabyte for 100,000 lines at once, and refuses 20 nested loops.
_MAX_NODES_IN_A_FUNCTION = 1000
_MAX_LINES_BEFORE_A_BLOCK = 3000
_MAX_INDENTATION = 12
_CHECK_CANCELLED = "if step.cancelled: step.stop()"


def emit(share: Block, alone: bool) -> Program:
    """The program for `share`. `alone` says that the step has no other device."""
    program = Program()
    used = used_by([share])
    program.feeds = [at for at, value in enumerate(share.parameters) if value in used]
    _Emitter(Names(program), alone).entry(ENTRY, share, [share.parameters[at] for at in program.feeds])
    return program


class _Emitter:
    """Writes one entry function, with the pieces that it calls."""

    def __init__(self, names: Names, alone: bool) -> None:
        self._names = names
        self._alone = alone
        self._pieces: list[Writer] = []
        self._releases: dict[Node, list[Value]] = {}

    def entry(self, name: str, block: Block, parameters: list[Value]) -> None:
        out = Writer(name, "step, arguments")
        if parameters:
            out.line(f"{self._listed(parameters)}, = arguments")
        self._block(out, block)
        out.line(f"return [{self._listed(block.results)}]")
        self._names.program.functions += finish(out, self._pieces)

    def _listed(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self._names.of, values))

    def _move(self, out: Writer, targets: list[Value], sources: list[Value]) -> None:
        if targets:
            out.line(f"{self._listed(targets)} = {self._listed(sources)}")

    def _release(self, out: Writer, values: Iterable[Value]) -> None:
        if names := [self._names.of(value) for value in values if worth_releasing(value)]:
            out.line(" = ".join([*names, "None"]))

    # Blocks

    def _block(self, out: Writer, block: Block, kept: Collection[Value] = ()) -> list[Value]:
        """Write the nodes of `block`. Returns the values that the caller is to release."""
        releases, remaining = last_uses(block, {*block.results, *kept})
        self._releases.update(releases)
        strands = strands_of(block)
        if len(strands) == 1:
            self._sequence(out, strands[0][0])
        else:
            table = ", ".join(f"({self._piece(nodes).name}, {after})" for nodes, after in strands)
            out.line(out.waiting(f"step.run_strands(frame, [{table}])"))
        return remaining

    def _sequence(self, out: Writer, nodes: list[Node]) -> None:
        chunks = _chunks(nodes)
        if len(chunks) == 1 and out.depth <= _MAX_INDENTATION and len(out.lines) <= _MAX_LINES_BEFORE_A_BLOCK:
            for node in nodes:
                self._node(out, node)
            return
        for chunk in filter(None, chunks):
            piece = self._piece(chunk)
            call = f"{piece.name}(step, frame)"
            out.line(out.waiting(call) if piece.waits else call)

    def _piece(self, nodes: list[Node]) -> Writer:
        piece = Writer(self._names.fresh("piece"), "step, frame")
        self._pieces.append(piece)
        piece.line(_CHECK_CANCELLED)
        self._sequence(piece, nodes)
        return piece

    # Nodes

    def _node(self, out: Writer, node: Node) -> None:
        costly = node.op._def.costly and node.type not in ("_Send", "_Recv")
        if not self._alone and (node.blocks or costly):
            out.line("step.flush()")
        if costly:
            out.line(_CHECK_CANCELLED)
        released = self._releases.get(node, [])
        if node.type == "While":
            self._loop(out, node)
        elif node.type in ("If", "Case"):
            self._branches(out, node)
        else:
            released = self._compute(out, node, released)
        self._release(out, released)

    def _compute(self, out: Writer, node: Node, released: list[Value]) -> list[Value]:
        """Write a node that is no cond or loop. Returns what is then left to release."""
        if node.type == "_Fused":
            runner = FusedOps if node.device_type == "CPU" else KERNELS[node.type, node.device_type].function
            call = self._hot_call(runner(), node.attrs["body"], node.inputs)
        elif node.type == "_Recorded":
            runner = KERNELS[node.type, node.device_type].function
            call = self._hot_call(runner(node.attrs["written"]), node.attrs["body"], node.inputs, "step, ")
        else:
            return released if node.type == "NoOp" else self._call(out, node, released)
        out.line(f"{self._listed(node.outputs)}, = {call}" if node.outputs else call, node.op)
        return released

    def _call(self, out: Writer, node: Node, released: list[Value]) -> list[Value]:
        """Write a call of the node's kernel. Returns what is then left to release."""
        kernel = KERNELS.get((node.type, node.device_type))
        if kernel is None:
            raise UnimplementedError(None, node.op, f"There is no {node.device_type} kernel for {describe(node.op)}.")
        arguments = [self._names.of(value) for value in node.inputs]
        if kernel.expression:
            call = kernel.expression.format(*arguments)
        else:
            arguments += [f"{keyword}={self._keyword(node, keyword)}" for keyword in kernel.keywords]
            call = f"{self._names.bind(kernel.function, f'{node.type}_')}({', '.join(arguments)})"
        if kernel.waits:
            call = out.waiting(call)
        if (outputs := set(node.outputs)).issubset(released):
            out.line(call, node.op)
            return [value for value in released if value not in outputs]
        out.line(f"{self._listed(node.outputs)}{',' if kernel.many else ''} = {call}", node.op)
        for value in node.outputs:
            if value.dtype is dtypes.string and not value.sizes:
                # NumPy gives a bare bytes object for one string.
                name = self._names.of(value)
                out.line(f"{name} = {self._names.bind(np.asarray, 'asarray')}({name}, object)", node.op)
        return released

    def _hot_call(self, runner: Callable[..., Any], block: Block, inputs: list[Value], step: str = "") -> str:
        """Write `block` as a function, and return the expression that has `runner` call it or its compiled form."""
        out = Writer(self._names.fresh("fused"), f"{step}arguments")
        out.line(f"[{self._listed(block.parameters)}] = arguments")
        releases, _ = last_uses(block, block.results)
        for node in block.nodes:
            self._release(out, self._compute(out, node, releases[node]))
        out.line(f"return [{self._listed(block.results)}]")
        self._names.program.functions += finish(out, [])
        return f"{self._names.bind(runner, 'hot')}({out.name}, {step}{self._listed(inputs)})"

    def _keyword(self, node: Node, keyword: str) -> str:
        if keyword == "xp" and node.device_type != "CPU":
            return "device_type.xp"
        if keyword in ("xp", "step", "device_type"):
            return keyword
        if keyword == "attrs":
            return self._names.bind(kernel_attrs(node.attrs), "a")
        if keyword == "expected":
            return self._names.bind([(plain_attr(value.dtype), value.sizes) for value in node.outputs], "a")
        if keyword == "stream":
            return self._names.resource(node.op)
        if keyword == "functions":
            return f"[{', '.join(self._function(block) for block in node.blocks)}]"
        return self._names.bind(plain_attr(node.attrs[keyword]), "a")

    def _function(self, block: Block) -> str:
        """Write a function that a kernel can call, and return the expression that binds its captures."""
        defined: set[Value] = set()
        for inner in blocks_within(block):
            defined.update(inner.parameters, (value for node in inner.nodes for value in node.outputs))
        captures = [v for v in used_by([block]) if v not in defined and v.constant is None and v.resource is None]
        name = self._names.fresh("function")
        _Emitter(self._names, alone=True).entry(name, block, captures + block.parameters)
        return f"step.bind({name}, [{self._listed(captures)}])"

    def _branches(self, out: Writer, node: Node) -> None:
        selector, last = self._names.of(node.inputs[0]), len(node.blocks) - 1
        if node.type == "If":
            headers = [f"if {selector}:", "else:"]
        else:  # Python's compiler recurses on each `elif`, so it refuses a long chain of them.
            headers = [*(f"if {selector} == {at}:" for at in range(last)), f"if not 0 <= {selector} < {last}:"]
        for header, branch in zip(headers, node.blocks, strict=True):
            with out.suite(header, node.op):
                remaining = self._block(out, branch)
                self._move(out, node.outputs, branch.results)
                self._release(out, remaining)

    def _loop(self, out: Writer, loop: Node) -> None:
        head, body, *pause = loop.blocks
        names, carried = self._names, len(head.parameters)
        self._move(out, head.parameters, loop.inputs[:carried])
        replays = [names.fresh() for _ in body.parameters]
        for replay, tape in zip(replays, loop.inputs[carried:], strict=True):
            out.line(f"{replay} = reversed({names.of(tape)})", loop.op)
        for tape in loop.outputs[carried:]:
            out.line(f"{names.of(tape)} = []")
        trips, trip = names.fresh(), scalar_trip(loop)
        if pause or trip:
            out.line(f"{trips} = 0")
        with out.suite("while True:", loop.op):
            out.line(_CHECK_CANCELLED)
            left_by_head = self._block(out, head, kept=used_by([body]))
            out.line(f"if not {names.of(head.results[0])}: break", loop.op)
            for parameter, replay in zip(body.parameters, replays, strict=True):
                out.line(f"{names.of(parameter)} = next({replay})", loop.op)
            left_by_body = self._block(out, body)
            for tape, value in zip(loop.outputs[carried:], body.results[carried:], strict=True):
                out.line(f"{names.of(tape)}.append({names.of(value)})")
            self._move(out, head.parameters, body.results[:carried])
            self._release(out, left_by_head + left_by_body + body.parameters)
            if trip:
                out.line(f"{trips} += 1")
                with out.suite(f"if {trips} == {ScalarTrips.INTERVAL}:", loop.op):
                    call = self._hot_call(ScalarTrips(carried), trip, trip.parameters)
                    out.line(f"{trips}, ({self._listed(head.parameters)},) = 0, {call}", loop.op)
            if pause:
                out.line(f"{trips} += 1")
                with out.suite(f"if {trips} % {names.bind(loop.attrs['parallel_iterations'], 'a')} == 0:", loop.op):
                    self._block(out, pause[0])
                    out.line("step.flush()")
        self._move(out, loop.outputs[:carried], head.parameters)
        self._release(out, left_by_head + head.parameters)
        if replays:
            out.line(" = ".join([*replays, "None"]))


def _chunks(nodes: list[Node]) -> list[list[Node]]:
    """Runs of nodes that are short enough for one function. A larger cond or loop is cut up inside."""
    chunks: list[list[Node]] = [[]]
    size = 0
    for node in nodes:
        weight = sum(1 for _ in within(node)) if node.blocks else 1
        if size and size + weight > _MAX_NODES_IN_A_FUNCTION:
            chunks.append([])
            size = 0
        chunks[-1].append(node)
        size += weight
    return chunks
