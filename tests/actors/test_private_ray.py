import ipaddress
import json
import os
import signal
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
import threadpoolctl

import rayflow as tf

TWO_ACTORS_AND_WAIT = """
    import numpy as np
    import rayflow as tf
    with tf.device("/cpu:1"):
        big = tf.Variable(np.ones(10**6))
    sess = tf.Session(config=tf.ConfigProto(device_count={"CPU": 2}))
    sess.run(big.initializer)
    print(sess.run(tf.reduce_sum(big)), flush=True)
    input()
"""


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def shared_segments(processes):
    paths = {area.path.removesuffix(" (deleted)") for process in processes for area in process.memory_maps()}
    return [Path(path) for path in paths if path.startswith("/dev/shm/")]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the processes' memory maps")
@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_nothing_remains_of_a_driver_that_has_gone(start_python, eventually, ending):
    driver = start_python(TWO_ACTORS_AND_WAIT)
    assert float(driver.stdout.readline()) == 10**6
    family = psutil.Process(driver.pid).children(recursive=True)
    segments = shared_segments(family)
    (reaper,) = (process for process in family if "reaper.py" in " ".join(process.cmdline()))
    folder = Path(reaper.cmdline()[-1])
    if ending == "kill":
        driver.send_signal(signal.SIGKILL)
    else:
        print(file=driver.stdin, flush=True)
    assert driver.wait(60) == (-signal.SIGKILL if ending == "kill" else 0)
    eventually(lambda: not any(map(is_running, family)), seconds=10)
    assert not any(segment.exists() for segment in [*segments, folder])


@pytest.mark.parametrize("first_line", ["pass", "import ray"])
def test_it_talks_on_loopback_alone_and_leaks_no_setting(start_python, first_line):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    driver = start_python(
        f"""
        {first_line}
        import json, os, stat
        before = dict(os.environ)
        import rayflow as tf
        on_actor = tf.py_func(lambda: json.dumps(dict(os.environ)), [], tf.string, stateful=False)
        sess = tf.Session("ray")
        from ray._private import worker
        from ray._private.authentication.authentication_utils import is_token_auth_enabled
        mode = stat.S_IMODE(os.stat(os.path.dirname(worker._global_node.get_temp_dir_path())).st_mode)
        environments = [before, dict(os.environ), json.loads(sess.run(on_actor))]
        print(json.dumps([*environments, is_token_auth_enabled(), mode]), flush=True)
        input()
        """,
        environment,
    )
    before, after, on_actor, has_token, mode = json.loads(driver.stdout.readline())
    assert after == before
    assert {name for name in on_actor if on_actor[name] != before.get(name)} <= {
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "KMP_DUPLICATE_LIB_OK",  # threadpoolctl's own.
    }
    assert has_token
    assert mode == 0o700 or os.name == "nt"

    family = [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)]
    addresses = [end.ip for p in family for link in p.net_connections() for end in (link.laddr, link.raddr) if end]
    assert addresses
    for address in map(ipaddress.ip_address, addresses):
        assert (getattr(address, "ipv4_mapped", None) or address).is_loopback
    # It is the dashboard's head that asks the clouds' metadata addresses.
    assert not any("dashboard.py" in " ".join(process.cmdline()) for process in family)


def test_under_uv_run_nothing_is_uploaded_or_installed(run_python):
    output, _ = run_python("""
        import ray
        from ray._private.runtime_env import uv_runtime_env_hook
        # This is how Ray learns that its driver's parent is `uv run`.
        uv_runtime_env_hook._get_uv_run_cmdline = lambda: ["uv", "run", "script.py"]
        import rayflow as tf
        with tf.Session("ray") as sess:
            print(sess.run(tf.constant(7)), dict(ray.get_runtime_context().runtime_env))
    """)
    assert output.split() == ["7", "{}"]


def test_it_outlives_the_thread_that_first_needed_it(run_python):
    output, _ = run_python("""
        import threading, time
        import rayflow as tf
        sessions = []
        thread = threading.Thread(target=lambda: sessions.append(tf.Session("ray")))
        thread.start()
        thread.join()
        time.sleep(1)
        print(sessions[0].run(tf.constant(7)))
    """)
    assert output.strip() == "7"


def test_a_device_has_the_priority_of_its_driver():
    with tf.Session("ray") as sess:
        assert psutil.Process(sess.list_devices()[0].pid).nice() == psutil.Process().nice()


@pytest.mark.parametrize(("count", "asked"), [(1, 0), (2, 0), (3, 0), (2, 3)])
def test_a_device_has_its_share_of_the_cores_as_threads(count, asked):
    def threads():
        return np.array([pool["num_threads"] for pool in threadpoolctl.threadpool_info()], np.int64)

    config = tf.ConfigProto(device_count={"CPU": count}, intra_op_parallelism_threads=asked)
    with tf.Session("ray", config=config) as sess:
        import ray

        share = asked or max(1, int(ray.cluster_resources()["CPU"]) // count)
        assert set(sess.run(tf.py_func(threads, [], tf.int64, stateful=False))) == {share}


def test_ten_thousand_steps_of_a_megabyte_leave_memory_flat(two_devices):
    import ray
    from ray._private.internal_api import get_memory_info_reply, get_state_from_address

    with tf.device("/cpu:0"):
        megabyte = tf.Variable(np.ones(2**18, np.float32))
    with tf.device("/cpu:1"):
        first = tf.identity(megabyte)[0] + 1
    with tf.Session(config=two_devices) as sess:
        sess.run(megabyte.initializer)
        processes = [psutil.Process(pid) for pid in (os.getpid(), *(device.pid for device in sess.list_devices()))]

        def memory_after(steps):
            for _ in range(steps):
                assert sess.run(first) == 2
            return np.array([process.memory_info().rss for process in processes])

        warm = memory_after(1000)
        assert (memory_after(9000) - warm < 50 * 2**20).all()
        store = get_memory_info_reply(get_state_from_address(ray.get_runtime_context().gcs_address)).store_stats
        assert store.object_store_bytes_used < 50 * 2**20
        assert store.spilled_bytes_total == 0
