"""Importing by TF1's paths: `rayflow.contrib.slim`, and under the alias `tensorflow.contrib.slim`."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from rayflow import _lazy
from rayflow.compat import namespaces

_PLAINLY_NAMED = (
    "bitwise compat data data.experimental debugging errors extend image initializers io layers learn linalg lookup "
    "losses math metrics nn parallel python_io random sets sparse strings summary summary.projector train "
    "compat.contrib compat.contrib.framework compat.contrib.layers compat.contrib.legacy_seq2seq compat.contrib.rnn "
    "compat.contrib.slim compat.contrib.slim.model_analyzer compat.contrib.framework.variables "
    "compat.contrib.layers.utils"
)
# The namespaces that have files, by their modules' names.
_FILES = {
    "rayflow": "",
    "rayflow.interchange.graph_util": "graph_util",
    "rayflow.session.timeline": "timeline",
    "rayflow.learn.contrib": "contrib.learn",
    "rayflow.learn.estimator": "estimator",
    "rayflow.layers.rnn_cell": "nn.rnn_cell",
    "rayflow.compat.v1": "",
    **{f"rayflow.{name}": name.removeprefix("compat.") for name in _PLAINLY_NAMED.split()},
}


class _Completing:
    """Loads a namespace's file as Python would, then adds the tables' names."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        namespaces.complete(module, _FILES[module.__name__])


class _Aliasing:
    """Gives a module that exists one more name."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = self._module


class _Finder:
    """Answers `import a.b` with the attribute `b` of `a`, where `a` is one of TF1's namespaces."""

    serves_tensorflow = False

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        if name == "tensorflow" and self.serves_tensorflow:
            return _alias(name, importlib.import_module("rayflow.compat.v1"))
        parent_name, _, leaf = name.rpartition(".")
        parent = sys.modules.get(parent_name)
        parents_own_name = getattr(parent, "__name__", "")
        if parents_own_name.partition(".")[0] != "rayflow":
            return None
        if parents_own_name == parent_name and (spec := PathFinder.find_spec(name, path)):
            if name in _FILES:
                spec.loader = _Completing(spec.loader)  # type: ignore[assignment]
            return spec
        if parents_own_name not in namespaces.known:
            if parents_own_name == parent_name:
                return None
            return _alias(name, importlib.import_module(f"{parents_own_name}.{leaf}"))
        module = getattr(parent, leaf, None)
        if not isinstance(module, ModuleType):
            # With no `name`, Python shows this message for `from a import b` too.
            raise ModuleNotFoundError(str(_lazy.lacking(namespaces.known[parents_own_name], leaf)))
        # Python would take the spec of a view that has just been made in place of this one, and make an empty module.
        sys.modules.pop(name, None)
        return _alias(name, module)


def _alias(name: str, module: ModuleType) -> ModuleSpec:
    return ModuleSpec(name, _Aliasing(module), is_package=True)  # type: ignore[arg-type]


FINDER = _Finder()


def install() -> None:
    """Complete the namespaces that are loaded, and from now on each as it loads."""
    for name, namespace in _FILES.items():
        if name in sys.modules:
            namespaces.complete(sys.modules[name], namespace)
    sys.meta_path.insert(0, FINDER)
