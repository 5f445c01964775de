import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts" / "train_from_csv.py"


def run(*arguments):
    return subprocess.run([sys.executable, SCRIPT, *arguments], capture_output=True, text=True)


def test_it_learns_from_every_example_of_every_epoch():
    result = run("--epochs", "2")
    assert result.returncode == 0, result.stderr
    summary = result.stdout.splitlines()[-1]
    assert summary.startswith("Trained on 6000 examples")
    assert float(summary.split()[-1]) > 0.9


def test_a_bad_row_is_quoted_and_fails_the_run(tmp_path):
    (tmp_path / "bad.csv").write_text("x,y,class\n1,2,0\n1,oops,1\n")
    result = run(tmp_path / "bad.csv")
    assert result.returncode == 1
    assert "1,oops,1" in result.stderr
