"""Turning a rule, which is ordinary Python, into a sequence of ops by running it once on stand-ins."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..core import ops
from ..core.graph import ancestors, number_of
from ..core.op import Op
from ..core.value import as_value
from ..tracing.obstacle import NotReplayable
from ..tracing.trace import Trace

T = TypeVar("T")

# What the machine can run, by number of inputs. Any other op is replaced by the ops of its value rule.
NATIVE: dict[Op, int] = {
    **dict.fromkeys([ops.neg, ops.abs_, ops.sqrt, ops.exp, ops.log, ops.log1p, ops.sin, ops.cos], 1),
    **dict.fromkeys([ops.arctan, ops.tanh, ops.sigmoid, ops.relu], 1),
    **dict.fromkeys([ops.tan, ops.arcsin, ops.arccos, ops.sinh, ops.cosh, ops.expm1, ops.log2, ops.log10], 1),
    **dict.fromkeys([ops.add, ops.sub, ops.mul, ops.div, ops.pow_, ops.chain, ops.maximum], 2),
    **dict.fromkeys([ops.less, ops.at_most, ops.equal], 2),
    ops.select: 3,
}


class _RuleTrace(Trace):
    """The eager engine would not make this call, so it ends before it can take a path that has effects."""

    def obstruct(self, action: str, advice: str) -> None:
        super().obstruct(action, advice)
        raise NotReplayable(f"{self.obstacle and self.obstacle.place} {action}, which cannot be replayed.")


class Formula:
    """A rule as a list of ops. Each operand is an index into the rule's arguments and results so far."""

    def __init__(self, rule: Callable[..., Any], arity: int, name: str) -> None:
        advice = "To compile it, write the rule with + - *, comparisons and nanobrain's functions."
        run = _RuleTrace([[as_value(0.5, ops.INPUT) for _ in range(arity)]])
        try:
            run.run(rule, *run.rows[0])
        except Exception as error:
            reason = error if isinstance(error, NotReplayable) else "the program does not run on Values."
            raise NotReplayable(f"in a rule of the op {name}, {reason} {advice}") from error
        index = {v: i for i, v in enumerate(run.rows[0])}
        self.steps: list[float | tuple[Op, list[int]]] = []
        for v in ancestors(*run.outputs):
            if v not in index:
                index[v] = len(index)
                self.steps.append((v.op, [index[x] for x in v.inputs]) if v.inputs else number_of(v))
        self.results = [index[v] for v in run.outputs]

    def replay(self, args: Sequence[T], apply: Callable[..., T], number: Callable[[float], T]) -> list[T]:
        """The rule's results in another medium, where `apply(op, *inputs)` performs an op."""
        known = list(args)
        for step in self.steps:
            known.append(apply(step[0], *[known[i] for i in step[1]]) if isinstance(step, tuple) else number(step))
        return [known[i] for i in self.results]
