"""The tape: a flat list of steps on numbered registers. Each register holds one number for each sample."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..core import ops
from ..core.op import Op
from ..core.value import Value
from .rules import NATIVE, Formula


class Step(NamedTuple):
    """`outs = kind(ins)`. The kind is an Op, or one of these, with its `detail`:

    input      the columns of data source number `detail`
    fill       the same for every sample: a float, or a leaf Value to be read afresh
    product    W·ins, for a Matrix
    tangent    W·ins, and `pullback`, Wᵀ·ins, in which zero times anything is zero
    outer      adds (first ins)·(other ins)ᵀ, summed over samples, to the Matrix's gradient
    sum        adds the sum over samples to a leaf's gradient, or to the loss if `detail` is None
    output     writes the result's columns
    """

    kind: Any
    outs: Sequence[int]
    ins: Sequence[int]
    detail: Any = None


class Tape:
    """Collects steps. It computes nothing twice, and works out at once whatever involves only constants."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.size = 0
        self.constants: dict[int, float] = {}
        self._negated: dict[int, int] = {}  # a register -> the one that it is the negative of
        self._known: dict[Any, int] = {}
        self._formulas: dict[tuple[Any, int], Formula] = {}

    def add(self, kind: Any, n_outs: int, ins: Sequence[int] = (), detail: Any = None) -> Sequence[int]:
        outs = range(self.size, self.size + n_outs)
        self.size += n_outs
        self.steps.append(Step(kind, outs, ins, detail))
        return outs

    def number(self, x: float) -> int:
        key = x.hex()  # tells 0 from -0, and finds nan
        if key not in self._known:
            (self._known[key],) = self.add("fill", 1, (), x)
            self.constants[self._known[key]] = x
        return self._known[key]

    def apply(self, op: Op, *ins: int) -> int:
        """The register that holds op(*ins)."""
        key = (op, ins)
        out = self._known.get(key)
        if out is None:
            out = self._known[key] = self._compute(op, ins)
        return out

    def slopes(self, op: Op, out: int, *ins: int) -> list[int]:
        return self._expand(op, op.slopes, (out, *ins))

    def _compute(self, op: Op, ins: tuple[int, ...]) -> int:
        constants = self.constants
        if ins[0] in constants or ins[-1] in constants:
            if all(r in constants for r in ins):
                return self.number(float(op.value(*map(constants.__getitem__, ins))))
            if (out := self._shortcut(op, ins)) is not None:
                return out
        if (out := self._carry_sign(op, ins)) is not None:
            return out
        if op is ops.power:
            op = ops.pow_
        if op in NATIVE:
            return self.add(op, 1, ins)[0]
        return self._expand(op, op.value, ins)[0]

    def _shortcut(self, op: Op, ins: tuple[int, ...]) -> int | None:
        """A cheaper way to the same number, given that one input is constant."""
        if op is ops.mul or op is ops.chain:
            fixed, other = ins if ins[0] in self.constants else ins[::-1]
            k = self.constants[fixed]
            if abs(k) == 1:
                return other if k == 1 else self.apply(ops.neg, other)
            if op is ops.chain and math.isfinite(k):
                return self.apply(ops.mul, fixed, other) if k else self.number(0.0)
        if op is ops.power and (n := self.constants.get(ins[1])) is not None and abs(n) <= 8 and n % 0.5 == 0:
            return self._small_power(ins[0], n)
        return None

    def _carry_sign(self, op: Op, ins: tuple[int, ...]) -> int | None:
        """Move a minus sign outwards until a sum absorbs it. The backward pass is full of them."""
        positive = self._negated
        if op is ops.neg:
            if ins[0] in positive:
                return positive[ins[0]]
            (out,) = self.add(op, 1, ins)
            positive[out] = ins[0]
            return out
        if op in (ops.add, ops.mul, ops.chain) and (ins[0] in positive or ins[1] in positive):
            negative, other = ins if ins[0] in positive else ins[::-1]
            if op is ops.add:
                return self.apply(ops.sub, other, positive[negative])
            return self.apply(ops.neg, self.apply(op, positive[negative], other))
        return None

    def _small_power(self, x: int, n: float) -> int:
        """xⁿ by multiplying, which is some thirty times as fast as the C library's pow."""
        if n % 1:
            return self._small_power(self._expand(ops.power, _root, (x,))[0], 2 * n)
        if n < 0:
            return self._small_power(self.apply(ops.div, self.number(1.0), x), -n)
        if n <= 1:
            return x if n else self.number(1.0)
        half = self._small_power(x, n // 2)
        square = self.apply(ops.mul, half, half)
        return self.apply(ops.mul, square, x) if n % 2 else square

    def _expand(self, op: Op, rule: Any, ins: tuple[int, ...]) -> list[int]:
        key = (rule, len(ins))
        if key not in self._formulas:
            self._formulas[key] = Formula(rule, len(ins), op.name)
        return self._formulas[key].replay(ins, self.apply, self.number)


def _root(x: Value) -> Any:
    """x ** 0.5, which differs from sqrt(x) at -inf and -0."""
    return ops.where(x == -math.inf, math.inf, x.sqrt() + 0.0)


def needed(steps: Sequence[Step]) -> list[Step]:
    """The steps that some result depends on. A step with no `outs` is a result."""
    live: set[int] = set()
    kept = []
    for step in reversed(steps):
        if not step.outs or not live.isdisjoint(step.outs):
            live.update(step.ins)
            kept.append(step)
    return kept[::-1]


def listing(steps: Sequence[Step], most: int = 60) -> str:
    """The steps as text, with the middle of a long tape left out."""
    names: dict[int, str] = {}

    def several(registers: Sequence[int]) -> str:
        shown = [names.setdefault(r, f"r{len(names)}") for r in registers]
        return ", ".join(shown if len(shown) <= 4 else [*shown[:2], "…", shown[-1]])

    lines = []
    for kind, outs, ins, detail in steps:
        if kind == "fill":
            text = f"{detail.label or 'a Value'}, read at each call" if isinstance(detail, Value) else repr(detail)
        elif kind == "product":
            text = f"matrix[{detail.height}×{detail.width}] @ ({several(ins)})"
        else:
            text = f"{kind}({several(ins)})" if ins else str(kind)
        lines.append(f"{several(outs)} = {text}" if outs else text)
    if len(lines) > most:
        lines[most // 2 : -most // 2] = [f"… {len(lines) - most:,} more steps …"]
    return "\n".join(lines)
