"""The bundled arm, cut from its guide and driven by motor targets, moves a box. `--view` shows it in a browser."""

import math
import sys

import numpy as np

import ecs_physics as ep

SHOULDER_HEIGHT, LINK = 0.6, 0.7  # m; the upper arm and the forearm are equally long
JOINTS = ("waist", "shoulder", "elbow", "wrist", "twist", "grip")
OPEN, SHUT = 0.0, 0.045  # the fingers meet the box at 0.03, and squeeze with the motor's force
PLAN = np.array(
    [  # seconds, the wrist's x, y and z, and the grip
        (0.0, 0.7, 1.3, 0, OPEN),
        (1.0, 0.9, 1.0, 0, OPEN),
        (2.0, 0.9, 0.67, 0, OPEN),
        (2.75, 0.9, 0.67, 0, SHUT),
        (3.75, 0.9, 1.15, 0, SHUT),
        (5.5, 0, 1.15, 0.9, SHUT),
        (6.5, 0, 0.872, 0.9, SHUT),
        (7.25, 0, 0.872, 0.9, OPEN),
        (8.0, 0, 1.3, 0.9, OPEN),
    ]
)


def angles_for(x: float, y: float, z: float) -> tuple[float, ...]:
    """Those that put the wrist there with the hand hanging as it started. At 0 the upper arm is upright."""
    out, up = math.hypot(x, z), y - SHOULDER_HEIGHT
    bend = math.acos(math.hypot(out, up) / (2 * LINK))  # between each link and the line from shoulder to wrist
    waist, shoulder, elbow = math.atan2(-z, x), math.atan2(up, out) + bend - math.pi / 2, math.pi / 2 - 2 * bend
    return waist, shoulder, elbow, -shoulder - elbow, -waist


def follow_plan(world: ep.World) -> None:
    *wrist, grip = (np.interp(world.time, PLAN[:, 0], column) for column in PLAN.T[1:])
    for name, target in zip(JOINTS, (*angles_for(*wrist), grip), strict=True):
        world[name].joint.motor_target = target


world = ep.load_scene("robot_arm")
for name in ("opener", "guide"):
    world.despawn(world[name])
for name in JOINTS[:-1]:
    world[name].joint.motor = ep.Motor(target=0, speed=3, max_force=300)
world.scheduler.add(follow_plan)

if "--view" in sys.argv:
    ep.view(world)
else:
    world.step(540)
    print("the box rests at x {:.3f}, y {:.3f}, z {:.3f}".format(*world["box"].transform.position))
