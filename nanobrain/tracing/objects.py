"""Reading an object's contents without running any code of its own. Only `fingerprint` does."""

import io
import pickle
from collections import OrderedDict, defaultdict, deque
from collections.abc import Collection
from functools import partial
from re import Pattern
from types import CodeType, FunctionType, MappingProxyType, MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ..core.value import Value
from ..inspection import ABSENT, is_library, own_attributes, read_slot
from .state import Reader
from .trusted import is_pure

ATOMS = {float, int, bool, complex, str, bytes, range, type(None), type(...), type(NotImplemented), np.float64}
_CONTAINERS: tuple[Any, ...] = (OrderedDict, dict, list, tuple, deque, set, frozenset)
_PLAIN_BASES = {object, defaultdict, SimpleNamespace, MappingProxyType, *_CONTAINERS, *ATOMS}
_WRITTEN_IN_C = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE


def is_fixed(item: Any) -> bool:
    """Whether it can never change, and leads to nothing that can."""
    kind = type(item)
    if issubclass(kind, (np.number, np.bool_, np.str_, np.dtype, np.finfo, np.iinfo, CodeType, Pattern)):
        return True
    return kind.__module__ == "typing" or kind.__name__ in ("GenericAlias", "UnionType", "float_info", "_tuplegetter")


def is_written_in_c(kind: type) -> bool:
    return bool(kind.__flags__ & _WRITTEN_IN_C)


def is_plain(kind: type) -> bool:
    """Whether all that an object of this class holds is in its attributes and its items."""
    container = next((base for base in _CONTAINERS if issubclass(kind, base)), dict)
    if not issubclass(container, dict) and getattr(kind, "__iter__", None) is not container.__iter__:
        return False  # reading its items would run its code
    return all(base in _PLAIN_BASES or _is_plain_python(base) for base in kind.__mro__)


def _is_plain_python(kind: type) -> bool:
    module = kind.__module__
    trusted = not is_library(module) or is_pure(module, kind.__name__) or module == "nanobrain.nn.optim"
    return trusted and not is_written_in_c(kind)


def items_of(item: Any) -> list[Collection[Any]]:
    """Live views of what a container holds."""
    for base in (*_CONTAINERS, MappingProxyType):
        if issubclass(type(item), base):
            return [base.keys(item), base.values(item)] if hasattr(base, "keys") else [item]
    return []


def attributes_of(item: Any) -> dict[str, Reader]:
    """A reader for each attribute, be it in `__dict__` or in a slot."""
    namespace = own_attributes(item)
    readers: dict[str, Reader] = {name: partial(namespace.get, name, ABSENT) for name in list(namespace)}
    for base in type(item).__mro__:
        if "__slots__" in vars(base) and not base.__module__.startswith("nanobrain."):
            slots = {name: slot for name, slot in vars(base).items() if type(slot) is MemberDescriptorType}
            readers |= {name: partial(read_slot, slot, item) for name, slot in slots.items()}
    return readers


def is_own_method(member: Any) -> bool:
    """Whether a class's member is code that a user wrote or chose, as opposed to nanobrain's or a dataclass's."""
    member = member.fget if type(member) is property else getattr(member, "__func__", member)
    if type(member) is not FunctionType:
        return callable(member)
    code = vars(member).get("__wrapped__", member)
    generated = type(code) is FunctionType and "__create_fn__" in code.__code__.co_qualname
    return not generated and not str(member.__globals__.get("__name__")).startswith(("nanobrain.", "dataclasses"))


class _Fingerprinter(pickle.Pickler):
    def persistent_id(self, item: Any) -> int | None:
        """Code often has no pickle, and a Value's number is read afresh at each run. So these go by identity."""
        return id(item) if issubclass(type(item), (Value, type, FunctionType, ModuleType)) else None


def fingerprint(item: Any) -> bytes | None:
    """Bytes that change when the data in an object of any class does, or None if it cannot be pickled."""
    file = io.BytesIO()
    try:
        _Fingerprinter(file, pickle.HIGHEST_PROTOCOL).dump(item)
    except Exception:
        return None
    return file.getvalue()
