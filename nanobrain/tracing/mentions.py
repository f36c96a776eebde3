"""The names that a function's code mentions, read from its bytecode. It can get at nothing by any other way."""

import dis
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

from .obstacle import Place

_GLOBAL = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS", "STORE_GLOBAL", "DELETE_GLOBAL"}
_ENCLOSED = {"LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF", "STORE_DEREF", "DELETE_DEREF"}
_DOT = {"LOAD_ATTR", "LOAD_METHOD"}
_LOCAL = {"LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_FAST_BORROW", "LOAD_DEREF"}
_FORMATTING = {"FORMAT_VALUE", "FORMAT_SIMPLE", "FORMAT_WITH_SPEC", "CONVERT_VALUE"}
_FILLER = {"EXTENDED_ARG", "PRECALL", "PUSH_NULL"}

# BINARY_OP tells its operator by a number.
_PERCENT = (6, 19)  # % and %=
_IN_PLACE = range(13, 26)  # += and its like


class Variable(NamedTuple):
    """A use of a global or an enclosing function's variable, such as `np.random.rand`, with the names after dots."""

    place: Place
    is_global: bool
    attributes: tuple[str, ...]
    called_bare: bool  # with no arguments
    ends_in_method: bool  # the last attribute is called


class Attribute(NamedTuple):
    """A name after a dot, on anything but such a variable."""

    place: Place
    is_method: bool  # it is called
    is_on_self: bool  # it is an attribute of the function's first argument


class Lookup(NamedTuple):
    """`getattr(holder, name)`, where the name is kept in a variable or an attribute, and is not worked out."""

    getattr: Variable
    holder: Variable
    kept_in: str


@dataclass
class Mentions:
    variables: list[Variable] = field(default_factory=list)
    attributes: list[Attribute] = field(default_factory=list)
    lookups: list[Lookup] = field(default_factory=list)
    imports: list[Place] = field(default_factory=list)
    texts: list[Place] = field(default_factory=list)
    expects_absence: bool = False  # it sets attributes or catches errors, so a missing attribute may matter
    matches_classes: bool = False
    formats: bool = False  # it may turn an object into text
    catches: Place | None = None  # an `except`
    asks_identity: Place | None = None  # an `is`, other than `is None`
    writes: bool = False  # to anything but a local variable


def mentions(code: CodeType) -> Mentions:
    return _mentions(code, code.co_filename)


@lru_cache(maxsize=512)
def _mentions(code: CodeType, file: str) -> Mentions:
    found = Mentions()
    first = code.co_varnames[0] if code.co_argcount else None
    enclosed = set(code.co_freevars) - {"__class__"}  # that one serves super()
    _read(code, enclosed, None if _rebinds(code, first) else first, found)
    return found


class _Instruction(NamedTuple):
    kind: str
    name: object
    line: int
    has_name: bool
    is_jump_target: bool
    is_method: bool


