"""Text that `print` can write in any encoding. On Windows a pipe or a file has no w₁, σ or −."""

import re
import sys
from unicodedata import normalize

_SIGNS = {"−": "-", "·": "*", "×": "x", "…": "...", "≤": "<=", "≥": ">=", "≠": "!=", "∂": "d"}
_SIGNS |= {"δ": "delta", "⊙": ".*", "′": "'"}
_FUNCTIONS = {"σ(": "sigmoid(", "Σ(": "sum("}  # a σ by itself is a user's label, and may mean something else
_PIECES = re.compile(r"⁽[⁰¹²³⁴-⁹]+⁾|[⁰¹²³⁴-⁹ᵀ]+|[σΣ]\(|[^\x00-\x7f]")


def legible(text: str) -> str:
    """The text, with whatever the standard output cannot encode spelled in ASCII."""
    encoding = getattr(sys.stdout, "encoding", None)
    if text.isascii() or not isinstance(encoding, str):  # a StringIO takes any text
        return text
    return _PIECES.sub(lambda match: match[0] if _fits(match[0], encoding) else _in_ascii(match[0]), text)


def first_few(names: list[str]) -> str:
    """A list for a message, which a long one would swamp."""
    return ", ".join(names[:8]) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")


def _fits(piece: str, encoding: str) -> bool:
    try:
        piece.encode(encoding)
    except UnicodeEncodeError:
        return False
    return True


def _in_ascii(piece: str) -> str:
    full_size = normalize("NFKC", piece)
    if piece.endswith("⁾") and len(piece) > 1:  # a layer's number, which must not look like a power
        return f"[{full_size[1:-1]}]"
    if piece[0] in "⁰¹²³⁴⁵⁶⁷⁸⁹ᵀ":
        return f"^{full_size}"
    if piece in "₀₁₂₃₄₅₆₇₈₉":
        return full_size
    if piece.endswith("("):
        return _FUNCTIONS[piece]
    return _SIGNS.get(piece) or ascii(piece)[1:-1]  # an escape loses nothing of a user's label
