"""Sorting in kernels."""

from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.tables import Table


@helper
def sort(items: Table[int], start: int, stop: int) -> None:
    """Shell's sort: quick for the usual handful, and not quadratic for a floor under thousands."""
    gap = 1
    while gap * 9 < stop - start:
        gap = gap * 3 + 1
    while gap:
        for index in range(start + gap, stop):
            item, place = items[index], index
            while place - gap >= start and items[place - gap] > item:
                items[place] = items[place - gap]
                place -= gap
            items[place] = item
        gap //= 3
