"""The nodes of a graph file, as plain data that has been checked."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from google.protobuf.message import DecodeError

from rayflow.errors import NotFoundError
from rayflow.interchange import attributes
from rayflow.interchange.signatures import signature_of

# A node's name, and which of its outputs.
Source: TypeAlias = tuple[str, int]
_Item = TypeVar("_Item", bound=Hashable)

VARIABLE_TYPES = frozenset({"VarHandleOp", "Variable", "VariableV2"})
_NAME = re.compile(r"[A-Za-z0-9._][A-Za-z0-9_.\\/>-]*")
# What code that trusts its arguments raises when a damaged file supplies them.
_MISFITS = (ArithmeticError, AssertionError, AttributeError, DecodeError, LookupError, RecursionError, TypeError)


class BadNodeError(ValueError):
    """A node makes no sense. The message names it."""


@contextlib.contextmanager
def blaming(name: str, op_type: str) -> Iterator[None]:
    """Turn whatever goes wrong with a node into a ValueError that names it."""
    try:
        yield
    except BadNodeError:
        raise
    except (ValueError, *_MISFITS) as error:
        cause = str(error).rstrip(".") if isinstance(error, (TypeError, ValueError)) else f"it is malformed ({error!r})"
        raise BadNodeError(f"Cannot import the node {name!r:.200} ({op_type:.100}): {cause:.1000}.") from None


@contextlib.contextmanager
def opening(subject: str) -> Iterator[None]:
    """Turn whatever is wrong with the contents of a file into a ValueError that names the file."""
    try:
        yield
    except NotFoundError as error:
        raise NotFoundError(None, None, f"In {subject}: {error.message}") from None
    except (ValueError, *_MISFITS) as error:
        raise ValueError(f"In {subject}: {error if isinstance(error, ValueError) else repr(error)}") from None


@dataclass
class Node:
    """A NodeDef. `notes` is empty unless rayflow wrote some."""

    name: str
    type: str
    inputs: list[Source]
    controls: list[str]
    notes: dict[str, Any]
    proto: Any

    @property
    def is_own(self) -> bool:
        """Whether it stands for rayflow's op of its type, where TensorFlow's would be translated."""
        return "attrs" in self.notes

    def needs(self) -> list[str]:
        """The nodes that it has data or control inputs from."""
        return [*(name for name, _ in self.inputs), *self.controls]

    def attrs(self) -> dict[str, Any]:
        """Its attributes. Old files, and stripped ones, leave out those that have their defaults."""
        signature = signature_of(self.type)
        found = dict(signature.defaults) if signature else {}
        kinds = (
            signature.kinds if signature else {key: attributes.kind_of(attr) for key, attr in self.proto.attr.items()}
        )
        for key, kind in kinds.items():
            if key in self.proto.attr:
                try:
                    found[key] = attributes.read(self.proto.attr[key], kind)
                except ValueError as error:
                    raise ValueError(f"in its attribute {key!r}, {error}") from None
        return found

    def own_attrs(self) -> dict[str, Any]:
        """The attributes that are in rayflow's notes."""
        return {key: attributes.from_json(value) for key, value in self.notes.get("attrs", {}).items()}

    def extra(self, key: str, kind: str) -> Any:
        """One of the attributes that any node may have, or None."""
        return attributes.read(self.proto.attr[key], kind) if key in self.proto.attr else None


def source_of(text: str) -> Source:
    """What `name:1` or `name` refers to."""
    name, colon, index = text.partition(":")
    if colon and not index.isdecimal():
        raise ValueError(f"{text!r:.200} is not a tensor's name")
    return name, int(index or 0)


def parse(protos: Iterable[Any], source: Callable[[str], Source] = source_of) -> dict[str, Node]:
    """Some NodeDefs by name, in their order. `source` reads the name of an input."""
    nodes: dict[str, Node] = {}
    for proto in protos:
        with blaming(proto.name, proto.op):
            if proto.name in nodes or not _NAME.fullmatch(proto.name) or proto.name.endswith("/"):
                raise ValueError("its name is not unique" if proto.name in nodes else "its name is not valid")
            inputs = [source(text) for text in proto.input if not text.startswith("^")]
            controls = [text[1:] for text in proto.input if text.startswith("^")]
            notes = attributes.read_notes(proto) or {}
            nodes[proto.name] = Node(proto.name, proto.op, inputs, controls, notes, proto)
    return nodes


def parse_alone(proto: Any) -> Node:
    """A NodeDef of a graph or of a function, for its type and attributes. The names of its inputs are not read."""
    return parse([proto], lambda text: (text, 0))[proto.name]


def in_order(items: Iterable[_Item], needs: Callable[[_Item], Iterable[_Item]]) -> list[_Item]:
    """The items and what they need, each after its needs, and otherwise as they come."""
    done: dict[_Item, None] = {}
    for root in items:
        path = {} if root in done else {root: iter(needs(root))}
        while path:
            item = next(reversed(path))
            missing = next((other for other in path[item] if other not in done), None)
            if missing is None:
                del path[item]
                done[item] = None
            elif missing in path:
                raise ValueError(f"The graph has a cycle through {missing!r:.200} that is not a while_loop's.")
            else:
                path[missing] = iter(needs(missing))
    return list(done)
