"""nanobrain: a scalar `Value` that you can differentiate, check, see and compile."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import copying  # noqa: F401  (it registers with pickle)
from .core.functions import dot, grad, leaky_relu, logsumexp, softmax
from .core.op import Op
from .core.ops import arctan, cos, exp, log, log1p, maximum, minimum, relu, sigmoid, sin, softplus, sqrt, tanh, where
from .core.value import Value
from .nn.layers import MLP, Layer, Neuron
from .nn.losses import binary_cross_entropy, cross_entropy, mse
from .nn.module import Module
from .nn.optim import SGD, Adam

# The rest load on first use, and with them NumPy, LLVM, Graphviz and matplotlib.
_LAZY = {
    "check.closed_form": ["check_closed_form"],
    "check.explain": ["explain"],
    "check.gradcheck": ["gradcheck"],
    "check.nonfinite": ["find_nan"],
    "compiler.function": ["compile"],
    "compiler.trace": ["NotReplayable"],
    "nn.storage": ["LoadError", "load", "load_optimizer", "save"],
    "plots": ["plot_boundary", "plot_gradients"],
    "train.choice": ["EagerWarning"],
    "train.divergence": ["DivergenceError"],
    "train.fit": ["fit"],
    "train.history": ["History"],
    "train.predict": ["predict"],
    "viz.draw": ["draw"],
    "viz.steps": ["steps"],
}

if TYPE_CHECKING:
    from .check.closed_form import check_closed_form
    from .check.explain import explain
    from .check.gradcheck import gradcheck
    from .check.nonfinite import find_nan
    from .compiler.function import compile
    from .compiler.trace import NotReplayable
    from .nn.storage import LoadError, load, load_optimizer, save
    from .plots import plot_boundary, plot_gradients
    from .train.choice import EagerWarning
    from .train.divergence import DivergenceError
    from .train.fit import fit
    from .train.history import History
    from .train.predict import predict
    from .viz.draw import draw
    from .viz.steps import steps
else:

    def __getattr__(name: str) -> Any:
        for module, names in _LAZY.items():
            if name in names:
                globals()[name] = getattr(import_module(f".{module}", __name__), name)
                return globals()[name]
        raise AttributeError(f"module 'nanobrain' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


# fmt: off
__all__ = [  # noqa: RUF022
    "Value", "Op", "grad", "dot", "logsumexp", "softmax", "maximum", "minimum", "where",
    "exp", "log", "log1p", "sqrt", "sin", "cos", "arctan", "tanh", "sigmoid", "relu", "leaky_relu", "softplus",
    "Module", "Neuron", "Layer", "MLP", "mse", "binary_cross_entropy", "cross_entropy", "SGD", "Adam",
    "fit", "predict", "compile", "History", "save", "load", "load_optimizer",
    "check_closed_form", "gradcheck", "explain", "find_nan", "draw", "steps", "plot_boundary", "plot_gradients",
    "DivergenceError", "EagerWarning", "LoadError", "NotReplayable",
]
