"""Seeded random programs over the whole op table, and helpers that several test files share."""

import inspect
import math
import random
from importlib import import_module

import nanobrain as nb
from nanobrain.core.op import OPS
from nanobrain.core.wide import share

import_module("nanobrain.core.draws")  # it has rows of the table
ALL_OPS = [
    op
    for (module, _), op in OPS.items()
    if module.startswith(("nanobrain.core", "nanobrain.nn")) and op.value is not float
]
ALL_OPS += [share(1, False), share(1, True)]
EDGES = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    2.0,
    -3.0,
    800.0,
    -800.0,
    1e-200,
    1e200,
    -1e200,
    5e-324,
    math.inf,
    -math.inf,
    math.nan,
]
AWKWARD_LABELS = [
    "<a> <b>",
    "L0:w1",
    "ends in \\",
    '"q" {x|y} & $z$ %_#^~',
    "\\N \\n &amp; ]]>",
    "two\nlines",
    "вес 重み",
    "</script>",
]


def arity(op):
    parameters = inspect.signature(op.slopes).parameters.values()
    return 4 if any(p.kind is p.VAR_POSITIONAL for p in parameters) else len(parameters) - 1


def call(op, args, exponent=3.0):
    """The op, with a plain number where it needs one."""
    if op.name == "power":
        return args[0] ** exponent
    return op(1.0, *args[1:]) if op.name in ("cross_entropy", "pick") else op(*args)


def random_program(seed, length=12, tame=True, without=()):
    """A function of three Values. A tame one keeps its numbers moderate, so that rounding cannot grow."""
    rng = random.Random(seed)
    plan = []
    for known in range(3, 3 + length):
        op = rng.choice([op for op in ALL_OPS if op.name not in without])
        plan.append(
            (op, [*rng.sample(range(known), 3), rng.randrange(known)], rng.choice([-2, -0.5, 0, 1, 1.5, 2, 3, 2.3]))
        )

    def program(xs):
        nodes = list(xs)
        for op, picks, exponent in plan:
            args = [nodes[i] for i in picks[: arity(op)]]
            if tame:
                args = [nb.sigmoid(v) * 0.8 + 0.02 * (i + 1) for i, v in enumerate(args)]
            nodes.append(call(op, args, exponent))
        return sum(nodes[3:]) if tame else nodes[-1]

    return program


def eager(f, point):
    """f's value and gradient on the eager engine."""
    xs = [nb.Value(x) for x in point]
    y = f(xs)
    y.backward()
    return y.data, [x.grad for x in xs]


def weights(model):
    return [p.data for p in model.parameters()]
