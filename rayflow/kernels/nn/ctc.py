"""Connectionist temporal classification (Graves and others, 2006). Logits are [time, batch, classes]."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from rayflow.kernels.registry import Array, kernel


def _check(logits: Array, lengths: Array) -> None:
    if logits.ndim != 3 or lengths.shape != logits.shape[1:2] or ((lengths < 0) | (lengths > len(logits))).any():
        raise ValueError(
            "CTC takes logits of shape [time, batch, classes], and for each sequence a length up to that time, "
            f"but got shape {list(logits.shape)} and the lengths {lengths}."
        )


def _log_softmax(logits: Array) -> Array:
    shifted = logits.astype(np.float64) - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def _collapsed(labels: Iterable[int]) -> list[int]:
    return [label for label, _ in itertools.groupby(labels)]


def _reaching(scores: Array, states: Array, lengths: Array, counts: Array, merges: bool) -> Array:
    """The log chance of each state at each time, from what came before. States are labels with blanks around them."""
    is_label = np.arange(states.shape[1]) % 2 == 1
    may_skip = is_label & ((states != np.roll(states, 2, 1)) | (not merges))
    stay, skip = np.where(~is_label | merges, 0, -np.inf), np.where(may_skip, 0, -np.inf)
    reaching = np.full(scores.shape, -np.inf)
    reaching[:1, :, :2] = 0
    last = np.full((len(states), states.shape[1] + 2), -np.inf)
    for time in range(1, lengths.max(initial=0)):
        last[:, 2:] = reaching[time - 1] + scores[time - 1]
        reaching[time] = np.logaddexp(np.logaddexp(last[:, 2:] + stay, last[:, 1:-1]), last[:, :-2] + skip)
    within = (np.arange(len(scores))[:, None] < lengths)[..., None] & (np.arange(states.shape[1]) < counts[:, None])
    return np.where(within, reaching, -np.inf)


def _mirrored(x: Array, lengths: Array, counts: Array) -> Array:
    """An array of [time, batch, states], with each sequence's times and states in reverse."""
    times = (lengths - 1 - np.arange(len(x))[:, None]) % len(x)
    places = (counts[:, None] - 1 - np.arange(x.shape[2])) % x.shape[2]
    return x[times[..., None], np.arange(len(lengths))[:, None], places]


@kernel("CTCLoss")
def loss(
    logits: Array,
    indices: Array,
    values: Array,
    lengths: Array,
    *,
    preprocess_collapse_repeated: bool,
    ctc_merge_repeated: bool,
    ignore_longer_outputs_than_inputs: bool,
) -> tuple[Array, Array]:
    _check(logits, lengths)
    _, batch, classes = logits.shape
    if ((values < 0) | (values >= classes - 1)).any() or (indices[:, 0] >= batch).any():
        raise ValueError(
            f"Labels must be from 0 to {classes - 2}, as the last class is the blank, and in {batch} rows."
        )
    labels = [values[indices[:, 0] == row].tolist() for row in range(batch)]
    labels = [*map(_collapsed, labels)] if preprocess_collapse_repeated else labels
    sizes = np.array([*map(len, labels)])
    is_skipped = (lengths == 0) | (sizes > lengths)
    if (too_short := is_skipped & (lengths > 0)).any() and not ignore_longer_outputs_than_inputs:
        raise ValueError(
            f"Not enough time for target transition sequence in row {too_short.argmax()}. "
            "To give such rows no loss, pass ignore_longer_outputs_than_inputs=True."
        )
    counts, states = 2 * sizes + 1, np.full((batch, 2 * sizes.max() + 1), classes - 1)
    for row, own in zip(states, labels, strict=True):
        row[1 : 2 * len(own) : 2] = own

    log_chances = _log_softmax(logits)
    scores = np.take_along_axis(log_chances, states[None], 2)
    forward = _reaching(scores, states, lengths, counts, ctc_merge_repeated)
    mirror = _mirrored(scores, lengths, counts), _mirrored(states[None], np.ones_like(lengths), counts)[0]
    backward = _mirrored(_reaching(*mirror, lengths, counts, ctc_merge_repeated), lengths, counts)
    through = forward + scores + backward
    total = np.logaddexp.reduce(through[0], -1)
    shares = np.exp(through - np.where(np.isfinite(total), total, 0)[:, None])
    gradient = np.exp(log_chances)
    np.subtract.at(gradient, (np.arange(len(logits))[:, None, None], np.arange(batch)[:, None], states), shares)
    gradient *= ((np.arange(len(logits))[:, None] < lengths) & ~is_skipped)[..., None]
    return np.where(is_skipped, 0, -total).astype(logits.dtype), gradient.astype(logits.dtype)


