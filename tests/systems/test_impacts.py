"""Impact events, and the speed and parts of a contact's begin."""

import esper
import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, CUBE, SOLIDS, G, body, fixed, floor, turn, weightless


def impacts(world, steps):
    world.step(steps)
    return [event for event in world.events if event.kind == "impact"]


def room():
    """A floor of the triangles 0 and 1, and a wall at x = 10 of 2 and 3."""
    vertices = [(x, y, z) for x, y in ((-10, 0), (10, 0), (10, 9)) for z in (-5, 5)]
    return ep.Mesh(vertices, [(0, 1, 2), (2, 1, 3), (2, 3, 4), (4, 3, 5)], ["floor", "wall"], [0, 0, 1, 1])


@pytest.mark.parametrize("speed", [1.5, 5, 20, 100])
@pytest.mark.parametrize("mass", [0.1, 1000])
@pytest.mark.parametrize("phase", np.arange(5) / 5)
def test_a_crate_slides_into_the_wall_of_the_mesh_that_it_stands_on(speed, mass, phase):
    world = ep.World()
    level = fixed(world, room(), friction=0)
    start = 9.5 - (5 + phase) * speed / 60
    crate = body(world, CUBE, (start, 0.5, 3), linear=(speed, 0, 0), rigid={"mass": mass}, impact_speed=1)
    (impact,) = impacts(world, 30)
    assert (impact.a, impact.b, impact.part_a, impact.material_a, impact.material_b) == (level, crate, 2, "wall", None)
    assert impact.speed == pytest.approx(speed, rel=0.01)
    assert impact.impulse == pytest.approx(mass * speed, rel=0.05)
    assert impact.normal == pytest.approx((-1, 0, 0), abs=0.01)
    assert impact.point[0] == pytest.approx(10, abs=0.02)
    assert [event.kind for event in world.events] == ["contact_begin", "impact"]


@pytest.mark.parametrize("tall", [1, 4])
def test_a_toppling_pillar_makes_one_or_a_few(tall):
    world = ep.World()
    floor(world)
    lean, half = np.radians(20), np.array([0.1, 0.5]) * tall
    place = 0, half[0] * np.sin(lean) + half[1] * np.cos(lean), 0
    body(world, ep.Box((2 * half[0], tall, 2 * half[0])), place, turn((0, 0, 1), 20), impact_speed=1)
    found = impacts(world, 300)
    assert 1 <= len(found) <= 3
    assert found[0].speed == pytest.approx(np.sqrt(3 * G * 0.8 * tall), rel=0.15)


def test_resting_sliding_and_rolling_make_none():
    world = ep.World(sleep=False)
    floor(world, impact_speed=0.3)
    for level in range(6):
        body(world, CUBE, (0, level + 0.5, 0), impact_speed=0.3)
    body(world, ep.Box((1, 0.4, 1)), (-40, 0.2, 5), linear=(20, 0, 0))
    body(world, BALL, (-40, 0.5, 10), linear=(20, 0, 0))
    body(world, ep.Cylinder(0.5, 1), (-40, 0.5, 15), turn((1, 0, 0), 90), linear=(10, 0, 0), angular=(0, 0, -20))
    assert impacts(world, 200) == []


@pytest.mark.parametrize("speed", [0.5, 2.9, 3.1, 30])
@pytest.mark.parametrize("limits", [(3, None), (None, 3), (3, 50), (None, None)])
def test_the_lower_of_the_two_speeds_decides(speed, limits):
    world = weightless()
    body(world, BALL, (-0.6, 0, 0), linear=(speed / 4, 0, 0), impact_speed=limits[0])
    body(world, BALL, (0.6, 0, 0), linear=(-speed * 3 / 4, 0, 0), impact_speed=limits[1])
    assert len(impacts(world, 40)) == (speed > 3 and any(limits))
    assert [event.speed for event in world.events] == pytest.approx([speed] * len(world.events))
    assert world.events[0].kind == "contact_begin"


def test_each_bounce_is_one():
    world = ep.World()
    floor(world)
    body(world, BALL, (0, 5.5, 0), restitution=0.5, impact_speed=2)
    first = np.sqrt(2 * G * 5)
    assert [each.speed for each in impacts(world, 400)] == pytest.approx([first, first / 2, first / 4], abs=0.2)


@pytest.mark.parametrize("shape", SOLIDS.values(), ids=SOLIDS)
def test_a_near_miss_is_none(shape):
    world = weightless()
    fixed(world, CUBE, impact_speed=0.1)
    body(world, shape, (-5, 1.2, 0), linear=(100, 0, 0))
    assert impacts(world, 10) == []


def test_it_names_the_children_of_both():
    world = weightless()
    row = ep.Compound([ep.Child(BALL, (0, 2 * k, 0), material=f"m{k}") for k in range(3)])
    body(world, ep.Compound(row.children[:2]), (-2, 2, 0), linear=(10, 0, 0), impact_speed=1)
    fixed(world, ep.Compound([ep.Child(CUBE, (0, -9, 0)), ep.Child(CUBE, (0, -5, 0)), ep.Child(CUBE, (0, 4, 0))]))
    impact = impacts(world, 8)[0]
    assert (impact.part_a, impact.part_b, impact.material_a, impact.material_b) == (1, 2, "m1", None)
    rows = world.event_arrays("impact")
    assert (rows.part_a[0], rows.part_b[0], rows.material_a[0], rows.speed[0]) == (1, 2, "m1", impact.speed)


def test_a_mover_strikes_a_sleeper():
    world = ep.World()
    floor(world)
    crate = body(world, CUBE, (5, 0.5, 0), impact_speed=1)
    world.spawn(ep.Transform((0, 0.6, 0)), ep.Velocity((3, 0, 0)), ep.RigidBody(kinematic=True), ep.Collider(CUBE))
    world.step(60)
    assert crate.rigid_body.sleeping
    assert impacts(world, 30)[0].speed == pytest.approx(3)


def test_the_speed_survives_a_system_that_despawns_before_the_events():
    world = weightless()
    fixed(world, CUBE)
    others = [body(world, BALL, (0, 9 + 2 * k, 0), linear=(k + 1, 0, 0)) for k in range(3)]
    body(world, BALL, (-1.05, 0, 0), linear=(7, 0, 0), impact_speed=1)
    world.scheduler.add(lambda world: [world.despawn(each) for each in others], name="cull", after="solver")
    assert [each.speed for each in impacts(world, 1)] == pytest.approx([7])


def test_esper_hears_them():
    heard = []

    def on_impact(event):
        heard.append(event.speed)

    esper.switch_world("impacts")
    try:
        world = weightless()
        esper.add_processor(ep.PhysicsProcessor(world, dispatch=True))
        esper.set_handler("impact", on_impact)
        esper.create_entity(ep.Collider(CUBE, impact_speed=1))
        esper.create_entity(ep.Transform((-1.05, 0, 0)), ep.Velocity((7, 0, 0)), ep.RigidBody(), ep.Collider(BALL))
        esper.process(0.1)
    finally:
        esper.switch_world("default")
        esper.delete_world("impacts")
    assert heard == pytest.approx([7])
