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

GATE, XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


@pytest.fixture
def replay(tmp_path):
    """The data in a recorder's page."""

    def read(recorder):
        recorder.save(tmp_path / "page.html")
        return json.loads(re.search(r"frames } = (.*);\n", (tmp_path / "page.html").read_text("utf-8"))[1])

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


@pytest.mark.parametrize(
    ("kind", "engine", "is_plotted"),
    [
        (Net, "auto", True),
        (Noisy, "auto", True),
        (Noisy, "compiled", True),
        (Branching, "eager", True),
        (Counting, "eager", False),
        (Drawing, "eager", False),
    ],
)
def test_watching_changes_nothing(kind, engine, is_plotted, replay):
    def outcome(is_watched):
        random.seed(1)
        model = kind()
        on_epoch = nb.watch(model, GATE, XOR) if is_watched else lambda history: None
        history = nb.fit(model, GATE, XOR, epochs=25, batch_size=2, engine=engine, on_epoch=on_epoch)
        if is_watched:
            assert bool(replay(on_epoch)["plot"]) == is_plotted
        return history.loss, [(p.data, p.grad) for p in model.parameters()], model.calls, random.random()

    assert outcome(True) == outcome(False)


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
    assert last["plot"][0] == pytest.approx(1.5 * np.linspace(*page["plot"]["ranges"][0], 96), abs=1e-3)
    assert (last["inside"]["weights"][0]["largest"], last["inside"]["gradients"][0]["largest"]) == (1.5, 3)


def test_the_regions_are_the_models(replay):
    net = nb.Neuron(2)
    net.w[0].data, net.w[1].data, net.b.data = 1, 0, -0.5
    page = replay(nb.watch(lambda x: net(x), GATE, [0, 0, 1, 1]))
    signs = np.sign(cells(page["frames"][0]["plot"])).reshape(48, 48)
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


def test_in_a_notebook_it_moves_and_the_bar_is_no_error():
    code = """
import time, nanobrain as nb
model, X, y = nb.Neuron(1), [0, 1], [0, 1]
recorder = nb.watch(model, X, y)
nb.fit(model, X, y, epochs=3, progress=True, on_epoch=lambda history: recorder(history) or time.sleep(0.3))
"""
    seen = []

    class Client(NotebookClient):
        def process_message(self, message, *args):
            seen.append(message["content"].get("data", {}).get("text/plain", ""))
            return super().process_message(message, *args)

    (cell,) = Client(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])).execute().cells
    counts = [text[1] for text in seen if "recorded" in text]
    assert (counts[0], counts[-2:]) == ("1", ["3", "3"])  # while it runs, and then the whole replay
    assert {output.name for output in cell.outputs if output.output_type == "stream"} == {"stdout"}
    assert "epoch 3: loss" in re.sub("<iframe.*</iframe>", "", str(cell.outputs))  # all that an untrusted one keeps
