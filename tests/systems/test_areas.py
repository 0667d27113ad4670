import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.brute import level, to_local
from tests.support.building import (
    BALL,
    CUBE,
    SOLIDS,
    UPRIGHT,
    G,
    body,
    fixed,
    floor,
    height,
    rotation_of,
    speed,
    turn,
    weightless,
)
from tests.support.levels import CORNERS, kinds, sheet, skin

ROOM = ep.Box((6, 6, 6))
VISIT = ["area_enter", "area_exit"]


def area(world, shape=ROOM, position=(0, 0, 0), rotation=UPRIGHT, **fields):
    return world.spawn(ep.Transform(position, rotation), ep.Collider(shape), ep.Area(**fields))


def pool(world, **fields):
    return area(world, ep.Box((200, 100, 200)), (0, -50, 0), fluid_density=1000, **fields)


def told(world):
    return [(event.kind, event.a, event.b) for event in world.events if event.kind in VISIT]


def acceleration(world, entity):
    entity.velocity.linear = (0, 0, 0)
    world.step()
    return entity.velocity.linear * 60


@pytest.mark.parametrize("wait", [1, 90])
@pytest.mark.parametrize("heir_inside", [False, True])
def test_a_despawned_visitor_leaves_in_its_own_name(wait, heir_inside):
    world = weightless()
    room, visitor = area(world), body(world, BALL)
    world.step(wait)
    assert (told(world), room.area.occupants) == ([("area_enter", room, visitor)], [visitor])
    world.despawn(visitor)
    assert room.area.occupants == []
    heirs = [body(world, BALL, (0, 0 if heir_inside else 9, 0))]
    world.step()
    events = told(world)
    heirs.append(body(world, BALL, (2, 0 if heir_inside else 9, 0)))
    world.step()
    assert events + told(world) == [("area_exit", room, visitor)] + [
        ("area_enter", room, heir) for heir in heirs * heir_inside
    ]


def test_sleeping_and_waking_is_no_visit():
    world = ep.World()
    floor(world)
    crate = body(world, CUBE, (0, 0.5, 0))
    world.step(60)
    room = area(world)
    world.step(60)
    assert (told(world), crate.rigid_body.sleeping) == ([("area_enter", room, crate)], True)
    crate.rigid_body.wake()
    crate.collider.friction = room.area.priority = 1
    world.step(60)
    assert (kinds(world), crate.rigid_body.sleeping, room.area.occupants) == ([], True, [crate])


