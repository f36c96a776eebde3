"""The small digits in names such as w₂⁽¹⁾."""

DIGITS, LOW, HIGH = "0123456789", "₀₁₂₃₄₅₆₇₈₉", "⁰¹²³⁴⁵⁶⁷⁸⁹"
_LOWER, _RAISE = str.maketrans(DIGITS, LOW), str.maketrans(DIGITS, HIGH)


def subscript(n: int | str) -> str:
    return str(n).translate(_LOWER)


def superscript(n: int | str) -> str:
    return str(n).translate(_RAISE)
