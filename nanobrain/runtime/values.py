"""Reading and writing many Values in machine code, some twenty times as fast as a loop in Python does.

Every weight is a Python object, so for a loop of one's own, or an `on_epoch`, this is most of the work.
"""

import ctypes
import sys
from functools import cache
from itertools import count, takewhile

from ..core import bulk
from ..core.value import Value
from .cache import function
from .layout import MOST_SPARES

_Loop = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.py_object, *[ctypes.c_int64] * 6)
_TP_MEMBERS = 72  # the number of that slot in Python's stable interface


class _Member(ctypes.Structure):
    """Python's PyMemberDef."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("type", ctypes.c_int),
        ("offset", ctypes.c_ssize_t),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


@cache
def speed_up_bulk() -> None:
    if "t" in getattr(sys, "abiflags", ""):  # with no interpreter lock, another thread might write the same slot
        return
    get_slot = ctypes.PYFUNCTYPE(ctypes.POINTER(_Member), ctypes.py_object, ctypes.c_int)(
        ("PyType_GetSlot", ctypes.pythonapi)
    )
    members = get_slot(Value, _TP_MEMBERS)
    offsets = {
        m.name.decode().lstrip("_"): m.offset for m in takewhile(lambda m: m.name, map(members.__getitem__, count()))
    }
    loops = {name: _Loop(function(8, ("objects",), name)) for name in ("read", "write", "add", "fill")}
    spares = (ctypes.c_int64 * (1 + MOST_SPARES))()

    def run(action: str, slot: str, values: list[Value], address: int) -> int:
        types = id(Value), id(float)
        return int(loops[action](values, len(values), offsets[slot], *types, address, ctypes.addressof(spares)))

    bulk.use(run)
