"""Parsing Examples and SequenceExamples."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rayflow.kernels.example_protos import message_class
from rayflow.kernels.parsing.quoting import quoted
from rayflow.kernels.registry import Array, kernel

_LISTS = {"O": "bytes_list", "f": "float_list", "i": "int64_list"}
_DTYPE_NAMES = {"bytes_list": "tf.string", "float_list": "tf.float32", "int64_list": "tf.int64"}


def _parse_message(kind: Any, record: bytes) -> Any:
    from google.protobuf.message import DecodeError

    try:
        return kind.FromString(record)
    except DecodeError:
        raise ValueError(
            f"The record {quoted(record)} is not a serialized tf.train.{kind.__name__}. "
            "Write each record with SerializeToString(), and read it whole from a TFRecord file."
        ) from None


class _Column:
    """The values that one key has in each of several records, or in each step of a sequence."""

    def __init__(self, key: str, features: Sequence[Any], dtype: Any, place: Callable[[int], str]) -> None:
        self.dtype = np.dtype(dtype)
        self._key, self._place = key, place
        wanted = _LISTS[self.dtype.kind]
        # None for a feature that is absent.
        self.rows: list[list[Any] | None] = []
        for feature in features:
            found = None if feature is None else feature.WhichOneof("kind")
            if found is not None and found != wanted:
                raise self._error(len(self.rows), f"is a {found}, not a {wanted}. Parse it as {_DTYPE_NAMES[found]}.")
            self.rows.append(found and getattr(feature, wanted).value[:])

    def _error(self, at: int, problem: str) -> ValueError:
        return ValueError(f"Feature {self._key!r} of {self._place(at)} {problem}")

    def _joined(self, rows: Sequence[Any]) -> np.ndarray:
        return np.fromiter(itertools.chain.from_iterable(filter(None, rows)), self.dtype)

    def fixed(self, shape: tuple[int, ...], default: Array) -> np.ndarray:
        """An array of a row for each, with `default` for those that lack the feature."""
        size, rows = math.prod(shape), list(self.rows)
        for at, row in enumerate(rows):
            if row is None:
                if default.size != size:
                    raise self._error(at, "is required but missing. Check its name, or give it a default_value.")
                rows[at] = default.ravel().tolist()
            elif len(row) != size:
                raise self._error(
                    at,
                    f"has {len(row)} values, but its shape {list(shape)} needs {size}. "
                    "Correct the shape, or use tf.VarLenFeature if the number varies.",
                )
        return self._joined(rows).reshape(len(rows), *shape)

    def padded(self, shape: tuple[int, ...], padding: Array) -> np.ndarray:
        """An array in which each has any number of items of `shape`, padded to the longest."""
        size, lengths = math.prod(shape), self._lengths()
        for at in np.flatnonzero(lengths % size)[:1]:
            raise self._error(at, f"has {lengths[at]} values, which do not divide into items of shape {list(shape)}.")
        longest = lengths.max(initial=0)
        values = np.full((len(lengths), longest), padding.reshape(()), self.dtype)
        values[np.arange(longest) < lengths[:, None]] = self._joined(self.rows)
        return values.reshape(len(lengths), longest // size, *shape)

    def sparse(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The indices, values and shape of a sparse matrix with a row for each."""
        lengths = self._lengths()
        rows = np.repeat(np.arange(len(lengths), dtype=np.int64), lengths)
        columns = np.arange(len(rows), dtype=np.int64) - (np.cumsum(lengths) - lengths)[rows]
        shape = np.array([len(lengths), lengths.max(initial=0)], np.int64)
        return np.stack([rows, columns], 1), self._joined(self.rows), shape

    def _lengths(self) -> np.ndarray:
        return np.array([len(row or ()) for row in self.rows], np.int64)


def _placer(records: Sequence[bytes], names: Array) -> Callable[[int], str]:
    """How an error message refers to each record."""
    if names.size not in (0, len(records)):
        raise ValueError(f"There are {len(records)} records but {names.size} example_names. Give one for each.")
    return lambda at: f"the record {quoted(records[at])}" + (f" named {quoted(names.flat[at])}" if names.size else "")


def _parse_features(
    maps: Sequence[Any],
    place: Callable[[int], str],
    sparse: Sequence[tuple[str, Any]],
    dense: Sequence[tuple[str, Any, Array]],
    single: bool,
) -> list[Array]:
    """All the sparse features' indices, then their values, then their shapes, then the dense features."""

    def column(key: str, dtype: Any) -> _Column:
        return _Column(key, [features.get(key) for features in maps], dtype, place)

    triples = [column(key, dtype).sparse() for key, dtype in sparse]
    arrays = [
        column(key, default.dtype).padded(shape[1:], default)
        if shape[:1] == (None,)
        else column(key, default.dtype).fixed(shape, default)
        for key, shape, default in dense
    ]
    return _in_order(triples, arrays, single)


