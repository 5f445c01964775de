"""`tf.data.Iterator`, in TF1's four kinds: one-shot, initializable, reinitializable and feedable."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rayflow.data import structure
from rayflow.data.building import Builder
from rayflow.data.copying import Copier
from rayflow.data.structure import HasElements, Structure
from rayflow.errors import FailedPreconditionError
from rayflow.graph import dtypes, hooks, shapes
from rayflow.graph.defaults import get_default_graph, init_scope
from rayflow.graph.registry import Effect, OutputSpec, define_op
from rayflow.graph.shapes import TensorShape
from rayflow.graph.tensors import Operation, Tensor, attrs_of, is_variable
from rayflow.graph.traversal import needed_ops
from rayflow.kernels.datasets.iterators import saved_initializer, saved_inputs
from rayflow.kernels.resources import State
from rayflow.ops.basic import placeholder_with_default, same_shape
from rayflow.ops.build import make, make_op, make_resource
from rayflow.ops.control.functions import trace_function
from rayflow.ops.random import random_uniform

if TYPE_CHECKING:
    from rayflow.data.dataset import Dataset


def _scalar(*inputs: Tensor, **attrs: Any) -> shapes.Sizes:
    return ()


def _element(*inputs: Tensor, output_types: Sequence[Any], output_shapes: Sequence[Any]) -> list[OutputSpec]:
    return list(zip(output_types, map(shapes.as_sizes, output_shapes), strict=True))


define_op("IteratorV2", dtype=dtypes.resource, shape=_scalar, effect=Effect.RESOURCE)
define_op("OneShotIterator", dtype=dtypes.resource, shape=_scalar, effect=Effect.RESOURCE)
define_op("MakeIterator", "resource resource bool any*", effect=Effect.STATEFUL)
define_op("_MakeIteratorOnce", "resource", dtype=dtypes.resource, shape=_scalar, effect=Effect.STATEFUL)
define_op("_KeepForDataset", "T", shape=same_shape, effect=Effect.STATEFUL)
# It waits in its turn and is not `blocking`, so that the order of a step's effects does not depend on threads.
define_op("IteratorGetNext", "resource", outputs=_element, effect=Effect.STATEFUL)
define_op("_LastOfDataset", "resource int64", outputs=_element, effect=Effect.STATEFUL)
define_op("IteratorToStringHandle", "resource", dtype=dtypes.string, shape=_scalar, effect=Effect.STATEFUL)
define_op("IteratorFromStringHandleV2", "string", dtype=dtypes.resource, shape=_scalar, effect=Effect.STATEFUL)


def _element_attrs(element: Structure) -> dict[str, Any]:
    """The attributes of an op that gives such an element."""
    structure.refuse_windows(element)
    types, sizes = zip(*structure.specs_of(element), strict=True)
    return {"output_types": types, "output_shapes": tuple(map(TensorShape, sizes))}


class Iterator(HasElements):
    """A position in a dataset, which each run of `get_next()` moves on. Each session has its own."""

    def __init__(
        self,
        iterator_resource: Tensor,
        initializer: Operation | None,
        output_types: Any,
        output_shapes: Any,
        output_classes: Any,
    ) -> None:
        self._iterator_resource, self._initializer = iterator_resource, initializer
        self._structure = structure.described(output_types, output_shapes, output_classes)
        # Made now, so that it can be asked for after the graph is finalized.
        self._string_handle = make("IteratorToStringHandle", iterator_resource)

    @staticmethod
    def from_structure(
        output_types: Any, output_shapes: Any = None, shared_name: str | None = None, output_classes: Any = None
    ) -> Iterator:
        """An iterator for any dataset of such elements. `make_initializer` gives it one."""
        attrs = _element_attrs(structure.described(output_types, output_shapes, output_classes))
        handle = make_resource("IteratorV2", shared_name=shared_name, **attrs)
        return Iterator(handle, None, output_types, output_shapes, output_classes)

    @staticmethod
    def from_string_handle(
        string_handle: Any, output_types: Any, output_shapes: Any = None, output_classes: Any = None
    ) -> Iterator:
        """In each run, the iterator whose `string_handle()` is the value of `string_handle`."""
        attrs = _element_attrs(structure.described(output_types, output_shapes, output_classes))
        handle = make("IteratorFromStringHandleV2", string_handle, **attrs)
        return Iterator(handle, None, output_types, output_shapes, output_classes)

    @property
    def initializer(self) -> Operation:
        """The op that starts an initializable iterator."""
        if self._initializer is None:
            raise ValueError("This iterator has no initializer. Use make_initializable_iterator or make_initializer.")
        return self._initializer

    def make_initializer(self, dataset: Dataset, name: str | None = None) -> Operation:
        """An op that starts this iterator at the beginning of `dataset`."""
        purpose = "An iterator and its dataset must have elements that are alike"
        for mine, theirs in structure.pairs_of(self._structure, dataset._structure, purpose):
            if not shapes.compatible(mine.sizes, theirs.sizes):
                raise TypeError(f"{purpose}, but one has {mine} and the other {theirs}.")
        graph, inputs = self._iterator_resource.graph, _Inputs()
        with graph.as_default(), graph.name_scope(name or "make_initializer") as scope:
            with graph.colocate_with(self._iterator_resource):
                built = Builder(inputs.stand_in).build(dataset._recipe)
                restoring = placeholder_with_default(False, [], name="restoring")
            arguments = built, self._iterator_resource, restoring, *inputs.kept
            return make_op("MakeIterator", *arguments, initializer=scope[:-1], name=scope)

    def get_next(self, name: str | None = None) -> Any:
        """The next element. At the end of the dataset, a run of it raises OutOfRangeError."""
        op = make_op("IteratorGetNext", self._iterator_resource, **_element_attrs(self._structure), name=name)
        return structure.assembled(self._structure, op.outputs)

    def string_handle(self, name: str | None = None) -> Tensor:
        """A string to feed to an iterator that `from_string_handle` made."""
        if name is None:
            return self._string_handle
        return make("IteratorToStringHandle", self._iterator_resource, name=name)


class _Inputs:
    """The values that a dataset takes from its initializer's run. A snapshot holds them, to make it again."""

    def __init__(self) -> None:
        self.kept: list[Tensor] = []
        self._stand_ins: dict[Tensor, Tensor] = {}
        self._region = get_default_graph()._scopes.region

    def stand_in(self, tensor: Tensor) -> Tensor:
        if tensor not in self._stand_ins:
            self._stand_ins[tensor] = tensor
            if tensor.dtype in dtypes.VALUES and tensor.graph.is_feedable(tensor) and _may_vary(tensor):
                with tensor.graph._scopes.changed(region=self._region):
                    self.kept.append(make("_KeepForDataset", tensor))
                self._stand_ins[tensor] = self.kept[-1]
        return self._stand_ins[tensor]


