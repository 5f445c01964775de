"""The protobuf messages `tf.train.Example` and its parts.

They live in a pool of their own, so they can share a process with TensorFlow's and TensorBoard's.
"""

from __future__ import annotations

import functools
import threading
from typing import Any

# Each message's fields, numbered from 1: a name, how many there may be, and a type.
_MESSAGES = {
    "BytesList": [("value", "repeated", "bytes")],
    "FloatList": [("value", "repeated", "float")],
    "Int64List": [("value", "repeated", "int64")],
    "Feature": [
        ("bytes_list", "oneof", "BytesList"),
        ("float_list", "oneof", "FloatList"),
        ("int64_list", "oneof", "Int64List"),
    ],
    "Features": [("feature", "map", "Feature")],
    "FeatureList": [("feature", "repeated", "Feature")],
    "FeatureLists": [("feature_list", "map", "FeatureList")],
    "Example": [("features", "single", "Features")],
    "SequenceExample": [("context", "single", "Features"), ("feature_lists", "single", "FeatureLists")],
}
MESSAGE_NAMES = tuple(_MESSAGES)

_building = threading.Lock()


def message_class(name: str) -> Any:
    """The class of one of `MESSAGE_NAMES`."""
    with _building:
        return _classes()[name]


@functools.cache
def _classes() -> dict[str, Any]:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="example.proto", package="tensorflow", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field in fields:
            _add_field(message, *field)
    by_full_name = message_factory.GetMessages([file], pool=descriptor_pool.DescriptorPool())
    classes = {name: by_full_name[f"tensorflow.{name}"] for name in _MESSAGES}
    for kind in classes.values():
        kind.__module__ = "rayflow.train"  # Where pickle finds them.
    return classes


def _add_field(message: Any, name: str, count: str, type_name: str) -> None:
    if count == "map":
        entry = message.nested_type.add(name=name.title().replace("_", "") + "Entry", options={"map_entry": True})
        _add_field(entry, "key", "single", "string")
        _add_field(entry, "value", "single", type_name)
        count, type_name = "repeated", f"{message.name}.{entry.name}"
    label = "LABEL_REPEATED" if count == "repeated" else "LABEL_OPTIONAL"
    field = message.field.add(name=name, number=len(message.field) + 1, label=label)
    if type_name.islower():
        field.type = field.Type.Value(f"TYPE_{type_name.upper()}")
    else:
        field.type, field.type_name = field.TYPE_MESSAGE, f".tensorflow.{type_name}"
    if count == "oneof":
        if not message.oneof_decl:
            message.oneof_decl.add(name="kind")
        field.oneof_index = 0
