"""An optimiser's entry in a model file."""

from array import array
from contextlib import suppress
from typing import Any

from ..core.graph import collector_paused
from ..core.value import Value
from ..files import PathLike
from ..nn.module import Module
from ..nn.optim import SGD, Adam, AdamW, Rate, is_stock_optimizer
from ..nn.places import Place
from ..nn.search import Search
from .document import LoadError, Table, count, field, group, has, reading, require, size, ungroup

_OPTIMIZERS = {
    "SGD": (SGD, ("lr", "momentum", "nesterov")),
    "Adam": (Adam, ("lr", "betas", "eps")),
    "AdamW": (AdamW, ("lr", "betas", "eps")),
}


def describe_optimizer(optimizer: Any, found: dict[int, Place]) -> dict[str, Any]:
    """`found` has the place of each of the model's parameters, by serial."""
    if not is_stock_optimizer(optimizer):
        raise TypeError(f"only SGD, Adam and AdamW can be saved; pickle a {type(optimizer).__name__} with its model")
    if not all(p.serial in found for p in optimizer.params):
        raise ValueError("the optimiser has parameters that the model does not")
    optimizer.check()
    decay = optimizer.decay()
    kind, places = type(optimizer).__name__, [found[p.serial] for p in optimizer.params]
    return {
        "type": kind,
        **{name: getattr(optimizer, name) for name in _OPTIMIZERS[kind][1]},
        **({"lr": None} if callable(optimizer.lr) else {}),
        **({} if optimizer.clip is None else {"clip": optimizer.clip}),
        "steps": optimizer.steps,
        "weight_decay": group(
            zip(places, decay if isinstance(decay, array) else [decay or 0.0] * len(places), strict=True)
        ),
        "moments": [group(zip(places, moment, strict=True)) for moment in optimizer.state],
    }


def fits_version_1(optimizer: SGD | Adam) -> bool:
    """A reader of version 1 knows no AdamW and no schedule, and would drop `clip` without a word."""
    return type(optimizer) is not AdamW and optimizer.clip is None and not callable(optimizer.lr)


def load_optimizer(path: PathLike, model: Module, *, lr: Rate | None = None) -> SGD | Adam:
    """The optimiser that was saved with a model, attached to that model as `load` returned it.

    A file cannot hold a function, so a schedule must be given again as `lr`, which also replaces a saved rate.
    """
    with collector_paused(), reading(path) as document:
        require("optimizer" in document, "it holds no optimiser; use save(model, path, optimizer=...)")
        entry = field(document, "optimizer", dict)
        require(field(entry, "type", str) in _OPTIMIZERS, f"its optimiser type {entry['type']!r:.40} is unknown")
        decays = ungroup(field(entry, "weight_decay", dict), "weight_decay")  # which also tells which are trained
        trained = [(place, p) for place, p in Search(model).trained.with_places() if has(decays, place)]
        require(len(trained) == size(decays), "its optimiser has parameters that the model lacks")
        places = [place for place, _ in trained]
        moments = [_moment(groups, places) for groups in field(entry, "moments", list)]

        optimizer = _build(entry, [p for _, p in trained], _column(decays, places), lr)
        is_sgd = type(optimizer) is SGD  # which keeps its velocity after its momentum has been set to 0
        require(len(moments) in {len(optimizer.state), 1 if is_sgd else 2}, "it has the wrong moments")
        optimizer.steps = count(entry, "steps", least=0)
        optimizer.state = moments
        return optimizer


def _build(entry: dict[str, Any], params: list[Value], decays: list[float], lr: Rate | None) -> SGD | Adam:
    advice = "its lr was a function, which a file cannot hold; give it again, as load_optimizer(path, model, lr=...)"
    require(lr is not None or entry.get("lr", 0) is not None, advice)
    kind, settings = _OPTIMIZERS[entry["type"]]
    try:
        options: dict[str, Any] = {name: tuple(v) if isinstance(v := entry[name], list) else v for name in settings}
        options |= {"clip": entry.get("clip"), "lr": options["lr"] if lr is None else lr}
        optimizer: SGD | Adam = kind(params, weight_decay=decays[0] if len(set(decays)) == 1 else decays, **options)
    except (KeyError, TypeError, ValueError) as error:
        raise LoadError(f"its optimiser has a missing or bad setting: {error}") from None
    return optimizer


def _moment(groups: Any, places: list[Place]) -> "array[float]":
    require(isinstance(groups, dict), "its 'moments' is missing or malformed")
    table = ungroup(groups, "moments")
    if size(table) == len(places):
        with suppress(KeyError):
            return array("d", _column(table, places))
    raise LoadError("its moments do not match")


def _column(table: Table, places: list[Place]) -> list[float]:
    return [table[path][index] for path, index in places]
