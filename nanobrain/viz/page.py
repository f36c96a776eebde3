"""What the web pages share: filling in a template, and standing in a notebook."""

import html
import json
from importlib.resources import files
from typing import Any


def filled(template: str, data: Any, drawing: str = "") -> str:
    """The template with the shared style, the drawing and the data in the places of its three `@@`s."""
    folder = files(__package__)
    pieces = folder.joinpath(template).read_text("utf-8").split("@@")
    script = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    fillings = [folder.joinpath("page.css").read_text("utf-8"), drawing, script, ""]
    return "".join(piece + filling for piece, filling in zip(pieces, fillings, strict=True))


def in_notebook(page: str, text: str) -> str:
    """A frame keeps the page's ids and keys apart from the notebook's. An untrusted notebook keeps only the text."""
    frame = f'<iframe srcdoc="{html.escape(page)}" style="width:100%;height:600px;border:0"></iframe>'
    summary = "<summary>Show as text. If there is no page above, run the cell again or trust the notebook.</summary>"
    return f"<div>{frame}<details>{summary}<pre>{html.escape(text)}</pre></details></div>"
