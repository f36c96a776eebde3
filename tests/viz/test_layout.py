"""Pictures and pages in real browsers, on a phone, in a notebook and on a projector."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from programs import AWKWARD_LABELS

import nanobrain as nb

AUDIT = (Path(__file__).parent / "layout.js").read_text("utf-8").partition("\n")[2]
GATE, XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


class Wrapper(nb.Module):
    def __init__(self):
        self.a_part_with_a_rather_long_name = nb.MLP(1, [24, 1], "tanh", seed=0)

    def __call__(self, x):
        return 2 * self.a_part_with_a_rather_long_name(x)


def loss_of(model, X, y):
    loss = sum(nb.mse(model(row), target) for row, target in zip(X, y, strict=True))
    loss.backward()
    return loss


def recorded(model, X, y):
    recorder = nb.watch(model, X, y)
    nb.fit(model, X, y, epochs=30, validation=(X, y), optimizer=nb.SGD(model.parameters(), 0.01), on_epoch=recorder)
    return recorder


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    net, wrapper, xs = nb.MLP(2, [4, 4, 1], "tanh", seed=0), Wrapper(), np.linspace(-1, 1, 9)[:, None]
    (1e-6 * sum(net(row) for row in GATE)).backward()  # for long numbers
    gradients = [nb.draw(net, edges="gradients", direction=direction) for direction in ("LR", "TB")]
    makers = {
        "neuron.svg": lambda: nb.draw(loss_of(nb.Neuron(2, seed=0), [[2, -1.5]], [1])),
        "gradients.svg": lambda: gradients[0],
        "downwards.svg": lambda: gradients[1],
        "batch.svg": lambda: nb.draw(loss_of(net, GATE, XOR)),
        "parts.svg": lambda: nb.draw(wrapper),
        "stages.svg": lambda: nb.draw(loss_of(wrapper, xs, xs)),
        "steps.html": lambda: nb.steps(nb.mse(nb.MLP(2, [2, 1], "tanh", seed=0)([1, 0.5]), 1)),
        "boundary.html": lambda: recorded(net, GATE, XOR),
        "deep.html": lambda: recorded(nb.MLP(2, [9, 3, 3, 3, 3, 2], "leaky_relu", seed=0), GATE, GATE),
        "curve.html": lambda: recorded(wrapper, xs, xs**2),
    }

    @cache
    def read(name):
        path = tmp_path_factory.mktemp("layout") / name
        makers[name]().save(path)
        return path.read_text("utf-8")

    return read


def faults(browser, source, width, smallest):
    kind = "image/svg+xml" if source.startswith("<?xml") else "text/html"
    return browser(AUDIT, {"source": source, "type": kind, "width": width, "smallest": smallest, "stride": 11})


@pytest.fixture(params=["chromium", "firefox"])
def browser(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("width", [390, 1000, 1280])
@pytest.mark.parametrize("name", ["steps", "boundary", "deep", "curve"])
def test_a_page_has_no_overflow_overlap_or_small_text(browser, source, name, width):
    assert faults(browser, source(f"{name}.html"), width, smallest=14) == []


@pytest.mark.parametrize("width", [390, 1000, 1280])
@pytest.mark.parametrize("name", ["neuron", "gradients", "downwards", "batch", "parts", "stages"])
def test_a_picture_fits_its_window_and_covers_no_number(browser, source, name, width):
    assert faults(browser, source(f"{name}.svg"), width, smallest=9 * width / 1000) == []  # a picture shrinks whole


def test_the_audit_finds_each_kind_of_fault(browser):
    page = '<p style="width: 500px; font-size: 9px; margin: 0">a</p><p style="margin-top: -9px">b</p>'
    assert {"it is wider than the window", "a is small", "b overlaps a"} <= set(faults(browser, page, 390, 14))


def test_play_runs_from_the_first_epoch_to_the_last(page, source):
    page.set_content(source("boundary.html"))
    page.click("#play")
    assert (page.inner_text("#play"), int(page.input_value("#slider")) < 15) == ("Pause", True)
    page.wait_for_function("position.textContent === 'epoch 30 of 30' && !timer")


def test_a_recorders_names_are_shown_as_typed(page):
    weights = [nb.Value(1, label=label) for label in [*AWKWARD_LABELS[:6], "</script><b>@@"]]
    page.set_content(nb.watch(lambda x: sum(weights) * x[0], [0, 1])._repr_html_())
    assert page.frames[1].locator("#maps b").all_text_contents() == [w.label for w in weights]
