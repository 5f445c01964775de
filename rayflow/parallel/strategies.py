"""The strategies: where a model's copies and Variables go, and how the gradients come together."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

from rayflow.graph import shapes
from rayflow.graph.defaults import colocate_with
from rayflow.graph.tensors import Operation, Tensor, attrs_of, is_variable, sizes_of
from rayflow.ops.gradients.sums import add_gradients
from rayflow.ops.static import constant_value
from rayflow.parallel.flow import Flow, source_of
from rayflow.parallel.reducing import all_reduce
from rayflow.parallel.stages import assign_stages
from rayflow.placement.layouts import Layout

MAX_PARTS = 1024
# A smaller table is not worth the messages that cutting it costs.
_MIN_BYTES_TO_CUT = 2**18


@dataclass(frozen=True)
class Arrangement:
    """What a strategy makes of one model."""

    tasks: list[tuple[str, int]]
    parts: int
    # For an op of the top level, and a part.
    device_of: Callable[[Operation, int], str]
    layouts: dict[Operation, Layout]
    # From each Variable's gradients, part by part, to their sums.
    add_up: Callable[[Sequence[Tensor], Sequence[Sequence[Any]]], list[Any]]
    # The parts run one after another.
    in_turn: bool = False
    # Each part's gradients are applied by themselves.
    detached: bool = False


class Strategy:
    """What `minimize` takes."""

    def __post_init__(self) -> None:
        for field in fields(self):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            if field.type == "int" and not (isinstance(value, numbers.Integral) and 1 <= int(value) <= MAX_PARTS):
                raise ValueError(f"{field.name} must be an integer from 1 to {MAX_PARTS}, not {value!r}.")

    def _arrange(self, flow: Flow, variables: Sequence[Tensor]) -> Arrangement:
        raise NotImplementedError


def _tasks(job: str, count: int) -> tuple[list[tuple[str, int]], tuple[str, ...]]:
    return [(job, index) for index in range(count)], tuple(f"/job:{job}/task:{index}" for index in range(count))


def _add_beside_variables(variables: Sequence[Tensor], gradients: Sequence[Sequence[Any]]) -> list[Any]:
    sums = []
    for variable, terms in zip(variables, gradients, strict=True):
        with colocate_with(variable):
            sums.append(add_gradients(terms) if terms else None)
    return sums


@dataclass(frozen=True)
class DataParallel(Strategy):
    """Each of `replicas` devices has a copy of the Variables, and works on its part of the batch."""

    replicas: int

    def _arrange(self, flow: Flow, variables: Sequence[Tensor]) -> Arrangement:
        tasks, devices = _tasks("worker", self.replicas)
        layouts = {variable.op: Layout(devices) for variable in variables}
        return Arrangement(
            tasks, self.replicas, lambda op, part: devices[part], layouts, lambda _, terms: all_reduce(terms, devices)
        )


@dataclass(frozen=True)
class ParameterServer(Strategy):
    """`servers` devices hold the Variables, and each of `workers` others works on its part of the batch.

    Unless `sync`, a server applies each worker's gradients as they come, without waiting for the others'.
    """

    workers: int
    servers: int = 1
    sync: bool = True

    def _arrange(self, flow: Flow, variables: Sequence[Tensor]) -> Arrangement:
        (worker_tasks, workers), (server_tasks, servers) = _tasks("worker", self.workers), _tasks("ps", self.servers)
        layouts, loads, tables = {}, dict.fromkeys(servers, 0), _tables(flow)
        for variable in sorted(variables, key=_bytes, reverse=True):
            is_large = _bytes(variable) >= _MIN_BYTES_TO_CUT and variable.shape[0] >= len(servers) > 1
            if is_large and variable in tables:
                layouts[variable.op] = Layout(servers, cut=True)
            else:
                emptiest = min(loads, key=loads.__getitem__)
                layouts[variable.op] = Layout((emptiest,))
                loads[emptiest] += _bytes(variable)
        return Arrangement(
            worker_tasks + server_tasks,
            self.workers,
            lambda op, part: workers[part],
            layouts,
            _add_beside_variables,
            detached=not self.sync,
        )


def _bytes(variable: Tensor) -> int:
    return (shapes.element_count(sizes_of(variable)) or 0) * variable.dtype.size


def _tables(flow: Flow) -> set[Tensor]:
    """The Variables of which the model only looks up rows."""
    looked_up: dict[Tensor, bool] = {}
    for op in (op for ops in flow.ops_in.values() for op in ops if not op._regions):
        by_rows = op.type == "GatherV2" and not attrs_of(op)["batch_dims"] and constant_value(op.inputs[2]) == 0
        for tensor in filter(is_variable, map(source_of, op.inputs)):
            looked_up[tensor] = looked_up.get(tensor, True) and bool(by_rows) and tensor is source_of(op.inputs[0])
    return {tensor for tensor, only_rows in looked_up.items() if only_rows}


@dataclass(frozen=True)
class Pipeline(Strategy):
    """The model is cut into `stages` of equal cost, one on each device, and the batch into `microbatches`."""

    stages: int
    microbatches: int = 4

    def _arrange(self, flow: Flow, variables: Sequence[Tensor]) -> Arrangement:
        tasks, devices = _tasks("worker", self.stages)
        stages = assign_stages(flow, self.stages)

        def device_of(op: Operation, part: int) -> str:
            return devices[stages.get(op, self.stages - 1)]

        layouts = {variable.op: Layout((device_of(variable.op, 0),)) for variable in variables}
        return Arrangement(tasks, self.microbatches, device_of, layouts, _add_beside_variables, in_turn=True)
