"""The list that nanobrain hands out."""

from typing import Any

from . import value


class Row(list["value.Value"]):
    """A list of Values, as a model is given and as layers and functions return.

    NumPy treats it as one of nanobrain's arrays, so `np.clip` and `np.maximum` keep its Values and can be compiled.
    """

    def __iadd__(self, other: Any) -> Any:  # type: ignore[misc]
        """`row += array` adds item by item, as it does for a plain list. Any subclass of list would append."""
        if hasattr(other, "__array__"):
            return self + other
        return super().__iadd__(other)

    def __array_ufunc__(self, *args: Any, **options: Any) -> Any:
        from .arrays import apply_ufunc

        return apply_ufunc(*args, **options)

    def clip(self, *args: Any, **options: Any) -> Any:
        """`np.clip` asks for this."""
        from .arrays import value_array

        return value_array(self).clip(*args, **options)


def row_if_values(items: list[Any]) -> list[Any]:
    return Row(items) if all(isinstance(item, value.Value) for item in items) else items
