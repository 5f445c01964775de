"""Public names are a promise. `public_names.txt` records them, so that none comes or goes unnoticed."""

import collections
import re
from pathlib import Path
from types import ModuleType

import pytest

import rayflow as tf

# These list another library's names.
BORROWED = (".flags", ".mock", ".tf_inspect")
# These are TF1's other paths to names that are recorded.
REPEATED = re.compile(r".*\.(python|v1|models)|tf\.contrib\.(rnn|slim)\.(?!model_analyzer|variables).*")
# What a file imports for its own sake comes from these.
PLUMBING = {"__future__", "collections", "collections.abc", "contextlib", "dataclasses", "pathlib", "types", "typing"}


def listed(namespace):
    return {name: getattr(namespace, name) for name in dir(namespace) if not name.startswith("_")}


def namespaces(skipped):
    """The names of each namespace that `dir` leads to, under its shortest path."""
    found, seen, pending = {}, {tf}, collections.deque([("tf", tf)])
    while pending:
        path, namespace = pending.popleft()
        found[path] = listed(namespace)
        for name, value in found[path].items():
            if isinstance(value, ModuleType) and value not in seen and not skipped(f"{path}.{name}"):
                seen.add(value)
                pending.append((f"{path}.{name}", value))
    return found


def recorded():
    """Each paragraph of the file is a namespace, and then its names."""
    paragraphs = Path(__file__).with_name("public_names.txt").read_text(encoding="utf-8").split("\n\n")
    return {f"{path}.{name}" for path, *names in map(str.split, paragraphs) for name in names}


def test_the_public_names_are_the_recorded_ones():
    found = namespaces(lambda path: path.endswith(BORROWED) or REPEATED.fullmatch(path))
    names = {f"{path}.{name}" for path, contents in found.items() for name in contents}
    assert not recorded() - names, "Programs may use these. Keep them."
    assert not names - recorded(), "Hide these, or if they are meant to be public, add them to public_names.txt."


def test_no_namespace_lists_what_its_file_imports():
    found = namespaces(lambda path: path.endswith(BORROWED))
    leaks = [
        f"{path}.{name}"
        for path, contents in found.items()
        for name, value in contents.items()
        if getattr(value, "__module__", None) in PLUMBING
    ]
    assert not leaks and len(found) > 200


@pytest.mark.parametrize("module", ["rayflow", "rayflow.compat.v1"])
def test_a_star_import_leaves_the_programs_own_names_alone(module):
    scope = dict.fromkeys(["graph", "ops", "session"], "mine")
    exec(f"from {module} import *", scope)
    assert (scope["graph"], scope["ops"], scope["session"]) == ("mine",) * 3
    assert (scope["nn"], scope["Session"]) == (tf.nn, tf.Session)
