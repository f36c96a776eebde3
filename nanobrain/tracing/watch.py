"""Deciding whether one call's graph can stand in for every call."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..core.graph import collector_paused
from ..nn.module import Module
from .obstacle import DRAWS, NotReplayable, Obstacle, Place
from .own_ops import made_in_the_call, obstacles_in_rules
from .reach import Reach
from .trace import Trace


class Watch:
    """Looks at a program, given by its parts, as it stands now. `trusting` takes on trust what it cannot see through.

    A program that does not branch on its data, and whose call leaves all that it reaches as it was, meets the same
    world at its next call and so does the same arithmetic. One call shows that, and it can be a call that the job
    had to make anyway. Only once it has proved harmless is the program called again.
    """

    def __init__(self, parts: Mapping[str, Any], trusting: bool) -> None:
        self._parts, self._trusting = parts, trusting
        self._look()

    @collector_paused()
    def _look(self) -> None:
        self._reach = Reach(self._parts, self._trusting)
        self.state = self._reach.state
        self.obstacle = self._first(sorted(self._reach.obstacles, key=lambda obstacle: not obstacle.certain))

    def _first(self, obstacles: Iterable[Obstacle]) -> Obstacle | None:
        return next((obstacle for obstacle in obstacles if obstacle.certain or not self._trusting), None)

    @property
    def has_user_code(self) -> bool:
        return self._reach.has_user_code or bool(self._reach.obstacles)

    @property
    def modules(self) -> list[tuple[str, Module]]:
        """The Modules that it reaches, by the names that it has for them."""
        return [(place.name, module) for module, place in self._reach.objects if issubclass(type(module), Module)]

    def may_have_effects(self) -> bool:
        """For a function that branches on its argument, so that no one call speaks for the rest."""
        return self.obstacle is not None or self._reach.may_write

    def is_stale(self) -> bool:
        """Whether something that the program reaches has changed, so that its graph may have too."""
        return self.state.change() is not None

    @collector_paused()
    def trace(self, call: Callable[[], Trace]) -> Trace:
        """Make the call. If it shows that the program cannot be replayed, the trace has an `obstacle`."""
        trace = call()
        if self._trusting and not trace.obstacle and self.is_stale():
            self._look()  # a first call may fill a cache, and that does no harm if it changes no result
            again = call()
            trace.obstacle = (
                self.obstacle or again.obstacle or self._effect() or self._leftover(again) or self._varies(trace, again)
            )
            trace.own_ops = again.own_ops
        elif not trace.obstacle:
            trace.obstacle = (self._effect() if self.has_user_code else None) or self._leftover(trace)
        return trace

    @collector_paused()
    def confirm(self, trace: Trace, call: Callable[[], Trace] | None) -> None:
        """Before compiling, call it on another row too. That shows most of what was taken on trust and is not so."""
        if call and not trace.obstacle and self.has_user_code:
            again = self.trace(call)
            trace.obstacle = again.obstacle or self._varies(trace, again)
        trace.obstacle = trace.obstacle or self._first(obstacles_in_rules(trace))
        if trace.obstacle:
            raise NotReplayable(str(trace.obstacle))

    def _effect(self) -> Obstacle | None:
        place = self.state.change()
        if place is None:
            return None
        if place in self._reach.generators:
            return Obstacle(place, *DRAWS)
        place = place if place.file else self._reach.names.get(place.name, place)
        return Obstacle(place, f"changes `{place.name}`", "keep that in a local variable, or do it in on_epoch")

    def _leftover(self, trace: Trace) -> Obstacle | None:
        leftovers = trace.leftovers()
        if not leftovers:
            return None
        place = next(filter(None, map(self.state.holder_of, leftovers[:16])), Place(""))
        named = f", `{place.name}`," if place.name else ""
        action = f"uses a Value{named} that was computed before the call"
        return Obstacle(place, action, "compute it inside the call, from leaf Values")

    def _varies(self, trace: Trace, again: Trace) -> Obstacle | None:
        if trace.is_like(again):
            return None
        if obstacle := made_in_the_call(trace, again):
            return obstacle
        place = next((obstacle.place for obstacle in self._reach.obstacles), Place(""))
        return Obstacle(place, "computes something else each time it runs", "pass whatever varies in with the data")
