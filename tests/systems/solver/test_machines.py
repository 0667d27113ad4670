"""The bundled machines do their jobs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ecs_physics as ep

G = 9.81


def test_the_crane_hoists_five_tonnes_and_slews_a_quarter_turn():
    world = ep.load_scene("crane")
    slings = [world[f"sling.{k}"].joint for k in range(4)]
    for _ in range(1800):
        world.step()
        assert max(sling.travel for sling in slings) < 3.01
        assert world["trolley"].transform.position[1] == pytest.approx(11.85, abs=0.01)
    assert_allclose(world["load"].transform.position, (0, 5.7, -7), atol=0.1)
    assert world["slew"].joint.angle == pytest.approx(np.pi / 2, abs=0.002)
    assert world["hoist"].joint.travel == pytest.approx(3, abs=0.005)
    assert world["hoist"].joint.force[1] == pytest.approx(5020 * G, rel=0.01)


def test_the_robot_arm_carries_the_box_to_the_other_table():
    world = ep.load_scene("robot_arm")
    box, hand = world["box"], world["hand"]
    world.step(180)
    held = box.transform.position - hand.transform.position
    for _ in range(180):
        world.step()
        assert {contact.other.name for contact in box.contacts} == {"left_finger", "right_finger"}
        assert_allclose(box.transform.position - hand.transform.position, held, atol=0.005)
    world.step(240)
    assert_allclose(box.transform.position, (0, 0.55, 0.9), atol=0.005)
    assert {contact.other.name for contact in box.contacts} == {"far_table"}
    assert box.rigid_body.sleeping


def test_the_gear_train_lifts_its_rack_and_stalls_at_the_top():
    world = ep.load_scene("gear_train")
    drive, rail = world["drive"].joint, world["rail"].joint
    for second in range(1, 11):
        world.step(60)
        turns = [-3 * world["middle_axle"].joint.angle, 9 * world["last_axle"].joint.angle]
        assert turns == pytest.approx([drive.angle] * 2, abs=0.02)
        assert rail.travel == pytest.approx(0.2 * drive.angle / 9, abs=0.002)
        if second <= 6:
            assert world["rack"].velocity.linear[1] == pytest.approx(0.2, rel=0.01)
            assert drive.torque[2] == pytest.approx(100 * G * 0.2 / 9, rel=0.01)
    assert [rail.travel, drive.torque[2]] == pytest.approx([1.2, 30], abs=0.002)


def test_a_motor_that_is_too_weak_for_the_gear_train_lifts_nothing():
    world = ep.load_scene("gear_train")
    world["drive"].joint.motor = ep.Motor(speed=9, max_force=0.95 * 100 * G * 0.2 / 9)
    world.step(120)
    assert abs(world["rail"].joint.travel) < 0.002
