"""The ready-made estimators, as a user of scikit-learn meets them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import check_estimator
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from threadpoolctl import threadpool_limits

import rayflow as tf
from rayflow.learn import DNNClassifier, DNNRegressor, LinearClassifier, LinearRegressor


@pytest.fixture
def iris():
    data = load_iris(as_frame=True)
    return data.data, data.target_names[data.target]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_dnn_classifier_is_as_good_as_scikit_learn_s_on_the_digits():
    x, y = load_digits(return_X_y=True)
    models = DNNClassifier(random_state=0), MLPClassifier(random_state=0)
    with threadpool_limits(1):  # On a busy machine, threads make such small products ten times slower.
        ours, theirs = (cross_val_score(model, x, y, cv=5).mean() for model in models)
    assert ours > theirs - 0.02


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [DNNClassifier([8], epochs=30, learning_rate=0.05), LinearRegressor(epochs=30)])
def test_scikit_learn_s_own_checks(model):
    exact = {"check_sample_weight_equivalence_on_dense_data": "Repeated rows make other batches than weights do."}
    check_estimator(clone(model).set_params(learning_rate=0.05), expected_failed_checks=exact)


def test_a_search_over_a_pipeline_can_be_pickled(iris):
    x, y = iris
    pipeline = make_pipeline(PolynomialFeatures(), LinearClassifier(epochs=60, random_state=0))
    search = GridSearchCV(pipeline, {"linearclassifier__learning_rate": [0, 0.05]}, cv=2).fit(x, y)
    assert search.best_params_ == {"linearclassifier__learning_rate": 0.05}
    assert pickle.loads(pickle.dumps(search)).score(x, y) > 0.93


def test_a_linear_regressor_finds_the_least_squares_in_any_units():
    rng = np.random.default_rng(0)
    x = rng.normal([1.7e9, 0, 5], [10, 1e-3, 0], (300, 3))
    y = (x - x.mean(0)) @ [2, 3e4, 0] + 1e5 + rng.normal(size=300)
    ours, exact = LinearRegressor(random_state=0).fit(x, y), LinearRegression().fit(x, y)
    np.testing.assert_allclose(ours.coef_, exact.coef_, rtol=0.01, atol=1e-6)
    np.testing.assert_allclose(ours.predict(x), x @ ours.coef_ + ours.intercept_, atol=1e-3)
    assert ours.evaluate(x, y)["mean_squared_error"] == pytest.approx(np.mean((ours.predict(x) - y) ** 2))


def test_weights_decide_between_examples_that_disagree():
    model = DNNRegressor([4], epochs=200, learning_rate=0.02, random_state=0)
    assert model.fit(np.zeros([2, 1]), [0, 4], sample_weight=[1, 3]).predict([[0]]) == pytest.approx(3, abs=0.01)


def test_an_input_fn_takes_the_place_of_the_arrays():
    x, y = load_iris(return_X_y=True)

    def batches(epochs=1):
        return tf.data.Dataset.from_tensor_slices(({"a": x[:, :3], "b": x[:, 3]}, y)).repeat(epochs).batch(150)

    model = DNNClassifier([8], learning_rate=0.03, random_state=0).fit(
        lambda: batches(None), steps=150, classes=range(3)
    )
    assert (model.n_steps_, model.n_features_in_) == (150, 4)
    assert model.evaluate(batches)["accuracy"] == pytest.approx(model.score(x, y)) and model.score(x, y) > 0.9
    assert (model.predict(batches) == model.predict(x)).all()
    with pytest.raises(ValueError, match="needs the classes"):
        model.fit(batches)


def test_partial_fit_goes_on_and_fit_starts_afresh(iris):
    x, y = iris
    model = LinearClassifier(epochs=1, batch_size=25).partial_fit(x[:50], y[:50], classes=set(y))
    assert model.partial_fit(x[50:], y[50:]).n_steps_ == 6
    assert model.fit(x[:100], y[:100]).n_steps_ == 4
    assert clone(model).set_params(batch_size=None, epochs=2).fit(x, y).n_steps_ == 2
    with pytest.raises(ValueError, match="'virginica', which is not among"):
        model.partial_fit(x, y)


def test_an_interrupted_fit_resumes_in_its_folder_with_the_same_bits(iris, tmp_path, monkeypatch):
    x, y = iris
    model = DNNClassifier([8], dropout=0.2, epochs=4, batch_size=32, random_state=0)
    expected = clone(model).fit(x, y).predict_proba(x)
    model.set_params(model_dir=tmp_path / "a" / "run")

    def save_and_fail(hook, context, values):
        if values.results == 6:
            hook._save_to_resume(context.session, only_if_settled=False)
            raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(tf.train.CheckpointSaverHook, "after_run", save_and_fail)
        model.fit(x, y)
    assert tf.train.latest_checkpoint(model.model_dir).endswith("-7")
    assert (model.fit(x, y).predict_proba(x) == expected).all()
    assert (clone(model).fit(x, y).predict_proba(x) == expected).all()
    with pytest.raises(ValueError, match="fitted on other data"):
        clone(model).fit(x[1:], y[1:])
    assert tf.train.latest_checkpoint(model.model_dir).endswith("-20")


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (pd.DataFrame({"age": [1, 2], "size": [3, np.nan]}), "column 'size' of X has NaN in row 1"),
        (pd.DataFrame({"age": pd.array([None, 2], "Int64")}), "column 'age' of X has NaN in row 0"),
        (pd.DataFrame({"age": [1, 2], "town": ["Bath", "Ely"]}), r"column 'town' of X has text \('Bath'\)"),
        (pd.DataFrame({"age": [1, 2], "born": pd.to_datetime(["2001-01-01"] * 2)}), "column 'born' of X has a time"),
        ([[1, 2], [3, "n/a"]], r"Column 1 of X has text \('n/a'\) in row 1"),
        (np.array([[np.inf, 2], [3, 4]]), "Column 0 of X has infinity"),
    ],
)
def test_the_column_at_fault_is_named(x, message):
    with pytest.raises(ValueError, match=message):
        LinearClassifier().fit(x, [0, 1])


def test_other_bad_input():
    model = LinearRegressor(epochs=1)
    with pytest.raises(NotFittedError):
        model.predict([[1]])
    with pytest.raises(ValueError, match="X has 1 features, but LinearRegressor is expecting 2"):
        model.fit([[1, 2]], [3]).predict([[1]])
    with pytest.raises(ValueError, match=r"y has text \('high'\)"):
        model.fit([[1, 2]], ["high"])
    for bad in ({"hidden_units": 10}, {"hidden_units": [0]}, {"optimizer": "eve"}, {"dropout": 1}, {"batch_size": 0.5}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            DNNRegressor(**bad).fit([[1]], [1])


def test_a_strategy_gives_one_device_s_model(iris, tmp_path):
    x, y = iris
    alone = DNNClassifier([8], dropout=0.1, epochs=3, batch_size=64, random_state=0)
    replicated = clone(alone).set_params(strategy=tf.parallel.DataParallel(2))
    staged = clone(alone).set_params(strategy=tf.parallel.Pipeline(2, 2), model_dir=tmp_path)
    expected, *found = (model.fit(x, y, np.arange(150)).predict_proba(x) for model in (alone, replicated, staged))
    np.testing.assert_allclose(found, [expected] * 2, atol=1e-5)
    np.testing.assert_allclose(*(model.partial_fit(x, y).predict_proba(x) for model in (replicated, alone)), atol=1e-5)
    nodes = EventAccumulator(str(tmp_path)).Reload().Graph().node
    assert len({node.device for node in nodes if node.op == "MatMul" and node.device}) == 2
