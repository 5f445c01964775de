"""The graph: its ops and its collections."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from types import FrameType
from typing import Any

import numpy as np

from rayflow.graph import dtypes, hooks, regions, shapes, stacks
from rayflow.graph.registry import OP_DEFS, OutputSpec, check_dtypes
from rayflow.graph.scopes import ScopedGraph
from rayflow.graph.tensors import Operand, Operation, Tensor, is_variable

# A context manager that decorates one of rayflow's functions puts a frame of contextlib's before the user's.
_NOT_THE_USERS = (os.path.dirname(os.path.dirname(__file__)) + os.sep, contextlib.__file__)


def users_line() -> tuple[str, int]:
    """The file and line of the innermost caller outside rayflow."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_filename.startswith(_NOT_THE_USERS):
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else ("<unknown>", 0)


class Graph(ScopedGraph):
    """A dataflow graph. It only grows, and threads may add to it while sessions run it."""

    def __init__(self) -> None:
        super().__init__()
        self.seed: int | None = None
        self._ops: list[Operation] = []
        self._by_name: dict[str, Operation] = {}
        self._collections: dict[Any, list[Any]] = {}
        self._unfeedable: set[Tensor] = set()
        self._unfetchable: set[Operation] = set()
        self._finalized = False

    def as_default(self) -> AbstractContextManager[Graph]:
        """Make this the graph that new ops join, for a `with` block."""
        return stacks.graphs.holding(self)

    @property
    def version(self) -> int:
        """A number that rises with each op added."""
        return len(self._ops)

    @property
    def finalized(self) -> bool:
        """Whether `finalize` has been called."""
        return self._finalized

    @property
    def building_function(self) -> bool:
        """Whether new ops go into a function, such as one that was given to `Dataset.map`."""
        return any(region.kind is regions.Kind.FUNCTION for region in regions.enclosing(self._scopes.region) if region)

    def finalize(self) -> None:
        """Refuse any further op."""
        self._finalized = True

    def _unsafe_unfinalize(self) -> None:
        self._finalized = False

    def _check_not_finalized(self) -> None:
        if self._finalized:
            raise RuntimeError("Graph is finalized and cannot be modified. Build every op before finalizing it.")

    def as_graph_def(self, from_version: int | None = None, add_shapes: bool = False) -> Any:
        """The graph as a GraphDef message. With `add_shapes`, each node has its static shapes as `_output_shapes`."""
        return hooks.interchange("exporting").graph_def_with(self.get_operations(), add_shapes)

    @property
    def graph_def_versions(self) -> Any:
        """The `versions` of its GraphDef."""
        return hooks.interchange("exporting").graph_def_with([]).versions

    # Ops

    def _add_op(
        self,
        op_type: str,
        inputs: Sequence[Tensor],
        name: str | None,
        attrs: dict[str, Any],
        owns: Sequence[regions.Region] = (),
        outputs: Sequence[OutputSpec] | None = None,
    ) -> Operation:
        """Add an op under the current scopes. Given `outputs`, its shape rule is not asked."""
        self._check_not_finalized()
        op_def, scopes = OP_DEFS[op_type], self._scopes
        slots = op_def.slots_for(len(inputs))
        check_dtypes(op_def, slots, inputs)
        taken = [self._take(tensor, slot) for tensor, slot in zip(inputs, slots, strict=True)]
        captures = dict.fromkeys(tensor for region in owns for tensor in region.captures)
        op = Operation(self, op_def, self._full_name(name or op_type.lstrip("_")), [*taken, *captures], attrs)
        if outputs is None:
            # A gradient's inputs come out of saved state, but its shapes follow from the tensors that were saved.
            outputs = _infer_outputs(op, inputs)
        for spec in outputs:
            add_output(op, spec)

        op._origin = users_line()
        op._region, op._regions = scopes.region, owns
        op._gradient_override = scopes.gradient_overrides.get(op_type)
        if scopes.control_inputs:
            awaited = [self._out_of_branches(other) for other in scopes.control_inputs]
            op.control_inputs = regions.visible_control_inputs(scopes.region, awaited)
        scopes.choose_device(op)
        for region in owns:
            region.owner = op
        for given, tensor in zip(inputs, taken, strict=True):
            if tensor is not given and is_variable(given):
                tensor.op._read_for = op

        with self._lock:
            if op.name in self._by_name:
                raise ValueError(f"The graph already has an op named {op.name!r}.")
            op._id = len(self._ops)
            self._ops.append(op)
            self._by_name[op.name] = op
            for tensor in op.inputs:
                tensor._consumers.append(op)
        return op

    def _take(self, tensor: Tensor, slot: str) -> Tensor:
        """What a new op is really given for an input."""
        if tensor.op.graph is not self:
            raise ValueError(f"{tensor} belongs to another graph. Build all of a model under one graph.")
        if slot == "var" and not is_variable(tensor):
            raise TypeError(f"Only a Variable can be used here, and {tensor.name} is a tensor. Pass a tf.Variable.")
        if slot != "var" and is_variable(tensor):
            with self._scopes.changed(name=tensor.op.name, devices=(), colocated_with=(), gradient_overrides={}):
                read = self._add_op("ReadVariableOp", [tensor], "read", {})
            read.device = tensor.device
            return read.outputs[0]
        return regions.capture(self._scopes.region, tensor)

    def _out_of_branches(self, op: Operation) -> Operation:
        """What to wait for in place of an op in a finished cond, such as an update that was added to a collection.

        It is done once `op` is, or once another branch has been chosen.
        """
        while (home := op._region) and home.kind is regions.Kind.BRANCH and (cond := home.owner):
            if home in regions.enclosing(self._scopes.region):
                break
            if op not in home.stand_ins:
                attrs = {"value": np.array(True), "dtype": dtypes.bool}
                for branch in cond._regions:
                    with self._scopes.changed(region=branch, control_inputs=(op,) if branch is home else ()):
                        branch.results += self._add_op("Const", (), None, attrs).outputs
                with self._scopes.changed(region=home.parent, control_inputs=()):
                    home.stand_ins[op] = self._add_op("Identity", [add_output(cond, (dtypes.bool, ()))], None, {})
            op = home.stand_ins[op]
        return op

    def get_operations(self) -> list[Operation]:
        """Every op, in the order of creation."""
        return list(self._ops)

    def get_operation_by_name(self, name: str) -> Operation:
        """The op of this name."""
        return self.as_graph_element(_checked_name(name), allow_tensor=False)

    def get_tensor_by_name(self, name: str) -> Tensor:
        """The tensor of a name such as `loss:0`."""
        return self.as_graph_element(_checked_name(name), allow_operation=False)

    def as_graph_element(self, obj: Any, allow_tensor: bool = True, allow_operation: bool = True) -> Any:
        """The Tensor or Operation of this graph that `obj` is, stands for or names."""
        named = isinstance(obj, (str, bytes))
        element = self._look_up(os.fsdecode(obj)) if named else obj._as_tensor() if isinstance(obj, Operand) else obj
        if not (allow_tensor and isinstance(element, Tensor)) and not (
            allow_operation and isinstance(element, Operation)
        ):
            wanted = " or ".join(["Tensor"] * allow_tensor + ["Operation"] * allow_operation)
            if named:
                raise ValueError(f"{obj!r} does not name a {wanted}. Op 'x' has the tensors 'x:0', 'x:1' and so on.")
            raise TypeError(f"Can not convert a {type(obj).__name__} into a {wanted}.")
        if element.graph is not self:
            raise ValueError(f"{element!r} is not an element of this graph.")
        return element

    def _look_up(self, name: str) -> Tensor | Operation:
        op_name, colon, index = name.partition(":")
        if colon and not index.isdecimal():
            raise ValueError(f"{name!r} is not a tensor's name, which has the form 'op_name:output_index'.")
        op = self._by_name.get(op_name)
        if op is None:
            raise KeyError(f"The name {name!r} refers to an op that does not exist in the graph.")
        if colon and int(index) >= len(op.outputs):
            raise KeyError(f"The name {name!r} refers to no tensor: {op_name!r} has {len(op.outputs)} outputs.")
        return op.outputs[int(index)] if colon else op

    def prevent_feeding(self, tensor: Tensor) -> None:
        """Refuse feeds for `tensor`, because the graph was built on its value."""
        self._unfeedable.add(tensor)

    def is_feedable(self, tensor: Tensor) -> bool:
        """Whether `tensor` may be fed."""
        return tensor not in self._unfeedable and tensor.op._region is None

    def prevent_fetching(self, op: Operation) -> None:
        """Refuse fetches of `op` and of its outputs."""
        self._unfetchable.add(op)

    def is_fetchable(self, tensor_or_op: Tensor | Operation) -> bool:
        """Whether it may be fetched: nothing inside a cond or a loop may."""
        op = self._as_operation(tensor_or_op)
        return op._region is None and op not in self._unfetchable

    # Collections

    @property
    def collections(self) -> list[Any]:
        """The keys of the collections."""
        return list(self._collections)

    def get_all_collection_keys(self) -> list[str]:
        """The keys of the collections that are named by strings."""
        return [key for key in self.collections if isinstance(key, str)]

    def add_to_collection(self, name: Any, value: Any) -> None:
        """Append `value` to a collection."""
        self._check_not_finalized()
        self.get_collection_ref(name).append(value)

    def add_to_collections(self, names: str | Iterable[Any], value: Any) -> None:
        """Append `value` once to each of these collections."""
        for name in [names] if isinstance(names, str) else dict.fromkeys(names):
            self.add_to_collection(name, value)

    def get_collection_ref(self, name: Any) -> list[Any]:
        """The list that is the collection."""
        return self._collections.setdefault(name, [])

    def get_collection(self, name: Any, scope: str | None = None) -> list[Any]:
        """A copy of a collection. `scope` is a regular expression that the items' names must start with."""
        items = list(self._collections.get(name, ()))
        if scope is None:
            return items
        return [item for item in items if hasattr(item, "name") and re.match(scope, item.name)]

    def clear_collection(self, name: Any) -> None:
        """Empty a collection."""
        self._check_not_finalized()
        self._collections.pop(name, None)


def add_output(op: Operation, spec: OutputSpec) -> Tensor:
    """Give `op` one more output."""
    dtype, sizes = spec
    if sizes is not None and len(sizes) > shapes.MAX_RANK:
        raise ValueError(f"{op.name!r} would have rank {len(sizes)}, and the limit is {shapes.MAX_RANK}.")
    op.outputs.append(Tensor(op, len(op.outputs), dtype, sizes))
    return op.outputs[-1]


def _infer_outputs(op: Operation, inputs: Sequence[Tensor]) -> Sequence[OutputSpec]:
    try:
        return op._def.outputs(*inputs, **op._attrs)
    except ValueError as error:
        given = ", ".join(str(tensor.shape) for tensor in inputs)
        raise ValueError(f"{str(error).rstrip('.')}, for {op.name!r} ({op.type}) with input shapes: {given}.") from None


def _checked_name(name: Any) -> str:
    if not isinstance(name, str):
        raise TypeError(f"A name must be a string, not {type(name).__name__}.")
    return name
