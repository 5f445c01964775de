import math

import numpy as np
import pytest

from rayflow.kernels import hot
from rayflow.kernels.native import plans, sweeps


class Heat:
    """Decides whether loops are compiled, and counts the calls of compiled code."""

    def __init__(self, monkeypatch):
        self.compiled_calls = 0
        self._patch = monkeypatch
        attempt = plans.attempt

        def counting(*call):
            plan = attempt(*call)

            def counted(arguments):
                self.compiled_calls += 1
                return plan(arguments)

            return plan and counted

        monkeypatch.setattr(plans, "attempt", counting)
        # Even the smallest loop is cut into parts.
        monkeypatch.setattr(sweeps, "_BYTES_FOR_A_THREAD", 1)

    def _set(self, budget):
        self._patch.setattr(hot, "budget", budget)
        for loop in hot.shared_loops:
            loop.forget()

    def never(self):
        self._set(hot.Budget(wait=math.inf))

    def at_once(self):
        self._set(hot.Budget(0, 0, 0))

    def check_same_bits(self, compute):
        """`compute` gives a list of arrays. Returns that list."""
        self.never()
        expected = compute()
        self.at_once()
        for _ in range(2):
            assert_same_bits(compute(), expected)
        return expected


def assert_same_bits(got, expected):
    """A NaN counts as any other NaN: which one an operation gives is up to the processor."""
    for ours, theirs in zip(map(np.asarray, got), map(np.asarray, expected), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
        if ours.dtype.kind == "f":
            np.testing.assert_array_equal(np.signbit(ours) & (ours == 0), np.signbit(theirs) & (theirs == 0))


@pytest.fixture
def same_bits():
    return assert_same_bits


@pytest.fixture
def heat(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return Heat(monkeypatch)
