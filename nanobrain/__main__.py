"""`nanobrain demo`: one neuron learns the AND gate, from end to end."""

import argparse
import sys
import warnings
from pathlib import Path

import nanobrain as nb

ROWS, TARGETS = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1]
RATE, EPOCHS = 5.0, 1000


def demo(out: Path) -> bool:
    """Returns whether every check held."""
    out.mkdir(parents=True, exist_ok=True)
    neuron = nb.Neuron(2, "sigmoid", seed=0)
    print("Gradients of L = (a - y)^2 before training, for x = (1, 1) and y = 1:\n")
    report = nb.check_closed_form(neuron, ROWS[3], TARGETS[3])
    print(report)
    loss = nb.mse(neuron(ROWS[3]), TARGETS[3]).named("L")
    loss.backward()
    graph = nb.draw(loss)

    optimizer, recorder = nb.SGD(neuron.parameters(), RATE), nb.watch(neuron, ROWS, TARGETS)
    history = nb.fit(neuron, ROWS, TARGETS, optimizer=optimizer, epochs=EPOCHS, engine="eager", on_epoch=recorder)
    first, last = history.loss[0], history.loss[-1]
    print(f"\nGradient descent, {EPOCHS} epochs: the mean squared error fell from {first:.4f} to {last:.4f}.\n")
    outputs = nb.predict(neuron, ROWS).tolist()
    print("x1  x2  AND  output")
    for (x1, x2), target, output in zip(ROWS, TARGETS, outputs, strict=True):
        print(f"{x1:2}  {x2:2}  {target:3}  {output:.4f}")

    nb.save(neuron, out / "model.json")
    same = nb.predict(nb.load(out / "model.json"), ROWS).tolist() == outputs
    print(f"\nWrote {out / 'model.json'}. Reloaded, it gives {'the same' if same else 'DIFFERENT'} outputs.")
    recorder.save(out / "training.html")
    print(f"Wrote {out / 'training.html'}. Open it in a browser to watch the neuron learn.")

    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 4), layout="constrained")
    history.plot(figure.subplots())
    figure.savefig(out / "loss.png")
    print(f"Wrote {out / 'loss.png'}.")
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            graph.save(out / "graph.svg")
        print(f"Wrote {out / 'graph.svg'}.")
    except (RuntimeWarning, RuntimeError) as error:  # the message says how to get Graphviz, or why it failed
        print(error)
    return report.ok and same


def main() -> None:
    parser = argparse.ArgumentParser(prog="nanobrain", description=nb.__doc__)
    command = parser.add_subparsers(required=True, dest="command").add_parser(
        "demo", help="train a neuron on the AND gate"
    )
    command.add_argument("--out", type=Path, default=Path("nanobrain-demo"), metavar="DIR", help="default: %(default)s")
    try:
        sys.exit(0 if demo(parser.parse_args().out) else 1)
    except OSError as error:
        sys.exit(f"nanobrain: {error}")


if __name__ == "__main__":
    main()
