"""`processor.snapshot` and `restore`."""

import struct
import subprocess
import sys
import threading
from pathlib import Path

import esper
import pytest
import xxhash

import ecs_physics as ep
from tests.integrations.test_esper import _own_esper_world, added, create_ball, frames, processor  # noqa: F401
from tests.support import dungeon
from tests.support.dungeon import HERO, ORC, SCORE, SHRINE, Brain, Health, Heavy, Mana, described, play
from tests.support.invariants import check_world
from tests.test_interrupts import is_interrupted

SAMPLE = Path(__file__).parents[1] / "io" / "samples" / "dungeon" / "version_1.save"
pytestmark = pytest.mark.usefixtures("processor")


def physics():
    return esper.get_processor(ep.PhysicsProcessor)


def game(length=10):
    dungeon.build(physics())
    play(length)
    return physics()


def fresh(world=None):
    esper.switch_world(f"after {esper.current_world}")
    return added(world or ep.World())


def check_references(restored):
    world, brain, hero = restored.world, esper.component_for_entity(ORC, Brain), restored.entity(HERO)
    assert brain.prey is hero and brain.grudges[hero] == 2
    assert brain.world is world and brain.physics is restored
    assert brain.health is esper.component_for_entity(HERO, Health) is hero.data["health"]
    assert brain.pose is hero.transform is esper.component_for_entity(HERO, ep.Transform)
    assert brain.body is hero.rigid_body is esper.component_for_entity(HERO, Heavy)
    assert (brain.body.label, brain.body.mass) == ("hero", 500)
    assert brain.mana is hero.get(Mana) is esper.component_for_entity(HERO, Mana)
    assert esper.component_for_entity(SHRINE, Mana).source is hero
    assert (len(brain.mages), list(brain.party), brain.heat[hero]) == (2, [hero], 5)
    assert brain.heat is world.arrays["heat"]


@pytest.mark.parametrize("where", ["in place", "in a fresh processor", "over another game"])
def test_a_restored_game_goes_on_as_the_saved_one_did(where):
    first = game(30)
    saved, then = first.snapshot(), described(first)
    play(20)
    future, next_id = described(first), esper.create_entity()
    second = first if where == "in place" else fresh(ep.load_scene("bounce") if "another" in where else None)
    for _ in range(3):
        second.restore(saved)
        assert described(second) == then
        check_references(second)
        play(20)
        assert (described(second), esper.create_entity()) == (future, next_id)
        check_world(second.world)


def test_a_deleted_enemy_comes_back_with_its_id_its_health_and_its_handles():
    saved, hero = game(0).snapshot(), physics().entity(HERO)
    body = hero.rigid_body
    body.label = "changed"
    esper.component_for_entity(HERO, Health).points = 0
    esper.delete_entity(HERO)
    frames()
    physics().restore(saved)
    assert physics().entity(HERO) is hero and hero.rigid_body is body
    assert esper.component_for_entity(HERO, Health) == Health(7)
    check_references(physics())


def test_components_that_came_or_went_since_go_or_come():
    saved, then = game().snapshot(), described(physics())
    esper.remove_component(HERO, Mana)
    esper.add_component(HERO, ep.RigidBody())
    esper.add_component(ORC, Heavy("orc"))
    esper.add_component(SCORE, ep.Transform())
    frames()
    esper.remove_component(ORC, ep.Collider)  # these three still wait
    esper.create_entity(ep.Team(parent="nobody"))
    esper.delete_entity(SHRINE)
    physics().restore(saved)
    assert described(physics()) == then
    check_references(physics())
    play(2)


def test_a_deferred_deletion_is_still_carried_out():
    orc = game(0).entity(ORC)
    esper.delete_entity(ORC), esper.delete_entity(SCORE)
    saved = physics().snapshot()
    frames()
    physics().restore(saved)
    assert not esper.entity_exists(ORC)
    frames()
    assert not orc.alive and sorted(esper.get_entities()) == [2, HERO, SHRINE]


def test_what_is_dead_stays_dead_and_bare_entities_stay():
    ball, bare, empty = physics().entity(create_ball()), physics().world.spawn(name="bare"), esper.create_entity()
    keeper = esper.create_entity(Brain(ball=ball, pose=ball.transform, template=ep.RigidBody(4)))
    physics().world.despawn(ball)
    saved, bare_id = physics().snapshot(), physics().esper_id(bare)
    fresh().restore(saved)
    brain = esper.component_for_entity(keeper, Brain)
    assert (brain.ball.alive, brain.template.mass, esper.components_for_entity(empty)) == (False, 4, ())
    with pytest.raises(ValueError, match="despawned"):
        _ = brain.pose.position
    assert physics().entity(bare_id).name == "bare"


