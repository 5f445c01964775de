"""`tf.Variable`."""

from __future__ import annotations

import enum
import functools
import inspect
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from rayflow.graph import dtypes, hooks, stacks
from rayflow.graph.defaults import GraphKeys, get_default_graph, graph_of, init_scope
from rayflow.graph.graph import Graph
from rayflow.graph.registry import Effect
from rayflow.graph.shapes import TensorShape
from rayflow.graph.tensors import Operand, Operation, Tensor
from rayflow.ops import array, control
from rayflow.ops.basic import identity
from rayflow.ops.build import convert_to_tensor, make, make_resource
from rayflow.ops.indexed_slices import IndexedSlices
from rayflow.ops.variables import updates
from rayflow.ops.variables.graph_state import state_of
from rayflow.ops.variables.initial_values import Owners, guarded
from rayflow.ops.variables.updates import make_update

__all__ = ["Variable", "VariableAggregation", "VariableSynchronization", "variable_creator_scope"]


class VariableSynchronization(enum.Enum):
    """When the copies of a replicated Variable are brought together."""

    AUTO = 0
    NONE = 1
    ON_WRITE = 2
    ON_READ = 3


class VariableAggregation(enum.Enum):
    """How the updates to a replicated Variable are combined."""

    NONE = 0
    SUM = 1
    MEAN = 2
    ONLY_FIRST_REPLICA = 3
    ONLY_FIRST_TOWER = 3


