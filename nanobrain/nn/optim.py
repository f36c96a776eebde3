"""SGD, Adam and AdamW. Each update rule is written once. It runs on floats, on arrays, and as machine code in `fit`."""

import math
from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..core import bulk, ieee
from ..core.ieee import is_real, real
from ..core.sequences import listed
from ..core.value import Value

Rate = float | Callable[[int], float]
Decay = float | Sequence[float]
Column = Sequence[float]  # a number for each parameter

FEW = 40  # for fewer parameters than this, a loop is quicker than NumPy


class Optimizer:
    """What the built-in optimisers share. An optimiser of your own needs only a `.step()` method."""

    def __init__(
        self, params: Iterable[Value], lr: Rate, weight_decay: Decay, clip: float | None, moments: int
    ) -> None:
        if hasattr(params, "parameters"):
            raise TypeError("an optimiser takes model.parameters(), not the model")
        self.params: list[Value] = list(listed(params, "an optimiser"))
        if [p for p in self.params if not isinstance(p, Value) or p.inputs]:
            raise TypeError("an optimiser takes leaf Values, such as model.parameters()")
        if len({p.serial for p in self.params}) < len(self.params):
            raise ValueError("a parameter is listed twice, so it would take two steps; list each once")
        self.lr, self.weight_decay, self.clip = lr, weight_decay, clip
        self.steps = 0
        self._decays: tuple[list[float], Column] = [], array("d")
        self.state = [array("d", [0.0]) * len(self.params) for _ in range(moments)]
        self.check()

    def step(self) -> None:
        """Move every parameter by one step, using its `.grad`."""
        self.commit(*self.propose())

    def zero_grad(self) -> None:
        """Clear every parameter's gradient."""
        bulk.clear_grads(self.params)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.params):,} parameters, lr={self.lr}, {self.steps:,} steps taken)"

    # ---- The rest is what `fit` and `save` need.

    def coefficients(self, lr: Any, t: Any) -> tuple[Any, ...]:
        """The numbers that all the parameters share at step t, counted from 1. lr and t may be arrays."""
        raise NotImplementedError

    def rule(self, sqrt: Any, shared: Sequence[Any], decay: Any, w: Any, g: Any, *moments: Any) -> tuple[Any, ...]:
        """The new weight and moments. `shared` are the coefficients, and `decay` is None if there is none."""
        raise NotImplementedError

    def check(self) -> None:
        """The settings are writable, so they are checked at each use."""
        if not callable(self.lr):
            _within("lr", self.lr)
        if self.clip is not None and not _within("clip", self.clip):
            raise ValueError("clip must be above 0, or None")
        self.decay()

    def rate(self, steps: int) -> float:
        """The learning rate once this many steps have been taken."""
        return _within(f"lr({steps})", self.lr(steps)) if callable(self.lr) else real(self.lr)

    def decay(self) -> float | Column | None:
        """The weight decay, checked: one number, one for each parameter, or None for none."""
        decay: Any = self.weight_decay
        if is_real(decay):
            return _within("weight_decay", decay) or None
        if len(decay) != len(self.params):
            raise ValueError(f"weight_decay has {len(decay)} numbers for {len(self.params)} parameters")
        if (numbers := list(decay)) != self._decays[0]:  # far quicker than checking them at every step
            for distinct in set(numbers):
                _within("weight_decay", distinct)
            self._decays = numbers, array("d", numbers)
        return self._decays[1]

    def propose(self) -> Sequence[Column]:
        """The weights and each moment after the next step."""
        self.check()
        shared, decay = self.coefficients(self.rate(self.steps), self.steps + 1.0), self.decay()
        weights, grads = bulk.read_data(self.params), bulk.read_grads(self.params)
        scale = 1.0 if self.clip is None else clip_factor(math.hypot(*grads), real(self.clip), min)
        if len(self.params) < FEW:
            decays = decay if isinstance(decay, array) else [decay] * len(weights)
            columns = zip(decays, weights, [g * scale for g in grads], *self.state, strict=True)
            return list(zip(*[self.rule(ieee.sqrt, shared, *numbers) for numbers in columns], strict=True))

        import numpy as np

        with np.errstate(all="ignore"):
            w, g, *moments = (np.frombuffer(column) for column in (weights, grads, *self.state))
            each = np.frombuffer(decay) if isinstance(decay, array) else decay
            results = self.rule(np.sqrt, shared, each, w, g if scale == 1 else g * scale, *moments)
        return [array("d", result.tobytes()) for result in results]

    def commit(self, *columns: Column, steps: int = 1) -> None:
        """Take the weights and the moments that were proposed."""
        weights, *moments = [c if isinstance(c, array) else array("d", c) for c in columns] or [array("d")]
        bulk.write_data(self.params, weights)
        self.state = moments
        self.steps += steps


