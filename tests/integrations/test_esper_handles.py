"""Through esper: users' subclasses of components, components of new entities, and handlers that switch world."""

import esper
import pytest

import ecs_physics as ep
from tests.integrations.test_esper import _own_esper_world, create_ball, frames, processor  # noqa: F401
from tests.support.building import BALL, CUBE, body, floor

pytestmark = pytest.mark.usefixtures("processor")


class Heavy(ep.RigidBody):
    def __init__(self, label="anvil"):
        super().__init__(mass=500)
        self.label = label


def physics():
    return esper.get_processor(ep.PhysicsProcessor)


def create(*components):
    return esper.create_entity(ep.Transform((0, 5, 0)), ep.Collider(BALL), *components)


def rigid_bodies(esper_id):
    """As the world has it, and as esper has it under each class."""
    return physics().entity(esper_id).rigid_body, *(esper.try_component(esper_id, cls) for cls in (ep.RigidBody, Heavy))


def test_a_subclass_acts_as_its_component_and_is_found_under_both_classes():
    anvil = create(heavy := Heavy())
    frames(10)
    assert rigid_bodies(anvil) == (heavy, heavy, heavy)
    assert esper.component_for_entity(anvil, ep.Transform).position[1] < 5
    spawned = physics().world.spawn(other := Heavy())
    assert rigid_bodies(physics().esper_id(spawned)) == (other, other, other)


def test_a_subclass_may_be_defined_while_the_game_runs():
    ball = create_ball()
    frames()

    class Thrown(ep.Velocity):
        pass

    esper.add_component(ball, Thrown((60, 0, 0)))
    frames()
    assert esper.component_for_entity(ball, ep.Transform).position[0] == pytest.approx(1)


@pytest.mark.parametrize("cls", [Heavy, ep.RigidBody])
def test_a_subclass_is_added_and_removed_by_either_class(cls):
    anvil = create()
    for remove in (lambda: esper.remove_component(anvil, cls), lambda: physics().entity(anvil).remove(cls)):
        frames()
        esper.add_component(anvil, heavy := Heavy())
        assert rigid_bodies(anvil) == (heavy, heavy, heavy)
        assert remove() is heavy
        assert rigid_bodies(anvil) == (None, None, None)


def test_a_subclass_replaces_its_base_and_is_replaced_by_it():
    ball = create_ball()
    frames()
    for new in (Heavy(), Heavy(), ep.RigidBody(), Heavy()):
        esper.add_component(ball, new)
        assert rigid_bodies(ball) == (new, new, new if isinstance(new, Heavy) else None)


def test_a_subclass_that_is_in_use_is_a_template():
    template = Heavy("safe")
    first, second = create(template), create(template)
    twin = rigid_bodies(second)[0]
    assert rigid_bodies(first)[0] is template is not twin
    assert (rigid_bodies(second), twin.label, twin.mass) == ((twin, twin, twin), "safe", 500)


def test_a_subclass_follows_a_restore():
    world, anvil, bare = physics().world, create(heavy := Heavy()), create()
    taken, entity = world.snapshot(), physics().entity(anvil)
    esper.delete_entity(anvil)
    esper.add_component(bare, Heavy())
    frames()
    world.restore(taken)
    assert rigid_bodies(physics().esper_id(entity)) == (heavy, heavy, heavy)
    assert rigid_bodies(bare) == (None, None, None)


def test_two_of_a_kind_are_refused_once():
    twice = create(ep.RigidBody(), Heavy())
    with pytest.raises(ValueError, match=f"only one RigidBody, but was given RigidBody and Heavy .*entity {twice}"):
        frames()
    frames()
    assert len(physics().world) == 0
    ball = create(kept := ep.RigidBody())
    frames()
    esper.add_component(ball, ep.RigidBody())
    esper.add_component(ball, Heavy())
    with pytest.raises(ValueError, match="only one RigidBody"):
        frames()
    assert rigid_bodies(ball) == (kept, kept, None)


@pytest.mark.parametrize(
    ("make", "use"),
    [
        (ep.RigidBody, lambda it: it.apply_impulse((100, 0, 0))),
        (Heavy, lambda it: it.apply_force((100, 0, 0), (0, 6, 0))),
        (ep.RigidBody, lambda it: it.apply_torque((100, 0, 0))),
        (ep.RigidBody, lambda it: it.wake()),
        (ep.RigidBody, lambda it: it.mass),
        (ep.RigidBody, lambda it: it.sleeping),
        (lambda: ep.RigidBody(kinematic=True), lambda it: it.move_to((1, 0, 0))),
        (lambda: ep.Mover(ep.Binary(offset=(1, 0, 0), duration=1)), lambda it: it.open()),
        (lambda: ep.Mover(ep.Binary(offset=(1, 0, 0), duration=1)), lambda it: it.toggle()),
        (lambda: ep.Mover(ep.Binary(duration=4), clock=1), lambda it: it.progress),
        (lambda: ep.Mover(ep.Driven()), lambda it: it.move_to((1, 0, 0))),
        (lambda: ep.Mover(ep.Driven()), lambda it: it.origin),
        (ep.Character, lambda it: it.jump(3)),
        (ep.Character, lambda it: it.grounded),
        (ep.Team, lambda it: it.master),
        (ep.Team, lambda it: it.chain),
        (ep.Area, lambda it: it.occupants),
        (ep.ClipBounds, lambda it: it.min.tolist()),
        (lambda: ep.Joint("hinge", 1), lambda it: it.angle),
        (lambda: ep.Joint("hinge", 1), lambda it: it.anchor.tolist()),
    ],
)
def test_a_new_entitys_component_acts_at_once_as_a_spawned_one(make, use):
    plain = ep.World()
    plain.spawn(ep.Transform((0, 5, 0)), ep.Collider(BALL), spawned := make())
    create(fresh := make())
    assert use(fresh) == use(spawned)
    frames(2)
    plain.step()
    plain.step()
    assert physics().world.state_hash() == plain.state_hash()


def test_a_component_that_esper_does_not_hold_spawns_nothing():
    create_ball()
    assert ep.RigidBody().mass is None
    with pytest.raises(ValueError, match="spawn it first"):
        ep.RigidBody().wake()
    assert len(physics().world) == 0


def three_landings():
    physics().dispatch = True
    floor(physics().world)
    for x in range(3):
        body(physics().world, CUBE, (3 * x, 0.5, 0))


def test_events_stay_in_their_esper_world_and_a_handlers_switch_stands():
    home, heard = esper.current_world, []
    three_landings()
    handlers = [lambda _: (heard.append(esper.current_world), esper.switch_world("menu")) for _ in range(2)]
    for handler in handlers:
        esper.set_handler("contact_begin", handler)
    esper.switch_world("menu")
    esper.set_handler("contact_begin", in_menu := lambda _: heard.append("the menu's handler"))
    esper.switch_world(home)
    frames()
    assert (heard, esper.current_world, list(esper.get_entities())) == ([home] * 6, "menu", [])
    esper.remove_handler("contact_begin", in_menu)
    esper.switch_world(home)
    for handler in handlers:
        esper.remove_handler("contact_begin", handler)


def test_a_handler_may_delete_the_esper_world_that_it_leaves():
    home, heard = esper.current_world, []
    three_landings()

    def leave(event):
        heard.append(event)
        esper.remove_handler("contact_begin", leave)
        esper.switch_world("menu")
        esper.delete_world(home)

    esper.set_handler("contact_begin", leave)
    frames()
    assert (len(heard), esper.current_world) == (1, "menu")
    assert home not in esper.list_worlds()
