"""A progress bar that appears only once a run has proved long."""

import sys
import time
from typing import Any

PATIENCE = 1.0  # seconds
_FORMAT = "{percentage:3.0f}%|{bar}| epoch {n:.1f}/{total} [{elapsed}<{remaining}{postfix}]"


class Progress:
    def __init__(self, wanted: bool | None, epochs: int) -> None:
        """With `wanted` None, it shows in a terminal or a notebook."""
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._wanted = watched if wanted is None else wanted
        self._due = time.monotonic() + (0 if wanted else PATIENCE)
        self._epochs = epochs
        self._bar: Any = None

    def show(self, epochs_done: float, losses: list[float]) -> None:
        if not self._wanted or time.monotonic() < self._due:
            return
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(total=self._epochs, initial=epochs_done, bar_format=_FORMAT)
        if losses:
            self._bar.set_postfix_str(f"loss {losses[-1]:.4g}", refresh=False)
        self._bar.update(epochs_done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
