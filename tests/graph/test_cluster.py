import pytest

import rayflow as tf


def test_a_job_may_have_gaps():
    cluster = tf.train.ClusterSpec({"ps": ("a:1",), "worker": {2: "c:1", 0: "b:1"}})
    assert cluster.as_dict() == {"ps": ["a:1"], "worker": {0: "b:1", 2: "c:1"}}
    assert (cluster.job_tasks("worker"), cluster.task_indices("worker")) == (["b:1", None, "c:1"], [0, 2])
    assert tf.train.ClusterSpec(cluster.as_cluster_def()) == cluster
    with pytest.raises(ValueError, match="no task 1"):
        cluster.task_address("worker", 1)


@pytest.mark.parametrize("cluster", [["a:1"], {"ps": "a:1"}, {"ps": [1]}])
def test_a_malformed_cluster_is_refused(cluster):
    with pytest.raises(TypeError):
        tf.train.ClusterSpec(cluster)


def test_the_device_setter_follows_a_strategy_and_leaves_other_jobs_alone():
    assert tf.train.replica_device_setter(cluster={"worker": ["a:1"]}) is None
    with tf.device(tf.train.replica_device_setter(ps_tasks=4, ps_strategy=lambda op: len(op.name))):
        chosen = tf.Variable(0.0, name="abc")
        with tf.device("/job:cache"):
            other = tf.Variable(0.0)
    assert (chosen.device, other.device) == ("/job:ps/task:3", "/job:cache")
