"""Gathering a step's work for a GPU into one `_Recorded` node, which replays it once its shapes repeat.

What that work needs from the host goes before the node. What has to wait for it, such as a fetch, goes after.
"""

from __future__ import annotations

from rayflow.compiler.ir import Block, Node, Value
from rayflow.compiler.memories import MEASURES
from rayflow.graph import dtypes
from rayflow.graph.registry import Effect
from rayflow.kernels.registry import KERNELS, Replay

# With fewer nodes, copying in and out costs what the graph saves. Larger programs are emitted in pieces.
_NODES = range(8, 5000)


def record(share: Block, device_type: str) -> None:
    """Do it for a share whose nodes have their memories, if it has no loop or cond and never waits for a queue."""
    if any(node.blocks or node.strand for node in share.nodes):
        return
    before, inside, after = _split(share.nodes)
    if sum(node.device_type == device_type for node in inside) not in _NODES:
        return
    made = dict.fromkeys(value for node in inside for value in node.outputs)
    needed = {*share.results, *(value for node in after for value in node.inputs)}
    results = [value for value in made if value in needed]
    taken = dict.fromkeys(v for node in inside for v in node.inputs if v not in made and v.constant is None)
    # A Variable becomes a parameter too, since the recording is made on stand-ins.
    parameters = {value: Value(value.dtype, value.sizes) for value in taken}
    written = {value.resource for node in inside if node.effect is Effect.WRITES for value in node.inputs} - {None}
    attrs = {
        "body": Block(inside, list(parameters.values()), results),
        "written": [at for at, value in enumerate(taken) if value.resource in written],
    }
    for node in inside:
        node.inputs = [parameters.get(value, value) for value in node.inputs]
    whole = Node("_Recorded", inside[-1].op, list(taken), attrs, outputs=results, device_type=device_type)
    share.nodes = [*before, whole, *after]


def _split(nodes: list[Node]) -> tuple[list[Node], list[Node], list[Node]]:
    parts: tuple[list[Node], list[Node], list[Node]] = [], [], []
    before, inside, after = range(3)
    part_of: dict[Value | Node, int] = {}
    # Nodes that have effects keep their order, but for those that only bring something in.
    closed = has_written = False
    for node in nodes:
        members = node.attrs["body"].nodes if node.type == "_Fused" else [node]
        needs = [*node.inputs, *(other for member in members for other in member.control)]
        part, replay = max((part_of.get(item, before) for item in needs), default=before), _replay(node)
        if closed:
            part = after
        elif node.device_type != "CPU" and replay:
            part = max(part, after if has_written and replay is Replay.BETWEEN_GRAPHS else inside)
        elif node.effect is Effect.PURE:
            part = after if part == inside and not _follows_from_shapes(node) else part
        elif part != before or not _brings_in(node):
            part = after if parts[inside] else before
        closed |= part == after and node.effect is not Effect.PURE
        has_written |= part == inside and node.effect is Effect.WRITES
        parts[part].append(node)
        part_of.update(dict.fromkeys([*members, *node.outputs], part))
    return parts


def _replay(node: Node) -> Replay | None:
    kernel = KERNELS.get((node.type, node.device_type))
    return kernel.replay if kernel and _is_numeric(node) else None


def _is_numeric(node: Node) -> bool:
    return all(value.dtype in dtypes.NUMBERS or value.dtype is dtypes.bool for value in (*node.inputs, *node.outputs))


def _follows_from_shapes(node: Node) -> bool:
    """Whether a pure node of the host's gives the same for as long as the shapes and its host's inputs stay."""
    kernel = KERNELS.get((node.type, "CPU"))
    if node.device_type != "CPU" or node.type == "_ToHost" or (kernel and kernel.from_user):
        return False
    return _is_numeric(node)


def _brings_in(node: Node) -> bool:
    """Whether a node with an effect may go before the card's work, which cannot change what it gives."""
    is_host_read = node.effect is Effect.READS and node.device_type == "CPU" and node.type not in MEASURES
    return is_host_read or node.effect is Effect.RANDOM or node.type == "_Recv"
