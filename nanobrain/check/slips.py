"""Guessing which mistake turned the right derivative into a student's wrong one."""

import math
from collections.abc import Iterator
from fractions import Fraction

from ..core.ops import chain
from ..core.value import Value
from ..explanation import notation
from ..explanation.record import Record

FORMULA_DEPTH = 3  # how many ops deep a node with no label is spelled out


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

    slips = []
    for result, words, nodes in _omissions(record, x, right):
        if matches(result):
            slips.append(_with_names(record, words, nodes))
            break
    if right and math.isfinite(claim / right):
        ratio = Fraction(claim / right).limit_denominator(1000)
        top, bottom = abs(ratio.numerator), ratio.denominator
        if matches(right * ratio) and (1 in (top, bottom) or top * bottom <= 20):
            slips.append(f"is off by a constant factor: it is {ratio} times the gradient")
    return "expected " + (";\nor it ".join(slips) or "differs from both")


def _omissions(record: Record, x: Value, right: float) -> Iterator[tuple[float, str, list[Value]]]:
    """What the gradient would be without each piece of the chain rule in turn, and that piece in words.

    The words have a gap for the name of each node in the list.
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
        words = f"is missing the local derivative of {node.op}, d%s/d%s = {slope:.4g}"
        yield right - chain(around, slope) + around, words, [node, source]
    for (node, _, source, slope), around in edges:
        yield right - chain(around, slope), f"is missing a path: from %s through {node.op} to %s", [source, node]
    for node, rate in rates.items():
        words = f"is missing the local derivative of the inner {node.op}, d%s/d%s = {rate:.4g}"
        yield right + chain(grads.get(node, 0.0), 1 - rate), words, [node, x]


def _with_names(record: Record, words: str, nodes: list[Value]) -> str:
    """The words with the nodes' names in their gaps, and then the formula of each node whose name is made up."""

    def formula(v: Value, depth: int) -> notation.Term:
        if not v.inputs:
            return notation.figure(record.values[v])
        return notation.write_with(v.op, v.inputs, lambda u: term(u, depth - 1)) if depth else notation.DOTS

    def term(v: Value, depth: int) -> notation.Term:
        return notation.name(record.name(v)) if v.label or v in nodes else formula(v, depth)

    for v in nodes:
        words = words.replace("%s", record.name(v), 1)
    definitions = [f"{record.name(v)} = {formula(v, FORMULA_DEPTH).text}" for v in nodes if not v.label]
    return f"{words},\nwhere {' and '.join(definitions)}" if definitions else words
