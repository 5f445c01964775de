"""How an estimator runs, saves and logs."""

from __future__ import annotations

import dataclasses
import os
from typing import Any, ClassVar

from rayflow.session import ConfigProto

_DEFAULT: Any = object()


@dataclasses.dataclass
class RunConfig:
    """How an estimator runs, saves and logs.

    Attributes:
        model_dir: A folder or an fsspec URL for checkpoints and summaries.
        tf_random_seed: The graph's seed.
        save_checkpoints_steps, save_checkpoints_secs: By default every 600 s. With both None, nothing is saved.
        train_distribute: A strategy of `rayflow.parallel`.
        device_fn: What `tf.device` is given, for the training's graph.
    """

    model_dir: Any = None
    tf_random_seed: int | None = None
    save_summary_steps: int | None = 100
    save_checkpoints_steps: int | None = _DEFAULT
    save_checkpoints_secs: float | None = _DEFAULT
    session_config: ConfigProto | None = None
    keep_checkpoint_max: int | None = 5
    keep_checkpoint_every_n_hours: float = 10000
    log_step_count_steps: int | None = 100
    train_distribute: Any = None
    device_fn: Any = None

    # One driver runs the whole job, however many devices it has.
    master: ClassVar[str] = ""
    is_chief: ClassVar[bool] = True
    task_type: ClassVar[str] = "worker"
    task_id: ClassVar[int] = 0
    num_worker_replicas: ClassVar[int] = 1
    num_ps_replicas: ClassVar[int] = 0

    def __post_init__(self) -> None:
        if self.save_checkpoints_secs is _DEFAULT:
            self.save_checkpoints_secs = 600 if self.save_checkpoints_steps is _DEFAULT else None
        if self.save_checkpoints_steps is _DEFAULT:
            self.save_checkpoints_steps = None
        if self.save_checkpoints_steps is not None and self.save_checkpoints_secs is not None:
            raise ValueError("Give save_checkpoints_steps or save_checkpoints_secs, not both.")
        for name in ("save_summary_steps", "save_checkpoints_steps", "save_checkpoints_secs", "log_step_count_steps"):
            if (getattr(self, name) or 0) < 0:
                raise ValueError(f"{name} must be at least 0, not {getattr(self, name)}.")
        self.model_dir = None if self.model_dir is None else os.fsdecode(self.model_dir)

    def replace(self, **changes: Any) -> RunConfig:
        """A copy with these fields changed. Setting one of the intervals between checkpoints clears the other."""
        if changes.get("save_checkpoints_steps") is not None or changes.get("save_checkpoints_secs") is not None:
            changes = {"save_checkpoints_steps": None, "save_checkpoints_secs": None, **changes}
        return dataclasses.replace(self, **changes)
