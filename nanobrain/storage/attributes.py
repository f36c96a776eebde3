"""Saving and restoring what a model holds besides its weights, such as the mean of each column."""

import json
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from types import BuiltinFunctionType, FunctionType, MemberDescriptorType
from typing import Any, NamedTuple

from ..core.value import Value
from ..inspection import ABSENT, own_attributes
from ..nn import holders
from ..nn.column_order import ATTRIBUTES
from ..nn.layers import NEURON_LABELS, Neuron
from ..nn.module import Module
from ..nn.search import Member, Search
from .architecture import activation_name
from .document import LoadError
from .plain_data import NotPlain, decode, encode


class Change(NamedTuple):
    member: Member
    new: Any

    def make(self) -> None:
        owner, key = self.member.owner, self.member.key
        if self.member.path.endswith("]"):
            owner[key] = self.new
        else:
            object.__setattr__(owner, key, self.new)  # which a frozen dataclass allows too


def describe_attributes(found: Search) -> tuple[dict[str, Any], list[str]]:
    """The model's plain data by path, and the paths of other things with numbers in them, which a file cannot hold."""
    entries, left_out = {}, []
    covered: set[int] = set()  # what is inside an entry needs no entry of its own
    for member in _candidates(found):
        if id(member.owner) not in covered:
            try:
                entries[member.path] = _entry(member.item)
            except NotPlain:
                if id(member.item) not in found.entered and _has_numbers(member.item):
                    left_out.append(member.path)
                continue
        if id(member.item) in found.entered:
            covered.add(id(member.item))
    return entries, left_out


def _candidates(found: Search) -> Iterator[Member]:
    for member in found.members:
        is_label = isinstance(member.owner, Neuron) and member.key in NEURON_LABELS
        if not is_label and member.key not in ATTRIBUTES and not activation_name(member.item):
            yield member


def _entry(item: Any) -> Any:
    """A function goes by its name, which is enough to notice that a model was made with another."""
    if type(item) in (FunctionType, BuiltinFunctionType) or type(item).__name__ == "ufunc":
        return f"the function {item.__name__}"
    return encode(item)


def _has_numbers(item: Any) -> bool:
    """Whether it is a table, a tensor or a container, or has an array as an attribute, as a fitted scaler does."""
    kind = type(item)
    if holders.is_array(kind) or hasattr(kind, "dtypes") or issubclass(kind, list | tuple | dict | deque):
        return True
    if issubclass(kind, Module | Value) or holders.is_optimizer(kind) or kind.__module__.startswith("nanobrain."):
        return False
    return not callable(item) and any(holders.is_array(type(x)) for x in own_attributes(item).values())


def plan_changes(model: Module, found: Search, entries: dict[str, Any]) -> tuple[list[Change], list[str]]:
    """The changes that give the model the saved data, and a description of each difference that will remain."""
    members = {"": Member("", model, None, None)} | {member.path: member for member in found.members}
    changes, differences = [], []
    for path, entry in entries.items():
        try:
            new = decode(entry)
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            raise LoadError(f"its attribute {path:.200} is malformed: {error!s:.200}") from None
        member = members.get(path) or _vacancy(path, members, found)
        if member is not None and _is_same(member.item, new):
            continue
        if member is not None and _may_replace(member, new, found):
            changes.append(Change(member, new))
        elif new is not None:
            differences.append(f"{path:.200} (saved as {new!r:.60})" if type(new) in holders.ATOMS else path[:200])
    return changes, differences


def _vacancy(path: str, members: dict[str, Member], found: Search) -> Member | None:
    """The place for an attribute that was set after the model was made. A file must not hide a method."""
    parent, _, name = path.rpartition(".")
    owner = members[parent].item if parent in members else None
    if not name.isidentifier() or name.startswith("__") or name in ATTRIBUTES or id(owner) not in found.entered:
        return None
    default = getattr(type(owner), name, ABSENT)
    if type(default) is MemberDescriptorType:
        return Member(path, ABSENT, owner, name)
    if type(owner).__dictoffset__ and (default is ABSENT or type(default) in holders.ATOMS):
        return Member(path, default, owner, name)
    return None


def _is_same(old: Any, new: Any) -> bool:
    with suppress(NotPlain):
        return json.dumps(_entry(old)) == json.dumps(encode(new))  # as text, since True == 1.0 and 0.0 == -0.0
    return False


def _may_replace(member: Member, new: Any, found: Search) -> bool:
    owner, old = member.owner, member.item
    if owner is None or member.key in ATTRIBUTES:
        return False
    if member.path.endswith("]") and not isinstance(owner, list | dict | deque):
        return False
    if old is None or old is ABSENT:
        return not (isinstance(new, str) and new.startswith("the function "))
    # Text is a choice of the constructor's. So is a lone number outside a Module, as in a shared configuration.
    if type(new) is str or (type(new) in holders.ATOMS and not isinstance(owner, Module)):
        return False
    try:
        encode(old)
    except NotPlain:  # a running mean may start as Value(0.0)
        values = old if isinstance(old, list | tuple) else [old]
        return all(isinstance(v, Value) and v.serial not in found.trained.values for v in values)
    return True
