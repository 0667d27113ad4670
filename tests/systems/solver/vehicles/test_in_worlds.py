"""Vehicles with the rest of the engine: sleep, edits, storage, columns, esper and threads."""

import copy
import json
import pickle
import uuid

import esper
import jsonschema
import numpy as np
import pytest

import ecs_physics as ep
from tests.support.invariants import check_world
from tests.support.vehicles import G, Yard, loads, traffic

WHEELS = [ep.Wheel((x, -0.2, z), 0.35) for x in (1.3, -1.3) for z in (-0.8, 0.8)]
CHASSIS = ep.Box((4, 0.5, 1.8))


@pytest.fixture
def parked():
    """A car asleep on a slab, 1 m over the floor."""
    yard = Yard()
    yard.floor()
    slab, car = yard.box((8, 1, 8), (0, 0.5, 0)), yard.car((0, 1.79, 0))
    yard.run(2)
    assert car.rigid_body.sleeping
    return yard, slab, car


@pytest.mark.parametrize(
    "edit",
    [
        lambda world, slab: world.despawn(slab),
        lambda world, slab: slab.remove(ep.Collider),
        lambda world, slab: setattr(slab, "enabled", False),
        lambda world, slab: setattr(slab.collider, "enabled", False),
        lambda world, slab: setattr(slab.transform, "position", (50, 0.5, 0)),
        lambda world, slab: setattr(slab.collider, "shape", ep.Sphere(0.01)),
        lambda world, slab: slab.add(ep.Area()),
    ],
)
def test_a_sleeper_falls_when_its_ground_goes(parked, edit):
    yard, slab, car = parked
    edit(yard.world, slab)
    yard.run(3)
    assert yard.position(car)[1] == pytest.approx(0.783, abs=0.01)
    assert slab not in [wheel.ground for wheel in car.vehicle.wheels]
    check_world(yard.world)


@pytest.mark.parametrize("change", [-0.5, 0.15])
def test_a_sleeper_follows_terrain_that_is_edited_under_it(change):
    yard = Yard()
    ground, car = yard.world.spawn(ep.Collider(ep.Heightfield(np.zeros((9, 9))))), yard.car()
    yard.run(2)
    ground.collider.set_heights(0, 0, np.full((9, 9), change))
    yard.run(3)
    assert yard.position(car)[1] == pytest.approx(0.783 + change, abs=0.01)


def test_inputs_wake_it_and_columns_that_stay_the_same_let_it_sleep(parked):
    yard, _, car = parked
    car.vehicle.throttle = 0.05
    yard.run(1)
    assert car.vehicle.speed > 0.1
    cars = yard.world.query(ep.Vehicle)[ep.Vehicle]
    for _ in yard.steps(3):
        cars.throttle, cars.brake, cars.steering = 0.0, 1.0, 0.5
    assert car.rigid_body.sleeping


@pytest.mark.parametrize("deck", ["ferry", "barge", "turntable", "conveyor"])
def test_its_speed_is_over_its_ground(deck):
    yard = Yard()
    parts = {
        "ferry": (ep.RigidBody(kinematic=True), ep.Velocity((6, 0, 2))),
        "barge": (ep.RigidBody(1e6, lock=("y", "rx", "rz")), ep.Velocity((6, 0, 2))),
        "turntable": (ep.RigidBody(kinematic=True), ep.Velocity(angular=(0, 0.2, 0))),
    }
    yard.box((90, 1, 90), (0, -0.5, 0), *parts.get(deck, ()), surface_velocity=(3 * (deck == "conveyor"), 0, 0))
    car = yard.car((0, 0.79, 15), brake=1)
    yard.run(3)
    assert yard.velocity(car) @ yard.axis(car, (1, 0, 0)) > 2.5
    assert [car.vehicle.speed, *yard.world.query(ep.Vehicle)[ep.Vehicle].speed] == pytest.approx([0, 0], abs=0.02)
    car.vehicle.brake, car.vehicle.throttle = 0, 0.3
    yard.run(2)
    assert car.vehicle.speed == pytest.approx(car.vehicle.wheels[0].spin * 0.35, rel=0.06)


