"""Checking a user's op. The eager engine runs its rules on floats, at each use; the compiler, once, on Values."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from types import FunctionType
from typing import Literal, TypeVar

from ..core import ops
from ..core.graph import forward_args, number_of
from ..core.op import Op, Rule
from ..core.value import Value
from .formula import Formula, as_written
from .obstacle import NotReplayable, Obstacle, Place, definition_of
from .reach import RuleReach
from .trace import Trace
from .trusted import TYPE_TESTS

T = TypeVar("T")

_ALIKE = "write the rule with arithmetic, comparisons and nanobrain's functions alone"

# What a number in a rule may be, on floats. In NumPy, True + True is 1, and a narrow integer wraps round.
_Kind = Literal["float", "constant", "truth", "integer"]


def obstacles_in_rules(trace: Trace) -> Iterator[Obstacle]:
    for op, reach in trace.own_ops.items():
        reach.look_for_change()
        if place := reach.changed:
            action = f"reads `{place.name}` in a rule of the op {op.name}, while the call changes it"
            yield Obstacle(place, action, "pass it to the op as an input")
        if place := _type_test(reach):
            action = f"may tell a float from a Value in a rule of the op {op.name}"
            yield Obstacle(place, action, _ALIKE, certain=False)
        uses_numpy = _uses_numpy(reach)
        nodes = [node for node in trace.nodes if node.op is op]
        for is_slopes in (False, True):
            with suppress(NotReplayable):  # the compiler says so itself, if it needs this rule
                yield from _compare(op, is_slopes, nodes, uses_numpy)


def made_in_the_call(trace: Trace, again: Trace) -> Obstacle | None:
    """Why two calls differ, if it is that each has an op of its own."""
    for ours, theirs in zip(trace.own_ops, again.own_ops, strict=False):
        if ours is not theirs and ours.name == theirs.name:
            action = f"makes the op {ours.name} anew at each call"
            return Obstacle(_place_of(ours.slopes), action, "make it once, outside the model and the loss")
    return None


def _type_test(reach: RuleReach) -> Place | None:
    """An `except` counts too, since floats raise errors that Values do not, and the other way round."""
    tests = [place for (_, name), place in reach.library_code.items() if name in TYPE_TESTS]
    return next(iter(tests), None) or reach.names.get("__class__") or reach.catches or reach.asks_identity


def _uses_numpy(reach: RuleReach) -> bool:
    modules = [*(kind.__module__ for kind in reach.kinds), *(module for module, _ in reach.library_code)]
    return any(module.startswith("numpy") for module in modules)


def _compare(op: Op, is_slopes: bool, nodes: list[Value], uses_numpy: bool) -> Iterator[Obstacle]:
    """Hold the rule, as the compiler will read it, to what the watched call got from it."""
    rule, replay = op.slopes if is_slopes else op.value, _Replayer(op.name)
    if uses_numpy and any(replay.counts_truths(rule, n + is_slopes) for n in {len(node.inputs) for node in nodes}):
        action = f"computes with comparisons in a rule of the op {op.name}, where NumPy makes True + True equal 1"
        yield Obstacle(_place_of(rule), action, _ALIKE)
    for node in nodes:
        args, out = forward_args(node), number_of(node)
        on_floats = list(node.local_grads) if is_slopes else [out]
        on_values = replay(rule, (out, *args) if is_slopes else args, lambda step, *xs: step(*xs), float)
        if len(on_floats) != len(on_values) or not all(map(_agree, on_floats, on_values)):
            action = f"has a rule of the op {op.name} that gives {on_floats} on floats but {on_values} on Values"
            yield Obstacle(_place_of(rule), action, _ALIKE)


class _Replayer:
    """Goes through what a rule does on Values, down to built-in ops."""

    def __init__(self, name: str) -> None:
        self._formulas: dict[tuple[int, int], Formula] = {}
        self._name = name

    def __call__(self, rule: Rule, args: Sequence[T], apply: Callable[..., T], number: Callable[[float], T]) -> list[T]:
        def step(op: Op, *inputs: T) -> T:
            return apply(op, *inputs) if op.is_builtin else self(op.value, inputs, apply, number)[0]

        key = (id(rule), len(args))  # a callable object may have no hash
        if key not in self._formulas:
            self._formulas[key] = as_written(rule, len(args), self._name)
        return self._formulas[key].replay(args, step, number)

    def counts_truths(self, rule: Rule, arity: int) -> bool:
        """Whether it does arithmetic on comparisons with no float among the inputs, beyond scaling one of them."""
        found = []

        def kind_of(op: Op, *kinds: _Kind) -> _Kind:
            if op in ops.COMPARISONS:
                return "truth"
            if op is ops.select:
                return "float" if "float" in kinds[1:] else "integer"
            if "float" in kinds:
                return "float"
            if all(kind == "constant" for kind in kinds):
                return "constant"
            is_scaling = op is ops.mul and "truth" in kinds
            found.append(not is_scaling)
            return "integer"

        def kind_of_number(number: float) -> _Kind:
            return "constant" if float(number).is_integer() else "float"

        args: list[_Kind] = ["float"] * arity
        self(rule, args, kind_of, kind_of_number)
        return any(found)


def _agree(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-7, abs_tol=1e-9) or (math.isnan(a) and math.isnan(b))


def _place_of(rule: Rule) -> Place:
    f = getattr(rule, "__func__", rule)
    return definition_of(f) if type(f) is FunctionType else Place("")
