"""Drivers and jobs on a cluster of three nodes."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]

NODES = """
import json, sys
from ray.cluster_utils import Cluster
free_ports = {"dashboard_port": 0, "dashboard_agent_listen_port": 0}  # Another test's Ray may have the usual ones.
cluster = Cluster(True, head_node_args={"num_cpus": 1, "include_dashboard": True, **free_ports})
try:
    for name in "ab":  # Nodes that share a folder would unpack a job's files over each other's.
        cluster.add_node(num_cpus=1, dashboard_agent_listen_port=0, runtime_env_dir_name=name)
    print(json.dumps([cluster.address, cluster.webui_url]), flush=True)
    sys.stdin.read()
finally:
    cluster.shutdown()
"""
# Undoes `pip install -e`, for the nodes' Python.
WITHOUT_RAYFLOW = f"""
import sys
sys.meta_path[:] = [finder for finder in sys.meta_path if "rayflow" not in getattr(finder, "__module__", "")]
sys.path[:] = [path for path in sys.path if "__editable__.rayflow" not in path and path != {str(ROOT)!r}]
"""


class Nodes(NamedTuple):
    # For a driver that joins it.
    environment: dict
    dashboard: str
    # A copy of the package and the scripts, to send with a job.
    project: Path


@pytest.fixture(scope="module")
def nodes(tmp_path_factory, loopback_environment):
    """A cluster of three nodes with one CPU each, on which rayflow is not installed."""
    home = tmp_path_factory.mktemp("nodes")
    (home / "sitecustomize.py").write_text(WITHOUT_RAYFLOW)
    for folder in ("rayflow", "scripts"):
        shutil.copytree(ROOT / folder, home / "project" / folder, ignore=shutil.ignore_patterns("__pycache__"))
    with loopback_environment(home) as environment:
        environment["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), environment["PATH"]])
        own = environment | {"PYTHONPATH": str(home)}
        own.pop("PYTHONDONTWRITEBYTECODE", None)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", NODES], env=own, cwd=home, **pipes) as process:
            address, dashboard = json.loads(process.stdout.readline())
            yield Nodes(environment | {"RAY_ADDRESS": address}, f"http://{dashboard}", home / "project")


def test_replicas_spread_over_the_nodes_and_outlive_a_kill(nodes, run_python):
    output, errors = run_python(
        f"""
        import os, signal, sys
        sys.path.append({str(Path(__file__).parents[1] / "parallel")!r})
        from models import assert_close, mlp, train
        import rayflow as tf

        def look_and_kill(sess, number):
            if number == 5:
                devices = sess.list_devices()
                print("nodes", len({{device.node for device in devices}}))
                print("ways", {{way for sent in sess._host.bytes_sent().values() for way in sent if sent[way]}})
                os.kill(devices[1].pid, signal.SIGKILL)

        found = train(mlp, tf.parallel.DataParallel(3), before_step=look_and_kill, recover=True)
        assert_close(found, train(mlp, None))
        try:
            train(mlp, tf.parallel.DataParallel(4), config=tf.ConfigProto(start_timeout_in_ms=1000))
        except tf.errors.ResourceExhaustedError as error:
            print(error)
        tf.__version__ = "0.0.1"
        try:
            tf.Session()
        except tf.errors.UnavailableError as error:
            print(error)
        """,
        nodes.environment,
    )
    assert "nodes 3\nways {'ray'}" in output
    assert "Recovered" in errors
    assert "4 of 4 devices did not start within 1 s. Each asks Ray for 1 CPU. The cluster has 3" in output
    assert "the driver has rayflow 0.0.1, and this node has" in output
    assert ".cache" in output  # Where the shipped code is.


def submitted(nodes, program, *arguments):
    environment = {key: value for key, value in nodes.environment.items() if key != "RAY_ADDRESS"}
    command = [*program, "--address", nodes.dashboard, "--working-dir", nodes.project, *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_the_training_script_runs_as_a_job(nodes):
    arguments = ["--steps", "20", "--strategy", "ps", "--checkpoint-dir", "here"]
    output = submitted(nodes, ["ray", "job", "submit"], "--", "python", "scripts/train.py", *arguments)
    assert "step 20 accuracy" in output
    assert "in the job's temporary folder" in output


JOB = """
import os, signal, sys
import rayflow as tf

