import base64
import json
import math
import random
import re

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import nanobrain as nb
from nanobrain.core import bulk

GATE, XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


@pytest.fixture
def replay(tmp_path):
    """The data in a recorder's page."""

    def read(recorder):
        recorder.save(tmp_path / "page.html")
        return json.loads(re.search(r"\nload\((.*)\);\n", (tmp_path / "page.html").read_text("utf-8"))[1])

    return read


def cells(text):
    return np.frombuffer(base64.b64decode(text), np.int8)


class Net(nb.Module):
    def __init__(self):
        self.net, self.calls = nb.MLP(2, [3, 1], "tanh", seed=0), 0

    def __call__(self, x):
        return self.net(x)


class Noisy(Net):
    def __call__(self, x):
        return self.net(nb.dropout(x, 0.2)) + 0.1 * nb.normal()


class Counting(Net):
    def __call__(self, x):
        self.calls += 1
        return self.net(x) * (1 + 1 / self.calls)


class Drawing(Net):
    def __call__(self, x):
        return self.net(x) + random.random()


class Branching(Net):
    def __call__(self, x):
        return self.net(x) if x[0] > 0.5 else -self.net(x)


class Summing(Net):
    def __call__(self, x):
        terms = []
        terms.append(self.net(x))
        return sum(terms)


LOG = []


class Logging(Net):
    def __call__(self, x):
        LOG.append(1)
        return self.net(x)


@pytest.mark.parametrize(
    ("kind", "engine", "reason"),
    [
        (Net, "auto", ""),
        (Noisy, "auto", ""),
        (Noisy, "compiled", ""),
        (Branching, "eager", ""),
        (Summing, "auto", ""),
        (Counting, "eager", "`calls` changes"),
        (Logging, "eager", "`LOG` changes"),
        (Drawing, "eager", "draws from a generator"),
    ],
)
def test_watching_changes_nothing_and_says_why_there_is_no_plot(kind, engine, reason, replay):
    def outcome(is_watched):
        random.seed(1)
        LOG.clear()
        model = kind()
        on_epoch = nb.watch(model, GATE, XOR) if is_watched else lambda history: None
        history = nb.fit(model, GATE, XOR, epochs=25, batch_size=2, engine=engine, on_epoch=on_epoch)
        if is_watched:
            page = replay(on_epoch)
            assert reason in page["refusal"]
            assert {frame["plot"] is None for frame in page["frames"]} == {bool(reason)}
        return history.loss, [(p.data, p.grad) for p in model.parameters()], model.calls, len(LOG), random.random()

    assert outcome(True) == outcome(False)


def test_watching_never_writes_a_weight_or_a_generator_even_for_a_moment(replay, monkeypatch):
    for module, name in ((bulk, "write_data"), (random, "seed"), (random, "setstate"), (random, "getrandbits")):
        monkeypatch.setattr(module, name, None)
    model = Noisy()
    recorder = nb.watch(model, GATE, XOR)
    for _ in range(22):  # the last frame was at 21
        recorder(1.0)
    assert replay(recorder)["frames"][-1]["plot"]["epoch"] == 22
    model.parameters()[0].data = 99
    last = replay(recorder)["frames"][-1]
    assert (last["epoch"], last["plot"]["epoch"]) == (22, 21)


def test_a_plot_follows_a_plain_number_that_has_changed(replay):
    w, gain = nb.Value(1.0), 1
    recorder = nb.watch(lambda x: gain * w + 0 * x[0], [0, 1])
    gain = 2
    recorder()
    assert [frame["plot"]["curves"][0][0] for frame in replay(recorder)["frames"]] == [1, 2]


def test_with_no_targets_the_colours_follow_the_outputs(replay):
    w = nb.Value(1.0)
    recorder = nb.watch(lambda x: w * x[0], GATE)
    w.data = 100
    recorder()
    assert [frame["plot"]["ends"] for frame in replay(recorder)["frames"]] == [[-1.15, 1.15], [-115, 115]]


