"""A small esper game with every kind of thing that a save must bring back. Stored saves name these classes."""

from dataclasses import dataclass, field

import esper

import ecs_physics as ep
from tests.support.building import BALL, CUBE


@ep.component
class Mana:
    points: float = 10.0
    source: ep.Entity | None = None


@dataclass
class Health:
    points: int = 10


@dataclass
class Score:
    frames: int = 0
    shots: list = field(default_factory=list)


class Brain:
    def __init__(self, **memories):
        vars(self).update(memories)


class Heavy(ep.RigidBody):
    def __init__(self, label):
        super().__init__(mass=500)
        self.label = label


SCORE, FLOOR, HERO, ORC, SHRINE = range(1, 6)


def build(processor):
    world = processor.world
    esper.create_entity(Score())
    esper.create_entity(ep.Collider(ep.Plane()))
    esper.create_entity(ep.Transform((0, 1, 0)), Heavy("hero"), ep.Collider(CUBE), health := Health(7), Mana(3))
    esper.create_entity(ep.Transform((4, 1, 0)), ep.RigidBody(), ep.Collider(BALL), Health())
    hero = processor.entity(HERO)
    esper.create_entity(Mana(99, hero))
    hero.data = {"health": health}
    handles = {"pose": hero.transform, "body": hero.rigid_body, "mana": hero.get(Mana)}
    views = {"mages": world.query(Mana), "party": world.select([hero.id]), "heat": world.register_array("heat")}
    views["heat"][hero] = 5
    esper.add_component(
        ORC, Brain(prey=hero, grudges={hero: 2}, health=health, world=world, physics=processor, **handles, **views)
    )


def play(frames):
    """What it does depends on the order of esper's queries."""
    score = esper.component_for_entity(SCORE, Score)
    for _ in range(frames):
        score.frames += 1
        for esper_id, health in esper.get_component(Health)[:2]:
            health.points -= 1
            place = (esper_id % 7 - 3.0, 3.0 + score.frames % 5, len(score.shots) % 2 + 2.0)
            score.shots.append(esper.create_entity(ep.Transform(place), ep.RigidBody(), ep.Collider(BALL), Health(3)))
        while len(score.shots) > 9:
            esper.delete_entity(score.shots.pop(score.frames % 3))
        esper.process(1 / 60)


def described(processor):
    """All but the order of an entity's components."""
    processor.entity(SCORE)
    entities = {each: sorted(map(_label, esper.components_for_entity(each))) for each in esper.get_entities()}
    ids = {entity.id: processor.esper_id(entity) for entity in processor.world}
    return repr((processor.world.state_hash(), entities, ids))


def _label(component):
    return repr(component) if isinstance(component, Health | Score | Mana) else type(component).__name__
