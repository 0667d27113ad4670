"""Materials on colliders, children and triangles; and children's own layers, masks and densities."""

import copy
import json
import pickle

import jsonschema
import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, CUBE, G, body, fixed, floor, height, turn, weightless

ICE, STONE = ep.Material("ice", friction=0.05), ep.Material("stone", friction=0.8)
RUBBER = ep.Material("rubber", restitution=0.8, density=1200)
SLAB = ep.Box((40, 1, 10))


def strip_mesh():
    """Ice for x < 0, and stone beyond."""
    vertices = [(x, 0, z) for x in (-40, 0, 40) for z in (-5, 5)]
    triangles = [(0, 0, 1), (0, 1, 2), (2, 1, 3), (2, 3, 4), (4, 3, 5)]  # the first has no area, but keeps its number
    return ep.Mesh(vertices, triangles, materials=[ICE, STONE], material_indices=[1, 0, 0, 1, 1])


def strip_of(count):
    width = 80 / count
    middles = (np.arange(count) + 0.5) * width - 40
    box = ep.Box((width, 1, 10))
    return ep.Compound([ep.Child(box, (x, -0.5, 0), material=ICE if x < 0 else STONE) for x in middles])


STRIPS = {"mesh": strip_mesh(), "few parts": strip_of(2), "many parts": strip_of(40)}
strips = pytest.mark.parametrize("strip", STRIPS.values(), ids=STRIPS)


def slowing(world, crate, steps=10):
    before = crate.velocity.linear[0]
    world.step(steps)
    return (before - crate.velocity.linear[0]) * 60 / steps


@strips
def test_friction_follows_the_ground_beneath(strip):
    world = ep.World()
    fixed(world, strip)
    crate = body(world, ep.Box((1, 0.2, 1)), (-4, 0.1, 0), linear=(8, 0, 0), friction=0.5)
    world.step(2)
    assert slowing(world, crate) == pytest.approx(G * np.sqrt(0.05 * 0.5), rel=0.01)
    assert {contact.material for contact in crate.contacts} == {ICE}
    world.step(28)
    assert slowing(world, crate) == pytest.approx(G * np.sqrt(0.8 * 0.5), rel=0.01)
    assert {contact.material.name for contact in crate.contacts} == {"stone"}


@strips
def test_a_crate_astride_two_materials_touches_both(strip):
    world = ep.World()
    fixed(world, strip)
    crate = body(world, CUBE, (0, 0.5, 0), rigid={"mass": 10})
    world.step(60)
    assert {contact.material for contact in crate.contacts} == {ICE, STONE}
    assert sum(contact.force for contact in crate.contacts) == pytest.approx(10 * G, rel=0.01)


@strips
@pytest.mark.parametrize(("x", "material"), [(-3, ICE), (3, STONE)])
def test_every_query_reports_it_by_the_long_way_and_the_short(strip, x, material):
    world = ep.World()
    fixed(world, strip)
    for _ in range(2):
        found = [
            world.raycast((x, 2, 0), (0, -1, 0)),
            *world.raycast_all((x, 2, 0), (0, -1, 0)),
            world.clip.translation(BALL, (x, 2, 0), (x, -2, 0)),
            *world.clip.contacts(BALL, (x, 0.4, 0)),
        ]
        assert len(found) >= 4
        assert all(each.material is not None and each.material == material for each in found)
        assert world.clip.translation(BALL, (x, 2, 0), (x, 3, 0)).material is None
        for count in (2, 600):
            hits = world.raycast_many(np.tile([(x, 2, 0), (x, 2, 99)], (count, 1)), (0, -1, 0))
            assert hits.material.tolist() == [material, None] * count
            assert (hits.material == material.name).sum() == count


def test_a_ray_mesh_has_its_own_materials():
    world = ep.World()
    fixed(world, SLAB, (0, -0.5, 0), ray_mesh=strip_mesh(), material="plain")
    assert world.raycast((-3, 2, 0), (0, -1, 0)).material == ICE
    assert world.clip.translation(BALL, (-3, 2, 0), (-3, -2, 0)).material == "plain"


