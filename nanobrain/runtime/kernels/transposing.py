"""Turning rows into columns, a square of vectors at a time."""

from collections.abc import Callable

from .code import Int, Library, Pointer, Vec, cases, either, loop

Rows = Callable[[Int], Pointer]


def transposed(rows: list[Vec]) -> list[Vec]:
    """Swap the square's two off-diagonal quarters, then do likewise within each quarter."""
    n, half = len(rows), len(rows) // 2
    rows = list(rows)
    while half:
        for i in [i for i in range(n) if not i & half]:
            a, b = rows[i], rows[i + half]
            rows[i] = a.pick([n + j - half if j & half else j for j in range(n)], b)
            rows[i + half] = a.pick([n + j if j & half else j + half for j in range(n)], b)
        half //= 2
    return rows


def copy_transposed(library: Library, source: Rows, target: Rows, height: Int, width: Int) -> None:
    """target(j)[i] = source(i)[j]. It touches nothing else, so it suits a user's arrays: the last squares overlap."""
    vector = library.vector
    sides = [side for side in (8, 4) if side <= vector] or [vector]
    is_one_run = (
        height.equals(1)
        & (width >= vector)
        & (target(width - 1).address() - target(width * 0).address()).equals((width - 1) * library.itemsize)
    )
    for case in cases(is_one_run, *[(height >= side) & (width >= side) for side in sides]):
        if case == 0:
            for j in loop(0, width, vector):
                at = j.at_most(width - vector)
                target(at).store((source(at * 0) + at).load(vector))
            continue
        if case > len(sides):
            for is_tall in either(height > width):  # the longer loop goes inside
                for outer in loop(0, width if is_tall else height):
                    line = target(outer) if is_tall else source(outer)
                    for inner in loop(0, height if is_tall else width):
                        if is_tall:
                            line[inner] = source(inner)[outer]
                        else:
                            target(inner)[outer] = line[inner]
            continue
        side = sides[case - 1]
        for i in loop(0, height, side):
            top = i.at_most(height - side)
            sources = [source(top + k) for k in range(side)]
            for j in loop(0, width, side):
                left = j.at_most(width - side)
                for k, column in enumerate(transposed([(row + left).load(side) for row in sources])):
                    (target(left + k) + top).store(column)
