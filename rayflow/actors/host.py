"""What a session asks of the place where its devices live."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

from rayflow.actors.device import Device, DeviceAttributes
from rayflow.actors.failures import Blocked
from rayflow.actors.step import Standstill
from rayflow.compiler.program import Program
from rayflow.kernels.registry import Array

# Called now and then while a run waits, with a way to ask what for. What it raises ends the run.
Watch: TypeAlias = Callable[[Callable[[], list[Blocked]]], None]
# Something to do with a device, in its own process. It travels by cloudpickle.
DeviceCall: TypeAlias = Callable[[Device], Any]


@dataclass(frozen=True)
class HostOptions:
    """What the user asked for. A zero leaves the choice to the host."""

    target: str
    names: Sequence[str]
    threads: int
    start_seconds: float
    replacement_seconds: float
    recovers: bool
    seed: int
    # By name, a device's number among those of its type that its process sees. By default 0.
    ordinals: Mapping[str, int] = field(default_factory=dict)


class Host(Protocol):
    """A session's devices, which are known by their positions. Failures are raised as RunError."""

    names: Sequence[str]

    @property
    def seed(self) -> int:
        """For the random ops that have no seed. A new device gets it."""

    @property
    def devices(self) -> list[DeviceAttributes]:
        """Where each is."""

    @property
    def losses(self) -> list[str]:
        """What became of the devices that are known to be lost."""

    def reseed(self, seed: int) -> None:
        """Change `seed`, on the devices too."""

    def load(self, programs: Mapping[int, Program]) -> Any:
        """Register one step's programs. They are dropped when the returned handle is."""

    def run(
        self, loaded: Any, feeds: Sequence[Array], timeout: float | None, watch: Callable[[], Watch], times: int = 0
    ) -> list[Array]:
        """Run a step, and return the fetched values, which may be shared.

        A queue runner gives `times`, and its step is run that often in a row if it has one device.
        `watch` is called for a `Watch` only if the step turns out to wait.
        """

    def standstills(self) -> dict[int, list[Standstill]]:
        """For each thread whose run is waiting on all the devices that have not finished it, how."""

    def on_devices(self, calls: Mapping[int, DeviceCall]) -> dict[int, Any]:
        """Make a call on each of some devices, side by side, and return the results."""

    def tell_devices(self, calls: Mapping[int, DeviceCall]) -> None:
        """Like `on_devices`, without waiting and whatever comes of it."""

    def revive(self, keep_state: bool) -> None:
        """Replace the lost devices with empty ones. Unless `keep_state`, the others start empty too."""

    def close(self, waits: bool = False) -> None:
        """Cancel the runs in progress and give up the devices. A garbage collection must not ask it to wait."""
