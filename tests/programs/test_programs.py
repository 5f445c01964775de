"""Whole TF1 programs must print under `python -m rayflow run` what they printed on TensorFlow.

`expected/NAME.txt` is the output of `python NAME.py` on TensorFlow 1.15, the last with contrib, under Python 3.7.
"""

import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def parsed(line):
    """A line's text, and its numbers."""
    label, *rest = line.split(" ")
    return (line, []) if label == "variable" or "'" in line else (label, [float(word) for word in rest])


@pytest.mark.parametrize("name", ["char_rnn", "gan", "transformer", "dqn", "vae", "resnet"])
def test_prints_what_it_did_on_tensorflow(name):
    expected = (HERE / "expected" / f"{name}.txt").read_text(encoding="utf-8").splitlines()

    run = subprocess.run([sys.executable, "-m", "rayflow", "run", HERE / f"{name}.py"], capture_output=True, text=True)

    assert run.returncode == 0, run.stderr
    for got, wanted in zip(run.stdout.splitlines(), expected, strict=True):
        text, numbers = parsed(wanted)
        assert parsed(got) == (text, pytest.approx(numbers, rel=2e-4, abs=1e-5))
