"""Seeded random programs over the whole op table, and helpers that several test files share."""

import inspect
import math
import random
from importlib import import_module

import numpy as np

import nanobrain as nb
from nanobrain.core.op import OPS
from nanobrain.core.wide import share
from nanobrain.runtime import machine

for module in ("core.draws", "core.lookup", "nn.losses"):  # they have rows of the table
    import_module(f"nanobrain.{module}")
ALL_OPS = [
    op
    for (module, _), op in sorted(OPS.items())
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


def leaves(seed, *shape):
    return np.vectorize(nb.Value)(np.random.default_rng(seed).normal(0, 0.4, shape))


def share_out(monkeypatch, shares):
    """Cut even a small batch into this many parts, if it has a vector of rows for each."""
    for name, value in {"cores": lambda: shares, "WORTH_A_BARRIER": 1e-9, "WORTH_A_THREAD": 1e-9}.items():
        monkeypatch.setattr(machine, name, value)


class Generated(nb.Module):
    """A seeded tangle of layers, which use a few matrices in every way. It takes a row of any length."""

    def __init__(self, seed, depth=5, widest=9):
        self.W, self.U, self.b = (
            leaves(seed, widest, widest),
            leaves(seed + 1, widest, widest),
            leaves(seed + 2, widest),
        )
        self._frozen = leaves(seed + 3, widest, widest)
        self.numbers = np.random.default_rng(seed).normal(0, 0.4, (widest, widest)).round(1)
        self.choices, self.depth = np.random.default_rng(seed).integers(2**30, size=997).tolist(), depth

    def __call__(self, x):
        return _Tangle(self, list(x)).outputs()

    def loss(self, x):
        return sum(nb.sin(v + i) for i, v in enumerate(self(x)))


class _Tangle:
    """One call of a Generated model. Each kind of layer takes a list of Values and gives another."""

    def __init__(self, model, x):
        self.m, self.x, self.known, self.taken, self.widest = model, x, [x], 0, len(model.b)

    def outputs(self):
        layers = [self.dense] * 4 + [self.attention, self.convolution, self.recurrence, self.penalty, self.derivative]
        layers += [self.elementwise, self.lookup, self.normalised]
        for _ in range(self.m.depth):
            self.known.append([v + 0 if self.below(40) == 0 else v for v in self.one_of(layers)(self.vector())])
        return [*self.known[-1], *self.one_of(self.known)[:2], self.one_of(self.known)[-1] * self.m.b[0]]

    def below(self, n):
        self.taken += 1
        return self.m.choices[self.taken % len(self.m.choices)] % n

    def one_of(self, options):
        return options[self.below(len(options))]

    def width(self):
        return self.one_of([1 + self.below(self.widest), self.widest])

    def vector(self):
        last, other, b = self.known[-1], self.one_of(self.known), list(self.m.b)
        mixed = [*other[:2], b[1], nb.tanh(b[0]) * 0 + 0.5, *last]
        options = [last, last, last, other, other, self.x, last[::-1], last[::2], last + other, mixed, b[:2] + other]
        return self.one_of([*options, b, [nb.tanh(v) for v in b]])[: self.widest]

    def matrix(self, height, width):
        m = self.m
        M = self.one_of([m.W, m.W, m.W, m.U, m.U, m._frozen, m.numbers])
        M = self.one_of([M, M, M, M.T, M.T, M[::-1], M[:, ::-1]])
        top, left = (self.below(2) * self.below(self.widest - n + 1) for n in (height, width))
        M = M[top : top + height, left : left + width]
        kind = self.below(16)
        if kind < 2:
            return M * m.b[0] if kind else M + m.U.T[:height, :width]
        if kind < 4:
            return M[[0] * height] if kind == 2 else M[:, [j // 2 for j in range(width)]]
        return np.where(m.numbers[:height, :width] > 0, M, self.one_of([0.0, m._frozen[0, 0]])) if kind == 4 else M

    def affine(self, height, width):
        """A function that applies one matrix, and perhaps a bias, in one way of writing it."""
        M, b, way = self.matrix(height, width), self.m.b, self.below(7)
        bias = self.one_of([None, None, b, b, b[::-1], [b[0]] * height, self.m.numbers[0], b * b, self.m.W[:, 0]])

        def row(ws, xs):
            if way < 3:
                return nb.dot(ws, xs) if way else nb.dot(xs, ws)
            if way == 3:
                return nb.dot(ws[:1], xs[:1]) + nb.dot(ws[1:], xs[1:]) if width > 1 else ws[0] * xs[0]
            return sum(w * v if way == 4 else v * w for w, v in zip(ws, xs, strict=True))

        def apply(xs):
            zs = list(M @ np.array(xs)) if way == 6 else [row(list(ws), xs) for ws in M]
            return zs if bias is None else [z + c if way % 2 else c + z for z, c in zip(zs, bias, strict=False)]

        return apply

    def dense(self, xs):
        zs = self.affine(self.width(), len(xs))(xs)
        if self.below(4) == 0:
            self.known.append(zs)  # so that a sum has a second use
        if self.below(3) == 0:
            zs = [z + v for z, v in zip(zs, self.vector() * len(zs), strict=False)]
        return self.one_of([nb.tanh, nb.tanh, nb.sin, list])(zs)

    def windows(self, xs):
        size = 1 + self.below(min(len(xs), 4))
        return [xs[i : i + size] for i in range(len(xs) - size + 1)][:4]

    def convolution(self, xs):
        windows = self.windows(xs)
        kernel = self.affine(min(self.width(), 4), len(windows[0]))
        maps = [nb.tanh(kernel(window)) for window in windows]
        return self.one_of([[v for vs in maps for v in vs], [sum(vs) for vs in zip(*maps, strict=True)]])

    def attention(self, xs):
        tokens, width = self.windows(xs), min(self.width(), 4)
        qs, ks, vs = (list(map(self.affine(width, len(tokens[0])), tokens)) for _ in range(3))
        shares = [nb.softmax([nb.dot(q, k) / 2 for k in ks[: t + 1]]) for t, q in enumerate(qs)]
        return [nb.dot(ps, [v[j] for v in vs[: len(ps)]]) for ps in shares for j in range(width)][::-1]

    def recurrence(self, xs):
        width = self.width()
        again, enter, h = self.affine(width, width), self.affine(width, 1), [self.one_of([0.0, self.m.b[0]])] * width
        for v in xs[:3]:
            h = [nb.tanh(a + c) for a, c in zip(again(h), enter([v]), strict=True)]
        return h

    def penalty(self, xs):
        ws = list(self.one_of([self.m.W, self.m.U[1:, ::2], self.m.b]).flat)
        size = self.one_of([sum(map(abs, ws)), sum(w * w for w in ws), nb.dot(ws, ws), sum(ws)])
        return [xs[0] + 0.05 * size, *xs[1:], nb.tanh(size)]

    def derivative(self, xs):
        y = sum(nb.tanh(self.affine(self.width(), len(xs))(xs)))
        by = self.one_of([xs, xs, self.x, list(self.m.b[:2]), list(self.m.W[0])])
        slopes = nb.grad(y, by)
        return nb.tanh(nb.grad(slopes[0] + slopes[-1] ** 2, by) if self.below(3) == 0 else slopes)

    def elementwise(self, xs):
        f = self.one_of([lambda a, c: a * c, lambda a, c: a + a + c, lambda a, c: a - c.detach(), lambda a, c: a**2])
        results = [f(a, c) for a, c in zip(xs, self.vector() * len(xs), strict=False)]
        return nb.sin([*results, sum(results), sum(a * c for a, c in zip(xs, results, strict=True))])

    def lookup(self, xs):
        index = sum(v > 0.123 for v in self.one_of([self.x, self.x[::-1], self.m.b])[:2])
        table = self.matrix(3, self.width()) if self.below(3) else [xs, xs[::-1], nb.tanh(xs)]
        return [*nb.take(table, index), nb.take([xs[0], 0.5, self.m.b[0]], 2 - index)]

    def normalised(self, xs):
        return self.one_of([nb.softmax(xs), nb.log_softmax(xs), [nb.logsumexp(xs), *xs]])
