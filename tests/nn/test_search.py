import logging
from collections import ChainMap, UserDict, deque
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType, SimpleNamespace

import numpy as np
import pytest

import nanobrain as nb
from nanobrain import Value
from nanobrain.core.arrays import value_array
from nanobrain.nn.search import Search, weight_serials


class Bag(nb.Module):
    def __init__(self, **attributes):
        vars(self).update(attributes)


def names(model):
    return [name for name, _ in model.named_parameters()]


@dataclass
class Record:
    w: Value


class Cell:
    def __init__(self, w):
        self.w = w

    def step(self, x):
        return self.w * x


class Slotted:
    __slots__ = ("empty", "w")

    def __init__(self, w):
        self.w = w


class Heir(Slotted):
    pass


class Table(Mapping):
    def __init__(self, w):
        self._items = {"w": w}

    def __getitem__(self, key):
        raise AssertionError("the search ran a user's code")

    __iter__ = __len__ = __getattr__ = __getitem__
    size = property(__getitem__)


HOLDERS = [
    (lambda w: SimpleNamespace(w=w), "held.w"),
    (lambda w: [SimpleNamespace(inner=Cell([w]))], "held[0].inner.w[0]"),
    *((holder, "held.w") for holder in (Record, Cell, Slotted, Heir)),
    (lambda w: type("Shared", (), {"w": w})(), "held.w"),
    (lambda w: type("Shared", (nb.Module,), {"w": w})(), "held.w"),
    (lambda w: deque([w]), "held[0]"),
    (lambda w: MappingProxyType({"w": w}), "held['w']"),
    (lambda w: UserDict(w=w), "held.data['w']"),
    (lambda w: ChainMap({"w": w}), "held.maps[0]['w']"),
    (lambda w: np.array([w]).view(type("Vector", (np.ndarray,), {})), "held[0]"),
    (lambda w: value_array([w]), "held[0]"),
    (Table, "held._items['w']"),
    (lambda w: [[1.0, 2.0], [3.0, np.array([w])]], "held[1][1][0]"),
]


@pytest.mark.parametrize("engine", ["eager", "compiled"])
@pytest.mark.parametrize("hold", [hold for hold, _ in HOLDERS if hold is not Table])
def test_a_weight_in_any_holder_is_trained(hold, engine):
    w = Value(0)

    class Line(Bag):
        def __call__(self, x):
            return w * x[0]

    nb.fit(Line(held=hold(w)), [1], [3], epochs=1, engine=engine)
    assert w.data == pytest.approx(0.1 * 2 * 3)


@pytest.mark.parametrize(("hold", "name"), HOLDERS)
def test_a_weight_in_any_holder_is_named_and_saved(hold, name, tmp_path):
    model = Bag(held=hold(Value(5)))
    assert names(model) == [name]
    nb.save(model, tmp_path / "model.json")
    nb.load(tmp_path / "model.json", into=Bag(held=hold(w := Value(0))))
    assert w.data == 5
    assert names(Bag(_held=hold(Value(5)))) == []


def test_an_attribute_names_a_weight_before_a_helper_does():
    w = Value(1)
    assert names(Bag(parts=SimpleNamespace(v=Value(2), w=w, _u=Value(3)), ws=[w])) == ["ws[0]", "parts.v"]


def test_optimisers_and_libraries_are_not_searched():
    class Descent:
        def __init__(self, params):
            self.params = params

        def step(self):
            for p in self.params:
                p.data -= p.grad

    record = logging.makeLogRecord({"w": Value(1)})
    assert names(Bag(w=Value(1), a=nb.Adam([Value(2)]), b=Descent([Value(3)]), record=record, library=nb)) == ["w"]


def test_a_class_that_lists_its_instances_does_not_join_them():
    class Listed(nb.Module):
        everyone = []  # noqa: RUF012

        def __init__(self):
            self.w = Value(1)
            self.everyone.append(self)

    assert names(Listed()) == names(Listed()) == ["w"]


@pytest.mark.parametrize(
    "hide",
    [lambda w: lambda x: w * x, lambda w: lambda x, w=w: w * x, lambda w: partial(max, w), lambda w: Cell(w).step],
)
def test_a_weight_that_only_a_function_holds_is_an_error(hide, tmp_path):
    w = Value(1)
    for use in (nb.Module.parameters, nb.Module.state_dict, lambda model: nb.save(model, tmp_path / "model.json")):
        with pytest.raises(TypeError, match=r"^f\..* as an attribute too"):
            use(Bag(f=hide(w)))
    assert names(Bag(f=hide(w), w=w)) == ["w"]
    assert names(Bag(f=hide(w), _w=w)) == names(Bag(_f=hide(w))) == []


def test_a_weight_that_only_a_set_holds_is_an_error():
    with pytest.raises(TypeError, match=r"^ws.* a set"):
        Bag(ws={Value(1)}).parameters()


def test_a_part_may_use_a_method_of_its_owner():
    owner = Bag(gain=Value(1))
    owner.head = nb.Neuron(1, lambda z: owner.gain * z)
    assert (names(owner.head), names(owner)) == (["w[0]", "b"], ["gain", "head.w[0]", "head.b"])


def test_a_computed_weight_is_an_error_that_names_it():
    with pytest.raises(TypeError, match=r"^w is the result of a calculation"):
        nb.fit(type("Line", (Bag,), {"__call__": lambda self, x: self.w * x[0]})(w=Value(1) * 0.1), [1], [1], epochs=1)
    with pytest.raises(TypeError, match=r"^parts.ws\[1\] is the result"):
        Bag(parts=SimpleNamespace(ws=[Value(1), Value(2) / 3])).parameters()
    model = Bag(w=Value(1), b=Value(2))
    model.w = model.w - 0.1
    with pytest.raises(TypeError, match=r"w.data -= step"):
        model.zero_grad()


def test_values_that_are_kept_for_a_look_are_no_error():
    model = Bag(w=Value(1), _fixed=Value(2), _private=Value(3) * 2)
    model.old, model.scaled, model.constant = model.w * 2, model._fixed * 2, model.w.detach() + 1
    model.last = nb.Neuron(1)([1.0])
    assert names(model) == ["w"]


def test_rows_of_data_are_not_visited_one_by_one():
    rows = [[float(i), 1, "a"] for i in range(1000)]
    model = Bag(rows=rows, pairs=[(np.array(row[:2]), np.int64(1)) for row in rows], named=[{"x": row} for row in rows])
    assert len(Search(model).visited) == 4


def test_the_serials_are_those_of_the_trained_and_the_frozen_weights():
    weights = a, b, c = Value(1), Value(2), Value(3)
    model = Bag(a=a, parts=SimpleNamespace(b=b), _c=[c], last=a * 2)
    assert weight_serials(model) == {w.serial for w in weights}
