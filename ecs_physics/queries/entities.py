"""Queries by component."""

from ecs_physics.queries.clip import Rays


class Queries(Rays):
    """The queries of a `World`."""

    __slots__ = ()
