"""Saving and restoring variables, and the monitored session that does so by itself."""

import functools
import os
import tempfile

import numpy as np
from kit import case, raises, rand


def with_folder(function):
    """Give a case an empty folder as its third argument."""

    @functools.wraps(function)
    def wrapper(tf, session):
        with tempfile.TemporaryDirectory() as folder:
            return function(tf, session, folder)

    return wrapper


def save(tf, session, folder, variables):
    """Initialize `variables`, a list or a dict by saved name, and save them; return the checkpoint's path."""
    with session() as sess:
        sess.run(tf.global_variables_initializer())
        return tf.train.Saver(variables).save(sess, f"{folder}/model")


def restore(tf, session, path, variables, **options):
    """The values of `variables` after restoring them in a new session."""
    with session() as sess:
        tf.train.Saver(variables, **options).restore(sess, path)
        return sess.run(variables)


def base_names(paths):
    return [os.path.basename(path) for path in paths]


def step_counter(tf):
    step = tf.train.get_or_create_global_step()
    return step, tf.assign_add(step, 1)


# Saver


@case
@with_folder
def restore_needs_no_initializer_and_keeps_dtypes(tf, session, folder):
    values = rand(2, 3), np.float64(1 / 3), np.int64([2**40]), np.uint8([255]), [True, False], ["a", ""], rand(0, 2)
    variables = [tf.Variable(value) for value in values]
    return restore(tf, session, save(tf, session, folder, None), variables)


@case
@with_folder
def restore_overwrites_later_changes(tf, session, folder):
    v = tf.Variable([1, 2])
    bump, saver = tf.assign_add(v, [10, 10]), tf.train.Saver()
    with session() as sess:
        sess.run(v.initializer)
        sess.run(bump)
        path = saver.save(sess, f"{folder}/model")
        changed = sess.run(bump)
        saver.restore(sess, path)
        return changed, sess.run(v)


@case
@with_folder
def save_returns_the_path_with_the_step_appended(tf, session, folder):
    step = tf.Variable(12)
    saver, prefix = tf.train.Saver(), f"{folder}/model.ckpt"
    with session() as sess:
        sess.run(step.initializer)
        paths = [saver.save(sess, prefix, global_step=given) for given in (None, 0, 7, step)]
    return [path.replace(folder, "folder") for path in paths]


@case
@with_folder
def max_to_keep_deletes_the_oldest(tf, session, folder):
    v = tf.Variable(0)
    saver = tf.train.Saver(max_to_keep=2)
    with session() as sess:
        sess.run(v.initializer)
        paths = [saver.save(sess, f"{folder}/model", step) for step in (30, 20, 10, 40)]
    return base_names(saver.last_checkpoints), [tf.train.checkpoint_exists(path) for path in paths]


@case
@with_folder
def latest_checkpoint_is_the_last_one_saved(tf, session, folder):
    v = tf.Variable(0)
    saver = tf.train.Saver()
    before = tf.train.latest_checkpoint(folder), tf.train.get_checkpoint_state(folder)
    with session() as sess:
        for step in (9, 100, 5):
            v.load(step, sess)
            saver.save(sess, f"{folder}/model", step)
    state, latest = tf.train.get_checkpoint_state(folder), tf.train.latest_checkpoint(folder)
    listed = base_names(state.all_model_checkpoint_paths)
    return before, listed, state.model_checkpoint_path == latest, restore(tf, session, latest, [v])


@case
@with_folder
def var_list_dict_renames(tf, session, folder):
    a, b = tf.Variable(1.0, name="a"), tf.Variable(2.0, name="b")
    path = save(tf, session, folder, {"first": a, "second": b})
    return tf.train.list_variables(path), restore(tf, session, path, {"first": b, "second": a})


@case
@with_folder
def partial_restore_leaves_other_variables_alone(tf, session, folder):
    a, b = tf.Variable(1.0), tf.Variable(2.0)
    path = save(tf, session, folder, [a, b])
    with session() as sess:
        tf.train.Saver([b]).restore(sess, path)
        return sess.run(b), raises(tf.errors.FailedPreconditionError, a.eval)


@case
@with_folder
def default_saver_covers_the_global_variables_made_before_it(tf, session, folder):
    nothing_to_save = raises(ValueError, tf.train.Saver)
    tf.Variable(1.0, name="weight")
    tf.Variable(2.0, name="frozen", trainable=False)
    tf.get_local_variable("local", [])
    saver = tf.train.Saver()
    tf.Variable(3.0, name="late")
    with session() as sess:
        sess.run(tf.global_variables_initializer())
        return nothing_to_save, tf.train.list_variables(saver.save(sess, f"{folder}/model"))


