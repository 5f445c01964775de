"""Writing the embeddings that TensorBoard's projector shows."""

from __future__ import annotations

import atexit
import io
import logging
import os
from typing import Any

import numpy as np
from google.protobuf import text_format
from tensorboard.plugins.projector.projector_config_pb2 import ProjectorConfig

from rayflow import ckpt, errors
from rayflow.ckpt import storage
from rayflow.graph.stacks import get_default_session

_log = logging.getLogger("rayflow")


def visualize_embeddings(summary_writer: Any, config: ProjectorConfig) -> None:
    """Write the projector's config to a writer's folder, or to a folder, and the embeddings beside it.

    TensorBoard cannot read a checkpoint without TensorFlow, so each embedding that has no `tensor_path` is copied to
    a file of its own. It comes from `config.model_checkpoint_path`, or else the folder's latest checkpoint, or else
    the default session. If there is a newer checkpoint when the program ends, it is copied again.
    """
    logdir = summary_writer.get_logdir() if hasattr(summary_writer, "get_logdir") else summary_writer
    if logdir is None:
        raise ValueError("Summary writer must have a logdir. Pass a tf.summary.FileWriter, or a folder.")
    projection = _Projection(os.fsdecode(logdir), config)
    projection.write()
    _projections[projection.folder.address] = projection


class _Projection:
    def __init__(self, logdir: str, config: ProjectorConfig) -> None:
        self.folder = storage.open_folder(logdir)
        self._config = config.SerializeToString()
        self._source = config.model_checkpoint_path or self.folder.address
        self._written_from: tuple[str, list[float]] | None = None

    def _newest(self) -> tuple[str, list[float]] | None:
        path = self._source if ckpt.checkpoint_exists(self._source) else ckpt.latest_checkpoint(self._source)
        return None if path is None else (path, ckpt.get_checkpoint_mtimes([path]))

    def is_stale(self) -> bool:
        return self._newest() not in (None, self._written_from)

    def write(self) -> None:
        self.folder.create()
        config, self._written_from = ProjectorConfig.FromString(self._config), self._newest()
        for at, embedding in enumerate(config.embeddings):
            value = None if embedding.tensor_path else self._value_of(embedding.tensor_name.removesuffix(":0"))
            if value is not None:
                rows, text = np.reshape(value, (len(value), -1)), io.BytesIO()
                np.savetxt(text, rows, "%.9g", "\t")
                embedding.tensor_path, embedding.tensor_shape[:] = f"projector_tensor_{at}.tsv", rows.shape
                self.folder.replace(embedding.tensor_path, text.getvalue())
        self.folder.replace("projector_config.pbtxt", text_format.MessageToString(config).encode())

    def _value_of(self, name: str) -> Any:
        """An embedding's value, or None if it has none yet."""
        if self._written_from and (reader := ckpt.load_checkpoint(self._written_from[0])).has_tensor(name):
            return reader.get_tensor(name)
        sess = get_default_session()
        op = sess and sess.graph._by_name.get(name)
        if op and op.type == "VariableV2":
            try:
                return sess.run(op.outputs[0])
            except errors.FailedPreconditionError:
                return None
        if self._written_from:
            _log.warning("The projector cannot show %r, since %s has no such Variable.", name, self._written_from[0])
        return None


_projections: dict[str, _Projection] = {}


@atexit.register
def _refresh() -> None:
    """Programs mostly write the config before they train."""
    for projection in _projections.values():
        try:
            if projection.folder.is_directory() and projection.is_stale():
                projection.write()
        except (errors.OpError, OSError) as error:
            _log.warning("The projector's embeddings could not be brought up to date. %s", error)
