import numpy as np
import pytest
from sklearn import datasets, neural_network
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils.estimator_checks import parametrize_with_checks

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
    weight = np.linspace(0, 3, len(X)) if weighted else None
    ours, theirs = (
        getattr(module, kind)(**settings).fit(X, y, weight) for module in (nanobrain.sklearn, neural_network)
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
    [{"solver": "lbfgs"}, {"activation": "gelu"}, {"learning_rate": "adaptive"}, {"hidden_layer_sizes": (0,)}],
)
def test_an_unsupported_setting_is_an_error(setting):
    with pytest.raises((TypeError, ValueError), match=next(iter(setting))):
        MLPClassifier(**setting).fit(X, Y)


def test_the_model_is_ready_to_explain():
    estimator = MLPRegressor((), max_iter=2).fit(X, Y)
    assert nb.explain(estimator.model_(X[0]), estimator.model_.parameters()[2]).value == X[0, 2]
