"""A graph's forward and backward pass, written down for those who show it. No `.grad` is touched."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain, count
from typing import Any, NamedTuple

from ..core import ops, wide
from ..core.graph import ancestors, by_age, forward_args, forward_result, number_of, reverse_sweep
from ..core.printing import legible
from ..core.value import Value, computed
from ..labels import subscript

SQUASHERS = (ops.sigmoid, ops.tanh, ops.relu, ops.leaky, ops.softplus)


class Edge(NamedTuple):
    """The use of `source` as input number `position` of `node`."""

    node: Value
    position: int
    source: Value
    slope: float


class Record:
    """The nodes behind `root`, with the numbers of the forward pass even if `.data` has changed since."""

    def __init__(self, root: Any, caller: str) -> None:
        if not isinstance(root, Value):
            raise TypeError(f"{caller} takes one Value, such as a loss; got {type(root).__name__}")
        self.root, self.nodes = root, ancestors(root)
        self.inner = [node for node in self.nodes if node.inputs]
        self.values: dict[Value, float] = {root: forward_result(root)}
        for node in self.inner:
            self.values.update(zip(node.inputs, forward_args(node), strict=True))
        self.caller = caller
        self._counts = {"u": count(1), "v": count(1)}

    def require_one_value_each(self) -> None:
        for node in self.inner:
            now = tuple(map(self.values.__getitem__, node.inputs))
            if now != forward_args(node) and (str(now) != str(forward_args(node))):  # nan is no change from nan
                v = next(v for v, a, b in zip(node.inputs, now, forward_args(node), strict=True) if str(a) != str(b))
                raise ValueError(
                    f"{legible(self.name(v))} was changed in the middle of the forward pass, so {self.caller} has no "
                    "single value to show for it. Run the forward pass again."
                )

    def edges(self, node: Value) -> list[Edge]:
        slopes = node.local_grads
        return [Edge(node, i, v, float(s)) for i, (v, s) in enumerate(zip(node.inputs, slopes, strict=True))]

    def backward(self) -> Iterator[tuple[Edge, float, float]]:
        """Each edge in the order of `backward()`, with the gradient above it and the new one below it."""
        so_far: dict[Value, float] = {}
        for node in reversed(self.inner):
            for edge in self.edges(node):
                so_far[edge.source] = so_far.get(edge.source, 0.0) + ops.chain(self.grads[node], edge.slope)
                yield edge, self.grads[node], so_far[edge.source]

    @cached_property
    def grads(self) -> dict[Value, float]:
        grads = reverse_sweep(self.root, self.nodes, lambda v: zip(v.inputs, map(float, v.local_grads), strict=True))
        return {v: grads[v.serial] for v in self.nodes}

    def name(self, v: Value, preferred: str = "") -> str:
        """The node's label, told apart from others like it, or else a name that is made up on first use."""
        if v not in self._names:
            if v.op is ops.CONSTANT and not v.label and not preferred:
                return number(self.values[v])
            letter = "u" if v.inputs else "v"
            numbered = (letter + subscript(i) for i in self._counts[letter])
            free = (name for name in chain(preferred, self._usual_names(v), numbered) if name not in self._taken)
            self._names[v] = str(v.label) or next(free)
            self._taken.add(self._names[v])
        return self._names[v]

    def _usual_names(self, v: Value) -> list[str]:
        if isinstance(v.op, wide.Share) and not v.op.logarithm:
            return [letter + subscript(v.op.index + 1) for letter in "pq"]
        if v is self.root:
            return ["y", "L", "f"]
        return ["a"] if v.op in SQUASHERS else ["z"] if v in self.squashed else []

    def probability(self, logits: tuple[Value, ...], index: int) -> Value:
        """softmax(logits)[index]: the graph's own node if it has one, otherwise one that is made to be named."""
        op = wide.share(index, False)
        key = (op, *map(by_age, logits))
        if key not in self._shares:
            p = op.node([self.values[z] for z in logits])  # from the forward pass, even if a logit has changed
            self._shares[key] = computed(op, number_of(p), logits, p.local_grads, forward_args(p))
            self.values[self._shares[key]] = number_of(p)
        return self._shares[key]

    @cached_property
    def _shares(self) -> dict[tuple[Any, ...], Value]:
        return {(v.op, *map(by_age, v.inputs)): v for v in self.inner if isinstance(v.op, wide.Share)}

    @cached_property
    def squashed(self) -> set[Value]:
        """The inner nodes that an activation is applied to: the zs."""
        return {z for node in self.inner if node.op in SQUASHERS and (z := node.inputs[0]).inputs}

    @cached_property
    def _names(self) -> dict[Value, str]:
        names, seen = {}, dict[str, int]()
        for v in self.nodes:
            if label := str(v.label):
                seen[label] = seen.get(label, 0) + 1
                names[v] = label if seen[label] == 1 else f"{label}[{seen[label]}]"
        return names

    @cached_property
    def _taken(self) -> set[str]:
        return set(self._names.values())


def number(x: float) -> str:
    """Four significant digits, so that a vanishing gradient does not read 0.0000."""
    text = f"{x + 0.0:.4g}"
    if text.lstrip("-").isdigit() and float(text) != x:  # 1.0001 must not pass for 1
        text = f"{x:#.4g}".rstrip(".")
    return text.replace("e-0", "e-").replace("e+0", "e+").replace("-", "−")
