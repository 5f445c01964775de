"""Static shapes: TF1's `Dimension` and `TensorShape`, over plain tuples.

Shape rules work on the tuples (`Sizes`), where None is an unknown size or an unknown rank.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

Size: TypeAlias = int | None
Sizes: TypeAlias = tuple[Size, ...] | None

MAX_RANK = 32


def as_size(value: Any) -> Size:
    """The size for an integer, a Dimension or None."""
    if isinstance(value, Dimension):
        return value.value
    if value is None:
        return None
    try:
        size = int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)
    except TypeError:
        raise TypeError(f"A dimension must be an integer or None, not {value!r}.") from None
    if size < 0:
        raise ValueError(f"Dimension {size} must be >= 0. Use None for a size that is not known.")
    return size


def as_sizes(shape: Any) -> Sizes:
    """The sizes for anything that TF1 takes as a shape."""
    if shape is None:
        return None
    if isinstance(shape, TensorShape):
        return shape._sizes
    try:
        items = iter(shape)
    except TypeError:
        return (as_size(shape),)
    return tuple(map(as_size, items))


def is_known(sizes: Sizes) -> bool:
    """Whether the rank and every size are known."""
    return sizes is not None and None not in sizes


def element_count(sizes: Sizes) -> int | None:
    """The number of elements, if it is known."""
    return math.prod(sizes) if is_known(sizes) else None  # type: ignore[arg-type]


def compatible(first: Sizes, second: Sizes) -> bool:
    """Whether one tensor could have both shapes."""
    if first is None or second is None:
        return True
    return len(first) == len(second) and all(
        a is None or b is None or a == b for a, b in zip(first, second, strict=True)
    )


def merge(first: Sizes, second: Sizes) -> Sizes:
    """All that is known of a tensor that has both shapes."""
    if first is None or second is None:
        return second if first is None else first
    if first == second:
        return first
    if not compatible(first, second):
        raise ValueError(f"Shapes {show(first)} and {show(second)} are incompatible")
    return tuple(b if a is None else a for a, b in zip(first, second, strict=True))


def common(first: Sizes, second: Sizes) -> Sizes:
    """All that is known of a tensor that has one shape or the other."""
    if first is None or second is None or len(first) != len(second):
        return None
    return tuple(a if a == b else None for a, b in zip(first, second, strict=True))


def with_rank(sizes: Sizes, rank: int) -> tuple[Size, ...]:
    """The sizes of a tensor that must have this rank."""
    if sizes is None:
        return (None,) * rank
    if len(sizes) != rank:
        raise ValueError(f"Shape {show(sizes)} must have rank {rank}")
    return sizes


def broadcast(first: Sizes, second: Sizes) -> Sizes:
    """The shape of an elementwise result."""
    if first is None or second is None:
        return None
    if first == second:
        return first
    rank = max(len(first), len(second))
    sizes = []
    for a, b in zip((1,) * (rank - len(first)) + first, (1,) * (rank - len(second)) + second, strict=True):
        if a not in (1, None, b) and b not in (1, None):
            raise ValueError(f"Dimensions must be equal or 1 to broadcast, but are {a} and {b}")
        sizes.append(a if b == 1 or (b is None and a != 1) else b)
    return tuple(sizes)


def normalize_axis(axis: int, rank: int) -> int:
    """An axis counted from the front."""
    if not -rank <= axis < rank:
        raise ValueError(f"Axis {axis} is out of range for a tensor of rank {rank}")
    return int(axis) % rank


def show(sizes: Sizes) -> str:
    """A shape as TF1 prints it."""
    if sizes is None:
        return "<unknown>"
    return "(" + ", ".join("?" if size is None else str(size) for size in sizes) + (",)" if len(sizes) == 1 else ")")


def _on_sizes(function: Callable[[int, int], Any], wrap: bool) -> Callable[[Dimension, Any], Any]:
    """A method of Dimension whose answer is unknown when either side is."""

    def method(self: Dimension, other: Any) -> Any:
        try:
            size = as_size(other)
        except (TypeError, ValueError):
            return NotImplemented
        result = None if self.value is None or size is None else function(self.value, size)
        return Dimension(result) if wrap else result

    return method


def _arithmetic(function: Callable[[int, int], int]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _on_sizes(function, wrap=True), _on_sizes(lambda a, b: function(b, a), wrap=True)


class Dimension:
    """One size of a static shape. `value` is None where it is not known."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = as_size(value)

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv)
    __mod__, __rmod__ = _arithmetic(operator.mod)
    __eq__ = _on_sizes(operator.eq, wrap=False)  # type: ignore[assignment]
    __ne__ = _on_sizes(operator.ne, wrap=False)  # type: ignore[assignment]
    __lt__ = _on_sizes(operator.lt, wrap=False)
    __le__ = _on_sizes(operator.le, wrap=False)
    __gt__ = _on_sizes(operator.gt, wrap=False)
    __ge__ = _on_sizes(operator.ge, wrap=False)

    def __hash__(self) -> int:
        return hash(self.value)

    def __index__(self) -> int:
        if self.value is None:
            raise TypeError("This dimension is not known until the graph runs. Use tf.shape(x)[i] for it.")
        return self.value

    __int__ = __index__

    def __bool__(self) -> bool:
        return bool(self.value)

    def is_compatible_with(self, other: Any) -> bool:
        """Whether both could be the same size."""
        return compatible((self.value,), (as_size(other),))

    def assert_is_compatible_with(self, other: Any) -> None:
        """Raise ValueError unless both could be the same size."""
        if not self.is_compatible_with(other):
            raise ValueError(f"Dimensions {self} and {other} are not compatible")

    def merge_with(self, other: Any) -> Dimension:
        """The size that satisfies both."""
        self.assert_is_compatible_with(other)
        return Dimension(other if self.value is None else self.value)

    def __repr__(self) -> str:
        return f"Dimension({self.value})"

    def __str__(self) -> str:
        return "?" if self.value is None else str(self.value)


