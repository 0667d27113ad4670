"""Compounds that gain and lose parts while the world runs."""

import pickle

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, CUBE, SOLIDS, body, fixed, floor, height, rotation_of, turn, weightless
from tests.support.invariants import check_world

PIECES = [shape for name, shape in SOLIDS.items() if name != "compound"]
ICE = ep.Material("ice", friction=0.0)


def slab(side):
    """Its top is at y = 0, and the part at (x, z) is `x * side + z`."""
    return ep.Compound([ep.Child(CUBE, (x, -0.5, z)) for x, z in np.ndindex(side, side)])


def part_under(world, x, z):
    hit = world.raycast((x, 50, z), (0, -1, 0), max_distance=100)
    return hit and hit.part


def random_child(rng):
    density = rng.uniform(100, 5000) if rng.random() < 0.3 else None
    return ep.Child(PIECES[rng.integers(6)], rng.uniform(-4, 4, 3), turn(rng.normal(size=3), 70), density=density)


def mass_of(entity):
    rigid = entity.rigid_body
    return [rigid.mass, *rigid.center_of_mass, *np.ravel(rigid.inertia)]


def summed_mass(children):
    """From each part as a body of its own, by the parallel axis theorem."""
    world, masses, centres, inertias = weightless(), [], [], []
    for child in filter(None, children):
        part = body(world, child.shape, child.position, child.rotation, density=child.density or 1000)
        axes = rotation_of(part).as_matrix()
        masses.append(part.rigid_body.mass)
        centres.append(child.position + axes @ part.rigid_body.center_of_mass)
        inertias.append(axes @ part.rigid_body.inertia @ axes.T)
    centre = np.average(centres, axis=0, weights=masses)
    shifts = [
        mass * (arm @ arm * np.eye(3) - np.outer(arm, arm)) for mass, arm in zip(masses, centres - centre, strict=True)
    ]
    return [sum(masses), *centre, *np.ravel(sum(inertias) + sum(shifts))]


@pytest.mark.parametrize("count", [1, 5, 31, 32, 33, 64, 150])
def test_an_edited_compound_is_what_one_made_afresh_would_be(count):
    world, rng = weightless(), np.random.default_rng(count)
    children = [random_child(rng) for _ in range(count)]
    heap = body(world, ep.Compound(children))
    origins = rng.uniform(-6, 6, (300, 3))
    for _ in range(12):
        live = [number for number, child in enumerate(children) if child]
        if len(live) > 3 and rng.random() < 0.5:
            gone = rng.choice(live, rng.integers(1, len(live)), replace=False)
            assert heap.collider.remove_children(gone) == [children[number] for number in gone]
            children = [None if number in gone else child for number, child in enumerate(children)]
        else:
            new = [random_child(rng) for _ in range(rng.choice([1, 1, 2, 45]))]
            children += [None] * (len(live) + len(new) - len(children))
            free = [number for number, child in enumerate(children) if not child][: len(new)]
            assert heap.collider.add_children(new) == free
            for number, child in zip(free, new, strict=True):
                children[number] = child
        assert heap.collider.shape == ep.Compound(children)
        fresh = weightless()
        twin = body(fresh, ep.Compound(children))
        assert mass_of(heap) == mass_of(twin)
        assert heap.clip_bounds.max.tolist() == twin.clip_bounds.max.tolist()
        ours, theirs = (each.raycast_many(origins, -origins) for each in (world, fresh))
        assert (ours.part.tolist(), ours.distance.tolist()) == (theirs.part.tolist(), theirs.distance.tolist())
    assert mass_of(heap) == pytest.approx(summed_mass(children), rel=1e-9, abs=1e-6)


def test_a_long_row_that_grows_part_by_part_stays_whole():
    world = weightless()
    row = fixed(world, ep.Compound([CUBE])).collider
    assert [row.add_children(ep.Child(CUBE, (x, 0, 0)))[0] for x in range(1, 700)] == list(range(1, 700))
    assert world.raycast_many([(x, 5, 0) for x in range(700)], (0, -1, 0)).part.tolist() == list(range(700))


