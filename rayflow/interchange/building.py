"""From one node of a file to an op."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import get_default_graph
from rayflow.graph.regions import Region
from rayflow.graph.registry import OP_DEFS, Effect
from rayflow.graph.tensors import Operation, Tensor, attrs_of, is_variable, sizes_of
from rayflow.interchange import attributes, layouts, permissions
from rayflow.interchange.exporting import has_own_form
from rayflow.interchange.nodes import Node
from rayflow.interchange.signatures import Signature, keywords_of, signature_of, wanted_attrs
from rayflow.interchange.stand_ins import Unavailable, is_unavailable, unavailable
from rayflow.interchange.translations import RENAMED, TRANSLATIONS
from rayflow.kernels.registry import KERNELS
from rayflow.ops.build import constant
from rayflow.ops.variables.updates import variable_behind

Made: TypeAlias = tuple[Operation, Sequence[Tensor]]
# Builds a node that calls functions, or gives None for any other. It returns the outputs, and an op to wait for.
Caller: TypeAlias = Callable[[Node, list[Tensor]], tuple[Sequence[Tensor], Operation] | None]

_PASSING_TYPES = frozenset({"LoopCond", "NextIteration", "RefIdentity", "RefNextIteration"})
# What kernels ask for besides attributes.
_CONTEXT = frozenset({"device", "functions", "name", "step", "stream", "xp"})
# Attributes that cannot change a result.
_HINTS = frozenset(
    """_kernel a_is_sparse allowed_devices b_is_sparse container dct_method debug_name grad_a grad_b grad_x grad_y seed
    seed2 sorted sparse_gradient stack_name swap_memory tensor_array_name unique use_cudnn_on_gpu use_locking
    use_node_name_sharing validate_indices""".split()  # noqa: SIM905
)


class Builder:
    """Makes ops for the nodes of one graph or function.

    Args:
        names: For each node, the name that its op is to have.
        call: See `Caller`.
        trusted: Whether the ops may write files and open URLs.
    """

    def __init__(self, names: Mapping[str, str], call: Caller, trusted: bool) -> None:
        self._graph = get_default_graph()
        self._names, self._call, self._trusted = names, call, trusted
        self._around = self._graph._scopes.control_inputs
        self._top = self._graph._scopes.region
        self._prefix = self._graph._scopes.name
        self.ops: dict[str, Operation] = {}

    def naming(self, name: str) -> contextlib.AbstractContextManager[Any]:
        """Name the ops that belong to no node after a loop."""
        scope = "".join(letter for letter in name.removesuffix("/while_context") if letter.isalnum() or letter in "_/")
        return self._graph._scopes.changed(name="/".join(filter(None, [self._prefix, scope.strip("/")])))

    @contextlib.contextmanager
    def _making(self, node: Node, after: Sequence[Operation], region: Region | None) -> Iterator[None]:
        awaited = (*after, *(self._around if region is self._top else ()))
        scopes = self._graph._scopes.changed(name=self._names[node.name], region=region, control_inputs=awaited)
        with scopes, self._graph.device(node.proto.device) if node.proto.device else contextlib.nullcontext():
            yield

    def _name(self, node: Node, named: bool) -> str | None:
        return self._names[node.name] + "/" if named else None

    def pass_on(
        self,
        node: Node,
        tensors: Sequence[Tensor],
        after: Sequence[Operation],
        region: Region | None,
        named: bool = True,
    ) -> Made:
        """An op for a node whose outputs are these tensors."""
        with self._making(node, after, region):
            op = self._passing(tensors, self._name(node, named))
        return self._finished(node, op, op.outputs, named)

    def _passing(self, tensors: Sequence[Tensor], name: str | None) -> Operation:
        return self._graph._add_op({0: "NoOp", 1: "Identity"}.get(len(tensors), "IdentityN"), tensors, name, {})

    def build(
        self,
        node: Node,
        inputs: list[Tensor],
        after: Sequence[Operation],
        region: Region | None,
        owned: Sequence[Region] = (),
        named: bool = True,
    ) -> Made:
        """A node's op, and its outputs. Unless it is `named`, another op is to have the node's name."""
        name = self._name(node, named)
        with self._making(node, after, region):
            if called := self._call(node, inputs):
                # What uses one output takes it directly, so that it does not need the others.
                with self._graph.control_dependencies([called[1]]):
                    op = self._finished(node, self._passing(called[0], name), called[0], named)[0]
                for tensor in op.outputs:
                    self._graph.prevent_feeding(tensor)
                return called[1], called[0]
            try:
                op = self._op(node, inputs, name, owned)
            except Unavailable as reason:
                op = unavailable(node, inputs, str(reason), name)
        return self._finished(node, op, op.outputs, named)

    def _finished(self, node: Node, op: Operation, outputs: Sequence[Tensor], named: bool) -> Made:
        for tensor, shape in zip(outputs, node.extra("_output_shapes", "[shape]") or (), strict=False):
            if tensor.dtype in dtypes.VALUES and tensor.shape.is_compatible_with(shape):
                tensor.set_shape(shape)
        if node.is_own:
            _check_own(op)
        op._gradient_override = node.extra("_gradient_op_type", "string") or op._gradient_override
        if named:
            self.ops[node.name] = op
        return op, outputs

    def _op(self, node: Node, inputs: list[Tensor], name: str | None, owned: Sequence[Region]) -> Operation:
        if "read_for" in node.notes and is_variable(inputs[0]):
            return self._graph._add_op("ReadVariableOp", inputs, name, {})
        if node.type in _PASSING_TYPES or node.type == "Identity":
            (tensor,) = inputs
            return self._passing([tensor], name)
        if node.type == "ControlTrigger":
            return self._passing([], name)
        for tensor in inputs:
            if is_unavailable(tensor.op) and tensor.dtype not in dtypes.VALUES and not owned:
                raise Unavailable(attrs_of(tensor.op)["reason"])
        signature = signature_of(node.type)
        attrs = {} if node.is_own and (has_own_form(node.type) or not signature) else node.attrs()
        if signature and not node.is_own:
            if node.type in TRANSLATIONS:
                return self._translated(node, signature, inputs, attrs, name)
            inputs = self._as_declared(signature, inputs, attrs)
        op_type = node.type if node.is_own else RENAMED.get(node.type, node.type)
        if op_type == layouts.STEP_TYPE and "tasks" not in node.notes:
            raise Unavailable("the file does not say where its parallel step runs, so call parallel.minimize again")
        if op_type not in OP_DEFS or (has_own_form(op_type) and not node.is_own):
            raise Unavailable(f"rayflow lacks TensorFlow's op {node.type}")
        return self._plain(node, op_type, inputs, self._attrs_for(node, op_type, attrs), name, owned)

    def _as_declared(self, signature: Signature, inputs: list[Tensor], attrs: dict[str, Any]) -> list[Tensor]:
        """The inputs, checked against the node's types. A TensorArray's flow is a float to TensorFlow's gradients."""
        declared = signature.input_dtypes(attrs)
        if declared is None:
            return inputs
        if len(declared) != len(inputs):
            raise ValueError(f"it takes {len(declared)} inputs, but has {len(inputs)}")
        taken = []
        for tensor, dtype in zip(inputs, declared, strict=True):
            if tensor.dtype is dtypes.variant and dtype is dtypes.float32:
                with self._graph.control_dependencies([tensor]):
                    tensor = constant(0.0)
            elif tensor.dtype is not dtype and dtypes.VALUES >= {tensor.dtype, dtype} != dtypes.INDICES:
                raise ValueError(f"it takes {dtype.name} where it is given {tensor}")
            taken.append(tensor)
        return taken

    def _translated(
        self, node: Node, signature: Signature, inputs: list[Tensor], attrs: dict[str, Any], name: str | None
    ) -> Operation:
        translation = TRANSLATIONS[node.type]
        if not translation.takes_flow:
            inputs = self._as_declared(signature, inputs, attrs)
        named, takes_others = keywords_of(translation.function)
        wanted = {key: value for key, value in attrs.items() if key in named or takes_others}
        _check_unused(signature, attrs, wanted)
        result = translation.function(*permissions.guarded(node.type, inputs, attrs, self._trusted), **wanted)
        if isinstance(result, Operation):
            with self._graph.control_dependencies([result]):
                return self._passing([], name)
        tensors = list(result) if isinstance(result, (list, tuple)) else [result]
        return self._passing([tensor._as_tensor() for tensor in tensors], name)

    def _attrs_for(self, node: Node, op_type: str, given: dict[str, Any]) -> dict[str, Any]:
        """The attributes of rayflow's op, from TensorFlow's."""
        attrs = {}
        if given:
            given = getattr(signature_of(op_type), "defaults", {}) | given
            attrs = {key: given[key] for key in wanted_attrs(op_type).intersection(given)}
            _check_unused(signature_of(node.type), given, attrs)
        if "separator" in attrs:  # The one text that ops have as bytes.
            attrs["separator"] = attrs["separator"].encode(errors="surrogateescape")
        if attrs.get("seed") == attrs.get("seed2") == 0 and not node.is_own:
            attrs |= {"seed": None, "seed2": None}
        attrs |= node.own_attrs()
        if "stream" in attrs:  # A parallel step's copy of a random op names ops, whose names may have changed.
            attrs |= {key: self._names.get(attrs[key], attrs[key]) for key in ("stream", "user") if key in attrs}
        if any(value is attributes.Lost for value in attrs.values()):
            raise Unavailable("its Python function stayed in the process that wrote the graph")
        attrs |= permissions.attrs_for(op_type, attrs, self._trusted)
        kernel = KERNELS.get((op_type, "CPU"))
        if missing := set(kernel.keywords if kernel else ()) - _CONTEXT - set(attrs):
            raise ValueError(f"it lacks the attribute {min(missing)!r}")
        return attrs

    def _plain(
        self,
        node: Node,
        op_type: str,
        inputs: list[Tensor],
        attrs: dict[str, Any],
        name: str | None,
        owned: Sequence[Region],
    ) -> Operation:
        op_def, scopes = OP_DEFS[op_type], self._graph._scopes
        inputs, after = list(permissions.guarded(op_type, inputs, attrs, self._trusted)), list(scopes.control_inputs)
        for at, slot in enumerate(op_def.slots_for(len(inputs))):
            if slot == "var":
                try:
                    inputs[at], updates = variable_behind(inputs[at])
                except TypeError:
                    raise Unavailable(f"it needs a Variable, and {inputs[at].name} is none, or was frozen") from None
                after += updates
        if signature := None if has_own_form(op_type) else signature_of(op_type):
            signature.check_counts(attrs)
        outputs = declared_outputs(node) if owned else None
        is_global = op_def.effect is Effect.RESOURCE or op_type == "Placeholder"
        with scopes.changed(region=None if is_global else scopes.region, control_inputs=() if is_global else (*after,)):
            try:
                return self._graph._add_op(op_type, inputs, name, attrs, owned, outputs)
            except TypeError as error:
                if node.is_own or signature is None or signature.input_dtypes(node.attrs()) is None:
                    raise
                raise Unavailable(str(error).rstrip(".")) from None


