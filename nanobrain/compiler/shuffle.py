"""The order of the rows in an epoch. These functions serve both engines, as Python and as machine code."""

from typing import Any

MASK = 2**63 - 1  # seeds must fit a machine integer
_LOW = 2**32 - 1


def mix(x: int) -> int:
    """A 32-bit hash. No product reaches 2⁶³, so Python's integers and the machine's agree."""
    x = (((x & _LOW) ^ (x >> 16 & 0xFFFF)) * 0x21F0AAAD) & _LOW
    x = ((x ^ x >> 15) * 0x735A2D97) & _LOW
    return x ^ x >> 15


def shuffle(order: Any, n: int, seed: int, steps: int) -> None:
    """Fill `order` with a permutation that depends only on the seed and the steps taken so far.

    So a run that is resumed from a file draws the batches that it would have drawn anyway.
    """
    offset = mix(mix(mix(seed) + (seed >> 32) + 1) + steps)
    key = mix(offset + mix(seed ^ 0x5BD1E995))
    for i in range(n):  # Fisher and Yates
        j = ((mix((i + offset) ^ key) >> 1) * (i + 1)) >> 31
        order[i] = order[j]
        order[j] = i