def dimension_value(dimension: Any) -> Any:
    """The integer or None that a Dimension holds. Anything else is returned as it is."""
    return dimension.value if isinstance(dimension, Dimension) else dimension


def dimension_at_index(shape: TensorShape, index: int) -> Dimension:
    """`shape[index]`."""
    return shape[index]


class TensorShape:
    """What is known of a tensor's shape before it runs."""

    __slots__ = ("_sizes",)

    def __init__(self, dims: Any) -> None:
        self._sizes: Sizes = as_sizes(dims)

    @property
    def ndims(self) -> int | None:
        """The rank, or None."""
        return None if self._sizes is None else len(self._sizes)

    rank = ndims

    @property
    def dims(self) -> list[Dimension] | None:
        """A Dimension for each axis, or None if the rank is not known."""
        return None if self._sizes is None else [Dimension(size) for size in self._sizes]

    _dims = dims  # TF1 programs are known to read it.

    def as_list(self) -> list[Size]:
        """An integer or None for each axis."""
        if self._sizes is None:
            raise ValueError("The rank of this shape is not known. Give the tensor one with set_shape.")
        return list(self._sizes)

    def __len__(self) -> int:
        return len(self.as_list())

    def __iter__(self) -> Iterator[Dimension]:
        return map(Dimension, self.as_list())

    def __bool__(self) -> bool:
        return self._sizes is not None

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            if self._sizes is not None:
                return TensorShape(self._sizes[key])
            start = key.start or 0
            bounded = key.stop is not None and key.stop >= 0 and start >= 0
            return TensorShape([None] * len(range(start, key.stop, key.step or 1)) if bounded else None)
        return Dimension(None if self._sizes is None else self._sizes[key])

    def num_elements(self) -> int | None:
        """The number of elements, or None."""
        return element_count(self._sizes)

    def is_fully_defined(self) -> bool:
        """Whether the rank and every size are known."""
        return is_known(self._sizes)

    def is_compatible_with(self, other: Any) -> bool:
        """Whether one tensor could have both shapes."""
        return compatible(self._sizes, as_sizes(other))

    def merge_with(self, other: Any) -> TensorShape:
        """All that is known of a tensor that has both shapes."""
        return TensorShape(merge(self._sizes, as_sizes(other)))

    def most_specific_compatible_shape(self, other: Any) -> TensorShape:
        """All that is known of a tensor that has one shape or the other."""
        return TensorShape(common(self._sizes, as_sizes(other)))

    def concatenate(self, other: Any) -> TensorShape:
        """These axes, then the other's."""
        sizes = as_sizes(other)
        return TensorShape(None if self._sizes is None or sizes is None else self._sizes + sizes)

    __add__ = concatenate

    def __radd__(self, other: Any) -> TensorShape:
        return TensorShape(other).concatenate(self)

    def with_rank(self, rank: int) -> TensorShape:
        """This shape, which must have this rank."""
        return TensorShape(with_rank(self._sizes, rank))

    def with_rank_at_least(self, rank: int) -> TensorShape:
        """This shape, which must not have a lower rank."""
        if self._sizes is not None and len(self._sizes) < rank:
            raise ValueError(f"Shape {self} must have rank at least {rank}")
        return self

    def with_rank_at_most(self, rank: int) -> TensorShape:
        """This shape, which must not have a higher rank."""
        if self._sizes is not None and len(self._sizes) > rank:
            raise ValueError(f"Shape {self} must have rank at most {rank}")
        return self

    def assert_has_rank(self, rank: int) -> None:
        """Raise ValueError if the rank is known to be another."""
        with_rank(self._sizes, rank)

    def assert_same_rank(self, other: Any) -> None:
        """Raise ValueError if the ranks are known to differ."""
        sizes = as_sizes(other)
        if sizes is not None:
            with_rank(self._sizes, len(sizes))

    def assert_is_compatible_with(self, other: Any) -> None:
        """Raise ValueError unless one tensor could have both shapes."""
        merge(self._sizes, as_sizes(other))

    def assert_is_fully_defined(self) -> None:
        """Raise ValueError unless the rank and every size are known."""
        if not self.is_fully_defined():
            raise ValueError(f"Shape {self} is not fully defined")

    def __eq__(self, other: object) -> bool:
        try:
            return self._sizes == as_sizes(other)
        except (TypeError, ValueError):
            return NotImplemented

    def __hash__(self) -> int:
        return hash(self._sizes)

    def __repr__(self) -> str:
        return f"TensorShape({self.dims})"

    def __str__(self) -> str:
        return show(self._sizes)


def unknown_along(sizes: Sizes, axis: int | None) -> Sizes:
    """The sizes, with that of one axis forgotten, or of none."""
    return sizes if sizes is None or axis is None else (*sizes[:axis], None, *sizes[axis + 1 :])
