"""Adding up the replicas' gradients, always in the replicas' order.

Ops that are made here with no device run beside each copy of the Variables, which the compiler sees to.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rayflow.graph import shapes
from rayflow.graph.defaults import device
from rayflow.graph.tensors import Tensor, sizes_of
from rayflow.kernels.parts import share_of
from rayflow.ops import array, math
from rayflow.ops.gradients.sums import add_gradients

_BUCKET_BYTES = 4 * 2**20


def all_reduce(gradients: Sequence[Sequence[Any]], devices: Sequence[str]) -> list[Any]:
    """For each Variable, the sum of its gradients: one for each device, or fewer.

    Two replicas simply swap theirs. With more, each adds up one chunk of every bucket and sends that to the rest,
    so it sends less than twice the gradients' size.
    """
    sums: dict[int, Any] = {}
    buckets: list[list[int]] = []
    size = 0
    # The last Variables' gradients are ready first.
    for at, terms in reversed(list(enumerate(gradients))):
        dense = all(isinstance(term, Tensor) and shapes.is_known(sizes_of(term)) for term in terms)
        if not dense or len(terms) < max(3, len(devices)):
            sums[at] = add_gradients(terms) if terms else None
            continue
        size += _count(terms[0]) * terms[0].dtype.size
        if not buckets or size > _BUCKET_BYTES or gradients[buckets[-1][0]][0].dtype is not terms[0].dtype:
            buckets.append([])
            size = _count(terms[0]) * terms[0].dtype.size
        buckets[-1].append(at)
    # Every replica sends all its chunks before it waits for any.
    scattered = [_chunks([gradients[at] for at in bucket], devices) for bucket in buckets]
    reduced = [_chunk_sums(chunks, devices) for chunks in scattered]
    for bucket, chunks in zip(buckets, reduced, strict=True):
        models = [gradients[at][0] for at in bucket]
        pieces = array.split(array.concat(chunks, 0), list(map(_count, models)))
        sums |= {at: array.reshape(piece, model.shape) for at, piece, model in zip(bucket, pieces, models, strict=True)}
    return [sums[at] for at in range(len(gradients))]


def _count(tensor: Tensor) -> int:
    return shapes.element_count(sizes_of(tensor)) or 0


def _chunks(bucket: Sequence[Sequence[Tensor]], devices: Sequence[str]) -> list[list[Tensor]]:
    """Each replica's gradients of a bucket, as a chunk for each device."""
    total = sum(_count(terms[0]) for terms in bucket)
    lengths = [len(range(*share_of(total, at, len(devices)))) for at in range(len(devices))]
    chunks = []
    for replica, name in enumerate(devices):
        with device(name):
            chunks.append(
                array.split(array.concat([array.reshape(terms[replica], [-1]) for terms in bucket], 0), lengths)
            )
    return chunks


def _chunk_sums(chunks: Sequence[Sequence[Tensor]], devices: Sequence[str]) -> list[Tensor]:
    sums = []
    for at, name in enumerate(devices):
        with device(name):
            sums.append(math.add_n([own[at] for own in chunks]))
    return sums
