"""`tf.contrib.lookup.MutableHashTable`."""

from __future__ import annotations

from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import GraphKeys, add_to_collection, colocate_with, init_scope, name_scope
from rayflow.graph.registry import Effect, OutputSpec, define_op
from rayflow.graph.shapes import TensorShape
from rayflow.graph.specs import TensorSpec
from rayflow.graph.tensors import Operation, Tensor, attrs_of
from rayflow.kernels import mutable_tables as _kernels  # noqa: F401
from rayflow.ops.build import convert_to_tensor, make, make_op, make_resource

__all__ = ["MutableHashTable"]


def _found(keys: Tensor, values: Tensor, wanted: Tensor, default: Tensor) -> shapes.Sizes:
    return shapes.as_sizes(wanted.shape.concatenate(default.shape))


def _entries(keys: Tensor, values: Tensor, *, Tkeys: Any, Tvalues: Any, shape: TensorShape) -> list[OutputSpec]:  # noqa: N803
    return [(Tkeys, (None,)), (Tvalues, shapes.as_sizes(shape))]


define_op("_TableColumn", dtype=dtypes.resource, shape=lambda **attrs: (), effect=Effect.RESOURCE)
define_op("_TableInsert", "resource resource any any", effect=Effect.STATEFUL)
define_op("_TableRemove", "resource resource any", effect=Effect.STATEFUL)
define_op("_TableFind", "resource resource any T", shape=_found, effect=Effect.STATEFUL)
define_op("_TableSize", "resource", dtype=dtypes.int64, shape=lambda keys: (), effect=Effect.STATEFUL)
define_op("_TableExport", "resource resource", outputs=_entries, effect=Effect.STATEFUL)


def saved_value(op: Operation) -> Tensor | TensorSpec:
    """The dtype and shape of what a checkpoint holds for a Variable or a table's column."""
    return TensorSpec(attrs_of(op)["shape"], attrs_of(op)["dtype"]) if op.type == "_TableColumn" else op.outputs[0]


class MutableHashTable:
    """A table that starts empty. Its values have the shape of `default_value`, which a key that it lacks gives.

    With `checkpoint`, a Saver that is given no list saves it, as `NAME-keys` and `NAME-values`.
    """

    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Any,
        name: str | None = "MutableHashTable",
        checkpoint: bool = True,
        shared_name: str | None = None,
    ) -> None:
        self.key_dtype, self.value_dtype = dtypes.as_dtype(key_dtype), dtypes.as_dtype(value_dtype)
        with init_scope(), name_scope(name, "MutableHashTable") as scope:
            self._default_value = convert_to_tensor(default_value, self.value_dtype)
            self._default_value.shape.assert_is_fully_defined()
            self._value_shape = TensorShape([None]).concatenate(self._default_value.shape)

            def column(kind: str, dtype: dtypes.DType, shape: TensorShape) -> Tensor:
                shared = shared_name and f"{shared_name}-{kind}"
                return make_resource(
                    "_TableColumn", name=f"{scope[:-1]}-{kind}/", shared_name=shared, dtype=dtype, shape=shape
                )

            self.resource_handle = column("keys", self.key_dtype, TensorShape([None]))
            with colocate_with(self.resource_handle):
                self._columns = self.resource_handle, column("values", self.value_dtype, self._value_shape)
        self.name = scope[:-1].rpartition("/")[2]
        if checkpoint:
            add_to_collection(GraphKeys.SAVEABLE_OBJECTS, self)

    def _keys(self, keys: Any) -> Tensor:
        return convert_to_tensor(keys, self.key_dtype)

    def insert(self, keys: Any, values: Any, name: str | None = None) -> Operation:
        """An op that gives these keys these values."""
        values = convert_to_tensor(values, self.value_dtype)
        return make_op("_TableInsert", *self._columns, self._keys(keys), values, name=name)

    def remove(self, keys: Any, name: str | None = None) -> Operation:
        """An op that removes those of the keys that it has."""
        return make_op("_TableRemove", *self._columns, self._keys(keys), name=name)

    def lookup(self, keys: Any, name: str | None = None) -> Tensor:
        """The value of each key."""
        return make("_TableFind", *self._columns, self._keys(keys), self._default_value, name=name)

    __getitem__ = lookup

    def size(self, name: str | None = None) -> Tensor:
        """The number of entries."""
        return make("_TableSize", self.resource_handle, name=name)

    def export(self, name: str | None = None) -> tuple[Tensor, ...]:
        """All the keys, and their values."""
        attrs: dict[str, Any] = {"Tkeys": self.key_dtype, "Tvalues": self.value_dtype, "shape": self._value_shape}
        return make_op("_TableExport", *self._columns, name=name, **attrs).values()
