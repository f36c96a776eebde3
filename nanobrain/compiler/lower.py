"""From a traced graph to a tape: the forward pass, and derivatives from the slope rules of the op table."""

import math
from collections.abc import Iterable, Sequence
from functools import partial, reduce

from ..core import ops
from ..core.calls import Range
from ..core.graph import depending_on, number_of
from ..core.value import Value
from ..tracing.trace import Trace
from .products import Product, Row, schedule
from .tape import Step, Tape, needed


class Lowered:
    """A trace whose forward pass is on a tape. The methods extend that tape, and `finish` cuts it."""

    def __init__(self, trace: Trace, enforce: Iterable[Range] | None = None) -> None:
        """`enforce` lists the ranges to test as the tape runs; by default, all."""
        self.trace, self.tape = trace, Tape()
        self.items = schedule(trace)
        self.registers: dict[Value, int] = {}
        for source, row in enumerate(trace.rows):
            self.registers.update(zip(row, self.tape.add("input", len(row), (), source), strict=True))
        for item in self.items:
            self._forward(item)
        self.outputs = [self.register(v) for v in trace.outputs]
        # A result is nan where a loss's demand is not met. The caller then finds the cause eagerly.
        self.checked = list(trace.ranges if enforce is None else enforce)
        if self.checked:
            broken, nan = self._total(map(self._violation, self.checked)), self.tape.number(math.nan)
            self.outputs = [self.tape.apply(ops.select, broken, nan, r) for r in self.outputs]

    def register(self, v: Value) -> int:
        if v not in self.registers:  # a leaf: a plain number, or a Value that is older than the call
            is_number = v.serial > self.trace.start
            self.registers[v] = self.tape.number(number_of(v)) if is_number else self.tape.add("fill", 1, (), v)[0]
        return self.registers[v]

    def finish(self, *results: Step) -> list[Step]:
        """The steps that these results need, along with those of any gradients asked for so far."""
        return needed([*self.tape.steps, *results])

    def _forward(self, item: Value | Product | Row) -> None:
        if isinstance(item, Value):
            self.registers[item] = self.tape.apply(item.op, *map(self.register, item.inputs))
        elif isinstance(item, Product):
            outs = self.tape.add("product", len(item.rows), [*map(self.register, item.xs)], item.matrix)
            self.registers.update(zip((row.node for row in item.rows), outs, strict=True))
        elif item.others:
            self.registers[item.node] = self._total(map(self.register, [item.node, *item.others]))

    def reverse(self, seeds: Sequence[int], wanted: Iterable[Value]) -> dict[Value, int]:
        """Reverse mode: from the outputs' gradients, those of the wanted leaves, for each sample.

        The share that reaches a weight through a matrix is summed over the samples by an `outer` step.
        """
        wanted = list(wanted)
        tape, serials = self.tape, depending_on(wanted, self.trace.nodes)
        reached = {v for v in [*wanted, *self.trace.nodes] if v.serial in serials}
        zero = tape.number(0.0)
        grads: dict[Value, int] = {}

        def pass_on(v: Value, g: int) -> None:
            if v in reached and g != zero:
                grads[v] = tape.apply(ops.add, grads[v], g) if v in grads else g

        for output, seed in zip(self.trace.outputs, seeds, strict=True):
            pass_on(output, seed)
        for item in reversed(self.items):
            if isinstance(item, Value):
                if item in grads:
                    for v, slope in zip(item.inputs, self._slopes(item), strict=True):
                        if v in reached:
                            pass_on(v, tape.apply(ops.chain, grads[item], slope))
            elif isinstance(item, Row):
                for term in item.others:
                    pass_on(term, grads.get(item.node, zero))
            elif any(row.node in grads for row in item.rows):
                gs = [grads.get(row.node, zero) for row in item.rows]
                if not reached.isdisjoint(item.xs):
                    xs = item.xs if item.xs[-1] in reached else item.xs[:-1]  # spare the bias's 1
                    for x, g in zip(xs, tape.add("pullback", len(xs), gs, item.matrix), strict=True):
                        pass_on(x, g)
                if not reached.isdisjoint(item.matrix.weights):
                    tape.add("outer", 0, [*gs, *map(self.register, item.xs)], item.matrix)
        return grads

    def forward_mode(self, seeds: Sequence[int]) -> list[int]:
        """How fast each output moves when the inputs move at the rates in `seeds`."""
        tape = self.tape
        zero = tape.number(0.0)
        rates = dict(zip(self.trace.rows[0], seeds, strict=True))
        for item in self.items:
            if isinstance(item, Value):
                if any(v in rates for v in item.inputs):
                    pairs = zip(item.inputs, self._slopes(item), strict=True)
                    rates[item] = self._total(tape.apply(ops.chain, rates[v], s) for v, s in pairs if v in rates)
            elif isinstance(item, Product):
                outs = tape.add("tangent", len(item.rows), [rates.get(x, zero) for x in item.xs], item.matrix)
                rates.update(zip((row.node for row in item.rows), outs, strict=True))
            else:
                rates[item.node] = self._total(rates[v] for v in (item.node, *item.others) if v in rates)
        return [rates.get(v, zero) for v in self.trace.outputs]

    def _slopes(self, node: Value) -> list[int]:
        return self.tape.slopes(node.op, self.registers[node], *map(self.register, node.inputs))

    def _violation(self, demand: Range) -> int:
        apply, number, x = self.tape.apply, self.tape.number, self.register(demand.value)
        if demand.whole:
            matches = self._total(apply(ops.equal, x, number(float(i))) for i in range(demand.top + 1))
            return apply(ops.equal, matches, number(0.0))
        return self._total([apply(ops.less, x, number(0.0)), apply(ops.less, number(float(demand.top)), x)])

    def _total(self, registers: Iterable[int]) -> int:
        return reduce(partial(self.tape.apply, ops.add), registers)
