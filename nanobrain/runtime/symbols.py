"""The outside functions that machine code calls. LLVM links a call to an unknown one, and the process then crashes."""

import ctypes
import struct
import sys
from collections.abc import Iterator
from functools import cache
from typing import Any

from .target import load_llvm

# The kernels call these as nanobrain_pow and so on, so that LLVM neither rewrites the calls nor picks the library.
_MATH = ("pow", "log2", "log10", "sin", "cos", "asin", "acos", "atan")
_OURS = (*_MATH, "PyFloat_FromDouble", "Py_IncRef", "Py_DecRef")
_PREFIX = "nanobrain_"
_TABLES = (b".symtab", b".strtab")


def provide_ours() -> None:
    for name in _OURS:
        load_llvm().add_symbol(_PREFIX + name, _address(name))


def check_declarations(module: Any) -> None:
    """Refuse code that names a function which is neither one of ours nor an intrinsic of this LLVM's."""
    for function in module.functions:
        is_intrinsic = function.name.startswith("llvm.") and any(function.attributes)  # a known one is given some
        if function.is_declaration and not is_intrinsic and function.name not in [_PREFIX + name for name in _OURS]:
            raise RuntimeError(f"the compiled engine calls {function.name}, which this LLVM lacks")


def provide_for(code: bytes) -> None:
    """Find the functions that LLVM has called of its own accord, such as memset, or __chkstk on Windows."""
    if code.startswith(b"\x7fELF"):  # on Windows too. A Mac has another format, and one library with all of them.
        for name in _undefined(code):
            if not name.startswith(_PREFIX) and name != "_GLOBAL_OFFSET_TABLE_":  # the loader makes that table
                load_llvm().add_symbol(name, _address(name))


def _undefined(code: bytes) -> Iterator[str]:
    """The names in an ELF file's symbol table that lie in none of its sections."""
    file = load_llvm().ObjectFileRef.from_data(code)
    tables = {section.name(): section.data() for section in file.sections() if section.name() in _TABLES}
    for start, section in struct.iter_unpack("<I2xH16x", tables[b".symtab"]):
        if start and not section:
            yield tables[b".strtab"][start:].partition(b"\0")[0].decode()


def _address(name: str) -> int | None:
    for library in _libraries():
        if hasattr(library, name):
            return ctypes.cast(library[name], ctypes.c_void_p).value
    raise RuntimeError(f'the compiled engine calls {name}, which this system lacks; pass engine="eager"')


@cache
def _libraries() -> list[ctypes.CDLL]:
    """On Windows, Python's math uses ucrtbase. Left to search, LLVM may find the old msvcrt, whose results differ."""
    names = ["ucrtbase", "ntdll"] if sys.platform == "win32" else [None]
    return [*map(ctypes.CDLL, names), ctypes.pythonapi]
