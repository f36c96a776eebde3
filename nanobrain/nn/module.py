"""Module: an object that can find its own parameters."""

from collections.abc import Mapping
from typing import Any

from ..arguments import Array
from ..core.graph import collector_paused
from ..core.numberlike import NO_GRAD
from ..core.value import Value
from .places import name_of
from .search import Search


class Module:
    """The base of a model. Keep Values and Modules as attributes, and define `__call__(x)`."""

    def __call__(self, x: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __call__(self, x)")

    def named_parameters(self) -> list[tuple[str, Value]]:
        """Each parameter once, beside the path to it, such as `layers[0].neurons[1].w[2]`."""
        with collector_paused():
            return [(name_of(place), p) for place, p in Search(self).check().trained.with_places()]

    def parameters(self) -> list[Value]:
        """The leaf Values among the attributes, also inside Modules, collections, arrays and objects of your own.

        An attribute whose name starts with `_` is frozen: it is saved, but it is not among the parameters.
        """
        return list(Search(self).check().trained.values.values())

    def zero_grad(self) -> None:
        """Clear every parameter's gradient."""
        for p in self.parameters():
            p.grad = NO_GRAD

    def state_dict(self) -> dict[str, Array]:
        """Copies of the weights, frozen ones too, as NumPy arrays by name. A Layer's are shaped as in PyTorch."""
        from .state_dict import read_weights  # which loads NumPy

        return read_weights(self)

    def load_state_dict(self, arrays: Mapping[str, Any]) -> None:
        """Set the weights from arrays like those of `state_dict()`, wholly or not at all."""
        from .state_dict import write_weights

        write_weights(self, arrays)
