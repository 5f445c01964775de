"""Adding ops, kernels and types of device. docs/extending.md has an example of each."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from rayflow.actors import loading
from rayflow.graph import dtypes, shapes
from rayflow.graph.registry import OP_DEFS, SLOT_WORDS, Effect, OutputSpec, define_op
from rayflow.graph.tensors import Tensor
from rayflow.kernels import device_types
from rayflow.kernels.device_types import DEVICE_TYPES, DeviceType
from rayflow.kernels.registry import ASYNCHRONOUS, KERNELS, kernel, share_kernels
from rayflow.kernels.user_kernels import UserKernel
from rayflow.ops.build import make_op

__all__ = ["DeviceType", "register_device_type", "register_kernel", "register_op", "reuse_cpu_kernels"]

_Function = TypeVar("_Function", bound=Callable[..., Any])
_users_ops: set[str] = set()


def register_op(
    op_type: str,
    inputs: str = "T",
    *,
    outputs: Callable[..., Sequence[tuple[Any, Any]]] | None = None,
    gradient: Callable[..., Any] | None = None,
    types: Sequence[Any] | None = None,
    stateful: bool = False,
) -> Callable[..., Any]:
    """Add a type of op, or replace one that was added in this way.

    Args:
        op_type: Its name, such as `ZeroOut`.
        inputs: A word for each input: `T` for a dtype that all the `T`s share, `index` for int32 or int64, `any`,
            or the name of a dtype. One word may end in `*`, for any number of such inputs.
        outputs: The shape rule. `outputs(*input_tensors, **attrs)` gives a pair (dtype, shape) for each output, and
            raises ValueError for inputs that do not fit. By default there is one output, like the first input.
        gradient: `gradient(op, *output_gradients)` gives a tensor or None for each input.
        types: The dtypes that `T` may be. By default, any.
        stateful: It has effects, so two ops with the same inputs are never merged.

    Returns:
        A function `(*inputs, name=None, **attrs)` that adds such an op to the graph. It returns the output, a tuple
        if there are several, or the op if there are none.
    """
    if not isinstance(op_type, str) or not re.fullmatch(r"[A-Z][A-Za-z0-9_]*", op_type):
        raise ValueError(f"An op's type is a name that starts with a capital, such as 'ZeroOut', not {op_type!r}.")
    if op_type in OP_DEFS and op_type not in _users_ops:
        raise ValueError(f"rayflow has an op of type {op_type}. Choose another name.")
    words = inputs.split()
    if inputs.count("*") > 1 or not {word.removesuffix("*") for word in words} <= SLOT_WORDS:
        raise ValueError(f"Cannot read the inputs {inputs!r}. The words are {', '.join(sorted(SLOT_WORDS))}.")
    if outputs is None and not words:
        raise ValueError(f"{op_type} has no inputs, so it needs a rule for its `outputs`.")
    allowed = dtypes.VALUES if types is None else frozenset(map(dtypes.as_dtype, types))

    def infer(*tensors: Tensor, **attrs: Any) -> list[OutputSpec]:
        specs = outputs(*tensors, **attrs) if outputs else [(tensors[0].dtype, tensors[0].shape)]
        if not isinstance(specs, (list, tuple)) or not all(type(spec) in (list, tuple) for spec in specs):
            raise TypeError(f"The shape rule of {op_type} must return a list of (dtype, shape), not {specs!r}.")
        return [(dtypes.as_dtype(dtype), shapes.as_sizes(shape)) for dtype, shape in specs]

    def build(*values: Any, name: str | None = None, **attrs: Any) -> Any:
        op = make_op(op_type, *values, name=name, **attrs)
        return op.outputs[0] if len(op.outputs) == 1 else tuple(op.outputs) or op

    OP_DEFS.pop(op_type, None)
    effect = Effect.STATEFUL if stateful else Effect.PURE
    define_op(op_type, inputs, types=allowed, outputs=infer, gradient=gradient, effect=effect, costly=True)
    _users_ops.add(op_type)
    return build


def register_kernel(
    op_type: str, device_type: str = "CPU", *, asynchronous: bool = False, host_inputs: Sequence[int] = ()
) -> Callable[[_Function], _Function]:
    """A decorator for the function that runs an op on a type of device.

    The function takes the op's inputs as arrays, and as keyword-only arguments any of the op's attributes and `xp`,
    the device's array module. It returns the output, or a tuple if there are several.

    Args:
        asynchronous: It returns a `concurrent.futures.Future` of that, and the rest of the step goes on meanwhile.
        host_inputs: The positions of the inputs, such as axes and sizes, that it wants as NumPy's arrays.
    """
    _check_known([op_type], device_type)
    if device_type == "CPU" and op_type not in _users_ops:
        raise ValueError(f"The CPU kernel of {op_type} cannot be replaced. Register an op of your own.")
    op_def = OP_DEFS[op_type]
    if "var" in op_def.slots or op_def.effect not in (Effect.PURE, Effect.STATEFUL):
        raise ValueError(f"{op_type} uses rayflow's own state. Give it a kernel with reuse_cpu_kernels.")

    def register(function: _Function) -> _Function:
        wrapper = UserKernel(function, op_type, device_type)
        run = wrapper.run_asynchronously if asynchronous else wrapper.run
        kernel(op_type, device_type=device_type, many=True, host_inputs=host_inputs, from_user=True)(run)
        if asynchronous:
            ASYNCHRONOUS.add(op_type)
        return function

    return register


def reuse_cpu_kernels(device_type: str, *op_types: str, host_inputs: Sequence[int] = ()) -> None:
    """Let a device type whose arrays and `xp` behave like NumPy's run the CPU's kernels of these ops."""
    _check_known(op_types, device_type)
    if lacking := [op_type for op_type in op_types if (op_type, "CPU") not in KERNELS]:
        raise ValueError(f"There is no CPU kernel for {', '.join(lacking)}.")
    share_kernels(device_type, op_types, host_inputs)


def register_device_type(device_type: DeviceType) -> None:
    """Give the sessions that open from now on devices of this type. It replaces an earlier one of its name."""
    device_types.register_device_type(device_type)
    loading.ACTOR_SETUP.append(functools.partial(device_types.register_device_type, device_type))


def _check_known(op_types: Sequence[str], device_type: str) -> None:
    if device_type not in DEVICE_TYPES:
        raise ValueError(f"The device types are {', '.join(DEVICE_TYPES)}. Register {device_type!r} first.")
    for op_type in op_types:
        if op_type not in OP_DEFS:
            raise ValueError(f"There is no op of type {op_type!r}. Call register_op first.")
    DEVICE_TYPES[device_type].load_kernels()
