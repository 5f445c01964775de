"""Starting actors on nodes that may not have rayflow. Its name on PyPI is a stranger's, so the driver sends its own."""

from __future__ import annotations

import functools
import io
import pickle
import sys
import zipfile
from pathlib import Path
from typing import Any

import ray
import ray.cloudpickle

from rayflow.actors import bootstrap

ray.cloudpickle.register_pickle_by_value(bootstrap)

# Every run that is blocked is one call in progress, though it holds no thread.
_Shell: Any = ray.remote(max_restarts=0, max_task_retries=0, max_concurrency=100_000, enable_task_events=False)(  # type: ignore[call-overload]
    bootstrap.Shell
)
work_done_elsewhere: Any = ray.remote(num_cpus=0, max_retries=0)(bootstrap.work_done)


@functools.cache
def _archive() -> bytes:
    """The package's files. Equal files give equal bytes, so a node unpacks them once."""
    package, buffer = Path(__file__).parents[1], io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in sorted(package.rglob("*")):
            if path.is_file() and path.parent.name != "__pycache__":
                archive.writestr(zipfile.ZipInfo(path.relative_to(package.parent).as_posix()), path.read_bytes())
    return buffer.getvalue()


def why_not_started(error: Exception) -> str:
    """The end of Ray's account of a failure in an actor's constructor, which is the exception."""
    return str(error).strip().rpartition("RuntimeError: ")[2]


def new_actor(ships_code: bool, task: Any = None, **options: Any) -> Any:
    """An actor with these options of Ray's, which may not have started yet."""
    version = sys.modules["rayflow"].__version__
    return _Shell.options(**options).remote(version, _archive() if ships_code else None, pickle.dumps(task))
