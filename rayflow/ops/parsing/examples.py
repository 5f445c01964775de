"""Parsing `tf.train.Example` and `tf.train.SequenceExample` records."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.dtypes import DType
from rayflow.graph.registry import OutputSpec, Sample, define_op
from rayflow.graph.shapes import Sizes, TensorShape
from rayflow.graph.tensors import Tensor, sizes_of
from rayflow.kernels.parsing import examples as _kernels  # noqa: F401
from rayflow.ops import array, sparse
from rayflow.ops.build import convert_to_tensor, make_op

_DTYPES = (dtypes.float32, dtypes.int64, dtypes.string)


class FixedLenFeature(NamedTuple):
    """A feature with the same number of values in each record. Without a default it is required."""

    shape: Any
    dtype: Any
    default_value: Any = None


class VarLenFeature(NamedTuple):
    """A feature with any number of values, which is parsed to a SparseTensor."""

    dtype: Any


class FixedLenSequenceFeature(NamedTuple):
    """A feature with any number of items of one shape. In a batch they are padded with `default_value`."""

    shape: Any
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


def _feature_outputs(
    leading: Sizes, sparse_types: Sequence[DType], dense_types: Sequence[DType], dense_shapes: Sequence[TensorShape]
) -> list[OutputSpec]:
    rank = None if leading is None else len(leading) + 1
    dense = zip(dense_types, dense_shapes, strict=True)
    return [
        *[(dtypes.int64, (None, rank))] * len(sparse_types),
        *[(dtype, (None,)) for dtype in sparse_types],
        *[(dtypes.int64, (rank,))] * len(sparse_types),
        *[(dtype, shapes.as_sizes(TensorShape(leading) + shape)) for dtype, shape in dense],
    ]


def _example_outputs(serialized: Tensor, names: Tensor, *defaults: Tensor, **attrs: Any) -> list[OutputSpec]:
    serialized.shape.with_rank_at_most(1)
    dense_types = [default.dtype for default in defaults]
    return _feature_outputs(sizes_of(serialized), attrs["sparse_types"], dense_types, attrs["dense_shapes"])


def _sequence_outputs(serialized: Tensor, name: Tensor, *defaults: Tensor, **attrs: Any) -> list[OutputSpec]:
    serialized.shape.assert_has_rank(0)
    return _context_and_lists((), defaults, attrs)


def _context_and_lists(batch: tuple[int | None, ...], defaults: Sequence[Tensor], attrs: Any) -> list[OutputSpec]:
    context = attrs["context_sparse_types"], [default.dtype for default in defaults], attrs["context_dense_shapes"]
    lists = attrs["feature_list_sparse_types"], attrs["feature_list_dense_types"], attrs["feature_list_dense_shapes"]
    return _feature_outputs(batch, *context) + _feature_outputs((*batch, None), *lists)


def _sequence_batch_outputs(serialized: Tensor, names: Tensor, *defaults: Tensor, **attrs: Any) -> list[OutputSpec]:
    batch = shapes.with_rank(sizes_of(serialized), 1)
    lengths: list[OutputSpec] = [(dtypes.int64, batch)] * len(attrs["feature_list_dense_keys"])
    return _context_and_lists(batch, defaults, attrs) + lengths


# As TensorFlow's ops of these names, but the keys are attributes.
define_op(
    "ParseExample",
    "string string any*",
    outputs=_example_outputs,
    samples=[
        Sample(
            [b"", b""],
            [b"first", b"second"],
            [b"default"],
            sparse_keys=("a",),
            sparse_types=(dtypes.int64,),
            dense_keys=("b",),
            dense_shapes=(TensorShape([1]),),
        )
    ],
)
define_op("ParseSingleSequenceExample", "string string any*", outputs=_sequence_outputs)
define_op("_ParseSequenceExamples", "string string any*", outputs=_sequence_batch_outputs)


class _Features:
    """A dict of features, sorted into the sparse and the dense."""

    def __init__(self, features: Mapping[str, Any] | None, *dense_kinds: type) -> None:
        self.sparse: dict[str, Any] = {}
        self.dense: dict[str, Any] = {}
        for key, feature in sorted((features or {}).items()):
            if not any(isinstance(feature, kind) for kind in (VarLenFeature, *dense_kinds)):
                kinds = " or ".join(kind.__name__ for kind in (VarLenFeature, *dense_kinds))
                raise ValueError(f"Feature {key!r} must be a {kinds}, not {feature!r}.")
            (self.sparse if isinstance(feature, VarLenFeature) else self.dense)[key] = feature
            if feature.dtype not in _DTYPES:
                raise TypeError(f"Feature {key!r} is {feature.dtype!r}. Parse it as one of {_DTYPES}, then cast it.")
            if key in self.dense and not TensorShape(feature.shape).is_fully_defined():
                raise ValueError(f"The shape of feature {key!r} must be fully known. Else use tf.VarLenFeature.")

    def attrs(self, prefix: str = "") -> dict[str, Any]:
        """The attributes that describe them to an op."""
        return {
            f"{prefix}sparse_keys": tuple(self.sparse),
            f"{prefix}sparse_types": tuple(dtypes.as_dtype(feature.dtype) for feature in self.sparse.values()),
            f"{prefix}dense_keys": tuple(self.dense),
            f"{prefix}dense_shapes": tuple(TensorShape(feature.shape) for feature in self.dense.values()),
        }

    def defaults(self) -> list[Tensor]:
        """For each dense feature its default, its padding, or an empty tensor if it is required."""
        return list(itertools.starmap(_default, self.dense.items()))

    def collect(self, outputs: Iterator[Tensor]) -> dict[str, Any]:
        """The parsed features, from the next of an op's outputs."""
        indices, values, dense_shapes = ([next(outputs) for _ in self.sparse] for _ in range(3))
        parsed = [*map(sparse.SparseTensor, indices, values, dense_shapes), *[next(outputs) for _ in self.dense]]
        return dict(zip([*self.sparse, *self.dense], parsed, strict=True))


