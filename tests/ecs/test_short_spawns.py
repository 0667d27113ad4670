"""Spawning and despawning one entity have short ways. Nothing may tell them from the general ones."""

import gc
import inspect
import random
import weakref

import numpy as np
import pytest

import ecs_physics as ep
from ecs_physics import population
from ecs_physics.ecs.removals import Removals
from tests.support.building import BALL, CUBE, body, floor
from tests.support.invariants import check_world


@ep.component
class Cargo:
    weight: float = 1.0
    count: int = 0
    sealed: bool = False
    way: ep.Vector = (0.0, 0.0, 0.0)
    grid: tuple[tuple[int, int], tuple[int, int]] = ((0, 0), (0, 0))
    sender: ep.Entity | None = None


@ep.component
class Marked:
    pass


class Heavy(ep.RigidBody):
    pass


def some(chance, **options):
    return {name: chance.choice(values) for name, values in options.items() if chance.random() < 0.2}


def random_components(chance, living, used):
    def anyone():
        return chance.choice(living) if living else None

    shape = chance.choice([BALL, CUBE, CUBE, ep.Plane(), ep.Sphere(chance.uniform(0.1, 1)), ep.Capsule(0.3, 1.8)])
    place = tuple(chance.uniform(-5, 5) for _ in range(3))
    rigid = some(chance, mass=[2, 0.5], center_of_mass=[(0, 0.1, 0)], inertia=[(1, 2, 3)], lock=[["x", "ry"]])
    rigid |= some(chance, kinematic=[True], bullet=[True], gravity_scale=[0, -1.0, 1.0, 2, 3, [1, 2]])
    surface = some(chance, friction=[0, 0.6], layer=[2, ["shots"], "shots", "nowhere"], mask=[5], enabled=[False])
    surface |= some(chance, owner=[anyone(), "a", 3], friction_mix=["max"], surface_velocity=[np.ones(3)])
    cargo = some(chance, weight=[np.inf, 3], count=[2**60], sealed=[True], way=[(1, 2, 3)], sender=[anyone()])
    offers = [
        (0.7, lambda: ep.Transform(place, **some(chance, rotation=[(1, 2, 3, 4), {"euler_degrees": (0, 30, 0)}]))),
        (0.3, lambda: ep.Velocity(**some(chance, linear=[(1, 0, 0)], angular=[[0, 2, 0]]))),
        (0.6, lambda: chance.choice([ep.RigidBody, Heavy])(**rigid)),
        (0.7, lambda: ep.Collider(shape, **surface)),
        (0.3, lambda: Cargo(**cargo, **some(chance, grid=[((1, 2), (3, 4))]))),
        (0.2, Marked),
        (0.1, lambda: ep.Character(**some(chance, crouch=[True], mass=[50]))),
        (0.1, lambda: ep.Area(**some(chance, gravity=[2.0, (0, 1, 0)], priority=[3], mode=["combine"]))),
        (0.1, lambda: ep.Joint(chance.choice(["hinge", "distance"]), anyone(), **some(chance, anchor=[place]))),
        (0.05, lambda: ep.Team(parent=anyone())),
        (0.05, lambda: ep.Mover(ep.Binary(offset=(1, 0, 0), duration=1))),
        (0.02, ep.ClipBounds),
        (0.15, lambda: chance.choice(used) if used else Marked()),  # a template, dead or alive
    ]
    components = [make() for share, make in offers if chance.random() < share]
    chance.shuffle(components)
    return components


