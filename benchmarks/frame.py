"""A whole game frame on esper, on this engine and on Jolt (culverin).

100 characters are steered, turned and look for the player; 200 props lie on a mesh; 50 shots a second come and go;
the events and the poses are read. Ours is written three ways: an entity at a time as Jolt's is, with queries, and with
a compiled system. It prints ms a frame for each part, and then what single calls cost.

python -m benchmarks.frame
"""

import collections
import math
import time
import timeit

import culverin as cv
import esper
import numpy as np
import rapier3d as rp

import ecs_physics as ep
from benchmarks.scenes import grid_mesh

GROUND = grid_mesh(64, 2.0, lambda x, z: 0.8 * np.sin(x / 6) * np.cos(z / 8))
POSTS = [(a * 9.0 - 41, 2.0, b * 9.0 - 41) for a in range(10) for b in range(10)]
PROPS = [(float(x), 1.6, float(z)) for x, z in np.random.default_rng(1).uniform(-45, 45, (200, 2))]
PARTS = "steer", "look", "shoot", "step", "events", "poses"
UPRIGHT = 0, 0, 0, 1
EYE, TARGET = np.array([0.0, 1, 0]), np.array([0.0, 2, 0])
YARDSTICKS = {"interpolated": "read", "angle": "read", "sweep": "ray"}  # for the calls that are not timed on a peer


class Enemy:
    def __init__(self, number, handle=None):
        self.number, self.handle, self.fall = number, handle, 0.0

    def wish(self, frame, x, z):
        """A velocity and a rotation that take it round its post."""
        angle, post = frame * 0.01 + self.number, POSTS[self.number]
        dx, dz = post[0] + 6 * math.cos(angle) - x, post[2] + 6 * math.sin(angle) - z
        length, half = math.hypot(dx, dz) + 1e-9, math.atan2(dx, dz) / 2
        return (3 * dx / length, 0.0, 3 * dz / length), (0.0, math.sin(half), 0.0, math.cos(half))


class Game:
    def __init__(self):
        self.spent, self.count, self.shots, self.places = collections.Counter(), 0, collections.deque(), []
        esper.switch_world(type(self).__name__)
        self.build()

    def frame(self):
        esper.switch_world(type(self).__name__)
        self.count += 1
        for part in PARTS:
            start = time.process_time()
            getattr(self, part)()
            self.spent[part] += time.process_time() - start

    def look(self):
        for x, y, z in self.places:
            self.world.raycast((x, y + 1, z), (-x, 2 - y, -z), math.sqrt(x * x + z * z + (2 - y) ** 2))

    def shoot(self):
        if self.count % 6:
            self.shots.append(self.fire((0.0, 4.0, 0.0), (40 * math.cos(self.count), -2.0, 40 * math.sin(self.count))))
            if len(self.shots) > 50:
                self.remove(self.shots.popleft())


class Ours(Game):
    mind = Enemy

    def build(self):
        self.world, self.ball, capsule = ep.World(), ep.Sphere(0.1), ep.Capsule(0.3, 1.8)
        esper.add_processor(processor := ep.PhysicsProcessor(self.world))
        ground = esper.create_entity(ep.Collider(ep.Mesh(GROUND["vertices"], GROUND["triangles"])))
        for number, at in enumerate(POSTS):
            esper.create_entity(ep.Transform(at), ep.Collider(capsule), ep.Character(), self.mind(number))
        for at in PROPS:
            esper.create_entity(ep.Transform(at), ep.RigidBody(mass=10), ep.Collider(ep.Box((0.8, 0.8, 0.8))))
        processor.entity(ground)

    def steer(self):
        self.places, self.standing = [], 0
        for _, (enemy, transform, character) in esper.get_components(Enemy, ep.Transform, ep.Character):
            at = transform.position.tolist()
            character.walk_velocity, transform.rotation = enemy.wish(self.count, at[0], at[2])
            self.standing += character.grounded
            self.places.append(at)

    def fire(self, at, velocity):
        return esper.create_entity(
            ep.Transform(at), ep.Velocity(velocity), ep.RigidBody(mass=0.2), ep.Collider(self.ball)
        )

    def remove(self, shot):
        esper.delete_entity(shot)

    def step(self):
        esper.process()

    def events(self):
        return [(event.a, event.b, event.impulse) for event in self.world.events]

    def poses(self):
        return self.world.bodies.matrices()


