"""Reading and writing the files that hold one message, in binary or as text."""

from __future__ import annotations

import os
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import DecodeError
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

from rayflow import errors
from rayflow.ckpt import graph_files, storage
from rayflow.ckpt.foreign.texts import parse_text
from rayflow.graph import tensor_protos


def read_message(path: str, *kinds: Any) -> Any:
    """The graph in a file, as the first of these classes of message that it is."""
    folder, name = storage.split(path)
    content = storage.open_folder(folder).read_whole(name, tensor_protos.MAX_BYTES)
    problem = "it has no nodes"
    for parse in (lambda kind: kind.FromString(content), lambda kind: parse_text(content, kind())):
        for kind in kinds:
            try:
                message = parse(kind)
            except (DecodeError, ValueError) as error:
                problem = str(error).rstrip(".")
                continue
            found = getattr(message, "graph_def", message).node
            if found and all(node.name and node.op for node in found):
                return message
    wanted = " or a ".join(kind.DESCRIPTOR.name for kind in kinds)
    message = f"{path} is damaged, or is not a {wanted} in binary or as text: {problem}. Copy it again."
    raise errors.DataLossError(None, None, message)


def read_graph(path: Any) -> Any:
    """The GraphDef or the MetaGraphDef in a file or at a URL, in binary or as text."""
    path = os.fsdecode(path)
    if path.endswith(".meta"):
        return read_message(graph_files.in_place_of(path), MetaGraphDef)
    return read_message(path, GraphDef, MetaGraphDef)


def encoded(message: Any, as_text: bool) -> bytes:
    """A message as its file holds it."""
    if message.ByteSize() > tensor_protos.MAX_BYTES:
        raise ValueError("A graph's file cannot be larger than 2GB. Feed the large constants, or use Variables.")
    return text_format.MessageToString(message).encode() if as_text else message.SerializeToString(deterministic=True)


def write_message(message: Any, path: str, as_text: bool) -> None:
    """Write a file all at once, and the folders above it that are missing."""
    folder_path, name = storage.split(path)
    folder = storage.open_folder(folder_path)
    folder.create()
    folder.replace(name, encoded(message, as_text))


def write_graph(graph_or_graph_def: Any, logdir: Any, name: Any, as_text: bool = True) -> str:
    """Write a graph's GraphDef to `logdir/name`, and return that path."""
    is_graph = hasattr(graph_or_graph_def, "as_graph_def")
    path = storage.join(os.fsdecode(logdir), os.fsdecode(name))
    write_message(graph_or_graph_def.as_graph_def() if is_graph else graph_or_graph_def, path, as_text)
    return path
