"""The rest of the table: ops with any number of inputs."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import cache, cached_property, reduce
from typing import Any, TypeVar

from .op import Op
from .ops import chain, div, exp, log, where
from .row import Row
from .value import Value, as_value, computed

T = TypeVar("T")


def halves(inputs: Sequence[T]) -> tuple[Sequence[T], Sequence[T]]:
    """The inputs of a dot are all the ws, then all the xs."""
    middle = len(inputs) // 2
    return inputs[:middle], inputs[middle:]


def _swapped(out: Any, *inputs: Any) -> tuple[Any, ...]:
    ws, xs = halves(inputs)
    return xs + ws  # type: ignore[operator,no-any-return]


def _largest(*xs: Any) -> Any:
    top = reduce(lambda top, x: where(x > top, x, top), xs, -math.inf)
    return where(abs(top) < math.inf, top, 0.0)


# fmt: off
dot   = Op("dot",   lambda *v: sum(map(operator.mul, *halves(v)), 0.0), _swapped)
total = Op("total", lambda *xs: reduce(operator.add, xs),               lambda out, *xs: (1.0,) * len(xs), "Σ")

# Σ upstream · local, with the chain rule's product. `grad` makes these.
chain_dot = Op("chain_dot", lambda *v: reduce(operator.add, map(chain, *halves(v))), _swapped, "dot")

# The largest x, or 0 if that is infinite. Taking it from every x keeps exp from overflowing, and changes no result.
peak = Op("peak", _largest, lambda out, *xs: (0.0,) * len(xs))

logsumexp = Op("logsumexp", lambda *xs: _logsumexp(xs), lambda out, *xs: Softmax(xs).slopes)
# fmt: on


def dot_node(ws: Sequence[Any], xs: Sequence[Any]) -> Value:
    """`dot.node([*ws, *xs])`. Every weight of a network passes through here, and this is a third quicker."""
    try:
        left, right = [w._data for w in ws], [x._data for x in xs]
    except AttributeError:  # some are plain numbers
        return dot.node([*ws, *xs])
    out = sum(map(operator.mul, left, right), 0.0)
    return computed(dot, out, (*ws, *xs), (*right, *left), ())  # the slopes hold the args too


def shifted(xs: Sequence[Any]) -> list[Any]:
    top = peak(*xs)
    return [x - top for x in xs]


def _logsumexp(xs: Sequence[Any]) -> Any:
    top = peak(*xs)
    return top + log(total(*[exp(x - top) for x in xs]))


def shares(xs: Sequence[Any]) -> list[Any]:
    """exp(xᵢ) / Σ exp(x), for each i."""
    return Softmax(tuple(xs)).ps


def log_shares(xs: Sequence[Any]) -> list[Any]:
    """The logarithms of those, which stay finite where a share is too small for a float."""
    zs = shifted(xs)
    log_whole = log(total(*map(exp, zs)))
    return [z - log_whole for z in zs]


class Share(Op):
    """Output number `index` of softmax, or its logarithm, as an op on all the logits."""

    def __init__(self, index: int, logarithm: bool) -> None:
        self.index, self.logarithm, self.is_builtin = index, logarithm, True
        self.all_outputs: Callable[[Sequence[Any]], list[Any]] = log_shares if logarithm else shares
        self.name = "log_softmax" if logarithm else "softmax"
        self.symbol = f"{self.name}[{index}]"
        self.value = lambda *zs: self.all_outputs(zs)[index]
        self.slopes = lambda out, *zs: list(ShareSlopes(self, Softmax(zs)))

    def __reduce__(self) -> tuple[Any, ...]:
        return share, (self.index, self.logarithm)


@cache
def share(index: int, logarithm: bool) -> Share:
    """The one op for this output, since ops are compared by identity."""
    return Share(index, logarithm)


class ShareSlopes(Sequence[Any]):
    """d(log pᵢ)/dzⱼ = [i = j] − pⱼ, and dpᵢ/dzⱼ is pᵢ times that. Storing all k² of them would be too costly."""

    def __init__(self, op: Share, softmax: "Softmax") -> None:
        self.op, self.softmax, self.ps = op, softmax, softmax.ps

    def __len__(self) -> int:
        return len(self.ps)

    def __getitem__(self, j: Any) -> Any:
        i, softmax = self.op.index, self.softmax
        if softmax.is_regular:
            return (i == j) - self.ps[j] if self.op.logarithm else self.ps[i] * ((i == j) - self.ps[j])
        if self.op.logarithm:
            return (i == j) - chain(div(1.0, softmax.whole), softmax.es[j])
        return chain(chain(i == j, div(1.0, softmax.whole)) - div(self.ps[i], softmax.whole), softmax.es[j])


class Softmax:
    """What the outputs of one softmax have in common, so that making all k of them takes k steps."""

    def __init__(self, zs: tuple[Any, ...]) -> None:
        self.zs, self.es = zs, [exp(z) for z in shifted(zs)]
        self.whole = total(*self.es)
        self.ps = [div(e, self.whole) for e in self.es]
        self.is_regular = type(self.whole) is not float or 0 < self.whole < math.inf  # so no logit is +inf or nan

    @property
    def slopes(self) -> list[Any]:
        """Those of logsumexp: the probabilities, or else what the chain rule gives, in which 0 × inf is 0."""
        return self.ps if self.is_regular else [chain(div(1.0, self.whole), e) for e in self.es]

    @cached_property
    def log_ps(self) -> list[Any]:
        return log_shares(self.zs)

    def node(self, op: Share, logits: tuple[Value, ...]) -> Value:
        out = (self.log_ps if op.logarithm else self.ps)[op.index]
        return computed(op, out, logits, ShareSlopes(op, self), self.zs)


def share_nodes(logits: Sequence[Any], logarithm: bool) -> list[Value]:
    inputs = tuple(map(as_value, logits))
    softmax = Softmax(tuple(z._data for z in inputs))
    return Row([softmax.node(share(i, logarithm), inputs) for i in range(len(inputs))])


def log_of_share(p: Value) -> Value:
    """log(p), for an output of softmax, as a node over the logits."""
    slopes = p.local_grads
    assert isinstance(slopes, ShareSlopes)
    return slopes.softmax.node(share(slopes.op.index, True), p.inputs)
