"""The primitive ops on vectors. The C library's exp, log, tanh, sin and cos take one number at a time.

Each function moves its argument into a short interval, where a Taylor series is good to the last digit or two.
"""

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

from ...compiler.primitives import floor
from ...core import ops
from ...core.op import Op
from .code import DOUBLE, I32, Variable, Vec, builder, call, when

LN2 = Fraction("0.6931471805599453094172321214581765680755")
HALF_PI = Fraction("1.57079632679489661923132169163975144209858469968755")
MANTISSA, BIAS = {64: 52, 32: 23}, {64: 1023, 32: 127}


def apply(op: Op, *xs: Vec) -> Vec:
    return PRIMITIVES[op](*xs)


def exp(x: Vec) -> Vec:
    limit = 760.0 if x.bits == 64 else 110.0  # past this the answer is 0 or inf anyway
    k, rest = _exp_parts(_clamp(x, limit))
    half = k.signed_shift(1)  # scaling in two halves reaches subnormal numbers and inf
    scale = _two_to(half)
    return rest.times_plus(scale, scale) * _two_to(k - half)


def expm1(x: Vec) -> Vec:
    k, rest = _exp_parts(_clamp(x, 40.0))
    scale = _two_to(k)
    return (x > 39.0).choose(exp(x), x.equals(0.0).choose(x, rest.times_plus(scale, scale - 1.0)))


def tanh(x: Vec) -> Vec:
    """With 2|x| = k·ln 2 + r, Padé's fraction for exp r is (even + odd) / (even − odd). That leaves one division."""
    size = abs(x)
    k, r = _reduce((size > 20.0).choose(20.0, size) * 2.0, LN2, pieces=2)
    n = 6 if x.bits == 64 else 3
    pade = [math.comb(n, i) / math.perm(2 * n, i) for i in range(n + 1)]
    even, odd, scale = _polynomial(r * r, pade[::2]), r * _polynomial(r * r, pade[1::2]), _two_to(k)
    less, more = scale - 1.0, scale + 1.0
    return (less.times_plus(even, more * odd) / more.times_plus(even, less * odd)).call("copysign", x)


def sinh(x: Vec) -> Vec:
    grown = expm1(abs(x))
    return (abs(x) > 20.0).choose(_half_exp(x), (grown + grown / (grown + 1.0)) * 0.5).call("copysign", x)


def cosh(x: Vec) -> Vec:
    e = exp(abs(x))
    return (abs(x) > 20.0).choose(_half_exp(x), (e + 1.0 / e) * 0.5)


def _half_exp(x: Vec) -> Vec:
    """exp|x| / 2, which is finite for a little longer than exp|x| is."""
    root = exp(abs(x) * 0.5)
    return root * 0.5 * root


def log(x: Vec) -> Vec:
    mantissa, bias = MANTISSA[x.bits], BIAS[x.bits]
    subnormal = x < 2.0 ** (1 - bias)
    bits = subnormal.choose(x * 2.0**mantissa, x).reinterpret()
    k = (bits - x.like(math.sqrt(0.5)).reinterpret()).signed_shift(mantissa)
    m = (bits - (k << mantissa)).reinterpret()  # x = m·2ᵏ, with √½ ≤ m < √2
    s = (m - 1.0) / (m + 1.0)  # log m = 2(s + s³/3 + s⁵/5 + …)
    series = _polynomial(s * s, [2 / (2 * n + 3) for n in range(10 if x.bits == 64 else 4)])
    exponent = k.cast("trunc", I32).cast("sitofp", x.element) - subnormal.choose(x.like(mantissa), 0.0)
    result = exponent.times_plus(float(LN2), (s * s * s).times_plus(series, s + s))
    edge = x.equals(0.0).choose(-math.inf, (x < 0.0).choose(math.nan, x))
    return ((x > 0.0) & (x < math.inf)).choose(result, edge)


def log1p(x: Vec) -> Vec:
    u = x + 1.0
    lost = (x - (u - 1.0)) / u  # what rounding took from 1 + x, times the slope of log
    return x.equals(0.0).choose(x, log(u) + lost.is_nan().choose(0.0, lost))


def _wave(name: str, quarter_turns: int, given: Vec) -> Vec:
    x = given.to_precision(DOUBLE)
    k, r = _reduce(x, HALF_PI, pieces=3)
    r2, terms = r * r, 8 if given.bits == 64 else 5
    sine = (r * r2).times_plus(_polynomial(r2, [(-1) ** (n + 1) / math.factorial(2 * n + 3) for n in range(terms)]), r)
    cosine = r2.times_plus(_polynomial(r2, [(-1) ** (n + 1) / math.factorial(2 * n + 2) for n in range(terms)]), 1.0)
    k = k + quarter_turns
    near = (k & 1).equals(0).choose(x.equals(0.0).choose(x, sine), cosine)
    near = (near.reinterpret() ^ ((k & 2) << 62)).reinterpret()

    result, is_far = Variable(near), (abs(x) > 1e6) & (abs(x) < math.inf)  # too far out to reduce exactly
    with when(is_far.any(), likely=False):
        result.now = is_far.choose(_from_c(name, x), near)
    return result.now.to_precision(given.element)


