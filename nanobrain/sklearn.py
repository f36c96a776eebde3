"""scikit-learn's MLP estimators on nanobrain's compiled engine. Install the `sklearn` extra for them."""

import math
import warnings
from collections.abc import Callable
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy.special import expit, log_expit, log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import train_test_split
from sklearn.utils import check_array, check_random_state, check_scalar, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from .arguments import Array, positive
from .core import bulk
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
_DTYPES = (np.float64, np.float32)  # any other becomes the first


class _MLP(BaseEstimator):  # type: ignore[misc]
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
        verbose: bool | int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
    ) -> None:
        self.hidden_layer_sizes, self.activation = hidden_layer_sizes, activation
        self.solver, self.learning_rate_init, self.momentum = solver, learning_rate_init, momentum
        self.alpha, self.batch_size, self.shuffle = alpha, batch_size, shuffle
        self.random_state, self.warm_start, self.verbose = random_state, warm_start, verbose
        self.max_iter, self.tol, self.n_iter_no_change = max_iter, tol, n_iter_no_change
        self.early_stopping, self.validation_fraction = early_stopping, validation_fraction

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train `.model_`. Every setting means what it does in `sklearn.neural_network`."""
        fresh = not (self.warm_start and hasattr(self, "model_"))
        X, y, weights = self._checked(X, y, sample_weight, fresh)
        self._learn_targets(y, fresh)
        random = check_random_state(self.random_state)
        if fresh:
            self._start(X, random)

        held_back = None
        if self.early_stopping:
            strata = y if isinstance(self, ClassifierMixin) and self.n_outputs_ == 1 else None
            X, held_X, y, held_y, weights, held_weights = train_test_split(
                X, y, weights, test_size=self.validation_fraction, random_state=random, stratify=strata
            )
            if len(held_X) < 2:
                raise ValueError("the validation set is too small; raise validation_fraction or add data")
            held_back = held_X, held_y, held_weights
        self._optimizer = self._new_optimizer()
        if not self._descend(X, y, weights, random, self.max_iter, held_back):
            message = f"max_iter={self.max_iter} was reached and the optimisation has not converged yet."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    @property
    def coefs_(self) -> list[Array]:
        """Each layer's weights, with a row for each input. To change them, write to `.model_`."""
        check_is_fitted(self)
        return [self._read_only([numbers_of(n.w) for n in layer]).T for layer in neurons_by_layer(self.model_)]

    @property
    def intercepts_(self) -> list[Array]:
        """Each layer's biases."""
        check_is_fitted(self)
        return [self._read_only([n.b.data for n in layer]) for layer in neurons_by_layer(self.model_)]

    def _read_only(self, numbers: Any) -> Array:
        array = np.array(numbers, self._dtype)
        array.flags.writeable = False  # it is a copy, so a write would be lost
        return array

    def _one_epoch(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Self:
        if self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True")
        fresh = not hasattr(self, "model_")
        X, y, weights = self._checked(X, y, sample_weight, fresh)
        self._learn_targets(y, fresh, partial=True, classes=classes)
        random = check_random_state(self.random_state)
        if fresh:
            self._start(X, random)
        self._descend(X, y, weights, random, epochs=1)
        return self

    def _checked(self, X: Any, y: Any, sample_weight: Any, fresh: bool) -> tuple[Array, Array, Array]:
        _check_settings(self.get_params())
        X, y = validate_data(self, X, y, reset=fresh, dtype=_DTYPES, multi_output=True)
        y = column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y
        return X, y, _sample_weights(sample_weight, len(X))

    def _start(self, X: Array, random: Any) -> None:
        """Make an MLP with the very weights that scikit-learn would draw."""
        hidden = np.atleast_1d(self.hidden_layer_sizes).tolist()
        sizes = [*(positive("each of hidden_layer_sizes", n) for n in hidden), self.n_outputs_]
        model = MLP(X.shape[1], sizes, _ACTIVATIONS[self.activation], seed=0)
        for layer, (n, k) in zip(model.layers, pairwise([X.shape[1], *sizes]), strict=True):
            limit = math.sqrt((2 if self.activation == "logistic" else 6) / (n + k))
            drawn = random.uniform(-limit, limit, (n + 1, k)).astype(X.dtype)
            for neuron, column in zip(layer.neurons, drawn.T.tolist(), strict=True):
                assign([*neuron.w, neuron.b], column)
        self.model_, self._dtype = model, X.dtype
        self._optimizer = self._new_optimizer()
        self.loss_curve_: list[float] = []
        self.validation_scores_: Any = None

    def _weights_and_biases(self) -> tuple[list[Value], list[Value]]:
        neurons = [neuron for layer in neurons_by_layer(self.model_) for neuron in layer]
        return [w for neuron in neurons for w in neuron.w], [neuron.b for neuron in neurons]

    def _new_optimizer(self) -> SGD | Adam:
        ws, bs = self._weights_and_biases()
        if self.solver == "adam":
            return Adam(ws + bs, self.learning_rate_init)
        return SGD(ws + bs, self.learning_rate_init, self.momentum, nesterov=True)

    def _descend(self, X: Array, y: Array, weights: Array, random: Any, epochs: int, held_back: Any = None) -> bool:
        """Run epochs. Returns whether the loss, or the score on the held-back rows, stopped improving."""
        batch = min(len(X), 200 if self.batch_size == "auto" else int(self.batch_size))
        # scikit-learn divides a batch's loss and penalty by its total weight; this is that total on average.
        decay = self.alpha / (batch * weights.mean())
        ws, bs = self._weights_and_biases()
        self._optimizer.weight_decay = [decay] * len(ws) + [0.0] * len(bs)
        loss = self._loss

        def weighted(outputs: Any, target: list[Value]) -> Value:
            return target[-1] * loss(outputs if isinstance(outputs, list) else [outputs], target[:-1])

        best, best_numbers, stalled = -math.inf, None, 0
        if held_back is not None and self.validation_scores_ is None:
            self.validation_scores_ = []

        def on_epoch(history: History) -> bool:
            nonlocal best, best_numbers, stalled
            # Not w @ w: the BLAS's threads would spin on beside ours, and the next epoch would take a third longer.
            penalty = 0.5 * decay * float(np.square(bulk.read_data(ws)).sum())
            self.n_iter_, self.loss_ = len(history.loss), history.loss[-1] / self._loss_terms + penalty
            self.loss_curve_.append(self.loss_)
            self._say(f"Iteration {self.n_iter_}, loss = {self.loss_:.8f}")
            merit = -self.loss_
            if held_back is not None:
                merit = self._score(*held_back)
                self.validation_scores_.append(merit)
                self._say(f"Validation score: {merit:f}")
                if merit > best:
                    best_numbers, self.best_validation_score_ = numbers_of(ws + bs), merit
            stalled = stalled + 1 if merit < best + self.tol else 0
            best = max(best, merit)
            return stalled > self.n_iter_no_change

        fit(
            self.model_,
            X,
            np.column_stack([self._encode(y), weights / weights.mean()]),
            loss=weighted,
            optimizer=self._optimizer,
            epochs=epochs,
            batch_size=batch,
            shuffle=self.shuffle,
            seed=random.randint(2**31),
            engine="compiled",
            precision=self._precision(X),
            progress=False,
            on_epoch=on_epoch,
        )
        if best_numbers is not None:
            assign(ws + bs, best_numbers)
        if converged := stalled > self.n_iter_no_change:
            self._say(
                f"{'Training loss' if held_back is None else 'Validation score'} did not improve more than "
                f"tol={self.tol:f} for {self.n_iter_no_change} consecutive epochs. Stopping."
            )
        return converged

    def _say(self, message: str) -> None:
        if self.verbose:
            print(message)

    def _precision(self, X: Array) -> str:
        """float32 only if both these rows and the first that the model saw are."""
        return str(np.result_type(self._dtype, X.dtype))

    def _outputs(self, X: Any) -> Array:
        check_is_fitted(self)
        return self._forward(validate_data(self, X, reset=False, dtype=_DTYPES))

    def _forward(self, X: Array) -> Array:
        return np.asarray(predict(self.model_, X, engine="compiled", precision=self._precision(X)))

    # What a classifier and a regressor each supply.
    n_outputs_: int
    _learn_targets: Callable[..., None]  # sets `n_outputs_` for a fresh model; otherwise checks that y still fits
    _encode: Callable[[Array], Array]  # the targets as numbers
    _loss: Callable[[list[Value], list[Value]], Value]
    _score: Callable[[Array, Any, Array], float]
    _loss_terms = 1  # `loss_curve_` is the loss that was minimised, divided by this


class MLPClassifier(ClassifierMixin, _MLP):  # type: ignore[misc]
    """scikit-learn's MLPClassifier, for the solvers adam and sgd. `.model_` is an MLP that gives logits."""

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """One epoch on these rows, going on from the last call. The first call must list all the `classes`."""
        if classes is None and not hasattr(self, "model_"):
            raise ValueError("classes must be passed on the first call to partial_fit, as in classes=np.unique(y)")
        return self._one_epoch(X, y, sample_weight, classes)

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        return self._decode(self._outputs(X))

    def predict_proba(self, X: Any) -> Array:
        """Each row's probabilities, in the order of `classes_`."""
        return self._per_class(self._outputs(X), expit, softmax)

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`. It is taken from the logits, so it is finite where that rounds to 0."""
        return self._per_class(self._outputs(X), log_expit, log_softmax)

    def _per_class(self, z: Array, of_each: Callable[..., Array], of_row: Callable[..., Array]) -> Array:
        if z.ndim == 1:  # two classes have one logit
            return of_each(np.column_stack([-z, z]))
        return of_each(z) if self._multilabel else of_row(z, axis=1)

    def _learn_targets(self, y: Array, fresh: bool, partial: bool = False, classes: Any = None) -> None:
        check_classification_targets(y)
        multilabel = y.ndim == 2
        if multilabel and (type_of_target(y) != "multilabel-indicator" or not np.isin(y, (0, 1)).all()):
            raise ValueError("a y with several columns must hold only 0 and 1, a column for each label")
        present = np.arange(y.shape[1]) if multilabel else np.unique(y)
        if classes is None:
            classes = self.classes_ if partial else present
        classes = np.unique(classes)
        if len(classes) < 2:
            raise ValueError("y has only one class; a classifier needs two or more")
        if not np.isin(present, classes).all() or (multilabel and len(present) != len(classes)):
            raise ValueError(f"the classes are {classes}, but y has {present}")
        if fresh:
            self.classes_: Array = classes
            self._multilabel: bool = multilabel
            self.n_outputs_ = 1 if len(classes) == 2 and not multilabel else len(classes)
        elif multilabel != self._multilabel:
            raise ValueError(f"y must have {'a column for each label' if self._multilabel else 'one column'} as before")
        elif not np.array_equal(classes, self.classes_):
            caller = "partial_fit" if partial else "warm_start"
            raise ValueError(f"{caller} needs the classes {self.classes_} as before, but got {classes}")

    def _encode(self, y: Array) -> Array:
        return y.astype(float) if self._multilabel else np.searchsorted(self.classes_, y)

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

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One epoch on these rows, going on from the last call."""
        return self._one_epoch(X, y, sample_weight)

    def predict(self, X: Any) -> Array:
        """The model's outputs: shape (n,) for one target, (n, k) for several."""
        return self._outputs(X)

    def _learn_targets(self, y: Array, fresh: bool, partial: bool = False, classes: Any = None) -> None:
        n_outputs = 1 if y.ndim == 1 else y.shape[1]
        if not fresh and n_outputs != self.n_outputs_:
            caller = "partial_fit" if partial else "warm_start"
            raise ValueError(f"{caller} needs {self.n_outputs_} outputs as before, but y has {n_outputs}")
        self.n_outputs_ = self._loss_terms = n_outputs

    def _encode(self, y: Array) -> Array:
        return y.astype(float)

    @staticmethod
    def _loss(outputs: list[Value], ys: list[Value]) -> Value:
        squares: Value = total(*[(a - y) ** 2 for a, y in zip(outputs, ys, strict=True)])
        return squares * 0.5

    def _score(self, X: Array, y: Any, weights: Array) -> float:
        return float(r2_score(y, self._forward(X), sample_weight=weights))


def _check_settings(settings: dict[str, Any]) -> None:
    for name, options in (("activation", list(_ACTIVATIONS)), ("solver", ["adam", "sgd"])):
        if settings[name] not in options:
            raise ValueError(f"{name} must be one of {options}, got {settings[name]!r}")
    for name in ("shuffle", "warm_start", "early_stopping"):
        check_scalar(settings[name], name, (bool, np.bool_))
    check_scalar(settings["verbose"], "verbose", (Integral, np.bool_), min_val=0)
    positive("max_iter", settings["max_iter"])
    for name, special in (("batch_size", "auto"), ("n_iter_no_change", math.inf)):
        if settings[name] != special:
            positive(name, settings[name])
    for name, top, closed in (
        ("alpha", math.inf, "left"),
        ("tol", math.inf, "left"),
        ("learning_rate_init", math.inf, "neither"),
        ("momentum", 1, "both"),
        ("validation_fraction", 1, "left"),
    ):
        if math.isnan(check_scalar(settings[name], name, Real, min_val=0, max_val=top, include_boundaries=closed)):
            raise ValueError(f"{name} must be a number, got nan")


def _sample_weights(given: Any, n_rows: int) -> Array:
    if given is None or isinstance(given, Real):
        given = np.full(n_rows, 1.0 if given is None else given)
    weights: Array = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape ({n_rows},), a number for each row; got {weights.shape}")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must have no negative number, and must not be all zero")
    return weights
