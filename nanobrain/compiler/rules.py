"""An op's value rule and slope rule, as formulas for whole rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from ..core import ops
from ..core.op import Op
from ..tracing.formula import Formula
from .primitives import Writer
from .steps import Map, Operand

if TYPE_CHECKING:
    from .program import Program


class Rule:
    """`exponent` is a power's plain number, which is written into the formulas."""

    def __init__(self, op: Op, arity: int, exponent: float | None) -> None:
        self.op = op
        writer = Writer(arity + 2)  # the op's inputs, its result, and a gradient
        inputs, out, g = list(range(arity)), arity, arity + 1
        if exponent is not None:
            inputs[1] = writer.number(exponent)
        self._value = writer.finish(writer.apply(op, *inputs))
        self._slopes = (writer, inputs, out, g)
        self._terms: list[tuple[Formula, list[int]] | None] = []

    def apply(self, inputs: Sequence[Operand], out: range) -> Map:
        formula, taken = self._value
        return Map(out, formula, [inputs[i] for i in taken], self, inputs)

    def term(self, i: int, g: range, step: Map, program: Program) -> range | None:
        """g times the step's slope by its input number i, or None if that slope is always 0."""
        term = (self._terms or self._differentiate())[i]
        if term is None:
            return None
        formula, taken = term
        if not formula.lines:
            return g
        known = (*step.inputs, step.out, g)
        return program.emit(Map(program.new(len(g), program.varies(g.start)), formula, [known[j] for j in taken]))

    def _differentiate(self) -> list[tuple[Formula, list[int]] | None]:
        writer, inputs, out, g = self._slopes
        terms = [writer.apply(ops.chain, g, s) for s in writer.run(self.op.slopes, self.op.name, [out, *inputs])]
        self._terms = [None if term in writer.numbers else writer.finish(term) for term in terms]
        return self._terms


@lru_cache(maxsize=512)
def builtin_rule(op: Op, arity: int, exponent: float | None) -> Rule:
    """These are kept, and threads share them, so they are finished at once."""
    rule = Rule(op, arity, exponent)
    rule._differentiate()
    return rule
