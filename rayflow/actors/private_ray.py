"""Starting a Ray for this process alone, which listens on 127.0.0.1 and contacts nothing."""

from __future__ import annotations

import atexit
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import ray
from ray._private import node, ray_constants, utils, worker

from rayflow.actors import reaper

# Ray's own processes read these. The first makes the node's address 127.0.0.1, on every system.
_SETTINGS = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",
    # Ray's workers otherwise yield to every other program, and on a busy machine hardly start.
    "RAY_worker_niceness": "0",
}
# Ray's sockets lie 90 characters below the folder for temporary files, and the path of a socket may have 103.
_MAX_PARENT_LENGTH = 12


def start() -> None:
    """Start it. On Linux its processes end with the thread that calls this, so call it from one that stays."""
    parent = tempfile.gettempdir()
    if len(parent) > _MAX_PARENT_LENGTH and os.name == "posix":
        parent = "/tmp"
    folder = tempfile.mkdtemp(prefix="rayflow-", dir=parent)
    helpers: list[subprocess.Popen[bytes]] = []
    atexit.register(_stop, folder, os.getpid(), helpers)
    environment = dict(os.environ)
    with ExitStack() as settings:
        settings.callback(_set_environment, environment)
        os.environ.update(_SETTINGS, PYTHONPATH=os.pathsep.join(_import_path()))
        # This process has read two of the settings already, when it imported Ray.
        settings.enter_context(mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        settings.enter_context(mock.patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        # Even with the dashboard and usage statistics off, this server asks three clouds' metadata addresses.
        settings.enter_context(mock.patch.object(node.Node, "start_api_server"))
        # Seconds of the start would go on an autoscaler, and on a job agent that takes a fixed port from `ray start`.
        settings.enter_context(mock.patch.object(node.Node, "start_monitor"))
        settings.enter_context(mock.patch.object(utils, "get_dashboard_dependency_error", ImportError))
        # The session reports a lost actor itself, in the terms of its devices.
        settings.enter_context(mock.patch.object(worker, "listen_error_messages", lambda *args: None))
        # Ray opens the folder that it is given to everyone, so it gets one inside ours.
        inner = os.path.join(folder, "r")
        ray.init(address="local", include_dashboard=False, num_gpus=0, logging_level=logging.ERROR, _temp_dir=inner)
    helpers.append(_start_reaper(folder))


def _start_reaper(folder: str) -> subprocess.Popen[bytes]:
    assert worker._global_node is not None
    (raylet,) = worker._global_node.all_processes[ray_constants.PROCESS_TYPE_RAYLET]
    command = [sys.executable, "-P", reaper.__file__, str(os.getpid()), str(raylet.process.pid), folder]
    silent = subprocess.DEVNULL
    return subprocess.Popen(command, stdin=silent, stdout=silent, stderr=silent, start_new_session=True)


def _import_path() -> list[str]:
    """PYTHONPATH, with rayflow's folder if it is a checkout, which only this process may have on its path."""
    root = Path(__file__).resolve().parents[2]
    checkout = [] if root.name in ("site-packages", "dist-packages") else [str(root)]
    return [*filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)), *checkout]


def _stop(folder: str, owner: int, helpers: list[subprocess.Popen[bytes]]) -> None:
    if os.getpid() == owner:
        ray.shutdown()
        for helper in helpers:
            helper.kill()
            helper.wait()
        shutil.rmtree(folder, ignore_errors=True)


def _set_environment(environment: dict[str, str]) -> None:
    for name in set(os.environ) - set(environment):
        del os.environ[name]
    os.environ.update(environment)


@dataclass(frozen=True)
class Surroundings:
    """The driver's folder, import path and environment, so that code on a local actor finds what it would there."""

    folder: str
    import_path: list[str]
    environment: dict[str, str]

    @classmethod
    def here(cls) -> Surroundings:
        """This process's."""
        return cls(os.getcwd(), list(sys.path), dict(os.environ))

    def adopt(self) -> None:
        """Make them this process's. Ray has read what it needs from the environment by now."""
        os.chdir(self.folder)
        sys.path[:] = dict.fromkeys([*self.import_path, *sys.path])
        _set_environment(self.environment)
