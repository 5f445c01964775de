"""The table that the files beside this one fill."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from rayflow.graph.tensors import Tensor
from rayflow.interchange.stand_ins import Unavailable
from rayflow.ops.static import constant_value

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Translation(NamedTuple):
    """A function of a node's inputs and, by keyword, the attributes that it names. It gives the outputs, or an op."""

    function: Callable[..., Any]
    # Whether it takes a TensorArray's flow as it is here, the array itself, and not as a float.
    takes_flow: bool = False


TRANSLATIONS: dict[str, Translation] = {}
# Types of TensorFlow's that rayflow has under another name, with the same inputs and attributes.
RENAMED: dict[str, str] = {}


def translates(*op_types: str, takes_flow: bool = False) -> Callable[[_Function], _Function]:
    """A decorator that adds a translation."""

    def register(function: _Function) -> _Function:
        TRANSLATIONS.update(dict.fromkeys(op_types, Translation(function, takes_flow)))
        return function

    return register


def translate_each(**functions: Callable[..., Any]) -> None:
    """Add a translation for each type."""
    TRANSLATIONS.update({op_type: Translation(function) for op_type, function in functions.items()})


def known(tensor: Tensor) -> Any:
    """An input that rayflow's op takes as an attribute."""
    value = constant_value(tensor)
    if value is None:
        raise Unavailable(f"rayflow needs {tensor.name} to be a constant")
    return value.tolist()
