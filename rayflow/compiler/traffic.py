"""Passes that lessen what crosses between devices, or how long it lies there unused."""

from __future__ import annotations

from collections import defaultdict
from functools import partial

from rayflow.compiler.ir import CONTROL_FLOW, Block, Node, Value, values_used, within
from rayflow.compiler.program import Cut, kernel_attrs
from rayflow.compiler.simulate import value_bytes
from rayflow.graph import dtypes
from rayflow.graph.registry import Effect
from rayflow.kernels.registry import KERNELS
from rayflow.placement.costs import Costs

_MIN_ELEMENTS_TO_COMPRESS = 256
# How much a device may be sent before it has a use for it.
MAX_BYTES_AHEAD = 32 * 2**20


def cut_feeds(step: Block) -> dict[int, Cut]:
    """Have the driver cut a fed batch, so that each device is sent only its part. The parts become parameters."""
    feeds = {value: at for at, value in enumerate(step.parameters)}
    cuts: dict[int, Cut] = {}
    kept = []
    for node in step.nodes:
        if node.type in ("_Part", "_Length") and node.inputs[0] in feeds:
            cut = partial(KERNELS[node.type, "CPU"].function, **kernel_attrs(node.attrs))
            cuts[len(step.parameters)] = cut, feeds[node.inputs[0]]
            (part,) = node.outputs
            part.node = part.device = None
            step.parameters.append(part)
        else:
            kept.append(node)
    step.nodes = kept
    return cuts


def _follower(op_type: str, value: Value, device: int, dtype: dtypes.DType, **attrs: object) -> Node:
    """A node that takes the output of another, in that one's strand."""
    assert value.node is not None
    node = Node(op_type, value.node.op, [value], attrs, device=device, strand=value.node.strand)
    node.add_output(dtype, value.sizes).device = device
    return node


def _plain_nodes(node: Node) -> list[Node]:
    return [inner for inner in within(node) if inner.type not in CONTROL_FLOW]


def compress(step: Block, dtype: dtypes.DType, costs: Costs) -> None:
    """Have large tensors of floats cross as `dtype`, except on their way into an assignment.

    The sender's own ops get the rounded tensor too, or mirrored Variables would drift apart.
    """
    top, crossing = set(step.nodes), {}
    exact: set[Value] = set()
    for node in reversed([inner for outer in step.nodes for inner in _plain_nodes(outer)]):
        if node.type == "Assign" or not exact.isdisjoint(node.outputs):
            exact.update(node.inputs)
        for value in node.inputs:
            if value.node in top and value.device != node.device and value.dtype in (dtypes.float32, dtypes.float64):
                crossing[value] = costs.elements(value.sizes) >= _MIN_ELEMENTS_TO_COMPRESS
    narrow: dict[Value, Value] = {}
    wide: dict[tuple[Value, int], Value] = {}
    nodes = []
    for outer in step.nodes:
        for node in _plain_nodes(outer):
            for at, value in enumerate(node.inputs):
                is_own_read = value.device == node.device and value.node and value.node.effect is Effect.READS
                if value in narrow and not is_own_read:
                    if (value, node.device) not in wide:
                        nodes.append(_follower("_Widen", narrow[value], node.device, value.dtype, SrcT=dtype))
                        nodes[-1].attrs["DstT"], (wide[value, node.device],) = value.dtype, nodes[-1].outputs
                    node.inputs = [*node.inputs[:at], wide[value, node.device], *node.inputs[at + 1 :]]
        nodes.append(outer)
        for value in outer.outputs:
            if crossing.get(value) and value not in exact:
                nodes.append(_follower("_Narrow", value, value.device_or(outer.device), dtypes.uint16, DstT=dtype))
                (narrow[value],) = nodes[-1].outputs
    step.nodes = nodes


def hold_back(step: Block, costs: Costs) -> None:
    """Keep a device that serves one other from sending it much more than it is ready to use.

    A receive comes as late as it can, but what is sent early waits in the receiver's memory. So a tensor past
    `MAX_BYTES_AHEAD` leaves only once an earlier one has been used. A sender with costly work of its own, or with
    several receivers, is left alone, since waiting would hold those up.
    """
    first_uses: dict[int, dict[Value, Node]] = defaultdict(dict)
    receivers: dict[int, set[int]] = defaultdict(set)
    busy = {inner.device for node in step.nodes for inner in within(node) if node.blocks or inner.op._def.costly}
    for node in step.nodes:
        for value in values_used(node):
            if value.node and value.device_or(node.device) not in (node.device, *busy):
                first_uses[value.node.device].setdefault(value, node)
                receivers[value.node.device].add(node.device)
    position = {node: at for at, node in enumerate(step.nodes)}
    releases: dict[Node, list[Node]] = defaultdict(list)
    late: dict[Value, Value] = {}
    for sender, uses in first_uses.items():
        values, oldest, ahead = list(uses) if len(receivers[sender]) == 1 else [], 0, 0
        for at, value in enumerate(values):
            ahead += value_bytes(value, costs)
            while ahead > MAX_BYTES_AHEAD and oldest < at:
                ahead -= value_bytes(values[oldest], costs)
                oldest += 1
            signal, user = uses[values[oldest - 1]], uses[value]
            if oldest and signal.strand == user.strand and position[value.node] < position[signal] < position[user]:  # type: ignore[index]
                release = _follower("Identity", value, sender, value.dtype)
                release.control, release.strand, (late[value],) = (signal,), signal.strand, release.outputs
                releases[signal].append(release)
    for node in (inner for outer in step.nodes for inner in within(outer)) if late else ():
        node.inputs = [value if value.device == node.device else late.get(value, value) for value in node.inputs]
    step.nodes = [each for node in step.nodes for each in (node, *releases.get(node, ()))]
