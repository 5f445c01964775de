import runpy
from pathlib import Path

import pytest

import rayflow as tf

SCRIPTS = Path(__file__).parents[2] / "scripts"


@pytest.fixture
def run(monkeypatch):
    """Runs a script in this process, whose Ray is already there."""

    def run(script, *arguments):
        monkeypatch.setattr("sys.argv", [str(item) for item in (SCRIPTS / script, *arguments)])
        with tf.Graph().as_default():
            runpy.run_path(str(SCRIPTS / script), run_name="__main__")

    return run
