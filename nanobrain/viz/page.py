"""What pages and pictures share in a browser: templates, fitting a window, and standing in a notebook."""

import base64
import html
import json
from importlib.resources import files
from typing import Any

# A picture shrinks to its window or cell. On a phone that leaves it small, so a tap switches to its full size.
_TOGGLE = "this.style.maxWidth = this.style.maxWidth == 'none' ? '100%' : 'none'"
FITTING = f'style="max-width: 100%; height: auto" onclick="{_TOGGLE}"'

NOTEBOOK_STYLE = """<style>
[data-jp-theme-light=true] .nanobrain { color-scheme: light }
[data-jp-theme-light=false] .nanobrain { color-scheme: dark }
iframe.nanobrain + div { display: none }
</style>"""


def as_script(data: Any) -> str:
    """JSON in which no text can end the script that holds it."""
    return json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def filled(template: str, data: Any, drawing: str = "") -> str:
    """The template with the shared style, the drawing and the data in the places of its three `@@`s."""
    folder = files(__package__)
    pieces = folder.joinpath(template).read_text("utf-8").split("@@")
    fillings = [folder.joinpath("page.css").read_text("utf-8"), drawing, as_script(data), ""]
    return "".join(piece + filling for piece, filling in zip(pieces, fillings, strict=True))


def page_in_notebook(page: str, text: str, name: str = "") -> str:
    """A frame keeps the page's ids and keys apart from the notebook's. An untrusted notebook keeps only the text."""
    size = "width: 100%; height: 600px; border: 0"
    frame = f'<iframe class="nanobrain" name="{name}" srcdoc="{html.escape(page)}" style="{size}"></iframe>'
    advice = "<p>To see this as a page, run the cell again or trust the notebook.</p>"
    instead = f'<div>{advice}<pre style="max-height: 20em; overflow: auto">{html.escape(text)}</pre></div>'
    return f"<div>{NOTEBOOK_STYLE}{frame}{instead}</div>"


def picture_in_notebook(svg: str) -> str:
    """As HTML, since JupyterLab neither fits an SVG output to its cell nor tells it the theme."""
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
    return f'<div>{NOTEBOOK_STYLE}<img class="nanobrain" alt="A picture by nanobrain" {FITTING} src="{source}"></div>'
