"""A progress bar that appears only once a run has proved long."""

import sys
import time
from typing import Any

PATIENCE = 1.0  # seconds
_FORMAT = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}{postfix}]"
_STOPPED = "Stopped at {desc} [{elapsed}{postfix}]"


class Progress:
    def __init__(self, wanted: bool | None, epochs: int) -> None:
        """With `wanted` None, it shows in a terminal or a notebook."""
        self._in_notebook = "ipykernel" in sys.modules
        watched = self._in_notebook or (sys.stderr is not None and sys.stderr.isatty())
        self._wanted = watched if wanted is None else wanted
        self._due = time.monotonic() + (0 if wanted else PATIENCE)
        self._epochs = epochs
        self._bar: Any = None

    def show(self, epochs_done: float, losses: list[float]) -> None:
        if not self._wanted or time.monotonic() < self._due:
            return
        # Tenths show that a long epoch is moving.
        place = f"epoch {epochs_done:.1f}".removesuffix(".0") + f"/{self._epochs}"
        if self._bar is None:
            from tqdm import tqdm

            stream = sys.stdout if self._in_notebook else sys.stderr  # a notebook shows stderr as an error
            self._bar = tqdm(desc=place, total=self._epochs, initial=epochs_done, bar_format=_FORMAT, file=stream)
        self._bar.set_description_str(place, refresh=False)
        if losses:
            self._bar.set_postfix_str(f"loss {losses[-1]:.4g}", refresh=False)
        self._bar.update(epochs_done - self._bar.n)
        self._bar.n = epochs_done  # exactly, where a sum of fractions could fall short

    def close(self) -> None:
        if self._bar is not None:
            if self._bar.n < self._epochs:
                self._bar.bar_format = _STOPPED
            self._bar.close()
