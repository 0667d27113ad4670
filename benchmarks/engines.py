"""Runs a scene document on this engine or a peer. Each class offers step() and positions() of the dynamic bodies.

Every peer keeps its own default solver settings. Sleep follows the scene.
"""

import numpy as np

DT = 1 / 60


def _bodies(scene):
    return [e for e in scene["entities"] if "collider" in e]


def _joints(scene):
    return [e["joint"] for e in scene["entities"] if "joint" in e]


def _gravity(scene):
    return tuple(scene["settings"].get("gravity", (0, -9.81, 0)))


class Ours:
    def __init__(self, scene, threads):
        import ecs_physics

        named = [{"name": f"body{k}", **e} if "rigid_body" in e else e for k, e in enumerate(scene["entities"])]
        self.world = ecs_physics.load_scene({**scene, "entities": named}, threads=threads)
        self.moving = [self.world[e["name"]] for e in named if "rigid_body" in e]
        self.step = self.world.step

    def positions(self):
        return np.array([tuple(e.transform.position) for e in self.moving])

    def rays(self, origins, directions, reach):
        return self.world.raycast_many(origins, directions, max_distance=reach).distance


def rapier_collider(rp, shape):
    match shape["type"]:
        case "box":
            return rp.Collider.cuboid(*(s / 2 for s in shape["size"]))
        case "sphere":
            return rp.Collider.ball(shape["radius"])
        case "capsule":
            return rp.Collider.capsule_y(shape["height"] / 2 - shape["radius"], shape["radius"])
        case "cylinder":
            return rp.Collider.cylinder(shape["height"] / 2, shape["radius"])
        case "hull":
            return rp.Collider.convex_hull(np.float32(shape["points"]))
        case "mesh":
            return rp.Collider.trimesh(
                np.float32(shape["vertices"]), np.uint32(shape["triangles"]), rp.TriMeshFlags.FIX_INTERNAL_EDGES
            )
    raise NotImplementedError(shape["type"])


class Rapier:
    def __init__(self, scene, threads):
        import rapier3d as rp

        self.world = world = rp.PhysicsWorld(gravity=_gravity(scene))
        world.set_num_threads(threads)
        self.step, self.moving, named = world.step, [], {}
        for e in _bodies(scene):
            spec, at = e["collider"], e["transform"]["position"]
            collider = rapier_collider(rp, spec["shape"]).friction(0.6).density(spec.get("density", 1000))
            if "mask" in spec:
                collider = collider.collision_groups(
                    rp.InteractionGroups(rp.Group(spec["layer"]), rp.Group(spec["mask"]))
                )
            body = rp.RigidBody.dynamic() if "rigid_body" in e else rp.RigidBody.fixed()
            handle = world.add_body(
                body.translation(tuple(at)).can_sleep(scene["settings"].get("sleep", True)), [collider]
            )
            named[e.get("name")] = handle, np.array(at)
            if "rigid_body" in e:
                self.moving.append(handle)
        for joint in _joints(scene):
            (a, at_a), (b, at_b) = named[joint["a"]], named[joint["b"]]
            world.impulse_joints.insert(
                a,
                b,
                rp.SphericalJoint.builder()
                .local_anchor1(tuple(joint["anchor"] - at_a))
                .local_anchor2(tuple(joint["anchor"] - at_b))
                .build(),
            )

    def positions(self):
        return np.array([tuple(self.world.rigid_bodies[h].translation) for h in self.moving])


class Jolt:
    """Through culverin (Python 3.12+). Its one worker runs beside the caller, so compare.py pins the process."""

    def __init__(self, scene, threads):
        import culverin as cv

        self.world = world = cv.PhysicsWorld(
            {
                "gravity": _gravity(scene),
                "num_threads": max(1, threads - 1),
                "max_bodies": 65536,
                "max_pairs": 262144,
                "max_contact_constraints": 131072,
                "temp_allocator_size": 1 << 28,
            }
        )
        self.vehicles = []
        self.moving, named, self.awake = [], {}, not scene["settings"].get("sleep", True)
        for e in _bodies(scene):
            spec, at = e["collider"], tuple(map(float, e["transform"]["position"]))
            shape, upright = spec["shape"], (0, 0, 0, 1)
            common = {
                "motion": cv.MOTION_DYNAMIC if "rigid_body" in e else cv.MOTION_STATIC,
                "friction": 0.6,
                "category": spec.get("layer", 0xFFFF),
                "mask": spec.get("mask", 0xFFFF),
            }
            if "mass" in e.get("rigid_body", ()):
                common["mass"] = e["rigid_body"]["mass"]
            if shape["type"] == "mesh":
                handle = world.create_mesh_body(
                    at, upright, np.float32(shape["vertices"]).tobytes(), np.uint32(shape["triangles"]).tobytes()
                )
            elif shape["type"] == "hull":
                handle = world.create_convex_hull(at, upright, np.float32(shape["points"]).tobytes(), **common)
            elif shape["type"] == "box":
                handle = world.create_body(at, upright, tuple(s / 2 for s in shape["size"]), cv.SHAPE_BOX, **common)
            elif shape["type"] == "sphere":
                handle = world.create_body(at, upright, shape["radius"], cv.SHAPE_SPHERE, **common)
            elif shape["type"] == "cylinder":
                handle = world.create_body(
                    at, upright, (shape["height"] / 2, shape["radius"]), cv.SHAPE_CYLINDER, **common
                )
            else:
                handle = world.create_body(
                    at, upright, (shape["height"] / 2 - shape["radius"], shape["radius"]), cv.SHAPE_CAPSULE, **common
                )
            named[e.get("name")] = handle
            if "rigid_body" in e:
                self.moving.append(handle)
            if "vehicle" in e:
                wheels = [{"pos": tuple(w["position"]), "radius": w["radius"]} for w in e["vehicle"]["wheels"]]
                self.vehicles.append(world.create_vehicle(handle, wheels, "AWD"))
                self.vehicles[-1].set_input(forward=e["vehicle"]["throttle"])
        world.step(0)
        for joint in _joints(scene):
            world.create_constraint(
                cv.CONSTRAINT_POINT, named[joint["a"]], named[joint["b"]], (tuple(map(float, joint["anchor"])),)
            )

    def between_steps(self, step):
        """culverin has no switch for sleep, so reset the timers; this is not timed."""
        if self.awake and step % 20 == 0:
            for handle in self.moving:
                self.world.activate(handle)
            self.world.step(0)

    def step(self):
        self.world.step(DT)

    def positions(self):
        return np.array([self.world.get_position(h) for h in self.moving])

    def rays(self, origins, directions, reach):
        hits = self.world.raycast_batch(np.float32(origins).tobytes(), np.float32(directions).tobytes(), reach)
        return np.frombuffer(hits, np.float32).reshape(len(origins), -1)[:, 2] * reach


ENGINES = {"ours": Ours, "rapier": Rapier, "jolt": Jolt}
