"""What TensorFlow's files assume about each type of op, and what rayflow's op of that name wants.

A line of the table has a type's name and its inputs, a bar, its outputs with their names, a bar, and its attributes
with their kinds and defaults. An input or an output is a dtype, or the attribute that holds one or a list of them.
`N*T` is as many of `T` as the attribute `N` says.
"""

from __future__ import annotations

import functools
import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rayflow.graph import dtypes
from rayflow.graph.dtypes import DType
from rayflow.graph.registry import OP_DEFS, Effect
from rayflow.graph.shapes import TensorShape
from rayflow.interchange.signature_table import TABLE
from rayflow.kernels.registry import KERNELS

MAX_TENSORS = 100_000

_LINES = {line.partition(" ")[0]: line for line in TABLE.strip().splitlines()}
_ATTRS_BY_EFFECT = {Effect.RANDOM: {"seed", "seed2"}, Effect.RESOURCE: {"container", "shared_name"}}


class Argument(NamedTuple):
    """An input or an output, which may stand for several tensors."""

    name: str
    count: str  # type: ignore[assignment]
    type: str


@dataclass(frozen=True)
class Signature:
    """One of TensorFlow's types of op. A kind is `int`, `[int]` for a list of them, and so on."""

    inputs: tuple[Argument, ...]
    outputs: tuple[Argument, ...]
    kinds: dict[str, str]
    defaults: dict[str, Any]

    @functools.cached_property
    def implied(self) -> frozenset[str]:
        """The attributes that only say how many inputs there are, and of which dtypes."""
        return frozenset(self.kinds).intersection(word for _, *words in self.inputs for word in words)

    def _length_attr(self, argument: Argument) -> str:
        return argument.count or (argument.type if self.kinds.get(argument.type) == "[type]" else "")

    def typing_attrs(self, arguments: Sequence[Argument], given: Sequence[DType]) -> dict[str, Any]:
        """The attributes that follow from the dtypes of an op's inputs or outputs."""
        lengths = [attr for attr in map(self._length_attr, arguments) if attr]
        length, spare = divmod(len(given) - len(arguments) + len(lengths), len(lengths) or 1)
        if len(set(lengths)) > 1 or spare or length < 0 or (length and not lengths):
            return {}
        attrs: dict[str, Any] = {}
        at = 0
        for argument in arguments:
            own = tuple(given[at : at + (length if self._length_attr(argument) else 1)])
            at += len(own)
            if argument.count:
                attrs[argument.count] = length
            if self.kinds.get(argument.type) == "[type]":
                attrs[argument.type] = own
            elif argument.type in self.kinds and own:
                attrs.setdefault(argument.type, own[0])
        return attrs

    def input_dtypes(self, attrs: Mapping[str, Any]) -> list[DType] | None:
        """The dtype of each input. None if the attributes do not tell."""
        if self.implied - attrs.keys():
            return None
        self.check_counts(attrs)
        return [dtype for argument in self.inputs for dtype in self._dtypes(argument, attrs)]

    def check_counts(self, attrs: Mapping[str, Any]) -> None:
        """Raise ValueError if the attributes ask for an absurd number of tensors."""
        for count in {argument.count for argument in (*self.inputs, *self.outputs)} & attrs.keys():
            if attrs[count] > MAX_TENSORS:
                raise ValueError(f"it has {attrs[count]:,} inputs or outputs, and the limit is {MAX_TENSORS:,}")

    def _dtypes(self, argument: Argument, attrs: Mapping[str, Any]) -> list[DType]:
        for needed in (argument.count, argument.type):
            if needed in self.kinds and needed not in attrs:
                raise ValueError(f"it lacks the attribute {needed!r}")
        listed = attrs[argument.type] if argument.type in self.kinds else dtypes.as_dtype(argument.type)
        return (
            list(listed) if isinstance(listed, tuple) else [listed] * (attrs[argument.count] if argument.count else 1)
        )

    def output_dtypes(self, attrs: Mapping[str, Any]) -> dict[str, list[DType]]:
        """The dtypes of the tensors of each output."""
        self.check_counts(attrs)
        return {argument.name: self._dtypes(argument, attrs) for argument in self.outputs}


@functools.lru_cache(maxsize=4096)
def signature_of(op_type: str) -> Signature | None:
    """None for a type that TensorFlow does not have, or that the table leaves out."""
    if op_type not in _LINES:
        return None
    inputs, outputs, attrs = (part.split() for part in _LINES[op_type].split("|", 2))
    kinds, defaults = {}, {}
    for word in attrs:
        label, _, default = word.partition("=")
        name, kinds[label.partition(":")[0]] = label.split(":")
        if default:
            defaults[name] = _default(kinds[name], json.loads(default))
    return Signature(tuple(map(_argument, inputs[1:])), tuple(map(_argument, outputs)), kinds, defaults)


def _argument(word: str) -> Argument:
    name, _, rest = word.rpartition(":")
    count, _, type_name = rest.rpartition("*")
    return Argument(name, count, type_name)


def _default(kind: str, value: Any) -> Any:
    if kind.startswith("["):
        return tuple(_default(kind[1:-1], item) for item in value)
    if kind == "shape":
        return TensorShape(value and [None if size < 0 else size for size in value])
    if kind == "type":
        return next((dtype for dtype in dtypes.ALL if dtype.name == value), None)
    return value


def keywords_of(function: Callable[..., Any]) -> tuple[frozenset[str], bool]:
    """A function's keyword-only arguments, and whether it takes others too."""
    parameters = inspect.signature(function).parameters.values()
    named = frozenset(parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY)
    return named, any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


@functools.cache
def wanted_attrs(op_type: str) -> frozenset[str]:
    """Which of TensorFlow's attributes rayflow's op of this type has: those that its rule, kernel or samples name."""
    op_def, kernel, signature = OP_DEFS[op_type], KERNELS.get((op_type, "CPU")), signature_of(op_type)
    named, takes_others = keywords_of(op_def.outputs)
    wanted = {*named, *(kernel.keywords if kernel else ()), *_ATTRS_BY_EFFECT.get(op_def.effect, ())}
    wanted.update(key for sample in op_def.samples for key in sample.attrs)
    if signature is None:  # A user's own type.
        return frozenset(wanted)
    if takes_others:
        wanted.update(argument.type for argument in signature.outputs if argument.type not in signature.implied)
    return frozenset(signature.kinds).intersection(wanted)
