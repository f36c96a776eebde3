"""DOT source, and its rendering by Graphviz."""

import os
import shutil
import subprocess
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core.printing import legible
from ..files import PathLike, write_atomically
from .page import FITTING, picture_in_notebook

TIME_LIMIT = 60  # seconds
_ABSENT = 87  # the child's exit status if pygraphviz does not load

# No arrow runs into a number. In the dark, light and dark change places, and each hue stays.
_STYLE = """<style>
svg.graphviz .edge text { stroke: white; stroke-width: 3; stroke-linejoin: round; paint-order: stroke }
@media screen and (prefers-color-scheme: dark) {
  svg.graphviz:root { background: #1c1c1c }
  svg.graphviz > g { filter: invert(0.89) hue-rotate(180deg) }
}
</style>"""

# pygraphviz brings its own Graphviz. A child process gives that a time limit and a way to report errors.
_CHILD = f"""
import sys
try:
    import pygraphviz
except (ImportError, OSError):
    sys.exit({_ABSENT})
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
sys.stdout.buffer.write(graph.draw(format=sys.argv[1], prog="dot"))
"""


class NoGraphviz(RuntimeWarning):
    """There is no way to render a picture here, so its DOT source is given instead."""

    def __init__(self, message: str, source: str = "") -> None:
        super().__init__(message)
        self.source = source


@contextmanager
def dot_if_no_graphviz(path: PathLike | None = None) -> Iterator[None]:
    """If the block cannot render, write the DOT beside the path, or print it if there is no path, and warn."""
    try:
        yield
    except NoGraphviz as error:
        if path is None:
            print(legible(error.source))
        else:
            write_atomically(f"{os.fspath(path)}.dot", error.source.encode())
        instead = "printed instead" if path is None else f"in {os.fspath(path)}.dot"
        warnings.warn(f"{error} The DOT source is {instead}.", NoGraphviz, stacklevel=4)


class Picture:
    """A drawing. `.source` is its DOT, `.save(path)` writes it, and a notebook displays it."""

    def __init__(self, source: str) -> None:
        self.source = source

    def save(self, path: PathLike) -> None:
        """Write one file, as SVG, PNG, PDF or DOT according to its extension."""
        kind = Path(path).suffix.lower().lstrip(".")
        if kind not in ("svg", "png", "pdf", "dot"):
            raise ValueError(f"cannot tell the format of {str(path)!r}; end it in .svg, .png, .pdf or .dot")
        with dot_if_no_graphviz(path):
            if kind == "svg":
                write_atomically(path, f'<?xml version="1.0" encoding="UTF-8"?>\n{self._svg()}'.encode())
            else:
                write_atomically(path, self.source.encode() if kind == "dot" else self._render(kind))

    def _repr_mimebundle_(self, **_: object) -> dict[str, str | bytes]:
        """A notebook shows the first of these that it can and that it trusts."""
        with dot_if_no_graphviz():
            svg = self._svg()
            return {"text/html": picture_in_notebook(svg), "image/svg+xml": svg, "image/png": self._render("png")}
        return {}

    def __repr__(self) -> str:
        return '<Picture: display it in a notebook, or call .save("graph.svg")>'

    def _svg(self) -> str:
        """An `svg` element that fits its window, and turns dark with it."""
        attributes, rest = self._render("svg").decode().partition("<svg ")[2].split(">", 1)
        return f'<svg class="graphviz" {FITTING} {attributes}>{_STYLE}{rest}'

    def _render(self, kind: str) -> bytes:
        source = self.source.replace("{", "{ dpi=144;", 1) if kind == "png" else self.source

        def run(*command: str) -> subprocess.CompletedProcess[bytes]:
            try:
                return subprocess.run(command, input=source.encode(), capture_output=True, timeout=TIME_LIMIT)
            except OSError as error:  # as in a browser
                raise NoGraphviz(
                    f"Graphviz runs in a child process, and none starts here ({error}).", self.source
                ) from None

        result = run(sys.executable or "", "-P", "-c", _CHILD, kind)
        if result.returncode == _ABSENT:
            if not (dot := shutil.which("dot")):
                raise NoGraphviz(
                    "Graphviz could not be loaded. Install it with `sudo apt install graphviz`, "
                    "`brew install graphviz` or `winget install graphviz`.",
                    self.source,
                )
            result = run(dot, f"-T{kind}")
        if result.returncode or not result.stdout:
            raise RuntimeError(f"Graphviz failed: {result.stderr.decode(errors='replace')[-500:]}")
        return result.stdout
