"""Guessing which mistake turned the right derivative into a student's wrong one."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

from ..core.ops import chain
from ..core.value import Value
from ..explanation import notation
from ..explanation.record import Record, number
from .report import close

FORMULA_DEPTH = 3  # how many ops deep a node with no label is spelled out
TRANSPOSED = "your answer is transposed: swap its rows and its columns"


def share_a_factor(pairs: Sequence[tuple[float, float]]) -> bool:
    """Whether, in two or more pairs of a claim and a gradient, each claim is the same multiple of its gradient."""
    ratios = [claim / g if g else math.nan for claim, g in pairs]
    return len(ratios) > 1 and all(close(ratio, ratios[0], 0.0, 1e-6) for ratio in ratios)


def likely_slip(record: Record, names: dict[Value, str], x: Value, right: float, claim: float, factor: bool) -> str:
    """A note on x's row. `factor` says whether claim/right was found elsewhere too, and so is no coincidence."""

    def matches(candidate: float) -> bool:
        return math.isclose(candidate, claim, rel_tol=1e-6, abs_tol=1e-12 * abs(right))

    if not math.isfinite(claim):
        return f"your answer is {claim}"
    if matches(0.0):
        return f"your answer is {'nearly 0' if claim else '0'}, but the gradient is not"
    if matches(-right):
        return "your answer has the wrong sign"

    slips = []
    for result, words, lower, upper in _omissions(record, x, right):
        if matches(result):
            slips.append(_with_formulas(record, names, words, lower, upper))
            break
    if not slips and math.isclose(claim, right, rel_tol=2e-3):
        return "your answer is close; was a number rounded, or a small term left out?"
    if factor:
        slips.append(f"is off by a factor: it is {_fraction(claim / right)} times the gradient")
    return "your answer " + (";\nor it ".join(slips) or "is not the gradient; go through the chain rule link by link")


def _fraction(x: float) -> str:
    """x as a simple fraction, such as 1/3, if it is one, and otherwise as a decimal."""
    ratio = Fraction(x).limit_denominator(1000)
    top, bottom = abs(ratio.numerator), ratio.denominator
    is_simple = 1 in (top, bottom) or top * bottom <= 20
    return str(ratio).replace("-", "−") if is_simple and math.isclose(ratio, x, rel_tol=1e-6) else number(x)


def _omissions(record: Record, x: Value, right: float) -> Iterator[tuple[float, str, Value, Value]]:
    """What the gradient would be without each piece of the chain rule in turn, and that piece in words.

    The words have gaps for the nodes at the lower and the upper end of the piece, which come after them.
    What passes along an edge is (the gradient above it) × (its slope) × (the rate of change below it).
    """
    grads = record.grads
    rates, edges = {x: 1.0}, []
    for node in record.inner:
        for edge in record.edges(node):
            if edge.source in rates:
                rates[node] = rates.get(node, 0.0) + chain(rates[edge.source], edge.slope)
                edges.append((edge, chain(grads[node], rates[edge.source])))
    for (node, _, source, slope), around in edges:
        words = "is missing the local derivative of {upper} by {lower}: " + number(slope)
        yield right - chain(around, slope) + around, words, source, node
    uses = [(edge, around) for edge, around in edges if edge.source is x]
    if len(uses) > 2:  # of two uses, it says more to name the one that is missing
        for (node, _, _, slope), around in uses:
            yield chain(around, slope), f"counts only one of the {len(uses)} uses of {{lower}}, in {{upper}}", x, node
    for (node, _, source, slope), around in edges:
        yield right - chain(around, slope), "is missing a path from {lower} to {upper}", source, node
    for node, rate in rates.items():
        words = "is missing the inner derivative, of {upper} by {lower}: " + number(rate)
        yield right + chain(grads.get(node, 0.0), 1 - rate), words, x, node


def _with_formulas(record: Record, names: dict[Value, str], words: str, lower: Value, upper: Value) -> str:
    """The words with their gaps filled. A node with no name stands as its formula, which a student can recognise."""

    def term(v: Value, depth: int) -> notation.Term:
        if v in names or v.label:
            return notation.name(names.get(v) or record.name(v))
        if not v.inputs:
            return notation.figure(record.values[v])
        return notation.write_with(v.op, v.inputs, lambda u: term(u, depth - 1)) if depth else notation.DOTS

    below, above = term(lower, FORMULA_DEPTH - 1), term(upper, FORMULA_DEPTH)
    if notation.DOTS.text in below.text and len(upper.inputs) == 1 and upper.inputs[0] is lower:
        below = notation.name("u")  # "tanh(u) by u" says more than half a formula does
        above = notation.write_with(upper.op, upper.inputs, lambda _: below)
    return words.format(lower=below.text, upper=above.text)