def test_each_number_is_the_nearest_that_is_given():
    world = ep.World()
    pad = ep.Compound([ep.Child(ep.Box((2, 1, 2)), material="painted"), ep.Child(CUBE, (3, 0, 0), material=ICE)])
    fixed(world, pad, (0, -0.5, 0), restitution=0.1, material=RUBBER)
    balls = [body(world, BALL, (x, 0.55, 0), linear=(0, -10, 0)) for x in (0, 3)]
    world.step()
    assert [ball.velocity.linear[1] for ball in balls] == pytest.approx([8, 8], rel=0.03)
    assert [event.material_a for event in world.events] == ["painted", ICE]


def test_a_colliders_material_is_live():
    world = ep.World()
    ground = floor(world)
    crate = body(world, ep.Box((1, 0.2, 1)), (0, 0.1, 0), linear=(20, 0, 0), material=RUBBER, friction=0.2)
    assert crate.rigid_body.mass == pytest.approx(0.2 * 1200)
    crate.collider.material = None
    assert crate.rigid_body.mass == pytest.approx(0.2 * 1000)
    for material in (ICE, STONE, None):
        ground.collider.material = material
        world.step()
        assert ground.collider.material == material
        friction = material.friction if material else 0.6
        assert slowing(world, crate) == pytest.approx(G * np.sqrt(friction * 0.2), rel=0.01)


def test_materials_that_nothing_has_are_freed_and_old_answers_stay_true():
    world = ep.World()
    fixed(world, strip_mesh(), (0, -9, 0))
    ground = floor(world, size=2, material="first")
    early = world.raycast_many([(0, 1, 0)], (0, -1, 0))
    for k in range(2000):
        ground.collider.material = ep.Material("wet", friction=k / 2000)
    assert world._store.state.geometry.materials.count < 200
    assert early.material[0] == "first"
    assert ground.collider.material.friction == 1999 / 2000
    assert world.raycast((-5, 1, 0), (0, -1, 0)).material == ICE


@pytest.mark.parametrize("ratio", [1e-3, 0.5, 1, 7.8, 1e3])
def test_childrens_densities_give_mass_centre_and_inertia(ratio):
    head = ep.Child(ep.Box((0.2, 0.4, 0.6)), (2, 0, 0), turn((1, 0, 0), 90), density=500 * ratio)
    hammer = body(weightless(), ep.Compound([ep.Child(CUBE), head]), density=300)
    hammer.collider.density = 500
    first, second = 500, 500 * ratio * 0.048
    x = 2 * second / (first + second)
    across = first * (1 / 6 + x * x) + second * (2 - x) ** 2
    moments = first / 6 + second * 0.52 / 12, across + second * 0.2 / 12, across + second * 0.4 / 12
    assert hammer.rigid_body.mass == pytest.approx(first + second)
    assert hammer.rigid_body.center_of_mass == pytest.approx((x, 0, 0))
    assert hammer.rigid_body.inertia == pytest.approx(np.diag(moments), abs=1e-6)


def test_what_a_child_has_passes_to_those_inside_it():
    inner = ep.Compound([ep.Child(CUBE), ep.Child(CUBE, (2, 0, 0), material=ICE, layer=4)])
    world = weightless()
    thing = body(world, ep.Compound([ep.Child(inner, material=RUBBER, layer=2)]))
    assert [world.raycast((x, 2, 0), (0, -1, 0)).material for x in (0, 2)] == [RUBBER, ICE]
    assert [world.clip.contents((x, 0, 0)) for x in (0, 2)] == [2, 4]
    assert thing.rigid_body.mass == pytest.approx(2200)


def windowed_wall(extra):
    """Glass at z = 2, between plain blocks."""
    panes = [
        ep.Child(ep.Box((0.2, 2, 2)), (0, 0, 2 * k), layer=["glass"] if k == 1 else None) for k in range(2 + extra)
    ]
    return ep.Compound(panes)


@pytest.mark.parametrize("extra", [0, 40])
@pytest.mark.parametrize("speed", [5, 300])
def test_a_childs_layer_decides_what_it_stops(extra, speed):
    world = weightless(layers=["level", "glass", "light"])
    wall = fixed(world, windowed_wall(extra), mask=0)
    masks = [["level"], ["level"], ["glass"], ["glass"]]
    places = [(-2, y, z) for y, z in ((0.5, 0), (0.5, 2), (-0.5, 0), (-0.5, 2))]
    shots = [
        body(world, ep.Sphere(0.1), place, linear=(speed, 0, 0), layer=["light"], mask=mask)
        for place, mask in zip(places, masks, strict=True)
    ]
    world.step(40)
    assert [shot.transform.position[0] > 0 for shot in shots] == [False, True, True, False]
    assert wall.collider.shape.children[1].layer == 2
    for (_, y, z), mask, passes in zip(places, masks, (False, True, True, False), strict=True):
        assert (world.raycast((-2, y, z), (1, 0, 0), mask=mask) is None) == passes
        assert (world.clip.translation(BALL, (-2, y, z), (2, y, z), mask=mask).entity is None) == passes
        assert (world.clip.overlaps(BALL, (0, y, z), mask=mask) == []) == passes


