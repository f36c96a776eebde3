"""An MLP guesses each letter from embeddings of the three before it. Run it on a file: character_mlp.py words.txt"""

import random
import sys
from pathlib import Path

import nanobrain as nb

CONTEXT = 3


class CharacterMLP(nb.Module):
    def __init__(self, n_tokens, width=10, hidden=64):
        self.embedding = [[nb.Value(random.gauss(0, 1)) for _ in range(width)] for _ in range(n_tokens)]
        self.mlp = nb.MLP(CONTEXT * width, [hidden, n_tokens], "tanh")

    def __call__(self, tokens):
        return self.mlp([x for token in tokens for x in nb.take(self.embedding, token)])


def windows(words, letters):
    """Each token, with those before it. Token 0, a space, lies between words."""
    X, y = [], []
    for word in words:
        context = [0] * CONTEXT
        for token in map(letters.index, word + " "):
            X.append(context)
            y.append(token)
            context = [*context[1:], token]
    return X, y


def sample(model, letters):
    tokens = [0] * CONTEXT
    while len(tokens) == CONTEXT or tokens[-1] != 0:
        shares = [p.data for p in nb.softmax(model(tokens[-CONTEXT:]))]
        tokens += random.choices(range(len(letters)), shares)
    return "".join(letters[token] for token in tokens).strip()


if __name__ == "__main__":
    random.seed(0)
    has_file = len(sys.argv) == 2 and Path(sys.argv[1]).exists()
    if not has_file or len(words := Path(sys.argv[1]).read_text("utf-8").split()) < 10:
        sys.exit("Name a file that exists and has at least 10 words, split by spaces or lines. Thousands work best.")
    random.shuffle(words)
    letters, tenth = [" ", *sorted(set("".join(words)))], len(words) // 10
    held, (X, y) = windows(words[:tenth], letters), windows(words[tenth:], letters)

    model = CharacterMLP(len(letters))
    adam = nb.Adam(model.parameters(), lr=lambda step: 0.01 / (1 + step / 1000))
    history = nb.fit(model, X, y, loss=nb.cross_entropy, optimizer=adam, epochs=5, batch_size=64, validation=held)
    nats = history.val_loss[-1]
    print(f"{nats:.3f} nats per character on {tenth:,} held-back words")
    print(*(sample(model, letters) for _ in range(10)))
