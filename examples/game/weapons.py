"""A gun, balls to throw, grenades and a gravity gun."""

from movement import EYE, Player

import ecs_physics as ep

THROW_SPEED = 14.0  # m/s
SHOT_IMPULSE, BLAST_IMPULSE = 60.0, 200.0  # N s
BLAST_RADIUS, REACH, HELD_AT = 4.0, 8.0, 2.5  # m
DRONE_MASS = 15.0  # kg
BALL = ep.Sphere(0.15)


@ep.component
class Lifetime:
    seconds: float


@ep.component
class Drone:
    """Shoot them all."""


@ep.component
class Grenade:
    """Goes off at its first impact."""


def strike(victim: ep.Entity, impulse: ep.Vector, point: ep.Vector) -> None:
    if victim.get(Drone):  # it stops flying and falls
        victim.remove(Drone)
        victim.remove(ep.Mover)
        victim.add(ep.RigidBody(mass=DRONE_MASS))
        victim.add(ep.Velocity(impulse / DRONE_MASS))
        victim.add(Lifetime(3))
    elif victim.rigid_body:
        victim.rigid_body.apply_impulse(impulse, point)


@ep.system(writes=[Player])
def shoot(player: Player, transform: ep.Transform, entity: ep.Entity, world: ep.World) -> None:
    eye = transform.position + EYE
    if player.shoot and (hit := world.raycast(eye, player.aim, ignore=entity)):
        strike(hit.entity, SHOT_IMPULSE * player.aim, hit.point)
    hand, speed = ep.Transform(eye + 0.4 * player.aim), ep.Velocity(THROW_SPEED * player.aim)
    if player.throw:
        ball = ep.Collider(BALL, restitution=0.5, owner=entity)
        world.spawn(hand, speed, ep.RigidBody(mass=4, bullet=True), ball, Lifetime(8))
    if player.lob:
        shell = ep.Collider(BALL, impact_speed=1, owner=entity)
        world.spawn(hand, speed, ep.RigidBody(mass=0.5), shell, Lifetime(8), Grenade())
    player.shoot = player.throw = player.lob = False


def detonate(world: ep.World, grenade: ep.Entity) -> None:
    centre = grenade.transform.position
    world.despawn(grenade)
    for hit in world.explode(centre, BLAST_RADIUS, BLAST_IMPULSE, max_speed=15):
        if hit.entity.get(Drone):
            strike(hit.entity, hit.impulse * hit.direction, hit.point)


def gravity_gun(world: ep.World) -> None:
    """One press picks a body up, and the next lets it go."""
    hero = world["player"]
    player, eye = hero.get(Player), hero.transform.position + EYE
    if player.grab and "grip" in world:
        world.despawn(world["grip"])
    elif player.grab and (hit := world.raycast(eye, player.aim, REACH, ignore=hero)) and hit.entity.rigid_body:
        world.spawn(ep.Joint("grab", hit.entity, anchor=hit.entity.transform.position), name="grip")
    if "grip" in world:
        world["grip"].joint.target = eye + HELD_AT * player.aim
    player.grab = False


@ep.system(writes=[Lifetime])
def age(lifetime: Lifetime, entity: ep.Entity, world: ep.World, dt: float) -> None:
    lifetime.seconds -= dt
    if lifetime.seconds < 0:
        world.despawn(entity)
