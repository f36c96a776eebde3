"""What a gradient check returns."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..core.graph import ancestors
from ..core.printing import first_few, legible
from ..core.value import Value

MOST_ROWS = 24
NOTE_WIDTH = 80  # characters, which fit a notebook's cell


@dataclass(frozen=True)
class Entry:
    """One derivative: its numbers under the report's headings, the gap between them, and the verdict."""

    name: str
    numbers: tuple[float, ...]
    error: float
    ok: bool
    note: str = ""


@dataclass(frozen=True, repr=False)
class Report:
    """`.ok` says whether all gradients agree and `.max_error` gives the largest gap. It prints as a table."""

    headings: tuple[str, ...]
    entries: list[Entry]

    @property
    def ok(self) -> bool:
        return all(entry.ok for entry in self.entries)

    @property
    def max_error(self) -> float:
        return max((entry.error for entry in self.entries), key=_badness)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        worst = sorted(self.entries, key=lambda entry: (entry.ok, not entry.note, -_badness(entry.error)))
        shown = self.entries if len(worst) <= MOST_ROWS else worst[:MOST_ROWS]
        rows = [("", *self.headings, "error")]
        rows += [(legible(e.name), *(f"{x + 0.0:.9g}" for x in e.numbers), f"{e.error:.2g}") for e in shown]
        verdicts = ["", *("ok" if e.ok else "WRONG" for e in shown)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:]), verdict]).rstrip()
            for row, verdict in zip(rows, verdicts, strict=True)
        ]
        if len(shown) < len(worst):
            lines.append(f"... and {len(worst) - len(shown):,} more, none worse than these")
        wrong = sum(not entry.ok for entry in worst)
        summary = f"{wrong:,} of {len(worst):,} disagree" if wrong else "All agree"
        return legible("\n".join([*lines, *_notes(shown), f"{summary}; the largest error is {self.max_error:.2g}."]))


def _notes(entries: list[Entry]) -> list[str]:
    """The lines under the table: each note once, after the names of the rows that have it."""
    lines = []
    for note in dict.fromkeys(entry.note for entry in entries if entry.note):
        names = first_few([entry.name for entry in entries if entry.note == note])
        for part in legible(f"{names}: {note}").replace("\n", "\n  ").splitlines():
            lines += textwrap.wrap(part, NOTE_WIDTH, subsequent_indent="  ")
    return lines


def _badness(error: float) -> float:
    return math.inf if math.isnan(error) else error


def close(a: float, b: float, absolute: float, relative: float) -> bool:
    """Never true of nan or inf."""
    return math.isfinite(a - b) and math.isclose(a, b, abs_tol=absolute, rel_tol=relative)


def automatic(y: Value, xs: Sequence[Value]) -> list[float]:
    """The gradients as `backward()` gives them, with every `.grad` then put back."""
    nodes: Iterable[Value] = {*ancestors(y), *xs}
    before = [(v, v.grad) for v in nodes]
    try:
        for v in nodes:
            v.grad = 0.0
        y.backward()
        return [x.grad for x in xs]
    finally:
        for v, g in before:
            v.grad = g
