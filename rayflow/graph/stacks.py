"""Each thread's default graph and default session."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class DefaultStack(threading.local):
    """The objects that this thread has made its default, innermost last."""

    def __init__(self) -> None:
        self.items: list[Any] = []

    @contextmanager
    def holding(self, item: Any) -> Iterator[Any]:
        """Make `item` the default for a `with` block."""
        items = self.items
        items.append(item)
        try:
            yield item
        finally:
            # Not always the last: an InteractiveSession is closed whenever its user likes.
            del items[max(at for at, held in enumerate(items) if held is item)]


graphs = DefaultStack()
sessions = DefaultStack()


def get_default_session() -> Any:
    """The session that `eval()` and `run()` use in this thread, or None."""
    return sessions.items[-1] if sessions.items else None


def session_for(session: Any, graph: Any) -> Any:
    """The given session, or else the default one, checked to run `graph`."""
    session = session or get_default_session()
    if session is None:
        raise ValueError("No default session is registered. Use `with sess.as_default():` or pass `session=sess`.")
    if session.graph is not graph:
        raise ValueError("The session runs another graph than the one that this tensor or op belongs to.")
    return session
