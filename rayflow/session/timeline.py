"""TF1's `timeline`: a traced run as a Chrome trace, or in a notebook as a picture."""

from __future__ import annotations

import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rayflow.session.drawing import CHARACTER_WIDTH, Picture, bytes_text, colour, short_device

__all__ = ["Timeline"]

# The ops whose time is spent waiting for data, by the beginnings of their types.
_WAITS = ("_Recv", "QueueDequeue", "QueueEnqueue", "IteratorGetNext")
_FILLS = {"kernel": colour(0), "transfer": colour(1), "wait": "#eeeeee"}
_WIDTH, _ROW, _MARGIN = 900, 26, 10


@dataclass
class _Event:
    device: int
    name: str
    op: str
    inputs: list[str]
    start: int
    end: int
    bytes: int
    # Events of one device that overlap, and do not nest, are in different lanes.
    lane: int = 0

    @property
    def category(self) -> str:
        return "transfer" if self.op == "_Send" else "wait" if self.op.startswith(_WAITS) else "kernel"

    @property
    def title(self) -> str:
        verb = {"_Send": "send", "_Recv": "receive"}.get(self.op)
        return f"{verb} {bytes_text(self.bytes)}" if verb else self.op


def _event(device: int, stats: Any) -> _Event:
    op, _, inputs = stats.timeline_label.rpartition(" = ")[2].removesuffix(")").partition("(")
    start, size = stats.all_start_micros, sum(used.total_bytes for used in stats.memory)
    sources = inputs.split(", ") if inputs else []
    return _Event(
        device, stats.node_name, op or stats.node_name, sources, start, start + stats.all_end_rel_micros, size
    )


def _assign_lanes(events: list[_Event]) -> None:
    lanes: list[list[int]] = []  # In each, when the events that are open end.
    for event in events:
        for ends in lanes:
            while ends and ends[-1] <= event.start:
                ends.pop()
        event.lane = next((at for at, ends in enumerate(lanes) if not ends or event.end <= ends[-1]), len(lanes))
        if event.lane == len(lanes):
            lanes.append([])
        lanes[event.lane].append(event.end)


class Timeline:
    """The `step_stats` of a `RunMetadata`, with a row for each device. `graph` is not needed."""

    def __init__(self, step_stats: Any, graph: Any = None) -> None:
        if not hasattr(step_stats, "dev_stats"):
            raise TypeError(f"Timeline takes run_metadata.step_stats, not a {type(step_stats).__name__}.")
        self._devices = [stats.device for stats in step_stats.dev_stats]
        self._rows = [
            sorted((_event(at, node) for node in stats.node_stats), key=lambda event: (event.start, -event.end))
            for at, stats in enumerate(step_stats.dev_stats)
        ]
        for row in self._rows:
            _assign_lanes(row)

    def generate_chrome_trace_format(
        self, show_dataflow: bool = True, show_memory: bool = False, op_time: str = "schedule"
    ) -> str:
        """JSON for chrome://tracing or Perfetto.

        Args:
            show_dataflow: Draw an arrow for each transfer between devices.
            show_memory: Add a curve of the bytes of each device's tensors that are still to be used.
            op_time: It cannot change a result: an op has one span.
        """
        events: list[dict[str, Any]] = []
        for device, (name, row) in enumerate(zip(self._devices, self._rows, strict=True)):
            events.append({"ph": "M", "name": "process_name", "pid": device, "args": {"name": name}})
            for event in row:
                inputs = {f"input{at}": source for at, source in enumerate(event.inputs)}
                args = {"name": event.name, "op": event.op, "bytes": event.bytes, **inputs}
                span = {"ts": event.start, "dur": event.end - event.start, "pid": device, "tid": event.lane}
                events.append({"ph": "X", "name": event.title, "cat": event.category, **span, "args": args})
            for time, size in _memory(row) if show_memory else ():
                events.append({"ph": "C", "name": "memory", "pid": device, "ts": time, "args": {"bytes": size}})
        for number, (send, receive) in enumerate(self._transfers() if show_dataflow else ()):
            arrow = {"name": send.name, "cat": "transfer", "id": number}
            events.append({"ph": "s", **arrow, "pid": send.device, "tid": send.lane, "ts": send.start})
            events.append(
                {"ph": "f", "bp": "e", **arrow, "pid": receive.device, "tid": receive.lane, "ts": receive.end}
            )
        return json.dumps({"traceEvents": events})

    def _transfers(self) -> Iterator[tuple[_Event, _Event]]:
        """Each send with its receive. In a loop, an edge is used many times, in order."""
        sends, receives = defaultdict(list), defaultdict(list)
        for event in itertools.chain(*self._rows):
            if event.op == "_Send":
                sends[event.name].append(event)
            elif event.op == "_Recv" and event.inputs:
                receives[event.inputs[0]].append(event)
        for name in sends:
            yield from zip(sends[name], receives[name], strict=False)

    def _repr_svg_(self) -> str | None:
        events = list(itertools.chain(*self._rows))
        if not events:
            return None
        start = min(event.start for event in events)
        micros = max(max(event.end for event in events) - start, 1)
        names = list(map(short_device, self._devices))
        left = 2 * _MARGIN + CHARACTER_WIDTH * max(map(len, names))
        lanes = [1 + max((event.lane for event in row), default=0) for row in self._rows]
        *tops, bottom = itertools.accumulate((count * _ROW + 2 * _MARGIN for count in lanes), initial=_MARGIN)
        picture = Picture(left + _WIDTH + _MARGIN, bottom + _MARGIN)

        def corner(event: _Event, time: int) -> tuple[float, float]:
            return left + _WIDTH * (time - start) / micros, tops[event.device] + event.lane * _ROW

        for name, top in zip(names, tops, strict=True):
            picture.add("text", name, x=_MARGIN, y=top + 17)
        for event in events:
            (x, y), width = corner(event, event.start), _WIDTH * (event.end - event.start) / micros
            if width >= 0.5:
                tip = f"{event.name}: {event.title}, {event.end - event.start} µs"
                box = {"x": x, "y": y, "width": width, "height": _ROW, "stroke": "white", "stroke_width": 0.5}
                picture.add("rect", None, tip, fill=_FILLS[event.category], **box)
            if width > CHARACTER_WIDTH * len(event.title) + 2 and event.op not in ("While", "If", "Case"):
                picture.add("text", event.title, x=x + 1, y=y + 17)
        for send, receive in itertools.islice(self._transfers(), _WIDTH):
            (x1, y1), (x2, y2) = corner(send, send.start), corner(receive, receive.end)
            ends = {"x1": x1, "y1": y1 + _ROW * (y1 < y2), "x2": x2, "y2": y2 + _ROW * (y2 < y1)}
            picture.add("line", None, f"{send.name}: {bytes_text(send.bytes)}", stroke="#d95f02", **ends)
        picture.add("text", "Blue: kernels. Grey: waits. Orange: transfers.", x=left, y=bottom)
        picture.add("text", f"{micros / 1000:.3g} ms", x=left + _WIDTH, y=bottom, text_anchor="end")
        return str(picture)


def _memory(row: list[_Event]) -> Iterator[tuple[int, int]]:
    """When the bytes change that ops have given and others are still to use, and to what."""
    changes: Counter[int] = Counter()
    last_use: dict[str, int] = {}
    for event in reversed(row):
        if event.op != "_Send":
            changes[event.start] += event.bytes
            changes[last_use.pop(event.name, event.end)] -= event.bytes
        for name in event.inputs:
            last_use.setdefault(name, event.end)
    times = sorted(changes)
    return zip(times, itertools.accumulate(changes[time] for time in times), strict=True)
