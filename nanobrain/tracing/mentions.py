"""The names that a function's code mentions, read from its bytecode. It can get at nothing by any other way."""

import dis
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

from .obstacle import Place

_GLOBAL = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS", "STORE_GLOBAL", "DELETE_GLOBAL"}
_ENCLOSED = {"LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF", "STORE_DEREF", "DELETE_DEREF"}
_DOT = {"LOAD_ATTR", "LOAD_METHOD"}
_FILLER = {"EXTENDED_ARG", "PRECALL", "PUSH_NULL"}


class Variable(NamedTuple):
    """A use of a global or an enclosing function's variable, such as `np.random.rand`, with the names after dots."""

    place: Place
    is_global: bool
    attributes: tuple[str, ...]
    called_bare: bool  # with no arguments


@dataclass
class Mentions:
    variables: list[Variable] = field(default_factory=list)
    attributes: list[Place] = field(default_factory=list)  # after a dot, on anything but such a variable
    imports: list[Place] = field(default_factory=list)
    texts: list[Place] = field(default_factory=list)
    expects_absence: bool = False  # it sets attributes or catches errors, so a missing attribute may matter
    matches_classes: bool = False
    writes: bool = False  # to anything but a local variable


def mentions(code: CodeType) -> Mentions:
    return _mentions(code, code.co_filename)


@lru_cache(maxsize=512)
def _mentions(code: CodeType, file: str) -> Mentions:
    found = Mentions()
    _read(code, set(code.co_freevars) - {"__class__"}, found)  # that one serves super()
    return found


def _read(code: CodeType, enclosed: set[str], found: Mentions) -> None:
    found.expects_absence |= bool(code.co_exceptiontable)
    steps = list(_instructions(code))
    i = 0
    while i < len(steps):
        step = steps[i]
        place = Place(str(step.name), code.co_filename, step.line)
        i += 1
        found.writes |= _writes(step, enclosed)
        if _only_names_a_class(steps[i - 1 : i + 3]):
            continue
        if step.kind in _GLOBAL or (step.kind in _ENCLOSED and step.name in enclosed):
            first = i
            while i < len(steps) and steps[i].kind in _DOT and not steps[i].is_jump_target:
                i += 1
            attributes = tuple(str(dot.name) for dot in steps[first:i])
            called_bare = any(call.kind == "CALL" and call.name == 0 for call in steps[i : i + 1])
            found.variables.append(Variable(place, step.kind in _GLOBAL, attributes, called_bare))
        elif step.kind == "IMPORT_NAME":
            found.imports.append(place)
        elif step.has_name:
            found.attributes.append(place)
            found.expects_absence |= step.kind == "STORE_ATTR"
        elif step.kind == "MATCH_CLASS":
            found.matches_classes = True
        elif isinstance(step.name, CodeType):
            _read(step.name, enclosed & set(step.name.co_freevars), found)
        elif step.kind == "LOAD_CONST" and isinstance(step.name, str):
            found.texts.append(place)


class _Instruction(NamedTuple):
    kind: str
    name: object
    line: int
    has_name: bool
    is_jump_target: bool


def _instructions(code: CodeType) -> Iterator[_Instruction]:
    jumped_to = False
    for step in dis.get_instructions(code):
        jumped_to |= step.is_jump_target
        if step.opname not in _FILLER:
            line = (step.positions and step.positions.lineno) or code.co_firstlineno
            yield _Instruction(step.opname, step.argval, line, step.opcode in dis.hasname, jumped_to)
            jumped_to = False


def _writes(step: _Instruction, enclosed: set[str]) -> bool:
    if step.kind == "BINARY_OP":
        return step.name in range(13, 26)  # += and its like
    is_local = step.kind.endswith("_FAST") or (step.kind.endswith("_DEREF") and step.name not in enclosed)
    return step.kind.startswith(("STORE_", "DELETE_")) and not is_local


def _only_names_a_class(steps: list[_Instruction]) -> bool:
    """Whether these start with `type(x).__name__` or `.__class__.__name__`, which construct nothing."""
    names = [step.name for step in steps]
    return names[:2] == ["__class__", "__name__"] or (names[0] == "type" and names[2:] == [1, "__name__"])
