"""Writing formulas, as plain text and as LaTeX at once."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from ..core import ops, wide
from ..core.op import Op
from ..labels import DIGITS, HIGH, LOW, superscript
from ..nn.losses import cross_entropy_op
from .record import number

COMPARISON, SUM, PRODUCT, POWER, ATOM = range(5)  # how tightly a term holds together
MOST_TERMS = 4  # a longer list is written with dots
T = TypeVar("T")


class Term(NamedTuple):
    text: str
    latex: str
    binding: int = ATOM

    def within(self, binding: int) -> "Term":
        """The term, in brackets if it holds together less tightly than that."""
        return self if self.binding >= binding else Term(f"({self.text})", rf"\left({self.latex}\right)")


ONE, ZERO, DOTS = Term("1", "1"), Term("0", "0"), Term("…", r"\dots")
_COMPARISONS = {"<": "{<}", "≤": r"\le", ">": "{>}", "≥": r"\ge", "=": "=", "≠": r"\ne"}
_PLAIN = str.maketrans(LOW + HIGH + "⁽⁾", DIGITS * 2 + "()")
# These forms mean the same to LaTeX, MathJax and KaTeX, which disagree about escapes inside \text.
_SPECIAL = {"\\": r"\backslash ", "^": r"\hat{\ }", "~": r"{\sim}", " ": r"\ ", "⊙": r"\odot ", "…": r"\dots "}
_SPECIAL |= {c: "\\" + c for c in "{}$&%#_"} | {c: f"{{{c}}}" for c in "<>|"}
_SPECIAL |= {
    c: rf"\{unicodedata.name(c).split()[-1].lower().replace('lamda', 'lambda')} " for c in "αβγδεζηθικλμνξπρστυφχψω"
}


def figure(x: float) -> Term:
    text = number(x)
    latex = re.sub(r"e\+?(-?\d+)", r" \\times 10^{\1}", text.replace("−", "-"))
    latex = latex.replace("inf", r"\infty").replace("nan", r"\text{nan}")
    return Term(text, latex, SUM if x < 0 else PRODUCT if "e" in text else ATOM)


def name(label: str) -> Term:
    """A name. One letter with small digits is typeset as mathematics; anything else stays as typed."""
    if match := re.fullmatch(f"([A-Za-zα-ω])([{LOW}][{LOW},]*)?(⁽[{HIGH}]+⁾)?(\\[[0-9]+])?", label):
        letter, low, high, count = (part.translate(_PLAIN) for part in match.groups(""))
        letter = letter if letter.isascii() else prose(letter)
        return Term(label, letter + (low and f"_{{{low}}}") + (high and f"^{{{high}}}") + count)
    return Term(label, prose(label))


def prose(text: str) -> str:
    """Any text, for use inside a LaTeX formula."""
    lines = []
    for line in printable(text).split("\n"):
        pieces = re.findall(f"[{LOW}]+|[{HIGH}⁽⁾]+|[^{re.escape(''.join(_SPECIAL))}{LOW}{HIGH}⁽⁾]+|.", line)
        lines.append("".join(_SPECIAL.get(piece) or _run(piece) for piece in pieces))
    return lines[0] if len(lines) == 1 else r"\begin{array}{l}" + r"\\{}".join(lines) + r"\end{array}"


def _run(piece: str) -> str:
    if piece[0] in LOW + HIGH + "⁽⁾":
        return f"{{}}{'_' if piece[0] in LOW else '^'}{{{piece.translate(_PLAIN)}}}"
    return rf"\text{{{piece.replace('−', '-').replace('--', '-{}-')}}}"


def printable(text: str) -> str:
    """The text with its control characters, which XML and LaTeX forbid, replaced. Newlines stay."""
    text = text.replace("\r\n", "\n").replace("\t", " ")
    return re.sub("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)


def derivative(top: Term, bottom: Term, partial: bool = False) -> Term:
    d, latex = ("∂", r"\partial ") if partial else ("d", "d")
    return Term(f"{d}{top.text}/{d}{bottom.text}", rf"\frac{{{latex}{top.latex}}}{{{latex}{bottom.latex}}}")


def join(terms: Sequence[Term], text: str, latex: str, binding: int) -> Term:
    if len(terms) == 1:
        return terms[0]
    terms = [term.within(binding) for term in terms]
    return Term(text.join(t.text for t in terms), latex.join(t.latex for t in terms), binding)


def product(factors: Sequence[Term]) -> Term:
    return join(factors or [ONE], " · ", r" \cdot ", PRODUCT)


def summands(terms: Sequence[Term]) -> list[Term]:
    """The terms of a sum, with brackets wherever a minus would follow a plus."""
    return [t.within(ATOM) if i and t.text[0] == "−" else t for i, t in enumerate(terms)]


def total(terms: Sequence[Term]) -> Term:
    return join(summands(terms), " + ", " + ", SUM)


def write_with(op: Op, operands: Sequence[T], term: Callable[[T], Term]) -> Term:
    """op(*operands). Of a long list only a few are shown, and `term` is called for those alone."""
    if op in (wide.dot, wide.chain_dot):
        pairs = list(zip(*wide.halves(operands), strict=True))
        return total(_shortened(pairs, lambda pair: _times(term(pair[0]), term(pair[1]))))
    if op is cross_entropy_op:
        label, *logits = operands
        return write(ops.neg, write(ops.log, _item(_call("softmax", _shortened(logits, term)), term(label))))
    return write(op, *_shortened(operands, term))


def write(op: Op, *args: Term) -> Term:
    """op(*args), by the op's symbol: an operator if it is one, otherwise a function's name."""
    symbol, a, b = op.symbol, args[0], args[-1]
    if isinstance(op, wide.Share):
        return _item(_call(op.name, args), figure(op.index))
    if op is wide.total:
        return total(args)
    if op is wide.peak:  # its slope is 0, which that of a plain max is not
        return _call("detach", [_call("max", args)])
    if op is ops.sqrt:
        return Term(f"sqrt({a.text})", rf"\sqrt{{{a.latex}}}")
    if op is ops.abs_:
        return Term(f"|{a.text}|", rf"\left|{a.latex}\right|")
    if op is ops.neg:
        return Term(f"−{a.within(PRODUCT).text}", f"-{a.within(PRODUCT).latex}", SUM)
    if len(args) == 2:
        if symbol == "+":
            return total(args)
        if symbol == "−":
            return join([a, b.within(PRODUCT)], " − ", " - ", SUM)
        if symbol == "·":
            return _raised(a, figure(2)) if a == b else _times(a, b)
        if symbol == "/":
            return Term(
                f"{a.within(PRODUCT).text}/{b.within(POWER).text}", rf"\frac{{{a.latex}}}{{{b.latex}}}", PRODUCT
            )
        if symbol == "^":
            return _raised(a, b)
        if symbol in _COMPARISONS:  # Iverson's bracket: 1 if it holds, else 0
            return Term(f"[{a.text} {symbol} {b.text}]", rf"\left[{a.latex} {_COMPARISONS[symbol]} {b.latex}\right]")
    return _call(symbol, args)


def _call(function: str, args: Sequence[Term]) -> Term:
    inside = join(args, ", ", ", ", COMPARISON)
    return Term(f"{function}({inside.text})", rf"{prose(function)}\left({inside.latex}\right)")


def _item(items: Term, index: Term) -> Term:
    """Counted from 0, as in the program."""
    return Term(f"{items.text}[{index.text}]", f"{items.latex}[{index.latex}]")


def _times(a: Term, b: Term) -> Term:
    if ONE in (a, b):
        return b if a == ONE else a
    left, right = a.within(PRODUCT), b.within(PRODUCT)
    gap = b.binding < PRODUCT and b.text[0] != "−" and (len(a.text) == 1 or a.text[-1] in DIGITS + LOW + "⁾")
    return join([left, right], "" if gap else "·", " " if gap else r" \cdot ", PRODUCT)


def _raised(base: Term, exponent: Term) -> Term:
    if exponent in (ZERO, ONE):
        return ONE if exponent == ZERO else base
    base = (base._replace(binding=POWER) if base.text[-1] == "⁾" else base).within(ATOM)
    small = superscript(exponent.text)
    text = small if exponent.text.isdecimal() else f"^{exponent.within(ATOM).text}"
    return Term(base.text + text, f"{{{base.latex}}}^{{{exponent.latex}}}", POWER)


def _shortened(items: Sequence[T], term: Callable[[T], Term]) -> list[Term]:
    if len(items) <= MOST_TERMS:
        return [term(item) for item in items]
    return [term(items[0]), term(items[1]), DOTS, term(items[-1])]
