"""Guessing which mistake turned the right derivative into a student's wrong one."""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice

from ..core.ops import chain
from ..core.value import Value
from ..explanation.record import Record


def likely_slip(record: Record, x: Value, right: float, claim: float) -> str:
    def matches(candidate: float) -> bool:
        return math.isclose(candidate, claim, rel_tol=1e-6, abs_tol=1e-12 * abs(right))

    if not math.isfinite(claim):
        return f"expected is {claim}"
    if matches(0.0):
        return f"expected is {'nearly 0' if claim else '0'}, but the gradient is not"
    if math.isclose(claim, right, rel_tol=2e-3):
        return "expected is close; was it rounded?"
    if matches(-right):
        return "expected has the wrong sign"

    slips = [*islice((words for result, words in _omissions(record, x, right) if matches(result)), 1)]
    if right and math.isfinite(claim / right):
        ratio = Fraction(claim / right).limit_denominator(1000)
        top, bottom = abs(ratio.numerator), ratio.denominator
        if matches(right * ratio) and (1 in (top, bottom) or top * bottom <= 20):
            slips.append(f"is off by a constant factor: it is {ratio} times the gradient")
    return "expected " + (", or ".join(slips) or "differs from both")


def _omissions(record: Record, x: Value, right: float) -> Iterator[tuple[float, str]]:
    """What the gradient would be without each piece of the chain rule in turn, and that piece in words.

    What passes along an edge is (the gradient above it) × (its slope) × (the rate of change below it).
    """
    grads, name = record.grads, record.name
    rates, edges = {x: 1.0}, []
    for node in record.inner:
        for edge in record.edges(node):
            if edge.source in rates:
                rates[node] = rates.get(node, 0.0) + chain(rates[edge.source], edge.slope)
                edges.append((edge, chain(grads[node], rates[edge.source])))
    for (node, _, source, slope), around in edges:
        words = f"is missing the local derivative of {node.op}, d{name(node)}/d{name(source)} = {slope:.4g}"
        yield right - chain(around, slope) + around, words
    for (node, _, source, slope), around in edges:
        yield (
            right - chain(around, slope),
            f"is missing a path: from {name(source)} through {node.op} to {name(node)}",
        )
    for node, rate in rates.items():
        words = f"is missing the local derivative of the inner {node.op}, d{name(node)}/d{name(x)} = {rate:.4g}"
        yield right + chain(grads.get(node, 0.0), 1 - rate), words
