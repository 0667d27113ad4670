"""Soft bodies against rigid ones: contacts and attachments, both ways."""

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, SOLIDS, G, body, fixed, floor, height, speed, turn, weightless
from tests.support.cloth import banner, corners, deepest, net, sheet, steps_to_sleep, strains
from tests.support.invariants import check_world

PERSON = ep.Capsule(0.3, 1.8)


def as_mesh(shape):
    vertices, _, triangles = ep.render_mesh(shape)
    return ep.Mesh(vertices, triangles)


@pytest.mark.parametrize("name", SOLIDS)
@pytest.mark.parametrize("kind", ["static", "dynamic", "mesh"])
def test_a_cloth_drapes_over_each_shape(name, kind):
    world, twin = ep.World(), ep.World()
    floor(world)
    place = (0.03, 0.66, 0.02)
    if kind == "dynamic":
        solid = body(world, SOLIDS[name], place, rolling_resistance=0.1)
        world.step(120)
    else:
        solid = fixed(world, as_mesh(SOLIDS[name]) if kind == "mesh" else SOLIDS[name], place)
    cloth = sheet(world, np.add(solid.transform.position, (0, 1.2, 0)), 2.4, 20).soft_body
    world.step(150)
    floor(twin)
    fixed(twin, SOLIDS[name], solid.transform.position, solid.transform.rotation)
    assert deepest(twin, cloth.positions) < 0.002
    assert deepest(twin, cloth.positions[cloth.triangles].mean(axis=1)) < 0.01
    assert cloth.positions[:, 1].max() > height(solid) + 0.15  # it is still on top
    check_world(world)


def test_a_cloth_lies_on_a_height_field_and_follows_it_when_it_is_dug():
    world, (x, z) = ep.World(), np.indices((17, 17))
    ground = fixed(world, ep.Heightfield(0.15 * np.sin(x * 0.7) * np.cos(z * 0.5), spacing=0.4))
    cloth = sheet(world, (0, 1, 0))

    def clearances():
        return [
            9 - world.raycast((x, 9, z), (0, -1, 0), ignore=[cloth]).distance - y
            for x, y, z in cloth.soft_body.positions
        ]

    assert steps_to_sleep(world, cloth, 600)
    assert -0.1 < min(clearances()) < max(clearances()) < 0
    ground.collider.set_heights(2, 2, np.full((13, 13), -1.0))
    world.step(150)
    assert cloth.soft_body.positions[:, 1] == pytest.approx(-0.99, abs=0.06)


@pytest.mark.parametrize("radius", [0.002, 0.01, 0.1])
@pytest.mark.parametrize("fall", [0, 100])
@pytest.mark.parametrize(
    "ground", [ep.Plane(), as_mesh(ep.Plane()), ep.Box((9, 0.002, 9))], ids=["plane", "mesh", "slab"]
)
def test_it_lands_at_any_speed_and_rests_at_its_radius(ground, fall, radius):
    world = ep.World()
    fixed(world, ground)
    cloth = sheet(world, (0, 1, 0), 1, 8, radius=radius, drag=0)
    cloth.velocity.linear = (0, -fall, 0)
    assert steps_to_sleep(world, cloth, 300)
    assert cloth.soft_body.positions[:, 1] == pytest.approx(radius, abs=0.002)


@pytest.mark.parametrize("degrees", [10, 28, 35, 50])
def test_friction_on_a_slope_is_coulombs(degrees):
    world, rotation, angle = ep.World(), turn((0, 0, 1), degrees), np.radians(degrees)
    fixed(world, ep.Plane(), rotation=rotation)
    start = 0.01 * np.array([-np.sin(angle), np.cos(angle), 0])
    cloth = sheet(world, start, 1, 12, rotation, drag=0)
    world.step(120)
    slid = max(G * (np.sin(angle) - 0.6 * np.cos(angle)), 0) * 2**2 / 2
    assert np.linalg.norm(cloth.transform.position - start) == pytest.approx(slid, rel=0.03, abs=0.002)


