"""From groups of like nodes to the steps of the forward pass."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from ..arguments import Array
from ..core import ops, wide
from ..core.lookup import pick
from .graph import DOTS, Graph
from .grouping import Group, group
from .products import Product
from .program import Program
from .rules import Rule, builtin_rule
from .steps import Draw, Load, Operand, Peak, Take
from .sums import ROW, Use, as_matrix, find_sums
from .weights import Weights


def lower(graph: Graph, weights: Weights) -> Program:
    """The program that computes the graph's outputs. It uses up the graph."""
    find_sums(graph)
    groups = group(graph)
    weights.place(_matrices(graph, groups), graph.leaves, np.array(graph.leaf_serials, np.int64))
    return _Lowering(graph, groups, weights).program


def _matrices(graph: Graph, groups: list[Group]) -> list[Array]:
    """What should lie together in the table of weights, the most important first."""
    used = dict.fromkeys(g.members[0].matrix for g in sorted(groups, key=lambda g: not g.varies) if g.op is ROW)
    matrices = sorted((matrix.entries for matrix in used), key=len, reverse=True)
    matrices += [as_matrix(sorted({graph.nodes[v][1][1] for v in g.members})).T for g in groups if g.op is pick]
    matrices += [as_matrix([matrix.bias]) for matrix in used if matrix.bias]
    return [matrix for matrix in matrices if graph.are_leaves(matrix)]


