"""The notes of a walk over a program: what is still to be visited, and what has been found.

Attributes are followed by name. One that no code mentions cannot matter, so a model may keep a log or an open file.
"""

from collections import defaultdict
from collections.abc import Collection
from types import FunctionType, ModuleType
from typing import Any

from ..core.value import Value
from ..inspection import ABSENT
from .objects import ATOMS
from .obstacle import Obstacle, Place
from .state import Reader, State
from .trusted import ESCAPES, REFLECTIVE

CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
FORMATTERS = ("__repr__", "__str__", "__format__")


class Walk:
    """`state` gathers all that can change, and `obstacles` all that could not be seen through."""

    def __init__(self, trusting: bool) -> None:
        self.trusting = trusting  # whether the user vouches for what cannot be seen through
        self.state = State()
        self.obstacles: list[Obstacle] = []
        self.todo: list[tuple[Any, Place]] = []

        # The things that have been met.
        self.kinds: set[type] = set()
        self.values: list[Value] = []
        self.objects: list[tuple[Any, Place]] = []  # those that have attributes, functions too
        self.generators: set[Place] = set()
        self.texts: dict[str, Place] = {}
        self.owned: set[str] = set()  # the attributes of objects other than Values
        self.libraries: list[tuple[ModuleType, Place]] = []  # modules that are passed around
        self.library_code: dict[tuple[str, str], Place] = {}  # by module and name

        # What the code might do.
        self.has_user_code = self.expects_absence = self.writes = False
        self.names: dict[str, Place] = {}  # the attributes that it mentions
        self.grads: list[tuple[Place, FunctionType | None]] = []  # each `.grad`, with its function if it is `self.grad`
        self.lookups: list[tuple[ModuleType, str, Place]] = []  # `getattr(module, name)`, with what keeps the name
        self.reflection: Place | None = None  # where it gets at attributes without naming them
        self.catches: Place | None = None
        self.asks_identity: Place | None = None

        self._waiting: dict[str, list[Reader]] = defaultdict(list)  # attributes that no code has mentioned so far
        self._seen: dict[tuple[int, str], Any] = {}

    def is_new(self, item: Any, role: str) -> bool:
        if (id(item), role) in self._seen:
            return False
        self._seen[id(item), role] = item
        return True

    def reach(self, item: Any, place: Place) -> None:
        self.kinds.add(kind := type(item))
        if kind is str:
            self.texts.setdefault(item, place)
        elif kind not in ATOMS and item is not ABSENT and self.is_new(item, "reached"):
            self.todo.append((item, place))

    def reach_all(self, items: Collection[Any], place: Place) -> None:
        kinds = set(map(type, items))
        self.kinds |= kinds
        if kinds == {Value}:
            self.values += items
        elif not kinds <= ATOMS or str in kinds:
            for item in list(items):
                self.reach(item, place)

    def follow(self, read: Reader, place: Place) -> None:
        self.state.variables.append((read, place))
        self.reach(read(), place)

    def offer(self, name: str, read: Reader) -> None:
        """Follow an attribute if, or as soon as, some code mentions its name."""
        if name in self.names:
            self.follow(read, self.names[name])
        elif self.reflection and name not in CONSTRUCTORS:
            self.follow(read, self.reflection._replace(name=name))
        else:
            self._waiting[name].append(read)

    def mention(self, place: Place) -> None:
        name = place.name
        if name in self.names and (self.names[name].file or not place.file):
            return
        self.names[name] = place
        for read in self._waiting.pop(name, ()):
            self.follow(read, place)
        if name in REFLECTIVE:
            self.reflect(place)
        elif name in ESCAPES:
            self.opaque(place, f"`.{name}`")
        elif name == "__class__":
            self.may_call(CONSTRUCTORS + FORMATTERS, place)
        elif name in ("format", "format_map"):
            self.may_call(FORMATTERS, place)

    def may_call(self, methods: tuple[str, ...], place: Place) -> None:
        """The code may make Python call these special methods, of any class."""
        for name in methods:
            self.mention(place._replace(name=name))

    def reflect(self, place: Place) -> None:
        self.reflection = self.reflection or place
        for name in [name for name in self._waiting if name not in CONSTRUCTORS]:
            for read in self._waiting.pop(name):
                self.follow(read, place._replace(name=name))

    def opaque(self, place: Place, what: str) -> None:
        advice = "do that outside the model and the loss, and give them numbers, lists or arrays"
        self.obstacles.append(Obstacle(place, f"uses {what}", advice, certain=False))
