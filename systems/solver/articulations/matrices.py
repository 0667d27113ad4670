"""6 by 6 matrices, which act on spatial vectors. The loops run once, as the formulas are traced."""

from collections.abc import Iterable
from typing import Any

from ecs_physics.kernel.decorators import formula
from ecs_physics.kernel.lanes import maximum
from ecs_physics.kernel.maths import STILL, ZERO, Mat3, Spatial, Symmetric, Vec3, cross
from ecs_physics.kernel.values import Value, assemble, flatten, value_type

_SIX = range(6)
_LEAST_PIVOT = 1e-14  # of its diagonal entry; what is left under that is rounding


@value_type
class Block(Value):
    """Stored by rows."""

    x: Spatial
    y: Spatial
    z: Spatial
    rx: Spatial
    ry: Spatial
    rz: Spatial


@value_type
class Triangle(Value):
    """A symmetric matrix; or its factors L D L^T, with 1 / D on the diagonal and L below."""

    linear: Symmetric
    mixed: Mat3
    angular: Symmetric


NO_BLOCK = Block(STILL, STILL, STILL, STILL, STILL, STILL)
NO_MIXING = Mat3(ZERO, ZERO, ZERO)
_OF_THREE = (0, 0), (1, 1), (2, 2), (2, 1), (2, 0), (1, 0)
_PLACES = (
    *_OF_THREE,
    *((3 + row, column) for column in range(3) for row in range(3)),
    *((3 + row, 3 + column) for row, column in _OF_THREE),
)


def _entries(matrix: Triangle) -> dict[tuple[int, int], Any]:
    return dict(zip(_PLACES, flatten(matrix), strict=True))


def _triangle(entries: dict[tuple[int, int], Any]) -> Triangle:
    return assemble(Triangle, (entries[place] for place in _PLACES))


def _rows(block: Block) -> list[Spatial]:
    return [block.x, block.y, block.z, block.rx, block.ry, block.rz]


def _spatial(parts: Iterable[Any]) -> Spatial:
    return assemble(Spatial, iter(parts))


def _total(terms: list[Any]) -> Any:
    """In pairs, so that the additions need not wait for each other."""
    middle = len(terms) // 2
    return _total(terms[:middle]) + _total(terms[middle:]) if middle else terms[0]


def _forward(factors: Triangle, given: list[Any]) -> list[Any]:
    lower, solved = _entries(factors), list[Any]()
    for row in _SIX:
        solved.append(given[row] - _total([solved[k] * lower[row, k] for k in range(row)]) if row else given[row])
    return solved


@formula
def pivots_of(factors: Triangle) -> Spatial:
    """1 / D."""
    return Spatial(factors.linear.diagonal, factors.angular.diagonal)


@formula
def squared_row(jacobian: Spatial, stiffness: float) -> Triangle:
    """J^T k J."""
    plain, scaled = flatten(jacobian), flatten(jacobian * stiffness)
    return _triangle({(row, column): scaled[row] * plain[column] for row, column in _PLACES})


@formula
def crossed_rows(first: Spatial, second: Spatial) -> Block:
    """The outer product."""
    return Block(*(second * part for part in flatten(first)))


@formula
def about_centre(load: Spatial, arm: Vec3) -> Spatial:
    """An impulse at the end of an arm, as the body feels it: X^T times it."""
    return Spatial(load.linear, load.angular + cross(arm, load.linear))


@formula
def between_centres(matrix: Triangle, first: Vec3, second: Vec3) -> Block:
    """X_1^T K X_2, for a stiffness K between the ends of two arms."""
    entries = _entries(matrix)
    rows = [_spatial(entries[max(row, column), min(row, column)] for column in _SIX) for row in _SIX]
    x, y, z, rx, ry, rz = (about_centre(row, second) for row in rows)
    turned = z * first.y - y * first.z, x * first.z - z * first.x, y * first.x - x * first.y
    return Block(x, y, z, rx + turned[0], ry + turned[1], rz + turned[2])


@formula
def at_centre(matrix: Triangle, arm: Vec3) -> Triangle:
    rows = [flatten(row) for row in _rows(between_centres(matrix, arm, arm))]
    return _triangle({(row, column): rows[row][column] for row, column in _PLACES})


@formula
def factorised(matrix: Triangle) -> Triangle:
    given, entries = _entries(matrix), _entries(matrix)
    for k in _SIX:
        inverse = entries[k, k] = 1.0 / maximum(entries[k, k], given[k, k] * _LEAST_PIVOT)
        column = {row: entries[row, k] for row in range(k + 1, 6)}
        for row in column:
            entries[row, k] = column[row] * inverse
            for other in range(k + 1, row + 1):
                entries[row, other] = entries[row, other] - entries[row, k] * column[other]
    return _triangle(entries)


@formula
def forward(factors: Triangle, vector: Spatial) -> Spatial:
    """L^-1 times it."""
    return _spatial(_forward(factors, flatten(vector)))


@formula
def forward_block(factors: Triangle, block: Block) -> Block:
    return Block(*_forward(factors, _rows(block)))


@formula
def backward(factors: Triangle, vector: Spatial) -> Spatial:
    """L^-T times it."""
    lower, parts = _entries(factors), flatten(vector)
    for row in reversed(range(5)):
        parts[row] = parts[row] - _total([parts[k] * lower[k, row] for k in range(row + 1, 6)])
    return _spatial(parts)


@formula
def times(block: Block, vector: Spatial) -> Spatial:
    return _spatial(_total(flatten(row * vector)) for row in _rows(block))


@formula
def transposed_times(block: Block, vector: Spatial) -> Spatial:
    return _total([row * part for row, part in zip(_rows(block), flatten(vector), strict=True)])  # type: ignore[no-any-return]


def _products(first: Block, pivots: Spatial, second: Block, places: Iterable[tuple[int, int]]) -> dict[Any, Any]:
    left = [flatten(row * pivot) for row, pivot in zip(_rows(first), flatten(pivots), strict=True)]
    right = [flatten(row) for row in _rows(second)]
    return {(row, column): _total([left[k][row] * right[k][column] for k in _SIX]) for row, column in places}


@formula
def squared_block(block: Block, pivots: Spatial) -> Triangle:
    """Y^T D^-1 Y."""
    return _triangle(_products(block, pivots, block, _PLACES))


@formula
def crossed_blocks(first: Block, pivots: Spatial, second: Block) -> Block:
    """Y_1^T D^-1 Y_2."""
    places = [(row, column) for row in _SIX for column in _SIX]
    return assemble(Block, iter(_products(first, pivots, second, places).values()))