@case
@with_folder
def restore_refuses_a_missing_key_or_checkpoint(tf, session, folder):
    v = tf.Variable(1.0)
    path = save(tf, session, folder, {"v": v})
    return {
        "key": raises(tf.errors.NotFoundError, lambda: restore(tf, session, path, {"other": v})),
        "checkpoint": raises(ValueError, lambda: restore(tf, session, path + "-9", {"v": v})),
        "None": raises(ValueError, lambda: restore(tf, session, None, {"v": v})),
    }


@case
@with_folder
def restore_refuses_another_shape_or_dtype(tf, session, folder):
    path = save(tf, session, folder, {"v": tf.Variable(rand(2, 3))})
    turned, wider = {"v": tf.Variable(tf.zeros([3, 2]))}, {"v": tf.Variable(tf.zeros([2, 3], tf.float64))}
    refused = [raises(tf.errors.InvalidArgumentError, lambda: restore(tf, session, path, v)) for v in (turned, wider)]
    return refused, restore(tf, session, path, turned, reshape=True)


@case
@with_folder
def saving_an_uninitialized_variable_fails(tf, session, folder):
    tf.Variable(1.0)
    with session() as sess:
        failed = raises(tf.errors.FailedPreconditionError, lambda: tf.train.Saver().save(sess, f"{folder}/model"))
    return failed, tf.train.latest_checkpoint(folder)


@case
@with_folder
def training_continues_identically_after_a_restore(tf, session, folder):
    w, step = tf.get_variable("w", initializer=rand(3)), tf.train.get_or_create_global_step()
    train = tf.train.AdamOptimizer(0.1).minimize(tf.reduce_sum((w - 2) ** 4), step)
    saver = tf.train.Saver()

    def three_steps(sess):
        for _ in range(3):
            sess.run(train)
        return sess.run([w, step])

    with session() as sess:
        sess.run(tf.global_variables_initializer())
        three_steps(sess)
        path = saver.save(sess, f"{folder}/model", step)
        uninterrupted = three_steps(sess)
    with session() as sess:
        saver.restore(sess, path)
        return uninterrupted, three_steps(sess), tf.train.list_variables(path)


@case
@with_folder
def partitioned_variable_restores_under_another_partitioning(tf, session, folder):
    table = tf.get_variable("table", initializer=tf.constant(rand(5, 2)), partitioner=tf.fixed_size_partitioner(3))
    path = save(tf, session, folder, None)
    whole = tf.get_variable("whole", [5, 2])
    columns = tf.get_variable("columns", [5, 2], partitioner=tf.fixed_size_partitioner(2, axis=1))
    with session() as sess:
        for target in (table, whole, columns):
            tf.train.Saver({"table": target}).restore(sess, path)
        return tf.train.list_variables(path), sess.run([list(table), whole, list(columns)])


@case(scatter=False)
@with_folder
def sharded_checkpoint_from_two_devices_restores_on_one(tf, session, folder):
    for index in range(2):
        with tf.device(f"/cpu:{index}"):
            tf.Variable([index, 5], name=f"v{index}")
    with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as sess:
        sess.run(tf.global_variables_initializer())
        path = tf.train.Saver(sharded=True).save(sess, f"{folder}/model")
    with tf.Graph().as_default():
        return restore(tf, tf.Session, path, [tf.get_variable(name, [2], tf.int32) for name in ("v0", "v1")])


@case
@with_folder
def moving_averages_restore_into_their_variables(tf, session, folder):
    w = tf.Variable(0.0, name="w")
    average = tf.train.ExponentialMovingAverage(0.75)
    update = average.apply([w])
    with session() as sess:
        sess.run(tf.global_variables_initializer())
        w.load(8.0)
        sess.run(update)
        path = tf.train.Saver().save(sess, f"{folder}/model")
    return restore(tf, session, path, average.variables_to_restore())


# Reading a checkpoint without a Saver


@case
@with_folder
def list_variables_and_load_variable(tf, session, folder):
    path = save(tf, session, folder, [tf.Variable(rand(2, 2), name="layer/w"), tf.Variable(7, name="count")])
    loaded = tf.train.load_variable(folder, "layer/w"), tf.train.load_variable(path, "count:0")
    return (
        tf.train.list_variables(folder),
        loaded,
        raises(tf.errors.NotFoundError, lambda: tf.train.load_variable(path, "x")),
    )


@case
@with_folder
def checkpoint_reader(tf, session, folder):
    reader = tf.train.NewCheckpointReader(
        save(tf, session, folder, {"w": tf.Variable([[1, 2]]), "s": tf.Variable("x")})
    )
    dtypes = {name: dtype.name for name, dtype in reader.get_variable_to_dtype_map().items()}
    return (
        reader.get_variable_to_shape_map(),
        dtypes,
        reader.has_tensor("w"),
        reader.has_tensor("v"),
        reader.get_tensor("w"),
    )


