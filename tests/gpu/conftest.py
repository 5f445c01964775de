"""These tests use a real GPU if CuPy finds one, and otherwise the stand-in for CuPy."""

import functools
import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rayflow.kernels.gpu import recordings

STAND_IN = Path(__file__).parent / "stand_in"
_stand_in_modules = {}


@functools.cache
def has_a_card():
    probe = [sys.executable, "-c", "import cupy; cupy.zeros(1)"]
    return bool(importlib.util.find_spec("cupy")) and not subprocess.run(probe, capture_output=True).returncode


def _cupys_modules():
    return [name for name in sys.modules if name.partition(".")[0] in ("cupy", "cupyx")]


@pytest.fixture(autouse=True)
def hidden_gpus(monkeypatch):
    """Takes the place of the fixture that hides them from the other tests."""
    if has_a_card():
        yield
        return
    if sys.platform != "linux" or not shutil.which("c++"):
        pytest.skip("The stand-in for CuPy needs Linux and a C++ compiler.")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.syspath_prepend(STAND_IN)
    for name in _cupys_modules():
        monkeypatch.delitem(sys.modules, name)
    sys.modules.update(_stand_in_modules)
    yield
    _stand_in_modules.update({name: sys.modules.pop(name) for name in _cupys_modules()})


@pytest.fixture
def counts(hidden_gpus):
    """How often the stand-in has seen "uploads", "downloads", "launches" from Python and "graphs"."""
    if has_a_card():
        pytest.skip("Only the stand-in counts.")
    from cupy import cuda

    cuda.counts.clear()
    return cuda.counts


@pytest.fixture
def replays(monkeypatch):
    """Gives how often a recorded step has been run to its end."""
    finished, finish = [], recordings._Recording.finish
    monkeypatch.setattr(recordings._Recording, "finish", lambda *args: finished.append(None) or finish(*args))
    return finished.__len__
