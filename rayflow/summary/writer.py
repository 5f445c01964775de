"""Writing summaries and graphs for TensorBoard."""

from __future__ import annotations

import os
import threading
import warnings
import weakref
from typing import Any, ClassVar, Self

import numpy as np

from rayflow.ckpt import storage
from rayflow.graph.defaults import get_default_graph
from rayflow.graph.graph import Graph
from rayflow.graph.tensors import Operand
from rayflow.kernels.records.tfrecords import framed
from rayflow.kernels.summaries import parse_summary
from rayflow.summary.files import LocalEventFile, RemoteEventFile, new_event, open_event_file

__all__ = ["FileWriter", "FileWriterCache"]


class FileWriter:
    """Writes events to a new file in `logdir`, which is a folder or an fsspec URL. Threads may share it.

    Args:
        graph, graph_def: Written at once, for TensorBoard's graph page.
        flush_secs: How long events for an object store may wait. Those for a folder are written as they come.
        filename_suffix: The end of the file's name.
        max_queue, session: These cannot change a result.
    """

    def __init__(
        self,
        logdir: Any,
        graph: Any = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        graph_def: Any = None,
        filename_suffix: str | None = None,
        session: Any = None,
    ) -> None:
        self._logdir, self._suffix, self._flush_secs = os.fsdecode(logdir), filename_suffix or "", flush_secs
        if not storage.is_plain_name(f"events{self._suffix}"):
            raise ValueError(f"filename_suffix must be the end of a file's name, not a path: {filename_suffix!r}.")
        self._lock = threading.RLock()
        self._file: LocalEventFile | RemoteEventFile | None = None
        self._started: weakref.WeakSet[Any] = weakref.WeakSet()
        self.reopen()
        if graph is not None or graph_def is not None:
            self.add_graph(graph, graph_def=graph_def)

    def get_logdir(self) -> str:
        """The folder that it writes to."""
        return self._logdir

    def add_summary(self, summary: Any, global_step: Any = None) -> None:
        """Write a `Summary`, or the value of a summary op."""
        if isinstance(summary, np.ndarray) and summary.size == 1:
            summary = summary.item()
        if isinstance(summary, bytes):
            summary = parse_summary(summary)
        elif not hasattr(summary, "SerializeToString"):
            raise TypeError(f"add_summary takes a tf.Summary, or what sess.run gives for one, not {summary!r:.200}.")
        self._add(global_step, summary=summary)

    def add_session_log(self, session_log: Any, global_step: Any = None) -> None:
        """Write a `SessionLog`. From the second START on, TensorBoard forgets the points from that step onward."""
        self._add(global_step, session_log=session_log)

    def add_graph(self, graph: Any, global_step: Any = None, graph_def: Any = None) -> None:
        """Write a Graph, with its shapes, or a GraphDef."""
        if graph is not None and graph_def is not None:
            raise ValueError("Please pass only graph, or graph_def (deprecated), but not both.")
        graph = graph_def if graph is None else graph
        graph = graph.as_graph_def(add_shapes=True) if isinstance(graph, Graph) else graph
        self._add(global_step, graph_def=_serialized(graph, "GraphDef", "a Graph or a GraphDef"))

    def add_meta_graph(self, meta_graph_def: Any, global_step: Any = None) -> None:
        """Write a MetaGraphDef."""
        self._add(global_step, meta_graph_def=_serialized(meta_graph_def, "MetaGraphDef", "a MetaGraphDef"))

    def add_run_metadata(self, run_metadata: Any, tag: str, global_step: Any = None) -> None:
        """Write a run's `RunMetadata`, which the graph page lists by its tag."""
        serialized = run_metadata.SerializeToString() if hasattr(run_metadata, "SerializeToString") else b""
        self._add(global_step, tagged_run_metadata={"tag": tag, "run_metadata": serialized})

    def _add(self, step: Any, **fields: Any) -> None:
        if isinstance(step, Operand):
            raise TypeError(f"global_step must be a number, not {step}. Pass its value, from sess.run.")
        self.add_event(new_event(step=None if step is None else int(np.asarray(step).item()), **fields))

    def add_event(self, event: Any) -> None:
        """Write an `Event` as it is."""
        record = framed(event.SerializeToString())
        with self._lock:
            if self._file is None:
                warnings.warn("Attempting to use a closed FileWriter. Nothing is written until reopen().", stacklevel=4)
            else:
                self._file.append(record)

    def _start(self, session: Any, step: int) -> None:
        """Say that a session writes from `step` on. Only the first call counts: a second would drop its own points."""
        with self._lock:
            if session not in self._started:
                self._add(step, session_log={"status": "START"})
                self._started.add(session)

    def flush(self) -> None:
        """See that all events so far are where TensorBoard can read them."""
        with self._lock:
            if self._file is not None:
                self._file.flush()

    def close(self) -> None:
        """Flush, and take no more events."""
        with self._lock:
            self.flush()
            self._file = None

    def reopen(self) -> None:
        """If it is closed, begin a new file."""
        with self._lock:
            if self._file is None:
                self._file = open_event_file(self._logdir, self._suffix, self._flush_secs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _serialized(proto: Any, kind: str, wanted: str) -> bytes:
    if type(proto).__name__ != kind:
        raise TypeError(f"Expected {wanted}, not a {type(proto).__name__}.")
    return proto.SerializeToString()


class FileWriterCache:
    """One open `FileWriter` for each folder, which hooks share with the program."""

    _writers: ClassVar[dict[str, FileWriter]] = {}
    _lock = threading.Lock()

    @classmethod
    def get(cls, logdir: Any) -> FileWriter:
        """The folder's writer. A new one starts with the default graph."""
        return cls._get(logdir, get_default_graph())

    @classmethod
    def _get(cls, logdir: Any, graph: Graph | None = None) -> FileWriter:
        address = storage.open_folder(logdir).address
        with cls._lock:
            if address not in cls._writers:
                cls._writers[address] = FileWriter(logdir, graph)
            cls._writers[address].reopen()
            return cls._writers[address]

    @classmethod
    def clear(cls) -> None:
        """Close and forget them all."""
        with cls._lock:
            while cls._writers:
                cls._writers.popitem()[1].close()
