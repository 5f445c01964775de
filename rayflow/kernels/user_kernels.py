"""Calling the kernels that users register, which may be wrong in ways that would otherwise show far from them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from typing import Any, TypeAlias

import numpy as np

from rayflow.kernels.copies import to_device
from rayflow.kernels.device_types import DeviceType
from rayflow.kernels.registry import Array

# The dtype and the static shape of each output.
Expected: TypeAlias = Sequence[tuple[np.dtype, tuple[int | None, ...] | None]]


class UserKernel:
    """Calls a user's function on inputs that it cannot change, and checks what it returns."""

    def __init__(self, function: Callable[..., Any], op_type: str, device_type: str) -> None:
        self.title = f"The {device_type} kernel {getattr(function, '__name__', function)} of {op_type}"
        self._function, self._on_host = function, device_type == "CPU"
        parameters = inspect.signature(function).parameters.values()
        self._keywords = {parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY}

    def run(self, *inputs: Array, attrs: dict[str, Any], expected: Expected, device_type: DeviceType) -> list[Array]:
        """The kernel for a function that returns its outputs."""
        return self._checked(self._call(inputs, attrs, device_type), expected, device_type)

    def run_asynchronously(
        self, *inputs: Array, attrs: dict[str, Any], expected: Expected, device_type: DeviceType
    ) -> Generator[Future[Any], None, list[Array]]:
        """The kernel for a function that returns a future of them."""
        future = self._call(inputs, attrs, device_type)
        if not isinstance(future, Future):
            raise TypeError(f"{self.title} must return a concurrent.futures.Future, not a {type(future).__name__}.")
        try:
            yield future
        except GeneratorExit:
            future.cancel()
            raise
        return self._checked(future.result(), expected, device_type)

    def _call(self, inputs: Sequence[Array], attrs: dict[str, Any], device_type: DeviceType) -> Any:
        offered = attrs | {"xp": np if self._on_host else device_type.xp}
        return self._function(*map(_read_only, inputs), **{key: offered[key] for key in self._keywords & {*offered}})

    def _checked(self, result: Any, expected: Expected, device_type: DeviceType) -> list[Array]:
        outputs = [result] if len(expected) == 1 else [] if result is None else result
        if not isinstance(outputs, (list, tuple)) or len(outputs) != len(expected):
            got = f"{len(outputs)} values" if isinstance(outputs, (list, tuple)) else f"a {type(result).__name__}"
            raise ValueError(f"{self.title} returned {got}, but the op has {len(expected)} outputs.")
        checked = [self._output(at, outputs[at], *spec) for at, spec in enumerate(expected)]
        return checked if self._on_host else [to_device(value, device_type=device_type) for value in checked]

    def _output(self, at: int, value: Any, dtype: np.dtype, sizes: Any) -> Array:
        value = np.array(value, object) if type(value) is bytes else value
        if not hasattr(value, "dtype") or not hasattr(value, "shape"):
            raise TypeError(f"{self.title} returned a {type(value).__name__} for output {at}. Return an array.")
        if value.dtype != dtype:
            raise TypeError(
                f"{self.title} returned {value.dtype} for output {at}, but the op declares {dtype}. "
                "Convert it with .astype."
            )
        if sizes is not None and (
            len(sizes) != len(value.shape)
            or any(size not in (None, got) for size, got in zip(sizes, value.shape, strict=True))
        ):
            raise ValueError(
                f"{self.title} returned shape {tuple(value.shape)} for output {at}, but the op's shape rule gave "
                f"{sizes}. Correct one of them."
            )
        return value


def _read_only(value: Array) -> Array:
    if type(value) is np.ndarray:
        value = value.view()
        value.flags.writeable = False
    return value
