import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import time

import pytest

import rayflow as tf

# The tests use the private Ray, whatever cluster their developer works with.
os.environ.pop("RAY_ADDRESS", None)
# Clusters that tests start would otherwise yield the processor to every other test.
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112
# A shell starts a background job with Ctrl-C ignored, and the tests of Ctrl-C would hang in one.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def fresh_graph():
    tf.reset_default_graph()


@pytest.fixture(autouse=True)
def hidden_gpus(monkeypatch):
    """Only the tests in gpu/ are about them."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture
def two_devices():
    return tf.ConfigProto(device_count={"CPU": 2})


@pytest.fixture(params=[1, 2], ids=["in_process", "on_actors"])
def either_host(request):
    """A config for each host. With one device, requests for the second fall back to it."""
    return tf.ConfigProto(device_count={"CPU": request.param}, allow_soft_placement=True)


@pytest.fixture
def eventually():
    def wait_until(condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "the condition never came to hold"
            time.sleep(0.02)

    return wait_until


@pytest.fixture
def start_python(tmp_path):
    """Starts a script as a process of its own, and kills it if the test leaves it running."""
    processes = []

    def start(source, env=None):
        script = tmp_path / f"script_{len(processes)}.py"
        script.write_text(textwrap.dedent(source))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen([sys.executable, script], env=env, cwd=tmp_path, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def run_python(start_python):
    """Runs a script to its end, which must be a success, and gives its output and its errors."""

    def run(source, env=None):
        process = start_python(source, env)
        output, errors = process.communicate(timeout=300)
        assert process.returncode == 0, errors
        return output, errors

    return run


@pytest.fixture(scope="session")
def loopback_environment():
    """Makes an environment in which a Ray that a test starts itself listens on loopback and contacts nothing."""

    @contextlib.contextmanager
    def environment(home):
        (home / "ray_bootstrap_config.yaml").write_text("{}")  # Where this exists, Ray asks no cloud about itself.
        # Ray notes its last cluster there. The path is short because Ray's sockets lie far below it.
        folder = tempfile.mkdtemp(dir="/tmp" if os.name == "posix" else None)
        yield os.environ | {
            "RAY_TMPDIR": folder,
            "HOME": str(home),
            "USERPROFILE": str(home),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
        }
        shutil.rmtree(folder, ignore_errors=True)

    return environment


@pytest.fixture
def cluster_environment(tmp_path, loopback_environment):
    with loopback_environment(tmp_path) as environment:
        yield environment
