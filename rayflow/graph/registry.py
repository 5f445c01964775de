"""What the graph knows about each type of op."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from rayflow.graph import dtypes
from rayflow.graph.dtypes import DType
from rayflow.graph.shapes import Sizes

if TYPE_CHECKING:
    from rayflow.graph.tensors import Tensor

OutputSpec: TypeAlias = tuple[DType, Sizes]
Gradient: TypeAlias = Callable[..., Any]


class Effect(enum.Enum):
    """What running an op does besides computing its outputs. The compiler's liberties follow from it."""

    PURE = "may be folded, and shared with its twin"
    STATEFUL = "runs once for each time that it is reached"
    RANDOM = "stateful, and its count is state; it has the attributes `seed` (the graph's) and `seed2` (its own)"
    READS = "reads a Variable, so it goes before the writes that it does not depend on"
    WRITES = "changes a Variable, so it goes as late as it can"
    RESOURCE = "names a piece of state on a device, and its kernel creates that"


class Sample:
    """Inputs and attributes on which the registry's tests try an op.

    A tuple stands for random values of that shape, in each float dtype. Anything else is used as it is.
    """

    def __init__(self, *inputs: Any, between: tuple[float, float] = (-1.0, 1.0), **attrs: Any) -> None:
        self.inputs = inputs
        self.between = between
        self.attrs = attrs


@dataclass(frozen=True)
class OpDef:
    """One type of op. `define_op` explains the fields."""

    type: str
    slots: tuple[str, ...]
    types: frozenset[DType]
    outputs: Callable[..., Sequence[OutputSpec]]
    gradient: Gradient | None
    effect: Effect
    blocking: bool
    costly: bool
    elementwise: bool
    keeps_sparse: bool
    static_value: Callable[..., Any] | None
    samples: Sequence[Sample]

    def slots_for(self, count: int) -> tuple[str, ...]:
        """The kind of each of `count` inputs."""
        slots = self.slots
        for at, slot in enumerate(slots):
            if slot.endswith("*"):
                slots = slots[:at] + (slot[:-1],) * (count - len(slots) + 1) + slots[at + 1 :]
        if len(slots) != count:
            raise TypeError(f"A {self.type} op takes {len(slots)} inputs, but was given {count}.")
        return slots


OP_DEFS: dict[str, OpDef] = {}
USER_GRADIENTS: dict[str, Gradient] = {}


def no_gradient(op: Any, *gradients: Any) -> list[None]:
    """The gradient of an op whose outputs do not vary smoothly with its inputs."""
    return [None] * len(op.inputs)


def define_op(
    op_type: str,
    inputs: str = "",
    *,
    types: frozenset[DType] = dtypes.ALL,
    shape: Callable[..., Sizes] | None = None,
    dtype: DType | str | None = None,
    outputs: Callable[..., Sequence[OutputSpec]] | None = None,
    gradient: Gradient | None = no_gradient,
    effect: Effect = Effect.PURE,
    blocking: bool = False,
    costly: bool = False,
    elementwise: bool = False,
    keeps_sparse: bool = False,
    static_value: Callable[..., Any] | None = None,
    samples: Sequence[Sample] = (),
) -> None:
    """Add a type of op, under TensorFlow's name for it. Types of rayflow's own start with an underscore.

    Args:
        op_type: The name.
        inputs: A word for each input. `T` is one of `types`, the same for every `T`. `var` is a Variable of
            that dtype, itself and not its value. `index` is int32 or int64, `any` is anything, and a dtype's
            name is that dtype. One word may end in `*`, for any number of such inputs.
        types: The dtypes that `T` may be.
        shape: For an op of one output, `shape(*input_tensors, **attrs)`. It raises ValueError on a misfit.
        dtype: That output's dtype, or the attribute that holds it. By default `T`.
        outputs: In place of `shape` and `dtype`, a rule that gives (dtype, sizes) for each output.
            An op with neither rule has no output.
        gradient: `gradient(op, *output_gradients)` gives a tensor or None for each input. The gradient of an
            output that nothing used is None. With `gradient=None`, differentiating the op is an error.
        effect: See `Effect`.
        blocking: It may wait for another op, even one of the same step, so the program is cut around it.
        costly: It runs for long enough that tensors bound for other devices should leave first.
        elementwise: Each element of its output follows from the same element of its inputs, once broadcast.
        keeps_sparse: Its gradient function accepts IndexedSlices.
        static_value: `static_value(*input_tensors, **attrs)` gives the output before a run, or None.
        samples: See `Sample`.
    """
    slots = tuple(inputs.split())
    typed_input = next((at for at, slot in enumerate(slots) if slot in ("T", "T*", "var")), 0)

    def one_output(*tensors: Tensor, **attrs: Any) -> list[OutputSpec]:
        if shape is None:
            return []
        result = attrs[dtype] if isinstance(dtype, str) else dtype or tensors[typed_input].dtype
        return [(result, shape(*tensors, **attrs))]

    if shape is not None:
        one_output.__wrapped__ = shape  # type: ignore[attr-defined]  # Its signature tells which attributes it takes.
    if op_type in OP_DEFS:
        raise KeyError(f"The op type {op_type!r} is already defined.")
    OP_DEFS[op_type] = OpDef(
        op_type, slots, types, outputs or one_output, gradient, effect,
        blocking, costly, elementwise, keeps_sparse, static_value, samples,
    )  # fmt: skip


def check_dtypes(op_def: OpDef, slots: Sequence[str], inputs: Sequence[Tensor]) -> None:
    """Raise TypeError unless each input has a dtype that its slot allows."""
    shared = None
    for slot, tensor in zip(slots, inputs, strict=True):
        if slot in ("T", "var"):
            allowed = op_def.types
            shared = tensor if shared is None else shared
            if tensor.dtype is not shared.dtype:
                raise TypeError(
                    f"The inputs of {op_def.type} must have one dtype, but {shared.name} is {shared.dtype.name} "
                    f"and {tensor.name} is {tensor.dtype.name}. Convert one with tf.cast."
                )
        else:
            allowed = _SLOT_DTYPES[slot]
        if tensor.dtype not in allowed:
            raise TypeError(
                f"{op_def.type} cannot take {tensor.name}, which is {tensor.dtype.name}. "
                f"Use tf.cast to make it one of: {', '.join(sorted(dtype.name for dtype in allowed))}."
            )


_SLOT_DTYPES: Mapping[str, frozenset[DType]] = {"index": dtypes.INDICES, "any": dtypes.ALL} | {
    dtype.name: frozenset({dtype}) for dtype in dtypes.ALL
}
# The words for inputs that are values.
SLOT_WORDS = frozenset({"T", "index", "any", *(dtype.name for dtype in dtypes.VALUES)})


class RegisterGradient:
    """A decorator that names a gradient function, for `Graph.gradient_override_map` to select."""

    def __init__(self, op_type: str) -> None:
        if not isinstance(op_type, str):
            raise TypeError(f"op_type must be a string, not {op_type!r}.")
        self._op_type = op_type

    def __call__(self, f: Gradient) -> Gradient:
        built_in = OP_DEFS.get(self._op_type)
        if self._op_type in USER_GRADIENTS or (built_in and built_in.gradient not in (None, no_gradient)):
            raise KeyError(f"A gradient named {self._op_type!r} is already registered. Choose another name.")
        USER_GRADIENTS[self._op_type] = f
        return f


def NotDifferentiable(op_type: str) -> None:  # noqa: N802
    """Register `op_type` as a gradient that is None for every input."""
    RegisterGradient(op_type)(no_gradient)


NoGradient = NotDifferentiable
