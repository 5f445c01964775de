"""Noticing actors that have died or frozen. Ray reports a dead one only when it is called, and a hung one never."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rayflow.actors.bootstrap import work_done
from rayflow.actors.device import DeviceAttributes
from rayflow.actors.shipping import work_done_elsewhere
from rayflow.actors.transport import Seat

# Silence is counted in beats and not by the clock, so a laptop that slept has missed only one.
BEAT_SECONDS = 1.0
_SILENT_BEATS_BEFORE_PROBING = 2
_IDLE_PROBES_BEFORE_FROZEN = 3
_SILENT_BEATS_OF_A_NODE = 15
# A kernel that keeps Python's lock keeps its actor from answering, but it uses the processor.
_BUSY_CPU_SECONDS = 0.03


@dataclass
class _Silence:
    """What is known of an actor since it was last asked to answer."""

    ping: Any
    beats: int = 0
    probe: Any = None
    probe_beats: int = 0
    work: float | None = None
    idle_probes: int = 0


class Heartbeat:
    """A thread that watches some actors, and calls `report(index, frozen)` for one that is gone or frozen."""

    def __init__(
        self, seats: Sequence[Seat], devices: Sequence[DeviceAttributes], report: Callable[[int, bool], None]
    ) -> None:
        self._seats, self._devices, self._report = seats, devices, report
        self._own_node = ray.get_runtime_context().get_node_id()
        self._silences: dict[int, _Silence] = {}
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True, name="rayflow heartbeat")
        self._thread.start()

    def stop(self) -> None:
        """Return once it will report no more."""
        self._stopped.set()
        self._thread.join()

    def _beat(self) -> None:
        while not self._stopped.wait(BEAT_SECONDS) and ray.is_initialized():
            for index in range(len(self._seats)):
                try:
                    if self._is_frozen(index):
                        self._report(index, True)
                except ray.exceptions.RayError:
                    self._report(index, False)

    def _is_frozen(self, index: int) -> bool:
        silence = self._silences.get(index)
        if silence is None or _is_ready(silence.ping):
            if silence is not None:
                ray.get(silence.ping)
            self._silences[index] = _Silence(self._seats[index].call("ping"))
            return False
        silence.beats += 1
        if silence.beats >= _SILENT_BEATS_BEFORE_PROBING:
            self._probe(self._devices[index], silence)
        return silence.idle_probes >= _IDLE_PROBES_BEFORE_FROZEN or silence.probe_beats >= _SILENT_BEATS_OF_A_NODE

    def _probe(self, device: DeviceAttributes, silence: _Silence) -> None:
        if device.node == self._own_node:
            work = work_done(device.pid)
        elif silence.probe is None:
            there = NodeAffinitySchedulingStrategy(device.node, soft=False)
            silence.probe = work_done_elsewhere.options(scheduling_strategy=there).remote(device.pid)
            return
        elif _is_ready(silence.probe):
            work, silence.probe, silence.probe_beats = ray.get(silence.probe), None, 0
        else:
            silence.probe_beats += 1
            return
        idle = work is not None and silence.work is not None and work - silence.work < _BUSY_CPU_SECONDS
        silence.work, silence.idle_probes = work, silence.idle_probes + 1 if idle else 0


def _is_ready(call: Any) -> bool:
    return bool(ray.wait([call], timeout=0)[0])
