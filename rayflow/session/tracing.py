"""Recording when each node of a step ran, and writing that into a `RunMetadata`."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rayflow.compiler.ir import Block, Node, Value
from rayflow.compiler.probes import add_timers
from rayflow.kernels.registry import Array


class Span(NamedTuple):
    """One run of one node. The times are nanoseconds on its machine's clock."""

    node: Node
    began: int
    ended: int
    bytes: int


class Tracer:
    """Adds timers to the shares of one step as they are compiled, and later reads what those give."""

    def __init__(self, step: Block) -> None:
        self._step = step
        self._nodes: dict[int, list[Node]] = {}

    def __call__(self, device: int, share: Block) -> None:
        """Time a device's share. Its records become one more result of the step."""
        if share.nodes:
            self._nodes[device] = add_timers(share)
            self._step.results = [*self._step.results, share.results[-1]]

    def spans(self, results: Sequence[Array]) -> dict[int, list[Span]]:
        """What ran on each device, given all the results of one run."""
        tables = results[len(results) - len(self._nodes) :]
        return {
            device: [Span(nodes[label], *rest) for label, *rest in records.tolist()]
            for (device, nodes), records in zip(self._nodes.items(), tables, strict=True)
        }


def kernel_seconds(spans: dict[int, list[Span]]) -> dict[str, float]:
    """The median time of each op that ran as a kernel, by name. Fused ops share theirs, and waits are left out."""
    times = defaultdict(list)
    for span in itertools.chain(*spans.values()):
        nodes = span.node.attrs["body"].nodes if span.node.type == "_Fused" else [span.node]
        for node in nodes:
            # A GPU's kernel runs on after its call has returned.
            if node.type == node.op.type and node.device_type == "CPU" and not node.blocks and not node.blocking:
                times[node.op.name].append((span.ended - span.began) / 1e9 / len(nodes))
    return {name: float(np.median(found)) if len(found) > 1 else found[0] for name, found in times.items()}


def write_step_stats(spans: dict[int, list[Span]], devices: Sequence[str], step_stats: Any) -> None:
    """Fill a `StepStats` message as TensorFlow does, for `timeline.Timeline` and for TensorBoard's graph page."""
    step_stats.Clear()
    for device, found in spans.items():
        stats = step_stats.dev_stats.add(device=devices[device])
        names = {value: _name(span.node) for span in found for value in span.node.outputs}
        for span in sorted(found, key=lambda span: (span.began, -span.ended)):
            start, name = span.began // 1000, _name(span.node)
            micros = span.ended // 1000 - start
            entry = stats.node_stats.add(
                node_name=name,
                all_start_micros=start,
                op_end_rel_micros=micros,
                all_end_rel_micros=micros,
                timeline_label=f"{name} = {_kind(span.node)}({', '.join(_sources(span.node, names))})",
            )
            if span.bytes:
                entry.memory.add(allocator_name="rayflow", total_bytes=span.bytes)


def _name(node: Node, end: str | None = None) -> str:
    is_transfer = node.type in ("_Send", "_Recv")
    return f"{node.op.name}/{end or node.type}_{node.attrs['edge']}" if is_transfer else node.op.name


def _kind(node: Node) -> str:
    return "+".join(inner.type for inner in node.attrs["body"].nodes) if node.type == "_Fused" else node.type


def _sources(node: Node, names: dict[Value, str]) -> Iterator[str]:
    if node.type == "_Recv":
        yield _name(node, "_Send")
    yield from dict.fromkeys(names[value] for value in node.inputs if value in names)
