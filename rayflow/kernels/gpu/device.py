"""The GPU as a type of device."""

from __future__ import annotations

import contextlib
import importlib
import os
from collections.abc import Iterator
from typing import Any

from rayflow.kernels import hot
from rayflow.kernels.device_types import DeviceType, register_device_type
from rayflow.kernels.registry import Array

# CuPy keeps pinned memory for reuse, and the system cannot page it out.
_MAX_PINNED_BYTES = 64 << 20


class Gpu(DeviceType):
    """All its work goes to CUDA's default stream, so the card does things in the order in which threads ask."""

    name = "GPU"
    preference = 10
    holds_variables = True
    ray_resource = "GPU"

    @property
    def xp(self) -> Any:  # type: ignore[override]
        import cupy

        return cupy

    def count(self) -> int:
        return self._look()[0]

    def why_absent(self) -> str:
        return self._look()[1]

    def _look(self) -> tuple[int, str]:
        if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
            return 0, "CUDA_VISIBLE_DEVICES hides every GPU. Unset it, or list some."
        try:
            cupy = self.xp
        except ImportError as error:
            problem = "is not installed" if error.name == "cupy" else f"fails to load ({error.__cause__ or error})"
            return 0, f"A GPU needs CuPy, which {problem}. Install it with `pip install 'cupy-cuda12x[ctk]'`."
        try:
            return cupy.cuda.runtime.getDeviceCount(), "CuPy finds fewer cards than that. Check `nvidia-smi`."
        except cupy.cuda.runtime.CUDARuntimeError as error:
            return 0, f"CuPy finds no card ({error}). Install NVIDIA's driver, and check that `nvidia-smi` lists one."

    def to_device(self, array: Array) -> Array:
        # CuPy stages this in pinned memory, so the host need not wait for the card, and may reuse `array` at once.
        with self.xp.cuda.Stream.null:  # Even while a step is being recorded, whose constant it then is.
            return self.xp.array(array, order="C")

    def to_host(self, array: Array) -> Array:
        import cupyx

        if not 0 < array.nbytes <= _MAX_PINNED_BYTES:
            return array.get()
        return array.get(out=cupyx.empty_pinned(array.shape, array.dtype))

    @contextlib.contextmanager
    def scope(self, ordinal: int) -> Iterator[None]:
        cupy = self.xp
        if cupy.ndarray not in hot.accelerators:
            from rayflow.kernels.gpu import fusion

            hot.accelerators[cupy.ndarray] = hot.Accelerator(fusion.in_place, fusion.on_rows)
        with cupy.cuda.Device(ordinal), cupy.cuda.Stream.null:
            yield

    def load_kernels(self) -> None:
        importlib.import_module("rayflow.kernels.gpu.table")


register_device_type(GPU := Gpu())
