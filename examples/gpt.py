"""A GPT of the shape of Andrej Karpathy's microgpt learns to spell. Run it on a file of words: gpt.py words.txt"""

import math
import random
import sys
from pathlib import Path

import nanobrain as nb

BLOCK, BATCH, EPOCHS = 16, 16, 3  # a block is the most tokens that it reads


def linear(W, x):
    return [nb.dot(w, x) for w in W]


def add(xs, ys):
    return [x + y for x, y in zip(xs, ys, strict=True)]


def rmsnorm(xs):
    scale = 1 / nb.sqrt(nb.dot(xs, xs) / len(xs) + 1e-5)
    return [x * scale for x in xs]


def attend(query, keys, values):
    shares = nb.softmax([nb.dot(query, key) / math.sqrt(len(query)) for key in keys])
    return [nb.dot(shares, column) for column in zip(*values, strict=True)]


class GPT(nb.Module):
    def __init__(self, n_tokens, width=16, n_heads=4):
        def matrix(rows, columns):
            return [[nb.Value(random.gauss(0, 0.08)) for _ in range(columns)] for _ in range(rows)]

        self.token, self.position, self.readout = (matrix(n, width) for n in (n_tokens, BLOCK, n_tokens))
        self.query, self.key, self.value, self.mix = (matrix(width, width) for _ in range(4))
        self.up, self.down = matrix(4 * width, width), matrix(width, 4 * width)
        self.heads = [(h * width // n_heads, (h + 1) * width // n_heads) for h in range(n_heads)]

    def __call__(self, tokens):
        """After each token, the logits of the next."""
        keys, values, logits = [], [], []
        for t, token in enumerate(tokens):
            x = rmsnorm(add(nb.take(self.token, token), self.position[t]))
            h = rmsnorm(x)
            q = linear(self.query, h)
            keys.append(linear(self.key, h))
            values.append(linear(self.value, h))
            heads = [attend(q[a:b], [k[a:b] for k in keys], [v[a:b] for v in values]) for a, b in self.heads]
            x = add(x, linear(self.mix, [v for head in heads for v in head]))
            x = add(x, linear(self.down, nb.relu(linear(self.up, rmsnorm(x)))))
            logits.append(linear(self.readout, x))
        return logits

    def surprise(self, word):
        """−log p(word), in nats."""
        return sum(map(nb.cross_entropy, self(word[:-1]), word[1:]))

    def sample(self, word=(0,)):
        shares = [p.data for p in nb.softmax(self(word)[-1])]
        [token] = random.choices(range(len(shares)), shares)
        return word[1:] if token == 0 or len(word) == BLOCK else self.sample([*word, token])


if __name__ == "__main__":
    random.seed(1)
    has_file = len(sys.argv) == 2 and Path(sys.argv[1]).exists()
    if not has_file or len(words := Path(sys.argv[1]).read_text("utf-8").split()) < 10:
        sys.exit("Name a file that exists and has at least 10 words, split by spaces or lines. Thousands work best.")
    letters = [" ", *sorted(set("".join(words)))]  # a space, token 0, begins and ends each word
    rows = [[letters.index(c) for c in f" {word} "[: BLOCK + 1]] for word in random.sample(words, len(words))]
    held, rows = rows[: len(rows) // 10], rows[len(rows) // 10 :]
    model, steps = GPT(len(letters)), EPOCHS * math.ceil(len(rows) / BATCH)
    adam = nb.Adam(model.parameters(), lr=lambda step: 0.01 * (1 - step / steps))
    nb.fit(model.surprise, rows, None, optimizer=adam, epochs=EPOCHS, batch_size=BATCH, precision="float32")
    nats = nb.predict(model.surprise, held, precision="float32").sum() / sum(len(row) - 1 for row in held)
    print(f"{nats:.3f} nats per character on {len(held):,} held-back words")
    print(*("".join(letters[token] for token in model.sample()) for _ in range(10)))
