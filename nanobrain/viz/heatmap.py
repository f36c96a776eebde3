"""The picture of any Module: its parts by name, each as a small heat map."""

import math
from collections.abc import Sequence

import numpy as np

from ..arguments import Array
from ..explanation.parts import Part
from ..explanation.record import number
from . import palette, style
from .style import escape, gradient_of

MOST_ROWS, MOST_COLUMNS = 16, 24  # of cells; in a larger matrix a cell stands for a patch
MOST_PARTS = 36
CELL = 6  # points


def as_map(numbers: Sequence[float] | Array, shape: tuple[int, ...]) -> Array:
    """The numbers as a small matrix. A cell that stands for a patch holds its entry of greatest size, or its nan."""
    matrix = np.reshape(numbers, (-1, shape[-1] if shape else 1))
    for most in (MOST_ROWS, MOST_COLUMNS):
        starts = np.linspace(0, len(matrix), min(most, len(matrix)), endpoint=False).astype(int)
        high, low = np.maximum.reduceat(matrix, starts), np.minimum.reduceat(matrix, starts)
        matrix = np.where(high >= -low, high, low).T
    return matrix


def largest(numbers: Array) -> float:
    return float(np.abs(numbers[np.isfinite(numbers)]).max(initial=0))


def shape_text(part: Part) -> str:
    shape = " × ".join(f"{n:,}" for n in part.shape) or "1"
    return f"{shape}, bias {len(part.biases):,}" if part.biases else shape


def draw_parts(title: str, parts: Sequence[Part], edges: str, direction: str) -> str:
    total = sum(len(part.weights) + len(part.biases) for part in parts)
    caption = [f"Blue: positive {edges[:-1]}, orange: negative, stronger: larger within its part."]
    if any(as_map([0.0] * len(part.weights), part.shape).size < len(part.weights) for part in parts):
        caption.append("In a large matrix, a cell shows the largest entry of a patch.")
    if edges == "gradients" and all(gradient_of(w) is None for part in parts for w in part.weights):
        caption.append(style.NO_GRADIENTS)
    if len(parts) > MOST_PARTS:
        caption.append(f"Showing the first {MOST_PARTS} of {len(parts):,} parts.")
    graph = style.new_graph(direction, caption)
    cells = [f'<TD VALIGN="TOP">{_card(part, edges)}</TD>' for part in parts[:MOST_PARTS]]
    across = 1 if direction in ("TB", "BT") else 2 if len(parts) <= 6 else 3
    rows = "".join(f"<TR>{''.join(cells[i : i + across])}</TR>" for i in range(0, len(cells), across))
    heading = f"<B>{escape(title)}</B><BR/>{style.counted(total, 'weight')}"
    graph.node(
        "parts", f'<<TABLE BORDER="0" CELLSPACING="6"><TR><TD COLSPAN="{across}">{heading}</TD></TR>{rows}</TABLE>>'
    )
    return str(graph.source)


def _card(part: Part, edges: str) -> str:
    values = [*part.weights, *part.biases]
    numbers = np.array([w.data if edges == "weights" else w.grad for w in values], float)
    scale, n = largest(numbers), len(part.weights)
    matrix = as_map(numbers[:n], part.shape)
    side = CELL * 2 if max(matrix.shape) <= 10 else CELL
    maps = _table(matrix, scale, side)
    if part.biases:  # a column beside the rows that they belong to
        biases = _table(as_map(numbers[n:], (1,)), scale, side)
        size = f'FIXEDSIZE="TRUE" WIDTH="{side * (matrix.shape[1] + 1) + 15}" HEIGHT="{side * len(matrix) + 10}"'
        pair = f"<TR><TD>{maps}</TD><TD>{biases}</TD></TR>"
        maps = f'<TABLE {size} BORDER="0" CELLPADDING="0" CELLSPACING="5">{pair}</TABLE>'
    figures = style.span(numbers.tolist()) if n > 1 else ", ".join(map(number, numbers))
    if edges == "gradients" and all(gradient_of(w) is None for w in values):
        figures = "<I>none yet</I>"
    rows = [f"{style.heading(part.name, '')}<BR/>{style.tinted(shape_text(part), palette.GREY)}", maps, figures]
    frame = f'STYLE="ROUNDED" COLOR="{palette.FAINT}" CELLBORDER="0" CELLSPACING="4" CELLPADDING="1"'
    return f"<TABLE {frame}>{''.join(f'<TR><TD>{row}</TD></TR>' for row in rows)}</TABLE>"


def _table(matrix: Array, scale: float, side: int) -> str:
    size = f'FIXEDSIZE="TRUE" WIDTH="{side}" HEIGHT="{side}"'
    rows = ("".join(f'<TD {size} BGCOLOR="{_shade(x, scale)}"></TD>' for x in row) for row in matrix.tolist())
    whole = f'FIXEDSIZE="TRUE" WIDTH="{side * matrix.shape[1]}" HEIGHT="{side * len(matrix)}"'
    return f'<TABLE {whole} BORDER="0" CELLSPACING="0" CELLPADDING="0"><TR>{"</TR><TR>".join(rows)}</TR></TABLE>'


def _shade(x: float, scale: float) -> str:
    share = abs(x) / (scale or 1) if math.isfinite(x) else 1
    pairs = zip(bytes.fromhex(palette.FILLS["inner"][1:]), bytes.fromhex(style.colour(x)[1:]), strict=True)
    return "#" + bytes(round(pale + share * (full - pale)) for pale, full in pairs).hex()
