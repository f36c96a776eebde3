"""What `fit` asks of an engine. stepwise.py and native.py each offer one."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol


class Outcome(NamedTuple):
    losses: list[float]  # for each epoch that the steps touched, their total loss
    finite: bool  # if not, the step after them gave inf or nan, and was not taken


class Engine(Protocol):
    name: str  # "eager" or "compiled"

    @property
    def step(self) -> int:
        """How many have been taken in this call to fit."""

    def begin_step(self) -> None:
        """Whatever comes before a step's first call to the model."""

    def advance(self, limit: int) -> Outcome:
        """Take one step or more, up to step number `limit`."""

    def publish(self) -> None:
        """Bring the model and the optimiser up to date."""

    def absorb(self) -> bool:
        """Take up changes to the weights and the optimiser. False if a new engine is needed for them."""


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the block is done, so that no step is left half taken."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    held: list[Any] = []
    signal.signal(signal.SIGINT, lambda *details: held.append(details))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(*held[0])