@pytest.mark.parametrize(
    "stop", [lambda car: setattr(car.velocity, "linear", (0, 0, 0)), lambda car: car.rigid_body.sleep()]
)
@pytest.mark.parametrize("build", [Yard.car, Yard.tank, Yard.bike])
def test_a_respawn_stops_its_wheels_too(build, stop):
    yard = Yard()
    yard.floor()
    entity = build(yard, speed=14)
    yard.run(0.5)
    entity.transform.position = entity.transform.position * (0, 1, 0)
    stop(entity)
    yard.run(0.2)
    entity.rigid_body.wake()
    yard.run(2)
    assert abs(yard.position(entity)[0]) < 0.02


def test_locked_on_a_rolling_road_its_wheels_run_on_through_edits():
    yard = Yard()
    yard.floor(surface_velocity=(-5, 0, 0))
    car = yard.car((0, 0.783, 0), gear=0)
    car.rigid_body.lock = ("x", "y", "z")
    for moment in yard.steps(1):
        car.vehicle.levelling = moment
    assert (car.vehicle.speed, car.vehicle.wheels[0].slip) == pytest.approx((5, 0), abs=0.01)


@pytest.mark.parametrize("by_column", [False, True])
def test_fewer_gears_shift_it_down(parked, by_column):
    yard, _, car = parked
    car.vehicle.gear = 5
    if by_column:
        yard.world.query(ep.Vehicle)[ep.Vehicle].gears = [(3, 2)]
    else:
        car.vehicle.gears = (3, 2)
    assert (car.vehicle.gear, car.vehicle.gears) == (2, (3, 2))


def test_a_vehicle_that_replaces_another_starts_afresh():
    speeds = []
    for replaces in (True, False):
        yard = Yard()
        yard.floor()
        car = yard.car(gear=4, automatic=False, steering=1)
        yard.run(0.1)
        if not replaces:
            car.remove(ep.Vehicle)
        car.add(ep.Vehicle(WHEELS, throttle=1))
        yard.run(0.5)
        speeds.append(car.vehicle.speed)
    assert speeds[0] == pytest.approx(speeds[1], rel=1e-3)


def test_a_conveyor_carries_it():
    yard = Yard()
    yard.floor(surface_velocity=(1, 0, 2))
    car = yard.car(brake=1)
    yard.run(3)
    assert yard.velocity(car) == pytest.approx((1, 0, 2), abs=0.01)


@pytest.mark.parametrize("kind", [(2, 0.12, "y"), (1200, 1, "slanted"), (40_000, 1, "z")], ids=str)
@pytest.mark.parametrize(("way", "x"), [(1, 0), (-1, 0), (-1, 4.5)], ids=["lift", "press", "press on its nose"])
def test_a_mover_squeezes_it_down_to_its_bump_stops_and_is_then_blocked(kind, way, x):
    yard = Yard(*kind)
    under, over = yard.box((8, 0.4, 6), (0, -0.2, 0)), yard.box((8, 0.4, 6), (x, 2.2, 0))
    motion = ep.Binary(offset=yard.turn.apply((0, 3 * way * yard.size, 0)), duration=3, autostart=True)
    mover, car = (under if way > 0 else over).add(ep.Mover(motion)), yard.car(brake=1)
    yard.run(4)
    assert mover.blocked
    assert min(wheel.length for wheel in car.vehicle.wheels) == pytest.approx(0, abs=0.02 * yard.size)
    assert (yard.position(over) - yard.position(under))[1] / yard.size == pytest.approx(1.2, abs=0.1 if x else 0.03)


def test_wheels_obey_the_mask_and_one_way_platforms():
    yard = Yard()
    yard.floor()
    ghost, car = yard.box((8, 0.2, 4), (0, 0.1, 0), layer=2, mask=0), yard.car()
    car.collider.mask = 1
    shelf, jumper = yard.box((8, 0.1, 4), (0, 1.5, 9), one_way=(0, 1, 0)), yard.car((0, 0.79, 9))
    jumper.velocity.linear = (0, 7, 0)
    yard.run(3)
    assert ghost not in [wheel.ground for wheel in car.vehicle.wheels]
    assert [wheel.ground for wheel in jumper.vehicle.wheels] == [shelf] * 4


