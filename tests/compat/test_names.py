"""The TF1 names that public programs use. `tf1-names.tsv` counts them in 25 repositories."""

import csv
import importlib
import inspect
import pickle
from pathlib import Path

import pytest

import rayflow as tf
from rayflow import _lazy
from rayflow.compat.check import lacking
from rayflow.compat.names import NAMESPACES

LEFT_OUT = ("tf.contrib.eager.", "tf.saved_model.")


def test_every_name_that_two_repositories_use_is_there():
    with Path(__file__).with_name("tf1-names.tsv").open(encoding="utf-8") as file:
        common = [row["name"] for row in csv.DictReader(file, delimiter="\t") if int(row["repos"]) >= 2]

    missing = [name for name in common if lacking(tuple(name.split(".")[1:]))]

    assert len(common) > 250
    assert [name for name in missing if not name.startswith(LEFT_OUT)] == []


def test_every_entry_of_the_tables_loads():
    for namespace, sources in NAMESPACES.items():
        module = importlib.import_module(f"rayflow.{namespace}".rstrip("."))
        for source in sources:
            if isinstance(source, str):
                assert inspect.ismodule(_lazy.load(source)), source
            else:
                assert [name for name in source if not hasattr(module, name)] == [], namespace


@pytest.mark.parametrize("namespace", ["rayflow", "rayflow.nn", "rayflow.layers", "rayflow.contrib.layers"])
def test_functions_can_be_pickled(namespace):
    contents = vars(importlib.import_module(namespace))
    functions = [value for name, value in contents.items() if inspect.isfunction(value) and name[0] != "_"]

    assert functions
    assert pickle.loads(pickle.dumps(functions)) == functions


@pytest.mark.parametrize("name", ["keras", "nn.absent", "contrib.tpu", "contrib.rnn.absent", "gfile.absent"])
def test_a_missing_name_says_that_rayflow_lacks_it(name):
    with pytest.raises(AttributeError, match=f"rayflow lacks tf.{name}\\. "):
        _lazy.load(f"rayflow:{name}")


def test_the_machines_devices_are_those_of_a_session():
    with tf.Session() as sess:
        kinds = [device.device_type for device in sess.list_devices()]

    assert [device.device_type for device in tf.python.client.device_lib.list_local_devices()] == kinds
    assert len(tf.config.experimental.list_physical_devices("GPU")) == kinds.count("GPU")
    assert tf.test.is_gpu_available() == ("GPU" in kinds)
