import pytest

SCRIPT = "train_from_csv.py"


def test_it_learns_from_every_example_of_every_epoch(run, capsys):
    run(SCRIPT, "--epochs", "2")
    summary = capsys.readouterr().out.splitlines()[-1]
    assert summary.startswith("Trained on 6000 examples")
    assert float(summary.split()[-1]) > 0.9


def test_a_bad_row_is_quoted_and_fails_the_run(run, tmp_path):
    (tmp_path / "bad.csv").write_text("x,y,class\n1,2,0\n1,oops,1\n")
    with pytest.raises(SystemExit, match="1,oops,1"):
        run(SCRIPT, tmp_path / "bad.csv")


@pytest.mark.parametrize(("option", "value"), [("--epochs", "0"), ("--classes", "-1"), ("--delimiter", r"\t")])
def test_a_bad_option_is_named(run, capsys, option, value):
    with pytest.raises(SystemExit):
        run(SCRIPT, option, value)
    assert option in capsys.readouterr().err.splitlines()[-1]