def _in_order(triples: Sequence[tuple[Array, Array, Array]], arrays: Sequence[Array], single: bool) -> list[Array]:
    """An op's outputs for these sparse and dense features. For a `single` record they lose the batch axis."""
    if single:
        triples = [(indices[:, 1:], values, shape[1:]) for indices, values, shape in triples]
        arrays = [array[0, ...] for array in arrays]
    return [*itertools.chain(*zip(*triples, strict=True)), *arrays]


@kernel("ParseExample", many=True)
def parse_example(
    serialized: Array,
    names: Array,
    *dense_defaults: Array,
    sparse_keys: tuple[str, ...],
    sparse_types: tuple[Any, ...],
    dense_keys: tuple[str, ...],
    dense_shapes: tuple[Any, ...],
) -> list[Array]:
    if serialized.ndim > 1:
        raise ValueError(f"Examples come singly or as a vector, not in shape {serialized.shape}. Use tf.reshape.")
    records, example = serialized.ravel().tolist(), message_class("Example")
    return _parse_features(
        [_parse_message(example, record).features.feature for record in records],
        _placer(records, names),
        list(zip(sparse_keys, sparse_types, strict=True)),
        list(zip(dense_keys, dense_shapes, dense_defaults, strict=True)),
        single=serialized.ndim == 0,
    )


class _Steps:
    """The steps of one feature list in each of several records."""

    def __init__(self, key: str, dtype: Any, examples: Sequence[Any], place: Callable[[int], str]) -> None:
        lists = [example.feature_lists.feature_list[key].feature for example in examples]
        self.lengths = np.array(list(map(len, lists)), np.int64)
        self._is_step = np.arange(self.lengths.max(initial=0)) < self.lengths[:, None]
        self._places = places = np.argwhere(self._is_step)
        steps = list(itertools.chain(*lists))
        self._column = _Column(key, steps, dtype, lambda at: f"step {places[at, 1]} of {place(places[at, 0])}")

    def padded(self, shape: tuple[int, ...]) -> np.ndarray:
        """An array with an item of `shape` for each step of each record."""
        dtype = self._column.dtype
        values = np.full(self._is_step.shape + shape, b"" if dtype.hasobject else 0, dtype)
        values[self._is_step] = self._column.fixed(shape, np.zeros(0))
        return values

    def sparse(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The indices, values and shape of a sparse tensor with a row for each step of each record."""
        indices, values, (_, width) = self._column.sparse()
        shape = np.array([*self._is_step.shape, width], np.int64)
        return np.column_stack([self._places[indices[:, 0]], indices[:, 1]]), values, shape


def _parse_sequence_examples(
    single: bool,
    serialized: Array,
    names: Array,
    *context_dense_defaults: Array,
    context_sparse_keys: tuple[str, ...],
    context_sparse_types: tuple[Any, ...],
    context_dense_keys: tuple[str, ...],
    context_dense_shapes: tuple[Any, ...],
    feature_list_sparse_keys: tuple[str, ...],
    feature_list_sparse_types: tuple[Any, ...],
    feature_list_dense_keys: tuple[str, ...],
    feature_list_dense_types: tuple[Any, ...],
    feature_list_dense_shapes: tuple[Any, ...],
    feature_list_dense_missing_assumed_empty: tuple[str, ...],
) -> list[Array]:
    if serialized.ndim != (not single):
        wanted = "one SequenceExample" if single else "a vector of SequenceExamples"
        remedy = "Parse before batching" if single else "Use tf.reshape"
        raise ValueError(f"Expected {wanted}, not shape {serialized.shape}. {remedy}.")
    records = serialized.ravel().tolist()
    examples = [_parse_message(message_class("SequenceExample"), record) for record in records]
    place = _placer(records, names)
    for key, (at, example) in itertools.product(feature_list_dense_keys, enumerate(examples)):
        if key not in example.feature_lists.feature_list and key not in feature_list_dense_missing_assumed_empty:
            raise ValueError(
                f"Feature list {key!r} of {place(at)} is required but missing. "
                "Check its name, or pass allow_missing=True."
            )
    context = _parse_features(
        [example.context.feature for example in examples],
        place,
        list(zip(context_sparse_keys, context_sparse_types, strict=True)),
        list(zip(context_dense_keys, context_dense_shapes, context_dense_defaults, strict=True)),
        single,
    )
    sparse = zip(feature_list_sparse_keys, feature_list_sparse_types, strict=True)
    triples = [_Steps(key, dtype, examples, place).sparse() for key, dtype in sparse]
    dense = zip(feature_list_dense_keys, feature_list_dense_types, strict=True)
    steps = [_Steps(key, dtype, examples, place) for key, dtype in dense]
    arrays = list(map(_Steps.padded, steps, feature_list_dense_shapes))
    return [*context, *_in_order(triples, arrays, single), *([] if single else [each.lengths for each in steps])]


kernel("ParseSingleSequenceExample", many=True)(functools.partial(_parse_sequence_examples, True))
kernel("_ParseSequenceExamples", many=True)(functools.partial(_parse_sequence_examples, False))
