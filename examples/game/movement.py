"""How the player gets about: on foot, up the ladder and through the water."""

import math

import ecs_physics as ep

WALK_SPEED, JUMP_SPEED = 4.0, 4.5  # m/s
STRIDE = 1.6  # m
EYE = ep.Vector(0, 0.7, 0)  # from the middle of the capsule
UP = ep.Vector(0, 1, 0)
FOOTSTEPS = {"grass": "swish", "stone": "tap", "metal": "clang", "wood": "knock"}


@ep.component
class Player:
    """What the person at the keyboard wants. From `jump` on, each is cleared once done."""

    yaw: float = 0.0
    pitch: float = 0.0
    forward: float = 0.0
    right: float = 0.0
    crouch: bool = False
    jump: bool = False
    shoot: bool = False
    throw: bool = False
    lob: bool = False
    grab: bool = False

    @property
    def aim(self) -> ep.Vector:
        level = math.cos(self.pitch)
        return ep.Vector(-math.sin(self.yaw) * level, math.sin(self.pitch), -math.cos(self.yaw) * level)


@ep.component
class Legs:
    flying: bool = False
    walked: float = 0.0  # m since the last footstep


def climb_and_swim(world: ep.World) -> None:
    hero = world["player"]
    flying = hero.get(Legs).flying = hero in world["ladder"].area.occupants or hero.character.submersion > 0.5
    hero.character.mode = "fly" if flying else "walk"


@ep.system(writes=[Player, Legs, ep.Character])
def walk(player: Player, legs: Legs, character: ep.Character, dt: float) -> None:
    turn = ep.Quaternion.about(UP, player.yaw)
    ahead = player.aim if legs.flying else turn.rotate((0.0, 0.0, -1.0))
    wish = ahead * player.forward + turn.rotate((player.right, 0.0, 0.0))
    character.walk_velocity = wish * WALK_SPEED / max(wish.length, 1.0)
    character.crouch = player.crouch
    if character.grounded:
        legs.walked += character.walk_velocity.length * dt
    if player.jump:
        character.jump(JUMP_SPEED)
    player.jump = False


def footstep(hero: ep.Entity) -> str | None:
    """The sound to play now, if any."""
    if hero.get(Legs).walked < STRIDE:
        return None
    hero.get(Legs).walked = 0
    return next((FOOTSTEPS.get(contact.material) for contact in hero.contacts if contact.normal[1] > 0.7), None)
