"""The look that all Graphviz pictures share."""

import html
import math
import statistics
from collections.abc import Iterable, Sequence
from textwrap import wrap
from typing import Any, TypeVar

import graphviz

from ..core.numberlike import NO_GRAD
from ..core.value import Value
from ..explanation.nonfinite import Fault
from ..explanation.notation import printable
from ..explanation.record import number
from .palette import FAINT, FAULT, FILLS, GREY, INK, NEGATIVE, POSITIVE

WIDEST_LAYER = 8
CAPTION_WIDTH = 60  # characters; a wider caption would make a narrow picture shrink on a phone
NO_GRADIENTS = "There are no gradients yet: call backward() on a loss first."
T = TypeVar("T")


def new_graph(direction: str, caption: Sequence[str], fault: Fault | None = None, **attributes: str) -> Any:
    """An empty graph, over the sentences of its caption and a note of its first nan."""
    if direction not in ("LR", "RL", "TB", "BT"):
        raise ValueError(f'direction must be "LR", "RL", "TB" or "BT", got {direction!r}')
    font = {"fontname": "Helvetica", "fontcolor": INK}
    lines = [escape(line) for line in wrap(" ".join(caption), CAPTION_WIDTH)]
    if fault:
        lines += [f"<B>{escape(line)}</B>" for line in wrap(f"Note: {fault}.", CAPTION_WIDTH)]
    rows = "".join(f"<TR><TD>{line}</TD></TR>" for line in (" ", *lines))
    label = {"label": f'<<TABLE BORDER="0" CELLPADDING="1" CELLSPACING="0">{rows}</TABLE>>'} if lines else {}
    return graphviz.Digraph(
        graph_attr={"rankdir": direction, "nodesep": "0.2", "ranksep": "0.22", "pad": "0.12", "fontsize": "12"}
        | font | label | attributes,
        node_attr={"shape": "plain", "fontsize": "13"} | font,
        edge_attr={"fontsize": "12", "arrowsize": "0.7", "color": FAINT} | font,
    )  # fmt: skip


def escape(text: str) -> str:
    """The text as Graphviz markup that shows it as typed."""
    escaped = html.escape(printable(text)).replace("\\", "\\\\").replace("]", "&#93;")
    return "<BR/>".join(line or " " for line in escaped.split("\n"))


def tinted(markup: str, colour: str) -> str:
    return f'<FONT COLOR="{colour}">{markup}</FONT>'


def heading(name: str, op: str) -> str:
    """A box's title, from a name and an op, of which either may be empty."""
    parts = [f"<B>{escape(name)}</B>"] * bool(name) + [escape(op)] * bool(op)
    slack = "&nbsp;" * (len(name) // 12)  # a browser may set a long name a little wider than Graphviz measured it
    return slack + tinted("&nbsp;|&nbsp;", FAINT).join(parts) + slack


def legend(what: str) -> str:
    return f"Blue: positive {what}, orange: negative, thicker: larger"


def gradient_of(v: Value) -> float | None:
    """None if no backward pass has reached v, which is not the same as 0."""
    return None if v.grad is NO_GRAD else float(v.grad)


def colour(x: float | None) -> str:
    if not x:
        return FAINT if x is None else GREY
    return FAULT if not math.isfinite(x) else POSITIVE if x > 0 else NEGATIVE


def gradient_text(g: float | None) -> str:
    return tinted("<I>none yet</I>", GREY) if g is None else tinted(number(g), colour(g))


def brief(x: float) -> str:
    """Three significant digits, for where room is short."""
    return number(float(f"{x:.3g}"))


def span(numbers: Sequence[float], tint: bool = False) -> str:
    """From the least to the greatest, or nan if there is one."""
    ends = [math.nan] if any(map(math.isnan, numbers)) else dict.fromkeys([min(numbers), max(numbers)])
    return "&nbsp;to&nbsp;".join(tinted(brief(x), colour(x)) if tint else brief(x) for x in ends)


class Pen:
    """Colour for a number's sign, and thickness for its size beside the others in the picture."""

    def __init__(self, numbers: Iterable[float | None]) -> None:
        sizes = [abs(x) for x in numbers if x and math.isfinite(x)] or [1.0]
        self.largest = max(sizes)
        # The median gets a third of the full width or more, so that one large number leaves no picture of hairlines.
        gap = math.log(self.largest) - math.log(statistics.median_low(sizes))
        self.power = math.log(3) / max(gap, math.log(3))

    def width(self, x: float | None) -> float:
        return 0.7 + 2.8 * math.pow(min(1.0, abs(x or 0) / self.largest), self.power)

    def stroke(self, x: float | None) -> dict[str, str]:
        return {"color": colour(x), "penwidth": f"{self.width(x):.2f}"}


def box(
    title: str, rows: Sequence[tuple[str, str]], kind: str, edge: str = FAINT, border: int = 1, width: int = 0
) -> str:
    """A node's label: a title over rows of (caption, figure), all markup. With a `width`, it suits a page of steps."""
    cells = "".join(
        f'<TR><TD ALIGN="LEFT"><FONT POINT-SIZE="{13 if width else 11}" COLOR="{GREY}">{caption}&nbsp;</FONT></TD>'
        f'<TD ALIGN="LEFT" WIDTH="{width}">{figure}</TD></TR>'
        for caption, figure in rows
    )
    shape = {"parameter": ' STYLE="ROUNDED"', "constant": ' STYLE="DASHED"'}.get(kind, "")
    return (
        f'<<TABLE BORDER="{border}" COLOR="{edge}" BGCOLOR="{FILLS[kind]}" CELLBORDER="0" CELLSPACING="0" '
        f'CELLPADDING="3"{shape}><TR><TD COLSPAN="2">{title}</TD></TR>{cells}</TABLE>>'
    )


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def shortened(items: Sequence[T]) -> list[T | None]:
    """A wide layer's first and last few, with None for the rest."""
    return [*items] if len(items) <= WIDEST_LAYER else [*items[:4], None, *items[-2:]]
