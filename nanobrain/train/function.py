"""`compile`: a Python function of Values as a fast function of numbers, with its derivatives."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arguments import Array
from ..compiler import goals
from ..compiler.graph import Graph
from ..compiler.listing import listing
from ..compiler.lowering import lower
from ..compiler.program import Program
from ..compiler.weights import Weights
from ..core import bulk
from ..core.arrays import value_array
from ..core.calls import Dice, Occasion
from ..core.graph import collector_paused
from ..core.printing import legible
from ..nn.layers import as_row
from ..runtime.evaluator import Evaluator, Rows
from ..runtime.machine import Table
from ..runtime.target import vector_length
from ..runtime.trainer import Trainer
from ..tracing.obstacle import NotReplayable
from ..tracing.trace import Trace
from ..tracing.watch import Watch
from .choice import precision_of
from .columns import in_fitted_order
from .data import as_points

CALLS = 10_000  # a guess at how often it will be called, which decides how much to spend on fusing its steps
MOST_LENGTHS = 64  # the compiled forms to keep


def compile(f: Callable[[Any], Any], *, precision: str = "float64") -> "Compiled":
    """Compile f, which takes one sequence of Values and returns a Value or several.

    Leaf Values that f closes over are read afresh at each call. If anything else that it reaches has changed,
    it is traced again.
    """
    return Compiled(f, precision)


class Compiled:
    """A compiled function. Each method takes one point, or a 2-D batch with a point in each row."""

    def __init__(self, f: Callable[[Any], Any], precision: str) -> None:
        if not callable(f):
            raise TypeError(f"compile takes a function or a model, got {type(f).__name__}")
        self._f, self._dtype = f, precision_of(precision)
        self._watch: Watch | None = None
        self._forms: dict[int, _Form] = {}  # by the length of a point
        self._lock = threading.RLock()

    def __call__(self, x: Any) -> Any:
        """f(x): a float or an array, with one more axis in front for a batch."""
        form, points, single = self._form(x)
        out = self._checked(form, points, form.run(goals.values, points)).reshape(len(points), *form.trace.shape)
        return out if not single else out[0] if out.ndim > 1 else float(out[0])

    def value_and_grad(self, x: Any) -> tuple[Any, Array]:
        """f(x) and its gradient, as `scipy.optimize.minimize(..., jac=True)` wants them."""
        form, points, single = self._form(x)
        form.require_one_output("value_and_grad", "; use jacobian")
        out = self._checked(form, points, form.run(goals.value_and_gradient, points))
        return (float(out[0, 0]), out[0, 1:]) if single else (out[:, 0], out[:, 1:])

    def jacobian(self, x: Any) -> Array:
        """The derivative of each output (first axes) by each input (last axis)."""
        form, points, single = self._form(x)
        (count, n), n_outputs = points.shape, len(form.trace.outputs)
        # Each sample carries one direction, so go forward if there are fewer inputs, else in reverse.
        goal, directions = (goals.jacobian_columns, n) if n <= n_outputs else (goals.jacobian_rows, n_outputs)
        if form.trace.draws:  # all the directions of a point must see the same draws
            key = Dice().key(0)
            each = [
                form.run(goal, points, np.tile(seed, (count, 1)), lambda: key)
                for seed in np.eye(directions, dtype=self._dtype)
            ]
            out = np.stack(each, axis=1).reshape(count * directions, -1)
        else:
            seeds = np.tile(np.eye(directions, dtype=self._dtype), (count, 1))
            out = form.run(goal, np.repeat(points, directions, axis=0), seeds)
        slopes: Array = self._checked(form, np.repeat(points, directions, axis=0), out).reshape(count, directions, -1)
        slopes = (slopes.transpose(0, 2, 1) if directions == n else slopes).reshape(count, *form.trace.shape, n)
        return slopes[0] if single else slopes

    def backward(self, rows: Any) -> float:
        """The mean of f over the rows. Its gradient is added to the `.grad` of the leaves that f uses."""
        batches = _by_length(rows)
        count, mean, gradients = sum(len(batch) for batch in batches) if len(batches) > 1 else 0, 0.0, []
        with self._lock:
            for batch in batches:
                form, points, _ = self._form(batch)
                form.require_one_output("backward", "; return one loss")
                trainer = form.trainer(len(points))
                loss = trainer.differentiate_rows(points, 1 / (count or len(points)), _new_key)
                if loss != loss and form.trace.ranges:
                    self._checked(form, points, form.run(goals.values, points))
                mean += loss / (count or len(points))
                gradients.append((trainer.table.weights.trained, trainer.gradient()))
        for leaves, gradient in gradients:
            bulk.add_to_grads(leaves, gradient)
        return mean

    def __repr__(self) -> str:
        title = f"compiled {getattr(self._f, '__name__', type(self._f).__name__)}"
        if not self._forms or self._watch is None:
            return f"{title}: call it once, so that it knows the length of x, to see its program"
        return legible(f"{title}\n{listing([*self._forms.values()][-1].trace, self._watch.modules)}")

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process compiles it afresh."""
        return Compiled, (self._f, self._dtype.name)

    def _form(self, x: Any) -> tuple["_Form", Array, bool]:
        points, single = as_points(in_fitted_order(self._f, x, "x"), self._dtype)
        with self._lock:
            if self._watch is None or self._watch.is_stale():
                self._watch, self._forms = Watch({"": self._f}, trusting=True), {}
            form = self._forms.get(points.shape[1])
            if form is None:
                if self._watch.obstacle:
                    raise NotReplayable(str(self._watch.obstacle))
                trace = self._watch.trace(lambda: self._trace(points[0]))
                self._watch.confirm(trace, lambda: self._trace(points[-1]))
                if len(self._forms) == MOST_LENGTHS:
                    del self._forms[next(iter(self._forms))]
                form = self._forms[points.shape[1]] = _Form(trace, self._dtype)
        return form, points, single

    def _trace(self, point: Array) -> Trace:
        """A model gets a list, as in `fit`. A function gets an array, as from SciPy."""
        trace = Trace([x := as_row(point)], Occasion(Dice(0), 0, 0, is_training=True))
        trace.run(self._f, x if hasattr(self._f, "parameters") else value_array(x))
        return trace

    def _checked(self, form: "_Form", points: Array, out: Array) -> Array:
        """The results without their last column, which, if there are demands, is nan for a point that breaks one."""
        if not form.is_guarded:
            return out
        for point in points[np.isnan(out[:, -1])]:
            raise NotReplayable(str(self._trace(point).obstacle or "an index or a target is out of range"))
        return out[:, :-1]


