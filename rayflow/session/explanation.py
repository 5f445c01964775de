"""What `Session.explain` returns, as text and as a picture."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from rayflow.placement.costs import LIKELY_TRIPS
from rayflow.session.drawing import CHARACTER_WIDTH, Picture, bytes_text, colour, short_device

# A device's name, and a scope.
Box: TypeAlias = tuple[str, str]

_LISTED = 5
_MAX_ROUTES = 16
_ROW, _BOX_HEIGHT, _GAP, _TOP, _MAX_LABEL = 38, 24, 130, 34, 40


class DeviceUse(NamedTuple):
    """One device's part of a step. `scopes` counts its ops, and `peak_bytes` is the most that its tensors hold."""

    scopes: Counter[str]
    variable_bytes: int
    constant_bytes: int
    peak_bytes: int


class Transfer(NamedTuple):
    """An op's output on its way to another device. One without bytes only says that the op has run."""

    op: str
    source: str
    target: str
    bytes: int
    is_in_control_flow: bool


@dataclass(repr=False)
class Explanation:
    """The plan of one step. `str` gives its text, and a notebook draws it."""

    predicted_seconds: float
    devices: dict[str, DeviceUse] = field(default_factory=dict)
    transfers: list[Transfer] = field(default_factory=list)
    # The names of the ops that were computed while compiling, that have a twin, that gave way to others, and that
    # run as one loop.
    folded: list[str] = field(default_factory=list)
    shared: list[str] = field(default_factory=list)
    rewritten: list[str] = field(default_factory=list)
    fused: list[list[str]] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)
    # In the order in which they start to run, and the bytes between them.
    scopes: list[str] = field(default_factory=list)
    edges: dict[tuple[Box, Box], int] = field(default_factory=dict)
    # What the figures rest on.
    is_measured: bool = False
    open_size: int | None = None
    has_loops: bool = False

    def __repr__(self) -> str:
        ops = sum(use.scopes.total() for use in self.devices.values())
        return f"<Explanation of {_counted(ops, 'op')} on {_counted(len(self.devices), 'device')}>"

    def __str__(self) -> str:
        return "\n".join([*self._device_lines(), *self._transfer_lines(), *self._rewrite_lines(), *self._last_lines()])

    def _device_lines(self) -> Iterator[str]:
        for name, use in self.devices.items():
            yield (
                f"{short_device(name)}: {_counted(use.scopes.total(), 'op')}. Memory: {bytes_text(use.variable_bytes)} "
                f"of Variables, {bytes_text(use.constant_bytes)} of constants, up to {bytes_text(use.peak_bytes)} of "
                "tensors."
            )
            yield from (f"{count:>9,}  {scope}" for scope, count in use.scopes.items())

    def _transfer_lines(self) -> Iterator[str]:
        routes = defaultdict(list)
        for transfer in sorted(self.transfers, key=lambda transfer: -transfer.bytes):
            routes[short_device(transfer.source), short_device(transfer.target)].append(transfer)
        yield f"Between devices: {_total(self.transfers) if routes else 'nothing'}."
        for (source, target), transfers in list(routes.items())[:_MAX_ROUTES]:
            yield f"  {source} -> {target}: {_total(transfers)}"
            for transfer in transfers[:_LISTED]:
                when = ", each time its loop or branch runs" if transfer.is_in_control_flow else ""
                yield f"{bytes_text(transfer.bytes):>14}  {transfer.op}{when}"
        if len(routes) > _MAX_ROUTES:
            yield f"  and {len(routes) - _MAX_ROUTES} more pairs of devices"

    def _rewrite_lines(self) -> Iterator[str]:
        yield f"Folded into constants: {_listed(self.folded)}."
        yield f"Shared with an equal op: {_listed(self.shared)}."
        if self.rewritten:
            yield f"Rewritten away: {_listed(self.rewritten)}."
        loops = f", as {_counted(len(self.fused), 'loop')}" if self.fused else ""
        yield f"Fused: {_listed([name for group in self.fused for name in group])}{loops}."

    def _last_lines(self) -> Iterator[str]:
        basis = "a traced run" if self.is_measured else "estimated costs"
        yield f"Predicted step time: {self.predicted_seconds * 1000:,.2f} ms, from {basis}."
        if self.open_size is not None:
            yield f"A size that the graph leaves open counts as {self.open_size}."
        if self.has_loops:
            yield f"A loop counts as {LIKELY_TRIPS} trips."
        for name, source in self.sources.items():
            yield f"\n# {short_device(name)}\n{source}"

    def _repr_svg_(self) -> str:
        """A column for each device, and a row for each scope."""
        labels = {
            (device, scope): _clipped(scope) + (f" ({count:,})" if count > 1 else "")
            for device, use in self.devices.items()
            for scope, count in use.scopes.items()
        }
        width = CHARACTER_WIDTH * max(map(len, [*labels.values(), *map(short_device, self.devices)])) + 12
        lefts = {device: _GAP / 2 + at * (width + _GAP) for at, device in enumerate(self.devices)}
        middles = {scope: _TOP + (at + 0.5) * _ROW for at, scope in enumerate(self.scopes)}
        picture = Picture(len(lefts) * (width + _GAP), _TOP + len(middles) * _ROW + 8)
        for (source, target), size in self.edges.items():
            if source in labels and target in labels:
                start, end = ((lefts[device], middles[scope]) for device, scope in (source, target))
                _draw_edge(picture, start, end, width, bytes_text(size))
        for at, (device, use) in enumerate(self.devices.items()):
            centre = lefts[device] + width / 2
            picture.add("text", short_device(device), x=centre, y=20, text_anchor="middle", font_weight="bold")
            for scope in use.scopes:
                box = {"x": lefts[device], "y": middles[scope] - _BOX_HEIGHT / 2, "width": width, "height": _BOX_HEIGHT}
                picture.add("rect", None, scope, rx=5, fill=colour(at), **box)
                picture.add("text", labels[device, scope], x=centre, y=middles[scope] + 4, text_anchor="middle")
        return str(picture)


