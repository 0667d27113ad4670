"""Moves numbers between rows and lanes with plain loads and shuffles, which beat the CPU's gather instructions."""

from collections.abc import Sequence

from llvmlite import ir

from ecs_physics.kernel.compiler.symbols import I32, I64, shuffle

_QUAD = 4


def _transpose_quads(builder: ir.IRBuilder, vectors: Sequence[ir.Value]) -> list[ir.Value]:
    """Transpose four vectors within each group of four lanes. It is its own inverse."""
    width = vectors[0].type.count

    def mix(first: ir.Value, second: ir.Value, *picks: int) -> ir.Value:
        order = [group + pick % _QUAD + width * (pick // _QUAD) for group in range(0, width, _QUAD) for pick in picks]
        return shuffle(builder, first, second, order)

    low = [mix(vectors[k], vectors[k + 1], 0, 4, 1, 5) for k in (0, 2)]
    high = [mix(vectors[k], vectors[k + 1], 2, 6, 3, 7) for k in (0, 2)]
    return [mix(*pair, *picks) for pair in (low, high) for picks in ((0, 1, 4, 5), (2, 3, 6, 7))]


def _at(builder: ir.IRBuilder, row: ir.Value, start: int, kind: ir.Type) -> ir.Value:
    return builder.bitcast(builder.gep(row, [I64(4 * start)]), kind.as_pointer())


def gather(builder: ir.IRBuilder, rows: Sequence[ir.Value], element: ir.Type, count: int) -> list[ir.Value]:
    """`count` adjacent 32-bit numbers from each address, as that many vectors. It may read past the last."""
    if count == 1:
        vector = ir.VectorType(element, len(rows))(ir.Undefined)
        for lane, row in enumerate(rows):
            vector = builder.insert_element(vector, builder.load(_at(builder, row, 0, element)), I32(lane))
        return [vector]
    vectors = []
    for start in range(0, count, _QUAD):
        quads = [builder.load(_at(builder, row, start, ir.VectorType(element, _QUAD)), align=4) for row in rows]
        joined = []
        for lane in range(_QUAD):
            pieces = quads[lane::_QUAD]
            while len(pieces) > 1:
                order = range(2 * pieces[0].type.count)
                pieces = [shuffle(builder, *pair, order) for pair in zip(pieces[::2], pieces[1::2], strict=True)]
            joined.append(pieces[0])
        vectors += _transpose_quads(builder, joined)
    return vectors[:count]


def scatter(builder: ir.IRBuilder, rows: Sequence[ir.Value], vectors: Sequence[ir.Value]) -> None:
    """The inverse of `gather`. It writes no more than it is given."""
    for start in range(0, len(vectors), _QUAD):
        some = list(vectors[start : start + _QUAD])
        joined = _transpose_quads(builder, some + [some[0].type(ir.Undefined)] * (_QUAD - len(some)))
        for lane, row in enumerate(rows):
            source, first = joined[lane % _QUAD], lane - lane % _QUAD
            piece = shuffle(builder, source, source, range(first, first + len(some)))
            builder.store(piece, _at(builder, row, start, piece.type), align=4)
