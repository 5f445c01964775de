"""Mutable tables, accumulators, warm starts and other state that few programs use. Recorded on TensorFlow 1.15."""

import json
import tempfile
from pathlib import Path

import numpy as np
from kit import case, raises, rand


@case(scatter=False)
def mutable_tables(tf, session):
    make = tf.contrib.lookup.MutableHashTable
    table, words = make(tf.string, tf.float32, [0.0, -1.0], name="pairs"), make(tf.int64, tf.string, "?")
    found = table.lookup([["a", "b"], ["c", "d"]]), table.size(), words.lookup(tf.constant(4, tf.int64))
    saver = tf.train.Saver()
    with tempfile.TemporaryDirectory() as folder:
        with session() as sess:
            saver.save(sess, f"{folder}/empty")
            sess.run(table.insert(["a", "b", "c"], rand(3, 2)))
            sess.run(
                [
                    table.insert("c", [5.0, 6.0]),
                    table.remove(tf.constant(["a", "z"])),
                    words.insert(np.int64(4), "four"),
                ]
            )
            before, path = sess.run(found), saver.save(sess, f"{folder}/model")
        with session() as sess:
            fresh = sess.run(found)
            saver.restore(sess, path)
            return before, fresh, sess.run(found), sorted(sess.run(table.export())[0]), tf.train.list_variables(path)


@case(scatter=False)
def conditional_accumulators(tf, session):
    dense = tf.ConditionalAccumulator(tf.float32, [2])
    rows = tf.SparseConditionalAccumulator(tf.float32, [4, 2])
    total = tf.ConditionalAccumulator(tf.float32, reduction_type="SUM")
    with session() as sess:
        sess.run(dense.set_global_step(3))
        for step in 2, 3, 4:
            sess.run([dense.apply_grad(rand(2, seed=step), step), total.apply_grad(1.5)])
            sess.run(rows.apply_grad([0, step - 1], rand(2, 2, seed=step), [4, 2]))
        seen = [
            sess.run(dense.num_accumulated()),
            sess.run([dense.take_grad(1), total.take_grad(3), rows.take_grad(2)]),
        ]
        sess.run(dense.apply_grad([9.0, 9.0], 3))
        return seen, sess.run([dense.take_grad(1), dense.apply_grad([1.0, 2.0], 4)])[0]


@case(scatter=False)
def adagrad_dual_averaging(tf, session):
    step, dense, rows = tf.train.create_global_step(), tf.Variable(rand(3)), tf.Variable(rand(4, 2))
    loss = tf.reduce_sum((dense - 1) ** 2) + tf.reduce_sum((tf.gather(rows, [0, 2, 0]) - 2) ** 2)
    train = tf.train.AdagradDAOptimizer(0.5, step, 0.2, 0.7, 0.3).minimize(loss, step)
    with session() as sess:
        sess.run(tf.global_variables_initializer())
        for _ in range(3):
            sess.run(train)
        return sess.run({variable.op.name: variable for variable in tf.global_variables()})


@case(scatter=False)
def warm_start(tf, session):
    with tempfile.TemporaryDirectory() as folder:
        old, new = f"{folder}/old", f"{folder}/new"
        Path(old).write_text("a\nb\nc\n")
        Path(new).write_text("c\nd\na\n")
        with tf.Graph().as_default(), session() as sess:
            for name, shape in {"rows": (3, 2), "columns": (2, 3), "before": (2,), "cold": (2,)}.items():
                tf.get_variable(name, initializer=rand(*shape))
            sess.run(tf.global_variables_initializer())
            path = tf.train.Saver().save(sess, f"{folder}/model")
        rows = tf.get_variable("rows", [4, 2], partitioner=tf.fixed_size_partitioner(2))
        others = [tf.get_variable(name, initializer=tf.ones(2)) for name in ("now", "cold")]
        others.append(tf.get_variable("columns", [2, 3]))
        vocabularies = {
            "rows": tf.train.VocabInfo(new, 3, 1, old, backup_initializer=tf.ones_initializer()),
            "columns": tf.train.VocabInfo(new, 3, 0, old, axis=1),
        }
        unused = raises(ValueError, lambda: tf.train.warm_start(path, "absent", {}, {"other": "before"}))
        tf.train.warm_start(path, "rows|columns|now", vocabularies, {"now": "before"})
        with session() as sess:
            sess.run(tf.global_variables_initializer())
            return unused, sess.run([list(rows), others])


@case(scatter=False)
def profiler_hook(tf, session):
    train = tf.train.GradientDescentOptimizer(1).minimize(tf.Variable(1.0) ** 2, tf.train.create_global_step())
    with tempfile.TemporaryDirectory() as folder:
        with tf.train.MonitoredSession(hooks=[tf.train.ProfilerHook(3, output_dir=f"{folder}/traces")]) as sess:
            for _ in range(7):
                sess.run(train)
        traces = [json.loads(path.read_text()) for path in Path(folder, "traces").glob("timeline-*.json")]
        return [bool(trace["traceEvents"]) for trace in traces]


@case(scatter=False)
def variable_creators_and_unfetchable_ops(tf, session):
    calls = []

    def creator(label, **changes):
        def create(next_creator, **arguments):
            calls.append((label, arguments["name"]))
            return next_creator(**{**arguments, **changes})

        return tf.variable_creator_scope(create)

    with creator("outer", trainable=False), creator("inner", aggregation=tf.VariableAggregation.MEAN):
        made = [tf.Variable(1.0, name="a"), tf.get_variable("b", [])]
    made.append(tf.Variable(1.0))
    graph, secret = tf.get_default_graph(), tf.constant(1)
    graph.prevent_fetching(secret.op)
    with session() as sess:
        fetching = raises(ValueError, lambda: sess.run(secret)), sess.run(secret + 1), graph.building_function
    return calls, [(v.trainable, v.aggregation.name, v.synchronization.name) for v in made], fetching
