"""`tf.train.warm_start`: starting a model from another's checkpoint, perhaps with other vocabularies."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rayflow.ckpt.initializing import init_from_checkpoint, initialize_with
from rayflow.ckpt.inspection import load_variable
from rayflow.ckpt.targets import Target, targets_of
from rayflow.graph.defaults import GraphKeys, get_collection
from rayflow.graph.tensors import Tensor
from rayflow.kernels.lookup import vocabulary_lines
from rayflow.ops import array
from rayflow.ops.variables.graph_state import state_of
from rayflow.ops.variables.initial_values import Owners


class VocabInfo(NamedTuple):
    """The vocabulary files that the rows (`axis` 0) or columns of a matrix follow, now and in the checkpoint.

    New words and the out-of-vocabulary buckets get their values from `backup_initializer`, or else zeros.
    """

    new_vocab: Any
    new_vocab_size: int
    num_oov_buckets: int
    old_vocab: Any
    old_vocab_size: int = -1
    backup_initializer: Any = None
    axis: int = 0


def warm_start(
    ckpt_to_initialize_from: Any,
    vars_to_warm_start: Any = ".*",
    var_name_to_vocab_info: Mapping[str, VocabInfo] | None = None,
    var_name_to_prev_var_name: Mapping[str, str] | None = None,
) -> None:
    """Have the initializers of some Variables assign values from a checkpoint, which is read now.

    Args:
        ckpt_to_initialize_from: A checkpoint, or a folder for its latest.
        vars_to_warm_start: A regular expression for the names of trainable Variables, a list of them for global
            Variables, a list of Variables, or None for only those with a vocabulary.
        var_name_to_vocab_info: The Variables whose rows or columns are to follow their words.
        var_name_to_prev_var_name: The names in the checkpoint, where they differ.
    """
    vocabularies, renamed = var_name_to_vocab_info or {}, var_name_to_prev_var_name or {}
    parts: dict[str, list[Target]] = defaultdict(list)
    for target in targets_of(_chosen(vars_to_warm_start)):
        parts[target.name].append(target)
    if unused := sorted({*vocabularies, *renamed} - set(parts)):
        raise ValueError(f"{unused} are not among the Variables to warm-start, which are {sorted(parts)}.")
    for name, targets in parts.items():
        saved_name = renamed.get(name, name)
        if name in vocabularies:
            _follow_words(targets, load_variable(ckpt_to_initialize_from, saved_name), vocabularies[name])
        elif vars_to_warm_start:
            variables = [state_of(target.op.graph, Owners)[target.op.outputs[0]] for target in targets]
            init_from_checkpoint(ckpt_to_initialize_from, {saved_name: variables if targets[0].slice else variables[0]})


def _chosen(wanted: Any) -> list[Any]:
    if wanted is None or isinstance(wanted, str):
        return get_collection(GraphKeys.TRAINABLE_VARIABLES, wanted)
    if not isinstance(wanted, list | tuple):
        raise ValueError(f"vars_to_warm_start must be a regular expression, a list or None, not {wanted!r}.")
    found = [get_collection(GraphKeys.GLOBAL_VARIABLES, item) if isinstance(item, str) else [item] for item in wanted]
    return list(dict.fromkeys(variable for variables in found for variable in variables))


def _old_places(info: VocabInfo) -> np.ndarray:
    """For each new word and bucket, its place in the old vocabulary, or -1."""
    old = vocabulary_lines(os.fsdecode(info.old_vocab), info.old_vocab_size)
    places = {word: at for at, word in enumerate(old)}
    if len(places) < len(old):
        twice = next(word for at, word in enumerate(old) if places[word] != at)
        raise ValueError(f"The vocabulary {info.old_vocab} has {twice!r} twice. Remove one.")
    new = vocabulary_lines(os.fsdecode(info.new_vocab), info.new_vocab_size)
    return np.array([places.get(word, -1) for word in new] + [-1] * info.num_oov_buckets, np.int64)


def _follow_words(targets: list[Target], saved: np.ndarray, info: VocabInfo) -> None:
    name, places = targets[0].name, _old_places(info)
    if saved.ndim != 2 or info.axis not in (0, 1) or places.max(initial=-1) >= saved.shape[info.axis]:
        raise ValueError(f"{name} was saved with shape {saved.shape}: no matrix with its words on axis {info.axis}.")
    values = saved.take(places, info.axis)
    known = np.broadcast_to(np.expand_dims(places >= 0, 1 - info.axis), values.shape)
    for target in targets:
        variable = target.op.outputs[0]
        sizes = tuple(map(int, variable.shape))
        whole, start = target.slice or (sizes, (0,) * len(sizes))
        if whole != values.shape:
            raise ValueError(f"{name} has shape {whole}, but the vocabulary and checkpoint give it {values.shape}.")
        box = tuple(slice(at, at + size) for at, size in zip(start, sizes, strict=True))
        part = values[box].astype(variable.dtype.as_numpy_dtype)
        initialize_with(target, partial(_filled_in, part, known[box], info.backup_initializer))


def _filled_in(values: np.ndarray, known: np.ndarray, initializer: Any) -> Tensor:
    backup = np.zeros_like(values) if initializer is None else initializer(list(values.shape))
    return array.where(known, values, backup)
