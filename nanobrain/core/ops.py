"""The table of derivatives. Each row gives an op's name, its value, its slopes and how it is written."""

# mypy: disable-error-code="has-type"
# (rules name ops that come later in the table)
import math
import operator
from functools import reduce
from typing import Any

from . import ieee
from .ieee import guarded
from .op import Op

# fmt: off
# Leaves: a Value that you made, a number from a row of data, and a number that stood in a formula.
PARAMETER = Op("parameter", float, lambda out: ())
INPUT     = Op("input",     float, lambda out: ())
CONSTANT  = Op("constant",  float, lambda out: ())

add = Op("add", operator.add, lambda out, x, y: (1.0, 1.0), "+")
sub = Op("sub", operator.sub, lambda out, x, y: (1.0, -1.0), "−")
mul = Op("mul", operator.mul, lambda out, x, y: (y, x), "·")
div = Op("div", ieee.div,     lambda out, x, y: (div(1.0, y), -div(out, y)), "/")
neg = Op("neg", operator.neg, lambda out, x: -1.0, "−")

# The product in the chain rule. Zero times anything is zero, even inf or nan, so that a branch which
# `where` dropped cannot spoil a gradient.
chain = Op("chain", lambda g, slope: where(g, where(slope, g * slope, 0.0), 0.0),
           lambda out, g, slope: (slope, g), "·")

# `power` is for an exponent that is a plain number: it needs no logarithm. Both give x⁰ slope 0 at x = 0.
pow_  = Op("pow",   ieee.power, lambda out, x, y: (chain(y, pow_(x, y - 1)), chain(out, log(x))), "^")
power = Op("power", ieee.power, lambda out, x, n: (n * power(x, n - (n != 0)), 0.0), "^")

exp    = Op("exp",    guarded(math.exp),         lambda out, x: out,                 doc="e to the power x.")
log    = Op("log",    guarded(math.log, 0.0),    lambda out, x: div(1.0, x),         doc="Natural logarithm.")
log1p  = Op("log1p",  guarded(math.log1p, -1.0), lambda out, x: div(1.0, 1 + x),     doc="log(1 + x).")
sqrt   = Op("sqrt",   guarded(math.sqrt),        lambda out, x: div(0.5, out),       doc="Square root.")
sin    = Op("sin",    guarded(math.sin),         lambda out, x: cos(x),              doc="Sine, in radians.")
cos    = Op("cos",    guarded(math.cos),         lambda out, x: -sin(x),             doc="Cosine, in radians.")
arctan = Op("arctan", math.atan,                 lambda out, x: div(1.0, 1 + x * x), doc="Inverse tangent.")
tanh   = Op("tanh",   math.tanh,                 lambda out, x: 1 - out * out,       doc="Hyperbolic tangent.")

sigmoid = Op("sigmoid", lambda x: div(1.0, 1 + exp(-x)), lambda out, x: out * (1 - out), "σ",
             doc="The logistic function, 1 / (1 + exp(-x)).")
softplus = Op("softplus", lambda x: relu(x) + log1p(exp(-abs(x))), lambda out, x: sigmoid(x),
              doc="log(1 + exp(x)), without overflow.")

# Comparisons give 1 or 0. Rules call `equal`, because `==` between two Values asks whether they are one node.
less     = Op("less",     lambda x, y: float(x < y),    lambda out, x, y: (0.0, 0.0), "<")
at_most  = Op("at_most",  lambda x, y: float(x <= y),   lambda out, x, y: (0.0, 0.0), "≤")
greater  = Op("greater",  lambda x, y: less(y, x),      lambda out, x, y: (0.0, 0.0), ">")
at_least = Op("at_least", lambda x, y: at_most(y, x),   lambda out, x, y: (0.0, 0.0), "≥")
equal    = Op("equal",    lambda x, y: float(x == y),   lambda out, x, y: (0.0, 0.0), "=")
unequal  = Op("unequal",  lambda x, y: 1 - equal(x, y), lambda out, x, y: (0.0, 0.0), "≠")

select = Op("where", lambda c, x, y: x if c else y, lambda out, c, x, y: (0.0, c != 0, c == 0))
detach = Op("detach", lambda x: x, lambda out, x: 0.0)

# Kinks. At 0, relu and abs have slope 0 and leaky_relu has its left slope. A tie splits evenly. nan passes on.
abs_  = Op("abs",  abs,                             lambda out, x: (x > 0) - (x < 0))
relu  = Op("relu", lambda x: where(x <= 0, 0.0, x), lambda out, x: out > 0, doc="x where it is positive, else 0.")
leaky = Op("leaky_relu", lambda x, k: where(x > 0, x, k * x),
           lambda out, x, k: (where(x > 0, 1.0, k), where(x > 0, 0.0, x)))
maximum = Op("maximum", lambda x, y: where(x < y, y, where(y <= x, x, x + y)),
             lambda out, x, y: (_share(x, y), _share(y, x)), doc="The larger of x and y.")
minimum = Op("minimum", lambda x, y: -maximum(-x, -y),
             lambda out, x, y: (_share(y, x), _share(x, y)), doc="The smaller of x and y.")

# Ops of any width. The inputs of `dot` are all the ws, then all the xs.
dot = Op("dot", lambda *v: sum(map(operator.mul, v, v[len(v) // 2 :]), 0.0),
         lambda out, *v: v[len(v) // 2 :] + v[: len(v) // 2])
logsumexp = Op("logsumexp", lambda *xs: peak(xs) + log(total(exponentials(xs))), lambda out, *xs: shares(xs))

# A division with a name of its own, so that cross_entropy can tell a probability from a logit.
softmax = Op("softmax", lambda e, e_total: div(e, e_total), div.slopes)
# fmt: on


def where(condition: Any, x: Any, y: Any) -> Any:
    """x where the condition holds, otherwise y. Unlike an `if`, this branch can be compiled."""
    if type(condition) in (bool, float) and type(x) is type(y) is float:  # the usual case in a rule, made quick
        return x if condition else y
    return select(condition, x, y)


def _share(x: Any, y: Any) -> Any:
    return (x > y) + 0.5 * equal(x, y)


def total(xs: Any) -> Any:
    """The sum, without the node for the 0 that `sum` starts from."""
    return reduce(operator.add, xs)


def peak(xs: Any) -> Any:
    """The largest x. Taking it from every x keeps exp from overflowing; an infinite one gives 0."""
    top = detach(reduce(maximum, xs))
    return where(abs(top) < math.inf, top, 0.0)


def exponentials(xs: Any) -> list[Any]:
    top = peak(xs)
    return [exp(x - top) for x in xs]


def shares(xs: Any) -> list[Any]:
    """exp(xᵢ) / Σ exp(x), for each i."""
    es = exponentials(xs)
    scale = div(1.0, total(es))
    return [e * scale for e in es]
