import math

import pytest
from programs import AWKWARD_LABELS, random_program

import nanobrain as nb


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
    assert page.inner_text("#caption") == (
        "w.grad = old + upstream × local = 15 + 5 × 3 = 30\nlocal = ∂h/∂w through input 2 = w = 3"
    )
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
    boxes = [text.replace("\xa0", " ") for text in frame.locator("main text").all_text_contents()]
    for label in AWKWARD_LABELS:
        assert label in captions
        assert set(label.split("\n")) <= set(boxes)


@pytest.mark.parametrize(
    ("f", "caption"),
    [
        (lambda z: nb.softmax(z)[1], "p₂ = softmax(s, t)[1] = softmax(0, 1)[1] = 0.7311"),
        (lambda z: nb.log_softmax(z)[0], "y = log_softmax(s, t)[0] = log_softmax(0, 1)[0] = −1.313"),
        (lambda z: nb.cross_entropy(z, 0), "L = −log(softmax(s, t)[y]) = −log(softmax(0, 1)[0]) = 1.313"),
        (nb.logsumexp, "y = logsumexp(s, t) = logsumexp(0, 1) = 1.313"),
    ],
)
def test_softmax_and_its_kin_are_one_true_step(f, caption):
    frames = nb.steps(f([nb.Value(0, label="s"), nb.Value(1, label="t")])).frames
    assert [frame.caption for frame in frames if frame.phase == "forward"][1:] == [caption]


def test_each_step_of_a_derivative_is_true_arithmetic():
    z = [nb.Value(0.3), nb.Value(-0.8)]
    frames = nb.steps(nb.grad(nb.softmax(z)[0] * z[0] * 3, z[0])).frames
    names = {"exp": math.exp, "detach": float, "softmax": lambda *z: [math.exp(x) / sum(map(math.exp, z)) for x in z]}
    for frame in [frame for frame in frames if frame.phase == "forward"][1:]:
        stages = frame.caption.replace("−", "-").replace("·", "*").split(" = ")
        in_numbers = stages[2] if len(stages) > 2 else stages[1]  # 1·3 is written 3 at once
        assert eval(in_numbers, names) == pytest.approx(frame.number, abs=1e-3), frame.caption
