"""An edge's local derivative as a formula."""

from collections.abc import Callable
from itertools import count

from ..core import ops, wide
from ..core.value import Value
from ..nn.losses import cross_entropy_op
from . import notation
from .notation import ONE, Term, figure
from .record import Edge, Record
from .route import Route

LARGEST_FORMULA = 24  # operators and operands; a larger slope keeps its symbol

Namer = Callable[[Value], Term]


def slope_formula(route: Route, edge: Edge, name: Namer, operand: Namer) -> Term | None:
    """The formula, if there is one short enough to read. `operand` may spell out a node, where `name` may not."""
    if isinstance(edge.node.op, wide.Share) or edge.node.op in (wide.logsumexp, cross_entropy_op):
        return _softmax_slope(route.record, edge, name)
    meanings, slopes = route.rule(edge.node)
    slope = slopes[edge.position] if slopes else None
    if not isinstance(slope, Value):
        return None if slope is None else figure(slope)
    budget = count(LARGEST_FORMULA, -1)

    def is_small(v: Value) -> bool:
        return next(budget) > 0 and all(map(is_small, v.inputs))

    def write(v: Value) -> Term:
        if v in meanings:
            return operand(meanings[v])
        return notation.write_with(v.op, v.inputs, write) if v.inputs else figure(v.data)

    return write(slope) if is_small(slope) else None


def _softmax_slope(record: Record, edge: Edge, name: Namer) -> Term:
    """The slope by logit j in terms of the probabilities. These ops' own rules would spell out every exp."""
    node, op, j = edge.node, edge.node.op, edge.position
    if op is cross_entropy_op:  # pⱼ − [y = j]; its first input is the label
        if j == 0:
            return notation.ZERO
        p = name(record.probability(node.inputs[1:], j - 1))
        return notation.write(ops.sub, p, notation.write(ops.equal, name(node.inputs[0]), figure(j - 1)))
    p = name(record.probability(node.inputs, j))
    if not isinstance(op, wide.Share):  # logsumexp
        return p
    if op.logarithm:
        return notation.write(ops.sub, ONE, p) if j == op.index else notation.write(ops.neg, p)
    if j == op.index:
        return notation.write(ops.mul, p, notation.write(ops.sub, ONE, p))
    return notation.write(ops.neg, notation.write(ops.mul, name(node), p))
