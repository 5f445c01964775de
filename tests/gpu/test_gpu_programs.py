"""Random programs give what a plain evaluator gives, with their ops dealt over the CPU and the GPUs."""

from contextlib import ExitStack
from functools import partial

import pytest
from random_programs import check_program

import rayflow as tf
from rayflow.kernels.gpu.device import GPU


@pytest.mark.parametrize("cpus", [0, 1])
def test_random_programs_even_when_every_step_is_recorded_at_once(cpus, monkeypatch, replays):
    monkeypatch.setattr("rayflow.kernels.gpu.recordings._RUNS_BEFORE_RECORDING", 0)
    monkeypatch.setattr("rayflow.compiler.record._NODES", range(1, 5000))
    config, gpus = tf.ConfigProto(operation_timeout_in_ms=120_000), min(GPU.count(), 1 + cpus)
    for seed in range(15):
        with ExitStack() as stack:
            check_program(seed, cpus, partial(lambda s: s.enter_context(tf.Session(config=config)).run, stack), gpus)
    assert replays()
