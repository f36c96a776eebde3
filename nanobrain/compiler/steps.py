"""The kinds of step, other than matrix products. Each is declared once, with its derivatives and its instruction.

`adjoint` is given the gradient of the step's result, and passes it on to what the step read. `tangent` is the same for
forward mode. `encode` names the runtime's kernel and lists its arguments. `text` is what a listing shows.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

from ..tracing.formula import Formula, written
from .addresses import Grid, array_of

if TYPE_CHECKING:
    from .derivatives import Backward, Forward
    from .rules import Rule

Segments = Sequence[tuple[int, ...]]  # for each row of a result, the addresses that go into it
Operand = range | float
Namer = Callable[[Any], str]


@dataclass(slots=True)
class Runs:
    """Segments as a kernel reads them. There is one list of them for each factor of a term."""

    factors: tuple[Segments, ...]


@dataclass(slots=True)
class Step:
    out: range
    is_result: ClassVar[bool] = False  # whether it is needed even if nothing reads `out`

    def reads(self) -> Iterable[int]:
        """The arrays that it reads, or adds to."""
        return ()

    def depends_on(self) -> Iterable[int]:
        """The arrays that it passes a gradient to."""
        return self.reads()

    def writes(self) -> Iterable[int]:
        return (array_of(self.out.start),)

    def adjoint(self, g: range, backward: Backward) -> None:
        raise NotImplementedError

    def tangent(self, forward: Forward) -> range | None:
        raise NotImplementedError

    def encode(self) -> tuple[Any, ...]:
        """A kernel's name and its arguments. A range stands for the address of its first row."""
        raise NotImplementedError

    def text(self, name: Namer) -> str:
        raise NotImplementedError


@dataclass(slots=True)
class Map(Step):
    """A formula, row by row. `rule` has its derivatives, if it is an op of the forward pass."""

    formula: Formula
    operands: Sequence[Operand]
    rule: Rule | None = None
    inputs: Sequence[Operand] = ()  # those of the op, of which the formula may need only some
    more: Sequence[range] = ()  # where the formula's further results go

    def reads(self) -> Iterable[int]:
        return [array_of(x.start) for x in self.operands if type(x) is range]

    def depends_on(self) -> Iterable[int]:
        """An op may have a slope by an input that its value does not use."""
        return [array_of(x.start) for x in self.inputs if type(x) is range]

    def writes(self) -> Iterable[int]:
        return [array_of(rows.start) for rows in (self.out, *self.more)]

    def adjoint(self, g: range, backward: Backward) -> None:
        assert self.rule is not None
        for i, x in enumerate(self.inputs):
            if type(x) is range and backward.wants(x.start) and (term := self.rule.term(i, g, self, backward.program)):
                backward.add(x, term)

    def tangent(self, forward: Forward) -> range | None:
        assert self.rule is not None
        rates = [(i, rate) for i, x in enumerate(self.inputs) if type(x) is range and (rate := forward.of(x))]
        terms = [term for i, rate in rates if (term := self.rule.term(i, rate, self, forward.program))]
        return forward.total(terms) if terms else None

    def encode(self) -> tuple[Any, ...]:
        kinds = tuple(type(x) is range for x in self.operands)
        return ("map", self.formula, kinds), len(self.out), self.out, *self.more, *self.operands

    def text(self, name: Namer) -> str:
        if self.rule is None:
            return self.formula.text([name(x) for x in self.operands])
        return written(self.rule.op, [name(x) for x in self.inputs])


@dataclass(slots=True)
class Sum(Step):
    """Each row is the sum of the rows that its segment lists. With one apiece it is a gather; with none, zeros."""

    segments: Segments
    arrays: set[int]  # those that the segments' rows lie in

    def reads(self) -> Iterable[int]:
        return self.arrays

    def adjoint(self, g: range, backward: Backward) -> None:
        backward.scatter((row, source) for segment, source in zip(self.segments, g, strict=True) for row in segment)

    def tangent(self, forward: Forward) -> range | None:
        rates = [tuple(rate for row in segment if (rate := forward.of_row(row))) for segment in self.segments]
        return forward.program.sum(rates, True)

    def encode(self) -> tuple[Any, ...]:
        return ("sum",), self.out, Runs((self.segments,))

    def text(self, name: Namer) -> str:
        most = max(map(len, self.segments))
        return f"{'sum' if most > 1 else 'gather'}({name(self.segments)})" if most else "0"


@dataclass(slots=True)
class Peak(Step):
    """Each row is the largest of its segment's, or 0 if that is not finite."""

    segments: Segments
    arrays: set[int]

    def reads(self) -> Iterable[int]:
        return self.arrays

    def depends_on(self) -> Iterable[int]:
        return ()

    def encode(self) -> tuple[Any, ...]:
        return ("peak",), self.out, Runs((self.segments,))

    def text(self, name: Namer) -> str:
        return f"max({name(self.segments)})"


@dataclass(slots=True)
class Dot(Step):
    """Each row is Σ left·right over its segments, sample by sample, as in attention."""

    lefts: Segments
    rights: Segments
    chained: bool
    arrays: set[int]

    def reads(self) -> Iterable[int]:
        return self.arrays

    def adjoint(self, g: range, backward: Backward) -> None:
        by_left = _adjoint_of_dots(g, self.lefts, self.rights, backward)
        by_right = by_left if self.lefts == self.rights else _adjoint_of_dots(g, self.rights, self.lefts, backward)
        for rows, terms in filter(None, (by_left, by_right)):
            backward.add(rows, terms)

    def tangent(self, forward: Forward) -> range | None:
        rates, factors = [], []
        for lefts, rights in zip(self.lefts, self.rights, strict=True):
            pairs = zip(map(forward.of_row, lefts + rights), rights + lefts, strict=True)
            terms = [(rate, other) for rate, other in pairs if rate]
            rates.append(tuple(rate for rate, _ in terms))
            factors.append(tuple(other for _, other in terms))
        return forward.program.dot(rates, factors, True, True)

    def encode(self) -> tuple[Any, ...]:
        return ("dot", self.chained), self.out, Runs((self.lefts, self.rights))

    def text(self, name: Namer) -> str:
        return f"dots({name(self.lefts)}; {name(self.rights)})"