def history(seed):
    chance, world, used, seen = random.Random(seed), ep.World(layers=["level", "shots"]), [], []
    world.register_array("heat", default=3)
    for _ in range(300):
        living, action = list(world), chance.random()
        try:
            if action < 0.55 or not living:
                components = random_components(chance, living, used)
                entity = world.spawn(*components, **some(chance, name=["a", "b", "c"], data=[[1], "text"]))
                seen.append([entity.get(type(each)) is each for each in components])
                world.arrays["heat"][entity] += 1
                used += components
            elif action < 0.85:
                world.despawn(chance.choice(living))
            elif action < 0.9:
                for component in random_components(chance, living, used)[:1]:
                    chance.choice(living).add(component)
            elif action < 0.94:
                seen.append(repr(chance.choice(living).remove(chance.choice([ep.RigidBody, ep.Collider, Cargo]))))
            else:
                world.step()
        except (ValueError, KeyError) as error:
            seen.append(repr(error) + str(error))
        seen.append(world.snapshot())
    return [*seen, [repr(each) for each in used if not isinstance(each, ep.Joint)]]


@pytest.mark.parametrize("seed", range(4))
def test_the_short_ways_give_the_same_snapshots_and_errors(seed, monkeypatch):
    short = history(seed)
    monkeypatch.setattr(population, "recipe_for", lambda *_: None)
    monkeypatch.setattr(Removals, "_tables_to_clear", lambda *_: None)
    for index, (one, other) in enumerate(zip(short, history(seed), strict=True)):
        assert (index, one == other) == (index, True)


def test_what_games_spawn_never_takes_the_general_way(monkeypatch):
    def shot():
        parts = ep.Transform((0, 5, 0)), ep.Velocity((9, 0, 0)), ep.RigidBody(0.2), ep.Collider(BALL, owner=gun)
        world.despawn(world.spawn(*parts, Cargo(2.0, sender=gun), name="shot", data=[]))

    world = ep.World()
    gun = world.spawn()
    shot(), shot()
    monkeypatch.setattr(type(world._store), "check", None)
    monkeypatch.setattr(Removals, "_strip", None)
    shot()


def test_a_shape_that_takes_a_freed_row_is_vetted_afresh():
    world = ep.World()
    for size in range(1, 100):
        world.despawn(body(world, ep.Sphere(size)))
        with pytest.raises(ValueError, match="a plane has no finite mass"):
            body(world, ep.Plane((size, 1, 0)))
    assert len(world) == 0


def test_a_restore_revives_handles_that_died_long_ago_and_dropped_ones_are_freed():
    world = ep.World()
    floor(world)
    kept, dropped = body(world, BALL, (0, 2, 0)), body(world, BALL, (3, 2, 0))
    transform, snapshot, gone = kept.transform, world.snapshot(), weakref.ref(dropped)
    world.despawn(kept), world.despawn(dropped)
    del kept, dropped
    gc.collect()
    assert gone() is None
    for _ in range(600):
        world.despawn(body(world, BALL))
    world.restore(snapshot)
    assert world[2].transform is transform
    world.step()
    check_world(world)


def test_a_despawned_entity_does_not_park_the_next_in_its_slot():
    world = ep.World()
    (parked := body(world, BALL)).enabled = False
    world.despawn(parked)
    assert body(world, BALL).enabled


def test_constructors_keep_their_signatures_and_honour_subclasses():
    class Doubled(ep.RigidBody):
        def __setattr__(self, name, value):
            super().__setattr__(name, 2 * value if name == "mass" else value)

    assert Doubled(3).mass == 6
    assert inspect.signature(ep.Collider).parameters["friction"].default == 0.6
    assert repr(ep.Transform(tuple([0.0] * 3), (0, 0, 0, 2))) == "Transform(rotation=(0.0, 0.0, 0.0, 1.0))"
    with pytest.raises(TypeError, match="unexpected keyword argument 'weight'"):
        ep.RigidBody(weight=3)


def test_a_stand_in_that_was_replaced_is_refused_with_nothing_changed(tmp_path):
    source = ep.World()
    source.spawn(Cargo(), name="crate")
    source.save_scene(tmp_path / "yard.json")
    world = ep.load_scene(tmp_path / "yard.json")
    stand_in = type(world["crate"].get("cargo"))
    world.spawn(ep.Transform(), stand_in())
    world.spawn(Cargo())
    before = world.snapshot()
    with pytest.raises(ValueError, match="cargo"):
        world.spawn(ep.Transform(), stand_in())
    assert world.snapshot() == before
