import itertools
import math
import operator
import random

import mpmath
import numpy as np
import pytest
from programs import ALL_OPS, EDGES, arity

import nanobrain as nb
from nanobrain.core import ops
from nanobrain.tracing.formula import as_written

mpmath.mp.dps = 40
# Primitives come from mpmath. Any other op is its own value rule on top of these, so it needs no entry.
EXACT = {name: getattr(mpmath, name) for name in ("exp", "log", "log1p", "sqrt", "sin", "cos", "tanh")}
EXACT |= {name: getattr(mpmath, name) for name in ("tan", "sinh", "cosh", "expm1", "log10")}
EXACT |= {"arcsin": mpmath.asin, "arccos": mpmath.acos, "log2": lambda x: mpmath.log(x, 2)}
EXACT |= {name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs", "pow")}
EXACT |= {"div": operator.truediv, "power": operator.pow, "arctan": mpmath.atan, "where": lambda c, x, y: x if c else y}
EXACT |= {"less": operator.lt, "at_most": operator.le, "equal": operator.eq}
HELD = {
    "power": (1, 2.5),
    "cross_entropy": (0, 1.0),
    "pick": (0, 1.0),
    "detach": (0, 0.3),
}  # inputs that pass no gradient by design


def exact(op):
    if op.name in EXACT:
        return lambda *xs: mpmath.mpf(EXACT[op.name](*xs))
    return lambda *xs: as_written(op.value, len(xs), op.name).replay(xs, lambda o, *a: exact(o)(*a), mpmath.mpf)[0]


def compare_with_mpmath(op):
    rng, n, checked = random.Random(0), arity(op), 0
    held, held_value = HELD.get(op.name, (None, None))
    while checked < 4:
        point = [held_value if i == held else rng.uniform(-2, 2) for i in range(n)]
        xs = [nb.Value(x) for x in point]
        y = op(*xs)
        if not math.isfinite(y.data) or (op.name == "pow" and point[0] < 0):
            continue
        checked += 1
        y.backward()
        free = [i for i in range(n) if i != held]

        def derivative(*by, point=point):
            return pytest.approx(
                float(mpmath.diff(exact(op), point, [by.count(i) for i in range(n)])), rel=1e-11, abs=1e-13
            )

        assert y.data == derivative()
        for i in free:
            assert xs[i].grad == derivative(i)
            for j in [j for j in free if j >= i]:
                assert nb.grad(nb.grad(y, xs[i]), xs[j]).data == derivative(i, j)


@pytest.mark.parametrize("op", [op for op in ALL_OPS if op.name not in ("peak", "normal")], ids=repr)  # no gradient
def test_every_op_agrees_with_mpmath_to_second_order(op):
    compare_with_mpmath(op)


def test_that_comparison_catches_a_wrong_rule():
    with pytest.raises(AssertionError):
        compare_with_mpmath(nb.Op("wrong cube", lambda x: x * x * x, lambda out, x: 2 * x * x))


NUMPY = {
    **{
        getattr(ops, name): getattr(np, name)
        for name in ("exp", "log", "log1p", "sqrt", "sin", "cos", "arctan", "tanh", "maximum", "minimum")
    },
    **{
        getattr(ops, name): getattr(np, name)
        for name in ("tan", "arcsin", "arccos", "sinh", "cosh", "expm1", "log2", "log10", "clip")
    },
    ops.div: np.divide,
    ops.pow_: np.float_power,
    ops.relu: lambda x: np.maximum(x, 0),
    ops.sigmoid: lambda x: np.exp(-np.logaddexp(0, -x)),
    ops.softplus: lambda x: np.logaddexp(0, x),
}


@pytest.mark.parametrize("op", NUMPY, ids=repr)
def test_edge_values_follow_numpy(op):
    for point in itertools.product(EDGES, repeat=arity(op)):
        with np.errstate(all="ignore"):
            expected = NUMPY[op](*point)
        assert op(*map(nb.Value, point)).data == pytest.approx(expected, rel=1e-14, abs=1e-320, nan_ok=True), point


@pytest.mark.parametrize("zs", [[1, 2, 3], [-1000, 1000], [-math.inf, 0], [-math.inf] * 2, [math.inf, 0], [5]])
def test_logsumexp_follows_numpy(zs):
    assert nb.logsumexp(zs).data == pytest.approx(np.logaddexp.reduce(zs))


def test_softmax_survives_huge_logits():
    assert [p.data for p in nb.softmax([1e17, 1e17, 0])] == [0.5, 0.5, 0]


def test_functions_take_numbers_lists_and_arrays():
    assert nb.exp(0) == 1.0
    assert nb.relu([-1, 2]) == [0.0, 2.0]
    assert nb.sqrt(np.array([[4, 9]])).tolist() == [[2.0, 3.0]]
    assert [v.data for v in nb.maximum(np.array([nb.Value(-1), nb.Value(2)]), 0)] == [0, 2]
    assert nb.where([True, False], [1, 2], 0) == [1.0, 0.0]


@pytest.mark.parametrize("call", [lambda: nb.dot([1, 2], [1]), lambda: nb.maximum([1, 2], [1])])
def test_lengths_that_differ_are_an_error(call):
    with pytest.raises(ValueError, match="lengths"):
        call()


def test_a_rule_that_closes_over_a_value_is_told_to_take_it_as_an_input():
    a = nb.Value(2)
    with pytest.raises(TypeError, match=r"not one of its inputs.*scale\(x, a\)"):
        nb.Op("scale", lambda x: x * a, lambda out, x: a)(nb.Value(1))
