"""The autograd engine, on the standard library alone.

value.py is the whole idea, and ops.py is its table of derivatives. Read those two; the rest can wait.
"""

from . import value  # noqa: I001  (it comes first, since it and the op table call each other)
from . import copying

__all__ = ["copying", "value"]
