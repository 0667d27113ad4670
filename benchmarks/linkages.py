"""100 servo arms of seven links, each waving a load, on this engine and on Rapier's multibodies; and 100 ragdolls.

python -m benchmarks.linkages
"""

import time

import numpy as np
import rapier3d as rp

import ecs_physics as ep

ARMS, LINKS, LENGTH, MASS, LOAD, TORQUE = 100, 7, 0.4, 2.0, 50.0, 5000.0
AXES = [(0.0, 1.0, 0.0) if k % 2 else (0.0, 0.0, 1.0) for k in range(LINKS)]
MASSES = [MASS] * (LINKS - 1) + [LOAD]
SIZE = LENGTH, 0.08, 0.08


def targets(turn):
    return 0.3 * np.sin(0.3 * turn + np.arange(ARMS * LINKS))


class Ours:
    def __init__(self):
        self.world = world = ep.World(sleep=False)
        for arm in range(ARMS):
            last = []
            for k, (axis, mass) in enumerate(zip(AXES, MASSES, strict=True)):
                place = ep.Transform(((k + 0.5) * LENGTH, 0, 6 * arm))
                link = world.spawn(place, ep.RigidBody(mass), ep.Collider(ep.Box(SIZE)))
                motor = ep.Motor(speed=1, target=0, max_force=TORQUE)
                world.spawn(ep.Joint("hinge", *last, link, anchor=(k * LENGTH, 0, 6 * arm), axis=axis, motor=motor))
                last = [link]
        self.step = world.step

    def aim(self, angles):
        self.world.query(ep.Joint)[ep.Joint].motor_target = angles

    def tips(self):
        return self.world.bodies.positions[LINKS - 1 :: LINKS]


class Rapier:
    def __init__(self):
        self.world = world = rp.PhysicsWorld(gravity=(0, -9.81, 0))
        world.set_num_threads(1)
        self.step, self.links, self.joints = world.step, [], []
        for arm in range(ARMS):
            last = world.add_body(rp.RigidBody.fixed().translation((-LENGTH / 2, 0, 6 * arm)), [])
            for k, (axis, mass) in enumerate(zip(AXES, MASSES, strict=True)):
                body = rp.RigidBody.dynamic().translation(((k + 0.5) * LENGTH, 0, 6 * arm)).can_sleep(False)
                link = world.add_body(body, [rp.Collider.cuboid(*np.divide(SIZE, 2)).mass(mass)])
                joint = rp.RevoluteJoint.builder(axis).local_anchor1((LENGTH / 2, 0, 0))
                joint = joint.local_anchor2((-LENGTH / 2, 0, 0)).contacts_enabled(False).motor_max_force(TORQUE)
                angle = targets(0)[arm * LINKS + k]
                world.multibody_joints.insert(last, link, joint.motor_position(angle, 1e6, 1e4).build())
                last = link
            self.links.append(last)

    def aim(self, angles):
        """Its servos keep their first targets, which spares it nothing: it does the same work in every step."""

    def tips(self):
        return np.array([tuple(self.world.rigid_bodies[each].translation) for each in self.links])


def measure_arms():
    """{engine: ms a step}, in turns of ten steps."""
    engines = Ours(), Rapier()
    spent = dict.fromkeys(engines, 0.0)
    for turn in range(-1, 30):
        for engine in engines:
            engine.aim(targets(turn))
            start = time.process_time()
            for _ in range(10):
                engine.step()
            spent[engine] += (turn >= 0) * (time.process_time() - start)
    return {type(engine).__name__.lower(): (each / 0.3, engine.tips()[:, 1].mean()) for engine, each in spent.items()}


def ragdolls():
    """A world in which they fall into a heap."""
    world = ep.World(sleep=False)
    world.spawn(ep.Collider(ep.Plane()))
    for k in range(100):
        world.spawn_scene(ep.ragdoll(), position=(k % 5 * 0.9, 0.1 + k // 25 * 2, k // 5 % 5 * 0.6), prefix=f"{k}.")
    return world


if __name__ == "__main__":
    arms = measure_arms()
    for name, (ms, height) in arms.items():
        print(f"arms {name:7} {ms:6.2f} ms  {ms / arms['rapier'][0]:4.2f}  mean height of the loads {height:.2f} m")
    heap = ragdolls()
    heap.step()
    start = time.process_time()
    heap.step(300)
    print(f"ragdolls     {(time.process_time() - start) / 0.3:6.2f} ms")
