"""Jobs whose driver is killed, in real processes."""

import contextlib
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGTERM to be handled")


def command(folder, source, pause_at=-1):
    return [sys.executable, Path(__file__).with_name("training_process.py"), folder, source, str(pause_at)]


def finish(folder, source):
    """The step that a process starts at, and the hash of its last weights."""
    lines = subprocess.run(command(folder, source), stdout=subprocess.PIPE, text=True, check=True).stdout.split()
    return int(lines[0]), lines[-1]


@contextlib.contextmanager
def paused(folder, source, step):
    """A process that has reached a step. It is killed after the block."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command(folder, source, step), **pipes) as process:
        try:
            assert f"{step}\n" in process.stdout
            yield process
        finally:
            process.kill()


def quiet_weights(folder, source):
    """Begin a job, which fixes its seed, and give the weights that a copy of it ends with."""
    with paused(folder, source, 0):
        pass
    return finish(shutil.copytree(folder, folder.with_name("quiet")), source)[1]


@pytest.mark.parametrize("source", ["step", "generator", "dataset"])
def test_sigkill_and_sigterm_change_no_bit(tmp_path, source):
    folder = tmp_path / "run"
    weights = quiet_weights(folder, source)
    with paused(folder, source, 20):  # Perhaps in the middle of a save.
        pass
    with paused(folder, source, 33) as process:
        process.terminate()
        assert process.communicate("go\n")[0] == ""
        assert process.returncode == 128 + signal.SIGTERM
    # The signal's own save waits for the next run, unless the machine is so slow that it gives up on that.
    assert finish(folder, source) in [(34, weights), (33, weights)]


@pytest.mark.parametrize(("source", "line"), [("dataset", "block\n"), ("step", ""), ("supervisor", "block\n")])
def test_sigterm_saves_and_ends_a_program_that_is_waiting(tmp_path, source, line):
    folder = tmp_path / "run"
    weights = quiet_weights(folder, source)
    with paused(folder, source, 17) as process:
        print(line, end="", file=process.stdin, flush=True)
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
    assert finish(folder, source) == (17, weights)
