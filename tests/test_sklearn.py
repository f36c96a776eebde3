import pickle
import re

import numpy as np
import pytest
from sklearn import datasets, neural_network
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import has_fit_parameter

import nanobrain as nb
import nanobrain.sklearn
from nanobrain.sklearn import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, Y = datasets.load_wine(return_X_y=True)
X, Y = scale(X)[:170], Y[:170]


@parametrize_with_checks([MLPClassifier(), MLPRegressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", ["MLPClassifier", "MLPRegressor"])
def test_the_defaults_are_scikit_learns(kind):
    assert (
        getattr(nanobrain.sklearn, kind)().get_params().items() <= getattr(neural_network, kind)().get_params().items()
    )


@pytest.mark.parametrize(
    ("kind", "y"),
    [
        ("MLPClassifier", Y),
        ("MLPClassifier", Y > 0),
        ("MLPClassifier", X[:, :3] > 0),
        ("MLPRegressor", X[:, 0]),
        ("MLPRegressor", X[:, :2]),
    ],
)
@pytest.mark.parametrize(
    ("settings", "weighted"),
    [({"batch_size": 17, "activation": "logistic"}, False), ({"tol": 0.05, "n_iter_no_change": 3}, True)],
)
def test_sgd_without_shuffling_repeats_scikit_learn_number_for_number(kind, y, settings, weighted):
    settings = settings | {
        "hidden_layer_sizes": (9, 5),
        "solver": "sgd",
        "alpha": 0.5,
        "max_iter": 30,
        "shuffle": False,
        "random_state": 0,
    }
    if weighted and not has_fit_parameter(neural_network.MLPRegressor(), "sample_weight"):
        pytest.skip("scikit-learn's MLP takes sample weights from version 1.7")
    weight = {"sample_weight": np.linspace(0, 3, len(X))} if weighted else {}
    ours, theirs = (
        getattr(module, kind)(**settings).fit(X, y, **weight) for module in (nanobrain.sklearn, neural_network)
    )
    for a, b in zip(ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-10)
    method = "predict_proba" if kind == "MLPClassifier" else "predict"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-10)
    np.testing.assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=2e-3)


def test_text_labels_with_early_stopping():
    names = np.where(Y == 0, "cat", "dog")
    model = MLPClassifier(early_stopping=True, learning_rate_init=0.01, random_state=0).fit(X, names)
    assert (set(model.predict(X)), len(model.validation_scores_)) == ({"cat", "dog"}, model.n_iter_)
    assert model.score(X, names) > 0.9
    assert model.n_iter_ < 200


def test_a_parallel_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), MLPClassifier(random_state=0))
    search = GridSearchCV(pipeline, {"mlpclassifier__alpha": [1e-4, 1e4]}, n_jobs=2, cv=3).fit(X, Y)
    assert (search.best_params_, search.best_score_ > 0.9) == ({"mlpclassifier__alpha": 1e-4}, True)


def test_warm_start_carries_on():
    model = MLPRegressor(max_iter=5, warm_start=True, random_state=0).fit(X, Y).fit(X, Y)
    assert len(model.loss_curve_) == 10
    assert model.loss_curve_[5] < model.loss_curve_[4]


@pytest.mark.parametrize(
    "setting",
    [
        {"solver": "lbfgs"},
        {"activation": "gelu"},
        {"learning_rate": "adaptive"},
        {"hidden_layer_sizes": (0,)},
        {"alpha": -1},
        {"tol": np.nan},
        {"batch_size": "all"},
        {"max_iter": 2.5},
        {"shuffle": "no"},
        {"learning_rate_init": 0},
    ],
)
def test_an_unsupported_setting_is_an_error(setting):
    with pytest.raises((TypeError, ValueError), match=next(iter(setting))):
        MLPClassifier(**setting).fit(X, Y)


def test_the_model_is_ready_to_explain():
    estimator = MLPRegressor((), max_iter=2).fit(X, Y)
    assert nb.explain(estimator.model_(X[0]), estimator.model_.parameters()[2]).value == X[0, 2]


@pytest.mark.parametrize("weight", [-1.0, np.zeros(len(X)), np.ones(3), np.full(len(X), np.nan)])
def test_bad_sample_weights_are_an_error(weight):
    with pytest.raises(ValueError, match="sample_weight"):
        MLPRegressor().fit(X, Y, weight)


@pytest.mark.parametrize("y", [Y, Y > 0, X[:, :3] > 0], ids=["three classes", "two classes", "three labels"])
def test_log_probabilities_are_finite_far_from_the_data(y):
    model = MLPClassifier(max_iter=20, random_state=0).fit(X, y)
    np.testing.assert_allclose(model.predict_log_proba(X), np.log(model.predict_proba(X)), atol=1e-12)
    assert model.predict_proba(1e5 * X).min() == 0
    assert np.isfinite(model.predict_log_proba(1e5 * X)).all()


@pytest.mark.parametrize(
    ("kind", "y", "first"),
    [
        ("MLPClassifier", np.array(["c", "a", "b"])[Y], {"classes": ["c", "a", "b"]}),
        ("MLPClassifier", X[:, :3] > 0, {"classes": [0, 1, 2]}),
        ("MLPRegressor", X[:, :2], {}),
    ],
)
def test_partial_fit_repeats_scikit_learn_also_across_a_pickle(kind, y, first):
    def train(module):
        model = getattr(module, kind)(solver="sgd", alpha=0.5, shuffle=False, random_state=0)
        model = pickle.loads(pickle.dumps(model.partial_fit(X[:40], y[:40], **first)))  # these rows have one class
        return model.partial_fit(X[40:100], y[40:100]).partial_fit(X[100:], y[100:])

    ours, theirs = train(nanobrain.sklearn), train(neural_network)
    for a, b in zip(ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-10)
    assert (ours.n_iter_, len(ours.loss_curve_)) == (theirs.n_iter_, 3)


def test_partial_fit_refuses_classes_that_it_was_not_told_of():
    with pytest.raises(ValueError, match="first call"):
        MLPClassifier().partial_fit(X, Y)
    model = MLPClassifier().partial_fit(X[:100], Y[:100], classes=[0, 1])
    with pytest.raises(ValueError, match=r"y has \[0 1 2\]"):
        model.partial_fit(X, Y)
    with pytest.raises(ValueError, match="as before"):
        model.partial_fit(X, Y, classes=[0, 1, 2])


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("verbose", [False, True])
def test_verbose_prints_what_scikit_learn_does(verbose, early_stopping, capsys):
    def printed(module):
        module.MLPRegressor(tol=100, n_iter_no_change=2, verbose=verbose, early_stopping=early_stopping).fit(X, Y)
        return re.sub(r"(= |: )-?\d+\.\d+", "…", capsys.readouterr().out)

    assert printed(nanobrain.sklearn) == printed(neural_network)


@pytest.mark.parametrize("fitted", [np.float32, np.float64])
@pytest.mark.parametrize("given", [np.float32, np.float64])
def test_float32_stays_float32_as_in_scikit_learn(fitted, given):
    settings = {"solver": "sgd", "max_iter": 5, "shuffle": False, "random_state": 0}
    ours, theirs = (m.MLPClassifier(**settings).fit(X.astype(fitted), Y) for m in (nanobrain.sklearn, neural_network))
    np.testing.assert_allclose(ours.coefs_[0], theirs.coefs_[0], atol=1e-5, strict=True)
    np.testing.assert_allclose(*(m.predict_proba(X.astype(given)) for m in (ours, theirs)), atol=1e-5, strict=True)
