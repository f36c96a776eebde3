"""How a kernel reads its instruction.

An instruction is a kernel's address followed by its arguments. A kernel is given those and the frame, and returns the
address of the next instruction. It may read and write up to a vector past the end of an array: assembly.py leaves room.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..layout import Frame
from .code import DOUBLE, Int, Library, Pointer, Vec, give


class Instruction:
    """Each method takes the next argument."""

    def __init__(self, library: Library, words: Pointer, frame: Pointer) -> None:
        self.real, self.next, self.frame = library.real, words, frame

    def word(self) -> Any:
        word, self.next = self.next[0], self.next + 1
        return word

    def number(self) -> Vec:
        number, self.next = self.next.of(DOUBLE)[0], self.next + 1
        return number.to_precision(self.real)  # type: ignore[no-any-return]

    def rows(self) -> tuple[Pointer, Int]:
        """Where some rows start, and how long each is."""
        word = self.word()
        width = self.frame[(word & 3) + Frame.LANES]
        return self.frame[word & 3].pointer(self.real) + (word >> 2) * width, width

    def start(self) -> Pointer:
        return self.rows()[0]


@contextmanager
def kernel(library: Library, name: str) -> Iterator[Instruction]:
    with library.function(name, "ww") as (words, frame):
        instruction = Instruction(library, words, frame)
        yield instruction
        give(instruction.next.address())
