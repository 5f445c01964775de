"""Kernels, by op type and device type.

A kernel is a function. Its positional arguments are the op's inputs: arrays, which it must not change,
NumPy scalars for rank 0, or resources. It returns its output, or a sequence if the op's type can have
several (see `many`). It may return an input or a view of one. Its keyword-only arguments name what else it wants:

- any attribute of the op, with dtypes as NumPy's and shapes as tuples;
- `xp`, the device's array module, and `device_type`, its `DeviceType`;
- `attrs`, all the attributes, and `expected`, the dtype and static shape of each output;
- `step`, the running step (`StepContext`);
- `stream`, the op's `RandomStream`;
- `functions`, a callable for each function that the op owns (`RegionFunction`).

A kernel that may have to wait is a generator: it yields a `concurrent.futures.Future` and is resumed when
that is done. If the step is cancelled first, the `yield` raises GeneratorExit.

The kernel of a resource op is the `Resource`'s constructor. It may also ask for `name` and `device`.

A ValueError, IndexError or TypeError reaches the user as InvalidArgumentError, and an OSError as its
counterpart. The session adds the op, the device and the user's line, so a message gives cause and remedy.
"""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Protocol, TypeAlias, TypeVar

Array: TypeAlias = Any
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Replay(enum.Enum):
    """How a GPU's kernel takes part in a recorded step. One that has neither is left out of the recording."""

    IN_A_GRAPH = "only launches work, which follows from its inputs' shapes and from those on the host"
    BETWEEN_GRAPHS = "is called again on each replay, changes no Variable, and gives outputs of the same shapes"


@dataclass(frozen=True)
class Kernel:
    """A kernel, and what the compiler needs to call it."""

    function: Callable[..., Any]
    keywords: tuple[str, ...]
    waits: bool
    many: bool
    expression: str | None
    host_inputs: tuple[int, ...] = ()
    from_user: bool = False
    replay: Replay | None = None


KERNELS: dict[tuple[str, str], Kernel] = {}
# The ops for which a user has registered a kernel that waits.
ASYNCHRONOUS: set[str] = set()


def kernel(
    *op_types: str,
    device_type: str = "CPU",
    many: bool = False,
    expression: str | None = None,
    host_inputs: Sequence[int] = (),
    from_user: bool = False,
) -> Callable[[_Function], _Function]:
    """A decorator that registers a kernel.

    Args:
        op_types: The ops that it runs.
        device_type: Where.
        many: It returns a sequence even when the op has one output, as Split's does.
        expression: The same computation as Python source, such as `{0} + {1}`, to be used in place of a call.
        host_inputs: The positions of the inputs that it wants in the host's memory, and not the device's.
        from_user: It runs only in a step, and on its device even where the host would be quicker.
    """

    def register(function: _Function) -> _Function:
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except ValueError:  # Some built-in functions have no signature.
            parameters = []
        keywords = tuple(p.name for p in parameters if p.kind is p.KEYWORD_ONLY and p.default is p.empty)
        waits = inspect.isgeneratorfunction(function)
        found = Kernel(function, keywords, waits, many, expression, tuple(host_inputs), from_user)
        KERNELS.update({(op_type, device_type): found for op_type in op_types})
        return function

    return register


def share_kernels(device_type: str, op_types: Iterable[str], host_inputs: Sequence[int] = ()) -> None:
    """Let another type of device run the CPU's kernels of these ops, on its own arrays."""
    for op_type in op_types:
        KERNELS[op_type, device_type] = replace(KERNELS[op_type, "CPU"], host_inputs=tuple(host_inputs))


class Wait(Future[Any]):
    """A future that can say what it stands for, when a run times out or stalls."""

    def __init__(self, explain: Callable[[], str]) -> None:
        super().__init__()
        self.explain = explain


class DeviceContext(Protocol):
    """What kernels and resources may ask of their device."""

    name: str
    seed: int

    def call_driver(self, function: Any, *args: Any, element: int | None = None) -> Future[Any]:
        """Call a `DriverFunction` attribute in the driver's process. `element` is the step's, for a replay."""

    def find_resource(self, container: str, name: str) -> Any:
        """The resource of this name, or None."""


class StepContext(Protocol):
    """What a kernel may ask of the running step."""

    # In a dataset's function, the index of the element that it was called for.
    element: int | None
    # Notes that last for this step alone.
    scratch: dict[Any, Any]
    cancelled: bool

    def stop(self) -> NoReturn:
        """End a step that is `cancelled`."""

    @property
    def device(self) -> DeviceContext:
        """The device that runs it."""


class RegionFunction(Protocol):
    """A compiled function of the graph. It stays valid after its step, and any thread may call it."""

    def __call__(self, *args: Array, element: int = 0) -> list[Array]:
        """Run it to the end. `element` takes the place of the count in its random ops."""
