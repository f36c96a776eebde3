"""Module: an object that can find its own parameters."""

from typing import Any, NamedTuple

from ..core.numberlike import NO_GRAD
from ..core.ops import PARAMETER
from ..core.value import Value


class Module:
    """The base of a model. Keep Values and Modules as attributes, and define `__call__(x)`."""

    def __call__(self, x: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __call__(self, x)")

    def named_parameters(self) -> list[tuple[str, Value]]:
        """Each parameter once, beside the path to it, such as `layers[0].neurons[1].w[2]`."""
        return [(f"{path}[{key!r}]" if key is not None else path, p) for p, (path, key) in search(self).found.items()]

    def parameters(self) -> list[Value]:
        """The leaf Values among the attributes, also inside Modules, lists, tuples, dicts and arrays.

        Attributes whose names start with `_` are skipped.
        """
        return list(search(self).found)

    def zero_grad(self) -> None:
        """Clear every parameter's gradient."""
        for p in self.parameters():
            p.grad = NO_GRAD


class Search(NamedTuple):
    found: dict[Value, tuple[str, Any]]  # a parameter -> the path to it, or to its container and its key there
    passed_over: list[tuple[str, Any]]  # private attributes, other leaves and arrays of plain numbers


def search(root: Any) -> Search:
    """Look for parameters in a Module or a container, depth first."""
    found: dict[Value, tuple[str, Any]] = {}
    passed_over: list[tuple[str, Any]] = []
    visited: dict[int, Any] = {}

    def visit(item: Any, path: str) -> None:
        if id(item) in visited:
            return
        visited[id(item)] = item
        if isinstance(item, Value):
            if item.op is PARAMETER:
                found.setdefault(item, (path, None))
            elif not item.inputs:
                passed_over.append((path, item))
        elif isinstance(item, Module):
            for name, child in vars(item).items():
                if name.startswith("_"):
                    passed_over.append((f"{path}.{name}" if path else name, child))
                else:
                    visit(child, f"{path}.{name}" if path else name)
        elif isinstance(item, list | tuple | dict):
            for key, child in item.items() if isinstance(item, dict) else enumerate(item):
                if type(child) is Value and child.op is PARAMETER:  # most are: skip writing out its path
                    found.setdefault(child, (path, key))
                elif not isinstance(child, float | int | str):
                    visit(child, f"{path}[{key!r}]")
        elif getattr(item, "ndim", 0) and hasattr(item, "dtype"):
            if item.dtype == object:
                visit(item.tolist(), path)
            else:
                passed_over.append((path, item))
        elif isinstance(item, set | frozenset) and any(isinstance(v, Value | Module) for v in item):
            raise TypeError(f"{path} is a set, which has no order; keep parameters in a list")

    visit(root, "")
    return Search(found, passed_over)
