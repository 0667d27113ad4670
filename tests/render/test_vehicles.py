"""Wheels in every kind of picture, and the bundled vehicles driven by keys in a real browser."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.render.test_viewer import Tab
from tests.support.vehicles import traffic


def test_instances_and_outlines_have_each_wheel_where_its_handle_says():
    world = traffic()
    world.advance(0.21)
    plain = ep.instances(world, wheels=False)
    batches = {batch.shape: batch for batch in ep.instances(world)[len(plain) :]}
    assert sum(len(batch.ids) for batch in batches.values()) == 32
    for entity in world.query(ep.Vehicle):
        radius = entity.vehicle.wheels[0].radius
        _, ids, matrices = batches[ep.Cylinder(radius, 0.6 * radius)]
        for wheel, matrix in zip(entity.vehicle.wheels, matrices[ids == entity.id], strict=True):
            pose = wheel.interpolated
            assert matrix[:, 3] == pytest.approx((*pose.position, 1), abs=1e-5)
            assert matrix[:3, :3] == pytest.approx(Rotation.from_quat(np.array(pose.rotation)).as_matrix(), abs=1e-6)
    points = ep.debug_lines(world, shapes=True, contacts=False).points.reshape(-1, 3)
    distances = np.linalg.norm(points - wheel.transform.position, axis=1)
    assert np.isclose(distances, radius * np.hypot(1, 0.3), atol=1e-4).sum() > 20


def test_a_recording_has_a_node_for_each_wheel_while_it_exists():
    world = ep.load_scene("rally")
    car, recording = world["car"], ep.Recording(world)
    car.vehicle.throttle = 1
    for step in range(40):
        if step == 20:
            car.vehicle.wheels[0].radius = 0.5
        world.step()
        recording.capture()
    recording.save("rally.html")
    recording.save("rally.glb")
    content = Path("rally.glb").read_bytes()
    document = json.loads(content[20 : 20 + struct.unpack_from("<I", content, 12)[0]])
    wheels = {index: node["name"] for index, node in enumerate(document["nodes"]) if "wheel" in node["name"]}
    assert list(wheels.values()) == [f"car wheel {index}" for index in (0, 1, 2, 3, 0)]
    targets = [channel["target"] for channel in document["animations"][0]["channels"]]
    assert {target["node"] for target in targets if target["path"] == "rotation"} >= set(wheels)


@pytest.mark.parametrize(("scene", "name", "far", "high"), [("rally", "car", 150, 3), ("bike", "bike", 150, 2.5)])
def test_flat_out_it_gets_through_its_bundled_course(scene, name, far, high):
    world = ep.load_scene(scene)
    entity, highest = world[name], 0
    entity.vehicle.throttle = 1
    for _ in range(60):
        world.step(12)
        highest = max(highest, entity.transform.position[1])
    assert (entity.transform.position[0] > far, highest > high, entity.vehicle.grounded) == (True, True, True)


@pytest.mark.slow
def test_keys_drive_it_and_the_camera_stays_behind(page):
    with ep.Viewer("rally", port=0) as viewer:
        tab, car = Tab(page, viewer), viewer.world["car"]
        tab.until(lambda: page.evaluate("!!window.drivingKeys"))
        tab.play(60)
        page.keyboard.down("ArrowRight")
        page.keyboard.down("w")
        tab.until(lambda: car.vehicle.throttle == 1)
        tab.play(150)
        assert car.transform.position[2] > 5
        assert car.vehicle.speed > 5
        tab.at_step(210)
        assert tab.reads("dashboard")["speed"] == f"{3.6 * car.vehicle.speed:.0f} km/h"
        page.keyboard.up("w")
        page.keyboard.up("ArrowRight")
        page.keyboard.down("Space")
        tab.until(lambda: (car.vehicle.throttle, car.vehicle.handbrake) == (0, 1))
        tab.play(240)
        tab.at_step(450)
        middle = np.median(tab.sees("r", 3000), axis=0)
        assert middle == pytest.approx((238, 390), abs=50)
        page.mouse.click(*middle)
        tab.until(lambda: tab.reads("selected").get("name") == "car")

        car.transform.rotation = (1, 0, 0, 0)
        page.keyboard.press("r")
        tab.until(lambda: abs(car.transform.rotation[3]) > 0.99)
        assert car.transform.position[1] > 1


def test_after_a_rewind_it_obeys_the_keys_that_are_held_now():
    with ep.Viewer("tank", port=0) as viewer:
        keys, playback, tank = viewer._panel._driving._changes, viewer._playback, viewer.world["tank"].vehicle
        for held in ("forward", ""):
            keys.append(held)
            for _ in range(20):
                viewer.update(1.000001 / 60)
        playback.seek(10)
        viewer.update(1 / 60)
        assert (tank.throttle, playback.history.last) == (1, 40)
        playback.playing = True
        viewer.update(1 / 60)
        assert tank.throttle == 0
