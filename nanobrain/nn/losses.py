"""Losses: functions of a prediction and a target that give one Value."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

from ..core import ops
from ..core.ieee import is_real
from ..core.op import Op
from ..core.ops import chain, div, log, log1p, sigmoid, softplus
from ..core.tracing import TRACER, Range
from ..core.value import Value, as_value, listed

# Past this |z|, 1 − σ(z) has lost more than four of its digits to rounding.
SATURATED = 10.0

bce = Op(
    "bce",
    lambda p, y: 0.0 - chain(y, log(p)) - chain(1 - y, log1p(-p)),
    lambda out, p, y: (chain(1 - y, div(1.0, 1 - p)) - chain(y, div(1.0, p)), log1p(-p) - log(p)),
)
bce_of_logit = Op(
    "bce_of_logit",
    lambda z, y: chain(y, softplus(-z)) + chain(1 - y, softplus(z)),
    lambda out, z, y: ((1 - y) * sigmoid(z) - y * sigmoid(-z), -z),
)
cross_entropy_op = Op(
    "cross_entropy",
    lambda y, *zs: (ops.peak(zs) - _pick(y, zs)) + log(ops.total(ops.exponentials(zs))),
    lambda out, y, *zs: (0.0, *[p - (y == i) for i, p in enumerate(ops.shares(zs))]),
)


def mse(prediction: Any, target: Any) -> Value:
    """(a − y)², with no factor of a half. For sequences, the mean."""
    return _mean([(a - y) ** 2 for a, y in _pairs(prediction, target, "mse")])


def binary_cross_entropy(p: Any, target: Any) -> Value:
    """−y·log(p) − (1 − y)·log(1 − p), for a probability p. For sequences, the mean.

    Where p comes from a saturated `sigmoid`, the loss is taken from the sigmoid's input, and stays exact.
    """
    return _mean([_binary(a, y) for a, y in _pairs(p, target, "binary_cross_entropy")])


def cross_entropy(logits: Iterable[Value | float], label: Value | float) -> Value:
    """−log softmax(logits)[label], for raw scores and a class index counted from 0."""
    zs = [] if isinstance(logits, Value) else [as_value(z) for z in listed(logits, "cross_entropy")]
    if len(zs) < 2:
        raise ValueError("cross_entropy needs one logit per class; for one output use binary_cross_entropy")
    if any(z.op is ops.softmax for z in zs):
        raise ValueError("cross_entropy applies softmax itself: pass the logits, not softmax(logits)")
    if not isinstance(label, Value) and not is_real(label):
        raise TypeError("cross_entropy takes one class index as its label; for one-hot rows use y.argmax(1)")
    y = as_value(label, ops.INPUT, "y")
    _require(Range(y, len(zs) - 1, True, "cross_entropy's label must be a whole number"))
    return cross_entropy_op(y, *zs)


def _binary(p: Value, y: Value) -> Value:
    _require(Range(y, 1, False, "binary_cross_entropy's target must be a number"))
    if p.op is not sigmoid:
        _require(Range(p, 1, False, "binary_cross_entropy takes a probability, such as sigmoid(z),"))
        return bce(p, y)
    (z,) = p.inputs
    if TRACER.get():  # a replay meets other values of z, so it needs both forms
        return ops.select(abs(z) > SATURATED, bce_of_logit(z, y), bce(p, y))
    return bce_of_logit(z, y) if abs(z._data) > SATURATED else bce(p, y)


def _pick(y: Any, zs: tuple[Any, ...]) -> Any:
    """zs[y], as a chain of branches that can be compiled."""
    return reduce(lambda picked, i: ops.where(y == i, zs[i], picked), range(1, len(zs)), zs[0])


def _require(demand: Range) -> None:
    x = demand.value._data
    if tracer := TRACER.get():
        tracer.ranges.append(demand)
    elif x < 0 or x > demand.top or (demand.whole and not x.is_integer()):
        raise ValueError(f"{demand.meaning} from 0 to {demand.top}, got {x!r}")


def _pairs(prediction: Any, target: Any, loss: str) -> Iterable[tuple[Value, Value]]:
    (outputs, shape), (targets, target_shape) = _flatten(prediction, loss), _flatten(target, loss)
    if shape != target_shape and not len(outputs) == len(targets) == 1:
        raise ValueError(
            f"{loss} got a prediction of shape {shape} and a target of shape {target_shape}; "
            "they must be equal, with one target for each output"
        )
    return [(as_value(a), as_value(y, ops.INPUT, "y")) for a, y in zip(outputs, targets, strict=True)]


def _flatten(x: Any, loss: str) -> tuple[list[Any], tuple[int, ...]]:
    if isinstance(x, Value) or is_real(x):
        return [x], ()
    parts = [_flatten(item, loss) for item in listed(x, loss)]
    if len({shape for _, shape in parts}) > 1:
        raise ValueError(f"{loss} got rows of different lengths")
    return [item for items, _ in parts for item in items], (len(parts), *parts[0][1])


def _mean(terms: list[Value]) -> Value:
    total: Value = ops.total(terms)
    return total / len(terms) if len(terms) > 1 else total
