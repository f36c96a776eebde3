"""The lines of a derivation, and their layout as text and as LaTeX."""

from collections.abc import Sequence
from textwrap import wrap
from typing import NamedTuple

from ..core.printing import legible
from . import notation
from .notation import Term, total

WIDEST = 100  # characters; in text, a longer sum gets a line for each term


class Line(NamedTuple):
    """`left = the sum of the terms`. With no left side it continues the line above; with no terms it is a remark."""

    left: Term | None
    terms: Sequence[Term] = ()


def remark(text: str) -> Line:
    return Line(Term(text, notation.prose(text)))


def paragraph(text: str) -> list[Line]:
    return [remark(line) for line in wrap(text, 80)]


def as_text(lines: Sequence[Line]) -> str:
    out, indent = [], ""
    for left, terms in lines:
        if left is not None:
            indent = " " * len(legible(left.text).rpartition("\n")[2])
        right = f" = {total(terms).text}" if terms else ""
        if len(indent + right) > WIDEST and terms:
            right = " = " + f"\n{indent} + ".join(term.text for term in notation.summands(terms))
        out.append((indent if left is None else left.text) + right)
    return legible("\n".join(out))


def as_latex(lines: Sequence[Line]) -> str:
    """Each term of a sum gets a row, since a notebook does not wrap a formula."""
    rows = []
    for left, terms in lines:
        start = left.latex if left else ""
        first, *others = [term.latex for term in notation.summands(terms)] or [""]
        rows += [f"{start} &= {first}" if terms else f"& {start}", *(rf" &\quad {{}} + {term}" for term in others)]
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"
