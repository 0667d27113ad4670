"""The game's components and systems. Nothing here needs a window."""

import math
from pathlib import Path

import esper

import ecs_physics as ep

LEVEL = Path(__file__).with_name("level.json")
WALK_SPEED, JUMP_SPEED, THROW_SPEED = 4.0, 4.5, 14.0  # m/s
EYE = ep.Vector(0, 0.7, 0)  # from the middle of the capsule
UP = ep.Vector(0, 1, 0)
SHOT_IMPULSE = 60.0  # N s
DRONE_MASS = 15.0  # kg
BALL = ep.Sphere(0.15)


@ep.component
class Player:
    """What the person at the keyboard wants. The last three are cleared once done."""

    yaw: float = 0.0
    pitch: float = 0.0
    forward: float = 0.0
    right: float = 0.0
    crouch: bool = False
    jump: bool = False
    shoot: bool = False
    throw: bool = False

    @property
    def aim(self) -> ep.Vector:
        level = math.cos(self.pitch)
        return ep.Vector(-math.sin(self.yaw) * level, math.sin(self.pitch), -math.cos(self.yaw) * level)


@ep.component
class Switch:
    """On an area: opens a mover while anything is inside."""

    opens: ep.Entity


@ep.component
class Lifetime:
    seconds: float


@ep.component
class Drone:
    """Shoot them all."""


@ep.system(writes=[Player, ep.Character])
def walk(player: Player, character: ep.Character) -> None:
    wish = ep.Quaternion.about(UP, player.yaw).rotate((player.right, 0.0, -player.forward))
    character.walk_velocity = wish * WALK_SPEED / max(wish.length, 1.0)
    character.crouch = player.crouch
    if player.jump:
        character.jump(JUMP_SPEED)
    player.jump = False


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
    if player.throw:
        world.spawn(
            ep.Transform(eye + 0.4 * player.aim),
            ep.Velocity(THROW_SPEED * player.aim),
            ep.RigidBody(mass=4, bullet=True),
            ep.Collider(BALL, restitution=0.5, owner=entity),
            Lifetime(8),
        )
    player.shoot = player.throw = False


@ep.system
def press(switch: Switch, area: ep.Area) -> None:
    if area.occupants:
        switch.opens.mover.open()


@ep.system(writes=[Lifetime])
def age(lifetime: Lifetime, entity: ep.Entity, world: ep.World, dt: float) -> None:
    lifetime.seconds -= dt
    if lifetime.seconds < 0:
        world.despawn(entity)


class Game(esper.Processor):
    """Loads the level into esper, and tells the player what happens."""

    def __init__(self) -> None:
        self.world = ep.load_scene(LEVEL, components=[Switch, Drone])
        for system in (walk, shoot, press, age):
            self.world.scheduler.add(system)
        self.player, self.drones = self.world["player"].add(Player()), self.world.query(Drone)
        self.flying, self.message = len(self.drones), ""
        self.physics = ep.PhysicsProcessor(self.world, dispatch=True)
        self.saved = self.physics.snapshot()
        esper.add_processor(self.physics, priority=1)
        esper.add_processor(self)
        esper.set_handler("area_enter", self.on_area_enter)
        esper.set_handler("team_blocked", self.on_team_blocked)
        self.say("Shoot the drones, get through the door, and ride the lift up to the gold.")

    def process(self, seconds: float) -> None:
        if len(self.drones) < self.flying:
            self.say(f"Hit! Drones still flying: {len(self.drones)}.")
        self.flying = len(self.drones)

    def save(self) -> None:
        self.saved = self.physics.snapshot()
        self.say("Saved.")

    def load(self) -> None:
        self.physics.restore(self.saved)
        self.flying = len(self.drones)
        self.say("Loaded.")

    def say(self, message: str) -> None:
        if message != self.message:
            self.message = message
            print(message, flush=True)

    def on_area_enter(self, event: ep.Event) -> None:
        if event.a.name == "goal" and event.b.name == "player":
            self.say(f"You reached the gold. Drones still flying: {self.flying}." if self.flying else "You win!")
        elif switch := event.a.get(Switch):
            self.say(f"The {switch.opens.name} is moving.")

    def on_team_blocked(self, event: ep.Event) -> None:
        self.say(f"The {event.a.name} is blocked by {event.b.name or 'a ball'}.")
