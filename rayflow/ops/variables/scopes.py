"""Variable scopes, and `get_variable`, which shares Variables by name."""

from __future__ import annotations

import copy
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import GraphKeys, get_collection, get_default_graph, graph_of, name_scope
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.callables import accepts
from rayflow.ops.variables.graph_state import state_of
from rayflow.ops.variables.store import Reuse, VariableStore
from rayflow.ops.variables.variable import Variable, VariableAggregation, VariableSynchronization

__all__ = [
    "AUTO_REUSE",
    "VariableScope",
    "create_partitioned_variables",
    "get_local_variable",
    "get_variable",
    "get_variable_scope",
    "no_regularizer",
    "variable_op_scope",
    "variable_scope",
]

AUTO_REUSE = Reuse.AUTO_REUSE


def _setter(name: str) -> Callable[[VariableScope, Any], None]:
    def set_default(self: VariableScope, value: Any) -> None:
        setattr(self, name, value)

    set_default.__doc__ = f"Set the {name} for the Variables that this scope goes on to make."
    return set_default


class VariableScope:
    """A prefix for the names of Variables, and defaults for `get_variable`."""

    def __init__(
        self,
        reuse: Any,
        name: str = "",
        initializer: Any = None,
        regularizer: Any = None,
        caching_device: Any = None,
        partitioner: Any = None,
        custom_getter: Any = None,
        name_scope: str = "",
        dtype: Any = dtypes.float32,
        use_resource: bool | None = None,
        constraint: Any = None,
    ) -> None:
        # TF1 programs are known to set these two directly.
        self._reuse = reuse
        self._name = name
        self.initializer = initializer
        self.regularizer = regularizer
        self.caching_device = caching_device
        self.partitioner = partitioner
        self.custom_getter = custom_getter
        self.original_name_scope = name_scope
        self.dtype = dtype
        self.use_resource = use_resource
        self.constraint = constraint

    @property
    def name(self) -> str:
        """The prefix."""
        return self._name

    @property
    def reuse(self) -> Any:
        """Whether `get_variable` finds Variables (True), makes them (False), or does either (AUTO_REUSE)."""
        return self._reuse

    def reuse_variables(self) -> None:
        """Have `get_variable` find Variables from now on."""
        self._reuse = True

    set_caching_device = _setter("caching_device")
    set_custom_getter = _setter("custom_getter")
    set_dtype = _setter("dtype")
    set_initializer = _setter("initializer")
    set_partitioner = _setter("partitioner")
    set_regularizer = _setter("regularizer")
    set_use_resource = _setter("use_resource")

    def get_collection(self, name: Any) -> list[Any]:
        """The items of a collection whose names are in this scope."""
        return get_collection(name, self._full_name(""))

    def global_variables(self) -> list[Variable]:
        """Its global Variables."""
        return self.get_collection(GraphKeys.GLOBAL_VARIABLES)

    def local_variables(self) -> list[Variable]:
        """Its local Variables."""
        return self.get_collection(GraphKeys.LOCAL_VARIABLES)

    def trainable_variables(self) -> list[Variable]:
        """Its trainable Variables."""
        return self.get_collection(GraphKeys.TRAINABLE_VARIABLES)

    def _full_name(self, name: str) -> str:
        return f"{self.name}/{name}" if self.name else name


class _OpenScopes(threading.local):
    """Where one thread is among a graph's variable scopes."""

    def __init__(self) -> None:
        self.current = VariableScope(False)
        # The names that a default name must avoid. Leaving a scope frees those inside it, so that they can be reused.
        self.taken: set[str] = set()


def get_variable_scope() -> VariableScope:
    """The innermost variable scope."""
    return state_of(get_default_graph(), _OpenScopes).current


def _unused_name(name: str) -> str:
    scopes = state_of(get_default_graph(), _OpenScopes)
    candidate, count = name, 0
    while scopes.current._full_name(candidate) in scopes.taken:
        count += 1
        candidate = f"{name}_{count}"
    return candidate