def _read(code: CodeType, enclosed: set[str], self: str | None, found: Mentions) -> None:
    found.expects_absence |= bool(code.co_exceptiontable)
    steps = list(_instructions(code))

    def variable_at(i: int) -> Variable | None:
        step = steps[i]
        if step.kind not in _GLOBAL and not (step.kind in _ENCLOSED and step.name in enclosed):
            return None
        end = _after_dots(steps, i)
        place = Place(str(step.name), code.co_filename, step.line)
        attributes = tuple(str(dot.name) for dot in steps[i + 1 : end])
        called_bare = any(call.kind == "CALL" and call.name == 0 for call in steps[end : end + 1])
        return Variable(place, step.kind in _GLOBAL, attributes, called_bare, steps[end - 1].is_method)

    def lookup_at(i: int, function: Variable) -> Lookup | None:
        holder = variable_at(i + 1) if function.place.name == "getattr" else None
        if holder is None or holder.attributes:
            return None
        end = _after_dots(steps, i + 2)
        is_kept = variable_at(i + 2) or (steps[i + 2].kind in _LOCAL and end > i + 3)
        is_last = is_kept and (steps[end].kind, steps[end].name) == ("CALL", 2)
        return Lookup(function, holder, str(steps[end - 1].name)) if is_last else None

    i = 0
    while i < len(steps):
        step, following = steps[i], i + 1
        place = Place(str(step.name), code.co_filename, step.line)
        if step.kind == "IS_OP" and (steps[i - 1].kind, steps[i - 1].name) != ("LOAD_CONST", None):
            found.asks_identity = place
        found.writes |= _writes(step, enclosed)
        found.formats |= step.kind in _FORMATTING or (step.kind == "BINARY_OP" and step.name in _PERCENT)
        if _only_names_a_class(steps[i : i + 4]):
            pass
        elif variable := variable_at(i):
            if lookup := lookup_at(i, variable):
                found.lookups.append(lookup)
                following = i + 2
            else:
                found.variables.append(variable)
                following = _after_dots(steps, i)
        elif step.kind == "IMPORT_NAME":
            found.imports.append(place)
        elif step.has_name:
            is_on_self = steps[i - 1].kind in _LOCAL and steps[i - 1].name == self and not step.is_jump_target
            found.attributes.append(Attribute(place, step.is_method, is_on_self))
            found.expects_absence |= step.kind == "STORE_ATTR"
        elif step.kind == "MATCH_CLASS":
            found.matches_classes = True
        elif step.kind == "PUSH_EXC_INFO" and steps[following].kind != "WITH_EXCEPT_START":
            found.catches = place._replace(line=steps[following].line)
        elif isinstance(step.name, CodeType):
            free = step.name.co_freevars
            _read(step.name, enclosed & set(free), self if self in free else None, found)
        elif step.kind == "LOAD_CONST":
            found.texts += [place._replace(name=text) for text in _each(step.name) if isinstance(text, str)]
        i = following


def _after_dots(steps: list[_Instruction], i: int) -> int:
    """Where the chain `a.b.c` that starts here ends."""
    i += 1
    while i < len(steps) and steps[i].kind in _DOT and not steps[i].is_jump_target:
        i += 1
    return i


def _instructions(code: CodeType) -> Iterator[_Instruction]:
    jumped_to = False
    for step in dis.get_instructions(code):
        jumped_to |= step.is_jump_target
        if step.opname not in _FILLER:
            line = (step.positions and step.positions.lineno) or code.co_firstlineno
            is_method = step.opname == "LOAD_METHOD" or (step.opname == "LOAD_ATTR" and "|self" in step.argrepr)
            kind, name = step.opname, step.argval
            if "_LOAD_FAST" in kind:  # since Python 3.13, two steps on locals are joined. A dot applies to the second.
                kind, name = "LOAD_FAST", name[1]
            yield _Instruction(kind, name, line, step.opcode in dis.hasname, jumped_to, is_method)
            jumped_to = False


def _rebinds(code: CodeType, name: str | None) -> bool:
    """Whether this name is assigned to, here or in an inner function."""
    stores = [
        step.argval for step in dis.get_instructions(code) if step.opname.startswith(("STORE_FAST", "STORE_DEREF"))
    ]
    inner = [const for const in code.co_consts if isinstance(const, CodeType)]
    return any(name in _each(names) for names in stores) or any(_rebinds(each, name) for each in inner)


def _each(argument: object) -> Collection[object]:
    return argument if isinstance(argument, tuple | frozenset) else [argument]


def _writes(step: _Instruction, enclosed: set[str]) -> bool:
    if step.kind == "BINARY_OP":
        return step.name in _IN_PLACE
    is_local = step.kind.endswith("_FAST") or (step.kind.endswith("_DEREF") and step.name not in enclosed)
    return step.kind.startswith(("STORE_", "DELETE_")) and not is_local


def _only_names_a_class(steps: list[_Instruction]) -> bool:
    """Whether these start with `type(x).__name__` or `.__class__.__name__`, which construct nothing."""
    names = [step.name for step in steps]
    return names[:2] == ["__class__", "__name__"] or (names[0] == "type" and names[2:] == [1, "__name__"])
