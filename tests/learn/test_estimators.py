"""An estimator for a model function, in its three spellings."""

import numpy as np
import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rayflow as tf

X = np.arange(20, dtype=np.float32).reshape(10, 2) / 20
Y = X @ np.float32([1, 2])
numpy_input_fn = tf.estimator.inputs.numpy_input_fn


def line(features, labels, mode, params):
    x = features["x"] if isinstance(features, dict) else features
    y = tf.reduce_sum(x * tf.get_variable("w", [2], initializer=tf.zeros_initializer()), 1)
    if mode == tf.estimator.ModeKeys.PREDICT:
        outputs = {"y": tf.estimator.export.PredictOutput(y)}
        return tf.estimator.EstimatorSpec(mode, {"y": y, "x": x}, export_outputs=outputs)
    loss = tf.losses.mean_squared_error(labels, y)
    step = tf.train.MomentumOptimizer(params.get("rate", 0.1), 0.5).minimize(loss, tf.train.get_global_step())
    found = {"error": tf.metrics.mean_absolute_error(labels, y)}
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step, eval_metric_ops=found)


def batches(size=4, epochs=1):
    return lambda: tf.data.Dataset.from_tensor_slices(({"x": X}, Y)).batch(size).repeat(epochs)


def points(folder, tag):
    return [point.step for point in EventAccumulator(str(folder)).Reload().Scalars(tag)]


def test_fitting_goes_on_from_the_weights_in_memory():
    once = tf.learn.Estimator(line).fit(X, Y, batch_size=4, epochs=4, shuffle=False)
    twice = tf.learn.Estimator(line).fit(X, Y, batch_size=4, shuffle=False).fit(batches(epochs=None), max_steps=12)
    assert once.get_variable_names() == ["global_step", "w", "w/Momentum"]
    assert once.get_variable_value("w").tolist() == twice.get_variable_value("w").tolist()
    predicted = once.predict(pd.DataFrame(X.astype(float)), batch_size=3)["y"]
    np.testing.assert_allclose(predicted, X @ once.get_variable_value("w"), rtol=1e-6)
    expected = {"error": np.mean(abs(predicted - Y)), "loss": np.mean((predicted - Y) ** 2), "global_step": 12}
    assert once.evaluate(X, Y, batch_size=7) == pytest.approx(expected, rel=1e-4)
    assert not tf.get_default_graph().get_operations()


def test_training_saves_resumes_and_writes_for_tensorboard(tmp_path):
    config = tf.estimator.RunConfig(
        save_summary_steps=2, save_checkpoints_steps=2, keep_checkpoint_max=2, log_step_count_steps=1
    )
    model = tf.estimator.Estimator(line, tmp_path, config).train(batches(epochs=None), steps=3)
    assert model.evaluate(batches(), name="test")["global_step"] == 3
    model = tf.estimator.Estimator(line, config=config.replace(model_dir=tmp_path))
    model.train(batches(epochs=None), max_steps=6).train(batches(), max_steps=6)
    assert [path[-1] for path in tf.train.get_checkpoint_state(tmp_path).all_model_checkpoint_paths] == ["5", "6"]
    assert points(tmp_path, "loss") == points(tmp_path, "recoveries") == [1, 3, 4, 6]
    assert points(tmp_path, "global_step/sec") == [2, 3, 5, 6]
    assert points(tmp_path / "eval_test", "error") == [3]


def test_predictions_come_by_example_and_leave_the_default_graph_alone(tmp_path):
    model, graph = tf.estimator.Estimator(line, tmp_path).train(batches()), tf.get_default_graph()
    rows = model.predict(numpy_input_fn({"x": X}, batch_size=4, shuffle=False), predict_keys=["x"])
    assert next(rows)["x"].tolist() == X[0].tolist()
    assert tf.get_default_graph() is graph
    assert [list(row) for row in rows] == [["x"]] * 9
    whole = model.predict(numpy_input_fn(X, batch_size=8, num_epochs=2, shuffle=True), yield_single_examples=False)
    assert [len(batch["y"]) for batch in whole] == [8, 8, 4]


def test_a_dataset_may_use_a_table_and_a_model_function_its_own_hooks(tmp_path):
    seen = []

    def input_fn(mode, params):
        table = tf.contrib.lookup.index_table_from_tensor(params["words"])
        return tf.data.Dataset.from_tensors(table.lookup(tf.constant(["b", "a"])))

    def model_fn(features, mode):
        hook = tf.train.LoggingTensorHook({"ids": features}, every_n_iter=1, formatter=seen.append)
        step = tf.assign_add(tf.train.get_global_step(), 1)
        return tf.estimator.EstimatorSpec(mode, loss=tf.constant([0.0]), train_op=step, training_hooks=[hook])

    tf.estimator.Estimator(model_fn, tmp_path, params={"words": ["a", "b"]}).train(input_fn)
    assert [values["ids"].tolist() for values in seen] == [[1, 0]]


