"""Loops over the first axis of tensors: `map_fn`, `scan`, `foldl` and `foldr`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rayflow.graph import nest, shapes
from rayflow.graph.composites import Composite
from rayflow.graph.defaults import name_scope
from rayflow.graph.specs import TensorSpec
from rayflow.graph.tensors import Tensor, sizes_of
from rayflow.ops import array
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.callables import documented
from rayflow.ops.control.loops import while_loop
from rayflow.ops.control.tensor_array import TensorArray


class _Rows:
    """The rows of a structure of tensors that have equally many."""

    def __init__(self, fn: Any, elems: Any) -> None:
        if not callable(fn):
            raise TypeError(f"fn must be callable, not {fn!r}.")
        self.tensors = [convert_to_tensor(leaf, name="elem") for leaf in nest.flatten(elems)]
        self._structure = elems
        self.static_count: int | None = None
        for tensor in self.tensors:
            sizes = sizes_of(tensor)
            if sizes == ():
                raise ValueError(
                    f"elems must have rows, and {tensor.name} is a scalar. A list counts as several tensors."
                )
            (self.static_count,) = shapes.with_rank(shapes.merge((self.static_count,), sizes and sizes[:1]), 1)
        self.count = array.shape(self.tensors[0])[0] if self.static_count is None else self.static_count
        self._arrays = [TensorArray(tensor.dtype, self.count).unstack(tensor) for tensor in self.tensors]

    def read(self, index: Any) -> Any:
        return nest.pack_sequence_as(self._structure, [rows.read(index) for rows in self._arrays])


def _stacked(structure: Any, arrays: list[TensorArray]) -> Any:
    return nest.pack_sequence_as(structure, [rows.stack() for rows in arrays])


def _leaves_like(structure: Any, result: Any, what: str) -> list[Any]:
    try:
        nest.assert_same_structure(structure, result, check_types=False)
    except ValueError as error:
        raise ValueError(f"fn must return the structure of {what}. {error}") from None
    return nest.flatten(result)


def _written(arrays: list[TensorArray], index: Any, values: list[Any]) -> list[TensorArray]:
    return [rows.write(index, value) for rows, value in zip(arrays, values, strict=True)]


def _for_results(kind: Any, count: Any, infer_shape: bool) -> TensorArray:
    """An empty array for results that a dtype or a TensorSpec describes."""
    dtype, shape = (kind.dtype, kind.shape) if isinstance(kind, TensorSpec) else (kind, None)
    return TensorArray(dtype, count, infer_shape=infer_shape, element_shape=shape)


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Any = None,
) -> Any:
    """`fn` of each row of `elems`, stacked. `dtype` gives the results' dtypes and structure where they differ."""
    with name_scope(name, "map", nest.flatten(elems)):
        rows = _Rows(fn, elems)
        dtype = dtype if fn_output_signature is None else fn_output_signature
        if dtype is None:
            dtype = nest.pack_sequence_as(elems, [tensor.dtype for tensor in rows.tensors])

        def body(index: Tensor, arrays: list[TensorArray]) -> Any:
            return index + 1, _written(arrays, index, _leaves_like(dtype, fn(rows.read(index)), "dtype, or else elems"))

        empty = [_for_results(kind, rows.count, infer_shape) for kind in nest.flatten(dtype)]
        _, arrays = while_loop(
            lambda index, _: index < rows.count, body, (0, empty), None, parallel_iterations or 10, back_prop
        )
        return _stacked(dtype, arrays)


def _accumulate(
    fn: Callable[[Any, Any], Any], rows: _Rows, initializer: Any, reverse: bool, keep: bool | None, **options: Any
) -> tuple[Any, list[Tensor], list[TensorArray]]:
    """The accumulator's structure and last value, and all its values unless `keep`, their infer_shape, is None."""

    def position(step: Any) -> Any:
        return rows.count - 1 - step if reverse else step

    structure = rows.read(position(0)) if initializer is None else initializer
    start: list[Any] = [x if isinstance(x, Composite) else convert_to_tensor(x) for x in nest.flatten(structure)]
    kept = []
    if keep is not None:
        for tensor in start:
            kept.append(
                TensorArray(tensor.dtype, rows.count, infer_shape=keep, element_shape=tensor.shape if keep else None)
            )
        if initializer is None:
            kept = _written(kept, position(0), start)

    def body(step: Tensor, values: list[Tensor], arrays: list[TensorArray]) -> Any:
        result = fn(nest.pack_sequence_as(structure, values), rows.read(position(step)))
        values = _leaves_like(structure, result, "initializer, or else elems")
        return step + 1, values, _written(arrays, position(step), values) if arrays else []

    first = 1 if initializer is None else 0
    _, last, kept = while_loop(lambda step, *_: step < rows.count, body, (first, start, kept), **options)
    return structure, last, kept


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Every value of `accumulator = fn(accumulator, row)`, stacked. It starts as `initializer`, or the first row."""
    with name_scope(name, "scan", nest.flatten(elems)):
        rows = _Rows(fn, elems)
        structure, _, arrays = _accumulate(
            fn, rows, initializer, reverse, infer_shape, parallel_iterations=parallel_iterations, back_prop=back_prop
        )
        return _stacked(structure, arrays)


def _fold(default_name: str, reverse: bool, doc: str) -> Callable[..., Any]:
    def fold(
        fn: Callable[[Any, Any], Any],
        elems: Any,
        initializer: Any = None,
        parallel_iterations: int = 10,
        back_prop: bool = True,
        swap_memory: bool = False,
        name: str | None = None,
    ) -> Any:
        with name_scope(name, default_name, nest.flatten(elems)):
            options: dict[str, Any] = {"parallel_iterations": parallel_iterations, "back_prop": back_prop}
            structure, last, _ = _accumulate(fn, _Rows(fn, elems), initializer, reverse, None, **options)
            return nest.pack_sequence_as(structure, last)

    return documented(fold, default_name, doc)


foldl = _fold("foldl", False, "The last value of `scan`, without keeping the others.")
foldr = _fold("foldr", True, "The last value of `scan` from the last row to the first, without keeping the others.")
