import pytest

SCRIPT = "train_embeddings.py"


def test_words_of_one_topic_come_together(run, capsys, tmp_path):
    run(SCRIPT, "--workers", "1", "--steps", "150", "--near", "topic3word0", "--output", tmp_path / "vectors")
    words = capsys.readouterr().out.splitlines()[-1].split()[1:]
    assert [word.partition("word")[0] for word in words] == ["topic3"] * 6
    assert len((tmp_path / "vectors").read_text().splitlines()) == 1201


def test_text_in_another_encoding_is_refused_with_the_remedy(run, tmp_path):
    (tmp_path / "text").write_bytes("café au lait".encode("cp1252"))
    with pytest.raises(SystemExit, match="--encoding"):
        run(SCRIPT, tmp_path / "text")
