"""Matrix products.

`tiles` does the arithmetic: it keeps a tile of the result in registers, and adds to it a column of A times a row of B.
`multiply` cuts a large product into blocks, and packs each block of B so that it lies in the second-level cache in the
order of use, as in Goto's and BLIS's designs. `dots` serves where the result is too narrow for a tile.
"""

from collections.abc import Callable

from ...core import ops
from ..layout import SCRATCH_BYTES, Frame
from ..target import processor
from . import vecmath
from .code import (
    Int,
    Library,
    Pointer,
    Variable,
    Vec,
    as_int,
    cases,
    either,
    first_lanes,
    loop,
    rounded_up,
    when,
    while_,
)
from .instruction import kernel
from .transposing import transposed

MultiplyAdd = Callable[[Vec, Vec, Vec], Vec]

HEIGHTS = (6, 4, 2, 1)  # of a tile
DEPTH = 256  # of a block. Six rows of A this long stay in the first-level cache.
UNPACKED_BYTES = 24 * 1024  # a B of this size fits there too, and needs no packing
OVERWRITE, ADD, BIAS = range(3)  # how a result starts: from nothing, from what is there, or from a number for each row


def write_products(library: Library, careful: bool) -> None:
    """If they are `careful`, zero times anything is zero. That takes three times as long, and is seldom needed."""
    multiply_add: MultiplyAdd = (lambda a, b, c: c + vecmath.apply(ops.chain, a, b)) if careful else Vec.times_plus
    _tiles(library, multiply_add)
    _multiply(library)
    _dots(library, "dots", multiply_add)
    _dots(library, "sums", None)
    _product(library)
    _outer(library)
    _total(library)


