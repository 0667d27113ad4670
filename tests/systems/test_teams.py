import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.building import BALL, CUBE, body, fixed, floor, height, rotation_of, speed, turn
from tests.support.invariants import check_world
from tests.support.oracle import random_convex, random_rotation
from tests.support.rigs import crate_at, door_and_wall, face, mover, slide, team_events


@pytest.mark.parametrize("mass", [0.2, 1000, 10_000])
@pytest.mark.parametrize("pace", [0.1, 1, 8])
def test_a_door_stops_when_its_crate_meets_the_wall(pace, mass):
    world, door = door_and_wall(speed=pace)
    crate = crate_at(world, 1, mass=mass)
    world.step(int(120 / pace) + 120)
    settled = crate.transform.position
    world.step(60)
    assert 2 - 0.02 - pace / 60 <= face(door) <= 2.02
    assert crate.transform.position == pytest.approx((2.5, 0.5, 0), abs=0.02)
    assert crate.transform.position == pytest.approx(settled, abs=0.001)
    assert [(event.kind, event.a, event.b) for event in team_events(world)] == [
        ("team_blocked", door, crate),
        ("part_blocked", door, crate),
    ] * 60
    assert door.mover.blocked


SIDEWAYS = Rotation.from_rotvec((1, 2, 3))
WALLS = {
    "plane": ep.Plane((-1, 0, 0)),
    "mesh": ep.Mesh([(0, -1, -9), (0, -1, 9), (0, 5, 9), (0, 5, -9)], [(0, 1, 2), (0, 2, 3)]),
    "sheet": ep.Box((0.002, 9, 9)),
}


@pytest.mark.parametrize(
    "case",
    [
        {"frame": SIDEWAYS},
        {"frame": SIDEWAYS, "order": -1, "origin": (6e5, 0, 6e5)},
        *({"scale": scale} for scale in (0.05, 10)),
        *({"rate": rate} for rate in (30, 240)),
        *({"wall": wall} for wall in WALLS),
        *({"crate": crate} for crate in (BALL, ep.Cylinder(0.5, 1), ep.Cone(0.5, 1))),
    ],
    ids="-".join,
)
def test_a_door_stops_alike_in_any_frame_size_rate_order_and_shape(case):
    frame, origin, scale = case.get("frame", Rotation.identity()), case.get("origin", 0), case.get("scale", 1)
    rate, cube = case.get("rate", 60), ep.Box((scale,) * 3)
    world = ep.World(gravity=frame.apply((0, -9.81, 0)), dt=1 / rate)
    motion = ep.Binary(offset=frame.apply((5 * scale, 0, 0)), duration=5, autostart=True)
    parts = [
        ("floor", (0, 0, 0), ep.Plane(), ()),
        ("door", (-0.5, 0.5, 0), cube, [ep.Mover(motion)]),
        ("crate", (1, 0.5, 0), case.get("crate", cube), [ep.RigidBody()]),
        ("wall", (3, 0, 0) if "wall" in case else (3.5, 0.5, 0), WALLS.get(case.get("wall"), cube), ()),
    ]
    for name, place, shape, more in parts[:: case.get("order", 1)]:
        pose = ep.Transform(frame.apply(place) * scale + origin, frame.as_quat())
        world.spawn(pose, ep.Collider(shape), *more, name=name)
    world.step(3 * rate)
    world.step(rate)
    door, crate = (frame.inv().apply(world[name].transform.position - origin) / scale for name in ("door", "crate"))
    assert 1.5 - 0.02 - 1 / rate <= door[0] <= 1.52
    assert crate == pytest.approx((2.5, 0.5, 0), abs=0.02)
    assert [event.kind for event in team_events(world)] == ["team_blocked", "part_blocked"] * rate


def test_joined_bodies_move_freely_and_through_each_other():
    world = ep.World(gravity=(0, 0, 0))
    left, right = (body(world, BALL, (side * 2, 0, 0), linear=(-side, 0, 0)) for side in (-1, 1))
    right.add(ep.Team(master=left))
    world.step(240)
    assert (left.transform.position[0], right.transform.position[0]) == pytest.approx((2, -2), abs=1e-4)
    assert world.events == []


