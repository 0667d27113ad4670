"""Ordinary Python means in a compiled system what it means in Python."""

import enum
import math

import numpy as np
import pytest

import ecs_physics as ep
from tests.schedule.compiled.test_mistakes import marked_line
from tests.support.building import BALL, body, weightless

SLANT = np.array([1.0, -2.0, 2.0])


class Mood(enum.IntEnum):
    CALM = 1
    CROSS = 2


@ep.component
class Notes:
    real: float = 0.0
    whole: int = 0
    friend: ep.Entity | None = None
    items: tuple[float, float, float, float] = (1.0, 2.0, 3.0, 4.0)
    grid: np.ndarray = np.eye(2)

    def add_up(self, amount):
        self.real += amount


def zone(visitors):
    world = weightless()
    tower = world.spawn(ep.Collider(ep.Sphere(9)), ep.Area(), Notes())
    others = [body(world, BALL, (5 - 2 * k, 0, 0)) for k in range(visitors)]
    for other in others:
        other.add(Notes(items=(other.id,) * 4))
    world.step()
    return world, tower.get(Notes), others


@ep.system
def aim(notes: Notes, area: ep.Area, world: ep.World):
    best, total, middle, items = None, 0, (0, 0, 0), notes.items
    for other in area.occupants:
        total += 0.5
        middle = middle + other.transform.position
        if not best or other.transform.position.length < best.transform.position.length:
            best, items = other, other.get(Notes).items
    if best:
        world.spawn(ep.Transform(middle), Notes(real=total + items[0], friend=best))


@pytest.mark.parametrize("visitors", [0, 3])
def test_variables_whose_types_widen_in_a_loop(visitors):
    world, _, others = zone(visitors)
    world.scheduler.add(aim)
    world.step()
    made = [(each.transform.position[0], each.get(Notes)) for each in world.query(Notes, without=ep.Collider)]
    assert [(x, notes.real, notes.friend) for x, notes in made] == [(9, 1.5 + last.id, last) for last in others[-1:]]


@ep.system(writes=[Notes])
def reckon(notes: Notes, area: ep.Area):
    old, row = notes.items, notes.grid[1]
    notes.items, notes.grid = (0, notes.real, 0, 9), ((5.0, 5.0), (5.0, 5.0))
    doubled = SLANT * 2
    notes.real = old[3] + row[1] + doubled @ SLANT + np.abs(doubled)[1] + math.hypot(1, 2, 2) + 2.0**-1
    notes.whole = Mood.CROSS
    notes.whole += int(Mood.CALM) + 2**notes.whole + round(2.5) + math.floor(-0.5) + int(round(0.26, 1) * 10)


def test_copies_enums_and_arithmetic():
    (world, notes, _), (_, plain, _) = zone(0), zone(0)
    world.scheduler.add(reckon)
    world.step()
    reckon(plain, None)
    assert repr(notes) == repr(plain)
    assert (notes.real, notes.whole) == (30.5, 11)


def unassigned(notes: Notes, area: ep.Area):
    for other in area.occupants:
        found = other.get(Notes).items
    notes.real = found[0]  # <-


def unassigned_in_a_branch(notes: Notes):
    if notes.whole:
        amount = 1.0
    notes.real += amount  # <-


def no_whole_value(notes: Notes):
    notes.whole = int(math.log(notes.real))  # <-


def too_large(notes: Notes):
    notes.whole = round(notes.real + 1e30)  # <-


def negative_power(notes: Notes):
    notes.real = 2 ** (notes.whole - 1)  # <-


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (unassigned, UnboundLocalError),
        (unassigned_in_a_branch, UnboundLocalError),
        (no_whole_value, ValueError),
        (too_large, ValueError),
        (negative_power, ValueError),
    ],
)
def test_what_has_no_value_raises(function, error):
    world, _, _ = zone(0)
    world.scheduler.add(ep.system(writes=[Notes])(function))
    with pytest.raises(error) as caught:
        world.step()
    assert str(caught.value).endswith(marked_line(function).replace("test_mistakes", "test_language"))


def test_a_shot_from_a_pool_gets_its_place_and_its_impulse():
    @ep.system
    def fire(notes: Notes, area: ep.Area):
        if not notes.friend.enabled:
            notes.friend.add(ep.Transform((20, 0, 0)))
            notes.friend.enabled = True
            notes.friend.rigid_body.apply_impulse((0, 6 * notes.friend.rigid_body.mass, 0))

    world, notes, (shot,) = zone(1)
    notes.friend, shot.enabled = shot, False
    world.scheduler.add(fire)
    world.step(10)
    assert shot.transform.position == pytest.approx((20, 1, 0))


@pytest.mark.parametrize("writes", [[], [Notes]])
def test_a_plain_subclass_overrides_nothing(writes):
    class Halving(Notes):
        def add_up(self, amount):
            self.real += amount / 2

    def count(notes: Notes):
        notes.add_up(4)

    world = ep.World()
    notes = world.spawn(Halving()).get(Notes)
    world.scheduler.add(ep.system(writes=writes)(count))
    world.step()
    assert notes.real == 4


def test_a_missing_decorator_is_named():
    def plain(notes: Notes):
        notes.real = 1

    with pytest.raises(ValueError, match=r"needs @ep\.system"):
        ep.World().scheduler.add(plain)
