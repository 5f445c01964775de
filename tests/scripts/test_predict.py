import runpy
from pathlib import Path

import numpy as np
import pytest

import rayflow as tf

SCRIPT = Path(__file__).parents[2] / "scripts" / "predict.py"
FILES = Path(__file__).parents[1] / "conformance" / "tf_files"
IMAGES = np.random.default_rng(0).uniform(size=(11, 8, 8, 1)).astype(np.float32)


@pytest.fixture
def run(monkeypatch):
    """Runs the script in this process, whose Ray is already there."""

    def run(*arguments):
        monkeypatch.setattr("sys.argv", [str(item) for item in (SCRIPT, *arguments)])
        with tf.Graph().as_default():
            runpy.run_path(str(SCRIPT), run_name="__main__")

    return run


@pytest.fixture
def expected():
    tf.import_graph_def(tf.GraphDef.FromString((FILES / "convnet.pb").read_bytes()), name="")
    with tf.Session() as sess:
        return sess.run("probabilities:0", {"images:0": IMAGES})


def test_a_checkpoint_on_two_actors_keeps_the_order(run, tmp_path, expected):
    np.save(tmp_path / "in.npy", IMAGES)
    options = "--fetch", "probabilities", "--batch-size", "4", "--output", tmp_path / "out.npy"
    run(FILES / "convnet", tmp_path / "in.npy", *options)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), expected, rtol=1e-5)


def test_a_frozen_graph_takes_csv_and_a_bad_line_leaves_the_output_alone(run, tmp_path, expected):
    examples, output = tmp_path / "in.csv", tmp_path / "out.csv"
    np.savetxt(examples, IMAGES.reshape(11, -1), delimiter=",", header="pixels")
    arguments = FILES / "convnet.pbtxt", examples, "--header", "--actors", "1", "--batch-size", "4", "--output", output
    run(*arguments)
    with examples.open("a") as file:
        file.write("1,2\n")
    with pytest.raises(SystemExit, match="line 13"):
        run(*arguments)
    np.testing.assert_allclose(np.loadtxt(output, delimiter=","), expected, rtol=1e-5)
