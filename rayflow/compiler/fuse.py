"""Grouping a device's elementwise ops, so that a group can become one pass over memory once it is hot.

A group is a `_Fused` node, whose attribute `body` is a block with the group's inputs for parameters. It is emitted as a
function that calls the ops' own kernels, so fusing changes no result and errors still name the op.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator

from rayflow.compiler.ir import Block, Node, Value, blocks_within, use_counts
from rayflow.graph import dtypes
from rayflow.graph.registry import Effect

# The ops whose kernels `kernels/native/tracing.py` can follow.
FUSIBLE = frozenset({
    "Abs", "Add", "AddN", "AddV2", "BiasAdd", "Cast", "Ceil", "Cos", "DivNoNan", "Elu", "EluGrad", "Equal", "Exp",
    "Expm1", "Floor", "FloorDiv", "FloorMod", "Greater", "GreaterEqual", "LeakyRelu", "LeakyReluGrad", "Less",
    "LessEqual", "Log", "Log1p", "LogicalAnd", "LogicalNot", "LogicalOr", "Maximum", "Minimum", "Mul", "MulNoNan",
    "Neg", "NotEqual", "Pow", "RealDiv", "Reciprocal", "Relu", "Relu6", "Relu6Grad", "ReluGrad", "Rint", "Rsqrt",
    "Select", "SelectV2", "Selu", "SeluGrad", "Sigmoid", "SigmoidGrad", "Sign", "Sin", "Softplus", "SoftplusGrad",
    "Softsign", "SoftsignGrad", "Sqrt", "Square", "SquaredDifference", "Sub", "Tanh", "TanhGrad",
})  # fmt: skip
_DTYPES = frozenset({dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64, dtypes.uint8, dtypes.bool})
_MAX_NODES = 48
_MAX_INPUTS = 24
# Below these numbers of elements a group, or an op by itself, costs more to call than it saves.
_MIN_ELEMENTS = 32
_MIN_ELEMENTS_ALONE = 8192
# What a size that is not known counts for in that.
_LIKELY_SIZE = 64


def fuse(share: Block) -> None:
    """Fuse in every block of one device's share of a step."""
    uses = use_counts(share)
    for block in blocks_within(share):
        block.nodes = [node for group in _groups(block.nodes) for node in _fused(group, uses)]


def _is_fusible(node: Node) -> bool:
    if node.type not in FUSIBLE or len(node.inputs) > _MAX_INPUTS:
        return False
    if not all(value.dtype in _DTYPES for value in (*node.inputs, *node.outputs)):
        return False
    # The forms below have no compiled code, and would keep their whole group from getting any.
    match node.type:
        case "Cast":
            return not (node.inputs[0].dtype.is_floating and node.outputs[0].dtype.is_integer)
        case "Pow":
            return node.inputs[1].sizes == ()
        case "Select":
            return node.inputs[0].sizes in ((), node.outputs[0].sizes)
        case "BiasAdd":
            return node.attrs["data_format"] != "NCHW"
    return True


def _elements(node: Node) -> float:
    sizes = node.outputs[0].sizes
    return math.inf if sizes is None else math.prod(_LIKELY_SIZE if size is None else size for size in sizes)


def _groups(nodes: list[Node]) -> Iterator[list[Node]]:
    """The nodes in groups, most of them of one. A fusible node is put off until something needs it.

    Open groups never depend on each other: a node joins all those that it uses, or closes them.
    """
    group_of: dict[Node | None, list[Node]] = {}

    def take(members: Iterable[Node | None]) -> Iterator[list[Node]]:
        for member in members:
            if group := group_of.get(member):
                for node in group:
                    del group_of[node]
                yield group

    strand = 0
    for node in nodes:
        # Nothing moves past a write, whose buffer it may pin, nor past a wait or a transfer.
        if node.effect not in (Effect.PURE, Effect.READS) or node.blocks or node.strand != strand:
            yield from take(list(group_of))
            group_of, strand = {}, node.strand
        yield from take(node.control)
        sources = list(take(value.node for value in node.inputs))
        if not _is_fusible(node) or _elements(node) < _MIN_ELEMENTS:
            yield from (*sources, [node])
            continue
        joined: list[Node] = []
        for group in sources:
            if group[0].outputs[0].sizes == node.outputs[0].sizes and len(joined) + len(group) < _MAX_NODES:
                joined += group
            else:
                yield group
        joined.append(node)
        group_of.update(dict.fromkeys(joined, joined))
    yield from take(list(group_of))


def _outside_inputs(nodes: list[Node], defined: Iterable[Value] = ()) -> list[Value]:
    """What the nodes take from elsewhere. Scalar constants are left out, and become part of the code."""
    inside = {*defined, *(value for node in nodes for value in node.outputs)}
    used = dict.fromkeys(value for node in nodes for value in node.inputs)
    return [value for value in used if value not in inside and (value.constant is None or value.constant.ndim)]


def _fused(group: list[Node], uses: Counter[Value]) -> list[Node]:
    last = group[-1]
    if len(group) == 1 and not (_is_fusible(last) and _MIN_ELEMENTS_ALONE <= _elements(last) < math.inf):
        return group
    uses_inside = Counter(value for node in group for value in node.inputs)
    results = [value for node in group for value in node.outputs if uses[value] > uses_inside[value]]
    if not results:
        return group
    inputs = _outside_inputs(group)
    attrs = {"body": Block(group, inputs, results)}
    return [Node("_Fused", last.op, inputs, attrs, Effect.PURE, results, device=last.device, strand=last.strand)]


def scalar_trip(loop: Node) -> Block | None:
    """For a `While` that does only arithmetic on scalars, one trip of it.

    The block takes the loop's variables and then its captures, and gives the predicate and the next values.
    """
    head, body, *pause = loop.blocks
    nodes, results = head.nodes + body.nodes, head.results + body.results
    if any(node.device_type != "CPU" for node in nodes):
        return None
    if pause or body.parameters or len(body.results) != len(head.parameters) or len(nodes) > 4 * _MAX_NODES:
        return None
    if not head.parameters or not all(node.type == "Identity" or _is_fusible(node) for node in nodes):
        return None
    captures = _outside_inputs([*nodes, Node("NoOp", loop.op, results, {})], head.parameters)
    if any(value.sizes != () or value.dtype not in _DTYPES for value in head.parameters + captures):
        return None
    return Block(nodes, head.parameters + captures, results)
