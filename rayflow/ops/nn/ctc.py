"""Connectionist temporal classification. The last class is the blank. These ops load on first use."""

from __future__ import annotations

from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import OutputSpec, Sample, define_op
from rayflow.graph.tensors import Operation, Tensor, sizes_of
from rayflow.kernels.nn import ctc as _kernels  # noqa: F401
from rayflow.ops import array, math
from rayflow.ops.build import convert_to_tensor, make_op, renamed_argument
from rayflow.ops.sparse import SparseTensor, sparse_retain


def _loss_outputs(logits: Tensor, *labels: Tensor, **attrs: Any) -> list[OutputSpec]:
    sizes = shapes.with_rank(sizes_of(logits), 3)
    return [(logits.dtype, sizes[1:2]), (logits.dtype, sizes)]


def _loss_gradient(op: Operation, gradient: Tensor | None, of_gradient: Tensor | None) -> list[Tensor | None]:
    if gradient is None or of_gradient is not None:
        raise LookupError("As in TF1, the gradient of the CTC loss cannot be differentiated.")
    return [op.outputs[1] * gradient[:, None], None, None, None]


def _decoded(logits: Tensor, lengths: Tensor, *, top_paths: int = 1, **attrs: Any) -> list[OutputSpec]:
    batch = shapes.with_rank(sizes_of(logits), 3)[1]
    parts: list[OutputSpec] = [(dtypes.int64, sizes) for sizes in ((None, 2), (None,), (2,)) for _ in range(top_paths)]
    return [*parts, (logits.dtype, (batch, top_paths))]


define_op(
    "CTCLoss",
    "T int64 int32 int32",
    types=dtypes.WIDE_FLOATS,
    outputs=_loss_outputs,
    gradient=_loss_gradient,
    costly=True,
    samples=[
        Sample(
            (5, 2, 3),
            [[0, 0], [0, 1], [1, 0]],
            [1, 1, 0],
            [5, 3],
            preprocess_collapse_repeated=False,
            ctc_merge_repeated=True,
            ignore_longer_outputs_than_inputs=False,
        )
    ],
)
for _op_type, _attrs in (
    ("CTCGreedyDecoder", {"blank_index": -1}),
    ("CTCBeamSearchDecoder", {"beam_width": 4, "top_paths": 2}),
):
    _samples = [Sample((5, 2, 3), [5, 3], merge_repeated=True, **_attrs)]  # type: ignore[arg-type]
    define_op(_op_type, "T int32", types=dtypes.WIDE_FLOATS, outputs=_decoded, costly=True, samples=_samples)


def ctc_loss(
    labels: Any,
    inputs: Any = None,
    sequence_length: Any = None,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    time_major: bool = True,
    logits: Any = None,
) -> Tensor:
    """For each sequence of logits, minus the log chance of its row of `labels`, a SparseTensor of int32."""
    if not isinstance(labels, SparseTensor):
        raise TypeError(f"labels must be a SparseTensor, and the first argument, but is {labels!r}.")
    logits = renamed_argument("logits", logits, "inputs", inputs)
    return make_op(
        "CTCLoss",
        logits if time_major else array.transpose(logits, [1, 0, 2]),
        labels.indices,
        labels.values,
        sequence_length,
        preprocess_collapse_repeated=bool(preprocess_collapse_repeated),
        ctc_merge_repeated=bool(ctc_merge_repeated),
        ignore_longer_outputs_than_inputs=bool(ignore_longer_outputs_than_inputs),
    ).outputs[0]


def ctc_loss_v2(
    labels: Any,
    logits: Any,
    label_length: Any,
    logit_length: Any,
    logits_time_major: bool = True,
    unique: Any = None,
    blank_index: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`ctc_loss` for any blank class, by default the first, and for dense labels too. `unique` changes nothing."""
    with name_scope(name, "ctc_loss", [logits]):
        if not isinstance(labels, SparseTensor):
            dense = convert_to_tensor(labels)
            places = array.where(array.ones_like(dense, dtypes.bool))
            whole = SparseTensor(places, array.reshape(dense, [-1]), array.shape(dense, out_type=dtypes.int64))
            labels = sparse_retain(whole, array.reshape(array.sequence_mask(label_length, array.shape(dense)[1]), [-1]))
        elif blank_index is None:
            raise ValueError("With a SparseTensor of labels, blank_index must be given.")
        logits = convert_to_tensor(logits)
        blank, values = (blank_index or 0) % array.shape(logits)[2], math.to_int32(labels.values)
        moved = array.concat([logits[..., :blank], logits[..., blank + 1 :], logits[..., blank : blank + 1]], 2)
        renumbered = SparseTensor(labels.indices, values - math.to_int32(values > blank), labels.dense_shape)
        return ctc_loss(renumbered, moved, math.to_int32(logit_length), time_major=logits_time_major)


def _paths(op: Operation) -> tuple[list[SparseTensor], Tensor]:
    *parts, scores = op.outputs
    count = len(parts) // 3
    return [SparseTensor(*parts[at::count]) for at in range(count)], scores


def ctc_greedy_decoder(
    inputs: Any, sequence_length: Any, merge_repeated: bool = True, blank_index: int | None = None
) -> tuple[list[SparseTensor], Tensor]:
    """The labels of the best class at each time, in a list of one, and minus the sum of their logits."""
    attrs: dict[str, Any] = {
        "merge_repeated": bool(merge_repeated),
        "blank_index": -1 if blank_index is None else blank_index,
    }
    return _paths(make_op("CTCGreedyDecoder", inputs, sequence_length, **attrs))


def ctc_beam_search_decoder(
    inputs: Any, sequence_length: Any, beam_width: int = 100, top_paths: int = 1, merge_repeated: bool = True
) -> tuple[list[SparseTensor], Tensor]:
    """The `top_paths` likeliest labellings, and their log chances. `merge_repeated` merges repeats in the result."""
    if not 1 <= top_paths <= beam_width:
        raise ValueError(f"top_paths must be from 1 to beam_width, {beam_width}, but is {top_paths}.")
    attrs: dict[str, Any] = {"beam_width": beam_width, "top_paths": top_paths, "merge_repeated": bool(merge_repeated)}
    return _paths(make_op("CTCBeamSearchDecoder", inputs, sequence_length, **attrs))


def ctc_beam_search_decoder_v2(
    inputs: Any, sequence_length: Any, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[SparseTensor], Tensor]:
    """`ctc_beam_search_decoder`, without `merge_repeated`."""
    return ctc_beam_search_decoder(inputs, sequence_length, beam_width, top_paths, merge_repeated=False)


def collapse_repeated(labels: Any, seq_length: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Each row of labels with its runs of one label made single, padded with zeros, and the new lengths."""
    with name_scope(name, "collapse_repeated_labels", [labels, seq_length]):
        labels, seq_length = convert_to_tensor(labels), convert_to_tensor(seq_length)
        changes = array.concat(
            [array.ones_like(labels[:, :1], dtypes.bool), math.not_equal(labels[:, 1:], labels[:, :-1])], 1
        )
        kept = changes & array.sequence_mask(seq_length, array.shape(labels)[1])
        lengths = math.count_nonzero(kept, 1)
        places = array.sequence_mask(lengths)
        collapsed = array.scatter_nd(
            array.where(places), array.boolean_mask(labels, kept), array.shape(places, out_type=dtypes.int64)
        )
        return collapsed, math.cast(lengths, seq_length.dtype)
