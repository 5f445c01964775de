"""The Variables that `get_variable` has made, by name."""

from __future__ import annotations

import enum
import functools
import inspect
from collections.abc import Callable
from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import GraphKeys, add_to_collection, colocate_with, init_scope, name_scope
from rayflow.graph.shapes import TensorShape
from rayflow.graph.tensors import describe
from rayflow.ops import array
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.callables import accepts
from rayflow.ops.variables.initializers import GlorotUniform, Zeros
from rayflow.ops.variables.partitioned import PartitionedVariable, Partitioner, PartitionInfo, extents
from rayflow.ops.variables.variable import Variable


class Reuse(enum.Enum):
    """The value of `reuse` that is neither true nor false: share a Variable if it exists, or else make it."""

    AUTO_REUSE = 1


class VariableStore:
    """One graph's shared Variables."""

    def __init__(self) -> None:
        self._variables: dict[str, Variable | PartitionedVariable] = {}

    def get(
        self,
        name: str,
        shape: Any = None,
        dtype: Any = dtypes.float32,
        initializer: Any = None,
        regularizer: Any = None,
        reuse: Any = None,
        trainable: bool | None = None,
        collections: Any = None,
        caching_device: Any = None,
        partitioner: Partitioner | None = None,
        **options: Any,
    ) -> Variable | PartitionedVariable:
        """Find or make the Variable of this full name. It is the getter that custom getters are given."""
        dtype = dtypes.as_dtype(dtype or dtypes.float32)
        if initializer is not None and not callable(initializer) and shape is not None and partitioner is None:
            raise ValueError(f"The initializer of {name} is a value, which has its own shape. Leave out `shape`.")
        shape = TensorShape(shape)
        if name in self._variables:
            return self._shared(name, shape, dtype, reuse, partitioner)
        if reuse is True:
            raise ValueError(
                f"Variable {name} does not exist, or was not created with tf.get_variable(). "
                "To make it where it is missing, give its scope reuse=tf.AUTO_REUSE."
            )
        options |= {"trainable": trainable, "collections": collections, "caching_device": caching_device}
        make = functools.partial(self._make, dtype, regularizer, options)
        with init_scope(), name_scope(None):
            if partitioner is None or shape.ndims == 0:
                return make(name, shape, initializer)
            self._variables[name] = _make_parts(make, name, shape, dtype, initializer, partitioner)
            return self._variables[name]

    def _shared(
        self, name: str, shape: TensorShape, dtype: dtypes.DType, reuse: Any, partitioner: Partitioner | None
    ) -> Variable | PartitionedVariable:
        found = self._variables[name]
        parts = list(found) if isinstance(found, PartitionedVariable) else [found]
        if not reuse:
            raise ValueError(
                f"Variable {name} already exists: it is {describe(parts[0].op)}. "
                "To share it, give its scope reuse=True or reuse=tf.AUTO_REUSE."
            )
        if not shape.is_compatible_with(found.shape):
            raise ValueError(f"Trying to share variable {name} with shape {shape}, but it has shape {found.shape}.")
        if dtype is not found.dtype:
            raise ValueError(f"Trying to share variable {name} as {dtype.name}, but it is {found.dtype.name}.")
        if partitioner is not None and isinstance(found, PartitionedVariable):
            partitions = list(partitioner(shape=found.shape, dtype=dtype))
            if partitions != found._partitions:
                raise ValueError(f"Trying to share {name} in parts {partitions}, but it has {found._partitions}.")
        return found

    def _make(
        self,
        dtype: dtypes.DType,
        regularizer: Any,
        options: dict[str, Any],
        name: str,
        shape: TensorShape,
        initializer: Any,
        part: PartitionInfo | None = None,
    ) -> Variable:
        if initializer is None:
            initializer = _default_initializer(name, dtype)
        elif isinstance(initializer, type):
            initializer = initializer()
        if callable(initializer) and shape.is_fully_defined():
            told = {"partition_info": part} if accepts(initializer, "partition_info") else {}
            initializer = functools.partial(initializer, shape.as_list(), dtype=dtype, **told)
            options = options | {"dtype": dtype}
        elif callable(initializer) and _needs_arguments(initializer):
            raise ValueError(f"The shape of the new Variable {name} must be fully defined, but it is {shape}.")
        variable = self._variables[name] = Variable(initializer, name=name, **options)
        if regularizer:
            with colocate_with(variable), name_scope(f"{name}/Regularizer/"):
                loss = regularizer(variable)
            if loss is not None:
                add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)
        return variable


def _make_parts(
    make: Callable[..., Variable],
    name: str,
    shape: TensorShape,
    dtype: dtypes.DType,
    initializer: Any,
    partitioner: Partitioner,
) -> PartitionedVariable:
    if not callable(partitioner):
        raise ValueError(f"A partitioner is a function of a shape and a dtype, not {partitioner!r}.")
    from_value = initializer is not None and not callable(initializer)
    if from_value:
        initializer = convert_to_tensor(initializer, preferred_dtype=dtype)
        shape, dtype = shape.merge_with(initializer.shape), initializer.dtype
    if not shape.is_fully_defined() or shape.ndims == 0:
        raise ValueError(f"The shape of the partitioned Variable {name} must be known and have an axis, not {shape}.")
    whole: Any = shape.as_list()
    partitions = partitioner(shape=shape, dtype=dtype)
    parts: list[Variable] = []
    for offset, sizes in extents(whole, partitions):
        initial = array.slice(initializer, offset, sizes) if from_value else initializer
        parts.append(make(f"{name}/part_{len(parts)}", TensorShape(sizes), initial, PartitionInfo(whole, offset)))
        parts[-1]._set_save_slice_info(Variable.SaveSliceInfo(name, whole, offset, sizes))
    return PartitionedVariable(name, shape, dtype, parts, partitions)


def _default_initializer(name: str, dtype: dtypes.DType) -> Any:
    if dtype.is_complex:
        raise ValueError(f"Variable {name} needs an initializer, since there is no default for {dtype.name}.")
    return GlorotUniform() if dtype.is_floating else Zeros()


def _needs_arguments(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return True
    return False