def _sparse(rows: Sequence[Sequence[int]]) -> list[Array]:
    indices = [(number, at) for number, row in enumerate(rows) for at in range(len(row))]
    values, shape = [label for row in rows for label in row], [len(rows), max(map(len, rows), default=0)]
    return [np.array(indices, np.int64).reshape(-1, 2), np.array(values, np.int64), np.array(shape, np.int64)]


@kernel("CTCGreedyDecoder")
def decode_greedily(logits: Array, lengths: Array, *, merge_repeated: bool, blank_index: int) -> list[Array]:
    _check(logits, lengths)
    best = [logits[:length, row].argmax(-1).tolist() for row, length in enumerate(lengths)]
    blank = blank_index % logits.shape[2]
    rows = [[label for label in (_collapsed(row) if merge_repeated else row) if label != blank] for row in best]
    scores = np.where(np.arange(len(logits))[:, None] < lengths, logits.max(-1), 0).sum(0)
    return [*_sparse(rows), -scores[:, None]]


def _search(log_chances: Array, width: int) -> list[tuple[tuple[int, ...], float]]:
    """The likeliest labellings of one sequence, best first, with their log chances."""
    prefixes: list[tuple[int, ...]] = [()]
    # For each prefix, the log chance of its paths that end in a blank, and in its last label.
    in_blank, in_label = np.zeros(1), np.full(1, -np.inf)
    for now in log_chances:
        total, last = np.logaddexp(in_blank, in_label), np.array([prefix[-1] if prefix else -1 for prefix in prefixes])
        grown = np.where(last[:, None] == np.arange(len(now) - 1), in_blank[:, None], total[:, None]) + now[:-1]
        in_blank, in_label = total + now[-1], in_label + now[last]
        places = {prefix: at for at, prefix in enumerate(prefixes)}
        for at, prefix in enumerate(prefixes):
            if prefix and (parent := places.get(prefix[:-1])) is not None:
                in_label[at] = np.logaddexp(in_label[at], grown[parent, prefix[-1]])
                grown[parent, prefix[-1]] = -np.inf
        in_blank, in_label = np.append(in_blank, np.full(grown.size, -np.inf)), np.append(in_label, grown)
        total = np.logaddexp(in_blank, in_label)
        kept = [at for at in np.argsort(-total, kind="stable")[:width].tolist() if total[at] > -np.inf]
        ways = [divmod(at - len(prefixes), len(now) - 1) for at in kept]
        prefixes = [
            prefixes[at] if way[0] < 0 else (*prefixes[way[0]], way[1]) for at, way in zip(kept, ways, strict=True)
        ]
        in_blank, in_label = in_blank[kept], in_label[kept]
    return list(zip(prefixes, np.logaddexp(in_blank, in_label).tolist(), strict=True))


@kernel("CTCBeamSearchDecoder")
def decode_by_search(
    logits: Array, lengths: Array, *, beam_width: int, top_paths: int, merge_repeated: bool
) -> list[Array]:
    _check(logits, lengths)
    found = [_search(_log_softmax(logits[:length, row]), beam_width)[:top_paths] for row, length in enumerate(lengths)]
    if any(len(paths) < top_paths for paths in found):
        raise ValueError(f"A sequence has fewer than top_paths, {top_paths}, labellings within the beam.")
    ranks = [[_collapsed(path) if merge_repeated else path for path, _ in rank] for rank in zip(*found, strict=True)]
    scores = np.array([[score for _, score in paths] for paths in found], logits.dtype)
    return [*(part for parts in zip(*map(_sparse, ranks), strict=True) for part in parts), scores]