def test_riders_of_a_blocked_team_stop_with_it():
    world, door = door_and_wall()
    crate_at(world, 1)
    deck = fixed(world, ep.Box((6, 0.2, 6)), (0, 3, -9))
    deck.add(ep.Team(door))
    walker = world.spawn(ep.Transform((0, 4, -9)), ep.Collider(ep.Capsule(0.3, 1.8)), ep.Character())
    for _ in range(200):
        world.step()
        assert walker.transform.position[0] == pytest.approx(face(door), abs=1e-5)
    assert door.mover.blocked


def test_a_sleeping_team_that_is_struck_moves_whole_in_that_step():
    world = ep.World()
    floor(world)
    crate = crate_at(world, 0, mass=1)
    lamp = world.spawn(ep.Transform((0, 3, 0)), ep.Team(crate))
    world.step(60)
    assert crate.rigid_body.sleeping
    body(world, BALL, (-3, 0.5, 0), linear=(9, 0, 0))
    for _ in range(30):
        world.step()
        assert lamp.transform.position - crate.transform.position == pytest.approx(
            rotation_of(crate).apply((0, 2.5, 0)), abs=1e-3
        )
    assert crate.transform.position[0] > 0.5


@pytest.mark.parametrize("door_is_master", [True, False])
def test_the_whole_team_stops_in_the_same_step(door_is_master):
    world, door = door_and_wall()
    crate = crate_at(world, 1)
    leaf = mover(world, ep.Box((0.2, 2, 2)), (-0.1, 1, -30), slide())
    handles = [fixed(world, ep.Sphere(0.1), np.add(each.transform.position, (-0.2, 0, 0))) for each in (door, leaf)]
    for handle, parent in zip(handles, (door, leaf), strict=True):
        handle.add(ep.Team(parent))
    master, other = (door, leaf) if door_is_master else (leaf, door)
    other.team.master = master
    for _ in range(200):
        world.step()
        assert face(leaf) == face(door)
        assert [handle.transform.position[0] for handle in handles] == pytest.approx([face(door) - 0.3] * 2, abs=1e-9)
    assert [(event.a, event.b) for event in team_events(world)] == [(master, crate), (door, crate)]
    assert speed(handles[1]) == 0


def test_a_door_resumes_without_a_jump_and_arrives_just_that_late():
    world, door = door_and_wall()
    crate, blocked = crate_at(world, 1), 0
    while blocked < 37:
        world.step()
        blocked += door.mover.blocked
    before = face(door)
    world.despawn(crate)
    world.step()
    assert face(door) - before == pytest.approx(1 / 60)
    world.step(400)
    assert [(event.kind, event.a, event.b, event.step) for event in team_events(world)] == [
        ("reached", door, None, 337)
    ]
    assert face(door) == pytest.approx(5, abs=1e-9)


@pytest.mark.parametrize("masses", [[1000] * 5, [1, 1000, 1, 1000, 1], [10] * 20])
@pytest.mark.parametrize(("pace", "spacing"), [(1, 1), (0.3, 1.05), (4, 1.02)])
def test_a_row_is_pushed_whole_and_then_blocks(pace, spacing, masses):
    count = len(masses)
    world, door = door_and_wall(wall=count + 2, speed=pace)
    crates = [crate_at(world, 1 + k * spacing, mass=mass) for k, mass in enumerate(masses)]
    world.step(int(120 / pace) + 120)
    assert 2 - 0.05 - pace / 60 <= face(door) <= 2.05
    assert np.array([crate.transform.position for crate in crates]) == pytest.approx(
        np.array([(2.5 + k, 0.5, 0) for k in range(count)]), abs=0.05 + pace / 60
    )


@pytest.mark.parametrize("tiled", [False, True])
def test_weight_alone_never_blocks(tiled):
    world, door = door_and_wall(wall=None)
    if tiled:
        world.despawn(1)
        world.spawn_many(ep.Transform([(x, -0.5, 0) for x in range(-1, 9)]), ep.Collider(ep.Box((1, 1, 4))))
    crate = crate_at(world, 1, mass=10_000)
    world.step(300)
    assert [event.kind for event in team_events(world)] == ["reached"]
    assert crate.transform.position[0] == pytest.approx(face(door) + 0.5, abs=0.01)