def test_a_belt_carries_it():
    world = ep.World()
    floor(world, surface_velocity=(1, 0, 0))
    cloth = sheet(world, (0, 0.02, 0), 1, 8)
    world.step(90)
    assert cloth.velocity.linear == pytest.approx((1, 0, 0), abs=0.02)


@pytest.mark.parametrize("offset", [(2, 0, 0), (0, 2, 0)])
def test_a_mover_wakes_a_cloth_and_carries_it(offset):
    world = ep.World()
    table = ep.Collider(ep.Box((1, 0.4, 1)))
    table = world.spawn(table, ep.Mover(ep.Binary(duration=3, offset=offset, accel_time=1, decel_time=1)))
    cloth = sheet(world, (0, 0.4, 0), 1.5)
    assert steps_to_sleep(world, cloth, 600)
    before = cloth.soft_body.positions.mean(axis=0)
    table.mover.open()
    for _ in range(20):
        world.step(10)
        assert deepest(world, cloth.soft_body.positions[::3]) < 0.01
    assert cloth.soft_body.positions.mean(axis=0) - before == pytest.approx(offset, abs=0.05)


@pytest.mark.parametrize("pace", [1, 4])
def test_a_character_walks_off_under_a_sheet(pace):
    world = ep.World()
    floor(world)
    ghost = world.spawn(ep.Transform((0, 0.9, 0)), ep.Collider(PERSON), ep.Character(acceleration=3))
    cloth = sheet(world, (0, 2, 0), 2.2, 20).soft_body
    world.step(90)
    ghost.character.walk_velocity = (pace, 0, 0)
    for _ in range(12):
        world.step(10)
        assert deepest(world, cloth.positions[::3]) < 0.01
    assert ghost.velocity.linear[0] == pytest.approx(pace, rel=0.05)
    assert pace > 1 or cloth.positions[:, 1].max() > 1.79


