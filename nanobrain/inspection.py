"""Looking at an object without running any of its code, and telling a library's code from the user's."""

import sys
import sysconfig
from functools import cache
from pathlib import PurePath
from types import CellType, MemberDescriptorType
from typing import Any

ABSENT = object()  # stands for a slot or a variable that is not set


def own_attributes(item: Any) -> dict[str, Any]:
    """The object's `__dict__`, or an empty one."""
    try:
        attributes: dict[str, Any] = object.__getattribute__(item, "__dict__")
    except AttributeError:
        return {}
    return attributes


def read_slot(slot: MemberDescriptorType, item: Any) -> Any:
    try:
        return slot.__get__(item)
    except AttributeError:
        return ABSENT


def read_cell(cell: CellType) -> Any:
    """A variable of a closure."""
    try:
        return cell.cell_contents
    except ValueError:
        return ABSENT


def is_library(module: str | None) -> bool:
    """Whether the module of this name is nanobrain's, Python's or an installed package's."""
    package = str(module).partition(".")[0]
    if package == "nanobrain" or package.startswith("_cython") or package in sys.builtin_module_names:
        return True
    file = _file_of(package) or _file_of(str(module))  # a namespace package has no file of its own
    return package != "__main__" and isinstance(file, str) and _is_installed(file, package)


def _file_of(module: str) -> Any:
    return getattr(sys.modules.get(module), "__file__", None)


@cache
def _is_installed(file: str, package: str) -> bool:
    # The name is not enough, since a user's own module may be called `code` or `test`.
    in_stdlib = package in sys.stdlib_module_names and file.startswith((sys.base_prefix, sysconfig.get_path("stdlib")))
    return in_stdlib or not {"site-packages", "dist-packages"}.isdisjoint(PurePath(file).parts)
