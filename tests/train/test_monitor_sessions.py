"""Monitored sessions, hooks and the Supervisor, beyond the conformance cases."""

import logging
import signal
import threading

import pytest

import rayflow as tf


def counter():
    step = tf.train.get_or_create_global_step()
    return step, tf.assign_add(step, 1)


class Recorder(tf.train.SessionRunHook):
    def __init__(self, request=None):
        self.calls, self.request, self.sessions = [], request, []

    def after_create_session(self, session, coord):
        self.calls.append("created")
        self.sessions.append(session)
        self.coord = coord

    def before_run(self, run_context):
        return self.request

    def after_run(self, run_context, run_values):
        self.calls.append("ran")
        self.values = run_values

    def end(self, session):
        self.calls.append("end")


class Writer:
    def __init__(self):
        self.added, self.has_one = [], threading.Event()

    def add_summary(self, summary, step):
        self.added.append((summary, step))
        self.has_one.set()

    def flush(self):
        self.added.append("flush")

    def close(self):
        self.added.append("close")


def test_fetches_keep_their_structure_beside_the_hooks():
    one, two = tf.constant(1), tf.constant(2)
    hook = Recorder(tf.train.SessionRunArgs({"two": [two]}, options=tf.RunOptions(timeout_in_ms=9000)))
    with tf.train.MonitoredSession(hooks=[hook]) as sess:
        for fetches, expected in [(one, 1), ([], []), ([one, [two]], [1, [2]]), ((one,), (1,)), ({"a": one}, {"a": 1})]:
            assert sess.run(fetches, options=tf.RunOptions(trace_level=3)) == expected
        assert one.eval(session=sess) == 1
    assert hook.values.results == {"two": [2]}
    assert (hook.values.options.timeout_in_ms, hook.values.options.trace_level) == (9000, 0)
    assert (sess.graph, sess.should_stop(), tf.get_default_graph().finalized) == (None, True, False)
    with pytest.raises(RuntimeError, match="already closed"):
        sess.close()


def test_feeds_of_hooks_are_added_and_may_not_clash():
    x, y = tf.placeholder(tf.int32), tf.placeholder(tf.int32)
    total, own = x + y, {y: 2}
    with tf.train.MonitoredSession(hooks=[tf.train.FeedFnHook(lambda: {x: 1})]) as sess:
        assert (sess.run(total, own), len(own)) == (3, 1)
        with pytest.raises(RuntimeError, match="FeedFnHook"):
            sess.run(total, {x: 1, y: 2})


@pytest.mark.parametrize("source", ["hook", "coordinator"])
def test_an_aborted_error_restores_without_replay(tmp_path, source):
    step, advance = counter()
    aborts = [tf.errors.AbortedError(None, None, "preempted")]

    class Aborting(Recorder):
        def after_run(self, run_context, run_values):
            if run_values.results == 4 and aborts:
                if source == "hook":
                    raise aborts.pop()
                self.coord.request_stop(aborts.pop())

    hook, seen = Aborting(tf.train.SessionRunArgs(step)), []
    hooks = [hook, tf.train.StopAtStepHook(last_step=6)]
    with tf.train.MonitoredTrainingSession(checkpoint_dir=tmp_path, hooks=hooks, save_checkpoint_steps=3) as sess:
        while not sess.should_stop():
            seen.append(sess.run(advance))
    assert seen == ([1, 2, 3, 4, 4, 5, 6] if source == "hook" else [1, 2, 3, 4, 5, 4, 5, 6])
    assert hook.calls == ["created", "created", "end"]
    assert hook.sessions[0] is not hook.sessions[1]


def test_a_singular_session_lets_an_aborted_error_through_and_ends_no_hook():
    def abort():
        raise tf.errors.AbortedError(None, None, "preempted")

    aborting, hook = tf.py_func(abort, [], []), Recorder()
    with pytest.raises(tf.errors.AbortedError), tf.train.SingularMonitoredSession([hook]) as sess:
        assert sess.raw_session() is hook.sessions[0]
        sess.run(aborting)
    assert hook.calls == ["created"]


def test_run_step_fn():
    _, advance = counter()
    hook = Recorder()
    with tf.train.MonitoredSession(hooks=[hook]) as sess:
        step_fn = lambda step_context: (step_context.session.run(advance), step_context.run_with_hooks(advance))  # noqa: E731
        assert sess.run_step_fn(step_fn) == (1, 2)
        with pytest.raises(ValueError, match="step_context"):
            sess.run_step_fn(lambda context: None)
        sess.run_step_fn(lambda step_context: step_context.request_stop())
        pytest.fail("request_stop leaves the block")
    assert hook.calls == ["created", "ran", "end"]


def test_a_dead_producer_is_not_taken_for_the_end_of_the_input():
    queue = tf.FIFOQueue(1, tf.float32, shapes=[()])
    tf.train.add_queue_runner(tf.train.QueueRunner(queue, [queue.enqueue(tf.string_to_number("one"))]))
    item = queue.dequeue()
    with pytest.raises(tf.errors.InvalidArgumentError, match="one"), tf.train.MonitoredSession() as sess:
        sess.run(item)


