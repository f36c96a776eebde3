"""The way back from y to x where the paths are many: in matrix form, or part by part."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

from ..core import wide
from ..core.value import Value
from ..labels import superscript
from . import notation
from .lines import Line, paragraph, remark
from .notation import DOTS, Term, derivative, figure
from .parts import find_stages, models_behind, norm, parts_in
from .record import Record
from .route import Route
from .units import Use, find_units

MOST_ROWS = 14  # layers or parts
T = TypeVar("T")


def in_matrix_form(record: Record, start: Value, y: Term) -> list[Line]:
    """Backpropagation down to the layer that `start` lies in. Nothing, unless the graph is layer upon layer there."""
    first, layers = _layers_from(record, start)
    if len(layers) < 2:
        return []
    lines = paragraph(
        f"There are too many paths to list, so go back one layer at a time. δ holds the derivatives of {y.text} by a "
        "layer's zs, W is a layer's weights, f is its activation, and ⊙ multiplies entry by entry."
    )
    if len(find_units(record.nodes)[layers[0][0].z].uses) > 1:
        lines += paragraph("Each use of the layers has its own δs. These are for the one that adds most.")
    numbered = list(enumerate(layers, first))[::-1]
    for entry in ends(numbered, MOST_ROWS):
        if entry is None:
            lines.append(remark(f"… {len(layers) - MOST_ROWS:,} layers are left out"))
            continue
        i, uses = entry
        delta, z = _of_layer("δ", i), _of_layer("z", i)
        rule = derivative(y, z, partial=True)
        if uses is not layers[-1]:
            W, above = _of_layer("W", i + 1), _of_layer("δ", i + 1)
            rule = Term(
                f"({W.text}ᵀ {above.text}) ⊙ f′({z.text})",
                rf"\left({{{W.latex}}}^\top {above.latex}\right) \odot f'\left({z.latex}\right)",
            )
        lines += [Line(delta, [rule]), Line(None, [_vector([record.grads[use.z] for use in uses])])]
    return lines


def _layers_from(record: Record, start: Value) -> tuple[int, list[list[Use]]]:
    """The number of start's layer, and the layers from there on, for as long as each feeds only the next."""
    units = find_units(record.nodes)
    if start not in units:
        return 0, []
    layers: dict[tuple[int, ...], list[Use]] = defaultdict(list)  # by the serials of the inputs that they share
    for use in sorted((use for unit in set(units.values()) for use in unit.uses), key=lambda use: use.z.serial):
        layers[tuple(x.serial for x in wide.halves(use.dot.inputs)[1])].append(use)
    users: dict[int, set[Value]] = defaultdict(set)
    for node in record.inner:
        for v in node.inputs:
            users[v.serial].add(node)

    chain = [uses for uses in layers.values() if any(start in {use.dot, use.z, *use.activation} for use in uses)][:1]
    while chain and (above := layers.get(tuple(use.output.serial for use in chain[-1]))):
        inside = {use.dot for use in above}.union(*(use.activation for use in chain[-1]))
        if not all(users[v.serial] <= inside for use in chain[-1] for v in (use.z, *use.activation)):
            break
        chain.append(above)
    return units[start].layer, chain


def part_by_part(route: Route, y: Term) -> list[Line]:
    """The size of the gradient in each part of the model that lies between y and x. Nothing, if there is no model."""
    record = route.record
    if not (parts := parts_in(models_behind(record.nodes))):
        return []
    stages = find_stages(record.nodes, parts)
    passed = {stages[edge.node] for edge in route.edges}
    order = [stage for stage in dict.fromkeys(stages.values()) if stage in passed and stage.parts][::-1]
    if len(order) < 2:
        return []
    # A part's results are those of its nodes that are used outside it.
    results = {v for node in record.inner for v in node.inputs if v.inputs and stages[v] is not stages[node]}
    lines = paragraph(
        "There are too many paths to list. On its way back the gradient passes through these parts of the model. "
        f"Each number is the size (the root of the sum of squares) of the gradient of {y.text} by a part's outputs."
    )
    for stage in ends(order, MOST_ROWS):
        if stage is None:
            lines.append(remark(f"… {len(order) - MOST_ROWS:,} parts are left out"))
            continue
        size = figure(norm(record.grads[v] for v in stage.nodes if v in results or v is record.root))
        label = f"    {stage.name}: "
        lines.append(Line(Term(label + size.text, notation.prose(label) + f"{{{size.latex}}}")))
    return lines


def ends(items: Sequence[T], most: int) -> list[T | None]:
    """All the items, or the first and last few, with None for the rest."""
    return [*items] if len(items) <= most else [*items[: most // 2], None, *items[-(most // 2) :]]


def _of_layer(letter: str, layer: int) -> Term:
    return notation.name(f"{letter}⁽{superscript(layer)}⁾")


def _vector(numbers: list[float]) -> Term:
    entries = [DOTS if x is None else figure(x) for x in ends(numbers, 4)]
    inside = notation.join(entries, ", ", ", ", notation.COMPARISON)
    length = f" ({len(numbers):,} entries)" * (len(numbers) > 4)
    return Term(f"[{inside.text}]{length}", rf"\left[{inside.latex}\right]{notation.prose(length)}")
