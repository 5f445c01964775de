import pytest

import rayflow as tf
from rayflow.placement.placer import Placer

CLUSTER = [f"/job:{job}/replica:0/task:{task}/device:CPU:0" for job in ("ps", "worker") for task in range(2)]


def placed(*items, soft=False, placer=None):
    placer = placer or Placer(tf.get_default_graph(), CLUSTER, soft)
    placer.catch_up()
    return [placer.device_of(getattr(item, "op", item)) for item in items]


def on(device, make=lambda: tf.constant(1.0)):
    with tf.device(device):
        return make()


def test_a_partial_request_gets_the_first_device_that_fits():
    assert placed(*map(on, ["", "/cpu:0", "/task:1", "/job:worker", "/job:worker/task:1"])) == [0, 0, 1, 2, 3]


@pytest.mark.parametrize("request_", ["/gpu:0", "/job:chief", "/job:worker/task:2", "/cpu:1"])
def test_an_impossible_request_names_the_op_the_request_and_the_devices(request_):
    x = on(request_, lambda: tf.constant(1.0, name="stray"))
    with pytest.raises(tf.errors.InvalidArgumentError) as raised:
        placed(x)
    for part in ("'stray'", __file__, x.device, *CLUSTER, "allow_soft_placement"):
        assert part in raised.value.message


def test_soft_placement_keeps_as_much_of_a_request_as_it_can():
    assert placed(on("/job:worker/task:1/gpu:3"), on("/job:chief"), soft=True) == [3, 0]


def test_a_session_stays_usable_after_a_refusal_even_of_a_constant():
    with tf.Session() as sess:
        with pytest.raises(tf.errors.InvalidArgumentError, match="GPU:0"):
            sess.run(on("/gpu:0") + 1)
        assert sess.run(on("/cpu:0") + 1) == 2


def test_colocation_overrides_a_request_and_is_transitive():
    first = on("/job:worker")
    with tf.device("/job:ps"), tf.colocate_with(first):
        second = tf.constant(2.0)
    with tf.colocate_with(second):
        third = tf.constant(3.0)
    assert placed(first, second, third) == [2, 2, 2]
    assert third.op.colocation_groups() == first.op.colocation_groups()


def test_colocated_ops_that_ask_for_two_devices_are_refused_unless_placement_is_soft():
    first, second = on("/job:ps/task:1"), on("/job:worker")
    with tf.colocate_with(first), tf.colocate_with(second):
        both = first + second
    with pytest.raises(tf.errors.InvalidArgumentError, match="must be beside"):
        placed(both)
    assert placed(first, second, both, soft=True) == [1, 1, 1]


def test_an_op_that_uses_state_goes_to_the_state():
    v, queue = on("/job:ps/task:1", lambda: (tf.Variable(1.0), tf.FIFOQueue(1, tf.float32)))
    with tf.device("/job:worker"):
        assert placed(tf.assign_add(v, 1.0), queue.enqueue(1.0), v * 2) == [1, 1, 2]


def test_state_keeps_its_device_when_the_graph_grows():
    v = tf.Variable(1.0)
    placer = Placer(tf.get_default_graph(), CLUSTER, soft=True)
    assert placed(v, placer=placer) == [0]
    with tf.colocate_with(v), tf.colocate_with(on("/job:worker")):
        later = v + 1
    assert placed(v, later, placer=placer) == [0, 0]


def test_gated_gradients_can_be_colocated_across_devices():
    x, y = on("/job:ps/task:0", lambda: [tf.placeholder(tf.float32, [2]) for _ in range(2)])
    total = on("/job:ps/task:1", lambda: x + y)
    loss = on("/job:worker", lambda: tf.tanh(total))
    gradients = tf.gradients(loss, [x, y], colocate_gradients_with_ops=True, gate_gradients=True)
    assert placed(total, loss, *gradients) == [1, 2, 2, 2]


def test_log_device_placement_lists_each_op_once(capsys):
    y = tf.add(tf.Variable(1.0, name="v").initialized_value(), tf.constant(1.0, name="one"), name="y")
    with tf.Session(config=tf.ConfigProto(log_device_placement=True)) as sess:
        sess.run(y)
        sess.run([y, y.op])
    lines = capsys.readouterr().out.splitlines()
    for op in ("v: (VariableV2)", "one: (Const)", f"y: ({y.op.type})"):
        assert lines.count(f"{op}: /job:localhost/replica:0/task:0/device:CPU:0") == 1


def test_cluster_def_gives_each_task_an_actor(capsys):
    cluster = tf.train.ClusterSpec({"ps": ["a:1", "b:1"], "worker": ["c:1"]})
    with tf.device(tf.train.replica_device_setter(cluster=cluster)):
        y = tf.multiply(tf.Variable(2.0, name="first"), tf.Variable(3.0, name="second"), name="y")
    with tf.Session(config=tf.ConfigProto(cluster_def=cluster.as_cluster_def(), log_device_placement=True)) as sess:
        sess.run(tf.global_variables_initializer())
        assert sess.run(y) == 6
        assert [device.name for device in sess.list_devices()] == CLUSTER[:3]
    log = capsys.readouterr().out
    for op, device in zip(["first: (VariableV2)", "second: (VariableV2)", "y: (Mul)"], CLUSTER, strict=False):
        assert f"{op}: {device}" in log
