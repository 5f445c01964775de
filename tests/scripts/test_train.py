import gzip
import re
import runpy
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import rayflow as tf

SCRIPT = Path(__file__).parents[2] / "scripts" / "train.py"


def idx(array):
    return (
        bytes([0, 0, 8, array.ndim]) + struct.pack(f">{array.ndim}I", *array.shape) + array.astype(np.uint8).tobytes()
    )


@pytest.fixture
def data(tmp_path):
    """IDX files in which an image's bright row is its label. Those for training are gzipped."""
    folder, rng = tmp_path / "data", np.random.default_rng(0)
    folder.mkdir()
    for split, count, suffix, pack in [("train", 300, ".gz", gzip.compress), ("t10k", 50, "", bytes)]:
        labels, images = rng.integers(10, size=count), rng.integers(100, size=(count, 10, 6))
        images[np.arange(count), labels] = 255
        (folder / f"{split}-images-idx3-ubyte{suffix}").write_bytes(pack(idx(images)))
        (folder / f"{split}-labels-idx1-ubyte{suffix}").write_bytes(pack(idx(labels)))
    return folder


@pytest.fixture
def train(capsys):
    """Run the script in this process, on one device, and give what it printed."""
    main = runpy.run_path(str(SCRIPT))["main"]

    def run(*arguments):
        with tf.Graph().as_default():
            main(["--workers", "1", *map(str, arguments)])
        return capsys.readouterr()

    return run


def test_100_steps_and_100_more_end_as_200_do_on_two_actors(data, tmp_path):
    def lines(*arguments):
        command = [sys.executable, SCRIPT, "--data", data, *arguments]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()

    lines("--steps", "100", "--checkpoint-dir", tmp_path / "run")
    (last,) = lines("--steps", "200")
    assert re.fullmatch(r"step 200 accuracy 1\.0000 weights [0-9a-f]{16}", last)
    assert lines("--steps", "200", "--checkpoint-dir", tmp_path / "run") == ["resumed from step 100", last]


@pytest.mark.parametrize("model", ["mlp", "cnn"])
def test_resuming_gives_the_same_weights_and_another_seed_does_not(train, data, tmp_path, model):
    options = ["--data", data, "--model", model, "--steps"]
    saving = ["--checkpoint-dir", tmp_path / "deep" / "run"]
    train(*options, 4, *saving)
    at_once = train(*options, 9).out
    assert train(*options, 9, *saving).out == "resumed from step 4\n" + at_once
    assert train(*options, 2, *saving).out == "resumed from step 9\n" + at_once
    assert train(*options, 9, "--seed", 1).out != at_once


def test_the_digits_are_learnt_and_nothing_is_saved(train, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert float(train("--steps", 200).out.split()[3]) > 0.95
    assert list(tmp_path.iterdir()) == []


def test_missing_scikit_learn_is_explained(train, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(SystemExit, match="pip install scikit-learn"):
        train()


def test_checkpoints_that_cannot_be_used(train, data, tmp_path, caplog):
    options = ["--data", data, "--checkpoint-dir", tmp_path, "--steps"]
    for steps in (1, 2):
        train(*options, steps)
    with pytest.raises(SystemExit, match="another model"):
        train(*options, 3, "--model", "cnn")
    (tmp_path / "model.ckpt-2.rayflow").write_text("?")
    printed = train(*options, 1)
    assert "model.ckpt-2.rayflow" in caplog.text
    assert printed.out.startswith("resumed from step 1\n")
    for shard in tmp_path.glob("*.safetensors"):
        shard.write_text("?")
    with pytest.raises(SystemExit, match=r"model\.ckpt-1\..*safetensors is damaged"):
        train(*options, 3)


HUGE_HEADER = bytes([0, 0, 8, 3]) + b"\xff" * 12
SPOILED = {
    "missing": ("t10k-labels-idx1-ubyte", None),
    "empty": ("t10k-images-idx3-ubyte", lambda good: b""),
    "truncated": ("t10k-images-idx3-ubyte", lambda good: good[:-1]),
    "too long": ("t10k-images-idx3-ubyte", lambda good: good + b"\0"),
    "not IDX": ("t10k-images-idx3-ubyte", lambda good: b"<html>" + good[6:]),
    "claims too much": ("t10k-images-idx3-ubyte", lambda good: HUGE_HEADER + good[16:]),
    "other size": ("t10k-images-idx3-ubyte", lambda good: idx(np.zeros((50, 6, 10)))),
    "no examples": ("t10k-labels-idx1-ubyte", lambda good: idx(np.zeros(0))),
    "too few labels": ("t10k-labels-idx1-ubyte", lambda good: idx(np.zeros(49))),
    "no such class": ("t10k-labels-idx1-ubyte", lambda good: good[:-1] + b"\x0a"),
    "gzip truncated": ("train-images-idx3-ubyte.gz", lambda good: good[:-3]),
    "gzip altered": ("train-images-idx3-ubyte.gz", lambda good: good[:999] + bytes([good[999] ^ 1]) + good[1000:]),
    "gzip's checksum altered": ("train-images-idx3-ubyte.gz", lambda good: good[:-8] + bytes(4) + good[-4:]),
    "gzip claims too much": ("train-images-idx3-ubyte.gz", lambda good: gzip.compress(HUGE_HEADER)),
}


@pytest.mark.parametrize(("name", "spoil"), SPOILED.values(), ids=SPOILED)
def test_a_bad_idx_file_is_named_in_one_line(train, data, name, spoil):
    if spoil:
        (data / name).write_bytes(spoil((data / name).read_bytes()))
    else:
        (data / name).unlink()
    with pytest.raises(SystemExit, match=rf"\Aerror: .*{name}.*\Z"):
        train("--data", data)
