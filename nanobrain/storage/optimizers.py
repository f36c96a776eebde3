"""An optimiser's entry in a model file."""

from array import array
from typing import Any

from ..files import PathLike
from ..nn.module import Module
from ..nn.optim import SGD, Adam, AdamW, Rate, is_stock_optimizer
from ..nn.places import Place
from ..nn.search import Search
from .document import LoadError, count, field, group, reading, require, ungroup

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
    named = dict(Search(model).trained.with_places())
    with reading(path) as document:
        require("optimizer" in document, "it holds no optimiser; use save(model, path, optimizer=...)")
        entry = field(document, "optimizer", dict)
        require(field(entry, "type", str) in _OPTIMIZERS, f"its optimiser type {entry['type']!r:.40} is unknown")
        kind, settings = _OPTIMIZERS[entry["type"]]
        decays = ungroup(entry, "weight_decay")
        require(decays.keys() <= named.keys(), "its optimiser has parameters that the model lacks")
        names = [name for name in named if name in decays]
        moments = [ungroup({"moments": moment}, "moments") for moment in field(entry, "moments", list)]
        require(all(moment.keys() == decays.keys() for moment in moments), "its moments do not match")
        decay = [decays[name] for name in names]
        advice = (
            "its lr was a function, which a file cannot hold; give it again, as load_optimizer(path, model, lr=...)"
        )
        require(lr is not None or entry.get("lr", 0) is not None, advice)
        try:
            options: dict[str, Any] = {name: tuple(v) if isinstance(v := entry[name], list) else v for name in settings}
            options |= {"clip": entry.get("clip"), "lr": options["lr"] if lr is None else lr}
            optimizer: SGD | Adam = kind(
                [named[name] for name in names], weight_decay=decay if len(set(decay)) != 1 else decay[0], **options
            )
        except (KeyError, TypeError, ValueError) as error:
            raise LoadError(f"its optimiser has a missing or bad setting: {error}") from None
        require(len(moments) in {len(optimizer.state), 1 if kind is SGD else 2}, "it has the wrong moments")
        optimizer.steps = count(entry, "steps", least=0)
        optimizer.state = [array("d", [moment[name] for name in names]) for moment in moments]
        return optimizer
