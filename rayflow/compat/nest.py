"""What `tf.nest`, `contrib.framework.nest` and `python.util.nest` add to the graph's own functions."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from rayflow.graph import nest
from rayflow.graph.nest import flatten_up_to, is_nested

__all__ = [
    "assert_same_structure",
    "assert_shallow_structure",
    "flatten",
    "flatten_dict_items",
    "flatten_up_to",
    "flatten_with_joined_string_paths",
    "flatten_with_tuple_paths",
    "is_nested",
    "is_sequence",
    "map_structure",
    "map_structure_up_to",
    "map_structure_with_paths",
    "map_structure_with_tuple_paths",
    "pack_sequence_as",
    "yield_flat_paths",
]

is_sequence = is_nested


def _refuse_composites(expand_composites: bool) -> None:
    if expand_composites:
        raise NotImplementedError("rayflow lacks expand_composites. Use a SparseTensor's indices and values.")


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """The leaves. A dict's go in the order of its keys."""
    _refuse_composites(expand_composites)
    return nest.flatten(structure)


def pack_sequence_as(structure: Any, flat_sequence: Any, expand_composites: bool = False) -> Any:
    """`structure` with other leaves."""
    _refuse_composites(expand_composites)
    return nest.pack_sequence_as(structure, flat_sequence)


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False) -> None:
    """Raise ValueError if the two nest differently, and TypeError if only their containers' types differ."""
    _refuse_composites(expand_composites)
    nest.assert_same_structure(nest1, nest2, check_types)


def map_structure(
    func: Callable[..., Any], *structure: Any, check_types: bool = True, expand_composites: bool = False
) -> Any:
    """The first structure, with `func` of the corresponding leaves for each leaf."""
    _refuse_composites(expand_composites)
    if not structure:
        raise ValueError("map_structure needs at least one structure.")
    return nest.map_structure(func, *structure, check_types=check_types)


def assert_shallow_structure(shallow_tree: Any, input_tree: Any, check_types: bool = True) -> None:
    """Raise unless `input_tree` is `shallow_tree` with its leaves replaced by anything."""
    tops = nest.pack_sequence_as(shallow_tree, flatten_up_to(shallow_tree, input_tree))
    nest.assert_same_structure(tops, input_tree, check_types)


def map_structure_up_to(shallow_tree: Any, func: Callable[..., Any], *inputs: Any, check_types: bool = True) -> Any:
    """`map_structure` that takes for leaves whatever stands where `shallow_tree` has them."""
    for tree in inputs:
        assert_shallow_structure(shallow_tree, tree, check_types)
    return nest.fill(shallow_tree, map(func, *[flatten_up_to(shallow_tree, tree) for tree in inputs]))


def yield_flat_paths(structure: Any) -> Iterator[tuple[Any, ...]]:
    """For each leaf, the keys, field names and positions that lead to it."""
    if not is_nested(structure):
        yield ()
        return
    children = nest.children(structure)
    if isinstance(structure, Mapping):
        steps = nest.children({key: key for key in structure})
    else:
        steps = list(getattr(structure, "_fields", range(len(children))))
    for step, child in zip(steps, children, strict=True):
        yield from ((step, *path) for path in yield_flat_paths(child))


def flatten_with_tuple_paths(structure: Any) -> list[tuple[tuple[Any, ...], Any]]:
    """(path, leaf) for each leaf."""
    leaves = nest.flatten(structure)
    return list(zip(yield_flat_paths(structure), leaves, strict=True))


def flatten_with_joined_string_paths(structure: Any, separator: str = "/") -> list[tuple[str, Any]]:
    """(path as text, leaf) for each leaf."""
    return [(separator.join(map(str, path)), leaf) for path, leaf in flatten_with_tuple_paths(structure)]


def map_structure_with_tuple_paths(func: Callable[..., Any], *structure: Any, check_types: bool = True) -> Any:
    """`map_structure`, with each leaf's path as the first argument."""
    paths = yield_flat_paths(structure[0])
    return map_structure(lambda *leaves: func(next(paths), *leaves), *structure, check_types=check_types)


def map_structure_with_paths(func: Callable[..., Any], *structure: Any, check_types: bool = True) -> Any:
    """`map_structure`, with each leaf's path, as text, as the first argument."""
    return map_structure_with_tuple_paths(
        lambda path, *leaves: func("/".join(map(str, path)), *leaves), *structure, check_types=check_types
    )


def flatten_dict_items(dictionary: Mapping[Any, Any]) -> dict[Any, Any]:
    """A dict whose keys and values nest alike, with an item for each leaf. Such as a `feed_dict`."""
    flat = {}
    for keys, values in dictionary.items():
        for key, value in zip(nest.flatten(keys), flatten_up_to(keys, values), strict=True):
            if key in flat:
                raise ValueError(f"The key {key!r} occurs twice.")
            flat[key] = value
    return flat