@pytest.mark.parametrize("side", [5, 12])
@pytest.mark.parametrize("kind", ["static", "kinematic", "mover", "bound"])
def test_what_rested_on_a_removed_part_falls_and_the_rest_sleeps_on(kind, side):
    world = ep.World()
    extra = {
        "static": [],
        "kinematic": [ep.RigidBody(kinematic=True)],
        "mover": [ep.Mover(ep.Binary(offset=(0, 1, 0), duration=1))],
        "bound": [ep.Team(parent=world.spawn(ep.Transform(), ep.Mover(ep.Binary(offset=(0, 1, 0), duration=1))))],
    }
    ground = world.spawn(ep.Collider(slab(side)), *extra[kind])
    small = ep.Box((0.6, 0.6, 0.6))
    near, far = body(world, small, (0, 0.3, 0)), body(world, small, (2, 0.3, 2))
    plank = body(
        world, ep.Box((0.5, 0.2, 40)), (4, 0.1, side / 2 - 0.5)
    )  # larger than the ground, so it is the pair's A
    hero = world.spawn(ep.Transform((0, 0.9, 3)), ep.Collider(ep.Capsule(0.3, 1.8)), ep.Character())
    world.step(120)
    assert near.rigid_body.sleeping

    def standing():
        return np.array([(*contact.point, contact.force) for each in (far, plank) for contact in each.contacts])

    before = standing()
    ground.collider.remove_children(range(side))
    for _ in range(60):
        world.step()
        assert far.rigid_body.sleeping and plank.rigid_body.sleeping
        assert all(far not in (event.a, event.b) for event in world.events)
    assert max(height(near), height(hero)) < -3
    assert standing() == pytest.approx(before, abs=1e-5)
    assert [part_under(world, *at) for at in ((0, 1), (1, 1), (3, 0))] == [None, side + 1, 3 * side]
    check_world(world)


def test_a_mover_carries_on_with_the_parts_that_it_gains():
    world = ep.World()
    lift = world.spawn(ep.Collider(slab(6)), ep.Mover(ep.Constant(linear=(0, 1, 0))))
    rider = body(world, CUBE, (2, 0.5, 2), linear=(0, 1, 0))
    world.step(30)
    lift.collider.add_children([ep.Child(ep.Cylinder(2, 1), (20, -0.5, 0))])
    ball = body(world, BALL, (20, 1.2, 0))
    for _ in range(90):
        world.step()
        assert all(rider not in (event.a, event.b) for event in world.events)
    assert (height(lift), height(rider), height(ball)) == pytest.approx((2, 2.5, 2.5), abs=0.003)
    check_world(world)


def test_a_static_compound_may_gain_a_new_kind_of_part_beyond_its_bounds_under_a_falling_body():
    world = ep.World()
    ground, crate = fixed(world, slab(6)), body(world, CUBE, (30, 3, 0))
    world.step(10)
    ground.collider.add_children([ep.Child(ep.Cylinder(2, 1), (30, -0.5, 0))])
    world.step(90)
    assert height(crate) == pytest.approx(0.5, abs=0.002)


def test_a_crate_slides_over_parts_that_were_put_back():
    world = ep.World()
    ground = fixed(world, slab(12)).collider
    ground.add_children(ground.remove_children(range(13, 130, 2))[::-1])
    crate = body(world, CUBE, (0.5, 0.5, 2), linear=(5, 0, 3), friction=0)
    world.step(110)
    assert crate.velocity.linear == pytest.approx((5, 0, 3), abs=0.01)


def test_the_parts_that_stay_keep_their_velocities():
    world = weightless()
    rod = body(world, ep.Compound([ep.Child(CUBE, (x, 0, 0)) for x in range(-2, 3)]), angular=(0, 0, 2))
    rod.collider.remove_children([0, 1])
    assert (rod.rigid_body.mass, *rod.rigid_body.center_of_mass) == pytest.approx((3000, 1, 0, 0))
    assert rod.velocity.linear == pytest.approx((0, 2, 0))


@pytest.mark.parametrize("kind", ["static", "mover", "dynamic"])
def test_a_joint_keeps_its_anchor_when_the_centre_of_mass_moves(kind):
    world = ep.World(sleep=False)
    extra = {
        "static": [],
        "mover": [ep.Mover(ep.Constant(angular=(0, 0.05, 0)))],
        "dynamic": [ep.RigidBody(gravity_scale=0, mass=1e9)],
    }
    beam = world.spawn(ep.Collider(slab(6)), *extra[kind])
    lamp = body(world, BALL, (0, -3, 0))
    world.spawn(ep.Joint("ball", beam, lamp, anchor=(0, -1, 0)))
    world.step(10)
    beam.collider.remove_children(range(12, 36))
    world.step(60)
    assert lamp.transform.position == pytest.approx((0, -3, 0), abs=0.002)
    assert beam.transform.position == pytest.approx((0, 0, 0), abs=1e-4)


