"""Conformance cases in sessions that have GPUs, and so prefer them.

Compiling the kernels of the whole suite takes a minute, so this runs the areas that test the compiler, and docs/gpus.md
has the command for all.
"""

import pytest
from run import difference, observe
from test_conformance import cases

import rayflow as tf

AREAS = ("checkpoints/", "control_flow/", "data/", "session/", "variables/")


@pytest.mark.parametrize(
    ("label", "function", "expected", "tolerances"), [case for case in cases(True) if case.id.startswith(AREAS)]
)
def test_on_a_gpu(label, function, expected, tolerances):
    assert difference(observe(tf, function, 0, label), expected, *tolerances) is None
