"""SGD and Adam. Each update rule is written once, and runs on floats here and as machine code in `fit`."""

import math
from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..core.ieee import is_real, real
from ..core.numberlike import NO_GRAD
from ..core.ops import div, power, sqrt
from ..core.sequences import listed
from ..core.value import Value

Update = Callable[..., tuple[Any, ...]]


class Optimizer:
    """What SGD and Adam share. An optimiser of your own needs only a `.step()` method."""

    def __init__(self, params: Iterable[Value], lr: float, weight_decay: float | Sequence[float], moments: int) -> None:
        if hasattr(params, "parameters"):
            raise TypeError("an optimiser takes model.parameters(), not the model")
        self.params: list[Value] = list(listed(params, "an optimiser"))
        if not all(isinstance(p, Value) and not p.inputs for p in self.params):
            raise TypeError("an optimiser takes leaf Values, such as model.parameters()")
        if len(set(self.params)) < len(self.params):
            raise ValueError("a parameter is listed twice, so it would take two steps; list each once")
        self.lr, self.weight_decay = lr, weight_decay
        self.steps = 0
        self.state = [array("d", [0.0]) * len(self.params) for _ in range(moments)]
        self._settings()
        self._decays()

    def step(self) -> None:
        """Move every parameter by one step, using its `.grad`."""
        self._commit(*self._propose())

    def zero_grad(self) -> None:
        """Clear every parameter's gradient."""
        for p in self.params:
            p.grad = NO_GRAD

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.params):,} parameters, lr={self.lr}, {self.steps:,} steps taken)"

    def _settings(self) -> tuple[float, ...]:
        """The numbers that `_rule` takes after t. They are checked at each use, as they are writable."""
        return (_within("lr", self.lr),)

    def _rule(self, t: Any, *settings: Any) -> Update:
        """The function (w, g, *moments) -> (w, *moments) for step t, counted from 1."""
        raise NotImplementedError

    def _decays(self) -> list[float]:
        """Each parameter's weight decay, or an empty list if there is none."""
        decay: Any = self.weight_decay
        if is_real(decay):
            return [_within("weight_decay", decay)] * len(self.params) if decay else []
        if len(decay) != len(self.params):
            raise ValueError(f"weight_decay has {len(decay)} numbers for {len(self.params)} parameters")
        for distinct in set(decay):
            _within("weight_decay", distinct)
        return list(map(float, decay))

    def _update(self, decayed: bool, t: Any, *settings: Any) -> Update:
        """The rule, with the parameter's weight decay as a last argument if there is any."""
        rule = self._rule(t, *settings)
        return (lambda w, g, *rest: rule(w, g + rest[-1] * w, *rest[:-1])) if decayed else rule

    def _propose(self) -> list[Sequence[float]]:
        """The weights and each moment after the next step."""
        decays = self._decays()
        update = self._update(bool(decays), self.steps + 1.0, *self._settings())
        columns = [[p.data for p in self.params], [float(p.grad) for p in self.params], *self.state]
        return list(zip(*map(update, *columns, *([decays] if decays else [])), strict=True))

    def _commit(self, weights: Sequence[float], *state: Sequence[float], steps: int = 1) -> None:
        for p, w in zip(self.params, weights, strict=True):
            p.data = w
        self.state = [array("d", moment) for moment in state]
        self.steps += steps


class SGD(Optimizer):
    """Gradient descent, w ← w − lr·g, with PyTorch's momentum and weight decay.

    `weight_decay` is one number, or one for each parameter.
    """

    def __init__(
        self,
        params: Iterable[Value],
        lr: float,
        momentum: float = 0,
        *,  # PyTorch has `dampening` next
        weight_decay: float | Sequence[float] = 0,
        nesterov: bool = False,
    ) -> None:
        self.momentum, self.nesterov = momentum, nesterov
        super().__init__(params, lr, weight_decay, moments=0)

    def _settings(self) -> tuple[float, ...]:
        if self.momentum and not self.state:  # plain descent keeps no velocity
            self.state = [array("d", [0.0]) * len(self.params)]
        return *super()._settings(), _within("momentum", self.momentum)

    def _rule(self, t: Any, *settings: Any) -> Update:
        lr, momentum = settings

        def plain(w: Any, g: Any) -> tuple[Any, ...]:
            return (w - lr * g,)

        def with_momentum(w: Any, g: Any, velocity: Any) -> tuple[Any, ...]:
            velocity = momentum * velocity + g
            return w - lr * (g + momentum * velocity if self.nesterov else velocity), velocity

        return with_momentum if self.state else plain


class Adam(Optimizer):
    """Adam, with PyTorch's numbers. `weight_decay` is one number, or one for each parameter."""

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float | Sequence[float] = 0,
    ) -> None:
        self.betas, self.eps = betas, eps
        super().__init__(params, lr, weight_decay, moments=2)

    def _settings(self) -> tuple[float, ...]:
        if len(self.betas) != 2 or not _within("eps", self.eps):
            raise ValueError(f"Adam needs two betas and an eps above 0, got {self.betas} and {self.eps}")
        return *super()._settings(), *(_within("betas", beta, below=1) for beta in self.betas), real(self.eps)

    def _rule(self, t: Any, *settings: Any) -> Update:
        lr, beta1, beta2, eps = settings
        # Both moments start at 0, so early on they are too small by these factors.
        rate = div(lr, 1 - power(beta1, t))
        unbias = div(1.0, sqrt(1 - power(beta2, t)))

        def update(w: Any, g: Any, m: Any, v: Any) -> tuple[Any, ...]:
            m = beta1 * m + (1 - beta1) * g
            v = beta2 * v + (1 - beta2) * g * g
            return w - rate * m / (sqrt(v) * unbias + eps), m, v

        return update


def is_stock_optimizer(optimizer: Any) -> bool:
    """Whether it is SGD or Adam unchanged, so that its rule says all there is to say about its step."""
    return type(optimizer) in (SGD, Adam) and "step" not in vars(optimizer)


def _within(name: str, number: Any, below: float = math.inf) -> float:
    if not is_real(number) or not 0 <= number < below:
        raise ValueError(f"{name} must be a number from 0 to below {below}, got {number!r}")
    return real(number)
