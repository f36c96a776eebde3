"""scikit-learn's MLP estimators on nanobrain's compiled engine. Install the `sklearn` extra for them."""

import math
import warnings
from collections.abc import Callable
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils._param_validation import Interval, Options, StrOptions
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from .arguments import Array, positive
from .core.graph import assign, numbers_of
from .core.value import Value
from .core.wide import total
from .nn.layers import MLP, neurons_by_layer
from .nn.losses import bce_of_logit, cross_entropy
from .nn.optim import SGD, Adam
from .train.fit import fit
from .train.history import History
from .train.predict import predict

_ACTIVATIONS = {"identity": "linear", "logistic": "sigmoid", "tanh": "tanh", "relu": "relu"}
_COUNT = Interval(Integral, 1, None, closed="left")


class _MLP(BaseEstimator):  # type: ignore[misc]
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "hidden_layer_sizes": ["array-like", _COUNT],
        "activation": [StrOptions(set(_ACTIVATIONS))],
        "solver": [StrOptions({"adam", "sgd"})],
        "batch_size": [StrOptions({"auto"}), _COUNT],
        "learning_rate_init": [Interval(Real, 0, None, closed="neither")],
        "momentum": [Interval(Real, 0, 1, closed="both")],
        "validation_fraction": [Interval(Real, 0, 1, closed="left")],
        "max_iter": [_COUNT],
        "n_iter_no_change": [_COUNT, Options(Real, {math.inf})],
        "random_state": ["random_state"],
        **{name: [Interval(Real, 0, None, closed="left")] for name in ("alpha", "tol")},
        **{name: ["boolean"] for name in ("shuffle", "warm_start", "early_stopping")},
    }

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate_init: float = 1e-3,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        warm_start: bool = False,
        momentum: float = 0.9,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
    ) -> None:
        self.hidden_layer_sizes, self.activation = hidden_layer_sizes, activation
        self.solver, self.learning_rate_init, self.momentum = solver, learning_rate_init, momentum
        self.alpha, self.batch_size, self.shuffle = alpha, batch_size, shuffle
        self.random_state, self.warm_start = random_state, warm_start
        self.max_iter, self.tol, self.n_iter_no_change = max_iter, tol, n_iter_no_change
        self.early_stopping, self.validation_fraction = early_stopping, validation_fraction

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train `.model_`. Every setting means what it does in `sklearn.neural_network`."""
        self._validate_params()
        fresh = not (self.warm_start and hasattr(self, "model_"))
        X, y = validate_data(self, X, y, reset=fresh, dtype=np.float64, multi_output=True)
        targets, n_outputs = self._encode(y, fresh)
        weights = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
        random = check_random_state(self.random_state)
        if fresh:
            self.model_, self.n_outputs_ = self._new_model(X.shape[1], n_outputs, random), n_outputs
            self.loss_curve_: list[float] = []
            self.validation_scores_: Any = None
        elif n_outputs != self.n_outputs_:
            raise ValueError(f"warm_start needs {self.n_outputs_} outputs as before, but y has {n_outputs}")

        held_back = None
        if self.early_stopping:
            strata = y if isinstance(self, ClassifierMixin) and n_outputs == 1 else None
            X, held_X, targets, _, weights, held_weights, _, held_y = train_test_split(
                X, targets, weights, y, test_size=self.validation_fraction, random_state=random, stratify=strata
            )
            if len(held_X) < 2:
                raise ValueError("the validation set is too small; raise validation_fraction or add data")
            held_back = held_X, held_y, held_weights
        self._descend(X, targets, weights, random, held_back)
        return self

    @property
    def coefs_(self) -> list[Array]:
        """Each layer's weights, with a row for each input. To change them, write to `.model_`."""
        check_is_fitted(self)
        return [_frozen([[w.data for w in n.w] for n in layer]).T for layer in neurons_by_layer(self.model_)]

    @property
    def intercepts_(self) -> list[Array]:
        """Each layer's biases."""
        check_is_fitted(self)
        return [_frozen([n.b.data for n in layer]) for layer in neurons_by_layer(self.model_)]

    def _new_model(self, n_inputs: int, n_outputs: int, random: Any) -> MLP:
        """An MLP that starts from the very weights that scikit-learn would draw."""
        hidden = np.atleast_1d(self.hidden_layer_sizes).tolist()
        sizes = [*(positive("each of hidden_layer_sizes", n) for n in hidden), n_outputs]
        model = MLP(n_inputs, sizes, _ACTIVATIONS[self.activation], seed=0)
        for layer, (n, k) in zip(model.layers, pairwise([n_inputs, *sizes]), strict=True):
            limit = math.sqrt((2 if self.activation == "logistic" else 6) / (n + k))
            for neuron, column in zip(layer.neurons, random.uniform(-limit, limit, (n + 1, k)).T.tolist(), strict=True):
                for p, number in zip((*neuron.w, neuron.b), column, strict=True):
                    p.data = number
        return model

    def _descend(self, X: Array, targets: Array, weights: Array, random: Any, held_back: Any) -> None:
        """Run epochs until the loss, or the score on the held-back rows, has stopped improving."""
        batch = min(len(X), 200 if self.batch_size == "auto" else int(self.batch_size))
        # scikit-learn divides a batch's loss and penalty by its total weight; this is that total on average.
        decay = self.alpha / (batch * weights.mean())
        neurons = [neuron for layer in neurons_by_layer(self.model_) for neuron in layer]
        params = [w for n in neurons for w in n.w] + [n.b for n in neurons]
        decays = [decay] * (len(params) - len(neurons)) + [0.0] * len(neurons)
        optimizer = (
            Adam(params, self.learning_rate_init, weight_decay=decays)
            if self.solver == "adam"
            else SGD(params, self.learning_rate_init, self.momentum, weight_decay=decays, nesterov=True)
        )
        loss = self._loss

        def weighted(outputs: Any, target: list[Value]) -> Value:
            return target[-1] * loss(outputs if isinstance(outputs, list) else [outputs], target[:-1])

        y = np.column_stack([targets, weights / weights.mean()])
        best, best_weights, stalled = -math.inf, None, 0
        if held_back is not None and self.validation_scores_ is None:
            self.validation_scores_ = []
        decayed = params[: -len(neurons)]

        def on_epoch(history: History) -> bool:
            nonlocal best, best_weights, stalled
            penalty = 0.5 * decay * math.hypot(*numbers_of(decayed)) ** 2
            self.n_iter_, self.loss_ = len(history.loss), history.loss[-1] / self._loss_terms + penalty
            self.loss_curve_.append(self.loss_)
            merit = -self.loss_
            if held_back is not None:
                self.validation_scores_.append(merit := self._score(*held_back))
                if merit > best:
                    best_weights, self.best_validation_score_ = numbers_of(params), merit
            stalled, best = stalled + 1 if merit < best + self.tol else 0, max(best, merit)
            return stalled > self.n_iter_no_change

        fit(
            self.model_,
            X,
            y,
            loss=weighted,
            optimizer=optimizer,
            epochs=self.max_iter,
            batch_size=batch,
            shuffle=self.shuffle,
            seed=random.randint(2**31),
            engine="compiled",
            progress=False,
            on_epoch=on_epoch,
        )
        if stalled <= self.n_iter_no_change:
            message = f"max_iter={self.max_iter} was reached and the optimisation has not converged yet."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        if best_weights is not None:
            assign(params, best_weights)

    def _outputs(self, X: Any) -> Array:
        check_is_fitted(self)
        return self._forward(validate_data(self, X, reset=False, dtype=np.float64))

    def _forward(self, X: Array) -> Array:
        return predict(self.model_, X, engine="compiled")

    _encode: Callable[[Any, bool], tuple[Array, int]]  # the targets as numbers, and how many outputs they need
    _loss: Callable[[list[Value], list[Value]], Value]
    _score: Callable[[Array, Any, Array], float]
    _loss_terms = 1  # `loss_curve_` is the loss that was minimised, divided by this


