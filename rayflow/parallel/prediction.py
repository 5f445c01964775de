"""Predicting a step's time on a cluster that need not exist."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rayflow.compiler.lower import lower
from rayflow.compiler.pipeline import arrange
from rayflow.compiler.simulate import simulate
from rayflow.graph import nest
from rayflow.graph.defaults import graph_of
from rayflow.placement.placer import Placer
from rayflow.session.config import ConfigProto
from rayflow.session.estimates import costs_for, this_machine, whole_step_seconds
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
    costs = costs_for(step, this_machine(), feed_dict.values())
    costs.bytes_per_second = bytes_per_second or costs.bytes_per_second
    costs.latency_seconds = costs.latency_seconds if latency_seconds is None else latency_seconds
    placer = Placer(graph, device_names(graph, config), config.allow_soft_placement)
    arrange(step, placer, replace(options_for(config, shared=False), costs=costs))
    return whole_step_seconds(simulate(step, costs), costs, len(placer.devices))
