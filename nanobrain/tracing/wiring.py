"""Going through a graph in which many wide nodes have the same inputs.

A layer's neurons share their xs, its uses share their ws, and the outputs of a softmax share their logits. Looking at
each such tuple once makes the work follow the number of nodes and weights, and not their product.
"""

from collections.abc import Sequence

from ..core import wide
from ..core.calls import CALL
from ..core.graph import by_age
from ..core.lookup import pick
from ..core.value import Value

Part = tuple[Value, ...]


class Wiring:
    """`nodes` is `topological_order(*roots)`. `parts` has each wide node's inputs, in tuples that are shared."""

    def __init__(self, roots: Sequence[Value]) -> None:
        self.parts: dict[int, tuple[Part, ...]] = {}  # by serial
        self._known: dict[tuple[int, int, int], Part] = {}
        self._seen = {root.serial for root in roots}
        self.nodes = list({root.serial: root for root in roots if root.inputs}.values())
        token = CALL.set(None)  # so that tuples of Values compare by identity
        try:
            for node in self.nodes:
                op, inputs = node.op, node.inputs
                if op is wide.dot or op is wide.chain_dot:
                    ws, xs = wide.halves(inputs)
                    self.parts[node.serial] = self._share(ws), self._share(xs)
                elif op is pick:
                    self.parts[node.serial] = self._share(inputs[:1]), self._share(inputs[1:])
                elif type(op) is wide.Share:
                    self.parts[node.serial] = (self._share(inputs),)
                else:
                    self._add_unseen(inputs)
        finally:
            CALL.reset(token)
        self.nodes.sort(key=by_age)

    def _share(self, values: Sequence[Value]) -> Part:
        """One tuple for all the sequences of these very Values, which are gone through only the first time."""
        key = values[0].serial, values[-1].serial, len(values)
        known = self._known.get(key)
        if known is not values and known != values:
            known = self._known[key] = tuple(values)
            self._add_unseen(values)
        return known

    def _add_unseen(self, values: Sequence[Value]) -> None:
        for v in values:
            if v.inputs and v.serial not in self._seen:
                self._seen.add(v.serial)
                self.nodes.append(v)
