"""Finding where a nan or an inf first arose."""

import math
import sys
from typing import NamedTuple

from ..core import ops, wide
from ..core.graph import forward_args
from ..core.printing import legible
from ..core.value import Value
from .record import Record, number


class Fault(NamedTuple):
    """The `node` whose value (`phase` "forward") or slope ("backward") is at fault. It prints as a sentence."""

    node: Value
    phase: str
    message: str

    def __repr__(self) -> str:
        return legible(self.message)


def find_nan(y: Value) -> Fault | None:
    """The first nan or inf on the way to y, or else on the way back; None if there is none.

    A branch that `where` dropped does not count, since it harms neither y nor its gradients.
    """
    return first_fault(Record(y, "find_nan"))


def first_fault(record: Record, limit: float = sys.float_info.max) -> Fault | None:
    """The first number that is nan or larger than the limit."""
    live = {record.root}
    for node in reversed(record.inner):
        if node in live:
            inputs = node.inputs
            live.update((inputs[0], inputs[1 if forward_args(node)[0] else 2]) if node.op is ops.select else inputs)
    for node in record.nodes:
        # A plain number, such as the inf in `x < inf`, is at fault only through a node that it spoils.
        suspect = node in live and (node.op is not ops.CONSTANT or node is record.root)
        if suspect and not abs(value := record.values[node]) <= limit:
            source = f": {_call(record, node)}" if node.inputs else ", which was given so"
            name = record.name(node)
            return Fault(node, "forward", f"the forward pass first gives {number(value)} at {name}{source}")
    if limit == sys.float_info.max and all(map(math.isfinite, record.grads.values())):
        return None  # a sum that ends finite was so all along, and looking at each edge would double the time
    for edge, upstream, total in record.backward():
        if not abs(total) <= limit and edge.source.op is not ops.CONSTANT:
            message = (
                f"the backward pass first gives {number(total)} at {record.name(edge.node)}: "
                f"{_call(record, edge.node)} has slope {number(edge.slope)} by {record.name(edge.source)}, "
                f"and the gradient from above is {number(upstream)}"
            )
            return Fault(edge.node, "backward", message)
    return None


def _call(record: Record, node: Value) -> str:
    """Such as `log(x = −1)`. Of a wide op's operands, the largest."""
    operands = list(zip(node.inputs, forward_args(node), strict=True))
    shown = operands if len(operands) <= 4 else sorted(operands, key=lambda pair: -abs(pair[1]))[:4]
    texts = [name if (name := record.name(v)) == number(x) else f"{name} = {number(x)}" for v, x in shown]
    index = f"[{node.op.index}]" if isinstance(node.op, wide.Share) else ""
    return f"{node.op}({', '.join(texts + ['…'] * (len(shown) < len(operands)))}){index}"
