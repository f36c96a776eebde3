"""Loops over a list of Values, through Python's C interface. They run with the interpreter's lock held.

`where` is the offset of a slot. Each loop returns how many Values it has dealt with, and stops at one that is not a
plain Value holding a plain float.
"""

from collections.abc import Iterator

from llvmlite import ir

from .code import DOUBLE, I64, Int, Library, Pointer, call, give, loop, when

_HEAD = object.__basicsize__ // 8  # the words that every object starts with. The last is its type.


def write_objects(library: Library) -> None:
    for name in ("read", "write", "add", "fill"):
        with library.function(name, "iiiiii") as (values, n, where, value_type, float_type, numbers):
            for i, slot in _slots(values, n, where, value_type, float_type):
                held = slot[0].pointer(DOUBLE)[_HEAD]
                if name == "read":
                    numbers.pointer(DOUBLE)[i] = held
                    continue
                if name == "fill":  # here `numbers` is one object
                    call("nanobrain_Py_IncRef", ir.VoidType(), [numbers.value])
                    _put(slot, numbers, i)
                else:
                    number = numbers.pointer(DOUBLE)[i] + held if name == "add" else numbers.pointer(DOUBLE)[i]
                    _put(slot, Int(call("nanobrain_PyFloat_FromDouble", I64, [number.scalar()])), i)
            give(n)


def _put(slot: Pointer, new: Int, done: Int) -> None:
    with when(new.equals(0), likely=False):  # there is no memory, and Python will say so
        give(done)
    old, slot[0] = slot[0], new
    call("nanobrain_Py_DecRef", ir.VoidType(), [old.value])


def _slots(values: Int, n: Int, where: Int, value_type: Int, float_type: Int) -> Iterator[tuple[Int, Pointer]]:
    for i in loop(0, n):
        value = Int(call("nanobrain_PyList_GetItem", I64, [values.value, i.value]))
        with when(value.equals(0)):
            give(i)
        with when(value.pointer()[_HEAD - 1].differs(value_type)):
            give(i)
        slot = (value + where).pointer()
        with when(slot[0].equals(0)):
            give(i)
        with when(slot[0].pointer()[_HEAD - 1].differs(float_type)):
            give(i)
        yield i, slot
