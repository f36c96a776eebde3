"""Losses: functions of a prediction and a target that give one Value."""

import operator
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

from ..core import ops, wide
from ..core.calls import Range, is_watched, require
from ..core.graph import number_of
from ..core.ieee import is_real
from ..core.lookup import pick
from ..core.op import Op
from ..core.ops import chain, div, exp, log, log1p, sigmoid, softplus
from ..core.sequences import flatten, listed
from ..core.value import Value, as_value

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
    lambda y, *zs: _surprise(y, wide.shifted(zs)),
    lambda out, y, *zs: (0.0, *[p - (y == i) for i, p in enumerate(wide.Softmax(zs).slopes)]),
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
    if any(z.op.name == "softmax" for z in zs):
        raise ValueError("cross_entropy applies softmax itself: pass the logits, not softmax(logits)")
    if not isinstance(label, Value) and not is_real(label):
        raise TypeError("cross_entropy takes one class index as its label; for one-hot rows use y.argmax(1)")
    y = as_value(label, ops.INPUT, "y")
    require(Range(y, len(zs) - 1, True, "cross_entropy's label must be a whole number"))
    return cross_entropy_op.node([y, *zs])


def _binary(p: Value, y: Value) -> Value:
    require(Range(y, 1, False, "binary_cross_entropy's target must be a number"))
    if p.op is not sigmoid:
        require(Range(p, 1, False, "binary_cross_entropy takes a probability, such as sigmoid(z),"))
        return bce(p, y)
    (z,) = p.inputs
    if is_watched():  # a replay meets other values of z, so it needs both forms
        return ops.select(abs(z) > SATURATED, bce_of_logit(z, y), bce(p, y))
    return bce_of_logit(z, y) if abs(number_of(z)) > SATURATED else bce(p, y)


def _surprise(y: Any, zs: Sequence[Any]) -> Any:
    return log(wide.total(*map(exp, zs))) - pick(y, *zs)


def _pairs(prediction: Any, target: Any, loss: str) -> Iterable[tuple[Value, Value]]:
    outputs, shape = flatten(prediction, f"{loss}'s prediction")
    targets, target_shape = flatten(target, f"{loss}'s target")
    if shape != target_shape and not len(outputs) == len(targets) == 1:
        raise ValueError(
            f"{loss} got a prediction of shape {shape} and a target of shape {target_shape}; "
            "they must be equal, with one target for each output"
        )
    return [(as_value(a), as_value(y, ops.INPUT, "y")) for a, y in zip(outputs, targets, strict=True)]


def _mean(terms: list[Value]) -> Value:
    return reduce(operator.add, terms) / len(terms) if len(terms) > 1 else terms[0]