ENDINGS = {
    "visitor teleported": lambda world, room, visitor: setattr(visitor.transform, "position", (3.52, 0, 0)),
    "area teleported": lambda world, room, visitor: setattr(room.transform, "position", (3.52, 0, 0)),
    "area despawned": lambda world, room, visitor: world.despawn(room),
    "area disabled": lambda world, room, visitor: setattr(room.collider, "enabled", False),
    "area masked": lambda world, room, visitor: setattr(room.collider, "mask", 2),
    "area made solid": lambda world, room, visitor: room.remove(ep.Area),
    "visitor made static": lambda world, room, visitor: visitor.remove(ep.RigidBody),
    "visitor made an area": lambda world, room, visitor: visitor.add(ep.Area()),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_way_out_is_one_exit(ending):
    world = weightless()
    visitor, room = body(world, BALL), area(world)
    world.step(60)
    ENDINGS[ending](world, room, visitor)
    world.step(5)
    assert [event for event in told(world) if event[1] == room] == [("area_exit", room, visitor)]


@pytest.mark.parametrize("pace", [0.5, 7, 60, 400])
@pytest.mark.parametrize(
    "shape",
    [BALL, CUBE, ep.Box((0.01, 1, 1)), ep.Cylinder(0.5, 1), ep.Compound([CUBE, BALL])],
    ids=lambda shape: type(shape).__name__,
)
@pytest.mark.parametrize("clearance", [0.003, -0.01, -1])
@pytest.mark.parametrize("area_moves", [False, True])
def test_a_pass_is_one_visit_and_a_near_miss_is_none(shape, clearance, pace, area_moves):
    for start in (2.03, 2 + pace / 100, 0.5 + pace / 20 + 2 * (pace < 10)):
        world, velocity = weightless(), (pace, 0, 0)
        if area_moves:
            body(world, BALL, (0, 0, 1 + clearance))
            passer = body(world, shape, (-start, 0, 0), linear=velocity, rigid={"kinematic": True})
            passer.add(ep.Area())
        else:
            area(world, shape)
            passer = body(world, BALL, (-start, 0, 1 + clearance), linear=velocity)
        world.step(int(60 * (start + 2) / pace) + 3)
        assert (kinds(world), tuple(passer.velocity.linear)) == (VISIT * (clearance < 0), velocity), start


def test_a_visit_within_a_step_is_seen_wherever_in_the_step_it_falls():
    for start in np.r_[np.linspace(0.1, 5.1, 21), 4.997, 5.0105, 5.011, 0.0110001]:
        world = weightless()
        area(world, ep.Box((0.002, 1, 1)))
        body(world, ep.Sphere(0.01), (-start, 0, 0), linear=(300, 0, 0))
        world.step(4)
        assert kinds(world) == VISIT, start


def test_a_mesh_area_is_its_skin_and_a_plane_is_all_below():
    world = weightless()
    gate, deep = area(world, sheet(4)), area(world, ep.Plane(), (0, -5, 0))
    ball = body(world, BALL, (0, 2, 0), linear=(0, -300, 0))
    world.step(9)
    assert told(world) == [("area_enter", gate, ball), ("area_exit", gate, ball), ("area_enter", deep, ball)]


def test_a_mesh_area_notices_a_fast_body_from_behind():
    world = weightless()
    area(world, sheet(4))
    body(world, BALL, (0, -2, 0), linear=(0, 300, 0))
    world.step(3)
    assert kinds(world) == VISIT


def test_an_area_notices_kinematic_bodies_but_not_static_ones_nor_its_owner():
    world = weightless()
    room, lift = area(world), body(world, CUBE, rigid={"kinematic": True})
    fixed(world, CUBE)
    area(world, skin(CORNERS), (9, 9, 9))
    room.collider.owner = body(world, BALL, (2, 0, 0))
    world.step()
    assert room.area.occupants == [lift]


@pytest.mark.parametrize("high_first", [False, True])
@pytest.mark.parametrize(
    ("high", "low", "wanted"),
    [
        ("replace", "combine", (1, 0, 0)),
        ("combine", "combine", (1, -G, 2)),
        ("combine", "replace", (0, 0, 2)),
        ("combine", "combine_replace", (1, 0, 2)),
        ("combine", "replace_combine", (0, -G, 2)),
        ("combine_replace", "combine", (1, 0, 0)),
        ("replace_combine", "combine", (1, -G, 2)),
        ("disabled", "replace", (0, 0, 2)),
        ("disabled", "disabled", (0, -G, 0)),
    ],
)
def test_modes_and_priorities(high, low, wanted, high_first):
    world, fields = (
        ep.World(),
        [{"gravity": (0, 0, 2), "mode": low}, {"gravity": (1, 0, 0), "mode": high, "priority": 1}],
    )
    for each in fields[:: -1 if high_first else 1]:
        area(world, **each)
    assert acceleration(world, body(world, BALL)) == pytest.approx(wanted, abs=1e-4)


def test_only_the_fields_given_override_and_the_older_of_equals_wins():
    world = ep.World()
    area(world, angular_damping=2, priority=5)
    area(world, gravity=0, linear_damping=0.5, angular_damping=9)
    area(world, gravity=(5, 0, 0))
    ball = body(world, BALL, linear=(1, 0, 0), angular=(0, 1, 0), rigid={"linear_damping": 0.5})
    world.step(60)
    assert ball.velocity.linear == pytest.approx((np.exp(-1), 0, 0), rel=0.01)
    assert ball.velocity.angular[1] == pytest.approx(np.exp(-2), rel=0.01)


@pytest.mark.parametrize(
    ("fields", "pull"),
    [({}, G), ({"gravity": 4}, 4), ({"gravity": -4}, -4), ({"gravity": 8, "gravity_distance": 1}, 2)],
)
def test_point_gravity_pulls_to_a_local_point(fields, pull):
    world = ep.World()
    area(world, position=(10, 0, 0), rotation=turn((0, 0, 1), 90), gravity_point=(1, 0, 0), **fields)
    ball = body(world, BALL, (10, 1, 2), rigid={"gravity_scale": 0.5})
    assert acceleration(world, ball) == pytest.approx((0, 0, -pull / 2), abs=2e-3)


def test_an_orbit_keeps_its_height():
    world = weightless()
    area(world, ep.Sphere(50), gravity=10, gravity_point=(0, 0, 0), gravity_distance=10)
    moon = body(world, BALL, (10, 0, 0), linear=(0, 0, 10))
    for _ in range(60):  # ten times round
        world.step(60)
        assert np.linalg.norm(moon.transform.position) == pytest.approx(10, rel=0.01)


@pytest.mark.parametrize("ground", [ep.Sphere(5), skin(CORNERS * 10)], ids=["sphere", "mesh"])
def test_crates_rest_all_round_a_planet(ground):
    world = weightless()
    fixed(world, ground)
    area(world, ep.Sphere(50), gravity=G, gravity_point=(0, 0, 0))
    crates = [body(world, CUBE, way * 9) for way in (*np.eye(3), *-np.eye(3))]
    world.step(200)
    assert [np.linalg.norm(crate.transform.position) for crate in crates] == pytest.approx([5.5] * 6, abs=0.003)
    assert all(crate.rigid_body.sleeping for crate in crates)


def test_a_sleeper_wakes_when_the_gravity_on_it_changes():
    world = ep.World()
    floor(world)
    crate = body(world, CUBE, (0, 0.5, 0))
    world.step(60)
    room = area(world, ep.Box((4, 40, 4)))
    world.step(60)
    room.area.gravity = (0, 2, 0)
    world.step(60)
    assert height(crate) == pytest.approx(1.5, abs=0.02)
    room.area.gravity, crate.velocity.linear = 0, (0, 0, 0)
    world.step(60)
    assert crate.rigid_body.sleeping
    world.despawn(room)
    world.step(60)
    assert height(crate) == pytest.approx(0.5, abs=0.003)


def test_a_sleeper_follows_a_point_of_gravity_that_moves():
    world = weightless()
    floor(world)
    magnet = body(world, ep.Sphere(50), (0, -3, 0), rigid={"kinematic": True})
    magnet.add(ep.Area(gravity=G, gravity_point=(0, 0, 0)))
    crate = body(world, CUBE, (0, 0.5, 0))
    world.step(60)
    assert crate.rigid_body.sleeping
    magnet.velocity.linear = (0, 10, 0)
    world.step(60)
    assert height(crate) > 1


@pytest.mark.parametrize(("size", "density"), [(1, 500), (1, 100), (1, 900), (0.05, 500), (10, 500), (0.2, 10)])
@pytest.mark.parametrize("up", [(0, 1, 0), (0.6, 0, 0.8)])
def test_a_cube_floats_as_deep_as_its_density_says(size, density, up):
    tilt = Rotation.align_vectors([up], [(0, 1, 0)])[0]
    world = ep.World(gravity=np.multiply(up, -G))
    area(world, ep.Box((50, 50, 50)), np.multiply(up, -25), tilt.as_quat(), fluid_density=1000, linear_damping=1)
    upright = {} if density == 500 else {"lock": ["rx", "ry", "rz"]}
    cube = body(world, ep.Box((size,) * 3), np.multiply(up, size), tilt.as_quat(), rigid=upright, density=density)
    world.step(1200)
    assert cube.transform.position @ up / size == pytest.approx(0.5 - density / 1000, abs=0.03)


@pytest.mark.parametrize("name", SOLIDS)
def test_buoyancy_is_the_weight_of_what_is_displaced(name):
    """Counted on a lattice. The step is short, so that the force is that of the pose given."""
    rng, shape = np.random.default_rng(9), SOLIDS[name]
    if name == "compound":
        shape = ep.Compound([ep.Child(ep.Box((1, 0.3, 0.4))), ep.Child(ep.Sphere(0.2), (0.3, 0.35, 0))])
    lattice = (np.indices((70, 70, 70)).reshape(3, -1).T + rng.random((70**3, 3))) / 50 - 0.7
    inside = lattice[level(shape, lattice) < 0]
    for depth in (-0.1, 0, 0.15, 2):
        world, rotation = ep.World(dt=1e-4), rng.normal(size=4)
        pool(world)
        thing = body(world, shape, (0, -depth, 0), rotation, rigid={"gravity_scale": 0})
        axes, rigid = rotation_of(thing).as_matrix(), thing.rigid_body
        under = inside[(inside @ axes.T)[:, 1] < depth]
        weight, lift = rigid.mass * G, np.array([0, rigid.mass * G * len(under) / len(inside), 0])
        world.step()
        assert thing.velocity.linear * rigid.mass / 1e-4 == pytest.approx(lift, abs=0.015 * weight)
        torque = np.cross(under.mean(axis=0) - rigid.center_of_mass, to_local(lift, (0, 0, 0), rotation))
        assert rigid.inertia @ axes.T @ thing.velocity.angular / 1e-4 == pytest.approx(torque, abs=0.005 * weight)


@pytest.mark.parametrize(
    ("shape", "share", "rise"),
    [
        (BALL, 5 / 32, 0.25),
        (ep.Cylinder(1, 0.4), 0.25, 0.1),
        (ep.Cone(1, 1), 7 / 8, 0),
        (ep.Capsule(0.3, 1.4), 1 / 6, 0.4),
        (ep.Hull(CORNERS), 0.2, 0.3),
        (ep.Compound([ep.Child(CUBE, (x, 0, 0)) for x in (-1, 1)]), 0.3, 0.2),
    ],
)
def test_each_shape_floats_at_its_waterline(shape, share, rise):
    world = ep.World()
    pool(world, linear_damping=2)
    thing = body(world, shape, (0, -2, 0), rigid={"lock": ["rx", "rz"]}, density=1000 * share)
    world.step(1500)
    assert height(thing) == pytest.approx(rise, abs=0.01)


def test_a_plank_rights_itself_and_bobbing_dies_down_without_damping():
    world = ep.World()
    pool(world)
    plank = body(world, ep.Box((2, 0.2, 1)), (0, 1, 0), turn((1, 0, 0.3), 60), density=400)
    world.step(3600)
    assert abs(rotation_of(plank).as_matrix()[1, 1]) > 0.995
    assert height(plank) == pytest.approx(0.02, abs=0.02)


@pytest.mark.parametrize("drag", [0.5, 2])
def test_a_stone_sinks_at_its_terminal_speed_and_drifts_with_the_current(drag):
    world = ep.World()
    pool(world, fluid_drag=drag)
    stone = body(world, ep.Sphere(0.1), (0, -1, 0), density=2500)
    world.step(240)
    assert speed(stone) == pytest.approx(np.sqrt(8 * 0.1 * 1.5 * G / (3 * drag)), rel=0.02)
    world[1].area.fluid_velocity = (2, 0, 0)
    world.step(240)
    assert stone.velocity.linear[0] == pytest.approx(2, abs=0.02)


def test_a_cork_settles_at_the_surface():
    world = ep.World()
    pool(world, linear_damping=1)
    cork = body(world, ep.Sphere(0.02), (0, -3, 0), density=20)
    highest = max(world.step() or height(cork) for _ in range(900))
    assert highest < 0.5
    assert height(cork) == pytest.approx(0.0167, abs=0.002)


def test_areas_survive_saving(tmp_path):
    world = ep.World()
    pool(world, fluid_velocity=(1, 0, 0), fluid_drag=1, angular_damping=0.5, mode="combine")
    area(world, gravity=3, gravity_point=(0, 1, 0), gravity_distance=2, priority=-4, mode="replace_combine")
    area(world, gravity=(1, 0, 0), linear_damping=0, mode="combine")
    body(world, CUBE, (1, 0, 0), density=400)
    world.save_scene(tmp_path / "saved.json")
    loaded = ep.load_scene(tmp_path / "saved.json")
    world.step(60)
    loaded.step(60)
    assert loaded.state_hash() == world.state_hash()
    assert (loaded[1].area.gravity, loaded[2].area.gravity, tuple(loaded[3].area.gravity)) == (None, 3, (1, 0, 0))


@pytest.mark.parametrize(
    "fields",
    [
        {"mode": "add"},
        {"gravity": (0, 1)},
        {"gravity": np.nan},
        {"fluid_density": -1},
        {"priority": 0.5},
        {"gravity_distance": 0},
    ],
)
def test_a_bad_field_is_refused_by_name(fields):
    with pytest.raises((ValueError, TypeError), match=next(iter(fields))):
        ep.Area(**fields)
