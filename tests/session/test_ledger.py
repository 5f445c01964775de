"""Recovery's state machine against a model in which the devices' state is the list of the runs that took effect."""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from rayflow.session.recovery import ledger
from rayflow.session.recovery.ledger import Kind, Ledger, Phase, Run, ended_before


class Job(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.ledger = Ledger()
        self.ledger.snapshot = []
        self.devices = []
        self.returned = []  # To their callers, who will never ask again.
        self.waiting = []
        self.epochs = {}
        self.applied = set()  # In progress, and already in the devices' state.
        self.unsecured = []

    def in_progress(self, current=True):
        runs = sorted((run for run in self.ledger.active if run.kind is Kind.LOGGED), key=lambda run: run.action)
        return [run for run in runs if (self.epochs[run] == self.ledger.epoch) == current]

    @rule(size=st.integers(0, ledger.MAX_LOG_BYTES // 3))
    def call(self, size):
        self.waiting.append(Run(Kind.LOGGED, len(self.epochs), size))
        self.epochs[self.waiting[-1]] = None

    @rule()
    def admit(self):
        for run in [run for run in self.waiting if self.ledger.admits(run)]:
            self.waiting.remove(run)
            if run.covered:
                self.returned.append(run)
            else:
                self.ledger.start(run)
                self.epochs[run] = self.ledger.epoch

    @precondition(lambda self: self.in_progress())
    @rule(data=st.data(), ends=st.booleans())
    def take_effect(self, data, ends):
        run = data.draw(st.sampled_from(self.in_progress()))
        if run not in self.applied:
            self.devices.append(run)
            self.applied.add(run)
        if ends:
            self.ledger.finish(run, 0.1)
            self.returned.append(run)

    @precondition(lambda self: self.ledger.phase is Phase.RUNNING)
    @rule()
    def take_snapshot(self):
        snapshot = Run(Kind.SNAPSHOT, -1)
        self.ledger.start(snapshot)
        assert not any(map(self.ledger.admits, self.waiting))
        self.unsecured.append((self.ledger.take_cut(self.applied & self.ledger.active), list(self.devices)))
        self.ledger.finish(snapshot, 0.0)

    @precondition(lambda self: self.unsecured)
    @rule(data=st.data())
    def secure_snapshot(self, data):
        cut, state = self.unsecured.pop(data.draw(st.integers(0, len(self.unsecured) - 1)))
        if self.ledger.secure(cut, state, 0.0):
            assert cut.epoch == self.ledger.epoch
            assert not set(self.ledger.log) & set(state)

    @rule()
    def lose_a_device(self):
        self.ledger.fault()
        self.devices, self.applied = [], set()
        for run in self.in_progress(current=False):
            self.ledger.interrupt(run)
            self.waiting.append(run)

    @precondition(lambda self: self.ledger.phase is Phase.RESTORING)
    @rule()
    def restore_and_replay(self):
        runs = self.ledger.restored()
        assert not any(ended_before(later, run) for at, run in enumerate(runs) for later in runs[at:])
        self.devices = self.ledger.snapshot + runs

    @precondition(lambda self: self.ledger.phase is Phase.REPLAYING)
    @rule(data=st.data())
    def block_or_end_the_replay(self, data):
        ended = [run for run in self.ledger.log if run.ended is not None]
        if ended and data.draw(st.booleans()):
            self.ledger.replay_waits(data.draw(st.sampled_from(ended)))
        else:
            self.ledger.replayed()

    @invariant()
    def each_run_that_returned_took_effect_exactly_once(self):
        if self.ledger.phase is not Phase.RESTORING:
            assert len(set(self.devices)) == len(self.devices)
            assert set(self.returned) <= set(self.devices)

    @invariant()
    def a_snapshot_is_due_when_the_log_is_past_its_size(self):
        if self.ledger.cut is None and sum(run.size for run in self.ledger.log) > ledger.MAX_LOG_BYTES:
            assert self.ledger.is_due(0)


TestJob = Job.TestCase
TestJob.settings = settings(max_examples=150, stateful_step_count=60, derandomize=True, deadline=None)


def test_a_failed_run_asks_for_a_snapshot_until_one_that_covers_it_is_secured():
    book, run, snapshot = Ledger(), Run(Kind.LOGGED, None), Run(Kind.SNAPSHOT, None)
    book.start(run)
    book.finish(run, 0.0, failed=True)
    assert not book.is_replayable
    book.start(snapshot)
    cut = book.take_cut([])
    book.finish(snapshot, 0.0)
    assert not book.is_replayable
    assert book.secure(cut, "state", 0.0)
    assert book.is_replayable
    assert book.log == []
