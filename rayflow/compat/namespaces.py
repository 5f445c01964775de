"""TF1's namespaces: looking names up in the tables, and the modules that exist only as entries there."""

import importlib
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from rayflow import _lazy
from rayflow.compat.before_1_0 import orders

# The modules that users see, by their own names, each with TF1's name for it: "nn" for `tf.nn`.
known: dict[str, str] = {}


def _table() -> dict[str, list[Any]]:
    # It is large, and most programs never ask for a name that is in it.
    return importlib.import_module("rayflow.compat.names").NAMESPACES


def _within(namespace: str, name: str) -> str:
    return f"{namespace}.{name}" if namespace else name


def _children(namespace: str) -> set[str]:
    prefix = _within(namespace, "")
    return {path.removeprefix(prefix).partition(".")[0] for path in _table() if path and path.startswith(prefix)}


def _offered(source: str | dict[str, str]) -> list[str]:
    if isinstance(source, dict):
        return list(source)
    module = _lazy.load(source)
    names = getattr(module, "__all__", None) or dir(module)
    return [name for name in names if not name.startswith("_")]


def resolve(namespace: str, name: str) -> Any:
    """`tf.<namespace>.<name>` by the tables. Raises an AttributeError that says so if rayflow lacks it."""
    if name.startswith("__"):
        raise _lazy.lacking(namespace, name)
    sources = _table().get(namespace, [])
    for source in sources:
        if isinstance(source, dict) and name in source:
            return _lazy.load(source[name])
    if name in _children(namespace):
        return _view(_within(namespace, name))
    for source in sources:
        if isinstance(source, str):
            module = _lazy.load(source)
            if hasattr(module, name) if module.__name__ in known else name in _offered(source):
                return getattr(module, name)
    raise _lazy.lacking(namespace, name)


def _view(namespace: str) -> ModuleType:
    """The module for a namespace that has no file."""
    name = f"rayflow.{namespace}"
    if name not in sys.modules:
        view = ModuleType(name, f"`tf.{namespace}`.")
        view.__spec__ = importlib.machinery.ModuleSpec(name, None, is_package=True)
        complete(view, namespace)
        sys.modules[name] = view
    return sys.modules[name]


def complete(module: ModuleType, namespace: str) -> None:
    """Make `module` serve as `tf.<namespace>`: it gains the tables' names, and says so when it lacks one."""
    contents = vars(module)
    own: Callable[[str], Any] | None = contents.get("__getattr__")
    listed: Callable[[], Any] = contents.get("__dir__", lambda: _lazy.own_names(module))

    def names() -> list[str]:
        tabled = [name for source in _table().get(namespace, []) for name in _offered(source)]
        return sorted({*listed(), *tabled, *_children(namespace)})

    def get(name: str) -> Any:
        if name == "__all__":  # For `from module import *`.
            return [name for name in names() if not name.startswith("_")]
        if own is not None:
            try:
                return own(name)
            except AttributeError as error:
                if error.name not in (None, name):  # Something broke while it loaded.
                    raise
        return contents.setdefault(name, resolve(namespace, name))

    known[module.__name__] = namespace
    orders.accept_in(module, namespace)
    _make_picklable(module)
    contents.update(__getattr__=get, __dir__=names)
    contents.setdefault("__path__", [])  # Python imports `a.b` only if `a` has one.


def _make_picklable(module: ModuleType) -> None:
    """Programs pickle settings that hold `tf.tanh`, which pickle would seek beside the helper that made it."""
    for name, value in vars(module).items():
        if type(value) is FunctionType and getattr(sys.modules[value.__module__], value.__qualname__, 0) is not value:
            value.__module__, value.__qualname__ = module.__name__, name
