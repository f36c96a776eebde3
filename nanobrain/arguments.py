"""Types and checks that the arguments of many functions share."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]
else:
    Array = Any  # so that naming the type does not load NumPy


def positive(name: str, number: Any) -> int:
    """The number as an int, or an error that names the setting."""
    if isinstance(number, bool) or not hasattr(number, "__index__") or number < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, got {number!r}")
    return int(number)