@ep.component
class Patrol:
    number: int
    post: ep.Vector
    standing: bool = False
    sees: bool = False


class Queries(Ours):
    @staticmethod
    def mind(number):
        return Patrol(number, POSTS[number])

    def build(self):
        super().build()
        self.enemies = self.world.query(Patrol, ep.Transform, ep.Character)

    def steer(self):
        patrols, transforms, characters = (self.enemies[cls] for cls in (Patrol, ep.Transform, ep.Character))
        self.places = transforms.position
        angle, way = self.count * 0.01 + patrols.number, patrols.post - self.places
        dx, dz = way[:, 0] + 6 * np.cos(angle), way[:, 2] + 6 * np.sin(angle)
        length, half, zero = np.hypot(dx, dz) + 1e-9, np.arctan2(dx, dz) / 2, np.zeros(len(dx))
        characters.walk_velocity = np.array([3 * dx / length, zero, 3 * dz / length]).T
        transforms.rotation = np.array([zero, np.sin(half), zero, np.cos(half)]).T
        self.standing = np.count_nonzero(characters.grounded)

    def look(self):
        ways = TARGET - self.places
        self.world.raycast_many(self.places + EYE, ways, np.sqrt(np.vecdot(ways, ways)))

    def events(self):
        return self.world.event_arrays()


@ep.system(writes=[Patrol, ep.Transform, ep.Character])
def patrol(own: Patrol, transform: ep.Transform, character: ep.Character, world: ep.World):
    at, angle = transform.position, (world.step_count + 1) * 0.01 + own.number
    dx, dz = own.post.x + 6 * math.cos(angle) - at.x, own.post.z + 6 * math.sin(angle) - at.z
    length, half = math.hypot(dx, dz) + 1e-9, math.atan2(dx, dz) / 2
    character.walk_velocity = 3 * dx / length, 0.0, 3 * dz / length
    transform.rotation = 0.0, math.sin(half), 0.0, math.cos(half)
    own.standing = character.grounded
    way = TARGET - at
    own.sees = world.raycast(at + EYE, way, way.length) is None


class System(Queries):
    """Steering and looking are in the step."""

    def build(self):
        super().build()
        self.world.scheduler.add(patrol)

    def steer(self):
        self.places = self.enemies[ep.Transform].position  # only to show that all end in the same places

    def look(self):
        pass


class Jolt(Game):
    def build(self):
        self.world = world = cv.PhysicsWorld({"num_threads": 1})
        world.create_mesh_body(
            (0, 0, 0), UPRIGHT, np.float32(GROUND["vertices"]).tobytes(), np.uint32(GROUND["triangles"]).tobytes()
        )
        for at in PROPS:
            world.create_body(at, UPRIGHT, (0.4, 0.4, 0.4), cv.SHAPE_BOX, cv.MOTION_DYNAMIC, mass=10, friction=0.6)
        world.step(0)
        for number, at in enumerate(POSTS):
            esper.create_entity(Enemy(number, world.create_character(at, 1.8, 0.3, 0.3)))

    def steer(self):
        """Jolt's characters move in this call, and ours in the step."""
        self.places = []
        for _, enemy in esper.get_component(Enemy):
            at = enemy.handle.get_position()
            velocity, rotation = enemy.wish(self.count, at[0], at[2])
            enemy.fall = -0.2 if enemy.handle.is_grounded() else enemy.fall - 9.81 / 60
            enemy.handle.move((velocity[0], enemy.fall, velocity[2]), 1 / 60)
            enemy.handle.set_rotation(rotation)
            self.places.append(at)

    def fire(self, at, velocity):
        handle = self.world.create_body(at, UPRIGHT, 0.1, cv.SHAPE_SPHERE, cv.MOTION_DYNAMIC, mass=0.2, ccd=True)
        self.world.set_linear_velocity(handle, *velocity)
        return handle, esper.create_entity(handle)

    def remove(self, shot):
        self.world.destroy_body(shot[0])
        esper.delete_entity(shot[1])

    def step(self):
        esper.clear_dead_entities()
        self.world.step(1 / 60)

    def events(self):
        return self.world.get_contact_events_ex()

    def poses(self):
        return self.world.get_render_state(0.5)


