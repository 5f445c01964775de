import os
import subprocess
import sys
from pathlib import Path

import pytest

CHAOS = Path(__file__).parents[2] / "scripts" / "chaos.py"


@pytest.mark.skipif(os.name != "posix", reason="needs SIGSTOP")
@pytest.mark.parametrize(
    "options",
    [
        "--input feed --faults 4 --kinds step save restore driver",
        "--input dataset --nodes --faults 5 --kinds replay both freeze node driver",
    ],
)
def test_faults_change_no_loss_and_no_weight(options):
    result = subprocess.run([sys.executable, CHAOS, *options.split()], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    *faults, losses, attacked, quiet = result.stdout.splitlines()
    assert sorted(line.split()[2] for line in faults) == sorted(options.split("--kinds ")[1].split())
    assert " of which 0 differ" in losses
    assert attacked.split()[-1] == quiet.split()[-1]