@pytest.mark.parametrize("first", [True, False])
def test_a_child_without_a_mask_pushes_but_is_not_pushed(first):
    world = weightless()
    broom = ep.Compound([ep.Child(CUBE, (0, 0, 3)), ep.Child(CUBE, mask=0), ep.Child(CUBE, (0, 0, -3))])
    makers = [lambda: body(world, broom, linear=(2, 0, 0)), lambda: body(world, CUBE, (1.5, 0, 0))]
    sweeper, crate = [make() for make in makers] if first else [make() for make in makers[::-1]][::-1]
    world.step(40)
    assert sweeper.velocity.linear == pytest.approx((2, 0, 0))
    assert crate.velocity.linear[0] == pytest.approx(2, abs=0.05)


def test_an_area_notices_only_children_on_its_layers():
    world = weightless()
    area = world.spawn(ep.Collider(CUBE, mask=2), ep.Area())
    body(world, ep.Compound([ep.Child(BALL), ep.Child(BALL, (-3, 0, 0), layer=2)]), linear=(3, 0, 0))
    world.step(20)
    assert not area.area.occupants
    world.step(40)
    assert len(area.area.occupants) == 1


def varied_world():
    world = ep.World(layers=["level", "glass"])
    fixed(world, strip_mesh())
    fixed(world, windowed_wall(1), (3, 1, -2), material=RUBBER, one_way=(-1, 0, 0))
    hammer = ep.Compound([ep.Child(CUBE, material=ICE), ep.Child(BALL, (1, 0, 0), density=5000, mask=["level"])])
    body(world, hammer, (-3, 1, 0), linear=(9, 0, 0), impact_speed=1, material=ep.Material("ice", density=900))
    world.step(10)
    return world


def restored_elsewhere(world, _):
    other = ep.World()
    for name in "abcde":
        fixed(other, ep.Compound([ep.Child(CUBE, material=name * 2)]), material=name)
    other.restore(world.snapshot())
    return other


def saved(world, folder):
    world.save_scene(folder / "world.json")
    jsonschema.validate(json.loads((folder / "world.json").read_text()), ep.scene_schema())
    return ep.load_scene(folder / "world.json")


@pytest.mark.parametrize(
    "clone",
    [restored_elsewhere, saved, lambda world, _: pickle.loads(pickle.dumps(world)), lambda w, _: copy.deepcopy(w)],
)
def test_all_of_it_is_stored(clone, tmp_path):
    world = varied_world()
    twin = clone(world, tmp_path)
    for own, other in zip(world, twin, strict=True):
        for name in ("shape", "material", "impact_speed"):
            assert getattr(own.collider, name) == getattr(other.collider, name)
    world.step(40), twin.step(40)
    assert twin.bodies.positions == pytest.approx(world.bodies.positions, abs=0.02)
    assert [each.material_a for each in twin.events] == [each.material_a for each in world.events] != []
    assert clone is saved or twin.state_hash() == world.state_hash()


def test_each_changes_the_hash():
    options = [{}, {"material": "ice"}, {"material": ICE}, {"impact_speed": 1}, {"one_way": (0, 1, 0)}]
    colliders = [ep.Collider(CUBE, **each) for each in options]
    own = [{}, {"material": ICE}, {"density": 5}, {"layer": 2}, {"mask": 2}]
    colliders += [ep.Collider(ep.Compound([ep.Child(CUBE, **each)])) for each in own]
    worlds = [ep.World() for _ in colliders]
    for world, collider in zip(worlds, colliders, strict=True):
        world.spawn(collider)
    assert len({world.state_hash() for world in worlds}) == len(worlds)


