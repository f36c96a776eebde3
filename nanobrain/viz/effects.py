"""Whether `watch` may call a model, which it does to plot it: only if a call changes nothing."""

import copy
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from types import MappingProxyType
from typing import Any

from ..core.calls import Dice
from ..tracing.reach import Reach
from ..tracing.watch import Watch
from ..train.data import Table
from ..train.samples import Samples

MUTATORS = {name for kind in (list, dict, set, deque) for name in dir(kind) if name[0] != "_"} - {
    name for kind in (tuple, MappingProxyType, frozenset) for name in dir(kind)
}  # append, pop and their kin


class Effects:
    """Reads the model's code. `is_open` is set if that cannot settle it: `append` may be for a local list, or not."""

    def __init__(self, model: Callable[[Any], Any]) -> None:
        self._model = model
        self._reach = reach = Reach({"model": model})
        self.is_open = bool(reach.writes or reach.reflection or MUTATORS & reach.names.keys())

    def find(self, X: Table) -> str:
        """Why the model is not to be called, or "". If the question is open, ask after an epoch of training."""
        model, reach = self._model, self._reach
        if reach.obstacles:
            return f"it {reach.obstacles[0].action}"
        if reach.generators:
            return "it draws from a generator, where nb.uniform() or nb.normal() would do no harm"
        if self.is_open:
            if place := reach.state.change():  # by the training's own calls. A copy would share a global variable.
                return f"`{place.name}` changes while it trains"
            with suppress(TypeError):  # it holds something that cannot be copied
                model = copy.deepcopy(model)
            if model is self._model:  # a function is its own copy
                return "its code assigns or appends, and only a Module can be copied to try that safely"
        watch = Watch({"model": model}, trusting=False)
        trace = watch.trace(lambda: Samples(model, X, None, Dice(0), is_training=False).trace(0, 0))
        if place := watch.state.change():
            return f"it changes `{place.name}`"
        if trace.obstacle and self.is_open:  # another branch might have effects
            return f"its code assigns or appends, and it {trace.obstacle.action}"
        return ""
