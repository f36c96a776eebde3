"""Pictures and pages in real browsers, on a phone, in a notebook and on a projector."""

import io
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread
from programs import AWKWARD_LABELS

import nanobrain as nb

AUDIT = (Path(__file__).parent / "layout.js").read_text("utf-8").partition("\n")[2]
GATE, XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


class Wrapper(nb.Module):
    def __init__(self):
        self.a_part_with_a_rather_long_name = nb.MLP(1, [24, 1], "tanh", seed=0)

    def __call__(self, x):
        return 2 * self.a_part_with_a_rather_long_name(x)


class Stack(nb.Module):
    def __init__(self):
        self.net = nb.MLP(30, [30, 30, 30, 30], seed=0)


class Line(nb.Module):
    def __init__(self):
        self.slope, self.offset = nb.Value(0.0), nb.Value(1.0)

    def __call__(self, x):
        return self.slope * x[0] + self.offset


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
        "wide parts.svg": lambda: nb.draw(Stack()),
        "stages.svg": lambda: nb.draw(loss_of(wrapper, xs, xs)),
        "steps.html": lambda: nb.steps(nb.mse(nb.MLP(2, [2, 1], "tanh", seed=0)([1, 0.5]), 1)),
        "boundary.html": lambda: recorded(net, GATE, XOR),
        "deep.html": lambda: recorded(nb.MLP(2, [9, 3, 3, 3, 3, 2], "leaky_relu", seed=0), GATE, GATE),
        "numbers.html": lambda: recorded(Line(), xs, 1000 * xs),
        "lone.html": lambda: recorded(nb.Neuron(2, seed=0), GATE, XOR),
        "curve.html": lambda: recorded(wrapper, xs, xs**2),
    }

    @cache
    def read(name):
        path = tmp_path_factory.mktemp("layout") / name
        makers[name]().save(path)
        return path.read_text("utf-8")

    return read


def faults(browser, source, width, smallest, tap=False):
    kind = "image/svg+xml" if source.startswith("<?xml") else "text/html"
    options = {"source": source, "type": kind, "width": width, "smallest": smallest, "stride": 11, "tap": tap}
    return browser(AUDIT, options)


@pytest.fixture(params=["chromium", "firefox"])
def browser(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("width", [390, 1000, 1280])
@pytest.mark.parametrize("name", ["steps", "boundary", "deep", "curve", "numbers", "lone"])
def test_a_page_has_no_overflow_overlap_or_small_text(browser, source, name, width):
    assert faults(browser, source(f"{name}.html"), width, smallest=14) == []


@pytest.mark.parametrize("width", [390, 1000, 1280])
@pytest.mark.parametrize("name", ["neuron", "gradients", "downwards", "batch", "parts", "stages"])
def test_a_picture_fits_its_window_and_covers_no_number(browser, source, name, width):
    assert faults(browser, source(f"{name}.svg"), width, smallest=9 * width / 1000) == []  # a picture shrinks whole


@pytest.mark.parametrize("name", ["wide parts", "stages"])
def test_a_modules_pictures_can_be_read_on_a_phone_as_they_are(browser, source, name):
    assert faults(browser, source(f"{name}.svg"), 390, smallest=9) == []


@pytest.mark.parametrize("name", ["neuron", "gradients", "batch"])
def test_a_tap_gives_a_wide_picture_its_full_size(browser, source, name):
    assert faults(browser, source(f"{name}.svg"), 390, smallest=14, tap=True) == ["it is wider than the window"]


def brightness(target):
    return np.median(imread(io.BytesIO(target.screenshot()))[..., :3])


@pytest.mark.parametrize("name", ["neuron.svg", "steps.html", "boundary.html"])
def test_it_is_dark_in_a_dark_window(page, source, name, tmp_path):
    (tmp_path / name).write_text(source(name), "utf-8")
    window = page.context.browser.new_page(color_scheme="dark")
    window.goto((tmp_path / name).as_uri())
    assert brightness(window.locator("svg").last if name == "steps.html" else window) < 0.2
    window.close()


def test_in_a_notebook_a_picture_fits_its_cell_and_takes_the_theme(page):
    output = nb.draw(loss_of(nb.Neuron(2, seed=0), [[2, -1.5]], [1]))._repr_mimebundle_()["text/html"]
    page.set_content(f'<div data-jp-theme-light="false" style="width: 600px">{output}</div>')
    assert page.locator("img").bounding_box()["width"] == pytest.approx(600, abs=1)
    assert brightness(page.locator("img")) < 0.2


def test_a_single_number_is_drawn_as_its_course(page, source):
    page.reload()  # since the page's script declares its names once
    page.set_content(source("numbers.html"))
    assert (page.locator("#maps svg").count(), page.locator("#maps img").count()) == (2, 0)
    assert page.locator("#maps polyline").first.get_attribute("points").count(",") > 20


def test_an_axis_has_two_numbers_or_more(page, source):
    page.reload()
    page.set_content(source("numbers.html"))
    assert page.evaluate("ticks([25.6, 34.9], 4)") == [26, 28, 30, 32, 34]


def test_the_audit_finds_each_kind_of_fault(browser):
    page = '<p style="width: 500px; font-size: 9px; margin: 0">a</p><p style="margin-top: -9px">b</p>'
    assert {"it is wider than the window", "a is small", "b overlaps a"} <= set(faults(browser, page, 390, 14))


def test_play_runs_from_the_first_epoch_to_the_last(page, source):
    page.reload()
    page.set_content(source("boundary.html"))
    page.click("#play")
    assert (page.inner_text("#play"), int(page.input_value("#slider")) < 15) == ("Pause", True)
    page.wait_for_function("position.textContent === 'epoch 30 of 30' && !timer")


def test_a_recorders_names_are_shown_as_typed(page):
    weights = [nb.Value(1, label=label) for label in [*AWKWARD_LABELS[:6], "</script><b>@@"]]
    page.set_content(nb.watch(lambda x: sum(weights) * x[0], [0, 1])._repr_html_())
    assert page.frames[1].locator("#maps b").all_text_contents() == [w.label for w in weights]


def test_a_lone_neurons_weights_stand_clear_of_their_lines(page, source):
    page.reload()
    page.set_content(source("lone.html"))
    heights = page.evaluate("""() => [...network.querySelectorAll("path")].map(path => path.getPointAtLength(0).y)""")
    numbers = page.locator("#network text").filter(has_text=re.compile(r"^−?\d\.")).all()
    assert [abs(float(text.get_attribute("y")) - y) > 10 for text, y in zip(numbers, heights, strict=True)] == [
        True
    ] * 2
