"""nanobrain: a scalar `Value` that you can differentiate, check, see and compile."""

from typing import Any

import lazy_loader

# The public names are listed in __init__.pyi. Each loads on first use, and with it NumPy, LLVM or Graphviz.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    globals()[name] = _load(name)  # `nb.tanh` stands in inner loops, and older lazy_loaders import it at every use
    return globals()[name]
