"""Looking rows up in a table that may be cut into shards on several devices."""

from __future__ import annotations

from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import colocate_with, name_scope
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, math, variables
from rayflow.ops.basic import identity
from rayflow.ops.build import convert_index, convert_to_tensor

__all__ = ["embedding_lookup"]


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
