"""Unrolled decoders. Each gives the list of its outputs and its last state."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rayflow.compat.contrib.rnn.linear import Attention, linear
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, basic, math, nn
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.variables import get_variable, get_variable_scope, variable_scope

__all__ = ["attention_decoder", "embedding_attention_decoder", "embedding_rnn_decoder", "rnn_decoder"]

Decoded = tuple[list[Tensor], Any]


def _inputs(given: Sequence[Any], outputs: list[Tensor], loop_function: Any) -> Iterator[Any]:
    """Each step's input, as `outputs` grows. After the first, the current scope reuses its Variables."""
    for step, x in enumerate(given):
        if step:
            get_variable_scope().reuse_variables()
        if step and loop_function is not None:
            with variable_scope("loop_function"):
                x = loop_function(outputs[-1], step)
        yield x


def rnn_decoder(
    decoder_inputs: Sequence[Any], initial_state: Any, cell: Any, loop_function: Any = None, scope: Any = None
) -> Decoded:
    """Run `cell` over the inputs. With `loop_function(last output, step)`, that gives each input but the first."""
    outputs: list[Tensor] = []
    state = initial_state
    with variable_scope(scope or "rnn_decoder"):
        for x in _inputs(decoder_inputs, outputs, loop_function):
            output, state = cell(x, state)
            outputs.append(output)
    return outputs, state


def attention_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Any,
    attention_states: Tensor,
    cell: Any,
    output_size: int | None = None,
    num_heads: int = 1,
    loop_function: Any = None,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> Decoded:
    """`rnn_decoder` with attention over `attention_states`, of shape [batch, length, size].

    The first step's input is joined by zeros, or with `initial_state_attention` by a reading for the initial state.
    """
    if not decoder_inputs or num_heads < 1:
        raise ValueError("attention_decoder needs at least one input and one head.")
    with variable_scope(scope or "attention_decoder", dtype=dtype):
        size = attention_states.shape[2].value
        heads = [Attention(attention_states, size, f"AttnW_{at}", f"AttnV_{at}") for at in range(num_heads)]

        def read(query: Any, reuse: bool = False) -> Iterator[Tensor]:
            for at, head in enumerate(heads):
                with variable_scope(f"Attention_{at}", reuse=reuse):
                    reading = head(query)
                yield reading

        if initial_state_attention:
            readings = list(read(initial_state))
        else:
            readings = [array.zeros([array.shape(decoder_inputs[0])[0], size], attention_states.dtype)] * num_heads
        outputs: list[Tensor] = []
        state = initial_state
        for x in _inputs(decoder_inputs, outputs, loop_function):
            output, state = cell(linear([x, readings], x.shape[-1].value, True), state)
            readings = list(read(state, reuse=initial_state_attention))
            with variable_scope("AttnOutputProjection"):
                outputs.append(linear([output, readings], output_size or cell.output_size, True))
    return outputs, state


def greedy_embedder(
    embedding: Any, output_projection: Any = None, update_embedding: bool = True
) -> Callable[[Tensor, int], Tensor]:
    """A `loop_function` that gives the embedding of the last output's likeliest symbol."""

    def embed(previous: Tensor, step: int) -> Tensor:
        logits = previous if output_projection is None else nn.xw_plus_b(previous, *output_projection)
        embedded = nn.embedding_lookup(embedding, math.argmax(logits, 1))
        return embedded if update_embedding else basic.stop_gradient(embedded)

    return embed


def check_projection(output_projection: Any, num_symbols: int) -> None:
    """Raise ValueError unless it is None, or a kernel and a bias that give `num_symbols` logits."""
    if output_projection is not None:
        for part, shape in zip(output_projection, ([None, num_symbols], [num_symbols]), strict=True):
            convert_to_tensor(part).shape.assert_is_compatible_with(shape)


def _embedded(
    ids: Sequence[Any], shape: list[int], output_projection: Any, feed_previous: bool, update: bool
) -> tuple[list[Tensor], Any]:
    """A decoder's inputs and its `loop_function`."""
    check_projection(output_projection, shape[0])
    table = get_variable("embedding", shape)
    loop_function = greedy_embedder(table, output_projection, update) if feed_previous else None
    return [nn.embedding_lookup(table, step) for step in ids], loop_function


def embedding_rnn_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Any,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    scope: Any = None,
) -> Decoded:
    """`rnn_decoder` on the embeddings of ids. With `feed_previous`, each id but the first is the last prediction."""
    with variable_scope(scope or "embedding_rnn_decoder"):
        options = output_projection, feed_previous, update_embedding_for_previous
        inputs, loop_function = _embedded(decoder_inputs, [num_symbols, embedding_size], *options)
        return rnn_decoder(inputs, initial_state, cell, loop_function)


def embedding_attention_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Any,
    attention_states: Tensor,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_size: int | None = None,
    output_projection: Any = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> Decoded:
    """`embedding_rnn_decoder` with the attention of `attention_decoder`."""
    with variable_scope(scope or "embedding_attention_decoder", dtype=dtype):
        options = output_projection, feed_previous, update_embedding_for_previous
        inputs, loop_function = _embedded(decoder_inputs, [num_symbols, embedding_size], *options)
        return attention_decoder(
            inputs, initial_state, attention_states, cell, output_size, num_heads, loop_function,
            initial_state_attention=initial_state_attention,
        )  # fmt: skip
