import copy
import gc
import math
import pickle
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

import nanobrain as nb
from nanobrain import Value


def test_backward_adds_to_leaves_but_starts_inner_nodes_afresh():
    x = Value(2)
    y = (h := x * 3) * x
    y.backward()
    y.backward()
    assert (x.grad, h.grad, y.grad) == (24, 2, 1)
    x.grad = 0
    y.backward()
    assert x.grad == 12


def test_a_deep_graph_differentiates_prints_and_frees():
    x = Value(1)
    y = sum([x] * 1_000_000)
    y.backward()
    assert x.grad == 1e6
    assert "1000000" in repr(y)
    del y


def test_backward_uses_the_numbers_of_the_forward_pass():
    w = Value(3)
    y = w * w + (e := w.exp()) + nb.dot([w, w], [w, 1])
    w.data -= 2
    e.data = 0
    y.backward()
    assert w.grad == pytest.approx(6 + math.exp(3) + 7)


def test_grad_refuses_to_mix_old_and_new_numbers():
    w = Value(3, label="w")
    y = w * w
    w.data = 1
    with pytest.raises(ValueError, match=r"w was 3\.0"):
        nb.grad(y, w)


def test_grad_leaves_dot_grad_alone_and_gives_zero_for_a_stranger():
    x, other = Value(2), Value(5)
    assert [g.data for g in nb.grad(x**3, [x, other])] == [12, 0]
    assert x.grad == 0


def test_equality_between_values_is_identity():
    params = [first := Value(0), second := Value(0)]
    params.remove(second)
    assert params[0] is first
    assert len({first, second}) == 2


def test_comparisons_give_values_with_no_slope():
    x = Value(2)
    results = [x > 1, x >= 2, x < 2, x <= 1, x == 2, x != 2]
    assert [v.data for v in results] == [1, 1, 0, 0, 1, 0]
    assert [bool(v) for v in results] == [True, True, False, False, True, False]
    sum(results).backward()
    assert x.grad == 0


@pytest.mark.parametrize("two", [2, 2.0, np.float32(2), np.float64(2), np.int8(2), Fraction(2), np.array(2.0)])
def test_any_real_number_works_on_either_side(two):
    x = Value(4)
    results = [x + two, two - x, two * x, two / x, x**two, two**x, Value(two)]
    assert [v.data for v in results] == [6, -2, 8, 0.5, 16, 16, 2]
    assert {type(v.data) for v in results} == {float}


@pytest.mark.parametrize("bad", ["3", None, 1j, [1], Value(1)])
def test_anything_else_is_refused(bad):
    with pytest.raises(TypeError, match="one real number"):
        Value(bad)


def test_a_huge_integer_is_infinite():
    assert (Value(1) * 10**400).data == math.inf


def test_op_inputs_and_format():
    a, b = Value(1), Value(3)
    y = b - a
    assert (y.op.name, y.inputs, a.inputs, f"{a / b:.3f}") == ("sub", (b, a), (), "0.333")


def test_numpy_works_on_arrays_of_values():
    numbers = np.array([[1.0, 2.0], [3.0, 5.0]])
    W = np.vectorize(Value)(numbers)
    for f in (lambda a: (a @ a).sum(), np.mean, np.std, lambda a: np.tanh(np.log1p(a) * 2 - a[0, 0]).sum()):
        assert f(W).data == pytest.approx(f(numbers))
    np.std(W).backward()
    assert W[1, 1].grad == pytest.approx((5 - numbers.mean()) / 4 / numbers.std())


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_keep_a_deep_graph_and_its_sharing(clone):
    x = Value(2, label="x")
    chain = [x]
    for _ in range(20_000):
        chain.append(chain[-1] + x)
    middle, y, leaf = clone([chain[10_000], chain[-1], x])
    y.backward()
    assert (leaf.label, leaf.grad, middle.grad, x.grad) == ("x", 20_001, 1, 0)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_keep_a_softmax(clone):
    a, b = Value(0), Value(math.log(3))
    a, p, log_p = clone([a, nb.softmax([a, b])[0], nb.log_softmax([a, b])[0]])
    (p + log_p).backward()
    assert (p.data, a.grad) == pytest.approx((1 / 4, 3 / 16 + 3 / 4))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_keep_a_parameters_gradient_and_notes(clone):
    p = Value(2, label="p")
    p.grad, p.velocity = 3.0, [p]
    q = clone(p)
    assert (q.data, q.label, q.grad, q.op) == (2, "p", 3, p.op)
    assert q.velocity[0] is q is not p


def test_a_graph_has_no_cycles_for_the_collector():
    gc.collect()
    nb.tanh(Value(1) * 2).backward()
    assert gc.collect() == 0


def test_importing_loads_no_heavy_library():
    script = (
        "import sys; before = set(sys.modules); import nanobrain as nb\n"
        "nb.mse(nb.MLP(1, [2, 1])([1]), 0).backward(); nb.explain, nb.save\n"
        "print(sorted({m.split('.')[0] for m in set(sys.modules) - before} - sys.stdlib_module_names))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "['lazy_loader', 'nanobrain']"


def test_a_copy_never_swaps_an_op_for_its_namesake():
    double, triple = (nb.Op("scale", lambda x, k=k: k * x, lambda out, x, k=k: k) for k in (2.0, 3.0))
    assert copy.deepcopy(double(Value(1))).op is double is not triple
    with pytest.raises(TypeError, match="taken its name"):
        pickle.dumps(double(Value(1)))