def test_a_character_rides_it_and_weighs_on_it():
    yard = Yard()
    yard.floor()
    car = yard.car(throttle=0.2)
    rider = yard.world.spawn(yard.at((0, 1.95, 0)), ep.Collider(ep.Capsule(0.3, 1.8)), ep.Character(mass=100))
    yard.run(3)
    assert rider.character.ground == car
    assert abs(yard.position(rider) - yard.position(car))[0] < 0.1 < car.vehicle.speed
    assert loads(car).sum() == pytest.approx(1300 * G, rel=0.01)


def test_wheels_and_mass_can_be_changed_as_it_stands(parked):
    yard, _, car = parked
    car.rigid_body.mass = 5000
    for wheel in car.vehicle.wheels:
        wheel.radius = 0.45
    yard.run(3)
    assert yard.position(car)[1] == pytest.approx(1.2 + 0.45 + 0.3, abs=0.01)
    last = car.vehicle.wheels[3]
    car.vehicle.wheels = [*WHEELS[:2], ep.Wheel((-1.3, -0.2, 0), 0.35)]
    yard.run(3)
    assert loads(car) == pytest.approx(np.array([0.25, 0.25, 0.5]) * 5000 * G, rel=0.02)
    with pytest.raises(ValueError, match="no longer has a wheel 3"):
        _ = last.load
    vehicle = car.vehicle
    car.remove(ep.Vehicle)
    yard.run(2)
    assert yard.position(car)[1] == pytest.approx(1.25, abs=0.01)
    assert [wheel.position for wheel in vehicle.wheels][2] == (-1.3, -0.2, 0)


def test_cars_that_come_and_go_leave_no_wheels_behind_and_disturb_no_other():
    busy, calm = Yard(), Yard()
    cars = [(yard.floor(), yard.car(throttle=1, steering=0.3))[1] for yard in (busy, calm)]
    passing = busy.car((0, 0.79, -50))
    for _ in busy.steps(3):
        busy.world.despawn(passing)
        passing = busy.car((0, 0.79, -50))
    calm.run(3)
    assert cars[0].transform.position.tolist() == cars[1].transform.position.tolist()
    assert busy.world._store.state.wheels.count < 40


@pytest.mark.parametrize("way", [lambda world: ep.World.from_snapshot(world.snapshot()), copy.deepcopy, pickle.dumps])
def test_a_copy_and_a_rollback_repeat_the_future_to_the_bit(way):
    world = traffic()
    world.step(70)
    twin, snapshot = way(world), world.snapshot()
    twin = pickle.loads(twin) if isinstance(twin, bytes) else twin
    world.step(90)
    wanted = world.state_hash()
    world.restore(snapshot)
    for each in (world, twin):
        each.step(90)
        assert each.state_hash() == wanted


def test_a_saved_scene_is_valid_and_drives_on(tmp_path):
    world = traffic()
    world.step(100)
    world.save_scene(tmp_path / "traffic.json")
    jsonschema.validate(json.loads((tmp_path / "traffic.json").read_bytes()), ep.scene_schema())
    loaded = ep.load_scene(tmp_path / "traffic.json")
    ours, theirs = (each.query(ep.Vehicle)[ep.Vehicle] for each in (world, loaded))
    assert (theirs.gear.tolist(), theirs.rpm.tolist()) == (ours.gear.tolist(), ours.rpm.tolist())
    assert theirs.wheels.pose == pytest.approx(ours.wheels.pose)
    for each in (world, loaded):
        each.step(30)
    assert loaded.bodies.positions == pytest.approx(world.bodies.positions, abs=0.02)


def test_a_saved_sleeper_stays_asleep_on_its_wheels(parked, tmp_path):
    yard, slab, car = parked
    yard.world.save_scene(tmp_path / "parked.json")
    loaded = ep.load_scene(tmp_path / "parked.json")
    loaded.step(5)
    assert loaded[car.id].rigid_body.sleeping
    assert loads(loaded[car.id]) == pytest.approx(loads(car))
    loaded.despawn(slab.id)
    loaded.step(180)
    assert loaded[car.id].transform.position[1] == pytest.approx(0.783, abs=0.01)


