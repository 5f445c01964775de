"""Loops that start in NumPy, and are compiled once they have taken long enough to repay it.

A loop is written once, as NumPy code. Its compiled form comes from running that code on stand-ins, so both do the
same operations in the same order and give the same bits, and it does not matter when one takes over. Whatever
cannot be compiled in that way stays with NumPy.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

# What a compiled form takes for granted: the type, dtype, shape and strides of each argument.
_Signature: TypeAlias = tuple[Any, ...]
_Plan: TypeAlias = Callable[[tuple[Any, ...]], Any]

# The operands and temporaries of one block stay in the processor's cache.
_BLOCK = 16_384
_MAX_SIGNATURES = 1024
_MAX_EXAMPLES = 64
_SECONDS_FOR_A_TRIP = 2e-7
_NUMPY_VALUES = (np.ndarray, np.generic)


class Budget:
    """When the process may stop to compile.

    Args:
        wait: Seconds from the first loop until any is compiled. A short script has ended by then.
        worth: Seconds that NumPy must have spent on a loop, with arguments of one signature.
        patience: Each second of compiling puts the next off by so many, which bounds its share of the time.
    """

    def __init__(self, wait: float = 0.5, worth: float = 0.001, patience: float = 4.0) -> None:
        self._wait, self._worth, self._patience = wait, worth, patience
        self._not_before: float | None = None

    def allows(self, spent: float, now: float) -> bool:
        """Whether a loop that has taken `spent` seconds may be compiled."""
        if self._not_before is None:
            self._not_before = now + self._wait
        return spent >= self._worth and now >= self._not_before

    def charge(self, seconds: float) -> None:
        """Account for time spent on compiling."""
        self._not_before = (self._not_before or 0.0) + seconds * self._patience


budget = Budget()
# The loops that belong to kernels, and not to one program.
shared_loops: list[Tiers] = []


class Accelerator(NamedTuple):
    """How the loops run on the arrays of another device."""

    # `in_place(loop, *arguments)`, for a `HotLoop`.
    in_place: Callable[..., None]
    # Takes the arguments of a `HotRows`.
    on_rows: Callable[..., None]


# By the type of its arrays.
accelerators: dict[type, Accelerator] = {}


class Tiers:
    """What is known of a loop for each signature of its arguments: the time that NumPy took, or a compiled form."""

    # The function of `native/plans.py` that makes compiled forms.
    planner: str
    # How many calls' worth of time it takes to make one, beyond the compiling.
    trial_calls = 0

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """Start again from NumPy."""
        self._plans: dict[_Signature, _Plan | None] = {}
        self._spent: dict[_Signature, float] = {}
        # For the latest compiled forms, a quicker way to find them than by signature.
        self._examples: list[Any] = []
        self._recognize: Callable[[tuple[Any, ...]], _Plan | None] = _unrecognized

    def __getstate__(self) -> dict[str, Any]:
        """Compiled code stays in its process."""
        return vars(self) | vars(Tiers())

    def run(self, function: _Plan, arguments: tuple[Any, ...]) -> Any:
        """Call `function` or its compiled form."""
        signature = tuple(
            [(type(x), x.dtype, x.shape, x.strides) if isinstance(x, _NUMPY_VALUES) else x for x in arguments]
        )
        return self.run_as(signature, function, arguments)

    def run_as(self, signature: _Signature, function: _Plan, arguments: tuple[Any, ...]) -> Any:
        """The same, for arguments that have this signature."""
        if signature in (plans := self._plans):
            return (plans[signature] or function)(arguments)
        start = perf_counter()
        results = function(arguments)
        self.note(signature, perf_counter() - start, function, arguments, results)
        return results

    def note(self, signature: _Signature, seconds: float, function: _Plan, arguments: Any, results: Any) -> None:
        """Count the time of a call. Compile it if that is due."""
        if len(self._spent) >= _MAX_SIGNATURES:
            self.forget()
        # The first call counts for nothing, since it may be the only one.
        spent = self._spent[signature] = self._spent.get(signature, -seconds) + seconds
        if budget.allows(spent - self.trial_calls * seconds, now := perf_counter()):
            from rayflow.kernels.native import plans, recognition

            plan = self._plans[signature] = plans.attempt(getattr(plans, self.planner), function, arguments, results)
            if plan:
                self._examples = [(recognition.Example(arguments), plan), *self._examples[: _MAX_EXAMPLES - 1]]
                self._recognize = recognition.recognizer(self._examples)
            budget.charge(perf_counter() - now)


def _unrecognized(arguments: tuple[Any, ...]) -> None:
    return None


def positions(array: Any) -> Sequence[Any]:
    """Subscripts of the first axis that cover `array`."""
    if array.size <= _BLOCK or not isinstance(array, np.ndarray):
        return (...,)
    rows = max(1, _BLOCK * len(array) // array.size)
    return [slice(start, start + rows) for start in range(0, len(array), rows)]


class HotLoop(Tiers):
    """A decorator for an elementwise loop, over `for at in positions(array)`, that changes arrays in place.

    The arrays that it changes have one shape, and overlap no other argument. Arguments that are not NumPy's, such
    as flags, must be hashable: the loop is compiled for each value of them.
    """

    planner = "in_place"

    def __init__(self, loop: Callable[..., None]) -> None:
        super().__init__()
        self._function = lambda arguments: loop(*arguments)
        functools.update_wrapper(self, loop)
        shared_loops.append(self)

    def __reduce__(self) -> Any:
        return self.__qualname__  # type: ignore[attr-defined]

    def __call__(self, *arguments: Any) -> None:
        if plan := self._recognize(arguments):
            plan(arguments)
        elif isinstance(arguments[0], np.ndarray):
            self.run(self._function, arguments)
        elif self.planner == "in_place" and (accelerator := accelerators.get(type(arguments[0]))):
            accelerator.in_place(self.__wrapped__, *arguments)  # type: ignore[attr-defined]
        else:
            self._function(arguments)


class HotProduct(HotLoop):
    """A decorator for `products.multiply`."""

    planner = "product"
    trial_calls = 12


class HotRows(HotLoop):
    """A decorator for a loop that applies an elementwise rule to some rows of matrices, one index after the other.

    It takes a vector of valid indices, the rule, how many matrices there are, and then the rule's arguments: those
    matrices, which are contiguous; one more, with a row for each index; and scalars. One compiled form serves any
    number of indices, since that seldom stays the same.
    """

    planner = "on_rows"

    def __call__(self, indices: Any, rule: Callable[..., None], count: int, *operands: Any) -> None:  # type: ignore[override]
        if accelerator := accelerators.get(type(indices)):
            return accelerator.on_rows(indices, rule, count, *operands)
        operands = (*operands[:count], np.ascontiguousarray(operands[count]), *operands[count + 1 :])
        signature = (rule, operands[0].shape[1], *[(type(x), x.dtype) for x in operands])
        return self.run_as(signature, self._function, (np.ascontiguousarray(indices, np.int64), rule, count, *operands))


@HotLoop
def copy(target: Any, source: Any) -> None:
    """`target[...] = source`, for arrays that do not overlap."""
    target[...] = source


class FusedOps(Tiers):
    """Runs a generated function of elementwise ops. There is one for each such function in a program."""

    planner = "with_results"

    def __call__(self, function: Callable[..., Any], *arguments: Any) -> Any:
        plan = self._recognize(arguments)
        return plan(arguments) if plan else self.run(function, arguments)


class ScalarTrips(Tiers):
    """Takes a `while` over scalars further, once it is hot. The generated loop calls it every `INTERVAL` trips."""

    INTERVAL = 64
    planner = "repeated"

    def __init__(self, carried: int) -> None:
        super().__init__()
        self._carried = carried

    def __call__(self, trip: Callable[..., Any], *arguments: Any) -> Sequence[Any]:
        signature = tuple([(x.dtype, x.shape) for x in arguments])
        if plan := self._plans.get(signature):
            return plan(arguments)
        if signature not in self._plans:
            self.note(signature, _SECONDS_FOR_A_TRIP * self.INTERVAL, trip, arguments, ())
        return arguments[: self._carried]
