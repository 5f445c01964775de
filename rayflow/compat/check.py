"""`python -m rayflow check`: the TF1 names in a code base that rayflow lacks.

It reads tokens, and never builds a syntax tree, so Python 2 and notebooks' magics do not stop it.
"""

from __future__ import annotations

import codecs
import functools
import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import rayflow

MAX_FILE_BYTES = 16 << 20
_ROOTS = ("tensorflow", "rayflow")

# A string that never closes ends with its line or its file, so that no text is scanned twice.
_TOKEN = re.compile(
    r"""
    (?P<skipped> [ \t\f]++ | \#[^\n]*+ | \\\n )
    | (?P<text> (?P<prefix>[A-Za-z]{0,2})
        (?: (?P<triple>'''|\"\"\") (?:\\.|(?!(?P=triple)).)*+ (?P=triple)?
        | (?P<quote>['"]) (?:\\.|(?!(?P=quote))[^\n])*+ (?P=quote)? ) )
    | \w++ | [=!<>]= | .
    """,
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    """A word or a sign. Each statement ends with an empty one."""

    text: str
    line: int


class Use(NamedTuple):
    """A dotted name below `tensorflow`."""

    path: tuple[str, ...]
    line: int


def _tokens(source: str, line: int = 1) -> Iterator[Token]:
    depth = 0
    for match in _TOKEN.finditer(source):
        text = match.group()
        if match["text"]:
            yield Token('""', line)
            if "f" in match["prefix"].lower():
                for field in re.findall(r"\{([^{}'\"]*)", text):
                    yield from (token for token in _tokens(field, line) if token.text)
                    yield Token(",", line)
        elif text in "\n;":
            if not depth:
                yield Token("", line)
        elif not match["skipped"]:
            depth = max(0, depth + (text in "([{") - (text in ")]}"))
            yield Token(text, line)
        line += text.count("\n")
    yield Token("", line)


def _statements(source: str) -> Iterator[list[Token]]:
    """Each statement's tokens, with every dotted name joined into one."""
    statement: list[Token] = []
    parts: list[str] = []
    line = 0
    for token in _tokens(source):
        if parts and (token.text == "." or (parts[-1] == "." and token.text.isidentifier() and token.text != "import")):
            parts.append(token.text)
            continue
        if parts:
            statement.append(Token("".join(parts), line))
        parts, line = [token.text] if token.text and token.text not in ("from", "import") else [], token.line
        if token.text in ("from", "import"):
            statement.append(token)
        elif not token.text and statement:
            yield statement
            statement = []


class _Reader:
    """Follows which of a file's names stand for something of TensorFlow's."""

    def __init__(self, added: set[tuple[str, ...]]) -> None:
        """`added` collects the names that the code itself sets, as in `tf.GraphKeys.INPUTS = "inputs"`."""
        self.bound: dict[str, tuple[str, ...]] = {}
        self._added = added

    def uses(self, source: str) -> Iterator[Use]:
        for statement in _statements(source):
            words = [token.text for token in statement]
            if "import" in words:
                yield from self._imports(statement, words)
                continue
            assigned = words[0] if words[1:2] == ["="] else None
            for at, token in enumerate(statement):
                # What is being set, or is only a keyword argument's name, need not exist.
                if words[at + 1 : at + 2] != ["="] and (path := self._path(token.text)) is not None:
                    yield Use(path, token.line)
            if assigned and assigned.isidentifier():
                self._bind(assigned, self._path(words[2]) if len(words) == 3 else None)
            elif assigned and (path := self._path(assigned)):
                self._added.add(path)

    def _path(self, dotted: str) -> tuple[str, ...] | None:
        first, *rest = dotted.split(".")
        return (*self.bound[first], *filter(None, rest)) if first in self.bound else None

    def _bind(self, name: str, path: tuple[str, ...] | None) -> None:
        # Without scopes, a name that is assigned somewhere else may be a local one. `tf` itself seldom is.
        if path is not None:
            self.bound[name] = path
        elif self.bound.get(name):
            del self.bound[name]

    def _imports(self, statement: list[Token], words: list[str]) -> Iterator[Use]:
        at = words.index("import")
        package = words[words.index("from") + 1].split(".") if "from" in words[:at] else []
        items = [token for token in statement[at + 1 :] if token.text not in "(),"]
        for index, token in enumerate(items):
            if "as" in (token.text, items[index - 1].text if index else ""):
                continue
            renamed = [item.text for item in items[index + 1 : index + 3]]
            alias = renamed[1] if len(renamed) == 2 and renamed[0] == "as" else None
            root, *path = *package, *token.text.split(".")
            if root not in _ROOTS:
                self.bound.pop(alias or token.text, None)
            elif token.text == "*":
                yield Use(tuple(path[:-1]), token.line)
            else:
                yield Use(tuple(path), token.line)
                self._bind(alias or (token.text if package else root), tuple(path) if alias or package else ())


@functools.cache
def lacking(path: tuple[str, ...]) -> str | None:
    """The name, spelled from `tf`, if rayflow lacks it. Only what modules and classes have is judged."""
    value: Any = rayflow.compat.v1
    for name in path:
        if not isinstance(value, (ModuleType, type)) or name.startswith("__"):
            return None
        try:
            value = getattr(value, name)
        except (AttributeError, ImportError):
            return ".".join(("tf", *path))
    return None


def _sources(file: str) -> list[tuple[str, str]]:
    """A file's code, each piece with how its lines are to be named."""
    if not os.path.isfile(file):
        raise ValueError("it is not a file" if os.path.exists(file) else "it does not exist")
    with open(file, "rb") as stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"it is over {MAX_FILE_BYTES >> 20} MB")
    # The names are ASCII, so a comment in any other encoding does no harm.
    text = data.decode("utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig", "replace")
    if "\0" in text:
        raise ValueError("it is not text")
    if not file.endswith(".ipynb"):
        return [(file, text)]
    try:
        notebook = json.loads(text)
        cells = notebook["cells"] if "cells" in notebook else notebook["worksheets"][0]["cells"]
        return [
            (f"{file}:cell {number}", "".join(cell["source"] if "source" in cell else cell["input"]))
            for number, cell in enumerate(cells, 1)
            if cell["cell_type"] == "code"
        ]
    except (LookupError, RecursionError, TypeError, ValueError):
        raise ValueError("it is not a notebook") from None


