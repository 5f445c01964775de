"""SparseTensor, and the ways into and out of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rayflow.graph import dtypes, shapes, stacks
from rayflow.graph.composites import Composite
from rayflow.graph.defaults import name_scope
from rayflow.graph.dtypes import DType
from rayflow.graph.graph import Graph
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Sizes, TensorShape
from rayflow.graph.tensors import Operation, Tensor, sizes_of
from rayflow.ops import array, math
from rayflow.ops.basic import placeholder, placeholder_with_default
from rayflow.ops.build import convert_to_tensor, make, renamed_argument

__all__ = [
    "SparseTensor",
    "SparseTensorValue",
    "convert_to_tensor_or_sparse_tensor",
    "sparse_placeholder",
    "sparse_tensor_to_dense",
    "sparse_to_dense",
]


class SparseTensorValue(NamedTuple):
    """What a fetch of a SparseTensor returns, and what a feed of one takes."""

    indices: Any
    values: Any
    dense_shape: Any


class SparseTensor(Composite):
    """A tensor of shape `dense_shape` that holds `values[i]` at the coordinates `indices[i]`."""

    def __init__(self, indices: Any, values: Any, dense_shape: Any = None, shape: Any = None) -> None:
        dense_shape = renamed_argument("dense_shape", dense_shape, "shape", shape)  # Before TF 1.0.
        if dense_shape is None:
            raise TypeError("A SparseTensor needs a dense_shape.")
        with name_scope(None, "SparseTensor", [indices, values, dense_shape]):
            self.indices = convert_to_tensor(indices, dtypes.int64, name="indices")
            self.values = convert_to_tensor(values, name="values")
            self.dense_shape = convert_to_tensor(dense_shape, dtypes.int64, name="dense_shape")
        (count,), (rank,) = (shapes.with_rank(sizes_of(vector), 1) for vector in (self.values, self.dense_shape))
        if not shapes.compatible(sizes_of(self.indices), (count, rank)):
            raise ValueError(
                f"A SparseTensor needs a row of coordinates for each value, so indices of shape "
                f"{shapes.show((count, rank))}, but they have shape {self.indices.shape}."
            )
        known = array.known_integers(self.dense_shape)
        self._sizes: Sizes = known and tuple(None if size == -1 else size for size in known)

    @classmethod
    def from_value(cls, sparse_tensor_value: Any) -> SparseTensor:
        """The SparseTensor for a SparseTensorValue."""
        if not isinstance(sparse_tensor_value, (SparseTensor, SparseTensorValue)):
            raise TypeError(f"Expected a SparseTensor or a SparseTensorValue, but got {sparse_tensor_value!r:.200}.")
        return cls(sparse_tensor_value.indices, sparse_tensor_value.values, sparse_tensor_value.dense_shape)

    @property
    def dtype(self) -> DType:
        """The dtype of its values."""
        return self.values.dtype

    @property
    def op(self) -> Operation:
        """The op that makes its values."""
        return self.values.op

    @property
    def graph(self) -> Graph:
        """The graph that holds it."""
        return self.values.graph

    @property
    def shape(self) -> TensorShape:
        """What is known of the whole tensor's shape."""
        return TensorShape(self._sizes)

    def get_shape(self) -> TensorShape:
        """The same as `shape`."""
        return self.shape

    def set_shape(self, shape: Any) -> None:
        """Add to what is known of the whole tensor's shape."""
        self._sizes = shapes.merge(self._sizes, shapes.as_sizes(shape))
        if self._sizes is not None:
            self.indices.set_shape([None, len(self._sizes)])
            self.dense_shape.set_shape([len(self._sizes)])

    def consumers(self) -> list[Operation]:
        """The ops that take one of its parts."""
        return list(dict.fromkeys(op for part in self._components() for op in part.consumers()))

    def with_values(self, new_values: Any) -> SparseTensor:
        """One that has other values in the same places."""
        return with_sizes(SparseTensor(self.indices, new_values, self.dense_shape), self.shape)

    def _dense_at_values(self, dense: Any) -> Tensor:
        """The elements of a dense tensor, broadcast to this one's shape, at the places of the values."""
        dense = convert_to_tensor(dense, self.dtype)
        if sizes_of(dense) == ():
            return dense
        shape = array.shape(dense, out_type=dtypes.int64)
        coordinates = self.indices[:, array.rank(self) - array.rank(dense) :]
        return array.gather_nd(dense, coordinates * math.cast(math.not_equal(shape, 1), dtypes.int64))

    def __mul__(self, dense: Any) -> SparseTensor:
        return self.with_values(self.values * self._dense_at_values(dense))

    def __truediv__(self, dense: Any) -> SparseTensor:
        return self.with_values(self.values / self._dense_at_values(dense))

    def eval(self, feed_dict: Any = None, session: Any = None) -> SparseTensorValue:
        """Its value, from `session` or the default session."""
        return stacks.session_for(session, self.graph).run(self, feed_dict)

    def _components(self) -> list[Tensor]:
        return [self.indices, self.values, self.dense_shape]

    def _with_components(self, components: Sequence[Tensor]) -> SparseTensor:
        return SparseTensor(*components)

    def _fetched(self, values: Sequence[Any]) -> SparseTensorValue:
        return SparseTensorValue(*values)

    def __repr__(self) -> str:
        return f"SparseTensor(indices={self.indices}, values={self.values}, dense_shape={self.dense_shape})"


