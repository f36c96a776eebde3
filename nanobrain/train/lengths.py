"""Rows of each length have a program of their own. All of a job's programs share one table of weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..compiler.graph import Graph
from ..compiler.lowering import lower
from ..compiler.program import Program
from ..compiler.weights import Weights
from ..core.value import Value
from ..runtime.target import vector_length
from ..tracing.obstacle import NotReplayable
from ..tracing.trace import Trace

MOST_NODES = 1_000_000  # in the graphs of all the lengths together. One length may have any number.


class Lengths:
    def __init__(self, trained: Sequence[Value], dtype: np.dtype[Any]) -> None:
        self.weights = Weights(trained, vector_length(dtype.itemsize))
        self._sizes: list[int] = []

    def lower(self, trace: Trace) -> Program:
        """The forward pass for one more length."""
        self._sizes.append(len(trace.nodes))
        if len(self._sizes) > 1 and sum(self._sizes) > MOST_NODES:
            raise NotReplayable(
                f"the rows have so many lengths that their graphs have over {MOST_NODES:,} nodes, which is the limit. "
                "To compile it, cut or pad the rows to fewer lengths."
            )
        return lower(Graph(trace), self.weights)
