"""A rule, which is ordinary Python, as a list of ops. It is found by running the rule once on stand-ins."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from ..core import ops
from ..core.calls import Dice, Occasion
from ..core.graph import ancestors, number_of
from ..core.op import Op
from ..core.value import Value, as_value
from .obstacle import NotReplayable
from .trace import Trace

T = TypeVar("T")


class Formula(NamedTuple):
    """Terms are numbered: first the arguments, then the lines. A line is (op, *terms), or a number in hex."""

    arity: int
    lines: tuple[Any, ...]
    results: tuple[int, ...]

    def replay(self, args: Sequence[T], apply: Callable[..., T], number: Callable[[float], T]) -> list[T]:
        """The results in another medium, where `apply(op, *inputs)` performs an op."""
        terms = list(args)
        for line in self.lines:
            is_number = isinstance(line, str)
            terms.append(number(float.fromhex(line)) if is_number else apply(line[0], *[terms[i] for i in line[1:]]))
        return [terms[i] for i in self.results]

    def text(self, names: Sequence[str]) -> str:
        results = self.replay(names, lambda op, *args: written(op, args, "()"), lambda x: f"{x:g}".replace("-", "−"))
        return ", ".join(text[1:-1] if text[0] == "(" else text for text in results)


def written(op: Op, args: Sequence[str], brackets: str = "") -> str:
    if len(op.symbol) == 1 and not op.symbol.isalpha() and len(args) <= 2:
        return brackets[:1] + (f" {op.symbol} ".join(args) if len(args) == 2 else op.symbol + args[0]) + brackets[1:]
    return f"{op.symbol}({', '.join(args)})"


class _RuleTrace(Trace):
    """The eager engine would not make this call, so it ends before it can take a path that has effects."""

    is_rule = True

    def obstruct(self, action: str, advice: str) -> None:
        super().obstruct(action, advice)
        raise NotReplayable(f"{self.obstacle and self.obstacle.place} {action}, which cannot be replayed.")

    def draw(self) -> Value:
        raise NotReplayable("the program draws random numbers.")


def as_written(rule: Callable[..., Any], arity: int, name: str) -> Formula:
    args = [as_value(0.5, ops.INPUT) for _ in range(arity)]
    trace = _RuleTrace([args], Occasion(Dice(0), 0, 0, False))
    try:
        trace.run(rule, *args)
    except Exception as error:
        reason = error if isinstance(error, NotReplayable) else "the program does not run on Values."
        advice = "To compile it, write the rule with arithmetic, comparisons and nanobrain's functions."
        raise NotReplayable(f"in a rule of the op {name}, {reason} {advice}") from error
    terms = {v.serial: i for i, v in enumerate(args)}
    lines: list[Any] = []
    for v in ancestors(*trace.outputs):
        if v.serial not in terms:
            terms[v.serial] = len(terms)
            lines.append((v.op, *[terms[x.serial] for x in v.inputs]) if v.inputs else number_of(v).hex())
    return Formula(arity, tuple(lines), tuple(terms[v.serial] for v in trace.outputs))
