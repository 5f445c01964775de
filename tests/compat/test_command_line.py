"""`python -m rayflow run`, and the `tensorflow` alias that it sets up."""

import os
import subprocess
import sys
import textwrap

import pytest

import rayflow as tf


@pytest.fixture
def rayflow_run(tmp_path):
    """Saves a program as `program/main.py`, and runs it from the folder above."""
    (tmp_path / "program").mkdir()

    def run(source, *arguments, options=(), script="program/main.py"):
        (tmp_path / "program/main.py").write_text(textwrap.dedent(source))
        command = [sys.executable, "-m", "rayflow", "run", *options, script, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    return run


def succeeded(result):
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def test_a_program_runs_as_under_python_itself(rayflow_run, tmp_path):
    (tmp_path / "program/neighbour.py").write_text("import tensorflow as tf\nthree = tf.constant(3)")
    result = rayflow_run(
        """
        import atexit, pickle, sys
        import tensorflow as tf
        import neighbour

        tf.app.flags.DEFINE_integer("times", 1, "")

        def main(rest):
            print(sys.argv, rest, tf.__version__)
            print(tf.Session().run(neighbour.three * tf.app.flags.FLAGS.times))
            return 7

        atexit.register(lambda: print(pickle.loads(pickle.dumps(main)) is main))
        if __name__ == "__main__":
            tf.app.run()
        """,
        *["--times", "4", "--recover", "-m", "--", "x"],
    )
    assert result.stdout.splitlines() == [
        "['program/main.py', '--times', '4', '--recover', '-m', '--', 'x'] "
        "['program/main.py', '--recover', '-m', '--', 'x'] 1.15.5",
        "12",
        "True",
    ], result.stderr
    assert result.returncode == 7


def test_every_way_to_import_gives_rayflows_own_objects(rayflow_run):
    result = rayflow_run(
        """
        import importlib.util
        import numpy as np
        import rayflow
        import tensorflow.compat.v1 as v1
        import tensorflow.python.ops.array_ops
        import tensorflow.python.platform
        from tensorflow import *
        from tensorflow.compat.v1.train import Saver
        from tensorflow.examples.tutorials.mnist import input_data
        from tensorflow.python.framework import dtypes, ops
        from tensorflow.python.training.optimizer import Optimizer
        from tensorflow.train import AdamOptimizer

        del print  # The star brought tf.print.
        v1.disable_v2_behavior()
        assert tensorflow.nn is v1.nn is nn is rayflow.nn
        assert tensorflow.python.ops.array_ops.shape is shape is rayflow.shape
        assert (Saver, Optimizer) == (rayflow.train.Saver, AdamOptimizer.__mro__[-2])
        assert ops.Tensor is rayflow.Tensor and dtypes.float32 is rayflow.float32
        assert input_data is rayflow.examples.tutorials.mnist.input_data
        assert importlib.util.find_spec("tensorflow") and np.float is float
        assert (rayflow.__name__, rayflow.train.__name__) == ("rayflow", "rayflow.train")
        for statement in "import tensorflow.keras.layers", "from tensorflow.contrib import tpu", "v1.nn.absent":
            try:
                exec(statement)
            except (ImportError, AttributeError) as error:
                print(type(error).__name__, str(error).split(". ")[0])
        """,
        options=["-m"],
        script="program.main",
    )
    assert succeeded(result) == [
        "ModuleNotFoundError rayflow lacks tf.keras",
        "ModuleNotFoundError rayflow lacks tf.contrib.tpu",
        "AttributeError rayflow lacks tf.nn.absent",
    ]


def test_children_and_actors_have_the_alias_and_its_options(rayflow_run, tmp_path):
    (tmp_path / "program/work.py").write_text(
        textwrap.dedent("""
        import tensorflow as tf

        def on_a_gpu():
            with tf.device("/gpu:7"):
                return tf.__version__, int(tf.Session().run(tf.constant(2) + 3))

        def version():
            return tf.__version__
        """)
    )
    result = rayflow_run(
        """
        import multiprocessing, subprocess, sys
        import psutil
        import tensorflow as tf
        import work

        if __name__ == "__main__":
            print(work.on_a_gpu(), flush=True)
            subprocess.run([sys.executable, "-c", "import work; print(work.on_a_gpu())"], cwd="program", check=True)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply(work.on_a_gpu))
            with tf.device("/cpu:1"):
                version = tf.py_func(work.version, [], tf.string, stateful=False)
            sess = tf.Session(config=tf.ConfigProto(device_count={"CPU": 2}))
            print(sess.run(version))
            psutil.Process(sess.list_devices()[1].pid).kill()
            print(sess.run(version))
        """,
        options=["--soft-placement", "--recover"],
    )
    assert succeeded(result) == ["('1.15.5', 5)"] * 3 + ["b'1.15.5'"] * 2


def test_a_failure_shows_the_programs_own_traceback(rayflow_run):
    result = rayflow_run("import tensorflow as tf\nwith tf.device('/gpu:7'):\n    tf.Session().run(tf.ones(2) + 1)")
    lines = result.stderr.splitlines()
    assert result.returncode == 1
    assert lines[1].endswith('main.py", line 3, in <module>')
    assert "InvalidArgumentError" in result.stderr


def test_a_missing_script_is_named(rayflow_run):
    result = rayflow_run("", script="absent.py")
    assert (result.returncode, result.stderr) == (1, "There is no file absent.py. To run a module, pass -m.\n")


def test_only_the_call_hides_a_real_tensorflow(run_python, tmp_path):
    (tmp_path / "tensorflow.py").write_text("__version__ = 'real'")
    output, _ = run_python(
        """
        import sys
        import rayflow
        import tensorflow

        print(tensorflow.__version__)
        try:
            rayflow.alias_tensorflow()
        except RuntimeError as error:
            print(error)
        del sys.modules["tensorflow"]
        rayflow.alias_tensorflow()
        rayflow.alias_tensorflow()
        import tensorflow

        print(tensorflow.__version__, rayflow.__version__ != tensorflow.__version__)
        """,
        os.environ,
    )
    assert output.splitlines() == [
        "real",
        "The real TensorFlow is imported already. Restart Python, and call this first.",
        "1.15.5 True",
    ]


def test_flags_are_read_without_app_run_and_bad_ones_are_named(rayflow_run):
    source = """
        import sys
        import tensorflow as tf

        tf.flags.DEFINE_string(flag_name="log_dir", default_value="logs", docstring="Where events go.")
        tf.flags.DEFINE_integer("steps", 1, tf.test.get_temp_dir())
        if "--early" in sys.argv:
            tf.logging.set_verbosity(tf.logging.INFO)
            tf.logging.info("%s %d", tf.flags.FLAGS.log_dir, tf.flags.FLAGS.steps)
        tf.app.run(lambda rest: None)
        """

    assert rayflow_run(source, "--early", "--steps=3").stderr == "INFO:rayflow:logs 3\n"
    assert "--steps=many" in rayflow_run(source, "--steps=many").stderr
    assert "Where events go." in rayflow_run(source, "--help").stdout


def test_inspect_lists_a_checkpoint_and_names_a_missing_one(tmp_path):
    weights = tf.Variable([1.0, 2.0], name="weights")
    with tf.Session() as sess:
        sess.run(weights.initializer)
        tf.train.Saver().save(sess, tmp_path / "model")

    listed, missing = (
        subprocess.run([sys.executable, "-m", "rayflow", "inspect", tmp_path / name], capture_output=True, text=True)
        for name in ("model", "absent")
    )

    assert ["weights", "float32", "[2]"] in map(str.split, succeeded(listed))
    assert missing.returncode == 1 and "absent" in missing.stderr and "Traceback" not in missing.stderr
