"""Nodes that call the functions in a graph's library: plain calls, and TensorFlow's functional conds and loops."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import control_dependencies, name_scope
from rayflow.graph.tensors import Operation, Tensor, is_variable
from rayflow.interchange import nodes
from rayflow.interchange.nodes import Node, Source
from rayflow.interchange.signatures import signature_of
from rayflow.interchange.translations import TRANSLATIONS
from rayflow.ops import control
from rayflow.ops.basic import identity
from rayflow.ops.build import constant

CALL_TYPES = frozenset(
    {
        "Case",
        "If",
        "PartitionedCall",
        "StatefulPartitionedCall",
        "StatelessCase",
        "StatelessIf",
        "StatelessWhile",
        "While",
    }
)
# Each call makes a copy of its function, so a small file could ask for any number of ops.
MAX_COPIED_NODES = 200_000
_MAX_DEPTH = 20


class Library:
    """A graph's functions.

    Args:
        build: Builds some nodes, given tensors for some sources. Returns something with `flow.Walk`'s methods.
    """

    def __init__(self, library: Any, build: Callable[[Mapping[str, Node], Mapping[Source, Tensor]], Any]) -> None:
        self.functions = {function.signature.name: function for function in library.function}
        self._build = build
        self._copied = self._depth = 0

    def call(self, node: Node, inputs: list[Tensor]) -> tuple[Sequence[Tensor], Operation] | None:
        """See `building.Caller`."""
        if node.is_own or not (node.type in CALL_TYPES or node.type in self.functions):
            return None
        attrs = node.attrs()
        if node.type in self.functions or node.type.endswith("Call"):
            results = self._inline(attrs.get("f", node.type), inputs)
        elif node.type.endswith("While"):
            results = self._loop(inputs, attrs["cond"], attrs["body"], attrs["parallel_iterations"])
        else:
            names = attrs["branches"] if node.type.endswith("Case") else [attrs["then_branch"], attrs["else_branch"]]
            branches = [functools.partial(self._inline, name, inputs[1:]) for name in names]
            if node.type.endswith("Case"):
                results = control.switch_case(inputs[0], branches)
            else:
                results = control.cond(_truth(inputs[0]), branches[0], branches[1], strict=True)
        *outputs, done = results
        with control_dependencies([done]):
            return [x if is_variable(x) else identity(x) for x in outputs], done.op

    def _inline(self, name: str, arguments: Sequence[Tensor]) -> list[Tensor]:
        """A function's results, and then a tensor that is ready once its effects are."""
        function = self.functions[name]
        self._copied += len(function.node_def) + 1
        if self._copied > MAX_COPIED_NODES or self._depth >= _MAX_DEPTH:
            raise ValueError(f"calls may copy {MAX_COPIED_NODES:,} nodes and nest {_MAX_DEPTH} deep, and these go on")
        protos = {proto.name: proto for proto in function.node_def}
        source = functools.partial(self._source_in, protos)
        parameters = [(parameter.name, 0) for parameter in function.signature.input_arg]
        body = nodes.parse(function.node_def, source)
        for node in body.values():
            node.controls = [name for name in node.controls if name in body]
        self._depth += 1
        with name_scope("call"):
            walk = self._build(body, dict(zip(parameters, arguments, strict=True)))
        self._depth -= 1
        results = [walk.value(source(function.ret[output.name])).tensor for output in function.signature.output_arg]
        with control_dependencies([op for name in function.control_ret.values() for op in walk.awaited(name)]):
            return [*results, constant(True, name="done")]

    def _source_in(self, protos: Mapping[str, Any], text: str) -> Source:
        """In a function, a tensor is a parameter's name, or `node:output:index`."""
        if ":" not in text:
            return text, 0
        name, output, index = text.split(":")
        node = nodes.parse_alone(protos[name])
        if signature := signature_of(node.type):
            counts = {key: len(listed) for key, listed in signature.output_dtypes(node.attrs()).items()}
        else:
            counts = {argument.name: 1 for argument in self.functions[node.type].signature.output_arg}
        return name, sum([*counts.values()][: [*counts].index(output)]) + int(index)

    def _loop(self, inputs: list[Tensor], cond: str, body: str, parallel_iterations: int) -> list[Tensor]:
        # State is passed round such a loop, where a region simply uses it.
        carried = [at for at, x in enumerate(inputs) if not is_variable(x) and x.dtype is not dtypes.resource]

        def among_inputs(values: Sequence[Tensor]) -> list[Tensor]:
            by_place = dict(zip(carried, values, strict=False))
            return [by_place.get(at, x) for at, x in enumerate(inputs)]

        def step(*values: Tensor) -> list[Tensor]:
            results = self._inline(body, among_inputs(values))
            return [*(results[at] for at in carried), results[-1]]

        initial = [*(inputs[at] for at in carried), constant(True)]
        finals = control.while_loop(
            lambda *values: _truth(self._inline(cond, among_inputs(values))[0]),
            step,
            initial,
            shape_invariants=[None] * len(initial),
            parallel_iterations=parallel_iterations,
            return_same_structure=True,
        )
        return [*among_inputs(finals), finals[-1]]


def _truth(tensor: Tensor) -> Tensor:
    return tensor if tensor.dtype is dtypes.bool else TRANSLATIONS["ToBool"].function(tensor)
