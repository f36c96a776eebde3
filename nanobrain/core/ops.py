"""The table of derivatives.

Each row is `Op(name, value, slopes, symbol)`. `value` gives the result from the inputs, x and y. `slopes` gives the
derivative by each input, and may also use the result, `out`. A rule that is written with arithmetic and other ops
serves every purpose: on floats it is `backward`, and on Values it is `grad`, `explain` and the compiler.

To add an op, say cube:

1. Add a row here. The tests find it by themselves. Write `slopes` with this table's functions, as in `cos(x)`, and not
   with math's, which refuse Values. For `value`, `math.f` will do if it never raises, as `math.atan` shows; but to be
   compiled, `value` too must be written with this table's functions, unless the runtime has code for it.
2. For `nb.cube`, add this line to nanobrain/__init__.pyi: `from .core.ops import cube as cube`.
3. For the method `v.cube()`, add this line to NumberLike, in numberlike.py: `cube = _method(ops.cube)`.
"""

# mypy: disable-error-code="has-type"
# (rules name ops that come later in the table)
import math
import operator
from typing import Any

from . import ieee
from .op import Op

# fmt: off
# ---- Calculus ------------------------------------------------------------------------------------------------------
# `div` and `power` are / and **, and `ieee.sqrt` is math.sqrt, but they give inf or nan where Python would raise.

add   = Op("add",   operator.add, lambda out, x, y: (1.0, 1.0),                        "+")
sub   = Op("sub",   operator.sub, lambda out, x, y: (1.0, -1.0),                       "−")
mul   = Op("mul",   operator.mul, lambda out, x, y: (y, x),                            "·")
div   = Op("div",   ieee.div,     lambda out, x, y: (div(1.0, y), -div(out, y)),       "/")
neg   = Op("neg",   operator.neg, lambda out, x: -1.0,                                 "−")

exp    = Op("exp",    ieee.exp,  lambda out, x: out,                       doc="e to the power x.")
log    = Op("log",    ieee.log,  lambda out, x: div(1.0, x),               doc="Natural logarithm.")
sqrt   = Op("sqrt",   ieee.sqrt, lambda out, x: div(0.5, out),             doc="Square root.")
sin    = Op("sin",    ieee.sin,  lambda out, x: cos(x),                    doc="Sine, in radians.")
cos    = Op("cos",    ieee.cos,  lambda out, x: -sin(x),                   doc="Cosine, in radians.")
tan    = Op("tan",    ieee.tan,  lambda out, x: 1 + out * out,             doc="Tangent, in radians.")
arcsin = Op("arcsin", ieee.asin, lambda out, x: div(1.0, _leg(x)),         doc="Inverse sine.")
arccos = Op("arccos", ieee.acos, lambda out, x: div(-1.0, _leg(x)),        doc="Inverse cosine.")
arctan = Op("arctan", math.atan, lambda out, x: div(1.0, 1 + x * x),       doc="Inverse tangent.")
sinh   = Op("sinh",   ieee.sinh, lambda out, x: cosh(x),                   doc="Hyperbolic sine.")
cosh   = Op("cosh",   ieee.cosh, lambda out, x: sinh(x),                   doc="Hyperbolic cosine.")
tanh   = Op("tanh",   math.tanh, lambda out, x: 1 - out * out,             doc="Hyperbolic tangent.")

expm1 = Op("expm1", ieee.expm1, lambda out, x: exp(x),                     doc="exp(x) − 1, exact near 0.")
log1p = Op("log1p", ieee.log1p, lambda out, x: div(1.0, 1 + x),            doc="log(1 + x), exact near 0.")
log2  = Op("log2",  ieee.log2,  lambda out, x: div(1.0, x * math.log(2)),  doc="Logarithm to base 2.")
log10 = Op("log10", ieee.log10, lambda out, x: div(1.0, x * math.log(10)), doc="Logarithm to base 10.")

sigmoid = Op("sigmoid", lambda x: div(1.0, 1 + exp(-x)), lambda out, x: out * (1 - out), "σ",
             doc="The logistic function, 1 / (1 + exp(-x)).")
softplus = Op("softplus", lambda x: relu(x) + log1p(exp(-abs(x))), lambda out, x: sigmoid(x),
              doc="log(1 + exp(x)), without overflow.")

