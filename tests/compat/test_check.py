"""`python -m rayflow check`."""

import json
import textwrap

import pytest

from rayflow.compat import check


@pytest.fixture
def report(tmp_path, capsys, monkeypatch):
    """Saves files, checks their folder, and gives the exit status, the lines of output and the errors."""
    monkeypatch.chdir(tmp_path)

    def run(files, *paths):
        for name, content in files.items():
            path = tmp_path / "code" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(textwrap.dedent(content).encode() if isinstance(content, str) else content)
        status = check.report(paths or ["code"])
        output, errors = capsys.readouterr()
        return status, output.replace("\\", "/").splitlines(), errors.replace("\\", "/")

    return run


def test_lacking_names_come_with_their_file_and_line(report):
    source = """\
        import tensorflow as tf, numpy as np
        from tensorflow.contrib import (rnn,
                                        tpu as accelerators)
        slim = tf.contrib.slim
        print "Python 2", tf.nn.absent, np.absent  # tf.in_a_comment
        y = slim.conv2d(x) + slim.absent("tf.in_a_string")
        cell = rnn.GRUCell(3).anything, f"{tf.formatted}"
        z = tf.nn \\
            .continued
        """

    assert report({"old.py": source}) == (
        1,
        [
            "code/old.py:3: rayflow lacks tf.contrib.tpu",
            "code/old.py:5: rayflow lacks tf.nn.absent",
            "code/old.py:6: rayflow lacks tf.contrib.slim.absent",
            "code/old.py:7: rayflow lacks tf.formatted",
            "code/old.py:8: rayflow lacks tf.nn.continued",
            "Files read: 1. TensorFlow's names in them: 9. rayflow lacks: 5.",
        ],
        "",
    )


def test_nothing_is_run_and_other_peoples_code_is_skipped(report, tmp_path):
    lacks = "import tensorflow as tf\ntf.absent"
    files = {"main.py": "import tensorflow as tf\nopen('ran', 'w')\ntf.add", "env/pyvenv.cfg": "", "env/a.py": lacks}

    status, lines, _ = report(files | {".hidden/b.py": lacks})

    assert (status, lines) == (0, ["Files read: 1. TensorFlow's names in them: 1. rayflow lacks: 0."])
    assert not (tmp_path / "ran").exists()


def test_a_name_that_the_code_sets_itself_is_not_lacking(report):
    files = {"a.py": "import tensorflow as tf\ntf.GraphKeys.OWN", "b.py": "import tensorflow as t\nt.GraphKeys.OWN = 1"}

    assert report(files)[0] == 0


def test_a_notebooks_cells_share_their_imports(report):
    sources = [("code", ["%time\n", "import tensorflow as tf"]), ("markdown", "tf.prose"), ("code", "!ls\ntf.absent")]
    notebook = json.dumps({"cells": [{"cell_type": kind, "source": source} for kind, source in sources]})

    assert report({"a.ipynb": notebook})[1][:-1] == ["code/a.ipynb:cell 3:2: rayflow lacks tf.absent"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_encodings_and_line_ends_change_nothing(report, encoding, line_end):
    source = line_end.join(["import tensorflow as tf", "# café", "tf.absent"]).encode(encoding)

    assert report({"a.py": source})[1][:-1] == ["code/a.py:3: rayflow lacks tf.absent"]


def test_an_unreadable_file_is_reported_and_the_rest_are_read(report):
    files = {"a.py": b"\0\1\2", "b.ipynb": "{", "c.py": "import tensorflow as tf\ntf.add('never closed"}

    status, lines, errors = report(files, "absent.py", "code")

    assert (status, lines) == (2, ["Files read: 1. TensorFlow's names in them: 1. rayflow lacks: 0."])
    assert errors.splitlines() == [
        "Could not read absent.py: it does not exist",
        "Could not read code/a.py: it is not text",
        "Could not read code/b.ipynb: it is not a notebook",
    ]