class _Form:
    """The programs for points of one length, each made when it is first needed."""

    def __init__(self, trace: Trace, dtype: np.dtype[Any]) -> None:
        self.trace, self._dtype = trace, dtype
        self.is_guarded = False
        self._forward: tuple[Program, Table] | None = None
        self._evaluators: dict[Any, Evaluator] = {}
        self._training: Program | None = None
        self._trainers: dict[int, Trainer] = {}
        self._lock = threading.Lock()

    def require_one_output(self, method: str, advice: str) -> None:
        if len(self.trace.outputs) != 1:
            raise ValueError(f"{method} needs one output, but f has {len(self.trace.outputs)}{advice}")

    def run(self, goal: Callable[[Program], Program], points: Array, y: Array | None = None, key: Any = None) -> Array:
        evaluator = self._evaluators.get(goal) or self._evaluator(goal)
        evaluator.table.read()
        return evaluator(Rows(points), None if y is None else Rows(y), None, key or _new_key)

    def trainer(self, batch: int) -> Trainer:
        size = batch.bit_length()  # one machine serves batches of about one size
        if size not in self._trainers:
            with collector_paused():
                if self._training is None:
                    graph = Graph(self.trace)
                    weights = Weights(graph.distinct_leaves(), vector_length(self._dtype.itemsize))
                    self._training = goals.training(lower(graph, weights))
                self._trainers[size] = Trainer(
                    self._training, self._dtype, batch, batch * CALLS, is_ragged=False, is_stepwise=True
                )
        self._trainers[size].table.read()
        return self._trainers[size]

    @collector_paused()
    def _evaluator(self, goal: Callable[[Program], Program]) -> Evaluator:
        with self._lock:
            if self._forward is None:
                program = lower(Graph(self.trace), Weights([], vector_length(self._dtype.itemsize)))
                self._forward = program, Table(program.weights, self._dtype)
                self.is_guarded = program.guard is not None
            self._evaluators[goal] = Evaluator(goal(self._forward[0]), self._forward[1], CALLS)
            return self._evaluators[goal]


def _new_key() -> int:
    return int(Dice().key(0))


def _by_length(rows: Any) -> list[Any]:
    """A list of rows of different lengths as several batches. Anything else is one."""
    if not isinstance(rows, list | tuple) or not all(hasattr(row, "__len__") for row in rows) or not rows:
        return [rows]
    batches: dict[int, list[Any]] = {}
    for row in rows:
        batches.setdefault(len(row), []).append(row)
    return list(batches.values())