def test_a_model_that_is_not_ready_is_named():
    _, late = tf.Variable(1), tf.Variable(2, name="late")
    with pytest.raises(RuntimeError, match="not initialized: Variable"):
        tf.train.MonitoredTrainingSession(scaffold=tf.train.Scaffold(init_op=late.initializer))
    assert not tf.get_default_graph().finalized
    with pytest.raises(tf.errors.DeadlineExceededError, match="is_chief=True"):
        tf.train.MonitoredTrainingSession(is_chief=False)
    with pytest.raises(RuntimeError, match="get_or_create_global_step"):
        tf.train.MonitoredTrainingSession(hooks=[tf.train.StopAtStepHook(1)])


def test_a_scaffold_copies_what_it_is_not_given():
    v, called = tf.Variable(1), []
    first = tf.train.Scaffold(init_fn=lambda scaffold, sess: called.append(scaffold), saver=tf.train.Saver())
    second = tf.train.Scaffold(init_op=v.assign(5), copy_from_scaffold=first)
    with tf.train.SingularMonitoredSession(scaffold=second) as sess:
        assert (sess.run(v), called, second.saver) == (5, [second], first.saver)


def test_session_manager_recovers_only_from_a_checkpoint(tmp_path):
    v = tf.Variable(3)
    saver, manager = tf.train.Saver(), tf.train.SessionManager(ready_op=tf.report_uninitialized_variables())
    assert manager.recover_session("", saver, tmp_path)[1] is False
    path = saver.save(manager.prepare_session("", v.initializer), tmp_path / "model")
    for where in [{"checkpoint_dir": tmp_path}, {"checkpoint_filename_with_path": path}]:
        sess, ready = manager.recover_session("", saver, **where)
        assert (ready, sess.run(v)) == (True, 3)
    with pytest.raises(ValueError, match="both"):
        manager.recover_session("", saver, tmp_path, path)


def test_hooks_that_log_and_summarize(caplog):
    _, advance = counter()
    tf.constant(1e-7, name="small")
    writer = Writer()
    hooks = [
        tf.train.LoggingTensorHook({"n": advance}, every_n_iter=2),
        tf.train.LoggingTensorHook(["small"], at_end=True, formatter=lambda values: f"finally {list(values)}"),
        tf.train.StepCounterHook(every_n_steps=3),
        tf.train.SummarySaverHook(save_steps=2, summary_op=tf.constant("s"), summary_writer=writer),
        tf.train.GlobalStepWaiterHook(0),
    ]
    with caplog.at_level(logging.INFO, "rayflow"), tf.train.MonitoredSession(hooks=hooks) as sess:
        assert [sess.run(advance) for _ in range(4)] == [1, 2, 3, 4]
    lines = [message.split(" (")[0].split(":")[0] for message in caplog.messages]
    assert lines == ["n = 1", "n = 3", "global_step/sec", "finally ['small']"]
    assert writer.added == [(b"s", 1), (b"s", 3), "flush"]


def test_a_waiter_holds_back_the_first_run():
    step, advance = counter()
    with tf.train.SingularMonitoredSession([tf.train.GlobalStepWaiterHook(1)]) as sess:
        threading.Timer(0.05, sess.raw_session().run, [advance]).start()
        assert sess.run(step) == 1


def test_the_signal_handler_lasts_as_long_as_a_session_that_saves(tmp_path):
    counter()
    before, seen = signal.getsignal(signal.SIGTERM), []

    def look(**options):
        with tf.train.MonitoredTrainingSession(**options):
            seen.append(signal.getsignal(signal.SIGTERM) is before)

    look()
    look(checkpoint_dir=tmp_path)
    thread = threading.Thread(target=look, kwargs={"checkpoint_dir": tmp_path})
    thread.start()
    thread.join()
    assert (seen, signal.getsignal(signal.SIGTERM)) == ([True, False, True], before)


def test_a_supervisor_runs_its_services_and_restores(tmp_path):
    step, advance = counter()
    item, writer = tf.train.range_input_producer(3, num_epochs=1, shuffle=False).dequeue(), Writer()
    options = {"logdir": tmp_path / "deep" / "run", "summary_op": tf.constant("s"), "summary_writer": writer}
    supervisor, seen = tf.train.Supervisor(save_model_secs=0.01, **options), []
    with supervisor.managed_session() as sess:
        sess.run(advance)
        while not tf.train.checkpoint_exists(f"{supervisor.save_path}-1"):
            supervisor.coord.wait_for_stop(0.01)
        writer.has_one.wait()
        while not supervisor.should_stop():
            seen.append(sess.run(item))
    assert (seen, writer.added[0][0], writer.added[-1]) == ([0, 1, 2], b"s", "close")

    def look(sess):
        seen.append(sess.run([step, item]))

    tf.train.basic_train_loop(tf.train.Supervisor(**options), look)
    assert seen[3:] == [[1, 0], [1, 1], [1, 2]]
    with pytest.raises(ZeroDivisionError), tf.train.Supervisor().managed_session():
        raise ZeroDivisionError
