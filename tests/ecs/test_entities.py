"""Entities and their handles, bulk access, and the passing of time."""

import copy
import gc
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.building import BALL, CUBE, G, body, fixed, floor, height, turn, weightless

DT = 1 / 60


def resting(count=1):
    world = ep.World()
    floor(world)
    crates = [body(world, CUBE, (3 * x, 0.5, 0), turn((0, 1, 0), 17 * x + 5)) for x in range(count)]
    world.step(90)
    assert all(crate.rigid_body.sleeping for crate in crates)
    return world, crates


def test_an_entity_is_found_by_id_name_or_handle():
    world = ep.World()
    ball, other = world.spawn(ep.Collider(BALL), name="ball", data={"points": 3}), world.spawn()
    assert world["ball"] == world[ball.id] == world[np.int64(ball.id)] == world[ball] == ball != other
    assert all(key in world for key in ("ball", ball.id, ball))
    assert not any(key in world for key in ("bell", 99, None, [], True, ep.World().spawn()))
    assert (len(world), list(world), ball.data) == (2, [ball, other], {"points": 3})
    assert None not in (ball.transform, ball.velocity, ball.clip_bounds)
    assert (ball.rigid_body, ball.team, other.transform, other.name) == (None,) * 4


@pytest.mark.parametrize("steps", [0, 1])
def test_a_dead_entitys_handles_never_reach_its_successor(steps):
    world = ep.World()
    old = world.spawn(transform := ep.Transform(), ep.RigidBody(), name="ball", data=1)
    world.step(steps)
    world.despawn("ball")
    world.step(steps)
    new = world.spawn(ep.Transform((1, 2, 3)), name="ball")
    assert (old.alive, old.name, old.data, old in world, new.data) == (False, "ball", 1, False, None)
    assert new.id > old.id
    with pytest.raises(ValueError, match="despawned"):
        transform.position = (9, 9, 9)
    assert new.transform.position.tolist() == [1, 2, 3]


def test_iteration_survives_spawning_and_despawning():
    world, seen = ep.World(), []
    world.spawn_many(ep.Transform(), count=4)
    for entity in world:
        seen.append(entity.id)
        world.despawn(entity.id + 1)
        world.spawn()
    assert seen == [1, 3]


def test_a_component_becomes_a_handle_that_outlives_growth():
    world, transform = ep.World(), ep.Transform((0, 5, 0))
    ball = world.spawn(transform, ep.RigidBody())
    world.spawn_many(ep.Transform(), count=3000)
    world.step(60)
    assert ball.transform is transform
    assert transform.position[1] == pytest.approx(5 - G / 2, abs=0.1)


def test_a_template_serves_many_entities_and_outlives_them():
    world, collider = ep.World(), ep.Collider(BALL, friction=0.25)
    first, second = world.spawn(collider), world.spawn(collider)
    second.collider.friction = 1
    assert first.collider.friction == 0.25
    world.despawn(first)
    assert world.spawn(collider).collider.friction == ep.World().spawn(collider).collider.friction == 0.25


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_of_a_handle_keeps_its_values(clone):
    world = ep.World()
    ball = body(world, BALL, (0, 5, 0), rigid={"lock": ["x"], "inertia": (1, 2, 2)})
    transform, rigid = clone(ball.transform), clone(ball.rigid_body)
    world.step(5)
    assert (transform.position[1], rigid.lock, rigid.inertia[1, 1]) == (5, ("x",), 2)


def test_what_is_read_is_a_read_only_copy():
    world = ep.World()
    ball, bodies = body(world, BALL), world.bodies
    arrays = [ball.transform.position, ball.velocity.linear, ball.clip_bounds.min, ball.rigid_body.inertia]
    arrays += [bodies.positions, bodies.ids, bodies.moved, bodies.masses, bodies.matrices(), world.settings.gravity]
    before = [array.tolist() for array in arrays]
    world.step(30)
    assert [array.tolist() for array in arrays] == before
    assert not any(array.flags.writeable for array in arrays)


def test_what_is_given_is_copied_and_normalised():
    position = np.array([1.0, 2, 3])
    transform = ep.Transform(position, (0, 0, 3, 4))
    position[0] = 9
    ep.World().spawn(transform)
    assert [*transform.position, *transform.rotation] == pytest.approx([1, 2, 3, 0, 0, 0.6, 0.8])


