"""The one protocol for state."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

State: TypeAlias = dict[str, np.ndarray]


class Resource:
    """State that outlives a step: a Variable, a queue, a reader, an iterator, a random op's count.

    A device finds each by (container, name). Any number of steps may use one at once.
    """

    def snapshot(self) -> State:
        """Its state as named arrays, which later steps leave unchanged. Strings are arrays of bytes objects."""
        raise NotImplementedError

    def restore(self, state: State) -> None:
        """Return to a snapshot, perhaps another process's. The arrays may be read-only, and stay the caller's."""
        raise NotImplementedError

    def check_shared(self, create: Callable[[], Resource]) -> None:
        """Raise ValueError if this cannot stand in for what `create()` would make under the same name."""

    def join(self, device: object) -> None:
        """Note one more session that shares it. Each session has its own `DeviceContext`."""

    def leave(self, device: object, for_good: bool) -> None:
        """Note that one of those has ended: `for_good`, or by a fault after which its driver may be back."""

    def close(self) -> None:
        """Give up threads and files, because the session has ended."""

    def free(self) -> None:
        """Give up memory, because no step will use it again."""
