from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits

import rayflow as tf

SCRIPT = "predict.py"
FILES = Path(__file__).parents[1] / "conformance" / "tf_files"
IMAGES = np.random.default_rng(0).uniform(size=(11, 8, 8, 1)).astype(np.float32)


@pytest.fixture
def expected():
    tf.import_graph_def(tf.GraphDef.FromString((FILES / "convnet.pb").read_bytes()), name="")
    with tf.Session() as sess:
        return sess.run("probabilities:0", {"images:0": IMAGES})


def test_a_checkpoint_on_two_actors_keeps_the_order(run, tmp_path, expected):
    np.save(tmp_path / "in.npy", IMAGES)
    options = "--fetch", "probabilities", "--batch-size", "4", "--output", tmp_path / "out.npy"
    run(SCRIPT, FILES / "convnet", tmp_path / "in.npy", *options)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), expected, rtol=1e-5)


def test_a_frozen_graph_takes_csv_and_a_bad_line_leaves_the_output_alone(run, tmp_path, expected):
    examples, output = tmp_path / "in.csv", tmp_path / "out.csv"
    np.savetxt(examples, IMAGES.reshape(11, -1), delimiter=",", header="pixels")
    arguments = FILES / "convnet.pbtxt", examples, "--header", "--actors", "1", "--batch-size", "4", "--output", output
    run(SCRIPT, *arguments)
    with examples.open("a") as file:
        file.write("1,2\n")
    with pytest.raises(SystemExit, match="line 13"):
        run(SCRIPT, *arguments)
    np.testing.assert_allclose(np.loadtxt(output, delimiter=","), expected, rtol=1e-5)


def test_the_demos_checkpoint_reads_digits(run, tmp_path):
    digits = load_digits()
    np.save(tmp_path / "in.npy", digits.images[:100] * 255 // 16)
    run("train.py", "--workers", "1", "--steps", "60", "--checkpoint-dir", tmp_path / "run")
    arguments = tmp_path / "run", tmp_path / "in.npy", "--actors", "1", "--output", tmp_path / "out.npy"
    with pytest.raises(SystemExit, match=r"--fetch\. The model has: [^/]*predictions"):
        run(SCRIPT, *arguments)
    run(SCRIPT, *arguments, "--fetch", "predictions")
    assert np.mean(np.load(tmp_path / "out.npy") == digits.target[:100]) > 0.9