def _adjoint_of_dots(g: range, ours: Segments, theirs: Segments, backward: Backward) -> tuple[list[int], range] | None:
    """Those of our rows that need a gradient, and a step for it: Σ upstream · the other factor, over a row's uses."""
    upstreams: dict[int, list[int]] = defaultdict(list)
    factors: dict[int, list[int]] = defaultdict(list)
    for upstream, segment, others in zip(g, ours, theirs, strict=True):
        for row, other in zip(segment, others, strict=True):
            upstreams[row].append(upstream)
            factors[row].append(other)
    if not (rows := sorted(filter(backward.wants, factors))):
        return None
    lefts, rights = ([tuple(side[row]) for row in rows] for side in (upstreams, factors))
    return rows, backward.program.dot(lefts, rights, True, backward.program.varies(g.start))


@dataclass(slots=True)
class Fill(Step):
    """Shared rows, repeated for each sample."""

    source: range

    def reads(self) -> Iterable[int]:
        return [array_of(self.source.start)]

    def adjoint(self, g: range, backward: Backward) -> None:
        backward.add_total(self.source, g)

    def encode(self) -> tuple[Any, ...]:
        return ("fill",), len(self.out), self.out, self.source

    def text(self, name: Namer) -> str:
        return f"{name(self.source)}, for each sample"


@dataclass(slots=True)
class Total(Step):
    """Adds to each shared row the sum, over the samples, of its share of the source's rows."""

    source: range

    def reads(self) -> Iterable[int]:
        return array_of(self.source.start), array_of(self.out.start)

    def encode(self) -> tuple[Any, ...]:
        return ("total",), len(self.out), len(self.source) // len(self.out), self.out, self.source

    def text(self, name: Namer) -> str:
        return f"+sum({name(self.source)})"


@dataclass(slots=True)
class Take(Step):
    """Row i is table[indices[i], columns[i]]. An index is held within the table; a guard reports one that was not."""

    table: Grid
    indices: range
    columns: Sequence[int]

    def reads(self) -> Iterable[int]:
        return array_of(self.table.start), array_of(self.indices.start)

    def adjoint(self, g: range, backward: Backward) -> None:
        if backward.wants(self.table.start):
            backward.add_to_grid(self.table, lambda grid: Put(grid.span, grid, self.indices, self.columns, g))

    def tangent(self, forward: Forward) -> range | None:
        rate = forward.of_row(self.table.start)
        table = self.table._replace(start=rate or 0)
        return forward.program.emit(replace(self, out=forward.like(self.out), table=table)) if rate else None

    def encode(self) -> tuple[Any, ...]:
        return ("take",), self.out, *_lookup(self.table, self.indices, self.columns)

    def text(self, name: Namer) -> str:
        return f"take({name(self.table)}, {name(self.indices)})"


@dataclass(slots=True)
class Put(Step):
    """The adjoint of a Take: adds each row of the source to the entry that was taken."""

    table: Grid
    indices: range
    columns: Sequence[int]
    source: range

    def reads(self) -> Iterable[int]:
        return [array_of(part.start) for part in (self.table, self.indices, self.source)]

    def encode(self) -> tuple[Any, ...]:
        return ("put",), self.source, *_lookup(self.table, self.indices, self.columns)

    def text(self, name: Namer) -> str:
        return f"+{name(self.source)}, at {name(self.indices)}"


def _lookup(table: Grid, indices: range, columns: Sequence[int]) -> tuple[Any, ...]:
    return len(indices), indices, table.span, table.height, table.down, *[j * table.across for j in columns]


@dataclass(slots=True)
class Load(Step):
    """The columns of the data: of X if `source` is 0, and of y if it is 1."""

    source: int

    def encode(self) -> tuple[Any, ...]:
        return ("load",), len(self.out), self.out, self.source

    def text(self, name: Namer) -> str:
        return "input"


@dataclass(slots=True)
class Draw(Step):
    """Each sample's uniform draws, in the order that the program makes them."""

    def encode(self) -> tuple[Any, ...]:
        return ("draw",), len(self.out), self.out

    def text(self, name: Namer) -> str:
        return "uniform()"


@dataclass(slots=True)
class Store(Step):
    """Writes `out`, which it only reads, to the table of results."""

    is_result: ClassVar[bool] = True

    def reads(self) -> Iterable[int]:
        return [array_of(self.out.start)]

    def encode(self) -> tuple[Any, ...]:
        return ("store",), len(self.out), self.out


@dataclass(slots=True)
class Seed(Step):
    """Adds the samples' losses to the batch's total, and starts the backward pass: d(mean loss)/d(a sample's loss)."""

    loss: range
    is_result: ClassVar[bool] = True

    def reads(self) -> Iterable[int]:
        return [array_of(self.loss.start)]

    def encode(self) -> tuple[Any, ...]:
        return ("seed",), self.out, self.loss

    def text(self, name: Namer) -> str:
        return "1 / samples"