def test_train_and_evaluate_and_a_warm_start(tmp_path):
    first = tf.estimator.Estimator(line, tmp_path / "first", tf.estimator.RunConfig(save_checkpoints_steps=2))
    frame = tf.estimator.inputs.pandas_input_fn(pd.DataFrame({"x": [1.5]}), pd.Series([2]), shuffle=False)
    assert tf.Session().run(frame()) == ({"x": [1.5]}, [2])
    specs = tf.estimator.TrainSpec(batches(epochs=None), max_steps=5), tf.estimator.EvalSpec(batches(), steps=2)
    results, _ = tf.estimator.train_and_evaluate(first, *specs)
    assert results == first.evaluate(batches(), steps=2) and results["global_step"] == 5
    second = tf.estimator.Estimator(line, tmp_path / "second", params={"rate": 0.0}, warm_start_from=first.model_dir)
    assert second.train(batches(), steps=1).evaluate(batches(), steps=2) == {**results, "global_step": 1}


def test_a_warm_start_follows_the_words(tmp_path):
    def model_fn(features, mode, params):
        table = tf.get_variable("table", initializer=params["table"])
        step = tf.assign_add(tf.train.get_global_step(), 1)
        return tf.estimator.EstimatorSpec(mode, loss=tf.reduce_sum(table), train_op=step)

    (tmp_path / "old.txt").write_text("a\nb\n")
    (tmp_path / "new.txt").write_text("b\nc\na\n")
    first = tf.estimator.Estimator(model_fn, tmp_path / "first", params={"table": [[1.0], [2.0]]})
    first.train(batches(), steps=1)
    words = {"table": tf.estimator.VocabInfo(tmp_path / "new.txt", 3, 0, tmp_path / "old.txt")}
    settings = tf.estimator.WarmStartSettings(first.model_dir, var_name_to_vocab_info=words)
    second = tf.estimator.Estimator(model_fn, tmp_path / "second", None, {"table": [[9.0]] * 3}, settings)
    assert second.train(batches(), steps=1).get_variable_value("table").tolist() == [[2], [0], [1]]


@pytest.mark.parametrize("data", [(X, Y), (numpy_input_fn(X, Y, shuffle=False),)], ids=["arrays", "numpy_input_fn"])
def test_a_finished_model_holds_no_examples_and_predicts_from_its_graph_file(tmp_path, data):
    model = tf.learn.Estimator(line, tmp_path).fit(*data)
    assert not [path.name for path in tmp_path.iterdir() if X.tobytes() in path.read_bytes()]
    with tf.Session() as sess:
        tf.train.import_meta_graph(f"{model.latest_checkpoint()}.meta").restore(sess, model.latest_checkpoint())
        np.testing.assert_allclose(sess.run("Sum:0", {"IteratorGetNext:0": X}), model.predict(X)["y"], rtol=1e-6)


def test_contrib_s_spelling(tmp_path):
    learn = tf.contrib.learn

    def model_fn(x, y, mode):
        spec = line(x, y, mode, {})
        return spec.predictions or {"y": y + 1}, spec.loss, spec.train_op

    model = learn.Estimator(model_fn, tmp_path)
    with pytest.raises(learn.NotFittedError, match="has no checkpoint"):
        model.predict(X)
    model.fit(X, Y, steps=3).partial_fit(input_fn=learn.io.numpy_input_fn({"x": X}, Y, shuffle=False))
    results = model.evaluate(X, Y, metrics={"off": learn.MetricSpec(tf.metrics.mean_absolute_error, "y")})
    assert (results["off"], results["global_step"]) == (pytest.approx(1), 4)
    assert [row["y"] for row in model.predict(X)] == learn.SKCompat(model).predict(X, 3)["y"].tolist()


def test_bad_input(caplog):
    model = tf.learn.Estimator(line).fit(pd.DataFrame(X, columns=["a", "b"]), Y)
    for x, message in [
        (X[:, :1], "x has 1 features, but the model was fitted on 2"),
        (pd.DataFrame(X, columns=["b", "a"]), r"has the columns \['b', 'a'\]"),
        (pd.DataFrame({"a": [1], "b": ["two"]}), "column 'b' of x has text"),
        ({"x": np.array([[1, np.nan]])}, r"Column 1 of x\['x'\] has NaN"),
        (X[:0], "a row for each example"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(x)
    with pytest.raises(ValueError, match="their lengths are"):
        model.fit(X, Y[1:])
    with pytest.raises(ValueError, match="should return an EstimatorSpec"):
        tf.learn.Estimator(lambda features: features).fit(X, Y)
    with pytest.raises(tf.train.NanLossDuringTrainingError):
        tf.learn.Estimator(line, params={"rate": 1e30}).fit(X, Y, steps=10)

    def stuck(features, mode):
        return tf.learn.EstimatorSpec(mode, loss=tf.reduce_sum(features), train_op=tf.no_op())

    tf.learn.Estimator(stuck).fit(X, steps=1, epochs=1)
    assert "Nothing adds to the global step" in caplog.text
    with pytest.raises(ValueError, match=r"optimizer\.minimize"):
        tf.learn.Estimator(stuck, strategy=object()).fit(X)
