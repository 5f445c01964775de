"""The options of sessions and runs, with TF1's field names. A field that is not described changes nothing here."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field, fields
from functools import cached_property
from types import SimpleNamespace
from typing import Any, ClassVar

from rayflow import _lazy


@dataclass(slots=True)
class Defaults:
    """What every session of this process does, whatever its program asks for. The command line sets them."""

    soft_placement: bool = False
    recover: bool = False
    check_numerics: bool = False


DEFAULTS = Defaults()


def enable_check_numerics(stack_height_limit: int = 30, path_length_limit: int = 50) -> None:
    """Turn `ConfigProto.check_numerics` on for all later sessions. An error gives one line, whatever the limits."""
    DEFAULTS.check_numerics = True


def disable_check_numerics() -> None:
    """Undo `enable_check_numerics`."""
    DEFAULTS.check_numerics = False


@dataclass(slots=True)
class _Options:
    """What TF1 programs use of a protobuf message."""

    def CopyFrom(self, other: Any) -> None:  # noqa: N802
        """Take every field of `other`."""
        for item in fields(self):
            setattr(self, item.name, copy.deepcopy(getattr(other, item.name)))

    def MergeFrom(self, other: Any) -> None:  # noqa: N802
        """Take the fields that `other` has set."""
        unset = type(self)()
        for item in fields(self):
            ours, theirs = getattr(self, item.name), getattr(other, item.name)
            if isinstance(ours, _Options) and isinstance(theirs, _Options):
                ours.MergeFrom(theirs)
            elif theirs != getattr(unset, item.name):
                setattr(self, item.name, copy.deepcopy(theirs))


@dataclass(kw_only=True, slots=True)
class GPUOptions(_Options):
    """`visible_device_list` chooses this machine's cards, as in "2,0". Memory is always taken as it is needed."""

    per_process_gpu_memory_fraction: float = 0.0
    allow_growth: bool = False
    allocator_type: str = ""
    visible_device_list: str = ""
    force_gpu_compatible: bool = False
    polling_active_delay_usecs: int = 0
    polling_inactive_delay_msecs: int = 0
    experimental: Any = field(default_factory=SimpleNamespace)


@dataclass(kw_only=True, slots=True)
class OptimizerOptions(_Options):
    """Accepted for TF1 programs that set it. No rewrite changes a result, so none can be turned off."""

    L1: ClassVar[int] = 0
    L0: ClassVar[int] = -1
    DEFAULT: ClassVar[int] = 0
    OFF: ClassVar[int] = -1
    ON_1: ClassVar[int] = 1
    ON_2: ClassVar[int] = 2

    opt_level: int = 0
    global_jit_level: int = 0
    do_common_subexpression_elimination: bool = False
    do_constant_folding: bool = False
    do_function_inlining: bool = False


@dataclass(kw_only=True, slots=True)
class GraphOptions(_Options):
    """Accepted for TF1 programs that set it."""

    optimizer_options: OptimizerOptions = field(default_factory=OptimizerOptions)
    place_pruned_graph: bool = False
    infer_shapes: bool = False
    build_cost_model: int = 0
    rewrite_options: Any = field(default_factory=SimpleNamespace)


@dataclass(kw_only=True, slots=True)
class ConfigProto(_Options):
    """The options of a session.

    Attributes:
        device_count: `{"CPU": n}` asks for n devices, each a Ray actor if there are several. `{"GPU": n}` is a limit.
        cluster_def: Asks for those devices in each task of a `ClusterSpec`, or of its `as_cluster_def()`.
        allow_soft_placement: An op that asks for a device that does not exist gets the nearest that does.
        check_numerics: End a run at the first op that brings about a NaN or an infinity, and name it. It is slow.
        log_device_placement: Print each op's device when it is first placed.
        operation_timeout_in_ms: The timeout of every run that does not have its own.
        intra_op_parallelism_threads: Each device's threads. By default, its share of the cores.
        start_timeout_in_ms: How long actors may take to start. By default 30 s on a cluster, 10 minutes under an
            autoscaler, and over 2 minutes on the private Ray.
        replacement_timeout_in_ms: How long to wait for room on the cluster for the devices that replace lost ones.
        transfer_dtype: `tf.bfloat16` or `tf.float16`, for large tensors of floats to cross between devices as that.
        device_filters: On a Server, the session sees only its own task and the devices that match one of these.
        isolate_session_state: On a Server, the session shares no Variables or queues with others.
    """

    device_count: dict[str, int] = field(default_factory=dict)
    cluster_def: Any = None
    allow_soft_placement: bool = False
    check_numerics: bool = False
    log_device_placement: bool = False
    operation_timeout_in_ms: int = 0
    intra_op_parallelism_threads: int = 0
    start_timeout_in_ms: int = 0
    replacement_timeout_in_ms: int = 600_000
    transfer_dtype: Any = None
    inter_op_parallelism_threads: int = 0
    use_per_session_threads: bool = False
    isolate_session_state: bool = False
    device_filters: list[str] = field(default_factory=list)
    gpu_options: GPUOptions = field(default_factory=GPUOptions)
    graph_options: GraphOptions = field(default_factory=GraphOptions)
    experimental: Any = field(default_factory=SimpleNamespace)


@dataclass(kw_only=True, slots=True)
class RunOptions(_Options):
    """The options of one run.

    Attributes:
        timeout_in_ms: Past this, the run ends with a DeadlineExceededError that says what it was waiting for.
        trace_level: Any but `NO_TRACE` has the run record its kernels, transfers and waits in its `run_metadata`.
    """

    NO_TRACE: ClassVar[int] = 0
    SOFTWARE_TRACE: ClassVar[int] = 1
    HARDWARE_TRACE: ClassVar[int] = 2
    FULL_TRACE: ClassVar[int] = 3

    timeout_in_ms: int = 0
    trace_level: int = 0
    output_partition_graphs: bool = False
    report_tensor_allocations_upon_oom: bool = False


class RunMetadata:
    """TensorFlow's message of this name. A traced run fills its `step_stats`, for `timeline.Timeline`."""

    # A monitored session makes one for each run, and importing protobuf is slow.
    @cached_property
    def _message(self) -> Any:
        return _lazy.load("tensorboard.compat.proto.config_pb2:RunMetadata")()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._message, name)
