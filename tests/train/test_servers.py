import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import rayflow as tf


@pytest.fixture(scope="module")
def server():
    return tf.train.Server.create_local_server()


@pytest.fixture
def target(server):
    yield server.target
    tf.Session.reset(server.target, ["", "other"])


def test_sessions_share_variables_and_named_queues_until_a_reset(target):
    count, queue = tf.Variable(0), tf.FIFOQueue(3, tf.int32, shared_name="queue")
    with tf.container("other"):
        kept = tf.Variable(7)
    private = tf.FIFOQueue(3, tf.int32)
    with tf.Session(target) as first:
        first.run(tf.global_variables_initializer())
        first.run([count.assign_add(2), queue.enqueue(5), private.enqueue(5)])
    with tf.Session(target) as second:
        assert second.run([count, queue.dequeue(), private.size()]) == [2, 5, 0]
        tf.Session.reset(target)
        with pytest.raises(tf.errors.AbortedError):
            second.run(count)
    with tf.Session(target) as third:
        assert third.run([tf.is_variable_initialized(count), kept]) == [False, 7]
    with tf.Session(target, config=tf.ConfigProto(isolate_session_state=True)) as alone:
        assert not alone.run(tf.is_variable_initialized(kept))


def test_a_server_of_several_tasks_says_how_to_start_ray():
    with pytest.raises(tf.errors.FailedPreconditionError, match="ray start --head"):
        tf.train.Server({"worker": ["a:1", "b:1"]}, task_index=0)
    with pytest.raises(ValueError, match="task_index"):
        tf.train.Server({"worker": ["a:1", "b:1"]})
    with pytest.raises(ValueError, match="no job 'ps'"):
        tf.train.Server({"worker": ["a:1"]}, "ps", 0)


def synchronous(needed, replicas):
    gradient, weight, step = tf.placeholder(tf.float32, ()), tf.Variable(0.0), tf.train.create_global_step()
    optimizer = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(1.0), needed, replicas)
    return gradient, weight, optimizer, optimizer.minimize(gradient * weight, step)


def test_tf1s_hook_runner_and_tokens_do_no_harm(target):
    gradient, weight, optimizer, train = synchronous(1, 1)
    runner, tokens = optimizer.get_chief_queue_runner(), optimizer.get_init_tokens_op()
    scaffold, hook = tf.train.Scaffold().finalize(), optimizer.make_session_run_hook(False)
    supervisor = tf.train.Supervisor(
        local_init_op=optimizer.chief_init_op, ready_for_local_init_op=optimizer.ready_for_local_init_op
    )
    with supervisor.managed_session(target) as sess:
        supervisor.start_queue_runners(sess, [runner])
        sess.run(tokens)
        assert [sess.run(train, {gradient: 2}) for _ in range(2)] == [1, 2]
    with tf.train.MonitoredTrainingSession(target, False, scaffold=scaffold, hooks=[hook]) as sess:
        assert sess.run(weight) == -4


def test_one_replica_may_give_several_gradients_to_a_step():
    gradient, weight, _, train = synchronous(3, 1)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        assert [sess.run(train, {gradient: value}) for value in (1, 2, 6, 100)] == [0, 0, 1, 1]
        assert sess.run(weight) == -3


def test_a_spare_replicas_late_gradient_is_dropped(target):
    late = tf.FIFOQueue(1, tf.float32, (), shared_name="late")
    gradient = tf.placeholder_with_default(late.dequeue(), ())
    weight, step = tf.Variable(0.0), tf.train.create_global_step()
    optimizer = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(1.0), 1, 2)
    train = optimizer.minimize(gradient * weight, step)
    with tf.Session(target) as quick, tf.Session(target) as slow, ThreadPoolExecutor() as pool:
        quick.run(tf.global_variables_initializer())
        waiting = pool.submit(slow.run, train)
        while not slow._host.standstills():
            pass
        quick.run(train, {gradient: 1})
        quick.run(late.enqueue(100.0))
        assert waiting.result() == 1
        assert quick.run(weight) == -1


def test_a_monitored_session_restores_after_its_server_has_lost_a_device(target, tmp_path):
    step = tf.train.create_global_step()
    bump = tf.assign_add(step, 1)
    with tf.train.MonitoredTrainingSession(target, checkpoint_dir=tmp_path, save_checkpoint_steps=2) as sess:
        assert [sess.run(bump) for _ in range(3)] == [1, 2, 3]
        plain = sess._tf_sess()
        sess._savers[0]._collect()
        os.kill(plain.list_devices()[0].pid, signal.SIGKILL)
        assert sess.run(bump) == 3
