"""`InteractiveSession`."""

from __future__ import annotations

import weakref
from contextlib import ExitStack

from rayflow.graph.graph import Graph
from rayflow.graph.stacks import get_default_session
from rayflow.session.config import ConfigProto
from rayflow.session.session import Session


class InteractiveSession(Session):
    """A session that is the default from its creation until it is closed, for shells and notebooks."""

    def __init__(
        self, target: str = "", graph: Graph | None = None, config: ConfigProto | None = None, *, recover: bool = False
    ) -> None:
        super().__init__(target, graph, config, recover=recover)
        self._has_own_graph = graph is not None
        self._defaults = ExitStack()
        # Being a default must not keep the last one alive, or each rerun of a notebook's cell would leak its actors.
        self._displaced: weakref.ref[InteractiveSession] | None = None
        if isinstance(previous := get_default_session(), InteractiveSession):
            previous._defaults.close()
            self._displaced = weakref.ref(previous)
        self._become_default()

    def _become_default(self) -> None:
        self._defaults.enter_context(self.as_default())
        if self._has_own_graph:
            self._defaults.enter_context(self.graph.as_default())

    def close(self) -> None:
        """Close it, and give the place of default back to the one that had it."""
        was_default = get_default_session() is self
        super().close()
        self._defaults.close()
        previous = None if self._displaced is None else self._displaced()
        if was_default and previous is not None and not previous._closed:
            previous._become_default()
