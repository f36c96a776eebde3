"""The convolutional example on Fashion-MNIST beside PyTorch, with the same net, weights, schedule and epochs."""

import argparse
import math
import random

import isa
from timing import example, header, race, row


def in_pytorch(weights, p):
    import torch
    from torch import nn

    channels, (hidden, features) = len(weights["biases"]), weights["hidden.weight"].shape
    convolution = nn.Conv2d(1, channels, 3), nn.MaxPool2d(2), nn.ReLU(), nn.Flatten()
    net = nn.Sequential(*convolution, nn.Linear(features, hidden), nn.ReLU(), nn.Dropout(p), nn.Linear(hidden, 10))
    for parameter, array in zip(net.parameters(), weights.values(), strict=True):
        parameter.data = torch.tensor(array, dtype=torch.float32).reshape(parameter.shape)
    return net.to(memory_format=torch.channels_last)  # the quicker layout on a CPU


def train_in_pytorch(net, X, y, settings, epochs):
    import torch

    optimizer, steps = torch.optim.Adam(net.parameters(), settings.RATE, fused=True), math.ceil(len(X) / settings.BATCH)
    net.train()
    for epoch in range(epochs):
        for i, rows in enumerate(torch.randperm(len(X)).split(settings.BATCH)):
            optimizer.param_groups[0]["lr"] = settings.RATE * (1 - (epoch * steps + i) / (epochs * steps))
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(net(X.index_select(0, rows)), y.index_select(0, rows)).backward()
            optimizer.step()
    net.eval()


def main(options):
    import torch

    import nanobrain as nb

    random.seed(0)
    torch.manual_seed(0)
    convolution = example("convolution")
    (X, y), (X_test, y_test) = map(convolution.read, ("train", "t10k"))
    images, test_images = (torch.from_numpy(a).reshape(-1, 1, 28, 28) for a in (X, X_test))
    model, epochs = convolution.ConvNet(), options.epochs or convolution.EPOCHS
    net = in_pytorch(model.state_dict(), model.p).eval()
    logits = torch.from_numpy(nb.predict(model, X[:64], precision="float32")).float()
    assert torch.allclose(logits, net(images[:64]), atol=1e-4)
    warm_up = in_pytorch(model.state_dict(), model.p)
    train_in_pytorch(warm_up, images[:640], torch.from_numpy(y[:640]), convolution, 1)

    calls = {
        "nanobrain": lambda: convolution.train(model, X, y, epochs),
        "PyTorch": lambda: train_in_pytorch(net, images, torch.from_numpy(y), convolution, epochs),
    }
    ours, theirs = race(calls, 1, 0.2).values()
    with torch.no_grad():
        their_accuracy = (net(test_images).argmax(1).numpy() == y_test).mean()
    header("Epochs", "Seconds", "PyTorch's", "Ratio", "Test accuracy", "PyTorch's")
    row(
        epochs,
        ours,
        theirs,
        theirs / ours,
        f"{convolution.accuracy(model, X_test, y_test):.1%}",
        f"{their_accuracy:.1%}",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, help="by default, the example's")
    main(isa.parse(parser))
