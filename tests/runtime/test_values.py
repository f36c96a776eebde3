"""The machine code that reads and writes Values reuses floats, and nobody may be able to tell."""

import sys
from array import array

import pytest

import nanobrain as nb
from nanobrain.core import bulk
from nanobrain.core.numberlike import NO_GRAD
from nanobrain.runtime.layout import MOST_SPARES
from nanobrain.runtime.values import speed_up_bulk


@pytest.fixture(autouse=True)
def machine_code():
    speed_up_bulk()


@pytest.mark.parametrize("n", [100, MOST_SPARES + 100])
def test_a_number_that_a_user_has_kept_never_changes(n):
    values, kept = [nb.Value(i + 0.5) for i in range(n)], []
    for step in range(3):
        bulk.clear_grads(values)
        bulk.add_to_grads(values, array("d", range(n)))
        bulk.add_to_grads(values, array("d", [step] * n))
        bulk.write_data(values, array("d", [i - step for i in range(n)]))
        kept.append([(v.data, v.grad) for v in values[step::3]])
    assert kept == [[(i - step, i + step) for i in range(step, n, 3)] for step in range(3)]
    assert [(v.data, v.grad) for v in values] == [(i - 2, i + 2) for i in range(n)]
    assert NO_GRAD == 0


def test_values_that_hold_one_float_part_company():
    values = [nb.Value(x) for x in [float("2.5")] * 100]
    bulk.write_data(values, array("d", range(100)))
    assert [v.data for v in values] == list(range(100))


def test_no_reference_is_lost_or_leaked():
    values = [nb.Value(0.0) for _ in range(100)]
    before = sys.getrefcount(NO_GRAD)
    bulk.add_to_grads(values, array("d", range(100)))
    assert sys.getrefcount(NO_GRAD) == before - 100
    bulk.clear_grads(values)
    assert sys.getrefcount(NO_GRAD) == before


def test_python_takes_over_at_a_gradient_that_is_no_float():
    values = [nb.Value(0.0) for _ in range(100)]
    values[70].grad = 1
    bulk.add_to_grads(values, array("d", range(100)))
    assert [v.grad for v in values] == [i + (i == 70) for i in range(100)]
