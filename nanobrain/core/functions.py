"""Functions of several Values, and `grad`."""

from collections.abc import Iterable, Iterator
from typing import Any, overload

from . import ops, wide
from .calls import CALL
from .graph import ancestors, depending_on, forward_args, forward_result, reverse_sweep
from .ieee import is_real
from .printing import legible
from .row import Row
from .sequences import listed
from .value import Value, as_value, unary

HEADROOM = 1e-20  # if p times this is 0, then p is near the end of its precision, and 1/p may overflow


def leaky_relu(x: Any, slope: float = 0.01) -> Any:
    """x where it is positive, else slope · x."""
    return ops.leaky(x, slope)


def log(x: Any) -> Any:
    """Natural logarithm. Of a tiny output of `softmax` or `sigmoid` it is taken from the logits, and stays exact."""
    if not isinstance(x, Value):
        return ops.log(x) if is_real(x) else ops.log.each(log, x)
    call, is_share = CALL.get(), isinstance(x.op, wide.Share) and not x.op.logarithm
    needs_both = call is not None and call.watched and not call.is_rule  # a replay meets other values of x
    if not (needs_both or x._data * HEADROOM == 0) or not (is_share or (x.op is ops.sigmoid and _is_unchanged(x))):
        return unary(ops.log, x)
    exact = wide.log_of_share(x) if is_share else -(-x.inputs[0]).softplus()
    return ops.select(x * HEADROOM == 0, exact, unary(ops.log, x)) if needs_both else exact


def dot(ws: Iterable[Value | float], xs: Iterable[Value | float]) -> Value:
    """Σ wᵢ·xᵢ, as one node."""
    left = ws if type(ws) is list and ws else listed(ws, "dot")  # which would copy it
    right = xs if type(xs) is list and xs else listed(xs, "dot")
    if len(left) != len(right):
        raise ValueError(f"dot got sequences of lengths {len(left)} and {len(right)}; they must be equal")
    return wide.dot_node(left, right)


def logsumexp(xs: Iterable[Value | float]) -> Value:
    """log Σ exp(xᵢ), as one node and without overflow."""
    return wide.logsumexp.node(listed(xs, "logsumexp"))


def softmax(logits: Iterable[Value | float]) -> list[Value]:
    """The probabilities exp(zᵢ) / Σ exp(z), without overflow. Each is one node over the logits."""
    return wide.share_nodes(listed(logits, "softmax"), logarithm=False)


def log_softmax(logits: Iterable[Value | float]) -> list[Value]:
    """The logarithms of softmax's probabilities, exact even where those are too small for a float."""
    return wide.share_nodes(listed(logits, "log_softmax"), logarithm=True)


@overload
def grad(y: Value, xs: Value) -> Value: ...
@overload
def grad(y: Value, xs: Iterable[Value]) -> list[Value]: ...
def grad(y: Value, xs: Value | Iterable[Value]) -> Value | list[Value]:
    """dy/dx for one x or a list, as Values that can be differentiated again. `.grad` is left alone."""
    if isinstance(xs, Value) or is_real(xs):
        return grad(y, [xs])[0]  # type: ignore[list-item]
    wanted = listed(xs, "grad")
    if not all(isinstance(v, Value) for v in (y, *wanted)):
        raise TypeError("grad(y, x) takes Values: write x = nb.Value(0.3), compute y from that x, then call grad")
    _refuse_if_changed([y], [forward_result(y)])
    nodes = ancestors(y)
    reached = depending_on(wanted, nodes)

    def local_grads(node: Value) -> Iterator[tuple[Value, Any]]:
        _refuse_if_changed(node.inputs, forward_args(node))
        for v, slope in zip(node.inputs, node.op.partials(node, *node.inputs), strict=True):
            # Skip a slope that is always 0, but never a Value that happens to be 0 here.
            if v.serial in reached and (isinstance(slope, Value) or slope != 0):
                yield v, slope

    grads = reverse_sweep(y, nodes, local_grads)
    return Row([as_value(grads.get(x.serial, 0.0)) for x in wanted])


def _is_unchanged(node: Value) -> bool:
    return forward_args(node) == tuple(v._data for v in node.inputs)


def _refuse_if_changed(values: Iterable[Value], numbers: Iterable[float]) -> None:
    for v, then in zip(values, numbers, strict=True):
        if v._data != then and (v._data == v._data or then == then):  # nan is no change from nan
            raise ValueError(
                f"{legible(v.label or 'a Value')} was {then} in the forward pass and is {v._data} now. "
                "Compute y again before calling grad, or use y.backward()."
            )