def test_what_cannot_be_saved_is_named_and_can_be_left_out():
    class Sprite:
        lock = None

    before = described(game())
    esper.add_component(HERO, sprite := Sprite())
    with pytest.raises(TypeError, match=rf"the Sprite of esper entity {HERO} cannot be saved .*without=\[Sprite\]"):
        physics().snapshot()
    saved = physics().snapshot(without=[Sprite])
    play(3)
    physics().restore(saved)
    assert esper.remove_component(HERO, Sprite) is sprite
    assert described(physics()) == before
    physics().entity(ORC).data = threading.Lock()
    with pytest.raises(TypeError, match=r"Entity\(\d+\)\.data cannot be saved"):
        physics().snapshot()
    for without, message in ((Sprite, "list of classes"), ([Mana], "part of the world")):
        with pytest.raises(TypeError, match=message):
            physics().snapshot(without=without)


def sealed(body):
    return body + xxhash.xxh3_128_digest(body)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda saved: saved[:-9], "damaged or cut short"),
        (lambda saved: saved[:20], "damaged or cut short"),
        (lambda saved: saved[:-99] + bytes([saved[-99] ^ 1]) + saved[-98:], "damaged or cut short"),
        (lambda saved: b"", "not a saved game"),
        (lambda saved: "save.bin", "must be the bytes from PhysicsProcessor.snapshot"),
        (lambda saved: ep.World().snapshot(), "give them to world.restore"),
        (lambda saved: sealed(saved[:8] + struct.pack("<I", 99) + saved[12:-16]), "format version 99"),
        (lambda saved: sealed(saved[:-16].replace(b"Brain", b"Brawn")), "cannot be read .*Brawn"),
        (lambda saved: sealed(saved[:99] + b"?" + saved[100:-16]), "damaged or cut short"),
    ],
)
def test_a_save_that_cannot_be_read_changes_nothing(damage, message):
    saved = game(3).snapshot()
    play(3)
    before, snapshot = described(physics()), physics().world.snapshot(data=False)
    brain = esper.component_for_entity(ORC, Brain)
    waiting = create_ball()
    with pytest.raises((ValueError, TypeError), match=message):
        physics().restore(damage(saved))
    assert len(physics().world) == len(ep.World.from_snapshot(snapshot))
    esper.delete_entity(waiting, immediate=True)
    assert (described(physics()), physics().world.snapshot(data=False)) == (before, snapshot)
    assert esper.component_for_entity(ORC, Brain) is brain
    check_references(physics())


def test_a_handler_that_restores_hears_no_more_of_that_frame():
    def on_contact(event):
        heard.append(event)
        physics().restore(saved)

    heard, physics().dispatch = [], True
    esper.set_handler("contact_begin", on_contact)
    esper.create_entity(ep.Collider(ep.Plane()))
    create_ball(position=(0, 0.5, 0)), create_ball(position=(3, 0.5, 0))
    saved = physics().snapshot()
    frames()
    assert (len(heard), physics().world.step_count) == (1, 0)


def test_ctrl_c_leaves_a_restore_done_or_not_done(ctrl_c):
    saved, then = game(2).snapshot(), described(physics())
    for moment in (3, 30, 100, 300):
        play(1)
        now = described(physics())
        assert is_interrupted(lambda: physics().restore(saved), moment)
        assert described(physics()) in (now, then)


def test_a_save_whose_component_class_is_gone_opens_with_a_stand_in():
    mage = esper.create_entity(Mana(4))
    esper.add_component(mage, Brain(mana=physics().entity(mage).get(Mana)))
    saved = physics().snapshot()
    fresh().restore(sealed(saved[:-16].replace(b'"Mana"', b'"Gone"')))
    stand_in = esper.component_for_entity(mage, Brain).mana
    assert stand_in is physics().entity(mage).get("mana") and stand_in.points == 4


def test_the_stored_sample_opens():
    """Add one for each new format version, and never rewrite one."""
    physics().restore(SAMPLE.read_bytes())
    check_references(physics())
    assert described(physics()) == SAMPLE.with_suffix(".txt").read_text()
    play(3)


@pytest.mark.slow
@pytest.mark.parametrize("processor", ["recording"], indirect=True)
def test_it_opens_in_a_process_that_has_imported_none_of_its_classes(processor):  # noqa: F811
    saved = game().snapshot()
    play(10)
    script = (
        "import sys, esper, ecs_physics as ep; esper.add_processor(p := ep.PhysicsProcessor());"
        "p.restore(sys.stdin.buffer.read()); from tests.support.dungeon import *; play(10); print(described(p))"
    )
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", script], input=saved, capture_output=True, check=True, cwd=root)
    assert done.stdout.decode().strip() == described(physics())