def _sparse_method(update: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def method(self: Variable, sparse_delta: Any, use_locking: bool = False, name: str | None = None) -> Tensor:
        if not isinstance(sparse_delta, IndexedSlices):
            raise TypeError(f"sparse_delta must be tf.IndexedSlices, not {sparse_delta!r}.")
        return update(self, sparse_delta.indices, sparse_delta.values, name=name)

    method.__doc__ = f"`tf.{update.__name__}` with the indices and values of IndexedSlices."
    return method


def variable_creator_scope(variable_creator: Callable[..., Any]) -> AbstractContextManager[None]:
    """In a `with` block, each new Variable is what `variable_creator(next_creator, **arguments)` returns."""
    scopes = get_default_graph()._scopes
    return scopes.changed(variable_creators=(*scopes.variable_creators, variable_creator))


class _ThroughCreators(type):
    """Has `tf.Variable(...)` go through the current creators, the innermost first."""

    @property
    def __signature__(cls) -> inspect.Signature:
        """That of the constructor, which `__call__` would hide."""
        return inspect.signature(functools.partial(inspect.getattr_static(cls, "__init__"), None))

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        creators = get_default_graph()._scopes.variable_creators
        create: Callable[..., Any] = super().__call__
        if not creators or cls is not Variable:
            return create(*args, **kwargs)
        arguments = cls.__signature__.bind(*args, **kwargs)
        arguments.apply_defaults()
        for creator in creators:
            create = functools.partial(creator, create)
        return create(**arguments.arguments)


class Variable(Operand, metaclass=_ThroughCreators):
    """A value that a session keeps from run to run. Each op that uses it reads it for itself.

    Args:
        initial_value: What its initializer assigns: a value, a tensor, or a function that makes one.
        trainable: Whether optimizers train it by default.
        collections: The collections that it joins; by default the global Variables.
        validate_shape: If false, its shape may be unknown, and may change.
        constraint: A function that optimizers apply to its value after each update.
        shape: Its shape, if that is to be less exact than the initial value's.
        caching_device, expected_shape, use_resource: These cannot change a result.
    """

    class SaveSliceInfo:
        """Where a Variable lies in a larger one, which checkpoints hold under `full_name`."""

        def __init__(
            self, full_name: str, full_shape: Sequence[int], var_offset: Sequence[int], var_shape: Sequence[int]
        ) -> None:
            self.full_name = full_name
            self.full_shape = list(full_shape)
            self.var_offset = list(var_offset)
            self.var_shape = list(var_shape)

        @property
        def spec(self) -> str:
            """The whole's shape, then the part's offset and size along each axis."""
            extents = ":".join(f"{at},{size}" for at, size in zip(self.var_offset, self.var_shape, strict=True))
            return " ".join([*map(str, self.full_shape), extents])

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        collections: Any = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        variable_def: Any = None,
        dtype: Any = None,
        expected_shape: Any = None,
        import_scope: str | None = None,
        constraint: Callable[[Tensor], Tensor] | None = None,
        use_resource: bool | None = None,
        synchronization: VariableSynchronization | None = VariableSynchronization.AUTO,
        aggregation: VariableAggregation | None = VariableAggregation.NONE,
        shape: Any = None,
    ) -> None:
        if (variable_def is None) == (initial_value is None):
            raise ValueError("A Variable needs either an initial_value or a variable_def.")
        if collections is not None and not isinstance(collections, (list, tuple, set)):
            raise ValueError(f"collections must be a list, tuple or set of keys, not {collections!r}.")
        if constraint is not None and not callable(constraint):
            raise ValueError(f"The constraint must be a function from a tensor to a tensor, not {constraint!r}.")
        self.synchronization = VariableSynchronization(synchronization or VariableSynchronization.AUTO)
        self.aggregation = VariableAggregation(aggregation or VariableAggregation.NONE)
        on_read = self.synchronization is VariableSynchronization.ON_READ
        self._trainable = not on_read if trainable is None else bool(trainable)
        self._constraint = constraint
        self._is_resource = bool(use_resource)
        self._save_slice_info: Variable.SaveSliceInfo | None = None
        self._resizable = shape is not None and not TensorShape(shape).is_fully_defined()

        graph = graph_of([initial_value])
        if variable_def is not None:
            self._find(graph, variable_def, f"{import_scope.rstrip('/')}/" if import_scope else "")
            return
        with graph.as_default(), init_scope(), graph.name_scope(name or "Variable") as scope:
            self._build(graph, scope, initial_value, dtype, shape, validate_shape)
        state_of(graph, Owners)[self._variable] = self
        keys = [GraphKeys.GLOBAL_VARIABLES] if collections is None else list(collections)
        graph.add_to_collections(keys + [GraphKeys.TRAINABLE_VARIABLES] * self._trainable, self)

    def _build(self, graph: Graph, scope: str, initial: Any, dtype: Any, shape: Any, validate_shape: bool) -> None:
        first_new_op = graph.version
        if callable(initial):
            with graph.name_scope("Initializer"), graph.device(None):
                initial = convert_to_tensor(initial(), dtype, name="initial_value")
        value = convert_to_tensor(initial, dtype, name="initial_value")
        if value.op._region is not None:
            raise ValueError(
                f"The initial value of Variable {scope[:-1]} is made inside {value.op._region.kind.value}, where its "
                "initializer cannot reach it. Pass a lambda that makes the value."
            )
        if shape is not None:
            value.shape.assert_is_compatible_with(shape)
        elif validate_shape:
            if not value.shape.is_fully_defined():
                raise ValueError(
                    f"The initial_value must have a fully known shape, and {value} has not. "
                    "Use set_shape, or pass validate_shape=False."
                )
            shape = value.shape
        self._variable = make_resource("VariableV2", name=scope, dtype=value.dtype, shape=TensorShape(shape))
        self._adopt(graph._ops[first_new_op:], scope + "Initializer/")

        self._initial_value = guarded(value)
        self._initializer_op = self._make_load_op(validate_shape and not self._resizable)

    def _find(self, graph: Graph, definition: Any, prefix: str) -> None:
        """Stand for the ops of an imported graph that a VariableDef names."""
        self._variable = graph.get_tensor_by_name(prefix + definition.variable_name)
        self._initializer_op = graph.get_operation_by_name(prefix + definition.initializer_name)
        given = definition.initial_value_name
        self._initial_value = graph.get_tensor_by_name(prefix + given) if given else self._initializer_op.inputs[1]
        self._trainable, self._is_resource = definition.trainable, definition.is_resource
        if definition.HasField("save_slice_info_def"):
            part = definition.save_slice_info_def
            self._save_slice_info = self.SaveSliceInfo(
                prefix + part.full_name, part.full_shape, part.var_offset, part.var_shape
            )
        with init_scope(), graph.name_scope(self.op.name + "/"):
            self._make_load_op(self.shape.is_fully_defined())
        state_of(graph, Owners)[self._variable] = self

    def _make_load_op(self, validate_shape: bool) -> Operation:
        with self.graph.colocate_with(self._variable, ignore_existing=True):
            # `load` feeds this, since the initial value itself may be closed to feeds.
            self._loaded_value = identity(self._initial_value, name="loaded_value")
        self._load_op = updates.assign(self, self._loaded_value, validate_shape).op
        return self._load_op

    def _adopt(self, ops: Sequence[Operation], prefix: str) -> None:
        """Have the initial value computed where it is needed."""
        for op in ops:
            movable = op._def.effect in (Effect.PURE, Effect.RANDOM) and not (op._region or op._regions)
            if movable and op.name.startswith(prefix) and not (op.device or op._colocated_with):
                op.device, op._colocated_with = self.device, (self.op,)

    def _as_tensor(self) -> Tensor:
        return self._variable

    def _ref(self) -> Tensor:
        return self._variable

    @property
    def name(self) -> str:
        """Its op's name, followed by `:0`."""
        return self._variable.name

    @property
    def _shared_name(self) -> str:
        return self.op.name

    @property
    def op(self) -> Operation:
        """Its VariableV2 op."""
        return self._variable.op

    @property
    def graph(self) -> Graph:
        """The graph that holds it."""
        return self._variable.graph

    @property
    def device(self) -> str:
        """The device that it asks for."""
        return self._variable.device

    @property
    def dtype(self) -> dtypes.DType:
        """The type of its elements."""
        return self._variable.dtype

    @property
    def shape(self) -> TensorShape:
        """What is known of its shape."""
        return self._variable.shape

    def get_shape(self) -> TensorShape:
        """The same as `shape`."""
        return self.shape

    def set_shape(self, shape: Any) -> None:
        """Add to what is known of its shape."""
        self._variable.set_shape(shape)

    @property
    def trainable(self) -> bool:
        """Whether it was made to be trained."""
        return self._trainable

    @property
    def constraint(self) -> Callable[[Tensor], Tensor] | None:
        """The function that optimizers apply to it after each update."""
        return self._constraint

    @property
    def initializer(self) -> Operation:
        """The op that assigns its initial value."""
        return self._initializer_op

    @property
    def initial_value(self) -> Tensor:
        """The tensor that its initializer assigns."""
        return self._initial_value

    def initialized_value(self) -> Tensor:
        """Its value if it has one, or else its initial value."""
        with self.graph.as_default(), init_scope():
            return self._value_or_initial_value()

    def _value_or_initial_value(self) -> Tensor:
        value = control.cond(updates.is_variable_initialized(self), self.read_value, lambda: self._initial_value)
        value.set_shape(self.shape)
        return value

    def value(self) -> Tensor:
        """The tensor that stands for it in expressions."""
        return self._variable

    def read_value(self) -> Tensor:
        """Its value, read once, after the current control dependencies."""
        with self.graph.colocate_with(self._variable, ignore_existing=True):
            return make("ReadVariableOp", self._variable, name="read")

    def eval(self, session: Any = None) -> Any:
        """Its value in `session` or the default session."""
        return self._variable.eval(session=session)

    def load(self, value: Any, session: Any = None) -> None:
        """Give it a value in `session` or the default session, without adding an op."""
        stacks.session_for(session, self.graph).run(self._load_op, {self._loaded_value: value})

    def assign(self, value: Any, use_locking: bool = False, name: str | None = None, read_value: bool = True) -> Any:
        """`tf.assign`. Without `read_value` it returns the op."""
        if self._resizable:
            with self.graph.as_default():
                value = convert_to_tensor(value, self.dtype)
            self.shape.assert_is_compatible_with(value.shape)
        return _result(updates.assign(self, value, not self._resizable, name=name), read_value)

    def assign_add(
        self, delta: Any, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        """`tf.assign_add`. Without `read_value` it returns the op."""
        return _result(updates.assign_add(self, delta, name=name), read_value)

    def assign_sub(
        self, delta: Any, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        """`tf.assign_sub`. Without `read_value` it returns the op."""
        return _result(updates.assign_sub(self, delta, name=name), read_value)

    scatter_update = _sparse_method(updates.scatter_update)
    scatter_add = _sparse_method(updates.scatter_add)
    scatter_sub = _sparse_method(updates.scatter_sub)
    scatter_mul = _sparse_method(updates.scatter_mul)
    scatter_div = _sparse_method(updates.scatter_div)
    scatter_min = _sparse_method(updates.scatter_min)
    scatter_max = _sparse_method(updates.scatter_max)
    batch_scatter_update = _sparse_method(updates.batch_scatter_update)

    def scatter_nd_update(self, indices: Any, updates: Any, name: str | None = None) -> Tensor:
        """`tf.scatter_nd_update`."""
        return make_update("ScatterNdUpdate", self, indices, updates, name=name)

    def scatter_nd_add(self, indices: Any, updates: Any, name: str | None = None) -> Tensor:
        """`tf.scatter_nd_add`."""
        return make_update("ScatterNdAdd", self, indices, updates, name=name)

    def scatter_nd_sub(self, indices: Any, updates: Any, name: str | None = None) -> Tensor:
        """`tf.scatter_nd_sub`."""
        return make_update("ScatterNdSub", self, indices, updates, name=name)

    def count_up_to(self, limit: int) -> Tensor:
        """`tf.count_up_to`."""
        return updates.count_up_to(self, limit)

    def sparse_read(self, indices: Any, name: str | None = None) -> Tensor:
        """`tf.gather`."""
        return array.gather(self, indices, name=name)

    def gather_nd(self, indices: Any, name: str | None = None) -> Tensor:
        """`tf.gather_nd`."""
        return array.gather_nd(self, indices, name=name)

    def __getitem__(self, key: Any) -> Tensor:
        """A slice, which has an `assign` method."""
        part = hooks.operators["getitem"](self, key)
        if updates.is_slice_of_variable(part):
            part.assign = functools.partial(updates.assign, part)
        return part

    def to_proto(self, export_scope: str | None = None) -> Any:
        """Its VariableDef, with `export_scope` taken off the names. None if it lies outside that scope."""
        prefix = f"{export_scope.rstrip('/')}/" if export_scope else ""
        definition_of = hooks.interchange("graph_collections").variable_def_of
        return definition_of(self, lambda name: name.removeprefix(prefix)) if self.name.startswith(prefix) else None

    @staticmethod
    def from_proto(variable_def: Any, import_scope: str | None = None) -> Variable:
        """The Variable that a VariableDef describes, for ops of the default graph."""
        return Variable(variable_def=variable_def, import_scope=import_scope)

    def _set_save_slice_info(self, save_slice_info: SaveSliceInfo) -> None:
        self._save_slice_info = save_slice_info

    def __repr__(self) -> str:
        return f"<tf.Variable '{self.name}' shape={self.shape} dtype={self.dtype.name}>"


def _result(update: Tensor, read_value: bool) -> Tensor | Operation:
    return update if read_value else update.op
