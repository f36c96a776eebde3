"""The GPT example in PyTorch and on micrograd's Values, and an MLP on those too."""

import copy
import gc
import math
import sys
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import torch
from micrograd.engine import Value
from timing import example
from torch.nn import functional


def in_pytorch(fit, epochs):
    """Each batch is padded to its longest word. Returns a call that trains, and the loss of the first batch."""
    start = {name: torch.tensor(array.astype(fit.precision)) for name, array in fit.start.items()}
    start["qkv"] = torch.cat([start.pop(name) for name in ("query", "key", "value")])
    lengths = torch.tensor(list(map(len, fit.X)))
    tokens = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, fit.X)), batch_first=True, padding_value=-100)

    def norm(x):
        return functional.rms_norm(x, x.shape[-1:], eps=1e-5)

    def loss(w, rows):
        words = tokens[rows, : lengths[rows].max()]
        x = norm(w["token"][words[:, :-1].clamp(min=0)] + w["position"][: words.shape[1] - 1])
        q, k, v = (norm(x) @ w["qkv"].T).unflatten(2, (3, len(fit.model.heads), -1)).permute(2, 0, 3, 1, 4)
        x = x + functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2) @ w["mix"].T
        x = x + torch.relu(norm(x) @ w["up"].T) @ w["down"].T
        logits = (x @ w["readout"].T).flatten(0, 1)
        return functional.cross_entropy(logits, words[:, 1:].flatten(), reduction="sum") / len(rows)

    def train():
        w = {name: tensor.clone().requires_grad_() for name, tensor in start.items()}
        optimizer = torch.optim.Adam(w.values(), fit.lr, fused=True)
        for _ in range(epochs):
            for rows in torch.randperm(len(tokens)).split(fit.batch):
                optimizer.zero_grad()
                loss(w, rows).backward()
                optimizer.step()

    return train, loss(start, torch.arange(fit.batch)).item()


def _unary(x, value, slope):
    """micrograd has neither exp nor log."""
    out = Value(value, (x,))

    def backward():
        x.grad += slope * out.grad

    out._backward = backward
    return out


def _softmax(zs):
    top = max(z.data for z in zs)
    es = [_unary(z, e := math.exp(z.data - top), e) for z in zs]
    scale = sum(es) ** -1
    return [e * scale for e in es]


def _cross_entropy(zs, label):
    p = _softmax(zs)[label]
    return _unary(p, -math.log(p.data), -1 / p.data)


SCALARS = SimpleNamespace(
    dot=lambda ws, xs: sum(w * x for w, x in zip(ws, xs, strict=True)),
    take=lambda table, i: table[i],
    sqrt=lambda x: x**0.5,
    relu=lambda xs: [x.relu() for x in xs],
    softmax=_softmax,
    cross_entropy=_cross_entropy,
)


def in_micrograd(fit, n_rows):
    """A call that differentiates the first rows, with no update, and gives their mean loss."""
    sys.setrecursionlimit(1_000_000)  # micrograd's backward recurses
    weights = {name: np.vectorize(lambda w: Value(float(w)))(array).tolist() for name, array in fit.start.items()}

    def gpt(i):
        model = copy.copy(fit.model)
        vars(model).update(weights)
        with patch.object(example("gpt"), "nb", SCALARS):
            return model.surprise(fit.X[i])

    def mlp(i):
        x, arrays = list(map(Value, fit.X[i].tolist())), list(weights.values())
        for W, b in zip(arrays[::2], arrays[1::2], strict=True):
            z = [SCALARS.dot(w, x) + bias for w, bias in zip(W, b, strict=True)]
            x = SCALARS.relu(z)
        return _cross_entropy(z, fit.y[i])

    def differentiate():
        total = 0.0
        for i in range(n_rows):
            gc.disable()  # collecting once a row, and not as the graph grows, makes micrograd several times as fast
            loss = (gpt if fit.y is None else mlp)(i)
            loss.backward()
            total += loss.data
            del loss
            gc.collect(0)
            gc.enable()
        return total / n_rows

    return differentiate
