"""What a session asks of the place where its devices live."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from rayflow.actors.device import DeviceAttributes
from rayflow.actors.failures import Blocked
from rayflow.compiler.program import Program, ResourceSpec
from rayflow.kernels.registry import Array
from rayflow.kernels.resources import State

# Called now and then while a run waits, with a way to ask what for. What it raises ends the run.
Watch: TypeAlias = Callable[[Callable[[], list[Blocked]]], None]


class Host(Protocol):
    """A session's devices, which are known by their positions. Failures are raised as RunError."""

    devices: list[DeviceAttributes]

    def load(self, programs: Mapping[int, Program]) -> Any:
        """Register one step's programs. They are dropped when the returned handle is."""

    def run(
        self, loaded: Any, feeds: Sequence[Array], timeout: float | None, watch: Callable[[], Watch], times: int = 1
    ) -> list[Array]:
        """Run a step, `times` in a row if it has one device, and return the fetched values, which may be shared.

        `watch` is called for a `Watch` only if the step turns out to wait.
        """

    def snapshot(self, specs: Mapping[int, Sequence[ResourceSpec]]) -> dict[int, list[State]]:
        """The states of resources, by device."""

    def restore(self, specs: Mapping[int, Sequence[ResourceSpec]], states: Mapping[int, Sequence[State]]) -> None:
        """Return resources to their states."""

    def close(self) -> None:
        """Cancel the runs in progress and give up the devices."""