def test_reverse_goes_back_and_crush_goes_on():
    world, door = door_and_wall(on_blocked="reverse")
    crate_at(world, 1)
    world.step(300)
    assert face(door) == pytest.approx(0, abs=1e-9)
    assert [event.kind for event in team_events(world)] == ["team_blocked", "part_blocked", "reached"]
    world, door = door_and_wall(on_blocked="crush")
    crate = crate_at(world, 1)
    world.step(140)
    assert face(door) == pytest.approx(140 / 60)
    assert {(event.kind, event.a, event.b) for event in team_events(world)} == {("crushed", door, crate)}


@pytest.mark.parametrize("masses", [(10, 10, 10), (1, 100, 1)])
def test_a_lift_carries_a_stack_up_to_the_ceiling(masses):
    world = ep.World()
    lift = mover(world, ep.Box((3, 0.2, 3)), (0, -0.1, 0), slide((0, 5, 0)))
    stack = [body(world, CUBE, (0, k + 0.5, 0), rigid={"mass": mass}) for k, mass in enumerate(masses)]
    fixed(world, ep.Box((5, 1, 5)), (0, 5.5, 0))
    world.step(115)
    assert team_events(world) == []
    world.step(120)
    assert height(lift) + 0.1 == pytest.approx(2, abs=0.03 + 1 / 60)
    assert stack[2].transform.position == pytest.approx((0, 4.5, 0), abs=0.06)
    assert lift.mover.blocked


@pytest.mark.parametrize("pace", [0.3, 1, 3])
def test_a_hinged_door_is_blocked_by_a_crate_against_the_wall(pace):
    world = ep.World()
    floor(world)
    fixed(world, ep.Box((20, 4, 1)), (0, 2, -0.7))
    leaf = ep.Compound([ep.Child(ep.Box((0.2, 2, 3)), (0, 0, 1.5))])
    door = mover(
        world, leaf, (0, 1.01, 0), ep.Binary(turn=(0, np.pi / 2, 0), duration=np.pi / 2 / pace, autostart=True)
    )
    crate = body(world, CUBE, (2, 0.5, 0.5))
    world.step(int(120 / pace))
    for _ in range(60):
        world.step()
        assert door.mover.blocked
    assert max(contact.depth for contact in crate.contacts) < 0.02


@pytest.mark.parametrize(("friction", "blocked"), [(0, False), (1, True)])
def test_a_slanted_wall_deflects_a_slippery_crate_and_grips_a_rough_one(friction, blocked):
    world, door = door_and_wall(wall=None)
    door.collider.shape = ep.Box((0.2, 2, 20))
    fixed(world, ep.Box((1, 4, 30)), (3.5, 2, 0), turn((0, 1, 0), 45))
    body(world, ep.Cylinder(0.5, 0.3), (1, 0.15, 0), friction=friction)
    world.step(280)
    assert door.mover.blocked == blocked


def test_two_leaves_pinch_a_crate():
    for joined in (True, False):
        world, door = door_and_wall(wall=None)
        other = mover(world, ep.Box((0.2, 2, 2)), (4.1, 1, 0), slide((-5, 0, 0)))
        if joined:
            other.add(ep.Team(master=door))
        crate_at(world, 1)
        world.step(200)
        assert other.transform.position[0] - 0.1 - face(door) == pytest.approx(1.01, abs=0.03)


@pytest.mark.parametrize("solid", [True, False])
def test_a_team_mate_stops_what_the_team_pushes_only_if_it_is_solid_for_the_team(solid):
    world, door = door_and_wall()
    world["wall"].add(ep.Team(master=door, solid_for_team=solid))
    crate_at(world, 1)
    world.step(150)
    assert face(door) == pytest.approx(2 if solid else 2.5, abs=0.02)