def test_threads_change_no_bit():
    alone, shared = traffic(110), traffic(110)
    shared.settings.threads = 3
    for world in (alone, shared):
        world.step(90)
    assert alone.state_hash() == shared.state_hash()


def test_columns_are_what_the_handles_read_and_write():
    world, twin = traffic(), traffic()
    query = world.query(ep.Vehicle)
    columns = query[ep.Vehicle]
    columns.steering = steering = np.linspace(-1, 1, len(query))
    for entity, amount in zip(twin.query(ep.Vehicle), steering, strict=True):
        entity.vehicle.steering = amount
    for each in (world, twin):
        each.step(50)
    assert world.state_hash() == twin.state_hash()
    for row, vehicle in enumerate(entity.vehicle for entity in query):
        for name in ("speed", "rpm", "gear", "grounded"):
            assert getattr(columns, name)[row] == getattr(vehicle, name)
        count = columns.wheels.count[row]
        for name in ("load", "slip", "spin", "steer_angle", "length", "grounded", "point", "normal"):
            column = getattr(columns.wheels, name)[row]
            assert np.array_equal(column[:count], [getattr(wheel, name) for wheel in vehicle.wheels])
            assert not column[count:].any()
        poses = [[*wheel.transform.position, *wheel.transform.rotation] for wheel in vehicle.wheels]
        assert columns.wheels.pose[row, :count] == pytest.approx(np.array(poses))


@ep.system(writes=[ep.Vehicle])
def cruise(vehicle: ep.Vehicle):
    skidding = False
    for wheel in vehicle.wheels:
        skidding = skidding or (wheel.grounded and wheel.slip > 0.2)
    vehicle.throttle = 0.0 if skidding else min(max(4.0 - vehicle.speed, -1.0), 1.0)


def test_a_compiled_system_drives_as_python_would():
    compiled, plain = traffic(), traffic()
    compiled.scheduler.add(cruise)
    compiled.step(120)
    for _ in range(120):
        for entity in plain.query(ep.Vehicle):
            cruise(entity.vehicle)
        plain.step()
    assert compiled.state_hash() == plain.state_hash()


def test_esper_holds_its_live_handle():
    home, own = esper.current_world, uuid.uuid4().hex
    esper.switch_world(own)
    try:
        esper.add_processor(processor := ep.PhysicsProcessor())
        esper.create_entity(ep.Collider(ep.Plane()))
        parts = ep.Vehicle(WHEELS), ep.Transform((0, 0.79, 0)), ep.RigidBody(1200), ep.Collider(CHASSIS)
        car = esper.create_entity(*parts)
        esper.component_for_entity(car, ep.Vehicle).throttle = 1
        for _ in range(60):
            esper.process(1 / 60)
        assert parts[0].speed > 4
        assert all(wheel.grounded for wheel in parts[0].wheels)
        esper.remove_component(car, ep.RigidBody)
        esper.remove_component(car, ep.Vehicle)
        esper.process(1 / 60)
        assert (processor.entity(car).vehicle, processor.entity(car).rigid_body) == (None, None)
    finally:
        esper.switch_world(home)
        esper.delete_world(own)


def test_a_wheel_is_drawn_rolling_on_the_ground():
    yard = Yard()
    yard.floor()
    car = yard.car(speed=2, wheel={"rolling_resistance": 0}, gear=0)
    yard.run(1)

    def rim(wheel, point):
        return wheel.transform.position + yard.axis(wheel, point)

    wheel = car.vehicle.wheels[0]
    lowest = [yard.axis(wheel, axis) @ (0, -0.35, 0) for axis in np.eye(3)]
    before = rim(wheel, lowest)
    assert before[1] == pytest.approx(0, abs=1e-3)
    assert yard.axis(wheel) == pytest.approx((0, 0, -1), abs=1e-3)
    yard.world.step()
    assert rim(wheel, lowest) == pytest.approx(before, abs=3e-3)  # while the hub went 33 mm


