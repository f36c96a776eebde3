"""A training job as nanobrain is given it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import nanobrain as nb


@dataclass
class Fit:
    """Calling it makes an optimiser, runs one whole `nb.fit`, and gives each epoch's loss."""

    model: nb.Module
    X: object
    y: object
    batch: int
    epochs: int
    precision: str
    loss: Callable = nb.cross_entropy
    f: Callable | None = None  # where there is no y, the method that gives a row's loss
    optimizer: Callable = nb.Adam
    lr: float | Callable = 1e-3
    engine: str = "auto"
    start: dict = field(init=False)

    def __post_init__(self):
        self.start = self.model.state_dict()
        self.parameters = self.model.parameters()

    def __call__(self):
        settings = {"epochs": self.epochs, "batch_size": self.batch, "precision": self.precision, "engine": self.engine}
        settings |= {} if self.y is None else {"loss": self.loss}
        optimizer = self.optimizer(self.parameters, self.lr)
        return nb.fit(
            self.f or self.model, self.X, self.y, optimizer=optimizer, seed=0, progress=False, **settings
        ).loss

    def reset(self):
        self.model.load_state_dict(self.start)

    @property
    def steps(self):
        return self.epochs * math.ceil(len(self.X) / self.batch)

    def one_step(self):
        """The same job cut to one step. It has a row of each length, so that all of them are traced."""
        self.reset()
        rows = list({len(row): row for row in self.X}.values()) if isinstance(self.X, list) else self.X[: self.batch]
        y = None if self.y is None else self.y[: len(rows)]
        return replace(self, X=rows, y=y, batch=len(rows), epochs=1, engine="compiled")
