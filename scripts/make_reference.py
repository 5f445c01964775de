"""Writes docs/reference.md and docs/reference/ from the public names' signatures and docstrings.

python scripts/make_reference.py
"""

import argparse
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import rayflow

# By page, the namespaces on it. A name that several of them have is described under the first.
PAGES = {
    "core": "tf tf.errors tf.timeline tf.extend",
    "math": "tf.math tf.linalg tf.bitwise tf.random tf.sparse tf.sets tf.strings tf.debugging",
    "networks": "tf.nn tf.nn.rnn_cell tf.layers tf.initializers tf.losses tf.metrics tf.image",
    "input": "tf.data tf.data.experimental tf.io tf.python_io tf.lookup",
    "training": "tf.train tf.parallel tf.summary tf.summary.projector tf.graph_util",
    "estimators": "tf.learn tf.estimator tf.estimator.inputs tf.contrib.learn",
    "compatibility": "tf.compat tf.app tf.gfile tf.logging tf.test tf.distributions tf.contrib.framework "
    "tf.contrib.layers tf.contrib.rnn tf.contrib.legacy_seq2seq tf.contrib.slim tf.contrib.training tf.contrib.opt",
}
NOTE = "`python scripts/make_reference.py` writes this from the docstrings."


def is_ours(thing: Any) -> bool:
    return (getattr(thing, "__module__", None) or "").startswith("rayflow")


def public_names(module: ModuleType) -> Iterator[tuple[str, Any]]:
    for name in sorted(getattr(module, "__all__", None) or dir(module), key=str.lower):
        if not name.startswith("_") and not isinstance(value := getattr(module, name), ModuleType) and value is not Any:
            yield name, value


class Shown(str):
    """A default as a signature shows it."""

    __repr__ = str.__str__


def signature(function: Any) -> str:
    """Without annotations, and without defaults whose text would differ from run to run."""
    try:
        found = inspect.signature(function)
    except ValueError:  # A class that is built in, or one that inherits from such.
        return ""
    parameters = [
        parameter.replace(
            annotation=parameter.empty,
            default=Shown("...") if re.search("[<{]", shown := repr(parameter.default)) else Shown(shown),
        )
        if parameter.default is not parameter.empty
        else parameter.replace(annotation=parameter.empty)
        for parameter in found.parameters.values()
        if parameter.name != "self"
    ]
    return str(found.replace(parameters=parameters, return_annotation=found.empty))


def markdown(docstring: str | None) -> str:
    """A docstring, with its `Args` and `Attributes` as lists."""
    text = re.sub(r"^(Args|Attributes):\n", "", inspect.cleandoc(docstring or ""), flags=re.MULTILINE)
    text = re.sub(r"^    ([*\w, ]+): ", r"- `\1`: ", text, flags=re.MULTILINE)
    return re.sub(r"^ {8}", "  ", text, flags=re.MULTILINE)


def members(cls: type, described: dict[int, str]) -> Iterator[str]:
    """A line for each public method and property, but for those of a base class that has an entry."""
    bases = [base for base in cls.__mro__[1:] if id(base) in described]
    if bases:
        yield f"- All that `{described[id(bases[0])]}` has."
    for name in dir(cls):
        member = inspect.getattr_static(cls, name)
        function = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
        is_inherited = any(hasattr(base, name) for base in bases)
        if not name.startswith("_") and not is_inherited and inspect.isfunction(function) and is_ours(function):
            shown = name if isinstance(member, property) else name + signature(getattr(cls, name))
            summary = " ".join((inspect.getdoc(getattr(cls, name)) or "").partition("\n\n")[0].split())
            yield f"- `{shown}` {summary}".rstrip()


def section(namespace: str, described: dict[int, str]) -> Iterator[str]:
    """The paragraphs for one namespace. `described` has the name under which each object has been given an entry."""
    module: Any = rayflow
    for part in namespace.split(".")[1:]:
        module = getattr(module, part)
    entries, aliases, others = [], [], []
    for name, value in public_names(module):
        if not (inspect.isfunction(value) or inspect.isclass(value)) or not is_ours(value):
            others.append(f"`{name}`")
        elif id(value) in described:
            first = described[id(value)]
            aliases.append(f"`{name}`" if first == f"tf.{name}" else f"`{name}` (`{first}`)")
        else:
            described[id(value)] = f"{namespace}.{name}"
            entries.append((name, value))
    yield f"## {namespace}"
    for name, value in entries:
        yield f"**`{name}`**`{signature(value) or '(...)'}`"
        yield markdown(value.__doc__)
        yield "\n".join(members(value, described)) if inspect.isclass(value) else ""
    yield f"Described elsewhere, under `tf` unless another name is given: {', '.join(aliases)}." if aliases else ""
    yield f"Constants, and other libraries' names: {', '.join(others)}." if others else ""


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--docs", type=Path, default=Path(__file__).parents[1] / "docs", help="where to write")
    docs = parser.parse_args(arguments).docs
    (docs / "reference").mkdir(parents=True, exist_ok=True)
    described: dict[int, str] = {}
    index = ["# Reference", "", f"`tf` stands for `rayflow`. {NOTE}", "", "| Page | Namespaces |", "|---|---|"]
    for page, namespaces in PAGES.items():
        paragraphs = [f"# Reference: {page}", NOTE]
        paragraphs += [text for namespace in namespaces.split() for text in section(namespace, described) if text]
        (docs / "reference" / f"{page}.md").write_text("\n\n".join(paragraphs) + "\n", encoding="utf-8")
        index.append(f"| [{page.capitalize()}](reference/{page}.md) | `{'`, `'.join(namespaces.split())}` |")
    (docs / "reference.md").write_text("\n".join(index) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
