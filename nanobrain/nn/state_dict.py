"""A model's weights as NumPy arrays, with PyTorch's names and shapes."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..arguments import Array
from ..core.graph import assign, collector_paused, numbers_of
from ..core.ops import PARAMETER
from ..core.value import Value
from .layers import Layer, Neuron
from .module import Module
from .places import name_of
from .search import Search, all_parameters


class Block(NamedTuple):
    """The weights that make up one array, row after row."""

    values: list[Value]
    shape: tuple[int, ...]


def read_weights(model: Module) -> dict[str, Array]:
    blocks = weight_blocks(model)
    return {name: np.array(numbers_of(block.values)).reshape(block.shape) for name, block in blocks.items()}


def write_weights(model: Module, arrays: Mapping[str, Any]) -> None:
    if not isinstance(arrays, Mapping):
        raise TypeError(f"load_state_dict takes a dict of arrays, as state_dict() gives; got {type(arrays).__name__}")
    blocks = weight_blocks(model)
    missing = [name for name in blocks if name not in arrays]
    unknown = [name for name in arrays if name not in blocks]
    if missing or unknown:
        problems = [
            f"{verb} {names[:5]}" for verb, names in (("lacks", missing), ("has the unknown", unknown)) if names
        ]
        raise ValueError(f"the state dict {' and '.join(problems)}; give it the names of model.state_dict()")

    new: dict[int, float] = {}
    for name, block in blocks.items():
        for value, number in zip(block.values, _numbers(name, arrays[name], block), strict=True):
            if value.serial in new and new[value.serial] != number:
                raise ValueError(f"{name} gives a shared weight both {new[value.serial]} and {number}; make them equal")
            new[value.serial] = number
    for block in blocks.values():
        assign(block.values, [new[value.serial] for value in block.values])


def _numbers(name: str, given: Any, block: Block) -> list[float]:
    try:
        array = np.asarray(given)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths, but the model needs shape {block.shape}") from None
    if array.dtype.kind not in "biuf" or np.ma.is_masked(given):
        raise ValueError(f"{name} must hold plain real numbers with none missing, got {given!r:.60}")
    if array.shape != block.shape:
        advice = "; transpose it" if array.shape[::-1] == block.shape else ""
        raise ValueError(f"{name} has shape {array.shape}, but the model needs {block.shape}{advice}")
    numbers: list[float] = array.astype(float).ravel().tolist()
    for i in np.flatnonzero(~np.isfinite(array)):
        if numbers[i] != block.values[i].data:  # a mask of -inf may be meant
            raise ValueError(f"{name} holds {numbers[i]}, where a finite number should be")
    return numbers


@collector_paused()
def weight_blocks(model: Module) -> dict[str, Block]:
    """The largest blocks that the weights fall into, in the order of the parameters, and then the frozen ones."""
    found = Search(model, whole=True).check()
    left = found.trained.values | found.frozen.values
    rank = {serial: i for i, serial in enumerate(left)}
    blocks: list[tuple[str, Block]] = []
    for path, item in _possible_blocks(model, found):
        parts = list(_blocks_of(item, path))
        serials = [value.serial for _, block in parts for value in block.values]
        if not left.keys().isdisjoint(serials) and all(map(rank.__contains__, serials)):
            blocks += parts
            for serial in serials:
                left.pop(serial, None)
    if left:
        places = found.trained.places() | found.frozen.places()
        blocks += [(name_of(places[serial]), Block([value], ())) for serial, value in left.items()]
    blocks.sort(key=lambda entry: max([rank[value.serial] for value in entry[1].values]))
    named = {_dotted(path): block for path, block in blocks}
    if len(named) < len(blocks):
        raise ValueError("two of the model's weights would have one name; a Layer keeps `weight` and `bias` for itself")
    return named


def _possible_blocks(model: Module, found: Search) -> Iterable[tuple[str, Any]]:
    """Each Layer, list and array in the model once, with the first path to it."""
    first: dict[int, tuple[str, Any]] = {id(model): ("", model)}
    for member in found.members:
        if isinstance(member.item, (Layer, list, tuple, deque, np.ndarray)):
            first.setdefault(id(member.item), (member.path, member.item))
    return first.values()


def _blocks_of(item: Any, path: str) -> Iterator[tuple[str, Block]]:
    if isinstance(item, Layer) and all(isinstance(neuron, Neuron) for neuron in getattr(item, "neurons", [None])):
        weight = _grid([neuron.w for neuron in item.neurons])
        bias = _grid([neuron.b for neuron in item.neurons])
        prefix = f"{path}." if path else ""
        if weight is not None:
            yield f"{prefix}weight", weight
        if bias is not None:
            yield f"{prefix}bias", bias
    elif (block := _grid(item)) is not None:
        yield path, block


def _grid(item: Any, depth: int = 0) -> Block | None:
    """The block, if the item is a weight, or a list or an array of equal blocks."""
    if isinstance(item, Value):
        return Block([item], ()) if item.op is PARAMETER else None
    if isinstance(item, np.ndarray) and item.dtype == object:
        item = item.tolist()
    if not isinstance(item, list | tuple | deque) or not item or depth > 32:  # a list may hold itself
        return None
    if all_parameters(item):
        return Block(list(item), (len(item),))
    rows: list[Block] = []
    for child in item:
        row = _grid(child, depth + 1)
        if row is None or (rows and row.shape != rows[0].shape):
            return None
        rows.append(row)
    return Block([value for row in rows for value in row.values], (len(rows), *rows[0].shape))


def _dotted(path: str) -> str:
    """`layers[0].weight` as `layers.0.weight`, and `heads['left']` as `heads.left`."""
    return re.sub(r"\[(\d+)\]|\['([^\W\d]\w*)'\]", lambda match: f".{match[1] or match[2]}", path)
