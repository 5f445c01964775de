"""Where `tf.nn.seq2seq` differed from `contrib.legacy_seq2seq`: it called a loss function with the logits first."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from rayflow.compat.contrib import legacy_seq2seq

__all__ = ["model_with_buckets", "sequence_loss", "sequence_loss_by_example"]


def _with_logits_first(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def called(*args: Any, **kwargs: Any) -> Any:
        call = inspect.signature(function).bind(*args, **kwargs)
        if loss := call.arguments.get("softmax_loss_function"):
            call.arguments["softmax_loss_function"] = lambda labels, logits: loss(logits, labels)
        return function(*call.args, **call.kwargs)

    return called


model_with_buckets = _with_logits_first(legacy_seq2seq.model_with_buckets)
sequence_loss = _with_logits_first(legacy_seq2seq.sequence_loss)
sequence_loss_by_example = _with_logits_first(legacy_seq2seq.sequence_loss_by_example)
