"""Lookup tables: `tf.lookup`, and TF1's functions for vocabularies. `tf.tables_initializer()` fills them."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from rayflow.graph import dtypes
from rayflow.graph.defaults import GraphKeys, add_to_collection, init_scope, name_scope
from rayflow.graph.registry import Effect, define_op
from rayflow.graph.tensors import Operation, Tensor, sizes_of
from rayflow.kernels.lookup import LINE_NUMBER, WHOLE_LINE
from rayflow.ops import array, math
from rayflow.ops.basic import no_op
from rayflow.ops.build import constant, convert_to_tensor, is_tensor, make, make_op, make_resource, renamed_argument
from rayflow.ops.sparse import SparseTensor
from rayflow.ops.strings import as_string
from rayflow.ops.text import string_to_hash_bucket, string_to_hash_bucket_fast

__all__ = [
    "FastHashSpec", "HashTable", "HasherSpec", "IdTableWithHashBuckets", "KeyValueTensorInitializer", "StaticHashTable",
    "StaticVocabularyTable", "TextFileIdTableInitializer", "TextFileIndex", "TextFileInitializer",
    "TextFileStringTableInitializer", "index_table_from_file", "index_table_from_tensor", "index_to_string",
    "index_to_string_table_from_file", "index_to_string_table_from_tensor", "string_to_index",
    "string_to_index_table_from_file", "string_to_index_table_from_tensor",
]  # fmt: skip


def _entries(table: Tensor, *, Tkeys: dtypes.DType, Tvalues: dtypes.DType) -> Any:  # noqa: N803
    return [(Tkeys, (None,)), (Tvalues, (None,))]


def _define(op_type: str, inputs: str, **rules: Any) -> None:
    define_op(op_type, inputs, effect=Effect.STATEFUL, **rules)


define_op("HashTableV2", dtype=dtypes.resource, shape=lambda **attrs: (), effect=Effect.RESOURCE)
_define("InitializeTableV2", "resource any any")
_define("LookupTableImportV2", "resource any any")
_define("InitializeTableFromTextFileV2", "resource string")
_define("LookupTableFindV2", "resource any T", shape=lambda table, keys, default: sizes_of(keys))
_define("LookupTableSizeV2", "resource", dtype=dtypes.int64, shape=lambda table: ())
_define("LookupTableExportV2", "resource", outputs=_entries)


class KeyValueTensorInitializer:
    """Fills a table from a vector of keys and a vector of values."""

    def __init__(
        self, keys: Any, values: Any, key_dtype: Any = None, value_dtype: Any = None, name: Any = None
    ) -> None:
        with init_scope():
            self._keys, self._values = convert_to_tensor(keys, key_dtype), convert_to_tensor(values, value_dtype)
        self.key_dtype, self.value_dtype, self._name = self._keys.dtype, self._values.dtype, name or "key_value_init"

    def initialize(self, table: StaticHashTable) -> Operation:
        """The op that fills `table`."""
        return make_op("InitializeTableV2", table.resource_handle, self._keys, self._values, name=self._name)


class TextFileIndex:
    """What a key or a value may be, besides the column of a number."""

    WHOLE_LINE = WHOLE_LINE
    LINE_NUMBER = LINE_NUMBER


class TextFileInitializer:
    """Fills a table with an entry for each line of a file, or for the first `vocab_size`."""

    def __init__(
        self,
        filename: Any,
        key_dtype: Any,
        key_index: int,
        value_dtype: Any,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str | None = None,
    ) -> None:
        if not is_tensor(filename) and not filename:
            raise ValueError("A table needs the name of its vocabulary file.")
        if vocab_size is not None and vocab_size <= 0:
            raise ValueError(f"vocab_size must be positive, not {vocab_size}.")
        self.key_dtype, self.value_dtype = dtypes.as_dtype(key_dtype), dtypes.as_dtype(value_dtype)
        for index, dtype in (key_index, self.key_dtype), (value_index, self.value_dtype):
            if index < TextFileIndex.WHOLE_LINE or (index == TextFileIndex.LINE_NUMBER and dtype is not dtypes.int64):
                raise ValueError(
                    f"The index {index} cannot give {dtype.name}. Use a column's number, or a TextFileIndex."
                )
        self._filename = os.fspath(filename) if isinstance(filename, os.PathLike) else filename
        self._attrs: dict[str, Any] = {"key_index": key_index, "value_index": value_index, "delimiter": delimiter}
        self._attrs |= {"vocab_size": vocab_size or -1, "name": name or "text_file_init"}

    def initialize(self, table: StaticHashTable) -> Operation:
        """The op that fills `table`."""
        return make_op("InitializeTableFromTextFileV2", table.resource_handle, self._filename, **self._attrs)


def TextFileIdTableInitializer(  # noqa: N802
    filename: Any,
    key_column_index: int = TextFileIndex.WHOLE_LINE,
    value_column_index: int = TextFileIndex.LINE_NUMBER,
    vocab_size: int | None = None,
    delimiter: str = "\t",
    name: str | None = None,
    key_dtype: Any = dtypes.string,
) -> TextFileInitializer:
    """From each line of a file to its number."""
    columns = key_dtype, key_column_index, dtypes.int64, value_column_index
    return TextFileInitializer(filename, *columns, vocab_size, delimiter, name)


def TextFileStringTableInitializer(  # noqa: N802
    filename: Any,
    key_column_index: int = TextFileIndex.LINE_NUMBER,
    value_column_index: int = TextFileIndex.WHOLE_LINE,
    vocab_size: int | None = None,
    delimiter: str = "\t",
    name: str | None = None,
) -> TextFileInitializer:
    """From the number of each line of a file to the line."""
    columns = dtypes.int64, key_column_index, dtypes.string, value_column_index
    return TextFileInitializer(filename, *columns, vocab_size, delimiter, name)


def _on_values(keys: Any, dtype: dtypes.DType, function: Callable[[Tensor], Tensor]) -> Any:
    """`function` of a tensor of keys, or of the values of a SparseTensor."""
    if isinstance(keys, SparseTensor):
        return SparseTensor(keys.indices, _on_values(keys.values, dtype, function), keys.dense_shape)
    keys = convert_to_tensor(keys, preferred_dtype=dtype)
    if keys.dtype is not dtype:
        raise TypeError(f"The table's keys are {dtype.name}, but it is given {keys}. Convert them with tf.cast.")
    return function(keys)


class StaticHashTable:
    """A table that is filled once. A key that it lacks gives `default_value`."""

    def __init__(
        self, initializer: Any, default_value: Any, shared_name: str | None = None, name: str | None = None
    ) -> None:
        self.key_dtype, self.value_dtype = initializer.key_dtype, initializer.value_dtype
        with init_scope(), name_scope(name, "hash_table") as scope:
            types = {"key_dtype": self.key_dtype, "value_dtype": self.value_dtype}
            self.resource_handle = self.table_ref = make_resource(
                "HashTableV2", name=scope, shared_name=shared_name, **types
            )
            self.default_value = convert_to_tensor(default_value, self.value_dtype)
            self.default_value.shape.assert_has_rank(0)
            self.initializer = self.init = initializer.initialize(self)
        self.name = self.resource_handle.op.name.rpartition("/")[2]
        add_to_collection(GraphKeys.TABLE_INITIALIZERS, self.initializer)

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The value of each key."""

        def find(tensor: Tensor) -> Tensor:
            return make("LookupTableFindV2", self.resource_handle, tensor, self.default_value, name=name)

        return _on_values(keys, self.key_dtype, find)

    __getitem__ = lookup

    def size(self, name: str | None = None) -> Tensor:
        """The number of entries."""
        return make("LookupTableSizeV2", self.resource_handle, name=name)

    def export(self, name: str | None = None) -> tuple[Tensor, ...]:
        """All the keys, and their values."""
        types = {"Tkeys": self.key_dtype, "Tvalues": self.value_dtype}
        return make_op("LookupTableExportV2", self.resource_handle, name=name, **types).values()


