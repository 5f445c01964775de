"""TF1 programs must return what they returned on TensorFlow, on one device and with their ops dealt over three."""

import json
import os
import runpy
from pathlib import Path
from unittest import mock

import kit
import pytest
from run import difference, observe

import rayflow as tf
from rayflow.graph.registry import USER_GRADIENTS

HERE = Path(__file__).parent
ACTORS = 3


@pytest.fixture(autouse=True)
def forget_registered_gradients():
    """Some cases register one, and each case runs more than once in this process."""
    with mock.patch.dict(USER_GRADIENTS):
        yield


def cases(scattered):
    for path in sorted((HERE / "cases").glob("*.py")):
        kit.CASES.clear()
        runpy.run_path(str(path))
        expected = json.loads((HERE / "expected" / f"{path.stem}.json").read_text(encoding="utf-8"))
        for name, (function, rtol, atol, may_scatter) in kit.CASES.items():
            if may_scatter or not scattered:
                label = f"{path.stem}/{name}"
                yield pytest.param(label, function, expected[name], (rtol, atol), id=label)


@pytest.mark.parametrize(("label", "function", "expected", "tolerances"), list(cases(scattered=False)))
def test_on_one_device(label, function, expected, tolerances):
    assert difference(observe(tf, function, 0, label), expected, *tolerances) is None


@pytest.mark.parametrize(("label", "function", "expected", "tolerances"), list(cases(scattered=True)))
def test_scattered(label, function, expected, tolerances):
    # The deal is that of `run.py --scatter 3 --seed 0`.
    assert difference(observe(tf, function, ACTORS, f"0{label}"), expected, *tolerances) is None


# The areas whose devices have the most to say to each other.
_OVER_RAY = [case for case in cases(scattered=True) if case.id.startswith(("control_flow/", "queues/"))][::3]


@pytest.mark.parametrize(("label", "function", "expected", "tolerances"), _OVER_RAY)
def test_scattered_without_shared_memory(label, function, expected, tolerances, monkeypatch):
    monkeypatch.setenv("RAYFLOW_TRANSPORT", "ray")
    assert difference(observe(tf, function, ACTORS, f"1{label}"), expected, *tolerances) is None


def test_scattered_ops_run_on_every_actor():
    def processes(tf, session):
        pids = [tf.py_func(os.getpid, [], tf.int64, stateful=False) for _ in range(30)]
        with session() as sess:
            return [int(pid) for pid in sess.run(pids)], [device.pid for device in sess.list_devices()]

    ran, actors = observe(tf, processes, ACTORS, "0")

    assert set(ran) == set(actors)
    assert len(set(actors) - {os.getpid()}) == ACTORS
