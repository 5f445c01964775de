"""`arg_scope`: default keyword arguments for some functions, within a `with` block."""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

__all__ = ["add_arg_scope", "arg_scope", "arg_scoped_arguments", "current_arg_scope", "has_arg_scope"]

_Result = TypeVar("_Result")
_Defaults = dict[Any, dict[str, Any]]


class _Open(threading.local):
    def __init__(self) -> None:
        self.defaults: _Defaults = {}


_open = _Open()


def current_arg_scope() -> _Defaults:
    """The defaults that hold now, by function."""
    return _open.defaults


def add_arg_scope(func: Callable[..., _Result]) -> Callable[..., _Result]:
    """Let `arg_scope` give defaults to this function."""

    @functools.wraps(func)
    def with_defaults(*args: Any, **kwargs: Any) -> _Result:
        return func(*args, **(_open.defaults.get(func, {}) | kwargs))

    with_defaults._arg_scoped = func  # type: ignore[attr-defined]
    return with_defaults


def has_arg_scope(func: Any) -> bool:
    """Whether `add_arg_scope` made this function."""
    return hasattr(func, "_arg_scoped")


def arg_scoped_arguments(func: Any) -> tuple[str, ...]:
    """The names of its arguments that have defaults."""
    return tuple(name for name, p in inspect.signature(func).parameters.items() if p.default is not p.empty)


@contextmanager
def arg_scope(list_ops_or_scope: Any, **kwargs: Any) -> Iterator[_Defaults]:
    """Make `kwargs` the defaults of these functions. What the block is given can be passed here to enter it again."""
    if isinstance(list_ops_or_scope, dict):
        if kwargs:
            raise ValueError("An arg_scope that is entered again takes no more arguments. Open another inside it.")
        defaults = dict(list_ops_or_scope)
    elif isinstance(list_ops_or_scope, (list, tuple)):
        defaults = dict(_open.defaults)
        for function in list_ops_or_scope:
            if not has_arg_scope(function):
                raise ValueError(f"{function!r} cannot take defaults from an arg_scope. Give it @add_arg_scope.")
            defaults[function._arg_scoped] = defaults.get(function._arg_scoped, {}) | kwargs
    else:
        raise TypeError(f"arg_scope takes a list of functions, or an earlier scope, not {list_ops_or_scope!r}.")
    outer, _open.defaults = _open.defaults, defaults
    try:
        yield defaults
    finally:
        _open.defaults = outer
