import ecs_physics as ep


@ep.component
class Rocket:
    fuel: float = 2.0


@ep.system
def slide(rocket: Rocket, contact: ep.PendingContact):
    contact.friction = 0.0
