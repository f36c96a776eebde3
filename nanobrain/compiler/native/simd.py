"""Writing vector code. Arithmetic on a `Vec` computes nothing: it appends an instruction to an LLVM function."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

I32, I64 = ir.IntType(32), ir.IntType(64)
REALS = {"float64": ir.DoubleType(), "float32": ir.FloatType()}


def _operator(on_floats: str, on_integers: str = "", reflected: bool = False) -> Callable[[Vec, Any], Vec]:
    def method(a: Vec, b: Any) -> Vec:
        x, y = (a.like(b), a) if reflected else (a, a.like(b))
        return Vec(a.builder, getattr(a.builder, on_floats if a.is_float else on_integers)(x.value, y.value))

    return method


def _comparison(symbol: str) -> Callable[[Vec, Any], Vec]:
    def method(a: Vec, b: Any) -> Vec:
        compare = a.builder.fcmp_ordered if a.is_float else a.builder.icmp_signed
        return Vec(a.builder, compare(symbol, a.value, a.like(b).value))

    return method


class Vec:
    """A vector of floats, integers or truth values in a function under construction."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value
        self.element, self.count = value.type.element, value.type.count
        self.is_float = not isinstance(self.element, ir.IntType)
        self.bits = (64 if self.element == REALS["float64"] else 32) if self.is_float else self.element.width

    __add__ = __radd__ = _operator("fadd", "add")
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", reflected=True)
    __truediv__ = _operator("fdiv")
    __and__, __or__, __xor__ = _operator("", "and_"), _operator("", "or_"), _operator("", "xor")
    __lshift__, __rshift__ = _operator("", "shl"), _operator("", "ashr")
    __lt__, __le__, __gt__, equals = _comparison("<"), _comparison("<="), _comparison(">"), _comparison("==")

    def __neg__(self) -> Vec:
        return Vec(self.builder, self.builder.fneg(self.value))

    def __abs__(self) -> Vec:
        return self.call("fabs")

    def like(self, x: Any) -> Vec:
        """A number as a vector of this one's type."""
        return x if isinstance(x, Vec) else constant(self.builder, self.element, [x] * self.count)

    def call(self, name: str, *others: Any) -> Vec:
        """One of LLVM's functions whose arguments and result have this one's type."""
        args = [self.value, *(self.like(x).value for x in others)]
        return Vec(self.builder, self._intrinsic(name, self.value.type, args))

    def times_plus(self, factor: Any, term: Any) -> Vec:
        return self.call("fmuladd", factor, term)

    def choose(self, yes: Any, no: Any) -> Vec:
        """Lane by lane, `yes if self else no`. One of the two may be a number."""
        model = yes if isinstance(yes, Vec) else no
        return Vec(self.builder, self.builder.select(self.value, model.like(yes).value, model.like(no).value))

    def is_nan(self) -> Vec:
        return Vec(self.builder, self.builder.fcmp_unordered("uno", self.value, self.value))

    def any(self) -> Any:
        return self._intrinsic("vector.reduce.or", self.element, [self.value])

    def total(self) -> Any:
        """The sum of the lanes, added pairwise."""
        v = self
        while v.count > 1:
            v = v.pick(range(v.count // 2)) + v.pick(range(v.count // 2, v.count))
        return self.builder.extract_element(v.value, I32(0))

    def pick(self, lanes: Any, other: Vec | None = None) -> Vec:
        """The given lanes of this vector followed by the other."""
        mask = constant(self.builder, I32, list(lanes))
        return Vec(self.builder, self.builder.shuffle_vector(self.value, (other or self).value, mask.value))

    def cast(self, how: str, element: Any) -> Vec:
        return Vec(self.builder, getattr(self.builder, how)(self.value, ir.VectorType(element, self.count)))

    def to_precision(self, element: Any) -> Vec:
        return self if element == self.element else self.cast("fptrunc" if self.bits == 64 else "fpext", element)

    def reinterpret(self) -> Vec:
        """The same bits as integers, or back as floats."""
        return self.cast("bitcast", ir.IntType(self.bits) if self.is_float else REALS[f"float{self.bits}"])

    def store(self, pointer: Any) -> None:
        self.builder.store(self.value, self.builder.bitcast(pointer, self.value.type.as_pointer()), align=1)

    def _intrinsic(self, name: str, result: Any, args: list[Any]) -> Any:
        name = f"llvm.{name}.v{self.count}{'f' if self.is_float else 'i'}{self.bits}"
        module = self.builder.module
        signature = ir.FunctionType(result, [arg.type for arg in args])
        return self.builder.call(module.globals.get(name) or ir.Function(module, signature, name), args)


def constant(builder: Any, element: Any, lanes: list[Any]) -> Vec:
    return Vec(builder, ir.Constant(ir.VectorType(element, len(lanes)), [element(x) for x in lanes]))


def load(builder: Any, pointer: Any, count: int) -> Vec:
    vector = ir.VectorType(pointer.type.pointee, count)
    return Vec(builder, builder.load(builder.bitcast(pointer, vector.as_pointer()), align=1))


def splat(builder: Any, scalar: Any, count: int) -> Vec:
    """A vector with the scalar in every lane."""
    blank = ir.Constant(ir.VectorType(scalar.type, 1), ir.Undefined)
    return Vec(builder, builder.insert_element(blank, scalar, I32(0))).pick([0] * count)


def at(builder: Any, pointer: Any, offset: Any) -> Any:
    """pointer + offset, counted in elements."""
    return builder.gep(pointer, [I64(offset) if isinstance(offset, int) else offset])


@contextmanager
def loop(builder: Any, start: Any, stop: Any, step: int, carried: list[Vec] | None = None) -> Iterator[Any]:
    """`for i in range(start, stop, step)`, for a range that is not empty.

    The body replaces the items of `carried` to hand them to the next round, and finally to the code after.
    """
    carried = [] if carried is None else carried
    before, body, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(body)
    builder.position_at_end(body)
    initial = [start, *(v.value for v in carried)]
    i, *variables = [builder.phi(value.type) for value in initial]
    carried[:] = [Vec(builder, variable) for variable in variables]
    yield i
    following = builder.add(i, I64(step))
    for variable, first, then in zip([i, *variables], initial, [following, *(v.value for v in carried)], strict=True):
        variable.add_incoming(first, before)
        variable.add_incoming(then, builder.block)
    builder.cbranch(builder.icmp_signed("<", following, stop), body, after)
    builder.position_at_end(after)


def cases(builder: Any, selector: Any, choices: dict[Any, int], otherwise: Any = None) -> Iterator[Any]:
    """A jump table. The body of `for choice in cases(...)` is written once for each choice."""
    impossible, after = builder.append_basic_block(), builder.append_basic_block()
    switch = builder.switch(selector, otherwise or impossible)
    builder.position_at_end(impossible)
    builder.unreachable()
    for choice, number in choices.items():
        block = builder.append_basic_block()
        switch.add_case(selector.type(number), block)
        builder.position_at_end(block)
        yield choice
        builder.branch(after)
    builder.position_at_end(after)
