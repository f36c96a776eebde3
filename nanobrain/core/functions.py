"""Functions of several Values, and `grad`."""

from collections.abc import Iterable
from typing import Any, overload

from . import ops
from .graph import depending_on, inner_nodes
from .value import Value, as_value, listed


def leaky_relu(x: Any, slope: float = 0.01) -> Any:
    """x where it is positive, else slope · x."""
    return ops.leaky(x, slope)


def dot(ws: Iterable[Value | float], xs: Iterable[Value | float]) -> Value:
    """Σ wᵢ·xᵢ, as one node."""
    left, right = listed(ws, "dot"), listed(xs, "dot")
    if len(left) != len(right):
        raise ValueError(f"dot got sequences of lengths {len(left)} and {len(right)}; they must be equal")
    return Value._record(ops.dot, (*left, *right))


def logsumexp(xs: Iterable[Value | float]) -> Value:
    """log Σ exp(xᵢ), as one node and without overflow."""
    return Value._record(ops.logsumexp, listed(xs, "logsumexp"))


def softmax(logits: Iterable[Value | float]) -> list[Value]:
    """The probabilities exp(zᵢ) / Σ exp(z), without overflow."""
    es = ops.exponentials([as_value(z) for z in listed(logits, "softmax")])
    total = ops.total(es)
    return [ops.softmax(e, total) for e in es]


@overload
def grad(y: Value, xs: Value) -> Value: ...
@overload
def grad(y: Value, xs: Iterable[Value]) -> list[Value]: ...
def grad(y: Value, xs: Value | Iterable[Value]) -> Value | list[Value]:
    """dy/dx for one x or a list, as Values that can be differentiated again. `.grad` is left alone."""
    if isinstance(xs, Value):
        return grad(y, [xs])[0]
    wanted = listed(xs, "grad")
    if not all(isinstance(v, Value) for v in (y, *wanted)):
        raise TypeError("grad(y, xs) takes Values; wrap a number in nb.Value before computing y from it")
    inner = inner_nodes(y)
    reached, grads = depending_on(wanted, inner), {y: as_value(1.0)}
    for node in reversed(inner):
        if node not in grads:
            continue
        _refuse_if_changed(node)
        for v, slope in zip(node.inputs, node.op.partials(node, *node.inputs), strict=True):
            # Skip a slope that is always 0, but never a Value that happens to be 0 here.
            if v in reached and (isinstance(slope, Value) or slope != 0):
                term = ops.chain(grads[node], slope)
                grads[v] = grads[v] + term if v in grads else term
    return [grads.get(x, as_value(0.0)) for x in wanted]


def _refuse_if_changed(node: Value) -> None:
    for v, then in zip((node, *node.inputs), (node._out, *node._args), strict=True):
        if v._data != then and (v._data == v._data or then == then):  # nan is no change from nan
            raise ValueError(
                f"{v.label or 'a Value'} was {then} in the forward pass and is {v._data} now. "
                "Compute y again before calling grad, or use y.backward()."
            )