def spawn(world, *parts, **fields):
    world.spawn(*(parts or (ep.RigidBody(), ep.Collider(CHASSIS))), ep.Vehicle(**{"wheels": WHEELS} | fields))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda world, car: ep.Wheel((0, 0, 0), 0), "radius"),
        (lambda world, car: spawn(world, wheels=[{"position": (0, 0, 0)}]), r"wheels\[0\].*radius"),
        (lambda world, car: spawn(world, wheels=[]), "from 1 to 1024 wheels, not 0"),
        (lambda world, car: spawn(world, wheels=WHEELS * 300), "from 1 to 1024 wheels, not 1200"),
        (lambda world, car: spawn(world, ep.Collider(CHASSIS)), "needs a dynamic body.*static"),
        (lambda world, car: spawn(world, ep.RigidBody(kinematic=True), ep.Collider(CHASSIS)), "kinematic"),
        (lambda world, car: spawn(world, ep.RigidBody()), "needs a Collider"),
        (lambda world, car: spawn(world, gears=[3, 1, 2]), r"gears\[2\].*2 follows 1"),
        (lambda world, car: spawn(world, gears=[3, 1], gear=3), "gear 3, as it has only 2"),
        (lambda world, car: spawn(world, forward=(0, -1, 0)), "one line"),
        (lambda world, car: spawn(world, min_rpm=7000), "less than max_rpm"),
        (lambda world, car: setattr(car.vehicle, "throttle", 1.5), "throttle"),
        (lambda world, car: setattr(car.vehicle, "gear", 6), "only 5"),
        (lambda world, car: setattr(world.query(ep.Vehicle)[ep.Vehicle], "gear", [6]), "only 5"),
        (lambda world, car: setattr(world.query(ep.Vehicle)[ep.Vehicle], "brake", [np.nan]), "brake"),
        (lambda world, car: setattr(car.vehicle.wheels[1], "radius", -1), r"wheels\[1\].*radius"),
        (lambda world, car: setattr(car.rigid_body, "kinematic", True), "kinematic"),
        (lambda world, car: car.remove(ep.RigidBody), "needs its RigidBody"),
        (lambda world, car: car.add(ep.Character()), "character"),
        (lambda world, car: car.add(ep.Area()), "both Vehicle and Area"),
        (lambda world, car: spawn(world, ep.RigidBody(), ep.Collider(CHASSIS), ep.Area()), "both Vehicle and Area"),
        (lambda world, car: world.spawn_scene({"entities": [{"vehicle": {}}]}), r"entities\[0\]\.vehicle.*wheels"),
    ],
)
def test_bad_input_is_one_error_and_changes_nothing(parked, fault, message):
    yard, _, car = parked
    before = yard.world.state_hash()
    with pytest.raises((ValueError, TypeError), match=message):
        fault(yard.world, car)
    assert yard.world.state_hash() == before


def test_many_are_spawned_at_once():
    world = ep.World()
    world.spawn(ep.Collider(ep.Plane()))
    places, throttles = [(0, 0.79, 4 * k) for k in range(3)], [0, 0.5, -0.5]
    parts = ep.RigidBody([2, 1200, 40_000]), ep.Collider(CHASSIS), ep.Vehicle(WHEELS, throttle=throttles)
    world.spawn_many(ep.Transform(places), *parts)
    world.step(60)
    assert np.sign(world.query(ep.Vehicle)[ep.Vehicle].speed.round(2)).tolist() == [0, 1, -1]


def test_it_drives_round_a_planet():
    world = ep.World(gravity=(0, 0, 0))
    planet = world.spawn(ep.Collider(ep.Sphere(20)))
    world.spawn(ep.Collider(ep.Sphere(60)), ep.Area(gravity=G, gravity_point=(0, 0, 0)))
    vehicle = ep.Vehicle(WHEELS, throttle=1, top_speed=8)
    car = world.spawn(ep.Transform((0, 20.75, 0)), ep.RigidBody(1200), ep.Collider(CHASSIS), vehicle)
    world.step(510)
    assert car.transform.position[1] < -19
    assert [wheel.ground for wheel in vehicle.wheels] == [planet] * 4
    assert loads(car).sum() == pytest.approx(1200 * (G - vehicle.speed**2 / 20.75), rel=0.03)


