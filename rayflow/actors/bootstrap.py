"""The code that a worker runs before it has rayflow. This module travels by value, so it imports none of the rest."""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import io
import os
import pickle
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any


class Shell:
    """The class that Ray knows. It gives its calls to a `DeviceActor`."""

    def __init__(self, version: str, archive: bytes | None, task: bytes) -> None:
        """`archive` is the driver's rayflow, for a node that has none. `task` is a Server's, or None, pickled."""
        if archive is not None and importlib.util.find_spec("rayflow") is None:
            sys.path.append(str(_unpacked(archive)))
        try:
            import rayflow
        except ModuleNotFoundError as error:
            raise RuntimeError(
                f"this node lacks {error.name}, which rayflow needs. Install it there, or list it under `pip` in the "
                "job's runtime environment."
            ) from None
        if rayflow.__version__ != version:
            raise RuntimeError(
                f"the driver has rayflow {version}, and this node has {rayflow.__version__} in {rayflow.__path__[0]}. "
                "Install the same version on both, or remove the node's so that the driver's is shipped."
            )
        from rayflow.actors.actor import DeviceActor

        self._actor = DeviceActor(pickle.loads(task))

    async def call(self, session: int, method: str, *args: Any) -> Any:
        """See `DeviceActor.call`."""
        return await self._actor.call(session, method, *args)


def _unpacked(archive: bytes) -> Path:
    """A folder of this user's alone, with the archive's files. The actors of a node share it."""
    cache = Path.home() / ".cache" / "rayflow"
    folder = cache / f"code-{hashlib.sha256(archive).hexdigest()[:24]}"
    if not folder.exists():
        cache.mkdir(0o700, parents=True, exist_ok=True)
        draft = tempfile.mkdtemp(dir=cache)
        zipfile.ZipFile(io.BytesIO(archive)).extractall(draft)
        with contextlib.suppress(OSError):  # Another actor was first.
            os.rename(draft, folder)
        shutil.rmtree(draft, ignore_errors=True)
    return folder


def work_done(pid: int) -> float | None:
    """A process's CPU time. None if it is waiting for a disk, which is work too."""
    import psutil

    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_DISK_SLEEP else sum(process.cpu_times()[:2])
    return 0.0