@contextmanager
def _entered(scope: VariableScope, again: bool) -> Iterator[VariableScope]:
    scopes = state_of(get_default_graph(), _OpenScopes)
    scopes.taken.add(scope.name)
    outer, taken = scopes.current, scopes.taken.copy()
    scopes.current = scope
    try:
        yield scope
    finally:
        scopes.current = outer
        scopes.taken = taken if again else {name for name in scopes.taken if not name.startswith(scope.name + "/")}


def _derived(base: VariableScope, reuse: Any, custom_getter: Any, **defaults: Any) -> VariableScope:
    scope = copy.copy(base)
    scope._reuse = reuse or base.reuse
    vars(scope).update({key: value for key, value in defaults.items() if value is not None})
    if custom_getter is not None:
        scope.custom_getter = _nested(custom_getter, base.custom_getter)
    return scope


def _nested(inner: Callable[..., Any], outer: Callable[..., Any] | None) -> Callable[..., Any]:
    if outer is None:
        return inner
    return lambda getter, *args, **kwargs: inner(functools.partial(outer, getter), *args, **kwargs)


class variable_scope:  # noqa: N801
    """A `with` block that prefixes the names of Variables and ops, and sets defaults for `get_variable`.

    Args:
        name_or_scope: A name within the current scope, or a VariableScope to enter again wherever it was.
        default_name: If that is None, a name that is made unique.
        values: Tensors of the graph to work in.
        reuse: True to share Variables, or AUTO_REUSE to share those that exist. Inner scopes inherit it.
        auxiliary_name_scope: If false, the names of ops are left alone.
    """

    def __init__(
        self,
        name_or_scope: str | VariableScope | None,
        default_name: str | None = None,
        values: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        caching_device: Any = None,
        partitioner: Any = None,
        custom_getter: Any = None,
        reuse: Any = None,
        dtype: Any = None,
        use_resource: bool | None = None,
        constraint: Any = None,
        auxiliary_name_scope: bool = True,
    ) -> None:
        if not isinstance(default_name if name_or_scope is None else name_or_scope, (str, VariableScope)):
            raise TypeError(f"variable_scope needs a name, a VariableScope or a default_name, not {name_or_scope!r}.")
        if not (reuse is None or isinstance(reuse, (bool, Reuse))):
            raise ValueError(f"reuse must be True, False, None or tf.AUTO_REUSE, not {reuse!r}.")
        if reuse and name_or_scope is None:
            raise ValueError("reuse needs a name_or_scope, since a default_name always opens a new scope.")
        self._name_or_scope = name_or_scope
        self._default_name = default_name or ""
        self._values = values if isinstance(values, (list, tuple)) else ()
        self._names_ops = auxiliary_name_scope
        self._derive = functools.partial(
            _derived, reuse=reuse, custom_getter=custom_getter, initializer=initializer, regularizer=regularizer,
            caching_device=caching_device, partitioner=partitioner, dtype=dtype, use_resource=use_resource,
            constraint=constraint,
        )  # fmt: skip
        self._open_blocks: list[ExitStack] = []

    def __enter__(self) -> VariableScope:
        given = self._name_or_scope
        with ExitStack() as block:
            graph = block.enter_context(graph_of(self._values).as_default())
            if isinstance(given, VariableScope):
                scope, op_prefix = self._derive(given), given.name.rpartition("/")[2]
            else:
                scope, op_prefix = self._derive(get_variable_scope()), self._default_name if given is None else given
                scope._name = scope._full_name(_unused_name(op_prefix) if given is None else given)
            if op_prefix and self._names_ops:
                block.enter_context(name_scope(op_prefix))
            if not isinstance(given, VariableScope):
                scope.original_name_scope = graph.get_name_scope() and graph.get_name_scope() + "/"
            block.enter_context(_entered(scope, again=isinstance(given, VariableScope)))
            self._open_blocks.append(block.pop_all())
        return scope

    def __exit__(self, *error: object) -> None:
        self._open_blocks.pop().close()


