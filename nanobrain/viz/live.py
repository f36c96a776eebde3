"""A page in a notebook that is kept up to date while its cell runs."""

import sys
import time
import uuid
from collections.abc import Callable
from typing import Any

from .page import as_script, filled, page_in_notebook

PAUSE = 0.25  # seconds between updates


class LiveOutput:
    """Shows the template with `data()` now and then, and its owner when the cell ends. It needs a notebook.

    A page that is loaded anew flickers. So it is loaded once, and a second, unseen output sends it each update.
    """

    def __init__(self, owner: object, template: str, data: Callable[[], Any]) -> None:
        self._owner, self._template, self._data = owner, template, data
        self._shell: Any = sys.modules["IPython"].get_ipython() if "ipykernel" in sys.modules else None
        self._page: Any = None
        self._due = 0.0

    def refresh(self) -> None:
        if self._shell is None or time.monotonic() < self._due:
            return
        start = time.monotonic()
        if self._page is None:
            self._open()
        else:
            frames = f"document.getElementsByName('{self._name}')"
            script = f"{frames}.forEach(frame => frame.contentWindow.postMessage({as_script(self._data())}, '*'))"
            self._sender.update({"text/html": f"<script>{script}</script>"}, raw=True)
        now = time.monotonic()
        self._due = now + max(PAUSE, 9 * (now - start))  # so that drawing takes a tenth of the time at most

    def _open(self) -> None:
        display, self._name = sys.modules["IPython.display"].display, uuid.uuid4().hex
        page = page_in_notebook(filled(self._template, self._data()), "", self._name)
        self._page = display({"text/html": page, "text/plain": repr(self._owner)}, raw=True, display_id=True)
        self._sender = display({"text/html": ""}, raw=True, display_id=True)
        self._shell.events.register("post_run_cell", self._finish)

    def _finish(self, cell: Any) -> None:
        self._shell.events.unregister("post_run_cell", self._finish)
        page, self._page, self._due = self._page, None, 0.0
        self._sender.update({"text/html": ""}, raw=True)
        if getattr(cell, "result", None) is self._owner:  # the cell has just displayed it
            page.update({"text/html": ""}, raw=True)
        else:
            page.update(self._owner)
