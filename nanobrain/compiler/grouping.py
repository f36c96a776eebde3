"""Putting like nodes into groups, each of which becomes one step.

Nodes are alike if they have one op and take their operands from the same groups. So a layer's activations make a group,
as do those of all the positions in a convolution or a transformer. The uses of one matrix are alike unless one of
them has to wait for another. The idea is Neubig, Goldberg and Dyer's on-the-fly batching.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from ..core import ops, wide
from ..core.lookup import pick
from .graph import DOTS, Graph, operands
from .sums import ROW, Matrix, Use

_ANY_WIDTH = (*DOTS, wide.total, wide.peak)


@dataclass(eq=False, slots=True)
class Group:
    op: Any
    varies: bool
    level: int  # how many matrix products lie in a row behind it, itself included
    sources: set["Group"] = field(default_factory=set)
    members: list[Any] = field(default_factory=list)  # nodes, or for a product its Uses


def group(graph: Graph) -> list[Group]:
    """The groups, each after those that it reads."""
    earliest: dict[Matrix, int] = {}
    groups = _group(graph, earliest)
    for _ in range(3):  # holding one matrix back can put the uses of a later one out of step
        if not _hold_back(groups, earliest):
            break
        groups = _group(graph, earliest)
    return groups


def _group(graph: Graph, earliest: dict[Matrix, int]) -> list[Group]:
    weights, constants, draws = Group("weights", False, 0), Group("constants", False, 0), Group("draws", True, 0)
    group_of = dict.fromkeys(graph.constants, constants) | dict.fromkeys(graph.draws, draws)
    for row in graph.inputs:
        group_of |= dict.fromkeys(row, Group("inputs", True, 0))
    groups: dict[Any, Group] = {}
    of_use: dict[Use, Group] = {}

    def sources_of(nodes: Any) -> set[Group]:
        return {group_of.get(node, weights) for node in nodes}

    def join(key: Any, op: Any, varies: bool, level: int, sources: Any, member: Any) -> Group:
        if key not in groups:
            groups[key] = Group(op, varies, level)
        groups[key].sources.update(sources)
        groups[key].members.append(member)
        return groups[key]

    for node, (op, args) in graph.nodes.items():
        varies = node in graph.varying
        if op is ROW:
            use = args[0]
            if use not in of_use:
                sources = sources_of(use.xs)
                level = max(1 + max(source.level for source in sources), earliest.get(use.matrix, 0))
                of_use[use] = join((use.matrix, use.chained, varies, level), op, varies, level, sources, use)
            group_of[node] = of_use[use]
            continue
        if op in _ANY_WIDTH or op is pick:
            sources = sources_of(operands(op, args))
            key: Any = (op, frozenset(sources), len(args[1]) if op is pick else 0)
        else:
            exponent = args[1] if op is ops.power and args[1] in graph.constants else None
            key = (op, exponent, *[group_of.get(arg, weights) for arg in args])
            sources = key[2:]
        if key in groups:
            groups[key].members.append(node)
            group_of[node] = groups[key]
        else:
            group_of[node] = join(key, op, varies, max([source.level for source in sources]), sources, node)
    # The sort keeps the order of first appearance, in which all but products follow their sources already.
    return sorted(groups.values(), key=lambda group: (group.varies, group.level, group.op is not ROW))


def _hold_back(groups: list[Group], earliest: dict[Matrix, int]) -> bool:
    """Make a matrix's uses wait for the last of them, unless it is recurrent. Returns whether any has to."""
    uses: dict[Matrix, list[Group]] = defaultdict(list)
    for group in groups:
        if group.op is ROW and group.varies:
            uses[group.members[0].matrix].append(group)
    bits = {matrix: 1 << i for i, matrix in enumerate(uses) if len({group.level for group in uses[matrix]}) > 1}
    behind: dict[Group, int] = defaultdict(int)  # a bit for each of those matrices that a group depends on
    recurrent = 0
    for group in groups if bits else ():
        for source in group.sources:
            behind[group] |= behind[source]
        if group.op is ROW:
            bit = bits.get(group.members[0].matrix, 0)
            recurrent |= behind[group] & bit
            behind[group] |= bit
    waiting = {matrix: max(group.level for group in uses[matrix]) for matrix in bits if not bits[matrix] & recurrent}
    earliest.update(waiting)
    return bool(waiting)