def _draw_edge(picture: Picture, start: tuple[float, float], end: tuple[float, float], width: float, size: str) -> None:
    """An arrow between two boxes, given the middles of their left sides. Within a column it is an arc."""
    (x1, y1), (x2, y2) = start, end
    crosses = x1 != x2
    x1, x2, inward = x1 + width * (x1 < x2), x2 + width * (x2 < x1), -1 if x2 < x1 else 1
    reach = _GAP / 2 if crosses else min(_GAP / 2, 12 + abs(y2 - y1) / 6)
    stroke = "#d95f02" if crosses else "#999999"
    y1, y2, outward = y1 + 4, y2 - 4, inward if crosses else -1
    curve = f"M{x1},{y1} C{x1 + outward * reach},{y1} {x2 - inward * reach},{y2} {x2},{y2}"
    picture.add("path", None, size, d=curve, fill="none", stroke=stroke)
    picture.add("path", d=f"M{x2},{y2} l{-6 * inward},-3 v6 z", fill=stroke)
    if crosses:
        picture.add("text", size, x=(x1 + x2) / 2, y=(y1 + y2) / 2 + 6 - 8 * inward, text_anchor="middle", fill=stroke)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _total(transfers: list[Transfer]) -> str:
    return f"{bytes_text(sum(transfer.bytes for transfer in transfers))} in {_counted(len(transfers), 'transfer')}"


def _listed(names: list[str]) -> str:
    shown = ", ".join(names[:_LISTED]) + (", ..." if len(names) > _LISTED else "")
    return f"{_counted(len(names), 'op')} ({shown})" if names else "nothing"


def _clipped(scope: str) -> str:
    return scope if len(scope) <= _MAX_LABEL else "…" + scope[1 - _MAX_LABEL :]
