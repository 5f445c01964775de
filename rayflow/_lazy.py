"""Namespaces whose names are loaded on first use, and that say so when rayflow lacks one."""

import importlib
import sys
from collections.abc import Callable, Iterable, Mapping
from types import ModuleType
from typing import Any


def load(target: str) -> Any:
    """What `package.module` or `package.module:name.attribute` stands for."""
    module, _, attributes = target.partition(":")
    value = importlib.import_module(module)
    for attribute in filter(None, attributes.split(".")):
        value = getattr(value, attribute)
    return value


def names_in(module: str, names: str | Iterable[str]) -> dict[str, str]:
    """Targets for names that `module` has under the same spelling. A string lists them with spaces between."""
    return renamed_in(module, **{name: name for name in (names.split() if isinstance(names, str) else names)})


def renamed_in(module: str, **spellings: str) -> dict[str, str]:
    """Targets for names that `module` spells otherwise, given as `ours="its"`."""
    return {name: f"{module}{'.' if ':' in module else ':'}{spelling}" for name, spelling in spellings.items()}


def submodules(package: str, names: str) -> dict[str, str]:
    """Targets for the modules of `package` that `names` lists with spaces between."""
    return {name: f"{package}.{name}" for name in names.split()}


def lacking(namespace: str, name: str) -> AttributeError:
    """The error for a name that `tf.<namespace>` does not have."""
    if name.startswith("__"):  # Python and its tools probe for these.
        return AttributeError(name)
    spelling = ".".join(filter(None, ["tf", namespace, name]))
    return AttributeError(
        f"rayflow lacks {spelling}. `python -m rayflow check PATH` lists all such names in a program, and "
        "docs/compatibility.md says what to use instead.",
        name=name,
    )


def own_names(module: ModuleType) -> list[str]:
    """The names that a namespace's file offers. Python binds a package's files in it too, and those are internal."""
    contents = vars(module)
    return contents.get("__all__") or [name for name, value in contents.items() if not isinstance(value, ModuleType)]


def serve(
    module: str, namespace: str, targets: Mapping[str, str], otherwise: Callable[[str], Any] | None = None
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` of the module that users know as `tf.<namespace>`.

    Args:
        targets: For each name, what `load` is to load. A module is listed only if it is among these.
        otherwise: Looks up the other names. By default, rayflow lacks them.
    """

    def get(name: str) -> Any:
        if name in targets:
            value = load(targets[name])
            setattr(sys.modules[module], name, value)
            return value
        if otherwise is None or name.startswith("__"):
            raise lacking(namespace, name)
        return otherwise(name)

    return get, lambda: sorted({*own_names(sys.modules[module]), *targets})
