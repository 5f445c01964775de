"""Sessions on a Ray that the user has started."""


def test_a_session_joins_the_users_ray_and_says_what_it_lacks(run_python, cluster_environment):
    output, _ = run_python(
        """
        import os
        import ray
        import rayflow as tf
        ray.init("local", num_cpus=2, include_dashboard=False)
        try:
            tf.Session(config=tf.ConfigProto(device_count={"CPU": 3}, start_timeout_in_ms=8000))
        except tf.errors.ResourceExhaustedError as error:
            print(error)
        for _ in range(3):  # More than there are CPUs, so each must give its own back.
            with tf.Session() as sess:
                (device,) = sess.list_devices()
                assert device.pid != os.getpid() and device.node == ray.nodes()[0]["NodeID"]
                assert sess.run(tf.constant(7)) == 7
        try:
            tf.Session("127.0.0.1:1")
        except ValueError as error:
            print(error)
        """,
        cluster_environment,
    )
    assert "of 3 devices did not start within 8 s. Each asks Ray for 1 CPU. The cluster has 2" in output
    assert "cannot use '127.0.0.1:1'" in output


def test_the_devices_of_a_lost_node_wait_for_room_and_then_move(run_python, cluster_environment):
    output, errors = run_python(
        """
        import psutil, ray, time
        from ray.cluster_utils import Cluster
        import rayflow as tf
        cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False})
        try:
            node = cluster.add_node(num_cpus=1)
            count = tf.Variable(0)
            bump = tf.assign_add(count, 1)
            config = tf.ConfigProto(replacement_timeout_in_ms=7000)
            with tf.Session(cluster.address, config=config, recover=True) as sess:
                sess.run(count.initializer)
                assert [sess.run(bump), sess.run(bump)] == [1, 2]
                actor = psutil.Process(sess.list_devices()[0].pid)
                cluster.remove_node(node, allow_graceful=False)
                while actor.is_running() and actor.status() != psutil.STATUS_ZOMBIE:
                    time.sleep(0.05)
                try:
                    sess.run(bump)
                except tf.errors.ResourceExhaustedError as error:
                    print(error)
                spare = cluster.add_node(num_cpus=1)
                for _ in range(10):  # Ray takes its time to give up on the old node.
                    try:
                        print(sess.run(bump), sess.list_devices()[0].node == spare.node_id)
                        break
                    except tf.errors.ResourceExhaustedError:
                        pass
        finally:
            ray.shutdown()
            cluster.shutdown()
        """,
        cluster_environment,
    )
    assert "Waiting up to 7 s for room for 1 devices. Each asks Ray for 1 CPU." in errors
    assert "raise ConfigProto(replacement_timeout_in_ms=...)" in output
    assert output.splitlines()[-1] == "3 True"
