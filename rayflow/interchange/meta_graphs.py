"""MetaGraphs: a graph with its collections and its Saver."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

from rayflow.ckpt import Saver, SaverDef, graph_files, storage
from rayflow.graph.defaults import GraphKeys, get_default_graph
from rayflow.graph.graph import Graph
from rayflow.interchange import attributes, files, layouts, nodes
from rayflow.interchange.graph_collections import read_collections, write_collections
from rayflow.interchange.importing import Import, as_message
from rayflow.interchange.signatures import signature_of
from rayflow.ops.variables import Variable

# The collection in which rayflow describes its Saver, which has no ops for a `saver_def` to name.
_SAVER = "_rayflow_saver"
# As in TF1, what an exported scope takes from outside gets this prefix, and the importer must map it.
_UNBOUND = "$unbound_inputs_"


def export_meta_graph(
    filename: Any = None,
    meta_info_def: Any = None,
    graph_def: Any = None,
    saver_def: SaverDef | None = None,
    collection_list: list[str] | None = None,
    as_text: bool = False,
    graph: Graph | None = None,
    export_scope: str | None = None,
    clear_devices: bool = False,
    clear_extraneous_savers: bool = False,
    strip_default_attrs: bool = False,
    save_debug_info: bool = False,
    **kwargs: Any,
) -> Any:
    """The MetaGraphDef of a graph, by default the default one, which is also written to `filename` if that is given.

    Args:
        collection_list: The keys of the collections to include. By default, all.
        export_scope: Include only what lies under this name scope, and take it off the names.
        clear_extraneous_savers, save_debug_info: These cannot change a result.
    """
    graph, saver = graph or get_default_graph(), kwargs.get("saver")
    prefix = export_scope.rstrip("/") + "/" if export_scope else ""
    meta_graph = MetaGraphDef(meta_info_def=meta_info_def)
    meta_graph.meta_info_def.meta_graph_version = graph_files.META_GRAPH_VERSION
    meta_graph.meta_info_def.stripped_default_attrs = strip_default_attrs
    whole = graph.as_graph_def(add_shapes=True) if graph_def is None else as_message(graph_def, GraphDef)
    meta_graph.graph_def.CopyFrom(_within(whole, prefix) if prefix else whole)
    for node in meta_graph.graph_def.node:
        if clear_devices:
            layouts.clear_devices(node)
        if strip_default_attrs:
            _strip_defaults(node)
    write_collections(
        meta_graph, graph, graph.get_all_collection_keys() if collection_list is None else collection_list, prefix
    )
    if saver_def is not None:
        described = {"version": attributes.VERSION, "settings": dataclasses.asdict(saver_def)}
        if saver is not None and saver._var_list is not None:
            targets = [target for target in saver._targets if target.op.name.startswith(prefix)]
            described["variables"] = [[name, op.name.removeprefix(prefix)] for name, op, _ in targets]
        meta_graph.collection_def[_SAVER].bytes_list.value.append(json.dumps(described).encode())
    if filename is not None:
        files.write_message(meta_graph, os.fsdecode(filename), as_text)
    return meta_graph


def _within(graph_def: Any, prefix: str) -> Any:
    part = GraphDef(node=[node for node in graph_def.node if node.name.startswith(prefix)], versions=graph_def.versions)
    for node in part.node:
        node.name = node.name.removeprefix(prefix)
        for at, text in enumerate(node.input):
            name = text.removeprefix("^")
            renamed = name.removeprefix(prefix) if name.startswith(prefix) else _UNBOUND + name
            node.input[at] = text.removesuffix(name) + renamed
        if (notes := attributes.read_notes(node)) and notes.get("read_for"):
            attributes.write_notes(node, notes | {"read_for": notes["read_for"].removeprefix(prefix)})
        if "_class" in node.attr:
            groups, old = node.attr["_class"].list.s, f"loc:@{prefix}".encode()
            groups[:] = [b"loc:@" + group.removeprefix(old) for group in groups if group.startswith(old)]
    return part


def _strip_defaults(node: Any) -> None:
    if signature := signature_of(node.op):
        for key, default in signature.defaults.items():
            if key in node.attr and repr(attributes.read(node.attr[key], signature.kinds[key])) == repr(default):
                del node.attr[key]


def import_meta_graph(
    meta_graph_or_file: Any,
    clear_devices: bool = False,
    import_scope: str | None = None,
    *,
    input_map: Mapping[str, Any] | None = None,
    graph: Graph | None = None,
    restore_collections_predicate: Any = lambda key: True,
    trusted: bool = False,
) -> Saver | None:
    """Add a MetaGraph's nodes and collections to the default graph. Returns its Saver, or None if it has no Variables.

    Args:
        meta_graph_or_file: A MetaGraphDef, or the path of a `.meta` file of TensorFlow's or of rayflow's.
        clear_devices: Drop the nodes' requests for devices, and those of a parallel strategy.
        import_scope: A name scope for the nodes. The Saver still looks for their names without it.
        input_map, trusted: As for `import_graph_def`.
    """
    graph = graph or get_default_graph()
    if isinstance(meta_graph_or_file, (str, bytes, os.PathLike)):
        path = os.fsdecode(meta_graph_or_file)
        try:
            meta_graph, subject = files.read_message(graph_files.in_place_of(path), MetaGraphDef), path
        except storage.MissingFileError:
            raise OSError(f"The file {path} does not exist.") from None
    else:
        meta_graph, subject = as_message(meta_graph_or_file, MetaGraphDef), "the MetaGraphDef"
    graph_def = meta_graph.graph_def
    with graph.as_default(), nodes.opening(subject):
        if clear_devices:
            graph_def = GraphDef.FromString(graph_def.SerializeToString())
            for node in graph_def.node:
                layouts.clear_devices(node)
        with graph.name_scope(import_scope or (graph.get_name_scope() and graph.get_name_scope() + "/")) as scope:
            done = Import(graph_def, input_map or {}, (), trusted)
        items = list(read_collections(meta_graph, done.element, scope.rstrip("/")))
        for key, item in items:
            if key != _SAVER and restore_collections_predicate(key):
                graph.add_to_collection(key, item)
        return _saver(meta_graph, done, items, scope)


def _saver(meta_graph: Any, done: Import, items: list[tuple[str, Any]], scope: str) -> Saver | None:
    variables = {item._as_tensor(): item for _, item in items if isinstance(item, Variable)}
    names, settings = None, SaverDef(5)
    if described := next((json.loads(item) for key, item in items if key == _SAVER), None):
        attributes.check_version(described)
        names, settings = described.get("variables"), SaverDef(**described["settings"])
    elif meta_graph.HasField("saver_def"):
        theirs = meta_graph.saver_def
        names = list(_restored_by(done.nodes, theirs.restore_op_name)) or None
        settings = SaverDef(theirs.max_to_keep, theirs.sharded, theirs.keep_checkpoint_every_n_hours, theirs.version)

    if names is None:
        saved = [item for key, item in items if key == GraphKeys.GLOBAL_VARIABLES]
        if not scope and saved and saved == get_default_graph().get_collection(GraphKeys.GLOBAL_VARIABLES):
            return Saver(saver_def=settings)  # Which saves and restores the random ops' counts too.
        in_file = {_variable_of(done, node): node for node in done.nodes}
        pairs = [(variable._save_slice_info, in_file[variable._as_tensor()]) for variable in saved]
        names = [(part.full_name.removeprefix(scope) if part else node, node) for part, node in pairs]
    by_name: dict[str, Any] = {}
    for name, node in names:
        tensor = _variable_of(done, node)
        variable: Any = variables.get(tensor, tensor)
        is_part = getattr(variable, "_save_slice_info", None) is not None
        by_name[name] = [*by_name.get(name, ()), variable] if is_part else variable
    return Saver(by_name, saver_def=settings) if by_name else None


def _variable_of(done: Import, name: str) -> Any:
    return done.element(f"{name}:0") if done.nodes[name].type in nodes.VARIABLE_TYPES else None


def _restored_by(graph: Mapping[str, nodes.Node], restore_op: str) -> Iterator[tuple[str, str]]:
    """The names in a checkpoint, each with its Variable's node, that TensorFlow's Saver was made for."""
    needed = nodes.in_order([restore_op] if restore_op in graph else [], lambda name: graph[name].controls)
    for assign in (graph[name] for name in needed if graph[name].type in ("Assign", "AssignVariableOp")):
        (variable, _), (name, index) = assign.inputs
        for _ in range(3):
            if graph[name].type in ("Identity", "Reshape"):
                name, index = graph[name].inputs[0]
        if graph[name].type.startswith("Restore"):
            listed = graph[graph[name].inputs[1][0]].attrs()["value"]
            yield listed.flat[index].decode(), variable
