"""Five-fold cross-validation beside scikit-learn's MLP, with equal settings, on its bundled data."""

import warnings

import numpy as np
from sklearn import datasets, neural_network
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import header, race, row

import nanobrain.sklearn

warnings.simplefilter("ignore")  # that max_iter was reached
SEEDS = range(3)

header("Data, batch", "Score", "scikit-learn's", "Seconds", "scikit-learn's", "Ratio")
for name in ("wine", "breast_cancer", "digits", "diabetes"):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    kind, folds = ("MLPRegressor", KFold) if name == "diabetes" else ("MLPClassifier", StratifiedKFold)
    for batch in (8, 32, "auto"):
        scores = {nanobrain.sklearn: [], neural_network: []}

        def validate(library, X=X, y=y, kind=kind, batch=batch, folds=folds, scores=scores):
            estimator = getattr(library, kind)(batch_size=batch, random_state=len(scores[library]))
            pipeline = make_pipeline(StandardScaler(), estimator)
            scores[library].append(cross_val_score(pipeline, X, y, cv=folds(5, shuffle=True, random_state=0)))

        ours, theirs = race({lib: lambda lib=lib: validate(lib) for lib in scores}, len(SEEDS), 0.15).values()
        row(f"{name}, {batch}", *(f"{np.mean(s):.3f}" for s in scores.values()), ours, theirs, theirs / ours)