def surroundings():
    return f"{os.environ['GREETING']} {open('note.txt').read()}"

step = tf.train.create_global_step()
seen, bump = tf.py_func(surroundings, [], tf.string, stateful=False), tf.assign_add(step, 1)
with tf.train.MonitoredTrainingSession(checkpoint_dir=sys.argv[1], save_checkpoint_steps=1) as sess:
    began = sess.run(step)
    print("began at", began, "and the actor saw", sess.run(seen), flush=True)
    sess.run(bump)
if began == 0:
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_job_keeps_its_folder_and_variables_and_is_resubmitted_until_it_ends(nodes, tmp_path):
    (nodes.project / "job.py").write_text(JOB)
    (nodes.project / "note.txt").write_text("world")
    variables = ["--runtime-env-json", json.dumps({"env_vars": {"GREETING": "hello"}})]
    resubmit = [sys.executable, nodes.project / "scripts" / "resubmit.py"]
    output = submitted(nodes, resubmit, *variables, "--", "python", "job.py", tmp_path)
    assert "began at 0 and the actor saw b'hello world'" in output
    assert "began at 1 and" in output
    assert "try 1 of 10: FAILED" in output
    assert "try 2 of 10: SUCCEEDED" in output
    assert "temporary folder" not in output


# One parameter server and two workers, as three processes of one TF1 script.
CLASSIC = """
import json, os, time
import numpy as np
import rayflow as tf

job, index = os.environ["JOB"], int(os.environ["INDEX"])
cluster = tf.train.ClusterSpec({"ps": ["localhost:2222"], "worker": ["localhost:2223", "localhost:2224"]})
server = tf.train.Server(cluster, job_name=job, task_index=index)
if job == "ps":
    server.join()

# The second worker is slow, and has fewer batches.
batches = np.random.default_rng(0).normal(size=(8, 2, 4, 3)).astype(np.float32)[: 5 if index else 8, index]
with tf.device(tf.train.replica_device_setter(worker_device=f"/job:worker/task:{index}", cluster=cluster)):
    x = tf.data.Dataset.from_tensor_slices(batches).make_one_shot_iterator().get_next()
    weights, table = tf.Variable(np.ones(3, np.float32)), tf.Variable(np.ones(2, np.float32))
    loss = tf.reduce_mean(tf.reduce_sum(x * weights, 1) ** 2) + tf.gather(table, [index])[0] ** 2
    step = tf.train.get_or_create_global_step()
    optimizer = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(0.1), replicas_to_aggregate=2)
    train = optimizer.minimize(loss, global_step=step)

with tf.train.MonitoredTrainingSession(master=server.target, is_chief=index == 0) as sess:
    while not sess.should_stop():
        time.sleep(0.1 * index)
        sess.run(train)
        if sess.run(step) == 5:
            print(json.dumps([value.tolist() for value in sess.run([weights, table])]), flush=True)
"""


def test_synchronous_workers_match_one_device_and_all_end(nodes, start_python):
    server, *workers = (
        start_python(CLASSIC, nodes.environment | {"JOB": job, "INDEX": index})
        for job, index in [("ps", "0"), ("worker", "0"), ("worker", "1")]
    )
    results = [worker.communicate(timeout=200) for worker in workers]
    assert [worker.returncode for worker in workers] == [0, 0], results
    assert server.poll() is None

    weights = np.ones(3)
    for batch in np.random.default_rng(0).normal(size=(8, 8, 3))[:5]:
        weights -= 0.1 * 2 * batch.T @ (batch @ weights) / len(batch)
    for output, _ in results:
        found_weights, table = json.loads(output)
        np.testing.assert_allclose(found_weights, weights, atol=1e-5)
        np.testing.assert_allclose(table, 0.9**5, atol=1e-5)
    assert "1 of the 2 replicas ended" in results[0][1]
    assert "Left over: the examples of 1 batches" in results[0][1]
