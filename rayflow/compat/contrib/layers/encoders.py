"""Embedding sequences of ids."""

from __future__ import annotations

from typing import Any

from rayflow.compat.contrib.framework.variables import model_variable
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, math, nn
from rayflow.ops.sparse import SparseTensor
from rayflow.ops.variables import variable_scope

__all__ = ["bow_encoder", "embed_sequence"]


def _table(shape: list[Any], initializer: Any, regularizer: Any, trainable: bool) -> Any:
    return model_variable("embeddings", shape, initializer=initializer, regularizer=regularizer, trainable=trainable)


def embed_sequence(
    ids: Any,
    vocab_size: int | None = None,
    embed_dim: int | None = None,
    unique: bool = False,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    scope: Any = None,
    reuse: Any = None,
) -> Tensor:
    """The rows `ids` of the Variable "embeddings". The sizes may be left out under `reuse`."""
    if not (reuse or (vocab_size and embed_dim)):
        raise ValueError(f"New embeddings need a vocab_size and an embed_dim, not {vocab_size} and {embed_dim}.")
    with variable_scope(scope, "EmbedSequence", [ids], reuse=reuse):
        table = _table([vocab_size, embed_dim], initializer, regularizer, trainable)
        return nn.embedding_lookup(table, ids)


def bow_encoder(
    ids: Any,
    vocab_size: int,
    embed_dim: int,
    sparse_lookup: bool = True,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    scope: Any = None,
    reuse: Any = None,
) -> Tensor:
    """The mean embedding of each row of ids. With `sparse_lookup`, zeros are padding, and an empty row is id 0."""
    if not vocab_size or not embed_dim:
        raise ValueError(f"bow_encoder needs a vocab_size and an embed_dim, not {vocab_size} and {embed_dim}.")
    with variable_scope(scope, "bow_encoder", [ids], reuse=reuse):
        table = _table([vocab_size, embed_dim], initializer, regularizer, trainable)
        if isinstance(ids, SparseTensor):
            if not sparse_lookup:
                raise TypeError("ids can be a SparseTensor only with sparse_lookup=True.")
            return nn.safe_embedding_lookup_sparse([table], ids, default_id=0)
        rows = nn.embedding_lookup(table, ids)
        if not sparse_lookup:
            return math.reduce_mean(rows, 1)
        counted = math.not_equal(ids, 0)
        counted |= ~math.reduce_any(counted, 1, keepdims=True)
        weights = array.expand_dims(math.cast(counted, rows.dtype), -1)
        return math.reduce_sum(rows * weights, 1) / math.reduce_sum(weights, 1)
