"""Several devices in one thread, whose turns and messages come in a seeded random order."""

import pickle
import random
from functools import partial
from types import GeneratorType
from unittest import mock

from verifier import verify, verify_shares

import rayflow as tf
from rayflow.actors.device import Device
from rayflow.actors.exchange import ExchangingStep
from rayflow.compiler import pipeline
from rayflow.compiler.lower import lower
from rayflow.compiler.partition import partition
from rayflow.placement.placer import Placer


class Simulation:
    """Stands in for a session on actors. A step that would hang fails at once."""

    def __init__(self, devices, seed=0, soft=False):
        self.names = [f"/job:localhost/replica:0/task:0/device:CPU:{index}" for index in range(devices)]
        self.placer = Placer(tf.get_default_graph(), self.names, soft)
        self.devices = [Device(name, 0, None, "here") for name in self.names]
        # The receiving device and the value of each parcel of the last run.
        self.sent = []
        self._random = random.Random(seed)
        self._actions = []
        self._steps = {}

    def compile(self, fetches, feeds=()):
        """A program for each device, with the step verified after each pass."""
        tensors = [fetch for fetch in fetches if isinstance(fetch, tf.Tensor)]
        step = lower(tensors, [fetch for fetch in fetches if isinstance(fetch, tf.Operation)], list(feeds))
        passes = [verify, *(stage for run_pass in pipeline.PASSES for stage in (run_pass, verify))]
        with mock.patch.multiple(pipeline, PASSES=passes, partition=_verified_partition):
            return pipeline.compile_step(step, self.placer, pipeline.Options())

    def run(self, fetches, feed_dict=None):
        """The values of the tensors among `fetches`."""
        feeds = list((feed_dict or {}).values())
        programs = self.compile(fetches, feed_dict or ())
        self.sent, self._steps = [], {at: ExchangingStep(self.devices[at], 0, self) for at in programs}
        fetched, running = {}, set(programs)

        def advance(at, strand):
            try:
                self._steps[at].advance(strand, lambda: self._actions.append(partial(advance, at, strand)))
            except StopIteration as end:
                self._steps[at].flush()
                fetched.update(zip(programs[at].fetches, end.value, strict=True))
                running.remove(at)

        for at, program in programs.items():
            entry = self.devices[at].load(program).entry
            strand = _as_strand(entry, self._steps[at], program.take(feeds))
            self._actions.append(partial(advance, at, strand))
        while self._actions:
            self._actions.pop(self._random.randrange(len(self._actions)))()
        assert not running, f"the step hangs: {[self._steps[at].blocked() for at in running]}"
        return [fetched[at] for at in sorted(fetched)]

    def send(self, target, step, express, uses, values):
        self.sent += [(target, value) for value in values]
        self._actions.append(partial(self._steps[target].deliver, uses, pickle.loads(pickle.dumps(values))))


def _verified_partition(step):
    verify(step, scheduled=True)
    shares = partition(step)
    verify_shares(shares)
    return shares


def _as_strand(entry, step, feeds):
    results = entry(step, feeds)
    return (yield from results) if type(results) is GeneratorType else results
