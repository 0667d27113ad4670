"""Physics in an esper loop: crates fall, and your own code hears of each landing."""

import esper

import ecs_physics as ep


def on_contact(event: ep.Event) -> None:
    print(f"step {event.step}: entity {event.b.id} hit entity {event.a.id} with {event.impulse:.0f} N s")


esper.add_processor(ep.PhysicsProcessor(ep.World(), dispatch=True))
esper.set_handler("contact_begin", on_contact)
esper.create_entity(ep.Collider(ep.Plane()))
for height in (1, 3, 5):
    esper.create_entity(ep.Transform((0, height, 0)), ep.RigidBody(mass=10), ep.Collider(ep.Box((1, 1, 1))))
for _ in range(180):
    esper.process(1 / 60)
for crate, (transform, _) in esper.get_components(ep.Transform, ep.RigidBody):
    print(f"crate {crate} rests at {transform.position[1]:.1f} m")
