"""An op's attributes in a file: as TensorFlow's AttrValue, or else as JSON in rayflow's notes on the node."""

from __future__ import annotations

import base64
import contextlib
import json
import operator
import secrets
import weakref
from typing import Any

import numpy as np
from tensorboard.compat.proto.tensor_pb2 import TensorProto

from rayflow.graph import dtypes, shapes, tensor_protos
from rayflow.graph.dtypes import DType
from rayflow.graph.shapes import TensorShape

NOTES = "_rayflow"
VERSION = 1

_FIELDS = {"string": "s", "int": "i", "float": "f", "bool": "b"}

# A function cannot be put in a file. As in TF1, its token finds it again in the process that has it.
_tokens: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()


class Lost:
    """In place of a Python object that only the process which wrote the file had."""


class NewerVersionError(ValueError):
    """The file is from a later rayflow."""


def write(attr: Any, kind: str, value: Any) -> None:
    """Fill in an empty AttrValue. It raises TypeError or ValueError for a value that is not of that kind."""
    listed, kind = kind.startswith("["), kind.strip("[]")
    field = _FIELDS.get(kind, kind)
    if listed:
        attr.list.SetInParent()
    for item in value if listed else [value]:
        if kind in ("shape", "tensor"):
            message = getattr(attr.list, field).add() if listed else getattr(attr, field)
            if kind == "shape":
                tensor_protos.set_sizes(message, shapes.as_sizes(item))
                message.SetInParent()
            else:
                tensor_protos.set_array(message, np.asarray(item))
        elif listed:
            getattr(attr.list, field).append(_scalar_for(kind, item))
        else:
            setattr(attr, field, _scalar_for(kind, item))


def _scalar_for(kind: str, value: Any) -> Any:
    if kind == "string":
        return value.encode(errors="surrogateescape") if isinstance(value, str) else value
    if kind == "type":
        return dtypes.as_dtype(value).as_datatype_enum
    if kind == "func":
        raise TypeError("A function of rayflow's is a region, not an attribute.")
    return {"int": operator.index, "float": float, "bool": bool}[kind](value)


def kind_of(attr: Any) -> str:
    """The kind of what an AttrValue holds."""
    kinds = {field: kind for kind, field in _FIELDS.items()}
    if (field := attr.WhichOneof("value")) in ("list", None):
        listed = next((each.name for each, _ in attr.list.ListFields()), "i")
        return f"[{kinds.get(listed, listed)}]"
    return kinds.get(field, field)


def read(attr: Any, kind: str) -> Any:
    """The value in an AttrValue, in the form that ops have. A function is its name."""
    listed, item_kind = kind.startswith("["), kind.strip("[]")
    field = _FIELDS.get(item_kind, item_kind)
    # An empty list may be an AttrValue with nothing in it.
    if attr.WhichOneof("value") not in (("list", None) if listed else (field,)):
        raise ValueError(f"it is not of the kind {kind}")
    if listed:
        return tuple(_value_of(item_kind, item) for item in getattr(attr.list, field))
    return _value_of(kind, getattr(attr, field))


def _value_of(kind: str, item: Any) -> Any:
    match kind:
        case "string":
            return item.decode(errors="surrogateescape")
        case "float":  # The file has 32 bits of it, and 0.2 is what its author meant.
            return float(str(np.float32(item)))
        case "type":
            return tensor_protos.dtype_of(item)
        case "shape":
            return TensorShape(tensor_protos.sizes_in(item))
        case "tensor":
            return tensor_protos.array_in(item)
        case "func":
            return item.name
    return item


def to_json(value: Any) -> Any:
    """Any attribute, as data from which `from_json` makes an equal one."""
    if isinstance(value, (np.bool_, np.integer, np.floating)):
        return value.item()
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, (list, tuple)):
        return [to_json(item) for item in value]
    if isinstance(value, DType):
        return {"dtype": value.name}
    if isinstance(value, TensorShape):
        return {"shape": to_json(shapes.as_sizes(value))}
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    if isinstance(value, np.ndarray):
        return {"tensor": base64.b64encode(tensor_protos.make_tensor_proto(value).SerializeToString()).decode()}
    with contextlib.suppress(TypeError):
        return {"object": _tokens.setdefault(value, secrets.token_hex(16))}
    return {"object": ""}


def from_json(data: Any) -> Any:
    """The inverse of `to_json`."""
    match data:
        case list():
            return tuple(map(from_json, data))
        case {"dtype": str(name)}:
            return dtypes.as_dtype(name)
        case {"shape": sizes}:
            return TensorShape(sizes)
        case {"bytes": str(text)}:
            return base64.b64decode(text)
        case {"tensor": str(text)}:
            tensor = TensorProto.FromString(base64.b64decode(text))
            if tensor_protos.padded_bytes(tensor):
                raise ValueError("an array lacks some of its elements")
            return tensor_protos.array_in(tensor)
        case {"object": token}:
            return next((value for value, own in list(_tokens.items()) if own == token), Lost)
        case dict():
            raise ValueError(f"{data!r:.100} is not an attribute")
    return data


def write_notes(node: Any, notes: dict[str, Any]) -> None:
    """Give a NodeDef what only rayflow reads. TensorFlow ignores attributes whose names start with an underscore."""
    node.attr[NOTES].s = json.dumps({"version": VERSION, **notes}, separators=(",", ":")).encode()


def read_notes(node: Any) -> dict[str, Any] | None:
    """rayflow's notes on a NodeDef, if it has any."""
    if NOTES not in node.attr:
        return None
    notes = json.loads(node.attr[NOTES].s)
    check_version(notes)
    return notes


def check_version(notes: dict[str, Any]) -> None:
    """Raise unless this rayflow can read something that rayflow put in a file."""
    if notes["version"] > VERSION:
        raise NewerVersionError(
            f"it has version {notes['version']} of rayflow's graph format, and this rayflow reads up to {VERSION}. "
            "Upgrade rayflow to open it"
        )
