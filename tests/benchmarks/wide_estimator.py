"""`MLPClassifier` on 784 inputs beside scikit-learn's, with the default settings, on 10,000 Fashion-MNIST images."""

import argparse
import warnings

import isa
from timing import example, header, race, row


def main():
    from sklearn import neural_network

    import nanobrain.sklearn

    warnings.simplefilter("ignore")  # that max_iter was reached
    (X, y), (X_test, y_test) = map(example("fashion_mnist").read, ("train", "t10k"))
    header("20 epochs", "Seconds", "scikit-learn's", "Ratio", "Test accuracy", "scikit-learn's")
    for precision in ("float64", "float32"):
        data = X[:10_000].astype(precision), y[:10_000]
        both = [library.MLPClassifier(max_iter=20, random_state=0) for library in (nanobrain.sklearn, neural_network)]
        ours, theirs = race({e: lambda e=e, data=data: e.fit(*data) for e in both}, 3, 0.15).values()
        assert both[0].n_iter_ == both[1].n_iter_
        row(precision, ours, theirs, theirs / ours, *(f"{e.score(X_test, y_test):.1%}" for e in both))


if __name__ == "__main__":
    isa.parse(argparse.ArgumentParser(description=__doc__))
    main()
