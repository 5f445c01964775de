import runpy
from pathlib import Path

import pytest

import rayflow as tf

SCRIPT = Path(__file__).parents[2] / "scripts" / "train_embeddings.py"


@pytest.fixture
def run(monkeypatch):
    """Runs the script in this process, whose Ray is already there."""

    def run(*arguments):
        monkeypatch.setattr("sys.argv", [str(item) for item in (SCRIPT, *arguments)])
        with tf.Graph().as_default():
            runpy.run_path(str(SCRIPT), run_name="__main__")

    return run


def test_words_of_one_topic_come_together(run, capsys, tmp_path):
    run("--workers", "1", "--steps", "150", "--near", "topic3word0", "--output", tmp_path / "vectors")
    assert [word.partition("word")[0] for word in capsys.readouterr().out.splitlines()[-1].split()[1:]] == [
        "topic3"
    ] * 6
    assert len((tmp_path / "vectors").read_text().splitlines()) == 1201


def test_text_in_another_encoding_is_refused_with_the_remedy(run, tmp_path):
    (tmp_path / "text").write_bytes("café au lait".encode("cp1252"))
    with pytest.raises(SystemExit, match="--encoding"):
        run(tmp_path / "text")
