"""Loops over a list of Values, as CPython lays them out. They run with the interpreter's lock held.

`where` is the offset of a slot. Each loop returns how many Values it has dealt with, and stops at one that is not a
plain Value holding a plain float.

Making and freeing floats would take most of the time. But nobody can see a float that only its slot refers to, so
that one is overwritten, or kept among the `spares`: a count, and then that many floats.
"""

from collections.abc import Iterator

from llvmlite import ir

from ..layout import MOST_SPARES
from .code import DOUBLE, I64, Int, Library, Pointer, Variable, as_int, call, cases, either, give, loop, when

_HEAD = object.__basicsize__ // 8  # the words that every object starts with
_REFERENCES, _TYPE = _HEAD - 2, _HEAD - 1
_NUMBER = _HEAD  # of a float
_LENGTH, _ITEMS = _HEAD, _HEAD + 1  # of a list


def write_objects(library: Library) -> None:
    for name in ("read", "write", "add", "fill"):
        with library.function(name, "wiiiiiw") as (values, n, where, value_type, float_type, numbers, spares):
            n = n.at_most(values[_LENGTH])
            for i, slot in _slots(values[_ITEMS].pointer(), n, where, value_type, float_type):
                held, number = slot[0].pointer(DOUBLE)[_NUMBER], numbers.pointer(DOUBLE) + i
                if name == "read":
                    number[0] = held
                elif name == "fill":  # here `numbers` is one object
                    _replace(slot, numbers, spares)
                else:
                    _own_float(slot, spares, i)[_NUMBER] = number[0] + held if name == "add" else number[0]
            give(n)


def _is_private(number: Int) -> Int:
    return number.pointer()[_REFERENCES].equals(1)  # type: ignore[no-any-return]


def _replace(slot: Pointer, new: Int, spares: Pointer) -> None:
    call("nanobrain_Py_IncRef", ir.VoidType(), [new.value])
    old, slot[0] = slot[0], new
    for is_kept in either(_is_private(old) & (spares[0] < MOST_SPARES)):
        if is_kept:
            spares[0] += 1
            spares[spares[0]] = old
        else:
            call("nanobrain_Py_DecRef", ir.VoidType(), [old.value])


def _own_float(slot: Pointer, spares: Pointer, done: Int) -> Pointer:
    """See that the slot holds a float which nothing else refers to, and return that."""
    old, new = slot[0], Variable(slot[0])
    for case in cases(_is_private(old), spares[0] > 0):
        if case == 1:
            new.now = spares[spares[0]]
            spares[0] -= 1
        elif case == 2:
            new.now = Int(call("nanobrain_PyFloat_FromDouble", I64, [DOUBLE(0.0)]))
            with when(new.now.equals(0), likely=False):  # there is no memory, and Python will say so
                give(done)
        if case:
            slot[0] = new.now
            call("nanobrain_Py_DecRef", ir.VoidType(), [old.value])
    return as_int(new.now).pointer(DOUBLE)


def _slots(items: Pointer, n: Int, where: Int, value_type: Int, float_type: Int) -> Iterator[tuple[Int, Pointer]]:
    for i in loop(0, n):
        with when(items[i].pointer()[_TYPE].differs(value_type), likely=False):
            give(i)
        slot = (items[i] + where).pointer()
        with when(slot[0].equals(0), likely=False):
            give(i)
        with when(slot[0].pointer()[_TYPE].differs(float_type), likely=False):
            give(i)
        yield i, slot