class MLPClassifier(ClassifierMixin, _MLP):  # type: ignore[misc]
    """scikit-learn's MLPClassifier, for the solvers adam and sgd. `.model_` is an MLP that gives logits."""

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        return self._decode(self._outputs(X))

    def predict_proba(self, X: Any) -> Array:
        """Each row's probabilities, in the order of `classes_`."""
        z = self._outputs(X)
        p: Array = (
            expit(np.column_stack([-z, z])) if z.ndim == 1 else expit(z) if self._multilabel else softmax(z, axis=1)
        )
        return p

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        return np.asarray(np.log(self.predict_proba(X)))

    def _encode(self, y: Any, fresh: bool) -> tuple[Array, int]:
        y = column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y
        check_classification_targets(y)
        if y.ndim == 2 and (type_of_target(y) != "multilabel-indicator" or not np.isin(y, (0, 1)).all()):
            raise ValueError("a y with several columns must hold only 0 and 1, a column for each label")
        classes, targets = (np.arange(y.shape[1]), y) if y.ndim == 2 else np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("y has only one class; a classifier needs two or more")
        if not fresh and not np.array_equal(classes, self.classes_):
            raise ValueError(f"warm_start needs the classes {self.classes_} as before, but y has {classes}")
        self.classes_: Array = classes
        self._multilabel = y.ndim == 2
        return targets, 1 if len(classes) == 2 and y.ndim == 1 else len(classes)

    def _decode(self, z: Array) -> Array:
        labels: Array = (z > 0).astype(int) if self._multilabel or z.ndim == 1 else z.argmax(axis=1)
        return labels if self._multilabel else self.classes_[labels]

    @staticmethod
    def _loss(zs: list[Value], ys: list[Value]) -> Value:
        return cross_entropy(zs, ys[0]) if len(zs) > len(ys) else total(*map(bce_of_logit, zs, ys))

    def _score(self, X: Array, y: Any, weights: Array) -> float:
        return float(accuracy_score(y, self._decode(self._forward(X)), sample_weight=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class MLPRegressor(RegressorMixin, _MLP):  # type: ignore[misc]
    """scikit-learn's MLPRegressor, for the solvers adam and sgd. `.model_` is the MLP."""

    def predict(self, X: Any) -> Array:
        """The model's outputs: shape (n,) for one target, (n, k) for several."""
        return self._outputs(X)

    def _encode(self, y: Any, fresh: bool) -> tuple[Array, int]:
        y = column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y
        self._loss_terms = 1 if y.ndim == 1 else y.shape[1]
        return y.astype(np.float64), self._loss_terms

    @staticmethod
    def _loss(outputs: list[Value], ys: list[Value]) -> Value:
        squares: Value = total(*[(a - y) ** 2 for a, y in zip(outputs, ys, strict=True)])
        return squares * 0.5

    def _score(self, X: Array, y: Any, weights: Array) -> float:
        return float(r2_score(y, self._forward(X), sample_weight=weights))


def _frozen(numbers: Any) -> Array:
    array = np.array(numbers)
    array.flags.writeable = False  # it is a copy, so a write would be lost
    return array