def test_a_prop_becomes_a_rigid_body_and_a_prop_again():
    world = ep.World()
    prop = fixed(world, CUBE, (0, 5, 0))
    world.step(5)
    rigid = prop.add(ep.RigidBody(7))
    world.step(20)
    fallen = height(prop)
    assert prop.remove(ep.RigidBody) is rigid
    world.step(20)
    assert height(prop) == fallen < 4.6
    assert (prop.rigid_body, rigid.mass) == (None, 7)
    assert prop.add(rigid) is prop.rigid_body is rigid


def test_a_bare_entity_gains_and_loses_its_row_of_the_bodies():
    world = ep.World()
    bare, other = world.spawn(), body(world, BALL)
    bare.add(ep.Transform((1, 2, 3)))
    assert world.bodies.ids.tolist() == [bare.id, other.id]
    world.step()
    bare.remove(ep.Transform)
    world.step()
    assert (world.bodies.ids.tolist(), bare.velocity) == ([other.id], None)


@pytest.mark.parametrize(
    "edit",
    [
        lambda world: world.despawn(1),
        lambda world: world[1].remove(ep.Collider),
        lambda world: world[1].add(ep.Collider(BALL, enabled=False)),
        lambda world: setattr(world[1].transform, "position", (0, -9, 0)),
        lambda world: setattr(world[2].collider, "mask", 0),
        lambda world: setattr(world[2].collider, "shape", ep.Sphere(0.1)),
    ],
)
def test_a_sleeper_falls_when_its_support_goes(edit):
    world, (crate,) = resting()
    edit(world)
    world.step(30)
    assert height(crate) < 0.2


def test_mass_and_bounds_follow_an_edit_at_once():
    crate = body(ep.World(), CUBE)
    crate.collider.shape, crate.collider.density, crate.transform.position = ep.Box((2, 2, 2)), 10, (50, 0, 0)
    assert crate.rigid_body.mass == pytest.approx(80)
    assert 48 < crate.clip_bounds.min[0] <= 49 < 51 <= crate.clip_bounds.max[0] < 52


def test_spawn_many_is_the_same_as_many_spawns():
    random = np.random.default_rng(1)
    places, masses, shapes = random.uniform(-2, 2, (20, 3)), random.uniform(1, 5, 20), [BALL, CUBE] * 10
    bulk, single = ep.World(), ep.World()
    ids = bulk.spawn_many(ep.Transform(places), ep.RigidBody(masses), ep.Collider(shapes, friction=0.25))
    for place, mass, shape in zip(places, masses, shapes, strict=True):
        body(single, shape, place, rigid={"mass": mass}, friction=0.25)
    bulk.step(20), single.step(20)
    assert ids.tolist() == [entity.id for entity in single]
    assert bulk.state_hash() == single.state_hash()


@pytest.mark.parametrize("count", [0, 1, 3, 4])
def test_spawn_many_tells_a_batch_from_a_vector(count):
    world, places = ep.World(), np.arange(3.0 * count).reshape(count, 3)
    ids = world.spawn_many(ep.Transform(places), ep.Velocity((1, 2, 3)), ep.RigidBody(np.arange(count) + 1))
    assert len(ids) == len(world.bodies) == len(world.bodies.matrices()) == count
    assert world.bodies.positions.tolist() == places.tolist()
    assert world.bodies.linear_velocities.tolist() == [[1, 2, 3]] * count
    assert world.bodies.masses.tolist() == list(range(1, count + 1))


def test_rows_stay_in_the_order_of_ids_when_slots_are_used_again():
    world = ep.World()
    world.spawn_many(ep.Transform([(x, 0, 0) for x in (1, 2, 3)]))
    world.despawn(1)
    world.spawn(ep.Transform((4, 0, 0)))
    assert world.bodies.ids.tolist() == world.bodies.positions[:, 0].tolist() == [2, 3, 4]


def test_a_bulk_write_wakes_only_the_rows_that_differ():
    world, crates = resting(8)
    bodies, before = world.bodies, world.state_hash()
    for name in ("positions", "rotations", "linear_velocities", "angular_velocities"):
        setattr(bodies, name, getattr(bodies, name))
    assert world.state_hash() == before
    bodies.positions = bodies.positions + np.outer(bodies.ids == crates[1].id, (0, 5, 0))
    world.step()
    assert bodies.ids[bodies.moved].tolist() == [crates[1].id]
    assert bodies.sleeping.sum() == 7
    bodies.linear_velocities = (0, 1, 0)
    assert not bodies.sleeping.any()


