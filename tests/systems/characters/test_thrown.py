"""What throws or carries a character: blows in slow time, overlaps, belts and planets."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.building import CUBE, G
from tests.support.stages import ANY_UP, Stage


def slow_person(scale, y=0, *others):
    stage = Stage()
    stage.world.time_groups["slow"] = scale
    return stage, stage.person(0, y, 0, *others, time_group="slow")


def path_after(blow, scale):
    stage, person = slow_person(scale, 0, ep.RigidBody())
    stage.step(3)
    blow(stage, person)
    path = []
    for _ in range(12):
        stage.step(round(10 / scale))
        path.append(stage.place(person))
    return np.array(path)


BLOWS = {
    "blast": lambda stage, _: stage.world.explode((-1, 0, 0), 5, 500),
    "impulse": lambda _, person: person.rigid_body.apply_impulse((280, 280, 0)),
}


@pytest.mark.parametrize("scale", [0.1, 0.25, 2])
@pytest.mark.parametrize("blow", BLOWS)
def test_a_blow_sends_it_along_one_path_at_any_time_scale(blow, scale):
    usual = path_after(BLOWS[blow], 1)
    assert usual[-1, 0] > 3
    assert path_after(BLOWS[blow], scale) == pytest.approx(usual, abs=0.15)  # two steps' travel


def test_a_blow_while_paused_adds_to_its_fall():
    stage, person = slow_person(1, 50, ep.RigidBody())
    stage.step(30)
    stage.world.time_groups["slow"] = 0
    stage.step()
    place = stage.place(person)
    person.rigid_body.apply_impulse((140, 0, 0))
    stage.step(5)
    assert stage.place(person) == pytest.approx(place)
    stage.world.time_groups["slow"] = 1
    stage.step(30)
    assert stage.velocity(person) == pytest.approx((2, -G, 0), abs=1e-3)


@pytest.mark.parametrize("scale", [0.25, 1])
@pytest.mark.parametrize("density", [0, 10])
def test_forces_and_buoyancy_act_in_its_own_time(density, scale):
    stage, person = slow_person(scale, 50, ep.RigidBody())
    if density:
        stage.add(ep.Box((99, 99, 99)), (0, 50, 0), ep.Area(fluid_density=density, fluid_drag=0))
    for _ in range(round(60 / scale)):
        person.rigid_body.apply_force((70, 0, 0))
        stage.step()
    displaced = density * np.pi * 0.3**2 * (1.2 + 0.4)
    assert stage.velocity(person) / scale == pytest.approx((1, G * (displaced / 70 - 1), 0), abs=0.02)


@pytest.mark.parametrize("seed", [57, 159, *range(8)])
def test_a_jump_out_of_new_children_of_its_ground_is_no_faster(seed):
    stage, random = Stage(), np.random.default_rng(seed)
    tiles = [ep.Child(ep.Box((0.3, 0.3, 0.3)), (x * 0.3, 0, z * 0.3)) for x in range(-3, 4) for z in range(-3, 4)]
    raft, person = stage.add(ep.Compound(tiles), (0, 0.15, 0), ep.RigidBody()), stage.person(y=0.3)
    stage.step(10)
    places = [random.uniform((-0.5, 0.3, -0.5), (0.5, 1.8, 0.5)) for _ in range(2)]
    raft.collider.add_children([ep.Child(ep.Box((0.4, 0.4, 0.4)), place) for place in places])
    stage.step(10)
    person.character.jump(5)
    for _ in range(25):
        stage.step()
        assert np.linalg.norm(person.velocity.linear) < 5
        assert np.linalg.norm(raft.velocity.linear) < 0.5


@ANY_UP
@pytest.mark.parametrize("tilt", [1, 3, 10, 30])
def test_a_wedge_leaves_it_no_more_than_the_push_speed(tilt, up):
    stage = Stage(up, floor=False)
    for side in (1, -1):
        stage.add(ep.Box((1, 2, 4)), (0.65 * side, 0, 0), tilt=-tilt * side)
    person = stage.person(y=-0.9)
    for _ in range(40):
        stage.step()
        assert stage.velocity(person)[1] < stage.world.settings.max_push_speed


@pytest.mark.parametrize("seed", [61, 51, 202, *range(5)])
def test_an_overlap_beside_a_crate_does_not_throw_it(seed):
    stage, random = Stage(), np.random.default_rng(seed)

    def block():
        shape, place = ep.Box(random.uniform(0.3, 1, 3)), random.uniform((-0.6, 0, -0.6), (0.6, 1.8, 0.6))
        axis = random.normal(size=3)
        turn = Rotation.from_rotvec(axis / np.linalg.norm(axis) * random.choice([0, 0.1, 1]))
        return ep.Child(shape, place, turn.as_quat())

    stage.add(ep.Compound([block() for _ in range(4)]), (0, 0, 0))
    person, angle = stage.person(), random.uniform(0, 7)
    place = 0.52 * np.cos(angle), random.uniform(0.3, 2), 0.52 * np.sin(angle)
    stage.add(ep.Box((0.4, 0.4, 0.4)), place, ep.RigidBody(10 ** random.uniform(0, 2)))
    for _ in range(25):
        stage.step()
        level, rise = np.hypot(*stage.velocity(person)[::2]), stage.velocity(person)[1]
        assert max(level, rise) < stage.world.settings.max_push_speed


@pytest.mark.parametrize("friction", [0, 0.3, 2])
def test_its_material_gives_its_friction(friction):
    stage = Stage()
    plain, clad = stage.person(), stage.person(z=3)
    plain.collider.friction, clad.collider.material = friction, ep.Material("sole", friction=friction)
    stage.step(3)
    plain.velocity.linear = clad.velocity.linear = (5, 0, 0)
    stage.step(120)
    assert stage.place(clad)[0] == pytest.approx(stage.place(plain)[0])
    assert stage.place(clad)[0] == pytest.approx(25 / (2 * friction * G) if friction else 10, abs=0.05)


@ep.component
class Belt:
    speed: float = 2.0


@ep.system
def run_belts(contact: ep.PendingContact, belt: Belt):
    contact.surface_velocity = (-belt.speed, 0, 0)


@pytest.mark.parametrize("own", [0, -1])
@pytest.mark.parametrize("floor_first", [True, False])
def test_a_rule_makes_a_conveyor(floor_first, own):
    stage = Stage(floor=False)
    stage.world.scheduler.add(run_belts)
    person = None if floor_first else stage.person()
    floor = stage.add(ep.Box((99, 1, 99)), (0, -0.5, 0), Belt())
    person, crate = person or stage.person(), stage.add(CUBE, (0, 0.5, 3), ep.RigidBody())
    floor.collider.surface_velocity = (0, 0, own)
    for speed in (2, -1, 0):
        floor.get(Belt).speed = speed
        stage.step(60)
        assert stage.velocity(person) == pytest.approx((speed, 0, 0), abs=1e-4)
        assert stage.velocity(crate) == pytest.approx((speed, 0, 0), abs=1e-2)
    floor.remove(Belt)
    stage.step(2)
    assert stage.velocity(person) == pytest.approx((0, 0, own), abs=1e-4)


@pytest.mark.parametrize("drift", [0, 1])
@pytest.mark.parametrize(("radius", "spin"), [(2, 0.5), (5, 0.1), (20, -0.2)])
def test_it_stays_on_its_spot_of_a_spinning_planet(radius, spin, drift):
    world = ep.World(gravity=(0, 0, 0))
    planet = world.spawn(ep.Collider(ep.Sphere(radius)), ep.Mover(ep.Constant((drift, 0, 0), angular=(0, 0, spin))))
    pull = ep.Area(gravity=G, gravity_point=(0, 0, 0))
    world.spawn(ep.Collider(ep.Sphere(50)), pull, ep.Mover(ep.Constant((drift, 0, 0))))
    person = world.spawn(ep.Transform((0, radius + 0.9, 0)), ep.Collider(ep.Capsule(0.3, 1.8)), ep.Character())
    turned = []
    for steps in (120, 300):
        world.step(steps)
        x, y, _ = person.transform.position - planet.transform.position
        turned.append(np.arctan2(-x, y))
    assert (turned[1] - turned[0]) % (2 * np.pi) == pytest.approx(5 * spin % (2 * np.pi), abs=0.005)


@pytest.mark.parametrize("up", ["y", "z"])
@pytest.mark.parametrize("given", [(0, -1, 0), (1, 0, 0)])
@pytest.mark.parametrize("shape", [ep.Capsule(0.3, 1.8), ep.Box((0.6, 1.8, 0.4))])
def test_it_rights_itself_once_up_is_unset(shape, given, up):
    stage = Stage(up, floor=False)
    person = stage.person(shape=shape)
    for value in (stage.out(*given), None):
        person.character.up = value
        stage.step(2)
    assert Rotation.from_quat(np.array(person.transform.rotation)).apply((0, 1, 0)) == pytest.approx(stage.up)


@ANY_UP
@pytest.mark.parametrize("speed", [0.5, 6])
def test_a_flier_is_launched_from_the_floor_as_from_the_air(speed, up):
    stage = Stage(up)
    low, high = (stage.person(x, y, mode="fly", acceleration=5) for x, y in ((0, 0), (3, 3)))
    stage.step(5)
    assert low.character.grounded
    low.velocity.linear = high.velocity.linear = stage.out(0, speed, 0)
    stage.step(100)
    assert stage.place(low)[1] == pytest.approx(stage.place(high)[1] - 3, abs=1e-3)
    assert stage.place(low)[1] - 0.9 == pytest.approx(speed**2 / 10, abs=speed / 100)
