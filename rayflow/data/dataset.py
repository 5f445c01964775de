"""`tf.data.Dataset`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from rayflow.data import iterator, structure, windows
from rayflow.data.arguments import batch_arguments, padded_shape, padding, paths, scalar
from rayflow.data.building import Builder, Recipe
from rayflow.data.generators import GeneratorSource
from rayflow.data.options import Options
from rayflow.data.structure import Component, HasElements, Structure
from rayflow.graph import dtypes, nest
from rayflow.graph.defaults import get_default_graph, name_scope
from rayflow.graph.regions import Region
from rayflow.graph.tensors import Tensor
from rayflow.kernels.datasets.prefetching import AUTOTUNE
from rayflow.kernels.driver import DriverFunction
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.control.functions import trace_function
from rayflow.ops.random import seed_attrs

_LARGEST = 2**63 - 1


class Dataset(HasElements):
    """A sequence of elements, each a tensor or a nest of them, to be read through an iterator.

    A function that is given to a method is called once, with tensors that stand for any element. An element that is
    a tuple is passed as several arguments. `deterministic=False` is accepted, and the order is kept all the same.
    """

    def __init__(self, recipe: Recipe, element: Structure) -> None:
        self._recipe, self._structure = recipe, element

    def __repr__(self) -> str:
        return f"<{type(self).__name__} shapes: {self.output_shapes}, types: {self.output_types}>"

    def __iter__(self) -> Any:
        raise RuntimeError("A dataset has no values until a session runs. Run make_one_shot_iterator().get_next().")

    # Sources

    @staticmethod
    def from_tensors(tensors: Any, name: str | None = None) -> Dataset:
        """One element."""
        with name_scope("normalize_element"):
            element, components = structure.taken_apart(tensors)
        return Dataset(Recipe("TensorDataset", components, name), element)

    @staticmethod
    def from_tensor_slices(tensors: Any, name: str | None = None) -> Dataset:
        """An element for each row of the tensors."""
        whole = Dataset.from_tensors(tensors)
        rows = whole.unbatch(name)
        if structure.sparse_places(whole._structure):
            return rows
        return Dataset(Recipe("TensorSliceDataset", whole._recipe.inputs, name), rows._structure)

    @staticmethod
    def from_generator(
        generator: Callable[..., Iterable[Any]],
        output_types: Any,
        output_shapes: Any = None,
        args: Iterable[Any] | None = None,
        name: str | None = None,
    ) -> Dataset:
        """What `generator(*args)` yields. It runs in the driver, anew for each pass, with `args` as arrays."""
        if not callable(generator):
            raise TypeError("`generator` must be callable. Pass the generator function, without calling it.")
        element = structure.described(output_types, output_shapes)
        attrs = {"generator": DriverFunction(GeneratorSource(generator, element))}
        inputs = [convert_to_tensor(arg, name="args") for arg in (() if args is None else args)]
        return Dataset(Recipe("GeneratorDataset", inputs, name, attrs), element)

    @staticmethod
    def range(*args: Any, output_type: Any = dtypes.int64, name: str | None = None) -> Dataset:
        """The numbers of Python's `range(*args)`."""
        if not 1 <= len(args) <= 3:
            raise ValueError(f"Dataset.range takes 1, 2 or 3 numbers, as Python's range does, but got {len(args)}.")
        bounds = map(scalar, ("start", "stop", "step"), (0, *args, 1) if len(args) == 1 else (*args, 1))
        dtype = dtypes.as_dtype(output_type)
        return Dataset(Recipe("RangeDataset", list(bounds), name, {"output_type": dtype}), Component(dtype, ()))

    @staticmethod
    def zip(datasets: Any, *more: Any, name: str | None = None) -> Dataset:
        """The elements of a tuple or dict of datasets side by side, until the shortest ends."""
        datasets = (datasets, *more) if more else datasets
        inputs = nest.flatten(datasets)
        if isinstance(datasets, list) or not inputs or not all(isinstance(item, Dataset) for item in inputs):
            raise TypeError(f"Dataset.zip takes a tuple or a dict of datasets, not {datasets!r}.")
        element = nest.map_structure(lambda dataset: dataset._structure, datasets)
        return Dataset(Recipe("ZipDataset", [dataset._recipe for dataset in inputs], name), element)

    @staticmethod
    def list_files(
        file_pattern: Any, shuffle: bool | None = None, seed: Any = None, name: str | None = None
    ) -> Dataset:
        """The names of the files that match one glob pattern or several, shuffled unless `shuffle` is False."""
        recipe = Recipe("MatchingFilesDataset", [paths("file_pattern", file_pattern)], name)
        files = Dataset(recipe, Component(dtypes.string, ()))
        return files.shuffle(_LARGEST, seed) if shuffle or shuffle is None else files

    # Functions of each element

    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """`map_func` of each element, in order, from up to `num_parallel_calls` threads."""
        function, element = self._trace(map_func, _as_element)
        if num_parallel_calls is None:
            return self._then("MapDataset", name, element=element, function=function)
        threads = scalar("num_parallel_calls", num_parallel_calls)
        return self._then("ParallelMapDatasetV2", name, threads, element=element, function=function)

    def filter(self, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
        """The elements for which `predicate` gives True."""
        return self._then("FilterDataset", name, function=self._trace_predicate(predicate))

    def flat_map(self, map_func: Callable[..., Dataset], name: str | None = None) -> Dataset:
        """The elements of the dataset that `map_func` gives for each element, one dataset after the other."""
        function, element = self._trace(map_func, _as_dataset)
        return self._then("FlatMapDataset", name, element=element, function=function)

    def interleave(
        self,
        map_func: Callable[..., Dataset],
        cycle_length: Any = None,
        block_length: Any = None,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """As `flat_map`, but `cycle_length` datasets take turns to give `block_length` elements.

        With `num_parallel_calls`, each of them reads ahead on a thread of its own.
        """
        function, element = self._trace(map_func, _as_dataset)
        inputs = [
            scalar("cycle_length", AUTOTUNE if cycle_length is None else cycle_length),
            scalar("block_length", 1 if block_length is None else block_length),
        ]
        if num_parallel_calls is None:
            return self._then("InterleaveDataset", name, *inputs, element=element, function=function)
        inputs.append(scalar("num_parallel_calls", num_parallel_calls))
        return self._then("ParallelInterleaveDatasetV2", name, *inputs, element=element, function=function)

    def reduce(self, initial_state: Any, reduce_func: Callable[[Any, Any], Any], name: str | None = None) -> Any:
        """Tensors for the state after `state = reduce_func(state, element)` for each element."""
        with name_scope(name, "ReduceDataset"):
            states = self._scan(initial_state, lambda state, element: (reduce_func(state, element),) * 2)
            return iterator.last_element(Dataset.from_tensors(initial_state).concatenate(states))

    def _scan(self, initial_state: Any, scan_func: Callable[[Any, Any], Any]) -> Dataset:
        state, initial = structure.taken_apart(initial_state)

        def convert(result: Any) -> tuple[Structure, list[Tensor]]:
            if not isinstance(result, (tuple, list)) or len(result) != 2:
                raise TypeError(f"scan_func must return a pair of the new state and an element, not {result!r}.")
            return structure.taken_apart(tuple(result))

        # The function may change the state's shapes, and is traced again until they hold for every element.
        while True:
            function, (after, element) = Dataset(self._recipe, (state, self._structure))._trace(scan_func, convert)
            common = structure.common(state, after, "The new state must be like the initial state")
            if common == state:
                return self._then("ScanDataset", None, *initial, element=element, function=function)
            state = common

    def _trace_predicate(self, predicate: Callable[..., Any]) -> Region:
        function, verdict = self._trace(predicate, _as_element)
        if verdict not in (Component(dtypes.bool, ()), Component(dtypes.bool, None)):
            raise ValueError(f"A filter's predicate must give one tf.bool, but gives {verdict}.")
        return function

    def _trace(
        self, function: Callable[..., Any], convert: Callable[[Any], tuple[Structure, list[Tensor]]]
    ) -> tuple[Region, Structure]:
        """The function's region, and the structure that `convert` finds in its result."""
        found = []

        def body(parameters: Sequence[Tensor]) -> list[Tensor]:
            element = structure.assembled(self._structure, parameters)
            result, tensors = convert(function(*element) if type(element) is tuple else function(element))
            found.append(result)
            return tensors

        with name_scope("Dataset_function"):
            return trace_function(body, structure.specs_of(self._structure))[0], found[0]

    def _then(
        self,
        op_type: str,
        name: str | None,
        *inputs: Any,
        element: Structure = None,
        function: Region | None = None,
        **attrs: Any,
    ) -> Dataset:
        recipe = Recipe(op_type, [self._recipe, *inputs], name, attrs, function)
        return Dataset(recipe, self._structure if element is None else element)

    # Batches

    def batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Each `batch_size` elements stacked along a new first axis, and then those that are left."""
        size, drop, rows = batch_arguments(batch_size, drop_remainder)
        element = structure.reshaped(self._structure, lambda sizes: (rows, *sizes))
        return self._then("BatchDatasetV2", name, size, drop, element=element, sparse=structure.sparse_places(element))

    def padded_batch(
        self,
        batch_size: Any,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: Any = False,
        name: str | None = None,
    ) -> Dataset:
        """As `batch`, with each component padded to its shape, where None or -1 means the largest in the batch."""
        size, drop, rows = batch_arguments(batch_size, drop_remainder)
        parts = nest.flatten(self._structure)
        if not nest.is_nested(padding_values):
            padding_values = nest.map_structure(lambda part: padding_values, self._structure)
        targets = list(map(padded_shape, parts, structure.per_component(self._structure, padded_shapes)))
        paddings = map(padding, parts, structure.per_component(self._structure, padding_values))
        padded = [replace(part, sizes=sizes) for part, (_, sizes) in zip(parts, targets, strict=True)]
        element = structure.reshaped(nest.pack_sequence_as(self._structure, padded), lambda sizes: (rows, *sizes))
        inputs = size, *[tensor for tensor, _ in targets], *paddings, drop
        return self._then("PaddedBatchDatasetV2", name, *inputs, element=element)

    def unbatch(self, name: str | None = None) -> Dataset:
        """An element for each row of each element."""
        firsts = {part.sizes[:1] for part in nest.flatten(self._structure) if part.sizes is not None}
        if () in firsts or len(firsts - {(None,)}) > 1:
            raise ValueError(f"To be split into rows, tensors need one size for their first axis: {self._structure}.")
        element = structure.reshaped(self._structure, lambda sizes: sizes[1:])
        return self._then("UnbatchDataset", name, element=element, sparse=structure.sparse_places(element))

    def window(
        self, size: Any, shift: Any = None, stride: Any = 1, drop_remainder: Any = False, name: str | None = None
    ) -> Dataset:
        """Datasets of `size` elements that are `stride` apart, one for each component. One starts every `shift`."""
        layout = map(scalar, ("size", "shift", "stride"), (size, size if shift is None else shift, stride))
        element = nest.map_structure(
            lambda part: windows.Window(dtypes.variant, (), item=part, unpack=unpacked_window), self._structure
        )
        drop = scalar("drop_remainder", drop_remainder, dtypes.bool)
        return self._then("_SlidingWindowsDataset", name, *layout, drop, element=element)

    # Order and number

    def shuffle(
        self, buffer_size: Any, seed: Any = None, reshuffle_each_iteration: bool | None = None, name: str | None = None
    ) -> Dataset:
        """The elements in a random order: each is drawn from the next `buffer_size` that have not been given."""
        return self._then(
            "ShuffleDataset",
            name,
            scalar("buffer_size", buffer_size),
            *([] if seed is None else [scalar("seed", seed)]),
            seed=seed_attrs(None)["seed"],
            key=get_default_graph().unique_name("shuffle_order"),
            reshuffle_each_iteration=reshuffle_each_iteration is None or bool(reshuffle_each_iteration),
        )

    def repeat(self, count: Any = None, name: str | None = None) -> Dataset:
        """All the elements `count` times, or without end for None or -1."""
        return self._then("RepeatDataset", name, scalar("count", -1 if count is None else count))

    def take(self, count: Any, name: str | None = None) -> Dataset:
        """The first `count` elements, or all for -1."""
        return self._then("TakeDataset", name, scalar("count", count))

    def skip(self, count: Any, name: str | None = None) -> Dataset:
        """All but the first `count` elements, or none for -1."""
        return self._then("SkipDataset", name, scalar("count", count))

    def shard(self, num_shards: Any, index: Any, name: str | None = None) -> Dataset:
        """Every `num_shards`th element, from the one at `index`."""
        return self._then("ShardDataset", name, scalar("num_shards", num_shards), scalar("index", index))

    def concatenate(self, dataset: Dataset, name: str | None = None) -> Dataset:
        """These elements, then those of `dataset`."""
        if not isinstance(dataset, Dataset):
            raise TypeError(f"concatenate takes a Dataset, not {dataset!r}.")
        element = structure.common(self._structure, dataset._structure, "Datasets must be alike to be concatenated")
        # One op for a whole chain, which a Python loop can make long.
        earlier = self._recipe.inputs if self._recipe.op_type == "ConcatenateDataset" else [self._recipe]
        recipe = Recipe("ConcatenateDataset", [*earlier, dataset._recipe], name, options=self._recipe.options)
        return Dataset(recipe, element)

    def enumerate(self, start: Any = 0, name: str | None = None) -> Dataset:
        """A pair of a count and an element, for each element."""
        return Dataset.zip((Dataset.range(start, _LARGEST), self), name=name)

    # Speed

    def cache(self, filename: str = "", name: str | None = None) -> Dataset:
        """The same elements, which an iterator keeps in memory once it has read them all."""
        if filename:
            raise NotImplementedError("A dataset can be cached in memory only. Call cache() without a file name.")
        return self._then("CacheDataset", name, key=get_default_graph().unique_name("cache_contents"))

    def prefetch(self, buffer_size: Any, name: str | None = None) -> Dataset:
        """The same elements, of which a thread keeps at least `buffer_size` ready."""
        size = scalar("buffer_size", AUTOTUNE if buffer_size is None else buffer_size)
        return self._then("PrefetchDataset", name, size)

    def with_options(self, options: Options, name: str | None = None) -> Dataset:
        """The same elements, with these options as well."""
        merged = self.options().merge(options)
        return Dataset(replace(self._recipe, options=(merged,)), self._structure)

    def options(self) -> Options:
        """The options of this dataset and of those that it is made from."""
        return functools.reduce(Options.merge, self._recipe.options, Options())

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        """`transformation_func(self)`, for use in a chain of methods."""
        dataset = transformation_func(self)
        if not isinstance(dataset, Dataset):
            raise TypeError(f"transformation_func must return a Dataset, but returned {dataset!r}.")
        return dataset

    # Iterators

    def make_one_shot_iterator(self) -> iterator.Iterator:
        """An iterator that needs no initializing and goes through once. It cannot use placeholders or Variables."""
        return iterator.one_shot(self)

    def make_initializable_iterator(self, shared_name: str | None = None) -> iterator.Iterator:
        """An iterator that starts again, with that run's feeds, whenever its `initializer` runs."""
        structure.refuse_windows(self._structure)
        result = iterator.Iterator.from_structure(
            self.output_types, self.output_shapes, shared_name, self.output_classes
        )
        result._initializer = result.make_initializer(self, "MakeIterator")
        return result


def make_one_shot_iterator(dataset: Dataset) -> iterator.Iterator:
    """See `Dataset.make_one_shot_iterator`."""
    return dataset.make_one_shot_iterator()


def make_initializable_iterator(dataset: Dataset, shared_name: str | None = None) -> iterator.Iterator:
    """See `Dataset.make_initializable_iterator`."""
    return dataset.make_initializable_iterator(shared_name)


def unpacked_window(element: Structure, packed: Sequence[Tensor]) -> Dataset:
    """The dataset that a window's tensors hold."""
    return Dataset.from_tensor_slices(tuple(packed)).map(lambda *pairs: windows.unpadded(element, pairs))


def _as_element(result: Any) -> tuple[Structure, list[Tensor]]:
    # A list here is most often the outputs of one op, such as decode_csv, so it is not stacked.
    return structure.taken_apart(tuple(result) if isinstance(result, list) else result)


def _as_dataset(result: Any) -> tuple[Structure, list[Tensor]]:
    if not isinstance(result, Dataset):
        raise TypeError(f"map_func must return a Dataset, but returned {result!r}. For tensors, use map.")
    return result._structure, [Builder().build(result._recipe)]
