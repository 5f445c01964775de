"""Looking rows up in a table that may be cut into shards on several devices."""

from __future__ import annotations

from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import colocate_with, name_scope
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, math, variables
from rayflow.ops.basic import identity, placeholder_with_default
from rayflow.ops.build import convert_index, convert_to_tensor
from rayflow.ops.sparse import SparseTensor

__all__ = ["embedding_lookup", "embedding_lookup_sparse", "safe_embedding_lookup_sparse"]


def _rows(table: Tensor, ids: Tensor, max_norm: Any, name: str | None = None) -> Tensor:
    """The rows are gathered where the table is, so that only they leave its device."""
    with colocate_with(table):
        rows = array.gather(table, ids, name=name)
        if max_norm is None:
            return rows
        return math.clip_by_norm(rows, max_norm, axes=math.range(array.rank(ids), array.rank(rows)))


def _sizes(shard: Tensor) -> Tensor:
    with colocate_with(shard):
        return array.shape(shard)


def _in_runs(ids: Tensor, shards: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Each id's shard and row there, when shards hold runs of ids and the first few have one more than the rest."""
    total = math.cast(math.add_n([_sizes(shard)[0] for shard in shards]), ids.dtype)
    length, longer = total // len(shards), total % len(shards)
    owners = math.maximum(ids // (length + 1), (ids - longer) // math.maximum(length, 1))
    return owners, ids - owners * length - math.minimum(owners, longer)


def embedding_lookup(
    params: Any,
    ids: Any,
    partition_strategy: str = "mod",
    name: str | None = None,
    validate_indices: bool = True,
    max_norm: Any = None,
) -> Tensor:
    """The rows `ids` of a table, each clipped to the norm `max_norm` if that is given.

    `params` is one table, a list of shards or a PartitionedVariable. With "mod", n shards take the ids in turn;
    with "div", each holds a run of them. Ids are always checked.
    """
    tables = list(params) if isinstance(params, (list, tuple, variables.PartitionedVariable)) else [params]
    if params is None or not tables:
        raise ValueError("embedding_lookup needs a table, or a list of at least one shard.")
    if partition_strategy not in ("mod", "div"):
        raise ValueError(f"partition_strategy must be 'mod' or 'div', not {partition_strategy!r}.")
    with name_scope(name, "embedding_lookup", [*tables, ids]) as scope:
        shards, ids = [convert_to_tensor(table, name="params") for table in tables], convert_index(ids)
        if len(shards) == 1:
            return identity(_rows(shards[0], ids, max_norm, scope))

        flat, count = array.reshape(ids, [-1]), len(shards)
        owners, local = (flat % count, flat // count) if partition_strategy == "mod" else _in_runs(flat, shards)
        owners = math.cast(owners, dtypes.int32)
        wanted = array.dynamic_partition(local, owners, count)
        places = array.dynamic_partition(math.range(array.size(flat)), owners, count)
        found = [_rows(shard, rows, max_norm) for shard, rows in zip(shards, wanted, strict=True)]
        sizes = array.concat([array.shape(ids), _sizes(shards[0])[1:]], 0)
        result = array.reshape(array.dynamic_stitch(places, found, name=scope), sizes)
        result.set_shape(ids.shape.concatenate(shards[0].shape[1:]))
        return result


def _combined(
    params: Any, ids: Tensor, weights: Tensor | None, bags: Tensor, count: Any, combiner: str | None, **lookup: Any
) -> Tensor:
    """For each of `count` bags, the weighted rows of its ids made one. An empty bag gives zeros."""
    if combiner not in (None, "sum", "mean", "sqrtn"):
        raise ValueError(f"combiner must be 'sum', 'mean' or 'sqrtn', not {combiner!r}.")
    # Each row leaves its shard once, however many bags hold it.
    distinct, places = array.unique(ids)
    rows = array.gather(embedding_lookup(params, distinct, **lookup), places)
    one_for_each_row = array.concat([[-1], array.ones([array.rank(rows) - 1], dtypes.int32)], 0)
    factors = array.ones_like(ids, rows.dtype) if weights is None else math.cast(weights, rows.dtype)
    factors = array.reshape(factors, one_for_each_row)
    sums = math.unsorted_segment_sum(rows if weights is None else rows * factors, bags, count)
    if combiner == "sum":
        return sums
    if combiner == "sqrtn":
        return math.div_no_nan(sums, math.sqrt(math.unsorted_segment_sum(math.square(factors), bags, count)))
    return math.div_no_nan(sums, math.unsorted_segment_sum(factors, bags, count))


def _weights_of(ids: Any, weights: Any) -> Tensor | None:
    if not isinstance(ids, SparseTensor) or not isinstance(weights, SparseTensor | None):
        raise TypeError(f"The ids must be a SparseTensor, and the weights one or None, not {ids!r} and {weights!r}.")
    if weights is None:
        return None
    weights.values.shape.assert_is_compatible_with(ids.values.shape)
    return weights.values


def embedding_lookup_sparse(
    params: Any,
    sp_ids: Any,
    sp_weights: Any,
    partition_strategy: str = "mod",
    name: str | None = None,
    combiner: str | None = None,
    max_norm: Any = None,
) -> Tensor:
    """For each row of `sp_ids`, up to the last that has any, the weighted sum of the table's rows for its ids.

    With "mean", the default, that is over the sum of the weights, and with "sqrtn" over their Euclidean norm.
    """
    weights = _weights_of(sp_ids, sp_weights)
    with name_scope(name, "embedding_lookup_sparse", [sp_ids.values]) as scope:
        bags = sp_ids.indices[:, 0]
        # As in TF1, the number of rows is not known before the run, even for constant ids.
        count = placeholder_with_default(math.maximum(math.reduce_max(bags), -1) + 1, [])
        lookup = {"partition_strategy": partition_strategy, "max_norm": max_norm}
        return identity(_combined(params, sp_ids.values, weights, bags, count, combiner, **lookup), name=scope)


def safe_embedding_lookup_sparse(
    embedding_weights: Any,
    sparse_ids: Any,
    sparse_weights: Any = None,
    combiner: str = "mean",
    default_id: int | None = None,
    name: str | None = None,
    partition_strategy: str = "div",
    max_norm: Any = None,
) -> Tensor:
    """`embedding_lookup_sparse` along the last axis of ids of any rank, without those that are negative.

    Unless the combiner is "sum", ids whose weight is not positive are left out too. A row with no ids gets the
    embedding of `default_id`, or zeros.
    """
    weights = _weights_of(sparse_ids, sparse_weights)
    with name_scope(name, "embedding_lookup", [sparse_ids.values]) as scope:
        leading, ids = sparse_ids.dense_shape[:-1], sparse_ids.values
        count = math.reduce_prod(leading)
        bags = math.reduce_sum(sparse_ids.indices[:, :-1] * math.cumprod(leading, exclusive=True, reverse=True), 1)
        valid = ids >= 0 if weights is None or combiner == "sum" else (ids >= 0) & (weights > 0)
        ids, bags = array.boolean_mask(ids, valid), array.boolean_mask(bags, valid)
        weights = None if weights is None else array.boolean_mask(weights, valid)
        if default_id is not None:
            empty = array.where(math.equal(math.unsorted_segment_sum(array.ones_like(bags), bags, count), 0))[:, 0]
            bags = array.concat([bags, empty], 0)
            ids = array.concat([ids, array.ones_like(empty, ids.dtype) * default_id], 0)
            weights = None if weights is None else array.concat([weights, array.ones_like(empty, weights.dtype)], 0)
        lookup = {"partition_strategy": partition_strategy, "max_norm": max_norm}
        rows = _combined(embedding_weights, ids, weights, bags, count, combiner, **lookup)
        sizes = array.concat([math.cast(leading, dtypes.int32), array.shape(rows)[1:]], 0)
        return array.reshape(rows, sizes, name=scope)