def _files(paths: Sequence[str], unread: list[str]) -> Iterator[str]:
    for path in paths:
        if not os.path.isdir(path):
            yield path
            continue
        for folder, folders, files in os.walk(path, onerror=lambda e: unread.append(f"{e.filename}: {e.strerror}")):
            # Hidden folders and virtual environments are not the program's own.
            folders[:] = sorted(
                name
                for name in folders
                if name[0] != "." and not os.path.exists(os.path.join(folder, name, "pyvenv.cfg"))
            )
            yield from (os.path.join(folder, name) for name in sorted(files) if name.endswith((".py", ".ipynb")))


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def report(paths: Sequence[str]) -> int:
    """Print each lacking name with its file and line. Gives 1 if there is one, or else 2 if a file was unreadable."""
    unread: list[str] = []
    uses: list[tuple[str, Use]] = []
    added: set[tuple[str, ...]] = set()
    count = 0
    for file in _files(paths, unread):
        try:
            sources = _sources(file)
        except (OSError, ValueError) as error:
            unread.append(f"{file}: {getattr(error, 'strerror', None) or error}")
            continue
        count, reader = count + 1, _Reader(added)
        for place, source in sources:
            uses += [(place, use) for use in dict.fromkeys(reader.uses(re.sub(r"\r\n?", "\n", source)))]
    used, missing = {use.path for _, use in uses}, set()
    for place, use in uses:
        if use.path not in added and (name := lacking(use.path)):
            missing.add(name)
            print(_printable(f"{place}:{use.line}: rayflow lacks {name}"))
    for problem in unread:
        print(_printable(f"Could not read {problem}"), file=sys.stderr)
    print(f"Files read: {count}. TensorFlow's names in them: {len(used - {()})}. rayflow lacks: {len(missing)}.")
    return 1 if missing else 2 if unread else 0