def _default(key: str, feature: Any) -> Tensor:
    dtype, is_padding = dtypes.as_dtype(feature.dtype), isinstance(feature, FixedLenSequenceFeature)
    if is_padding and not feature.allow_missing:
        raise ValueError(f"Feature {key!r} is a FixedLenSequenceFeature, which here needs allow_missing=True.")
    if feature.default_value is None:
        zero = b"" if dtype is dtypes.string else 0
        return convert_to_tensor(zero if is_padding else [], dtype)
    default = convert_to_tensor(feature.default_value, dtype)
    wanted = 1 if is_padding else TensorShape(feature.shape).num_elements()
    if default.shape.num_elements() not in (None, wanted):
        raise ValueError(f"The default_value of feature {key!r} has shape {default.shape}, but needs {wanted} values.")
    return default


def _names(names: Any) -> Tensor:
    return convert_to_tensor([] if names is None else names, dtypes.string)


def parse_example(
    serialized: Any, features: Mapping[str, Any], name: str | None = None, example_names: Any = None
) -> dict[str, Any]:
    """A tensor or SparseTensor for each of `features`, from a vector of serialized Examples.

    `example_names` has a name for each record, for error messages.
    """
    if not features:
        raise ValueError("There are no features to parse. Pass a dict such as {'x': tf.FixedLenFeature([], tf.int64)}.")
    wanted = _Features(features, FixedLenFeature, FixedLenSequenceFeature)
    attrs = wanted.attrs()
    attrs["dense_shapes"] = tuple(
        TensorShape([None]) + shape if isinstance(feature, FixedLenSequenceFeature) else shape
        for feature, shape in zip(wanted.dense.values(), attrs["dense_shapes"], strict=True)
    )
    with name_scope(name, "ParseExample", [serialized]):
        op = make_op("ParseExample", serialized, _names(example_names), *wanted.defaults(), **attrs)
        return wanted.collect(iter(op.outputs))


def parse_single_example(
    serialized: Any, features: Mapping[str, Any], name: str | None = None, example_names: Any = None
) -> dict[str, Any]:
    """`parse_example` for one record, without the batch axis."""
    with name_scope(name, "ParseSingleExample", [serialized]):
        serialized = convert_to_tensor(serialized)
        if sizes_of(serialized):
            raise ValueError(f"Expected one record, but got shape {serialized.shape}. Use tf.parse_example for many.")
        if sizes_of(serialized) is None:
            serialized = array.reshape(serialized, [])
        return parse_example(serialized, features, example_names=example_names)


def parse_single_sequence_example(
    serialized: Any,
    context_features: Mapping[str, Any] | None = None,
    sequence_features: Mapping[str, Any] | None = None,
    example_name: Any = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The context and the feature lists of one serialized SequenceExample. A list's first axis is its steps."""
    arguments = serialized, context_features, sequence_features, example_name, name
    return _parse_sequences("ParseSingleSequenceExample", *arguments)[:2]


def parse_sequence_example(
    serialized: Any,
    context_features: Mapping[str, Any] | None = None,
    sequence_features: Mapping[str, Any] | None = None,
    example_names: Any = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """The contexts and padded feature lists of a vector of SequenceExamples, and the lengths of each dense list."""
    arguments = serialized, context_features, sequence_features, example_names, name
    return _parse_sequences("_ParseSequenceExamples", *arguments)


def _parse_sequences(
    op_type: str, serialized: Any, context_features: Any, sequence_features: Any, names: Any, name: str | None
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    if not context_features and not sequence_features:
        raise ValueError("There are no features to parse. Pass context_features, sequence_features or both.")
    context, lists = _Features(context_features, FixedLenFeature), _Features(sequence_features, FixedLenSequenceFeature)
    for key, feature in lists.dense.items():
        if feature.default_value is not None:
            raise ValueError(f"Feature list {key!r} cannot have a default_value. Pass allow_missing=True alone.")
    with name_scope(name, op_type.lstrip("_"), [serialized]):
        op = make_op(
            op_type,
            serialized,
            _names(names),
            *context.defaults(),
            **context.attrs("context_"),
            **lists.attrs("feature_list_"),
            feature_list_dense_types=tuple(dtypes.as_dtype(feature.dtype) for feature in lists.dense.values()),
            feature_list_dense_missing_assumed_empty=tuple(k for k, v in lists.dense.items() if v.allow_missing),
        )
        outputs = iter(op.outputs)
        return context.collect(outputs), lists.collect(outputs), dict(zip(lists.dense, outputs, strict=False))