def _tiles(library: Library, multiply_add: MultiplyAdd) -> None:
    """C (m × n) gets A (m × depth) times B (depth × n). B comes in panels of a tile's width, `panel` apart.

    A row's last vector may run over into the next row, so the tiles go from right to left, and down.
    """
    vector, per_panel = library.vector, processor().tile_vectors
    with library.function("tiles", "iiiriiriiriir") as arguments:
        m, n, depth, a, a_down, a_across, b, b_down, panel, c, c_down, mode, bias = arguments

        def tile(top: Int, height: int, left: Int, width: int) -> None:
            """`left` and `width` count vectors."""
            sums = [[Variable(library.zeros()) for _ in range(width)] for _ in range(height)]
            with when(mode.equals(BIAS)):
                for i, row in enumerate(sums):
                    for entry in row:
                        entry.now = bias[top + i].widened(vector)
            column = Variable(a + top * a_down)
            line = Variable(b + (left // per_panel * panel + left % per_panel * vector))
            for _ in loop(0, depth):
                bs = [(line.now + (j // per_panel * panel + j % per_panel * vector)).load(vector) for j in range(width)]
                for i, row in enumerate(sums):
                    factor = column.now[i * a_down].widened(vector)
                    for entry, x in zip(row, bs, strict=True):
                        entry.now = multiply_add(factor, x, entry.now)
                column.now += a_across
                line.now += b_down
            for adds in either(mode.equals(ADD)):
                inside = first_lanes(n - (left + (width - 1)) * vector, library.zeros())
                for i, row in enumerate(sums):
                    for j, entry in enumerate(row):
                        at = c + ((top + i) * c_down + left * vector) + j * vector
                        term = inside.choose(entry.now, -0.0) if adds and j == width - 1 else entry.now
                        at.store(at.load(vector) + term if adds else term)

        top = Variable(as_int(0))
        for height in HEIGHTS:
            widest = 8 if height == 1 else 4 if height == 2 else per_panel  # low tiles need width, to hide latency
            for _ in while_(lambda: (m - top.now >= height) & (m - top.now).differs(8 if height == 6 else -1)):
                right = Variable((n + (vector - 1)) // vector)
                for width in [w for w in (1, 2, 4) if w < widest]:
                    with when((right.now & width).differs(0)):
                        right.now -= width
                        tile(top.now, height, right.now, width)
                for _ in while_(lambda: right.now > 0):
                    right.now -= widest
                    tile(top.now, height, right.now, widest)
                top.now += height


def _multiply(library: Library) -> None:
    """Like `tiles`, for a B whose rows are `b_down` apart; or, if it is `flipped`, whose columns are."""
    vector, panel_width = library.vector, processor().tile_vectors * library.vector
    side = min(vector, 8)
    with library.function("multiply", "iiiriiriiriirr") as arguments:
        m, n, depth, a, a_down, a_across, b, b_down, flipped, c, c_down, mode, bias, packed = arguments
        blocks = (depth + (DEPTH - 1)) // DEPTH
        block_depth = rounded_up((depth + blocks - 1) // blocks, side)
        packs = flipped.differs(0) | ((m >= 24) & (depth * n > UNPACKED_BYTES // library.itemsize))
        room = packs.choose(SCRATCH_BYTES, UNPACKED_BYTES) // library.itemsize
        fitting = room // block_depth - panel_width // 2
        block_width = rounded_up((fitting > 0).choose(fitting, 1), 8 * vector).at_most(
            (SCRATCH_BYTES // library.itemsize) // block_depth // panel_width * panel_width
        )
        end = Variable(n)
        for _ in while_(lambda: end.now > 0):
            left = (end.now - 1) // block_width * block_width
            width, end.now = end.now - left, left
            for first in loop(0, depth, block_depth):
                count, panel = (depth - first).at_most(block_depth), block_depth * panel_width
                for case in cases(flipped.differs(0), packs):
                    if case == 0:
                        for j in loop(0, width, side):
                            columns = [b + ((left + j + k).at_most(n - 1) * b_down + first) for k in range(side)]
                            target = packed + (j // panel_width * panel + j % panel_width)
                            for i in loop(0, count, side):
                                for k, line in enumerate(transposed([(x + i).load(side) for x in columns])):
                                    (target + (i + k) * panel_width).store(line)
                    elif case == 1:
                        for i in loop(0, count):
                            for j in loop(0, (width + (panel_width - 1)) // panel_width):
                                line = (b + ((first + i) * b_down + left + j * panel_width)).load(panel_width)
                                (packed + (j * panel + i * panel_width)).store(line)
                block = packs.choose(packed, b + (first * b_down + left)), packs.choose(panel_width, b_down)
                result = c + left, c_down, first.equals(0).choose(mode, ADD), bias
                factors = a + first * a_across, a_down, a_across, *block, packs.choose(panel, panel_width)
                library.call("tiles", m, width, count, *factors, *result)


def _dots(library: Library, name: str, multiply_add: MultiplyAdd | None) -> None:
    """c[i] = A[i]·x, plus `start[i]` if it `adds`. Without a `multiply_add`, x is all ones."""
    vector = library.vector
    with library.function(name, "iirirrir") as (m, depth, a, a_down, x, c, adds, start):
        top, whole = Variable(as_int(0)), depth // vector * vector
        for height in (8, 4, 1):
            for _ in while_(lambda: m - top.now >= height):
                rows = [a + (top.now + i) * a_down for i in range(height)]
                sums = [Variable(library.zeros()) for _ in rows]
                for is_tail, first, end in ((False, 0, whole), (True, whole, depth)):
                    for j in loop(first, end, vector):
                        inside = first_lanes(depth - j, library.zeros())
                        xs = (x + j).load(vector)
                        for row, total in zip(rows, sums, strict=True):
                            numbers = (row + j).load(vector)
                            more = multiply_add(numbers, xs, total.now) if multiply_add else total.now + numbers
                            total.now = inside.choose(more, total.now) if is_tail else more
                result = Variable(_totals([total.now for total in sums]))
                with when(adds.differs(0)):
                    result.now += (start + top.now).load(height)
                (c + top.now).store(result.now)
                top.now += height


def _totals(vectors: list[Vec]) -> Vec:
    """A lane for each vector, with the sum of its lanes. Each round adds the halves of two vectors at once."""
    n, width = vectors[0].count, vectors[0].count  # a vector holds n / width partial sums, each of `width` lanes
    while width > 1:
        half = width // 2
        lows = [start + i for start in range(0, n * min(2, len(vectors)), width) for i in range(half)]
        pairs = zip(vectors[::2], vectors[1::2] or vectors, strict=True)
        vectors = [a.pick(lows, b) + a.pick([i + half for i in lows], b) for a, b in pairs]
        n, width = vectors[0].count, half
    while len(vectors) > 1:
        vectors = [a.pick(range(2 * a.count), b) for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
    return vectors[0]


def _scratch(library: Library, frame: Pointer) -> Pointer:
    return frame[Frame.SCRATCH].pointer(library.real)  # type: ignore[no-any-return]


def _product(library: Library) -> None:
    panel_width = processor().tile_vectors * library.vector
    with kernel(library, "product") as instruction:
        (out, lanes), a, x, bias = instruction.rows(), instruction.start(), instruction.start(), instruction.start()
        has_bias, m, depth, uses, down, across = (instruction.word() for _ in range(6))
        n, mode = uses * lanes, has_bias.equals(0).choose(OVERWRITE, BIAS)
        is_small = depth * n <= UNPACKED_BYTES // library.itemsize
        for case in cases(n.equals(1) & down.equals(1), n.equals(1), is_small):
            if case == 0:  # one column, and a matrix that is stored by columns: take it as xᵀ times Aᵀ
                for i in loop(0, m * has_bias, library.vector):
                    (out + i).store((bias + i).load(library.vector))
                mode_here = has_bias.equals(0).choose(OVERWRITE, ADD)
                library.call("tiles", 1, m, depth, x, 0, 1, a, across, panel_width, out, 0, mode_here, bias)
            elif case == 1:
                library.call("dots", m, depth, a, down, x, out, has_bias, bias)
            elif case == 2:
                library.call("tiles", m, n, depth, a, down, across, x, n, panel_width, out, n, mode, bias)
            else:
                scratch = _scratch(library, instruction.frame)
                library.call("multiply", m, n, depth, a, down, across, x, n, 0, out, n, mode, bias, scratch)


def _outer(library: Library) -> None:
    vector = library.vector
    with kernel(library, "outer") as instruction:
        out, (left, lanes), right = instruction.start(), instruction.rows(), instruction.start()
        m, n, uses, down = (instruction.word() for _ in range(4))
        depth = uses * lanes
        # Rough cycles, times eight. Tiles must first transpose `right`, and waste lanes if the matrix is narrow.
        by_dots = m * n * ((depth + (vector - 1)) // vector * (n < 4).choose(24, 7) + 16) + m * 200
        by_tiles = (n + (vector - 1)) // vector * (depth * (m * 5 + 3 * vector + 8) + m * 12) + 600
        for case in cases(depth.equals(1), by_dots < by_tiles):
            if case == 0:
                panel_width = processor().tile_vectors * vector
                library.call("tiles", m, n, 1, left, 1, 1, right, 0, panel_width, out, down, ADD, out)
            elif case == 1:
                for i in loop(0, m):
                    library.call("dots", n, depth, right, depth, left + i * depth, out + i * down, 1, out + i * down)
            else:
                scratch = _scratch(library, instruction.frame)
                library.call("multiply", m, n, depth, left, depth, 1, right, depth, 1, out, down, ADD, out, scratch)


def _total(library: Library) -> None:
    vector = library.vector
    with kernel(library, "total") as instruction:
        m, uses, out, (source, lanes) = instruction.word(), instruction.word(), instruction.start(), instruction.rows()
        depth = uses * lanes
        for is_single in either(depth.equals(1)):
            if not is_single:
                library.call("sums", m, depth, source, depth, source, out, 1, out)
                continue
            for i in loop(0, m, vector):
                terms = first_lanes(m - i, library.zeros()).choose((source + i).load(vector), -0.0)
                (out + i).store((out + i).load(vector) + terms)
