"""Random programs give what a plain evaluator gives, wherever their ops run and however their messages are timed."""

from contextlib import ExitStack
from functools import partial

import pytest
from random_programs import check_program
from simulation import Simulation

import rayflow as tf
from rayflow.compiler import emit, pipeline, schedule
from rayflow.compiler.ir import blocks_within
from rayflow.compiler.reads import order_reads


def simulate(seeds, devices):
    for seed in seeds:
        check_program(seed, devices, lambda seed=seed: Simulation(devices, seed).run)


def run_in_sessions(seeds, devices):
    config = tf.ConfigProto(device_count={"CPU": devices}, operation_timeout_in_ms=120_000)
    for seed in seeds:
        with ExitStack() as stack:
            check_program(seed, devices, partial(lambda s: s.enter_context(tf.Session(config=config)).run, stack))


@pytest.mark.parametrize("first_seed", range(0, 200, 50))
def test_on_three_simulated_devices(first_seed):
    simulate(range(first_seed, first_seed + 50), devices=3)


def test_when_emitted_in_many_pieces(monkeypatch):
    monkeypatch.setattr(emit, "_MAX_NODES_IN_A_FUNCTION", 3)
    simulate(range(200, 250), devices=2)


def test_on_one_device():
    run_in_sessions(range(250, 300), devices=1)


def test_on_three_actors():
    run_in_sessions(range(300, 310), devices=3)


def swap_branches(step):
    for block in blocks_within(step):
        for node in block.nodes:
            if node.type == "If":
                node.blocks = node.blocks[::-1]


def forget_control_dependencies(step):
    for block in blocks_within(step):
        for node in block.nodes:
            node.control = ()


def forget_that_queues_block(step):
    for block in blocks_within(step):
        for node in block.nodes:
            node.blocking = False


@pytest.mark.parametrize(
    ("passes", "symptom"),
    [
        ([run_pass for run_pass in pipeline.PASSES if run_pass is not order_reads], "Not equal"),
        ([swap_branches, *pipeline.PASSES], "Not equal"),
        ([forget_control_dependencies, *pipeline.PASSES], "Not equal"),
        ([forget_that_queues_block, *pipeline.PASSES], "the step hangs"),
        ([*pipeline.PASSES, lambda step: step.nodes.reverse()], "uses no value|does not come before"),
        ([run_pass for run_pass in pipeline.PASSES if run_pass is not schedule.schedule], "waits for more or less"),
    ],
)
def test_a_planted_fault_is_found(monkeypatch, passes, symptom):
    monkeypatch.setattr(pipeline, "PASSES", passes)
    with pytest.raises(AssertionError, match=symptom):
        simulate(range(100), devices=3)
