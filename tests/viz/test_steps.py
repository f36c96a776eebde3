import shutil

import pytest
from playwright.sync_api import sync_playwright
from programs import AWKWARD_LABELS, random_program

import nanobrain as nb


@pytest.fixture(scope="module")
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors


def example():
    w = nb.Value(3, label="w")
    return ((w * w).named("h") * 5).named("y")


@pytest.mark.parametrize("seed", range(30))
def test_the_last_frame_equals_backward(seed):
    xs = [nb.Value(x) for x in (0.3, -0.8, 1.1)]
    y = random_program(seed, length=4)(xs)
    shown = {frame.node: frame.number for frame in nb.steps(y).frames if frame.phase == "backward"}
    y.backward()
    assert set(shown) & set(xs)
    assert shown == {node: node.grad for node in shown}


def test_a_graph_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="up to 150 nodes"):
        nb.steps(sum([nb.Value(1)] * 200))


def test_buttons_keys_and_slider_move_over_one_fixed_layout(page, tmp_path):
    nb.steps(example()).save(tmp_path / "steps.html")
    page.goto((tmp_path / "steps.html").as_uri())
    outline = page.locator("#n0 path").first.get_attribute("d")
    page.click("#next")
    assert page.inner_text("#caption") == "h = w² = 3² = 9"
    page.keyboard.press("End")
    assert page.inner_text("#caption") == "w.grad += upstream × local = 5 × 3,  so w.grad = 30"
    assert (page.locator(".edge.lit").count(), page.locator("#n0 text").last.text_content()) == (1, "30")
    page.keyboard.press("ArrowLeft")
    assert page.locator("#n0 text").last.text_content() == "15"
    page.fill("#slider", "0")
    assert page.locator("#n0 text").last.text_content() == "none yet"
    assert page.locator("#n0 path").first.get_attribute("d") == outline


def test_two_stand_in_one_page(page):
    page.set_content(nb.steps(example())._repr_html_() * 2)
    first, second = page.frames[1:]
    second.click("#last")
    assert (first.inner_text("#position"), second.inner_text("#position")) == ("forward, 0 of 6", "backward, 6 of 6")


def test_labels_are_shown_as_typed(page):
    page.set_content(nb.steps(sum(nb.Value(1, label=label) for label in [*AWKWARD_LABELS, "@@"]))._repr_html_())
    frame, captions = page.frames[1], ""
    for _ in range(len(AWKWARD_LABELS) + 1):
        frame.click("#next")
        captions += frame.text_content("#caption")
    boxes = [text.replace("\xa0", " ") for text in frame.locator("svg text").all_text_contents()]
    for label in AWKWARD_LABELS:
        assert label in captions
        assert set(label.split("\n")) <= set(boxes)
