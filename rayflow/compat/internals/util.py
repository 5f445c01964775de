"""The helpers in `tensorflow.python.util` and `tensorflow.python.tools` that programs import."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import rayflow as tf


def fn_args(fn: Callable[..., Any]) -> tuple[str, ...]:
    """The names of the parameters that a call of `fn` can still fill by position."""
    bound = fn.keywords if isinstance(fn, functools.partial) else {}
    if bound:
        fn = functools.partial(fn.func, *fn.args)  # type: ignore[attr-defined]
    parameters = inspect.signature(fn).parameters.values()
    return tuple(p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD and p.name not in bound)


def has_kwargs(fn: Callable[..., Any]) -> bool:
    """Whether `fn` takes `**kwargs`."""
    return any(p.kind is p.VAR_KEYWORD for p in inspect.signature(fn).parameters.values())


def marker(*args: Any, **kwargs: Any) -> Callable[[Any], Any]:
    """`tf_export` and the `deprecated` family, which programs copy along with TensorFlow's code. They mark nothing."""
    return lambda decorated: decorated


def print_tensors_in_checkpoint_file(
    file_name: Any, tensor_name: Any = None, all_tensors: bool = False, all_tensor_names: bool = False
) -> None:
    """Print one Variable of a checkpoint, or all their values, or their names, or else their dtypes and shapes."""
    reader = tf.train.NewCheckpointReader(file_name)
    if not (tensor_name or all_tensors or all_tensor_names):
        return print(reader.debug_string().decode())
    for name in sorted(reader.get_variable_to_shape_map()) if all_tensors or all_tensor_names else [tensor_name]:
        print("tensor_name: ", name)
        if all_tensors or not all_tensor_names:
            print(reader.get_tensor(name))
