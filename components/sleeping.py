"""Putting bodies to sleep on request."""

from ecs_physics.ecs.host import Host
from ecs_physics.ecs.state import SLEEP
from ecs_physics.kernel.tables import Slots


def put_to_sleep(host: Host, slots: Slots) -> None:
    host.touch(slots, SLEEP)
