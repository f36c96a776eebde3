"""A small language for writing machine code. Arithmetic on these objects computes nothing: it appends an instruction
to the LLVM function that is being written, and a `for` over `loop` runs its body once, to write it.

One thread writes at a time: cache.py sees to that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from llvmlite import ir

from ..target import processor

I32, I64, DOUBLE, FLOAT = ir.IntType(32), ir.IntType(64), ir.DoubleType(), ir.FloatType()
_builders: list[Any] = []


def builder() -> Any:
    return _builders[-1]


def _arithmetic(instruction: str, reflected: bool = False) -> Callable[[Int, Any], Int]:
    def method(a: Int, b: Any) -> Int:
        x, y = (as_int(b), a) if reflected else (a, as_int(b))
        return Int(getattr(builder(), instruction)(x.value, y.value))

    return method


def _comparison(symbol: str) -> Callable[[Int, Any], Int]:
    return lambda a, b: Int(builder().icmp_signed(symbol, a.value, as_int(b).value))


class Int:
    """A 64-bit integer that is not negative where it is divided or shifted, or a truth value."""

    def __init__(self, value: Any) -> None:
        self.value = value

    __add__ = __radd__ = _arithmetic("add")
    __mul__ = __rmul__ = _arithmetic("mul")
    __sub__, __rsub__ = _arithmetic("sub"), _arithmetic("sub", reflected=True)
    __floordiv__, __rfloordiv__ = _arithmetic("udiv"), _arithmetic("udiv", reflected=True)
    __mod__, __rshift__ = _arithmetic("urem"), _arithmetic("lshr")
    __and__, __or__, __xor__ = _arithmetic("and_"), _arithmetic("or_"), _arithmetic("xor")
    __lt__, __le__, __gt__, __ge__ = _comparison("<"), _comparison("<="), _comparison(">"), _comparison(">=")
    equals, differs = _comparison("=="), _comparison("!=")

    def choose(self, yes: Any, no: Any) -> Any:
        yes, no = (as_int(x) if isinstance(x, int) else x for x in (yes, no))
        return type(yes)(builder().select(self.value, yes.value, no.value))

    def at_most(self, limit: Any) -> Int:
        return (self < limit).choose(self, limit)  # type: ignore[no-any-return]

    def pointer(self, element: Any = I64) -> Pointer:
        return Pointer(builder().inttoptr(self.value, element.as_pointer()))

    def splat(self, count: int, element: Any) -> Vec:
        return splat(self.value if element == I64 else builder().trunc(self.value, element), count)


def as_int(x: Int | int) -> Int:
    return Int(I64(int(x))) if isinstance(x, int) else x


def rounded_up(n: Int, multiple: Any) -> Int:
    return (n + (multiple - 1)) // multiple * multiple  # type: ignore[no-any-return]


def _lanewise(on_floats: str, on_integers: str = "", reflected: bool = False) -> Callable[[Vec, Any], Vec]:
    def method(a: Vec, b: Any) -> Vec:
        x, y = (a.like(b), a) if reflected else (a, a.like(b))
        return Vec(getattr(builder(), on_floats if a.is_float else on_integers)(x.value, y.value))

    return method


def _lanewise_comparison(symbol: str) -> Callable[[Vec, Any], Vec]:
    def method(a: Vec, b: Any) -> Vec:
        compare = builder().fcmp_ordered if a.is_float else builder().icmp_signed
        return Vec(compare(symbol, a.value, a.like(b).value))

    return method


class Vec:
    """A vector of floats, integers or truth values. A single float is a vector of one lane."""

    def __init__(self, value: Any) -> None:
        self.value, self.element, self.count = value, value.type.element, value.type.count
        self.is_float = not isinstance(self.element, ir.IntType)
        self.bits: int = (64 if self.element == DOUBLE else 32) if self.is_float else self.element.width

    __add__ = __radd__ = _lanewise("fadd", "add")
    __mul__ = __rmul__ = _lanewise("fmul", "mul")
    __sub__, __rsub__ = _lanewise("fsub", "sub"), _lanewise("fsub", "sub", reflected=True)
    __truediv__, __rtruediv__ = _lanewise("fdiv"), _lanewise("fdiv", reflected=True)
    __and__, __or__, __xor__ = _lanewise("", "and_"), _lanewise("", "or_"), _lanewise("", "xor")
    __lshift__, __rshift__, signed_shift = _lanewise("", "shl"), _lanewise("", "lshr"), _lanewise("", "ashr")
    __lt__, __le__, __gt__ = _lanewise_comparison("<"), _lanewise_comparison("<="), _lanewise_comparison(">")
    equals = _lanewise_comparison("==")

    def __neg__(self) -> Vec:
        return Vec(builder().fneg(self.value))

    def __abs__(self) -> Vec:
        return self.call("fabs")

    def like(self, x: Any) -> Vec:
        """A number as a vector of this one's type."""
        return x if isinstance(x, Vec) else constant(self.element, [x] * self.count)

    def call(self, name: str, *others: Any) -> Vec:
        """One of LLVM's functions whose arguments and result have this one's type."""
        return Vec(self._intrinsic(name, self.value.type, [self.value, *(self.like(x).value for x in others)]))

    def times_plus(self, factor: Any, term: Any) -> Vec:
        return self.call("fmuladd", factor, term)

    def choose(self, yes: Any, no: Any) -> Vec:
        """Lane by lane, `yes if self else no`. One of the two may be a number."""
        model = yes if isinstance(yes, Vec) else no
        return Vec(builder().select(self.value, model.like(yes).value, model.like(no).value))

    def is_nan(self) -> Vec:
        return Vec(builder().fcmp_unordered("uno", self.value, self.value))

    def any(self) -> Int:
        return Int(self._intrinsic("vector.reduce.or", self.element, [self.value]))

    def total(self) -> Vec:
        """The sum of the lanes, added pairwise."""
        v = self
        while v.count > 1:
            v = v.pick(range(v.count // 2)) + v.pick(range(v.count // 2, v.count))
        return v

    def pick(self, lanes: Iterable[int], other: Vec | None = None) -> Vec:
        """The given lanes of this vector followed by the other."""
        return Vec(builder().shuffle_vector(self.value, (other or self).value, constant(I32, list(lanes)).value))

    def widened(self, count: int) -> Vec:
        return self.pick([0] * count)

    def scalar(self, lane: int = 0) -> Any:
        return builder().extract_element(self.value, I32(lane))

    def cast(self, how: str, element: Any) -> Vec:
        return Vec(getattr(builder(), how)(self.value, ir.VectorType(element, self.count)))

    def to_precision(self, element: Any) -> Vec:
        return self if element == self.element else self.cast("fptrunc" if self.bits == 64 else "fpext", element)

    def reinterpret(self) -> Vec:
        """The same bits as integers, or back as floats."""
        return self.cast("bitcast", ir.IntType(self.bits) if self.is_float else DOUBLE if self.bits == 64 else FLOAT)

    def _intrinsic(self, name: str, result: Any, args: list[Any]) -> Any:
        return call(f"llvm.{name}.v{self.count}{'f' if self.is_float else 'i'}{self.bits}", result, args)


def constant(element: Any, lanes: Sequence[Any]) -> Vec:
    return Vec(ir.Constant(ir.VectorType(element, len(lanes)), [element(x) for x in lanes]))


def splat(scalar: Any, count: int) -> Vec:
    blank = ir.Constant(ir.VectorType(scalar.type, 1), ir.Undefined)
    return Vec(builder().insert_element(blank, scalar, I32(0))).widened(count)


def first_lanes(n: Int, like: Vec) -> Vec:
    """True in the first n lanes."""
    integer = ir.IntType(like.bits)
    return constant(integer, range(like.count)) < n.at_most(like.count).splat(like.count, integer)


class Pointer:
    """Indexing gives an Int, or a float as a Vec of one lane. Offsets count elements."""

    def __init__(self, value: Any) -> None:
        self.value, self.element = value, value.type.pointee

    def __add__(self, offset: Int | int) -> Pointer:
        return Pointer(builder().gep(self.value, [as_int(offset).value], inbounds=True))

    def __getitem__(self, i: Int | int) -> Any:
        return Int(builder().load((self + i).value)) if self.element == I64 else (self + i).load(1)

    def __setitem__(self, i: Int | int, x: Any) -> None:
        builder().store(x.scalar() if isinstance(x, Vec) else as_int(x).value, (self + i).value)

    def load(self, count: int) -> Vec:
        return Vec(builder().load(self.of(ir.VectorType(self.element, count)).value, align=1))

    def store(self, x: Vec) -> None:
        builder().store(x.value, self.of(x.value.type).value, align=1)

    def of(self, element: Any) -> Pointer:
        return Pointer(builder().bitcast(self.value, element.as_pointer()))

    def address(self) -> Int:
        return Int(builder().ptrtoint(self.value, I64))


T = TypeVar("T", Int, Vec, Pointer)


class Variable(Generic[T]):
    """Something that a loop or a branch changes. LLVM will keep it in a register."""

    def __init__(self, first: T) -> None:
        self._kind: Callable[[Any], T] = type(first)
        with builder().goto_block(builder().function.blocks[0]):
            self._place = builder().alloca(first.value.type)
        self.now = first

    @property
    def now(self) -> T:
        return self._kind(builder().load(self._place))

    @now.setter
    def now(self, x: T) -> None:
        builder().store(x.value, self._place)


def while_(condition: Callable[[], Int]) -> Iterator[None]:
    b = builder()
    test, body, after = (b.append_basic_block() for _ in range(3))
    b.branch(test)
    b.position_at_end(test)
    b.cbranch(condition().value, body, after)
    b.position_at_end(body)
    yield
    b.branch(test)
    b.position_at_end(after)


def loop(start: Int | int, stop: Int | int, step: Int | int = 1) -> Iterator[Int]:
    i = Variable(as_int(start))
    for _ in while_(lambda: i.now < stop):
        yield i.now
        i.now += step


def when(condition: Int, likely: bool | None = None) -> Any:
    return builder().if_then(condition.value, likely)


def cases(*conditions: Int) -> Iterator[int]:
    """The body of `for case in cases(a, b)` is written three times: for a, for b, and for neither."""
    b, after = builder(), builder().append_basic_block()
    for i, condition in enumerate(conditions):
        yes, no = b.append_basic_block(), b.append_basic_block()
        b.cbranch(condition.value, yes, no)
        b.position_at_end(yes)
        yield i
        b.branch(after)
        b.position_at_end(no)
    yield len(conditions)
    b.branch(after)
    b.position_at_end(after)


def either(condition: Int) -> Iterator[bool]:
    return (case == 0 for case in cases(condition))


def give(result: Int | int) -> None:
    builder().ret(as_int(result).value)


def call(name: str, result: Any, args: Sequence[Any]) -> Any:
    """Call a function of LLVM's or of the C library's."""
    module = builder().module
    callee = module.globals.get(name) or ir.Function(module, ir.FunctionType(result, [a.type for a in args]), name)
    return builder().call(callee, args)


def call_address(address: Int, *args: Int | Pointer) -> Int:
    signature = ir.FunctionType(I64, [arg.value.type for arg in args])
    return Int(builder().call(address.pointer(signature).value, [arg.value for arg in args]))


class Library:
    """Functions that are built together, for one precision. Each returns an integer."""

    def __init__(self, prefix: str, itemsize: int) -> None:
        self.module, self._prefix, self.itemsize = ir.Module(), prefix, itemsize
        self.real = DOUBLE if itemsize == 8 else FLOAT
        self.vector = processor().vector_bytes // itemsize

    def zeros(self, count: int = 0) -> Vec:
        return constant(self.real, [0.0] * (count or self.vector))

    @contextmanager
    def function(self, name: str, signature: str) -> Iterator[list[Any]]:
        """The signature has a letter for each argument: i for an integer, w or r for a pointer to words or reals."""
        types = {"i": I64, "w": I64.as_pointer(), "r": self.real.as_pointer()}
        function = ir.Function(self.module, ir.FunctionType(I64, [types[c] for c in signature]), self._prefix + name)
        function.attributes.add("noinline")
        function.attributes.add("nounwind")
        variables, body = function.append_basic_block(), function.append_basic_block()
        ir.IRBuilder(variables).branch(body)
        _builders.append(ir.IRBuilder(body))
        try:
            yield [Int(arg) if c == "i" else Pointer(arg) for c, arg in zip(signature, function.args, strict=True)]
            if not builder().block.is_terminated:
                give(0)
        finally:
            _builders.pop()

    def call(self, name: str, *args: Int | Pointer | int) -> Int:
        values = [(as_int(arg) if isinstance(arg, int) else arg).value for arg in args]
        return Int(builder().call(self.module.globals[self._prefix + name], values))