def test_clip_lets_walls_and_other_teams_stop_a_mover():
    for clip in (False, True):
        world, door = door_and_wall(clip=clip)
        world.step(290)
        assert face(door) == pytest.approx(3 if clip else 290 / 60, abs=0.02)
    assert team_events(world)[-1].b == world["wall"]
    world["wall"].add(ep.Mover(ep.Constant()))
    world.step(10)
    assert face(door) == pytest.approx(3, abs=0.02)


def test_a_joined_kinematic_body_is_rolled_back_with_its_team():
    world, door = door_and_wall()
    crate_at(world, 1)
    escort = body(world, BALL, (0, 9, 0), linear=(1, 0, 0), rigid={"kinematic": True})
    escort.add(ep.Team(master=door))
    world.step(200)
    assert escort.transform.position[0] == pytest.approx(face(door))


def test_the_rest_of_the_world_goes_on_around_a_blocked_door():
    paths = []
    for with_door in (True, False):
        world, door = door_and_wall()
        crate_at(world, 1)
        if not with_door:
            world.despawn(door)
        far = body(world, BALL, (-30, 20, 0), restitution=0.7)
        world.step(300)
        paths.append(far.transform.position.tobytes())
    assert paths[0] == paths[1]
    world, door = door_and_wall()
    crate_at(world, 1)
    world.step(150)
    ball = body(world, ep.Sphere(0.2), (2.5, 2.2, 0), restitution=0.5)
    world.step(42)
    assert height(ball) == pytest.approx(1.2 + 0.25, abs=0.05)


def test_a_predicting_client_moves_alike_and_sends_nothing():
    (server, _), (client, _) = door_and_wall(), door_and_wall()
    client.predicting = True
    for world in (server, client):
        crate_at(world, 1)
        world.step(200)
    assert client.state_hash() == server.state_hash()
    assert team_events(server)
    assert team_events(client) == []


@pytest.mark.parametrize("seed", range(8))
def test_random_teams_never_press_clutter_into_anything(seed):
    rng, world = np.random.default_rng(seed), ep.World()
    floor(world)
    for axis in (0, 2):
        for side in (-1, 1):
            fixed(world, ep.Box(np.roll((1, 8, 8), axis)), np.roll((3 * side, 0, 0), axis) + np.array((0, 3, 0)))
    teams = []
    for side in (-1, 1):
        motion = ep.Binary(
            offset=(-side * 5, 0, rng.uniform(-1, 1)),
            turn=(0, rng.uniform(-1, 1), 0),
            duration=rng.uniform(2, 6),
            autostart=True,
            loop=True,
        )
        master = mover(
            world,
            ep.Box((0.4, 2, rng.uniform(1, 4))),
            (side * 2.2, 1, 0),
            motion,
            on_blocked=rng.choice(["wait", "reverse"]),
        )
        arm = mover(world, ep.Box((0.6, 0.6, 0.6)), (side * 2.2, 0.5, 0), ep.Oscillate(offset=(0, 0, 0.5), period=3))
        arm.add(ep.Team(master))
        teams.append((master, arm))
    kinds = ("box", "sphere", "capsule", "cylinder", "hull")
    clutter = [
        body(
            world,
            random_convex(rng.choice(kinds), rng),
            (rng.uniform(-0.5, 0.5), 1 + 1.3 * k, rng.uniform(-1.5, 1.5)),
            random_rotation(rng),
        )
        for k in range(8)
    ]
    blocks = 0
    for step in range(500):
        before = [[(part.mover.clock, part.transform.position.tobytes()) for part in team] for team in teams]
        world.step()
        for team, earlier in zip(teams, before, strict=True):
            unmoved = [
                (part.mover.clock, part.transform.position.tobytes()) == was
                for part, was in zip(team, earlier, strict=True)
            ]
            assert unmoved == [team[0].mover.blocked] * 2
            blocks += team[0].mover.blocked
        if step > 90 and step % 5 == 4:  # once the clutter has landed
            assert max(touch.depth for each in clutter for touch in each.contacts if not touch.other.rigid_body) < 0.03
    assert max(abs(each.transform.position[::2]).max() for each in clutter if height(each) < 6) < 2.5
    assert blocks
    check_world(world)