# xⁿ for a plain number n, and xʸ for a Value y. The slope of x⁰ is 0, even at x = 0.
power = Op("power", ieee.power, lambda out, x, n: (n * power(x, n - (n != 0)), 0.0),               "^")
pow_  = Op("pow",   ieee.power, lambda out, x, y: (chain(y, pow_(x, y - 1)), chain(out, log(x))), "^")

# ---- Kinks ---------------------------------------------------------------------------------------------------------
# At 0, relu and abs have slope 0 and leaky_relu has its left slope. clip has slope 1 at its bounds. A tie splits
# evenly. nan passes on. A comparison counts as 1 or 0.

abs_  = Op("abs",  abs,                             lambda out, x: (x > 0) - (x < 0))
relu  = Op("relu", lambda x: where(x <= 0, 0.0, x), lambda out, x: out > 0, doc="x where it is positive, else 0.")
leaky = Op("leaky_relu", lambda x, k: where(x > 0, x, k * x),
           lambda out, x, k: (where(x > 0, 1.0, k), where(x > 0, 0.0, x)))
maximum = Op("maximum", lambda x, y: where(x < y, y, where(y <= x, x, x + y)),
             lambda out, x, y: (_share(x, y), _share(y, x)), doc="The larger of x and y.")
minimum = Op("minimum", lambda x, y: -maximum(-x, -y),
             lambda out, x, y: (_share(y, x), _share(x, y)), doc="The smaller of x and y.")
clip = Op("clip", lambda x, low, high: minimum(maximum(x, low), high),
          lambda out, x, low, high: ((low <= x) * (x <= high), (x < low) * (low <= high), maximum(x, low) > high),
          doc="clip(x, low, high) is x, but no less than low and no more than high.")

# ---- Comparisons and branches --------------------------------------------------------------------------------------

less     = Op("less",     lambda x, y: float(x < y),    lambda out, x, y: (0.0, 0.0), "<")
at_most  = Op("at_most",  lambda x, y: float(x <= y),   lambda out, x, y: (0.0, 0.0), "≤")
greater  = Op("greater",  lambda x, y: less(y, x),      lambda out, x, y: (0.0, 0.0), ">")
at_least = Op("at_least", lambda x, y: at_most(y, x),   lambda out, x, y: (0.0, 0.0), "≥")
equal    = Op("equal",    lambda x, y: float(x == y),   lambda out, x, y: (0.0, 0.0), "=")
unequal  = Op("unequal",  lambda x, y: 1 - equal(x, y), lambda out, x, y: (0.0, 0.0), "≠")

# == and != between two Values. They differ from the two above only in an `if`: see numberlike.py.
same      = Op("same",      lambda x, y: equal(x, y),   lambda out, x, y: (0.0, 0.0), "=")
different = Op("different", lambda x, y: unequal(x, y), lambda out, x, y: (0.0, 0.0), "≠")

COMPARISONS = {less, at_most, greater, at_least, equal, unequal, same, different}

select = Op("where", lambda c, x, y: x if c else y, lambda out, c, x, y: (0.0, c != 0, c == 0))
detach = Op("detach", lambda x: x, lambda out, x: 0.0)

# The product in the chain rule. Zero times anything is zero, even inf or nan, so that a branch which
# `where` dropped cannot spoil a gradient.
chain = Op("chain", lambda g, slope: where(g, where(slope, g * slope, 0.0), 0.0),
           lambda out, g, slope: (slope, g), "·")

# ---- Leaves --------------------------------------------------------------------------------------------------------
# A Value that you made, a number from a row of data, a number that stood in a formula, and a random number.

PARAMETER = Op("parameter", float, lambda out: ())
INPUT     = Op("input",     float, lambda out: ())
CONSTANT  = Op("constant",  float, lambda out: ())
DRAW      = Op("draw",      float, lambda out: ())
# fmt: on


def where(condition: Any, x: Any, y: Any) -> Any:
    """x where the condition holds, otherwise y. Unlike an `if`, this branch can be compiled."""
    if type(condition) in (bool, float) and type(x) is type(y) is float:  # the usual case in a rule, made quick
        return x if condition else y
    return select(condition, x, y)


def _leg(x: Any) -> Any:
    """sqrt(1 − x²), factored so that it stays exact near ±1."""
    return sqrt((1 - x) * (1 + x))


def _share(x: Any, y: Any) -> Any:
    return (x > y) + 0.5 * (x == y)