@pytest.mark.parametrize("pace", [1, 3, 6])
def test_a_character_walks_through_a_curtain(pace):
    world = ep.World()
    floor(world)
    curtain = banner(world, (0, 1.3, 0), 2.2, 20, friction=0.1)
    assert steps_to_sleep(world, curtain, 300)
    walker = world.spawn(ep.Transform((0.03, 0.9, -1)), ep.Collider(PERSON), ep.Character(walk_velocity=(0, 0, pace)))
    farthest = 0
    for _ in range(60 // pace):
        world.step(5)
        assert deepest(world, curtain.soft_body.positions[::2]) < 0.01
        farthest = max(farthest, curtain.soft_body.positions[:, 2].max())
    assert farthest > 1
    assert walker.transform.position[2] == pytest.approx(4, abs=0.2)
    assert steps_to_sleep(world, curtain, 1200)
    assert abs(curtain.soft_body.positions[:, 2]).max() < 0.3


@pytest.mark.parametrize(
    ("mass", "resolution", "box_first"), [(2, 16, False), (2, 32, True), (0.05, 16, True), (50, 12, False)]
)
def test_a_net_catches_a_box_and_both_sleep(mass, resolution, box_first):
    world = ep.World()
    makers = [
        lambda: net(world, resolution=resolution),
        lambda: body(world, ep.Box((0.4, 0.4, 0.4)), (0.1, 1, 0.05), rigid={"mass": mass}),
    ]
    order = -1 if box_first else 1
    cloth, box = [make() for make in makers[::order]][::order]
    assert steps_to_sleep(world, cloth, 1200)
    assert box.rigid_body.sleeping
    assert -0.7 < height(box) < 0.25
    assert deepest(world, cloth.soft_body.positions) < 0.01
    check_world(world)
    world.despawn(cloth)
    world.step(60)
    assert height(box) < -4


@pytest.mark.parametrize("shape", [ep.Sphere(0.02), ep.Box((0.04, 0.04, 0.04)), ep.Capsule(0.01, 0.1)], ids=repr)
@pytest.mark.parametrize("fall", [0, 20])
def test_a_small_body_does_not_slip_between_the_particles(shape, fall):
    world = ep.World()
    sheet(world, resolution=5, pinned=[k for k in range(25) if k // 5 in (0, 4) or k % 5 in (0, 4)])
    pebble = body(world, shape, (0.17, 0.5, 0.31), linear=(0, -fall, 0), rigid={"mass": 0.05})
    for _ in range(60):
        world.step()
        assert height(pebble) > -0.2


def test_a_coarse_rope_hangs_over_a_thin_bar():
    world = ep.World()
    fixed(world, ep.Capsule(0.01, 2), rotation=turn((1, 0, 0), 90))
    rope = world.spawn(ep.SoftBody.rope((-1, 0.3, 0), (1, 0.3, 0), 7)).soft_body
    world.step(240)
    assert rope.positions[:, 1].max() > -0.1


@pytest.mark.parametrize("holder_mass", [0.1, 10, 1e4])
@pytest.mark.parametrize("holders", ["a frame", "four hooks"])
def test_bodies_that_hold_a_net_feel_its_weight_and_that_of_its_load(holders, holder_mass):
    world, rigid = ep.World(sleep=False), {"mass": holder_mass}
    if holders == "a frame":
        ties = [ep.Attachment(body(world, ep.Box((2, 0.1, 2)), (0, 1, 0), rigid=rigid), corners(16))]
    else:
        hooks = [body(world, ep.Sphere(0.05), (x, 0, z), rigid=rigid) for z in (-1, 1) for x in (-1, 1)]
        ties = [ep.Attachment(hook, [corner]) for hook, corner in zip(hooks, corners(16), strict=True)]
    joints = [world.spawn(ep.Joint("fixed", tie.body)).joint for tie in ties]
    sheet(world, attachments=ties)
    box = body(world, ep.Box((0.4, 0.4, 0.4)), (0, 0.6, 0), rigid={"mass": 2})
    world.step(300)
    loads = []
    for _ in range(300):  # on light holders it is still bouncing
        world.step()
        loads.append(sum(abs(joint.force[1]) - holder_mass * G for joint in joints))
    assert height(box) > -0.8
    assert np.mean(loads) == pytest.approx(3 * G, rel=0.03)


@pytest.mark.parametrize("mass", [1e-4, 0.01, 1])
def test_a_light_body_on_a_heavy_rope_gains_no_energy(mass):
    world = ep.World()
    tag = body(world, ep.Sphere(0.05), (1.2, 0, 0), rigid={"mass": mass})
    world.spawn(ep.SoftBody.rope((0, 0, 0), (1, 0, 0), 16, pinned=[0], attachments=[ep.Attachment(tag, [16])]))
    world.step(600)
    assert -1.25 < height(tag) < -0.75


def test_two_bodies_on_a_rope_keep_their_momentum():
    world = weightless()
    ends = (
        body(world, BALL, (-1, 0, 0), rigid={"mass": 5}),
        body(world, BALL, (1, 0, 0), linear=(3, 0, 0), rigid={"mass": 2}),
    )
    ties = [ep.Attachment(end, [vertex]) for end, vertex in zip(ends, (0, 16), strict=True)]
    rope = world.spawn(ep.SoftBody.rope((-0.5, 0, 0), (0.5, 0, 0), 16, 1.5, attachments=ties, damping=0, drag=0))
    world.step(30)
    assert ends[0].velocity.linear[0] > 0.7
    momentum = 5 * ends[0].velocity.linear + 2 * ends[1].velocity.linear + rope.velocity.linear
    assert momentum == pytest.approx((6, 0, 0), abs=0.02)


@pytest.mark.parametrize("mass", [0.05, 2, 100])
def test_a_load_on_a_rope_swings_as_a_pendulum(mass):
    world, tip = ep.World(), 2 * np.array([np.sin(0.3), -np.cos(0.3), 0])
    bob = body(world, ep.Sphere(0.1), tip, rigid={"mass": mass})
    hung = [ep.Attachment(bob, [16])]
    world.spawn(
        ep.SoftBody.rope((0, 0, 0), tip, 16, mass=0.01 + mass / 100, pinned=[0], attachments=hung, damping=0.1, drag=0)
    )
    path = []
    for _ in range(360):
        world.step()
        path.append(bob.transform.position)
    stretch = mass * G / (16 * (0.01 + mass / 100) * 30**2)  # its stiffness is 16 M f^2
    assert np.linalg.norm(path[120:], axis=1).mean() - 2 == pytest.approx(stretch, rel=0.25, abs=0.003)
    crossings = np.flatnonzero(np.diff(np.sign(np.array(path)[:, 0])))
    assert (crossings[2] - crossings[0]) / 60 == pytest.approx(2 * np.pi * np.sqrt(2 / G), rel=0.03)


def test_a_ball_that_flies_into_a_free_cloth_shares_its_momentum():
    world = weightless()
    cloth = sheet(world, drag=0)
    ball = body(world, ep.Sphere(0.3), (0, 1, 0), linear=(0, -4, 0), rigid={"mass": 3})
    world.step(60)
    assert 3 * ball.velocity.linear + cloth.velocity.linear == pytest.approx((0, -12, 0), abs=0.02)
    assert speed(ball) < 3.5


def test_a_cape_follows_a_character_also_through_a_teleport():
    world = ep.World()
    floor(world)
    hero = world.spawn(ep.Transform((0, 0.9, 0)), ep.Collider(PERSON), ep.Character(walk_velocity=(0, 0, 5)))
    cape = banner(
        world, (0, 1.1, -0.33), 0.8, 10, pinned=(), mass=0.3, attachments=[ep.Attachment(hero, range(10))]
    ).soft_body
    collar = cape.positions[:10] - hero.transform.position
    for place in ((0, 0.9, 0), (40, 0.9, 0)):
        hero.transform.position = place
        world.step(5)
        for _ in range(60):
            world.step()
            assert cape.positions[:10] - hero.transform.position == pytest.approx(collar, abs=0.01)
            assert strains(cape).max() < 0.2
    assert (cape.positions[-10:, 2] < hero.transform.position[2] - 0.7).all()


def caped(world, resolution=10, length=1):
    hero = world.spawn(ep.Transform((0, 0.9, 0)), ep.Collider(PERSON), ep.Character())
    cape = ep.SoftBody.cloth((0.6, length), resolution, mass=0.5, attachments=[ep.Attachment(hero, range(resolution))])
    world.spawn(ep.Transform((0, 1.55 - length / 2, -0.33)), cape)
    world.step(30)
    return hero, cape


@pytest.mark.parametrize("place", [(0, -50, 0), (1e6, 0.9, 0), (0, 0.9, -0.4)])
def test_a_teleported_cape_meets_what_is_there_and_not_what_it_left(place):
    world = ep.World()
    fixed(world, ep.Box((9, 1, 9)), (0, -0.5, 0))
    hero, cape = caped(world, length=1.53)
    before = cape.positions - hero.transform.position
    hero.transform.position = place
    world.step()
    assert cape.positions - hero.transform.position == pytest.approx(before, abs=0.005)


@pytest.mark.parametrize("resolution", [4, 10, 20])
@pytest.mark.parametrize("degrees", [20, 45, 90, 180])
def test_a_cape_stays_behind_a_character_that_is_turned(resolution, degrees):
    world = ep.World()
    floor(world)
    hero, cape = caped(world, resolution)
    hero.transform.rotation = turn((0, 1, 0), degrees)
    twin = ep.World.from_snapshot(world.snapshot())
    for _ in range(60):
        world.step()
        assert strains(cape).max() < 0.4
    back = -0.33 * np.array([np.sin(np.radians(degrees)), np.cos(np.radians(degrees))])
    assert cape.positions.mean(axis=0)[::2] == pytest.approx(back, abs=0.07)
    twin.step(60)
    assert twin.state_hash() == world.state_hash()


@pytest.mark.parametrize("rigid", [None, {"kinematic": True}, {"mass": 50, "gravity_scale": 0}])
def test_a_flag_turns_with_any_kind_of_holder(rigid):
    world = ep.World()
    pole = world.spawn(ep.Transform(), *([ep.RigidBody(**rigid), ep.Collider(ep.Sphere(0.3))] if rigid else []))
    flag = banner(world, (1, 0, 0), 1, 6, pinned=(), mass=0.01, attachments=[ep.Attachment(pole, range(6))]).soft_body
    world.step(5)
    before = flag.positions
    pole.transform.rotation = turn((0, 1, 0), 180)
    world.step()
    assert flag.positions == pytest.approx(before * (-1, 1, -1), abs=0.01)


def test_a_leash_does_not_swing_round_with_one_of_its_ends():
    world = weightless()
    hand, post = world.spawn(ep.Transform()), world.spawn(ep.Transform((3, 0, 0)))
    ties = [ep.Attachment(hand, [0]), ep.Attachment(post, [20])]
    leash = world.spawn(ep.SoftBody.rope((-0.3, 0, 0), (3, 0, 0), 20, attachments=ties)).soft_body
    world.step()
    hand.transform.rotation = turn((0, 1, 0), 180)
    world.step()
    assert leash.positions[5, 0] < leash.positions[15, 0]


@pytest.mark.parametrize(("mass", "load", "segments"), [(0.5, 200, 10), (2, 70, 90), (2, 70, 110), (2, 300, 80)])
def test_a_heavy_load_on_a_rope_comes_to_rest(mass, load, segments):
    world = ep.World()
    weight = body(world, ep.Sphere(0.2), (0, -0.2, 0), rigid={"mass": load})
    ties = [ep.Attachment(weight, [segments])]
    rope = world.spawn(ep.SoftBody.rope((0, 3, 0), (0, 0, 0), segments, mass=mass, pinned=[0], attachments=ties))
    assert steps_to_sleep(world, rope, 1500)
    assert -0.2 - height(weight) == pytest.approx(load * G / (16 * mass * 30**2), rel=0.25)


def test_a_flag_goes_with_a_mover_and_falls_when_that_is_gone():
    world = ep.World()
    pole = world.spawn(ep.Collider(ep.Sphere(0.05)), ep.Mover(ep.Constant(linear=(1, 0, 0), angular=(0, 1, 0))))
    flag = banner(world, (0, -0.6, 0), pinned=(), attachments=[ep.Attachment(pole, [0, 15])]).soft_body
    world.step(60)
    assert flag.positions[15] == pytest.approx((1 + 0.5 * np.cos(1), -0.1, -0.5 * np.sin(1)), abs=1e-3)
    world.despawn(pole)
    world.step(90)
    assert flag.attachments == ()
    assert flag.positions[:, 1].max() < -1


def test_a_ball_bears_a_crate():
    world = ep.World()
    floor(world)
    world.spawn(ep.Transform((0, 0.5, 0)), ep.SoftBody.ball(pressure=2000))
    crate = body(world, ep.Box((1.5, 0.2, 1.5)), (0, 1.2, 0), rigid={"mass": 20, "lock": ["x", "z", "rx", "ry", "rz"]})
    world.step(240)
    assert 0.9 < height(crate) < 1.11


def test_masks_and_one_way_platforms_let_it_through():
    world = ep.World()
    fixed(world, ep.Box((9, 0.1, 9)), (0, -1, 0), layer=2)
    fixed(world, ep.Box((9, 0.1, 9)), (0, -2, 0), one_way=(0, -1, 0))
    fixed(world, ep.Box((9, 0.1, 9)), (0, -3, 0), one_way=(0, 1, 0))
    cloth = sheet(world, size=1, resolution=6, mask=1, drag=0).soft_body
    world.step(120)
    assert cloth.positions[:, 1] == pytest.approx(-2.94, abs=0.002)


@pytest.mark.parametrize("how", ["despawn", "park", "move", "disable"])
def test_a_sleeping_cloth_falls_when_its_table_goes(how):
    world = ep.World()
    table, cloth = floor(world, 3), sheet(world, (0, 0.1, 0), 1, 6, drag=0)
    assert steps_to_sleep(world, cloth, 200)
    {
        "despawn": lambda: world.despawn(table),
        "park": lambda: setattr(table, "enabled", False),
        "move": lambda: setattr(table.transform, "position", (50, 0, 0)),
        "disable": lambda: setattr(table.collider, "enabled", False),
    }[how]()
    world.step(60)
    assert height(cloth) < -4