def scene_with(material, **more):
    child = {"shape": {"type": "sphere", "radius": 1}, "material": material, "layer": ["glass"]}
    shapes = {"ball": {"type": "compound", "children": [child]}}
    entities = [{"collider": {"shape": "ball", "material": material}}]
    return {"layers": ["glass"], "shapes": shapes, "entities": entities} | more


def test_a_scene_names_its_materials_and_layers():
    world = ep.World(layers=["level", "water"])
    (ball,) = world.spawn_scene(scene_with("ice", materials={"ice": {"friction": 0.05}}))
    assert ball.collider.material == ICE == ball.collider.shape.children[0].material
    assert world.raycast((0, 3, 0), (0, -1, 0), mask=["glass"]).entity == ball
    assert next(iter(ep.load_scene(scene_with("ice")))).collider.material == ep.Material("ice")


TRIANGLE = [(0, 0, 0), (0, 0, 1), (1, 0, 0)], [(0, 1, 2)]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ep.Material("ice", friction=-1), "friction"),
        (lambda: ep.Collider(CUBE, material=3), "material: must be a material or its name"),
        (lambda: ep.Collider(CUBE, one_way=(0, 0, 0)), "one_way: the direction must not be zero"),
        (lambda: ep.Collider(CUBE, impact_speed=0), "impact_speed"),
        (lambda: ep.Child(CUBE, density=0), "density"),
        (lambda: ep.Mesh(*TRIANGLE, materials=[ICE]), "give both"),
        (lambda: ep.Mesh(*TRIANGLE, [ICE], [1]), r"material_indices\[0\]: the index 1 is out of range"),
        (lambda: ep.Mesh(*TRIANGLE, [ICE], [0.5]), r"material_indices\[0\]: must be a whole number"),
        (lambda: ep.Mesh(*TRIANGLE, [ICE], np.zeros(2, int)), "has 2 values, but there are 1 triangles"),
        (lambda: fixed(ep.World(), windowed_wall(0)), r"children\[1\].layer: no layer is named 'glass'"),
        (lambda: ep.load_scene(scene_with("ise", materials={"ice": {}})), "no material is named 'ise'.*'ice'"),
        (lambda: ep.load_scene(scene_with("ice", materials={"ice": {"fricton": 1}})), "materials.ice.fricton"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises((ValueError, TypeError, KeyError), match=message):
        make()


@ep.component
class Senses:
    on_ice: int = 0
    rings: float = 0.0


@ep.system(writes=[Senses])
def sense(own: Senses, entity: ep.Entity, transform: ep.Transform, collider: ep.Collider, world: ep.World):
    hit = world.raycast(transform.position, (0, -1, 0))
    trace = world.clip.translation(BALL, transform.position - (0, -2, 0), transform.position - (0, 9, 0), ignore=entity)
    own.on_ice = 0
    if hit and hit.material == "ice" and "ice" == trace.material and collider.material != "ice":  # noqa: SIM300
        for contact in entity.contacts:
            own.on_ice += contact.material is not None and contact.material.name == hit.material
    for event in entity.events:
        if event.kind == "impact" and event.material_a == "stone" and event.material_b is None:
            own.rings += event.speed


def test_compiled_systems_compare_them_with_names():
    world = ep.World()
    fixed(world, strip_mesh())
    balls = [body(world, BALL, (x, 0.55, 0), linear=(0, -5, 0), impact_speed=1) for x in (-3, 3)]
    senses = [ball.add(Senses()) for ball in balls]
    world.scheduler.add(sense)
    world.step(5)
    assert [(each.on_ice, each.rings) for each in senses] == [(1, 0), (0, pytest.approx(5))]
    assert height(balls[0]) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(("z", "end"), [(0, -0.4), (2, 4)])
def test_a_character_passes_a_child_that_is_not_in_its_mask(z, end):
    world = ep.World(layers=["level", "glass"])
    fixed(world, strip_mesh())
    fixed(world, windowed_wall(1), (0, 1, 0))
    shape, walking = ep.Collider(ep.Capsule(0.3, 1.8), mask=["level"]), ep.Character(walk_velocity=(3, 0, 0))
    hero = world.spawn(ep.Transform((-2, 0.9, z)), shape, walking)
    world.step(120)
    assert hero.transform.position == pytest.approx((end, 0.9, z), abs=0.01)
    assert {each.material for each in hero.contacts if each.normal[1] > 0.9} == {STONE if end > 0 else ICE}