@case
@with_folder
def init_from_checkpoint_replaces_initializers(tf, session, folder):
    path = save(tf, session, folder, {"old/w": tf.Variable([1.0, 2.0]), "old/b": tf.Variable(3.0)})
    with tf.variable_scope("new"):
        w, b = tf.get_variable("w", [2]), tf.get_variable("b", [])
    single, untouched = tf.get_variable("single", []), tf.Variable(9.0)
    tf.train.init_from_checkpoint(path, {"old/": "new/", "old/b": single})
    refused = [raises(ValueError, lambda: tf.train.init_from_checkpoint(path, {key: b})) for key in ("old/x", "old/w")]
    with session() as sess:
        sess.run(tf.global_variables_initializer())
        return sess.run([w, b, single, untouched]), refused


# Monitored sessions


@case(scatter=False)
def monitored_session_initializes_finalizes_and_stops_at_a_step(tf, session):
    _, advance = step_counter(tf)
    local, seen = tf.get_local_variable("local", initializer=5), []
    with tf.train.MonitoredTrainingSession(hooks=[tf.train.StopAtStepHook(last_step=3)]) as sess:
        frozen = raises(RuntimeError, lambda: tf.constant(0))
        while not sess.should_stop():
            seen.append(sess.run([advance, local]))
        return seen, frozen, raises(RuntimeError, lambda: sess.run(advance))


@case(scatter=False)
@with_folder
def monitored_session_resumes_from_checkpoint_dir(tf, session, folder):
    def train(**stop):
        with tf.Graph().as_default():
            w = tf.get_variable("w", initializer=1.0)
            step = tf.train.MomentumOptimizer(0.1, 0.5).minimize(w * w, tf.train.get_or_create_global_step())
            with tf.train.MonitoredTrainingSession(
                checkpoint_dir=folder, hooks=[tf.train.StopAtStepHook(**stop)]
            ) as sess:
                while not sess.should_stop():
                    sess.run(step)
        return tf.train.load_variable(folder, "global_step"), tf.train.load_variable(folder, "w")

    return train(last_step=3), train(last_step=5), train(num_steps=2)


@case(scatter=False)
@with_folder
def monitored_session_saves_at_the_start_every_n_steps_and_at_the_end(tf, session, folder):
    _, advance = step_counter(tf)
    with tf.train.MonitoredTrainingSession(checkpoint_dir=folder, save_checkpoint_steps=3) as sess:
        for _ in range(7):
            sess.run(advance)
    paths = tf.train.get_checkpoint_state(folder).all_model_checkpoint_paths
    return base_names(paths), [tf.train.load_variable(path, "global_step") for path in paths]


@case(scatter=False)
def custom_hook_adds_fetches_and_feeds_and_requests_a_stop(tf, session):
    x, log = tf.placeholder(tf.int32, []), []
    total = tf.Variable(0)
    add = tf.assign_add(total, x)

    class Hook(tf.train.SessionRunHook):
        def begin(self):
            self.doubled = add * 2
            log.append("begin")

        def after_create_session(self, sess, coordinator):
            log.append(["created", sess.run(total)])

        def before_run(self, context):
            log.append(["before", context.original_args.fetches is add])
            return tf.train.SessionRunArgs({"doubled": self.doubled}, feed_dict={x: 4})

        def after_run(self, context, values):
            log.append(["after", values.results])
            if values.results["doubled"] > 10:
                context.request_stop()

        def end(self, sess):
            log.append(["end", sess.run(total)])

    with tf.train.MonitoredTrainingSession(hooks=[Hook()]) as sess:
        while not sess.should_stop():
            log.append(["ran", sess.run(add)])
    return log


@case(scatter=False)
def nan_tensor_hook_raises_or_stops(tf, session):
    x = tf.placeholder(tf.float32, [])
    loss = tf.sqrt(x)

    def stops(**options):
        with tf.train.MonitoredSession(hooks=[tf.train.NanTensorHook(loss, **options)]) as sess:
            return [(sess.run(loss, {x: value}), sess.should_stop()) for value in (4, -4)]

    return raises(tf.train.NanLossDuringTrainingError, stops), stops(fail_on_nan_loss=False)


@case(scatter=False)
def monitored_session_starts_queue_runners_and_ends_with_the_input(tf, session):
    n, seen = tf.train.range_input_producer(3, num_epochs=2, shuffle=False).dequeue(), []
    with tf.train.MonitoredTrainingSession() as sess:
        while not sess.should_stop():
            seen.append(sess.run(n))
    return np.array(seen), sess.should_stop()


@case(scatter=False)
def scaffold_customizes_initialization(tf, session):
    start = tf.placeholder(tf.int32, [])
    fed, loaded = tf.Variable(start), tf.Variable(0)
    scaffold = tf.train.Scaffold(init_feed_dict={start: 4}, init_fn=lambda _, sess: loaded.load(9, sess))
    final = tf.train.FinalOpsHook(fed + loaded)
    with tf.train.MonitoredTrainingSession(scaffold=scaffold, hooks=[final]) as sess:
        seen = sess.run([fed, loaded])
    return seen, final.final_ops_values