HashTable = StaticHashTable


class HasherSpec(NamedTuple):
    """Which hash puts unknown keys in buckets: "fasthash" or "legacy"."""

    hasher: str
    key: Any


FastHashSpec = HasherSpec("fasthash", None)
_HASHES: dict[str, Callable[..., Tensor]] = {"fasthash": string_to_hash_bucket_fast, "legacy": string_to_hash_bucket}


class IdTableWithHashBuckets:
    """A table of ids. An unknown key gets one of the `num_oov_buckets` ids after the known ones, by its hash."""

    def __init__(
        self,
        table: StaticHashTable | None,
        num_oov_buckets: int,
        hasher_spec: HasherSpec = FastHashSpec,
        name: str | None = None,
        key_dtype: Any = None,
    ) -> None:
        if num_oov_buckets < (table is None):
            raise ValueError(f"num_oov_buckets cannot be {num_oov_buckets}.")
        if hasher_spec.hasher not in _HASHES:
            raise ValueError(f"The hasher must be one of {list(_HASHES)}, not {hasher_spec.hasher!r}.")
        self._table, self._buckets, self._hash = table, num_oov_buckets, _HASHES[hasher_spec.hasher]
        self.key_dtype = dtypes.as_dtype(key_dtype or (table.key_dtype if table else dtypes.string))
        self.value_dtype, self.name = dtypes.int64, name or (table.name if table else "hash_bucket")
        self.initializer = self.init = table.initializer if table else no_op("init")

    def size(self, name: str | None = None) -> Tensor:
        """The number of ids, with the buckets."""
        return math.add(self._table.size() if self._table else constant(0, dtypes.int64), self._buckets, name=name)

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The id of each key."""
        with name_scope(name, f"{self.name}_Lookup"):
            return _on_values(keys, self.key_dtype, self._ids)

    __getitem__ = lookup

    def _ids(self, keys: Tensor) -> Tensor:
        keys, table = math.to_int64(keys) if keys.dtype.is_integer else keys, self._table
        if table and not self._buckets:
            return table.lookup(keys)
        buckets = self._hash(as_string(keys) if keys.dtype.is_integer else keys, self._buckets)
        if table is None:
            return buckets
        ids = table.lookup(keys)
        return array.where_v2(math.equal(ids, table.default_value), buckets + table.size(), ids)


class StaticVocabularyTable(IdTableWithHashBuckets):
    """`IdTableWithHashBuckets`, for a table with this initializer."""

    def __init__(self, initializer: Any, num_oov_buckets: int, lookup_key_dtype: Any = None, name: Any = None) -> None:
        table = None if initializer is None else StaticHashTable(initializer, -1, name=name)
        super().__init__(table, num_oov_buckets, name=name, key_dtype=lookup_key_dtype)


def _id_table(initializer: Any, buckets: int, default: Any, hasher: HasherSpec, dtype: Any, name: str | None) -> Any:
    table = StaticHashTable(initializer, default, name=name or "string_to_index")
    is_plain = not buckets and dtype is table.key_dtype
    return table if is_plain else IdTableWithHashBuckets(table, buckets, hasher, key_dtype=dtype)


def index_table_from_file(
    vocabulary_file: Any = None,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: Any = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    key_dtype: Any = dtypes.string,
    name: str | None = None,
    key_column_index: int = TextFileIndex.WHOLE_LINE,
    value_column_index: int = TextFileIndex.LINE_NUMBER,
    delimiter: str = "\t",
) -> Any:
    """A table from each line of a file to its number."""
    dtype = dtypes.as_dtype(key_dtype)
    layout = key_column_index, value_column_index, vocab_size, delimiter
    initializer = TextFileIdTableInitializer(
        vocabulary_file, *layout, None, dtypes.int64 if dtype.is_integer else dtype
    )
    return _id_table(initializer, num_oov_buckets, default_value, hasher_spec, dtype, name)


def _places(vocabulary: Tensor) -> Tensor:
    return math.range(array.size(vocabulary, out_type=dtypes.int64))


def index_table_from_tensor(
    vocabulary_list: Any = None,
    num_oov_buckets: int = 0,
    default_value: Any = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    dtype: Any = dtypes.string,
    name: str | None = None,
    mapping: Any = None,
) -> Any:
    """A table from each element of a vector to its place."""
    with init_scope():
        dtype = dtypes.as_dtype(dtype)
        keys = convert_to_tensor(renamed_argument("vocabulary_list", vocabulary_list, "mapping", mapping))
        initializer = KeyValueTensorInitializer(math.to_int64(keys) if dtype.is_integer else keys, _places(keys))
    return _id_table(initializer, num_oov_buckets, default_value, hasher_spec, dtype, name)


def index_to_string_table_from_file(
    vocabulary_file: Any,
    vocab_size: int | None = None,
    default_value: Any = "UNK",
    name: str | None = None,
    key_column_index: int = TextFileIndex.LINE_NUMBER,
    value_column_index: int = TextFileIndex.WHOLE_LINE,
    delimiter: str = "\t",
) -> StaticHashTable:
    """A table from the number of each line of a file to the line."""
    layout = key_column_index, value_column_index, vocab_size, delimiter
    return StaticHashTable(
        TextFileStringTableInitializer(vocabulary_file, *layout), default_value, None, name or "index_to_string"
    )


def index_to_string_table_from_tensor(
    vocabulary_list: Any = None, default_value: Any = "UNK", name: str | None = None, mapping: Any = None
) -> StaticHashTable:
    """A table from each place in a vector of strings to the string."""
    with init_scope():
        words = convert_to_tensor(renamed_argument("vocabulary_list", vocabulary_list, "mapping", mapping))
        initializer = KeyValueTensorInitializer(_places(words), words)
    return StaticHashTable(initializer, default_value, name=name or "index_to_string")


def string_to_index(tensor: Any, mapping: Any, default_value: Any = -1, name: str | None = None) -> Any:
    """A lookup in a new `index_table_from_tensor`."""
    return index_table_from_tensor(mapping, default_value=default_value, name=name).lookup(tensor)


def index_to_string(tensor: Any, mapping: Any, default_value: Any = "UNK", name: str | None = None) -> Any:
    """A lookup in a new `index_to_string_table_from_tensor`."""
    return index_to_string_table_from_tensor(mapping, default_value, name).lookup(tensor)


string_to_index_table_from_file = index_table_from_file
string_to_index_table_from_tensor = index_table_from_tensor