def _from_c(name: str, *xs: Vec) -> Vec:
    """The C library's function, lane by lane. symbols.py says where it is, under a name that LLVM leaves alone."""
    wide = [x.to_precision(DOUBLE) for x in xs]
    result = wide[0].value
    for lane in range(xs[0].count):
        number = call(f"nanobrain_{name}", DOUBLE, [x.scalar(lane) for x in wide])
        result = builder().insert_element(result, number, I32(lane))
    return Vec(result).to_precision(xs[0].element)


def _floor(x: Vec) -> Vec:
    """LLVM's own would call the C library on an old processor."""
    magic = x.like(2.0 ** MANTISSA[x.bits]).call("copysign", x)
    nearest = (x + magic) - magic
    return (abs(x) < abs(magic)).choose((nearest > x).choose(nearest - 1.0, nearest), x)


def _exp_parts(x: Vec) -> tuple[Vec, Vec]:
    """k and rest, with exp(x) = 2ᵏ·(1 + rest)."""
    k, r = _reduce(x, LN2, pieces=2)
    series = _polynomial(r, [1 / math.factorial(n) for n in range(2, 14 if x.bits == 64 else 8)])
    return k, (r * r).times_plus(series, r)


def _reduce(x: Vec, period: Fraction, pieces: int) -> tuple[Vec, Vec]:
    """The integer k nearest to x/period, and x − k·period."""
    magic = x.like(1.5 * 2.0 ** MANTISSA[x.bits])  # adding this leaves the nearest integer in the low bits
    shifted = x.times_plus(float(1 / period), magic)
    k, grain = shifted - magic, Fraction(1)
    for i in range(pieces):  # pieces with few digits, so that k times each is exact
        grain /= 2**32 if x.bits == 64 else 2**14
        piece = period if i == pieces - 1 else round(period / grain) * grain
        x, period = k.times_plus(-float(piece), x), period - piece
    return shifted.reinterpret() - magic.reinterpret(), x


def _polynomial(x: Vec, coefficients: Sequence[Any]) -> Vec:
    """By Estrin's scheme, whose multiplications do not wait for one another as Horner's do."""
    terms = list(coefficients)
    while len(terms) > 1:
        pairs = [x.times_plus(high, low) for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return x.like(terms[0])


def _two_to(k: Vec) -> Vec:
    return ((k + BIAS[k.bits]) << MANTISSA[k.bits]).reinterpret()


def _clamp(x: Vec, limit: float) -> Vec:
    x = (x > limit).choose(limit, x)
    return (x < -limit).choose(-limit, x)


def _indicator(compare: Callable[[Vec, Vec], Vec], x: Vec, y: Vec) -> Vec:
    return compare(x, y).choose(x.like(1.0), 0.0)


PRIMITIVES: dict[Op, Callable[..., Vec]] = {
    ops.add: operator.add,
    ops.sub: operator.sub,
    ops.mul: operator.mul,
    ops.div: operator.truediv,
    ops.neg: operator.neg,
    ops.abs_: abs,
    ops.less: partial(_indicator, Vec.__lt__),
    ops.at_most: partial(_indicator, Vec.__le__),
    ops.equal: partial(_indicator, Vec.equals),
    ops.select: lambda c, x, y: c.equals(0.0).choose(y, x),
    ops.sqrt: lambda x: x.call("sqrt"),
    ops.arctan: partial(_from_c, "atan"),
    ops.pow_: partial(_from_c, "pow"),
    ops.chain: lambda x, y: (x.equals(0.0) | y.equals(0.0)).choose(0.0, x * y),
    floor: _floor,
    ops.tan: lambda x: _wave("sin", 0, x) / _wave("cos", 1, x),
    ops.arcsin: partial(_from_c, "asin"),
    ops.arccos: partial(_from_c, "acos"),
    ops.sinh: sinh,
    ops.cosh: cosh,
    ops.expm1: expm1,
    ops.log2: partial(_from_c, "log2"),  # log(x) / log(2) would miss log2(8) = 3
    ops.log10: partial(_from_c, "log10"),
    ops.exp: exp,
    ops.tanh: tanh,
    ops.log: log,
    ops.log1p: log1p,
    ops.sin: partial(_wave, "sin", 0),
    ops.cos: partial(_wave, "cos", 1),
}
