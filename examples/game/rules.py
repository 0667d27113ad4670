"""The game's components and processors. Nothing here needs a window."""

import math
from dataclasses import dataclass
from pathlib import Path

import esper
import numpy as np

import ecs_physics as ep

LEVEL = Path(__file__).with_name("level.json")
WALK_SPEED, JUMP_SPEED, THROW_SPEED = 4.0, 4.5, 14.0  # m/s
EYE_HEIGHT = 0.7  # m above the middle of the capsule
SHOT_IMPULSE = 60.0  # N s
BALL = ep.Sphere(0.15)


@dataclass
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
    def aim(self) -> np.ndarray:
        level = math.cos(self.pitch)
        return np.array([-math.sin(self.yaw) * level, math.sin(self.pitch), -math.cos(self.yaw) * level])


@dataclass
class Switch:
    """On an area: opens a mover while anything is inside."""

    opens: str


@dataclass
class Lifetime:
    seconds: float


class Drone:
    """Shoot them all."""


def eye_of(transform: ep.Transform) -> np.ndarray:
    """Between the last two steps, so that the view is smooth at any frame rate."""
    return np.add(transform.interpolated.position, (0, EYE_HEIGHT, 0))


class Walking(esper.Processor):
    def process(self, seconds: float) -> None:
        for _, (player, character) in esper.get_components(Player, ep.Character):
            sin, cos = math.sin(player.yaw), math.cos(player.yaw)
            wish = player.forward * np.array([-sin, 0, -cos]) + player.right * np.array([cos, 0, -sin])
            character.walk_velocity = wish * WALK_SPEED / max(np.linalg.norm(wish), 1)
            character.crouch = player.crouch
            if player.jump:
                character.jump(JUMP_SPEED)
            player.jump = False


class Shooting(esper.Processor):
    def __init__(self, physics: ep.PhysicsProcessor) -> None:
        self.physics = physics

    def process(self, seconds: float) -> None:
        for shooter, (player, transform) in esper.get_components(Player, ep.Transform):
            body, eye = self.physics.entity(shooter), eye_of(transform)
            if player.shoot and (hit := self.physics.world.raycast(eye, player.aim, ignore=body)):
                self.strike(hit, player.aim)
            if player.throw:
                esper.create_entity(
                    ep.Transform(eye + 0.4 * player.aim),
                    ep.Velocity(linear=THROW_SPEED * player.aim),
                    ep.RigidBody(mass=4, bullet=True),
                    ep.Collider(BALL, restitution=0.5, owner=body),
                    Lifetime(8),
                )
            player.shoot = player.throw = False

    def strike(self, hit: ep.Hit, direction: np.ndarray) -> None:
        victim = self.physics.esper_id(hit.entity)
        if esper.has_component(victim, Drone):  # it stops flying and falls
            esper.remove_component(victim, Drone)
            hit.entity.remove(ep.Mover)
            hit.entity.add(ep.RigidBody(mass=15))
            esper.add_component(victim, Lifetime(3))
            esper.dispatch_event("drone_down")
        if hit.entity.rigid_body:
            hit.entity.rigid_body.apply_impulse(SHOT_IMPULSE * direction, point=hit.point)


class Switching(esper.Processor):
    def __init__(self, world: ep.World) -> None:
        self.world = world

    def process(self, seconds: float) -> None:
        for _, (switch, area) in esper.get_components(Switch, ep.Area):
            if area.occupants:
                self.world[switch.opens].mover.open()


class Ageing(esper.Processor):
    def process(self, seconds: float) -> None:
        for entity, lifetime in esper.get_component(Lifetime):
            lifetime.seconds -= seconds
            if lifetime.seconds < 0:
                esper.delete_entity(entity)


class Game:
    """Loads the level into esper, and tells the player what happens."""

    def __init__(self) -> None:
        self.world, self.player, self.message = ep.load_scene(LEVEL), Player(), ""
        physics = ep.PhysicsProcessor(self.world, dispatch=True)
        for processor in (Walking(), Shooting(physics), Switching(self.world), Ageing(), physics):
            esper.add_processor(processor)
        esper.add_component(physics.esper_id("player"), self.player)
        for entity in self.world:
            data = entity.data or {}
            if "opens" in data:
                esper.add_component(physics.esper_id(entity), Switch(data["opens"]))
            if data.get("drone"):
                esper.add_component(physics.esper_id(entity), Drone())
        for kind in ("area_enter", "team_blocked", "drone_down"):
            esper.set_handler(kind, getattr(self, f"on_{kind}"))
        self.say("Shoot the drones, get through the door, and ride the lift up to the gold.")

    @property
    def drones(self) -> int:
        return len(esper.get_component(Drone))

    def say(self, message: str) -> None:
        if message != self.message:
            self.message = message
            print(message, flush=True)

    def on_area_enter(self, event: ep.Event) -> None:
        if event.a.name == "goal" and event.b.name == "player":
            self.say(f"You reached the gold. Drones still flying: {self.drones}." if self.drones else "You win!")
        elif "opens" in event.a.data:
            self.say(f"The {event.a.data['opens']} is moving.")

    def on_team_blocked(self, event: ep.Event) -> None:
        self.say(f"The {event.a.name} is blocked by {event.b.name or 'a ball'}.")

    def on_drone_down(self) -> None:
        self.say(f"Hit! Drones still flying: {self.drones}.")