def variable_op_scope(
    values: Any, name_or_scope: Any, default_name: str | None = None, *args: Any, **kwargs: Any
) -> variable_scope:
    """`variable_scope`, with the arguments in their order before TF 1.0."""
    return variable_scope(name_or_scope, default_name, values, *args, **kwargs)


def get_variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool | None = None,
    collections: Any = None,
    caching_device: Any = None,
    partitioner: Any = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: Any = None,
    constraint: Any = None,
    synchronization: VariableSynchronization = VariableSynchronization.AUTO,
    aggregation: VariableAggregation = VariableAggregation.NONE,
) -> Any:
    """The Variable of this name in the current variable scope: a new one, or under `reuse` the one made before.

    Args:
        initializer: A function of a shape and a dtype, or the value. By default Glorot's for floats, else zeros.
        regularizer: A function of a new Variable, whose result joins `GraphKeys.REGULARIZATION_LOSSES`.
        partitioner: A function that gives the number of parts along each axis.
        custom_getter: Called in place of this, with the plain getter and the other arguments by keyword.

    The scope supplies what is None. `Variable` explains the other arguments.
    """
    scope = get_variable_scope()
    if dtype is not None and initializer is not None and not callable(initializer):
        with name_scope(None):
            initializer = convert_to_tensor(initializer)
        if initializer.dtype != dtype:
            raise ValueError(f"The initializer of {name} is {initializer.dtype.name}, but the dtype is {dtype!r}.")
    inherited = {
        "dtype": dtype, "initializer": initializer, "regularizer": regularizer, "caching_device": caching_device,
        "partitioner": partitioner, "use_resource": use_resource, "constraint": constraint,
    }  # fmt: skip
    options = {key: getattr(scope, key) if value is None else value for key, value in inherited.items()}
    if trainable is None:
        trainable = synchronization is not VariableSynchronization.ON_READ
    options.update(
        name=scope._full_name(name), shape=shape, dtype=dtypes.as_dtype(options["dtype"]), reuse=scope.reuse,
        trainable=trainable, collections=collections, validate_shape=validate_shape,
        synchronization=synchronization, aggregation=aggregation,
    )  # fmt: skip
    getter = state_of(get_default_graph(), VariableStore).get
    custom_getter = custom_getter or scope.custom_getter
    if custom_getter is None:
        return getter(**options)
    if not callable(custom_getter):
        raise ValueError(f"A custom_getter must be a function, not {custom_getter!r}.")
    # Getters that were written for early versions of TF1 do not know the later arguments.
    for key in ("use_resource", "constraint", "synchronization", "aggregation"):
        if not accepts(custom_getter, key):
            getter = functools.partial(getter, **{key: options.pop(key)})
    with name_scope(None):
        return custom_getter(getter=getter, **options)


def get_local_variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = False,
    collections: Any = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """`get_variable` for a local Variable, which is never trainable."""
    collections = [*(collections or ()), GraphKeys.LOCAL_VARIABLES]
    return get_variable(name, shape, dtype, initializer, regularizer, False, collections, *args, **kwargs)


def no_regularizer(_: Any) -> None:
    """A regularizer that exempts a Variable from its scope's."""


def create_partitioned_variables(
    shape: Sequence[int],
    slicing: Sequence[int],
    initializer: Any,
    dtype: Any = dtypes.float32,
    trainable: bool = True,
    collections: Any = None,
    name: str | None = None,
    reuse: Any = None,
) -> list[Variable]:
    """The parts of a Variable, of which there are `slicing[i]` along axis i."""
    with variable_scope(name, "PartitionedVariable", reuse=reuse) as scope:
        whole = state_of(get_default_graph(), VariableStore).get(
            scope.name, shape, dtype, initializer, scope.regularizer, scope.reuse, trainable, collections,
            partitioner=lambda shape, dtype: slicing,
        )  # fmt: skip
    return list(whole)  # type: ignore[arg-type]
