"""Writing formulas in the primitive ops alone, with no needless line."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from ..core import ops
from ..core.graph import number_of
from ..core.op import Op
from ..core.value import Value
from ..tracing.formula import Formula, as_written

floor = Op("floor", lambda x: float(math.floor(x)) if math.isfinite(x) else x, lambda out, x: 0.0)

# What a runtime must provide. Any other op is replaced by the ops of its value rule.
PRIMITIVES = {
    *(ops.add, ops.sub, ops.mul, ops.div, ops.neg, ops.abs_, ops.sqrt, ops.pow_, ops.chain, floor),
    *(ops.exp, ops.expm1, ops.log, ops.log1p, ops.log2, ops.log10, ops.sinh, ops.cosh, ops.tanh),
    *(ops.sin, ops.cos, ops.tan, ops.arcsin, ops.arccos, ops.arctan, ops.less, ops.at_most, ops.equal, ops.select),
}


class Writer:
    """Builds a Formula. It computes nothing twice, and works out at once whatever involves only numbers."""

    def __init__(self, arity: int) -> None:
        self.arity = arity
        self._terms: dict[Any, int] = {}  # by line
        self.numbers: dict[int, float] = {}

    def number(self, x: float) -> int:
        term = self._line(x.hex())  # hex tells 0 from -0, and finds nan
        self.numbers[term] = x
        return term

    def apply(self, op: Op, *terms: int) -> int:
        numbers = self.numbers
        if all(term in numbers for term in terms):
            return self.number(number_of(op.node([numbers[term] for term in terms])))
        if op in (ops.mul, ops.chain) and (terms[0] in numbers or terms[1] in numbers):
            fixed, other = terms if terms[0] in numbers else terms[::-1]
            if abs(k := numbers[fixed]) == 1:
                return other if k == 1 else self.apply(ops.neg, other)
            if op is ops.chain and math.isfinite(k):
                return self.apply(ops.mul, fixed, other) if k else self.number(0.0)
        if op is ops.power:
            n = numbers.get(terms[1], math.inf)
            return self._power(terms[0], n) if abs(n) <= 8 and n % 0.5 == 0 else self.apply(ops.pow_, *terms)
        return self._line((op, *terms)) if op in PRIMITIVES else self.run(op.value, op.name, terms)[0]

    def run(self, rule: Callable[..., Any], name: str, terms: Sequence[int]) -> list[int]:
        """The terms for what a rule gives."""
        is_ours = str(getattr(rule, "__module__", "")).startswith(
            "nanobrain."
        )  # a user's rule may read numbers that change
        return (_remembered if is_ours else as_written)(rule, len(terms), name).replay(terms, self.apply, self.number)

    def finish(self, *results: int) -> tuple[Formula, list[int]]:
        """The formula for these terms, and which of the arguments it takes."""
        lines, needed = dict(zip(self._terms.values(), self._terms, strict=True)), set(results)
        for term in reversed(lines):
            if term in needed and not isinstance(lines[term], str):
                needed.update(lines[term][1:])
        new = {term: i for i, term in enumerate(sorted(needed))}
        kept = [lines[term] for term in new if term in lines]
        renamed = tuple(line if isinstance(line, str) else (line[0], *map(new.get, line[1:])) for line in kept)
        arguments = [term for term in new if term < self.arity]
        return Formula(len(arguments), renamed, tuple(new[term] for term in results)), arguments

    def _line(self, line: Any) -> int:
        return self._terms.setdefault(line, self.arity + len(self._terms))

    def _power(self, x: int, n: float) -> int:
        """xⁿ by multiplying, which is some thirty times as fast as the C library's pow."""
        if n % 1:
            return self._power(self.run(_root, "power", [x])[0], 2 * n)
        if n < 0:
            return self._power(self.apply(ops.div, self.number(1.0), x), -n)
        if n <= 1:
            return x if n else self.number(1.0)
        half = self._power(x, n // 2)
        square = self.apply(ops.mul, half, half)
        return self.apply(ops.mul, square, x) if n % 2 else square


def formula_of(rule: Callable[..., Any], arity: int) -> tuple[Formula, list[int]]:
    """The formula for one of nanobrain's own rules, and which of its arguments that takes."""
    writer = Writer(arity)
    return writer.finish(*as_written(rule, arity, "").replay(range(arity), writer.apply, writer.number))


def _root(x: Value) -> Any:
    """x ** 0.5, which differs from sqrt(x) at -inf and -0."""
    return ops.where(x == -math.inf, math.inf, x.sqrt() + 0.0)


_remembered = lru_cache(maxsize=512)(as_written)