def test_matrices_take_local_points_to_the_world():
    world, rotations = ep.World(), Rotation.random(5, random_state=1)
    places = np.random.default_rng(1).normal(size=(5, 3))
    world.spawn_many(ep.Transform(places, rotations.as_quat()))
    expected = np.column_stack([rotations.apply([1, 2, 3]) + places, np.ones(5)])
    assert world.bodies.matrices() @ [1, 2, 3, 1] == pytest.approx(expected)


def test_drawn_motion_is_smooth_at_any_frame_rate_and_a_teleport_is_not_smeared():
    world, drawn = weightless(), []
    ball = body(world, BALL, linear=(6, 0, 0), angular=(0, 0, 3))
    world.advance(DT)
    for _ in range(20):
        world.advance(0.007)
        matrix = world.bodies.matrices()[0]
        drawn.append((matrix[0, 3], np.arctan2(matrix[1, 0], matrix[0, 0])))
        assert ball.transform.interpolated.position == pytest.approx(matrix[:3, 3])
    assert np.diff(drawn, axis=0) == pytest.approx(np.tile([0.042, 0.021], (19, 1)), abs=1e-4)
    assert world.bodies.matrices(1)[0, 0, 3] - world.bodies.matrices(alpha=0)[0, 0, 3] == pytest.approx(6 * DT)
    ball.transform.position = (50, 0, 0)
    assert world.bodies.matrices(0.5)[0, 0, 3] == 50


@pytest.mark.parametrize("rate", [24, 60, 144, 1000])
def test_the_frame_rate_does_not_change_the_result(rate):
    framed, stepped = ep.load_scene("bounce"), ep.load_scene("bounce")
    assert sum(framed.advance(1 / rate) for _ in range(2 * rate)) == 120
    stepped.step(120)
    assert (framed.state_hash(), framed.time) == (stepped.state_hash(), pytest.approx(2))


def test_a_long_frame_is_capped_and_leaves_no_debt():
    world = ep.World()
    assert [world.advance(seconds) for seconds in (3600, 0, DT)] == [15, 0, 1]
    world.settings.max_frame_time = 1
    assert world.advance(3600) == 60


@pytest.mark.parametrize(("scale", "steps"), [(0, 0), (0.5, 30), (3, 180)])
def test_time_scale_affects_advance_alone(scale, steps):
    world = ep.World(time_scale=scale)
    assert sum(world.advance(DT) for _ in range(60)) == steps
    world.step()
    assert world.step_count == steps + 1


def test_shortening_the_step_keeps_the_cap_and_the_time():
    world = ep.World(dt=0.5)
    world.step(2)
    world.settings.dt = 0.125
    assert world.advance(0.25) == 2
    assert world.time == 1.25


def test_a_paused_world_takes_no_step_when_the_step_is_shortened():
    world = ep.World(dt=0.1)
    world.advance(0.09)
    world.settings.time_scale, world.settings.dt = 0, 0.01
    assert world.advance(DT) == 0
    assert 0 <= world.alpha <= 1


def test_settings_are_live():
    world, (crate,) = resting()
    world.settings.gravity, world.settings.max_speed = (0, 50, 0), 2
    world.step(30)
    assert crate.velocity.linear == pytest.approx([0, 2, 0], abs=1e-3)
    world, (crate,) = resting()
    world.settings.sleep = False
    world.step(60)
    assert not crate.rigid_body.sleeping


@pytest.mark.slow
def test_memory_stays_flat_while_distinct_shapes_come_and_go():
    def cycles(count):
        for _ in range(count):
            sizes = random.uniform(0.5, 1, (10, 3))
            shapes = [ep.Compound([ep.Box(size), ep.Sphere(size[0] / 2)]) for size in sizes]
            crates = [body(world, shape, (2 * x, 0.25, 0)) for x, shape in enumerate(shapes)]
            world.step()
            for crate in crates:
                world.despawn(crate)
        world.profile.reset()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    world, random = ep.World(), np.random.default_rng(1)
    floor(world)
    tracemalloc.start()
    try:
        early = max(cycles(4) for _ in range(5))
        late = cycles(40)
    finally:
        tracemalloc.stop()
    assert late - early < 100_000  # bytes; well below what the 400 shapes would take if they were kept