def declared_outputs(node: Node) -> list[tuple[dtypes.DType, shapes.Sizes]]:
    """The outputs of a node that owns regions, which rayflow notes because no rule gives them."""
    types = [dtypes.as_dtype(name) for name in node.notes["outputs"]]
    sizes = node.extra("_output_shapes", "[shape]") or [None] * len(types)
    return list(zip(types, map(shapes.as_sizes, sizes), strict=True))


def _check_own(op: Operation) -> None:
    """The compiler and the kernels rely on these, and in rayflow's notes they could be anything."""
    counts = [attrs_of(op)[key] for key in ("carried", "parallel_iterations") if op.type == "While"]
    counts += [attrs_of(op).get("index", 0)] if op.type == "_Parameter" else []
    counts += [size for tensor in op.outputs for size in sizes_of(tensor) or () if size is not None]
    if any(not isinstance(count, numbers.Integral) or count < 0 for count in counts):
        raise ValueError("one of its sizes is not a size")
    if any(not isinstance(tensor.dtype, dtypes.DType) for tensor in op.outputs):
        raise ValueError("one of its dtypes is not a dtype")
    if op.type == "_Redraw" and OP_DEFS[attrs_of(op)["kind"]].effect is not Effect.RANDOM:
        raise ValueError("what it draws again is not a random op")


def _check_unused(signature: Signature | None, given: Mapping[str, Any], used: Mapping[str, Any]) -> None:
    """Raise Unavailable if a node depends on an attribute that rayflow's op would ignore."""
    for key, default in signature.defaults.items() if signature else ():
        is_idle = key in used or key in _HINTS or (signature and signature.kinds[key] in ("type", "[type]"))
        if not is_idle and given[key] != default:
            raise Unavailable(f"rayflow's op does not take {key}={given[key]!r:.100}")
