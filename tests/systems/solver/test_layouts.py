"""What shares a wide constraint, and whether its layout was kept from the last step, changes no bit."""

import numpy as np
import pytest

import ecs_physics as ep
from ecs_physics.kernel import host
from tests.support.building import BALL, CUBE, body, fixed, floor
from tests.support.invariants import check_world


def course_of(world, entities, steps=60):
    world.step(steps)
    return [(*each.transform.position, *each.transform.rotation, *each.velocity.angular) for each in entities]


@pytest.mark.parametrize("surface", [{}, {"restitution": 0.5}, {"rolling_resistance": 0.05}])
def test_a_lone_point_gets_the_same_beside_four(surface):
    courses = []
    for cubes in (0, 1):
        world = ep.World(sleep=False)
        floor(world)
        ball = body(world, BALL, (0, 0.6, 0), **surface)
        ball.velocity.linear, ball.velocity.angular = (1, 0, 0.3), (2, 5, 1)
        for _ in range(cubes):
            body(world, CUBE, (-20, 0.5, 0))
        courses.append(course_of(world, [ball]))
    assert courses[0] == courses[1]


def test_rolling_resistance_that_pauses_gets_the_same_beside_one_that_does_not():
    courses = []
    for others in (0, 1):
        world = ep.World(sleep=False)
        floor(world)
        balls = [
            body(world, BALL, (0, 0.5, 5 * z), linear=(2, 0, 0), rolling_resistance=0.05) for z in range(1 + others)
        ]
        for resistance in (0.05, 0.0, 0.05):
            balls[0].collider.rolling_resistance = resistance
            course = course_of(world, balls[:1], 10)
        courses.append(course)
    assert courses[0] == courses[1]


JOINTS = [("ball", {}), ("hinge", {}), ("hinge", {"limits": (-0.1, 0.1)}), ("cone_twist", {}), ("distance", {})]


@pytest.mark.parametrize("own", JOINTS)
def test_a_joint_gets_the_same_beside_any_other(own):
    courses = set()
    for other in (None, *JOINTS):
        world = ep.World(sleep=False, gravity=(0, 0, 0))
        pairs = [[body(world, ep.Box((1, 0.4, 0.6)), (1.5 * k, 0, 9 * z)) for k in range(2)] for z in range(2)]
        for z, (kind, fields) in enumerate([own, other] if other else [own]):
            world.spawn(ep.Joint(kind, *pairs[z], anchor=(0.7, 0.1, 9 * z), **fields))
        pairs[0][0].velocity.angular = (1, 2, 3)
        courses.add(tuple(course_of(world, pairs[0])))
    assert len(courses) == 1


def net_over_crates():
    world = ep.World()
    floor(world)
    knots = {(x, z): body(world, ep.Sphere(0.1), (x / 3, 1.5, z / 3)) for x, z in np.ndindex(18, 18)}
    ties = [
        world.spawn(ep.Joint("ball", knot, knots[other], anchor=knot.transform.position))
        for (x, z), knot in knots.items()
        for other in ((x + 1, z), (x, z + 1))
        if other in knots
    ]
    for x in range(4):
        body(world, CUBE, (1.2 * x + 0.5, 0.5, 2))
    return world, knots, ties


def test_a_kept_layout_is_the_one_that_would_be_made_afresh():
    """A restore forgets it. Cuts turn the net, which stays in lanes, into one that is solved exactly."""
    (kept, *ours), (fresh, *theirs) = net_over_crates(), net_over_crates()
    for step in range(70):
        for world, (knots, ties) in ((kept, ours), (fresh, theirs)):
            if step % 6 == 5:
                for tie in ties[step :: len(ties) // 6]:
                    if tie.alive:
                        world.despawn(tie)
            if step in (15, 25):
                knots[3, 3].enabled = step == 25
            if step == 33:
                knots[9, 9].rigid_body.kinematic = True
            world.step()
        fresh.restore(fresh.snapshot())
        assert kept.state_hash() == fresh.state_hash()
    check_world(kept)


def test_threads_change_no_bit_among_bullets_and_seams(monkeypatch):
    monkeypatch.setattr(host, "usable_cores", lambda: 4)
    hashes = []
    for threads in (1, 4):
        rng = np.random.default_rng(0)
        with ep.World(threads=threads) as world:
            for x, z in np.ndindex(12, 12):
                fixed(world, ep.Box((2, 0.1, 2)), (2 * x, -0.05, 2 * z))
            for index, (x, z) in enumerate(np.ndindex(26, 26)):
                crate = body(world, ep.Box((0.3, 0.3, 0.3)), (0.8 * x, 0.15 + index % 3 * 0.4, 0.8 * z))
                crate.velocity.linear = rng.normal(size=3) * (1, 0.2, 1) * (60 if index % 5 == 0 else 4)
                crate.rigid_body.bullet = index % 10 == 0
            world.step(25)
            check_world(world)
            hashes.append(world.state_hash())
    assert hashes[0] == hashes[1]


def test_lost_pairs_do_not_pile_up_in_the_active_list():
    world = ep.World(gravity=(0, 0, 0), sleep=False)
    for cell in np.ndindex(6, 6, 6):
        body(world, BALL, np.array(cell) * 1.01).velocity.linear = np.array(cell) * 0.3
    world.step()
    state = world._store.state
    assert state.active_pairs.count > 1000
    world.step(120)
    assert state.counts.pairs == state.active_pairs.count == 0
