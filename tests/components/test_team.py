import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, CUBE, body, centre_of_mass, fixed, floor, height, rotation_of, turn, weightless


def names(entity):
    return "".join(member.name for member in entity.team.chain)


def family():
    world = ep.World()
    a, b, c, d = (fixed(world, CUBE, (2 * k, 0, 0), turn((0, 1, 0), 20 * k), name) for k, name in enumerate("ABCD"))
    for child, parent in ((b, a), (c, a), (d, b)):
        child.add(ep.Team(parent=parent))
    return world, a, b, c, d


def test_a_chain_is_depth_first_and_unbinding_keeps_poses():
    world, a, b, c, d = family()
    assert names(c) == "ABDC"
    before = world.bodies.matrices()
    b.team.parent = None
    world.step()
    assert (names(a), names(d), d.team.master, d.team.parent) == ("AC", "BD", b, b)
    assert world.bodies.matrices() == pytest.approx(before)
    with pytest.raises(ValueError, match="descendants"):
        a.team.parent = c
    assert names(a) == "AC"


def test_joining_and_quitting():
    world, a, b, _, _ = family()
    e = world.spawn(ep.Team(master=b), name="E")
    assert (names(a), e.team.master, e.team.parent) == ("ABDCE", a, None)
    a.remove(ep.Team)
    assert (names(b), names(e), a.team) == ("BD", "E", None)


def test_despawning_a_parent_unbinds_its_children_where_they_stand():
    world, a, b, _, d = family()
    world.despawn(b)
    world.step()
    assert (names(a), names(d), d.team.parent) == ("AC", "D", None)
    assert d.transform.position == pytest.approx((6, 0, 0))


def test_teleporting_a_parent_takes_its_descendants_along_at_once():
    _, a, _, c, d = family()
    c.transform.position = (0, 0, 1)
    a.transform.rotation = turn((0, 0, 1), 90)
    assert (*c.transform.position, *d.transform.position) == pytest.approx((0, 0, 1, 0, 6, 0))


def test_children_keep_their_offset_from_a_tumbling_parent_and_never_hit_it():
    world = ep.World()
    floor(world)
    parent = body(world, CUBE, (0, 3, 0), linear=(1, 0, 0), angular=(1, 2, 3))
    child, level = body(world, BALL, (0.3, 3, 0)), fixed(world, ep.Sphere(0.1), (0, 3.2, 0))
    child.add(ep.Team(parent))
    level.add(ep.Team(child, oriented=False))
    for _ in range(300):
        world.step()
        axes = rotation_of(parent).as_matrix()
        assert axes.T @ (child.transform.position - parent.transform.position) == pytest.approx((0.3, 0, 0), abs=1e-9)
        assert axes.T @ (level.transform.position - parent.transform.position) == pytest.approx((0, 0.2, 0), abs=1e-9)
    assert tuple(level.transform.rotation) == (0, 0, 0, 1)
    assert height(parent) == pytest.approx(0.5, abs=0.001)
    assert world.profile.counters["awake_bodies"] == 0


def test_a_carried_body_is_thrown_when_unbound():
    world = weightless()
    arm = body(world, CUBE, angular=(0, 2, 0), rigid={"kinematic": True})
    stone = body(world, BALL, (3, 0, 0))
    stone.add(ep.Team(arm))
    world.step(20)
    expected = np.cross((0, 2, 0), centre_of_mass(stone))
    stone.team.parent = None
    world.step(20)
    assert stone.velocity.linear == pytest.approx(expected, abs=1e-5)


def test_a_bound_part_pushes_others():
    world = ep.World()
    floor(world)
    engine = body(world, BALL, (-5, 2, 0), linear=(1, 0, 0), rigid={"kinematic": True})
    fixed(world, CUBE, (0, 0.5, 0)).add(ep.Team(engine))
    crate = body(world, CUBE, (2, 0.5, 0))
    world.step(180)
    assert crate.transform.position[0] == pytest.approx(4, abs=0.01)


def test_random_edits_keep_every_chain_depth_first():
    """Against a plain model: each entity's children in the order bound."""
    world, random = ep.World(), np.random.default_rng(0)
    children, taken = {}, None

    def family_of(identity):
        return [identity, *(each for child in children[identity] for each in family_of(child))]

    def orphan(identity):
        for siblings in children.values():
            siblings[:] = [each for each in siblings if each != identity]

    for _ in range(400):
        while len(children) < 12:
            children[world.spawn(ep.Team()).id] = []
        (a, b), edit = random.choice(list(children), 2).tolist(), random.integers(10)
        if edit < 5 and b not in family_of(a):
            world[a].team.parent = b
            orphan(a)
            children[b].append(a)
        elif edit == 5:
            world[a].team.parent = None
            orphan(a)
        elif edit == 6:
            world.despawn(a)
            orphan(a)
            del children[a]
        elif edit == 7:
            new = world.spawn_many(ep.Team(parent=b), count=2).tolist()
            children |= {each: [] for each in new}
            children[b] += new
        elif edit == 8:
            taken = world.snapshot(), {each: list(some) for each, some in children.items()}
        elif edit == 9 and taken:
            world.restore(taken[0])
            children, taken = taken[1], None
        for entity in world:
            assert [each.id for each in entity.team.chain] == family_of(entity.team.master.id)