def is_sparse(x: Any) -> bool:
    """Whether `x` is a SparseTensor or the value of one."""
    return isinstance(x, (SparseTensor, SparseTensorValue))


def as_sparse(x: Any) -> SparseTensor:
    """`x`, which must be a SparseTensor or the value of one."""
    return x if isinstance(x, SparseTensor) else SparseTensor.from_value(x)


def with_sizes(sparse: SparseTensor, shape: Any) -> SparseTensor:
    """`sparse`, after `set_shape`."""
    sparse.set_shape(shape)
    return sparse


def as_int64(value: Any) -> Tensor:
    """Coordinates or sizes in the dtype that sparse tensors have them in."""
    return math.cast(convert_to_tensor(value, dtype_hint=dtypes.int64), dtypes.int64)


def convert_to_tensor_or_sparse_tensor(value: Any, dtype: Any = None, name: str | None = None) -> Any:
    """Like `convert_to_tensor`, but what is sparse stays so."""
    if not is_sparse(value):
        return convert_to_tensor(value, dtype, name)
    result = as_sparse(value)
    if dtype is not None and result.dtype != dtype:
        raise RuntimeError(f"Expected a SparseTensor of dtype {dtype!r}, but got {result.dtype!r}. Use tf.cast.")
    return result


def sparse_placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> SparseTensor:
    """A SparseTensor that each run must feed, with a SparseTensorValue or a tuple of its three parts."""
    indices_name, values_name, shape_name = (name and f"{name}/{part}" for part in ("indices", "values", "shape"))
    if isinstance(shape, (list, tuple, np.ndarray)):
        shape = [None if size == -1 else size for size in shape]
    computed = isinstance(shape, Tensor)
    sizes = array.shape_from_tensor(shape) if computed else shapes.as_sizes(shape)
    rank = None if sizes is None else len(sizes)
    if computed or shapes.is_known(sizes):
        default = math.cast(shape, dtypes.int64) if computed else convert_to_tensor(sizes, dtypes.int64)
        dense_shape = placeholder_with_default(default, [rank], shape_name)
    else:
        dense_shape = placeholder(dtypes.int64, [rank], shape_name)
    values = placeholder(dtype, [None], values_name)
    result = SparseTensor(placeholder(dtypes.int64, [None, rank], indices_name), values, dense_shape)
    result._sizes = sizes
    return result


def _dense_shape(indices: Tensor, output_shape: Tensor, values: Tensor, default: Tensor, **attrs: Any) -> Sizes:
    indices.shape.with_rank_at_most(2)
    values.shape.with_rank_at_most(1)
    default.shape.assert_has_rank(0)
    return array.shape_from_tensor(output_shape)


def _to_dense_gradient(op: Operation, gradient: Tensor) -> list[Tensor | None]:
    indices, output_shape, values, _ = op.inputs
    coordinates = indices if indices.shape.ndims == 2 else array.reshape(indices, [-1, array.size(output_shape)])
    taken = array.gather_nd(gradient, coordinates)
    return [None, None, math.unbroadcast(taken, values), math.reduce_sum(gradient) - math.reduce_sum(taken)]


define_op(
    "SparseToDense",
    "index index T T",
    types=dtypes.VALUES,
    shape=_dense_shape,
    gradient=_to_dense_gradient,
    samples=[
        Sample([[0, 1], [2, 0]], [3, 2], (2,), (), validate_indices=True),
        Sample([2, 0], [4], (), (), validate_indices=False),
    ],
)


def sparse_to_dense(
    sparse_indices: Any,
    output_shape: Any,
    sparse_values: Any,
    default_value: Any = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    """A tensor that holds `sparse_values`, or that one scalar, at the indices, and `default_value` elsewhere.

    With `validate_indices`, they must be in row-major order and without repeats.
    """
    inputs = sparse_indices, output_shape, sparse_values, default_value
    return make("SparseToDense", *inputs, validate_indices=bool(validate_indices), name=name)


def sparse_tensor_to_dense(
    sp_input: Any, default_value: Any = None, validate_indices: bool = True, name: str | None = None
) -> Tensor:
    """The whole tensor, with `default_value`, or else zero, where it has no value."""
    with name_scope(name, "SparseToDense", [getattr(sp_input, "values", None)]) as scope:
        source = as_sparse(sp_input)
        default = array.zeros([], source.dtype) if default_value is None else default_value
        dense = sparse_to_dense(source.indices, source.dense_shape, source.values, default, validate_indices, scope)
        dense.set_shape(source.shape)
        return dense
