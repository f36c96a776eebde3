"""A notebook output that is redrawn while its cell runs."""

import sys
import time
from collections.abc import Callable
from typing import Any

PAUSE = 0.5  # seconds between redrawings


class LiveOutput:
    """Shows `still()` now and then, and its owner when the cell ends. Outside a notebook it does nothing."""

    def __init__(self, owner: object, still: Callable[[], str]) -> None:
        self._owner, self._still = owner, still
        self._shell: Any = sys.modules["IPython"].get_ipython() if "ipykernel" in sys.modules else None
        self._handle: Any = None
        self._due = 0.0

    def refresh(self) -> None:
        if self._shell is None or time.monotonic() < self._due:
            return
        bundle = {"text/html": self._still(), "text/plain": repr(self._owner)}
        if self._handle is None:
            self._handle = sys.modules["IPython.display"].display(bundle, raw=True, display_id=True)
            self._shell.events.register("post_run_cell", self._finish)
        else:
            self._handle.update(bundle, raw=True)
        self._due = time.monotonic() + PAUSE

    def _finish(self, cell: Any) -> None:
        self._shell.events.unregister("post_run_cell", self._finish)
        handle, self._handle, self._due = self._handle, None, 0.0
        if getattr(cell, "result", None) is self._owner:  # the cell has just displayed it
            handle.update({"text/plain": ""}, raw=True)
        else:
            handle.update(self._owner)