class SGD(Optimizer):
    """Gradient descent, w ← w − lr·g, with PyTorch's momentum and weight decay.

    `lr` is a number, or a function of the steps taken. `weight_decay` is one number, or one for each parameter.
    `clip` scales the gradient down to that norm.
    """

    def __init__(
        self,
        params: Iterable[Value],
        lr: Rate,
        momentum: float = 0,
        *,  # PyTorch has `dampening` next
        weight_decay: Decay = 0,
        nesterov: bool = False,
        clip: float | None = None,
    ) -> None:
        self.momentum, self.nesterov = momentum, nesterov
        super().__init__(params, lr, weight_decay, clip, moments=0)

    def check(self) -> None:
        super().check()
        if _within("momentum", self.momentum) and not self.state:  # plain descent keeps no velocity
            self.state = [array("d", [0.0]) * len(self.params)]

    def coefficients(self, lr: Any, t: Any) -> tuple[Any, ...]:
        return lr, real(self.momentum)

    def rule(self, sqrt: Any, shared: Sequence[Any], decay: Any, w: Any, g: Any, *moments: Any) -> tuple[Any, ...]:
        lr, momentum = shared
        g = g if decay is None else g + decay * w
        if not moments:
            return (w - lr * g,)
        velocity = momentum * moments[0] + g
        return w - lr * (g + momentum * velocity if self.nesterov else velocity), velocity


class Adam(Optimizer):
    """Adam, with PyTorch's numbers. `lr`, `weight_decay` and `clip` are as for SGD."""

    def __init__(
        self,
        params: Iterable[Value],
        lr: Rate = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: Decay = 0,
        *,
        clip: float | None = None,
    ) -> None:
        self.betas, self.eps = betas, eps
        super().__init__(params, lr, weight_decay, clip, moments=2)

    def check(self) -> None:
        super().check()
        if len(self.betas) != 2 or not _within("eps", self.eps):
            raise ValueError(f"Adam needs two betas and an eps above 0, got {self.betas} and {self.eps}")
        for beta in self.betas:
            _within("betas", beta, below=1)

    def coefficients(self, lr: Any, t: Any) -> tuple[Any, ...]:
        beta1, beta2 = map(real, self.betas)
        # Both moments start at 0, so early on they are too small. These two factors make up for that.
        rate, unbias = lr / (1 - beta1**t), (1 - beta2**t) ** -0.5
        return lr, rate, unbias, beta1, 1 - beta1, beta2, 1 - beta2, real(self.eps)

    def rule(self, sqrt: Any, shared: Sequence[Any], decay: Any, w: Any, g: Any, *moments: Any) -> tuple[Any, ...]:
        _, rate, unbias, beta1, share1, beta2, share2, eps = shared
        g = g if decay is None else g + decay * w
        m = beta1 * moments[0] + share1 * g
        v = beta2 * moments[1] + share2 * g * g
        return w - rate * m / (sqrt(v) * unbias + eps), m, v


class AdamW(Adam):
    """Adam whose weight decay shrinks the weights directly, not through the gradient. It has PyTorch's numbers."""

    def __init__(
        self,
        params: Iterable[Value],
        lr: Rate = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: Decay = 1e-2,
        *,
        clip: float | None = None,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, clip=clip)

    def rule(self, sqrt: Any, shared: Sequence[Any], decay: Any, w: Any, g: Any, *moments: Any) -> tuple[Any, ...]:
        lr = shared[0]
        return super().rule(sqrt, shared, None, w if decay is None else w * (1 - lr * decay), g, *moments)


def clip_factor(norm: Any, clip: Any, minimum: Any) -> Any:
    """What a gradient of this norm is multiplied by, as in PyTorch's `clip_grad_norm_`."""
    return minimum(clip / (norm + 1e-6), 1.0)


def is_stock_optimizer(optimizer: Any) -> bool:
    """Whether it is one of these three unchanged, so that its rule says all there is to say about its step."""
    return type(optimizer) in (SGD, Adam, AdamW) and {"step", "zero_grad"}.isdisjoint(vars(optimizer))


def _within(name: str, number: Any, below: float = math.inf) -> float:
    if not (type(number) is float or is_real(number)) or not 0 <= number < below:
        raise ValueError(f"{name} must be a number from 0 to below {below}, got {number!r}")
    return float(number)