def test_a_table_that_loses_two_legs_wakes_and_falls_over():
    world = ep.World()
    floor(world)
    legs = [ep.Child(ep.Box((0.1, 1, 0.1)), (x, 0.5, z)) for x in (-1, 1) for z in (-1, 1)]
    table = body(world, ep.Compound([*legs, ep.Child(ep.Box((2.2, 0.1, 2.2)), (0, 1.05, 0))]))
    world.step(90)
    assert table.rigid_body.sleeping
    table.collider.remove_children([2, 3])
    world.step(180)
    assert rotation_of(table).apply((1, 0, 0))[1] == pytest.approx(-np.sin(np.arctan2(1, 2.05)), abs=0.01)


def test_removed_parts_neither_float_nor_count_in_a_query_nor_stop_a_fast_body():
    world = ep.World()
    world.spawn(ep.Transform((0, -50, 0)), ep.Collider(ep.Box((100, 100, 100))), ep.Area(fluid_density=1000))
    raft = body(world, slab(3), (0, 0.5, 0), density=250, rigid={"linear_damping": 3})
    raft.collider.remove_children([4])
    world.step(300)
    assert height(raft) == pytest.approx(0.75, abs=0.005)
    ring, posts = raft.collider.shape, weightless()
    fixed(posts, ep.Box((0.2, 0.2, 0.2)), (1, -0.5, 1))
    fixed(posts, ep.Box((0.2, 0.2, 0.2)), (0, 0.3, 0))
    assert posts.clip.overlaps(ring, (0, 0, 0)) == posts.clip.contacts(ring, (0, 0, 0)) == []
    assert posts.clip.translation(ring, (0, 0, 0), (0, -5, 0)).fraction == 1
    assert posts.clip.closest(ring, (0, 0, 0)).distance == pytest.approx(0.2)
    flying = body(posts, ring, linear=(0, -120, 0))
    posts.step()
    assert height(flying) == pytest.approx(-2)


def test_added_children_keep_their_material_density_layer_and_mask():
    world = ep.World(layers=["level", "ghosts"])
    ground = fixed(world, slab(6))
    world.step()
    bouncy = ep.Material("rubber", restitution=1.0)
    pad, veil = ground.collider.add_children(
        [ep.Child(CUBE, (10, -0.5, 0), material=bouncy), ep.Child(CUBE, (20, -0.5, 0), layer=["ghosts"], mask=0)]
    )
    bouncing, falling = (body(world, BALL, (x, 0.6, 0), linear=(0, -5, 0), mask=["level"]) for x in (10, 20))
    world.step(20)
    assert bouncing.velocity.linear[1] > 1 and height(falling) < -1
    assert world.raycast((10.45, 0.1, 0.45), (0, -1, 0)).material == bouncy
    assert world.raycast((20, 5, 0), (0, -1, 0), mask=["ghosts"]).part == veil
    assert ground.collider.remove_children(pad)[0].material == bouncy
    crate = body(world, ep.Compound([CUBE]), (0, 9, 0))
    crate.collider.add_children([ep.Child(CUBE, (1, 0, 0), density=3000)])
    assert (crate.rigid_body.mass, *crate.rigid_body.center_of_mass) == pytest.approx((4000, 0.75, 0, 0))


def test_nested_compounds_are_flattened_and_keep_their_numbers():
    world, pair = weightless(), ep.Compound([ep.Child(CUBE), ep.Child(CUBE, (2, 0, 0))])
    turned = ep.Child(pair, (0, 0, 10), turn((0, 1, 0), 90), material=ICE)
    ground = fixed(world, ep.Compound([pair, turned])).collider
    ground.remove_children(1)
    assert ground.add_children([ep.Child(pair, (0, 0, 20))]) == [1, 4]
    places = [(0, 0), (0, 20), (0, 10), (0, 8), (2, 20), (2, 0)]
    assert [part_under(world, *at) for at in places] == [0, 1, 2, 3, 4, None]
    assert [child.material for child in ground.shape.children] == [None, None, ICE, ICE, None]


