"""Lists, tuples, named tuples and dicts, nested to any depth up to a limit. Dicts go in the order of their keys."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence
from typing import Any

MAX_DEPTH = 100


def is_nested(value: Any) -> bool:
    """Whether `value` is a container, and not a leaf."""
    return isinstance(value, (list, tuple, Mapping, MappingView))


def _keys(mapping: Mapping[Any, Any]) -> list[Any]:
    try:
        return sorted(mapping)
    except TypeError:  # Tensors and mixed types have no order.
        return list(mapping)


def children(structure: Any) -> list[Any]:
    """The items of one container."""
    return [structure[key] for key in _keys(structure)] if isinstance(structure, Mapping) else list(structure)


def rebuild(structure: Any, items: Sequence[Any]) -> Any:
    """A container like `structure` that holds `items` in place of its children."""
    kind: Any = type(structure)
    if isinstance(structure, Mapping):
        by_key = dict(zip(_keys(structure), items, strict=True))
        pairs = [(key, by_key[key]) for key in structure]
        return kind(structure.default_factory, pairs) if isinstance(structure, defaultdict) else kind(pairs)
    if isinstance(structure, MappingView):
        return list(items)
    return kind(*items) if hasattr(structure, "_fields") else kind(items)


def flatten(structure: Any) -> list[Any]:
    """The leaves."""
    leaves: list[Any] = []

    def visit(item: Any, depth: int) -> None:
        if not is_nested(item):
            leaves.append(item)
            return
        if depth == MAX_DEPTH:
            raise ValueError(f"Lists, tuples and dicts may nest {MAX_DEPTH} deep. Does this one contain itself?")
        for child in children(item):
            visit(child, depth + 1)

    visit(structure, 0)
    return leaves


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any]) -> Any:
    """`structure` with other leaves."""
    count = len(flatten(structure))
    if count != len(flat_sequence):
        raise ValueError(f"The structure has {count} leaves, but {len(flat_sequence)} values were given for it.")
    return fill(structure, iter(flat_sequence))


def fill(structure: Any, leaves: Iterator[Any]) -> Any:
    """`structure` with its leaves taken from an iterator."""
    if not is_nested(structure):
        return next(leaves)
    return rebuild(structure, [fill(child, leaves) for child in children(structure)])


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    """Raise ValueError if the two nest differently, and TypeError if only their containers' types differ."""
    if not is_nested(nest1) and not is_nested(nest2):
        return
    same = is_nested(nest1) and is_nested(nest2) and len(nest1) == len(nest2)
    if same and (isinstance(nest1, Mapping) or isinstance(nest2, Mapping)):
        same = isinstance(nest1, Mapping) and isinstance(nest2, Mapping) and set(nest1) == set(nest2)
    if not same:
        raise ValueError(f"The two structures do not nest alike: {nest1!r} and {nest2!r}.")
    if check_types and isinstance(nest1, list) != isinstance(nest2, list):
        raise TypeError(f"One structure has a {type(nest1).__name__} where the other has a {type(nest2).__name__}.")
    for first, second in zip(children(nest1), children(nest2), strict=True):
        assert_same_structure(first, second, check_types)


def map_structure(func: Callable[..., Any], *structure: Any, check_types: bool = True) -> Any:
    """The first structure, with `func` of the corresponding leaves for each leaf."""
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types)
    return fill(structure[0], map(func, *map(flatten, structure)))


def flatten_up_to(shallow_tree: Any, input_tree: Any) -> list[Any]:
    """The parts of `input_tree` that stand where `shallow_tree` has leaves."""
    if not is_nested(shallow_tree):
        return [input_tree]
    if not is_nested(input_tree) or len(input_tree) != len(shallow_tree):
        raise ValueError(f"{input_tree!r} does not have the structure of {shallow_tree!r}.")
    pairs = zip(children(shallow_tree), children(input_tree), strict=True)
    return [leaf for shallow, deep in pairs for leaf in flatten_up_to(shallow, deep)]
