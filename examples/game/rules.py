"""The level, and what happens in it. Nothing here needs a window."""

from pathlib import Path

import esper
from movement import Legs, Player, climb_and_swim, footstep, walk
from weapons import Drone, Grenade, age, detonate, gravity_gun, shoot

import ecs_physics as ep

LEVEL = Path(__file__).with_name("level.json")


@ep.component
class Switch:
    """On an area: opens a mover while anything is inside."""

    opens: ep.Entity


@ep.system
def press(switch: Switch, area: ep.Area) -> None:
    if area.occupants:
        switch.opens.mover.open()


class Game(esper.Processor):
    """Loads the level into esper, and tells the player what happens."""

    def __init__(self) -> None:
        self.world = ep.load_scene(LEVEL, components=[Switch, Drone])
        for system in (climb_and_swim, walk, shoot, gravity_gun, press, age):
            self.world.scheduler.add(system)
        self.world["player"].add(Legs())
        self.player, self.drones = self.world["player"].add(Player()), self.world.query(Drone)
        self.flying, self.message, self.sound = len(self.drones), "", ""
        self.physics = ep.PhysicsProcessor(self.world, dispatch=True)
        self.saved = self.physics.snapshot()
        esper.add_processor(self.physics, priority=1)
        esper.add_processor(self)
        esper.set_handler("area_enter", self.on_area_enter)
        esper.set_handler("impact", self.on_impact)
        esper.set_handler("team_blocked", self.on_team_blocked)
        self.say("Shoot the drones, get through the door, and find a way up to the gold.")

    def process(self, seconds: float) -> None:
        if len(self.drones) < self.flying:
            self.say(f"Hit! Drones still flying: {len(self.drones)}.")
        self.flying = len(self.drones)
        self.sound = footstep(self.world["player"]) or self.sound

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

    def on_impact(self, event: ep.Event) -> None:
        for entity in (event.a, event.b):
            if entity.alive and entity.get(Grenade):
                detonate(self.world, entity)
                self.sound = "BOOM"

    def on_team_blocked(self, event: ep.Event) -> None:
        self.say(f"The {event.a.name} is blocked by {event.b.name or 'a ball'}.")