def test_an_edit_changes_one_collider_and_its_shape_can_be_shared_drawn_and_saved(tmp_path):
    world, whole = weightless(), slab(6)
    first, second = fixed(world, whole, name="first"), fixed(world, whole, (100, 0, 0))
    first.collider.remove_children(0)
    holed = first.collider.shape
    fixed(world, holed, (200, 0, 0))
    fixed(world, ep.Compound([ep.Child(holed), ep.Child(CUBE, (9, 0, 0))]), (300, 0, 0))
    first.collider.remove_children(1)
    assert [part_under(world, x, z) for x in (0, 100, 200, 300) for z in (0, 1)] == [None, None, 0, 1, None, 1, None, 1]
    assert part_under(world, 309, 0) == 36
    assert (second.collider.shape, pickle.loads(pickle.dumps(holed))) == (whole, holed)
    assert [len(ep.render_mesh(batch.shape).triangles) // 12 for batch in ep.instances(world)] == [34, 36, 35, 36]
    world.save_scene(tmp_path / "holed.json")
    assert ep.load_scene(tmp_path / "holed.json")["first"].collider.shape == first.collider.shape


def dig(world, steps):
    ground, cart = world["ground"].collider, world["cart"].collider
    for _ in range(steps):
        rng = np.random.default_rng(world.step_count)
        ground.add_children(ground.remove_children(rng.choice(144, 20, replace=False))[::-1])
        cart.add_children(cart.remove_children(rng.choice(36, 5, replace=False))[::-1])
        world.step()
    return world.state_hash()


def test_copies_and_rollbacks_across_edits_have_the_same_future():
    world = ep.World()
    fixed(world, slab(12), name="ground")
    world.spawn(ep.Transform((6, 3, 6)), ep.RigidBody(), ep.Collider(slab(6)), name="cart")
    for index, shape in enumerate(SOLIDS.values()):
        body(world, shape, (index * 1.5, 1, 4), linear=(0, -40 * (index % 2), 0))
        hero = ep.Character(walk_velocity=(1, 0, 0.5 * (index % 2)))
        world.spawn(ep.Transform((index + 0.5, 0.9, 0.5)), ep.Collider(ep.Capsule(0.3, 1.8)), hero)
    world.spawn(ep.Transform((-1, 0.6, 4)), ep.Collider(CUBE), ep.Mover(ep.Constant(linear=(2, 0, 0))))
    dig(world, 25)
    saved, copy = world.snapshot(), pickle.loads(pickle.dumps(world))
    future = dig(world, 40)
    world.restore(saved)
    assert dig(world, 40) == dig(copy, 40) == future
    check_world(world)


def test_the_shapes_of_parts_last_while_they_are_used_and_no_longer():
    world = weightless()
    ground = fixed(world, slab(6)).collider
    ground.add_children([ep.Child(ep.Sphere(0.25), (10, 0, 0))])
    for index in range(400):
        ground.remove_children(ground.add_children([ep.Child(ep.Sphere(1 + index), (0, 0, 900))]))
        if index % 100 == 50:
            world.restore(world.snapshot())
    assert world.raycast((10, 5, 0), (0, -1, 0)).distance == pytest.approx(4.75)
    assert world._store.state.geometry.shapes.count < 100


@pytest.mark.parametrize(
    ("method", "argument", "cause"),
    [
        ("remove_children", [1, 9], r"remove_children.parts\[1\]: there is no part 9"),
        ("remove_children", [1, 0], r"parts\[1\]: part 0 was removed already"),
        ("remove_children", [-1], r"parts\[0\]: must be from 0"),
        ("remove_children", [True], "whole number"),
        ("remove_children", None, "whole number"),
        ("remove_children", [1, 2, 3, 3], "at least one child; despawn"),
        ("add_children", [CUBE, ep.Plane()], r"add_children.children\[1\].shape: a plane cannot"),
        ("add_children", [CUBE, {"shape": CUBE, "position": "here"}], r"children\[1\].position"),
        ("add_children", [ep.Child(CUBE, layer=["lava"])], r"children\[0\].layer: no layer is named"),
        ("add_children", 3, "must be a list"),
        ("add_children", [ep.Child(CUBE)] * 99_998, "at most 100000 parts, and this one has 3"),
    ],
)
def test_a_bad_edit_is_refused_with_the_cause_and_changes_nothing(method, argument, cause):
    world = weightless()
    ground = fixed(world, slab(2)).collider
    ground.remove_children(0)
    before = world.snapshot()
    with pytest.raises((ValueError, TypeError, KeyError), match=cause):
        getattr(ground, method)(argument)
    assert (ground.add_children([]), ground.remove_children([]), world.snapshot()) == ([], [], before)


def test_only_a_compound_has_children_and_it_needs_one():
    with pytest.raises(TypeError, match="must be a compound, not a box"):
        fixed(ep.World(), CUBE).collider.add_children([CUBE])
    with pytest.raises(ValueError, match="at least one child"):
        ep.Compound([None, None])
