"""Predicting a step's time on a cluster that need not exist."""

from __future__ import annotations

import functools
import timeit
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from rayflow.compiler.lower import lower
from rayflow.compiler.pipeline import arrange
from rayflow.compiler.simulate import simulate
from rayflow.graph import nest
from rayflow.graph.defaults import graph_of
from rayflow.placement.costs import Costs
from rayflow.placement.placer import Placer
from rayflow.session.config import ConfigProto
from rayflow.session.estimates import costs_for
from rayflow.session.feeds import Feeds
from rayflow.session.fetches import Fetches
from rayflow.session.hosts import device_names
from rayflow.session.plans import options_for


def predict_step_seconds(
    fetches: Any,
    feed_dict: Mapping[Any, Any] | None = None,
    config: ConfigProto | None = None,
    bytes_per_second: float | None = None,
    latency_seconds: float | None = None,
) -> float:
    """How long `Session(config=config).run(fetches, feed_dict)` would take, by simulation. No device is started.

    Each device is taken to be one core like this machine's. `bytes_per_second` and `latency_seconds` describe the
    links between devices, which are by default those of shared memory.
    """
    leaves, config, feed_dict = nest.flatten(fetches), config or ConfigProto(), feed_dict or {}
    graph = graph_of(leaves)
    wanted = Fetches(graph, leaves)
    step = lower(wanted.tensors, wanted.targets, Feeds(graph, tuple(feed_dict)).tensors)
    costs = costs_for(step, _this_machine(), feed_dict.values())
    costs.bytes_per_second = bytes_per_second or costs.bytes_per_second
    costs.latency_seconds = costs.latency_seconds if latency_seconds is None else latency_seconds
    placer = Placer(graph, device_names(graph, config), config.allow_soft_placement)
    arrange(step, placer, options=replace(options_for(config, shared=False), costs=costs))
    # An order goes out to the devices, and their answers come back.
    return simulate(step, costs).seconds + (2 * costs.latency_seconds if len(placer.devices) > 1 else 0)


@functools.cache
def _this_machine() -> Costs:
    matrix, vector = np.ones((512, 512), np.float32), np.ones(2**21, np.float32)
    target = vector.copy()
    with threadpool_limits(1):
        product = min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=8))
    addition = min(timeit.repeat(lambda: np.add(vector, target, out=target), number=1, repeat=8))
    return Costs(flops_per_second=2 * 512**3 / product, elements_per_second=3 * vector.size / addition)
