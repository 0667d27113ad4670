"""The fields and readouts by each way to them, and how a turned body is drawn."""

import copy
import pickle

import esper
import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import CUBE, turn
from tests.support.stages import Stage, sheet

FIELDS = {
    "gravity_scale": 0.5,
    "acceleration": 9.0,
    "air_acceleration": 2.0,
    "mode": "fly",
    "lock": ("z", "ry"),
    "up": (0.0, 0.6, 0.8),
    "follow_gravity": True,
}
READOUTS = ("ground_normal", "on_wall", "wall_normal", "on_ceiling", "submersion")


def crowd():
    """One at a wall in water, one under a ceiling, one that pushes, one halfway through a mesh, and one that falls."""
    stage = Stage("z")
    stage.wall(2)
    stage.add(ep.Box((9, 1, 3)), (0, 0.5, 0), ep.Area(fluid_density=100))
    stage.add(ep.Box((3, 1, 3)), (0, 3, 5))
    stage.add(CUBE, (-8, 0.5, 10), ep.RigidBody(mass=10))
    stage.add(sheet(4, 2), (-5, 1.4, 15))
    stage.person(1, walk=(3, 0, 0), acceleration=20)
    stage.person(z=5, walk=(0, 2, 0), mode="fly")
    stage.person(-9, z=10, walk=(2, 0, 0), acceleration=6, lock=["y"])
    stage.person(-5, z=15).character.jump(4.6)
    falling = stage.person(-9, 5, 20, walk=(2, 0, 0), air_acceleration=1, gravity_scale=2)
    stage.step(30)
    falling.character.jump(3, in_air=True)
    return stage.world


def readings(world):
    return [
        [np.array(getattr(each.character, name)).tolist() for name in READOUTS] for each in world.query(ep.Character)
    ]


@pytest.mark.parametrize("name", FIELDS)
def test_each_field_is_saved_hashed_and_a_column(name, tmp_path):
    stage, value = Stage(), FIELDS[name]
    world, walker = stage.world, stage.person()
    stage.step()
    walker.character.mass = 70
    plain = world.state_hash()
    setattr(world.query(ep.Character)[ep.Character], name, value)
    assert world.state_hash() != plain
    world.save_scene(tmp_path / "saved.json")
    for each in (world, ep.load_scene(tmp_path / "saved.json"), ep.World.from_snapshot(world.snapshot())):
        assert np.array_equal(getattr(each[walker.id].character, name), value)
        assert np.array_equal(getattr(each.query(ep.Character)[ep.Character], name)[0], value)
    assert repr(pickle.loads(pickle.dumps(walker.character))) == repr(ep.Character(**{name: value}))


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("mode", "swim", "unknown value"),
        ("up", (0, 0, 0), "must not be zero"),
        ("acceleration", -1, "acceleration"),
        ("gravity_scale", np.nan, "gravity_scale"),
        ("lock", ["w"], "unknown value"),
    ],
)
def test_bad_values_are_refused_and_change_nothing(name, value, cause):
    stage = Stage()
    walker = stage.person()
    stage.step()
    before = stage.world.snapshot()
    with pytest.raises(ValueError, match=cause):
        setattr(walker.character, name, value)
    with pytest.raises(TypeError, match="in_air"):
        walker.character.jump(3, in_air="yes")
    assert stage.world.snapshot() == before


def test_a_crowd_goes_on_alike_once_stored(tmp_path):
    world = crowd()
    world.save_scene(tmp_path / "saved.json")
    exact, loaded = (
        [ep.World.from_snapshot(world.snapshot()), copy.deepcopy(world)],
        ep.load_scene(tmp_path / "saved.json"),
    )
    exact[1].settings.threads = 2
    assert readings(loaded) == readings(exact[0]) == readings(world)
    for each in (world, loaded, *exact):
        each.step(45)
    assert {each.state_hash() for each in exact} == {world.state_hash()}
    assert loaded.bodies.positions == pytest.approx(world.bodies.positions, abs=0.01)


def test_columns_have_the_readouts_and_the_jump():
    world = crowd()
    columns = world.query(ep.Character)[ep.Character]
    assert [getattr(columns, name).tolist() for name in READOUTS] == [
        list(each) for each in zip(*readings(world), strict=True)
    ]
    assert (columns.on_wall.tolist(), columns.on_ceiling.tolist()) == ([1, 0, 1, 0, 0], [0, 1, 0, 0, 0])
    assert columns.submersion.round(1).tolist() == [0.6, 0, 0, 0, 0]
    columns.jump(6, in_air=[False, False, False, True, False])
    world.step()
    assert (world.query(ep.Character)[ep.Velocity].linear[:, 2] > 5).tolist() == [1, 0, 1, 1, 0]


@ep.component
class Senses:
    ground: ep.Vector = (0.0, 0.0, 0.0)
    wall: ep.Vector = (0.0, 0.0, 0.0)
    hemmed: int = 0
    flew: bool = False


