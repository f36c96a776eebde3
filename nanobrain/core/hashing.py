"""The order of the rows in an epoch, and the draws of `uniform`, as hashes of where they are needed.

Both engines use these very functions. They run on Python's integers, on NumPy's, and on those of machine code.
"""

from collections.abc import Callable, Iterable
from typing import Any

MASK = 2**63 - 1  # seeds must fit a machine integer
DRAW_RANGE = 2**24  # float32 holds such a draw exactly, so both precisions get the same ones
_LOW = 2**32 - 1


def mix(x: Any) -> Any:
    """A 32-bit hash. No product reaches 2⁶³, so Python's integers and the machine's agree."""
    x = (((x & _LOW) ^ (x >> 16 & 0xFFFF)) * 0x21F0AAAD) & _LOW
    x = ((x ^ x >> 15) * 0x735A2D97) & _LOW
    return x ^ x >> 15


def draw_key(seed: int, step: Any) -> Any:
    return mix(mix(mix(seed ^ 0x3C6EF372) + (seed >> 32)) + step)


def row_key(step_key: Any, row: Any) -> Any:
    return mix(mix(step_key + row) ^ step_key)


def draw_bits(key: Any, place: Any) -> Any:
    """Draw number `place` of a row, from 0 to below DRAW_RANGE."""
    return mix(key + place * 0x61C88647) >> 8


def places(seed: Any, steps: Any) -> Callable[[Any], Any]:
    """For each row i, a place from 0 to i. It depends only on the seed and the steps taken so far.

    So a run that is resumed from a file draws the batches that it would have drawn anyway.
    """
    offset = mix(mix(mix(seed) + (seed >> 32) + 1) + steps)
    key = mix(offset + mix(seed ^ 0x5BD1E995))
    return lambda i: ((mix((i + offset) ^ key) >> 1) * (i + 1)) >> 31


def shuffle(order: Any, rows: Iterable[Any], place_of: Callable[[Any], Any]) -> None:
    """Fisher and Yates: each row in turn takes its place, and whichever row was there goes to the end."""
    for i in rows:
        j = place_of(i)
        order[i] = order[j]
        order[j] = i
