"""A small world in which soft bodies do all that they can."""

import ecs_physics as ep
from tests.support.building import floor
from tests.support.cloth import corners


def laundry(**settings):
    world = ep.World(**settings)
    floor(world)
    crate = ep.RigidBody(3), ep.Collider(ep.Box((0.4, 0.4, 0.4)))
    world.spawn(ep.Transform((0, 2, 0)), ep.SoftBody.cloth((2, 2), 10, "xz", pinned=corners(10)), name="net")
    world.spawn(ep.Transform((0.1, 2.6, 0)), *crate, name="crate")
    world.spawn(ep.Transform((4, 0.5, 0)), ep.Collider(ep.Cone(0.5, 1)))
    world.spawn(ep.Transform((4, 1.2, 0)), ep.SoftBody.cloth((1.5, 1.5), 9, "xz"), name="sheet")
    world.spawn(ep.Transform((-4, 1, 0)), ep.SoftBody.ball(0.6, 1, pressure=1500), name="ball")
    bob = world.spawn(ep.Transform((1, 3, 4)), *crate, name="bob")
    world.spawn(
        ep.SoftBody.rope((0, 3, 4), (0.8, 3, 4), 8, pinned=[0], attachments=[ep.Attachment(bob, [8])]), name="rope"
    )
    world.spawn(
        ep.Transform((0, 2, -6)), ep.Collider(ep.Box((4, 4, 4))), ep.Area(fluid_density=1.2, fluid_velocity=(6, 0, 1))
    )
    world.spawn(
        ep.Transform((0, 2, -6)), ep.SoftBody.cloth(resolution=8, pinned=range(0, 64, 8), mass=0.2), name="flag"
    )
    hills = ep.Heightfield([[0.1 * (x * z % 3) for z in range(6)] for x in range(6)], spacing=0.3)
    world.spawn(ep.Transform((8, 0.3, 0)), ep.Collider(hills))
    world.spawn(ep.Transform((8.3, 0.7, 0)), ep.SoftBody.cloth((1.5, 1.5), 6, "xz"), name="rug")
    world.spawn(ep.Transform((-4, 0.2, 0)), ep.Collider(ep.Cylinder(1, 0.4)), ep.Area(fluid_density=1000))
    return world


def hash_after_washing(threads):
    with laundry(threads=threads) as world:
        world.step(40)
        world.despawn("net")
        world.step(20)
        return world.state_hash(), world.raycast((4, 5, 0.1), (0, -1, 0)).distance
