"""Where hooks and the Supervisor write their summaries."""

from __future__ import annotations

import contextlib
import functools
import logging
from collections.abc import Iterator, Mapping
from typing import Any
from weakref import WeakKeyDictionary

from rayflow import errors
from rayflow.graph import hooks
from rayflow.graph.devices import DeviceSpec, agree
from rayflow.kernels.summaries import new_summary
from rayflow.session import Session
from rayflow.summary.writer import FileWriter, FileWriterCache

_log = logging.getLogger("rayflow")

# TensorBoard shows no constant that is larger, and it may be the training data.
_MAX_CONSTANT_BYTES = 1024

_recoveries: WeakKeyDictionary[Session, int] = WeakKeyDictionary()


def recoveries_of(sess: Session) -> int:
    """How often the session has replaced lost devices."""
    return _recoveries.get(sess, 0)


def _count_recovery(sess: Session, *details: Any) -> None:
    _recoveries[sess] = recoveries_of(sess) + 1


hooks.restarts.append(_count_recovery)


def scalars(values: Mapping[str, Any]) -> Any:
    """A summary of numbers by tag, for which no op is needed."""
    summary = new_summary()
    for tag, value in values.items():
        summary.value.add(tag=tag, simple_value=float(value))
    return summary


class SummaryLog:
    """The user's writer, or else a folder's, or else nothing. A folder that fails does not stop the training."""

    def __init__(self, writer: Any = None, folder: Any = None) -> None:
        self._writer, self._folder = writer, None if writer is not None else folder or None
        self._has_warned = False

    def __bool__(self) -> bool:
        return self._writer is not None or self._folder is not None

    @contextlib.contextmanager
    def _warning_of_failure(self) -> Iterator[None]:
        try:
            yield
        except errors.OpError as error:
            if self._folder is None:
                raise
            if not self._has_warned:
                _log.warning("Summaries are being lost, and the training goes on. %s", error)
            self._has_warned = True

    def _writer_for(self, sess: Session, step: int | None) -> Any:
        if self._folder is not None and (self._writer is None or self._writer._file is None):
            self._writer = FileWriterCache._get(self._folder)
        if isinstance(self._writer, FileWriter) and step is not None:
            # What an earlier session wrote from this step on was lost with it, and is about to be done again.
            self._writer._start(sess, step)
        return self._writer

    def add(self, sess: Session, summary: Any, step: int | None) -> None:
        """Write a summary."""
        if self:
            with self._warning_of_failure():
                self._writer_for(sess, step).add_summary(summary, step)

    def add_graph(self, sess: Session, step: int | None) -> None:
        """Write the session's graph, with the devices that its ops have got."""
        with self._warning_of_failure():
            if isinstance(writer := self._writer_for(sess, step), FileWriter):
                writer.add_graph(_drawable_graph(sess))

    def flush(self) -> None:
        """See that TensorBoard can read it all."""
        if self._writer is not None:
            with self._warning_of_failure():
                self._writer.flush()


def _drawable_graph(sess: Session) -> Any:
    placed = {op.name: device for op, device in sess._planner.placed_devices().items()}
    devices = [device.name for device in sess.list_devices()]

    @functools.cache
    def spelt_out(request: str) -> str:
        """For an op that has not run. The page gives each spelling of a device a colour of its own."""
        matching = [name for name in devices if agree(DeviceSpec.from_string(request), DeviceSpec.from_string(name))]
        return matching[0] if len(matching) == 1 else request

    graph_def = sess.graph.as_graph_def(add_shapes=True)
    for node in graph_def.node:
        node.device = placed.get(node.name) or spelt_out(node.device)
        if node.op == "Const" and (tensor := node.attr["value"].tensor).ByteSize() > _MAX_CONSTANT_BYTES:
            tensor.CopyFrom(type(tensor)(dtype=tensor.dtype, tensor_shape=tensor.tensor_shape))
    return graph_def
