"""Moves numbers between rows and lanes with plain loads and shuffles, which beat the CPU's gather instructions.

Each row is taken in pieces of 16 bytes, and the pieces of neighbouring rows are transposed as little squares.
"""

from collections.abc import Sequence

from llvmlite import ir

from ecs_physics.kernel.compiler.symbols import F64, I32, I64, bytes_of, shuffle

_PIECE = 16  # bytes


def _transpose_squares(builder: ir.IRBuilder, vectors: Sequence[ir.Value]) -> list[ir.Value]:
    """Transpose two or four vectors within each group of as many lanes. It is its own inverse."""
    width, side = vectors[0].type.count, len(vectors)

    def mix(first: ir.Value, second: ir.Value, *picks: int) -> ir.Value:
        order = [group + pick % side + width * (pick // side) for group in range(0, width, side) for pick in picks]
        return shuffle(builder, first, second, order)

    if side == 2:
        return [mix(vectors[0], vectors[1], 0, 2), mix(vectors[0], vectors[1], 1, 3)]
    low = [mix(vectors[k], vectors[k + 1], 0, 4, 1, 5) for k in (0, 2)]
    high = [mix(vectors[k], vectors[k + 1], 2, 6, 3, 7) for k in (0, 2)]
    return [mix(*pair, *picks) for pair in (low, high) for picks in ((0, 1, 4, 5), (2, 3, 6, 7))]


def _at(builder: ir.IRBuilder, row: ir.Value, offset: int, kind: ir.Type) -> ir.Value:
    return builder.bitcast(builder.gep(row, [I64(offset)]) if offset else row, kind.as_pointer())


def _gather_one(builder: ir.IRBuilder, rows: Sequence[ir.Value], offset: int, element: ir.Type) -> ir.Value:
    vector = ir.VectorType(element, len(rows))(ir.Undefined)
    for lane, row in enumerate(rows):
        vector = builder.insert_element(vector, builder.load(_at(builder, row, offset, element), align=1), I32(lane))
    return vector


def _gather_two(builder: ir.IRBuilder, rows: Sequence[ir.Value], offset: int, element: ir.Type) -> list[ir.Value]:
    """Of 32 bits each. A wider load would have to wait for a recent scatter to reach the cache."""
    both = builder.bitcast(_gather_one(builder, rows, offset, F64), ir.VectorType(element, 2 * len(rows)))
    return [shuffle(builder, both, both, range(first, 2 * len(rows), 2)) for first in range(2)]


def _gather_piece(builder: ir.IRBuilder, rows: Sequence[ir.Value], offset: int, element: ir.Type) -> list[ir.Value]:
    side = _PIECE // bytes_of(element)
    loaded = [builder.load(_at(builder, row, offset, ir.VectorType(element, side)), align=4) for row in rows]
    joined = []
    for lane in range(side):
        pieces = loaded[lane::side]
        while len(pieces) > 1:
            order = range(2 * pieces[0].type.count)
            pieces = [shuffle(builder, *pair, order) for pair in zip(pieces[::2], pieces[1::2], strict=True)]
        joined.append(pieces[0])
    return _transpose_squares(builder, joined)


def gather(builder: ir.IRBuilder, rows: Sequence[ir.Value], element: ir.Type, count: int) -> list[ir.Value]:
    """`count` adjacent numbers from each address, as that many vectors. It may read past the last."""
    size = bytes_of(element)
    vectors: list[ir.Value] = []
    while (left := count - len(vectors)) > 0:
        offset = len(vectors) * size
        if left == 1:
            vectors.append(_gather_one(builder, rows, offset, element))
        elif left * size == 8:
            vectors += _gather_two(builder, rows, offset, element)
        else:
            vectors += _gather_piece(builder, rows, offset, element)
    return vectors[:count]


def scatter(builder: ir.IRBuilder, rows: Sequence[ir.Value], vectors: Sequence[ir.Value]) -> None:
    """The inverse of `gather`. It writes no more than it is given."""
    element = vectors[0].type.element
    side = _PIECE // bytes_of(element)
    for start in range(0, len(vectors), side):
        some, offset = list(vectors[start : start + side]), start * bytes_of(element)
        if len(some) == 1:
            pieces = [builder.extract_element(some[0], I32(lane)) for lane in range(len(rows))]
        else:
            joined = _transpose_squares(builder, some + [some[0].type(ir.Undefined)] * (side - len(some)))
            pieces = [
                shuffle(builder, source, source, range(first, first + len(some)))
                for first in range(0, len(rows), side)
                for source in joined
            ]
        for row, piece in zip(rows, pieces, strict=True):
            builder.store(piece, _at(builder, row, offset, piece.type), align=1)
