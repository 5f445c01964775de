"""The protobuf messages of TensorFlow's files that tensorboard lacks, with the fields that rayflow uses."""

from __future__ import annotations

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from tensorboard.compat.proto import tensor_pb2, tensor_shape_pb2

_PACKAGE = "rayflow.foreign"
_SHAPE, _TENSOR = "tensorboard.TensorShapeProto", "tensorboard.TensorProto"

# Each message's fields, numbered from 1. A star marks a repeated one.
_MESSAGES = {
    "CheckpointState": {
        "model_checkpoint_path": "string",
        "all_model_checkpoint_paths": "string*",
        "all_model_checkpoint_timestamps": "double*",
        "last_preserved_timestamp": "double",
    },
    "Extent": {"start": "int64", "length": "int64"},
    "Slice": {"extent": "Extent*"},
    "BundleHeader": {"num_shards": "int32", "endianness": "int32"},
    "BundleEntry": {
        "dtype": "int32",
        "shape": _SHAPE,
        "shard_id": "int32",
        "offset": "int64",
        "size": "int64",
        "crc32c": "fixed32",
        "slices": "Slice*",
    },
    "SavedVariable": {"name": "bytes", "shape": _SHAPE, "dtype": "int32", "slices": "Slice*"},
    "SavedVariables": {"variables": "SavedVariable*"},
    "SavedSlice": {"name": "bytes", "slice": "Slice", "data": _TENSOR},
    "SingleFileEntry": {"listing": "SavedVariables", "saved": "SavedSlice"},
    "QueueRunnerDef": {
        "queue_name": "string",
        "enqueue_op_name": "string*",
        "close_op_name": "string",
        "cancel_op_name": "string",
        "queue_closed_exception_types": "int32*",
    },
}


def _classes() -> dict[str, Any]:
    needed = [module.DESCRIPTOR.name for module in (tensor_pb2, tensor_shape_pb2)]
    file = descriptor_pb2.FileDescriptorProto(name="rayflow/foreign.proto", package=_PACKAGE, dependency=needed)
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, (field_name, kind) in enumerate(fields.items(), 1):
            label = "LABEL_REPEATED" if kind.endswith("*") else "LABEL_OPTIONAL"
            field, kind = message.field.add(name=field_name, number=number, label=label), kind.rstrip("*")
            if kind.islower():
                field.type = field.Type.Value(f"TYPE_{kind.upper()}")
            else:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}" if "." in kind else f".{_PACKAGE}.{kind}"
    added = descriptor_pool.Default().AddSerializedFile(file.SerializeToString())
    return {name: message_factory.GetMessageClass(kind) for name, kind in added.message_types_by_name.items()}


_CLASSES = _classes()
BundleEntry = _CLASSES["BundleEntry"]
BundleHeader = _CLASSES["BundleHeader"]
CheckpointState = _CLASSES["CheckpointState"]
QueueRunnerDef = _CLASSES["QueueRunnerDef"]
SingleFileEntry = _CLASSES["SingleFileEntry"]