@ep.system(writes=[ep.Character, Senses])
def swim(character: ep.Character, senses: Senses):
    senses.ground, senses.wall = character.ground_normal, character.wall_normal
    senses.hemmed, senses.flew = character.on_wall + 2 * character.on_ceiling, character.mode == "fly"
    character.mode = "fly" if character.submersion > 0.5 else "walk"
    character.gravity_scale, character.acceleration, character.up = 3.0, 7.0, (0.0, 0.0, 2.0)
    if not character.grounded:
        character.jump(9.0, in_air=True)


def test_a_compiled_system_reads_and_sets_them():
    world = crowd()
    before = readings(world)
    walkers = list(world.query(ep.Character))
    for walker in walkers:
        walker.add(Senses())
    world.scheduler.add(swim)
    world.step()
    for number, (walker, (ground, on_wall, wall, on_ceiling, _)) in enumerate(zip(walkers, before, strict=True)):
        senses, own = walker.get(Senses), walker.character
        assert [list(senses.ground), list(senses.wall), senses.hemmed] == [ground, wall, on_wall + 2 * on_ceiling]
        assert (senses.flew, own.mode) == (number == 1, "fly" if number == 0 else "walk")
        assert (own.gravity_scale, own.acceleration, own.up.tolist()) == (3, 7, [0, 0, 1])
    assert walkers[4].velocity.linear[2] == pytest.approx(9 - 3 * 9.81 / 60, abs=0.01)


def test_esper_has_them():
    esper.switch_world("flyers")
    esper.add_processor(ep.PhysicsProcessor(ep.World()))
    try:
        character = ep.Character(mode="fly", walk_velocity=(6, 0, 0))
        esper.create_entity(ep.Transform((1, 0, 0)), ep.Collider(ep.Box((1, 9, 9))))
        esper.create_entity(ep.Collider(ep.Capsule(0.3, 1.8)), character)
        for _ in range(5):
            esper.process()
        assert (character.on_wall, character.wall_normal.tolist()) == (True, [-1, 0, 0])
    finally:
        esper.switch_world("default")
        esper.delete_world("flyers")


def assign_by_handle(world, entity, rotation):
    entity.transform.rotation = rotation


def assign_by_column(world, entity, rotation):
    world.select([entity.id])[ep.Transform].rotation = rotation


def assign_to_all(world, entity, rotation):
    world.bodies.rotations = np.where((world.bodies.ids == entity.id)[:, None], rotation, world.bodies.rotations)


@pytest.mark.parametrize("assign", [assign_by_handle, assign_by_column, assign_to_all])
@pytest.mark.parametrize("kind", ["capsule", "box", "z-up", "carrier", "rigid", "kinematic"])
def test_a_body_that_is_turned_in_every_frame_is_drawn_at_an_even_pace(kind, assign):
    stage, about = Stage("z" if kind == "z-up" else "y"), (1, 2, 3)
    world = stage.world
    if kind in ("rigid", "kinematic"):
        rigid = ep.RigidBody(kinematic=kind == "kinematic", gravity_scale=0)
        body = stage.add(CUBE, (0, 5, 0), rigid, ep.Velocity((6, 0, 0)))
    else:
        body, about = stage.person(walk=(6, 0, 0), shape=ep.Box((0.6, 1.8, 0.5)) if kind == "box" else None), stage.up
    watched = [body, world.spawn(ep.Transform((0, 2, 0)), ep.Team(body))] if kind == "carrier" else [body]
    world.step(2)
    places = []
    for frame in range(40):
        if frame % 2:
            assign(world, body, turn(about, 7 * frame))
        world.advance(1 / 144)
        if not frame % 2:
            assign(world, body, turn(about, 7 * frame))
        places.append([each.transform.interpolated.position[0] for each in watched])
        assert body.transform.interpolated.rotation == pytest.approx(body.transform.rotation)
        assert world.bodies.matrices()[-1, 0, 3] == pytest.approx(places[-1][-1])
    assert np.diff(places, axis=0) == pytest.approx(6 / 144, abs=1e-5)


def test_a_turn_counts_as_a_move_and_a_teleport_is_not_blended():
    stage = Stage()
    walker = stage.person(walk=(6, 0, 0))
    stage.step(3)
    walker.character.walk_velocity = (0, 0, 0)
    stage.step(3)
    for entity in (walker, stage.floor):
        entity.transform.rotation = turn((0, 1, 0), 90)
    stage.step()
    assert stage.world.bodies.moved.tolist() == [True, True]
    walker.character.walk_velocity = (6, 0, 0)
    stage.world.advance(0.025)
    walker.transform.position, walker.transform.rotation = (9, 5, 0), turn((0, 1, 0), 10)
    assert walker.transform.interpolated.position.tolist() == [9, 5, 0]
