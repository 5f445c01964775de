"""Values that are made of several tensors, and go through fetches, feeds, conds and loops as one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from rayflow.graph.tensors import Tensor


class Composite:
    """The base of IndexedSlices, SparseTensor and TensorArray."""

    def _components(self) -> list[Tensor]:
        """The tensors that it is made of."""
        raise NotImplementedError

    def _with_components(self, components: Sequence[Tensor]) -> Self:
        """One like it, made of other tensors."""
        raise NotImplementedError

    def _check_alternative(self, other: Self) -> None:
        """Raise ValueError unless another branch, or a loop's body, may give `other` in its place."""
        if len(self._components()) != len(other._components()):
            raise ValueError(f"{other!r} cannot take the place of {self!r}. Give both the same parts.")

    def _fetched(self, values: Sequence[Any]) -> Any:
        """What a fetch of it returns, given its components' values."""
        raise TypeError(f"A {type(self).__name__} cannot be fetched. Fetch a tensor that is computed from it.")