def test_a_lorry_carries_a_car_and_both_sleep_and_wake_together():
    yard = Yard()
    yard.floor()
    hubs = [(x, -0.3, z) for x in (3, -3) for z in (-1.2, 1.2)]
    lorry, car = yard.vehicle((9, 0.5, 3), hubs, 0.5, (0, 1.14, 0)), yard.car((0, 2.18, 0), brake=1)
    lorry.rigid_body.mass = 8000
    yard.run(5)
    assert [lorry.rigid_body.sleeping, car.rigid_body.sleeping] == [True, True]
    assert loads(lorry).sum() == pytest.approx(9200 * G, rel=0.01)
    lorry.vehicle.throttle = 0.4
    yard.run(4)
    assert yard.position(car)[0] == pytest.approx(yard.position(lorry)[0], abs=0.1)
    assert lorry.vehicle.speed > 5
    assert {wheel.ground for wheel in car.vehicle.wheels} == {lorry}


def test_it_is_parked_and_comes_back_elsewhere(parked):
    yard, slab, car = parked
    car.enabled = False
    yard.run(0.1)
    assert len(ep.instances(yard.world)) == 2
    assert not car.vehicle.grounded
    car.transform.position, car.enabled = (30, 1, 0), True
    yard.run(3)
    assert yard.position(car) == pytest.approx((30, 0.783, 0), abs=0.01)
    assert slab not in [wheel.ground for wheel in car.vehicle.wheels]


@pytest.mark.parametrize("seed", range(3))
def test_random_driving_over_hills_and_litter_gains_no_energy_from_nowhere(seed):
    rng, yard = np.random.default_rng(seed), Yard()
    x, z = np.meshgrid(*[np.arange(-60, 61.0)] * 2, indexing="ij")
    hills = np.sin(x / 3) * np.cos(z / 4) + (x * x + z * z) / 200 + rng.uniform(0, 0.15, x.shape)
    yard.world.spawn(ep.Collider(ep.Heightfield(hills)))
    for k in range(12):
        entity = (yard.car, yard.tank, yard.bike)[k % 3]((k // 3 * 7 - 10, 4, k % 3 * 6 - 6), top_speed=10)
        entity.rigid_body.mass = 10 ** rng.uniform(1, 4.6)
    for place in rng.uniform((-15, 6, -15), (15, 9, 15), (40, 3)):
        yard.box(rng.uniform(0.1, 0.8, 3), place, ep.RigidBody(10 ** rng.uniform(-1, 2)))
    query = yard.world.query(ep.Vehicle)
    for _ in range(10):
        cars = query[ep.Vehicle]
        cars.throttle, cars.steering = rng.uniform(-1, 1, (2, 12))
        cars.handbrake = (rng.random(12) < 0.2) * 1.0
        for _ in yard.steps(1):
            assert np.linalg.norm(query[ep.Velocity].linear, axis=1).max() < 20
    assert query[ep.Transform].position[:, 1].min() > -1
    check_world(yard.world)


def test_a_snapshot_whose_working_tables_are_of_another_release_drives_on(monkeypatch):
    world = traffic()
    world.step(100)
    with monkeypatch.context() as patch:
        patch.setattr("ecs_physics.io.snapshot.tables.WORKING_VERSION", 0)
        older = traffic()
        older.step(100)
        snapshot = older.snapshot()
    opened = ep.World.from_snapshot(snapshot)
    ours, theirs = (each.query(ep.Vehicle)[ep.Vehicle] for each in (world, opened))
    assert (theirs.rpm.tolist(), theirs.wheels.pose.tolist()) == (ours.rpm.tolist(), ours.wheels.pose.tolist())
    for each in (world, opened):
        each.step(30)
    assert opened.bodies.positions == pytest.approx(world.bodies.positions, abs=0.02)


@pytest.mark.parametrize("throttle", [1, -1])
@pytest.mark.parametrize("build", [Yard.car, Yard.tank, Yard.bike])
def test_a_scene_that_is_saved_in_a_turn_holds_its_line(build, throttle, tmp_path):
    yard = Yard()
    yard.floor()
    entity = build(yard, throttle=throttle, steering=0.3)
    yard.run(3)
    yard.world.save_scene(tmp_path / "turn.json")
    loaded = ep.load_scene(tmp_path / "turn.json")
    for each in (yard.world, loaded):
        each.step(30)
    assert loaded[entity.id].transform.position == pytest.approx(entity.transform.position, abs=1e-3)
