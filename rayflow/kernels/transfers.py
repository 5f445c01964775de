"""The two ends of an edge between devices. One that only orders two ops carries no value."""

from collections.abc import Generator
from typing import Any

from rayflow.kernels.registry import Array, kernel


@kernel("_Send")
def send(value: Array = None, *, step: Any, edge: int, target: int) -> None:
    step.send(target, edge, value)


@kernel("_Recv")
def receive(*, step: Any, edge: int, source: int) -> Generator[Any, None, Array]:
    return (yield from step.receive(source, edge))


# Sixteen-bit floats cross as integers, which every transport knows.


@kernel("_Narrow")
def narrow(value: Array, *, DstT: Any) -> Array:  # noqa: N803
    return value.astype(DstT).view("uint16")


@kernel("_Widen")
def widen(value: Array, *, SrcT: Any, DstT: Any) -> Array:  # noqa: N803
    return value.view(SrcT).astype(DstT)