class _Lowering:
    """Within a group the nodes may stand in any order. They follow their operands, so that few need gathering."""

    def __init__(self, graph: Graph, groups: list[Group], weights: Weights) -> None:
        self.graph, self.program = graph, Program(weights)
        self.addresses: dict[int, int] = {}  # of each node, but of a leaf only once it has been asked for
        self._own_rule = cache(Rule)
        self._grids: dict[Any, Any] = {}
        program = self.program
        for source, row in enumerate(graph.inputs):
            program.inputs.append(program.emit(Load(program.new(len(row), True), source)))
            self._name(row, program.inputs[-1])
        if graph.draws:
            self._name(graph.draws, program.emit(Draw(program.new(len(graph.draws), True))))
        for g in groups:
            self._method(g.op)(g)
        program.outputs = self._find(graph.outputs)
        program.guard = self._find(graph.guards)[0] if graph.guards else None
        program.needs_care = _compares_a_derivative(groups)

    def _method(self, op: Any) -> Callable[[Group], None]:
        if op is ROW or op is pick:
            return self._product if op is ROW else self._take
        return self._reduction if op in DOTS or op is wide.total or op is wide.peak else self._map

    def _name(self, nodes: Sequence[int], rows: range) -> None:
        self.addresses.update(zip(nodes, rows, strict=True))

    def _find(self, nodes: Sequence[int]) -> list[int]:
        addresses, constants = self.addresses, self.graph.constants
        with suppress(KeyError):
            return [addresses[node] for node in nodes]
        if all(node in constants for node in nodes) and len(nodes) > 2:
            return list(self.program.numbers([constants[node] for node in nodes]))  # side by side, as a matrix needs
        for node in nodes:
            if node in constants and node not in addresses:
                (addresses[node],) = self.program.numbers([constants[node]])
        if leaves := [node for node in nodes if node not in addresses]:
            addresses.update(zip(leaves, self.program.weights.addresses(np.array(leaves)).tolist(), strict=True))
        return [addresses[node] for node in nodes]

    def _find_matrix(self, entries: Array) -> Array:
        if self.graph.are_leaves(entries):
            return self.program.weights.addresses(entries)
        return np.array([self._find(row) for row in entries.tolist()], np.int64)

    def _map(self, g: Group) -> None:
        graph, program = self.graph, self.program
        columns = list(zip(*[graph.nodes[node][1] for node in g.members], strict=True))
        is_number = [column[0] in graph.constants and column.count(column[0]) == len(column) for column in columns]
        found = [[] if number else self._find(column) for column, number in zip(columns, is_number, strict=True)]
        order = _order([rows for rows in found if rows and program.varies(rows[0]) == g.varies], len(g.members))
        inputs: list[Operand] = [
            program.gather([rows[i] for i in order], g.varies) if rows else graph.constants[column[0]]
            for column, rows in zip(columns, found, strict=True)
        ]
        exponent = inputs[1] if g.op is ops.power and type(inputs[1]) is float else None
        rule = (builtin_rule if g.op.is_builtin else self._own_rule)(g.op, len(inputs), exponent)
        self._name([g.members[i] for i in order], program.emit(rule.apply(inputs, program.new(len(order), g.varies))))

    def _reduction(self, g: Group) -> None:
        program = self.program
        args = [self.graph.nodes[node][1] for node in g.members]
        factors = [
            [tuple(self._find(v)) for v in side] for side in (zip(*args, strict=True) if g.op in DOTS else [args])
        ]
        order = _order([[segment[0] for segment in side] for side in factors], len(args))
        factors = [[side[i] for i in order] for side in factors]
        if g.op in DOTS:
            out = program.dot(factors[0], factors[1], g.op is wide.chain_dot, g.varies)
        elif g.op is wide.total:
            out = program.sum(factors[0], g.varies)
        else:
            segments, arrays = program.together(factors[0], g.varies)
            out = program.emit(Peak(program.new(len(order), g.varies), segments, arrays))
        self._name([g.members[i] for i in order], out)

    def _product(self, g: Group) -> None:
        program, matrix = self.program, g.members[0].matrix
        if matrix not in self._grids:
            bias = program.gather(self._find(matrix.bias), False) if matrix.bias else None
            self._grids[matrix] = program.grid(self._find_matrix(matrix.entries), False), bias
        grid, bias = self._grids[matrix]
        xs = [self._find(use.xs) for use in g.members]
        order = _order([[rows[0] for rows in xs], [rows[-1] for rows in xs]], len(xs))
        uses: list[Use] = [g.members[i] for i in order]
        x = program.gather([row for rows in zip(*[xs[i] for i in order], strict=True) for row in rows], g.varies)
        out = program.emit(Product(program.new(grid.height * len(uses), g.varies), grid, x, bias, uses[0].chained))
        self._name([node for nodes in zip(*[use.outputs for use in uses], strict=True) for node in nodes], out)

    def _take(self, g: Group) -> None:
        program = self.program
        indices, vectors = zip(*[self.graph.nodes[node][1] for node in g.members], strict=True)
        distinct = list(dict.fromkeys(vectors))
        found = self._find_matrix(as_matrix(distinct))
        order = found[:, 0].argsort(kind="stable")
        number = {distinct[i]: j for j, i in enumerate(order.tolist())}
        table = program.grid(found[order].T, any(vector.varies for vector in distinct))
        columns, rows, nodes = zip(
            *sorted(zip(map(number.get, vectors), self._find(indices), g.members, strict=True)), strict=True
        )
        index = program.gather(rows, True)
        self._name(nodes, program.emit(Take(program.new(len(nodes), True), table, index, columns)))


def _order(operands: list[list[int]], count: int) -> Sequence[int]:
    """The members of a group, sorted by the operand that tells them apart best."""
    if count == 1 or not operands:
        return range(count)
    return sorted(range(count), key=max(operands, key=lambda rows: len(set(rows))).__getitem__)


def _compares_a_derivative(groups: list[Group]) -> bool:
    """Whether some op that may hide a nan, such as a comparison, depends on a product that `grad` made."""
    derived: set[Group] = set()
    for g in groups:
        if g.op is wide.chain_dot or (g.op is ROW and g.members[0].chained):
            derived.add(g)
        elif not derived.isdisjoint(g.sources):
            derived.add(g)
            if g.op is not ROW and (not g.op.is_builtin or g.op in ops.COMPARISONS or g.op is ops.select):
                return True
    return False
