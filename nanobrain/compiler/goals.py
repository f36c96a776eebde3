"""The finished programs: a forward pass, extended for one purpose.

If there is a guard, it is added to a loss, or stored as a last column.
"""

from itertools import dropwhile

from ..core import ops
from .addresses import TRAINED, array_of
from .derivatives import Backward, Forward
from .products import Product
from .program import Program
from .steps import Dot, Load, Map, Seed, Store

_KINKS = (ops.abs_, ops.relu, ops.leaky, ops.maximum, ops.minimum, ops.clip)


def values(forward: Program) -> Program:
    """Stores each sample's outputs."""
    return _storing(forward.fork(), forward.outputs)


def training(forward: Program) -> Program:
    """Adds up the one output, and adds its mean gradient to that of the trained weights."""
    program = forward.fork()
    loss = program.gather(program.outputs, True)
    checked = loss if program.guard is None else program.sum([(loss.start, program.guard)], True)
    backward = Backward(program, [TRAINED])
    backward.scatter(zip(loss, program.emit(Seed(program.new(1, True), checked)), strict=True))
    backward.run()
    program.prune()
    return program


def value_and_gradient(forward: Program) -> Program:
    """Stores each sample's one output, and its gradient by the inputs."""
    program = forward.fork()
    return _storing(program, [*program.outputs, *_by_inputs(program, program.gather(program.numbers([1.0]), True))])


def jacobian_rows(forward: Program) -> Program:
    """Reads a weight for each output from y, and stores the gradient of their weighted sum by the inputs."""
    program = _for_slopes_alone(forward)
    return _storing(program, list(_by_inputs(program, program.emit(Load(program.new(len(program.outputs), True), 1)))))


def jacobian_columns(forward: Program) -> Program:
    """Reads a rate for each input from y, and stores those of the outputs."""
    program = _for_slopes_alone(forward)
    x = program.inputs[0]
    rates = Forward(program, x, program.emit(Load(program.new(len(x), True), 1)))
    (zero,) = program.zeros(1, True)
    return _storing(program, [rates.of_row(row) or zero for row in program.outputs])


def _for_slopes_alone(forward: Program) -> Program:
    """A kink has a finite slope at nan. With no values stored, that would hide a 0 × inf in a product of `grad`'s."""
    program = forward.fork()
    later = dropwhile(lambda step: not (isinstance(step, Product | Dot) and step.chained), program.steps)
    program.needs_care |= any(isinstance(step, Map) and step.rule and step.rule.op in _KINKS for step in later)
    return program


def _by_inputs(program: Program, seeds: range) -> range:
    backward = Backward(program, [array_of(program.inputs[0].start)])
    backward.scatter(zip(program.outputs, seeds, strict=True))
    backward.run()
    return backward.gradient(program.inputs[0])


def _storing(program: Program, rows: list[int]) -> Program:
    program.emit(Store(program.gather(rows if program.guard is None else [*rows, program.guard], True)))
    program.prune()
    return program