def test_3000_epochs_fit_in_two_megabytes_and_end_on_the_last(replay, tmp_path):
    model = nb.MLP(2, [8, 8, 8, 8, 8, 1], "tanh", seed=0)
    recorder = nb.watch(model, GATE, XOR)
    history = nb.fit(model, GATE, XOR, epochs=3000, on_epoch=recorder)
    weights, grads = zip(*((p.data, p.grad) for p in model.parameters()), strict=True)
    model.parameters()[0].data = 99  # after the last epoch, so no frame has it
    frames = replay(recorder)["frames"]
    assert (history.engine, frames[0]["epoch"], frames[-1]["epoch"]) == ("compiled", 0, 3000)
    assert frames[-1]["inside"]["weights"] == pytest.approx(weights, rel=6e-3)
    assert frames[-1]["inside"]["gradients"] == pytest.approx(grads, rel=6e-3, abs=0)
    assert model.parameters()[0].data == 99
    assert (tmp_path / "page.html").stat().st_size < 2_000_000


def test_a_loop_of_ones_own_over_loose_values(replay):
    w = nb.Value(0.0)
    recorder = nb.watch(lambda x: w * x[0], [0, 1, 2], [0, 3, 6])
    for _ in range(2):
        loss, w.grad = (w - 3) ** 2, 0.0
        loss.backward()
        assert recorder(loss) is None
        w.data -= 0.25 * w.grad
    page = replay(recorder)
    last = page["frames"][-1]
    assert page["curves"][0] == [[1, 9], [2, 2.25]]
    assert last["plot"]["curves"][0] == pytest.approx(1.5 * np.linspace(*page["plot"]["ranges"][0], 96), abs=1e-3)
    assert (last["inside"]["weights"][0]["largest"], last["inside"]["gradients"][0]["largest"]) == (1.5, 3)


def test_the_regions_are_the_models(replay):
    net = nb.Neuron(2)
    net.w[0].data, net.w[1].data, net.b.data = 1, 0, -0.5
    page = replay(nb.watch(lambda x: net(x), GATE, [0, 0, 1, 1]))
    signs = np.sign(cells(page["frames"][0]["plot"]["cells"])).reshape(48, 48)
    assert (signs[:, :24] == -1).all() and (signs[:, 24:] == 1).all()
    assert [part["name"] for part in page["inside"]["parts"]] == ["Neuron"]


def test_a_model_of_indices_is_watched_without_a_plot(replay):
    table = [nb.Value(0.0), nb.Value(1.0)]
    assert "between the data points" in replay(nb.watch(lambda x: nb.take(table, x[0]), [0, 1], [1, 0]))["refusal"]


def test_thinning_keeps_a_spike_and_survives_nan(replay):
    model = nb.Neuron(3)
    recorder = nb.watch(model, [[1, 2, 3]], [1])
    model.b.data = math.nan
    for epoch in range(1, 20_001):
        recorder({12_345: 50.0, 20_000: math.nan}.get(epoch, 1.0))
    curve = replay(recorder)["curves"][0]
    assert [12_345, 50] in curve
    assert len(curve) < 1300


def test_in_a_notebook_it_moves_without_reloading_and_the_bar_is_no_error(page):
    code = """
import time, nanobrain as nb
model, X, y = nb.Neuron(1), [0, 1], [0, 1]
recorder = nb.watch(model, X, y)
nb.fit(model, X, y, epochs=3, progress=True, on_epoch=lambda history: recorder(history) or time.sleep(0.4))
"""
    seen = []

    class Client(NotebookClient):
        def process_message(self, message, *args):
            seen.append(message["content"].get("data", {}).get("text/html", ""))
            return super().process_message(message, *args)

    (cell,) = Client(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])).execute().cells
    first, *updates, whole = filter(None, seen)
    page.set_content(first)
    frame = page.frames[1]
    assert frame.inner_text("#position") == "epoch 1"
    frame.check("#gradients")
    page.evaluate("html => document.body.append(document.createRange().createContextualFragment(html))", updates[-1])
    frame.wait_for_function("position.textContent === 'epoch 3' && gradients.checked")
    page.set_content(whole)
    assert page.frames[1].inner_text("#position") == "epoch 3 of 3"
    assert not page.is_visible("pre")
    assert {output.name for output in cell.outputs if output.output_type == "stream"} == {"stdout"}
    assert "epoch 3: loss" in re.sub("<iframe.*</iframe>", "", str(cell.outputs))  # all that an untrusted one keeps
