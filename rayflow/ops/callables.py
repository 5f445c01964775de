"""Python functions: those that a family helper makes, and those that users pass."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])


def documented(function: _Function, name: str, doc: str) -> _Function:
    """A function that a family helper made, as `help` should show it."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


def accepts(function: Callable[..., Any], keyword: str) -> bool:
    """Whether a user's function can be given this keyword argument."""
    parameters = inspect.signature(function).parameters
    return keyword in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
