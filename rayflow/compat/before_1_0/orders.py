"""Arguments' orders and names from before TF 1.0, for the calls in which they cannot be mistaken for today's."""

import functools
import numbers
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from rayflow.graph.registry import no_gradient
from rayflow.graph.tensors import Operand, is_variable

# Turns a call's (args, kwargs) into today's.
Translation: TypeAlias = Callable[[tuple[Any, ...], dict[str, Any]], tuple[tuple[Any, ...], dict[str, Any]]]


def _keywords(**new_by_old: str) -> Translation:
    return lambda args, kwargs: (args, {new_by_old.get(key, key): value for key, value in kwargs.items()})


def _axis_first(*old_names: str, new_names: tuple[str, ...]) -> Translation:
    """For `concat` and `split`, which know the old order themselves unless some of its arguments are named."""

    def translate(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not kwargs.keys() & set(old_names) or (args and not isinstance(args[0], numbers.Integral)):
            return args, kwargs
        named = dict(zip((*new_names, "name"), args, strict=False))
        return _keywords(**dict(zip(old_names, new_names, strict=True)))((), named | kwargs)

    return translate


def _is_trained(value: Any) -> bool:
    """Whether a gradient of `value` would reach a Variable."""
    pending = [value._as_tensor()] if isinstance(value, Operand) else []
    seen = set(pending)
    while pending:
        tensor = pending.pop()
        if is_variable(tensor):
            return True
        if tensor.op._def.gradient is not no_gradient and tensor.dtype.is_floating:
            pending += (unseen := set(tensor.op.inputs) - seen)
            seen |= unseen
    return False


def _logits_first(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """TF 1.0 refused arguments without names, since the wrong order trains nonsense. So do we, unless it is plain."""
    args, kwargs = _keywords(targets="labels")(args, kwargs)
    if len(args) == 3 and isinstance(args[2], str):
        return _logits_first(args[:2], {"name": args[2], **kwargs})
    if len(args) == 2 and _is_trained(args[0]) and not _is_trained(args[1]):
        return (), {"logits": args[0], "labels": args[1], **kwargs}
    return args, kwargs


def _is_floating(value: Any) -> bool:
    return value._as_tensor().dtype.is_floating if isinstance(value, Operand) else np.asarray(value).dtype.kind == "f"


def _inputs_before_labels(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if len(args) >= 4 and _is_floating(args[2]) and not _is_floating(args[3]):
        return (*args[:2], args[3], args[2], *args[4:]), kwargs
    return args, kwargs


def _height_and_width(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if len(args) >= 3 and isinstance(args[1], numbers.Integral):
        return (args[0], args[1:3], *args[3:]), kwargs
    return args, kwargs


_TRANSLATIONS: dict[str, dict[str, Translation]] = {
    "": {
        "concat": _axis_first("concat_dim", "values", new_names=("axis", "values")),
        "split": _axis_first("split_dim", "num_split", "value", new_names=("axis", "num_or_size_splits", "value")),
        "reverse": _keywords(dims="axis"),
    },
    "image": {"resize_images": _height_and_width},
    "nn": {
        "nce_loss": _inputs_before_labels,
        "sampled_softmax_loss": _inputs_before_labels,
        "sigmoid_cross_entropy_with_logits": _logits_first,
        "softmax_cross_entropy_with_logits": _logits_first,
        "sparse_softmax_cross_entropy_with_logits": _logits_first,
    },
}


def _translating(function: Callable[..., Any], translate: Translation) -> Callable[..., Any]:
    @functools.wraps(function)
    def translated(*args: Any, **kwargs: Any) -> Any:
        args, kwargs = translate(args, kwargs)
        return function(*args, **kwargs)

    return translated


def accept_in(module: ModuleType, namespace: str) -> None:
    """Replace the functions of `tf.<namespace>` by ones that take the old calls too."""
    contents = vars(module)
    for name, translate in _TRANSLATIONS.get(namespace, {}).items():
        if name in contents:
            contents[name] = _translating(contents[name], translate)
