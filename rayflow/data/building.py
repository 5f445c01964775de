"""A dataset is a recipe. Its ops are added to the graph when an iterator is made for it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from rayflow.data import vectorizing
from rayflow.data.copying import Copier
from rayflow.data.options import Options
from rayflow.graph import dtypes
from rayflow.graph.defaults import get_default_graph
from rayflow.graph.graph import Graph, users_line
from rayflow.graph.regions import Region
from rayflow.graph.registry import Effect, define_op
from rayflow.graph.tensors import Tensor, sizes_of
from rayflow.kernels import datasets as _kernels  # noqa: F401
from rayflow.ops.control.functions import trace_function

MAX_DEPTH = 100

_INPUTS = {
    "TensorDataset": "any*",
    "TensorSliceDataset": "any*",
    "GeneratorDataset": "any*",
    "RangeDataset": "int64 int64 int64",
    "MatchingFilesDataset": "string",
    "TextLineDataset": "string string",
    "TFRecordDataset": "string string",
    "FixedLengthRecordDatasetV2": "string int64 int64 int64 string",
    "MapDataset": "resource",
    "ParallelMapDatasetV2": "resource int64",
    "FilterDataset": "resource",
    "FlatMapDataset": "resource",
    "InterleaveDataset": "resource int64 int64",
    "ParallelInterleaveDatasetV2": "resource int64 int64 int64",
    "BatchDatasetV2": "resource int64 bool",
    "PaddedBatchDatasetV2": "resource int64 any* bool",
    "UnbatchDataset": "resource",
    "_WindowsDataset": "resource",
    "_SlidingWindowsDataset": "resource int64 int64 int64 bool",
    "ScanDataset": "resource any*",
    "TakeWhileDataset": "resource",
    "UniqueDataset": "resource",
    "DirectedInterleaveDataset": "resource resource*",
    "IgnoreErrorsDataset": "resource",
    "ShuffleDataset": "resource int64 int64*",
    "RepeatDataset": "resource int64",
    "TakeDataset": "resource int64",
    "SkipDataset": "resource int64",
    "ShardDataset": "resource int64 int64",
    "ConcatenateDataset": "resource*",
    "ZipDataset": "resource*",
    "CacheDataset": "resource",
    "PrefetchDataset": "resource int64",
}
for _op_type, _inputs in _INPUTS.items():
    define_op(_op_type, _inputs, dtype=dtypes.resource, shape=lambda *inputs, **attrs: (), effect=Effect.STATEFUL)


@dataclass(eq=False)
class Recipe:
    """One op of a dataset, before it is added to the graph."""

    op_type: str
    inputs: Sequence[Recipe | Tensor]
    name: str | None = None
    attrs: dict[str, Any] = field(default_factory=dict)
    function: Region | None = None
    graph: Graph = field(default_factory=get_default_graph)
    origin: tuple[str, int] = field(default_factory=users_line)
    # Those given to it and to its inputs.
    options: tuple[Options, ...] = ()

    def __post_init__(self) -> None:
        self.depth: int = 1 + max((item.depth for item in self.inputs if isinstance(item, Recipe)), default=0)
        inherited = [given for item in self.inputs if isinstance(item, Recipe) for given in item.options]
        self.options = tuple({id(given): given for given in (*inherited, *self.options)}.values())
        if self.depth > MAX_DEPTH:
            raise ValueError(
                f"A dataset may have {MAX_DEPTH} transformations in a row, and this has more. "
                "Join several maps into one, or use flat_map in place of a Python loop."
            )


class Builder:
    """Adds the ops of recipes to the current region."""

    def __init__(self, outside: Callable[[Tensor], Tensor] = lambda tensor: tensor) -> None:
        """`outside` gives the stand-in for a tensor that a dataset was given, or that one of its functions uses."""
        self._outside = outside
        self._built: dict[Recipe, Tensor] = {}

    def build(self, recipe: Recipe) -> Tensor:
        """The tensor whose value is the dataset."""
        graph = get_default_graph()
        if recipe.graph is not graph:
            raise ValueError("The dataset belongs to another graph. Make it under the same graph as its iterator.")
        if recipe not in self._built:
            inputs = [self.build(item) if isinstance(item, Recipe) else self._outside(item) for item in recipe.inputs]
            with graph.name_scope(recipe.name or recipe.op_type) as scope:
                functions = [] if recipe.function is None else self._copies(recipe.function)
                op = graph._add_op(recipe.op_type, inputs, scope, recipe.attrs, functions)
            op._origin = recipe.origin
            self._built[recipe] = op.outputs[0]
        return self._built[recipe]

    def _copies(self, function: Region) -> list[Region]:
        """The function for one element, and the one for a block if there can be one."""

        def for_element(parameters: Sequence[Tensor]) -> list[Tensor]:
            given = dict(zip(function.parameters, parameters, strict=True))
            return Copier(function, self._outside, given).copy(function.results)

        specs = [(parameter.dtype, sizes_of(parameter)) for parameter in function.parameters]
        regions = [trace_function(for_element, specs)[0]]
        ops = vectorizing.ops_to_rewrite(function)
        if ops is not None:
            specs = [(dtype, None if sizes is None else (None, *sizes)) for dtype, sizes in specs]
            with get_default_graph().name_scope("block"):
                region, _ = trace_function(
                    lambda rows: vectorizing.for_blocks(function, ops, rows, self._outside), specs
                )
            regions.append(region)
        return regions
