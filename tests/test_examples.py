"""Each example reaches its result, and its gradients agree with finite differences."""

import math
import random
import runpy
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits

import nanobrain as nb

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "examples"
SYLLABLES = ["ba", "ke", "di", "mo"]


@pytest.fixture(autouse=True)
def as_a_script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(FOLDER)
    random.seed(0)


def run(name):
    return runpy.run_path(FOLDER / f"{name}.py", run_name="__main__")


def loss_of_the_mean_image(X):
    """The best that a decoder can do if it ignores z."""
    mean = X.mean(axis=0).clip(1e-12)
    return -np.sum(mean * np.log(mean) + (1 - mean) * np.log(1 - mean))


RESULTS = {
    "and_gate": lambda v: [round(output) for output in v["outputs"]] == [0, 0, 0, 1],
    "boundaries": lambda v: min(v["accuracy"].values()) > 0.98 and Path("boundaries.png").exists(),
    "digits": lambda v: v["accuracy"] >= 0.96 and v["history"].engine == "compiled",
    "gan": lambda v: np.allclose([v["points"].mean(axis=0), v["points"].std(axis=0)], [v["MEAN"], v["SPREAD"]], 0.15),
    "neuron_picture": lambda v: str(nb.explain(v["loss"], v["neuron"].w[0])) in (ROOT / "README.md").read_text("utf-8"),
    "pendulum": lambda v: [v["length"], v["damping"]] == pytest.approx([1.3, 0.25], abs=0.02),
    "pinn": lambda v: v["error"] < 1e-3,
    "recurrent": lambda v: v["accuracy"] > 0.95,
    "vae": lambda v: v["history"].loss[-1] < loss_of_the_mean_image(v["X"]) - 1 and Path("vae.png").exists(),
}
NEED_DATA = {"character_mlp", "convolution", "fashion_mnist", "gpt"}


@pytest.mark.parametrize("name", sorted({path.stem for path in FOLDER.glob("*.py")} - NEED_DATA))
def test_each_example_reaches_its_result(name):
    assert RESULTS[name](run(name))


@pytest.mark.parametrize("name", ["character_mlp", "gpt"])
def test_a_language_model_comes_near_the_entropy_of_its_words_and_spells_like_them(name, monkeypatch, capsys):
    words = []
    for _ in range(2000):  # after each syllable a coin is tossed, and the word ends or goes on
        words.append(random.choice(SYLLABLES))
        while random.random() < 0.5:
            words[-1] += random.choice(SYLLABLES)
    Path("words.txt").write_text("\n".join(words))
    monkeypatch.setattr(sys, "argv", [name, "words.txt"])

    # On average a word has two syllables, each a choice of four and a toss, and so five tokens with its end.
    assert run(name)["nats"] == pytest.approx(2 * math.log(4 * 2) / 5, abs=0.05)
    samples = capsys.readouterr().out.splitlines()[-1].split()
    assert sum({word[i : i + 2] for i in range(0, len(word), 2)} <= set(SYLLABLES) for word in samples) >= 8


@pytest.mark.parametrize("arguments", [[], ["few.txt"], ["absent.txt"]])
@pytest.mark.parametrize("name", ["character_mlp", "gpt"])
def test_a_language_model_says_what_file_it_needs(name, arguments, monkeypatch):
    Path("few.txt").write_text("too few words")
    monkeypatch.setattr(sys, "argv", [name, *arguments])
    with pytest.raises(SystemExit, match="at least 10 words"):
        run(name)


def test_the_gpt_has_the_weights_of_microgpt_in_under_80_lines():
    assert len(import_module("gpt").GPT(27).parameters()) == 4192
    assert len((FOLDER / "gpt.py").read_text("utf-8").splitlines()) < 80


def test_the_convolutional_net_reads_digits():
    example, (X, y) = import_module("convolution"), load_digits(return_X_y=True)
    model = example.ConvNet(side=8)
    example.train(model, X[:1500] / 16, y[:1500], epochs=30)
    assert example.accuracy(model, X[1500:] / 16, y[1500:]) > 0.88


def assert_gradients_agree(loss, parameters):
    def with_the_same_draws(_):
        random.seed(1)
        return loss()

    report = nb.gradcheck(with_the_same_draws, parameters)
    assert report.ok, str(report)
    assert sum(entry.numbers[0] != 0 for entry in report.entries) > len(parameters) / 4


def test_the_gradients_of_the_character_mlp():
    model = import_module("character_mlp").CharacterMLP(4, width=2, hidden=3)
    assert_gradients_agree(lambda: nb.cross_entropy(model([nb.Value(t) for t in (2, 0, 2)]), 1), model.parameters())


def test_the_gradients_of_the_gpt():
    model = import_module("gpt").GPT(3, width=4, n_heads=2)
    assert_gradients_agree(lambda: model.surprise([nb.Value(t) for t in (0, 2, 2, 1, 0)]), model.parameters()[::3])


def test_the_gradients_of_the_convolutional_net():
    model = import_module("convolution").ConvNet(side=6, channels=2, hidden=6, p=0.25)
    pixels = [random.gauss(0, 1) for _ in range(36)]
    assert_gradients_agree(lambda: nb.cross_entropy(model(pixels), 3), model.parameters())


def test_the_gradients_of_the_vae():
    model = import_module("vae").VAE(pixels=3, hidden=4)
    assert_gradients_agree(lambda: model([0.0, 0.3, 1.0]), model.parameters())


@pytest.mark.parametrize("loss", ["critic_loss", "generator_loss"])
def test_the_gradients_of_the_gan(loss):
    gan = import_module("gan")
    parameters = gan.generator.parameters() + gan.critic.parameters()
    assert_gradients_agree(lambda: getattr(gan, loss)([1.5, -0.5]), parameters[::3])


def test_the_gradients_of_the_pinn():
    model = import_module("pinn").PINN(hidden=(3, 3))
    assert_gradients_agree(lambda: model.squared_residual([nb.Value(0.3)]), model.parameters())
