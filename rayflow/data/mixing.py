"""Taking elements from several datasets, by choice or by chance."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rayflow.data import structure
from rayflow.data.arguments import scalar
from rayflow.data.building import Recipe
from rayflow.data.dataset import Dataset
from rayflow.data.structure import Component
from rayflow.graph import dtypes
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, math
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.random import multinomial

_DRAWS_AT_ONCE = 256


def choose_from_datasets(datasets: Sequence[Dataset], choice_dataset: Dataset) -> Dataset:
    """For each number in `choice_dataset`, the next element of the dataset at that place, unless it has ended."""
    if choice_dataset._structure != Component(dtypes.int64, ()):
        raise TypeError(f"Each choice must be one int64, not {choice_dataset._structure}.")
    if not datasets:
        raise ValueError("There are no datasets to choose from.")
    element = datasets[0]._structure
    for dataset in datasets[1:]:
        element = structure.common(element, dataset._structure, "Datasets must be alike to be mixed")
    return Dataset(Recipe("DirectedInterleaveDataset", [d._recipe for d in (choice_dataset, *datasets)]), element)


def sample_from_datasets(datasets: Sequence[Dataset], weights: Any = None, seed: Any = None) -> Dataset:
    """The elements of several datasets, mixed at random until all have ended.

    `weights` has the chance of each dataset, or is a dataset of such vectors. By default they are equal.
    """
    from rayflow.ops.sampling import stateless_multinomial  # It loads on first use.

    def draw(number: Tensor, chances: Tensor, count: int) -> Tensor:
        logits = math.log(chances)[None]
        if seed is None:
            return multinomial(logits, count)[0]
        return stateless_multinomial(logits, count, array.stack([scalar("seed", seed), number]))[0]

    if isinstance(weights, Dataset):
        return choose_from_datasets(datasets, weights.enumerate().map(lambda number, row: draw(number, row, 1)[0]))
    chances = convert_to_tensor([1.0] * len(datasets) if weights is None else weights, name="weights")
    if not chances.dtype.is_floating:
        raise TypeError(f"The weights must be floats, not {chances.dtype.name}.")
    if not chances.shape.is_compatible_with([len(datasets)]):
        raise ValueError(f"There are {len(datasets)} datasets, but the weights have shape {chances.shape}.")
    choices = Dataset.range(dtypes.int64.max).map(lambda number: draw(number, chances, _DRAWS_AT_ONCE)).unbatch()
    return choose_from_datasets(datasets, choices)
