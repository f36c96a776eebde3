"""The matrix product as a step, and the step that gives its matrix's gradient. See steps.py for the methods."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .addresses import Grid, array_of
from .steps import Namer, Step

if TYPE_CHECKING:
    from .derivatives import Backward, Forward


@dataclass(slots=True)
class Product(Step):
    """matrix @ x + bias. x and the result have a column for each use of the matrix, and lie row by row."""

    matrix: Grid
    x: range
    bias: range | None
    chained: bool

    def reads(self) -> Iterable[int]:
        return [array_of(part.start) for part in (self.matrix, self.x, self.bias) if part]

    def adjoint(self, g: range, backward: Backward) -> None:
        program = backward.program
        if backward.wants(self.x.start):
            out = program.new(len(self.x), program.varies(g.start))
            backward.add(self.x, program.emit(Product(out, self.matrix.transposed, g, None, True)))
        if self.bias and backward.wants(self.bias.start):
            backward.add_total(self.bias, g)
        if backward.wants(self.matrix.start):
            is_stored_so = self.matrix.across == 1
            backward.add_outer(*((self.matrix, g, self.x) if is_stored_so else (self.matrix.transposed, self.x, g)))

    def tangent(self, forward: Forward) -> range | None:
        rate = forward.of(self.x)
        return rate and forward.program.emit(Product(forward.like(self.out), self.matrix, rate, None, True))

    def encode(self) -> tuple[Any, ...]:
        matrix, uses = self.matrix, len(self.x) // self.matrix.width
        operands = self.out, matrix.span, self.x, self.bias or self.out, int(self.bias is not None)
        return ("product", self.chained), *operands, matrix.height, matrix.width, uses, matrix.down, matrix.across

    def text(self, name: Namer) -> str:
        return f"{name(self.matrix)} @ {name(self.x)}" + (f" + {name(self.bias)}" if self.bias else "")


@dataclass(slots=True)
class Outer(Step):
    """Adds left @ rightᵀ, summed over the uses and the samples, to a matrix."""

    matrix: Grid
    left: range
    right: range

    def reads(self) -> Iterable[int]:
        return [array_of(part.start) for part in (self.matrix, self.left, self.right)]

    def encode(self) -> tuple[Any, ...]:
        matrix, uses = self.matrix, len(self.left) // self.matrix.height
        return ("outer", True), self.out, self.left, self.right, matrix.height, matrix.width, uses, matrix.down

    def text(self, name: Namer) -> str:
        return f"+{name(self.left)} @ {name(self.right)}ᵀ"
