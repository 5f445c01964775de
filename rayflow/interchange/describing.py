"""What a checkpoint or a graph file holds, in words. It builds no graph."""

from __future__ import annotations

import collections
import math
import os
from collections.abc import Iterable, Iterator
from typing import Any

from rayflow.ckpt import inspection, listing, storage
from rayflow.ckpt.foreign import finding
from rayflow.ckpt.index import Section
from rayflow.ckpt.reading import Checkpoint, why_missing
from rayflow.errors import OpError
from rayflow.graph import shapes
from rayflow.interchange import files, nodes, op_types, permissions

_GRAPH_SUFFIXES = (".meta", ".pb", ".pbtxt")
_MAX_LISTED = 30


def describe(path: Any) -> str:
    """A listing of a checkpoint, of a folder's latest, or of a graph file, whether TensorFlow or rayflow wrote it."""
    path = os.fsdecode(path)
    if path.endswith(_GRAPH_SUFFIXES):
        return "\n".join(_graph(path))
    prefix = inspection.prefix_of(finding.PART_SUFFIX.sub("", path))
    if not listing.checkpoint_exists(prefix):
        raise ValueError(why_missing(prefix))
    try:
        checkpoint = Checkpoint(prefix)
    except OpError as error:
        # A graph file may have any name, and so may a checkpoint of one file.
        folder, name = storage.split(path)
        try:
            if storage.open_folder(folder).info(name) and path == prefix:
                return "\n".join(_graph(path))
        except OpError:
            pass
        raise error
    return "\n".join(_checkpoint(checkpoint))


def _plain(text: str) -> str:
    """A name from a file, without the characters that would steer a terminal."""
    return text if text.isprintable() else ascii(text)


def _table(title: str, rows: Iterable[tuple[str, str]], limit: int | None = _MAX_LISTED) -> Iterator[str]:
    listed = [(_plain(name), _plain(rest)) for name, rest in rows]
    if listed:
        width = min(max(len(name) for name, _ in listed[:limit]), 80)
        yield f"{title}:"
        yield from (f"  {name:{width}}  {rest}".rstrip() for name, rest in listed[:limit])
        if limit is not None and len(listed) > limit:
            yield f"  and {len(listed) - limit:,} more"


def _checkpoint(checkpoint: Checkpoint) -> Iterator[str]:
    variables = {name: checkpoint.describe(name) for name in checkpoint.names(Section.VARIABLES)}
    count = sum(math.prod(shape) for _, shape in variables.values())
    yield f"{checkpoint.prefix}: a checkpoint of {len(variables):,} Variables, with {count:,} elements"
    yield from _table("Variables", [(name, f"{d.name} {list(shape)}") for name, (d, shape) in variables.items()], None)
    yield from _table("Other state", [(name, "") for name in checkpoint.names(Section.RESOURCES)])


def _typed(node: nodes.Node) -> tuple[str, str]:
    with nodes.blaming(node.name, node.type):
        attrs = node.attrs()
        return node.name, f"{attrs['dtype'].name} {shapes.show(shapes.as_sizes(attrs.get('shape')))}"


def _use_of_files(proto: Any) -> str | None:
    node = nodes.parse_alone(proto)
    return permissions.use_of_files(node.type, node.attrs() | node.own_attrs() if node.type == "PrintV2" else {})


def _graph(path: str) -> Iterator[str]:
    message = files.read_graph(path)
    graph_def = getattr(message, "graph_def", message)
    with nodes.opening(path):
        graph = nodes.parse(graph_def.node).values()
        inputs = [_typed(node) for node in graph if node.type in ("Placeholder", "PlaceholderWithDefault")]
        variables = [_typed(node) for node in graph if node.type in nodes.VARIABLE_TYPES]
        uses = [(node, _use_of_files(node)) for node in op_types.all_nodes(graph_def)]
    needed = {name for node in graph for name in node.needs()}
    counts = collections.Counter(node.op for node in op_types.all_nodes(graph_def))

    yield f"{path}: a {message.DESCRIPTOR.name} of {len(graph):,} nodes"
    yield from _table("Inputs", inputs, None)
    yield from _table("Outputs", [(node.name, node.type) for node in graph if node.name not in needed])
    yield from _table("Variables", variables, None)
    yield from _table("Collections", [(key, "") for key in sorted(getattr(message, "collection_def", ()))])
    yield from _table("Types of op", [(op_type, f"{counts[op_type]:,}") for op_type in sorted(counts)], None)
    lacking = op_types.unknown_types(graph_def) + op_types.lacking_types(graph_def)
    yield from _table("Types that rayflow lacks", [(op_type, "") for op_type in lacking], None)
    yield from _table("Ops that touch files", [(node.name, f"{node.op} {use}") for node, use in uses if use], None)