def _may_vary(tensor: Tensor) -> bool:
    if is_variable(tensor):  # A function reads it afresh in each call.
        return False
    ops = needed_ops([tensor.op], lambda op: True)
    return any(op._def.effect is not Effect.PURE or op.type == "PlaceholderWithDefault" for op in ops)


def one_shot(dataset: Dataset) -> Iterator:
    """An iterator whose first use makes its dataset, from copies of all the ops that the dataset needs."""

    def make_dataset(parameters: Sequence[Tensor]) -> list[Tensor]:
        copier = Copier(None, lambda tensor: tensor)

        def by_value(tensor: Tensor) -> Tensor:
            for op in copier.missing([tensor]):
                is_loop_variable = op.type == "_Parameter" and op._region is not None and op._region.owner is not None
                if op._def.effect is not Effect.PURE and not op._regions and not is_loop_variable:
                    raise ValueError(
                        f"A one-shot iterator cannot use {op.name!r} ({op.type}), whose value depends on the run. "
                        "Use make_initializable_iterator() for placeholders, Variables and random tensors."
                    )
            return copier.copy([tensor])[0]

        return [Builder(by_value).build(dataset._recipe)]

    graph = dataset._recipe.graph
    with graph.as_default(), init_scope():
        handle = make_resource("OneShotIterator", **_element_attrs(dataset._structure))
        with graph.colocate_with(handle):
            with graph.name_scope(f"{handle.op.name}/"):
                region, _ = trace_function(make_dataset, [])
                name = graph.unique_name("initialize")
            op = graph._add_op("_MakeIteratorOnce", [handle], f"{name}/", {"initializer": name}, [region])
        return Iterator(op.outputs[0], None, dataset.output_types, dataset.output_shapes, dataset.output_classes)


def last_element(dataset: Dataset) -> Any:
    """The last element of a dataset that has one. Each run of it makes a pass of its own."""
    pass_id = random_uniform([], 1, 2**62, dtypes.int64)
    op = make_op("_LastOfDataset", Builder().build(dataset._recipe), pass_id, **_element_attrs(dataset._structure))
    return structure.assembled(dataset._structure, op.outputs)


def _run_before_restoring(iterator: Operation, state: State) -> tuple[Operation, dict[Tensor, Any]] | None:
    """The run that gives an iterator the dataset that it had when it was saved."""
    if not state:
        return None
    name, values = saved_initializer(state), saved_inputs(state)
    op = iterator.graph._by_name.get(name)
    if op is None or attrs_of(op).get("initializer") != name or len(op.inputs[3:]) != len(values):
        raise FailedPreconditionError(
            None,
            iterator,
            f"The saved position of the iterator {iterator.name} needs its initializer {name!r} as it was then. "
            "Build the input pipeline as it was, or initialize the iterator to start afresh.",
        )
    if op.type != "MakeIterator":
        return op, {}
    restoring, *kept = op.inputs[2:]
    return op, {restoring: True} | {tensor.op.inputs[0]: value for tensor, value in zip(kept, values, strict=True)}


hooks.rebuilders["IteratorV2"] = hooks.rebuilders["OneShotIterator"] = _run_before_restoring
