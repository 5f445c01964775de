"""An encoder and a decoder together. Each gives the decoder's outputs and its last state.

Without an `output_projection` the embedding models give logits. With one, a kernel and a bias, they leave it to the
caller, who may use a sampled loss. `feed_previous` is a bool, or a tensor that holds one.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rayflow.compat.contrib.legacy_seq2seq import decoders
from rayflow.compat.contrib.legacy_seq2seq.decoders import Decoded
from rayflow.compat.contrib.rnn.wrappers import EmbeddingWrapper, OutputProjectionWrapper
from rayflow.graph import dtypes
from rayflow.graph.tensors import Operand
from rayflow.layers.rnn import static_rnn
from rayflow.ops import array, control, nn
from rayflow.ops.variables import get_variable, get_variable_scope, variable_scope

__all__ = [
    "basic_rnn_seq2seq",
    "embedding_attention_seq2seq",
    "embedding_rnn_seq2seq",
    "embedding_tied_rnn_seq2seq",
    "one2many_rnn_seq2seq",
    "tied_rnn_seq2seq",
]


def basic_rnn_seq2seq(
    encoder_inputs: Sequence[Any],
    decoder_inputs: Sequence[Any],
    cell: Any,
    dtype: Any = dtypes.float32,
    scope: Any = None,
) -> Decoded:
    """Encode with a copy of `cell`, and decode with `cell` from its last state."""
    with variable_scope(scope or "basic_rnn_seq2seq"):
        _, state = static_rnn(copy.deepcopy(cell), encoder_inputs, dtype=dtype)
        return decoders.rnn_decoder(decoder_inputs, state, cell)


def tied_rnn_seq2seq(
    encoder_inputs: Sequence[Any],
    decoder_inputs: Sequence[Any],
    cell: Any,
    loop_function: Any = None,
    dtype: Any = dtypes.float32,
    scope: Any = None,
) -> Decoded:
    """Encode and decode with the same weights."""
    scope = scope or "tied_rnn_seq2seq"
    with variable_scope("combined_tied_rnn_seq2seq") as combined:
        _, state = static_rnn(cell, encoder_inputs, dtype=dtype, scope=scope)
        combined.reuse_variables()
        return decoders.rnn_decoder(decoder_inputs, state, cell, loop_function, scope)


def _either_way(feed_previous: Any, decode: Callable[..., Decoded]) -> Decoded:
    """`decode(feed_previous=...)`. For a tensor both ways are built, and they share their Variables."""
    if not isinstance(feed_previous, Operand):
        return decode(feed_previous=bool(feed_previous), update_embedding_for_previous=True)

    def branch(feeds: bool) -> Decoded:
        with variable_scope(get_variable_scope(), reuse=not feeds):
            return decode(feed_previous=feeds, update_embedding_for_previous=False)

    return control.cond(feed_previous, lambda: branch(True), lambda: branch(False), strict=True)


def _encode(cell: Any, ids: Sequence[Any], num_symbols: int, embedding_size: int) -> Decoded:
    return static_rnn(EmbeddingWrapper(cell, num_symbols, embedding_size), ids, dtype=get_variable_scope().dtype)


def _giving_logits(cell: Any, num_symbols: int, output_projection: Any = None) -> Any:
    return OutputProjectionWrapper(cell, num_symbols) if output_projection is None else cell


def embedding_rnn_seq2seq(
    encoder_inputs: Sequence[Any],
    decoder_inputs: Sequence[Any],
    cell: Any,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
) -> Decoded:
    """`basic_rnn_seq2seq` on the embeddings of ids."""
    with variable_scope(scope or "embedding_rnn_seq2seq", dtype=dtype):
        _, state = _encode(copy.deepcopy(cell), encoder_inputs, num_encoder_symbols, embedding_size)
        cell = _giving_logits(cell, num_decoder_symbols, output_projection)
        given = decoder_inputs, state, cell, num_decoder_symbols, embedding_size, output_projection
        return _either_way(feed_previous, functools.partial(decoders.embedding_rnn_decoder, *given))


def embedding_tied_rnn_seq2seq(
    encoder_inputs: Sequence[Any],
    decoder_inputs: Sequence[Any],
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    num_decoder_symbols: int | None = None,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
) -> Decoded:
    """`tied_rnn_seq2seq` on ids that share one embedding. The decoder predicts the first `num_decoder_symbols`."""
    with variable_scope(scope or "embedding_tied_rnn_seq2seq", dtype=dtype) as opened:
        decoders.check_projection(output_projection, num_symbols)
        table = get_variable("embedding", [num_symbols, embedding_size])
        sources, targets = ([nn.embedding_lookup(table, x) for x in ids] for ids in (encoder_inputs, decoder_inputs))
        cell = _giving_logits(cell, num_decoder_symbols or num_symbols, output_projection)

        def decode(feed_previous: bool, update_embedding_for_previous: bool) -> Decoded:
            embed = decoders.greedy_embedder(table, output_projection, update_embedding_for_previous)
            return tied_rnn_seq2seq(sources, targets, cell, embed if feed_previous else None, opened.dtype)

        return _either_way(feed_previous, decode)


def embedding_attention_seq2seq(
    encoder_inputs: Sequence[Any],
    decoder_inputs: Sequence[Any],
    cell: Any,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> Decoded:
    """`embedding_rnn_seq2seq` whose decoder attends to the encoder's outputs."""
    with variable_scope(scope or "embedding_attention_seq2seq", dtype=dtype):
        outputs, state = _encode(copy.deepcopy(cell), encoder_inputs, num_encoder_symbols, embedding_size)
        decode = functools.partial(
            decoders.embedding_attention_decoder, decoder_inputs, state, array.stack(outputs, 1),
            _giving_logits(cell, num_decoder_symbols, output_projection), num_decoder_symbols, embedding_size,
            num_heads, output_projection=output_projection, initial_state_attention=initial_state_attention,
        )  # fmt: skip
        return _either_way(feed_previous, decode)


def one2many_rnn_seq2seq(
    encoder_inputs: Sequence[Any],
    decoder_inputs_dict: Mapping[Any, Sequence[Any]],
    enc_cell: Any,
    dec_cells_dict: Mapping[Any, Any],
    num_encoder_symbols: int,
    num_decoder_symbols_dict: Mapping[Any, int],
    embedding_size: int,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
) -> tuple[dict[Any, Any], dict[Any, Any]]:
    """One encoder and several decoders: a dict of their outputs, and one of their last states."""
    if set(dec_cells_dict) != set(decoder_inputs_dict):
        raise ValueError(f"The decoders' inputs are for {list(decoder_inputs_dict)}, but cells {list(dec_cells_dict)}.")
    outputs, states = {}, {}
    with variable_scope(scope or "one2many_rnn_seq2seq", dtype=dtype):
        _, state = _encode(enc_cell, encoder_inputs, num_encoder_symbols, embedding_size)
        for name, ids in decoder_inputs_dict.items():
            symbols = num_decoder_symbols_dict[name]
            with variable_scope(f"one2many_decoder_{name}"):
                given = ids, state, _giving_logits(dec_cells_dict[name], symbols), symbols, embedding_size
                decode = functools.partial(decoders.embedding_rnn_decoder, *given)
                outputs[name], states[name] = _either_way(feed_previous, decode)
    return outputs, states