def measure_frame():
    """{engine: ({part: ms a frame}, where the enemies end)}, in turns of ten frames."""
    ep.warmup()
    games = Ours(), Queries(), System(), Jolt()
    for turn in range(45):
        for game in games:
            if turn == 9:
                game.spent.clear()
            for _ in range(10):
                game.frame()
    return {
        type(game).__name__.lower(): ({p: s / 0.36 for p, s in game.spent.items()}, np.array(game.places))
        for game in games
    }


def measure_calls():
    """{call: (our µs, the faster peer's µs or None)}."""
    world, ball = ep.World(), ep.Sphere(0.5)
    world.spawn(ep.Collider(ep.Box((50, 1, 50))))
    entity = world.spawn(ep.Transform((0, 1, 0)), ep.RigidBody(), ep.Collider(ball))
    other = world.spawn(ep.Transform((9, 5, 0)), ep.RigidBody(), ep.Collider(ball))
    hinge = world.spawn(ep.Joint("hinge", other, anchor=(9, 6, 0), axis=(0, 0, 1))).joint
    world.step()
    rapier = rp.PhysicsWorld(gravity=(0, -9.81, 0))
    handle = rapier.add_body(rp.RigidBody.dynamic().translation((0, 1, 0)), [rp.Collider.ball(0.5)])
    jolt = cv.PhysicsWorld({"num_threads": 1})
    jolt.create_body((0, 1, 0), UPRIGHT, 0.5, cv.SHAPE_SPHERE, cv.MOTION_DYNAMIC)
    jolt.step(0)
    names = {
        "ep": ep,
        "rp": rp,
        "world": world,
        "ball": ball,
        "rapier": rapier,
        "jolt": jolt,
        "peer": rapier.rigid_bodies[handle],
        "transform": entity.transform,
        "velocity": entity.velocity,
        "body": entity.rigid_body,
        "hinge": hinge,
    }
    calls = {
        "read": ("transform.position", "peer.translation"),
        "write": ("velocity.linear = (1.0, 0.0, 0.0)", "peer.linvel = (1.0, 0.0, 0.0)"),
        "teleport": ("transform.position = (0.0, 1.0, 0.0)", "peer.translation = (0.0, 1.0, 0.0)"),
        "force": ("body.apply_force((1.0, 0.0, 0.0))", "peer.add_force((1.0, 0.0, 0.0))"),
        "impulse": ("body.apply_impulse((0.001, 0.0, 0.0))", "peer.apply_impulse((0.001, 0.0, 0.0))"),
        "interpolated": ("transform.interpolated.position", None),
        "angle": ("hinge.angle", None),
        "ray": (
            "world.raycast((0.0, 9.0, 0.0), (0.0, -1.0, 0.0), 20.0)",
            "jolt.raycast((0.0, 9.0, 0.0), (0.0, -1.0, 0.0), 20.0)",
        ),
        "sweep": ("world.clip.translation(ball, (0.0, 9.0, 0.0), (0.0, 0.0, 0.0))", None),
        "spawn": (
            "world.despawn(world.spawn(ep.Transform((5.0, 1.0, 0.0)), ep.RigidBody(), ep.Collider(ball)))",
            "rapier.remove_body(rapier.add_body(rp.RigidBody.dynamic().translation((5.0, 1.0, 0.0)), "
            "[rp.Collider.ball(0.5)]))",
        ),
    }

    def cost(code):
        return (
            code and min(timeit.repeat(code, globals=names, number=400, repeat=9, timer=time.process_time)) / 400 * 1e6
        )

    return {name: (cost(ours), cost(peer)) for name, (ours, peer) in calls.items()}


if __name__ == "__main__":
    frames = measure_frame()
    for engine, (parts, places) in frames.items():
        print(
            f"{engine:7} {sum(parts.values()):5.2f} ms  {sum(parts.values()) / sum(frames['jolt'][0].values()):4.2f} ",
            *(f"{p} {ms:.2f} " for p, ms in parts.items()),
            "mean place",
            places.mean(0).round(2),
        )
    calls = measure_calls()
    for call, (ours, _) in calls.items():
        peer = calls[YARDSTICKS.get(call, call)][1]
        print(f"{call:13} {ours:6.2f} µs  {ours / peer:5.1f} times the peer's {YARDSTICKS.get(call, call)}")
